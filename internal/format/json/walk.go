package json

import (
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format"
)

// Member is a key of an object, and its value as JSON text.
type Member struct{ Key, Value string }

// Walker takes JSON apart without copying it, for formats that wrap rows in
// messages. It checks all that it passes over. Its input is UTF-8.
type Walker struct{ scanner }

// Walk returns a walker at the start of text.
func Walk(text string) Walker { return Walker{scanner{s: text}} }

// Reset starts on another record.
func (w *Walker) Reset(record []byte) { w.reset(record) }

// Peek returns the first byte of what is next, or 0 at the end.
func (w *Walker) Peek() byte { return w.peek() }

// Accept passes over text if that is next.
func (w *Walker) Accept(text string) bool { return w.peek() != 0 && w.accept(text) }

// Finish fails if anything but white space is left.
func (w *Walker) Finish() error { return w.finish() }

// Raw passes over the next value, and returns its text.
func (w *Walker) Raw() (string, error) {
	c := w.peek()
	s, start, end := w.s, w.i, w.i+1
	switch {
	case c == '"':
		if end = plainEnd(s, end); end < len(s) && s[end] == '"' {
			w.i = end + 1
			return s[start:w.i], nil
		}
	case c-'1' < 9:
		for end < len(s) && s[end]-'0' < 10 {
			end++
		}
		if end < len(s) && (s[end] == ',' || s[end] == '}') {
			w.i = end
			return s[start:end], nil
		}
	case c == 'n' && w.accept("null"):
		return "null", nil
	}
	err := w.skip(1)
	return s[start:w.i], err
}

// name reads a key and its colon. The key stays valid as long as the input.
func (w *Walker) name() (string, error) {
	if s, i := w.s, w.i; i < len(s) && s[i] == '"' {
		if end := plainEnd(s, i+1); end+1 < len(s) && s[end] == '"' && s[end+1] == ':' {
			w.i = end + 2
			return s[i+1 : end], nil
		}
	}
	w.scratch = nil // so that an escaped key has bytes of its own
	key, err := w.key()
	w.scratch = nil
	return key, err
}

func (w *Walker) next(closer byte) (bool, error) {
	if w.i < len(w.s) && w.s[w.i] == ',' {
		w.i++
		return true, nil
	}
	return w.more(closer)
}

// Object calls visit with each key of the object that is next. visit passes over the value.
func (w *Walker) Object(visit func(key string) error) (err error) {
	if w.peek() != '{' {
		return w.expected("an object")
	}
	for more := w.open('}'); more; more, err = w.next('}') {
		key, err := w.name()
		if err == nil {
			err = visit(key)
		}
		if err != nil {
			return err
		}
	}
	return err
}

// Array calls visit before each item of the array that is next. visit passes over the item.
func (w *Walker) Array(visit func() error) (err error) {
	if w.peek() != '[' {
		return w.expected("an array")
	}
	for more := w.open(']'); more; more, err = w.next(']') {
		if err := visit(); err != nil {
			return err
		}
	}
	return err
}

// Members appends the members of the object that is next.
func (w *Walker) Members(members []Member) (_ []Member, err error) {
	if w.peek() != '{' {
		return members, w.expected("an object")
	}
	for more := w.open('}'); more; more, err = w.next('}') {
		key, err := w.name()
		if err != nil {
			return members, err
		}
		value, err := w.Raw()
		if err != nil {
			return members, err
		}
		members = append(members, Member{key, value})
	}
	return members, err
}

// Unquote returns the content of a value from a Walker if it is a string, and otherwise "".
func Unquote(value string) string {
	switch {
	case len(value) < 2 || value[0] != '"':
		return ""
	case strings.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	s := scanner{s: value, scratch: make([]byte, 0, len(value))}
	content, _ := s.str() // the walker has checked it
	return content
}

// Compact appends a value from a Walker without the white space between its tokens.
func Compact(b []byte, value string) []byte { return compact(b, value) }

// Text is Value for a value from a Walker.
func (d *Decoder) Text(v *abi.Vector, value string) error {
	d.s, d.i, d.nulls = value, 0, 0
	return d.value(&d.plan.root, v)
}

// Text adds a value from a Walker to a shape.
func (o *Observer) Text(shape *format.Shape, value string) {
	o.s, o.i = value, 0
	_ = o.observe(shape, 1) // the walker has checked it
}
