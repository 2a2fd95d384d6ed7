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
	century, year = year/100%100, year%100
	return append(b, pairs[2*century], pairs[2*century+1], pairs[2*year], pairs[2*year+1], '-',
		pairs[2*month], pairs[2*month+1], '-', pairs[2*day], pairs[2*day+1])
}

func appendClock(b []byte, nanos int64) []byte {
	s, fraction := uint32(nanos/1e9), uint32(nanos%1e9)
	h, m, s := s/3600%100, s/60%60, s%60
	b = append(b, pairs[2*h], pairs[2*h+1], ':', pairs[2*m], pairs[2*m+1], ':', pairs[2*s], pairs[2*s+1])
	if fraction != 0 {
		return appendFraction(b, fraction)
	}
	return b
}

// appendFraction appends a point and billionths, without trailing zeros after the first digit.
func appendFraction(b []byte, n uint32) []byte {
	for b = append(b, '.'); ; {
		if b, n = append(b, '0'+byte(n/1e8)), n%1e8*10; n == 0 {
			return b
		}
	}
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

// pairs has the two digits of each number below 100.
const pairs = "0001020304050607080910111213141516171819202122232425262728293031323334353637383940414243444546474849" +
	"5051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899"
