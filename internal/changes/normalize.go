package changes

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

var errNeedsKey = errors.New("the change does not carry the whole old and new row, and the table has no key " +
	"to complete it by; give one with --key or primary_keys")

// Finder returns the row that a target holds for the key of b's row i, or nil.
type Finder func(b *changelog.Batch, i int) (*changelog.Batch, error)

// Normalizer turns upserts, and changes that lack their old row or some values,
// into a retract stream of whole rows. It takes a stream's parts in order.
//
// The row kept for a key counts above the old image that a change carries, so a
// change that is delivered twice does no harm. For a key never seen, a whole old
// image is believed; without one, an update is an insert and a delete is ignored.
type Normalizer struct {
	Stream changelog.Stream
	// Memory is nil for a table with no key, whose changes must be whole.
	Memory *Memory
	// Find, if not nil, is asked for the keys that Memory has not seen.
	Find Finder
	// NoOpaque fails the rows that have an opaque value. The target behind Find cannot keep them.
	NoOpaque bool
	// Stop ends a part at its first fault.
	Stop bool
}

// Normalized is the result for one part.
type Normalized struct {
	Batch  *changelog.Batch
	Faults []Fault
	// Ignored counts the deletes of rows that were never seen.
	Ignored int
}

// Normalize takes the next part, whose batch has positions and whole pairs.
func (n *Normalizer) Normalize(p changelog.Part) (Normalized, error) {
	z := n.begin(p)
	if err := z.loadDeleted(); err != nil {
		return Normalized{}, err
	}
	rejects, loaded := p.Rejects, z.deleted
	for i := 0; (i < z.in.Len || len(rejects) > 0) && (!n.Stop || z.Faults == nil); i++ {
		before, after := -1, i
		switch {
		case len(rejects) > 0 && (rejects[0].Row <= i || i == z.in.Len):
			z.Faults, rejects = append(z.Faults, faultOf(rejects[0])), rejects[1:]
			i--
			continue
		case isPair(z.in.Kinds, i):
			i++
			before, after = i-1, i
		case !z.in.Kind(i).Adds():
			before, after = i, -1
		}
		if z.row = i; n.Memory == nil {
			z.passWhole(before, after)
		} else if err := z.change(before, after); err != nil {
			return Normalized{}, err
		}
	}
	z.Batch = gather(z.in, z.extra, z.rows, z.in.Project(nil).Take(z.behind))
	z.Batch.Kinds = z.kinds
	return z.Normalized, z.saveDeleted(loaded)
}

// normalization is the state of one call of Normalize. A row's index counts
// through in, and then through extra, which has the rows made from memory.
type normalization struct {
	*Normalizer
	Normalized
	picker
	in, extra *changelog.Batch
	unsent    map[int][]int
	lacking   []int
	key       []int
	// links, ambiguous and doubt are the part's.
	links     map[int]string
	ambiguous []int
	doubt     error
	deleted   deleted
	// row is the input row at hand, and behind has that of each output row.
	row    int
	behind []int32
}

func (n *Normalizer) begin(p changelog.Part) *normalization {
	return &normalization{Normalizer: n, in: p.Batch, unsent: p.Unsent, lacking: p.Lacking, key: n.Stream.Table.KeyIndexes(),
		links: p.Links, ambiguous: p.Ambiguous, doubt: p.Doubt,
		extra: changelog.NewBatch(n.Stream.Table, 0), picker: newPicker(p.Batch.Len), behind: make([]int32, 0, p.Batch.Len)}
}

func (z *normalization) emit(row int, kind abi.RowKind) {
	z.pick(row, kind)
	z.behind = append(z.behind, int32(z.row))
}

func (z *normalization) locate(row int) (*changelog.Batch, int) {
	if row < z.in.Len {
		return z.in, row
	}
	return z.extra, row - z.in.Len
}

// fail records a fault, and deletes the old row, if there is one: a skipped row counts as dropped.
func (z *normalization) fail(old int, err error) {
	z.Faults = append(z.Faults, Fault{Position: z.in.Position(z.row), Batch: z.in, Row: z.row, Err: err, Deletes: old >= 0})
	if old >= 0 && !z.Stop {
		z.emit(old, abi.Delete)
	}
}

func (z *normalization) check(row int) error {
	b, i := z.locate(row)
	completed := b == z.extra // then it has NULL for the unread values that were not sent
	for c, v := range b.Columns {
		if v.IsNull(i) && z.Stream.Table.Columns[c].NotNull && (!completed || !z.Memory.isUnread(c)) {
			return fault.Null(z.Stream.Table.Columns[c].Name)
		}
		if _, opaque := v.OpaqueAt(i); opaque && z.NoOpaque {
			return errOpaque(z.Stream.Table.Columns[c])
		}
	}
	return nil
}

// partial reports whether a row of the input lacks a value that its source has, and that something reads.
func (z *normalization) partial(row int) bool {
	return slices.ContainsFunc(z.unsent[row], func(c int) bool { return !z.mayLack(c) })
}

func (z *normalization) mayLack(column int) bool {
	return slices.Contains(z.lacking, column) || z.Memory.isUnread(column)
}

func (z *normalization) whole(row int) bool {
	return row >= 0 && !z.partial(row) && z.check(row) == nil
}

