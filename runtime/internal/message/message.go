// Package message turns control messages into MessagePack and back, within
// limits that a guest cannot argue with.
package message

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/millrace-project/millrace/abi"
)

// maxValues bounds the host's memory, where a value takes far more than the
// one byte that it may take in a message.
const maxValues = 1 << 21

var errTooDeep = fmt.Errorf("it nests deeper than %d levels", abi.MaxMessageDepth)

func checkSize(n int) error {
	if n > abi.MaxMessageBytes {
		return fmt.Errorf("it is %d bytes long; the limit is %d MiB", n, abi.MaxMessageBytes>>20)
	}
	return nil
}

// Encode returns the bytes of a message.
func Encode(m abi.Map) ([]byte, error) {
	var buf bytes.Buffer
	if err := encode(msgpack.NewEncoder(&buf), m, 1); err != nil {
		return nil, err
	}
	return buf.Bytes(), checkSize(buf.Len())
}

func encode(e *msgpack.Encoder, value any, depth int) (err error) {
	switch v := value.(type) {
	case nil:
		return e.EncodeNil()
	case bool:
		return e.EncodeBool(v)
	case int:
		return e.EncodeInt(int64(v))
	case int64:
		return e.EncodeInt(v)
	case float64:
		return e.EncodeFloat64(v)
	case string:
		return e.EncodeString(v)
	case []byte:
		return e.EncodeBytes(v)
	case []any:
		if depth > abi.MaxMessageDepth {
			return errTooDeep
		}
		err = e.EncodeArrayLen(len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			err = encode(e, v[i], depth+1)
		}
		return err
	case abi.Map:
		if depth > abi.MaxMessageDepth {
			return errTooDeep
		}
		err = e.EncodeMapLen(len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			err = errors.Join(e.EncodeString(v[i].Key), encode(e, v[i].Value, depth+1))
		}
		return err
	}
	return fmt.Errorf("a message cannot hold a %T", value)
}

// Decode reads a message. The result does not refer to b.
func Decode(b []byte) (abi.Map, error) {
	if err := checkSize(len(b)); err != nil {
		return nil, err
	}
	in := bytes.NewReader(b)
	d := &decoder{Decoder: msgpack.NewDecoder(in), in: in, budget: maxValues}
	value, err := d.value(1)
	m, isMap := value.(abi.Map)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it ends too early")
	case err != nil:
		return nil, err
	case !isMap:
		return nil, errors.New("it is not a MessagePack map")
	case in.Len() > 0:
		return nil, fmt.Errorf("%d bytes follow its end", in.Len())
	}
	return m, nil
}

type decoder struct {
	*msgpack.Decoder
	in     *bytes.Reader // the Decoder does not read ahead in it
	budget int
}

func (d *decoder) value(depth int) (any, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case code == msgpcode.Nil:
		return nil, d.DecodeNil()
	case code == msgpcode.True, code == msgpcode.False:
		return d.DecodeBool()
	case code == msgpcode.Float, code == msgpcode.Double:
		return d.DecodeFloat64()
	case code == msgpcode.Uint64:
		n, err := d.DecodeUint64()
		if n > math.MaxInt64 {
			return nil, errors.New("it holds an integer beyond the signed 64-bit range")
		}
		return int64(n), err
	case msgpcode.IsFixedNum(code), code >= msgpcode.Uint8 && code <= msgpcode.Int64:
		return d.DecodeInt64()
	case msgpcode.IsBin(code):
		return d.bytes()
	case msgpcode.IsString(code):
		b, err := d.bytes()
		if err == nil && !utf8.Valid(b) {
			err = errors.New("it holds a string that is not UTF-8")
		}
		return string(b), err
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		return d.list(depth)
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		return d.entries(depth)
	}
	return nil, fmt.Errorf("it holds an extension or unknown type (0x%02x)", code)
}

// holds reports whether n bytes are left. In a 32-bit int, a huge n is negative.
func (d *decoder) holds(n int) bool { return uint(n) <= uint(d.in.Len()) }

func (d *decoder) bytes() ([]byte, error) {
	n, err := d.DecodeBytesLen()
	if err != nil || !d.holds(n) {
		return nil, io.ErrUnexpectedEOF
	}
	b := make([]byte, n)
	return b, d.ReadFull(b)
}

// admit checks a list or a map before room is made for its n items.
func (d *decoder) admit(n, depth int) error {
	d.budget -= n
	switch {
	case depth > abi.MaxMessageDepth:
		return errTooDeep
	case !d.holds(n):
		return io.ErrUnexpectedEOF
	case d.budget < 0:
		return fmt.Errorf("it holds more than %d values", maxValues)
	}
	return nil
}

func (d *decoder) list(depth int) (any, error) {
	n, err := d.DecodeArrayLen()
	if err = errors.Join(err, d.admit(n, depth)); err != nil {
		return nil, err
	}
	list := make([]any, n)
	for i := range list {
		if list[i], err = d.value(depth + 1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (d *decoder) entries(depth int) (any, error) {
	n, err := d.DecodeMapLen()
	if err = errors.Join(err, d.admit(n, depth)); err != nil {
		return nil, err
	}
	m, seen := make(abi.Map, n), map[string]bool{}
	for i := range m {
		key, err := d.value(depth + 1)
		if err != nil {
			return nil, err
		}
		name, ok := key.(string)
		if !ok {
			return nil, errors.New("it holds a map key that is not a string")
		}
		if seen[name] {
			return nil, fmt.Errorf("it holds the key %.100q twice", name)
		}
		m[i].Key, seen[name] = name, true
		if m[i].Value, err = d.value(depth + 1); err != nil {
			return nil, err
		}
	}
	return m, nil
}
