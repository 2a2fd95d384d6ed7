package database

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// postgresExact are the types that keep a value whole or refuse it.
var postgresExact = []string{"text", "varchar", "citext", "enum", "json", "xml", "uuid", "inet", "cidr", "macaddr", "bit", "varbit", "ltree",
	"int4range", "int8range", "numrange", "int4multirange", "int8multirange", "nummultirange", "geometry", "geography"}

// postgresSuspects has, for types that change only some spellings, a pattern of those.
// Words such as "now" stand for another value, and times are kept to the microsecond.
var postgresSuspects = map[string]*regexp.Regexp{
	"interval":  inexactInterval,
	"tstzrange": regexp.MustCompile(`(?i)\.\d{7}|now|day|tomorrow`),
	"daterange": regexp.MustCompile(`(?i):|now|day|tomorrow`),
}

// inexactInterval finds a fraction that may be rounded: to the microsecond, or of a long unit to months or days.
var inexactInterval = regexp.MustCompile(`(?i)\.\d{6}0*[1-9]|\.0*[1-9]\d*\s*(y|mo|dec|c|mil|ms|us|mic)`)

var errNUL = errors.New("the text has a NUL character, which PostgreSQL cannot store; remove it, or use BYTES")

func (g *Guard) addPostgresRules(stored storage, column, from catalog.Column) {
	if stored.name == "oid" {
		g.refuseIf("has no such number", func(v *abi.Vector, i int) bool { return v.Int(i) < 0 || v.Int(i) > math.MaxUint32 })
	}
	if column.Type.Kind != catalog.String {
		return
	}
	if from.Type.Kind == catalog.String {
		g.textRules = append(g.textRules, func(s string) error {
			if strings.IndexByte(s, 0) >= 0 {
				return errNUL
			}
			return nil
		})
	}
	switch {
	case stored.name == "" || slices.Contains(postgresExact, stored.name):
	case stored.name == "bpchar":
		if column.Length > 0 && !isPadded(from) {
			g.refuseTextIf("would take the value's trailing spaces for padding", func(s string) bool {
				return strings.HasSuffix(s, " ") && int64(utf8.RuneCountInString(s)) < column.Length
			})
		}
	case stored.name == "numeric":
		g.addDecimalRule(stored.scale, from)
	case stored.name == "jsonb":
		g.textRules = append(g.textRules, g.checkJSON)
	default:
		g.question = postgresQuestion(stored)
	}
}

// mayChangeItems reports whether an array may round or cut items of a type that seems to hold them.
func (s storage) mayChangeItems(item catalog.Type) bool {
	if item.Kind != catalog.String {
		return s.name == "oid"
	}
	isExact := s.name == "" || slices.Contains(postgresExact, s.name) || s.name == "numeric" && s.scale == noScale
	return s.length > 0 || !isExact
}

// postgresQuestion casts values to a type, and compares what comes back with what was sent.
func postgresQuestion(stored storage) *question {
	// witness is a second reading of the text v, for types whose own spelling is far from what people write.
	witness, same := "NULL", func(sent, back, _ string) bool { return sameTerms(terms(sent), terms(back)) }
	switch stored.name {
	case "name", "char":
		same = func(_, _, _ string) bool { return false }
	case "money":
		witness = "v::money::numeric::text"
		same = func(sent, _, amount string) bool { return sameNumber(withoutDollars(sent), amount) }
	case "interval":
		witness = "v::interval::text"
		same = func(sent, back, whole string) bool { return back == whole && !inexactInterval.MatchString(sent) }
	case "hstore": // which has no order
		same = func(sent, back, _ string) bool {
			return sameTerms(slices.Sorted(slices.Values(terms(sent))), slices.Sorted(slices.Values(terms(back))))
		}
	}
	// Unlike a cast to text, format gives what a SELECT of the column would.
	statement := fmt.Sprintf("SELECT format('%%s', CAST(v AS %s)), %s FROM unnest($1::text[]) WITH ORDINALITY AS sent (v, n) ORDER BY n",
		stored.spelled, witness)
	q := &question{ask: func(query rowsOf, values []string) ([]bool, error) {
		rows, err := query(statement, values)
		if err != nil {
			return nil, err
		}
		if len(rows) != len(values) {
			return nil, errShortAnswer
		}
		kept := make([]bool, len(values))
		for i, row := range rows {
			kept[i] = values[i] == row[0] || same(values[i], row[0], row[1])
		}
		return kept, nil
	}}
	if suspect := postgresSuspects[stored.spelled]; suspect != nil {
		q.needed = suspect.MatchString
	}
	return q
}

var dollarsPattern = regexp.MustCompile(`^-?\$?\d{1,3}(,\d{3})*(\.\d*)?$|^-?\$[\d.]+$`)

func withoutDollars(s string) string {
	if !dollarsPattern.MatchString(s) {
		return s
	}
	return strings.NewReplacer("$", "", ",", "").Replace(s)
}

var termPattern = regexp.MustCompile(`-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\pL+`)

// terms returns the words and numbers of a value such as (1.0, 2) or [2024-02-29T10:00,).
// It leaves out zeros and ISO 8601's letters, which the server adds or drops freely.
func terms(s string) []string {
	return slices.DeleteFunc(termPattern.FindAllString(s, -1), func(term string) bool {
		return term == "T" || term == "Z" || sameNumber(term, "0")
	})
}

func sameTerms(a, b []string) bool {
	return slices.EqualFunc(a, b, func(x, y string) bool { return x == y || sameNumber(x, y) })
}

var copyColumnPattern = regexp.MustCompile(`(?m)^COPY .*?, line \d+, column (.*?)(?::|$)`)

// NameColumn adds to an error of COPY the column that the server refused, which is only in the error's context.
func NameColumn(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	m := copyColumnPattern.FindStringSubmatch(e.Where)
	if m == nil {
		return err
	}
	return fmt.Errorf("column %q: %w", m[1], err)
}
