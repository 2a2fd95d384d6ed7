// Package msgpack reads and writes control messages inside a guest. The usual
// library needs reflection, which nearly doubles a guest's size and compile time.
package msgpack

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/millrace-project/millrace/abi"
)

// Append appends the encoding of a tree. Anything that a tree may not hold becomes nil.
func Append(b []byte, tree any) []byte {
	sized := func(code byte, n int) []byte { return binary.BigEndian.AppendUint32(append(b, code), uint32(n)) }
	switch v := tree.(type) {
	case bool:
		if v {
			return append(b, 0xc3)
		}
		return append(b, 0xc2)
	case int:
		return Append(b, int64(v))
	case int64:
		return binary.BigEndian.AppendUint64(append(b, 0xd3), uint64(v))
	case float64:
		return binary.BigEndian.AppendUint64(append(b, 0xcb), math.Float64bits(v))
	case string:
		if len(v) < 32 {
			return append(append(b, 0xa0|byte(len(v))), v...)
		}
		return append(sized(0xdb, len(v)), v...)
	case []byte:
		return append(sized(0xc6, len(v)), v...)
	case []any:
		b = sized(0xdd, len(v))
		for _, item := range v {
			b = Append(b, item)
		}
		return b
	case abi.Map:
		b = sized(0xdf, len(v))
		for _, e := range v {
			b = Append(Append(b, e.Key), e.Value)
		}
		return b
	}
	return append(b, 0xc0)
}

// Decode reads a message from the host.
func Decode(b []byte) (abi.Map, error) {
	d := decoder{rest: b}
	m, ok := d.value().(abi.Map)
	if !ok || d.bad {
		return nil, errors.New("the host's message is not a MessagePack map")
	}
	return m, nil
}

type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.bad, d.rest = true, nil
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) uint(size uint64) (n uint64) {
	for _, c := range d.take(size) {
		n = n<<8 | uint64(c)
	}
	return n
}

func (d *decoder) value() any {
	switch c := d.uint(1); {
	case c <= 0x7f || c >= 0xe0:
		return int64(int8(c))
	case c <= 0x8f:
		return d.entries(c & 0x0f)
	case c <= 0x9f:
		return d.items(c & 0x0f)
	case c <= 0xbf:
		return string(d.take(c & 0x1f))
	case c == 0xc0:
		return nil
	case c == 0xc2 || c == 0xc3:
		return c == 0xc3
	case c >= 0xc4 && c <= 0xc6:
		return append([]byte{}, d.take(d.uint(1<<(c-0xc4)))...)
	case c == 0xca:
		return float64(math.Float32frombits(uint32(d.uint(4))))
	case c == 0xcb:
		return math.Float64frombits(d.uint(8))
	case c >= 0xcc && c <= 0xcf:
		return int64(d.uint(1 << (c - 0xcc)))
	case c >= 0xd0 && c <= 0xd3:
		size := uint64(1) << (c - 0xd0)
		return int64(d.uint(size)<<(64-8*size)) >> (64 - 8*size)
	case c >= 0xd9 && c <= 0xdb:
		return string(d.take(d.uint(1 << (c - 0xd9))))
	case c == 0xdc || c == 0xdd:
		return d.items(d.uint(2 << (c - 0xdc)))
	case c == 0xde || c == 0xdf:
		return d.entries(d.uint(2 << (c - 0xde)))
	}
	d.bad = true
	return nil
}

func (d *decoder) items(n uint64) []any {
	items := []any{}
	for ; n > 0 && !d.bad; n-- {
		items = append(items, d.value())
	}
	return items
}

func (d *decoder) entries(n uint64) abi.Map {
	m := abi.Map{}
	for ; n > 0 && !d.bad; n-- {
		key, ok := d.value().(string)
		d.bad = d.bad || !ok
		m = append(m, abi.Entry{Key: key, Value: d.value()})
	}
	return m
}
