package changes

import (
	"slices"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// Fill returns the next part with the unsent values of its new rows filled in,
// as far as they are known. It changes no state, so the source can compute
// other columns from those values before the part is normalized.
func (n *Normalizer) Fill(p changelog.Part) (changelog.Part, error) {
	if n.Memory == nil || !lacksNewValues(p) {
		return p, nil
	}
	f := filling{normalization: n.begin(p), latest: map[string]int{}}
	f.unsent = map[int][]int{}
	rows := make([]int32, p.Batch.Len)
	for i := range rows {
		row, err := f.next(i, p.Unsent[i])
		if err != nil {
			return p, err
		}
		rows[i] = int32(row)
	}
	filled := gather(f.in, f.extra, rows, p.Batch.Project(nil))
	p.Batch, p.Unsent = filled, map[int][]int{}
	for i, row := range rows {
		if missing := f.unsent[int(row)]; missing != nil {
			p.Unsent[i] = missing
		}
	}
	return p, nil
}

func lacksNewValues(p changelog.Part) bool {
	for row := range p.Unsent {
		if p.Batch.Kind(row).Adds() {
			return true
		}
	}
	return false
}

// filling is the state of one call of Fill. Its unsent has what each row still lacks.
type filling struct {
	*normalization
	// latest has the row of each key that the part has changed so far, or -1 if it has none now.
	latest map[string]int
}

func (f *filling) keyAt(i int) string { return string(f.in.AppendKey(nil, f.key, i)) }

// next returns the row to put in the place of input row i.
func (f *filling) next(i int, missing []int) (row int, err error) {
	f.unsent[i] = missing
	if !f.in.Kind(i).Adds() {
		if !isPair(f.in.Kinds, i) {
			f.latest[f.keyAt(i)] = -1
		}
		return i, nil
	}
	keyed := i
	if i > 0 && isPair(f.in.Kinds, i-1) {
		keyed = i - 1
	}
	row = i
	if missing != nil {
		old, err := f.previous(keyed)
		if err != nil {
			return -1, err
		}
		if row, err = f.fill(i, old); err != nil {
			return -1, err
		}
	}
	f.latest[f.keyAt(keyed)] = -1
	f.latest[f.keyAt(i)] = row
	return row, nil
}

// previous returns the row that had the key of an input row, or -1.
func (f *filling) previous(keyed int) (row int, err error) {
	if row, ok := f.latest[f.keyAt(keyed)]; ok {
		return row, nil
	}
	row, _, err = f.current(keyed, -1)
	if row >= 0 || err != nil {
		return row, err
	}
	return f.rejected(keyed)
}

// fill returns input row i with the values that it lacks taken from the old row.
func (f *filling) fill(i, old int) (row int, err error) {
	if old < 0 {
		return i, nil
	}
	row = f.in.Len + f.extra.Len
	var encoded []byte
	for c := range f.in.Columns {
		from := i
		if slices.Contains(f.unsent[i], c) && !f.Memory.isUnread(c) {
			from = old
		}
		if slices.Contains(f.unsent[from], c) {
			f.unsent[row] = append(f.unsent[row], c)
		}
		b, at := f.locate(from)
		encoded = b.Columns[c].AppendKey(encoded, at)
	}
	_, err = rowcodec.Decode(f.extra, f.in.Kind(i), encoded)
	return row, err
}
