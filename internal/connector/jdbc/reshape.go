package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
)

// made is what a job has put in a table's definition, so that a rebuild can tell that from what others have.
// It is stored with the position, so its keys never change.
type made struct {
	// Created says that the sink made the table, with these unique keys.
	Created bool       `json:"created,omitempty"`
	Unique  [][]string `json:"unique,omitempty"`
	// Columns are all that the job has written.
	Columns []string `json:"columns"`
}

// madeAnew describes a table that the sink creates.
func madeAnew(t *catalog.Table) *made { return &made{Created: true, Unique: database.Keys(t)} }

// record returns what the job has made of the table, with the columns that it writes now.
func (t *target) record() made {
	if t.made == nil {
		t.made = &made{}
	}
	if l := t.layout.Load(); l != t.recorded {
		t.recorded = l
		t.made.Columns = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.made.Columns, l.names))))
	}
	return *t.made
}

// reshaping is how a rebuild gets from a table's definition to the one that its rows need.
type reshaping struct {
	live *database.Definition
	// replaces says that a new table takes its place.
	replaces bool
	// retyped has the columns that cannot hold the rows' values, and stale those that the job no longer writes.
	retyped, stale []string
	// staleKeys has the names of the unique keys that the sink made, and that the rows no longer have.
	staleKeys []string
}

// planReshape fails if the table would lose something of its own.
func (s *sink) planReshape(ctx context.Context, db *database.DB, q database.Querier, t *target, live *database.Definition) (*reshaping, error) {
	r := &reshaping{live: live}
	if t.keep {
		_, err := newLayout(db, t, live)
		return r, err
	}
	belongings, err := db.Belongings(ctx, q, t.id)
	if err != nil {
		return nil, err
	}
	var own []string
	for _, b := range belongings {
		own = append(own, b.Name)
	}
	for _, key := range slices.Concat(t.rules.Incoming, t.rules.Outgoing) {
		own = append(own, describeKey(key))
	}
	if t.rules.TriggersHidden && (t.made == nil || !t.made.Created) {
		own = append(own, "any triggers, which the user lacks the privilege TRIGGER to list")
	}
	differs := r.compareColumns(db, t)
	ownKeys, rekeyed := r.compareKeys(db, t)
	ownColumns, unknown := r.findStale(db, t, belongings, s.setup.Options.Bool("allow_destructive_changes"))
	own = slices.Compact(slices.Concat(own, ownKeys, ownColumns))

	needsNew := rekeyed || slices.ContainsFunc(r.staleKeys, func(name string) bool { return db.DropUniqueKey(t.id, name) == "" })
	switch {
	case len(unknown) > 0 && !rekeyed:
		return nil, fmt.Errorf("table %s has a column %q that the rows lack, and the job has no record of writing it; "+
			"set allow_destructive_changes to drop it, or schema_save_mode %s to keep it", t.id, unknown[0], ignoreSchema)
	case len(own) == 0 && !s.rebuilding: // once the shadow is made, it is too late
		// The types and collations of a table that the sink did not make are its own too.
		r.replaces = needsNew || len(r.retyped) > 0 || t.isCreated() && (differs || len(r.stale) > 0 || len(r.staleKeys) > 0)
		return r, nil
	case needsNew:
		return nil, fmt.Errorf("table %s has other keys than the rows, and a new table would lose %s; "+
			"alter its keys, or set schema_save_mode %s", t.id, strings.Join(own, ", "), recreateSchema)
	}
	for _, name := range r.retyped {
		if holder, err := db.TypeHolder(ctx, q, t.id, name); err != nil {
			return nil, err
		} else if holder != "" {
			return nil, fmt.Errorf("the rows need another type in column %q of table %s, but %s uses it; "+
				"drop that, and create it again after the rebuild", name, t.id, holder)
		}
	}
	return r, r.checkStaleUnused(t, belongings)
}

// compareColumns reports whether the rows' columns are not just as the sink would make them.
func (r *reshaping) compareColumns(db *database.DB, t *target) (differs bool) {
	for _, c := range t.table.Columns {
		i := find(db, r.live.Table, c.Name)
		if i < 0 {
			differs = true
			continue
		}
		column := r.live.Columns[i]
		same := isOurs(db, t.table, column, c)
		// Many types of PostgreSQL are read as strings, and only their names tell them apart.
		isOtherString := db.Dialect() == database.PostgreSQL && c.Type.Kind == catalog.String && c.Length == 0
		differs = differs || !same && (isOtherString || !sameType(column, c)) || column.NotNull != c.NotNull
		if !same && (!holds(db, column, c) || t.isCreated() && (!fitsAll(column, c) || isOtherString && isSpecialString(column))) {
			r.retyped = append(r.retyped, column.Name)
		}
	}
	return differs
}

