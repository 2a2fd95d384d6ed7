package json

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
)

// values frames a document that arrives step bytes at a time, and lists its values with their lines.
func values(text string, step int) string {
	var d document
	var b strings.Builder
	for at, line, have := 0, 1, min(step, len(text)); at < len(text); {
		f, _ := d.Frame([]byte(text[at:have]), have == len(text))
		if f.Advance == 0 {
			have = min(have+step, len(text))
		} else if f.Size >= 0 {
			fmt.Fprintf(&b, "%d %q\n", line, text[at:at+f.Size])
		}
		at, line = at+f.Advance, line+f.Lines
	}
	return b.String()
}

func parse(text string) (tree any, err error) {
	d := stdjson.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	err = d.Decode(&tree)
	return tree, err
}

// kept reports whether a value is unchanged but for NULLs that fill out objects,
// the spelling of numbers, and values that are held as their text.
func kept(in, out any) bool {
	if text, ok := out.(string); ok && in != out {
		inner, err := parse(text)
		_, wasText := in.(string)
		return !wasText && err == nil && kept(in, inner)
	}
	switch in := in.(type) {
	case stdjson.Number:
		out, _ := out.(stdjson.Number)
		a, _, _ := big.ParseFloat(in.String(), 10, 400, big.ToNearestEven)
		b, _, _ := big.ParseFloat(out.String(), 10, 400, big.ToNearestEven)
		return in == out || a != nil && b != nil && a.Cmp(b) == 0
	case []any:
		out, ok := out.([]any)
		for i := 0; ok && i < len(in); i++ {
			ok = len(in) == len(out) && kept(in[i], out[i])
		}
		return ok
	case map[string]any:
		out, ok := out.(map[string]any)
		for key := range in {
			ok = ok && kept(in[key], out[key])
		}
		for key := range out {
			ok = ok && (out[key] == nil || in[key] != nil)
		}
		return ok
	}
	return in == out
}

// roomy returns a batch in which strings have the room that the quick way needs.
func roomy(t *catalog.Table) *changelog.Batch {
	b := changelog.NewBatch(t, 1)
	for _, v := range b.Columns {
		v.Data = make([]byte, 0, 32)
	}
	return b
}

// Framing does not depend on how the text arrives; an object is valid if encoding/json
// says so; and its inferred types keep each value that encoding/json sees.
func FuzzObjects(f *testing.F) {
	for _, seed := range []string{`{"i":1, "s": "plain text","b":true,"t":"2024-02-29T10:00:00","a rather long name":0.5 ,"last":"of all the keys"}`,
		`{"a":[1.50,null,-2e3],"b":{"":"\u00e9\ud83d\ude00"},"c":[{"k":true},{"l":"x"}],"d":[1,"x"]}`,
		`{"n":12345678901234567890,"t":"2024-02-29T10:00:00.5","d":[0.1,9007199254740993]}`, "[{\"a\":\"\\\"]\"},\n {}, x]\n{"} {
		f.Add(seed, uint8(0))
	}
	declared, err := catalog.Aliases(nil).ParseSchema("i INT, s STRING, b BOOLEAN, t TIMESTAMP, last STRING")
	if err != nil {
		f.Fatal(err)
	}
	declaredPlan := NewRowPlan(declared, Options{})
	f.Fuzz(func(t *testing.T, text string, step uint8) {
		if len(text) > 1000 || !utf8.ValidString(text) || strings.HasPrefix(text, "\ufeff") {
			t.Skip()
		}
		if whole, pieces := values(text, len(text)), values(text, int(step)+1); whole != pieces {
			t.Fatalf("whole:\n%sin pieces:\n%s", whole, pieces)
		}
		shape := new(format.Shape)
		err, valid := new(Observer).Row(shape, []byte(text)), stdjson.Valid([]byte(text))
		switch {
		case err == nil && !valid && !strings.Contains(text, "NaN") && !strings.Contains(text, "Infinity"):
			t.Fatal("encoding/json refuses it")
		case err != nil && valid && !errors.Is(err, errNotObject) && !strings.Contains(err.Error(), "surrogate"):
			t.Fatalf("encoding/json reads it: %v", err)
		}
		if err != nil && declaredPlan.NewDecoder().Row(roomy(declared).Columns, 0, []byte(text)) == nil {
			t.Fatalf("it is decoded, though: %v", err)
		}
		table := &catalog.Table{Columns: shape.Columns(func(error) {})}
		if err != nil || !valid || table.Validate() != nil {
			return
		}
		b := roomy(table)
		if err := NewRowPlan(table, Options{Inferred: shape}).NewDecoder().Row(b.Columns, 0, []byte(text)); errors.Is(err, errTwice) {
			return
		} else if err != nil {
			t.Fatalf("it does not fit its own types: %v", err)
		}
		b.Len = 1
		written := string(NewEncoder(table.Names(), "").Append(nil, b))
		in, _ := parse(text)
		if out, err := parse(written); err != nil || !kept(in, out) {
			t.Fatalf("it is written as %s", written)
		}
	})
}

func TestEmptyObjectsCannotFillTheMemory(t *testing.T) {
	fields := make([]catalog.Field, 1000)
	for i := range fields {
		fields[i] = catalog.Field{Name: fmt.Sprint("k", i), Type: catalog.TypeOf(catalog.BigInt)}
	}
	table := &catalog.Table{Columns: []catalog.Column{{Name: "a", Type: catalog.ArrayOf(catalog.StructOf(fields...))}}}
	d := NewRowPlan(table, Options{}).NewDecoder()
	for list, want := range map[string]error{strings.Repeat("{},", 5000): errSparse, strings.Repeat("null,", 5000): errSparse, "{},null,": nil} {
		if err := d.Row(changelog.NewBatch(table, 1).Columns, 0, []byte(`{"a":[`+list+`{}]}`)); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", list, err, want)
		}
	}
}
