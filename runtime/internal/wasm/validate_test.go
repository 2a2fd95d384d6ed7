package wasm

import (
	"strings"
	"testing"
)

func TestValidateRefuses(t *testing.T) {
	const zero, null = "\x41\x00", "\xd0\x70"
	var (
		vector    = "\xfd\x0c" + strings.Repeat("\x00", 16)
		memory    = section(SectionMemory, "\x01\x00\x01")
		funcs     = section(SectionTable, "\x01\x70\x00\x01")
		externs   = section(SectionTable, "\x01\x6f\x00\x01")
		constant  = section(SectionGlobal, "\x01\x7f\x00"+zero+"\x0b")
		passive   = section(SectionElement, "\x01\x01\x00\x00")
		counted   = section(SectionDataCount, "\x01")
		emptyData = section(SectionData, "\x01\x01\x00")
	)
	// Each module has one function, and sections before and after its code.
	for _, c := range []struct{ before, code, after, want string }{
		{"", "\x1a", "", "a value is missing"},
		{"", zero, "", "a value is left over"},
		{"", "\x42\x00\x45\x1a", "", "it needs i32, but finds i64"},
		{"", "\x3f\x00\x1a", "", "it needs a memory"},
		{memory, zero + "\x28\x03\x00\x1a", "", "an alignment within its width"},
		{"", vector + vector + "\xfd\x0d" + strings.Repeat("\x20", 16) + "\x1a", "", "lanes that exist"},
		{"", vector + "\xfd\x15\x10\x1a", "", "a lane that exists"},
		{"", zero + "\x04\x7f" + zero + "\x0b\x1a", "", "an else"},
		{"", "\x02\x7f" + zero + zero + "\x0e\x01\x00\x01\x0b\x1a", "", "labels that take as many values"},
		{"", zero + "\x11\x00\x00", "", "a table of functions"},
		{externs, zero + "\x11\x00\x00", "", "a table of functions"},
		{"", null + null + zero + "\x1b\x1a", "", "to select references"},
		{constant, zero + "\x24\x00", "", "a mutable global"},
		{"", zero + "\xd1\x1a", "", "it needs a reference"},
		{"", "\xd2\x00\x1a", "", "declared in a segment"},
		{"", "\xfc\x09\x00", emptyData, "a data segment that is counted"},
		{counted, "\xfc\x09\x01", emptyData, "a data segment that is counted"},
		{counted, zero + zero + zero + "\xfc\x08\x00\x00", emptyData, "it needs a memory"},
		{passive, "\xfc\x0d\x01", "", "an element segment that exists"},
		{"", "\xfc\x10\x00\x1a", "", "it needs a table"},
		{funcs + passive, zero + zero + zero + "\xfc\x0c\x01\x00", "", "of the table's type"},
		{externs + passive, zero + zero + zero + "\xfc\x0c\x00\x00", "", "of the table's type"},
		{"", "\xfd\x9a\x01", "", "an unknown instruction"},
		{section(SectionGlobal, "\x01\x7e\x00"+zero+"\x0b"), "", "", "global 0 starts with a value of another type"},
		{section(SectionElement, "\x01\x05\x6f\x01"+null+"\x0b"), "", "", "holds a value of another type"},
		{section(SectionElement, "\x01\x00"+zero+"\x0b\x00"), "", "", "has no table of its type"},
		{externs + section(SectionElement, "\x01\x00"+zero+"\x0b\x00"), "", "", "has no table of its type"},
		{counted, "", "", "declares 1 data segments, but has 0"},
		{"", "", section(SectionData, "\x01\x00"+zero+"\x0b\x00"), "ends outside the memory"},
	} {
		body := "\x00" + c.code + "\x0b"
		m, err := Parse([]byte(oneType + section(SectionFunction, "\x01\x00") + c.before + section(SectionCode, "\x01"+leb(len(body))+body) + c.after))
		if err != nil {
			t.Errorf("%s: it does not parse: %v", c.want, err)
		} else if err = m.Validate(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.code, err, c.want)
		}
	}
}
