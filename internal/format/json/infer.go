package json

import (
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

// Observer adds what objects hold to a shape, on one goroutine. Its input is UTF-8.
type Observer struct {
	scanner
	Values format.Values
}

// Row adds an object to a shape of rows. A malformed one adds nothing.
func (o *Observer) Row(shape *format.Shape, object []byte) error {
	if o.reset(object); o.peek() != '{' {
		return errNotObject
	}
	if err := o.skip(0); err != nil {
		return err
	}
	if err := o.finish(); err != nil {
		return err
	}
	return o.hopefully(shape, object)
}

// hopefully is Row in one pass, which leaves the shape spoilt if it fails.
func (o *Observer) hopefully(shape *format.Shape, object []byte) error {
	if o.reset(object); o.peek() != '{' {
		return errNotObject
	}
	if err := o.observe(shape, 0); err != nil {
		return err
	}
	return o.finish()
}

func (o *Observer) observe(shape *format.Shape, depth int) (err error) {
	var s string
	switch c := o.peek(); {
	case c == '"':
		if s, err = o.str(); err == nil {
			shape.AddString(&o.Values, s)
		}
	case c != '{' && c != '[':
		if s, err = o.literal(); err == nil && s != "null" {
			shape.AddLiteral(s)
		}
	case depth >= catalog.MaxDepth:
		shape.AddOpaque()
		return o.skip(depth)
	case c == '[':
		for item, more := shape.AddArray(), o.open(']'); more; more, err = o.more(']') {
			if err := o.observe(item, depth+1); err != nil {
				return err
			}
		}
	default:
		shape.AddObject()
		for more := o.open('}'); more; more, err = o.more('}') {
			if s, err = o.key(); err != nil {
				return err
			}
			if err := o.observe(shape.Field(s), depth+1); err != nil {
				return err
			}
		}
	}
	return err
}
