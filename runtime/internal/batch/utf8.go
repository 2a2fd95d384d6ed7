package batch

import "encoding/binary"

// The states of a UTF-8 automaton. Each is also a shift: a byte's entry in
// transitions holds, at that position, the six bits of the state that follows.
const (
	reject = 6 * iota
	accept
	oneMore
	twoMore
	threeMore
	afterE0
	afterED
	afterF0
	afterF4
)

var transitions = func() (t [256]uint64) {
	for _, rule := range [][4]uint64{
		{accept, 0x00, 0x7f, accept}, {accept, 0xc2, 0xdf, oneMore},
		{accept, 0xe0, 0xe0, afterE0}, {accept, 0xe1, 0xec, twoMore}, {accept, 0xed, 0xed, afterED}, {accept, 0xee, 0xef, twoMore},
		{accept, 0xf0, 0xf0, afterF0}, {accept, 0xf1, 0xf3, threeMore}, {accept, 0xf4, 0xf4, afterF4},
		{oneMore, 0x80, 0xbf, accept}, {twoMore, 0x80, 0xbf, oneMore}, {threeMore, 0x80, 0xbf, twoMore},
		{afterE0, 0xa0, 0xbf, oneMore}, {afterED, 0x80, 0x9f, oneMore}, {afterF0, 0x90, 0xbf, twoMore}, {afterF4, 0x80, 0x8f, twoMore},
	} {
		for b := rule[1]; b <= rule[2]; b++ {
			t[b] |= rule[3] << rule[0]
		}
	}
	return t
}()

// skipASCII returns b from its first byte that is not ASCII.
func skipASCII(b []byte) []byte {
	for len(b) >= 32 && isASCII((*[32]byte)(b)) {
		b = b[32:]
	}
	for len(b) > 0 && b[0] < 0x80 {
		b = b[1:]
	}
	return b
}

func isASCII(b *[32]byte) bool {
	le := binary.LittleEndian
	return (le.Uint64(b[:])|le.Uint64(b[8:])|le.Uint64(b[16:])|le.Uint64(b[24:]))&0x8080808080808080 == 0
}

// validUTF8 is utf8.Valid with no branch for each character. In a column of
// names, where accents come at random, those branches are mostly mispredicted.
func validUTF8(b []byte) bool {
	state := uint64(accept)
	for ; len(b) >= 32; b = b[32:] {
		if isASCII((*[32]byte)(b)) && state&63 == accept {
			continue
		}
		for i := 0; i < 32; i += 4 {
			four := (*[4]byte)(b[i:])
			state = transitions[four[0]] >> (state & 63)
			state = transitions[four[1]] >> (state & 63)
			state = transitions[four[2]] >> (state & 63)
			state = transitions[four[3]] >> (state & 63)
		}
	}
	for _, c := range b {
		state = transitions[c] >> (state & 63)
	}
	return state&63 == accept
}