// isSpecialString reports whether a column of PostgreSQL is read as a string, but does not take just any.
func isSpecialString(c catalog.Column) bool {
	return c.Type.Kind == catalog.String && c.Length == 0 && c.SourceType != "text" && c.SourceType != "character varying"
}

func sameType(a, b catalog.Column) bool { return a.Type.Equal(b.Type) && a.Length == b.Length }

func (t *target) isCreated() bool { return t.made != nil && t.made.Created }

// compareKeys returns the table's own unique keys, and reports whether its primary key stands in the rows' way.
func (r *reshaping) compareKeys(db *database.DB, t *target) (own []string, rekeyed bool) {
	among := func(keys [][]string, key []string) bool {
		return slices.ContainsFunc(keys, func(other []string) bool { return plugin.SameItems(foldNames(db, key), foldNames(db, other)) })
	}
	for _, c := range r.live.Constraints {
		switch {
		case c.Kind != catalog.UniqueKey || among(database.Keys(t.table), c.Columns):
		case t.isCreated() && among(t.made.Unique, c.Columns):
			r.staleKeys = append(r.staleKeys, c.Name)
		default:
			own = append(own, "unique index "+c.Name)
		}
	}
	primary := r.live.PrimaryKey.Columns
	if t.isCreated() || len(primary) > 0 && t.key != nil && !among(database.Keys(r.live.Table), t.table.PrimaryKey.Columns) {
		rekeyed = !among([][]string{primary}, t.table.PrimaryKey.Columns)
	}
	return own, rekeyed
}

// findStale sorts the columns that the rows lack: the job's old ones, the table's own, and those that could be either.
func (r *reshaping) findStale(db *database.DB, t *target, belongings []database.Belonging, destroy bool) (own, unknown []string) {
	for _, c := range r.live.Columns {
		fillsItself := r.live.Generated[c.Name] || slices.ContainsFunc(belongings, func(b database.Belonging) bool { return b.Fills == c.Name })
		switch {
		case find(db, t.table, c.Name) >= 0:
		case t.made != nil && slices.Contains(t.made.Columns, c.Name):
			r.stale = append(r.stale, c.Name)
		case t.made != nil || fillsItself:
			own = append(own, "column "+c.Name)
		case destroy:
			r.stale = append(r.stale, c.Name)
		default:
			unknown = append(unknown, c.Name)
		}
	}
	return own, unknown
}

func (r *reshaping) checkStaleUnused(t *target, belongings []database.Belonging) error {
	for _, name := range r.stale {
		var users []string
		for _, b := range belongings {
			if b.Uses(name) && b.Fills != name {
				users = append(users, b.Name)
			}
		}
		for _, key := range t.rules.Incoming {
			if slices.Contains(key.Referenced, name) {
				users = append(users, describeKey(key))
			}
		}
		for _, key := range t.rules.Outgoing {
			if slices.Contains(key.Columns, name) {
				users = append(users, describeKey(key))
			}
		}
		if users != nil {
			return fmt.Errorf("the rows no longer have column %q of table %s, but %s needs it; drop that first, "+
				"or set schema_save_mode %s to keep the column with its old values", name, t.id, users[0], ignoreSchema)
		}
	}
	return nil
}

// createShadow words a shadow with the types of the columns that stay, so that each value is checked against its own.
func (r *reshaping) createShadow(db *database.DB, shadow *catalog.Table) []string {
	var lines, typeNames []string
	for _, c := range shadow.Columns {
		typeName, isKey := db.TypeName(shadow, c), slices.Contains(shadow.PrimaryKey.Columns, c.Name)
		// A key of MySQL needs a length, and a collation that tells all values apart.
		needsOwnType := isKey && db.Dialect() == database.MySQL && strings.HasPrefix(typeName, "var")
		if i := find(db, r.live.Table, c.Name); i >= 0 && !needsOwnType && !slices.Contains(r.retyped, r.live.Columns[i].Name) {
			typeName = r.live.Columns[i].SourceType
		}
		if typeName == "ANY" { // which only in a STRICT table of SQLite leaves values as they are
			typeName = ""
		}
		lines, typeNames = append(lines, db.Quote(c.Name)+" "+typeName), append(typeNames, typeName)
	}
	if key := shadow.PrimaryKey.Columns; len(key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+db.QuoteAll(key)+")")
	}
	statement := "CREATE TABLE " + db.QuoteTable(shadow.ID) + " (\n  " + strings.Join(lines, ",\n  ") + "\n)"
	if db.Dialect() == database.MySQL {
		statement += " ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"
	}
	return db.AllowWide(typeNames, statement)
}

