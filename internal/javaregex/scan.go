package javaregex

import (
	"fmt"
	"strings"
)

// end is what the scanner gives past the pattern's end, or after an error.
const end = -1

// scanner reads a pattern's characters. Its first error sticks.
type scanner struct {
	src []rune
	// origin has the place in the pattern of each of src.
	origin []int
	pos    int
	flags  Flags
	err    error
}

// newScanner rewrites \Q..\E as escaped characters first, as Java does, so it may stand anywhere.
func newScanner(pattern string, flags Flags) scanner {
	s, runes := scanner{flags: flags}, []rune(pattern)
	quoted := false
	for i := 0; i < len(runes); i++ {
		r, next := runes[i], rune(end)
		if i+1 < len(runes) {
			next = runes[i+1]
		}
		text := string(r)
		switch {
		case r == '\\' && (quoted && next == 'E' || !quoted && next == 'Q'):
			quoted, text = !quoted, ""
			i++
		case quoted && isDigit(r): // must not join an escape before it
			text = `\x3` + text
		case quoted && r < 0x80 && !isLetter(r):
			text = `\` + text
		case r == '\\' && next != end:
			text += string(next)
			i++
		}
		for _, r := range text {
			s.src, s.origin = append(s.src, r), append(s.origin, i)
		}
	}
	return s
}

func isDigit(r rune) bool  { return r >= '0' && r <= '9' }
func isLetter(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' }

func (s *scanner) has(f Flags) bool { return s.flags&f != 0 }

// fail reports an error at the character that was read last.
func (s *scanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s (at character %d)", fmt.Sprintf(format, args...), s.origin[max(s.pos-1, 0)]+1)
	}
	s.pos = len(s.src)
}

// at returns the character n ahead, as it stands.
func (s *scanner) at(n int) rune {
	if s.err != nil || s.pos+n >= len(s.src) {
		return end
	}
	return s.src[s.pos+n]
}

// raw reads the next character, even if it is a space under (?x).
func (s *scanner) raw() rune {
	r := s.at(0)
	if r != end {
		s.pos++
	}
	return r
}

// peek returns the next character, after any spaces and comments under (?x).
func (s *scanner) peek() rune {
	for s.has(comments) {
		if r := s.at(0); r == '#' {
			for s.at(0) != end && !s.lineEnds().contains(s.at(0)) {
				s.pos++
			}
		} else if r != end && strings.ContainsRune(" \t\n\v\f\r", r) {
			s.pos++
		} else {
			break
		}
	}
	return s.at(0)
}

func (s *scanner) next() rune {
	s.peek()
	return s.raw()
}

func (s *scanner) accept(r rune) bool {
	if s.peek() != r {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) lineEnds() set {
	if s.has(unixLines) {
		return ranges("\n\n")
	}
	return ranges("\n\n\r\r\u0085\u0085\u2028\u2029")
}
