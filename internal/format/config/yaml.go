package config

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/millrace-project/millrace/abi"
)

// ParseYAML reads one YAML document. It expands vars unless that is nil.
func ParseYAML(text string, vars *Variables) (*Document, error) {
	r := yamlReader{doc: &Document{Lines: map[string]int{}}, vars: vars}
	decoder := yaml.NewDecoder(strings.NewReader(r.hideVariables(text)))
	var root, more yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return r.doc, nil
	} else if err != nil {
		return nil, explainYAML(err, text)
	}
	if err := decoder.Decode(&more); !errors.Is(err, io.EOF) && (err != nil || more.Content[0].Tag != "!!null") {
		return nil, errors.New("there is more than one YAML document")
	}
	var err error
	r.doc.Root, err = r.value(root.Content[0], "", 0)
	return r.doc, err
}

const (
	noBreakSpace  = "\u00a0"
	noBreakAdvice = "a no-break space, as text copied from a web page has, is no space to YAML; type a plain one"
)

// explainYAML names the usual causes of the library's errors.
func explainYAML(err error, text string) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "cannot start any token") && strings.Contains(text, "\n\t"):
		message += "; YAML is indented with spaces, not tabs"
	case strings.Contains(message, "escape character"), strings.Contains(message, "hexdecimal"):
		message += "; put text with backslashes, such as a Windows path, in single quotes"
	case strings.Contains(text, noBreakSpace):
		message += "; " + noBreakAdvice
	}
	return errors.New(message)
}

type yamlReader struct {
	doc  *Document
	vars *Variables
	// values and bytes count what aliases expand to.
	values, bytes int
}

// Inside {...} and [...] YAML would take a variable's braces and colon for its
// own, so until the file is parsed they hide behind private-use characters.
var (
	hide = strings.NewReplacer("{", "\U0010FF00", "}", "\U0010FF01", ":", "\U0010FF02", ",", "\U0010FF03")
	show = strings.NewReplacer("\U0010FF00", "{", "\U0010FF01", "}", "\U0010FF02", ":", "\U0010FF03", ",")
)

func (r *yamlReader) hideVariables(text string) string {
	return reference.ReplaceAllStringFunc(text, hide.Replace)
}

func (r *yamlReader) value(n *yaml.Node, path string, depth int) (any, error) {
	if r.values++; r.values > MaxValues {
		return nil, fmt.Errorf("line %d: the document holds more than %d values", n.Line, MaxValues)
	}
	if depth > MaxDepth {
		return nil, errTooDeep(n.Line)
	}
	r.doc.Mark(path, depth, n.Line)
	switch n.Kind {
	case yaml.AliasNode:
		return r.value(n.Alias, path, depth+1)
	case yaml.MappingNode:
		return r.mapping(n, path, depth)
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if items[i], err = r.value(item, Child(path, i), depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	if n.Tag == "!!null" {
		return nil, nil
	}
	text, err := r.text(n)
	if n.Style == 0 {
		return Scalar(text), err
	}
	return text, err
}

func (r *yamlReader) text(n *yaml.Node) (string, error) {
	if n.Style == 0 && (strings.HasPrefix(n.Value, noBreakSpace) || strings.Contains(n.Value, ":"+noBreakSpace)) {
		return "", fmt.Errorf("line %d: %s, or put the text in quotes", n.Line, noBreakAdvice)
	}
	if r.bytes += len(n.Value); r.bytes > 2*MaxBytes {
		return "", fmt.Errorf("line %d: the document expands to more than %d MiB of text", n.Line, 2*MaxBytes>>20)
	}
	return r.vars.expand(show.Replace(n.Value), n.Line)
}

func (r *yamlReader) mapping(n *yaml.Node, path string, depth int) (any, error) {
	e := newEntries()
	var merged []any
	for i := 0; i < len(n.Content); i += 2 {
		k := n.Content[i]
		if k.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be plain text", k.Line)
		}
		key, err := r.text(k)
		if err != nil {
			return nil, err
		}
		value, err := r.value(n.Content[i+1], Child(path, key), depth+1)
		if err != nil {
			return nil, err
		}
		if spelled := n.Content[i+1].Value; key == "null_format" && value == nil {
			value = spelled // the option is a spelling of NULL, which YAML takes for its own
		}
		r.doc.Mark(Child(path, key), depth+1, k.Line)
		if list, ok := value.([]any); k.Tag == "!!merge" && ok {
			merged = append(merged, list...)
		} else if k.Tag == "!!merge" {
			merged = append(merged, value)
		} else if err := e.add(key, value, k.Line); err != nil {
			return nil, err
		}
	}
	for _, value := range merged {
		m, ok := value.(abi.Map)
		if !ok {
			return nil, fmt.Errorf("line %d: << takes a map", n.Line)
		}
		for _, entry := range m {
			_ = e.add(entry.Key, entry.Value, n.Line) // a key that is already there wins
		}
	}
	return e.m, nil
}
