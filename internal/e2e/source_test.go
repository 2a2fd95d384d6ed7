package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-project/millrace/internal/testenv"
)

// A source is a random PostgreSQL database, and what has happened to it.
type source struct {
	*database
	dice   *dice
	tables []*table
	// oddValues lets writes use values that only PostgreSQL is sure to hold.
	oddValues bool
	// oddColumns are those for which such a value was drawn.
	oddColumns []*column
	// commits has the contents after each commit since the job last caught up.
	commits []contents
}

func newSource(t *testing.T, d *dice, record func(string)) *source {
	s := &source{database: connectPostgres(t, testenv.Postgres(t)), dice: d, tables: randomSchema(d)}
	s.record = record
	createSource(s.database, s.tables)
	return s
}

// fill gives every table its first rows. It then closes the cycles, and makes some of them NOT NULL.
func (s *source) fill() {
	s.transaction(func() {
		for _, t := range s.tables {
			s.insertSeveral(t)
		}
	})
	for _, t := range s.tables {
		for _, fk := range t.foreignKeys {
			s.transaction(func() { s.fillReference(t, fk) })
		}
	}
}

func (s *source) fillReference(t *table, fk *foreignKey) {
	if fk.columns[0].notNull {
		return
	}
	for _, key := range s.literals(t, t.key.columns) {
		s.attempt(t.update(key, fk.columns, s.randomRow(t)))
	}
	if strings.HasPrefix(fk.onDelete, "SET") || strings.HasPrefix(fk.onUpdate, "SET") || !s.dice.oneIn(3) {
		return
	}
	parents := s.literals(fk.parent, fk.parentKey.columns)
	if len(parents) == 0 {
		return
	}
	statements := []string{fmt.Sprintf("UPDATE %s SET %s WHERE num_nulls(%s) > 0",
		t.name, strings.Join(fk.valuesFrom(parents[0]).equations(fk.columns), ", "), commas(names(fk.columns)))}
	statements = append(statements, "SET CONSTRAINTS ALL IMMEDIATE") // ALTER TABLE refuses while checks are pending
	for _, c := range fk.columns {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s ALTER %s SET NOT NULL", t.name, c.name))
	}
	if s.attempt(statements...) {
		for _, c := range fk.columns {
			c.notNull = true
		}
	}
}

// transaction commits what body attempts.
func (s *source) transaction(body func()) {
	s.exec("BEGIN")
	body()
	s.exec("COMMIT")
	s.commits = append(s.commits, readContents(s.database, s.tables))
}

// refusals are the SQLSTATE prefixes with which PostgreSQL turns down a statement that is
// well formed: a number out of range, a constraint, a dependent object, a write to an identity column.
var refusals = []string{"22003", "23", "27000", "0A000", "2BP01", "428C9"}

// attempt runs all the statements or, if PostgreSQL refuses one, none. That spares
// the generators from knowing which changes the constraints allow.
func (s *source) attempt(statements ...string) bool {
	s.t.Helper()
	if len(statements) == 0 {
		return false
	}
	script := strings.Join(statements, "; ")
	err := s.try("SAVEPOINT attempt; SET CONSTRAINTS ALL DEFERRED; " + script + "; SET CONSTRAINTS ALL IMMEDIATE; RELEASE attempt")
	if err == nil {
		s.record("  " + script)
		return true
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !slices.ContainsFunc(refusals, func(prefix string) bool { return strings.HasPrefix(refusal.Code, prefix) }) {
		s.t.Fatalf("%s: %v", script, err)
	}
	check(s.t, s.try("ROLLBACK TO attempt; RELEASE attempt"))
	return false
}

// A row has an SQL expression for some of a table's columns.
type row map[*column]string

func (r row) equations(columns []*column) []string {
	return mapped(columns, func(c *column) string { return c.name + " = " + r[c] })
}

// literals reads some columns of every row, in the order of the key.
func (s *source) literals(t *table, columns []*column) []row {
	selectors := mapped(columns, func(c *column) string { return "quote_nullable(" + c.name + ")" })
	result := s.query("SELECT %s FROM %s ORDER BY %s", commas(selectors), t.name, commas(names(t.key.columns)))
	return mapped(result, func(values []string) row {
		r := row{}
		for i, c := range columns {
			r[c] = values[i]
		}
		return r
	})
}

// randomRow draws a value for each column. Its references are to rows that exist.
func (s *source) randomRow(t *table) row {
	r := row{}
	for _, c := range t.columns {
		r[c] = s.randomValue(t, c)
	}
	for _, fk := range t.foreignKeys {
		parents := s.literals(fk.parent, fk.parentKey.columns)
		if len(parents) == 0 || !fk.columns[0].notNull && s.dice.oneIn(5) {
			for _, c := range fk.columns {
				r[c] = "NULL"
			}
			continue
		}
		for c, value := range fk.valuesFrom(pick(s.dice, parents)) {
			r[c] = value
		}
	}
	return r
}

func (fk *foreignKey) valuesFrom(parent row) row {
	r := row{}
	for i, c := range fk.columns {
		r[c] = parent[fk.parentKey.columns[i]]
	}
	return r
}

func (s *source) randomValue(t *table, c *column) string {
	switch {
	case c.doubles != nil, c.counter != "" && !slices.Contains(t.key.columns, c):
		return "DEFAULT"
	case !c.notNull && s.dice.oneIn(6):
		return "NULL"
	case s.oddValues && len(c.typ.odd) > 0 && s.dice.oneIn(4):
		if !slices.Contains(s.oddColumns, c) {
			s.oddColumns = append(s.oddColumns, c)
		}
		return pick(s.dice, c.typ.odd)
	}
	return pick(s.dice, c.typ.values)
}

// removeOddValues does what the owner of a source must when its target cannot hold a value.
func (s *source) removeOddValues() {
	s.transaction(func() {
		for _, t := range s.tables {
			for _, c := range filtered(t.columns, func(c *column) bool { return len(c.typ.odd) > 0 }) {
				s.exec("UPDATE %s SET %s = %s", t.name, c.name, c.typ.values[0])
			}
		}
	})
	s.oddValues, s.oddColumns = false, nil
}

// removedKeys lists the keys that rows of a table have lost since the job last caught up.
func (s *source) removedKeys(t *table) []string {
	return s.list("SELECT row_key FROM removed_keys WHERE table_name = '%s'", t.name)
}

// deletedKeys leaves out of removedKeys those of rows that live on under another key.
func (s *source) deletedKeys(t *table) []string {
	return s.list(`WITH RECURSIVE deleted AS (
			SELECT row_key FROM removed_keys WHERE table_name = '%s' AND new_key IS NULL
			UNION SELECT earlier.row_key FROM removed_keys earlier JOIN deleted ON new_key = deleted.row_key WHERE table_name = '%[1]s')
		TABLE deleted`, t.name)
}

func (s *source) changedKeysOf(t *table) bool {
	return len(s.query("SELECT 1 FROM removed_keys WHERE table_name = '%s' AND new_key IS NOT NULL", t.name)) > 0
}

// forgetHistory is called when the job has caught up.
func (s *source) forgetHistory() {
	s.commits = s.commits[len(s.commits)-1:]
	check(s.t, s.try("DELETE FROM removed_keys"))
}
