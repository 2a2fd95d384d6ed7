package format

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
)

var (
	momentToken = regexp.MustCompile(`\d+|[A-Za-z]+|[^\dA-Za-z]`)
	zoneSuffix  = regexp.MustCompile(`:\d\d(?:[.,]\d+)? ?(?:[AaPp][Mm] ?)?(Z|[+-]\d\d(?::?\d\d)?)$`)
)

// patternOptions returns the options, such as date_format: "dd-MM-yy", that
// read a value, or "". Each has been tried on it, and none shows its digits.
func patternOptions(value string, timeOnly bool) string {
	orders := []string{"dMy", "Mdy", "yMd"}
	if timeOnly {
		orders = []string{""}
	}
	var options []string
	for _, order := range orders {
		if order == "yMd" && len(options) > 0 { // a short year seldom comes first
			break
		}
		pattern := patternOf(value, order)
		option, kind := "date_format", catalog.Date
		if timeOnly {
			option, kind = "time_format", catalog.Time
		} else if strings.ContainsAny(pattern, "Hh") {
			option, kind = "datetime_format", catalog.Timestamp
		}
		p, err := ParsePattern(pattern, kind)
		if err != nil {
			continue
		}
		if _, ok := p.parse(value); ok {
			options = append(options, fmt.Sprintf("%s: %q", option, pattern))
		}
	}
	return strings.Join(options, " or ")
}

// patternOf returns the pattern that a value has if its date's parts come in that order, or "".
func patternOf(value, order string) string {
	if len(value) > 64 {
		return ""
	}
	zone := ""
	if m := zoneSuffix.FindStringSubmatch(value); m != nil {
		value = strings.TrimSuffix(value, m[1])
		zone = map[int]string{len("Z"): "XXX", len("+02"): "X", len("+0200"): "XX", len("+02:00"): "XXX"}[len(m[1])]
	}
	if order != "" && len(value) == 8 && digitsEnd(value, 0) == 8 {
		return strings.NewReplacer("d", "dd", "M", "MM", "y", "yyyy").Replace(order)
	}
	pattern, parts := "", order+"HmsS"
	for _, token := range momentToken.FindAllString(halfDays.Replace(value), -1) {
		number := digitsEnd(token, 0) > 0
		switch {
		case !number && !isLetter(token[0]):
			pattern += token
		case token == "T":
			pattern += "'T'"
		case token == "AM" || token == "PM":
			pattern = strings.Replace(pattern, "HH", "hh", 1) + "a"
		case isWeekday(token):
			pattern += strings.Repeat("E", min(len(token), 4))
		case parts == "":
			return ""
		default:
			pattern += patternWord(parts[0], token, number)
			parts = parts[1:]
		}
	}
	// Any fraction is read, whatever its mark and length.
	return strings.NewReplacer(".SS", "", ",SS", "").Replace(pattern) + zone
}

func patternWord(letter byte, token string, number bool) string {
	switch {
	case letter == 'M' && !number:
		return strings.Repeat("M", min(len(token), 4))
	case letter == 'y' && len(token) == 4:
		return "yyyy"
	}
	return string([]byte{letter, letter})
}

func isWeekday(token string) bool {
	return slices.ContainsFunc([]time.Weekday{0, 1, 2, 3, 4, 5, 6}, func(day time.Weekday) bool {
		return strings.EqualFold(token, day.String()) || strings.EqualFold(token, day.String()[:3])
	})
}
