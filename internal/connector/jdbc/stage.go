package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// Each temporary table has a column that numbers its rows, and one to mark them with.
const (
	serial = "millrace_serial"
	marked = "millrace_marked"
)

// stage holds one transaction's changes to a table in temporary tables, until the commit reconciles them.
type stage struct {
	// rows has the last values of each key that is there in the end, and gone has the keys that are not.
	rows, gone       string
	hasRows, hasGone bool
	// moves change the keys of rows, and moving has the keys at both ends of them.
	moves  []move
	moving string
	// revalued says that some row gets another value in a column, outside the key, that children refer to.
	revalued bool
	// versions are the rows of the last window, in the order in which the source wrote them.
	versions []row
	// held has the staged rows, in a job that skips refused ones, unless unheld says that they were too many.
	held   []row
	unheld bool
	// temporary has all the tables to drop, and indexed the indexes that they have been given.
	temporary []string
	indexed   map[string]bool
	// childIndexes are the indexes that its children have for this transaction only.
	childIndexes []string
	// intoEmpty says that the table had no rows to match when that was last asked.
	intoEmpty bool
	// unlocked says that the table's identity columns can be set, for now.
	unlocked bool
}

// replacement is why a table's old rows go, unless they are written again.
type replacement int

const (
	keepRows replacement = iota
	droppingData
	truncated
	rebuilt
)

// isObserved reports whether deleting a row and inserting it again would differ from updating it.
func (t *target) isObserved() bool { return len(t.rules.Incoming) > 0 || t.isObservedOutside() }

// isObservedOutside is isObserved, but for the foreign keys of tables that the job writes too.
func (t *target) isObservedOutside() bool {
	mayHideRules := t.rules.TriggersHidden || t.rules.View
	return len(t.foreignChildren()) > 0 || len(t.rules.Triggers) > 0 || mayHideRules || len(t.layout.Load().extra) > 0
}

// isObservedNow looks again if need be, since a table can gain a child or a trigger while the job runs.
func (t *target) isObservedNow(ctx context.Context) (bool, error) {
	if t.isObserved() {
		return true, nil
	}
	err := t.refreshRules(ctx)
	return t.isObserved(), err
}

// stages reports whether changes must wait for the commit.
func (t *target) stages() bool {
	l := t.layout.Load()
	switch {
	case t.stage != nil, t.replacing != keepRows, t.isLinked(), len(l.generated) > 0:
		return true
	case t.onlyInserts():
		return false
	}
	// ON CONFLICT takes no deferrable key, cannot set an identity, and would overwrite a row whose key only looks alike.
	hasIdentity := slices.ContainsFunc(l.settable(), func(c int) bool { return t.rules.AlwaysIdentity[l.names[c]] })
	return t.rules.Deferrable || hasIdentity || t.hasLooseKey() && t.session.Dialect() != database.MySQL
}

// matchesRows reports whether a staged row takes the place of the table's row with its key.
func (t *target) matchesRows() bool {
	return t.layout.Load().match != nil && (!t.onlyInserts() || t.replacing != keepRows)
}

func (t *target) openStage(ctx context.Context) (err error) {
	if t.stage != nil {
		return nil
	}
	l := t.layout.Load()
	t.stage = &stage{indexed: map[string]bool{}}
	if t.stage.rows, err = t.temporary(ctx, l.all()); err != nil || l.match == nil {
		return err
	}
	t.stage.gone, err = t.temporary(ctx, l.match)
	return err
}

