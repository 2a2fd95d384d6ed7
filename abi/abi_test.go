package abi

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/catalog"
)

// Compiled guests depend on these numbers.
func TestNullIsNotText(t *testing.T) {
	declared := []Option{{Name: "null_format", Type: StringOption}, {Name: "password", Type: StringOption, Secret: true}}
	if _, err := CheckOptions(declared, Map{{Key: "null_format"}}, nil); err == nil {
		t.Error("a null was passed over")
	}
	if got, err := CheckOptions(declared, Map{{Key: "password"}}, nil); err != nil || len(got) != 0 {
		t.Errorf("an empty password gave %v, %v", got, err)
	}
}

func TestWireConstantsAreFrozen(t *testing.T) {
	got := fmt.Sprint(Version, HeaderSources, HeaderSide, HeaderSize, NodeDataLength, NodeSize, ErrorSize, Padding,
		uint8(Insert), uint8(UpdateBefore), uint8(UpdateAfter), uint8(Delete))
	if want := "1 16 28 32 16 20 12 16 0 1 2 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func randomValue(rng *rand.Rand, t catalog.Type) any {
	if rng.IntN(4) == 0 {
		return nil
	}
	switch t.Kind {
	case catalog.Boolean:
		return rng.IntN(2) == 0
	case catalog.SmallInt:
		return rng.Int64N(4) - 2
	case catalog.Decimal:
		return catalog.NewDec(rng.Int64N(4)-2, t.Scale)
	case catalog.Timestamp:
		return time.UnixMicro(rng.Int64N(3) - 1).UTC()
	case catalog.Array:
		items := []any{}
		for range rng.IntN(3) {
			items = append(items, randomValue(rng, t.Fields[0].Type))
		}
		return items
	case catalog.Map:
		return []Pair{{"k", randomValue(rng, t.Fields[1].Type)}}[:rng.IntN(2)]
	case catalog.Struct:
		var fields Map
		for _, f := range t.Fields {
			fields = append(fields, Entry{f.Name, randomValue(rng, f.Type)})
		}
		return fields
	}
	return "abc"[:rng.IntN(4)]
}

func TestVectorKeepsItsValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"BOOLEAN", "SMALLINT", "STRING", "DECIMAL(5,2)", "TIMESTAMP",
		"ARRAY<ARRAY<BOOLEAN>>", "STRUCT<a MAP<STRING,SMALLINT>, b STRUCT<c STRING>>"} {
		typ, err := catalog.Aliases(nil).ParseType(name)
		if err != nil {
			t.Fatal(err)
		}
		v, want := NewVector(typ, 0), []any{}
		for range 300 {
			if rng.IntN(20) == 0 {
				want = want[:len(want)-rng.IntN(min(len(want), 9)+1)]
				v.Truncate(len(want))
			}
			want = append(want, randomValue(rng, typ))
			if err := v.AppendValue(want[len(want)-1]); err != nil {
				t.Fatal(name, err)
			}
		}
		var rows []int32
		for i := range v.Len {
			for range rng.IntN(3) {
				rows = append(rows, int32(i))
			}
		}
		taken := v.Take(rows)
		for i, row := range rows {
			other := rng.IntN(v.Len)
			same := reflect.DeepEqual(want[row], want[other])
			if !reflect.DeepEqual(taken.Value(i), want[row]) || taken.Same(i, v, other) != same ||
				bytes.Equal(taken.AppendKey(nil, i), v.AppendKey(nil, other)) != same {
				t.Fatalf("%s: row %d is %v, want %v; compared with %v", name, row, taken.Value(i), want[row], want[other])
			}
		}
	}
}

func TestRefusedValueLeavesNoTrace(t *testing.T) {
	v := NewVector(catalog.ArrayOf(catalog.TypeOf(catalog.TinyInt)), 0)
	if err := v.AppendValue([]any{1, nil, 128}); err == nil {
		t.Error("128 fits a TINYINT")
	}
	if err := v.AppendValue([]any{2, 3}); err != nil || fmt.Sprint(v.Value(0)) != "[2 3]" {
		t.Errorf("got %v, %v", v.Value(0), err)
	}
}

