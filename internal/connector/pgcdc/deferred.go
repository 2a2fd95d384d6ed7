package pgcdc

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
)

// A deferrable key is unique only between transactions. During
// UPDATE t SET id = id + 1, the change 1 -> 2 comes while another row still has
// key 2, and a sink that applied it by key would lose that row.
//
// So a change that gives a row a key is held until its transaction ends, and
// later changes of that row are folded into it. Then the held changes go out in
// an order in which each new key is free: 3 -> 4, 2 -> 3, 1 -> 2. Rows that trade
// keys have no such order, and go out as an update of each key to its new row.
// Deletes, and updates that keep their key, take no key and are not held.

// deferredKeys has the held changes of the transaction at hand, by stream.
type deferredKeys map[int]*moves

// passOn takes a change that is ready to go out.
type passOn func(stream int, kind byte, data []byte) error

// addRow takes an insert, an update or a delete, and holds it or adds it to the stream.
func (f *follower) addRow(stream int, kind byte, data []byte) error {
	if stream < 0 || f.layouts[stream].deferredKey() == nil {
		return f.add(stream, kind, data)
	}
	l := f.layouts[stream]
	if f.deferred == nil {
		f.deferred = deferredKeys{}
	}
	if f.deferred[stream] == nil {
		f.deferred[stream] = newMoves(l)
	}
	held, err := f.deferred[stream].hold(kind, data)
	if held || err != nil {
		return err
	}
	return f.add(stream, kind, data)
}

// release passes on a stream's held changes. Its key must be unique again, as it is
// before a TRUNCATE or an ALTER TABLE: PostgreSQL refuses those while a check is pending.
func (d deferredKeys) release(stream int, pass passOn) error {
	m := d[stream]
	if m == nil {
		return nil
	}
	delete(d, stream)
	defer m.rows.close()
	return m.release(func(kind byte, data []byte) error { return pass(stream, kind, data) })
}

// releaseAll is called at the end of a transaction.
func (d deferredKeys) releaseAll(pass passOn) error {
	if len(d) == 0 {
		return nil
	}
	for _, stream := range slices.Sorted(maps.Keys(d)) {
		if err := d.release(stream, pass); err != nil {
			return err
		}
	}
	return nil
}

func (d *deferredKeys) close() {
	for _, m := range *d {
		m.rows.close()
	}
}

// digest stands for a row or a key, so that what stays in memory is small.
type digest [2]uint64

var digestSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(data []byte) digest {
	return digest{maphash.Bytes(digestSeeds[0], data), maphash.Bytes(digestSeeds[1], data)}
}

// none stands for no row, or no move.
const none = -1

// move is the net change of one row. from is the row as the job has it, and to as
// the source has it; each is a place in the spool, or none.
type move struct {
	from, to int64
	// twin is another move that has come to an identical row, or none.
	twin int
	// reached is set once its place in the order is known.
	reached bool
}

// moves are the held changes of one table.
type moves struct {
	layout *layout
	// width is how many values a tuple has, and key has the places of the key's.
	width int
	key   []int

	list []move
	rows spool
	// byRow finds a move by its latest row.
	byRow map[digest]int

	change  tuples
	values  []value
	scratch []byte
}

func newMoves(l *layout) *moves {
	m := &moves{layout: l, byRow: map[digest]int{}}
	computed := l.computed()
	for i, c := range l.Columns {
		if slices.Contains(computed, i) {
			continue
		}
		if slices.Contains(l.deferredKey(), c.Num) {
			m.key = append(m.key, m.width)
		}
		m.width++
	}
	return m
}

// hold reports whether it has taken a change.
func (m *moves) hold(kind byte, data []byte) (held bool, err error) {
	c := &m.change
	if err := c.parse(m.layout, kind, data, m.width); err != nil {
		return false, err
	}
	i := none
	if kind != 'I' {
		i = m.takeByRow(c.before)
	}
	if i == none {
		if kind == 'D' || kind == 'U' && m.keyOf(c.before) == m.keyOf(c.after) {
			return false, nil
		}
		from, err := m.store(c.before)
		if err != nil {
			return false, err
		}
		i, m.list = len(m.list), append(m.list, move{from: from})
	}
	if m.list[i].to, err = m.store(c.after); err != nil || kind == 'D' {
		return true, err
	}
	row := m.rowOf(c.after)
	twin, ok := m.byRow[row]
	if !ok {
		twin = none
	}
	m.list[i].twin, m.byRow[row] = twin, i
	return true, nil
}

