package changes

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
)

// Some sources send a change of key as a delete and an insert, and leave the large values out of
// the insert. So the last deleted row is kept, with the link that names the change at its source.

// tagDeleted's value is that row: a 1 if its delete lacked values, the link with its length, and the row as for a key.
const tagDeleted = 'd'

// deleted is a row that an insert may yet continue.
type deleted struct {
	row  int
	link string
	// partial is set if the delete did not carry the whole row.
	partial bool
}

// loadDeleted takes up the deleted row that an earlier part left.
func (z *normalization) loadDeleted() error {
	z.deleted = deleted{row: -1}
	if z.Memory == nil || !z.Stream.Partial {
		return nil
	}
	value, err := z.Memory.state.Get(z.Memory.tagged(tagDeleted))
	if value == nil {
		return err
	}
	length, size := binary.Uvarint(value[1:])
	rest := value[1+size:]
	z.deleted = deleted{row: z.in.Len + z.extra.Len, link: string(rest[:length]), partial: value[0] == 1}
	return decodeAll(z.extra, rest[length:])
}

// saveDeleted keeps the deleted row for the next part, unless it is still the one that was loaded.
func (z *normalization) saveDeleted(loaded deleted) error {
	if z.deleted == loaded {
		return nil
	}
	var value []byte
	if z.deleted.row >= 0 {
		value = []byte{0}
		if z.deleted.partial {
			value[0] = 1
		}
		value = append(binary.AppendUvarint(value, uint64(len(z.deleted.link))), z.deleted.link...)
		b, i := z.locate(z.deleted.row)
		value = append(value, z.Memory.encode(b, span{i, i + 1})...)
	}
	return z.Memory.state.Put(z.Memory.tagged(tagDeleted), value)
}

// noteDelete remembers the old row, or -1, that input row i deletes.
func (z *normalization) noteDelete(i, old int) {
	if link, linked := z.links[i]; linked {
		z.deleted = deleted{row: old, link: link, partial: len(z.unsent[i]) > 0}
	} else if old >= 0 { // a tombstone that repeats the delete changes nothing
		z.deleted.row = -1
	}
}

// completeChange is complete for a change whose earlier row may have had another key.
func (z *normalization) completeChange(after, old, before int) (row int, err error) {
	if z.deleted.row < 0 && z.ambiguous == nil {
		return z.complete(after, old, before)
	}
	link, linked := z.links[after]
	// With the whole old row at hand, the source has no value that it cannot send.
	doubtful := z.in.Kind(after) == abi.UpdateAfter && (before < 0 || len(z.unsent[before]) > 0)
	switch {
	case linked && z.deleted.row >= 0 && link == z.deleted.link:
		old, doubtful = z.deleted.row, z.deleted.partial
		z.deleted.row = -1
	case z.deleted.link == "": // only its place joins such a delete to an insert
		z.deleted.row = -1
	}
	if doubtful && old >= 0 {
		if err := z.settleNulls(after, old); err != nil {
			return -1, err
		}
	}
	return z.complete(after, old, before)
}

// settleNulls decides which NULLs of a new row stand for a large value that did not change.
func (z *normalization) settleNulls(after, old int) error {
	for _, c := range z.ambiguous {
		if !z.in.Columns[c].IsNull(after) || slices.Contains(z.unsent[after], c) || !z.mayBeOutOfLine(old, c) {
			continue
		}
		if z.doubt != nil {
			return fmt.Errorf("column %q: %w", z.Stream.Table.Columns[c].Name, z.doubt)
		}
		if z.unsent == nil {
			z.unsent = map[int][]int{}
		}
		z.unsent[after] = append(slices.Clip(z.unsent[after]), c)
	}
	return nil
}

// PostgreSQL moves a row's values out of line, the largest first, until it is
// under about 2,000 bytes. inlineRow is less, since our sizes are not its own.
const (
	inlineRow    = 1500
	toastPointer = 24
)

// mayBeOutOfLine reports whether PostgreSQL may have stored a value apart from its row.
func (z *normalization) mayBeOutOfLine(row, column int) bool {
	b, i := z.locate(row)
	if b.Columns[column].IsNull(i) {
		return false
	}
	size, left := b.Columns[column].Size(i, i+1), 0
	for _, v := range b.Columns {
		if other := v.Size(i, i+1); other <= size {
			left += other
		} else {
			left += toastPointer
		}
	}
	return size > toastPointer && left > inlineRow
}
