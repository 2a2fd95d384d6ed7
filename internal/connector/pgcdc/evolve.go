package pgcdc

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
)

// number finds which columns a Relation message names. The message has no
// numbers, and the catalog may be ahead of it. But columns keep their order, and
// one that exists now has existed since it was added. So the only doubt is about
// those dropped by now, and their names settle it.
func (l *layout) number(sent []*pglogrepl.RelationMessageColumn, r *relation) (attributes []attribute, ok bool) {
	candidates := slices.DeleteFunc(slices.Clone(r.Attributes), func(a attribute) bool {
		return l.index(a.Num) < 0 && (a.Generated || a.Dropped && a.Num <= l.Last)
	})
	called := func(a attribute, name string) bool {
		i := l.index(a.Num)
		return a.Name == name || i >= 0 && l.table.Columns[i].Name == name
	}
	for n, a := range candidates {
		was, left := l.index(a.Num), sent[len(attributes):]
		if len(left) == 0 {
			if was >= 0 && !a.Dropped {
				return nil, false
			}
			continue
		}
		c, later := left[0], candidates[n+1:]
		if a.Dropped {
			owed := 0
			for _, b := range later {
				if !b.Dropped && l.index(b.Num) >= 0 {
					owed++
				}
			}
			same := was >= 0 && called(a, c.Name) && l.Columns[was].Type == c.DataType
			if len(left) <= owed || !same && slices.ContainsFunc(later, func(b attribute) bool { return called(b, c.Name) }) {
				continue
			}
			a.NotNull = true // dropping it cleared that, and is no reason to change it
		}
		a.Name, a.Type, a.Mod = c.Name, c.DataType, c.TypeModifier
		attributes = append(attributes, a)
	}
	return attributes, len(attributes) == len(sent)
}

// evolve returns the layout with other columns, or says why its rows cannot be followed there.
func (s *source) evolve(ctx context.Context, l *layout, attributes []attribute, r *relation) (*layout, error) {
	described, err := s.describe(ctx, r)
	if err != nil {
		return nil, err
	}
	next := *l
	next.Columns = nil
	var columns []catalog.Column
	renames := map[string]string{}
	for _, a := range attributes {
		c, err := s.evolveColumn(ctx, l, a, r, described)
		if err != nil {
			return nil, fmt.Errorf("table %s: column %q: %w", l.named(), a.Name, err)
		}
		numbered := columnOf(a)
		if was := l.index(a.Num); was >= 0 && l.table.Columns[was].Name != a.Name {
			renames[a.Name] = l.table.Columns[was].Name
		} else if was >= 0 && l.Columns[was].Type == a.Type && l.Columns[was].Mod == a.Mod {
			numbered = l.Columns[was] // so that a later look at the catalog still sees if it was altered
		}
		next.Columns, next.Last, columns = append(next.Columns, numbered), max(next.Last, a.Num), append(columns, c)
	}
	return &next, next.setTable(l.table, columns, renames)
}

func (s *source) evolveColumn(ctx context.Context, l *layout, a attribute, r *relation, described *catalog.Table) (c catalog.Column, err error) {
	was := l.index(a.Num)
	if was >= 0 && l.Columns[was].Type == a.Type && l.Columns[was].Mod == a.Mod {
		c = l.table.Columns[was]
		c.Name, c.NotNull = a.Name, c.NotNull && a.NotNull
		return c, nil
	}
	now := r.Attributes[slices.IndexFunc(r.Attributes, func(b attribute) bool { return b.Num == a.Num })]
	if i := described.Index(now.Name); i >= 0 && now.Type == a.Type && now.Mod == a.Mod {
		c = described.Columns[i]
	} else if c.Type, err = database.PostgresType(ctx, s.conn, a.Type, a.Mod); err != nil {
		return c, err
	}
	c.Name, c.NotNull, c.Default = a.Name, was >= 0 && l.table.Columns[was].NotNull && a.NotNull, nil
	if was >= 0 {
		return c, s.checkRetyped(l, r, l.table.Columns[was], c)
	}
	if i := l.table.Index(a.Name); i >= 0 && !slices.ContainsFunc(r.sent(), func(b attribute) bool { return b.Num == l.Columns[i].Num }) {
		return c, needsRebuild("it was dropped and added again")
	}
	c.Default, err = s.heldByOldRows(ctx, l, r, now, c.Type)
	return c, err
}

// checkRetyped allows a change of type that left the values as they were.
func (s *source) checkRetyped(l *layout, r *relation, from, to catalog.Column) error {
	exact := func(t catalog.Type) bool { return t.Kind.IsInteger() || t.Kind == catalog.Decimal }
	switch {
	case !l.rewritten(r):
		return nil
	case to.Type.Holds(from.Type) && (exact(from.Type) && exact(to.Type) || from.Type.Equal(to.Type) && l.Truncated):
		s.setup.Warn(fmt.Errorf("table %s: column %q was widened to %s; if a USING clause also changed its values, run with --rebuild",
			l.named(), to.Name, to.SourceType))
		return nil
	}
	return needsRebuild("its type was changed, and PostgreSQL rewrote its values without sending them")
}

// heldByOldRows returns what an added column holds in the rows that were there, for which no change is sent.
func (s *source) heldByOldRows(ctx context.Context, l *layout, r *relation, a attribute, t catalog.Type) (*string, error) {
	switch {
	case a.Dropped:
		return nil, nil
	case a.Missing != nil:
		v := abi.NewVector(t, 1)
		if err := database.ParsePostgres(v, []byte(*a.Missing)); err != nil {
			return nil, fmt.Errorf("its default: %w", err)
		}
		return new(string(text.Append(nil, v, 0))), nil
	case a.Num > l.Last && (!l.rewritten(r) || l.Truncated && !a.Filled):
		return nil, nil
	}
	var filled bool
	err := s.conn.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE num_nonnulls(%s) > 0)", r.rows(), quote(a.Name))).Scan(&filled)
	if err == nil && filled {
		err = needsRebuild("it was added with values that PostgreSQL did not send, as with a volatile default")
	}
	return nil, err
}

// warnUnsent tells of what may have changed rows without a trace in the stream.
func (s *source) warnUnsent(l *layout, r *relation) {
	warn := func(what string) {
		s.setup.Warn(fmt.Errorf("table %s: %s, for which PostgreSQL sends no changes; if rows changed, run with --rebuild", l.named(), what))
	}
	files, rewritten := r.files(), l.rewritten(r) && !l.Truncated
	for oid := range l.Files {
		if _, ok := files[oid]; !ok {
			warn("a partition was detached or dropped")
		}
	}
	for _, a := range r.sent() {
		if i := l.index(a.Num); rewritten && i >= 0 && l.Columns[i].Version != a.Version {
			warn(fmt.Sprintf("column %q was altered and the table rewritten", a.Name))
			return
		}
	}
	if rewritten && r.partitioned() {
		warn("a partition was truncated or rewritten")
	}
}