// reshape makes a table able to take its shadow's rows. It removes no value, since on MySQL it cannot be rolled back.
func (s *sink) reshape(ctx context.Context, t *target) error {
	db := s.session.DB
	live, err := s.session.define(ctx, t.id)
	if err != nil {
		return err
	}
	rules, err := db.Rules(ctx, s.session.conn, t.id)
	if err != nil {
		return err
	}
	actual := &target{id: t.id, into: t.id, table: t.table, key: t.key, mode: t.mode, keep: t.keep, made: t.made, rules: rules[0]}
	r, err := s.planReshape(ctx, db, s.session.conn, actual, live)
	if err != nil || t.keep {
		return err
	}
	for _, name := range r.staleKeys {
		if err := s.session.run(ctx, db.DropUniqueKey(t.id, name)); err != nil {
			return err
		}
	}
	if t.isCreated() {
		t.made.Unique = slices.DeleteFunc(t.made.Unique, func(key []string) bool {
			return !slices.ContainsFunc(database.Keys(t.table), func(other []string) bool { return plugin.SameItems(key, other) })
		})
	}
	t.stale = r.stale
	to := live.Clone()
	for i := range to.Columns {
		if err := r.reshapeColumn(ctx, t, &to.Columns[i]); err != nil {
			return err
		}
	}
	for _, c := range t.table.Columns {
		if find(db, live.Table, c.Name) < 0 {
			to.Columns = append(to.Columns, c)
		}
	}
	return s.alterTo(ctx, t, live.Table, to)
}

func (r *reshaping) reshapeColumn(ctx context.Context, t *target, column *catalog.Column) error {
	i := find(t.session.DB, t.table, column.Name)
	if i < 0 {
		column.NotNull = column.NotNull && !slices.Contains(r.stale, column.Name)
		return nil
	}
	c := t.table.Columns[i]
	if column.NotNull && !c.NotNull {
		// A NOT NULL that is the table's own stays for as long as the rows allow it.
		hasNull, err := t.session.hasRows(ctx, t.name()+" WHERE "+t.session.Quote(c.Name)+" IS NULL")
		if err != nil {
			return err
		}
		column.NotNull = !hasNull && !t.isCreated()
	}
	if !slices.Contains(r.retyped, column.Name) {
		return nil
	}
	db := t.session.DB
	if db.Dialect() == database.PostgreSQL && isSpecialString(*column) && c.Type.Kind == catalog.String && c.Length == 0 {
		// As strings the two types are the same, so no difference of columns would show this change.
		return t.session.run(ctx, fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %[2]s::text::%[3]s",
			db.QuoteTable(t.id), db.Quote(column.Name), db.TypeName(t.table, c)))
	}
	c.Name, c.NotNull = column.Name, column.NotNull
	*column = c
	return nil
}

// dropStale drops the columns that the job no longer writes, since their values would outlive the rebuild.
func (s *sink) dropStale(ctx context.Context, t *target) error {
	if len(t.stale) == 0 {
		return nil
	}
	live, err := s.session.define(ctx, t.id)
	if err != nil {
		return err
	}
	isStale := func(name string) bool { return slices.Contains(t.stale, name) }
	to := live.Clone()
	to.Columns = slices.DeleteFunc(to.Columns, func(c catalog.Column) bool { return isStale(c.Name) })
	if t.made != nil {
		t.made.Columns = slices.DeleteFunc(t.made.Columns, isStale)
	}
	t.stale = nil
	return s.alterTo(ctx, t, live.Table, to)
}

func (s *sink) alterTo(ctx context.Context, t *target, from, to *catalog.Table) error {
	return s.alter(ctx, &target{id: t.id, into: t.id, table: from, session: t.session}, to, catalog.Compare(from, to, nil))
}
