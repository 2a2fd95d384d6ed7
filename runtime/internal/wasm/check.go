package wasm

import (
	"fmt"
	"slices"
)

// anyType is a value that code which cannot be reached takes from an empty stack.
const anyType = 0

const i32 = "\x7f"

// checker follows the validation algorithm in the specification's appendix. It
// relies on Parse for nesting, and for the indexes that Parse checks.
type checker struct {
	*Module
	declared map[uint32]bool // the functions that ref.func may name

	reader
	locals []byte
	stack  []byte
	frames []frame
}

type frame struct {
	op Op
	FuncType
	height      int
	unreachable bool
}

func (c *checker) function(f Func) error {
	typ := c.Types[f.Type]
	c.reader, c.locals, c.stack = reader{buf: f.Code}, slices.Concat([]byte(typ.Params), f.Locals), c.stack[:0]
	c.open(Block, FuncType{Results: typ.Results})
	var in Instr
	for c.left() > 0 {
		at := c.pos
		c.instr(&in)
		if shape, ok := ShapeOf(in.Op); ok {
			c.plain(&in, shape)
		} else {
			c.step(&in)
		}
		if c.err != nil {
			return fmt.Errorf("instruction 0x%02x at byte %d: %w", uint16(in.Op), at, c.err)
		}
	}
	return nil
}

func (c *checker) push(types string) { c.stack = append(c.stack, types...) }

func (c *checker) popOne(want byte) byte {
	top := &c.frames[len(c.frames)-1]
	if len(c.stack) == top.height {
		if !top.unreachable {
			c.fail("a value is missing")
		}
		return anyType
	}
	got := c.stack[len(c.stack)-1]
	if c.stack = c.stack[:len(c.stack)-1]; got != want && got != anyType && want != anyType {
		c.fail("it needs %s, but finds %s", typeNames[want], typeNames[got])
	}
	return got
}

func (c *checker) pop(types string) {
	for i := len(types) - 1; i >= 0; i-- {
		c.popOne(types[i])
	}
}

func (c *checker) apply(params, results string) {
	c.pop(params)
	c.push(results)
}

func (c *checker) open(op Op, t FuncType) {
	c.frames = append(c.frames, frame{op: op, FuncType: t, height: len(c.stack)})
	c.push(t.Params)
}

func (c *checker) close() frame {
	top := c.frames[len(c.frames)-1]
	if c.pop(top.Results); len(c.stack) > top.height {
		c.fail("a value is left over")
	}
	c.frames = c.frames[:len(c.frames)-1]
	return top
}

// leave takes values from the stack, and marks the rest of the block as unreachable.
func (c *checker) leave(types string) {
	c.pop(types)
	top := &c.frames[len(c.frames)-1]
	c.stack, top.unreachable = c.stack[:top.height], true
}

// label returns the types that a branch carries.
func (c *checker) label(depth uint32) string {
	f := &c.frames[len(c.frames)-1-int(depth)]
	if f.op == Loop {
		return f.Params
	}
	return f.Results
}

func (c *checker) blockType(in *Instr) FuncType {
	switch {
	case in.Value >= 0:
		return c.Types[in.Value]
	case in.IsVoid():
		return FuncType{}
	}
	return FuncType{Results: one(byte(in.Value + 0x80))}
}

func one(t byte) string { return string(rune(t)) }

func (c *checker) need(ok bool, what string) {
	if !ok {
		c.fail("it needs %s", what)
	}
}

func (c *checker) plain(in *Instr, s Shape) {
	switch {
	case s.Width > 0, in.Op == MemorySize, in.Op == MemoryGrow, in.Op == MemoryCopy, in.Op == MemoryFill:
		c.need(c.Memory != nil, "a memory")
		c.need(s.Width == 0 || 1<<in.Index <= s.Width, "an alignment within its width")
	case in.Op == I8x16Shuffle:
		c.need(slices.Max(in.Code[2:]) < 32, "lanes that exist")
	}
	c.need(s.Lanes == 0 || in.Value < s.Lanes, "a lane that exists")
	c.apply(s.Params, s.Results)
}

