package sqlsyntax

import "strings"

// How tightly operators bind, loosest first.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	compareLevel
	concatLevel
	addLevel
	multiplyLevel
	zoneLevel
	signLevel
	primaryLevel
)

// level returns how tightly an infix operator binds, or 0.
func level(op string) int {
	switch op {
	case "OR":
		return orLevel
	case "AND":
		return andLevel
	case "=", "==", "<>", "!=", "<", "<=", ">", ">=", "IS", "NOT", "IN", "BETWEEN", "LIKE", "ILIKE", "IS DISTINCT FROM", "IS NOT DISTINCT FROM":
		return compareLevel
	case "||":
		return concatLevel
	case "+", "-":
		return addLevel
	case "*", "/", "%":
		return multiplyLevel
	case "AT TIME ZONE":
		return zoneLevel
	}
	return 0
}

// done completes a node that began at start and ends with the last token taken.
func (p *parser) done(start int, e Expr) Expr {
	b := e.base()
	b.Span = Span{start, max(start, p.end)}
	operands(e, func(x *Expr) { b.height = max(b.height, (*x).base().height+1) })
	if p.count(); b.height > MaxHeight {
		p.fail(Span{p.end, p.end}, "the expression chains more than %d operators", MaxHeight)
	}
	return e
}

func (p *parser) expr() Expr { return p.binding(orLevel) }

// binding reads an expression whose operators bind at least as tightly as least.
func (p *parser) binding(least int) Expr {
	start := p.tok.Pos
	x := p.prefixed(least)
	for {
		op := strings.ToUpper(p.tok.text)
		if op == "AT" && p.peek().is("TIME") {
			op = "AT TIME ZONE"
		}
		switch l := level(op); {
		case l < least:
			return x
		case l == orLevel || l == andLevel || l == concatLevel:
			chain := &Chain{Op: op, Terms: []Expr{x}}
			for p.accept(op) {
				chain.Terms = append(chain.Terms, p.binding(l+1))
			}
			x = chain
		case l == compareLevel && p.tok.kind == wordToken:
			x = p.predicate(x)
		default:
			at := p.tok.Span
			if p.expect(strings.Fields(op)...); op == "==" {
				op = "="
			}
			x = &Binary{Op: op, OpAt: at, L: x, R: p.binding(l + 1)}
		}
		p.done(start, x)
	}
}

func (p *parser) predicate(x Expr) Expr {
	at := p.tok.Span
	if p.accept("IS") {
		op, not := "IS DISTINCT FROM", p.accept("NOT")
		if not {
			op = "IS NOT DISTINCT FROM"
		}
		if p.accept("DISTINCT", "FROM") {
			return &Binary{Op: op, OpAt: at, L: x, R: p.binding(concatLevel)}
		}
		if !p.tok.in(" NULL TRUE FALSE ") {
			p.expected("NULL, TRUE, FALSE or DISTINCT FROM")
		}
		return &Is{X: x, Not: not, What: strings.ToUpper(p.next().text)}
	}
	not := p.accept("NOT")
	switch {
	case p.accept("IN"):
		p.descend()
		defer p.ascend()
		return &In{X: x, Not: not, List: bracketedList(p, p.expr)}
	case p.accept("BETWEEN"):
		low := p.binding(concatLevel)
		p.expect("AND")
		return &Between{X: x, Not: not, Low: low, High: p.binding(concatLevel)}
	case !p.tok.in(" LIKE ILIKE "):
		p.expected("IN, BETWEEN or LIKE")
	}
	like := &Like{X: x, Not: not, IgnoreCase: p.next().is("ILIKE")}
	if like.Pattern = p.binding(concatLevel); p.accept("ESCAPE") {
		like.Escape = p.binding(concatLevel)
	}
	return like
}

func (p *parser) descend() {
	if p.depth++; p.depth > MaxDepth {
		p.fail(p.tok, "the expression nests more than %d deep", MaxDepth)
	}
}

func (p *parser) ascend() { p.depth-- }

func (p *parser) prefixed(least int) Expr {
	p.descend()
	defer p.ascend()
	start := p.tok.Pos
	switch {
	case p.accept("NOT"):
		return p.done(start, &Unary{Op: "NOT", X: p.binding(max(least, notLevel))})
	case p.tok.is("-") && p.peek().kind == numberToken:
		p.next()
		return p.suffixed(start, p.done(start, p.number("-")))
	case p.tok.is("-") || p.tok.is("+"):
		return p.done(start, &Unary{Op: p.next().text, X: p.prefixed(signLevel)})
	case p.accept("("):
		x := p.expr()
		p.expect(")")
		x.base().bracketed = true
		return p.suffixed(start, x)
	}
	return p.suffixed(start, p.done(start, p.primary()))
}

func (p *parser) suffixed(start int, x Expr) Expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	for {
		switch {
		case p.accept("["):
			x = &Index{X: x, Key: p.expr()}
			p.expect("]")
		case p.accept("::"):
			x = &Cast{X: x, Type: p.shortType()}
		case p.tok.is(".") && !p.peek().is("*"):
			p.next()
			x = &Field{X: x, Name: p.anyName("a field's name")}
		default:
			return x
		}
		p.descend()
		p.done(start, x)
	}
}

// shortType takes the type after "::": one word, and any brackets of its own.
func (p *parser) shortType() Definition {
	start, nested := p.tok.Pos, p.tok.in(" ARRAY MAP STRUCT ROW ")
	p.anyName("a type")
	p.accept("PRECISION")
	open, shut := "(", ")"
	if nested && p.tok.is("<") {
		open, shut = "<", ">"
	}
	for depth, round := 0, 0; depth > 0 || p.tok.is(open); {
		if p.atEnd() || p.tok.is(")") && round == 0 {
			p.expected(`"` + shut + `"`)
			break
		}
		t := p.next()
		depth, round = depth+nesting(t, open, shut), round+nesting(t, "(", ")")
		if depth == 0 {
			if round > 0 {
				p.fail(t, `expected ")"`)
			}
			break
		}
	}
	return p.definitionFrom(start)
}

// nesting returns 1 for an opening bracket, -1 for a closing one, and otherwise 0.
func nesting(t token, open, shut string) int {
	switch t.text {
	case open:
		return 1
	case shut:
		return -1
	}
	return 0
}
