package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// fuzzColumns are the types that replies are read as, each with a value.
var fuzzColumns = []struct {
	column string
	value  any
}{
	{"BOOLEAN", true}, {"TINYINT NOT NULL", 1}, {"DOUBLE", 0.5}, {"DECIMAL(3,1)", 12}, {"DECIMAL(38,0)", -1},
	{"STRING", strings.Repeat("aé美", 4)}, {"BYTES NOT NULL", "b"}, {"DATE", time.Unix(0, 0)}, {"TIME", time.Hour},
	{"TIMESTAMP", time.Unix(1, 0)}, {"TIMESTAMP_LTZ(9)", time.Unix(1, 0)}, {"ARRAY<STRUCT<>>", []any{[]any{}, nil}},
	{"ARRAY<ARRAY<BOOLEAN>>", []any{[]any{true, nil}, nil}}, {"MAP<DATE,TIME>", []abi.Pair{{Key: time.Unix(0, 0)}}},
	{"STRUCT<a STRUCT<s STRING>, d DATE> NOT NULL", []any{[]any{"s"}, nil}}, {nestedType, nestedValues()[0]},
}

// The bits of a fuzzed shape.
const (
	fuzzDrops = 1 << iota
	fuzzMultiplies
	fuzzKinds
	fuzzAppendOnly
	fuzzSide
)

// FuzzReply reads any memory as a reply. What is accepted must pass a second
// check, which shares no code with the first, and must survive what the host
// does next: joining it to another, writing it as JSON, and giving it to a guest.
func FuzzReply(f *testing.F) {
	var tables []*catalog.Table
	for n, c := range fuzzColumns {
		e := newEcho(f, c.column, nil, c.value, nil, c.value)
		tables = append(tables, &catalog.Table{Columns: e.Columns})
		f.Add(uint8(n), uint8(0), uint8(2), slices.Clone(e.mem[base:]), slices.Clone(e.mem))
		e.point(abi.HeaderSources, 0, 0, 2)
		e.point(abi.HeaderKinds, 0x030100)
		e.point(abi.HeaderErrors, 1, base, 4)
		e.point(abi.HeaderSide, 3, word(e.mem, base+abi.HeaderNodeCount), base+abi.HeaderSize, 0, 0, 0, 0, 0)
		binary.LittleEndian.PutUint32(e.mem[base+abi.HeaderErrorCount:], 1)
		f.Add(uint8(n), uint8(fuzzMultiplies|fuzzKinds|fuzzSide), uint8(2), e.mem[base:base+abi.HeaderSize], e.mem)
	}
	f.Fuzz(func(t *testing.T, column, flags, inputs uint8, header, mem []byte) {
		table := tables[int(column)%len(tables)]
		s := &Shape{Columns: table.Columns, MaxBytes: 1 << 14, Message: strings.Clone, Drops: flags&fuzzDrops != 0,
			Multiplies: flags&fuzzMultiplies != 0, Kinds: flags&fuzzKinds != 0, AppendOnly: flags&fuzzAppendOnly != 0}
		if flags&fuzzSide != 0 {
			s.Side = []*catalog.Table{table}
		}
		arg := &Argument{Rows: int(inputs) + 1}
		for i := 0; s.Kinds && i < arg.Rows; i++ {
			arg.Kinds = append(arg.Kinds, abi.RowKind(i%4))
		}
		guest := slices.Clone(mem)
		r, err := s.Read(guest[:len(mem):len(mem)], header, arg)
		if !bytes.Equal(guest, mem) {
			t.Fatal("reading changed the guest's memory")
		}
		if err != nil {
			return
		}
		for i := range guest {
			guest[i] = 0xff
		}
		auditReply(t, s, arg, r)
		whole := s.Empty()
		whole.Append(r, arg, 0)
		whole.Append(r, arg, 0)
		auditVector(t, whole.Columns[0], s.Columns[0].Type, 2*r.Len)
		passOn(t, table, &r.Rows)
	})
}

