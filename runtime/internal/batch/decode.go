package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// decoder copies buffers out of guest memory. Its first error sticks.
type decoder struct {
	mem    []byte
	budget int64 // buffers may overlap, so memory alone does not bound their sum
	err    error
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// view returns size bytes of guest memory, or nil after an error.
func (d *decoder) view(what string, address uint32, size int64) []byte {
	if size == 0 {
		return nil
	}
	if int64(address)+size > int64(len(d.mem)) {
		d.fail("%s, %d bytes at address %d, is outside the guest's memory", what, size, address)
	}
	if d.spend(size); d.err != nil {
		return nil
	}
	return d.mem[address : int64(address)+size]
}

func (d *decoder) spend(size int64) {
	if d.budget -= size; d.budget < 0 {
		d.fail("its buffers add up to more than the guest's memory limit")
	}
}

func (d *decoder) int32s(what string, address uint32, n int64) []int32 {
	b := d.view(what, address, 4*n)
	if len(b) == 0 {
		return []int32{}
	}
	// Unlike make, Clone does not clear first. What it allocates is aligned to 8.
	return littleEndian(unsafe.Slice((*int32)(unsafe.Pointer(&bytes.Clone(b)[0])), len(b)/4))
}

func word(b []byte, at int) uint32 { return binary.LittleEndian.Uint32(b[at:]) }

func countTypes(t catalog.Type) int {
	n := 1
	for _, f := range t.Fields {
		n += countTypes(f.Type)
	}
	return n
}

// columns reads the nodes that a header lists.
func (d *decoder) columns(header []byte, rows int, columns []catalog.Column) []*abi.Vector {
	if rows == 0 {
		return emptyColumns(columns)
	}
	count := 0
	for _, c := range columns {
		count += countTypes(c.Type)
	}
	if got := word(header, abi.HeaderNodeCount); int64(got) != int64(count) {
		d.fail("it has %d nodes, but its computed columns need %d", got, count)
	}
	nodes := d.view("the list of nodes", word(header, abi.HeaderNodes), int64(count)*abi.NodeSize)
	out := make([]*abi.Vector, len(columns))
	for i := 0; i < len(out) && d.err == nil; i++ {
		if out[i] = d.vector(&nodes, columns[i].Type, rows); d.err != nil {
			d.err = fmt.Errorf("column %.100q: %w", columns[i].Name, d.err)
		}
	}
	return out
}

func emptyColumns(columns []catalog.Column) []*abi.Vector {
	out := make([]*abi.Vector, len(columns))
	for i, c := range columns {
		out[i] = abi.NewVector(c.Type, 0)
	}
	return out
}

// vector takes a node and its children from the front of nodes.
func (d *decoder) vector(nodes *[]byte, t catalog.Type, length int) *abi.Vector {
	node := *nodes
	*nodes = node[abi.NodeSize:]
	if got := word(node, abi.NodeLength); int64(got) != int64(length) {
		d.fail("a node's length is %d, not %d", got, length)
		return nil
	}
	v, n := &abi.Vector{Type: t, Len: length}, int64(length)
	if address := word(node, abi.NodeValidity); address != 0 {
		v.Valid = bytes.Clone(d.view("the validity", address, (n+7)/8))
		if v.Valid != nil && length%8 != 0 {
			v.Valid[length/8] |= 0xff << (length % 8)
		}
	}
	size, items := n*int64(abi.Width(t.Kind)), length
	switch {
	case t.Kind == catalog.Boolean:
		// Every value costs a byte at least, which also bounds their number.
		size = (n + 7) / 8
		d.spend(n - size)
	case t.Kind == catalog.Struct:
		d.spend(n)
	case abi.HasOffsets(t.Kind):
		if v.Offsets = d.offsets(word(node, abi.NodeOffsets), n); d.err != nil {
			return nil
		}
		if items = int(v.Offsets[length]); !t.Kind.IsNested() {
			size = int64(items)
		}
	}
	if size > 0 {
		address, stated := word(node, abi.NodeData), int64(word(node, abi.NodeDataLength))
		if stated < size {
			d.fail("its data is %d bytes long, but its values need %d", stated, size)
		} else if int64(address)+stated > int64(len(d.mem)) {
			d.fail("the data, %d bytes at address %d, is outside the guest's memory", stated, address)
		}
		v.Data = bytes.Clone(d.view("the data", address, size))
	}
	for _, f := range t.Fields {
		if d.err == nil {
			v.Children = append(v.Children, d.vector(nodes, f.Type, items))
		}
	}
	return v
}

func (d *decoder) offsets(address uint32, n int64) []int32 {
	if n == 0 {
		return []int32{0}
	}
	if address == 0 {
		d.fail("it has no offsets")
	}
	offsets := d.int32s("the offsets", address, n+1)
	if d.err != nil {
		return nil
	}
	if offsets[0] != 0 {
		d.fail("its offsets start at %d, not 0", offsets[0])
	}
	var last int32
	for i, offset := range offsets {
		if offset < last {
			d.fail("its offsets fall at value %d", i-1)
			break
		}
		last = offset
	}
	return offsets
}

// rows reads the part of a header that side tables share. inputs is the
// argument's rows; with repeats, an input row may be behind several.
func (d *decoder) rows(header []byte, columns []catalog.Column, inputs int, repeats bool) *Rows {
	count := word(header, abi.HeaderRows)
	out := &Rows{Len: int(count)}
	switch address := word(header, abi.HeaderSources); {
	case count == 0:
		out.Sources = []int32{}
	case address == 0 && out.Len != inputs:
		d.fail("it has %d rows for %d input rows, and no sources", count, inputs)
	case address != 0:
		out.Sources = d.int32s("the list of sources", address, int64(count))
		d.checkSources(out.Sources, inputs, repeats)
	}
	if d.err == nil {
		out.Columns = d.columns(header, out.Len, columns)
	}
	return out
}

func (d *decoder) checkSources(sources []int32, inputs int, repeats bool) {
	last := int32(-1)
	for i, source := range sources {
		switch {
		case uint32(source) >= uint32(inputs):
			d.fail("row %d has the source %d, but the argument has %d rows", i, uint32(source), inputs)
		case source < last:
			d.fail("its sources fall at row %d", i)
		case source == last && !repeats:
			d.fail("input row %d gives several rows, but the transform does not declare `multiplies`", source)
		default:
			last = source
			continue
		}
		return
	}
}
