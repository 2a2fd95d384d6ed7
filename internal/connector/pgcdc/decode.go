package pgcdc

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

var errMalformed = errors.New("the server sent a malformed replication message")

// The kinds of change beyond pgoutput's I, U and D.
const (
	kindTruncate = 'T'
	kindAlter    = 'R'
)

// change is one message of the stream, whose tuples are not parsed yet.
type change struct {
	stream int
	layout *layout
	kind   byte
	size   int
	// number counts the changes of this run, and time is that of the commit.
	number, time int64
}

// changes have their tuples end to end in data.
type changes struct {
	list []change
	data []byte
}

func (c *changes) add(one change, data []byte) {
	one.size = len(data)
	c.list, c.data = append(c.list, one), append(c.data, data...)
}

// cut removes the first n changes, and returns them. It leaves room for as many again.
func (c *changes) cut(n int) *changes {
	size := 0
	for _, one := range c.list[:n] {
		size += one.size
	}
	head := &changes{c.list[:n], c.data[:size]}
	c.list = append(make([]change, 0, len(c.list)+n/8), c.list[n:]...)
	c.data = append(make([]byte, 0, min(len(c.data)+size/8, 2*chunkBytes)), c.data[size:]...)
	return head
}

// decode makes a part of each run of changes to one table.
func (c *changes) decode() (parts []changelog.Part, err error) {
	for list, data := c.list, c.data; len(list) > 0; {
		first, n := list[0], 1
		for first.kind != kindTruncate && n < len(list) && list[n].layout == first.layout && list[n].kind != kindTruncate {
			n++
		}
		d := newDecoder(first, n)
		for _, one := range list[:n] {
			if err := d.add(one, data[:one.size]); err != nil {
				return nil, err
			}
			data = data[one.size:]
		}
		parts, list = append(parts, d.Part), list[n:]
	}
	return parts, nil
}

// value is a column of a tuple: text, NULL, or a large value that is unchanged and not sent.
type value struct {
	tag  byte
	text []byte
}

const (
	tagText   = 't'
	tagNull   = 'n'
	tagUnsent = 'u'
)

// tuples are the rows of one change. Each is empty if the change has none.
type tuples struct{ before, after []value }

// parse reads a change whose tuples have width values. The new row gets the unsent values that the old one has.
func (t *tuples) parse(l *layout, kind byte, data []byte, width int) error {
	r := cursor{data: data}
	t.before, t.after = t.before[:0], t.after[:0]
	tag := r.byte()
	if tag != 'N' {
		t.before = r.tuple(t.before, width)
		if kind == 'U' {
			r.byte()
		}
	}
	if kind != 'D' {
		t.after = r.tuple(t.after, width)
	}
	switch {
	case r.bad, kind == 'D' && tag == 'N', kind == 'I' && tag != 'N':
		return errMalformed
	case l.Whole && kind != 'I' && tag != 'O':
		return l.errIdentity()
	}
	for i := range min(len(t.before), len(t.after)) {
		if t.after[i].tag == tagUnsent && t.before[i].tag == tagText {
			t.after[i] = t.before[i]
		}
	}
	return nil
}

type decoder struct {
	changelog.Part
	tuples
	layout *layout
	// computed has the columns that the tuples lack.
	computed []int
}

func newDecoder(first change, n int) *decoder {
	l := first.layout
	d := &decoder{layout: l, Part: changelog.Part{Stream: first.stream, Origin: l.named().String(), Unit: "change", ShowKey: true,
		Table: l.table, Renames: l.renames, Batch: changelog.NewBatch(l.table, n)}}
	d.Batch.Positions, d.Batch.EventTimes = make([]int64, 0, n), abi.NewVector(catalog.Type{Kind: catalog.BigInt}, n)
	if c := l.calculation(); c != nil {
		d.computed, d.Derive = c.outputs, c.derive
	}
	return d
}

func (d *decoder) add(c change, data []byte) error {
	switch c.kind {
	case kindAlter:
		return nil
	case kindTruncate:
		d.Truncate, d.Position = true, c.number
		return nil
	}
	if err := d.parse(d.layout, c.kind, data, len(d.layout.Columns)-len(d.computed)); err != nil {
		return err
	}
	d.before, d.after = d.known(d.widen(d.before)), d.widen(d.after)
	switch c.kind {
	case 'I':
		return d.append(c, abi.Insert, d.after)
	case 'D':
		return d.append(c, abi.Delete, d.before)
	}
	if len(d.before) > 0 {
		if err := d.append(c, abi.UpdateBefore, d.before); err != nil {
			return err
		}
	}
	return d.append(c, abi.UpdateAfter, d.after)
}

// widen gives a tuple a NULL for each column that is computed later.
func (d *decoder) widen(tuple []value) []value {
	if len(tuple) == 0 {
		return tuple
	}
	for _, i := range d.computed {
		tuple = slices.Insert(tuple, i, value{tag: tagNull})
	}
	return tuple
}

// known marks as unsent what an old row does not tell: all but its key, unless rows are whole.
func (d *decoder) known(tuple []value) []value {
	for i := 0; i < len(tuple) && !d.layout.Whole; i++ {
		if !slices.Contains(d.layout.Key, d.layout.Columns[i].Num) {
			tuple[i].tag = tagUnsent
		}
	}
	return tuple
}

// append adds a row. A value that its type cannot hold is kept as opaque, so an
// error here means that the server and the layout disagree, which ends the job.
func (d *decoder) append(c change, kind abi.RowKind, tuple []value) error {
	b := d.Batch
	var unsent []int
	for i, v := range tuple {
		if v.tag == tagUnsent {
			unsent = append(unsent, i)
		}
		if v.tag != tagText {
			b.Columns[i].AppendNull()
		} else if err := database.KeepPostgres(b.Columns[i], v.text); err != nil {
			return d.layout.errMistyped(i, err)
		}
	}
	if unsent != nil {
		if d.layout.Whole {
			return d.layout.gap(CauseColumn, "column %q was not sent", d.Table.Columns[unsent[0]].Name)
		}
		if d.Unsent == nil {
			d.Unsent = map[int][]int{}
		}
		d.Unsent[b.Len] = unsent
	}
	b.EndRow(kind)
	b.Positions = append(b.Positions, c.number)
	b.EventTimes.AppendInt(c.time)
	return nil
}

// cursor reads a message. After a short read it is bad, and gives zeros.
type cursor struct {
	data []byte
	bad  bool
}

func (r *cursor) take(n int) (taken []byte) {
	if r.bad = r.bad || n < 0 || n > len(r.data); r.bad {
		return make([]byte, 4)
	}
	taken, r.data = r.data[:n], r.data[n:]
	return taken
}

func (r *cursor) byte() byte     { return r.take(1)[0] }
func (r *cursor) uint32() uint32 { return binary.BigEndian.Uint32(r.take(4)) }

func (r *cursor) tuple(values []value, columns int) []value {
	r.bad = int(binary.BigEndian.Uint16(r.take(2))) != columns || r.bad
	for range columns {
		v := value{tag: r.byte()}
		if v.tag == tagText {
			v.text = r.take(int(r.uint32()))
		} else if v.tag != tagNull && v.tag != tagUnsent {
			r.bad = true
		}
		values = append(values, v)
	}
	return values
}
