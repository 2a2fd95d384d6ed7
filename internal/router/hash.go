package router

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/rowcodec"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/text"
)

// entryBytes is about what a key takes in the hash table, with its row's link and mark.
const entryBytes = 30

// matching says how many right rows a left row may have.
type matching int

const (
	manyMatches matching = iota
	// oneMatch makes a second match an error.
	oneMatch
	// evictAtMatch also takes the key out of the table, which then holds only the tail.
	evictAtMatch
)

// hashTable is some left rows, by their join key.
type hashTable struct {
	join *join
	// rows has the left table's columns that are read, and keys their join keys.
	rows, keys *changelog.Batch
	all        []int
	seed       maphash.Seed
	// first has, for the hash of a key, its first row; next links the rows of one hash, and ends with -1.
	first   map[uint64]int32
	next    []int32
	matched []bool
	// keyless are the rows with a NULL in their key.
	keyless []int32
	// evicted has the hashes that have left first, so that a duplicate is still seen.
	evicted map[uint64]int32
}

func (j *join) newHashTable(batches []*changelog.Batch) (*hashTable, error) {
	h := &hashTable{join: j, rows: &changelog.Batch{}, seed: maphash.MakeSeed()}
	for _, t := range j.build.Types {
		h.rows.Columns = append(h.rows.Columns, abi.NewVector(t, 0))
	}
	for i, b := range batches {
		for c, v := range h.rows.Columns {
			v.AppendRange(b.Columns[c], 0, b.Len)
		}
		h.rows.Len, batches[i] = h.rows.Len+b.Len, nil
	}
	var err error
	if h.keys, _, err = j.leftKeys.Apply(h.wide(h.rows)); err != nil {
		return nil, err
	}
	for i := range h.keys.Columns {
		h.all = append(h.all, i)
	}
	h.first, h.next, h.matched = make(map[uint64]int32, h.rows.Len), make([]int32, h.rows.Len), make([]bool, h.rows.Len)
	for row, hash := range slices.Backward(h.hashes(h.keys)) {
		if hash == noKey {
			h.keyless = append(h.keyless, int32(row))
			continue
		}
		following, ok := h.first[hash]
		if h.first[hash], h.next[row] = int32(row), -1; ok {
			h.next[row] = following
		}
	}
	slices.Reverse(h.keyless)
	j.report.PeakJoinBytes = max(j.report.PeakJoinBytes, j.tailBytes+int64(h.rows.Size(0, h.rows.Len)+entryBytes*h.rows.Len))
	return h, nil
}

func (h *hashTable) wide(left *changelog.Batch) *changelog.Batch {
	return query.Spread(left, h.join.leftColumns, len(h.join.scope.Table.Columns))
}

func (h *hashTable) entries() int { return len(h.first) }

// noKey is the hash of a key with a NULL, and of no other.
const noKey = 0

func (h *hashTable) hashes(keys *changelog.Batch) []uint64 {
	hashes := make([]uint64, keys.Len)
	var key []byte
	for row := range hashes {
		if !slices.ContainsFunc(keys.Columns, func(v *abi.Vector) bool { return v.IsNull(row) }) {
			key = rowcodec.AppendSortedKey(key[:0], keys, h.all, row)
			hashes[row] = maphash.Bytes(h.seed, key) | 1
		}
	}
	return hashes
}

// span returns the range of the right table's partition column that the rows' windows cover.
func (h *hashTable) span(w window) (store.Range, error) {
	within := store.Everything
	for i, end := range w {
		if end == nil {
			continue
		}
		ends, _, err := end.Apply(h.wide(h.rows))
		if err != nil {
			return within, err
		}
		if r := rangeOf(ends.Columns[0]); i == 0 {
			within.Min = r.Min
		} else {
			within.Max = r.Max
		}
	}
	return within, nil
}

// distinct returns the different values of some of the keys, in the right table's
// types. An integer that those cannot hold matches nothing, and is left out.
func (h *hashTable) distinct(keys []int, types []catalog.Type) *changelog.Batch {
	out := &catalog.Table{}
	for _, k := range keys {
		out.Columns = append(out.Columns, catalog.Column{Type: types[k]})
	}
	b, from, seen := changelog.NewBatch(out, h.entries()), h.keys.Project(keys), map[string]bool{}
	for _, row := range h.waiting() {
		if key := string(rowcodec.AppendSortedKey(nil, h.keys, keys, int(row))); !seen[key] {
			seen[key] = true
			_ = b.AppendRow(abi.Insert, from.Row(int(row))...)
		}
	}
	return b
}

