package javaregex

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

const lineBreak = `(?:\r\n|[\n-\r\u0085\u2028\u2029])`

// escape reads what follows a backslash outside a class.
func (p *parser) escape() piece {
	switch r := p.raw(); r {
	case 'A', 'G', 'z':
		return piece{source: `\` + string(r)}
	case 'Z':
		return piece{source: p.lineEnd(false)}
	case 'b', 'B':
		if r == 'b' && p.peek() == '{' && p.at(1) == 'g' {
			p.fail(`\b{g} is not supported; \X matches a grapheme`)
		}
		return piece{source: p.boundary(r == 'b')}
	case 'R':
		return piece{source: lineBreak}
	case 'X':
		return piece{source: `\X`, varies: true}
	case 'k':
		if !p.accept('<') {
			p.fail(`\k must be followed by <name>`)
		}
		name := p.groupName()
		if p.names[name] == 0 {
			p.fail("no group before here is named %q", name)
		}
		return p.backreference(p.names[name])
	case '1', '2', '3', '4', '5', '6', '7', '8', '9':
		group := int(r - '0')
		for isDigit(p.peek()) && group*10+int(p.peek()-'0') <= p.groups {
			group = group*10 + int(p.next()-'0')
		}
		return p.backreference(group)
	default:
		if s, ok := p.classEscape(r); ok {
			return piece{source: s.source()}
		}
		return p.char(p.charEscape(r))
	}
}

func (p *parser) backreference(group int) piece {
	source := `(?:\k<` + strconv.Itoa(group) + ">)"
	if group > p.total {
		source = never
	} else if p.has(IgnoreCase) {
		source = "(?i:" + source + ")"
	}
	return piece{source: source, unmeasured: true}
}

// boundary spells out \b or \B. Unlike \w, they know every script's letters,
// and count the combining marks after one as part of its word.
func (p *parser) boundary(edge bool) string {
	word := `[\p{L}\p{Nd}_]`
	if p.has(unicodeClasses) {
		word = unicodeProperty("WORD", false).source()
	}
	before, after := word+`|[\p{L}\p{Nd}]\p{Mn}+`, word+`|\p{Mn}(?<=[\p{L}\p{Nd}]\p{Mn}+)`
	ifWord, ifNot := "(?=", "(?!"
	if edge {
		ifWord, ifNot = ifNot, ifWord
	}
	return "(?>(?<=" + before + ")" + ifWord + after + ")|(?<!" + before + ")" + ifNot + after + "))"
}

// classEscape reads the rest of an escape that stands for several characters, if r starts one.
func (p *parser) classEscape(r rune) (s set, ok bool) {
	shorthand := func(ascii, property string) set {
		if p.has(unicodeClasses) {
			return unicodeProperty(property, false)
		}
		return ranges(ascii)
	}
	switch r {
	case 'd', 'D':
		s = shorthand("09", "DIGIT")
	case 's', 'S':
		s = shorthand("\t\r  ", "WHITESPACE")
	case 'w', 'W':
		s = shorthand("09AZ__az", "WORD")
	case 'h', 'H':
		s = ranges("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000")
	case 'v', 'V':
		s = ranges("\n\r\u0085\u0085\u2028\u2029")
	case 'p', 'P':
		s = p.property()
	default:
		return nil, false
	}
	if r < 'a' {
		s = s.not()
	}
	return s, true
}

// property reads the name after \p.
func (p *parser) property() set {
	name := string(p.next())
	if name == "{" {
		name = ""
		for r := p.next(); r != '}'; r = p.next() {
			if r == end {
				p.fail(`\p{ has no closing "}"`)
				return nil
			}
			name += string(r)
		}
	}
	s := namedSet(name, p.flags)
	if s == nil {
		p.fail("unknown character property %q; try one such as L, Alpha, IsLatin or InCyrillic", name)
	}
	return s
}

// charEscape reads the rest of an escape that stands for one character.
func (p *parser) charEscape(r rune) rune {
	if i := strings.IndexRune("aefnrt", r); i >= 0 {
		return rune("\a\x1b\f\n\r\t"[i])
	}
	switch {
	case r == '0':
		return p.octal()
	case r == 'c' && p.peek() != end:
		return p.next() ^ 64
	case r == 'x' && p.accept('{'):
		code := p.hex(1)
		for !p.accept('}') && p.err == nil {
			if code = code<<4 | p.hex(1); code > unicode.MaxRune {
				p.fail("the character is beyond U+10FFFF")
			}
		}
		return code
	case r == 'x':
		return p.hex(2)
	case r == 'u':
		return p.utf16()
	case r == 'N':
		p.fail(`\N{name} is not supported; write the character, or \x{code}`)
	case r == end:
		p.fail(`the pattern ends in a backslash; write \\ for the character itself`)
	case isLetter(r) || isDigit(r):
		p.fail(`\%c is not a valid escape here`, r)
	}
	return r
}

func (p *parser) octal() (code rune) {
	digits := 0
	for ; digits < 3 && code < 040 && p.peek() >= '0' && p.peek() <= '7'; digits++ {
		code = code<<3 | (p.next() - '0')
	}
	if digits == 0 {
		p.fail(`\0 must be followed by octal digits`)
	}
	return code
}

func (p *parser) hex(digits int) (code rune) {
	for range digits {
		n, err := strconv.ParseUint(string(p.next()), 16, 8)
		if err != nil {
			p.fail("the escape needs a hexadecimal digit")
		}
		code = code<<4 | rune(n)
	}
	return code
}

// utf16 reads the digits of \uXXXX, and a second such escape if the two are a surrogate pair.
func (p *parser) utf16() rune {
	first := p.hex(4)
	if start := p.pos; utf16.IsSurrogate(first) {
		if p.next() == '\\' && p.next() == 'u' {
			if r := utf16.DecodeRune(first, p.hex(4)); r != unicode.ReplacementChar {
				return r
			}
		}
		p.pos = start
	}
	return first
}

// class reads what follows a [. Unions bind tighter than &&, and ^ covers everything.
func (p *parser) class() set {
	if p.depth++; p.depth > maxDepth {
		p.fail("classes nest more than %d deep", maxDepth)
	}
	negated := p.at(0) == '^'
	if negated {
		p.pos++
	}
	var operands []set
	fresh := true // the next item starts an operand of &&
	for first := true; (first || !p.accept(']')) && p.err == nil; first = false {
		if p.peek() == '&' && p.at(1) == '&' {
			if p.pos, fresh = p.pos+2, true; len(operands) == 0 && (p.peek() == ']' || p.peek() == '&') {
				p.fail(`"&&" needs a class on one side`)
			}
			continue
		}
		if fresh {
			operands, fresh = append(operands, nil), false
		}
		last := &operands[len(operands)-1]
		*last = append(*last, p.classItem()...)
	}
	p.depth--
	var outside set
	for _, s := range operands {
		outside = union(outside, union(s).not())
	}
	if negated {
		return outside
	}
	return outside.not()
}

func (p *parser) classItem() set {
	lo := p.next()
	switch lo {
	case end:
		p.fail(`a class has no closing "]"; write \[ for the character itself`)
		return nil
	case '[':
		return p.class()
	case '\\':
		r := p.raw()
		if r == 'v' && p.at(0) == '-' { // in a range it keeps its old meaning
			lo = '\v'
		} else if s, ok := p.classEscape(r); ok {
			return s
		} else {
			lo = p.charEscape(r)
		}
	}
	if p.peek() != '-' || p.at(1) == '[' || p.at(1) == ']' {
		return p.fold(lo, lo)
	}
	p.pos++
	hi := p.next()
	if hi == '\\' {
		if hi = p.raw(); hi == 'v' {
			hi = '\v'
		} else {
			hi = p.charEscape(hi)
		}
	}
	if hi < lo {
		p.fail("the range's ends are out of order")
		return nil
	}
	return p.fold(lo, hi)
}

// fold returns the characters from lo to hi and, under (?i), their other cases.
func (p *parser) fold(lo, hi rune) set {
	s := set{{lo, hi}}
	if !p.has(IgnoreCase) {
		return s
	}
	in := func(r rune) bool { return lo <= r && r <= hi }
	if !p.has(UnicodeCase) {
		for r := 'a'; r <= 'z'; r++ {
			if in(r) || in(r-0x20) {
				s = append(s, span{r, r}, span{r - 0x20, r - 0x20})
			}
		}
		return union(s)
	}
	if lo == hi {
		lo = unicode.ToLower(unicode.ToUpper(lo))
		hi = lo
	}
	for _, c := range casedRunes() {
		if in(c.r) || in(c.upper) || in(c.folded) {
			s = append(s, span{c.r, c.r})
		}
	}
	return union(s)
}
