// Package json reads and writes rows as JSON objects. Its Decoder and Observer
// work on one object from anywhere; its Reader works on a stream of them.
package json

import (
	"context"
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
