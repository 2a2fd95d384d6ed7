package sqlsyntax

import (
	"slices"
	"strconv"
	"strings"
)

// bareFunctions need no brackets.
const bareFunctions = " CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP "

func (p *parser) primary() Expr {
	switch t := p.tok; {
	case t.kind == numberToken:
		return p.number("")
	case t.kind == stringToken:
		return &Literal{Kind: String, Text: p.next().value()}
	case p.accept("NULL"):
		return &Literal{Kind: Null}
	case t.in(" TRUE FALSE "):
		return &Literal{Kind: Boolean, Text: strings.ToLower(p.next().text)}
	case p.accept("CASE"):
		return p.caseExpr()
	case !t.isName():
		p.expected("an expression")
	case t.kind == wordToken:
		if e := p.keywordForm(); e != nil {
			return e
		}
	}
	return &Column{Path: p.path("a name")}
}

// keywordForm reads what starts with a word and is no column, or returns nil.
func (p *parser) keywordForm() Expr {
	t, next := p.tok, p.peek()
	switch kind := prefixKind(t); {
	case kind != Null && next.kind == stringToken:
		p.next()
		return &Literal{Kind: kind, Text: p.next().value()}
	case t.is("INTERVAL") && p.startsInterval(next):
		return p.interval()
	case p.accept("ARRAY", "[", "]"):
		return &Call{Name: t.text}
	case p.accept("ARRAY", "["):
		call := &Call{Name: t.text, Args: list(p, p.expr)}
		p.expect("]")
		return call
	case next.is("("):
		p.expect(t.text, "(")
		e := p.arguments(t)
		if p.expect(")"); p.tok.is("OVER") {
			p.fail(p.tok, "window functions (OVER) are not supported")
		}
		return e
	case t.in(bareFunctions):
		return &Call{Name: p.next().text, Bare: true}
	}
	return nil
}

func prefixKind(t token) LiteralKind {
	if t.is("TIMESTAMPTZ") {
		return TimestampLTZ
	}
	return LiteralKind(max(slices.IndexFunc(prefixes[:], t.is), 0))
}

func (p *parser) number(sign string) Expr {
	t := p.next()
	if measureWord(p.src[t.End:]) > 0 {
		p.fail(t, "this is not a number; a name that starts with a digit goes in backticks")
	}
	if strings.ContainsAny(t.text, ".eE") {
		return &Literal{Kind: Float, Text: sign + t.text}
	}
	return &Literal{Kind: Integer, Text: sign + t.text}
}

func (p *parser) caseExpr() Expr {
	c := &Case{}
	if !p.tok.is("WHEN") {
		c.Operand = p.expr()
	}
	for p.tok.is("WHEN") || c.Whens == nil {
		p.expect("WHEN")
		condition := p.expr()
		p.expect("THEN")
		c.Whens = append(c.Whens, When{condition, p.expr()})
	}
	if p.accept("ELSE") {
		c.Else = p.expr()
	}
	p.expect("END")
	return c
}

// arguments reads what stands between the brackets of a call.
func (p *parser) arguments(name token) Expr {
	call := &Call{Name: name.text}
	switch {
	case name.in(" CAST TRY_CAST "):
		x := p.expr()
		p.expect("AS")
		return &Cast{X: x, Type: p.definition("a type"), Try: name.is("TRY_CAST")}
	case name.is("EXTRACT"):
		unit := Name{p.tok.Span, p.tok.value()}
		if p.tok.kind != wordToken && p.tok.kind != stringToken || unit.Text == "" {
			p.expected("a unit, such as DAY")
		}
		p.next()
		p.expect("FROM")
		return &Extract{Unit: unit, X: p.expr()}
	case p.tok.is(")"):
		return call
	case p.accept("*"):
		call.Star = true
		return call
	case name.is("TRIM"):
		p.trimArguments(call)
	case name.is("POSITION"):
		if call.Args = []Expr{p.binding(concatLevel)}; p.accept("IN") {
			call.Args = append(call.Args, p.expr())
		}
	default:
		call.Args = []Expr{p.expr()}
	}
	for _, word := range []string{"FROM", "FOR"} {
		if name.in(" SUBSTRING SUBSTR ") && (word == "FROM" || len(call.Args) == 2) && p.accept(word) {
			call.Args = append(call.Args, p.expr())
		}
	}
	for p.accept(",") {
		call.Args = append(call.Args, p.expr())
	}
	return call
}

// trimArguments reads [BOTH | LEADING | TRAILING] [characters] FROM s, or a first argument.
func (p *parser) trimArguments(call *Call) {
	if next := p.peek(); p.tok.in(" BOTH LEADING TRAILING ") && (next.kind != symbolToken || next.is("(")) {
		if side := p.next(); side.is("LEADING") {
			call.Name = "LTRIM"
		} else if side.is("TRAILING") {
			call.Name = "RTRIM"
		}
	}
	if !p.tok.is("FROM") {
		call.Args = []Expr{p.expr()}
	}
	if p.accept("FROM") {
		call.Args = append([]Expr{p.expr()}, call.Args...)
	}
}

// IntervalUnit returns a unit of time in the singular and in upper case, or "" if word is none.
func IntervalUnit(word string) string {
	switch unit := strings.TrimSuffix(strings.ToUpper(word), "S"); unit {
	case "YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND", "NANOSECOND":
		return unit
	}
	return ""
}

// startsInterval tells a literal from a column called interval, by what follows that word.
func (p *parser) startsInterval(t token) bool {
	if t.kind == stringToken || t.kind == numberToken || t.is("(") {
		return true
	}
	if t.is("-") {
		t = lex(p.src, t.End)
	}
	return (t.kind == numberToken || t.isName()) && IntervalUnit(lex(p.src, t.End).text) != ""
}

func (p *parser) interval() *Interval {
	p.expect("INTERVAL")
	in := &Interval{}
	if t := p.tok; t.kind == stringToken {
		p.next()
		count, unit, hasUnit := strings.Cut(strings.TrimSpace(t.value()), " ")
		n, err := strconv.ParseInt(count, 10, 64)
		if in.Unit = IntervalUnit(strings.TrimSpace(unit)); err != nil || hasUnit && in.Unit == "" {
			p.fail(t, "an INTERVAL is a whole number and one unit, such as INTERVAL 90 MINUTE")
		}
		in.Count = p.done(t.Pos, &Literal{Kind: Integer, Text: strconv.FormatInt(n, 10)})
	} else {
		in.Count = p.prefixed(signLevel)
	}
	if in.Unit == "" {
		if in.Unit = IntervalUnit(p.tok.text); in.Unit == "" {
			p.expected("a unit, such as DAY")
		}
		p.next()
	}
	return in
}
