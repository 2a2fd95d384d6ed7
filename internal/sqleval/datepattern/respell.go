package datepattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// In Java, YYYY-MM-DD is the week's year, the month and the day of the year, and
// yyyy-mm-dd has minutes in the middle. Nobody means that, so this file reads such
// a letter by the fields around it, and refuses one that could mean two things.

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

// sqlFields are those of SQL's patterns that mean one thing in any letter case.
var sqlFields = [...]item{
	{text: "HH24", letter: 'H', count: 2, explicit: true},
	{text: "HH12", letter: 'h', count: 2, explicit: true},
	{text: "MI", letter: 'm', count: 2, explicit: true},
}

// javaSpelling returns what to write for one of SQL's words, some of which Java would take letter by letter.
func javaSpelling(word string) string {
	switch strings.ToUpper(word) {
	case "MON":
		return "MMM"
	case "MONTH":
		return "MMMM"
	case "DY":
		return "EEE"
	case "DAY":
		return "EEEE"
	case "AM", "PM":
		return "a"
	case "MS":
		return "SSS"
	case "US", "FF":
		return "SSSSSS"
	}
	return ""
}

// addWord adds the fields in the run of letters that s starts with, and returns what follows.
func (p *Pattern) addWord(s string) (string, error) {
	end := 0
	for end < len(s) && isLetter(s[end]) {
		end++
	}
	if spelling := javaSpelling(s[:end]); spelling != "" {
		return "", fmt.Errorf("the pattern has %s, which is not among Java's letters; write %s", s[:end], spelling)
	}
	for s != "" && isLetter(s[0]) {
		s = p.addField(s)
	}
	return s, nil
}

func (p *Pattern) addField(s string) (rest string) {
	for _, field := range sqlFields {
		if n := len(field.text); len(s) >= n && strings.EqualFold(s[:n], field.text) {
			p.items = append(p.items, field)
			return s[n:]
		}
	}
	rest = strings.TrimLeft(s, s[:1])
	p.items = append(p.items, item{letter: s[0], count: len(s) - len(rest)})
	return rest
}

// placed is a field, and the text between it and the field before.
type placed struct {
	*item
	after string
}

// is reports whether the field has one of the letters.
func (f placed) is(letters string) bool {
	return f.item != nil && strings.IndexByte(letters, f.letter) >= 0
}

const (
	hourLetters = "HhKk"
	yearLetters = "yuY"
)

// flatten appends the fields in order, those of optional sections too. The last entry gathers the text for the next field.
func (p *Pattern) flatten(list []placed) []placed {
	for i := range p.items {
		switch it, last := &p.items[i], &list[len(list)-1]; {
		case it.section != nil:
			list = it.section.flatten(list)
		case it.letter == 0:
			last.after += it.text
		default:
			last.item = it
			list = append(list, placed{})
		}
	}
	return list
}

// respell gives each field the letter that was meant.
func (p *Pattern) respell(parsing bool) error {
	list := p.flatten(make([]placed, 2)) // it has an empty entry at each end
	p.Respelled = slices.ContainsFunc(list, func(f placed) bool { return f.item != nil && f.explicit })
	p.respellMonthsAndMinutes(list)
	p.respellClock(list, parsing)
	return p.respellDate(list)
}

func has(list []placed, letters string) bool {
	return slices.ContainsFunc(list, func(f placed) bool { return f.is(letters) })
}

func (p *Pattern) respellMonthsAndMinutes(list []placed) {
	hasMonth, seenMonth := slices.ContainsFunc(list, isSureMonth), false
	for k := 1; k < len(list)-1; k++ {
		before, f, next := list[k-1], list[k], list[k+1]
		afterHour, beforeSecond := before.is(hourLetters), next.is("sS")
		inDate := before.is(yearLetters+"dD") || next.is(yearLetters+"dD")
		switch {
		case f.explicit || f.count > 2:
		case f.is("M") && afterHour && (f.after == ":" || f.after == "" || seenMonth), f.is("M") && beforeSecond:
			p.change(f, 'm')
		case f.is("m") && inDate && !afterHour && !beforeSecond && !hasMonth && !seenMonth:
			p.change(f, 'M')
		}
		seenMonth = seenMonth || f.is("ML")
	}
}

func (p *Pattern) respellClock(list []placed, parsing bool) {
	hasSecond := has(list, "s")
	for k := 1; k < len(list) && !hasSecond; k++ {
		if f := list[k]; f.is("S") && f.count == 2 && list[k-1].is("m") {
			p.change(f, 's')
			hasSecond = true
		}
	}
	// With no AM or PM, hh is the 24-hour clock of ISO 8601. A short time for
	// display keeps its 12 hours, as in SeaTunnel.
	hasFullYear := slices.ContainsFunc(list, func(f placed) bool { return f.is(yearLetters) && f.count == 4 })
	if has(list, "a") || !parsing && !hasFullYear && !hasSecond {
		return
	}
	for _, f := range list {
		if f.is("h") && !f.explicit {
			p.change(f, 'H')
		}
	}
}

func (p *Pattern) respellDate(list []placed) error {
	hasWeek, hasMonth, hasDay, hasYearDay := has(list, "w"), has(list, "ML"), has(list, "d"), has(list, "D")
	hasYear, weeksOnly := has(list, "yu"), hasWeek && !hasMonth && !hasDay && !hasYearDay
	for _, f := range list {
		switch {
		case f.is("Y") && (!hasWeek || hasMonth && !hasYear):
			p.change(f, 'y')
		case f.is("yu") && weeksOnly:
			p.change(f, 'Y')
		case f.is("D") && f.count <= 2 && hasMonth && !hasDay:
			p.change(f, 'd')
		case f.is("D") && f.count == 2 && !hasDay:
			return errors.New("the pattern's DD could be the day of the month or of the year; write dd or DDD")
		}
	}
	return nil
}

// isSureMonth reports whether a field is a month, and not the minutes of HH:MM or HHMM.
func isSureMonth(f placed) bool {
	return f.is("ML") && (f.count > 2 || f.after != ":" && f.after != "")
}

func (p *Pattern) change(f placed, letter byte) { f.letter, p.Respelled = letter, true }