// waiting returns the rows that have a key and no match yet.
func (h *hashTable) waiting() []int32 {
	rows := []int32{}
	for _, row := range h.first {
		for ; row >= 0; row = h.next[row] {
			if !h.matched[row] {
				rows = append(rows, row)
			}
		}
	}
	slices.Sort(rows)
	return rows
}

// probed is a batch of right rows, with their keys.
type probed struct {
	rows, keys *changelog.Batch
	hashes     []uint64
}

// probe joins right rows to the table's, and emits the pairs that meet the condition.
func (h *hashTable) probe(ctx context.Context, right query.Rows, condition *query.Projection, how matching, out func(*changelog.Batch) error) error {
	j := h.join
	if how == evictAtMatch {
		h.evicted = make(map[uint64]int32, len(h.first))
	}
	return query.Each(ctx, right, j.router.workers(), func(b *changelog.Batch) (p probed, err error) {
		p.rows = j.asRight(b)
		if p.keys, _, err = j.rightKeys.Apply(p.rows); err == nil {
			p.hashes = h.hashes(p.keys)
		}
		return p, err
	}, func(p probed) error {
		var lefts, rights []int32
		var mine, theirs []byte
		for row, hash := range p.hashes {
			left, ok := h.first[hash]
			if !ok && len(h.evicted) > 0 {
				left, ok = h.evicted[hash]
			}
			for ; ok && left >= 0; left = h.next[left] {
				mine, theirs = rowcodec.AppendSortedKey(mine[:0], h.keys, h.all, int(left)), rowcodec.AppendSortedKey(theirs[:0], p.keys, h.all, row)
				if string(mine) == string(theirs) {
					lefts, rights = append(lefts, left), append(rights, int32(row))
				}
			}
			if len(lefts) >= batchRows || row == len(p.hashes)-1 && len(lefts) > 0 {
				if err := h.match(p, lefts, rights, condition, how, out); err != nil {
					return err
				}
				lefts, rights = lefts[:0], rights[:0]
			}
		}
		return nil
	})
}

// match emits those of some pairs with equal keys that meet the condition.
func (h *hashTable) match(p probed, lefts, rights []int32, condition *query.Projection, how matching, out func(*changelog.Batch) error) error {
	pairs := h.pairs(lefts, p.rows, rights)
	_, kept, err := condition.Apply(pairs)
	if err != nil {
		return err
	}
	for n, i := range kept {
		left, hash := lefts[i], p.hashes[rights[i]]
		if h.matched[left] && how != manyMatches {
			return h.duplicate(left)
		}
		if h.matched[left] = true; how == evictAtMatch && h.first[hash] == left && h.next[left] < 0 {
			delete(h.first, hash)
			h.evicted[hash] = left
		}
		lefts[n], rights[n] = left, rights[i]
	}
	if len(kept) < pairs.Len {
		pairs = h.pairs(lefts[:len(kept)], p.rows, rights[:len(kept)])
	}
	return out(pairs)
}

func (h *hashTable) duplicate(left int32) error {
	var key []byte
	for _, v := range h.keys.Columns {
		key = append(text.Append(key, v, int(left)), ' ')
	}
	return fmt.Errorf("%s has duplicate rows for the join key %s, which is declared unique; a 1:1 join cannot choose between them",
		h.join.right.Table.Name, key[:len(key)-1])
}

func (h *hashTable) pairs(lefts []int32, right *changelog.Batch, rights []int32) *changelog.Batch {
	wide := h.wide(h.rows.Take(lefts))
	for _, c := range h.join.rightColumns {
		wide.Columns[c] = right.Columns[c].Take(rights)
	}
	return wide
}

// finish emits the rows that found no match, if the join is an outer one.
func (h *hashTable) finish(out func(*changelog.Batch) error) error {
	return h.emitAlone(slices.Sorted(slices.Values(append(h.waiting(), h.keyless...))), out)
}

func (h *hashTable) emitAlone(rows []int32, out func(*changelog.Batch) error) error {
	if !h.join.outer {
		return nil
	}
	nothing := query.Spread(&changelog.Batch{Len: 1}, nil, len(h.join.scope.Table.Columns))
	for _, c := range h.join.rightColumns {
		nothing.Columns[c] = abi.NewVector(h.join.scope.Table.Columns[c].Type, 1)
		nothing.Columns[c].AppendNull()
	}
	for lefts := range slices.Chunk(rows, batchRows) {
		if err := out(h.pairs(lefts, nothing, make([]int32, len(lefts)))); err != nil {
			return err
		}
	}
	return nil
}
