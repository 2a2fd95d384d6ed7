// Package javaregex runs regular expressions by the rules of Java 17. It
// parses a pattern as Java does and spells it out, with no flags or shorthands
// left, for the regexp2 engine.
//
// It departs from Java in these ways. A match never starts or ends inside a
// character. Unicode's tables are Go's. \N{name}, \b{g} and the flag c are
// refused. A lookbehind is matched from right to left, which shows in its groups.
// A group keeps nothing from an attempt that failed, as it may in Java.
package javaregex

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Flags change how a pattern is read, as its inline flags do.
type Flags uint8

// The flags.
const (
	// IgnoreCase is (?i), which covers ASCII letters only.
	IgnoreCase Flags = 1 << iota
	// DotAll is (?s).
	DotAll
	// Multiline is (?m).
	Multiline
	// UnicodeCase is (?u), which extends IgnoreCase to all letters.
	UnicodeCase
	unixLines
	comments
	unicodeClasses
)

// maxBacktrack is the engine's stack in words: 16 MiB, well inside a guest's memory.
const maxBacktrack = 2 << 20

var errTooDeep = errors.New("the pattern needs too much backtracking for this value; simplify it, or use possessive quantifiers such as *+")

// maxGrowth caps what Replace adds to a value, which could be its length squared.
const maxGrowth = 16 << 20

var errTooLong = errors.New("the replacements would add more than 16 MiB")

// Regexp is a compiled pattern. It reuses buffers, so it is for one goroutine.
type Regexp struct {
	// literal is the pattern's text if it is only that; there is then no engine.
	literal string
	// source is the pattern for the engine. whole is compiled on first use.
	source        string
	engine, whole *regexp2.Regexp
	groups        int
	names         map[string]int

	// The subject's characters, where each starts, and the groups of a match.
	runes   []rune
	offsets []int
	match   []int
	out     []byte
}

// Compile parses a pattern. The error says what is wrong, and where.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	p := newParser(pattern, flags)
	whole := p.parse()
	if p.err != nil {
		return nil, p.err
	}
	re := &Regexp{literal: whole.literal, source: whole.source, groups: p.groups, names: p.names, match: make([]int, 2*p.groups+2)}
	if re.literal != "" {
		return re, nil
	}
	var err error
	if re.engine, err = compileEngine(re.source); err != nil {
		return nil, err
	}
	return re, nil
}

func compileEngine(source string) (*regexp2.Regexp, error) {
	engine, err := regexp2.Compile(source, regexp2.OptionMaxBacktrackingStackSize(maxBacktrack))
	if err != nil {
		return nil, fmt.Errorf("the pattern is beyond the regular expression engine: %w", err)
	}
	return engine, nil
}

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// load decodes s for the engine.
func (re *Regexp) load(s string) {
	runes, offsets := slices.Grow(re.runes[:0], len(s))[:len(s)], slices.Grow(re.offsets[:0], len(s)+1)[:len(s)+1]
	n := 0
	for at, r := range s {
		runes[n], offsets[n] = r, at
		n++
	}
	offsets[n] = len(s)
	re.runes, re.offsets = runes[:n], offsets[:n+1]
}

// Each calls next with each match in turn, until it returns false. The matches
// are as Find gives them, but valid only during the call; from is 0 to len(s).
func (re *Regexp) Each(s string, from int, next func(match []int) bool) error {
	if re.engine == nil {
		for {
			i := strings.Index(s[from:], re.literal)
			if i < 0 {
				return nil
			}
			re.match[0], from = from+i, from+i+len(re.literal)
			if re.match[1] = from; !next(re.match) {
				return nil
			}
		}
	}
	re.load(s)
	start, _ := slices.BinarySearch(re.offsets, from)
	return explain(re.engine.FindRunesMatches(re.runes, start, func(m regexp2.MatchView) bool {
		for g := range re.groups + 1 {
			re.match[2*g], re.match[2*g+1] = -1, -1
			if at, length, ok := m.GroupRange(g); ok {
				re.match[2*g], re.match[2*g+1] = re.offsets[at], re.offsets[at+length]
			}
		}
		return next(re.match)
	}))
}

func explain(err error) error {
	if err != nil && errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		return errTooDeep
	}
	return err
}

// Find returns the first match that starts at or after byte offset from, or
// nil: the start and end offsets of groups 0 to Groups, with -1 for an unused
// one. An offset inside a character counts as that of the next.
func (re *Regexp) Find(s string, from int) (match []int, err error) {
	if from > len(s) {
		return nil, nil
	}
	err = re.Each(s, max(from, 0), func(first []int) bool {
		match = slices.Clone(first)
		return false
	})
	return match, err
}

// Matches reports whether the whole of s matches.
func (re *Regexp) Matches(s string) (ok bool, err error) {
	if re.engine == nil {
		return s == re.literal, nil
	}
	if re.whole == nil {
		if re.whole, err = compileEngine(`\A(?:` + re.source + `)\z`); err != nil {
			return false, err
		}
	}
	re.load(s)
	ok, err = re.whole.MatchRunes(re.runes)
	return ok, explain(err)
}

// Split appends to dst at most n parts of s, as Java's String.split does for a
// positive limit: the last holds the remainder, and empty parts stay, except
// the one before an empty match at the start.
func (re *Regexp) Split(dst []string, s string, n int) ([]string, error) {
	if re.engine != nil && n > 1 {
		return re.splitMatches(dst, s, n)
	}
	for ; n > 1; n-- {
		i := strings.Index(s, re.literal)
		if i < 0 {
			break
		}
		dst, s = append(dst, s[:i]), s[i+len(re.literal):]
	}
	return append(dst, s), nil
}

func (re *Regexp) splitMatches(dst []string, s string, n int) ([]string, error) {
	done := 0
	err := re.Each(s, 0, func(match []int) bool {
		if match[1] > 0 {
			dst, done = append(dst, s[done:match[0]]), match[1]
			n--
		}
		return n > 1
	})
	return append(dst, s[done:]), err
}

// Replace returns s with each match, or only the first, replaced by a template of re's.
func (re *Regexp) Replace(s string, t *Template, firstOnly bool) (string, error) {
	done, found, growth := 0, false, 0
	re.out = re.out[:0]
	err := re.Each(s, 0, func(match []int) bool {
		if growth += t.size(match) - (match[1] - match[0]); growth > maxGrowth {
			return false
		}
		re.out = t.expand(append(re.out, s[done:match[0]]...), s, match)
		done, found = match[1], true
		return !firstOnly
	})
	if growth > maxGrowth {
		err = errTooLong
	}
	if err != nil || !found {
		return s, err
	}
	re.out = append(re.out, s[done:]...)
	return string(re.out), nil
}

// isText reports whether r can be a character of a literal. U+FFFD cannot, as
// the engine also sees it in place of bad UTF-8.
func isText(r rune) bool { return utf8.ValidRune(r) && r != utf8.RuneError }
