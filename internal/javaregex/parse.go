package javaregex

import (
	"math"
	"strconv"
	"strings"
)

const (
	unlimited = math.MaxInt32
	maxDepth  = 500
	// Neither of these takes a character. The engine cannot see through always.
	never, always = `(?!)`, `(?!\z\n)`
)

// piece is a translated part of a pattern.
type piece struct {
	source string
	// literal is its text, if it is one or more plain characters.
	literal string
	// varies says that it has alternatives or a range of repeats. Java cannot
	// tell the length of a repeated group that varies, nor of a backreference;
	// such a piece is unmeasured, and may not be in a lookbehind.
	varies, unmeasured bool
	group              bool
}

type parser struct {
	scanner
	groups, depth int
	// total is the number of groups in the whole pattern, once that is known.
	total int
	names map[string]int
}

func newParser(pattern string, flags Flags) *parser {
	return &parser{scanner: newScanner(pattern, flags), names: map[string]int{}}
}

// parse makes two passes if there are groups, as a backreference may come before its group.
func (p *parser) parse() piece {
	flags := p.flags
	whole := p.alternatives()
	if p.accept(')') {
		p.fail(`")" closes no group; write \) for the character itself`)
	}
	if p.err != nil || p.total == p.groups {
		return whole
	}
	p.pos, p.flags, p.total, p.groups, p.names = 0, flags, p.groups, 0, map[string]int{}
	return p.parse()
}

func (p *parser) alternatives() piece {
	all := p.sequence()
	sources := []string{all.source}
	for p.accept('|') {
		next := p.sequence()
		sources, all = append(sources, next.source), piece{varies: true, unmeasured: all.unmeasured || next.unmeasured}
	}
	all.source = strings.Join(sources, "|")
	return all
}

func (p *parser) sequence() piece {
	var all piece
	var source, literal strings.Builder
	plain := true
	for r := p.peek(); r != end && r != '|' && r != ')'; r = p.peek() {
		next, ok := p.atom()
		if !ok {
			continue
		}
		next = p.repeat(next)
		source.WriteString(next.source)
		literal.WriteString(next.literal)
		plain = plain && next.literal != ""
		all.varies, all.unmeasured = all.varies || next.varies, all.unmeasured || next.unmeasured
	}
	if all.source = source.String(); plain {
		all.literal = literal.String()
	}
	return all
}

// atom reads what a quantifier can follow. It returns false for flags, such as (?i), which none can.
func (p *parser) atom() (piece, bool) {
	if p.peek() == '{' { // Java takes a stray {2} to repeat nothing
		return piece{}, true
	}
	var source string
	switch r := p.next(); r {
	case '(':
		return p.group()
	case '\\':
		return p.escape(), true
	case '[':
		source = p.class().source()
	case '.':
		if source = p.lineEnds().not().source(); p.has(DotAll) {
			source = set{}.not().source()
		}
	case '^':
		source = p.lineStart()
	case '$':
		source = p.lineEnd(p.has(Multiline))
	case '*', '+', '?':
		p.fail(`"%c" has nothing to repeat; write \%[1]c for the character itself`, r)
	default:
		return p.char(r), true
	}
	return piece{source: source}, true
}

func (p *parser) char(r rune) piece {
	s := p.fold(r, r)
	if len(s) == 1 && s[0].lo == s[0].hi && isText(r) {
		return piece{source: s.source(), literal: string(r)}
	}
	return piece{source: s.source()}
}

func (p *parser) lineStart() string {
	switch {
	case !p.has(Multiline):
		return `\A`
	case p.has(unixLines):
		return `(?<![^\n])(?!\z)`
	}
	return `(?<![^\n\r\u0085\u2028\u2029])(?!\z|(?<=\r)\n)`
}

func (p *parser) lineEnd(multiline bool) string {
	switch {
	case p.has(unixLines) && multiline:
		return `(?![^\n])`
	case p.has(unixLines):
		return `\Z`
	case multiline:
		return `(?![^\n\r\u0085\u2028\u2029]|(?<=\r)\n)`
	}
	return `(?=(?:\r\n|(?<!\r)\n|[\r\u0085\u2028\u2029])?\z)`
}

