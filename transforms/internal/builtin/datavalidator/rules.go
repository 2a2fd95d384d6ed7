package datavalidator

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var ruleOptions = []abi.Option{
	{Name: "rule_type", Type: abi.StringOption, Choices: []string{"NOT_NULL", "RANGE", "LENGTH", "REGEX"}},
	{Name: "custom_message", Type: abi.StringOption},
	{Name: "min_value", Type: abi.StringOption},
	{Name: "max_value", Type: abi.StringOption},
	{Name: "min_inclusive", Type: abi.BoolOption},
	{Name: "max_inclusive", Type: abi.BoolOption},
	{Name: "min_length", Type: abi.IntOption},
	{Name: "max_length", Type: abi.IntOption},
	{Name: "exact_length", Type: abi.IntOption},
	{Name: "pattern", Type: abi.StringOption},
	{Name: "case_sensitive", Type: abi.BoolOption},
}

// rule is one test of one column.
type rule struct {
	column, kind, message string
	in                    *guest.In
	// test judges a value that is not NULL. It is nil for NOT_NULL.
	test func(r *guest.Row) (bool, error)
}

func (u *rule) holds(r *guest.Row) (bool, error) {
	if isNull := u.in.IsNull(r); isNull || u.test == nil {
		return !isNull || u.test != nil, nil
	}
	return u.test(r)
}

func readRules(t *guest.Table) (rules []*rule, err error) {
	fields, err := read.Records(t, "field_rules", fieldRules.Get(t), append([]abi.Option{
		{Name: "field_name", Type: abi.StringOption, Required: true}, {Name: "rules", Type: abi.AnyOption}}, ruleOptions...))
	if err != nil {
		return nil, err
	} else if len(fields) == 0 {
		return nil, errors.New("field_rules is empty; list a rule, such as {field_name: id, rule_type: NOT_NULL}")
	}
	positions, err := read.Named(t, fields, "field_name")
	if err != nil {
		return nil, err
	}
	for k, field := range fields {
		column := t.Input().Columns[positions[k]]
		specs, err := read.Records(t, "rules", field.Get("rules"), ruleOptions)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		if inline := field.Without("field_name", "rules"); len(inline) > 0 || len(specs) == 0 {
			specs = slices.Insert(specs, 0, inline)
		}
		for _, spec := range specs {
			u, err := newRule(t, column, spec)
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", column.Name, err)
			}
			rules = append(rules, u)
		}
	}
	return rules, nil
}

func newRule(t *guest.Table, column catalog.Column, spec abi.Map) (u *rule, err error) {
	u = &rule{column: column.Name, kind: spec.String("rule_type")}
	var asText func(*guest.Row) string
	u.in, asText = read.Text(t, column.Name)
	var own []string
	switch u.kind {
	case "NOT_NULL":
		u.message = "the value must not be NULL"
	case "RANGE":
		own, err = []string{"min_value", "max_value", "min_inclusive", "max_inclusive"}, u.setRange(spec, column.Type)
	case "LENGTH":
		own, err = []string{"min_length", "max_length", "exact_length"}, u.setLength(spec, asText)
	case "REGEX":
		own, err = []string{"pattern", "case_sensitive"}, u.setRegex(spec, asText)
	default:
		return nil, errors.New("a rule needs a rule_type: NOT_NULL, RANGE, LENGTH or REGEX")
	}
	if rest := spec.Without(append(own, "rule_type", "custom_message")...); len(rest) > 0 {
		return nil, fmt.Errorf("the rule %s has no option %q; list several rules under rules", u.kind, rest[0].Key)
	}
	u.message = cmp.Or(spec.String("custom_message"), u.message)
	return u, err
}

func (u *rule) setRegex(spec abi.Map, asText func(*guest.Row) string) error {
	if spec.Get("pattern") == nil {
		return errors.New("the rule REGEX needs a pattern")
	}
	var flags javaregex.Flags
	if spec.Get("case_sensitive") == false {
		flags = javaregex.IgnoreCase | javaregex.UnicodeCase
	}
	re, err := javaregex.Compile(spec.String("pattern"), flags)
	if err != nil {
		return fmt.Errorf("pattern is not a valid regular expression: %w", err)
	}
	u.message = "the value must match " + spec.String("pattern")
	u.test = func(r *guest.Row) (bool, error) { return re.Matches(asText(r)) }
	return nil
}

