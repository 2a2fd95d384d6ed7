package cdc

import (
	"crypto/md5" //nolint:gosec // Debezium derives a UUID with it
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

const (
	defaultPlaceholder = "__debezium_unavailable_value"
	// ownConnector marks the Debezium messages of an Encoder, whose values mean what they say.
	ownConnector = "millrace"
	postgres     = "postgresql"
)

// placeholders knows the forms in which Debezium sends a TOAST value that did not change.
type placeholders struct {
	word  string
	forms map[string]bool
	// lengths has a bit for the length, modulo 64, of each form that is a string.
	lengths           uint64
	shortest, longest int
}

func newPlaceholders(word string) *placeholders {
	quote := func(s string) string { return string(text.AppendQuoted(nil, s)) }
	if digits, ok := strings.CutPrefix(word, "hex:"); ok {
		if data, err := hex.DecodeString(digits); err == nil && len(data) > 0 {
			word = string(data)
		}
	}
	id := md5.Sum([]byte(word)) //nolint:gosec // as above
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	plain, binary := quote(word), quote(base64.StdEncoding.EncodeToString([]byte(word)))
	hstore := "{" + plain + ":" + plain + "}"
	p := &placeholders{word: word, forms: map[string]bool{}, shortest: len(word) + len(`""`)}
	// These two are for the other values of binary.handling.mode.
	inHex, urlSafe := quote(hex.EncodeToString([]byte(word))), quote(base64.URLEncoding.EncodeToString([]byte(word)))
	for _, form := range []string{
		plain, binary, "[" + plain + "]", "[" + binary + "]", inHex, urlSafe, hstore, quote(hstore),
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
	return len(raw) < 16*p.longest && p.forms[string(json.Compact(nil, raw))] || p.isSpelledInNumbers(raw)
}

// isSpelledInNumbers reports whether an array has the placeholder's bytes as numbers of any type.
func (p *placeholders) isSpelledInNumbers(raw string) bool {
	if raw[0] != '[' || len(raw) > 128*len(p.word) || strings.Count(raw, ",") < len(p.word)-1 {
		return false
	}
	elements := items(raw)
	if len(elements) != len(p.word) {
		return false
	}
	for i, element := range elements {
		if !isByte(element, int8(p.word[i])) {
			return false
		}
	}
	return true
}

// isByte reports whether a JSON value is that number, in any of Debezium's forms.
func isByte(raw string, want int8) bool {
	if raw[0] == '{' {
		raw = members(raw).get("value")
	}
	if !strings.HasPrefix(raw, `"`) {
		n, err := strconv.ParseFloat(raw, 64)
		return err == nil && n == float64(want)
	}
	data, err := base64.StdEncoding.DecodeString(json.Unquote(raw))
	if err != nil || len(data) == 0 {
		return false
	}
	// A decimal's scale only adds zeros.
	zeros, found := strings.CutPrefix(string(format.AppendUnscaled(nil, data, 0)), strconv.Itoa(int(want)))
	return found && strings.Trim(zeros, "0") == ""
}

var errLargeNull = errors.New("the value is null in place of a large one, which Debezium also sends if that did not change; " +
	"have the source send whole rows (REPLICA IDENTITY FULL), or set the read option large_nulls to unchanged or cleared")

// lacksPlaceholder reports whether a column may be large, and some versions of Debezium send null for it when it did not change.
func lacksPlaceholder(t catalog.Type, w *wire) bool {
	if t.Kind != catalog.Array {
		return w.coding == bitString || w.coding == variable || w.typ.Kind == catalog.Struct
	}
	kinds := []catalog.Kind{catalog.String, catalog.Int, catalog.BigInt, catalog.Date, catalog.Bytes}
	if w.typ.Kind == catalog.Array {
		return !slices.Contains(kinds, w.parts[0].typ.Kind) || w.parts[0].coding == variable || w.parts[0].coding == bitString
	}
	return !slices.Contains(kinds, t.Fields[0].Type.Kind)
}

// doubtNulls tells the job in which columns of the part a null may stand for a value that was not sent.
func (b *builder) doubtNulls() {
	b.doubted = true
	for i, c := range b.table.Columns {
		if lacksPlaceholder(c.Type, b.columns[i].wire) {
			b.part.Ambiguous = append(b.part.Ambiguous, i)
		}
	}
	if b.largeNulls == "" {
		b.part.Doubt = errLargeNull
	}
}

// link joins the last row to the other half of a change of key, if it may be one.
// Debezium sends that as a delete and an insert that have the same place in the log.
func (b *builder) link(kind abi.RowKind) {
	m := b.message
	if b.Format != Debezium || !b.keyed || b.Whole || m.connector == ownConnector || m.connector == "mysql" {
		return
	}
	if b.record.isTombstone() || kind == abi.Insert && len(b.unsent) == 0 && (m.place == "" || b.part.Ambiguous == nil) {
		return
	}
	if b.part.Links == nil {
		b.part.Links = map[int]string{}
	}
	b.part.Links[b.part.Batch.Len-1] = strings.Clone(m.place)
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
	if !b.keyed && (len(slots) == 1 || nulls == 0 && connector != postgres) {
		return
	}
	for i := range slots {
		if !b.columns[i].key && blank(i) {
			slots[i] = ""
		}
	}
}
