package sqleval

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Indexed returns a scope that finds a column without a search, for a caller
// that names many. Its Table must then stay as it is.
func (s Scope) Indexed() Scope {
	if s.Table != nil {
		s.positions = s.Table.Positions()
	}
	return s
}

// position is Table.Index.
func (s Scope) position(name string) int {
	if s.positions == nil {
		return s.Table.Index(name)
	}
	if i, ok := s.positions[name]; ok {
		return i
	}
	return -1
}

// Column returns the position of the column that e is, with or without a
// qualifier, or -1 if e is anything else.
func (s Scope) Column(e sqlsyntax.Expr) int {
	if c, ok := e.(*sqlsyntax.Column); ok {
		if i, fields, err := s.resolve(c.Path); err == nil && len(fields) == 0 {
			return i
		}
	}
	return -1
}

// resolve splits a path into a column and the fields within it. Its first part
// is a column if it can be, and otherwise a qualifier.
func (s Scope) resolve(path sqlsyntax.Path) (int, sqlsyntax.Path, error) {
	if s.Table == nil {
		return 0, nil, sqlsyntax.Errorf(path, "there is no column %q here; text goes in single quotes", path.String())
	}
	position, at := s.find(path)
	if position < 0 {
		return 0, nil, sqlsyntax.Errorf(path[at], "%w", suggest.Unknown("column", path[at].Text, s.Table.Names()))
	}
	return position, path[at+1:], nil
}

// find returns the position of a path's column, or -1, and which part of the path names it.
func (s Scope) find(path sqlsyntax.Path) (position, at int) {
	first := s.position(path[0].Text)
	if len(path) == 1 {
		return first, 0
	}
	isTable := path[0].Text == s.Name
	qualifies := first < 0 && s.isQualifier(path[0]) || isTable && !hasField(s.Table.Columns[first].Type, path[1].Text)
	if second := s.position(path[1].Text); qualifies && second >= 0 {
		return second, 1
	}
	if first < 0 && isTable {
		return -1, 1
	}
	return first, 0
}

// isQualifier reports whether a name is the table's or a view's. Any other may be a
// misspelled STRUCT, whose field must not be mistaken for a column of the same name.
func (s Scope) isQualifier(name sqlsyntax.Name) bool {
	matches := func(known string) bool { return strings.EqualFold(known, name.Text) }
	return s.Name == "" || matches(s.Name) || matches(s.Table.ID.Name) || slices.ContainsFunc(s.viewNames, matches)
}

// unknownColumns returns an error with every name in exprs that is no column, or nil.
func (s Scope) unknownColumns(exprs []sqlsyntax.Expr) error {
	if s.Table == nil {
		return nil
	}
	var names []string
	var first sqlsyntax.Node
	for _, e := range exprs {
		sqlsyntax.Walk(e, func(e sqlsyntax.Expr) bool {
			c, ok := e.(*sqlsyntax.Column)
			if !ok {
				return true
			}
			if position, at := s.find(c.Path); position < 0 {
				if names = append(names, c.Path[at].Text); first == nil {
					first = c.Path[at]
				}
			}
			return false
		})
	}
	if names == nil {
		return nil
	}
	return sqlsyntax.Errorf(first, "%w", suggest.UnknownAll("column", names, s.Table.Names()))
}

func hasField(t catalog.Type, name string) bool {
	return t.Kind == catalog.Map || t.Kind == catalog.Struct && slices.Contains(fieldNames(t), name)
}

func fieldNames(t catalog.Type) []string {
	names := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		names[i] = f.Name
	}
	return names
}

func (c *compiler) path(path sqlsyntax.Path) *node {
	position, fields, err := c.resolve(path)
	if err != nil {
		c.err = err
		return c.null(catalog.Type{})
	}
	c.program.Reads = append(c.program.Reads, position)
	x := c.volatile(c.Table.Columns[position].Type, func(n *node, sel []int32) {
		n.loadAll(n.m.input[position], n.m.base, sel)
	})
	for _, name := range fields {
		x = c.field(x, name)
	}
	return x
}

func (c *compiler) field(x *node, name sqlsyntax.Name) *node {
	switch {
	case x.typ.Kind == catalog.Map && x.typ.Fields[0].Type.Kind == catalog.String:
		return c.mapValue(x, c.text(name.Text))
	case x.typ.Kind != catalog.Struct:
		return c.fail(name, "%s has no field %q", typeName(x.typ), name.Text)
	}
	k := slices.Index(fieldNames(x.typ), name.Text)
	if k < 0 {
		return c.fail(name, "%w", suggest.Unknown("field", name.Text, fieldNames(x.typ)))
	}
	return c.strict(x.typ.Fields[k].Type, []*node{x}, func(n *node, sel []int32) {
		for _, i := range sel {
			n.load(i, x.refs[i].vec.Children[k], x.refs[i].at)
		}
	})
}

func (c *compiler) index(x, key *node) *node {
	switch {
	case x.typ.Kind == catalog.Map:
		return c.mapValue(x, key)
	case x.typ.Kind == catalog.Struct && key.constant && key.typ.Kind == catalog.String:
		return c.field(x, sqlsyntax.Name{Span: key.at.Place(), Text: key.strs[0]})
	case x.typ.Kind != catalog.Array:
		return c.fail(x.at, "[] needs an ARRAY or a MAP, not %s", typeName(x.typ))
	}
	key = c.expect(key, 'i', "an array's index")
	return c.strict(x.typ.Fields[0].Type, []*node{x, key}, func(n *node, sel []int32) {
		for _, i := range sel {
			r := x.refs[i]
			if start, end := r.vec.Range(r.at); uint64(key.ints[i]) < uint64(end-start) {
				n.load(i, r.vec.Children[0], start+int(key.ints[i]))
			} else {
				n.setNull(i)
			}
		}
	})
}

func (c *compiler) mapValue(x, key *node) *node {
	candidate := newColumn(x.typ.Fields[0].Type)
	if key = c.typed(key, candidate.typ); candidate.typ.Kind.IsTemporal() {
		key = c.cast(key, candidate.typ)
	}
	compare := comparator(candidate, key.column)
	if compare == nil {
		return c.fail(key.at, "the map's keys are %s, not %s", candidate.typ, key.typ)
	}
	return c.eachRow(x.typ.Fields[1].Type, []*node{x, key}, func(n *node, i int32) error {
		r := x.refs[i]
		for at, end := r.vec.Range(r.at); at < end; at++ {
			if candidate.load(0, r.vec.Children[0], at); compare(0, i) == equal {
				n.load(i, r.vec.Children[1], at)
				return nil
			}
		}
		n.setNull(i)
		return nil
	})
}

func typeName(t catalog.Type) string {
	if t.Kind == 0 {
		return "NULL"
	}
	return shorten(t.String(), 200)
}
