package database

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// A Guard refuses the values that a column would change without an error.
//
// A value may land in its type's own spelling, as 1.50 does in a numeric or an
// upper-case UUID in a uuid. It may not be rounded, cut, padded or taken for another.
//
// Most types have a rule that is applied here. For the others, such as those of
// PostgreSQL's extensions, the server is asked what it would make of each value.
// A Guard is safe for concurrent use.
type Guard struct {
	// typeName is the column's type, for messages.
	typeName string
	rules    []func(v *abi.Vector, i int) error
	// textRules apply to the text that is sent to a column of a textual type.
	textRules []func(s string) error
	// element guards the items of an array.
	element  *Guard
	question *question
}

// question is how a server is asked about the values of a type that has no rule.
type question struct {
	// needed picks the values to ask about. If it is nil, all are.
	needed func(s string) bool
	// ask reports, for each value, whether it would land unchanged.
	ask func(query rowsOf, values []string) ([]bool, error)
}

// Guard returns the guard of a column of d, for values that come from the column from.
func (db *DB) Guard(d *Definition, column, from catalog.Column) *Guard {
	g := &Guard{typeName: column.SourceType}
	stored := d.storage[column.Name]
	if column.Type.Kind == catalog.Array && from.Type.Kind == catalog.Array {
		// The items of an opaque array cannot be checked one by one.
		if column.SourceType != from.SourceType && stored.mayChangeItems(column.Type.Fields[0].Type) {
			g.refuseIf("might change the items of an array of several dimensions", func(v *abi.Vector, i int) bool {
				_, opaque := v.OpaqueAt(i)
				return opaque
			})
		}
		column.Type, column.Length = column.Type.Fields[0].Type, stored.length
		from.Type = from.Type.Fields[0].Type
		g.element = db.Guard(d, column, from)
		return g
	}
	switch dialect := db.dialect.(type) {
	case postgres:
		g.addSizeRules(column, from)
		g.addPostgresRules(stored, column, from)
	case *mysqlDialect:
		g.addSizeRules(column, from)
		g.addMySQLRules(dialect, stored, column, from)
	default:
		g.addSQLiteRules(d.strict, column, from)
	}
	return g
}

// PassesAll reports whether there is nothing to check.
func (g *Guard) PassesAll() bool {
	if g.element != nil {
		return g.rules == nil && g.element.PassesAll()
	}
	return g.rules == nil && g.textRules == nil && g.question == nil
}

// Check refuses value i if the column would change it. It calls doubt with any
// text that only the server can judge, which must be passed to Ask before it is written.
func (g *Guard) Check(v *abi.Vector, i int, doubt func(s string)) error {
	if v.IsNull(i) {
		return nil
	}
	for _, rule := range g.rules {
		if err := rule(v, i); err != nil {
			return err
		}
	}
	if g.element != nil {
		for j, end := v.Range(i); j < end; j++ {
			if err := g.element.Check(v.Children[0], j, doubt); err != nil {
				return err
			}
		}
		return nil
	}
	if g.textRules == nil && g.question == nil {
		return nil
	}
	s := textOf(v, i)
	for _, rule := range g.textRules {
		if err := rule(s); err != nil {
			return err
		}
	}
	if g.question != nil && (g.question.needed == nil || g.question.needed(s)) {
		doubt(s)
	}
	return nil
}

// Ask has the server judge the values that Check doubted. With an error it
// returns the index of the value at fault, or -1 if that is not known.
func (g *Guard) Ask(ctx context.Context, q Querier, values []string) (int, error) {
	if g.element != nil {
		return g.element.Ask(ctx, q, values)
	}
	kept, err := g.question.ask(rowsFrom(ctx, q), values)
	if err != nil {
		return -1, Transient(err)
	}
	for i := range values {
		if !kept[i] {
			return i, g.refusal("would round, cut or rewrite the value")
		}
	}
	return -1, nil
}

func (g *Guard) refusal(what string) error {
	return fmt.Errorf("its type, %s, %s; give the column another type, or change the value with a transform", g.typeName, what)
}

// refuseIf adds a rule for values, and refuseTextIf one for their text.
func (g *Guard) refuseIf(what string, changes func(v *abi.Vector, i int) bool) {
	g.rules = append(g.rules, func(v *abi.Vector, i int) error {
		if changes(v, i) {
			return g.refusal(what)
		}
		return nil
	})
}

func (g *Guard) refuseTextIf(what string, changes func(s string) bool) {
	g.textRules = append(g.textRules, func(s string) error {
		if changes(s) {
			return g.refusal(what)
		}
		return nil
	})
}

func textOf(v *abi.Vector, i int) string {
	if v.Type.Kind == catalog.String {
		return v.Str(i)
	}
	return string(text.Append(nil, v, i))
}

// addSizeRules guards the length of text and the digits of a second, which SQLite does not limit.
func (g *Guard) addSizeRules(column, from catalog.Column) {
	if column.Type.Kind == catalog.String && column.Length > 0 {
		// The servers refuse most long text themselves, but cut off spaces.
		g.textRules = append(g.textRules, func(s string) error {
			if int64(len(s)) > column.Length && int64(utf8.RuneCountInString(s)) > column.Length {
				return fmt.Errorf("the value is too long for %s; widen the column", g.typeName)
			}
			return nil
		})
	}
	if !column.Type.Kind.IsTemporal() || !from.Type.Kind.IsTemporal() || from.Type.Kind == catalog.Date {
		return
	}
	spare := 6 - min(Digits(column.Type), 6)
	if from.Type.Nanos() {
		spare += 3
	}
	if spare == 0 {
		return
	}
	unit := int64(math.Pow10(spare))
	g.rules = append(g.rules, func(v *abi.Vector, i int) error {
		if v.Int(i)%unit != 0 {
			return fmt.Errorf("the value has more digits of a second than %s keeps; round it, or cast it to STRING", g.typeName)
		}
		return nil
	})
}

// isPadded reports whether a column comes from PostgreSQL's char(n), whose trailing spaces are no part of the value.
func isPadded(c catalog.Column) bool { return strings.HasPrefix(c.SourceType, "character(") }

// noScale is the scale of a numeric that keeps any number of digits.
const noScale = math.MaxInt32

// addDecimalRule guards a decimal column that is too wide for DECIMAL, and so is written as text.
func (g *Guard) addDecimalRule(scale int, from catalog.Column) {
	zeroFilled := strings.Contains(from.SourceType, "zerofill")
	g.textRules = append(g.textRules, func(s string) error {
		n, ok := parseNumeral(s)
		switch {
		case s == "NaN" || s == "Infinity" || s == "-Infinity": // a column that cannot keep these says so
		case !ok:
			return g.refusal("takes only a number in decimal digits")
		case n.leadingZeros && !zeroFilled:
			return g.refusal("would drop the text's leading zeros")
		case -n.exponent > scale && n.digits != "":
			return g.refusal("would round the value")
		}
		return nil
	})
}

var errShortAnswer = errors.New("the server did not answer for every value")
