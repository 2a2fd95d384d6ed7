package wasm

import (
	"encoding/binary"
	"strings"
	"testing"
)

func leb(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

func section(id byte, contents string) string {
	return string([]byte{id}) + leb(len(contents)) + contents
}

func repeated(n int, item string) string { return leb(n) + strings.Repeat(item, n) }

var oneType = Header + section(SectionType, "\x01\x60\x00\x00")

// functions returns a module with n copies of a body, which starts with its locals.
func functions(n int, body string) string {
	return oneType + section(SectionFunction, repeated(n, "\x00")) + section(SectionCode, repeated(n, leb(len(body))+body))
}

func nested(n int, open string) string {
	return functions(1, "\x00"+strings.Repeat(open, n)+strings.Repeat("\x0b", n+1))
}

func TestParseRefuses(t *testing.T) {
	const huge = "\xff\xff\xff\xff\x0f"
	cases := [][2]string{
		{"(module)", "not a WebAssembly binary"},
		{"\x00asm\x0d\x00\x01\x00", "component"},
		{Header + strings.Repeat("\x00", MaxModuleBytes), "limit is 32 MiB"},
		{Header + "\x01\x7f", "ends too early"},
		{oneType + section(SectionType, "\x00"), "repeated or out of order"},
		{Header + section(13, "\x00"), "section 13"},
		{oneType + section(SectionFunction, "\x01\x00"), "no code section"},
		{functions(maxFunctions+1, "\x00\x0b"), "limit is 50000"},
		{functions(1, "\x01"+huge+"\x7f\x0b"), "more than 5000 locals"},
		{functions(201, "\x01"+leb(maxLocals)+"\x7f\x0b"), "locals in all"},
		{functions(1, "\x00"+strings.Repeat("\x01", maxBodyBytes)+"\x0b"), "limit is 1048576"},
		{functions(1, "\x00\x0e"+repeated(maxBranchTable+1, "\x00")+"\x00\x0b"), "limit is 65536"},
		{nested(maxBlockDepth, "\x02\x40"), "blocks nest deeper"},
		{nested(maxLoopDepth+1, "\x03\x40"), "loops nest deeper"},
		{functions(1, "\x00\x0b\x0b"), "code after its end"},
		{functions(1, "\x00\x05\x0b"), "else has no if"},
		{functions(1, "\x00\x10\x01\x0b"), "no function 1"},
		{functions(1, "\x00\x0c\x01\x0b"), "no label 1"},
		{functions(1, "\x00\x11\x01\x00\x0b"), "no type 1"},
		{functions(1, "\x00\x02\x01\x0b\x0b"), "no type 1"},
		{functions(1, "\x00\xfd\x8c\x00\x0b"), "padded"},
		{functions(1, "\x00\x41\x80\x80\x80\x80\x70\x0b"), "too large"},
	}
	for id := byte(SectionType); id <= SectionData; id++ {
		if id != SectionStart {
			cases = append(cases, [2]string{Header + section(id, huge), "claims 4294967295"})
		}
	}
	for _, c := range cases {
		if _, err := Parse([]byte(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.40q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestNamesAreBounded(t *testing.T) {
	for names, want := range map[string]string{
		"\x01\x00" + repeated(1000, "a"): strings.Repeat("a", maxNameBytes),
		"\xff\xff\xff\xff\x0f":           "",
		"\x01\x09\x01a":                  "",
	} {
		m, err := Parse([]byte(nested(maxLoopDepth, "\x03\x40") + section(SectionCustom, "\x04name"+section(1, names))))
		if err != nil || m.Names[0] != want {
			t.Errorf("%.20q: got %v, %v", names, m, err)
		}
	}
}
