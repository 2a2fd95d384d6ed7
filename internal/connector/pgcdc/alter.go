package pgcdc

import (
	"encoding/binary"
	"slices"
)

// The job commits at a change of columns, but the stream tells of one only with the table's
// next row, which may be in the middle of a transaction. Half a transaction can break a
// target's foreign keys, and is a state that the source never showed. So the change of columns
// goes before the transaction, and the rows that came earlier are recast with the new columns.

// alterHoldBytes is how much of a transaction is held back while a change of columns may yet come in it.
const alterHoldBytes = 4 * chunkBytes

// awaitsAlter reports whether the transaction at hand should be held back, though it fills a chunk.
func (f *follower) awaitsAlter() bool {
	return len(f.pending) > 0 && len(f.held.data) < alterHoldBytes
}

// alter puts a change of columns in the stream, as close after the latest position as it can.
func (f *follower) alter(stream int, next *layout) error {
	if err := f.deferred.release(stream, f.add); err != nil {
		return err
	}
	if f.settled > 0 || f.begin == nil {
		if err := f.handSettled(); err != nil {
			return err
		}
	}
	f.setLayout(stream, next)

	// The changes of columns that the transaction has already brought stay in front, in their order.
	place := slices.IndexFunc(f.held.list, func(c change) bool { return c.kind != kindAlter })
	if place < 0 || !f.held.canRecast(place, stream, next) {
		place = len(f.held.list)
	} else if err := f.held.recast(stream, next, f.baseline.Tables[next.OID]); err != nil {
		return err
	}
	f.held.list = slices.Insert(f.held.list, place, change{stream: stream, layout: next, kind: kindAlter})
	return nil
}

// canRecast reports whether a stream's changes, from the first given, can all be spelled in another layout.
func (c *changes) canRecast(first, stream int, next *layout) bool {
	var checked *layout
	for _, one := range c.list[first:] {
		if one.stream != stream {
			continue
		}
		if one.kind == kindAlter || one.layout != checked && !next.takesTuplesOf(one.layout) {
			return false
		}
		checked = one.layout
	}
	return true
}

// takesTuplesOf reports whether each column of the layout's tuples is either new, or in the old tuples with text that it can read.
func (l *layout) takesTuplesOf(old *layout) bool {
	oldNumbers := old.tupleNumbers()
	for _, num := range l.tupleNumbers() {
		was := old.index(num)
		if was < 0 {
			continue
		}
		now := l.index(num)
		from, to := old.table.Columns[was].Type, l.table.Columns[now].Type
		sameText := from.Kind == to.Kind || keepsMeaning(old.Columns[was].Type, l.Columns[now].Type)
		if !slices.Contains(oldNumbers, num) || !sameText || !to.Holds(from) {
			return false
		}
	}
	return true
}

// tupleNumbers returns the numbers of the columns that a change's tuples have.
func (l *layout) tupleNumbers() (numbers []int16) {
	computed := l.computed()
	for i, c := range l.Columns {
		if !slices.Contains(computed, i) {
			numbers = append(numbers, c.Num)
		}
	}
	return numbers
}

// recast spells a stream's changes in another layout. An added column gets what it held in the rows that were there.
func (c *changes) recast(stream int, next *layout, table *tableBaseline) error {
	numbers := next.tupleNumbers()
	var old *layout
	var oldNumbers []int16
	appendRecast := func(b []byte, tuple []value) []byte {
		b = binary.BigEndian.AppendUint16(b, uint16(len(numbers)))
		for _, num := range numbers {
			v := value{tag: tagNull}
			if was, found := slices.BinarySearch(oldNumbers, num); found {
				v = tuple[was]
			} else if fill := table.Columns[num].Fill; fill != nil {
				v = value{tag: tagText, text: []byte(*fill)}
			}
			b = appendValue(b, v)
		}
		return b
	}

	var parsed tuples
	rest, recast := c.data, make([]byte, 0, len(c.data))
	for i, one := range c.list {
		data := rest[:one.size]
		rest = rest[one.size:]
		if one.stream != stream || one.kind == kindAlter {
			recast = append(recast, data...)
			continue
		}
		c.list[i].layout = next
		if one.kind == kindTruncate {
			continue
		}
		if one.layout != old {
			old, oldNumbers = one.layout, one.layout.tupleNumbers()
		}
		if err := parsed.parse(old, one.kind, data, len(oldNumbers)); err != nil {
			return err
		}
		start := len(recast)
		if len(parsed.before) > 0 {
			recast = appendRecast(append(recast, data[0]), parsed.before)
		}
		if len(parsed.after) > 0 {
			recast = appendRecast(append(recast, 'N'), parsed.after)
		}
		c.list[i].size = len(recast) - start
	}
	c.data = recast
	return nil
}
