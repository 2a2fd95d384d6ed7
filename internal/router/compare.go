package router

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/store"
)

// A lookup is right only if the source finds at least the rows that our own comparison
// would. It may find more, since the query's filter is checked again. This file has what
// is known of how each database compares. Any other column is not looked up.

const (
	postgresNumbers = `smallint|integer|bigint|numeric`
	mysqlNumbers    = `(?:tiny|small|medium|big)?int\b.*|decimal.*`
)

// comparableTypes has, for each kind that a column is read as, the source's types that compare as that kind does.
// Floats are in neither: MySQL compares a FLOAT with more digits than it shows, and zero has two spellings.
var comparableTypes = map[string]map[catalog.Kind]*regexp.Regexp{
	database.PostgreSQL: typePatterns(map[catalog.Kind]string{
		catalog.String:  `.*`, // every type reads back the text that it wrote
		catalog.Boolean: `boolean`, catalog.BigInt: postgresNumbers, catalog.Decimal: postgresNumbers, catalog.Bytes: `bytea`,
		catalog.Date: `date`, catalog.Time: `time without time zone`,
		catalog.Timestamp: `timestamp without time zone`, catalog.TimestampLTZ: `timestamp with(?:out)? time zone`,
	}),
	// MySQL may take text for the number of an enum's or a set's member, and compares bit(n) as a number.
	database.MySQL: typePatterns(map[catalog.Kind]string{
		catalog.String:  `(?:var)?char.*|\w*text|uuid|inet[46]|` + mysqlNumbers,
		catalog.Boolean: `tinyint\b.*|bit\(1\)`, catalog.BigInt: mysqlNumbers + `|year|year\(4\)`, catalog.Decimal: mysqlNumbers,
		catalog.Bytes: `(?:var)?binary.*`, catalog.Date: `date`, catalog.Time: `time\b.*`,
		catalog.Timestamp: `datetime.*|timestamp.*`, catalog.TimestampLTZ: `datetime.*|timestamp.*`,
	}),
	// SQLite lets any column hold any value, so a lookup also checks the values; see strays.
	database.SQLite: typePatterns(map[catalog.Kind]string{
		catalog.String: `.*`, catalog.BigInt: `.*`, catalog.Bytes: `.*`,
		catalog.Date: `.*`, catalog.Timestamp: `.*`, catalog.TimestampLTZ: `.*`,
	}),
}

func typePatterns(texts map[catalog.Kind]string) map[catalog.Kind]*regexp.Regexp {
	patterns := map[catalog.Kind]*regexp.Regexp{}
	for kind, text := range texts {
		patterns[kind] = regexp.MustCompile(`(?is)^(?:` + text + `)$`)
	}
	return patterns
}

// comparesAlike reports whether a column of a declared type, which is read as t, can be looked up.
func comparesAlike(dialect string, t catalog.Type, declared string) bool {
	kind := t.Kind
	if kind.IsInteger() {
		kind = catalog.BigInt
	}
	pattern := comparableTypes[dialect][kind]
	return pattern != nil && pattern.MatchString(declared)
}

// widen returns a want that the source answers with all the rows of the given one.
func (w want) widen(dialect string, t catalog.Type, declared string) want {
	switch {
	case dialect == database.SQLite && isDated(t): // it is text, of which only the date has one spelling
		w.values = nil
	case dialect == database.MySQL && t.Kind == catalog.Time: // a list of bound times may match nothing, though a range does
		w.values = nil
	case dialect == database.MySQL && strings.HasPrefix(declared, "year"):
		w.within = yearRange(w.within)
	}
	return w
}

// yearRange moves the ends of a range to values that a MySQL year can have, which are
// 0 and 1901 to 2155. The server would take a number from 1 to 99 for a year of two digits.
func yearRange(r store.Range) store.Range {
	const first, last = 1901, 2155
	if r.Min > 0 {
		r.Min = min(max(r.Min, first), last)
	} else {
		r.Min = math.MinInt64
	}
	if r.Max < first {
		r.Max = 0
	} else if r.Max >= last {
		r.Max = math.MaxInt64
	}
	return r
}

// strays returns a query that gives a row if an SQLite column holds a value that is read as
// its type but is not compared as one: a blob among text, or a date such as 5 Jan 2024.
// It looks only where the conditions of the index's earlier columns hold.
//
// Numbers sort before text, and text before blobs, so the index finds such values at its ends.
func strays(table, column string, t catalog.Type, earlier []string) string {
	const isoDate = `(typeof(%[1]s) = 'text' AND %[1]s GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*')`
	var tests []string
	switch {
	case isDated(t) && len(earlier) == 0: // it hops from each day to the next
		return fmt.Sprintf(`WITH RECURSIVE millrace_days(day) AS (SELECT min(%[1]s) FROM %[2]s UNION ALL
			SELECT (SELECT min(%[1]s) FROM %[2]s WHERE %[1]s > substr(millrace_days.day, 1, 10) || '~') FROM millrace_days WHERE %[3]s)
			SELECT 1 FROM millrace_days WHERE day IS NOT NULL AND NOT %[3]s`, column, table, fmt.Sprintf(isoDate, "millrace_days.day"))
	case isDated(t):
		tests = []string{column + " IS NOT NULL AND NOT " + fmt.Sprintf(isoDate, column)}
	case t.Kind == catalog.String:
		tests = []string{column + " < ''", column + " >= x''"}
	case t.Kind == catalog.Bytes:
		tests = []string{column + " < x''"}
	default:
		tests = []string{column + " >= ''"}
	}
	for i, test := range tests {
		tests[i] = "SELECT 1 FROM " + table + " WHERE " + strings.Join(append([]string{test}, earlier...), " AND ")
	}
	return strings.Join(tests, " UNION ALL ") + " LIMIT 1"
}
