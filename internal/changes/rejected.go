package changes

import "slices"

// A row that fails in the normalizer is not passed on, but its source still has
// it. The change that mends it may leave its large values unsent, so the row is
// kept apart until its key's next change.

// tagUsed is there once a memory of rejected rows has had one. Until then it is not searched.
const tagUsed = 'u'

// KeepRejected has m keep rejected rows in a state, which may outlast m's own.
func (m *Memory) KeepRejected(state State, renames map[string]string) error {
	rejected, err := OpenMemory(state, m.name+" rejected", m.table, m.unread, renames)
	if err != nil {
		return err
	}
	used, err := state.Get(rejected.tagged(tagUsed))
	m.rejected, m.hasRejected = rejected, used != nil
	return err
}

// reject keeps a row that failed, if it is complete and has a key.
func (z *normalization) reject(row int) error {
	m := z.Memory.rejected
	if m == nil || row < 0 {
		return nil
	}
	b, i := z.locate(row)
	if slices.ContainsFunc(z.key, func(c int) bool { return b.Columns[c].IsNull(i) }) {
		return nil
	}
	if !z.Memory.hasRejected {
		z.Memory.hasRejected = true
		if err := m.state.Put(m.tagged(tagUsed), noRows); err != nil {
			return err
		}
	}
	return m.state.Put(m.keyOf(b, z.key, i), m.encode(b, span{i, i + 1}))
}

// rejected returns the row that failed under the key of an input row, or -1.
func (z *normalization) rejected(keyed int) (row int, err error) {
	if !z.Memory.hasRejected {
		return -1, nil
	}
	m := z.Memory.rejected
	value, err := m.state.Get(m.keyOf(z.in, z.key, keyed))
	if value == nil {
		return -1, err
	}
	row = z.in.Len + z.extra.Len
	return row, decodeAll(z.extra, value)
}

// takeRejected is rejected, for the change that replaces the row.
func (z *normalization) takeRejected(keyed int) (row int, err error) {
	row, err = z.rejected(keyed)
	if row < 0 || err != nil {
		return row, err
	}
	m := z.Memory.rejected
	return row, m.state.Put(m.keyOf(z.in, z.key, keyed), nil)
}
