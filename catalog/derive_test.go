package catalog

import (
	"strings"
	"testing"
)

func TestDerivedKeyIsNotNull(t *testing.T) {
	in := &Table{Columns: []Column{{Name: "a", Type: TypeOf(Int)}, {Name: "b", Type: TypeOf(Int)}}}
	columns := []DraftColumn{{Column{Name: "a"}, 0}, {Column{Name: "b"}, 1}}
	out, _, err := Derive(in, Draft{Columns: columns, PrimaryKey: &Key{Columns: []string{"a"}}}, false)
	if err != nil || !out.Columns[0].NotNull || out.Columns[1].NotNull || in.Columns[0].NotNull {
		t.Errorf("got %+v, %v, from %+v", out, err, in)
	}
}

// A type that differs from its source's is spelled out in the error, which only a valid one can be.
func TestUntouchedColumnsTypeIsValidatedFirst(t *testing.T) {
	in := &Table{Columns: []Column{{Name: "a", Type: TypeOf(Int)}}}
	bad := Type{Kind: Decimal, Precision: 200}
	_, _, err := Derive(in, Draft{Columns: []DraftColumn{{Column{Name: "a", Type: bad}, 0}}}, false)
	if want := bad.Validate(); want == nil || err == nil || !strings.HasSuffix(err.Error(), want.Error()) {
		t.Errorf("got %v, want %v", err, want)
	}
}
