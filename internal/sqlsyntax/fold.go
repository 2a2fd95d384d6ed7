package sqlsyntax

import "strings"

// FoldKeywords puts the keywords, functions and types of a query in upper case, and drops a final semicolon.
// Columns and aliases stay as written, since they name the result's columns. So does text that is no query.
func FoldKeywords(src string) string {
	statement, _ := Parse(src)
	query, ok := statement.(*Select)
	if !ok || query == nil {
		return src
	}
	names := map[int]bool{}
	keep := func(parts ...Name) {
		for _, name := range parts {
			names[name.Pos] = name.Text != "" || names[name.Pos]
		}
	}
	keepWithin := func(e Expr) {
		if e == nil {
			return
		}
		Walk(e, func(e Expr) bool {
			switch e := e.(type) {
			case *Column:
				keep(e.Path...)
			case *Field:
				keep(e.Name)
			}
			return true
		})
	}
	for _, item := range query.Items {
		keep(item.Alias)
		keep(item.Table...)
		keepWithin(item.Expr)
	}
	for _, view := range query.Views {
		keep(view.Alias, view.Column)
		keepWithin(view.Array)
	}
	keepWithin(query.Where)

	var tokens []string
	for t := lex(src, 0); t.kind != endToken && !t.is(";"); t = lex(src, t.End) {
		if t.kind == wordToken && !names[t.Pos] {
			t.text = strings.ToUpper(t.text)
		}
		tokens = append(tokens, t.text)
	}
	return strings.Join(tokens, " ")
}
