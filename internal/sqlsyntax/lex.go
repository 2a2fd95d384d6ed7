package sqlsyntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	nameToken // in backticks or double quotes
	stringToken
	numberToken
	symbolToken
	openToken // a quote or a comment that is never closed
)

type token struct {
	Span
	kind tokenKind
	text string // as written
}

// is reports whether t is a symbol, or a word in any letter case.
func (t token) is(s string) bool {
	return len(t.text) == len(s) && s != "" && t.text[0]|0x20 == s[0]|0x20 && strings.EqualFold(t.text, s)
}

// in reports whether t is one of the words, which are in upper case with a space around each.
func (t token) in(words string) bool {
	var buf [24]byte // longer than any keyword
	if t.kind != wordToken || len(t.text)+2 > len(buf) {
		return false
	}
	word := append(buf[:0], ' ')
	for _, c := range []byte(t.text) {
		if c >= 'a' && c <= 'z' {
			c -= 'a' - 'A'
		}
		word = append(word, c)
	}
	return strings.Contains(words, string(append(word, ' ')))
}

// value returns the text without its quotes.
func (t token) value() string {
	if t.kind != nameToken && t.kind != stringToken {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// lex returns the first token at or after pos. It accepts any text.
func lex(src string, pos int) token {
	pos = skipSpace(src, pos)
	kind, n := measure(src[pos:])
	return token{Span{pos, pos + n}, kind, src[pos : pos+n]}
}

func skipSpace(src string, pos int) int {
	for pos < len(src) {
		rest := src[pos:]
		if c := rest[0]; c > '/' && c < utf8.RuneSelf || c == ',' { // the usual case, which needs no decoding
			return pos
		}
		switch r, size := utf8.DecodeRuneInString(rest); {
		case isSpace(r):
			pos += size
		case strings.HasPrefix(rest, "--"):
			_, rest, _ = strings.Cut(rest, "\n")
			pos = len(src) - len(rest)
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			pos += strings.Index(rest[2:], "*/") + 4
		default:
			return pos
		}
	}
	return pos
}

func measure(s string) (tokenKind, int) {
	switch {
	case s == "":
		return endToken, 0
	case strings.HasPrefix(s, "/*"):
		return openToken, len(s)
	case s[0] == '\'':
		return measureQuoted(s, stringToken)
	case s[0] == '`' || s[0] == '"':
		return measureQuoted(s, nameToken)
	case isDigit(s[0]) || len(s) > 1 && s[0] == '.' && isDigit(s[1]):
		return numberToken, measureNumber(s)
	}
	if n := measureWord(s); n > 0 {
		return wordToken, n
	}
	switch s[:min(2, len(s))] {
	case "<=", ">=", "<>", "!=", "==", "||", "::":
		return symbolToken, 2
	}
	return symbolToken, 1
}

func measureQuoted(s string, kind tokenKind) (tokenKind, int) {
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			if i++; i == len(s) || s[i] != s[0] {
				return kind, i
			}
		}
	}
	return openToken, len(s)
}

func measureNumber(s string) int {
	digits := func(i int) int {
		for i < len(s) && isDigit(s[i]) {
			i++
		}
		return i
	}
	n := digits(0)
	if n < len(s) && s[n] == '.' {
		n = digits(n + 1)
	}
	if i := n + 1; i < len(s) && s[n]|0x20 == 'e' {
		if s[i] == '+' || s[i] == '-' {
			i++
		}
		if end := digits(i); end > i {
			return end
		}
	}
	return n
}

func measureWord(s string) int {
	for i, r := range s {
		letter := r|0x20 >= 'a' && r|0x20 <= 'z' || r >= utf8.RuneSelf && !isSpace(r)
		if !letter && r != '_' && r != '$' && (r < '0' || r > '9') {
			return i
		}
	}
	return len(s)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

// isSpace counts a byte order mark, which editors put at the start of a file.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }
