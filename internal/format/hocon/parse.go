package hocon

import (
	"regexp"
	"slices"
	"strings"
)

var include = regexp.MustCompile(`^include\s+("|(file|url|classpath|required)\()`)

type parser struct {
	scanner
	// path leads from the root to the value being read. An item of a list is "".
	path []string
}

func newParser(s *session, text string) *parser {
	return &parser{scanner: scanner{session: s, rest: text, line: 1}}
}

func (p *parser) node(k kind, text string) *node {
	p.spend(p.line, 1, 0)
	return &node{kind: k, line: p.line, text: text}
}

func (p *parser) file() *node {
	p.skip()
	root, closer := p.node(object, ""), ""
	if p.accept("{") {
		closer = "}"
	}
	p.entries(root, closer, p.field)
	if p.skip(); !p.atEnd() {
		p.unexpected("the end of the file")
	}
	return root
}

// entries reads n's fields or items up to closer, which is "" for the end of the file.
func (p *parser) entries(n *node, closer string, entry func(*node)) {
	for p.skip(); closer == "" || !p.accept(closer); {
		if p.atEnd() {
			if closer != "" {
				p.fail(n.line, "the bracket that opens here lacks its closing %s", closer)
			}
			return
		}
		entry(n)
		if newLine := p.skip(); p.accept(",") {
			p.skip()
		} else if !newLine && !p.atEnd() && string(p.peek()) != closer {
			p.unexpected("a comma or a new line after the value")
		}
	}
}

// key reads a key, as the steps between its arrows.
func (p *parser) key() []string {
	if include.MatchString(p.rest) {
		p.fail(p.line, "include is not supported, since a job is one file; paste the other file's text here, or pass values with -i")
	}
	var steps []string
	var step strings.Builder
	for gap, empty := "", true; p.err == nil; gap, empty = p.spaces(), false {
		if p.peek() == '"' {
			step.WriteString(gap + p.quoted())
			continue
		}
		word := p.word()
		if word == "" {
			if empty {
				p.unexpected("a key")
			}
			break
		}
		step.WriteString(gap)
		for {
			before, after, arrow := strings.Cut(word, "->")
			if step.WriteString(before); !arrow || !p.checkDepth(p.line, len(steps)) {
				break
			}
			steps, word = append(steps, step.String()), after
			step.Reset()
		}
	}
	return append(steps, step.String())
}

func (p *parser) field(parent *node) {
	line, steps := p.line, p.key()
	p.skip()
	adds := p.accept("+=")
	if !adds && !p.accept("=") && !p.accept(":") && p.peek() != '{' {
		p.fail(line, "the key %.60q needs = and a value; text that holds a comma or a new line needs double quotes", steps[len(steps)-1])
	}
	p.skip()
	outer := len(p.path)
	p.path = append(p.path, steps...)
	defer func() { p.path = p.path[:outer] }()
	for _, step := range steps[:len(steps)-1] {
		parent = p.child(parent, step, line)
	}
	key := steps[len(steps)-1]
	earlier := parent.get(key)
	if len(p.path) == 1 && isPluginBlock(key) && p.peek() == '{' {
		if earlier == nil || earlier.kind != list {
			earlier = &node{kind: list, line: line}
		}
		parent.put(key, earlier)
		p.take(1)
		p.entries(earlier, "}", p.plugin)
		return
	}
	value := p.value()
	p.bindSelf(value, earlier)
	switch {
	case adds && earlier != nil && earlier.kind == list:
		earlier.items = append(earlier.items, value)
	case adds && earlier != nil:
		parent.put(key, &node{kind: joined, line: line, items: []*node{earlier, {kind: list, line: line, items: []*node{value}}}})
	case adds:
		parent.put(key, &node{kind: list, line: line, items: []*node{value}})
	default:
		parent.put(key, layer(earlier, value))
	}
}

// child returns an object whose fields will be those of parent's key.
func (p *parser) child(parent *node, key string, line int) *node {
	earlier := parent.get(key)
	if earlier != nil && earlier.kind == object {
		return earlier
	}
	n := p.node(object, "")
	n.line = line
	parent.put(key, layer(earlier, n))
	return n
}

// bindSelf makes a key's references to itself mean its earlier value, or else a variable.
func (p *parser) bindSelf(value, earlier *node) {
	pieces := []*node{value}
	if value.kind == joined {
		pieces = value.items
	}
	for _, n := range pieces {
		if n.kind == reference && slices.Equal(splitPath(parseReference(n.text).name), splitPath(strings.Join(p.path, "."))) {
			n.items = []*node{earlier}
		}
	}
}

// plugin reads Name {options} as the item {plugin_name: Name, options}.
func (p *parser) plugin(block *node) {
	item, name := p.node(object, ""), p.node(quoted, "")
	name.text = strings.Join(p.key(), "->")
	item.put("plugin_name", name)
	if p.skip(); p.accept("=") || p.accept(":") {
		p.skip()
	}
	if p.peek() != '{' && p.peek() != '$' {
		p.fail(item.line, "%s holds plugins, each as Name { options }, and %.60q is not one; check the braces", p.path[0], name.text)
	}
	p.path = append(p.path, "")
	block.items = append(block.items, &node{kind: joined, line: item.line, items: []*node{item, p.value()}})
	p.path = p.path[:1]
}

func (p *parser) item(parent *node) {
	p.path = append(p.path, "")
	parent.items = append(parent.items, p.value())
	p.path = p.path[:len(p.path)-1]
}

// value reads the pieces of a value, which end with their line.
func (p *parser) value() *node {
	var pieces []*node
	for gap := ""; p.checkDepth(p.line, len(p.path)); gap = p.spaces() {
		piece := p.piece()
		if piece == nil {
			break
		}
		if gap != "" {
			pieces = append(pieces, p.node(space, gap))
		}
		pieces = append(pieces, piece)
	}
	switch len(pieces) {
	case 0:
		p.unexpected("a value")
		return &node{}
	case 1:
		return pieces[0]
	}
	return &node{kind: joined, line: pieces[0].line, items: pieces}
}

// piece returns nil if none is next.
func (p *parser) piece() *node {
	n := &node{line: p.line}
	switch {
	case p.accept("{"):
		n.kind = object
		p.entries(n, "}", p.field)
	case p.accept("["):
		n.kind = list
		p.entries(n, "]", p.item)
	case p.peek() == '"':
		n.kind, n.text = quoted, p.quoted()
	case p.accept("${"):
		end := strings.IndexAny(p.rest, "}\n")
		if end < 0 || p.rest[end] != '}' {
			p.fail(p.line, "the ${ lacks its closing }")
			return nil
		}
		if n.kind, n.text = reference, p.checked(p.take(end + 1)[:end]); parseReference(n.text).name == "" {
			p.fail(p.line, "the ${} names nothing")
		}
	default:
		if n.text = p.word(); n.text == "" {
			return nil
		}
	}
	p.spend(n.line, 1, 0)
	return n
}
