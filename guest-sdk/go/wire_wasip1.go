package guest

import (
	"encoding/binary"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// view returns n values at an address inside the argument, without copying.
// Its capacity is one more, which the padding after the last buffer allows.
func view[T any](at uint32, n int) []T {
	if at == 0 || n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&argument[at-address(argument)])), n+1)[:n]
}

func u32(b []byte, offset int) uint32 { return binary.LittleEndian.Uint32(b[offset:]) }

func (t *Table) decode(header []byte) (rows int, columns []*abi.Vector, kinds []abi.RowKind) {
	rows = int(u32(header, abi.HeaderRows))
	nodes := view[byte](u32(header, abi.HeaderNodes), int(u32(header, abi.HeaderNodeCount))*abi.NodeSize)
	for _, i := range t.reply.Reads {
		columns = append(columns, decodeVector(&nodes, t.Input().Columns[i].Type))
	}
	for range t.reply.Metadata {
		columns = append(columns, decodeVector(&nodes, catalog.TypeOf(catalog.BigInt)))
	}
	return rows, columns, view[abi.RowKind](u32(header, abi.HeaderKinds), rows)
}

func decodeVector(nodes *[]byte, t catalog.Type) *abi.Vector {
	node := *nodes
	*nodes = node[abi.NodeSize:]
	v := &abi.Vector{Type: t, Len: int(u32(node, abi.NodeLength))}
	v.Data = view[byte](u32(node, abi.NodeData), int(u32(node, abi.NodeDataLength)))
	if v.Valid = view[byte](u32(node, abi.NodeValidity), (v.Len+7)/8); v.Valid != nil && v.Len&7 != 0 {
		v.Valid[v.Len/8] |= 0xff << (v.Len & 7)
	}
	if abi.HasOffsets(t.Kind) {
		if v.Offsets = []int32{0}; v.Len > 0 {
			v.Offsets = view[int32](u32(node, abi.NodeOffsets), v.Len+1)
		}
	}
	for _, f := range t.Fields {
		v.Children = append(v.Children, decodeVector(nodes, f.Type))
	}
	return v
}

// pinned keeps what a reply points to from being collected before the host reads it.
var pinned []any

func pin[T any](s []T) uint32 {
	pinned = append(pinned, s)
	return address(s)
}

// encode returns the reply's header. Column buffers stay where they are.
func (t *Table) encode(out *output) []byte {
	clear(pinned)
	pinned = pinned[:0]
	var errors, side []uint32
	for _, e := range out.errors {
		message := []byte(e.err.Error())
		errors = append(errors, uint32(e.row), pin(message), uint32(len(message)))
	}
	for _, s := range t.sides {
		side = append(side, encodeHeader(len(s.sources), s.columns, s.sources)...)
	}
	columns := make([]*abi.Vector, len(t.computed))
	for i, c := range t.computed {
		columns[i] = &c.vec
	}
	header := encodeHeader(out.rows, columns, out.sources)
	header[abi.HeaderKinds/4] = pin(out.kinds)
	header[abi.HeaderErrorCount/4], header[abi.HeaderErrors/4] = uint32(len(out.errors)), pin(errors)
	header[abi.HeaderSide/4] = pin(side)
	return unsafe.Slice((*byte)(unsafe.Pointer(&header[0])), abi.HeaderSize)
}

func encodeHeader(rows int, columns []*abi.Vector, sources []int32) []uint32 {
	nodes := appendNodes(nil, columns)
	header := make([]uint32, abi.HeaderSize/4)
	header[abi.HeaderRows/4] = uint32(rows)
	header[abi.HeaderNodeCount/4], header[abi.HeaderNodes/4] = uint32(len(nodes)*4/abi.NodeSize), pin(nodes)
	header[abi.HeaderSources/4] = pin(sources)
	return header
}

func appendNodes(nodes []uint32, vectors []*abi.Vector) []uint32 {
	for _, v := range vectors {
		for len(v.Valid) > 0 && len(v.Valid)*8 < v.Len {
			v.Valid = append(v.Valid, 0xff)
		}
		nodes = append(nodes, uint32(v.Len), address(v.Valid), address(v.Offsets), address(v.Data), uint32(len(v.Data)))
		nodes = appendNodes(nodes, v.Children)
	}
	return nodes
}