// temporary makes an empty table of some of the target's columns, with their types.
func (t *target) temporary(ctx context.Context, columns []int) (string, error) {
	s, l := t.session, t.layout.Load()
	s.temporaries++
	name := fmt.Sprint("millrace_stage_", s.temporaries)
	list := s.QuoteAll(pick(l.names, columns))
	like := " AS SELECT " + list + " FROM " + t.name() + " LIMIT 0"
	var statements []string
	switch s.Dialect() {
	case database.PostgreSQL:
		name = "pg_temp." + name
		statements = []string{"CREATE TEMPORARY TABLE " + name + like + "; ALTER TABLE " + name +
			" ADD " + serial + " bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000), ADD " + marked + " int"}
	case database.MySQL:
		// To alter it later would commit the transaction, so it gets its indexes now.
		name = s.QuoteTable(catalog.ID{Database: t.into.Database, Name: name})
		statements = []string{"CREATE TEMPORARY TABLE " + name + " (" + serial + " bigint AUTO_INCREMENT PRIMARY KEY, " +
			marked + " tinyint" + t.mysqlKeyIndex() + ") ENGINE=InnoDB" + like}
	default:
		definitions := []string{serial + " INTEGER PRIMARY KEY", marked}
		for _, c := range columns {
			definitions = append(definitions, t.column("", c)+" "+affinityOf(l.columns[c]))
		}
		statements = []string{"CREATE TEMPORARY TABLE " + name + " (" + strings.Join(definitions, ", ") + ")"}
		if l.match != nil {
			statements = append(statements, "CREATE INDEX temp."+name+"_key ON "+name+" ("+s.QuoteAll(pick(l.names, l.match))+")")
		}
	}
	t.stage.temporary = append(t.stage.temporary, name)
	return name, needsTemporary(s.run(ctx, statements...))
}

// affinityOf spells a type that converts values as an SQLite column does.
func affinityOf(c catalog.Column) string {
	if c.SourceType == "" || c.SourceType == "ANY" {
		return "BLOB"
	}
	return "'" + strings.ReplaceAll(c.SourceType, "'", "''") + "'"
}

