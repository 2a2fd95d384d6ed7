package json

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/format"
)

// maxDepth is how deep a record may nest, also in values that are passed over.
const maxDepth = 1000

var (
	errSyntax  = errors.New("invalid JSON")
	errCut     = fmt.Errorf("%w: the record ends early", errSyntax)
	errTooDeep = fmt.Errorf("the record nests deeper than the limit of %d", maxDepth)
)

// scanner walks over one record, which is UTF-8.
type scanner struct {
	s       string
	i       int
	scratch []byte
}

func (s *scanner) reset(record []byte) {
	s.s, s.i = strings.TrimPrefix(format.View(record), "\ufeff"), 0 // joined files keep their marks
}

// peek passes over white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.i < len(s.s); s.i++ {
		if c := s.s[s.i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) expected(what string) error {
	if s.i >= len(s.s) {
		return errCut
	}
	return fmt.Errorf("%w: expected %s at character %d", errSyntax, what, utf8.RuneCountInString(s.s[:s.i])+1)
}

func (s *scanner) finish() error {
	if s.peek(); s.i < len(s.s) {
		return s.expected("the end of the record")
	}
	return nil
}

// open passes the bracket that is next, and reports whether an item follows it.
func (s *scanner) open(closer byte) bool {
	if s.i++; s.peek() == closer {
		s.i++
		return false
	}
	return true
}

// more passes what follows an item, and reports whether another comes.
func (s *scanner) more(closer byte) (bool, error) {
	c := s.peek()
	if c != ',' && c != closer {
		return false, s.expected(`"," or "` + string(closer) + `"`)
	}
	s.i++
	return c == ',', nil
}

// key reads a key and its colon. The key is valid until the next string is read.
func (s *scanner) key() (string, error) {
	if s.peek() != '"' {
		return "", s.expected("a key in double quotes")
	}
	key, err := s.str()
	if err != nil {
		return "", err
	}
	if s.peek() != ':' {
		return "", s.expected(`":"`)
	}
	s.i++
	return key, nil
}

// plainEnd returns the index of the first quote, backslash or control character
// from i on. It tests eight bytes at a time.
func plainEnd(s string, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if found := format.Special(format.Load(s, i), '\\'); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] != '"' && s[i] != '\\' && s[i] >= ' ' {
		i++
	}
	return i
}

// str reads the string that is next. It is valid until the next one is read.
func (s *scanner) str() (string, error) {
	start := s.i + 1
	end := plainEnd(s.s, start)
	if end < len(s.s) && s.s[end] == '"' {
		s.i = end + 1
		return s.s[start:end], nil
	}
	for s.scratch = s.scratch[:0]; ; start, end = s.i, plainEnd(s.s, s.i) {
		s.scratch, s.i = append(s.scratch, s.s[start:end]...), end
		if end < len(s.s) && s.s[end] == '"' {
			s.i++
			return format.View(s.scratch), nil
		}
		if end == len(s.s) || s.s[end] != '\\' {
			return "", s.expected("a closing quote, or an escape for the control character,")
		}
		if err := s.escape(); err != nil {
			return "", err
		}
	}
}

func (s *scanner) escape() error {
	if s.i+1 == len(s.s) {
		return errCut
	}
	if n := strings.IndexByte(`"\/bfnrt`, s.s[s.i+1]); n >= 0 {
		s.scratch, s.i = append(s.scratch, "\"\\/\b\f\n\r\t"[n]), s.i+2
		return nil
	}
	r := s.codeUnit()
	if r < 0 {
		return s.expected("a valid escape")
	}
	if utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, s.codeUnit()); r == utf8.RuneError {
			return s.expected("the other half of a surrogate pair")
		}
	}
	s.scratch = utf8.AppendRune(s.scratch, r)
	return nil
}

// codeUnit reads \uXXXX, or returns -1.
func (s *scanner) codeUnit() rune {
	if rest := s.s[s.i:]; len(rest) >= 6 && rest[:2] == `\u` {
		if n, err := strconv.ParseUint(rest[2:6], 16, 16); err == nil {
			s.i += 6
			return rune(n)
		}
	}
	return -1
}

func (s *scanner) accept(word string) bool {
	found := strings.HasPrefix(s.s[s.i:], word)
	if found {
		s.i += len(word)
	}
	return found
}

func (s *scanner) digits() bool {
	start := s.i
	for s.i < len(s.s) && s.s[s.i]-'0' < 10 {
		s.i++
	}
	return s.i > start
}

// literal reads a number, true, false or null. It also takes NaN and Infinity,
// which Python and DuckDB write.
func (s *scanner) literal() (string, error) {
	start := s.i
	s.accept("-")
	ok := s.accept("0") || s.digits()
	if ok {
		ok = !s.accept(".") || s.digits()
		if ok && (s.accept("e") || s.accept("E")) {
			_ = s.accept("+") || s.accept("-")
			ok = s.digits()
		}
	} else {
		ok = s.i == start && (s.accept("null") || s.accept("true") || s.accept("false") || s.accept("NaN")) || s.accept("Infinity")
	}
	if !ok {
		return "", s.expected("a value")
	}
	return s.s[start:s.i], nil
}

// skip checks the value that is next, and passes over it.
func (s *scanner) skip(depth int) (err error) {
	switch c := s.peek(); c {
	case '"':
		_, err = s.str()
	case '{', '[':
		if depth >= maxDepth {
			return errTooDeep
		}
		closer := c + 2
		for more := s.open(closer); more; {
			if c == '{' {
				if _, err = s.key(); err != nil {
					return err
				}
			}
			if err = s.skip(depth + 1); err != nil {
				return err
			}
			more, err = s.more(closer)
		}
	default:
		_, err = s.literal()
	}
	return err
}

// compact appends valid JSON without the white space between its tokens.
func compact(b []byte, s string) []byte {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			b = append(b, c, s[i+1])
			i++
		case quoted || c > ' ':
			b, quoted = append(b, c), quoted != (c == '"')
		}
	}
	return b
}
