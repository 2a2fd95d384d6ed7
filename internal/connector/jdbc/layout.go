package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
)

// layout is how a stream's columns meet those of a real table. Once made it is not changed.
type layout struct {
	// columns and names are the table's, in the order of the stream's.
	columns []catalog.Column
	names   []string
	// key is nil if rows are only ever added.
	key []int
	// match tells a row that stays when all are replaced: the key, or else one of the table's own. It may be nil.
	match []int
	// indexed says that the table has the key.
	indexed bool
	// generated are the stream's columns that the table computes itself.
	generated []int
	// extra are the table's columns that the stream lacks.
	extra []string
	fit   *fit
	// misfit is why a resumed job's table cannot take the rows, unless a schema change comes first.
	misfit error
}

// find is Table.Index with the database's rule for letter case.
func find(db *database.DB, t *catalog.Table, name string) int {
	if i := t.Index(name); i >= 0 || db.Dialect() == database.PostgreSQL {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

func sameName(db *database.DB, a, b string) bool {
	return a == b || db.Dialect() != database.PostgreSQL && strings.EqualFold(a, b)
}

// foldNames gives the names of columns one spelling each.
func foldNames(db *database.DB, names []string) []string {
	if db.Dialect() == database.PostgreSQL {
		return names
	}
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = strings.ToLower(name)
	}
	return folded
}

// all returns the number of each of the stream's columns.
func (l *layout) all() []int {
	columns := make([]int, len(l.names))
	for c := range columns {
		columns[c] = c
	}
	return columns
}

// writable returns the columns that an INSERT names.
func (l *layout) writable() []int {
	return slices.DeleteFunc(l.all(), func(c int) bool { return slices.Contains(l.generated, c) })
}

// settable returns the writable columns outside the key.
func (l *layout) settable() []int {
	return slices.DeleteFunc(l.writable(), func(c int) bool { return slices.Contains(l.match, c) })
}

// newLayout fails if the table cannot hold the stream's rows.
func newLayout(db *database.DB, t *target, live *database.Definition) (*layout, error) {
	l := &layout{key: t.key}
	var faults []string
	for _, c := range t.table.Columns {
		i := find(db, live.Table, c.Name)
		switch {
		case i < 0:
			faults = append(faults, fmt.Sprintf("it has no column %q", c.Name))
			continue
		case live.Generated[live.Columns[i].Name]:
			l.generated = append(l.generated, len(l.columns))
		case live.Columns[i].Type.Kind == catalog.Decimal && c.Type.Kind == catalog.Decimal && live.Columns[i].Type.Scale >= c.Type.Scale:
			// SQL gives a sum or a product far more whole digits than its values have. The server refuses one that is too large.
		case !holds(db, live.Columns[i], c) && !isOurs(db, t.table, live.Columns[i], c):
			faults = append(faults, fmt.Sprintf("its column %q is %s, and the rows need %s", c.Name, live.Columns[i].SourceType, db.TypeName(t.table, c)))
		}
		l.columns, l.names = append(l.columns, live.Columns[i]), append(l.names, live.Columns[i].Name)
	}
	for _, c := range live.Columns {
		if slices.Contains(l.names, c.Name) || live.Generated[c.Name] {
			continue
		}
		if l.extra = append(l.extra, c.Name); c.NotNull && !live.Filled[c.Name] {
			faults = append(faults, fmt.Sprintf("its column %q is NOT NULL with no default, and the rows lack it", c.Name))
		}
	}
	if faults != nil {
		return nil, fmt.Errorf("table %s cannot hold the rows: %s; alter it, change the rows with a transform, or use schema_save_mode %s",
			t.id, strings.Join(faults, ", and "), recreateSchema)
	}
	l.chooseKeys(t, live)
	if l.match == nil && l.generated != nil {
		return nil, fmt.Errorf("table %s computes its column %q, and has no key by which to compare that with the rows'; "+
			"remove that column from the rows with a transform", t.id, l.names[l.generated[0]])
	}
	l.fit = newFit(db, live, t.table, l.key)
	return l, nil
}

func (l *layout) chooseKeys(t *target, live *database.Definition) {
	l.indexed = slices.ContainsFunc(database.Keys(live.Table), func(key []string) bool { return plugin.SameItems(key, pick(l.names, t.key)) })
	if !l.indexed && !t.keyGiven && t.mode == abi.Append {
		l.key = nil // whoever made the table without the key wants every row
	}
	if l.match = l.key; l.match != nil {
		return
	}
	for _, key := range ownKeys(live.Table) {
		var columns []int
		for _, name := range key {
			columns = append(columns, slices.Index(l.names, name))
		}
		if !slices.Contains(columns, -1) {
			l.match = columns
			return
		}
	}
}

// bind fits a target to its table as it now is.
func (t *target) bind(ctx context.Context) error {
	live, err := t.session.define(ctx, t.into)
	if err != nil {
		return err
	}
	l, err := newLayout(t.session.DB, t, live)
	if err != nil {
		l = &layout{misfit: err}
	}
	t.layout.Store(l)
	t.session.closeStatements()
	return nil
}
