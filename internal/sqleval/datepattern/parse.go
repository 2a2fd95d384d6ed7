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

const (
	// offsetBias keeps an offset west of UTC above zero, as a field must be.
	offsetBias    = 26 * 3600
	unknownOffset = -offsetBias
)

var errZoneName = errors.New("a zone's short name may mean several zones; " +
	"put the name in the pattern as quoted text, and give the zone with AT TIME ZONE")

// Parse reads all of s, as a time at the offset that it has, or else in UTC.
// Without a year the date is 1970-01-01.
func (p *Pattern) Parse(s string) (t time.Time, hasOffset bool, err error) {
	var f fields
	if rest, ok := p.match(s, &f); !ok || rest != "" {
		return t, false, fmt.Errorf("the text does not match the pattern at character %d", len([]rune(s[:len(s)-len(rest)]))+1)
	}
	t = time.Unix(0, 0).UTC()
	if p.HasYear {
		t, err = f.date()
	} else {
		err = f.checkDayOfSomeYear()
	}
	if err != nil {
		return t, false, err
	}
	clock, err := f.clock(p.HasMinute && p.HasClock)
	t = t.Add(clock)
	offset, hasOffset := f.get('X')
	if hasOffset {
		if offset -= offsetBias; offset == unknownOffset {
			return t, false, errZoneName
		}
		t = t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))
	}
	return t, hasOffset, err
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
			rest, n, ok = it.cutZone(s)
			n += offsetBias
		case it.isName():
			rest, n, ok = it.cutName(s)
		default:
			rest, n, ok = it.cutNumber(s, p.items[k+1:])
		}
		if ok && it.letter != 0 {
			letter := it.letter
			if at := strings.IndexByte("uLqxZz", letter); at >= 0 {
				letter = "yMQXXX"[at]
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

// cutZone reads an offset, in seconds. Of the short names only UTC has one: CST and IST each name several zones.
func (it item) cutZone(s string) (string, int, bool) {
	if it.letter == 'z' {
		rest := strings.TrimLeft(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
		if name := s[:len(s)-len(rest)]; name != "UTC" && name != "GMT" && name != "Z" {
			return rest, unknownOffset, name != ""
		}
		return rest, 0, true
	}
	if it.letter == 'X' && strings.HasPrefix(s, "Z") {
		return s[1:], 0, true
	}
	layouts := [...][]string{{"-0700", "-07"}, {"-0700"}, {"-07:00"}}[it.count-1]
	if it.letter == 'Z' {
		layouts = []string{"-0700"}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, s[:min(len(s), len(layout))]); err == nil {
			_, offset := t.Zone()
			return s[len(layout):], offset, true
		}
	}
	return s, 0, false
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
	yearDay, hasYearDay := f.get('D')
	var t time.Time
	switch {
	case hasYear && hasMonth && hasDay:
		t = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	case hasYear && hasYearDay:
		t = time.Date(year, 1, yearDay, 0, 0, 0, 0, time.UTC)
	default:
		return t, errors.New("a date needs a year, a month and a day")
	}
	// time.Date carries 31 February over into March, which then disagrees with the text.
	if year > 9999 || !f.agree("yMdDEQYw", t) {
		return t, errNoSuchDate
	}
	return t, nil
}

var errNoSuchDate = errors.New("there is no such date")

// checkDayOfSomeYear refuses a month and a day that no year has.
func (f *fields) checkDayOfSomeYear() error {
	month, hasMonth := f.get('M')
	if !hasMonth {
		month = 1
	}
	day, hasDay := f.get('d')
	if !hasDay {
		day = 1
	}
	const leapYear = 2000
	if !f.agree("Md", time.Date(leapYear, time.Month(month), day, 0, 0, 0, 0, time.UTC)) {
		return errNoSuchDate
	}
	return nil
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
