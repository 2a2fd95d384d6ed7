package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

const base = 64

// echo is a guest's memory that holds an argument, which is also a valid reply.
type echo struct {
	Shape
	arg *Argument
	mem []byte
}

func newEcho(t testing.TB, column string, spoil func(*abi.Vector), values ...any) *echo {
	t.Helper()
	table, err := catalog.Aliases(nil).ParseSchema("c " + column)
	if err != nil {
		t.Fatal(err)
	}
	v := abi.NewVector(table.Columns[0].Type, 0)
	for _, value := range values {
		if err := v.AppendValue(value); err != nil {
			t.Fatal(err)
		}
	}
	if spoil != nil {
		spoil(v)
	}
	e := &echo{Shape: Shape{Columns: table.Columns, MaxBytes: 1 << 20, Message: strings.Clone}, arg: &Argument{Rows: v.Len, Columns: []*abi.Vector{v}}}
	return e.write()
}

func (e *echo) write() *echo {
	e.mem = make([]byte, base+e.arg.Size())
	e.arg.Write(e.mem[base:], base)
	return e
}

func (e *echo) read() (*Reply, error) { return e.Read(e.mem, e.mem[base:], e.arg) }

// point appends words to memory, and stores their address in a header field.
func (e *echo) point(field int, words ...uint32) {
	binary.LittleEndian.PutUint32(e.mem[base+field:], uint32(len(e.mem)))
	for _, w := range words {
		e.mem = binary.LittleEndian.AppendUint32(e.mem, w)
	}
}

const nestedType = "ARRAY<STRUCT<b BOOLEAN, m MAP<STRING, DECIMAL(3,0)>, s STRING>>"

func nestedValues() []any {
	item := []any{true, abi.Map{{Key: "é", Value: 1}, {Key: "k", Value: nil}}, "text"}
	return slices.Repeat([]any{[]any{item, nil, item}, nil, []any{}, []any{item}}, 5)
}

func TestRoundTrip(t *testing.T) {
	e := newEcho(t, nestedType, nil, nestedValues()...)
	r, err := e.read()
	if err != nil || r.Errors != nil || r.Len != e.arg.Rows {
		t.Fatal(r, err)
	}
	clear(e.mem)
	for i := range r.Len {
		if !r.Columns[0].Same(i, e.arg.Columns[0], i) {
			t.Errorf("row %d is %v", i, r.Columns[0].Value(i))
		}
	}
}

func TestBadValueFailsItsRow(t *testing.T) {
	high := func(at int) func(*abi.Vector) { return func(v *abi.Vector) { v.Data[at] = 0x7f } }
	pair := abi.Map{{Key: "k", Value: "v"}}
	cases := []struct {
		column string
		value  any
		spoil  func(*abi.Vector) // spoils row 1 of 3
		want   string
	}{
		{"STRING", "a", func(v *abi.Vector) { v.Data[1] = 0xff }, "not UTF-8"},
		{"DECIMAL(3,0)", 999, high(16 + 1), "more digits"},
		{"DECIMAL(38,0)", 0, func(v *abi.Vector) { v.Data[31] = 0x80 }, "more digits"},
		{"DATE", nil, func(v *abi.Vector) { v.Valid = nil; high(7)(v) }, "years 0 to 9999"},
		{"TIMESTAMP", nil, func(v *abi.Vector) { v.Valid = nil; high(15)(v) }, "years 0 to 9999"},
		{"TIME", nil, func(v *abi.Vector) { v.Valid = nil; high(15)(v) }, "outside the day"},
		{"MAP<STRING,STRING>", pair, func(v *abi.Vector) { v.Children[0].SetNull(1) }, "NULL key"},
		{"ARRAY<STRUCT<s STRING>>", []any{[]any{"a"}, []any{"b"}}, func(v *abi.Vector) { v.Children[0].Children[0].Data[3] = 0xff }, "not UTF-8"},
	}
	for _, c := range cases {
		r, err := newEcho(t, c.column, c.spoil, c.value, c.value, c.value).read()
		if err != nil || len(r.Errors) != 1 || !strings.Contains(r.Errors[0].Message, c.want) || !slices.Equal(r.Sources, []int32{0, 2}) || r.Columns[0].Len != 2 {
			t.Errorf("%s: got %+v, %v", c.column, r, err)
		}
		r, err = newEcho(t, c.column, func(v *abi.Vector) { c.spoil(v); v.SetNull(1) }, c.value, c.value, c.value).read()
		if err != nil || r.Errors != nil {
			t.Fatalf("%s under a NULL: got %+v, %v", c.column, r, err)
		}
		r.Columns[0].Valid = nil
		checkValues(r.Columns[0], func(_ int, fault string) { t.Errorf("%s: left under a NULL: %s", c.column, fault) })
	}

	r, _ := newEcho(t, "STRING", func(v *abi.Vector) { v.Offsets[1] = 1 }, "é", "", "é").read()
	if !slices.Equal(r.Sources, []int32{2}) {
		t.Errorf("a character cut between two rows left %v", r.Sources)
	}
	r, _ = newEcho(t, "INT NOT NULL", nil, 1, nil).read()
	if fmt.Sprint(r.Errors) != `[{1 column "c": NULL in a NOT NULL column true}]` {
		t.Errorf("got %v", r.Errors)
	}
}