// repeat applies the quantifier that follows, if one does.
func (p *parser) repeat(x piece) piece {
	least, most := 0, unlimited
	switch {
	case p.accept('*'):
	case p.accept('+'):
		least = 1
	case p.accept('?'):
		most = 1
	case p.accept('{'):
		least, most = p.counts()
	default:
		return x
	}
	quantifier := "{" + strconv.Itoa(least) + ","
	if most != unlimited {
		quantifier += strconv.Itoa(most)
	}
	possessive, body := p.accept('+'), x.source
	// Java does not go back into these to repeat them differently.
	if possessive && x.varies || body == lineBreak {
		body = "(?>" + body + ")"
	}
	// The engine would merge (?:a++)? into a*+, which is not the same.
	if strings.Contains(body, "(?>") {
		body += always
	}
	out := piece{source: "(?:" + body + ")" + quantifier + "}", varies: x.varies || least != most, unmeasured: x.unmeasured}
	if possessive {
		out.source = "(?>" + out.source + ")"
		return out
	}
	if p.accept('?') {
		out.source += "?"
	}
	out.unmeasured = x.unmeasured || x.group && x.varies && (least != 0 || most != 1)
	return out
}

// counts reads what follows the { of a quantifier.
func (p *parser) counts() (least, most int) {
	if !isDigit(p.at(0)) {
		p.fail(`"{" must start a count such as {2,5}; write \{ for the character itself`)
	}
	least = p.number()
	if most = least; p.accept(',') {
		if most = unlimited; p.peek() != '}' {
			most = p.number()
		}
	}
	if !p.accept('}') {
		p.fail(`the count has no closing "}"`)
	} else if most < least {
		p.fail("the count's least is above its greatest")
	}
	return least, most
}

func (p *parser) number() int {
	n := int64(0)
	for isDigit(p.peek()) {
		if n = n*10 + int64(p.next()-'0'); n > unlimited {
			p.fail("the count is too large")
		}
	}
	return int(n)
}

// group reads what follows a (.
func (p *parser) group() (piece, bool) {
	outer, open := p.flags, "("
	if !p.accept('?') {
		p.groups++
	} else if open = p.groupKind(); open == "" {
		return piece{}, false
	}
	if p.depth++; p.depth > maxDepth {
		p.fail("groups nest more than %d deep", maxDepth)
	}
	x := p.alternatives()
	if !p.accept(')') {
		p.fail(`a group has no closing ")"`)
	}
	p.flags = outer
	p.depth--
	out := piece{source: open + x.source + ")"}
	switch open {
	case "(", "(?:", "(?>":
		out.varies, out.unmeasured, out.group = x.varies, x.unmeasured, open != "(?>"
	case "(?<=", "(?<!":
		if x.unmeasured {
			p.fail("a lookbehind must have an obvious greatest length")
		}
	}
	return out, true
}

// groupKind reads what follows (? and returns how the engine opens such a
// group, or "" if it only set flags. Named groups become plain ones, which
// keeps Java's numbering.
func (p *parser) groupKind() string {
	switch r := p.at(0); r {
	case ':', '=', '!', '>':
		return "(?" + string(p.raw())
	case '<':
		if p.raw(); p.peek() == '=' || p.peek() == '!' {
			return "(?<" + string(p.next())
		}
		name := p.groupName()
		if p.names[name] != 0 {
			p.fail("two groups are named %q", name)
		}
		p.groups++
		p.names[name] = p.groups
		return "("
	}
	for on := true; ; {
		r := p.next()
		flag := flagNamed(r)
		switch {
		case flag != 0 && on:
			p.flags |= flag
		case flag != 0:
			p.flags &^= flag
		case r == '-' && on:
			on = false
		case r == ')':
			return ""
		case r == ':':
			return "(?:"
		default:
			p.fail(`"(?" must be followed by one of : = ! > <= <! <name>, or by the flags idmsuxU`)
			return ""
		}
	}
}

func flagNamed(r rune) Flags {
	if i := strings.IndexRune("ismudxU", r); i >= 0 {
		return [...]Flags{IgnoreCase, DotAll, Multiline, UnicodeCase, unixLines, comments, unicodeClasses | UnicodeCase}[i]
	}
	return 0
}

// groupName reads a name and the > after it.
func (p *parser) groupName() string {
	var name []rune
	for isLetter(p.peek()) || len(name) > 0 && isDigit(p.peek()) {
		name = append(name, p.next())
	}
	if p.next() != '>' || len(name) == 0 {
		p.fail(`a group's name must be a letter, then letters or digits, then ">"`)
	}
	return string(name)
}
