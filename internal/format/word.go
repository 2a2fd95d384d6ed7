package format

import (
	"encoding/binary"
	"math/bits"

	"github.com/millrace-project/millrace/abi"
)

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

// AppendUntil appends to a STRING the text from s[start:] up to the first byte that
// is Special with c, if that is closer, and returns its index. Otherwise, and near
// the end of s or of v's capacity, it appends nothing and returns 0.
func AppendUntil(v *abi.Vector, s string, start int, c, closer byte) int {
	room := v.Data[len(v.Data):cap(v.Data)]
	for i := 0; start+i+8 <= len(s) && i+8 <= len(room); i += 8 {
		w := Load(s, start+i)
		binary.LittleEndian.PutUint64(room[i:], w)
		if found := Special(w, c); found != 0 {
			if i += bits.TrailingZeros64(found) / 8; s[start+i] != closer {
				break
			}
			v.Data = v.Data[:len(v.Data)+i]
			v.Offsets = append(v.Offsets, int32(len(v.Data)))
			v.Len++
			return start + i
		}
	}
	return 0
}
