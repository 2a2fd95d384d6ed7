package wasm

import (
	"errors"
	"fmt"
)

// ErrMisplaced marks a valid module that no engine can make an instance of.
var ErrMisplaced = errors.New("it cannot be instantiated")

// Validate checks the types of a parsed module, and that its segments fit. Unlike
// Parse, it can take far longer than reading the module does.
func (m *Module) Validate() error {
	c := &checker{Module: m, declared: map[uint32]bool{}}
	for _, e := range m.Exports {
		if e.Kind == KindFunc {
			c.declared[e.Index] = true
		}
	}
	for i, g := range m.Globals {
		if c.constant(g.Init) != g.Type {
			return fmt.Errorf("global %d starts with a value of another type", i)
		}
	}
	for i, e := range m.Elements {
		for _, item := range e.Items {
			if c.constant(item) != e.Type {
				return fmt.Errorf("element segment %d holds a value of another type", i)
			}
		}
		if e.Active && (m.Table == nil || m.Table.Type != e.Type) {
			return fmt.Errorf("element segment %d has no table of its type", i)
		}
	}
	if count := (&reader{buf: m.DataCount}).u32(); m.DataCount != nil && int(count) != len(m.Segments) {
		return fmt.Errorf("it declares %d data segments, but has %d", count, len(m.Segments))
	}
	for i, f := range m.Funcs {
		if err := c.function(f); err != nil {
			return fmt.Errorf("function %d: %w", len(m.Imports)+i, err)
		}
	}
	return m.checkPlaces()
}

// constant returns the type of a constant expression, and notes a function that it names.
func (c *checker) constant(value Const) byte {
	if value.Code == nil {
		c.declared[value.Func] = true
		return FuncRef
	}
	var in Instr
	if (&reader{buf: value.Code}).instr(&in); in.Op == RefNull {
		return byte(in.Value)
	}
	shape, _ := ShapeOf(in.Op)
	return shape.Results[0]
}

func (m *Module) checkPlaces() error {
	for i, e := range m.Elements {
		if e.Active && uint64(e.Offset)+uint64(len(e.Items)) > uint64(m.Table.Min) {
			return fmt.Errorf("%w: element segment %d ends outside the table", ErrMisplaced, i)
		}
	}
	for i, s := range m.Segments {
		if s.Active && (m.Memory == nil || uint64(uint32(s.Offset))+uint64(len(s.Bytes)) > uint64(m.Memory.Min)*PageSize) {
			return fmt.Errorf("%w: data segment %d ends outside the memory", ErrMisplaced, i)
		}
	}
	return nil
}