func TestBrokenReply(t *testing.T) {
	withKinds := func(kind abi.RowKind, appendOnly bool) func(*echo) {
		return func(e *echo) {
			e.Kinds, e.AppendOnly, e.arg.Kinds = true, appendOnly, []abi.RowKind{0, kind}
			e.write()
		}
	}
	offsets := func(o ...int32) func(*echo) {
		return func(e *echo) { e.arg.Columns[0].Offsets = o; e.write() }
	}
	for want, spoil := range map[string]func(*echo){
		"offsets fall":      offsets(0, 2, 1),
		"start at 1":        offsets(1, 1, 2),
		"its values need 3": offsets(0, 1, 3),
		"unknown kind 4":    withKinds(4, false),
		"append-only":       withKinds(abi.Delete, true),
		"add up to more":    func(e *echo) { e.MaxBytes = 33 },
		"side headers":      func(e *echo) { e.Side = []*catalog.Table{{}}; e.point(abi.HeaderSide) },
	} {
		e := newEcho(t, "STRING", nil, "a", "b")
		spoil(e)
		if _, err := e.read(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSideRowsAndKindsFollowTheirSources(t *testing.T) {
	e := newEcho(t, "INT", nil, 1, nil, 3)
	e.Kinds, e.arg.Kinds = true, []abi.RowKind{abi.Delete, abi.Insert, abi.UpdateAfter}
	// The side table is the same column, but NOT NULL.
	e.Side = []*catalog.Table{{Columns: []catalog.Column{{Name: "s", Type: e.Columns[0].Type, NotNull: true}}}}
	e.write().point(abi.HeaderSide, 3, 1, base+abi.HeaderSize, 0, 0, 0, 0, 0)
	set, err := e.read()
	if err != nil {
		t.Fatal(err)
	}
	unset := *set
	unset.Kinds = nil
	whole, arg := e.Empty(), &Argument{Kinds: []abi.RowKind{1, 0, 1, 0, 0, 0, 0, 0, 3}}
	for i, part := range []*Reply{&unset, set, &unset} {
		whole.Append(part, arg, 3*i)
	}
	got := fmt.Sprintf("%v %v %v %d", whole.Sources, whole.Kinds, whole.Side[0].Sources, whole.Side[0].Columns[0].Len)
	if want := "[0 2 3 5 6 8] [-U -U -D +U +I -D] [0 2 3 5 6 8] 6"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAcceptedRepliesAreSafeToRead(t *testing.T) {
	e, rng, accepted := newEcho(t, nestedType, nil, nestedValues()...), rand.New(rand.NewPCG(3, 3)), 0
	for range 20_000 {
		e.write()
		for range 1 + rng.IntN(3) {
			e.mem[base+rng.IntN(len(e.mem)-base)] = byte(rng.IntN(256) >> rng.IntN(8))
		}
		r, err := e.read()
		if err != nil {
			continue
		}
		accepted++
		for i := range r.Len {
			if err := abi.NewVector(e.Columns[0].Type, 0).AppendValue(r.Columns[0].Value(i)); err != nil {
				t.Fatalf("row %d was accepted, but: %v", i, err)
			}
		}
	}
	if accepted == 0 {
		t.Error("no reply was accepted")
	}
}

// Each field has a bad value in the first row and in the last. A search for the
// row that started from the first each time would take minutes.
func TestManyBadFieldsInManyRows(t *testing.T) {
	const rows, fields = 1 << 22, 1 << 16
	date := &abi.Vector{Type: catalog.TypeOf(catalog.Date), Len: 2}
	item := &abi.Vector{Type: catalog.StructOf(), Len: 2}
	for range fields {
		field := *date
		field.Data = bytes.Repeat([]byte{0x7f}, 8)
		item.Children = append(item.Children, &field)
	}
	v := &abi.Vector{Type: catalog.ArrayOf(item.Type), Len: rows, Offsets: slices.Repeat([]int32{1}, rows+1), Children: []*abi.Vector{item}}
	v.Offsets[0], v.Offsets[rows] = 0, 2
	reports := map[int]int{}
	checkValues(v, func(i int, _ string) { reports[i]++ })
	if !maps.Equal(reports, map[int]int{0: fields, rows - 1: fields}) {
		t.Errorf("got %v", reports)
	}
}