// takeByRow returns the move that has come to a row, which is about to change; or none.
func (m *moves) takeByRow(tuple []value) int {
	if len(m.byRow) == 0 {
		return none
	}
	row := m.rowOf(tuple)
	i, ok := m.byRow[row]
	switch {
	case !ok:
		return none
	case m.list[i].twin == none:
		delete(m.byRow, row)
	default:
		m.byRow[row] = m.list[i].twin
	}
	return i
}

func (m *moves) rowOf(tuple []value) digest {
	m.scratch = appendTuple(m.scratch[:0], tuple)
	return digestOf(m.scratch)
}

func (m *moves) keyOf(tuple []value) digest {
	m.scratch = m.scratch[:0]
	for _, i := range m.key {
		m.scratch = appendValue(m.scratch, tuple[i])
	}
	return digestOf(m.scratch)
}

func (m *moves) store(tuple []value) (place int64, err error) {
	if len(tuple) == 0 {
		return none, nil
	}
	m.scratch = appendTuple(m.scratch[:0], tuple)
	return m.rows.add(m.scratch)
}

func (m *moves) keyAt(place int64) (digest, error) {
	row, err := m.rows.appendTo(nil, place)
	if err != nil {
		return digest{}, err
	}
	r := cursor{data: row}
	m.values = r.tuple(m.values[:0], m.width)
	return m.keyOf(m.values), nil
}

// release passes on every move, each after the one that frees its new key.
func (m *moves) release(pass func(kind byte, data []byte) error) error {
	m.byRow = nil
	holders := map[digest]int{}
	for i, one := range m.list {
		if one.from == none {
			continue
		}
		key, err := m.keyAt(one.from)
		if err != nil {
			return err
		}
		holders[key] = i
	}
	for first := range m.list {
		chain, isCycle, err := m.chainFrom(first, holders)
		if err != nil {
			return err
		}
		for n, i := range slices.Backward(chain) {
			from := m.list[i].from
			if isCycle {
				from = m.list[chain[(n+1)%len(chain)]].from
			}
			if err := m.pass(from, m.list[i].to, pass); err != nil {
				return err
			}
		}
	}
	return nil
}

// chainFrom returns a move, the one whose row has the key that it needs, and so on, less those that have gone out.
func (m *moves) chainFrom(first int, holders map[digest]int) (chain []int, isCycle bool, err error) {
	for i := first; !m.list[i].reached; {
		m.list[i].reached = true
		chain = append(chain, i)
		if m.list[i].to == none || len(holders) == 0 {
			break
		}
		key, err := m.keyAt(m.list[i].to)
		if err != nil {
			return nil, false, err
		}
		holder, taken := holders[key]
		if !taken {
			break
		}
		i, isCycle = holder, holder == first
	}
	return chain, isCycle, nil
}

// pass spells a change as the server would have.
func (m *moves) pass(from, to int64, pass func(kind byte, data []byte) error) error {
	var kind byte
	var fromErr, toErr error
	data := m.scratch[:0]
	if from != none {
		kind = 'D'
		data, fromErr = m.rows.appendTo(append(data, 'O'), from)
	}
	if to != none {
		kind = 'U'
		data, toErr = m.rows.appendTo(append(data, 'N'), to)
	}
	if from == none {
		kind = 'I'
	}
	m.scratch = data
	if err := errors.Join(fromErr, toErr); err != nil || len(data) == 0 {
		return err
	}
	return pass(kind, data)
}

func appendTuple(b []byte, tuple []value) []byte {
	b = binary.BigEndian.AppendUint16(b, uint16(len(tuple)))
	for _, v := range tuple {
		b = appendValue(b, v)
	}
	return b
}

func appendValue(b []byte, v value) []byte {
	b = append(b, v.tag)
	if v.tag != tagText {
		return b
	}
	return append(binary.BigEndian.AppendUint32(b, uint32(len(v.text))), v.text...)
}
