// Package json reads and writes rows as JSON objects. Its Decoder and Observer
// work on one object from anywhere; its Reader works on a stream of them.
package json

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/suggest"
)

var errLateKind = fmt.Errorf("the record has %q, but the first ones do not; give it to every record, or give --changelog append to ignore it", changelog.KindColumn)

// ReadOptions are how to read a stream of objects.
type ReadOptions struct {
	Patterns format.Patterns
	// KindIsData is set if a late kind column needs no more care than other unknown keys.
	KindIsData bool
	// Ignored is told once of a key that a declared schema lacks, from any goroutine.
	Ignored func(error)
	// Strict makes such a key an error instead.
	Strict bool
}

// Reader is a format.Reader of objects: one a line, pretty-printed, or in an array.
type Reader struct {
	format.Framer
	options ReadOptions
	keys    map[string]bool // those of the first records
}

// Open looks at how the input begins, and consumes none of it.
func Open(ctx context.Context, in *format.Input, o ReadOptions) (*Reader, error) {
	head, final, err := in.Head(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reader{Framer: format.Lines{}, options: o, keys: map[string]bool{}}
	framer := r.Framer
	if isDocument(head, final) {
		r.Framer, framer = new(document), new(document)
	}
	for len(head) > 0 {
		f, _ := framer.Frame(head, true)
		if f.Size > 0 {
			r.noteKeys(head[:f.Size])
		}
		head = head[f.Advance:]
	}
	return r, nil
}

// noteKeys notes the keys of a record, as far as it can be read.
func (r *Reader) noteKeys(record []byte) {
	var s scanner
	if s.reset(record); s.peek() != '{' {
		return
	}
	for more := s.open('}'); more; more, _ = s.more('}') {
		key, err := s.key()
		if err != nil {
			return
		}
		if !r.keys[key] {
			r.keys[strings.Clone(key)] = true
		}
		if s.skip(1) != nil {
			return
		}
	}
}

// isDocument reports whether the input is other than one object a line. A
// first line that is merely broken does not make it so.
func isDocument(head []byte, final bool) bool {
	var s scanner
	if s.reset(head); s.peek() == '[' {
		s.i++
		c := s.peek()
		return c == '{' || c == ']' || c == 0
	}
	start, first := s.i, s.peek()
	err := s.skip(0)
	spans := bytes.ContainsAny(bytes.TrimSpace(head[start:s.i]), "\r\n")
	switch {
	case first != '{':
		return false
	case err != nil:
		line, _, _ := bytes.Cut(head[start:], []byte("\n"))
		return len(bytes.TrimSpace(line)) == 1 && spans || spans && !final && errors.Is(err, errCut)
	}
	end := s.i
	next := s.peek()
	return spans || (next == '{' || next == ',') && !bytes.Contains(head[end:s.i], []byte("\n"))
}

// Has implements format.Reader.
func (r *Reader) Has(column string) bool { return r.keys[column] }

// Observe implements format.Reader.
func (r *Reader) Observe(b *format.Block) *format.Shape {
	o := Observer{Values: format.Values{Patterns: r.options.Patterns}}
	shape := new(format.Shape)
	if shape.Observe(b, func(record []byte) error { return o.hopefully(shape, record) }); shape.Fault != nil {
		shape = new(format.Shape)
		shape.Observe(b, func(record []byte) error { return o.Row(shape, record) })
	}
	return shape
}

// Decoder implements format.Reader.
func (r *Reader) Decoder(t *catalog.Table, from *format.Shape) (func(*format.Block) changelog.Part, error) {
	var told atomic.Bool
	unknown := func(key string, nested bool) error {
		if key == changelog.KindColumn && !nested && !r.options.KindIsData {
			return errLateKind
		}
		if r.options.Strict && !nested {
			return format.ErrNoPlace(key, t)
		}
		if !told.Load() && !told.Swap(true) {
			r.options.Ignored(fmt.Errorf("keys that the schema does not name are ignored, such as %.200q%s", key, suggest.Hint(key, t.Names())))
		}
		return nil
	}
	plan := NewRowPlan(t, Options{Patterns: r.options.Patterns, Inferred: from, Unknown: unknown})
	if from == nil { // as in a header, "First Name" stands for first_name
		keys := slices.Sorted(maps.Keys(r.keys))
		columns, _ := format.Match(keys, t.Names())
		for i, key := range keys {
			_, exact := plan.root.index[key]
			switch {
			case exact:
			case columns[i] >= 0 && key != changelog.KindColumn:
				plan.root.index[key] = columns[i]
			case r.options.Strict:
				return nil, format.ErrNoPlace(key, t)
			}
		}
	}
	builder := format.NewBuilder(t)
	return func(block *format.Block) changelog.Part {
		d := plan.NewDecoder()
		return builder.Build(block, func(b *changelog.Batch, record []byte) error { return d.Row(b.Columns, b.Len, record) })
	}, nil
}

// document frames the values of top-level arrays, and values outside any, by their brackets.
type document struct{ inArray bool }

func (d *document) Frame(data []byte, final bool) (format.Frame, error) {
	if len(data) == 0 && final && d.inArray {
		return format.Frame{}, errors.New(`the array has no closing "]"; the file may be cut short`)
	}
	n := 0
	for ; n < len(data); n++ {
		if c := data[n]; c == '[' && !d.inArray || c == ']' && d.inArray {
			d.inArray = !d.inArray
		} else if c != ',' && c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	size := -1
	if n == 0 {
		if n = valueEnd(format.View(data)); n == 0 && final {
			n = len(data)
		}
		size = n
	}
	return format.Frame{Size: size, Advance: n, Lines: bytes.Count(data[:n], []byte("\n"))}, nil
}

// valueEnd returns the length of the value, or the rubbish, that s starts with; 0 if it goes on.
func valueEnd(s string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			// A string cannot span lines, which bounds the harm of a missing quote.
			for i = plainEnd(s, i+1); i < len(s) && s[i] != '"' && s[i] != '\n'; i = plainEnd(s, i+1) {
				if s[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			} else if depth < 0 {
				return max(i, 1)
			}
		case ',', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return 0
}
