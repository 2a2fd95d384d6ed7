package jayway

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// scanner is what the parsers of documents and of paths share. Its first error sticks.
type scanner struct {
	src   string
	pos   int
	depth int
	err   error
}

func (s *scanner) fail(what string) {
	if s.err == nil {
		s.err = fmt.Errorf("%s at character %d", what, utf8.RuneCountInString(s.src[:s.pos])+1)
	}
	s.pos = len(s.src)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.src); s.pos++ {
		if c := s.src[s.pos]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(token string) bool {
	ok := s.peek() == token[0] && strings.HasPrefix(s.src[s.pos:], token)
	if ok {
		s.pos += len(token)
	}
	return ok
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.fail("expected " + token)
	}
}

// enter goes one level deeper; the caller comes back with depth--.
func (s *scanner) enter() {
	if s.depth++; s.depth > MaxDepth {
		s.fail("nesting deeper than " + strconv.Itoa(MaxDepth))
	}
}

// until takes text up to one of the stop bytes.
func (s *scanner) until(stops string) string {
	rest := s.src[s.pos:]
	if end := strings.IndexAny(rest, stops); end >= 0 {
		rest = rest[:end]
	}
	s.pos += len(rest)
	return rest
}

// quoted takes a string in single or double quotes.
func (s *scanner) quoted() string {
	quote, escapes := s.src[s.pos], false
	for i := s.pos + 1; i < len(s.src); i++ {
		switch s.src[i] {
		case '\\':
			i, escapes = i+1, true
		case quote:
			text := s.src[s.pos+1 : i]
			if s.pos = i + 1; escapes {
				return unescape(text)
			}
			return text
		}
	}
	s.fail("a string that is never closed")
	return ""
}

// unescape keeps a backslash that starts no escape.
func unescape(s string) string {
	b := make([]byte, 0, len(s))
	for {
		before, after, found := strings.Cut(s, `\`)
		if b, s = append(b, before...), after; !found {
			return string(b)
		}
		if i := strings.IndexByte(`"'\/bfnrt`, s[0]); i >= 0 {
			b, s = append(b, "\"'\\/\b\f\n\r\t"[i]), s[1:]
			continue
		}
		switch r := codeUnit(s, "u"); {
		case r < 0:
			b = append(b, '\\')
		case !utf16.IsSurrogate(r):
			b, s = utf8.AppendRune(b, r), s[5:]
		case utf16.DecodeRune(r, codeUnit(s[5:], `\u`)) == utf8.RuneError:
			b, s = append(b, 0xff), s[5:] // not UTF-8, so that only a path that selects it fails
		default:
			b, s = utf8.AppendRune(b, utf16.DecodeRune(r, codeUnit(s[5:], `\u`))), s[11:]
		}
	}
}

// codeUnit reads four hex digits after a prefix, or returns -1.
func codeUnit(s, prefix string) rune {
	if s, ok := strings.CutPrefix(s, prefix); ok && len(s) >= 4 {
		if n, err := strconv.ParseUint(s[:4], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}

// Parser reads JSON that may have bare keys, bare words, single quotes and spare commas.
type Parser struct {
	scanner
	// open holds the items of the containers being read, and closed those of the finished ones.
	open, closed []Value
}

// Parse reads one document. The value refers to src, and is valid until the next call.
func (p *Parser) Parse(src string) (Value, error) {
	p.scanner, p.open, p.closed = scanner{src: strings.TrimPrefix(src, "\uFEFF")}, p.open[:0], p.closed[:0]
	v := p.value()
	if p.peek(); p.pos < len(p.src) {
		p.fail("more text after the value")
	}
	return v, p.err
}

func (p *Parser) value() Value {
	switch p.peek() {
	case '{':
		return p.container(Object, '}')
	case '[':
		return p.container(Array, ']')
	case '"', '\'':
		return Value{Kind: String, Text: p.quoted()}
	}
	return bare(p.word(false))
}

func bare(word string) Value {
	switch {
	case word == "null":
		return Value{}
	case word == "true" || word == "false":
		return Value{Kind: Bool, Text: word}
	case IsNumber(word):
		return Value{Kind: Number, Text: word}
	}
	return Value{Kind: String, Text: word}
}

// word takes a bare key or value. It stops at a quote or a bracket, so that a
// missing comma is a fault and does not swallow the next member.
func (p *Parser) word(isKey bool) string {
	start, end := p.pos, p.pos
	for ; p.pos < len(p.src); p.pos++ {
		c := p.src[p.pos]
		if c == ',' || c == '"' || c|0x20 == '{' || c|0x20 == '}' || c == ':' && isKey { // |0x20 takes in [ and ]
			break
		} else if c > ' ' {
			end = p.pos + 1
		}
	}
	if end == start {
		p.fail("expected a value")
	}
	return p.src[start:end]
}

func (p *Parser) container(kind Kind, closer byte) Value {
	p.pos++
	p.enter()
	first := len(p.open)
	for c := p.peek(); p.err == nil && c != closer; c = p.peek() {
		if c == ',' {
			p.pos++
			continue
		}
		key := ""
		if kind == Object {
			if c == '"' || c == '\'' {
				key = p.quoted()
			} else {
				key = p.word(true)
			}
			p.expect(":")
		}
		item := p.value()
		item.Key = key
		if p.open = append(p.open, item); p.peek() != ',' && p.peek() != closer {
			p.fail("expected , or " + string(closer))
		}
	}
	if p.err != nil {
		return Value{}
	}
	p.pos, p.depth = p.pos+1, p.depth-1
	items, start := p.open[first:], len(p.closed)
	if kind == Object {
		items = withoutRepeats(items)
	}
	p.open, p.closed = p.open[:first], append(p.closed, items...)
	return Value{Kind: kind, Items: p.closed[start:len(p.closed):len(p.closed)]}
}

// withoutRepeats gives a key that comes twice its first place and its last value.
func withoutRepeats(members []Value) []Value {
	var places map[string]int
	if len(members) > 32 {
		places = make(map[string]int, len(members))
	}
	n := 0
	for i := range members {
		key, place := members[i].Key, 0
		if places == nil {
			for place < n && members[place].Key != key {
				place++
			}
		} else if earlier, ok := places[key]; ok {
			place = earlier
		} else {
			place, places[key] = n, n
		}
		if n = max(n, place+1); place != i {
			members[place] = members[i]
		}
	}
	return members[:n]
}
