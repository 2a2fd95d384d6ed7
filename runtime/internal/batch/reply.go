package batch

import (
	"fmt"
	"maps"
	"slices"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Shape is what a transform has declared about its replies.
type Shape struct {
	Columns           []catalog.Column // the computed ones
	Side              []*catalog.Table
	Drops, Multiplies bool
	Kinds, AppendOnly bool
	// MaxBytes bounds the sum of a reply's buffers.
	MaxBytes int64
	// Message makes a guest's text short and safe. It must not keep the text.
	Message func(text string) string
}

// Rows are the output for one table.
type Rows struct {
	Len     int
	Columns []*abi.Vector
	Sources []int32 // nil if row i comes from input row i
	Kinds   []abi.RowKind
}

func (r *Rows) source(i int) int {
	if r.Sources == nil {
		return i
	}
	return int(r.Sources[i])
}

// RowError is an input row that failed.
type RowError struct {
	Row     int
	Message string
	// Invalid says that the guest did not fail the row, but gave a value that its column cannot hold.
	Invalid bool
}

// Reply is a checked reply. It holds no output of a row that failed.
type Reply struct {
	Rows
	Side   []*Rows
	Errors []RowError // by rising row
	// Bytes is the sum of its buffers.
	Bytes int64
}

// Empty returns a reply with no rows.
func (s *Shape) Empty() *Reply {
	none := func(columns []catalog.Column) *Rows { return &Rows{Columns: emptyColumns(columns), Sources: []int32{}} }
	r := &Reply{Rows: *none(s.Columns)}
	for _, t := range s.Side {
		r.Side = append(r.Side, none(t.Columns))
	}
	return r
}

// Read copies out and checks the reply to arg, which starts with header. An
// error means that the guest is broken.
func (s *Shape) Read(mem, header []byte, arg *Argument) (*Reply, error) {
	if len(header) < abi.HeaderSize {
		return nil, fmt.Errorf("it is %d bytes long, but a header takes %d", len(header), abi.HeaderSize)
	}
	d := &decoder{mem: mem, budget: s.MaxBytes}
	r := &Reply{Rows: *d.rows(header, s.Columns, arg.Rows, s.Multiplies)}
	failed := s.readErrors(d, header, arg.Rows)
	s.readKinds(d, header, &r.Rows, arg, failed)
	r.Side = s.readSide(d, word(header, abi.HeaderSide), arg.Rows)
	if d.err == nil && !s.Drops && !s.Multiplies && r.Len < arg.Rows {
		checkNoDrops(d, r.Sources, arg.Rows, failed)
	}
	if d.err != nil {
		return nil, d.err
	}
	r.Bytes = s.MaxBytes - d.budget

	refused := maps.Clone(failed)
	r.check(s.Columns, "", failed)
	for i, side := range r.Side {
		side.check(s.Side[i].Columns, fmt.Sprintf("side table %.100q, ", s.Side[i].ID), failed)
	}
	if len(failed) > 0 {
		for _, row := range slices.Sorted(maps.Keys(failed)) {
			r.Errors = append(r.Errors, RowError{row, failed[row], refused[row] == ""})
		}
		r.remove(failed)
		for _, side := range r.Side {
			side.remove(failed)
		}
	}
	return r, nil
}

// readErrors returns the guest's messages by input row.
func (s *Shape) readErrors(d *decoder, header []byte, inputs int) map[int]string {
	failed := map[int]string{}
	count := int64(word(header, abi.HeaderErrorCount))
	if count > int64(inputs) {
		d.fail("it has %d errors for %d input rows", count, inputs)
	}
	last := int64(-1)
	list := d.view("the list of errors", word(header, abi.HeaderErrors), count*abi.ErrorSize)
	for ; len(list) > 0 && d.err == nil; list = list[abi.ErrorSize:] {
		row := int64(word(list, 0))
		if row >= int64(inputs) {
			d.fail("it has an error for row %d, but the argument has %d rows", row, inputs)
		} else if row <= last {
			d.fail("the rows of its errors do not rise at row %d", row)
		}
		text := d.view("an error's message", word(list, 4), int64(word(list, 8)))
		failed[int(row)], last = "the row was refused, with no reason given", row
		if len(text) > 0 {
			failed[int(row)] = s.Message(unsafe.String(&text[0], len(text)))
		}
	}
	return failed
}

func (s *Shape) readKinds(d *decoder, header []byte, r *Rows, arg *Argument, failed map[int]string) {
	if address := word(header, abi.HeaderKinds); address != 0 && r.Len > 0 {
		if !s.Kinds {
			d.fail("it sets row kinds, but the transform does not declare `kinds`")
		}
		b := d.view("the list of kinds", address, int64(r.Len))
		r.Kinds = make([]abi.RowKind, len(b))
		copy(bytesOf(r.Kinds), b)
	}
	for i := 0; s.Kinds && i < r.Len && d.err == nil; i++ {
		kind := arg.Kinds[r.source(i)]
		if r.Kinds != nil {
			kind = r.Kinds[i]
		}
		switch {
		case kind == abi.Insert || failed[r.source(i)] != "":
		case kind > abi.Delete:
			d.fail("row %d has the unknown kind %d", i, uint8(kind))
		case s.AppendOnly:
			d.fail("row %d has the kind %s, but the output is append-only", i, kind)
		}
	}
}

func (s *Shape) readSide(d *decoder, address uint32, inputs int) []*Rows {
	if len(s.Side) == 0 {
		return nil
	}
	if address == 0 {
		return s.Empty().Side
	}
	headers := d.view("the list of side headers", address, int64(len(s.Side))*abi.HeaderSize)
	side := make([]*Rows, len(s.Side))
	for i := 0; i < len(side) && d.err == nil; i++ {
		if side[i] = d.rows(headers[i*abi.HeaderSize:], s.Side[i].Columns, inputs, true); d.err != nil {
			d.err = fmt.Errorf("side table %.100q: %w", s.Side[i].ID, d.err)
		}
	}
	return side
}

func checkNoDrops(d *decoder, sources []int32, inputs int, failed map[int]string) {
	for row := range inputs {
		if len(sources) > 0 && int(sources[0]) == row {
			sources = sources[1:]
		} else if failed[row] == "" {
			d.fail("input row %d has neither output nor an error, but the transform does not declare `drops`", row)
			return
		}
	}
}

// check fails the input rows behind bad values.
func (r *Rows) check(columns []catalog.Column, prefix string, failed map[int]string) {
	for n, v := range r.Columns {
		checkColumn(v, columns[n], func(i int, fault string) {
			if row := r.source(i); failed[row] == "" {
				failed[row] = fmt.Sprintf("%scolumn %.100q: %s", prefix, columns[n].Name, fault)
			}
		})
	}
}

func (r *Rows) remove(failed map[int]string) {
	keep, sources := make([]int32, 0, r.Len), make([]int32, 0, r.Len)
	for i := range r.Len {
		if failed[r.source(i)] != "" {
			continue
		}
		if r.Kinds != nil {
			r.Kinds[len(keep)] = r.Kinds[i]
		}
		keep, sources = append(keep, int32(i)), append(sources, int32(r.source(i)))
	}
	if len(keep) < r.Len {
		for n, v := range r.Columns {
			r.Columns[n] = v.Take(keep)
		}
	}
	if r.Len, r.Sources = len(keep), sources; r.Kinds != nil {
		r.Kinds = r.Kinds[:r.Len]
	}
}
