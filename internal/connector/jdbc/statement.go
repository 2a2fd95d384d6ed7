package jdbc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// This file words the statements that join a table to a temporary one.
// In all of them the target's own table is t, and the temporary one is x.

// eachName words each name by a format.
func eachName(db *database.DB, names []string, format string) (list []string) {
	for _, name := range names {
		list = append(list, fmt.Sprintf(format, db.Quote(name)))
	}
	return list
}

// overriding is the verb, with what keeps an SQLite table's own ON CONFLICT clause from dropping rows.
func overriding(db *database.DB, verb string) string {
	if db.Dialect() == database.SQLite {
		return verb + " OR ABORT"
	}
	return verb
}

func insertInto(db *database.DB, table string, names []string) string {
	statement := overriding(db, "INSERT") + " INTO " + table + " (" + db.QuoteAll(names) + ")"
	if db.Dialect() == database.PostgreSQL {
		statement += " OVERRIDING SYSTEM VALUE"
	}
	return statement
}

func (t *target) name() string { return t.session.QuoteTable(t.into) }

// only keeps a statement on the target's table from reaching those that inherit from it.
func (t *target) only(table string) string {
	if t.rules.Inherited {
		return "ONLY " + table
	}
	return table
}

// own is the target's table, to read, update or delete from.
func (t *target) own() string { return t.only(t.name()) }

func (t *target) column(alias string, c int) string {
	name := t.session.Quote(t.layout.Load().names[c])
	if alias == "" {
		return name
	}
	return alias + "." + name
}

// isLoose reports whether the table may take two of the stream's values in column c for one.
func (t *target) isLoose(c int) bool {
	l := t.layout.Load()
	kind := t.table.Columns[c].Type.Kind
	spelled := kind == catalog.String || kind == catalog.Float || kind == catalog.Double || kind.IsNested()
	return spelled && t.rules.Loose[l.names[c]]
}

func (t *target) hasLooseKey() bool { return slices.ContainsFunc(t.layout.Load().match, t.isLoose) }

// verbatim words a value so that it equals only what is spelled the same.
func (t *target) verbatim(value string) string {
	switch t.session.Dialect() {
	case database.PostgreSQL:
		return value + `::text COLLATE "C"`
	case database.MySQL:
		return "CAST(CONVERT(" + value + " USING utf8mb4) AS BINARY)"
	}
	return value + " COLLATE BINARY"
}

// sameValue compares two values of key column c exactly. Its first term is the one that an index can serve.
func (t *target) sameValue(c int, a, b string) string {
	if t.isLoose(c) {
		return a + " = " + b + " AND " + t.verbatim(a) + " = " + t.verbatim(b)
	}
	return a + " = " + b
}

// sameKey says that the rows of two aliases have the same key.
func (t *target) sameKey(a, b string) string { return t.sameValues(t.layout.Load().match, a, b) }

func (t *target) sameValues(columns []int, a, b string) string {
	var terms []string
	for _, c := range columns {
		terms = append(terms, t.sameValue(c, t.column(a, c), t.column(b, c)))
	}
	return strings.Join(terms, " AND ")
}

// hasKey says that a row has a key that is given as arguments, after skip others. It returns the column of each.
func (t *target) hasKey(alias string, skip int) (condition string, columns []int) {
	l, onMySQL := t.layout.Load(), t.session.Dialect() == database.MySQL
	var terms []string
	for _, k := range l.key {
		mark := func() string {
			columns = append(columns, k)
			mark, column := t.session.Placeholder(skip+len(columns)), l.columns[k]
			switch {
			case onMySQL && column.Type.Kind == catalog.Decimal: // or it compares doubles
				return fmt.Sprintf("CAST(%s AS DECIMAL(%d,%d))", mark, column.Type.Precision, column.Type.Scale)
			case onMySQL && strings.HasPrefix(column.SourceType, "char"): // which gives its values without their padding
				return "RTRIM(" + mark + ")"
			}
			return mark
		}
		terms = append(terms, t.column(alias, k)+" = "+mark())
		if t.isLoose(k) && l.columns[k].Type.Kind == catalog.String {
			terms = append(terms, t.verbatim(t.column(alias, k))+" = "+t.verbatim(mark()))
		}
	}
	return strings.Join(terms, " AND "), columns
}

// differs says that t and x do not have the same values in some of these columns.
func (t *target) differs(columns []int) string {
	if len(columns) == 0 {
		return "1 = 0"
	}
	l := t.layout.Load()
	var ours, theirs []string
	for _, c := range columns {
		a, b := t.column("t", c), t.column("x", c)
		if l.columns[c].Type.Kind == catalog.String && t.session.Dialect() != database.PostgreSQL {
			a, b = t.verbatim(a), t.verbatim(b)
		}
		ours, theirs = append(ours, a), append(theirs, b)
	}
	a, b := "("+strings.Join(ours, ", ")+")", "("+strings.Join(theirs, ", ")+")"
	switch t.session.Dialect() {
	case database.PostgreSQL: // where some types have no equality, and others a loose one
		return "ROW" + a + "::text <> ROW" + b + "::text"
	case database.MySQL:
		return "NOT (" + a + " <=> " + b + ")"
	}
	return a + " IS NOT " + b
}