func (t *target) mysqlKeyIndex() string {
	const indexChars = 700
	l := t.layout.Load()
	var parts []string
	for _, k := range l.match {
		c, part := l.columns[k], t.column("", k)
		prefix := int64(min(indexChars/len(l.match), 255))
		if strings.HasSuffix(c.SourceType, "text") || strings.HasSuffix(c.SourceType, "blob") || c.Length > prefix {
			part += fmt.Sprintf("(%d)", min(prefix, 60))
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return ""
	}
	return ", KEY (" + strings.Join(parts, ", ") + ")"
}

func needsTemporary(err error) error {
	if database.IsRefusal(err) {
		return fmt.Errorf("make a temporary table, which takes the privilege TEMPORARY, or CREATE TEMPORARY TABLES on MySQL: %w", err)
	}
	return err
}

// index gives a temporary table of PostgreSQL an index. Those of the other databases are made with theirs.
func (t *target) index(ctx context.Context, table string, names ...string) error {
	statement := "CREATE INDEX ON " + table + " (" + t.session.QuoteAll(names) + ")"
	if t.session.Dialect() != database.PostgreSQL || t.stage.indexed[statement] {
		return nil
	}
	t.stage.indexed[statement] = true
	return t.session.run(ctx, statement)
}

// analyze readies a temporary table of PostgreSQL for joins, once it is filled. Without its size, the planner might
// scan the target for a few rows. Without an index, a wrong estimate would have it compare each row with each.
func (t *target) analyze(ctx context.Context, table string) error {
	if t.session.Dialect() != database.PostgreSQL {
		return nil
	}
	l := t.layout.Load()
	key := pick(l.names, l.match)
	if key != nil {
		if err := t.index(ctx, table, key...); err != nil {
			return err
		}
	}
	return t.session.run(ctx, "ANALYZE "+table+" ("+t.session.QuoteAll(append(key, serial, marked))+")")
}

// stageWindow adds a window to the stage, in place of the earlier changes of its keys.
func (t *target) stageWindow(ctx context.Context, w window) error {
	if err := t.openStage(ctx); err != nil {
		return err
	}
	live, dead, arriving := t.split(w)
	if err := t.checkArrivals(ctx, arriving); err != nil {
		return err
	}
	st := t.stage
	for table, filled := range map[string]bool{st.rows: st.hasRows, st.gone: st.hasGone} {
		if !filled {
			continue
		}
		if err := t.analyze(ctx, table); err != nil {
			return err
		}
		if _, err := t.writer(table).remove(ctx, slices.Concat(live, dead)); err != nil {
			return err
		}
	}
	st.release(w)
	st.hold(live)
	if len(live) > 0 {
		st.hasRows, st.versions = true, w.versions
		if err := t.writer(st.rows).insert(ctx, live); err != nil {
			return err
		}
	}
	if t.replacing != keepRows {
		return nil // whatever is not among the rows will go
	}
	if len(dead) > 0 {
		st.hasGone = true
		if err := t.writer(st.gone).insertKeys(ctx, dead); err != nil {
			return err
		}
	}
	return t.stageMoves(ctx, w.moves)
}

// checkArrivals fails if the table would hold one of these keys already.
func (t *target) checkArrivals(ctx context.Context, arriving []row) error {
	if len(arriving) == 0 {
		return nil
	}
	keys, err := t.temporary(ctx, t.layout.Load().key)
	if err != nil {
		return err
	}
	if err := t.writer(keys).insertKeys(ctx, arriving); err != nil {
		return err
	}
	for _, table := range []string{keys, t.stage.rows, t.stage.gone} {
		if err := t.analyze(ctx, table); err != nil {
			return err
		}
	}
	places := []string{keys + " x WHERE " + t.hasKeyIn("x", t.stage.rows)}
	if t.replacing == keepRows {
		places = append(places, t.joined(keys)+" WHERE "+t.lacks("x", t.stage.gone))
	}
	for _, place := range places {
		if taken, err := t.session.joinsAny(ctx, place); err != nil {
			return err
		} else if taken {
			return t.collision()
		}
	}
	return nil
}

// closeStage drops the temporary tables, which behind a pooler must not outlive the transaction.
func (t *target) closeStage(ctx context.Context) error {
	drop := "DROP TABLE "
	if t.session.Dialect() == database.MySQL {
		drop = "DROP TEMPORARY TABLE " // which alone does not commit
	}
	for _, table := range t.stage.temporary {
		if err := t.session.run(ctx, drop+table); err != nil {
			return err
		}
	}
	for _, index := range t.stage.childIndexes {
		if err := t.session.run(ctx, "DROP INDEX "+index); err != nil {
			return err
		}
	}
	t.stage, t.replacing = nil, keepRows
	return nil
}

// clear removes the table's rows, at once if nothing would notice. Otherwise the commit
// removes only those that have not been written again, so that nothing fires for the others.
func (t *target) clear(ctx context.Context, why replacement) error {
	t.window = window{}
	t.emptied()
	if t.stage != nil {
		if err := t.closeStage(ctx); err != nil {
			return err
		}
	}
	if statement := t.emptying(t.session.DB, t.rules, why); statement != "" {
		return t.session.run(ctx, statement)
	}
	t.replacing = why
	return nil
}

// hasMatch reports whether rows can be told apart, by the stream's key or by the table's own.
func (t *target) hasMatch() bool {
	l := t.layout.Load()
	return t.key != nil || l != nil && l.match != nil
}

// emptying returns the statement that empties the table within a transaction, or "" if it must keep the rows that stay.
func (t *target) emptying(db *database.DB, rules *database.Rules, why replacement) string {
	table := db.QuoteTable(t.into)
	if rules.Inherited {
		table = "ONLY " + table
	}
	switch {
	case len(rules.Incoming) > 0, rules.View, t.waitsToEmpty:
		return ""
	case why == rebuilt && (t.isObserved() || t.stages()):
		return ""
	// TRUNCATE fires no delete trigger. But its lock stops readers, among them the job's own source.
	case why != rebuilt && rules.MayTruncate && !t.readsDatabase:
		return "TRUNCATE TABLE " + table
	case len(rules.DeleteTriggers) > 0, rules.TriggersHidden && t.hasMatch():
		return ""
	}
	return "DELETE FROM " + table
}