func (u *rule) setLength(spec abi.Map, asText func(*guest.Row) string) error {
	least, most := int64(0), int64(math.MaxInt64)
	var words []string
	if n, ok := spec.Get("exact_length").(int64); ok {
		least, most, words = max(least, n), n, append(words, fmt.Sprint(n))
	}
	if n, ok := spec.Get("min_length").(int64); ok {
		least, words = max(least, n), append(words, fmt.Sprint("at least ", n))
	}
	if n, ok := spec.Get("max_length").(int64); ok {
		most, words = min(most, n), append(words, fmt.Sprint("at most ", n))
	}
	if words == nil {
		return errors.New("the rule LENGTH needs min_length, max_length or exact_length")
	} else if least > most {
		return fmt.Errorf("no length is %s", strings.Join(words, " and "))
	}
	u.message = "the length must be " + strings.Join(words, " and ")
	u.test = func(r *guest.Row) (bool, error) {
		var n int
		switch v := u.in.Vector(); v.Type.Kind {
		case catalog.Bytes, catalog.Array, catalog.Map:
			start, end := v.Range(r.Index())
			n = end - start
		default:
			n = utf8.RuneCountInString(asText(r))
		}
		return least <= int64(n) && int64(n) <= most, nil
	}
	return nil
}

// comparison orders value i against a bound. It is not ok for a value that has no order, such as NaN.
type comparison func(v *abi.Vector, i int) (order int, ok bool)

func (u *rule) setRange(spec abi.Map, t catalog.Type) error {
	var words []string
	var tests []func(v *abi.Vector, i int) bool
	for _, end := range []struct {
		name, open, closed string
		inside             int
	}{{"min", "above ", "at least ", 1}, {"max", "below ", "at most ", -1}} {
		bound, ok := spec.Get(end.name + "_value").(string)
		if !ok {
			continue
		}
		compare, err := compareWith(bound, t)
		if err != nil {
			return fmt.Errorf("%s_value: %w", end.name, err)
		}
		inclusive, word := spec.Get(end.name+"_inclusive") != false, end.open
		if inclusive {
			word = end.closed
		}
		words, tests = append(words, word+bound), append(tests, func(v *abi.Vector, i int) bool {
			order, ok := compare(v, i)
			return ok && (order == end.inside || order == 0 && inclusive)
		})
	}
	if tests == nil {
		return errors.New("the rule RANGE needs min_value or max_value")
	}
	u.message = "the value must be " + strings.Join(words, " and ")
	u.test = func(r *guest.Row) (bool, error) {
		return tests[0](u.in.Vector(), r.Index()) && (len(tests) == 1 || tests[1](u.in.Vector(), r.Index())), nil
	}
	return nil
}

func compareWith(bound string, t catalog.Type) (comparison, error) {
	exact, inexact := catalog.ParseDec(strings.TrimSpace(bound))
	switch k := t.Kind; {
	case k == catalog.String && inexact != nil:
		return func(v *abi.Vector, i int) (int, bool) { return strings.Compare(v.Str(i), bound), true }, nil
	case k == catalog.String:
		return func(v *abi.Vector, i int) (int, bool) {
			s := strings.TrimSpace(v.Str(i))
			d, err := catalog.ParseDec(s)
			if errors.Is(err, catalog.ErrOverflow) {
				f, err := strconv.ParseFloat(s, 64)
				return cmp.Compare(f, exact.Float64()), err == nil
			}
			return d.Cmp(exact), err == nil
		}, nil
	case (k.IsInteger() || k == catalog.Decimal) && inexact != nil:
		return nil, fmt.Errorf("%q is not a number of up to %d digits", bound, catalog.MaxPrecision)
	case k.IsInteger():
		return func(v *abi.Vector, i int) (int, bool) { return catalog.NewDec(v.Int(i), 0).Cmp(exact), true }, nil
	case k == catalog.Decimal:
		return func(v *abi.Vector, i int) (int, bool) { return v.Dec(i).Cmp(exact), true }, nil
	case !k.IsNumeric() && !k.IsTemporal():
		return nil, fmt.Errorf("a RANGE is for numbers, dates, times and text, not %s", t)
	}
	parsed := abi.NewVector(t, 1)
	if err := text.Parse(parsed, bound); err != nil {
		return nil, err
	}
	if t.Kind.IsTemporal() {
		return func(v *abi.Vector, i int) (int, bool) { return cmp.Compare(v.Int(i), parsed.Int(0)), true }, nil
	}
	return func(v *abi.Vector, i int) (int, bool) {
		return cmp.Compare(v.Float(i), parsed.Float(0)), !math.IsNaN(v.Float(i))
	}, nil
}