// joined is the rows of the table that have a key in x.
func (t *target) joined(x string) string {
	return x + " x JOIN " + t.own() + " t ON " + t.sameKey("t", "x")
}

// hasKeyIn says that the row of an alias has its key in a temporary table, and lacks that it has not.
func (t *target) hasKeyIn(alias, temporary string) string {
	return "EXISTS (SELECT 1 FROM " + temporary + " other WHERE " + t.sameKey(alias, "other") + ")"
}

func (t *target) lacks(alias, temporary string) string { return "NOT " + t.hasKeyIn(alias, temporary) }

// updateFrom sets columns of the rows that have a key in x and meet a condition.
func (t *target) updateFrom(x string, columns []int, value func(c int) string, condition string) string {
	return t.updateJoined(x, t.sameKey("t", "x"), columns, value, condition)
}

func (t *target) updateJoined(x, on string, columns []int, value func(c int) string, condition string) string {
	alias := ""
	if t.session.Dialect() == database.MySQL {
		alias = "t"
	}
	var assignments []string
	for _, c := range columns {
		assignments = append(assignments, t.column(alias, c)+" = "+value(c))
	}
	set := " SET " + strings.Join(assignments, ", ")
	if t.session.Dialect() == database.MySQL {
		return "UPDATE " + x + " x JOIN " + t.own() + " t ON " + on + set + " WHERE " + condition
	}
	return overriding(t.session.DB, "UPDATE") + " " + t.own() + " AS t" + set +
		" FROM " + x + " x WHERE " + on + " AND " + condition
}

// copyFrom gives the rows that meet a condition the values that they have in x.
func (t *target) copyFrom(x, condition string) string {
	return t.updateFrom(x, t.updatable(), func(c int) string { return t.column("x", c) }, condition)
}

// updatable returns the columns that an UPDATE may set.
func (t *target) updatable() []int {
	l := t.layout.Load()
	return slices.DeleteFunc(l.settable(), func(c int) bool { return t.rules.AlwaysIdentity[l.names[c]] && !t.stage.unlocked })
}

// insertFrom adds the rows of x that meet a condition and, if onlyNew is set, whose keys the table lacks.
func (t *target) insertFrom(x, condition string, onlyNew bool) string {
	l, db := t.layout.Load(), t.session.DB
	names := pick(l.names, l.writable())
	statement := insertInto(db, t.name(), names) + " SELECT " + strings.Join(eachName(db, names, "x.%s"), ", ") + " FROM " + x + " x"
	if onlyNew {
		statement += " LEFT JOIN " + t.own() + " t ON " + t.sameKey("t", "x")
		condition += " AND " + t.column("t", l.match[0]) + " IS NULL"
	}
	if onlyNew && !l.indexed && db.Dialect() == database.MySQL {
		// MariaDB would compare each row with each. It must not be left to use hash joins elsewhere, where it prefers them to an index.
		statement = "/*M! SET STATEMENT join_cache_level = 4 FOR */ " + statement
	}
	// A table that numbers its rows gets them in the order in which they came.
	if len(l.extra) > 0 {
		return statement + " WHERE " + condition + " ORDER BY x." + serial
	}
	return statement + " WHERE " + condition
}

// deleteFrom removes the rows that have a key in x and meet a condition on x.
func (t *target) deleteFrom(x, condition string) string {
	switch t.session.Dialect() {
	case database.PostgreSQL:
		return "DELETE FROM " + t.own() + " t USING " + x + " x WHERE " + t.sameKey("t", "x") + " AND " + condition
	case database.MySQL:
		// An alias would be looked for in the session's database, and there may be none.
		return "DELETE " + t.name() + " FROM " + x + " x JOIN " + t.name() + " ON " + t.sameKey(t.name(), "x") + " WHERE " + condition
	}
	// SQLite's DELETE takes no join. The first term lets it use an index.
	l := t.layout.Load()
	key := t.session.QuoteAll(pick(l.names, l.match))
	return "DELETE FROM " + t.name() + " AS t WHERE (" + key + ") IN (SELECT " + key + " FROM " + x + " x WHERE " + condition + ")" +
		" AND EXISTS (SELECT 1 FROM " + x + " x WHERE " + t.sameKey("x", "t") + " AND " + condition + ")"
}

// refersTo says that row c is a child of row t by a foreign key.
func refersTo(db *database.DB, key database.ForeignKey) string { return refersAs("c", db, key) }

func refersAs(child string, db *database.DB, key database.ForeignKey) string {
	var terms []string
	for i, column := range key.Columns {
		terms = append(terms, "t."+db.Quote(key.Referenced[i])+" = "+child+"."+db.Quote(column))
	}
	return strings.Join(terms, " AND ")
}
