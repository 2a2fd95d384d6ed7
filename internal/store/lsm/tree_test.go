package lsm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// memory is a Medium that holds each segment's data and index.
type memory map[*Segment][2][]byte

func (m memory) Write(s *Segment, data, index []byte) error {
	m[s] = [2][]byte{bytes.Clone(data), index}
	return nil
}

func (m memory) ReadIndex(s *Segment) ([]byte, error) { return m[s][1], nil }

func (m memory) ReadRange(s *Segment, from, to int) ([]byte, error) {
	return m[s][0][s.Offset(from):s.Offset(to)], nil
}

func (m memory) ReadBlocks(blocks []Block, visit func(int, []byte) error) (err error) {
	for i, b := range blocks {
		data, _ := m.ReadRange(b.Segment, b.Number, b.Number+1)
		err = errors.Join(err, visit(i, data))
	}
	return err
}

func (m memory) Drop(s *Segment) error {
	delete(m, s)
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTreeIsAMap(t *testing.T) {
	for seed, size := range []struct{ keys, value, puts int }{{30, 5, 3}, {20_000, 100, 500}, {3000, 9000, 60}} {
		rng, medium, model := rand.New(rand.NewPCG(uint64(seed), 0)), memory{}, map[string][]byte{}
		tree := open(t, medium, nil)
		for round := range 200 {
			keys := make([][]byte, size.puts)
			for i := range keys {
				key := fmt.Sprint(rng.IntN(size.keys))
				if model[key] = bytes.Repeat([]byte{byte(round)}, rng.IntN(size.value)); rng.IntN(4) == 0 {
					delete(model, key)
				}
				check(t, tree.Put([]byte(key), model[key]))
				keys[i] = fmt.Append(nil, rng.IntN(size.keys))
			}
			values := make([][]byte, len(keys))
			check(t, tree.Get(keys, values))
			for i, key := range keys {
				if want, ok := model[string(key)]; ok != (values[i] != nil) || !bytes.Equal(want, values[i]) {
					t.Fatalf("seed %d, round %d: key %s is wrong", seed, round, key)
				}
			}
			if rng.IntN(3) > 0 {
				check(t, tree.Flush())
				check(t, tree.Shrink(int64(len(model))))
				tree = open(t, medium, tree.Segments())
			}
		}
		// A scan sees none of what is put meanwhile.
		var scanned []string
		check(t, tree.Scan([]byte("1"), func(key, value []byte) error {
			if scanned = append(scanned, string(key)); !bytes.Equal(value, model[string(key)]) {
				t.Fatalf("seed %d: key %s is wrong in a scan", seed, key)
			}
			return errors.Join(tree.Put(append(slices.Clip(key), 'x'), value), tree.Flush())
		}))
		if want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return !strings.HasPrefix(key, "1") }); !slices.Equal(scanned, want) {
			t.Fatalf("seed %d: a scan gave %d keys, not %d", seed, len(scanned), len(want))
		}
		check(t, errors.Join(tree.Put([]byte("last"), []byte{}), tree.Flush()))
		if len(tree.runs) > 3*fanIn || len(medium) != len(tree.Segments()) {
			t.Errorf("seed %d: %d runs have %d segments, and the medium %d", seed, len(tree.runs), len(tree.Segments()), len(medium))
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	medium := memory{}
	tree := open(t, medium, nil)
	check(t, errors.Join(tree.Put([]byte("key"), []byte("value")), tree.Flush()))
	s := tree.Segments()[0]
	medium[s][0][1] = 100
	if err := tree.Get([][]byte{[]byte("key")}, make([][]byte, 1)); !errors.Is(err, ErrDamaged) {
		t.Errorf("a value that passes its block's end gives %v", err)
	}
	if err := s.setIndex(medium[s][1][1:]); !errors.Is(err, ErrDamaged) {
		t.Errorf("a short index gives %v", err)
	}
}

func open(t *testing.T, m Medium, segments []*Segment) *Tree {
	t.Helper()
	tree, err := Open(m, segments)
	check(t, err)
	return tree
}

func TestEveryFlippedBitIsNoticed(t *testing.T) {
	medium := memory{}
	tree := open(t, medium, nil)
	var keys [][]byte
	for i := range 30 {
		keys = append(keys, fmt.Append(nil, "key", i))
		check(t, tree.Put(keys[i], make([]byte, 100)))
	}
	check(t, tree.Flush())
	s := tree.Segments()[0]
	for _, part := range [][]byte{medium[s][0], medium[s][1], s.First, s.Last} {
		for i := range part {
			part[i] ^= 1 << (i % 8)
			s.index.Store(nil)
			damaged, err := Open(medium, tree.Segments())
			errs := []error{err}
			if err == nil {
				errs = []error{damaged.Get(keys, make([][]byte, len(keys))), damaged.Scan(nil, func(_, _ []byte) error { return nil })}
			}
			if slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, ErrDamaged) }) {
				t.Fatalf("byte %d of %d: %v", i, len(part), errs)
			}
			part[i] ^= 1 << (i % 8)
		}
	}
}
