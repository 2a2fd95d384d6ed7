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
	if enabled := s.setup.Options.Get("schema-changes.enabled"); enabled == false {
		return nil, fmt.Errorf("the columns of table %s have changed; to pass that on, leave out schema-changes.enabled or set it to true", r)
	}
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
			return nil, err
		}
		if was := l.index(a.Num); was >= 0 && l.table.Columns[was].Name != a.Name {
			renames[a.Name] = l.table.Columns[was].Name
		}
		next.Columns, next.Last, columns = append(next.Columns, columnOf(a)), max(next.Last, a.Num), append(columns, c)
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
		return c, nil // check has found that the values are as they were
	}
	if i := l.table.Index(a.Name); i >= 0 && !slices.ContainsFunc(r.sent(), func(b attribute) bool { return b.Num == l.Columns[i].Num }) {
		return c, l.gap(CauseColumn, "column %q was dropped and added again", a.Name)
	}
	// No change is sent for the rows that were there, so a sink fills them from the default.
	fill := s.baseline.Tables[l.OID].Columns[a.Num].Fill
	if fill == nil {
		return c, nil
	}
	v := abi.NewVector(c.Type, 1)
	if err := database.ParsePostgres(v, []byte(*fill)); err != nil {
		return c, l.gap(CauseColumn, "column %q was added with a default that cannot be read (%v)", a.Name, err)
	}
	c.Default = new(string(text.Append(nil, v, 0)))
	return c, nil
}
