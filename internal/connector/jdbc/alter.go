package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

const optIn = "set allow_destructive_changes, or refill the table with `run --rebuild`"

// alter gives a target's table the columns of to.
func (s *sink) alter(ctx context.Context, t *target, to *catalog.Table, d catalog.Diff) (err error) {
	a := &alteration{sink: s, to: to, destroy: s.setup.Options.Bool("allow_destructive_changes") || s.rebuilding && !t.keep}
	a.refilling = s.rebuilding && t.into == t.id
	changes := catalog.Diff{From: t.table, To: to, Sources: d.Sources}.Changes()
	if err := a.checkReuse(changes); err != nil {
		return err
	}
	for _, step := range []func(context.Context, catalog.Change) error{a.drop, a.moveAside, a.rename, a.add, a.retype, a.allowNull} {
		for _, c := range changes {
			if a.live == nil {
				if a.live, err = s.session.define(ctx, t.into); err != nil {
					return err
				}
			}
			if err := step(ctx, c); err != nil {
				return fmt.Errorf("%s: %w", c, err)
			}
		}
	}
	return nil
}

// alteration takes one table through one schema change.
type alteration struct {
	*sink
	to      *catalog.Table
	destroy bool
	// refilling says that a rebuild is about to replace the table's values.
	refilling bool
	// live is the table as it is, or nil after a statement has changed it.
	live *database.Definition
	// aside has the passing names of columns whose own go to others.
	aside map[string]string
}

func (a *alteration) column(name string) *catalog.Column {
	if i := find(a.session.DB, a.live.Table, name); i >= 0 {
		return &a.live.Columns[i]
	}
	return nil
}

func (a *alteration) run(ctx context.Context, statements ...string) error {
	a.live = nil
	return a.session.run(ctx, statements...)
}

func (a *alteration) alter(ctx context.Context, format string, names ...any) error {
	for i, name := range names {
		names[i] = a.session.Quote(name.(string))
	}
	return a.run(ctx, a.session.Alter(a.live, fmt.Sprintf(format, names...))...)
}

func isRename(c catalog.Change) bool { return c.Old != nil && c.New != nil && c.Old.Name != c.New.Name }

// checkReuse looks for names that pass from one column to another.
func (a *alteration) checkReuse(changes []catalog.Change) error {
	a.aside = map[string]string{}
	for i, c := range changes {
		if c.Old == nil || c.New != nil && !isRename(c) || a.to.Index(c.Old.Name) < 0 {
			continue
		}
		switch {
		case a.session.Dialect() == database.MySQL && !a.rebuilding: // after a crash, nothing would tell which column has the name
			return fmt.Errorf("the name %q passes to another column; refill the table with `run --rebuild`", c.Old.Name)
		case c.New == nil && !a.destroy:
			return fmt.Errorf("column %q is dropped, and another takes its name; %s", c.Old.Name, optIn)
		}
		a.aside[c.Old.Name] = fmt.Sprint("millrace_renamed_", i)
	}
	return nil
}

func (a *alteration) drop(ctx context.Context, c catalog.Change) error {
	if c.New != nil || a.column(c.Old.Name) == nil {
		return nil
	}
	if a.destroy {
		return a.alter(ctx, "DROP COLUMN %s", c.Old.Name)
	}
	a.setup.Warn(fmt.Errorf("table %s: column %q was dropped upstream, and stays here with no new values; allow_destructive_changes would drop it", a.to.ID, c.Old.Name))
	return a.dropNotNull(ctx, a.column(c.Old.Name))
}

func (a *alteration) moveAside(ctx context.Context, c catalog.Change) error {
	if !isRename(c) || a.aside[c.Old.Name] == "" {
		return nil
	}
	return a.alter(ctx, "RENAME COLUMN %s TO %s", c.Old.Name, a.aside[c.Old.Name])
}

func (a *alteration) rename(ctx context.Context, c catalog.Change) error {
	if !isRename(c) {
		return nil
	}
	name := c.Old.Name
	if aside := a.aside[name]; aside != "" {
		name = aside
	}
	switch old, taken := a.column(name), a.column(c.New.Name); {
	case old == nil:
		return nil
	case taken != nil && taken != old:
		return errors.New("the table has a column of that name already; drop it, or refill the table with `run --rebuild`")
	}
	return a.alter(ctx, "RENAME COLUMN %s TO %s", name, c.New.Name)
}

