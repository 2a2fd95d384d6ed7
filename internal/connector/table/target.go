package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/rowcodec"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// target is one stream's table.
type target struct {
	setup  *pipeline.Setup
	name   string
	stream changelog.Stream
	// key and partition are those that the job names, or nil.
	key       []string
	partition *store.Partition

	// table is nil until it exists.
	table *store.Table
	// wanted is what it is to be created or rebuilt as.
	wanted definition
	// refill is set until a rebuild has emptied it.
	refill bool
	// bound is also read by Encode, on other goroutines.
	bound atomic.Pointer[binding]
	// checked is the last draft in which the table was found unchanged.
	checked *store.Draft
	// committed is the view that a Finder reads, from its first call in a round to the commit.
	committed *store.View
}

type definition struct {
	schema    *catalog.Table
	partition *store.Partition
}

// fit works out what the stream needs of a table, which is nil if there is none.
func (t *target) fit(existing *store.Table) (err error) {
	t.table, t.refill = existing, t.setup.Rebuild && existing != nil
	if existing != nil && (!t.refill || !existing.Derived) {
		if err = t.keep(); err == nil || !t.refill {
			return err
		}
	}
	if t.wanted, err = t.derive(); err != nil {
		return err
	}
	return t.bindTo(t.wanted.schema)
}

func (t *target) bindTo(schema *catalog.Table) error {
	b, err := bind(t.stream, schema, t.key != nil)
	if err == nil {
		t.bound.Store(b)
	}
	return err
}

// keep fits the stream to the table as it is.
func (t *target) keep() (err error) {
	schema, p := t.table.Schema, t.table.Partition
	key, _ := columnsNamed(schema, t.key)
	if t.key != nil && !sameSet(key, schema.PrimaryKey.Columns) {
		return fmt.Errorf("table %q has %s, not %s; leave out primary_keys, or refill the table with --rebuild",
			t.table.Name, spellKey(schema.PrimaryKey.Columns), spellKey(t.key))
	}
	if t.partition != nil && (p == nil || p.Unit != t.partition.Unit || !strings.EqualFold(p.Column, t.partition.Column)) {
		return fmt.Errorf("table %q is not partitioned by %s; leave out partition_by, or refill the table with --rebuild", t.table.Name, t.partition)
	}
	t.wanted.partition = p
	if t.wanted.schema, err = store.Define(t.table.Name, t.withRetention(schema.Clone()), p); err != nil {
		return err
	}
	// A sink that is ahead may have made a change of columns that the job has yet to reach.
	if err = t.bindTo(schema); err != nil && t.setup.Ahead {
		t.bound.Store(&binding{err: err})
		return nil
	}
	return err
}

// columnsNamed returns the table's own spelling of some names.
func columnsNamed(schema *catalog.Table, names []string) (found []string, err error) {
	for _, name := range names {
		i := find(schema, name)
		if i < 0 {
			return nil, suggest.Unknown("column", name, schema.Names())
		}
		found = append(found, schema.Columns[i].Name)
	}
	return found, nil
}

// derive returns a table made for the stream. In a rebuild, what the job leaves unsaid stays if it can.
func (t *target) derive() (d definition, err error) {
	name, schema, p := t.name, t.stream.Table.Clone(), t.partition
	for i, c := range schema.Columns {
		schema.Columns[i] = stored(c)
	}
	if old := t.table; old != nil {
		name, schema.Options = old.Name, old.Schema.Clone().Options
		if schema.PrimaryKey.Columns == nil && !old.Derived {
			schema.PrimaryKey.Columns, _ = columnsNamed(schema, old.Schema.PrimaryKey.Columns)
		}
		if p == nil && old.Partition != nil {
			if _, err := store.Define(name, schema, old.Partition); err == nil {
				p = old.Partition
			}
		}
	}
	if t.key != nil {
		if schema.PrimaryKey.Columns, err = columnsNamed(schema, t.key); err != nil {
			return d, fmt.Errorf(`option "primary_keys": %w`, err)
		}
	}
	if p != nil && find(schema, p.Column) >= 0 {
		p = &store.Partition{Unit: p.Unit, Column: schema.Columns[find(schema, p.Column)].Name}
	}
	schema, err = store.Define(name, t.withRetention(schema), p)
	return definition{schema, p}, err
}

