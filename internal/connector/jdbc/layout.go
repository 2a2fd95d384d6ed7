package jdbc

import (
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
	// indexed says that the table has the key, and otherUnique that it has others.
	indexed, otherUnique bool
	// extra are the table's columns that the stream lacks.
	extra []string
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

// newLayout fails if the table cannot hold the stream's rows.
func newLayout(db *database.DB, t *target, live *database.Definition) (*layout, error) {
	l := &layout{key: t.key, otherUnique: live.OtherUnique}
	var faults []string
	for _, c := range t.table.Columns {
		i := find(db, live.Table, c.Name)
		switch {
		case i < 0:
			faults = append(faults, fmt.Sprintf("it has no column %q", c.Name))
			continue
		case live.Generated[live.Columns[i].Name]:
			faults = append(faults, fmt.Sprintf("its column %q is generated", c.Name))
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
	for _, key := range database.Keys(live.Table) {
		if plugin.SameItems(key, pick(l.names, t.key)) {
			l.indexed = true
		} else {
			l.otherUnique = true
		}
	}
	if !l.indexed && !t.keyGiven && t.mode == abi.Append {
		l.key = nil // whoever made the table without the key wants every row
	}
	// MySQL's upsert is guarded by a NOT NULL.
	l.indexed = l.indexed && (db.Dialect() != database.MySQL || l.columns[t.key[0]].NotNull)
	return l, nil
}
