package javaregex

import (
	"slices"
	"strconv"
	"sync"
	"unicode"
)

// set is characters, as spans in order that neither touch nor overlap.
type set []span

type span struct{ lo, hi rune }

// ranges returns the set whose spans' ends are the characters of pairs.
func ranges(pairs string) set {
	var s set
	for ends := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, span{ends[0], ends[1]})
	}
	return s
}

func tables(list ...*unicode.RangeTable) set {
	var s set
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			s = append(s, span{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			s = append(s, span{r, r})
		}
	}
	for _, t := range list {
		for _, r := range t.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range t.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// union also takes spans that are out of order.
func union(sets ...set) set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return int(a.lo - b.lo) })
	out := all[:0]
	for _, s := range all {
		if n := len(out); n > 0 && s.lo <= out[n-1].hi+1 {
			out[n-1].hi = max(out[n-1].hi, s.hi)
		} else {
			out = append(out, s)
		}
	}
	return out
}

func (s set) not() set {
	var out set
	next := rune(0)
	for _, x := range s {
		if x.lo > next {
			out = append(out, span{next, x.lo - 1})
		}
		next = x.hi + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, span{next, unicode.MaxRune})
	}
	return out
}

func (s set) without(t set) set { return union(s.not(), t).not() }

func (s set) contains(r rune) bool {
	return slices.ContainsFunc(s, func(x span) bool { return x.lo <= r && r <= x.hi })
}

// source spells the set for the engine.
func (s set) source() string {
	// No subject has a surrogate, and the engine would turn a lone one into U+FFFD.
	if len(s) == 0 || s[0].lo >= 0xd800 && s[len(s)-1].hi <= 0xdfff {
		return never
	}
	if len(s) == 1 && s[0].lo == s[0].hi {
		return string(appendRune(nil, s[0].lo))
	}
	b := []byte{'['}
	if rest := s.not(); len(rest) > 0 && len(rest) < len(s) {
		b, s = append(b, '^'), rest
	}
	for _, x := range s {
		if b = appendRune(b, x.lo); x.hi > x.lo {
			b = appendRune(append(b, '-'), x.hi)
		}
	}
	return string(append(b, ']'))
}

func appendRune(b []byte, r rune) []byte {
	if isLetter(r) {
		return append(b, byte(r))
	}
	return append(strconv.AppendInt(append(b, `\x{`...), int64(r), 16), '}')
}

// cased is a character that has another case. Java compares by folded, the lower case of its upper case.
type cased struct{ r, upper, folded rune }

var casedRunes = sync.OnceValue(func() (list []cased) {
	for _, c := range unicode.CaseRanges {
		for r := rune(c.Lo); r <= rune(c.Hi); r++ {
			upper := unicode.ToUpper(r)
			list = append(list, cased{r, upper, unicode.ToLower(upper)})
		}
	}
	return list
})