func (c *checker) step(in *Instr) {
	switch in.Op {
	case Unreachable:
		c.leave("")
	case Block, Loop, If:
		if in.Op == If {
			c.pop(i32)
		}
		t := c.blockType(in)
		c.pop(t.Params)
		c.open(in.Op, t)
	case Else:
		c.open(Else, c.close().FuncType)
	case End:
		f := c.close()
		c.need(f.op != If || f.Params == f.Results, "an else")
		c.push(f.Results)
	case Br:
		c.leave(c.label(in.Index))
	case BrIf:
		c.pop(i32)
		c.apply(c.label(in.Index), c.label(in.Index))
	case BrTable:
		c.pop(i32)
		before, arity := c.stack, len(c.label(in.Labels[0]))
		for _, depth := range in.Labels {
			c.need(len(c.label(depth)) == arity, "labels that take as many values")
			c.pop(c.label(depth))
			c.stack = before
		}
		c.leave("")
	case Return:
		c.leave(c.frames[0].Results)
	case Call:
		t := c.TypeOf(in.Index)
		c.apply(t.Params, t.Results)
	case CallIndirect:
		c.need(c.Table != nil && c.Table.Type == FuncRef, "a table of functions")
		c.pop(i32)
		c.apply(c.Types[in.Index].Params, c.Types[in.Index].Results)
	case Drop:
		c.popOne(anyType)
	case Select:
		c.pop(i32)
		t := c.popOne(anyType)
		t = max(t, c.popOne(t))
		c.need(t != FuncRef && t != ExternRef, "a type, to select references")
		c.push(one(t))
	case SelectTyped:
		t := one(byte(in.Value))
		c.apply(t+t+i32, t)
	case LocalGet:
		c.push(one(c.locals[in.Index]))
	case LocalSet:
		c.popOne(c.locals[in.Index])
	case LocalTee:
		c.apply(one(c.locals[in.Index]), one(c.locals[in.Index]))
	case GlobalGet:
		c.push(one(c.Globals[in.Index].Type))
	case GlobalSet:
		c.need(c.Globals[in.Index].Mutable == 1, "a mutable global")
		c.popOne(c.Globals[in.Index].Type)
	case RefNull:
		c.push(one(byte(in.Value)))
	case RefIsNull:
		t := c.popOne(anyType)
		c.need(t == FuncRef || t == ExternRef || t == anyType, "a reference")
		c.push(i32)
	case RefFunc:
		c.need(c.declared[in.Index], "a function that is declared in a segment")
		c.push(one(FuncRef))
	case MemoryInit, DataDrop:
		c.need(c.DataCount != nil && uint64(in.Index) < uint64(len(c.Segments)), "a data segment that is counted")
		if in.Op == MemoryInit {
			c.need(c.Memory != nil, "a memory")
			c.pop(i32 + i32 + i32)
		}
	case ElemDrop:
		c.need(uint64(in.Index) < uint64(len(c.Elements)), "an element segment that exists")
	case TableGet, TableSet, TableInit, TableCopy, TableGrow, TableSize, TableFill:
		if c.need(c.Table != nil, "a table"); c.Table != nil {
			c.tableStep(in, one(c.Table.Type))
		}
	default:
		c.unsupported("an unknown instruction")
	}
}

func (c *checker) tableStep(in *Instr, t string) {
	switch in.Op {
	case TableGet:
		c.apply(i32, t)
	case TableSet:
		c.pop(i32 + t)
	case TableInit:
		c.need(uint64(in.Index) < uint64(len(c.Elements)) && c.Elements[in.Index].Type == t[0], "an element segment of the table's type")
		c.pop(i32 + i32 + i32)
	case TableCopy:
		c.pop(i32 + i32 + i32)
	case TableGrow:
		c.apply(t+i32, i32)
	case TableSize:
		c.push(i32)
	case TableFill:
		c.pop(i32 + t + i32)
	}
}
