package lsm

import (
	"bytes"
	"slices"
)

// blocksPerRead is how many blocks a cursor reads at once.
const blocksPerRead = 128

// cursor reads a run in order.
type cursor struct {
	// run has the segments that are left; block is the next to read of the first.
	run   []*Segment
	block int
	// age tells which of two cursors at one key has the newer entry: the lower.
	age              int
	key, value, rest []byte
}

// next moves a cursor to its next entry, if it has one.
func (t *Tree) next(c *cursor) (ok bool, err error) {
	for len(c.rest) == 0 {
		if len(c.run) == 0 {
			return false, nil
		}
		s := c.run[0]
		if _, err := t.indexOf(s); err != nil {
			return false, err
		}
		end := min(c.block+blocksPerRead, s.Blocks)
		if c.rest, err = t.medium.ReadRange(s, c.block, end); err != nil {
			return false, err
		}
		if err := s.verify(c.rest, c.block, end); err != nil {
			return false, err
		}
		if c.block = end; end == s.Blocks {
			c.run, c.block = c.run[1:], 0
		}
	}
	c.key, c.value, c.rest, err = cut(c.rest)
	return err == nil, err
}

// seek returns a cursor at a run's first key that is not below from, or nil.
func (t *Tree) seek(run []*Segment, from []byte) (*cursor, error) {
	c := &cursor{run: run[segmentFor(run, from):]}
	if len(c.run) == 0 {
		return nil, nil
	}
	x, err := t.indexOf(c.run[0])
	if err != nil {
		return nil, err
	}
	if bytes.Compare(from, c.run[0].First) > 0 {
		c.block = x.blockFor(from)
	}
	for {
		if ok, err := t.next(c); !ok {
			return nil, err
		} else if bytes.Compare(c.key, from) >= 0 {
			return c, nil
		}
	}
}

func compareCursors(a, b *cursor) int {
	if order := bytes.Compare(a.key, b.key); order != 0 {
		return order
	}
	return a.age - b.age
}

// walk visits the newest entry of each key in some runs, until visit returns false.
func (t *Tree) walk(runs [][]*Segment, from []byte, visit func(key, value []byte) (bool, error)) error {
	var cursors []*cursor
	for i, run := range runs {
		if c, err := t.seek(run, from); err != nil {
			return err
		} else if c != nil {
			c.age, cursors = -i, append(cursors, c)
		}
	}
	// They stay sorted. The first mostly stays first, so this beats a heap.
	slices.SortFunc(cursors, compareCursors)
	for last := []byte(nil); len(cursors) > 0; {
		c := cursors[0]
		if last == nil || !bytes.Equal(c.key, last) {
			if more, err := visit(c.key, c.value); err != nil || !more {
				return err
			}
			last = c.key
		}
		if ok, err := t.next(c); err != nil {
			return err
		} else if !ok {
			cursors = cursors[1:]
			continue
		}
		for i := 1; i < len(cursors) && compareCursors(c, cursors[i]) > 0; i++ {
			cursors[i-1], cursors[i] = cursors[i], c
		}
	}
	return nil
}

// Scan visits the keys with a prefix, in order, as they were when it began.
// visit may keep what it is given, and may call Get and Put.
func (t *Tree) Scan(prefix []byte, visit func(key, value []byte) error) error {
	if err := t.Flush(); err != nil {
		return err
	}
	t.scans++
	defer func() { t.scans-- }()
	return t.walk(t.runs, prefix, func(key, value []byte) (bool, error) {
		if !bytes.HasPrefix(key, prefix) {
			return false, nil
		} else if value == nil {
			return true, nil
		}
		return true, visit(key, value)
	})
}