// passWhole passes on a change to a table with no key.
func (z *normalization) passWhole(before, after int) {
	switch {
	case before >= 0 && !z.whole(before), z.partial(after), before < 0 && z.in.Kind(after) == abi.UpdateAfter:
		z.fail(-1, errNeedsKey)
	case after >= 0 && !z.whole(after):
		z.fail(before, z.check(after))
	case after < 0:
		z.emit(before, abi.Delete)
	default:
		z.replace(before, after)
	}
}

func (z *normalization) replace(old, row int) {
	if old < 0 {
		z.emit(row, abi.Insert)
		return
	}
	z.emit(old, abi.UpdateBefore)
	z.emit(row, abi.UpdateAfter)
}

// hasKey reports whether a row of the input carries its whole key.
func (z *normalization) hasKey(row int) bool {
	return row >= 0 && !slices.ContainsFunc(z.key, func(c int) bool { return z.in.Columns[c].IsNull(row) })
}

func (z *normalization) change(before, after int) error {
	keyed := before
	if !z.hasKey(keyed) {
		if keyed = after; !z.hasKey(keyed) {
			z.fail(-1, fmt.Errorf("the change has no value for its key %v", z.Stream.Table.PrimaryKey.Columns))
			return nil
		}
	}
	old, was, err := z.current(keyed, before)
	if err != nil {
		return err
	}
	previous := old
	if old < 0 {
		if previous, err = z.takeRejected(keyed); err != nil {
			return err
		}
	}
	if after < 0 {
		z.noteDelete(before, previous)
		if old < 0 {
			z.Ignored++
			return nil
		}
		z.emit(old, abi.Delete)
		return z.forget(old)
	}
	row, fault := z.completeChange(after, previous, before)
	if fault != nil {
		z.fail(old, fault)
		return errors.Join(z.forget(old), z.reject(row))
	}
	b, i := z.locate(row)
	if keyed != after && slices.ContainsFunc(z.key, func(c int) bool { return !b.Columns[c].Same(i, z.in.Columns[c], keyed) }) {
		if old >= 0 {
			z.emit(old, abi.Delete)
		}
		if err := z.forget(keyed); err != nil {
			return err
		}
		if old, was, err = z.current(row, -1); err != nil {
			return err
		}
	}
	value := z.Memory.encode(b, span{i, i + 1})
	if bytes.Equal(value, was) {
		if z.Memory.EveryUpdate && z.mayChangeUnread(before, after, old) {
			z.replace(old, row)
		}
		return nil
	}
	z.replace(old, row)
	return z.Memory.state.Put(z.Memory.keyOf(b, z.key, i), value)
}

// mayChangeUnread reports whether a change that leaves the kept values as they
// are is an update of unread columns, as far as it tells, and not one that has come before.
func (z *normalization) mayChangeUnread(before, after, old int) bool {
	if z.in.Kind(after) == abi.Insert && z.Stream.Mode != abi.Upsert {
		return false
	}
	if z.whole(before) && before != old {
		return false
	}
	return slices.ContainsFunc(z.Memory.unread, func(c int) bool {
		if slices.Contains(z.unsent[after], c) {
			return false
		}
		return before != old || slices.Contains(z.unsent[before], c) || !z.in.Columns[c].Same(before, z.in.Columns[c], after)
	})
}

func (z *normalization) forget(row int) error {
	if row < 0 {
		return nil
	}
	b, i := z.locate(row)
	return z.Memory.state.Put(z.Memory.keyOf(b, z.key, i), noRows)
}

// current returns the row that now has the key of the row keyed, or -1; and
// that key's value in memory. before is the change's own old image, or -1.
func (z *normalization) current(keyed, before int) (row int, value []byte, err error) {
	b, i := z.locate(keyed)
	if value, err = z.Memory.get(z.Memory.keyOf(b, z.key, i)); err == nil && value == nil && z.Find != nil {
		var found *changelog.Batch
		if found, err = z.Find(b, i); found != nil {
			value = rowcodec.Encode([]byte{1}, found, 0)
		} else {
			value = noRows
		}
	}
	switch {
	case err != nil:
		return -1, nil, err
	case value == nil && z.Stream.Mode != abi.Upsert && z.whole(before):
		return before, nil, nil
	case len(value) <= len(noRows):
		return -1, value, nil
	case before >= 0 && bytes.Equal(z.Memory.encode(z.in, span{before, before + 1}), value):
		return before, value, nil
	}
	row = z.in.Len + z.extra.Len
	return row, value, decodeAll(z.extra, value)
}

// complete returns a new image with the values that were not sent taken from the old row.
func (z *normalization) complete(after, old, before int) (row int, err error) {
	missing := z.unsent[after]
	if len(missing) == 0 {
		return after, z.check(after)
	}
	var encoded []byte
	for c := range z.in.Columns {
		from := after
		if slices.Contains(missing, c) {
			if from = old; from < 0 && !slices.Contains(z.unsent[before], c) {
				from = before
			}
		}
		if from < 0 && z.mayLack(c) {
			from = after
		}
		if from < 0 {
			return -1, fmt.Errorf("column %q was not sent with this change, and its earlier value was never seen; "+
				"start from a snapshot, or have the source send whole rows (REPLICA IDENTITY FULL)", z.Stream.Table.Columns[c].Name)
		}
		b, i := z.locate(from)
		encoded = b.Columns[c].AppendKey(encoded, i)
	}
	row = z.in.Len + z.extra.Len
	if _, err := rowcodec.Decode(z.extra, abi.Insert, encoded); err != nil {
		return -1, err
	}
	return row, z.check(row)
}
