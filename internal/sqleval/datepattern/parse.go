package datepattern

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// fields holds what was read for each letter, plus one, so that 0 is absent.
type fields ['z' - 'A' + 1]int32

func (f *fields) get(letter byte) (int, bool) { return int(f[letter-'A']) - 1, f[letter-'A'] != 0 }

// Parse reads all of s, as a time in UTC; an offset in the text is checked, and
// not applied. Without a year the date is 1970-01-01.
func (p *Pattern) Parse(s string) (time.Time, error) {
	var f fields
	if rest, ok := p.match(s, &f); !ok || rest != "" {
		return time.Time{}, fmt.Errorf("the text does not match the pattern at character %d", len([]rune(s[:len(s)-len(rest)]))+1)
	}
	t, err := time.Unix(0, 0).UTC(), error(nil)
	if p.HasYear {
		if t, err = f.date(); err != nil {
			return t, err
		}
	}
	clock, err := f.clock(p.HasMinute && p.HasClock)
	return t.Add(clock), err
}

func (p *Pattern) match(s string, f *fields) (string, bool) {
	for k, it := range p.items {
		rest, n, ok := s, 0, true
		switch {
		case it.section != nil:
			attempt := *f
			if after, matched := it.section.match(s, &attempt); matched {
				rest, *f = after, attempt
			}
		case it.letter == 0:
			rest, ok = strings.CutPrefix(s, it.text)
		case it.isZone():
			rest, ok = it.cutZone(s)
		case it.isName():
			rest, n, ok = it.cutName(s)
		default:
			rest, n, ok = it.cutNumber(s, p.items[k+1:])
		}
		if ok && it.letter != 0 {
			letter := it.letter
			if at := strings.IndexByte("uLq", letter); at >= 0 {
				letter = "yMQ"[at]
			}
			old, seen := f.get(letter)
			f[letter-'A'], ok = int32(n+1), !seen || old == n
		}
		if !ok {
			return s, false
		}
		s = rest
	}
	return s, true
}

func (it item) cutName(s string) (string, int, bool) {
	for n := range 13 {
		if name := it.name(n); name != "" && strings.HasPrefix(s, name) {
			return s[len(name):], n, true
		}
	}
	return s, 0, false
}

func (it item) cutZone(s string) (string, bool) {
	if it.letter == 'z' {
		rest := strings.TrimLeft(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
		return rest, len(rest) < len(s)
	}
	if it.letter == 'X' && strings.HasPrefix(s, "Z") {
		return s[1:], true
	}
	layouts := [...][]string{{"-0700", "-07"}, {"-0700"}, {"-07:00"}}[it.count-1]
	if it.letter == 'Z' {
		layouts = []string{"-0700"}
	}
	for _, layout := range layouts {
		if _, err := time.Parse(layout, s[:min(len(s), len(layout))]); err == nil {
			return s[len(layout):], true
		}
	}
	return s, false
}

// cutNumber reads a field's digits. One of no fixed width leaves enough for the numbers right after it.
func (it item) cutNumber(s string, following []item) (string, int, bool) {
	digits := 0
	for digits < len(s) && s[digits]-'0' < 10 {
		digits++
	}
	width := it.count
	if it.letter != 'S' && (it.count == 1 || it.letter == 'D' && it.count == 2 || it.isYear() && it.count == 3) {
		width = digits
		for _, next := range following {
			if next.letter == 0 || next.isName() || next.isZone() {
				break
			}
			width -= next.count
		}
	}
	if width < it.count || width > min(digits, 9) {
		return s, 0, false
	}
	n := 0
	for _, digit := range []byte(s[:width]) {
		n = n*10 + int(digit-'0')
	}
	switch {
	case it.letter == 'S':
		for range 9 - width {
			n *= 10
		}
	case it.isYear() && it.count == 2:
		n += 2000
	}
	return s[width:], n, true
}

func (f *fields) date() (time.Time, error) {
	year, hasYear := f.get('y')
	month, hasMonth := f.get('M')
	day, hasDay := f.get('d')
	t, checked := time.Time{}, "yMDEQ"
	switch yearDay, hasYearDay := f.get('D'); {
	case hasYear && hasMonth && hasDay && day >= 1 && day <= 31:
		// A day beyond the month's end is its last, as in Java.
		last := time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC)
		t = last.Add(time.Duration(min(day-last.Day(), 0)) * 24 * time.Hour)
	case hasYear && hasYearDay:
		t, checked = time.Date(year, 1, yearDay, 0, 0, 0, 0, time.UTC), checked+"d"
	case !hasYear || !hasMonth || !hasDay:
		return t, errors.New("a date needs a year, a month and a day")
	}
	if t.IsZero() && day != 1 || year > 9999 || !f.agree(checked, t) {
		return t, errors.New("there is no such date")
	}
	return t, nil
}

// agree reports whether t has the values that were read for these letters.
func (f *fields) agree(letters string, t time.Time) bool {
	for _, letter := range []byte(letters) {
		if n, ok := f.get(letter); ok && n != value(letter, t) {
			return false
		}
	}
	return true
}

func (f *fields) clock(required bool) (time.Duration, error) {
	number := func(letter byte) int { n, _ := f.get(letter); return max(n, 0) }
	has := func(letter byte) bool { _, ok := f.get(letter); return ok }
	hour := number('H')
	switch {
	case has('H'):
	case has('k'):
		hour = number('k') % 24
	case (has('h') || has('K')) && has('a'):
		hour = max(number('h'), number('K'))%12 + 12*number('a')
	case required || has('m'):
		return 0, errors.New("a time needs an hour: HH, or hh with a")
	default:
		return 0, nil
	}
	clock := time.Duration(hour*3600+number('m')*60+number('s'))*time.Second + time.Duration(number('S'))
	midnight := hour == 24 && clock == 24*time.Hour // which ends the day
	if !midnight && !f.agree("HkKhams", time.Unix(0, 0).UTC().Add(clock)) {
		return 0, errors.New("there is no such time")
	}
	return clock, nil
}
