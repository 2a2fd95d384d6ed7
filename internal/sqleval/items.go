package sqleval

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Select returns the scope in which a transform's query is compiled, and its expanded items.
func (s Scope) Select(q *sqlsyntax.Select) (Scope, []sqlsyntax.Item, error) {
	if s.Name = s.Table.ID.Name; q.From != nil {
		s.Name = q.From.Name.Last()
	}
	s, err := s.Explode(q.Views)
	if err != nil {
		return s, nil, err
	}
	s = s.Indexed()
	items, err := s.Expand(q.Items)
	return s, items, err
}

// Expand returns a select list with each * replaced by the columns or the fields that it stands for.
func (s Scope) Expand(items []sqlsyntax.Item) ([]sqlsyntax.Item, error) {
	var expanded []sqlsyntax.Item
	for _, item := range items {
		if item.Expr != nil {
			expanded = append(expanded, item)
			continue
		}
		prefix, names, err := s.star(item)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			expanded = append(expanded, sqlsyntax.Item{Span: item.Span, Expr: sqlsyntax.NewColumn(item, append(prefix, name)...)})
		}
	}
	return expanded, nil
}

// star returns the names that a * stands for, and the path of the STRUCT that has them, if they are fields.
func (s Scope) star(item sqlsyntax.Item) (prefix, names []string, err error) {
	path := item.Table
	switch {
	case s.Table == nil:
		return nil, nil, sqlsyntax.Errorf(item, "* needs a FROM")
	case path == nil || s.isTable(path):
		return nil, s.Table.Names(), nil
	}
	for v := s.view; v != nil; v = v.input.view {
		if strings.EqualFold(v.Alias.Text, path.String()) {
			return nil, []string{v.Column.Text}, nil
		}
	}
	if s.position(path[0].Text) < 0 && !s.isTable(path[:1]) {
		known := s.Table.Names()
		if s.Name != "" {
			known = slices.Insert(known, 0, s.Name)
		}
		return nil, nil, sqlsyntax.Errorf(path, "%w", suggest.Unknown("table or column", path[0].Text, known))
	}
	for _, part := range path {
		prefix = append(prefix, part.Text)
	}
	p, err := s.Compile([]sqlsyntax.Expr{sqlsyntax.NewColumn(path, prefix...)}, nil)
	if err != nil {
		return nil, nil, err
	}
	if t := p.Types[0]; t.Kind != catalog.Struct {
		return nil, nil, sqlsyntax.Errorf(path, "%s.* needs a table or a STRUCT, but %[1]s is %s", path, typeName(t))
	}
	return prefix, fieldNames(p.Types[0]), nil
}

// isTable reports whether a path is the table's name, perhaps after a schema's.
func (s Scope) isTable(path sqlsyntax.Path) bool {
	name := path.Last()
	switch {
	case len(path) == 1 && name == s.Name:
		return true
	case s.position(path[0].Text) >= 0, len(path) > 1 && s.isTable(path[:1]):
		return false
	}
	return strings.EqualFold(name, s.Name) || strings.EqualFold(name, s.Table.ID.Name)
}

// CastKey returns the names of the items that hold the table's key, if some of
// them is a cast. It returns nil if bare columns hold all of it, or if it is lost.
func (s Scope) CastKey(items []sqlsyntax.Item) []string {
	holders := map[int]sqlsyntax.Item{}
	for _, item := range items {
		position := s.source(item.Expr)
		if holder, ok := holders[position]; !ok || s.Column(holder.Expr) < 0 && s.Column(item.Expr) >= 0 {
			holders[position] = item
		}
	}
	var key []string
	anyCast := false
	for _, position := range s.Table.KeyIndexes() {
		holder, ok := holders[position]
		if !ok {
			return nil
		}
		key, anyCast = append(key, holder.Name()), anyCast || s.Column(holder.Expr) < 0
	}
	if !anyCast {
		return nil
	}
	return key
}

// source returns the position of the column that e is, or that e casts without
// giving two values one result. Otherwise it returns -1.
func (s Scope) source(e sqlsyntax.Expr) int {
	var targets []catalog.Type
	for {
		cast, ok := e.(*sqlsyntax.Cast)
		if !ok {
			break
		}
		t, err := cast.Type.Type(s.Types)
		if err != nil {
			return -1
		}
		if cast.Try && !s.alwaysCasts(cast.X, t) {
			return -1
		}
		targets, e = append(targets, t), cast.X
	}
	position := s.Column(e)
	if position < 0 {
		return -1
	}
	from := s.Table.Columns[position].Type
	for _, to := range slices.Backward(targets) {
		if !keepsApart(from, to) {
			return -1
		}
		from = to
	}
	return position
}

// alwaysCasts reports whether e is a column that t holds, so that TRY_CAST makes no NULL of it.
func (s Scope) alwaysCasts(e sqlsyntax.Expr, t catalog.Type) bool {
	position := s.Column(e)
	return position >= 0 && t.Holds(s.Table.Columns[position].Type)
}

// keepsApart reports whether a cast gives different values different results, where it does not fail.
func keepsApart(from, to catalog.Type) bool {
	isExact := func(t catalog.Type) bool { return t.Kind.IsInteger() || t.Kind == catalog.Decimal }
	switch {
	case from.Kind.IsNested():
		return from.Equal(to)
	case isText(to):
		return true
	case isExact(to) && isExact(from):
		return to.Scale >= from.Scale
	case from.Kind == catalog.Boolean:
		return true
	case from.Kind == catalog.Decimal && to.Kind == catalog.Double:
		return from.Precision <= 15
	case from.Kind.IsInteger() && (to.Kind == catalog.Date || to.Kind == catalog.Time):
		return true
	case from.Kind == catalog.Date:
		return hasDate(to) && to.Kind != catalog.TimestampLTZ // a zone may skip a whole day
	case from.Kind.IsTemporal():
		return from.Kind == to.Kind && fractionDigits(to) >= fractionDigits(from)
	}
	return to.Holds(from)
}

func fractionDigits(t catalog.Type) int {
	switch {
	case t.HasPrecision:
		return t.Precision
	case t.Nanos():
		return 9
	}
	return 6
}
