// Package lsm is a sorted map in runs that are merged as they pile up.
//
// Changes to random keys of a B-tree rewrite a page each, so a load slows as
// its table outgrows the cache. Here all writes are sequential, and a lookup
// reads one block, at the price of about three bytes of memory for each key.
// It leaves storage to a Medium, so that its runs can commit with other data.
package lsm

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

const (
	// memoryBytes is how much is changed in memory before it is written as a run.
	memoryBytes = 8 << 20
	// entryOverhead is about what an entry in memory takes beyond its bytes.
	entryOverhead = 64
	arenaBytes    = 256 << 10
	// A run is merged with the newer ones when they are fanIn-1 times its size.
	// Runs count as at least smallRun bytes.
	fanIn    = 8
	smallRun = 32 << 10
)

// Block is one block of a segment.
type Block struct {
	Segment *Segment
	Number  int
}

// Reader reads segments.
type Reader interface {
	ReadIndex(s *Segment) ([]byte, error)
	// ReadRange returns the blocks from one number up to another, end to end.
	ReadRange(s *Segment, from, to int) ([]byte, error)
	// ReadBlocks visits each block once, in any order. visit does not keep data.
	ReadBlocks(blocks []Block, visit func(i int, data []byte) error) error
}

// Medium holds segments.
type Medium interface {
	Reader
	// Write stores a new segment, sets its ID, and does not keep data.
	Write(s *Segment, data, index []byte) error
	// Drop says that the tree no longer has a segment.
	Drop(s *Segment) error
}

// Tree is a map. It is used from one goroutine at a time, and not after an error.
type Tree struct {
	medium Medium
	// runs are from the oldest.
	runs [][]*Segment
	// changed has the entries that are in no run yet.
	changed      map[string][]byte
	changedBytes int
	arena        []byte
	// scans counts those under way, during which no run may go.
	scans int
	lookup
}

// Open returns the tree that Segments described.
func Open(m Medium, segments []*Segment) (*Tree, error) {
	t := &Tree{medium: m, changed: map[string][]byte{}}
	for i, s := range segments {
		if s.hasChecksums() && s.Sum != s.descriptionSum() {
			return nil, ErrDamaged
		}
		if s.Opens || i == 0 {
			t.runs = append(t.runs, nil)
		}
		t.runs[len(t.runs)-1] = append(t.runs[len(t.runs)-1], s)
	}
	return t, nil
}

// Segments returns those that hold what has been flushed, in the order written.
func (t *Tree) Segments() []*Segment { return slices.Concat(t.runs...) }

// Put keeps a copy of a key's value. Nil removes the key.
func (t *Tree) Put(key, value []byte) error {
	if value != nil {
		if len(value) >= cap(t.arena)-len(t.arena) {
			t.arena = make([]byte, 0, max(len(value), min(t.changedBytes, arenaBytes)))
		}
		t.arena = append(t.arena, value...)
		value = slices.Clip(t.arena[len(t.arena)-len(value):])
	}
	t.changed[string(key)] = value
	if t.changedBytes += len(key) + len(value) + entryOverhead; t.changedBytes < memoryBytes {
		return nil
	}
	return t.Flush()
}

// Flush writes the changes to the medium.
func (t *Tree) Flush() error {
	if len(t.changed) == 0 {
		return nil
	}
	entries := make([]entry, 0, len(t.changed))
	for key, value := range t.changed {
		if value != nil || len(t.runs) > 0 {
			entries = append(entries, entry{key, value})
		}
	}
	b := t.newBuilder(t.changedBytes)
	var key []byte
	for _, place := range inKeyOrder(entries) {
		e := entries[place.index]
		key = append(key[:0], e.key...)
		if err := b.add(key, e.value); err != nil {
			return err
		}
	}
	clear(t.changed)
	t.changedBytes = 0
	if err := t.replace(len(t.runs), b); err != nil {
		return err
	}
	oldest, newer := len(t.runs), 0
	for i, run := range slices.Backward(t.runs) {
		size := max(sizeOf(run), smallRun)
		if newer >= (fanIn-1)*size {
			oldest = i
		}
		newer += size
	}
	return t.merge(oldest)
}

type entry struct {
	key   string
	value []byte
}

// place stands for an entry in a sort. head is the first eight bytes in which
// keys differ, which settle most comparisons with no look at the keys.
type place struct {
	head  uint64
	index int
}

func inKeyOrder(entries []entry) []place {
	shared := math.MaxInt
	for _, e := range entries {
		shared = min(shared, len(e.key))
		for e.key[:shared] != entries[0].key[:shared] {
			shared--
		}
	}
	places := make([]place, len(entries))
	for i, e := range entries {
		var head [8]byte
		copy(head[:], e.key[shared:])
		places[i] = place{binary.BigEndian.Uint64(head[:]), i}
	}
	slices.SortFunc(places, func(a, b place) int {
		if a.head != b.head {
			return cmp.Compare(a.head, b.head)
		}
		return strings.Compare(entries[a.index].key, entries[b.index].key)
	})
	return places
}

func sizeOf(segments []*Segment) (size int) {
	for _, s := range segments {
		size += s.Size
	}
	return size
}

func (t *Tree) newBuilder(size int) *builder {
	return &builder{medium: t.medium, data: make([]byte, 0, min(size, segmentBytes+2*blockBytes))}
}

// replace puts a builder's run in place of those from one on.
func (t *Tree) replace(from int, b *builder) error {
	if err := b.endSegment(); err != nil {
		return err
	}
	for _, s := range slices.Concat(t.runs[from:]...) {
		if err := t.medium.Drop(s); err != nil {
			return err
		}
	}
	if t.runs = slices.Delete(t.runs, from, len(t.runs)); b.run != nil {
		t.runs = append(t.runs, b.run)
	}
	return nil
}

func (t *Tree) merge(from int) error {
	if from >= len(t.runs)-1 || t.scans > 0 {
		return nil
	}
	b := t.newBuilder(sizeOf(slices.Concat(t.runs[from:]...)))
	err := t.walk(t.runs[from:], nil, func(key, value []byte) (bool, error) {
		if value == nil && from == 0 { // no older entry is left for it to hide
			return true, nil
		}
		return true, b.add(key, value)
	})
	if err != nil {
		return err
	}
	return t.replace(from, b)
}

// Shrink merges all the runs if most of their entries are dead, given how many keys are alive.
func (t *Tree) Shrink(keys int64) error {
	var entries int64
	for _, s := range t.Segments() {
		entries += int64(s.Entries)
	}
	if entries <= 3*keys {
		return nil
	}
	return t.merge(0)
}

// Purge leaves no value in the tree's segments that was replaced or removed.
func (t *Tree) Purge() error {
	if err := t.Flush(); err != nil {
		return err
	}
	return t.merge(0)
}

// Clear removes every key.
func (t *Tree) Clear() error {
	clear(t.changed)
	t.changedBytes = 0
	return t.replace(0, t.newBuilder(0))
}

func (t *Tree) indexOf(s *Segment) (*index, error) {
	if x := s.index.Load(); x != nil {
		return x, nil
	}
	data, err := t.medium.ReadIndex(s)
	if err == nil {
		err = s.setIndex(data)
	}
	return s.index.Load(), err
}
