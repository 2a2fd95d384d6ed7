package cdc

import (
	"crypto/md5" //nolint:gosec // Debezium derives a UUID with it
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

const (
	defaultPlaceholder = "__debezium_unavailable_value"
	// ownConnector marks the Debezium messages of an Encoder, whose values mean what they say.
	ownConnector = "millrace"
)

// placeholders knows the forms in which Debezium sends a TOAST value that did not change.
type placeholders struct {
	forms map[string]bool
	// lengths has a bit for the length, modulo 64, of each form that is a string.
	lengths           uint64
	shortest, longest int
}

func newPlaceholders(word string) *placeholders {
	quote := func(s string) string { return string(text.AppendQuoted(nil, s)) }
	var codes []string
	for i := range len(word) {
		codes = append(codes, strconv.Itoa(int(int8(word[i]))))
	}
	id := md5.Sum([]byte(word)) //nolint:gosec // as above
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	plain, binary := quote(word), quote(base64.StdEncoding.EncodeToString([]byte(word)))
	hstore := "{" + plain + ":" + plain + "}"
	p := &placeholders{forms: map[string]bool{}, shortest: len(plain)}
	for _, form := range []string{
		plain, binary, "[" + plain + "]", "[" + binary + "]", "[" + strings.Join(codes, ",") + "]", hstore, quote(hstore),
		fmt.Sprintf(`["%x-%x-%x-%x-%x"]`, id[:4], id[4:6], id[6:8], id[8:10], id[10:]),
	} {
		if p.forms[form], p.longest = true, max(p.longest, len(form)); form[0] == '"' {
			p.lengths |= 1 << (len(form) & 63)
		}
	}
	return p
}

// has reports whether a JSON value is a placeholder. A nil set has none.
func (p *placeholders) has(raw string) bool {
	return p != nil && len(raw) >= p.shortest && p.lookUp(raw)
}

func (p *placeholders) lookUp(raw string) bool {
	if raw[0] == '"' {
		return p.lengths>>(len(raw)&63)&1 != 0 && p.forms[raw]
	}
	return len(raw) < 16*p.longest && p.forms[string(json.Compact(nil, raw))]
}

// isFiller reports whether a value is what Debezium puts in a NOT NULL column that it was not sent.
func isFiller(raw string, w *wire) bool {
	switch raw {
	case `""`, "0", "0.0", "false", "[]", "{}", `"{}"`, `"AA=="`, `"0"`, `"1970-01-01T00:00:00Z"`, `"1970-01-01T00:00:00.000000Z"`,
		`"00:00:00Z"`, `"00000000-0000-0000-0000-000000000000"`, `{"scale":0,"value":"AA=="}`, w.preset:
		return true
	}
	return false
}

// stripFiller empties the slots of an old image of Debezium that holds only its key.
// With no key known, that is an image with at most one real value.
func stripFiller(slots []string, b *binding, connector string) {
	real, nulls := 0, 0
	blank := func(i int) bool {
		return slots[i] == "" || slots[i] == "null" || connector != "mysql" && isFiller(slots[i], b.columns[i].wire)
	}
	for i, raw := range slots {
		if raw == "null" {
			nulls++
		} else if !b.columns[i].key && !blank(i) {
			if real++; b.keyed || real > 1 {
				return
			}
		}
	}
	if !b.keyed && (len(slots) == 1 || nulls == 0 && connector != "postgresql") {
		return
	}
	for i := range slots {
		if !b.columns[i].key && blank(i) {
			slots[i] = ""
		}
	}
}
