package database

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// ForeignKey says that Columns of Child refer to the Referenced columns of Parent.
type ForeignKey struct {
	Name                string
	Child, Parent       catalog.ID
	Columns, Referenced []string
	// ActsOnUpdate says that changing a parent's referenced value changes its children.
	ActsOnUpdate bool
}

// Sequence gives a PostgreSQL column its next value.
type Sequence struct {
	// Name is quoted for SQL.
	Name, Column string
	Descending   bool
}

// Rules is what a database enforces, or does by itself, when a table's rows change.
type Rules struct {
	// Outgoing has the table's own foreign keys, and Incoming those that refer to it.
	Outgoing, Incoming []ForeignKey
	// Triggers names its triggers and rewrite rules, and DeleteTriggers those that a DELETE fires.
	Triggers, DeleteTriggers []string
	// TriggersHidden says that the user may not list them, so that there could be any.
	TriggersHidden bool
	// View says that it is a view, so that the foreign keys and triggers that count are those of other tables.
	View bool
	// Deferrable says that a primary key or a unique constraint can be deferred.
	Deferrable bool
	// Loose has the columns that take different values for equal, as when they ignore letter case.
	Loose map[string]bool
	// AlwaysIdentity has the columns that no UPDATE may set.
	AlwaysIdentity map[string]bool
	Sequences      []Sequence
	// Inherited says that a statement without ONLY would also reach other tables.
	Inherited bool
	// RowSecurity says that policies may hide rows from the user.
	RowSecurity bool
	// MayTruncate says that the user may TRUNCATE it within a transaction.
	MayTruncate bool

	// unique has the columns and the expressions of its unique and exclusion indexes, as text.
	unique string
}

// InUniqueIndex reports whether a column's value may decide that two rows conflict.
func (r *Rules) InUniqueIndex(column string) bool { return mentions(r.unique, column) }

// mentions reports whether SQL text has a name as a word of its own.
func mentions(text, name string) bool {
	return regexp.MustCompile(`(?i)(^|[^\pL\pN_])` + regexp.QuoteMeta(name) + `($|[^\pL\pN_])`).MatchString(text)
}

// Rules returns the rules of each table. In foreign keys, these tables are spelled as they were given.
// It takes many tables, because MariaDB searches the whole server for foreign keys.
func (db *DB) Rules(ctx context.Context, q Querier, tables ...catalog.ID) ([]*Rules, error) {
	query := rowsFrom(ctx, q)
	foreignKeys, tableRules := postgresForeignKeys, postgresRulesOf
	switch db.name {
	case MySQL:
		foreignKeys, tableRules = mysqlForeignKeys, mysqlRulesOf
	case SQLite:
		foreignKeys, tableRules = sqliteForeignKeys, sqliteRulesOf
	}
	fold, err := db.nameFolder(query)
	if err != nil {
		return nil, err
	}
	all := make([]*Rules, len(tables))
	places := map[catalog.ID]int{}
	for i, id := range tables {
		all[i] = &Rules{Loose: map[string]bool{}, AlwaysIdentity: map[string]bool{}}
		places[fold(id)] = i
		if err := tableRules(query, id, all[i]); err != nil {
			return nil, Transient(fmt.Errorf("read the constraints and triggers of table %s: %w", id, err))
		}
	}
	keys, err := foreignKeys(query, tables)
	if err != nil {
		return nil, Transient(fmt.Errorf("read the foreign keys: %w", err))
	}
	for _, key := range keys {
		child, hasChild := places[fold(key.Child)]
		parent, hasParent := places[fold(key.Parent)]
		if hasChild {
			key.Child = tables[child]
		}
		if hasParent {
			key.Parent = tables[parent]
			all[parent].Incoming = append(all[parent].Incoming, key)
		}
		if hasChild {
			all[child].Outgoing = append(all[child].Outgoing, key)
		}
	}
	return all, nil
}

// nameFolder returns a function that gives all the spellings of a table's name the same form.
func (db *DB) nameFolder(query rowsOf) (func(catalog.ID) catalog.ID, error) {
	folds := db.name == SQLite
	if db.name == MySQL {
		rows, err := query("SELECT @@lower_case_table_names")
		if err != nil {
			return nil, Transient(err)
		}
		folds = rows[0][0] != "0"
	}
	return func(id catalog.ID) catalog.ID {
		if folds {
			id.Database, id.Name = strings.ToLower(id.Database), strings.ToLower(id.Name)
		}
		return id
	}, nil
}

// SameTable reports whether two names stand for one table, by the database's rule for letter case.
func (db *DB) SameTable(ctx context.Context, a, b catalog.ID) (bool, error) {
	if a == b || !strings.EqualFold(a.String(), b.String()) {
		return a == b, nil
	}
	fold, err := db.nameFolder(rowsFrom(ctx, db.pool))
	return err == nil && fold(a) == fold(b), err
}

// addColumnPair adds one pair of columns to the last foreign key, or begins the next with it.
func addColumnPair(keys []ForeignKey, key ForeignKey, column, referenced string) []ForeignKey {
	last := len(keys) - 1
	if last < 0 || keys[last].Name != key.Name || keys[last].Child != key.Child || keys[last].Parent != key.Parent {
		keys = append(keys, key)
		last++
	}
	keys[last].Columns = append(keys[last].Columns, column)
	keys[last].Referenced = append(keys[last].Referenced, referenced)
	return keys
}

