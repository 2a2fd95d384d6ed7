package guest

import (
	"slices"
	"unsafe"
)

// The setters here run for nearly every row. In Wasm each call, nil check and
// bounds check is dear, so each setter makes one test, of several conditions
// folded into a sign bit, and then writes through raw pointers.

// short is the longest string that is copied as whole words, since a small
// memory.copy costs more than the row around it. Such a copy reads and writes
// past the string's end.
const short = 32

// readable is an address up to which a short copy can start without leaving
// memory. It stays 0 outside Wasm, where reading past a string's end is not safe.
var readable int

// slice is the layout of any slice.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

func (c *Out) data() *slice    { return (*slice)(unsafe.Pointer(&c.vec.Data)) }
func (c *Out) offsets() *slice { return (*slice)(unsafe.Pointer(&c.vec.Offsets)) }

// differ is negative unless a and b, which are not, are equal.
func differ(a, b int) int { return -(a ^ b) }

// unfit is negative unless s can be copied as whole words. An empty string may have no address.
func unfit(s string) int {
	at := int(uintptr(unsafe.Pointer(unsafe.StringData(s))))
	return (short - len(s)) | (readable - at) | (at - 1)
}

// chunk is a struct because Go copies an array with a call.
type chunk struct{ bytes [short]byte }

func copyShort(to unsafe.Pointer, s string) {
	*(*chunk)(to) = *(*chunk)(unsafe.Pointer(unsafe.StringData(s)))
}

// end completes value number row, for which Data and Offsets have room.
func (c *StringOut) end(row, used int) {
	c.vec.Len, c.data().len, c.offsets().len = row+1, used, row+2
	*(*int32)(unsafe.Add(c.offsets().data, (row+1)*4)) = int32(used)
}

// Set sets the row's value, which must be valid UTF-8.
//
//go:nosplit
func (c *StringOut) Set(r *Row, s string) {
	data, row := c.data(), r.out
	used := data.len
	if differ(c.vec.Len, row)|(data.cap-used-short)|(c.offsets().cap-row-2)|unfit(s) >= 0 {
		copyShort(unsafe.Add(data.data, used), s)
		c.end(row, used+len(s))
		return
	}
	c.setSlowly(r, s)
}

// Concat sets the row's value to the parts joined, without the allocation that + makes.
//
//go:nosplit
func (c *StringOut) Concat(r *Row, parts ...string) {
	data, row := c.data(), r.out
	used := data.len
	room := differ(c.vec.Len, row) | (data.cap - used - short*len(parts)) | (c.offsets().cap - row - 2)
	// The usual numbers of parts need no loop, each turn of which is metered.
	if len(parts) == 2 || len(parts) == 3 {
		first, second, last := parts[0], parts[1], parts[len(parts)-1]
		if room|unfit(first)|unfit(second)|unfit(last) >= 0 {
			to, length := unsafe.Add(data.data, used), len(first)+len(second)
			copyShort(to, first)
			copyShort(unsafe.Add(to, len(first)), second)
			if len(parts) == 3 {
				copyShort(unsafe.Add(to, length), last)
				length += len(last)
			}
			c.end(row, used+length)
			return
		}
	}
	if room < 0 {
		c.setSlowly(r, parts...)
		return
	}
	for _, s := range parts {
		if unfit(s) < 0 {
			c.setSlowly(r, parts...)
			return
		}
		copyShort(unsafe.Add(data.data, used), s)
		used += len(s)
	}
	c.end(row, used)
}

func (c *StringOut) setSlowly(r *Row, parts ...string) {
	c.align(r.out)
	v := &c.vec
	for _, s := range parts {
		v.Data = append(v.Data, s...)
	}
	v.End()
	v.Data, v.Offsets = slices.Grow(v.Data, short*len(parts)), slices.Grow(v.Offsets, 1)
}

// Set sets the row's value.
//
//go:nosplit
func (c *IntOut) Set(r *Row, n int64) {
	data, row := c.data(), r.out
	if differ(c.vec.Len, row)|(data.cap-row*8-8) >= 0 {
		*(*int64)(unsafe.Add(data.data, row*8)) = n
		c.vec.Len, data.len = row+1, row*8+8
		return
	}
	c.setSlowly(r, n)
}

//go:noinline
func (c *IntOut) setSlowly(r *Row, n int64) {
	c.align(r.out)
	c.vec.AppendInt(n)
}
