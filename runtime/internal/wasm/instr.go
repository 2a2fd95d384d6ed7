package wasm

import (
	"encoding/binary"
	"fmt"
)

// Op is an opcode. One with a prefix has it in the high byte.
type Op uint16

// The opcodes that admission or the rewrite has to tell apart.
const (
	Unreachable   Op = 0x00
	Nop           Op = 0x01
	Block         Op = 0x02
	Loop          Op = 0x03
	If            Op = 0x04
	Else          Op = 0x05
	End           Op = 0x0b
	Br            Op = 0x0c
	BrIf          Op = 0x0d
	BrTable       Op = 0x0e
	Return        Op = 0x0f
	Call          Op = 0x10
	CallIndirect  Op = 0x11
	Drop          Op = 0x1a
	Select        Op = 0x1b
	SelectTyped   Op = 0x1c
	LocalGet      Op = 0x20
	LocalSet      Op = 0x21
	LocalTee      Op = 0x22
	GlobalGet     Op = 0x23
	GlobalSet     Op = 0x24
	TableGet      Op = 0x25
	TableSet      Op = 0x26
	I32Load       Op = 0x28
	I64Load       Op = 0x29
	I32Load8U     Op = 0x2d
	I32Load16U    Op = 0x2f
	I32Store      Op = 0x36
	I64Store      Op = 0x37
	I32Store8     Op = 0x3a
	I32Store16    Op = 0x3b
	I64Store32    Op = 0x3e
	MemorySize    Op = 0x3f
	MemoryGrow    Op = 0x40
	I32Const      Op = 0x41
	I64Const      Op = 0x42
	F32Const      Op = 0x43
	F64Const      Op = 0x44
	I32Eqz        Op = 0x45
	I32Eq         Op = 0x46
	I32LtU        Op = 0x49
	I32GtU        Op = 0x4b
	I64Eqz        Op = 0x50
	I64LtS        Op = 0x53
	I32Ctz        Op = 0x68
	I32Add        Op = 0x6a
	I32Sub        Op = 0x6b
	I32Shl        Op = 0x74
	I32ShrU       Op = 0x76
	I64Add        Op = 0x7c
	I64Sub        Op = 0x7d
	I32WrapI64    Op = 0xa7
	I64ExtendI32U Op = 0xad
	I64Extend32S  Op = 0xc4
	RefNull       Op = 0xd0
	RefIsNull     Op = 0xd1
	RefFunc       Op = 0xd2
	MemoryInit    Op = 0xfc08
	DataDrop      Op = 0xfc09
	MemoryCopy    Op = 0xfc0a
	MemoryFill    Op = 0xfc0b
	TableInit     Op = 0xfc0c
	ElemDrop      Op = 0xfc0d
	TableCopy     Op = 0xfc0e
	TableGrow     Op = 0xfc0f
	TableSize     Op = 0xfc10
	TableFill     Op = 0xfc11
	V128Load      Op = 0xfd00
	V128Store     Op = 0xfd0b
	V128Const     Op = 0xfd0c
	I8x16Shuffle  Op = 0xfd0d
	I8x16Splat    Op = 0xfd0f
	I8x16Eq       Op = 0xfd23
	I8x16Bitmask  Op = 0xfd64
)

// Instr is one decoded instruction.
type Instr struct {
	Op Op
	// Index is the label, function, type, local, global or segment that it names;
	// or the logarithm of its alignment.
	Index uint32
	// Value is an integer constant, a lane or a value type; or a block's type,
	// which is negative unless it is a type index.
	Value int64
	// Labels are those of a br_table, the default last.
	Labels []uint32
	// Code is its encoding.
	Code []byte
}

// IsVoid reports whether a block, loop or if takes and gives no values.
func (in *Instr) IsVoid() bool { return in.Value == Void-0x80 }

// Decode appends to list the instructions of code that Parse has accepted, or
// that was derived from such code.
func Decode(list []Instr, code []byte) ([]Instr, error) {
	r := reader{buf: code}
	for r.left() > 0 {
		list = append(list, Instr{})
		r.instr(&list[len(list)-1])
	}
	return list, r.err
}

