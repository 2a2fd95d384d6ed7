package wasm

import (
	"bytes"
	"encoding/binary"
	"regexp"
)

// goTableHeader starts the table from which Go's runtime prints stack traces,
// since Go 1.20: a magic number, padding, and the sizes of an instruction and a pointer.
const goTableHeader = "\xf1\xff\xff\xff\x00\x00\x01\x08"

// notInName matches what Go's linker replaces as it writes the name section.
var notInName = regexp.MustCompile(`[^\w.]`)

// GoSymbols returns what Names would be for a Go module that was linked without
// its name section. It returns nil for any other module, and for one whose
// functions are no longer those that the linker wrote.
func (m *Module) GoSymbols() []string {
	if !m.builtByGo {
		return nil
	}
	data := m.initialMemory()
	for at := 0; ; at++ {
		found := bytes.Index(data[at:], []byte(goTableHeader))
		if found < 0 {
			return nil
		}
		at += found
		if names := m.readGoTable(data[at:]); names != nil {
			return names
		}
		if at += PageSize; at >= len(data) { // this bounds the work on a module full of headers
			return nil
		}
	}
}

// initialMemory returns the start of a new instance's memory.
func (m *Module) initialMemory() []byte {
	var data []byte
	for _, s := range m.Segments {
		end := s.Offset + int64(len(s.Bytes))
		if s.Offset < 0 || end > 2*MaxModuleBytes {
			continue
		}
		if missing := int(end) - len(data); missing > 0 {
			data = append(data, make([]byte, missing)...)
		}
		copy(data[s.Offset:], s.Bytes)
	}
	return data
}

// readGoTable follows the layout of pcHeader, functab and _func in Go's runtime.
func (m *Module) readGoTable(table []byte) []string {
	const countAt, namesAt, functionsAt, entrySize = 8, 32, 64, 8
	from := func(offset uint64) []byte { return table[min(offset, uint64(len(table))):] }
	word := func(offset uint64) uint64 {
		var b [4]byte
		copy(b[:], from(offset))
		return uint64(binary.LittleEndian.Uint32(b[:]))
	}
	if word(countAt) != uint64(len(m.Funcs)) {
		return nil
	}
	names, functions := make([]string, len(m.Imports), m.NumFuncs()), word(functionsAt)
	for i := range uint64(len(m.Funcs)) {
		function := functions + word(functions+i*entrySize+4)
		text := from(word(namesAt) + word(function+4))
		text, _, _ = bytes.Cut(text[:min(len(text), maxNameBytes)], []byte{0})
		names = append(names, string(notInName.ReplaceAll(text, []byte("_"))))
	}
	return names
}
