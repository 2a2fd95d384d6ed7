package jdbc

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// Limits on what a target holds in memory.
const (
	windowRows  = 1 << 16
	windowBytes = 32 << 20
	maxSeenKeys = 1 << 21
)

// target is one table that a sink writes.
//
// Changes gather in a window, which keeps the last of each key. A full window, or one at a commit, goes
// straight to the table where that is safe. Otherwise it goes to a stage, which the commit reconciles.
type target struct {
	// into is id, or its shadow during a rebuild.
	id, into catalog.ID
	// source is the table of its first stream.
	source catalog.ID
	mode   abi.Mode
	// table is as the sink would create it, with the stream's columns in order.
	table *catalog.Table
	key   []int
	// keyGiven says that the key is from primary_keys, and claimed that the stream does not vouch for it.
	keyGiven, claimed bool
	// merged says that several streams share it, and keep that a rebuild may not redefine it.
	merged, keep bool
	// noUpsert says that a row whose key is taken is an error.
	noUpsert bool
	// create has the statements that make the table, and empty the one that removes its old rows.
	create, empty []string
	// dropsData says that its old rows go when the job starts, and swapsIn that a rebuild replaces it with its shadow.
	dropsData, swapsIn bool
	// readsDatabase says that a source of the job reads its database, and waitsToEmpty that it may be emptied only at the commit.
	readsDatabase, waitsToEmpty bool
	// stale has the columns that a rebuild drops once the rows are in.
	stale []string
	// made is what the job has put in the table's definition, or nil if that is not known.
	made *made
	// recorded is the last layout whose columns are in made.
	recorded *layout

	session *session
	layout  atomic.Pointer[layout]
	rules   *database.Rules

	// owned says that its rows are all this job's, so that one in the way is a collision.
	owned bool
	// seen has a hash of every key in the table, for as long as rows go straight in; then it is nil.
	seen   map[uint64]struct{}
	window window
	// stage is nil until this transaction stages a change.
	stage *stage
	// replacing says why the rows that this transaction does not write must go, or is keepRows.
	replacing replacement
	// furthest has the furthest value that this transaction has written to the column of each sequence.
	furthest map[database.Sequence]int64
	// sequenceStuck says that the user has been told of a sequence that may not be moved.
	sequenceStuck bool
}

// window is the last change of each key, not yet applied.
type window struct {
	changes []change
	byKey   map[string]int
	// versions has every row that was added, in order, and moves every change of a row's key.
	versions    []row
	moves       []movedRow
	rows, bytes int
	// replaces says that its rows cannot be upserted.
	replaces bool
}

type change struct {
	row
	// arrives says that the key's first change added it, so that the table should lack it.
	arrives bool
}

func (t *target) named(err error) error {
	if err == nil {
		return nil
	}
	return database.Transient(fmt.Errorf("table %s: %w", t.id, err))
}

func (t *target) emptied() { t.owned, t.seen = true, map[uint64]struct{}{} }

var keySeed = maphash.MakeSeed()

// isNew reports whether e only adds keys that the table is known to lack.
func (t *target) isNew(e *encoded) bool {
	// A retract stream inserts only keys that it does not hold.
	vouched := t.mode == abi.Retract && !t.claimed
	for i := 0; t.seen != nil && i < e.batch.Len; i++ {
		before := len(t.seen)
		if e.batch.Kind(i) != abi.Insert || before >= maxSeenKeys {
			t.seen = nil
		} else if !vouched {
			if t.seen[maphash.String(keySeed, row{e, i}.key())] = struct{}{}; len(t.seen) == before {
				t.seen = nil
			}
		}
	}
	return t.seen != nil
}

// onlyInserts reports whether rows are added whatever the table holds.
func (t *target) onlyInserts() bool { return t.layout.Load().key == nil || t.noUpsert }