func (a *alteration) add(ctx context.Context, c catalog.Change) error {
	if c.Old != nil {
		return nil
	}
	db := a.session.DB
	live := a.column(c.New.Name)
	if live == nil {
		statements, err := db.AddColumn(a.live, a.to, *c.New)
		if err != nil {
			return err
		}
		return a.run(ctx, statements...)
	}
	// It was added before a crash, or it stayed after a drop and has the values of that time.
	fresh, err := db.HoldsOnlyDefault(ctx, a.session.conn, a.live, *live, *c.New)
	if err != nil {
		return err
	}
	name, value := db.Quote(c.New.Name), db.DefaultLiteral(*c.New)
	update := "UPDATE " + db.QuoteTable(a.live.ID) + " SET " + name + " = " + value
	switch {
	case !fresh && !a.destroy:
		return errors.New("the table has a column of that name already, with other values; " + optIn)
	case !fresh:
		return a.session.run(ctx, update)
	case value == "NULL":
		return nil
	}
	return a.session.run(ctx, update+" WHERE "+name+" IS NULL")
}

func (a *alteration) retype(ctx context.Context, c catalog.Change) error {
	if c.New == nil || a.column(c.New.Name) == nil {
		return nil
	}
	db, live := a.session.DB, *a.column(c.New.Name)
	typeName := db.TypeName(a.to, *c.New)
	if hasType(live, typeName) || c.Old != nil && db.TypeName(a.to, *c.Old) == typeName {
		return nil
	}
	roomy := holds(db, live, *c.New) && fitsAll(live, *c.New) && !isShortInteger(live, *c.New)
	widens := c.New.Type.Holds(live.Type) && fitsAll(*c.New, live) || c.Old != nil && c.Old.Type.Kind.IsNested() && c.New.Type.Holds(c.Old.Type)
	switch {
	case roomy && (!a.destroy || c.Old == nil || c.New.Type.Holds(c.Old.Type) && fitsAll(*c.New, *c.Old)):
		return nil
	case !widens && !a.destroy:
		return fmt.Errorf("that may lose values of its column, which is %s; %s", live.SourceType, optIn)
	}
	next := "change the column by hand, or refill the table with `run --rebuild`"
	if a.refilling {
		next = "change the column by hand, or set schema_save_mode " + recreateSchema
	}
	// Values that are replaced in the same transaction may be rounded, but MySQL commits an ALTER at once.
	if !widens && (!a.refilling || db.Dialect() == database.MySQL) {
		if err := db.CheckConversion(ctx, a.session.conn, a.live, live, *c.New); err != nil {
			return fmt.Errorf("%w; %s", err, next)
		}
	}
	if holder, err := db.TypeHolder(ctx, a.session.conn, a.live.ID, live.Name); err != nil {
		return err
	} else if holder != "" {
		return fmt.Errorf("%s uses the column; drop that, and create it again once the job has changed the column", holder)
	}
	statements, err := db.ChangeType(ctx, a.session.conn, a.live, a.to, live, *c.New)
	if err != nil {
		return err
	}
	err = a.run(ctx, statements...)
	if database.IsHeldByForeignKey(err) {
		next = "drop the foreign key, make both of its columns " + typeName + ", and add it again"
	}
	if err != nil {
		return fmt.Errorf("%w; %s", err, next)
	}
	return nil
}

// isShortInteger reports whether a column of MySQL is read as c's type, but has only part of its range.
func isShortInteger(column, c catalog.Column) bool {
	short := strings.HasPrefix(column.SourceType, "mediumint") || strings.Contains(column.SourceType, " unsigned")
	return short && c.Type.Kind.IsInteger() && column.Type.Kind == c.Type.Kind && column.SourceType != c.SourceType
}

// fitsAll reports whether a's length and digits of a second are enough for all of b's values.
func fitsAll(a, b catalog.Column) bool {
	if a.Type.Kind.IsTemporal() && a.Type.Kind == b.Type.Kind {
		return database.Digits(a.Type) >= min(database.Digits(b.Type), 6)
	}
	return a.Length == 0 || b.Length > 0 && b.Length <= a.Length
}

func (a *alteration) allowNull(ctx context.Context, c catalog.Change) error {
	if c.New == nil || c.New.NotNull {
		return nil
	}
	return a.dropNotNull(ctx, a.column(c.New.Name))
}

func (a *alteration) dropNotNull(ctx context.Context, c *catalog.Column) error {
	if c == nil || !c.NotNull {
		return nil
	}
	statements, err := a.session.DropNotNull(ctx, a.session.conn, a.live, *c)
	if err != nil {
		return err
	}
	return a.run(ctx, statements...)
}
