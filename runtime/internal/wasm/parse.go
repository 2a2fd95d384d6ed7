package wasm

import (
	"bytes"
	"errors"
	"fmt"
)

// sections gives each section's name, its place in a file and its parser.
var sections = [...]struct {
	name  string
	place int
	parse func(*Module, *reader)
}{
	SectionType:      {"type", 1, (*Module).parseTypes},
	SectionImport:    {"import", 2, (*Module).parseImports},
	SectionFunction:  {"function", 3, (*Module).parseFunctions},
	SectionTable:     {"table", 4, (*Module).parseTable},
	SectionMemory:    {"memory", 5, (*Module).parseMemory},
	SectionGlobal:    {"global", 6, (*Module).parseGlobals},
	SectionExport:    {"export", 7, (*Module).parseExports},
	SectionStart:     {"start", 8, (*Module).parseStart},
	SectionElement:   {"element", 9, (*Module).parseElements},
	SectionDataCount: {"data count", 10, (*Module).parseDataCount},
	SectionCode:      {"code", 11, (*Module).parseCode},
	SectionData:      {"data", 12, (*Module).parseData},
}

// Parse reads a WebAssembly 2.0 module that is within the limits. Every
// function, type, global, local and label that the module names exists, so it
// cannot name one that is added later.
func Parse(file []byte) (*Module, error) {
	switch {
	case len(file) > MaxModuleBytes:
		return nil, fmt.Errorf("it is %d bytes long; the limit is %d MiB", len(file), MaxModuleBytes>>20)
	case len(file) < len(Header) || string(file[:4]) != Header[:4]:
		return nil, errors.New("it is not a WebAssembly binary; give the .wasm file that `millrace build` writes")
	case file[6] == 1:
		return nil, errors.New("it is a WebAssembly component; build a core module, for wasip1")
	case string(file[:len(Header)]) != Header:
		return nil, errors.New("its WebAssembly binary version is not 1")
	}
	m := &Module{}
	r := &reader{buf: file, pos: len(Header)}
	var names []byte
	for place := 0; r.left() > 0; {
		id := r.byte()
		s := &reader{buf: r.bytes(r.u32())}
		switch {
		case r.err != nil:
			return nil, r.err
		case id == SectionCustom:
			switch s.name() {
			case "name":
				names = s.buf[s.pos:]
			case "go:buildid":
				m.builtByGo = true
			case "producers":
				m.builtByGo = m.builtByGo || bytes.Contains(s.buf, []byte("Go cmd/compile"))
			}
			if s.err != nil {
				return nil, fmt.Errorf("custom section: %w", s.err)
			}
			continue
		case int(id) >= len(sections):
			r.unsupported(fmt.Sprintf("section %d", id))
			return nil, r.err
		case sections[id].place <= place:
			return nil, fmt.Errorf("its %s section is repeated or out of order", sections[id].name)
		}
		place = sections[id].place
		sections[id].parse(m, s)
		if s.left() > 0 {
			s.fail("%d bytes are left over", s.left())
		}
		if s.err != nil {
			return nil, fmt.Errorf("%s section: %w", sections[id].name, s.err)
		}
	}
	if len(m.Funcs) > 0 && m.Funcs[0].Code == nil {
		return nil, errors.New("it has functions but no code section")
	}
	m.parseNames(&reader{buf: names})
	return m, nil
}

func (m *Module) parseTypes(r *reader) {
	list := func(what string, limit int) string {
		types := make([]byte, r.count(what, limit))
		for i := range types {
			types[i] = r.valueType()
		}
		return string(types)
	}
	for range r.count("types", maxTypes) {
		if r.byte() != 0x60 {
			r.unsupported("a type that is not a function")
		}
		m.Types = append(m.Types, FuncType{list("parameters", maxParams), list("results", maxResults)})
	}
}

func (m *Module) parseImports(r *reader) {
	for range r.count("imports", maxImports) {
		module, name := r.name(), r.name()
		if r.byte() != KindFunc {
			r.fail("%.100q is not a function; a guest may import only functions", module+"."+name)
		}
		m.Imports = append(m.Imports, Import{module, name, r.index("type", len(m.Types))})
	}
}

func (m *Module) parseFunctions(r *reader) {
	m.Funcs = make([]Func, r.count("functions", maxFunctions))
	for i := range m.Funcs {
		m.Funcs[i].Type = r.index("type", len(m.Types))
	}
}

func (r *reader) limits(largest uint32) Limits {
	flags := r.byte()
	if flags > 1 {
		r.unsupported("a shared or 64-bit memory or table")
	}
	l := Limits{Min: r.u32(), Max: largest}
	if flags == 1 {
		l.Max = r.u32()
	}
	if l.Min > l.Max {
		r.fail("its initial size, %d, is above its maximum, %d", l.Min, l.Max)
	}
	return l
}

func (m *Module) parseTable(r *reader) {
	if r.count("tables", 1) == 0 {
		return
	}
	m.Table = &Table{r.refType(), r.limits(1<<32 - 1)}
	if m.Table.Min > MaxTableSlots {
		r.fail("it has %d table slots; the limit is %d", m.Table.Min, MaxTableSlots)
	}
}