func (t *target) write(ctx context.Context, e *encoded) error {
	if err := t.session.resolve(ctx, e.doubts); err != nil {
		return err
	}
	t.noteSequences(e.batch)
	if t.onlyInserts() || t.isNew(e) {
		return t.insertAll(ctx, e)
	}
	w := &t.window
	if w.byKey == nil {
		w.byKey = map[string]int{}
	}
	for i := range e.batch.Len {
		r := row{e, i}
		j, ok := w.byKey[r.key()]
		switch {
		case !ok:
			w.byKey[r.key()], w.changes = len(w.changes), append(w.changes, change{r, r.adds()})
		case t.claimed && r.adds() && w.changes[j].adds():
			return t.collision()
		default:
			w.changes[j].row = r
		}
		if r.adds() {
			w.versions = append(w.versions, r)
		}
		if r.endsMove() {
			t.session.moveCount++
			w.moves = append(w.moves, movedRow{t.session.moveCount, row{e, i - 1}, r})
		}
	}
	w.rows += e.batch.Len
	w.bytes += e.batch.Size(0, e.batch.Len)
	if w.rows < windowRows && w.bytes < windowBytes {
		return nil
	}
	return t.apply(ctx)
}

func (t *target) insertAll(ctx context.Context, e *encoded) error {
	if !t.stages() && e.refuse != nil {
		return t.insertSkipping(ctx, e)
	} else if !t.stages() {
		return t.writer(t.name()).insertAll(ctx, e)
	}
	if err := t.openStage(ctx); err != nil {
		return err
	}
	t.stage.hasRows = true
	if e.refuse != nil {
		t.stage.hold(e.rows())
	}
	return t.writer(t.stage.rows).insertAll(ctx, e)
}

func (t *target) collision() error {
	advice := "give primary_keys that are unique"
	if t.merged {
		advice = "give each stream a table of its own, or primary_keys that tell their rows apart"
	}
	return fmt.Errorf("two rows have the same %s, so that one would overwrite the other; %s",
		strings.Join(t.table.PrimaryKey.Columns, ", "), advice)
}

// split parts a window's rows from its deleted keys. arriving are the keys that must be new to the table.
func (t *target) split(w window) (live, dead, arriving []row) {
	for _, c := range w.changes {
		if c.adds() {
			live = append(live, c.row)
		} else {
			dead = append(dead, c.row)
		}
		if c.arrives && t.claimed && t.owned {
			arriving = append(arriving, c.row)
		}
	}
	return live, dead, arriving
}

// apply writes the window to the table, or to its stage.
func (t *target) apply(ctx context.Context) error {
	w, l := t.window, t.layout.Load()
	t.window = window{}
	if len(w.changes) == 0 {
		return nil
	}
	if t.stages() {
		return t.stageWindow(ctx, w)
	}
	if len(w.moves) > 0 || !l.indexed {
		if observed, err := t.isObservedNow(ctx); err != nil {
			return err
		} else if observed {
			return t.stageWindow(ctx, w)
		}
	}
	write := func() error { return t.writeWindow(ctx, w) }
	skips := w.changes[0].refuse != nil
	err := t.session.attempt(ctx, write)
	if errors.Is(err, errTrade) || skips && isRowFault(err) {
		// Only a stage can settle that without deleting rows.
		if observed, inspectErr := t.isObservedNow(ctx); inspectErr != nil {
			return inspectErr
		} else if observed {
			return t.stageWindow(ctx, w)
		}
		w.replaces = true
		err = t.session.attempt(ctx, write)
	}
	if skips && isRowFault(err) {
		return t.applySkipping(ctx, w)
	}
	return err
}

// errTrade says that an upsert has failed, as it does if rows trade the values of another unique key.
var errTrade = errors.New("rows stand in each other's way")

func (t *target) writeWindow(ctx context.Context, w window) error {
	live, dead, arriving := t.split(w)
	out := t.writer(t.name())
	if taken, err := out.remove(ctx, arriving); err != nil {
		return err
	} else if taken > 0 {
		return t.collision()
	}
	if _, err := out.remove(ctx, dead); err != nil || len(live) == 0 {
		return err
	}
	if w.replaces || !t.layout.Load().indexed {
		return t.replace(ctx, live)
	}
	err := out.upsert(ctx, live)
	if database.IsConflict(err) || errors.Is(err, errOtherRow) {
		return errTrade
	}
	return err
}

// replace deletes by key, and then inserts. It is only for a table in which nothing can tell that from an update.
func (t *target) replace(ctx context.Context, rows []row) error {
	out := t.writer(t.name())
	if _, err := out.remove(ctx, rows); err != nil {
		return err
	}
	return out.insert(ctx, rows)
}
