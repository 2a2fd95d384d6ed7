package fuzz

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
)

const (
	maxWordBytes = 64
	maxConstants = 8192
	// maxGap is how much code may lie between the comparisons of one text.
	maxGap = 96
	// maxImage is how much of a module's initial memory is searched.
	maxImage = 16 << 20

	codeSection, dataSection = 10, 11
	i32Const, i64Const       = 0x41, 0x42
	i32Eq, i64GeU            = 0x46, 0x5a // the first and the last comparison of integers
	i32Xor, i64Xor           = 0x73, 0x85
	i32Wrap, i64ExtendU      = 0xa7, 0xad
)

// constants are values that a guest may compare its input with.
type constants struct {
	words   []string
	numbers []int64
}

func distinct[T comparable](all []T) []T {
	seen := map[T]bool{}
	all = slices.DeleteFunc(all, func(v T) bool {
		repeated := seen[v]
		seen[v] = true
		return repeated
	})
	return all[:min(len(all), maxConstants)]
}

// optionWords returns each text in some options, whole and in its parts.
func optionWords(options any) (c constants) {
	var collect func(any)
	collect = func(tree any) {
		switch v := tree.(type) {
		case abi.Map:
			for _, e := range v {
				collect(e.Value)
			}
		case []any:
			for _, item := range v {
				collect(item)
			}
		default:
			s, _ := abi.Text(v)
			parts := strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
			for _, word := range slices.Concat(strings.Split(s, "'"), parts) {
				if n, err := strconv.ParseInt(word, 10, 64); err == nil {
					c.numbers = append(c.numbers, n)
				}
				c.words = append(c.words, strings.ToValidUTF8(word, ""))
			}
		}
	}
	collect(options)
	return constants{distinct(c.words), distinct(c.numbers)}
}

// literal is what looks like an integer constant in a module's code.
type literal struct {
	at       int
	value    int64
	compared bool
}

// mine guesses at the constants of a module that has been admitted. Compilers keep a string as an
// address and a length, as text up to a NUL, or as integers to compare with its bytes. A wrong
// guess only wastes a row, so the code is searched without being decoded.
func mine(wasm []byte) (c constants) {
	code, image := sections(wasm)
	literals := findLiterals(code)
	var likely, others, tails []string
	add := func(to *[]string, address, length int64) {
		if address > 0 && length > 0 && length <= maxWordBytes && address <= int64(len(image))-length && isText(image[address:][:length]) {
			*to = append(*to, string(image[address:][:length]))
		}
	}
	lastText := -maxGap
	for i, l := range literals {
		for _, next := range literals[i+1 : min(i+3, len(literals))] {
			add(&likely, l.value, next.value)
		}
		if l.value > 0 && l.value < int64(len(image)) {
			add(&likely, l.value, int64(bytes.IndexByte(image[l.value:min(l.value+maxWordBytes, int64(len(image)))], 0)))
		}
		if !l.compared {
			continue
		}
		c.numbers = append(c.numbers, l.value)
		switch words := spelled(literals[i:]); {
		case words == nil:
			lastText = -maxGap
		case l.at-lastText >= maxGap:
			likely, lastText = append(likely, words...), l.at
		default: // probably the middle of a word
			tails, lastText = append(tails, words...), l.at
		}
	}
	for at := 0; at+12 <= len(image); at += 4 {
		word := func(n int) int64 { return int64(binary.LittleEndian.Uint32(image[at+4*n:])) }
		add(&others, word(0), word(1)) // a table of 32-bit strings,
		add(&others, word(0), word(2)) // or of Go's
	}
	// Go links the author's code last, and Rust and C first.
	if bytes.Contains(image, []byte("runtime.")) {
		slices.Reverse(likely)
		slices.Reverse(tails)
		slices.Reverse(c.numbers)
	}
	return constants{distinct(slices.Concat(likely, others, tails)), distinct(c.numbers)}
}

func isText(b []byte) bool {
	return len(b) > 0 && utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return !unicode.IsPrint(r) })
}

func findLiterals(code []byte) (literals []literal) {
	for at := 0; at < len(code); at++ {
		if code[at] != i32Const && code[at] != i64Const {
			continue
		}
		if value, rest := signed(code[at+1:]); len(rest) > 0 {
			next := rest[0]
			if len(rest) > 1 && (next == i32Wrap || next == i64ExtendU) {
				next = rest[1]
			}
			compared := next >= i32Eq && next <= i64GeU || next == i32Xor || next == i64Xor
			literals, at = append(literals, literal{at, value, compared}), len(code)-len(rest)-1
		}
	}
	return literals
}

// spelled returns the texts that a row of comparisons spells. The last piece may overlap the one before.
func spelled(literals []literal) (words []string) {
	word, last := "", literals[0].at
	for _, l := range literals {
		if l.at-last > maxGap || len(word) > maxWordBytes {
			break
		}
		if !l.compared {
			continue
		}
		piece := string(bytes.TrimRight(binary.LittleEndian.AppendUint64(nil, uint64(l.value)), "\x00"))
		if !isText([]byte(piece)) {
			break
		}
		for overlap := 1; overlap < len(piece); overlap++ {
			if strings.HasSuffix(word, piece[:overlap]) && utf8.RuneStart(piece[overlap]) {
				words = append(words, word+piece[overlap:])
			}
		}
		word, last = word+piece, l.at
		words = append(words, word)
	}
	return words
}

// signed cuts a signed LEB128 number off b.
func signed(b []byte) (value int64, rest []byte) {
	for i, c := range b[:min(len(b), binary.MaxVarintLen64)] {
		if value |= int64(c&0x7f) << (7 * i); c < 0x80 {
			spare := max(64-7*(i+1), 0)
			return value << spare >> spare, b[i+1:]
		}
	}
	return 0, nil
}

// sized cuts a length, and that many bytes, off b.
func sized(b []byte) (content, rest []byte) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil
	}
	return b[n:][:size], b[n:][size:]
}

// sections returns a module's code, and its memory as its first active data segments leave it.
func sections(wasm []byte) (code, image []byte) {
	var content, data []byte
	for rest := wasm[min(len(wasm), 8):]; len(rest) > 0; {
		id := rest[0]
		if content, rest = sized(rest[1:]); id == codeSection {
			code = content
		} else if id == dataSection {
			_, data = signed(content) // the count
		}
	}
	for bytes.HasPrefix(data, []byte{0, i32Const}) {
		address, rest := signed(data[2:])
		if content, data = sized(rest[min(len(rest), 1):]); address >= 0 && address <= maxImage-int64(len(content)) {
			image = append(image, make([]byte, max(int(address)+len(content)-len(image), 0))...)
			copy(image[address:], content)
		}
	}
	return code, image
}
