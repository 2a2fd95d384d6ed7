// Package hocon reads job files in SeaTunnel's dialect of HOCON. It departs from
// stock HOCON in three ways: each entry of source, transform and sink is a list
// item, keys keep their order, and a dot in a key does not nest (-> does).
//
// The limits of package config apply to the text, and again to what it expands to.
package hocon

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/format/config"
)

// IsJobFile reports whether a file's name says that it is HOCON.
func IsJobFile(path string) bool {
	ext := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".template"))
	return ext == ".conf" || ext == ".config" || ext == ".hocon"
}

// Parse reads a job. A variable that has no value stays as text, and is reported
// to warn. Top-level keys that serve only as the targets of references are left out.
func Parse(text string, vars *config.Variables, warn func(error)) (*config.Document, error) {
	s := &session{vars: vars, warn: warn, warned: map[string]bool{}, used: map[string]bool{}}
	s.root = newParser(s, strings.ReplaceAll(text, "\r\n", "\n")).file()
	if s.err != nil {
		return nil, s.err
	}
	return s.document()
}

func isPluginBlock(key string) bool { return key == "source" || key == "transform" || key == "sink" }

// session is the reading of one file. Its first error sticks.
type session struct {
	vars *config.Variables
	warn func(error)
	root *node
	err  error
	// values and bytes count what the current pass has made.
	values, bytes int
	// depth counts the references being followed.
	depth int
	// warned has the unset variables, and used the top-level keys referred to.
	warned, used map[string]bool
}

func (s *session) fail(line int, format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: "+format, slices.Concat([]any{line}, args)...)
	}
}

// spend counts work towards the limits, and reports whether to go on.
func (s *session) spend(line, values, bytes int) bool {
	s.values, s.bytes = s.values+values, s.bytes+bytes
	if s.values > config.MaxValues {
		s.fail(line, "the job holds or expands to more than %d values", config.MaxValues)
	} else if s.bytes > 2*config.MaxBytes {
		s.fail(line, "the job expands to more than %d MiB of text", 2*config.MaxBytes>>20)
	}
	return s.err == nil
}

func (s *session) checkDepth(line, depth int) bool {
	if depth > config.MaxDepth {
		s.fail(line, "values nest more than %d deep", config.MaxDepth)
	}
	return s.err == nil
}

type kind uint8

const (
	bare kind = iota
	quoted
	external // from a variable
	space    // between two pieces of a value
	object
	list
	// The rest stand for one of the above, or for nothing.
	reference
	joined  // its items, side by side
	layered // its second item, over its first
)

// node is a value as written.
type node struct {
	kind kind
	// busy marks a node that is being resolved or exported, to find cycles.
	busy, done bool
	line       int
	// text is a scalar, or what lies between a reference's braces.
	text string
	// items are a list's or an object's values, or the parts of the other kinds.
	// A reference that is bound to the earlier value of its own key has that one item.
	items []*node
	keys  []string
	index map[string]int
	// result is what resolve found, once done.
	result *node
}

func (n *node) get(key string) *node {
	if i, ok := n.index[key]; ok {
		return n.items[i]
	}
	return nil
}

func (n *node) put(key string, value *node) {
	if i, ok := n.index[key]; ok {
		n.items[i] = value
		return
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[key], n.keys, n.items = len(n.keys), append(n.keys, key), append(n.items, value)
}

// layer returns the value of a key that is given twice. Objects merge; otherwise the later wins.
func layer(earlier, later *node) *node {
	if earlier == nil || later.kind < reference && later.kind != object {
		return later
	}
	return &node{kind: layered, line: later.line, items: []*node{earlier, later}}
}