func auditReply(t *testing.T, s *Shape, arg *Argument, r *Reply) {
	failed, last := make([]bool, arg.Rows), -1
	for _, e := range r.Errors {
		if e.Row <= last || e.Message == "" {
			t.Fatalf("the errors are %v", r.Errors)
		}
		failed[e.Row], last = true, e.Row
	}
	values := 0
	for n, rows := range append([]*Rows{&r.Rows}, r.Side...) {
		if rows.Sources == nil && rows.Len != arg.Rows || rows.Sources != nil && len(rows.Sources) != rows.Len || !slices.IsSorted(rows.Sources) {
			t.Fatalf("%d rows have the sources %v", rows.Len, rows.Sources)
		}
		v := rows.Columns[0]
		values += auditVector(t, v, s.Columns[0].Type, rows.Len)
		outputs := make([]int, arg.Rows)
		for i := range rows.Len {
			if outputs[rows.source(i)]++; failed[rows.source(i)] || s.Columns[0].NotNull && v.IsNull(i) {
				t.Fatalf("row %d should have been removed", i)
			}
		}
		for row, count := range outputs {
			if n == 0 && !s.Multiplies && (count > 1 || count == 0 && !s.Drops && !failed[row]) {
				t.Fatalf("input row %d gives %d rows", row, count)
			}
		}
	}
	if len(r.Side) != len(s.Side) || int64(values) > r.Bytes || r.Bytes > s.MaxBytes {
		t.Fatalf("%d side tables and %d values were counted as %d bytes", len(r.Side), values, r.Bytes)
	}
	if r.Kinds != nil && (!s.Kinds || len(r.Kinds) != r.Len) {
		t.Fatalf("%d rows have the kinds %d", r.Len, r.Kinds)
	}
	for i := 0; s.Kinds && i < r.Len; i++ {
		kind := arg.Kinds[r.source(i)]
		if r.Kinds != nil {
			kind = r.Kinds[i]
		}
		if kind > 3 || s.AppendOnly && kind != 0 {
			t.Fatalf("row %d has the kind %d", i, kind)
		}
	}
}

// auditVector holds v to all that abi.Vector promises, under its NULLs too, and counts its values.
func auditVector(t *testing.T, v *abi.Vector, typ catalog.Type, length int) int {
	size, items := length*abi.Width(typ.Kind), length
	switch {
	case typ.Kind == catalog.Boolean:
		size = (length + 7) / 8
	case abi.HasOffsets(typ.Kind):
		if len(v.Offsets) != length+1 || v.Offsets[0] != 0 || !slices.IsSorted(v.Offsets) {
			t.Fatalf("%d values of %s have the offsets %v", length, typ, v.Offsets)
		}
		if items = int(v.Offsets[length]); len(typ.Fields) == 0 {
			size = items
		}
	}
	if v.Len != length || len(v.Data) != size || len(v.Children) != len(typ.Fields) {
		t.Fatalf("%d values of %s are %+v", length, typ, v)
	}
	for i := range max(length, 8*len(v.Valid)) {
		if i >= length && v.IsNull(i) || i < length && !legal(v, i) {
			t.Fatalf("value %d of %+v is not a %s", i, v, typ)
		}
	}
	for i := 0; typ.Kind == catalog.Map && i < items; i++ {
		if v.Children[0].IsNull(i) {
			t.Fatalf("key %d is NULL", i)
		}
	}
	for n, f := range typ.Fields {
		length += auditVector(t, v.Children[n], f.Type, items)
	}
	return length
}

func legal(v *abi.Vector, i int) bool {
	switch v.Type.Kind {
	case catalog.String:
		return utf8.Valid(v.Bytes(i))
	case catalog.Decimal:
		n := new(big.Int).Lsh(big.NewInt(v.Dec(i).Hi), 64)
		return len(n.Abs(n.Add(n, new(big.Int).SetUint64(v.Dec(i).Lo))).String()) <= v.Type.Precision
	case catalog.Time:
		return v.Int(i) >= 0 && v.Int(i) < int64(24*time.Hour)
	case catalog.Date, catalog.Timestamp, catalog.TimestampLTZ:
		return v.Time(i).Year() >= 0 && v.Time(i).Year() <= 9999
	}
	return true
}

// passOn gives rows to the next guest, which must see their values and nothing
// else: the same bytes as for a column built from those values alone.
func passOn(t *testing.T, table *catalog.Table, rows *Rows) {
	v, rebuilt := rows.Columns[0], abi.NewVector(table.Columns[0].Type, 0)
	for i := range rows.Len {
		if line := text.AppendRowJSON(nil, table, rows.Columns, i); !utf8.Valid(line) {
			t.Fatalf("row %d is written as %q", i, line)
		}
		if v.Type.Kind == catalog.Double && !v.IsNull(i) {
			rebuilt.AppendRange(v, i, i+1) // with the bits of a NaN
		} else if err := rebuilt.AppendValue(v.Value(i)); err != nil {
			t.Fatalf("row %d was accepted, but: %v", i, err)
		}
	}
	if got, want := buffers(Scrub(rows.Columns)[0]), buffers(rebuilt); got != want {
		t.Fatalf("the next guest gets\n%s, not\n%s", got, want)
	}
	next := &Argument{Rows: rows.Len, Columns: Scrub(rows.Columns)}
	next.Write(make([]byte, next.Size()), 0)
}

func buffers(v *abi.Vector) string {
	valid := slices.Clone(v.Valid)
	for len(valid) > 0 && valid[len(valid)-1] == 0xff {
		valid = valid[:len(valid)-1]
	}
	s := fmt.Sprintf("(%d %x %v %x", v.Len, valid, v.Offsets, v.Data)
	for _, c := range v.Children {
		s += buffers(c)
	}
	return s + ")"
}
