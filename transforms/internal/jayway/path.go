package jayway

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Path is a compiled path. It reuses buffers, so it is for one goroutine.
type Path struct {
	// relative marks a path from @, inside a filter.
	relative bool
	steps    []step
	function *function
	// many says that the result is a list of matches, and scans that a step is "..".
	many, scans bool
	found       []Value
}

type stepKind uint8

const (
	byName stepKind = iota
	byIndex
	slice
	wildcard
	filter
	// descend applies the next step to a value and to everything inside it.
	descend
)

type step struct {
	kind  stepKind
	names []string
	// indexes are those listed, or a slice's start and end.
	indexes []int
	test    predicate
}

// Compile parses a path. The leading $ may be left out, or written as @.
func Compile(src string) (*Path, error) {
	p := &pathParser{}
	p.src = src
	path := &Path{}
	if c := p.peek(); !p.accept("$") && !p.accept("@") && c != '[' && c != '.' {
		p.member(path)
	}
	if p.steps(path); p.peek() != 0 || p.pos < len(src) {
		p.fail("unexpected text (a name with spaces is written ['a b'])")
	}
	return path, p.err
}

type pathParser struct {
	Parser
	inFilter bool
}

// next takes c only if no space comes before it.
func (p *pathParser) next(c byte) bool {
	ok := p.pos < len(p.src) && p.src[p.pos] == c
	if ok {
		p.pos++
	}
	return ok
}

func (p *pathParser) steps(path *Path) {
	for path.function == nil && p.err == nil {
		dot := p.next('.')
		if dot && p.next('.') {
			path.steps, path.scans = append(path.steps, step{kind: descend}), true
		}
		if p.next('[') {
			path.steps = append(path.steps, p.bracket())
			p.expect("]")
		} else if dot {
			p.member(path)
		} else {
			break
		}
		if len(path.steps) > MaxDepth {
			p.fail("more than " + strconv.Itoa(MaxDepth) + " steps")
		}
	}
	for i, s := range path.steps {
		path.many = path.many || s.kind > byIndex || len(s.indexes) > 1 || len(s.names) > 1 && i < len(path.steps)-1
	}
}

// member reads what follows a dot: *, a name or a function.
func (p *pathParser) member(path *Path) {
	stops := ".[( \t\r\n"
	if p.inFilter {
		stops += ")]=<>!&|,"
	}
	switch name := p.until(stops); {
	case name == "":
		p.fail("expected a name")
	case name == "*":
		path.steps = append(path.steps, step{kind: wildcard})
	case !p.next('('):
		path.steps = append(path.steps, step{names: []string{name}})
	case !slices.Contains(functionNames, name):
		p.fail("the function " + name + " is not one of " + strings.Join(functionNames, ", "))
	case len(path.steps) > 0 && path.steps[len(path.steps)-1].kind == descend:
		p.fail("expected a name after ..")
	default:
		if path.function = (&function{name: name}); name == "index" {
			path.function.index = p.integer()
		}
		p.expect(")")
	}
}

func (p *pathParser) bracket() (s step) {
	switch c := p.peek(); {
	case p.accept("*"):
		return step{kind: wildcard}
	case p.accept("?"):
		outer := p.inFilter
		p.inFilter = true
		s = step{kind: filter, test: p.group()}
		p.inFilter = outer
		return s
	case c == '\'' || c == '"':
		for more := true; more; more = p.accept(",") {
			if c = p.peek(); c != '\'' && c != '"' {
				p.fail("expected a name in quotes")
				break
			}
			s.names = append(s.names, p.quoted())
		}
		return s
	case c == ':':
		s.indexes = []int{0}
	default:
		s.indexes = []int{p.integer()}
	}
	if p.accept(":") {
		if s.kind, s.indexes = slice, append(s.indexes, math.MaxInt); p.peek() != ']' {
			s.indexes[1] = p.integer()
		}
		return s
	}
	for s.kind = byIndex; p.accept(","); {
		s.indexes = append(s.indexes, p.integer())
	}
	return s
}

