package format

import "encoding/binary"

// Word is eight bytes of text, the first in its low bits, to be tested all at
// once. A test gives a Word with the high bit set in each byte that passes.
// Most fields are short, and for those this beats a call to a vector routine.
type Word = uint64

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// Load returns the Word at s[i:].
func Load(s string, i int) Word {
	s = s[i : i+8]
	return Word(s[0]) | Word(s[1])<<8 | Word(s[2])<<16 | Word(s[3])<<24 | Word(s[4])<<32 | Word(s[5])<<40 | Word(s[6])<<48 | Word(s[7])<<56
}

// Equal tests for c.
func Equal(w Word, c byte) Word {
	w ^= ones * Word(c)
	return ^(w&^highs + ^Word(highs) | w) & highs
}

// Special tests for a double quote, a control character or c, which is ASCII.
// Bytes after the first that passes may pass wrongly.
func Special(w Word, c byte) Word {
	return ((w ^ ones*'"' - ones) | (w ^ ones*Word(c) - ones) | (w - ones*' ')) &^ w & highs
}

// AppendPlain appends data[start:end] if it has no byte that is Special with c.
// It also declines near the end of data, or of b's capacity.
func AppendPlain(b, data []byte, start, end int, c byte) (_ []byte, ok bool) {
	size := end - start
	if end+8 > len(data) || len(b)+size+8 > cap(b) {
		return b, false
	}
	from, to := data[start:end+8], b[len(b):len(b)+size+8]
	for i := 0; ; i += 8 {
		w := binary.LittleEndian.Uint64(from[i:])
		binary.LittleEndian.PutUint64(to[i:], w)
		found := Special(w, c)
		if left := size - i; left <= 8 {
			if found&(1<<(8*uint(left))-1) != 0 {
				return b, false
			}
			return b[:len(b)+size], true
		}
		if found != 0 {
			return b, false
		}
	}
}
