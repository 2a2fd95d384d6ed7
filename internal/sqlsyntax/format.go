package sqlsyntax

import "strings"

// Format returns the text of an expression, which parses back to the same meaning.
func Format(e Expr) string {
	var p printer
	p.expr(e, orLevel)
	return p.String()
}

// Display is Format for people: it keeps the author's brackets, and stars out
// the literals in a call that takes a password.
func Display(e Expr) string {
	p := printer{display: true}
	p.expr(e, orLevel)
	return p.String()
}

// Name returns the name of an item's column: the alias, or else the last part
// of a path, or else the expression reprinted.
func (item Item) Name() string {
	if item.Alias.Text != "" {
		return item.Alias.Text
	}
	switch e := item.Expr.(type) {
	case nil:
		return "*"
	case *Column:
		return e.Path.Last()
	case *Field:
		return e.Name.Text
	}
	return Display(item.Expr)
}

// QuoteName puts a name in backticks if an expression needs them.
func QuoteName(name string) string {
	if t := lex(name, 0); t.text == name && t.kind == wordToken && !t.in(reserved+bareFunctions+"INTERVAL ARRAY BOTH LEADING TRAILING ") {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// quoteString returns s as a string literal.
func quoteString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

type printer struct {
	strings.Builder
	display bool
	secret  int // how many calls that take a password are open
}

func (p *printer) write(texts ...string) {
	for _, s := range texts {
		p.WriteString(s)
	}
}

func levelOf(e Expr) int {
	switch e := e.(type) {
	case *Binary:
		return level(e.Op)
	case *Chain:
		return level(e.Op)
	case *Is, *In, *Between, *Like:
		return compareLevel
	case *Unary:
		if e.Op == "NOT" {
			return notLevel
		}
		return signLevel
	case *Literal:
		if e.Kind == Integer || e.Kind == Float { // 1.x would not read as a field
			return signLevel
		}
	}
	return primaryLevel
}

// expr prints e, in brackets if it binds more loosely than least.
func (p *printer) expr(e Expr, least int) {
	if levelOf(e) < least || p.display && e.base().bracketed {
		p.write("(")
		defer p.write(")")
	}
	switch e := e.(type) {
	case *Literal:
		p.literal(e)
	case *Column:
		for i, part := range e.Path {
			p.write(choose(i > 0, ".", ""), QuoteName(part.Text))
		}
	case *Field:
		p.expr(e.X, primaryLevel)
		p.write(".", QuoteName(e.Name.Text))
	case *Index:
		p.expr(e.X, primaryLevel)
		p.clause("[", e.Key, orLevel)
		p.write("]")
	case *Unary:
		// The space keeps two minus signs from starting a comment.
		p.clause(e.Op+choose(e.Op == "NOT" || signed(e.X), " ", ""), e.X, levelOf(e))
	case *Binary:
		p.expr(e.L, level(e.Op))
		p.clause(" "+e.Op+" ", e.R, level(e.Op)+1)
	case *Chain:
		p.list(e.Terms, " "+e.Op+" ", level(e.Op)+1)
	case *Is, *In, *Between, *Like:
		p.predicate(e)
	default:
		p.keywordForm(e)
	}
}

func signed(e Expr) bool {
	if l, ok := e.(*Literal); ok {
		return strings.HasPrefix(l.Text, "-")
	}
	_, ok := e.(*Unary)
	return ok
}

func (p *printer) predicate(e Expr) {
	subject := func(x Expr, not bool) {
		p.expr(x, compareLevel)
		p.write(choose(not, " NOT", ""))
	}
	switch e := e.(type) {
	case *Is:
		subject(e.X, false)
		p.write(" IS ", choose(e.Not, "NOT ", ""), e.What)
	case *In:
		subject(e.X, e.Not)
		p.write(" IN (")
		p.list(e.List, ", ", orLevel)
		p.write(")")
	case *Between:
		subject(e.X, e.Not)
		p.clause(" BETWEEN ", e.Low, concatLevel)
		p.clause(" AND ", e.High, concatLevel)
	case *Like:
		subject(e.X, e.Not)
		p.clause(choose(e.IgnoreCase, " ILIKE ", " LIKE "), e.Pattern, concatLevel)
		p.clause(" ESCAPE ", e.Escape, concatLevel)
	}
}

func (p *printer) keywordForm(e Expr) {
	switch e := e.(type) {
	case *Case:
		p.write("CASE")
		p.clause(" ", e.Operand, orLevel)
		for _, w := range e.Whens {
			p.clause(" WHEN ", w.If, orLevel)
			p.clause(" THEN ", w.Then, orLevel)
		}
		p.clause(" ELSE ", e.Else, orLevel)
		p.write(" END")
	case *Cast:
		p.clause(choose(e.Try, "TRY_CAST(", "CAST("), e.X, orLevel)
		p.write(" AS ", e.Type.Text, ")")
	case *Extract:
		p.clause("EXTRACT("+choose(QuoteName(e.Unit.Text) == e.Unit.Text, e.Unit.Text, quoteString(e.Unit.Text))+" FROM ", e.X, orLevel)
		p.write(")")
	case *Interval:
		if l, ok := e.Count.(*Literal); ok && l.Kind == Integer {
			p.write("INTERVAL ", l.Text)
		} else {
			p.clause("INTERVAL ", e.Count, primaryLevel+1)
		}
		p.write(" ", e.Unit)
	case *Call:
		p.call(e)
	}
}

func (p *printer) call(e *Call) {
	if p.write(e.Name); e.Bare {
		return
	}
	name, least := token{kind: wordToken, text: e.Name}, orLevel
	if p.display && name.in(secretFunctions) {
		p.secret++
		defer func() { p.secret-- }()
	}
	if name.is("POSITION") { // or IN would read as its keyword
		least = concatLevel
	}
	p.write("(", choose(e.Star, "*", ""))
	p.list(e.Args, ", ", least)
	p.write(")")
}

func (p *printer) literal(e *Literal) {
	switch {
	case e.Kind == Null:
		p.write("NULL")
	case e.Kind < String:
		p.write(e.Text)
	case p.secret > 0:
		p.write("'***'")
	default:
		p.write(prefixes[e.Kind], choose(e.Kind > Bytes, " ", ""), quoteString(e.Text))
	}
}

// clause prints a prefix and e, unless e is nil.
func (p *printer) clause(prefix string, e Expr, least int) {
	if e != nil {
		p.write(prefix)
		p.expr(e, least)
	}
}

func (p *printer) list(items []Expr, separator string, least int) {
	for i, e := range items {
		p.clause(choose(i > 0, separator, ""), e, least)
	}
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
