package lsm

import (
	"bytes"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"
)

// segmentFor returns the first segment of a run whose last key is not below key.
func segmentFor(run []*Segment, key []byte) int {
	return sort.Search(len(run), func(i int) bool { return bytes.Compare(run[i].Last, key) >= 0 })
}

// segmentNear returns the segment of a run that spans a key, or else one near it. It tries a guess first.
func segmentNear(run []*Segment, guess int, key []byte) (at int, spans bool) {
	switch {
	case bytes.Compare(key, run[guess].Last) > 0:
		if at = guess + 1 + segmentFor(run[guess+1:], key); at == len(run) {
			return at - 1, false
		}
	case bytes.Compare(key, run[guess].First) >= 0:
		return guess, true
	default:
		at = segmentFor(run[:guess], key)
	}
	return at, bytes.Compare(key, run[at].First) >= 0
}

// lookup is the room that Get works in.
type lookup struct {
	// probes are the searches that go on, and spare is room for those of the next round.
	probes, spare []probe
	candidates    []candidate
	blocks        []Block
	// starts has, for each block, the first of the probes that wait for it.
	starts []int
}

// probe is the search for one key, which has the runs before a number left to try.
type probe struct {
	key, runs int
	hash      uint64
	found     bool
}

// candidate is a segment that spans a probe's key.
type candidate struct {
	segment    *Segment
	probe, run int32
	mayHold    bool
}

// Get sets values[i] to that of keys[i], or nil. The values must not be changed.
// It is quickest with the keys in order.
func (t *Tree) Get(keys, values [][]byte) error {
	t.probes = t.probes[:0]
	for i, key := range keys {
		var changed bool
		if values[i], changed = t.changed[string(key)]; !changed {
			t.probes = append(t.probes, probe{key: i, runs: len(t.runs), hash: xxh3.Hash(key)})
		}
	}
	// A further round is needed only where a filter was wrong.
	for {
		if err := t.aim(keys); err != nil || len(t.probes) == 0 {
			return err
		}
		err := t.medium.ReadBlocks(t.blocks, func(i int, data []byte) error {
			b := t.blocks[i]
			if err := b.Segment.verify(data, b.Number, b.Number+1); err != nil {
				return err
			}
			for n := t.starts[i]; n < t.starts[i+1]; n++ {
				p := &t.probes[n]
				value, found, err := search(data, keys[p.key])
				if err != nil {
					return err
				} else if p.found = found; found {
					values[p.key] = bytes.Clone(value)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}

// aim finds the next block that may hold each probe's key, and ends the probes that have none.
func (t *Tree) aim(keys [][]byte) error {
	probes := slices.DeleteFunc(t.probes, func(p probe) bool { return p.found })
	if err := t.findCandidates(probes, keys); err != nil {
		return err
	}
	// Each filter is a cache miss. In a loop of their own, the misses overlap.
	for i := range t.candidates {
		c := &t.candidates[i]
		c.mayHold = c.segment.index.Load().mayHold(probes[c.probe].hash)
	}
	t.probes, t.spare, t.blocks, t.starts = t.spare[:0], probes, t.blocks[:0], t.starts[:0]
	for _, c := range t.candidates {
		p := &probes[c.probe]
		if !c.mayHold || p.runs == 0 {
			continue
		}
		if b := (Block{c.segment, c.segment.index.Load().blockFor(keys[p.key])}); len(t.blocks) == 0 || b != t.blocks[len(t.blocks)-1] {
			t.blocks, t.starts = append(t.blocks, b), append(t.starts, len(t.probes))
		}
		t.probes = append(t.probes, probe{key: p.key, runs: int(c.run), hash: p.hash})
		p.runs = 0 // its older candidates wait for another round
	}
	t.starts = append(t.starts, len(t.probes))
	return nil
}

// findCandidates goes a run at a time, from the newest, so that keys in order meet its segments and blocks in order.
func (t *Tree) findCandidates(probes []probe, keys [][]byte) error {
	t.candidates = t.candidates[:0]
	for r, run := range slices.Backward(t.runs) {
		at, spans := len(run)-1, false
		for i, p := range probes {
			if at, spans = segmentNear(run, at, keys[p.key]); !spans || p.runs <= r {
				continue
			}
			if _, err := t.indexOf(run[at]); err != nil {
				return err
			}
			t.candidates = append(t.candidates, candidate{segment: run[at], probe: int32(i), run: int32(r)})
		}
	}
	return nil
}
