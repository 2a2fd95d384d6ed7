package catalog

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxSourceBytes caps the text of one type or schema.
const maxSourceBytes = 4 << 20

// SyntaxError is a fault in the text of a type or a schema.
type SyntaxError struct {
	// Offset is the byte at which the fault was found.
	Offset  int
	Message string
}

// Error returns the message, without the offset.
func (e *SyntaxError) Error() string { return e.Message }

// scanner reads words and punctuation. Its first error sticks and ends the
// input, so that callers check once.
type scanner struct {
	src string
	pos int
	err *SyntaxError
}

func newScanner(src string) scanner {
	s := scanner{src: src}
	if len(src) > maxSourceBytes {
		s.failAt(0, "the definition is longer than %d MiB", maxSourceBytes>>20)
	}
	return s
}

func (s *scanner) failAt(offset int, format string, args ...any) {
	if s.err == nil {
		s.err = &SyntaxError{offset, fmt.Sprintf(format, args...)}
	}
	s.pos = len(s.src)
}

// backTo undoes a look ahead, unless it met a fault.
func (s *scanner) backTo(pos int) {
	if s.err == nil {
		s.pos = pos
	}
}

func (s *scanner) expected(what string) {
	if s.skip(); s.pos == len(s.src) {
		s.failAt(s.pos, "expected %s at the end", what)
		return
	}
	s.failAt(s.pos, "expected %s at %.24q", what, s.src[s.pos:])
}

// finish returns the first error, or one for text left over.
func (s *scanner) finish(next string) error {
	if s.skip(); s.pos < len(s.src) {
		s.expected(next)
	}
	if s.err != nil {
		return s.err
	}
	return nil
}

// skip passes spaces and SQL comments, and returns the new position.
func (s *scanner) skip() int {
	for s.pos < len(s.src) {
		switch rest := s.src[s.pos:]; {
		case rest[0] <= ' ':
			s.pos++
		case strings.HasPrefix(rest, "--"):
			s.skipPast("\n")
		case strings.HasPrefix(rest, "/*"):
			if !s.skipPast("*/") {
				s.failAt(len(s.src)-len(rest), "the comment at %.24q is never closed", rest)
			}
		default:
			return s.pos
		}
	}
	return s.pos
}

// skipPast passes a comment, and reports whether its end was found.
func (s *scanner) skipPast(end string) bool {
	_, rest, found := strings.Cut(s.src[s.pos+2:], end)
	s.pos = len(s.src) - len(rest)
	return found
}

func (s *scanner) peek() byte {
	if s.skip() == len(s.src) {
		return 0
	}
	return s.src[s.pos]
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.expected(strconv.Quote(string(c)))
	}
}

func (s *scanner) word() string {
	start := s.skip()
	s.pos = wordEnd(s.src, start)
	return s.src[start:s.pos]
}

// keywords consumes all the words, in any letter case, or none.
func (s *scanner) keywords(words ...string) bool {
	start := s.pos
	for _, w := range words {
		if !strings.EqualFold(s.word(), w) {
			s.backTo(start)
			return false
		}
	}
	return true
}

// name reads a bare or quoted name.
func (s *scanner) name() string {
	if c := s.peek(); c == '`' || c == '"' {
		return s.quoted(c)
	}
	w := s.word()
	if w == "" {
		s.expected("a name")
	}
	return w
}

// quoted reads text between two quotes, where a doubled quote stands for one.
func (s *scanner) quoted(quote byte) string {
	start := s.skip()
	if !s.accept(quote) {
		s.expected("quoted text")
		return ""
	}
	var text []byte
	for ; s.pos < len(s.src); s.pos++ {
		if s.src[s.pos] == quote {
			if s.pos++; s.pos == len(s.src) || s.src[s.pos] != quote {
				return string(text)
			}
		}
		text = append(text, s.src[s.pos])
	}
	s.failAt(start, "the quote at %.24q is never closed", s.src[start:])
	return ""
}

func (s *scanner) number() int {
	start := s.skip()
	n, err := strconv.ParseInt(s.word(), 10, 32)
	if err != nil {
		s.backTo(start)
		s.expected("a number")
	}
	return int(n)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func wordEnd(s string, i int) int {
	for i < len(s) && (s[i] == '_' || isDigit(s[i]) || s[i]|0x20 >= 'a' && s[i]|0x20 <= 'z' || s[i] >= utf8.RuneSelf) {
		i++
	}
	return i
}
