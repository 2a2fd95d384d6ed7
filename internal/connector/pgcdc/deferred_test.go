package pgcdc

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type queueRow struct{ key, item string }

func (r queueRow) appendTo(b []byte, tag byte) []byte {
	return appendTuple(append(b, tag), []value{{tagText, []byte(r.key)}, {tagText, []byte(r.item)}})
}

// queue is a table with a deferrable key, and a copy of it that takes changes by key.
type queue struct {
	t     *testing.T
	moves *moves
	rows  []queueRow
	copy  map[string]string
	// added and removed count the copy's inserts and deletes, less the table's.
	added, removed int
}

func newQueue(t *testing.T, rows int, item func() string) *queue {
	q := &queue{t: t, copy: map[string]string{}, moves: newMoves(&layout{Whole: true, Key: []int16{1}, Columns: []column{{Num: 1}, {Num: 2}}})}
	t.Cleanup(q.moves.rows.close)
	for i := range rows {
		r := queueRow{strconv.Itoa(i), item()}
		q.rows, q.copy[r.key] = append(q.rows, r), r.item
	}
	return q
}

// apply fails unless the copy has the old row, and then lacks the new row's key.
func (q *queue) apply(kind byte, data []byte) error {
	var c tuples
	if err := c.parse(q.moves.layout, kind, data, 2); err != nil {
		return err
	}
	if kind != 'I' {
		key := string(c.before[0].text)
		if item, ok := q.copy[key]; !ok || item != string(c.before[1].text) {
			q.t.Fatalf("the copy lacks the old row of key %s", key)
		}
		delete(q.copy, key)
	}
	if kind != 'D' {
		key := string(c.after[0].text)
		if _, taken := q.copy[key]; taken {
			q.t.Fatalf("key %s is taken", key)
		}
		q.copy[key] = string(c.after[1].text)
	}
	q.count(kind, 1)
	return nil
}

func (q *queue) count(kind byte, n int) {
	switch kind {
	case 'I':
		q.added += n
	case 'D':
		q.removed += n
	}
}

func (q *queue) send(kind byte, data []byte) {
	q.count(kind, -1)
	held, err := q.moves.hold(kind, data)
	if err == nil && !held {
		err = q.apply(kind, data)
	}
	if err != nil {
		q.t.Fatal(err)
	}
}

func (q *queue) update(i int, to queueRow) {
	q.send('U', to.appendTo(q.rows[i].appendTo(nil, 'O'), 'N'))
	q.rows[i] = to
}

func (q *queue) commit() {
	if err := q.moves.release(q.apply); err != nil {
		q.t.Fatal(err)
	}
	want := map[string]string{}
	for _, r := range q.rows {
		want[r.key] = r.item
	}
	if !maps.Equal(q.copy, want) {
		q.t.Fatalf("the copy has %.5v, and the table %.5v", q.copy, want)
	}
	if q.added > 0 || q.removed > 0 {
		q.t.Fatalf("the copy had %d inserts and %d deletes more than the table", q.added, q.removed)
	}
}

func TestHeldChangesNeverShareAKey(t *testing.T) {
	const keys = 8
	for seed := range uint64(500) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			item := func() string { return strconv.Itoa(random.IntN(2)) } // so that rows are often identical
			q := newQueue(t, 5, item)
			for range 12 {
				r, i := queueRow{strconv.Itoa(random.IntN(keys)), item()}, random.IntN(len(q.rows))
				switch choice := random.IntN(6); {
				case choice == 0 && len(q.rows) < keys:
					q.send('I', r.appendTo(nil, 'N'))
					q.rows = append(q.rows, r)
				case choice == 1 && len(q.rows) > 1:
					q.send('D', q.rows[i].appendTo(nil, 'O'))
					q.rows = slices.Delete(q.rows, i, i+1)
				default:
					q.update(i, r)
				}
			}
			for i, key := range random.Perm(keys)[:len(q.rows)] {
				q.update(i, queueRow{strconv.Itoa(key), q.rows[i].item})
			}
			q.commit()
		})
	}
}

func TestHeldChangesSpillToAFile(t *testing.T) {
	q := newQueue(t, 100, func() string { return strings.Repeat("x", spoolBytes/100) })
	for i, r := range q.rows {
		q.update(i, queueRow{strconv.Itoa(i + 1), r.item})
	}
	if q.moves.rows.written == 0 {
		t.Error("all of the rows are in memory")
	}
	q.commit()
}
