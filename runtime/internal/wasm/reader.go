package wasm

import (
	"fmt"
	"unicode/utf8"
)

// reader decodes with a sticky error: after the first fault it is empty and
// every read gives zero, so callers check once.
type reader struct {
	buf []byte
	pos int
	err error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.pos = len(r.buf)
}

// unsupported refuses a feature that came after WebAssembly 2.0.
func (r *reader) unsupported(feature string) {
	r.fail("it uses %s; build it for plain WebAssembly 2.0", feature)
}

func (r *reader) left() int { return len(r.buf) - r.pos }

func (r *reader) byte() byte {
	if r.pos >= len(r.buf) {
		r.fail("it ends too early")
		return 0
	}
	r.pos++
	return r.buf[r.pos-1]
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(r.left()) {
		r.fail("it ends too early")
		return nil
	}
	r.pos += int(n)
	return r.buf[r.pos-int(n) : r.pos]
}

func (r *reader) u32() uint32 {
	var v uint32
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			r.fail("an integer is too large")
			return 0
		}
		v |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
}

// signed reads a signed LEB128 integer of the given width.
func (r *reader) signed(bits int) int64 {
	var v int64
	for shift := 0; shift < bits; shift += 7 {
		b := r.byte()
		v |= int64(b&0x7f) << shift
		if b >= 0x80 {
			continue
		}
		if rest := bits - shift; rest < 7 {
			// The bits beyond the width must repeat the sign.
			if high := b >> (rest - 1); high != 0 && high != 0x7f>>(rest-1) {
				break
			}
		}
		if b&0x40 != 0 && shift+7 < 64 {
			v |= -1 << (shift + 7)
		}
		return v
	}
	r.fail("an integer is too large")
	return 0
}

// count reads the length of a vector whose entries take a byte or more each.
func (r *reader) count(what string, limit int) int {
	n := r.u32()
	switch {
	case uint64(n) > uint64(r.left()):
		r.fail("it claims %d %s, but only %d bytes are left", n, what, r.left())
	case int(n) > limit:
		r.fail("it has %d %s; the limit is %d", n, what, limit)
	default:
		return int(n)
	}
	return 0
}

// index reads an index into a space of n entries.
func (r *reader) index(what string, n int) uint32 {
	i := r.u32()
	if uint64(i) >= uint64(n) {
		r.fail("there is no %s %d", what, i)
		return 0
	}
	return i
}

func (r *reader) name() string {
	b := r.bytes(r.u32())
	if !utf8.Valid(b) {
		r.fail("a name is not UTF-8")
	}
	return string(b)
}

func (r *reader) valueType() byte {
	t := r.byte()
	if !isValueType(t) {
		r.unsupported(fmt.Sprintf("the value type 0x%02x", t))
	}
	return t
}

func (r *reader) refType() byte {
	t := r.byte()
	if t != FuncRef && t != ExternRef {
		r.unsupported(fmt.Sprintf("the reference type 0x%02x", t))
	}
	return t
}

func isValueType(t byte) bool { return t >= V128 && t <= I32 || t == FuncRef || t == ExternRef }
