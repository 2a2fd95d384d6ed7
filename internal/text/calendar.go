package text

const (
	secondsPerDay = 86400
	daysPer400    = 146097
	// Dates are counted from 1 March of the year -400, so that the leap day
	// ends a year and no count is negative. This is that count on 1970-01-01.
	epochDay = 719468 + daysPer400
)

// dayNumber returns the days since 1970-01-01 of a date, if there is such a date.
func dayNumber(year, month, day int) (int64, bool) {
	if year < 0 || month < 1 || month > 12 || day < 1 || day > 28 && day > daysIn(year, month) {
		return 0, false
	}
	y, m := uint32(year+400), uint32(month+9)%12
	if month <= 2 {
		y--
	}
	return int64(y*365+y/4-y/100+y/400+(153*m+2)/5+uint32(day-1)) - epochDay, true
}

func daysIn(year, month int) int {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

func appendDate(b []byte, days int64) []byte {
	n := 4*uint32(days+epochDay) + 3
	century, n := n/daysPer400, n%daysPer400|3
	year, dayOfYear := 100*century+n/1461-400, n%1461/4
	month := (5*dayOfYear + 2) / 153
	day := dayOfYear - (153*month+2)/5 + 1
	if month += 3; month > 12 {
		year, month = year+1, month-12
	}
	return append(b, digit(year/1000), digit(year/100), digit(year/10), digit(year), '-',
		digit(month/10), digit(month), '-', digit(day/10), digit(day))
}

func appendClock(b []byte, nanos int64) []byte {
	s, fraction := uint32(nanos/1e9), uint32(nanos%1e9)
	h, m, s := s/3600, s/60%60, s%60
	b = append(b, digit(h/10), digit(h), ':', digit(m/10), digit(m), ':', digit(s/10), digit(s))
	if fraction != 0 {
		for b = append(b, '.'); fraction != 0; fraction = fraction % 1e8 * 10 {
			b = append(b, digit(fraction/1e8))
		}
	}
	return b
}

func appendTimestamp(b []byte, ticks int64, nanos bool) []byte {
	days, clock := ticks/(secondsPerDay*1e6), ticks%(secondsPerDay*1e6)*1e3
	if nanos {
		days, clock = ticks/(secondsPerDay*1e9), ticks%(secondsPerDay*1e9)
	}
	if clock < 0 {
		days, clock = days-1, clock+secondsPerDay*1e9
	}
	return appendClock(append(appendDate(b, days), 'T'), clock)
}

// digit returns the last digit of n.
func digit(n uint32) byte { return '0' + byte(n%10) }
