package database

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// addMySQLRules covers what the server changes even in strict mode. Its own errors name their column.
func (g *Guard) addMySQLRules(m *mysqlDialect, stored storage, column, from catalog.Column) {
	name, size, scale := splitDeclared(column.SourceType)
	name, _, _ = strings.Cut(name, " ")
	switch name {
	case "float", "double":
		g.addFloatRules(size >= 0, scale, column, from)
	case "decimal":
		if column.Type.Kind == catalog.String {
			g.addDecimalRule(scale, from)
		}
	case "year":
		g.refuseIf("keeps only 0 and the years from 1901 to 2155", func(v *abi.Vector, i int) bool {
			if v.Type.Kind == catalog.Boolean {
				return v.Bool(i)
			}
			return v.Int(i) != 0 && (v.Int(i) < 1901 || v.Int(i) > 2155)
		})
	case "binary":
		g.refuseOtherSizes(size)
	case "bit":
		if column.Type.Kind == catalog.Bytes {
			g.refuseOtherSizes((size + 7) / 8)
		}
	case "char":
		if !isPadded(from) {
			g.refuseTextIf("would drop the value's trailing spaces", func(s string) bool { return strings.HasSuffix(s, " ") })
		}
	case "tinytext", "text", "mediumtext":
		g.refuseTextIf("is too short for the value", func(s string) bool {
			return strings.TrimRight(s, " \t\n\v\f\r") != s && mostBytes(s, stored.charset) > stored.length
		})
	case "enum":
		place := labelFinder(column, from)
		g.refuseTextIf("has no label that is exactly the value", func(s string) bool { return place(s) < 0 })
	case "set":
		place := labelFinder(column, from)
		g.refuseTextIf("keeps only its own labels, once each and in its own order", func(s string) bool { return !isOrderedSet(s, place) })
	case "json":
		if !m.maria {
			g.addMySQLJSONRules(m.misreadsJSON.Load())
		}
	}
	g.addCharsetRules(stored.charset)
}

var errNotFinite = errors.New("the value is NaN or infinite, which MySQL cannot store")

func (g *Guard) addFloatRules(scaled bool, scale int, column, from catalog.Column) {
	if from.Type.Kind != catalog.Float && from.Type.Kind != catalog.Double {
		return
	}
	g.rules = append(g.rules, func(v *abi.Vector, i int) error {
		if math.IsNaN(v.Float(i)) || math.IsInf(v.Float(i), 0) {
			return errNotFinite
		}
		return nil
	})
	if !scaled {
		return
	}
	unit := math.Pow10(scale)
	g.refuseIf("would round the value", func(v *abi.Vector, i int) bool {
		f := v.Float(i)
		rounded := math.Floor(f) + math.RoundToEven((f-math.Floor(f))*unit)/unit // as the server does it
		if column.Type.Kind == catalog.Float {
			rounded = float64(float32(rounded))
		}
		return rounded != f
	})
}

func (g *Guard) refuseOtherSizes(size int) {
	g.refuseIf(fmt.Sprintf("gives back exactly %d bytes, and the value has another length", size), func(v *abi.Vector, i int) bool {
		return len(v.Bytes(i)) != size
	})
}

// mostBytes bounds the size of s in a character set.
func mostBytes(s, charset string) int64 {
	switch charset {
	case "utf8", "utf8mb3", "utf8mb4":
		return int64(len(s))
	case "latin1", "ascii":
		return int64(utf8.RuneCountInString(s))
	}
	return 4 * int64(utf8.RuneCountInString(s))
}

// labelFinder returns a function that gives a label's place in an enum or a set, or -1.
// The server would also take a number for a place, and ignore letter case and trailing spaces.
func labelFinder(column, from catalog.Column) func(label string) int {
	places := map[string]int{}
	_, list, _ := strings.Cut(column.SourceType, "(")
	for _, t := range splitSQL(list, MySQL) {
		if label, ok := mysqlConstant(t.text); ok {
			places[label] = len(places)
		}
	}
	return func(label string) int {
		// The catalog shows an emoji as ?, so such a label is known only to a column of the same type.
		if from.SourceType == column.SourceType {
			label = replaceEmoji(label, '?')
		}
		if place, ok := places[label]; ok {
			return place
		}
		return -1
	}
}

func isOrderedSet(s string, place func(label string) int) bool {
	if s == "" {
		return true
	}
	last := -1
	for label := range strings.SplitSeq(s, ",") {
		next := place(label)
		if next < 0 || next <= last && replaceEmoji(label, '?') == label {
			return false
		}
		last = next
	}
	return true
}

// addCharsetRules guards a column whose character set lacks some characters. The
// server stores a few of those as look-alikes, and refuses the rest without naming the column.
func (g *Guard) addCharsetRules(charset string) {
	switch charset {
	case "", "utf8mb4", "utf16", "utf16le", "utf32":
	case "utf8", "utf8mb3", "ucs2":
		g.refuseTextIf("has the character set "+charset+", which lacks a character of the value", func(s string) bool {
			return strings.ContainsFunc(s, func(r rune) bool { return r > 0xffff })
		})
	default:
		g.typeName += " in the character set " + charset
		g.question = charsetQuestion(charset)
	}
}

func charsetQuestion(charset string) *question {
	const perQuery = 200
	item := "CONVERT(CONVERT(? USING " + charset + ") USING utf8mb4)"
	needed := func(s string) bool {
		return strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf || r == '\\' }) // which Shift JIS takes for a yen
	}
	return &question{needed: needed, ask: func(query rowsOf, values []string) (kept []bool, _ error) {
		for part := range slices.Chunk(values, perQuery) {
			args := make([]any, len(part))
			for i, value := range part {
				args[i] = value
			}
			rows, err := query("SELECT "+item+strings.Repeat(", "+item, len(part)-1), args...)
			if err != nil {
				return nil, err
			}
			for i, back := range rows[0] {
				kept = append(kept, back == part[i])
			}
		}
		return kept, nil
	}}
}
