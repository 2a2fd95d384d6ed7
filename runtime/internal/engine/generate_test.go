//go:build cgo && (((linux || darwin) && !android && !ios && (amd64 || arm64)) || (windows && amd64))

package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/millrace-project/millrace/runtime/internal/rewrite"
	"github.com/millrace-project/millrace/runtime/internal/wasi"
	"github.com/millrace-project/millrace/runtime/internal/wasm"
)

// generator makes valid WebAssembly 2.0 programs. They store what they compute,
// so that memory shows a wrong value; and they seldom trap or loop for ever, so
// that most of their code runs.
type generator struct {
	*rand.Rand
	m *wasm.Module
	// size is roughly the instructions in one function.
	size int

	// The function being written.
	code
	index  int
	locals []byte
	labels []label // innermost last
	budget int
}

// label is an open block. A branch to a loop or to a hidden label is seldom or never made.
type label struct {
	types        string
	loop, hidden bool
}

type code []byte

func (c *code) raw(b ...byte) { *c = append(*c, b...) }

func (c *code) op(op wasm.Op, operands ...int) {
	if op > 0xff {
		c.raw(byte(op >> 8))
		operands = append([]int{int(op & 0xff)}, operands...)
	} else {
		c.raw(byte(op))
	}
	for _, v := range operands {
		*c = binary.AppendUvarint(*c, uint64(uint32(v)))
	}
}

func (c *code) signed(op wasm.Op, v int64) {
	for c.op(op); v < -64 || v > 63; v >>= 7 {
		c.raw(byte(v) | 0x80)
	}
	c.raw(byte(v) & 0x7f)
}

func (c *code) i32(v int) { c.signed(wasm.I32Const, int64(int32(v))) }

const (
	numbers  = "\x7f\x7e\x7d\x7c\x7b"
	allTypes = "\x7f\x7f\x7f\x7e" + numbers + "\x70\x6f"
	// Data lies below logAt, and the values that statements record above it.
	logAt      = 4096
	tableSlots = 16
	segmentLen = 8
)

func newRand(seed []byte) *rand.Rand { return rand.New(rand.NewChaCha8(sha256.Sum256(seed))) }

