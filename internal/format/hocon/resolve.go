package hocon

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format/config"
)

// resolve returns the scalar, object or list that n stands for, or nil if that is
// nothing. It leaves the children alone, so that they may refer to each other.
func (s *session) resolve(n *node) *node {
	switch {
	case s.err != nil || n == nil:
		return nil
	case n.kind < reference:
		return n
	case n.done:
		return n.result
	case n.busy:
		s.fail(n.line, "the value refers to itself")
		return nil
	case s.depth == config.MaxDepth:
		s.fail(n.line, "the value passes through more than %d references or repeats of its key", config.MaxDepth)
		return nil
	}
	s.depth, n.busy = s.depth+1, true
	switch n.kind {
	case reference:
		n.result = s.follow(n)
	case joined:
		n.result = s.join(n)
	default:
		n.result = s.overlay(n.items[0], s.resolve(n.items[1]))
	}
	s.depth, n.busy, n.done = s.depth-1, false, true
	return n.result
}

func (s *session) overlay(earlier, later *node) *node {
	if later != nil && later.kind != object {
		return later
	}
	switch earlier = s.resolve(earlier); {
	case later == nil:
		return earlier
	case earlier == nil || earlier.kind != object:
		return later
	}
	return s.merge(later.line, []*node{earlier, later})
}

func (s *session) merge(line int, objects []*node) *node {
	merged := &node{kind: object, line: line}
	for _, o := range objects {
		if !s.spend(line, len(o.keys), 0) {
			return nil
		}
		for i, key := range o.keys {
			merged.put(key, layer(merged.get(key), o.items[i]))
		}
	}
	return merged
}

// follow looks a reference up on the command line, then in the file, then in the environment.
func (s *session) follow(ref *node) *node {
	v := parseReference(ref.text)
	var target *node
	switch _, given := s.vars.Given[v.name]; {
	case given:
		s.used[v.name] = true
	case ref.items != nil:
		target = s.resolve(ref.items[0])
	default:
		target = s.find(s.root, splitPath(v.name))
	}
	if target == nil {
		return s.external(ref, v)
	}
	return target
}

func splitPath(path string) []string {
	return strings.SplitN(strings.ReplaceAll(path, "->", "."), ".", config.MaxDepth)
}

// find returns the value at a path. Keys may hold dots, so it tries the longest first.
func (s *session) find(n *node, path []string) *node {
	if n == nil || len(path) == 0 {
		return n
	}
	for end := len(path); end > 0; end-- {
		key := strings.Join(path[:end], ".")
		if !s.spend(n.line, 0, len(key)) {
			break
		}
		if found := s.find(s.resolve(n.get(key)), path[end:]); found != nil {
			if n == s.root {
				s.used[key] = true
			}
			return found
		}
	}
	return nil
}

// join makes one value of pieces: text of text, a list of lists, an object of objects.
func (s *session) join(n *node) *node {
	var pieces, solid []*node
	for _, item := range n.items {
		if piece := s.resolve(item); piece != nil {
			if pieces = append(pieces, piece); piece.kind != space {
				solid = append(solid, piece)
			}
		}
	}
	if len(solid) == 0 {
		return nil
	}
	shape := max(solid[0].kind, space)
	switch {
	case slices.ContainsFunc(solid, func(piece *node) bool { return max(piece.kind, space) != shape }):
		s.fail(n.line, "the value mixes text, a list or an object; put a comma or a new line between them, or the whole in double quotes")
		return nil
	case len(pieces) == 1:
		return pieces[0]
	case shape == object:
		return s.merge(n.line, solid)
	}
	out := &node{kind: list, line: n.line}
	var text strings.Builder
	for _, piece := range pieces {
		if !s.spend(n.line, len(piece.items), len(piece.text)) {
			return nil
		}
		out.items = append(out.items, piece.items...)
		text.WriteString(piece.text)
	}
	if shape != list {
		out.kind, out.text = quoted, text.String()
	}
	return out
}

func (s *session) document() (*config.Document, error) {
	s.values, s.bytes = 0, 0
	doc := &config.Document{Lines: map[string]int{}}
	root, _ := s.export(doc, s.root, "", 0).(abi.Map)
	doc.Root = slices.DeleteFunc(root, func(e abi.Entry) bool { return s.used[e.Key] && e.Key != "env" && !isPluginBlock(e.Key) })
	if s.err != nil {
		return nil, s.err
	}
	return doc, nil
}

// markedDepth is as deep as a job's errors give lines: to a plugin's options.
const markedDepth = 3

// export returns the option tree of a resolved node.
func (s *session) export(doc *config.Document, n *node, path string, depth int) any {
	if n.busy {
		s.fail(n.line, "the value refers to itself")
	}
	if !s.checkDepth(n.line, depth) || !s.spend(n.line, 1, len(n.text)) {
		return nil
	}
	switch {
	case n.kind == quoted:
		return n.text
	case n.kind == external:
		return externalValue(n.text)
	case n.kind == bare && n.text == "null":
		return nil
	case n.kind == bare:
		return config.Scalar(n.text)
	}
	n.busy = true
	defer func() { n.busy = false }()
	fields, items := abi.Map{}, []any{}
	for i, item := range n.items {
		value := s.resolve(item)
		if value == nil {
			s.spend(n.line, 1, 0)
			continue
		}
		child := ""
		if depth < markedDepth {
			if child = config.Child(path, len(items)); n.kind == object {
				child = config.Child(path, n.keys[i])
			}
			s.spend(n.line, 0, len(child))
			doc.Mark(child, depth+1, item.line)
		}
		if tree := s.export(doc, value, child, depth+1); n.kind == list {
			items = append(items, tree)
		} else if s.spend(n.line, 0, len(n.keys[i])) {
			fields = append(fields, abi.Entry{Key: n.keys[i], Value: tree})
		}
	}
	if n.kind == list {
		return items
	}
	return fields
}
