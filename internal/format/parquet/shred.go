package parquet

import (
	"encoding/binary"
	"errors"
	"slices"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

var errNull = errors.New("NULL in a NOT NULL column, or as a map's key")

// entry is one level pair on its way down to the leaves.
type entry struct {
	// index is its value in the current vector, or -1 once a NULL or an empty
	// list has ended it; def then says how far it came.
	index    int32
	def, rep int16
}

// shredder writes one column to its leaves. Its slices are scratch space.
type shredder struct {
	root     *node
	rows     []entry
	def, rep []int16
	present  []int32
	plain    bool // whether those three are for a flat column without NULLs
	words    []int64
	arrays   []pq.ByteArray
}

func (s *shredder) write(group file.BufferedRowGroupWriter, v *abi.Vector) error {
	for len(s.rows) < v.Len {
		s.rows = append(s.rows, entry{index: int32(len(s.rows))})
	}
	return s.descend(group, s.root, v, s.rows[:v.Len], 0)
}

// descend writes the given entries of v. outer is the definition level of what encloses n.
func (s *shredder) descend(group file.BufferedRowGroupWriter, n *node, v *abi.Vector, entries []entry, outer int16) error {
	if v.Valid != nil {
		entries = slices.Clone(entries)
		for i, e := range entries {
			if e.index >= 0 && v.IsNull(int(e.index)) {
				if n.def == outer {
					return errNull
				}
				entries[i].index, entries[i].def = -1, outer
			}
		}
	}
	if n.leaf != nil {
		w, err := group.Column(n.first)
		if err != nil {
			return err
		}
		s.collect(n, entries)
		return s.writeLeaf(w, v)
	}
	inner := n.levels
	if n.typ.Kind != catalog.Struct {
		inner, entries = n.items(), expand(n, v, entries)
	}
	children := v.Children
	if len(children) == 0 {
		children = []*abi.Vector{{Type: filler.Type, Len: v.Len, Valid: make([]byte, (v.Len+7)/8)}}
	}
	for i, c := range n.children {
		if err := s.descend(group, c, children[i], entries, inner.def); err != nil {
			return err
		}
	}
	return nil
}

// expand replaces each list by its items.
func expand(n *node, v *abi.Vector, lists []entry) []entry {
	items := make([]entry, 0, len(lists)+v.Children[0].Len)
	for _, e := range lists {
		if e.index < 0 {
			items = append(items, e)
			continue
		}
		start, end := v.Range(int(e.index))
		if start == end {
			items = append(items, entry{-1, n.def, e.rep})
		}
		for i := start; i < end; i++ {
			items = append(items, entry{index: int32(i), rep: e.rep})
			e.rep = n.rep + 1
		}
	}
	return items
}

// collect sets a leaf's levels, and the indexes of the values to write.
func (s *shredder) collect(n *node, entries []entry) {
	// A flat column without NULLs has the same levels each time.
	plain := len(entries) > 0 && n == s.root && &entries[0] == &s.rows[0]
	if plain && s.plain && len(s.present) == len(entries) {
		return
	}
	s.plain = plain
	def, rep, present := resize(s.def, len(entries)), resize(s.rep, len(entries)), s.present[:0]
	for i, e := range entries {
		if e.index >= 0 {
			e.def, present = n.def, append(present, e.index)
		}
		def[i], rep[i] = e.def, e.rep
	}
	s.def, s.rep, s.present = def, rep, present
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// gather returns the values to write. If that is all of them, in the layout
// that Parquet has, they are not copied.
func gather[T int32 | int64 | float32 | float64](s *shredder, v *abi.Vector, width int) []T {
	own := abi.Width(v.Type.Kind)
	if own == width && len(s.present) == v.Len {
		return reinterpret[T](v.Data)
	}
	s.words = resize(s.words, len(s.present))
	values := reinterpret[T](s.words)[:len(s.present)]
	for i, at := range s.present {
		switch {
		case own == width:
			values[i] = reinterpret[T](v.Data)[at]
		case v.Type.Kind == catalog.Decimal:
			values[i] = T(int64(v.Dec(int(at)).Lo))
		default:
			values[i] = T(v.Int(int(at)))
		}
	}
	return values
}

func (s *shredder) writeLeaf(w file.ColumnChunkWriter, v *abi.Vector) (err error) {
	switch w := w.(type) {
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(gather[int32](s, v, 4), s.def, s.rep)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(gather[int64](s, v, 8), s.def, s.rep)
	case *file.Float32ColumnChunkWriter:
		_, err = w.WriteBatch(gather[float32](s, v, 4), s.def, s.rep)
	case *file.Float64ColumnChunkWriter:
		_, err = w.WriteBatch(gather[float64](s, v, 8), s.def, s.rep)
	case *file.BooleanColumnChunkWriter:
		values := make([]bool, len(s.present))
		for i, at := range s.present {
			values[i] = v.Bool(int(at))
		}
		_, err = w.WriteBatch(values, s.def, s.rep)
	case *file.ByteArrayColumnChunkWriter:
		s.arrays = resize(s.arrays, len(s.present))
		for i, at := range s.present {
			s.arrays[i] = v.Bytes(int(at))
		}
		_, err = w.WriteBatch(s.arrays, s.def, s.rep)
	case *file.FixedLenByteArrayColumnChunkWriter:
		values, b := make([]pq.FixedLenByteArray, len(s.present)), make([]byte, 0, 16*len(s.present))
		for i, at := range s.present {
			d := v.Dec(int(at))
			b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, uint64(d.Hi)), d.Lo)
			values[i] = b[16*i:]
		}
		_, err = w.WriteBatch(values, s.def, s.rep)
	}
	return err
}