func (r *reader) instr(in *Instr) {
	start := r.pos
	*in = Instr{Op: Op(r.byte())}
	switch op := in.Op; op {
	case Unreachable, Nop, Else, End, Return, Drop, Select, RefIsNull:
	case Block, Loop, If:
		in.Value = r.signed(33)
		if r.err == nil && in.Value < 0 && r.buf[start+1] != Void && !isValueType(r.buf[start+1]) {
			r.unsupported("an unknown block type")
		}
	case Br, BrIf, Call, LocalGet, LocalSet, LocalTee, GlobalGet, GlobalSet, RefFunc:
		in.Index = r.u32()
	case BrTable:
		in.Labels = make([]uint32, r.count("br_table targets", maxBranchTable)+1)
		for i := range in.Labels {
			in.Labels[i] = r.u32()
		}
	case CallIndirect:
		in.Index = r.u32()
		r.index("table", 1)
	case SelectTyped:
		if r.byte() != 1 {
			r.unsupported("a select of several values")
		}
		in.Value = int64(r.valueType())
	case TableGet, TableSet:
		r.index("table", 1)
	case MemorySize, MemoryGrow:
		r.memoryIndex()
	case I32Const:
		in.Value = r.signed(32)
	case I64Const:
		in.Value = r.signed(64)
	case F32Const:
		r.bytes(4)
	case F64Const:
		r.bytes(8)
	case RefNull:
		in.Value = int64(r.refType())
	case 0xfc:
		in.Op = r.prefixed(op)
		r.bulkOperands(in)
	case 0xfd:
		in.Op = r.prefixed(op)
		r.vectorOperands(in)
	case 0x12, 0x13:
		r.unsupported("tail calls")
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		r.unsupported("exceptions")
	case 0xfe:
		r.unsupported("threads")
	default:
		if op >= I32Load && op <= I64Store32 {
			r.memoryOperand(in)
		} else if op < I32Eqz || op > I64Extend32S {
			r.unsupported(fmt.Sprintf("the instruction 0x%02x", byte(op)))
		}
	}
	in.Code = r.buf[start:r.pos]
}

// prefixed reads the rest of a two-part opcode. A padded one is refused,
// because the engines would disagree on where the instruction ends.
func (r *reader) prefixed(prefix Op) Op {
	start := r.pos
	sub := r.u32()
	var shortest [binary.MaxVarintLen32]byte
	switch {
	case sub > 0xff && prefix == 0xfd:
		r.unsupported("relaxed SIMD")
	case sub > 0xff:
		r.unsupported(fmt.Sprintf("the instruction 0x%02x %d", byte(prefix), sub))
	case r.pos-start != binary.PutUvarint(shortest[:], uint64(sub)):
		r.fail("an opcode is padded")
	}
	return prefix<<8 | Op(byte(sub))
}

func (r *reader) bulkOperands(in *Instr) {
	switch op := in.Op; op {
	case MemoryInit:
		in.Index = r.u32()
		r.memoryIndex()
	case DataDrop, ElemDrop:
		in.Index = r.u32()
	case MemoryCopy:
		r.memoryIndex()
		r.memoryIndex()
	case MemoryFill:
		r.memoryIndex()
	case TableInit:
		in.Index = r.u32()
		r.index("table", 1)
	case TableCopy:
		r.index("table", 1)
		r.index("table", 1)
	case TableGrow, TableSize, TableFill:
		r.index("table", 1)
	default:
		if op > TableFill {
			r.unsupported(fmt.Sprintf("the instruction 0xfc %d", byte(op)))
		}
	}
}

func (r *reader) vectorOperands(in *Instr) {
	switch op := byte(in.Op); {
	case op <= 11, op == 92, op == 93: // loads and stores
		r.memoryOperand(in)
	case op <= 13: // const, shuffle
		r.bytes(16)
	case op >= 21 && op <= 34: // extract or replace a lane
		in.Value = int64(r.byte())
	case op >= 84 && op <= 91: // load or store a lane
		r.memoryOperand(in)
		in.Value = int64(r.byte())
	}
}

func (r *reader) memoryIndex() {
	if r.byte() != 0 {
		r.unsupported("several memories")
	}
}

func (r *reader) memoryOperand(in *Instr) {
	if in.Index = r.u32(); in.Index >= 64 {
		r.unsupported("several memories")
	} else if in.Index > 4 {
		r.fail("an alignment is too large")
	}
	r.u32()
}