func (p *pathParser) integer() int {
	p.peek()
	start := p.pos
	n, err := strconv.Atoi(p.until(",:]) "))
	if err != nil {
		p.pos = start
		p.fail("expected an index, or a name in quotes")
	}
	return n
}

// Eval returns what the path selects, or false if a part of it that names one
// value is not there. The value is valid until the next call.
func (p *Path) Eval(document *Value) (Value, bool) { return p.eval(document, document) }

func (p *Path) eval(current, root *Value) (Value, bool) {
	if !p.relative {
		current = root
	}
	p.found = p.found[:0]
	if !p.walk(p.steps, current, root) {
		return Value{}, false
	}
	switch {
	case p.many && p.function != nil:
		return p.function.applyToMatches(p.found, p.scans)
	case p.many:
		return Value{Kind: Array, Items: p.found}, true
	case p.function != nil:
		return p.function.apply(&p.found[0])
	}
	return p.found[0], true
}

// walk adds the matches under v to found. It reports whether the steps applied,
// up to the first that may match many: beyond that one, a miss is only a miss.
func (p *Path) walk(steps []step, v, root *Value) bool {
	if v == nil {
		return false
	} else if len(steps) == 0 {
		p.found = append(p.found, *v)
		return true
	}
	s, rest := &steps[0], steps[1:]
	switch s.kind {
	case byName:
		return p.walkNames(s.names, rest, v, root)
	case byIndex:
		if len(s.indexes) == 1 {
			return p.walk(rest, v.at(s.indexes[0]), root)
		}
		for _, i := range s.indexes {
			p.walk(rest, v.at(i), root)
		}
		return v.isList()
	case slice:
		for i := clamp(s.indexes[0], len(v.Items)); i < clamp(s.indexes[1], len(v.Items)); i++ {
			p.walk(rest, v.at(i), root)
		}
		return v.isList()
	case descend:
		p.scan(rest, v, root)
		return true
	case filter:
		if v.Kind == Object && s.test(v, root) {
			p.walk(rest, v, root)
		}
		if v.Kind != Array {
			return v.Kind == Object
		}
	}
	for i := range v.Items {
		if s.kind == wildcard || s.test(&v.Items[i], root) {
			p.walk(rest, &v.Items[i], root)
		}
	}
	return true
}

func clamp(i, length int) int {
	if i < 0 {
		return max(i+length, 0)
	}
	return min(i, length)
}

// walkNames follows each name, except that several at a path's end select one object of them.
func (p *Path) walkNames(names []string, rest []step, v, root *Value) bool {
	if len(names) == 1 {
		return p.walk(rest, v.Get(names[0]), root)
	} else if v.Kind != Object && !v.Record {
		return false
	}
	picked := Value{Kind: Object}
	for _, name := range names {
		if member := v.Get(name); len(rest) > 0 {
			p.walk(rest, member, root)
		} else if member != nil && picked.Get(name) == nil {
			picked.Items = append(picked.Items, *member)
		}
	}
	if len(rest) == 0 {
		p.found = append(p.found, picked)
	}
	return true
}

func (p *Path) scan(steps []step, v, root *Value) {
	switch s := &steps[0]; {
	case s.kind == filter && v.Kind == Array:
		// Its objects are tested when the scan reaches them, so that each is found once.
		for i := range v.Items {
			if item := &v.Items[i]; item.Kind != Object && s.test(item, root) {
				p.walk(steps[1:], item, root)
			}
		}
	case len(s.names) > 1 && slices.ContainsFunc(s.names, func(name string) bool { return v.Get(name) == nil }):
	default:
		p.walk(steps, v, root)
	}
	for i := range v.Items {
		if v.Items[i].Kind >= Array {
			p.scan(steps, &v.Items[i], root)
		}
	}
}
