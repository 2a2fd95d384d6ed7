package parquet

import (
	"bytes"
	"context"
	"errors"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/millrace-project/millrace/catalog"
)

// thriftReader reads the few fields of Parquet's own structures that arrow-go does not check or show.
type thriftReader struct {
	*thrift.TCompactProtocol
	ctx context.Context
}

func newThriftReader(transport thrift.TTransport) thriftReader {
	return thriftReader{thrift.NewTCompactProtocolConf(transport, nil), context.Background()}
}

// fields calls read on each field of a struct. It must read the field's value, or skip it.
func (p thriftReader) fields(read func(id int16, typ thrift.TType) error) error {
	if _, err := p.ReadStructBegin(p.ctx); err != nil {
		return err
	}
	for {
		_, typ, id, err := p.ReadFieldBegin(p.ctx)
		if err == nil && typ == thrift.STOP {
			return p.ReadStructEnd(p.ctx)
		} else if err == nil {
			err = read(id, typ)
		}
		if err != nil {
			return err
		}
	}
}

// footerReader walks the schema in a footer before arrow-go does.
type footerReader struct {
	thriftReader
	footer []byte
	rest   *bytes.Buffer
}

// prepareFooter bounds the schema's child counts, its depth and the length of its paths. arrow-go allocates and
// recurses by them unchecked, and running out of memory or stack cannot be recovered from.
// It also hides the logical types that arrow-go does not know, so that their columns are read as they are stored.
func prepareFooter(footer []byte) error {
	const schemaField = 2
	r := footerReader{footer: footer, rest: bytes.NewBuffer(footer)}
	r.thriftReader = newThriftReader(&thrift.TMemoryBuffer{Buffer: r.rest})
	return r.fields(func(id int16, typ thrift.TType) error {
		if id != schemaField || typ != thrift.LIST {
			return r.Skip(r.ctx, typ)
		}
		// group is an enclosing one, with the children still to come and the length of its path.
		type group struct{ children, path int }
		_, elements, err := r.ReadListBegin(r.ctx)
		open, paths, promised := []group{{children: elements}}, 0, 0
		for i := 0; i < elements && err == nil; i++ {
			for open[len(open)-1].children == 0 {
				open = open[:len(open)-1]
			}
			parent := &open[len(open)-1]
			parent.children--
			var name string
			var children int32
			name, children, err = r.element()
			path := parent.path + len(name) + 16
			open, paths, promised = append(open, group{int(children), path}), paths+path, promised+int(children)
			if children < 0 || promised > elements || len(open) > 4*catalog.MaxDepth || paths > 64<<20 {
				return errors.New("the schema's groups are too large or too deep")
			}
		}
		return err
	})
}

func (r footerReader) element() (name string, children int32, err error) {
	const nameField, childrenField, logicalTypeField = 4, 5, 10
	err = r.fields(func(id int16, typ thrift.TType) (err error) {
		switch {
		case id == nameField && typ == thrift.STRING:
			name, err = r.ReadString(r.ctx)
		case id == childrenField && typ == thrift.I32:
			children, err = r.ReadI32(r.ctx)
		case id == logicalTypeField && typ == thrift.STRUCT:
			err = r.logicalType()
		default:
			err = r.Skip(r.ctx, typ)
		}
		return err
	})
	return name, children, err
}

// logicalType gives an unknown one's field a number that means nothing, so that it is passed over.
func (r footerReader) logicalType() error {
	const reserved, lastKnown = 9, 18
	header := &r.footer[len(r.footer)-r.rest.Len()-1]
	known := false
	err := r.fields(func(id int16, typ thrift.TType) error {
		known = known || id >= 1 && id <= lastKnown && id != reserved
		return r.Skip(r.ctx, typ)
	})
	if !known {
		// The byte has in its high half the distance from the field before, or else is the number itself.
		*header |= 0x70
	}
	return err
}