func actsOnChildren(rule string) bool {
	return !slices.Contains([]string{"NO ACTION", "RESTRICT"}, rule)
}

func (r *Rules) addTrigger(name string, firesOnDelete bool) {
	r.Triggers = append(r.Triggers, name)
	if firesOnDelete {
		r.DeleteTriggers = append(r.DeleteTriggers, name)
	}
}

// Belonging is something that a table has, or that depends on it, and that a new table of its name would lack.
type Belonging struct {
	// Name is for people, as in "index by_floor".
	Name string
	// Fills is the column that it gives its values, as a default does; or "".
	Fills string
	// definition mentions the columns that it needs.
	definition string
}

// Uses reports whether it may need a column.
func (b Belonging) Uses(column string) bool { return mentions(b.definition, column) }

// Belongings returns what dropping a table would lose or break, but for its
// columns, its primary and unique keys, its constant defaults and its foreign keys.
func (db *DB) Belongings(ctx context.Context, q Querier, id catalog.ID) ([]Belonging, error) {
	list := postgresBelongings
	switch db.name {
	case MySQL:
		list = mysqlBelongings
	case SQLite:
		list = sqliteBelongings
	}
	belongings, err := list(rowsFrom(ctx, q), id)
	if err != nil {
		return nil, Transient(fmt.Errorf("read what depends on table %s: %w", id, err))
	}
	return belongings, nil
}

// belongingsOf takes rows of a name, a definition and perhaps the column that it fills.
func belongingsOf(rows [][]string) []Belonging {
	belongings := make([]Belonging, len(rows))
	for i, row := range rows {
		belongings[i] = Belonging{Name: row[0], definition: row[1]}
		if len(row) > 2 {
			belongings[i].Fills = row[2]
		}
	}
	return belongings
}

// LabelsQuery returns a query whose column v has the labels of a column that may be an enum, or "".
func (db *DB) LabelsQuery(c catalog.Column) string {
	if c.Type.Kind != catalog.String {
		return ""
	}
	if db.name == PostgreSQL {
		return "SELECT enumlabel AS v FROM pg_enum WHERE enumtypid = " + db.dialect.literal(c.SourceType) + "::regtype"
	}
	if db.name != MySQL || !strings.HasPrefix(c.SourceType, "enum(") {
		return ""
	}
	var selects []string
	for _, match := range quotedLabel.FindAllStringSubmatch(c.SourceType, -1) {
		selects = append(selects, "SELECT "+db.dialect.literal(strings.ReplaceAll(match[1], "''", "'"))+" AS v")
	}
	return strings.Join(selects, " UNION ALL ")
}

// CheckedWords returns the strings in those of a table's check constraints that mention a column.
// Where a check lists the values that the column may have, they are among these.
func (db *DB) CheckedWords(ctx context.Context, q Querier, id catalog.ID, column string) (words []string, err error) {
	query := rowsFrom(ctx, q)
	var checks [][]string
	switch db.name {
	case PostgreSQL:
		checks, err = query(postgresTree+" SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'c' "+
			"AND conrelid IN (SELECT oid FROM tree)", id.Schema, id.Name)
	case MySQL: // which, unlike MariaDB, does not say whose a check is, and escapes its quotes
		checks, err = query("SELECT replace(check_clause, '\\\\', '') FROM information_schema.check_constraints WHERE constraint_schema = ?", id.Database)
	default:
		checks, err = query("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ? COLLATE NOCASE", id.Name)
	}
	for _, check := range checks {
		if !mentions(check[0], column) {
			continue
		}
		for _, match := range quotedLabel.FindAllStringSubmatch(check[0], -1) {
			words = append(words, strings.ReplaceAll(match[1], "''", "'"))
		}
	}
	return words, err
}

var quotedLabel = regexp.MustCompile(`'((?:[^']|'')*)'`)

// DropTables returns the statements that drop those of the tables that exist. They may refer to each other, even in a cycle.
func (db *DB) DropTables(tables ...catalog.ID) []string {
	const drop = "DROP TABLE IF EXISTS "
	var names []string
	for _, id := range tables {
		names = append(names, db.QuoteTable(id))
	}
	switch {
	case len(names) == 0:
		return nil
	case len(names) == 1, db.name == PostgreSQL:
		return []string{drop + strings.Join(names, ", ")}
	case db.name == MySQL:
		return []string{"SET foreign_key_checks = 0", drop + strings.Join(names, ", "), "SET foreign_key_checks = 1"}
	}
	statements := []string{"PRAGMA defer_foreign_keys = on"}
	for _, name := range names {
		statements = append(statements, drop+name)
	}
	return statements
}

// DropUniqueKey returns the statement that drops a unique key, or "" for one in the definition of an SQLite table.
func (db *DB) DropUniqueKey(id catalog.ID, name string) string {
	switch {
	case db.name == MySQL:
		return "ALTER TABLE " + db.QuoteTable(id) + " DROP INDEX " + db.Quote(name)
	case db.name == PostgreSQL:
		return "ALTER TABLE " + db.QuoteTable(id) + " DROP CONSTRAINT " + db.Quote(name)
	case strings.HasPrefix(name, "sqlite_autoindex_"):
		return ""
	}
	return "DROP INDEX " + db.Quote(name)
}
