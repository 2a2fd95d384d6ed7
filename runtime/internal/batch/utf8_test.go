package batch

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

func TestValidUTF8AgreesWithTheLibrary(t *testing.T) {
	edges := []byte{0, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1, 0xc2, 0xdf, 0xe0, 0xe1, 0xec, 0xed, 0xee, 0xef, 0xf0, 0xf1, 0xf3, 0xf4, 0xf5, 0xff}
	text, n := bytes.Repeat([]byte{'a'}, 70), len(edges)
	for i := range n * n * n * n {
		for _, at := range []int{29, 66} { // across two blocks, and at the end
			four := []byte{edges[i%n], edges[i/n%n], edges[i/n/n%n], edges[i/n/n/n]}
			if copy(text[at:], four); validUTF8(text) != utf8.Valid(text) {
				t.Fatalf("% x at %d", four, at)
			}
			copy(text[at:], "aaaa")
		}
	}
}
