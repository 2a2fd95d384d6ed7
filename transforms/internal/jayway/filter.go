package jayway

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/javaregex"
)

// predicate is a filter's test of the value at @.
type predicate func(current, root *Value) bool

// operand gives one side of a comparison, or nil for a path that is not there.
type operand func(current, root *Value) *Value

// operators has the longer of two that start alike first.
var operators = []string{"===", "!==", "==", "!=", "<=", ">=", "=~", "<", ">",
	"in", "nin", "subsetof", "anyof", "noneof", "contains", "size", "empty"}

// group reads a condition in parentheses.
func (p *pathParser) group() predicate {
	p.expect("(")
	p.enter()
	test := p.chain("||", true, func() predicate { return p.chain("&&", false, p.term) })
	p.depth--
	p.expect(")")
	return test
}

// chain reads terms joined by an operator, for which one term with the deciding result is enough.
func (p *pathParser) chain(operator string, deciding bool, term func() predicate) predicate {
	terms := []predicate{term()}
	for p.accept(operator) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return func(current, root *Value) bool {
		return slices.ContainsFunc(terms, func(test predicate) bool { return test(current, root) == deciding }) == deciding
	}
}

func (p *pathParser) term() predicate {
	negated := false
	for p.accept("!") {
		negated = !negated
	}
	var test predicate
	if p.peek() == '(' {
		test = p.group()
	} else {
		test = p.comparison()
	}
	if negated {
		return func(current, root *Value) bool { return !test(current, root) }
	}
	return test
}

func (p *pathParser) comparison() predicate {
	isPath := p.peek() == '@' || p.peek() == '$'
	left := p.operand()
	p.peek()
	rest := p.src[p.pos:]
	i := slices.IndexFunc(operators, func(op string) bool { return strings.EqualFold(op, rest[:min(len(op), len(rest))]) })
	if i < 0 {
		if !isPath {
			p.fail("expected an operator")
		}
		return func(current, root *Value) bool { return left(current, root) != nil }
	}
	operator := operators[i]
	if p.pos += len(operator); operator == "=~" {
		re := p.regex()
		return func(current, root *Value) bool { return matches(re, left(current, root)) }
	}
	right := p.operand()
	return func(current, root *Value) bool { return compare(left(current, root), operator, right(current, root)) }
}

func (p *pathParser) operand() operand {
	var value Value
	switch c := p.peek(); c {
	case '@', '$':
		p.pos++
		path := &Path{relative: c == '@'}
		p.steps(path)
		return func(current, root *Value) *Value {
			var ok bool
			if value, ok = path.eval(current, root); !ok {
				return nil
			}
			return &value
		}
	case '\'', '"', '[', '{':
		value = p.value()
	default:
		start := p.pos
		if value = bare(p.until(" \t\r\n)]=<>!&|")); value.Kind == String {
			p.pos = start
			p.fail("expected a path, a number, text in quotes, true, false or null")
		}
	}
	return func(_, _ *Value) *Value { return &value }
}

// regex reads /pattern/flags.
func (p *pathParser) regex() *javaregex.Regexp {
	p.expect("/")
	start := p.pos
	for ; p.pos < len(p.src) && p.src[p.pos] != '/'; p.pos++ {
		if p.src[p.pos] == '\\' && p.pos+1 < len(p.src) {
			p.pos++
		}
	}
	pattern := p.src[start:p.pos]
	p.expect("/")
	if flags := p.until(" \t\r\n)&|"); flags != "" {
		pattern = "(?" + flags + ")" + pattern
	}
	re, err := javaregex.Compile(pattern, 0)
	if err != nil {
		p.pos = start
		p.fail("a regular expression that is not valid (" + err.Error() + ")")
	}
	return re
}

// matches tests a scalar, or any item of an array.
func matches(re *javaregex.Regexp, v *Value) bool {
	switch {
	case v == nil || v.Kind == Null || v.Kind == Object:
		return false
	case v.Kind == Array:
		return slices.ContainsFunc(v.Items, func(item Value) bool { return matches(re, &item) })
	}
	ok, err := re.Matches(v.Text)
	if err != nil {
		panic(err) // too much backtracking: it fails the row, where "no match" would lose data
	}
	return ok
}

func compare(a *Value, operator string, b *Value) bool {
	if a == nil || b == nil {
		return operator == "!=" || operator == "!==" || operator == "nin"
	}
	switch operator {
	case "==", "!=":
		return equal(a, b) == (operator == "==")
	case "===", "!==":
		return (a.Kind == b.Kind && equal(a, b)) == (operator == "===")
	case "in", "nin":
		return b.has(a) == (operator == "in")
	case "contains":
		return a.has(b) || a.Kind == String && b.Kind == String && strings.Contains(a.Text, b.Text)
	case "subsetof", "anyof", "noneof":
		return a.isList() && b.isList() && compareSets(a, operator, b)
	case "size":
		return b.Kind == Number && size(a) >= 0 && compareNumbers(strconv.Itoa(size(a)), b.Text) == 0
	case "empty":
		return b.Kind == Bool && size(a) >= 0 && (size(a) == 0) == (b.Text == "true")
	}
	var order int
	switch {
	case a.Kind == Number && b.Kind == Number:
		order = compareNumbers(a.Text, b.Text)
	case a.Kind == String && b.Kind == String:
		order = strings.Compare(a.Text, b.Text)
	default:
		return false
	}
	return order < 0 && operator[0] == '<' || order > 0 && operator[0] == '>' || order == 0 && len(operator) == 2
}

func compareSets(a *Value, operator string, b *Value) bool {
	if operator == "subsetof" {
		return !slices.ContainsFunc(a.Items, func(item Value) bool { return !b.has(&item) })
	}
	return slices.ContainsFunc(a.Items, func(item Value) bool { return b.has(&item) }) == (operator == "anyof")
}

// size counts characters or items; it is -1 for other values.
func size(v *Value) int {
	switch {
	case v.Kind == String:
		return utf8.RuneCountInString(v.Text)
	case v.Kind >= Array:
		return len(v.Items)
	}
	return -1
}
