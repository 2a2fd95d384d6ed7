package database

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// affinity is what SQLite turns a column's values into, where it can.
type affinity int

const (
	noAffinity affinity = iota
	textAffinity
	// numericAffinity also stands for INTEGER, which stores values in the same way.
	numericAffinity
	realAffinity
)

// affinityOf follows the rules of https://sqlite.org/datatype3.html, in their order.
func affinityOf(declared string, strict bool) affinity {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("INT"):
		return numericAffinity
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return textAffinity
	case has("BLOB") || declared == "" || strict && declared == "ANY":
		return noAffinity
	case has("REAL") || has("FLOA") || has("DOUB"): //nolint:misspell // SQLite looks for just these letters
		return realAffinity
	}
	return numericAffinity
}

func (g *Guard) addSQLiteRules(strict bool, column, from catalog.Column) {
	a := affinityOf(column.SourceType, strict)
	if a == noAffinity || a == textAffinity {
		return
	}
	switch from.Type.Kind {
	case catalog.String:
		g.textRules = append(g.textRules, func(s string) error {
			if isRespelled(s) {
				return fmt.Errorf("SQLite would store the text as a number in a %s column; make it TEXT", g.typeName)
			}
			return nil
		})
	case catalog.Decimal:
		if from.Type.Precision <= SQLiteDigits {
			return
		}
		g.rules = append(g.rules, func(v *abi.Vector, i int) error {
			if d := v.Dec(i); !d.Fits(SQLiteDigits) && !survivesAsNumber(d.String(), a) {
				return fmt.Errorf("SQLite would round the value in a %s column; make it TEXT", g.typeName)
			}
			return nil
		})
	}
}

// survivesAsNumber reports whether a decimal is kept exactly, as an integer or as a float.
func survivesAsNumber(s string, a affinity) bool {
	if _, err := strconv.ParseInt(s, 10, 64); err == nil && a != realAffinity {
		return true
	}
	n, _ := parseNumeral(s)
	// A float that is whole becomes an integer, which shows the digits that the float got wrong.
	wholeDigits := len(n.digits) + n.exponent
	const int64Digits = 19
	return len(n.digits) <= SQLiteDigits && (wholeDigits <= SQLiteDigits || wholeDigits > int64Digits)
}

// isRespelled reports whether s is a number that would come back as other text, as 007 would.
func isRespelled(s string) bool {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) != s
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(s, "nNxX_") { // Go's own spellings are text to SQLite
		return false
	}
	return strconv.FormatFloat(f, 'f', -1, 64) != s
}