func (t *target) withRetention(schema *catalog.Table) *catalog.Table {
	if t.setup.Options.Get("retention") != nil {
		if schema.Options == nil {
			schema.Options = map[string]string{}
		}
		schema.Options[store.RetentionOption] = t.setup.Options.String("retention")
	}
	return schema
}

// isReady reports whether the table exists, with the retention that the job asks for.
func (t *target) isReady() bool {
	return t.table != nil && (t.refill || t.table.Schema.Options[store.RetentionOption] == t.wanted.schema.Options[store.RetentionOption])
}

// create makes the table, unless it exists.
func (t *target) create(ctx context.Context, tx *store.Tx) (err error) {
	if t.table == nil {
		t.table, err = tx.CreateDerived(ctx, t.name, t.wanted.schema, t.wanted.partition)
	}
	return err
}

// join readies the table for a draft's first change to it.
func (t *target) join(ctx context.Context, draft *store.Draft) error {
	if t.checked == draft {
		return nil
	}
	e, err := draft.View.Extent(ctx, t.table)
	if err != nil {
		return err
	}
	if e.Version != t.table.Version() {
		now, err := draft.View.Table(ctx, t.name)
		if err != nil {
			return err
		}
		if t.table = now; !t.refill {
			if err := t.bindTo(now.Schema); err != nil {
				return fmt.Errorf("another process has altered the table: %w", err)
			}
		}
	}
	if t.checked = draft; !t.refill {
		return nil
	}
	t.refill = false
	replaced, err := draft.Replace(ctx, t.table, t.wanted.schema, t.wanted.partition)
	if err == nil {
		t.table = replaced
	}
	return err
}

// hasMade reports whether the table shows a change of the stream's columns already, and if so binds to it.
func (t *target) hasMade(d catalog.Diff) bool {
	undone := slices.ContainsFunc(d.Changes(), func(c catalog.Change) bool {
		return c.Old != nil && find(d.To, c.Old.Name) < 0 && find(t.table.Schema, c.Old.Name) >= 0
	})
	b, err := bind(changelog.Stream{Table: d.To, Mode: t.stream.Mode}, t.table.Schema, t.key != nil)
	if undone || err != nil {
		return false
	}
	t.stream.Table = d.To
	t.bound.Store(b)
	return true
}

func (t *target) evolve(ctx context.Context, draft *store.Draft, d catalog.Diff) error {
	b := t.bound.Load()
	switch {
	case b.err != nil:
		return b.err
	case b.ownKey && !d.SameKey():
		return errors.New("the key is no longer the table's; refill it with `run --rebuild`")
	}
	if change := b.follow(d); !change.Same() {
		altered, err := draft.Alter(ctx, t.table, change)
		if err != nil {
			return fmt.Errorf("%w; refill it with `run --rebuild`", err)
		}
		t.table = altered
	}
	t.stream.Table = d.To
	return t.bindTo(t.table.Schema)
}

// newFinder returns nil unless a key of the stream is, as it stands, a key of the table.
func (t *target) newFinder(ctx context.Context, s *store.Store) changes.Finder {
	b := t.bound.Load()
	if !b.ownKey {
		return nil
	}
	var key []int
	for _, c := range b.To.KeyIndexes() {
		from, to := b.From.Columns[b.Sources[c]].Type, b.To.Columns[c].Type
		if key = append(key, b.Sources[c]); !from.Equal(to) && (!from.Kind.IsInteger() || !to.Kind.IsInteger()) {
			return nil
		}
	}
	back := catalog.Diff{From: b.To, To: b.From}
	for i := range b.From.Columns {
		back.Sources = append(back.Sources, slices.Index(b.Sources, i))
	}
	table, ctx := t.table, context.WithoutCancel(ctx)
	return func(rows *changelog.Batch, i int) (_ *changelog.Batch, err error) {
		if t.committed == nil {
			if t.committed, err = s.View(ctx); err != nil {
				return nil, err
			}
		}
		found, err := t.committed.Find(ctx, table, rowcodec.AppendSortedKey(nil, rows, key, i))
		if found == nil {
			return nil, err
		}
		if found, err = found.Evolve(back); err != nil {
			return nil, fmt.Errorf("a row of table %q does not fit the input's types: %w; declare the input with the table's", t.name, err)
		}
		return found, nil
	}
}

func (t *target) closeView() {
	if t.committed != nil {
		_ = t.committed.Close() // it has only read
		t.committed = nil
	}
}
