package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ParseJSON reads one JSON value. It expands vars in strings unless that is nil.
func ParseJSON(text string, vars *Variables) (*Document, error) {
	r := jsonReader{doc: &Document{Lines: map[string]int{}}, vars: vars, text: text, line: 1}
	r.decoder = json.NewDecoder(strings.NewReader(text))
	r.decoder.UseNumber()
	var err error
	if r.doc.Root, err = r.value("", 0); err != nil {
		return nil, err
	}
	if rest := strings.TrimLeft(text[r.offset:], " \t\r\n"); rest != "" {
		return nil, fmt.Errorf("line %d: there is text after the JSON value", 1+strings.Count(text[:len(text)-len(rest)], "\n"))
	}
	return r.doc, nil
}

type jsonReader struct {
	doc     *Document
	vars    *Variables
	decoder *json.Decoder
	text    string
	// line is that of the last token, which ends at offset.
	line, offset int
}

func (r *jsonReader) token() (json.Token, error) {
	token, err := r.decoder.Token()
	end := int(r.decoder.InputOffset())
	r.line, r.offset = r.line+strings.Count(r.text[r.offset:end], "\n"), end
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && strings.Contains(err.Error(), "escape") {
		err = fmt.Errorf(`%w; write each backslash, as in a Windows path, as \\`, err)
	}
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", r.line, err)
	}
	if s, ok := token.(string); ok {
		return r.vars.expand(s, r.line)
	}
	return token, nil
}

func (r *jsonReader) value(path string, depth int) (any, error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	if depth > MaxDepth {
		return nil, errTooDeep(r.line)
	}
	r.doc.Mark(path, depth, r.line)
	switch token {
	case json.Delim('['):
		return r.array(path, depth)
	case json.Delim('{'):
		return r.object(path, depth)
	}
	if number, ok := token.(json.Number); ok {
		return Scalar(number.String()), nil
	}
	return token, nil
}

func (r *jsonReader) array(path string, depth int) (any, error) {
	items := []any{}
	for r.decoder.More() {
		item, err := r.value(Child(path, len(items)), depth+1)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err := r.token()
	return items, err
}

func (r *jsonReader) object(path string, depth int) (any, error) {
	e := newEntries()
	for r.decoder.More() {
		token, err := r.token()
		if err != nil {
			return nil, err
		}
		key, line := fmt.Sprint(token), r.line
		value, err := r.value(Child(path, key), depth+1)
		if err != nil {
			return nil, err
		}
		if err := e.add(key, value, line); err != nil {
			return nil, err
		}
	}
	_, err := r.token()
	return e.m, err
}
