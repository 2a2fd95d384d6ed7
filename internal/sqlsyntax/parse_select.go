package sqlsyntax

import (
	"strconv"
	"strings"
)

func (p *parser) query() *Select {
	start := p.tok.Pos
	p.expect("SELECT")
	s := &Select{Items: list(p, p.item)}
	if p.accept("FROM") {
		s.From = new(p.table())
		if s.Join = p.join(); s.Join != nil && p.tok.in(joinWords) {
			p.fail(p.tok, "only one JOIN is supported")
		}
		if p.tok.is(",") {
			p.fail(p.tok, "a list of tables is not supported; write JOIN ... ON")
		}
	}
	for p.tok.is("LATERAL") {
		if s.Join != nil {
			p.fail(p.tok, "LATERAL VIEW is not supported together with JOIN")
		}
		if len(s.Views) == maxViews {
			p.fail(p.tok, "the query has more than %d LATERAL VIEWs", maxViews)
		}
		s.Views = append(s.Views, p.lateral())
	}
	s.Where = p.where()
	if p.accept("ORDER") {
		p.expect("BY")
		s.OrderBy = list(p, p.order)
	}
	s.Limit, s.Offset = p.rowCount("LIMIT"), p.rowCount("OFFSET")
	if s.Limit == nil {
		s.Limit = p.rowCount("LIMIT")
	}
	s.Span = Span{start, p.end}
	return s
}

func (p *parser) item() Item {
	item := Item{Span: p.tok.Span}
	if p.count(); !p.accept("*") {
		item.Expr = p.expr()
		if c, ok := item.Expr.(*Column); ok && p.accept(".", "*") {
			item.Expr, item.Table = nil, c.Path
		} else {
			item.Alias = p.alias()
		}
	}
	item.End = p.end
	return item
}

func (p *parser) alias() Name {
	switch {
	case p.accept("AS"):
		if t := p.tok; t.kind == stringToken && t.value() != "" {
			return Name{t.Span, p.next().value()}
		}
		return p.name("a name")
	case p.tok.isName() && !p.tok.in(clauseWords):
		return p.name("a name")
	}
	return Name{}
}

func (p *parser) tableName() Path { return p.path("a table's name") }

func (p *parser) table() Table {
	if p.tok.is("(") {
		p.fail(p.tok, "subqueries are not supported")
	}
	return Table{p.tableName(), p.alias()}
}

const joinWords = " JOIN INNER LEFT RIGHT FULL CROSS NATURAL "

func (p *parser) join() *Join {
	if !p.tok.in(joinWords) {
		return nil
	}
	j := &Join{Span: p.tok.Span}
	switch {
	case p.accept("LEFT"):
		j.Left = true
		p.accept("OUTER")
	case !p.accept("INNER") && !p.tok.is("JOIN"):
		p.fail(p.tok, "%s JOIN is not supported", strings.ToUpper(p.tok.text))
	}
	p.expect("JOIN")
	j.End, j.Table = p.end, p.table()
	p.expect("ON")
	j.On = p.expr()
	if j.TailRecovery = p.accept("WITH"); j.TailRecovery {
		if p.expect("TAIL", "RECOVERY"); p.accept("UP") {
			p.expect("TO")
			start := p.tok.Pos
			j.UpTo = p.interval()
			p.done(start, j.UpTo)
		}
	}
	return j
}

const maxViews = 16

func (p *parser) lateral() Lateral {
	view := Lateral{Span: p.tok.Span}
	p.expect("LATERAL", "VIEW")
	view.Outer = p.accept("OUTER")
	p.expect("EXPLODE", "(")
	view.Array = p.expr()
	p.expect(")")
	if p.tok.isName() && !p.tok.in(clauseWords) {
		view.Alias = p.name("a name")
	}
	p.expect("AS")
	view.Column = p.name("a name for the element")
	view.End = p.end
	return view
}

func (p *parser) where() Expr {
	if !p.accept("WHERE") {
		return nil
	}
	return p.expr()
}

func (p *parser) order() Order {
	o := Order{Expr: p.expr()}
	o.Descending = !p.accept("ASC") && p.accept("DESC")
	if p.accept("NULLS") {
		if o.NullsFirst = p.accept("FIRST"); !o.NullsFirst && !p.accept("LAST") {
			p.expected("FIRST or LAST")
		}
	}
	return o
}

func (p *parser) rowCount(keyword string) *Count {
	start := p.tok.Pos
	if !p.accept(keyword) {
		return nil
	}
	n, err := strconv.ParseInt(p.tok.text, 10, 64)
	if err != nil {
		p.expected("a number of rows")
	}
	return &Count{Span{start, p.next().End}, n}
}