func pick[T any](r *rand.Rand, list ...T) T { return list[r.IntN(len(list))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) types(most int) string {
	list := make([]byte, g.IntN(most+1))
	for i := range list {
		list[i] = allTypes[g.IntN(len(allTypes))]
	}
	return string(list)
}

func (g *generator) typeIndex(t wasm.FuncType) int {
	if !slices.Contains(g.m.Types, t) {
		g.m.Types = append(g.m.Types, t)
	}
	return slices.Index(g.m.Types, t)
}

var entryType = wasm.FuncType{Params: "\x7f\x7f", Results: "\x7e"}

// generate returns the same module for the same seed and size.
func generate(seed []byte, size int) []byte {
	g := &generator{Rand: newRand(seed), size: size}
	m := &wasm.Module{
		Memory:  &wasm.Limits{Min: 1, Max: pick[uint32](g.Rand, 1, 2, 3, wasm.MaxPages)},
		Table:   &wasm.Table{Type: wasm.FuncRef, Limits: wasm.Limits{Min: tableSlots, Max: pick[uint32](g.Rand, tableSlots, 40, math.MaxUint32)}},
		Exports: []wasm.Export{{Name: "memory", Kind: wasm.KindMemory}},
	}
	g.m = m
	for range g.IntN(3) {
		if f := pick(g.Rand, wasi.Funcs...); f.Type.Results != "" {
			m.Imports = append(m.Imports, wasm.Import{Module: wasm.WASI, Name: f.Name, Type: uint32(g.typeIndex(f.Type))})
		}
	}
	for i := range 1 + g.IntN(5) {
		t := wasm.FuncType{Params: g.types(pick(g.Rand, 3, 24)), Results: g.types(pick(g.Rand, 1, 3, 20))}
		if i == 0 || g.oneIn(3) {
			t = entryType
			m.Exports = append(m.Exports, wasm.Export{Name: fmt.Sprint(i), Index: uint32(m.NumFuncs())})
		}
		m.Funcs = append(m.Funcs, wasm.Func{Type: uint32(g.typeIndex(t))})
	}
	for _, t := range []byte(g.types(8)) {
		init := wasm.Const{Func: uint32(g.IntN(m.NumFuncs()))}
		if g.code = nil; t != wasm.FuncRef {
			g.constant(t)
			init.Code = append(g.code, byte(wasm.End))
		}
		m.Globals = append(m.Globals, wasm.Global{Type: t, Mutable: byte(min(g.IntN(4), 1)), Init: init})
	}
	g.segments()
	for i := range m.Funcs {
		g.function(i)
	}
	return rewrite.Encode(m)
}

// segments puts function i in slot i of the table, and adds passive segments.
func (g *generator) segments() {
	m := g.m
	all := wasm.Element{Head: []byte("\x00\x41\x00\x0b")}
	for i := range m.NumFuncs() {
		all.Items = append(all.Items, wasm.Const{Func: uint32(i)})
	}
	passive := wasm.Element{Head: []byte{5, wasm.FuncRef}, Exprs: true}
	for range segmentLen {
		passive.Items = append(passive.Items, pick(g.Rand, pick(g.Rand, all.Items...), wasm.Const{Code: []byte("\xd0\x70\x0b")}))
	}
	m.Elements = []wasm.Element{all, passive}

	count, counted := 1+g.IntN(4), g.oneIn(2)
	g.code = code{byte(count)}
	for i := range count {
		if counted && i == 0 {
			g.raw(1)
		} else {
			g.raw(0)
			g.i32(g.IntN(200) + 150*i)
			g.op(wasm.End)
		}
		vectors := 1 + g.IntN(7)
		for g.raw(byte(16 * vectors)); vectors > 0; vectors-- {
			g.vector()
		}
	}
	if m.Data = g.code; counted {
		m.DataCount = []byte{byte(count)}
	}
}

func (g *generator) function(i int) {
	f := &g.m.Funcs[i]
	t := g.m.Types[f.Type]
	g.code, g.index, g.budget = nil, len(g.m.Imports)+i, g.size
	g.locals, g.labels = []byte(t.Params+allTypes+g.types(20)), []label{{types: t.Results}}
	for i := len(t.Params); i < len(g.locals); i++ {
		if g.IntN(100) < min(g.size, 70) {
			g.constant(g.locals[i])
			g.op(wasm.LocalSet, i)
		}
	}
	if g.oneIn(3) {
		g.dispatcher(t)
	}
	for g.budget > 0 {
		g.statement(4)
	}
	for i, t := range g.locals {
		if g.IntN(100) < min(g.size, 50) {
			g.record(t, func() { g.op(wasm.LocalGet, i) })
		}
	}
	g.values(t.Results, 2)
	g.op(wasm.End)
	f.Locals, f.Code = g.locals[len(t.Params):], g.code
}

// dispatcher writes the loop around a switch that Go's compiler makes, and the rewrite undoes.
func (g *generator) dispatcher(t wasm.FuncType) {
	pc, steps := len(g.locals), g.counter()
	if t == entryType {
		pc = 0
	}
	n, outer := 1+g.IntN(7), len(g.labels)
	g.open(wasm.Block, wasm.FuncType{})
	g.open(pick(g.Rand, wasm.Loop, wasm.Loop, wasm.Loop, wasm.Block), wasm.FuncType{})
	for range n {
		g.open(wasm.Block, wasm.FuncType{})
	}
	for i := outer + 1; i < len(g.labels); i++ {
		g.labels[i].hidden = !g.oneIn(30)
	}
	table := []int{0}
	for s := range n {
		table = append(table, slices.Repeat([]int{s}, 1+g.IntN(2))...)
	}
	table[0] = len(table) - 2
	g.op(wasm.LocalGet, pc)
	g.op(wasm.BrTable, table...)
	jump := func() {
		g.i32(g.IntN(len(table)+1) - 1)
		g.op(wasm.LocalSet, pc)
		g.op(wasm.Br, len(g.labels)-outer-2)
	}
	for range n {
		g.end()
		g.countUp(steps, 20, wasm.I32GtU, len(g.labels)-outer-1)
		g.record(wasm.I32, func() { g.op(wasm.LocalGet, steps) })
		g.statements(2)
		if g.oneIn(2) {
			g.value(wasm.I32, 1)
			g.open(wasm.If, wasm.FuncType{})
			jump()
			g.end()
		}
		if g.oneIn(3) {
			jump()
		}
	}
	g.end()
	g.end()
}

// counter adds a local.
func (g *generator) counter() int {
	g.locals = append(g.locals, wasm.I32)
	return len(g.locals) - 1
}

// countUp raises a counter, and branches if it compares so with limit.
func (g *generator) countUp(local, limit int, compare wasm.Op, depth int) {
	g.op(wasm.LocalGet, local)
	g.i32(1)
	g.op(wasm.I32Add)
	g.op(wasm.LocalTee, local)
	g.i32(limit)
	g.op(compare)
	g.op(wasm.BrIf, depth)
}

func (g *generator) open(op wasm.Op, t wasm.FuncType) {
	switch {
	case t.Params != "" || len(t.Results) > 1:
		g.signed(op, int64(g.typeIndex(t)))
	case t.Results == "":
		g.raw(byte(op), wasm.Void)
	default:
		g.raw(byte(op), t.Results[0])
	}
	l := label{types: t.Results}
	if op == wasm.Loop {
		l = label{types: t.Params, loop: true}
	}
	g.labels = append(g.labels, l)
}

func (g *generator) end() {
	g.op(wasm.End)
	g.labels = g.labels[:len(g.labels)-1]
}

// bits returns an integer of that width, most often at an edge.
func (g *generator) bits(width int) uint64 {
	switch g.IntN(4) {
	case 0:
		return g.Uint64()
	case 1:
		return uint64(g.IntN(70) - 4)
	case 2:
		return 1<<(width-1) + uint64(g.IntN(3)-1)
	}
	return pick[uint64](g.Rand, 1, math.MaxUint64)<<g.IntN(width) + uint64(g.IntN(3)-1)
}

func (g *generator) float() float64 {
	f := pick(g.Rand, 0, 0.5, 1, 1.5, 2.5, 1<<23, 1<<31, 1<<31-1, 1<<32, 1<<52, 1<<63, 1<<64, 1e-40, 1e-310,
		math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN(), g.Float64(), 1000*g.Float64(), float64(g.IntN(100)))
	return math.Copysign(f, float64(g.IntN(3)-1))
}

// lane writes the bytes of an integer or, if they are 4 or 8, perhaps of a float.
func (g *generator) lane(size int, float bool) {
	v := g.bits(8 * size)
	if float && size == 4 && !g.oneIn(8) {
		v = uint64(math.Float32bits(float32(g.float())))
	} else if float && size == 8 && !g.oneIn(8) {
		v = math.Float64bits(g.float())
	}
	g.raw(binary.LittleEndian.AppendUint64(nil, v)[:size]...)
}

func (g *generator) vector() {
	size, float := 1<<g.IntN(4), !g.oneIn(3)
	for range 16 / size {
		g.lane(size, float)
	}
}

func (g *generator) constant(t byte) {
	switch t {
	case wasm.I32:
		g.i32(int(g.bits(32)))
	case wasm.I64:
		g.signed(wasm.I64Const, int64(g.bits(64)))
	case wasm.F32:
		g.op(wasm.F32Const)
		g.lane(4, true)
	case wasm.F64:
		g.op(wasm.F64Const)
		g.lane(8, true)
	case wasm.V128:
		g.op(wasm.V128Const)
		g.vector()
	default:
		if t == wasm.FuncRef && g.oneIn(2) {
			g.op(wasm.RefFunc, g.IntN(g.m.NumFuncs()))
		} else {
			g.op(wasm.RefNull, int(t))
		}
	}
}
