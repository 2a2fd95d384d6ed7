package database

import (
	"iter"
	"math"
	"strconv"
	"strings"

	"github.com/goccy/go-json/jsontext"
)

// checkJSON guards a type that parses JSON, and keeps only the last of an object's equal keys.
func (g *Guard) checkJSON(s string) error {
	value := jsontext.Value(s)
	switch {
	case value.IsValid():
		return nil
	case value.IsValid(jsontext.AllowDuplicateNames(true)):
		return g.refusal("would drop one of two equal keys in the JSON")
	}
	return g.refusal("takes only valid JSON")
}

// addMySQLJSONRules guards MySQL's json, which keeps a number as a 64-bit integer or as a double.
func (g *Guard) addMySQLJSONRules(misreads bool) {
	g.textRules = append(g.textRules, g.checkJSON)
	g.refuseTextIf("would round a number in the JSON, which longtext would keep", func(s string) bool {
		for start, end := range jsonNumbers(s) {
			if _, ok := spellForMySQL(s[start:end], misreads); !ok {
				return true
			}
		}
		return false
	})
}

// learnJSONParser finds out once whether the server reads some doubles in JSON as their neighbours, as MySQL 8 does.
func (m *mysqlDialect) learnJSONParser(query rowsOf) error {
	if m.maria || m.knowsJSONParser.Load() {
		return nil
	}
	rows, err := query("SELECT CAST('0.9999999999999999' AS JSON)")
	if err != nil {
		return err
	}
	m.misreadsJSON.Store(rows[0][0] != "0.9999999999999999")
	m.knowsJSONParser.Store(true)
	return nil
}

// ForJSON returns valid JSON as it is written to a column of the type json, in a table that has been defined.
// It respells the numbers that the server would misread.
func (db *DB) ForJSON(s string) string {
	m, isMySQL := db.dialect.(*mysqlDialect)
	if !isMySQL || !m.misreadsJSON.Load() {
		return s
	}
	var b strings.Builder
	copied := 0
	for start, end := range jsonNumbers(s) {
		spelled, ok := spellForMySQL(s[start:end], true)
		if !ok || spelled == s[start:end] {
			continue
		}
		b.WriteString(s[copied:start])
		b.WriteString(spelled)
		copied = end
	}
	if copied == 0 {
		return s
	}
	return b.String() + s[copied:]
}

// jsonNumbers yields where each number of valid JSON starts and ends.
func jsonNumbers(s string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		inString := false
		for i := 0; i < len(s); i++ {
			switch c := s[i]; {
			case c == '"':
				inString = !inString
			case c == '\\':
				i++
			case !inString && (c == '-' || '0' <= c && c <= '9'):
				end := len(s) - len(strings.TrimLeft(s[i:], "+-.0123456789eE"))
				if !yield(i, end) {
					return
				}
				i = end - 1
			}
		}
	}
}

// spellForMySQL returns a spelling of a JSON number that MySQL keeps exactly, if there is one.
//
// A server that misreads uses RapidJSON without full precision, which makes a double
// of the digits and then divides or multiplies by a power of ten. That rounds twice,
// so that 0.9999999999999999 becomes 1. Digits close by give the double that is
// meant, for all but about one in ten thousand.
func spellForMySQL(s string, misreads bool) (string, bool) {
	const exactDigits = 15
	if len(s) <= exactDigits && !strings.ContainsAny(s, "eE") || isInteger64(s) {
		return s, true
	}
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || !sameNumber(s, strconv.FormatFloat(f, 'e', -1, 64)) {
		return "", false
	}
	if !misreads || f == 0 {
		return s, true
	}
	const mostZeros = 12
	shortest, _ := parseNumeral(s)
	for _, decimals := range []int{len(shortest.digits) - 1, 15, 16, 17} {
		mantissa, power, _ := strings.Cut(strconv.FormatFloat(f, 'e', decimals, 64), "e")
		nearest, _ := strconv.ParseInt(strings.Replace(mantissa, ".", "", 1), 10, 64)
		exponent, _ := strconv.Atoi(power)
		step := max(nearest>>54, -nearest>>54, 1) // about the gap between two doubles
		for zeros := range mostZeros {            // each of which changes the roundings
			for _, offset := range []int64{0, 1, -1, 2, -2, 3, -3} {
				digits := strconv.FormatInt(nearest+offset*step, 10) + strings.Repeat("0", zeros)
				if readAsRapidJSON(digits, exponent-decimals-zeros) == f {
					return digits + "e" + strconv.Itoa(exponent-decimals-zeros), true
				}
			}
		}
	}
	return "", false
}

func isInteger64(s string) bool {
	_, signed := strconv.ParseInt(s, 10, 64)
	_, unsigned := strconv.ParseUint(s, 10, 64)
	return signed == nil || unsigned == nil
}

// readAsRapidJSON returns the double that MySQL makes of digits × 10^exponent.
func readAsRapidJSON(digits string, exponent int) float64 {
	// It reads as many digits as a 64-bit integer holds, and goes on in a double.
	head := min(len(digits), len("18446744073709551615"))
	for !isInteger64(digits[:head]) {
		head--
	}
	f, _ := strconv.ParseFloat(digits[:head], 64)
	for _, digit := range digits[head:] {
		f = float64(f*10) + math.Copysign(float64(digit-'0'), f)
	}
	const greatest = 308
	power := func(n int) float64 {
		f, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64) // math.Pow10 is not always the nearest double
		return f
	}
	switch {
	case exponent < -greatest:
		return f / power(greatest) / power(-exponent-greatest)
	case exponent < 0:
		return f / power(-exponent)
	default:
		return f * power(exponent)
	}
}
