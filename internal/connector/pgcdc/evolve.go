package pgcdc

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
)

// number finds which columns a Relation message names. The message has no numbers, and the
// catalog may be ahead of it. But columns keep their order, and one that exists now has existed since
// it was added. So the message has all of the layout's that are not dropped, any of those that are, and the
// first few of the new ones. Of the choices that this leaves, the one whose names and types agree best is taken.
func (l *layout) number(sent []*pglogrepl.RelationMessageColumn, r *relation) (attributes []attribute, ok bool) {
	candidates := slices.DeleteFunc(slices.Clone(r.Attributes), func(a attribute) bool {
		return l.index(a.Num) < 0 && (a.Generated || a.Dropped && a.Num <= l.Last)
	})
	// best[i, j] is the best agreement of the candidates from i on with the message's columns from j on.
	const impossible = math.MinInt32
	best := map[[2]int]int{}
	var score func(i, j int) int
	taking := func(i, j int) int {
		if j == len(sent) {
			return impossible
		}
		return l.agreement(candidates[i], sent[j]) + score(i+1, j+1)
	}
	score = func(i, j int) int {
		if i == len(candidates) && j == len(sent) {
			return 0
		} else if i == len(candidates) {
			return impossible
		}
		n, known := best[[2]int{i, j}]
		if !known {
			n = taking(i, j)
			notYetAdded := j == len(sent) && l.index(candidates[i].Num) < 0
			if candidates[i].Dropped || notYetAdded {
				n = max(n, score(i+1, j))
			}
			best[[2]int{i, j}] = n
		}
		return n
	}
	if score(0, 0) < 0 {
		return nil, false
	}
	for i, a := range candidates {
		j := len(attributes)
		if taking(i, j) != score(i, j) {
			continue
		}
		a.Name, a.Type, a.Mod = sent[j].Name, sent[j].DataType, sent[j].TypeModifier
		a.NotNull = a.NotNull || a.Dropped // dropping it cleared that, and is no reason to change it
		attributes = append(attributes, a)
	}
	return attributes, true
}

// agreement is higher the likelier it is that a message's column is this one. A name counts for more than a type.
func (l *layout) agreement(a attribute, c *pglogrepl.RelationMessageColumn) (n int) {
	was := l.index(a.Num)
	if a.Name == c.Name || was >= 0 && l.table.Columns[was].Name == c.Name {
		n += 2
	}
	if a.Type == c.DataType || was >= 0 && l.Columns[was].Type == c.DataType {
		n++
	}
	return n
}

// evolve returns the layout with other columns, or says why its rows cannot be followed there.
func (s *source) evolve(ctx context.Context, l *layout, attributes []attribute, r *relation) (*layout, error) {
	if enabled := s.setup.Options.Get("schema-changes.enabled"); enabled == false {
		return nil, fmt.Errorf("the columns of table %s have changed; to pass that on, set schema-changes.enabled to true", r)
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

// respells reports whether a change of type keeps the stored bytes, and so rewrites nothing, but gives some values another text.
func respells(from, to uint32) bool {
	switch [2]uint32{from, to} {
	case [2]uint32{pgtype.CIDROID, pgtype.InetOID}, [2]uint32{pgtype.Int4OID, pgtype.OIDOID}, [2]uint32{pgtype.OIDOID, pgtype.Int4OID}:
		return true
	}
	return false
}

func (l *layout) errReadded(name string) error {
	return l.gap(CauseColumn, "column %q was dropped and added again", name)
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
	if was >= 0 && respells(l.Columns[was].Type, a.Type) {
		return c, l.gap(CauseColumn, "column %q has a new type that shows its values differently, and PostgreSQL did not send them", a.Name)
	}
	if was >= 0 {
		return c, nil // check has found that the values are as they were
	}
	if i := l.table.Index(a.Name); i >= 0 && !slices.ContainsFunc(r.sent(), func(b attribute) bool { return b.Num == l.Columns[i].Num }) {
		return c, l.errReadded(a.Name)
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
