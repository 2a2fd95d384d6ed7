package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
)

// binding is how a stream's rows become a table's. It is never changed.
type binding struct {
	// Diff is from the stream's columns to the table's.
	catalog.Diff
	rules store.Rules
	// ownKey is set if the table's key is the stream's.
	ownKey bool
	// err is set in place of the rest while the stream does not fit.
	err error
}

// find returns a column by its name or, failing that, by its name in any letter case; or -1.
func find(t *catalog.Table, name string) int {
	if i := t.Index(name); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

func sameSet[T comparable](a, b []T) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x T) bool { return !slices.Contains(b, x) })
}

func spellKey(columns []string) string {
	if len(columns) == 0 {
		return "no key"
	}
	return "the key (" + strings.Join(columns, ", ") + ")"
}

// bind matches a stream to a table. claimed says that the job names the table's key.
func bind(stream changelog.Stream, schema *catalog.Table, claimed bool) (*binding, error) {
	in, name := stream.Table, schema.ID.Name
	b := &binding{Diff: catalog.Diff{From: in, To: schema, Sources: slices.Repeat(catalog.Lineage{catalog.Computed}, len(schema.Columns))}}
	for i, c := range in.Columns {
		at := find(schema, c.Name)
		switch {
		case at < 0 || b.Sources[at] != catalog.Computed:
			return nil, fmt.Errorf("table %q has no column %q%s; leave it out with a transform, or refill the table with --rebuild",
				name, c.Name, strings.TrimSuffix(suggest.Hint(c.Name, schema.Names()), "?"))
		case !schema.Columns[at].Type.Holds(c.Type) && !differsInWholeDigits(schema.Columns[at].Type, c.Type):
			return nil, fmt.Errorf("column %q of table %q is %s, which cannot hold every %s; declare the input's type, "+
				"CAST it in a transform, or refill the table with --rebuild", c.Name, name, schema.Columns[at].Type, c.Type)
		}
		b.Sources[at] = i
	}
	key := schema.KeyIndexes()
	for i, c := range schema.Columns {
		if b.Sources[i] != catalog.Computed {
			continue
		}
		if b.rules.Kept = append(b.rules.Kept, i); c.NotNull && c.Default == nil || slices.Contains(key, i) {
			return nil, fmt.Errorf("the input has no column %q, which table %q needs in every row", c.Name, name)
		}
	}
	return b, b.bindKey(stream.Mode, claimed)
}

func (b *binding) bindKey(mode abi.Mode, claimed bool) error {
	name, key := b.To.ID.Name, b.To.KeyIndexes()
	var own []int
	for _, c := range b.From.KeyIndexes() {
		own = append(own, slices.Index(b.Sources, c))
	}
	b.ownKey = key != nil && sameSet(key, own)
	switch {
	case mode == abi.Raw:
		return errors.New("its input is a raw stream, whose rows need not pair up, so it describes no table; " +
			"write it to a file, or make its kinds a column with RowKindExtractor")
	case key == nil && mode != abi.Append:
		return fmt.Errorf("its input has updates and deletes, and table %q has no key to apply them by; "+
			"give a new table one with --key or primary_keys; if it exists, also refill it with --rebuild", name)
	case key == nil || b.ownKey:
		return nil
	case mode == abi.Upsert:
		return fmt.Errorf("its input is upserts by %s, which cannot be applied to table %q with %s",
			spellKey(b.From.PrimaryKey.Columns), name, spellKey(b.To.PrimaryKey.Columns))
	}
	// That the table's key is unique in the stream is only a claim.
	b.rules.CheckOld, b.rules.Identity = mode == abi.Retract, own
	for i := 0; i < len(b.Sources) && own == nil && mode == abi.Retract && claimed; i++ {
		if b.Sources[i] != catalog.Computed {
			b.rules.Identity = append(b.rules.Identity, i)
		}
	}
	return nil
}

func (b *binding) prepare(rows *changelog.Batch) (*store.Changes, error) {
	if b.err != nil {
		return nil, b.err
	}
	if !slices.EqualFunc(b.From.Columns, rows.Columns, func(c catalog.Column, v *abi.Vector) bool { return c.Type.Equal(v.Type) }) {
		return nil, errors.New("its input no longer has the columns that it had; refill the table with --rebuild")
	}
	rows, err := rows.Evolve(b.Diff)
	if err != nil {
		return nil, err
	}
	return store.Prepare(b.To, rows)
}

// stored returns a stream's column as a table takes it. A default such as NOW() means nothing there.
func stored(c catalog.Column) catalog.Column {
	if store.CheckDefault(c) != nil {
		c.Default = nil
	}
	return c
}

// follow returns how the table must change for a change of the stream's columns.
func (b *binding) follow(d catalog.Diff) catalog.Diff {
	to := b.To.Clone()
	to.Columns = nil
	var sources catalog.Lineage
	var feeds []int // for each column, the stream's new one behind it
	for i, c := range b.To.Columns {
		feed := catalog.Computed
		if was := b.Sources[i]; was != catalog.Computed {
			if feed = slices.Index(d.Sources, was); feed < 0 {
				continue
			}
			if d.From.Columns[was].Name != d.To.Columns[feed].Name {
				c.Name = d.To.Columns[feed].Name
			}
			c.NotNull = c.NotNull && (d.To.Columns[feed].NotNull || !d.From.Columns[was].NotNull)
		} else if added := find(d.To, c.Name); added >= 0 && d.Sources[added] == catalog.Computed {
			feed = added
		}
		if feed != catalog.Computed && !c.Type.Holds(d.To.Columns[feed].Type) {
			c.Type, c.Length = d.To.Columns[feed].Type, d.To.Columns[feed].Length
		}
		to.Columns, sources, feeds = append(to.Columns, c), append(sources, i), append(feeds, feed)
	}
	for i, c := range d.To.Columns {
		if slices.Contains(feeds, i) {
			continue
		}
		c = stored(c)
		c.NotNull = c.NotNull && c.Default != nil // the rows that exist have no value for it
		// It goes after the column that it follows in the stream.
		at := 0
		if i > 0 {
			at = slices.Index(feeds, i-1) + 1
		}
		to.Columns, sources, feeds = slices.Insert(to.Columns, at, c), slices.Insert(sources, at, catalog.Computed), slices.Insert(feeds, at, i)
	}
	change := catalog.Diff{From: b.To, To: to, Sources: sources}
	to.PrimaryKey.Columns, _ = followNames(change, to.PrimaryKey.Columns)
	to.Constraints = nil
	for _, c := range b.To.Constraints {
		var whole bool
		if c.Columns, whole = followNames(change, c.Columns); whole {
			to.Constraints = append(to.Constraints, c)
		}
	}
	return change
}

// followNames returns what some columns are called after a change, and whether all are left.
func followNames(d catalog.Diff, names []string) (now []string, whole bool) {
	for _, name := range names {
		if at := slices.Index(d.Sources, d.From.Index(name)); at >= 0 {
			now = append(now, d.To.Columns[at].Name)
		}
	}
	return now, len(now) == len(names)
}

// differsInWholeDigits reports whether a DECIMAL column has room for another's fraction. SQL gives a sum or a
// product far more whole digits than its values have, so those are checked value by value.
func differsInWholeDigits(column, given catalog.Type) bool {
	return column.Kind == catalog.Decimal && given.Kind == catalog.Decimal && column.Scale >= given.Scale
}
