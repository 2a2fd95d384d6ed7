package sqlsyntax

import (
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"
)

// Parse reads exactly one statement, with or without its semicolon. A fault,
// here and in the other parsing functions, is an *Error that has its source.
func Parse(src string) (Statement, error) {
	p := newParser(src, 0)
	s := p.statement()
	for p.accept(";") {
	}
	if p.tok.kind != endToken {
		p.fail(p.tok, "only one statement is allowed here")
	}
	if p.err != nil {
		return nil, p.err
	}
	return s, nil
}

// ParseExpr reads exactly one expression.
func ParseExpr(src string) (Expr, error) {
	p := newParser(src, 0)
	e := p.expr()
	if p.tok.kind != endToken {
		p.expected("the end of the expression")
	}
	if p.err != nil {
		return nil, p.err
	}
	return e, nil
}

// Statements yields the statements of a script one by one, and ends with the
// first fault. Positions count from the start of the script.
func Statements(script string) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		for t := lex(script, 0); t.kind != endToken; t = lex(script, t.End) {
			if t.is(";") {
				continue
			}
			p := newParser(script, t.Pos)
			s := p.statement()
			if p.err != nil {
				yield(nil, p.err)
				return
			}
			if t = p.tok; !yield(s, nil) {
				return
			}
		}
	}
}

// Complete reports whether a prompt has read enough: the text ends with a
// semicolon outside quotes and comments, or it is blank.
func Complete(text string) bool {
	complete := true
	for t := lex(text, 0); t.kind != endToken; t = lex(text, t.End) {
		complete = t.is(";")
	}
	return complete
}

// parser reads one statement. Its first error sticks and ends the input, so
// that callers check once.
type parser struct {
	src          string
	tok          token
	start, end   int // of the statement, and of the last token taken
	depth, nodes int
	err          *Error
}

func newParser(src string, pos int) *parser {
	p := &parser{src: src, start: pos, tok: token{Span: Span{pos, pos}}}
	p.next()
	return p
}

func (p *parser) fail(at Node, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{at.Place(), fmt.Errorf(format, args...), p.src}
	}
	p.tok = token{Span: Span{len(p.src), len(p.src)}}
}

// next takes the current token.
func (p *parser) next() token {
	taken := p.tok
	p.end, p.tok = taken.End, lex(p.src, taken.End)
	switch t := p.tok; {
	case t.kind == openToken && t.text[0] == '/':
		p.fail(t, "this comment is never closed")
	case t.kind == openToken:
		p.fail(t, "this quote is never closed")
	case t.kind != endToken && t.End-p.start > MaxBytes:
		p.fail(t, "the statement is longer than %d MiB", MaxBytes>>20)
	case !utf8.ValidString(t.text):
		p.fail(t, "the text is not UTF-8")
	}
	return taken
}

func (p *parser) peek() token { return lex(p.src, p.tok.End) }

// accept takes all the words and symbols, or none.
func (p *parser) accept(texts ...string) bool {
	return len(p.tok.text) == len(texts[0]) && p.acceptAll(texts) // short enough to inline
}

func (p *parser) acceptAll(texts []string) bool {
	t := p.tok
	for i, text := range texts {
		if i > 0 {
			t = lex(p.src, t.End)
		}
		if !t.is(text) {
			return false
		}
	}
	for range texts {
		p.next()
	}
	return true
}

func (p *parser) expect(texts ...string) {
	for _, text := range texts {
		switch {
		case p.accept(text):
		case measureWord(text) > 0:
			p.expected(text)
		default:
			p.expected(`"` + text + `"`)
		}
	}
}

// expected fails at the current token, by name if it starts SQL that we lack.
func (p *parser) expected(what string) {
	switch t := p.tok; {
	case t.is("GROUP") && p.peek().is("BY"):
		p.fail(t, "GROUP BY is not supported")
	case t.in(" HAVING UNION INTERSECT EXCEPT DISTINCT OVER WINDOW QUALIFY USING FETCH RETURNING COLLATE "):
		p.fail(t, "%s is not supported", strings.ToUpper(t.text))
	case t.is("SELECT") && strings.HasSuffix(p.src[:p.end], "("):
		p.fail(t, "subqueries are not supported")
	case t.kind == endToken:
		p.fail(Span{p.end, p.end}, "expected %s, but the text ends", what)
	case t.kind == stringToken || t.kind == nameToken: // it may be a password
		p.fail(t, "expected %s, not quoted text", what)
	case t.in(reserved) && strings.Contains(what, "name"):
		p.fail(t, "expected %s, not %s; as a name, write it in backticks", what, t.text)
	default:
		p.fail(t, "expected %s, not %.40q", what, t.text)
	}
}

const (
	// reserved words are never bare names.
	reserved = " AND AS CASE DISTINCT ELSE FALSE FROM IN IS NOT NULL OR SELECT THEN TRUE WHEN WHERE "
	// clauseWords may follow an item or a table, so they are aliases only after AS.
	clauseWords = " BETWEEN COLLATE CROSS EXCEPT FETCH FULL GROUP HAVING ILIKE INNER INTERSECT INTO JOIN LATERAL LEFT LIKE LIMIT" +
		" NATURAL OFFSET ON ORDER OUTER OVER QUALIFY RIGHT UNION USING WINDOW WITH "
)

func (t token) isName() bool { return t.kind == nameToken || t.kind == wordToken && !t.in(reserved) }

func (p *parser) name(what string) Name {
	if !p.tok.isName() {
		p.expected(what)
	}
	return p.anyName(what)
}

// anyName also takes a reserved word, where nothing but a name can stand.
func (p *parser) anyName(what string) Name {
	if p.tok.kind != wordToken && p.tok.kind != nameToken {
		p.expected(what)
	} else if p.tok.value() == "" {
		p.fail(p.tok, "a name cannot be empty; text goes in single quotes")
	}
	p.count()
	t := p.next()
	return Name{t.Span, t.value()}
}

func (p *parser) path(what string) Path {
	path := Path{p.name(what)}
	for p.tok.is(".") && !p.peek().is("*") {
		p.next()
		if path = append(path, p.anyName("a name")); len(path) > MaxDepth {
			p.fail(path, "the name has more than %d parts", MaxDepth)
		}
	}
	return path
}

func (p *parser) count() {
	if p.nodes++; p.nodes > MaxNodes {
		p.fail(p.tok, "the statement has more than %d values, names and operators", MaxNodes)
	}
}

// list reads one or more items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func bracketedList[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	if !p.accept(")") {
		p.expected(`"," or ")"`)
	}
	return items
}

// definition takes the text up to a closing bracket or the statement's end.
func (p *parser) definition(what string) Definition {
	start := p.tok.Pos
	for depth := 0; !p.atEnd() && (depth > 0 || !p.tok.is(")")); p.next() {
		depth += nesting(p.tok, "(", ")")
	}
	if p.tok.Pos == start {
		p.expected(what)
	}
	return p.definitionFrom(start)
}

func (p *parser) definitionFrom(start int) Definition {
	end := max(start, p.end)
	return Definition{Span{start, end}, p.src[start:end]}
}

func (p *parser) atEnd() bool { return p.tok.kind == endToken || p.tok.is(";") }