func TestFloatDoesNotOverflowToInfinity(t *testing.T) {
	v := NewVector(catalog.TypeOf(catalog.Float), 0)
	for f, fits := range map[float64]bool{1e300: false, -3.5e38: false, 3.4028235e38: true, math.Inf(1): true} {
		if err := v.AppendValue(f); (err == nil) != fits {
			t.Errorf("%g: %v", f, err)
		}
	}
}

func TestStructTakesItsFieldsInAnyOrder(t *testing.T) {
	v := NewVector(catalog.StructOf(catalog.Field{Name: "a", Type: catalog.TypeOf(catalog.Int)},
		catalog.Field{Name: "b", Type: catalog.TypeOf(catalog.Int)}), 0)
	if err := v.AppendValue(Map{{"b", 1}, {"a", 2}}); err != nil || !reflect.DeepEqual(v.Value(0), Map{{"a", int64(2)}, {"b", int64(1)}}) {
		t.Errorf("got %v, %v", v, err)
	}
	if err := v.AppendValue(Map{{"a", 1}, {"b", 2}, {"c", 3}}); err == nil {
		t.Error("a field too many was accepted")
	}
}

func TestMessagesRoundTrip(t *testing.T) {
	types := catalog.Aliases{"MONEY": catalog.DecimalOf(12, 2)}
	table, err := types.ParseSchema("id INT PRIMARY KEY, s VARCHAR(5) DEFAULT '' COMMENT 'c' UNIQUE, m MAP<TIME(0),MONEY>")
	if err != nil {
		t.Fatal(err)
	}
	table.ID, table.Options = catalog.DefaultID("t"), map[string]string{"a": "b"}
	request := &TableRequest{Transform: "x", Table: table, Options: Map{{"n", int64(1)}}, Types: types, Mode: Retract, TimeZone: "UTC"}
	if got, err := ReadTableRequest(request.Tree()); err != nil || !reflect.DeepEqual(got, request) {
		t.Errorf("got %+v, %v", got, err)
	}
	reply := &TableReply{Reads: []int{0}, Drops: true, SideTables: []*catalog.Table{table}, Table: catalog.Draft{
		Columns: []catalog.DraftColumn{{Column: catalog.Column{Name: "id"}, From: 0}}, Constraints: []catalog.Constraint{}}}
	if got, err := ReadTableReply(reply.Tree(), nil); err != nil || !reflect.DeepEqual(got, reply) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := ReadDescription(Refusal("no").Tree()); !errors.Is(err, Refusal("no")) {
		t.Errorf("a refusal reads as %v", err)
	}
	if _, err := ReadTableReply(Map{{"reads", []any{"0"}}}, nil); err == nil {
		t.Error("a string passed for an index")
	}
}

func TestCheckOptions(t *testing.T) {
	declared := []Option{
		{Name: "fields", Type: ListOption, Required: true, Aliases: []string{"columns"}},
		{Name: "mode", Type: StringOption, Choices: []string{"FULL"}},
		{Name: "size", Type: IntOption, Default: int64(5)},
		{Name: "pin", Type: IntOption, Secret: true},
	}
	for want, given := range map[string]Map{
		"[{fields [a b]} {mode FULL} {size 5}]": {{"mode", "full"}, {"columns", "a, b"}},
		"[{fields [7]} {size 50}]":              {{"fields", []any{int64(7)}}, {"size", "50"}},
		`"fields" is required`:                  {},
		`did you mean "fields"`:                 {{"feilds", "a"}},
		"given twice":                           {{"fields", "a"}, {"columns", "b"}},
		`one of FULL, not "half"`:               {{"fields", "a"}, {"mode", "half"}},
		"must be an integer;":                   {{"fields", "a"}, {"pin", "hunter2"}},
	} {
		checked, err := CheckOptions(declared, given, nil)
		if got := fmt.Sprintf("%v %v;", []Entry(checked), err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
