package hocon

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// reserved are the characters that bare text cannot hold.
const reserved = "$\"{}[]:=,+#`^?!@*&\\"

// exponent matches the one sort of bare text that may hold a plus sign.
var exponent = regexp.MustCompile(`^-?[\d.]+[eE]\+\d+`)

// scanner reads the pieces of the text. After an error it is at the end.
type scanner struct {
	*session
	rest string
	line int
}

func (s *scanner) peek() byte {
	if s.atEnd() {
		return 0
	}
	return s.rest[0]
}

func (s *scanner) atEnd() bool { return s.rest == "" || s.err != nil }

func (s *scanner) take(n int) (text string) {
	text, s.rest = s.rest[:n], s.rest[n:]
	s.line += strings.Count(text, "\n")
	return text
}

func (s *scanner) accept(prefix string) bool {
	ok := s.err == nil && strings.HasPrefix(s.rest, prefix)
	if ok {
		s.take(len(prefix))
	}
	return ok
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// spaces takes white space up to the end of the line.
func (s *scanner) spaces() string {
	return s.take(len(s.rest) - len(strings.TrimLeftFunc(s.rest, func(r rune) bool { return r != '\n' && isSpace(r) })))
}

// skip passes white space and comments, and reports whether a line ended.
func (s *scanner) skip() bool {
	for start := s.line; ; {
		switch s.spaces(); {
		case s.accept("\n"):
		case s.accept("#"), s.accept("//"):
			comment, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(comment))
		default:
			return s.line > start
		}
	}
}

// unexpected fails at the next character.
func (s *scanner) unexpected(want string) {
	r, _ := utf8.DecodeRuneInString(s.rest)
	switch {
	case s.rest == "":
		s.fail(s.line, "expected %s, but the file ends", want)
	case strings.ContainsRune("{}[],", r):
		s.fail(s.line, "expected %s, not %q", want, r)
	default:
		s.fail(s.line, "expected %s, not %q; put text that holds it in double quotes", want, r)
	}
}

// word takes bare text up to a space, a comment or a reserved character. It may be empty.
func (s *scanner) word() string {
	end := 0
	for end < len(s.rest) {
		r, size := utf8.DecodeRuneInString(s.rest[end:])
		if isSpace(r) || r < ' ' || strings.ContainsRune(reserved, r) || strings.HasPrefix(s.rest[end:], "//") {
			break
		}
		end += size
	}
	if strings.HasPrefix(s.rest[end:], "+") {
		end = max(end, len(exponent.FindString(s.rest)))
	}
	return s.checked(s.take(end))
}

func (s *scanner) checked(text string) string {
	if !utf8.ValidString(text) {
		s.fail(s.line, "the text is not UTF-8; save the file as UTF-8")
	}
	return text
}

// quoted takes a string in one or three pairs of quotes, and fills in its variables.
func (s *scanner) quoted() string {
	line := s.line
	if !s.accept(`"""`) {
		return s.expand(s.checked(s.escaped()), line)
	}
	end := strings.Index(s.rest, `"""`)
	if end < 0 {
		s.fail(line, `the string that opens with """ is never closed`)
		return ""
	}
	for strings.HasPrefix(s.rest[end+1:], `"""`) { // further quotes belong to the string
		end++
	}
	return s.expand(s.checked(s.take(end + 3)[:end]), line)
}

func (s *scanner) escaped() string {
	var b strings.Builder
	for s.take(1); s.err == nil; {
		end := strings.IndexAny(s.rest, "\"\\\n")
		if end < 0 || s.rest[end] == '\n' {
			s.fail(s.line, `the string is not closed on its line; for several lines, use """`)
			break
		}
		if b.WriteString(s.take(end)); s.take(1) == `"` {
			break
		}
		b.WriteRune(s.escape())
	}
	return b.String()
}

// escape reads what follows a backslash.
func (s *scanner) escape() rune {
	if i := strings.IndexByte(`"\/bfnrt`, s.peek()); i >= 0 {
		s.take(1)
		return rune("\"\\/\b\f\n\r\t"[i])
	}
	r := s.codeUnit("u")
	if utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, s.codeUnit(`\u`)); r == unicode.ReplacementChar {
			s.fail(s.line, `the \u escape is half of a character`)
		}
	} else if r < 0 {
		s.fail(s.line, `the backslash starts no escape; write \\ for one, or put the text in """`)
	}
	return r
}

// codeUnit reads four hex digits after a prefix, or returns -1.
func (s *scanner) codeUnit(prefix string) rune {
	if s.accept(prefix) && len(s.rest) >= 4 {
		if n, err := strconv.ParseUint(s.rest[:4], 16, 16); err == nil {
			s.take(4)
			return rune(n)
		}
	}
	return -1
}
