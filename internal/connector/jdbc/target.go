package jdbc

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
)

// Limits on what a target holds in memory.
const (
	windowRows  = 1 << 16
	windowBytes = 32 << 20
	maxSeenKeys = 1 << 21
)

// target is one table that a sink writes.
type target struct {
	// into is id, or its shadow during a rebuild.
	id, into catalog.ID
	mode     abi.Mode
	// table is as the sink would create it, with the stream's columns in order.
	table *catalog.Table
	key   []int
	// keyGiven says that the key is from primary_keys, and claimed that the stream does not vouch for it.
	keyGiven, claimed bool
	// merged says that several streams share it, and keep that a rebuild may not redefine it.
	merged, keep bool
	// create has the statements that make the table, and empty the one that removes its old rows.
	create, empty []string
	layout        atomic.Pointer[layout]

	// owned says that its rows are all this job's, so that one in the way is a collision.
	owned bool
	// seen has a hash of every key in the table, for as long as rows go straight in; then it is nil.
	seen   map[uint64]struct{}
	window window
	warned bool
}

// window is the last change of each key, not yet applied.
type window struct {
	changes     []change
	byKey       map[string]int
	rows, bytes int
}

type change struct {
	row
	// arrives says that the key's first change added it, so that the table should lack it.
	arrives bool
}

// row is one row of a batch.
type row struct {
	*encoded
	i int
}

func (r row) adds() bool { return r.batch.Kind(r.i).Adds() }

// encoded is a batch with the work done that needs no connection.
type encoded struct {
	batch *changelog.Batch
	// lines is COPY's text for PostgreSQL, and args has the arguments for the others.
	lines []byte
	args  []any
	keys  string
	// lineEnds and keyEnds have a 0, and then the end of each row's part.
	lineEnds, keyEnds []int32
}

func (r row) key() string { return r.keys[r.keyEnds[r.i]:r.keyEnds[r.i+1]] }

func (r row) line() []byte { return r.lines[r.lineEnds[r.i]:r.lineEnds[r.i+1]] }

func (t *target) named(err error) error {
	if err == nil {
		return nil
	}
	return database.Transient(fmt.Errorf("table %s: %w", t.id, err))
}

func (t *target) emptied() { t.owned, t.seen = true, map[uint64]struct{}{} }

func (t *target) encode(db *database.DB, b *changelog.Batch) (*encoded, error) {
	l, dialect := t.layout.Load(), db.Dialect()
	if l.misfit != nil {
		return nil, l.misfit
	}
	for j, v := range b.Columns {
		column, isKey := l.columns[j], slices.Contains(l.key, j)
		column.NotNull = column.NotNull || isKey
		for i := range b.Len {
			if err := check(dialect, &column, v, i); err != nil && (isKey || b.Kind(i).Adds()) {
				return nil, fmt.Errorf("table %s, column %q%s: %w", t.id, column.Name, at(b, i), err)
			}
		}
	}
	e := &encoded{batch: b}
	if l.key != nil {
		var keys []byte
		e.keyEnds = make([]int32, b.Len+1)
		for i := range b.Len {
			keys = b.AppendKey(keys, l.key, i)
			e.keyEnds[i+1] = int32(len(keys))
		}
		e.keys = string(keys)
	}
	if dialect != database.PostgreSQL {
		e.args = make([]any, 0, b.Len*len(b.Columns))
		for i := range b.Len {
			for j, v := range b.Columns {
				e.args = append(e.args, bind(db, &l.columns[j], v, i))
			}
		}
		return e, nil
	}
	e.lines, e.lineEnds = make([]byte, 0, b.Size(0, b.Len)*3/2), make([]int32, b.Len+1)
	for i := range b.Len {
		if b.Kind(i).Adds() {
			for j, v := range b.Columns {
				e.lines = append(database.AppendCopy(e.lines, v, i, l.columns[j].Type.Kind), '\t')
			}
			e.lines[len(e.lines)-1] = '\n'
		}
		e.lineEnds[i+1] = int32(len(e.lines))
	}
	return e, nil
}

func at(b *changelog.Batch, i int) string {
	if b.Position(i) == 0 {
		return ""
	}
	return fmt.Sprint(", at line or row ", b.Position(i))
}

func bind(db *database.DB, column *catalog.Column, v *abi.Vector, i int) any {
	if column.Type.Kind == catalog.String && v.Type.Kind != catalog.String && !v.IsNull(i) {
		return string(text.Append(nil, v, i))
	}
	return db.Bind(v, i)
}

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

func (s *sink) write(ctx context.Context, t *target, e *encoded) error {
	l, w := t.layout.Load(), &t.window
	if e.keyEnds == nil || t.mode == abi.Append && !s.setup.Options.Bool("enable_upsert") || t.isNew(e) {
		return s.writer(t, l).insertAll(ctx, e)
	}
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
	}
	if w.rows, w.bytes = w.rows+e.batch.Len, w.bytes+e.batch.Size(0, e.batch.Len); w.rows < windowRows && w.bytes < windowBytes {
		return nil
	}
	return s.apply(ctx, t)
}

func (t *target) collision() error {
	return fmt.Errorf("two rows have the same %s, so that one would overwrite the other; give primary_keys that are unique",
		strings.Join(t.table.PrimaryKey.Columns, ", "))
}

// apply writes a target's window to its table.
func (s *sink) apply(ctx context.Context, t *target) error {
	var live, dead, arriving []row
	for _, c := range t.window.changes {
		if c.adds() {
			live = append(live, c.row)
		} else {
			dead = append(dead, c.row)
		}
		if c.arrives && t.claimed && t.owned {
			arriving = append(arriving, c.row)
		}
	}
	t.window = window{}
	l := t.layout.Load()
	w := s.writer(t, l)
	if taken, err := w.remove(ctx, arriving); err != nil {
		return err
	} else if taken > 0 {
		return t.collision()
	}
	if _, err := w.remove(ctx, dead); err != nil || len(live) == 0 {
		return err
	}
	if l.indexed {
		if done, err := s.tryUpsert(ctx, w, l, live); done || err != nil {
			return err
		}
	}
	if len(l.extra) > 0 && !t.warned {
		t.warned = true
		s.setup.Warn(fmt.Errorf("table %s: rows are replaced and not updated, since it lacks the key or rows traded unique values; that resets their %s",
			t.id, strings.Join(l.extra, ", ")))
	}
	return w.replace(ctx, live)
}

// tryUpsert changes nothing if rows trade the values of another unique key, which no order of updates allows.
func (s *sink) tryUpsert(ctx context.Context, w writer, l *layout, rows []row) (done bool, err error) {
	if !l.otherUnique {
		return true, w.upsert(ctx, rows)
	}
	if err := s.session.run(ctx, "SAVEPOINT upsert"); err != nil {
		return false, err
	}
	if err = w.upsert(ctx, rows); database.IsDuplicate(err) || errors.Is(err, errOtherRow) {
		return false, s.session.run(ctx, "ROLLBACK TO SAVEPOINT upsert", "RELEASE SAVEPOINT upsert")
	} else if err != nil {
		return false, err
	}
	return true, s.session.run(ctx, "RELEASE SAVEPOINT upsert")
}
