package wasm

import (
	"strings"
	"sync"
)

// Shape describes an instruction whose types do not depend on where it stands.
type Shape struct {
	FuncType
	// Width is the bytes of memory that a load or store touches.
	Width uint32
	// Lanes is the number of lanes, if it names one.
	Lanes int64
}

// ShapeOf reports false for control, variable, reference and table instructions,
// and for opcodes that mean nothing.
func ShapeOf(op Op) (Shape, bool) {
	s, ok := shapes()[op]
	return s, ok
}

// In a signature here, i and f are of 32 bits, I and F of 64, and v is a vector.
var shapes = sync.OnceValue(func() map[Op]Shape {
	all := map[Op]Shape{}
	letters := strings.NewReplacer("i", "\x7f", "I", "\x7e", "f", "\x7d", "F", "\x7c", "v", "\x7b")
	add := func(signature string, width uint32, lanes int64, ops ...Op) {
		params, results, _ := strings.Cut(letters.Replace(signature), ":")
		for _, op := range ops {
			all[op] = Shape{FuncType{params, results}, width, lanes}
		}
	}
	// spans takes pairs of a first and a last opcode.
	spans := func(signature string, prefix Op, bounds ...Op) {
		for i := 0; i < len(bounds); i += 2 {
			for op := bounds[i]; op <= bounds[i+1]; op++ {
				add(signature, 0, 0, prefix<<8|op)
			}
		}
	}

	for i, t := range []string{"i", "I", "f", "F"} {
		width := uint32(4 << (i % 2))
		add("i:"+t, width, 0, I32Load+Op(i))
		add("i"+t+":", width, 0, I32Store+Op(i))
		add(":"+t, 0, 0, I32Const+Op(i))
	}
	for i := range Op(3) { // of 1, 2 and 4 bytes
		if i < 2 {
			add("i:i", 1<<i, 0, 0x2c+2*i, 0x2d+2*i)
			add("ii:", 1<<i, 0, I32Store8+i)
		}
		add("i:I", 1<<i, 0, 0x30+2*i, 0x31+2*i)
		add("iI:", 1<<i, 0, 0x3c+i)
	}
	add(":", 0, 0, Nop)
	add(":i", 0, 0, MemorySize)
	add("i:i", 0, 0, MemoryGrow)
	add("iii:", 0, 0, MemoryCopy, MemoryFill)

	spans("i:i", 0, 0x45, 0x45, 0x67, 0x69, 0xc0, 0xc1)
	spans("ii:i", 0, 0x46, 0x4f, 0x6a, 0x78)
	spans("I:I", 0, 0x79, 0x7b, 0xc2, 0xc4)
	spans("II:I", 0, 0x7c, 0x8a)
	spans("II:i", 0, 0x51, 0x5a)
	spans("f:f", 0, 0x8b, 0x91)
	spans("ff:f", 0, 0x92, 0x98)
	spans("ff:i", 0, 0x5b, 0x60)
	spans("F:F", 0, 0x99, 0x9f)
	spans("FF:F", 0, 0xa0, 0xa6)
	spans("FF:i", 0, 0x61, 0x66)
	for signature, ops := range map[string][]Op{
		"I:i": {0x50, 0xa7}, "f:i": {0xa8, 0xa9, 0xbc, 0xfc00, 0xfc01}, "F:i": {0xaa, 0xab, 0xfc02, 0xfc03},
		"i:I": {0xac, 0xad}, "f:I": {0xae, 0xaf, 0xfc04, 0xfc05}, "F:I": {0xb0, 0xb1, 0xbd, 0xfc06, 0xfc07},
		"i:f": {0xb2, 0xb3, 0xbe}, "I:f": {0xb4, 0xb5}, "F:f": {0xb6},
		"i:F": {0xb7, 0xb8}, "I:F": {0xb9, 0xba, 0xbf}, "f:F": {0xbb},
	} {
		add(signature, 0, 0, ops...)
	}

	const v = V128Load
	add("i:v", 16, 0, v)
	add("iv:", 16, 0, v+11)
	add("i:v", 8, 0, v+1, v+2, v+3, v+4, v+5, v+6, v+93)
	add("i:v", 4, 0, v+92)
	for i := range Op(4) { // lanes of 1, 2, 4 and 8 bytes
		add("i:v", 1<<i, 0, v+7+i)
		add("iv:v", 1<<i, 16>>i, v+84+i)
		add("iv:", 1<<i, 16>>i, v+88+i)
	}
	for i, lane := range []struct {
		typ              string
		count            int64
		extract, replace Op
	}{{"i", 16, 21, 23}, {"i", 8, 24, 26}, {"i", 4, 27, 28}, {"I", 2, 29, 30}, {"f", 4, 31, 32}, {"F", 2, 33, 34}} {
		add(lane.typ+":v", 0, 0, I8x16Splat+Op(i))
		add("v:"+lane.typ, 0, lane.count, v+lane.extract, v+lane.replace-1)
		add("v"+lane.typ+":v", 0, lane.count, v+lane.replace)
	}
	add(":v", 0, 0, V128Const)
	add("vvv:v", 0, 0, v+82)
	spans("v:i", 0xfd, 83, 83, 99, 100, 131, 132, 163, 164, 195, 196)
	spans("vi:v", 0xfd, 107, 109, 139, 141, 171, 173, 203, 205)
	spans("v:v", 0xfd, 77, 77, 94, 98, 103, 106, 116, 117, 122, 122, 124, 129, 135, 138, 148, 148,
		160, 161, 167, 170, 192, 193, 199, 202, 224, 225, 227, 227, 236, 237, 239, 239, 248, 255)
	spans("vv:v", 0xfd, 13, 14, 35, 76, 78, 81, 101, 102, 110, 115, 118, 121, 123, 123, 130, 130, 133, 134, 142, 147,
		149, 153, 155, 159, 174, 174, 177, 177, 181, 186, 188, 191, 206, 206, 209, 209, 213, 223, 228, 235, 240, 247)
	return all
})
