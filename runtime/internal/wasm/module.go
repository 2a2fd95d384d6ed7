// Package wasm admits WebAssembly modules: it parses them within fixed bounds,
// so that no engine meets a count, a depth or a feature that could harm the
// host; and it checks their types, so that what is valid does not depend on the
// engine, or on the rewrite.
package wasm

import "strings"

// The limits on a module's shape. They bound the engines' compile time and memory.
const (
	MaxModuleBytes = 32 << 20
	MaxTableSlots  = 100_000

	maxTypes       = 10_000
	maxParams      = 1_000
	maxResults     = 100
	maxImports     = 1_000
	maxFunctions   = 50_000
	maxGlobals     = 1_000
	maxExports     = 10_000
	maxSegments    = 100_000
	maxElements    = 2 * MaxTableSlots
	maxBodyBytes   = 1 << 20
	maxLocals      = 5_000
	maxTotalLocals = 1_000_000
	maxBlockDepth  = 10_000
	maxLoopDepth   = 64
	maxBranchTable = 65_536
	maxNameBytes   = 200
)

// The size of a memory page, and the most pages that a memory can have.
const (
	PageSize = 1 << 16
	MaxPages = 1 << 16
)

// Header starts every module.
const Header = "\x00asm\x01\x00\x00\x00"

// Value types, and Void, the type of a block that has none.
const (
	I32       = 0x7f
	I64       = 0x7e
	F32       = 0x7d
	F64       = 0x7c
	V128      = 0x7b
	FuncRef   = 0x70
	ExternRef = 0x6f
	Void      = 0x40
)

// Section ids.
const (
	SectionCustom = iota
	SectionType
	SectionImport
	SectionFunction
	SectionTable
	SectionMemory
	SectionGlobal
	SectionExport
	SectionStart
	SectionElement
	SectionCode
	SectionData
	SectionDataCount
)

// Kinds of import and export.
const (
	KindFunc = iota
	KindTable
	KindMemory
	KindGlobal
)

// Module is a parsed module. Its byte slices point into the parsed file.
type Module struct {
	Types    []FuncType
	Imports  []Import
	Funcs    []Func // defined functions, whose indexes follow the imports'
	Table    *Table
	Memory   *Limits
	Globals  []Global
	Exports  []Export
	Start    *uint32
	Elements []Element
	Segments []Segment
	// DataCount and Data are the contents of those sections, or nil.
	DataCount, Data []byte
	// Names has a name for each function index, empty where none is known.
	Names []string

	builtByGo bool
}

// FuncType is a signature. Each byte of its strings is a value type.
type FuncType struct{ Params, Results string }

var typeNames = map[byte]string{I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", FuncRef: "funcref", ExternRef: "externref"}

// String spells the signature, as in "(i32, i32) -> (i64)".
func (t FuncType) String() string {
	list := func(types string) string {
		var out []string
		for _, b := range []byte(types) {
			out = append(out, typeNames[b])
		}
		return "(" + strings.Join(out, ", ") + ")"
	}
	return list(t.Params) + " -> " + list(t.Results)
}

// Import is an imported function.
type Import struct {
	Module, Name string
	Type         uint32
}

// Func is a defined function.
type Func struct {
	Type   uint32
	Locals []byte // the type of each local that is not a parameter
	Code   []byte // the instructions, with the final end
}

// Limits bound a memory or a table. Max is the largest possible if none is declared.
type Limits struct{ Min, Max uint32 }

// Table is the module's table.
type Table struct {
	Type byte
	Limits
}

// Global is a global variable.
type Global struct {
	Type, Mutable byte
	Init          Const
}

// Const is a constant expression: a reference to Func if Code is nil.
type Const struct {
	Code []byte
	Func uint32
}

// Export is an exported name.
type Export struct {
	Name  string
	Kind  byte
	Index uint32
}

// Element is an element segment.
type Element struct {
	Head  []byte // everything before the items, as encoded
	Exprs bool   // the items are encoded as expressions, not as indexes
	Items []Const
	Type  byte
	// An Active segment is copied to the table at Offset as an instance is made.
	Active bool
	Offset uint32
}

// Segment is a data segment. Its Offset is negative if it is passive, or is
// placed beyond 2 GiB.
type Segment struct {
	Active bool
	Offset int64
	Bytes  []byte
}

// NumFuncs counts imported and defined functions.
func (m *Module) NumFuncs() int { return len(m.Imports) + len(m.Funcs) }

// TypeOf returns the signature of a function index.
func (m *Module) TypeOf(index uint32) FuncType {
	if int(index) < len(m.Imports) {
		return m.Types[m.Imports[index].Type]
	}
	return m.Types[m.Funcs[int(index)-len(m.Imports)].Type]
}

// Export finds an export by name.
func (m *Module) Export(name string) (Export, bool) {
	for _, e := range m.Exports {
		if e.Name == name {
			return e, true
		}
	}
	return Export{}, false
}
