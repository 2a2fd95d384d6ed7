// Package changes checks, completes and rewrites changelog rows between transforms,
// so that updates and deletes stay right. Its law: applying the output changelog
// gives the same table as transforming the final input table.
package changes

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

// Rewrite gives kinds to the rows that a transform made of a retract batch,
// without seeing their kinds. in has the input's kinds; sources gives the input
// row behind each row of out, or is nil if they match one to one; key has the
// indexes of the output's primary key.
//
// An update whose old row was dropped becomes +I, and one whose new row was
// dropped -D. One that now changes nothing vanishes, and one that changes the
// key becomes -D and +I. If rows multiply, the two sides are matched by key;
// with no key, all the old rows are deleted before the new are inserted.
func Rewrite(in []abi.RowKind, out *changelog.Batch, sources []int32, key []int, multiplies bool) *changelog.Batch {
	w := rewriter{out: out, key: key, picker: newPicker(out.Len)}
	made := spans(out.Len, sources)
	for i := 0; i < len(in); i++ {
		switch {
		case isPair(in, i):
			before := made(i)
			i++
			w.update(before, made(i), multiplies)
		case in[i].Adds():
			w.pickAll(made(i), abi.Insert)
		default:
			w.pickAll(made(i), abi.Delete)
		}
	}
	return w.from(out)
}

func isPair(kinds []abi.RowKind, i int) bool {
	return i+1 < len(kinds) && kinds[i] == abi.UpdateBefore && kinds[i+1] == abi.UpdateAfter
}

// span is the output rows of one input row.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

// spans returns a function that gives the span of each input row, if asked for every one in turn.
func spans(rows int, sources []int32) func(source int) span {
	next := 0
	return func(source int) span {
		s := span{next, next}
		for s.end < rows && (sources == nil && s.end == source || sources != nil && int(sources[s.end]) == source) {
			s.end++
		}
		next = s.end
		return s
	}
}

// picker lists the rows of a batch to pass on, with their new kinds.
type picker struct {
	rows  []int32
	kinds []abi.RowKind
}

func newPicker(capacity int) picker {
	return picker{make([]int32, 0, capacity), make([]abi.RowKind, 0, capacity)}
}

func (p *picker) pick(row int, kind abi.RowKind) {
	p.rows, p.kinds = append(p.rows, int32(row)), append(p.kinds, kind)
}

func (p *picker) pickAll(s span, kind abi.RowKind) {
	for row := s.start; row < s.end; row++ {
		p.pick(row, kind)
	}
}

// from returns the picked rows, and shares b's values if they are all there in order.
func (p *picker) from(b *changelog.Batch) *changelog.Batch {
	out := *b
	if len(p.rows) != b.Len || !slices.IsSorted(p.rows) {
		out = *b.Take(p.rows)
	}
	out.Kinds = p.kinds
	return &out
}

type rewriter struct {
	picker
	out *changelog.Batch
	key []int
}

func (w *rewriter) update(before, after span, multiplies bool) {
	switch {
	case w.sameRows(before, after):
	case multiplies && w.key != nil:
		w.matchByKey(before, after)
	case !multiplies && before.len() == 1 && after.len() == 1 && same(w.out, w.key, before.start, after.start):
		w.pick(before.start, abi.UpdateBefore)
		w.pick(after.start, abi.UpdateAfter)
	default:
		w.pickAll(before, abi.Delete)
		w.pickAll(after, abi.Insert)
	}
}

func (w *rewriter) sameRows(before, after span) bool {
	if before.len() != after.len() {
		return false
	}
	for i := range before.len() {
		for _, c := range w.out.Columns {
			if !c.Same(before.start+i, c, after.start+i) {
				return false
			}
		}
	}
	return true
}

// matchByKey deletes the old rows whose key is gone, then updates and inserts in the new rows' order.
func (w *rewriter) matchByKey(before, after span) {
	old, kept := w.byKey(before), w.byKey(after)
	var key []byte
	for row := before.start; row < before.end; row++ {
		key = w.out.AppendKey(key[:0], w.key, row)
		if _, ok := kept[string(key)]; !ok {
			w.pick(row, abi.Delete)
		}
	}
	for row := after.start; row < after.end; row++ {
		key = w.out.AppendKey(key[:0], w.key, row)
		switch was, ok := old[string(key)]; {
		case !ok:
			w.pick(row, abi.Insert)
		case !w.sameRows(span{was, was + 1}, span{row, row + 1}):
			w.pick(was, abi.UpdateBefore)
			w.pick(row, abi.UpdateAfter)
		}
	}
}

func (w *rewriter) byKey(s span) map[string]int {
	rows := make(map[string]int, s.len())
	for row := s.start; row < s.end; row++ {
		rows[string(w.out.AppendKey(nil, w.key, row))] = row
	}
	return rows
}

// same reports whether two rows agree on the given columns.
func same(b *changelog.Batch, columns []int, i, j int) bool {
	for _, c := range columns {
		if !b.Columns[c].Same(i, b.Columns[c], j) {
			return false
		}
	}
	return true
}

// Mend returns b with each -U that lost its +U as -D, and each +U that lost its -U as +I.
func Mend(b *changelog.Batch) *changelog.Batch {
	out := *b
	out.Kinds = slices.Clone(b.Kinds)
	for i := 0; i < len(out.Kinds); i++ {
		switch {
		case isPair(out.Kinds, i):
			i++
		case out.Kinds[i].Adds():
			out.Kinds[i] = abi.Insert
		default:
			out.Kinds[i] = abi.Delete
		}
	}
	return &out
}