func (m *Module) parseMemory(r *reader) {
	if r.count("memories", 1) == 0 {
		return
	}
	m.Memory = new(r.limits(MaxPages))
	if m.Memory.Max > MaxPages {
		r.fail("its memory may grow beyond 4 GiB")
	}
}

func (m *Module) parseConst(r *reader) Const {
	start := r.pos
	var in Instr
	r.instr(&in)
	switch in.Op {
	case I32Const, I64Const, F32Const, F64Const, V128Const, RefNull:
	case RefFunc:
		if uint64(in.Index) >= uint64(m.NumFuncs()) {
			r.fail("there is no function %d", in.Index)
		}
	default:
		r.unsupported("an extended constant expression")
	}
	if Op(r.byte()) != End {
		r.unsupported("an extended constant expression")
	}
	if in.Op == RefFunc {
		return Const{Func: in.Index}
	}
	return Const{Code: r.buf[start:r.pos]}
}

// offset reads where an active segment goes.
func (r *reader) offset() int64 {
	var in Instr
	if r.instr(&in); in.Op != I32Const || Op(r.byte()) != End {
		r.unsupported("an offset that is not an i32 constant")
	}
	return in.Value
}

func (m *Module) parseGlobals(r *reader) {
	for range r.count("globals", maxGlobals) {
		g := Global{r.valueType(), r.byte(), m.parseConst(r)}
		if g.Mutable > 1 {
			r.unsupported("a shared global")
		}
		m.Globals = append(m.Globals, g)
	}
}

func (m *Module) parseExports(r *reader) {
	seen := map[string]bool{}
	for range r.count("exports", maxExports) {
		e := Export{Name: r.name(), Kind: r.byte()}
		switch {
		case e.Kind == KindFunc:
			e.Index = r.index("function", m.NumFuncs())
		case e.Kind == KindGlobal:
			e.Index = r.index("global", len(m.Globals))
		case e.Kind == KindTable && m.Table != nil, e.Kind == KindMemory && m.Memory != nil:
			e.Index = r.index("table or memory", 1)
		default:
			r.fail("%.100q names nothing", e.Name)
		}
		if seen[e.Name] {
			r.fail("%.100q is exported twice", e.Name)
		}
		seen[e.Name] = true
		m.Exports = append(m.Exports, e)
	}
}

func (m *Module) parseStart(r *reader) {
	m.Start = new(r.index("function", m.NumFuncs()))
	if r.err == nil && m.TypeOf(*m.Start) != (FuncType{}) {
		r.fail("the start function takes or returns values")
	}
}

func (m *Module) parseElements(r *reader) {
	total := 0
	for range r.count("element segments", maxSegments) {
		start := r.pos
		flags := r.u32()
		if flags > 7 {
			r.unsupported("an unknown kind of element segment")
		}
		if flags&3 == 2 {
			r.index("table", 1)
		}
		e := Element{Exprs: flags&4 != 0, Type: FuncRef, Active: flags&1 == 0}
		if e.Active {
			e.Offset = uint32(r.offset())
		}
		if flags&3 != 0 && e.Exprs {
			e.Type = r.refType()
		} else if flags&3 != 0 && r.byte() != 0 {
			r.unsupported("an unknown kind of element")
		}
		e.Head = r.buf[start:r.pos]
		e.Items = make([]Const, r.count("elements", maxElements))
		if total += len(e.Items); total > maxElements {
			r.fail("it has more than %d elements", maxElements)
		}
		for i := range e.Items {
			if e.Exprs {
				e.Items[i] = m.parseConst(r)
			} else {
				e.Items[i].Func = r.index("function", m.NumFuncs())
			}
		}
		m.Elements = append(m.Elements, e)
	}
}

func (m *Module) parseDataCount(r *reader) {
	m.DataCount = r.buf
	if n := r.u32(); n > maxSegments {
		r.fail("it has %d data segments; the limit is %d", n, maxSegments)
	}
}

func (m *Module) parseData(r *reader) {
	m.Data = r.buf
	for range r.count("data segments", maxSegments) {
		flags := r.u32()
		if flags > 2 {
			r.unsupported("an unknown kind of data segment")
		}
		if flags == 2 {
			r.index("memory", 1)
		}
		s := Segment{Offset: -1, Active: flags != 1}
		if s.Active {
			s.Offset = r.offset()
		}
		s.Bytes = r.bytes(r.u32())
		m.Segments = append(m.Segments, s)
	}
}

// parseNames keeps what it can: a broken name section does not make a module invalid.
func (m *Module) parseNames(r *reader) {
	m.Names = make([]string, m.NumFuncs())
	for r.left() > 0 {
		id := r.byte()
		s := &reader{buf: r.bytes(r.u32())}
		if id != 1 {
			continue
		}
		for range s.count("names", len(m.Names)) {
			i, name := s.index("function", len(m.Names)), s.bytes(s.u32())
			if s.err != nil {
				return
			}
			m.Names[i] = string(name[:min(len(name), maxNameBytes)])
		}
	}
}
