package assert

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/javatext"
	"github.com/millrace-project/millrace/internal/text"
)

var (
	fieldOptions = []abi.Option{
		{Name: "field_name", Type: abi.StringOption, Required: true, Help: "the column"},
		{Name: "field_type", Type: abi.AnyOption},
		{Name: "field_value", Type: abi.AnyOption},
	}
	valueOptions = []abi.Option{
		{Name: "rule_type", Type: abi.StringOption, Choices: []string{"NULL", "NOT_NULL", "MIN", "MAX", "MIN_LENGTH", "MAX_LENGTH"}},
		{Name: "rule_value", Type: abi.FloatOption},
		{Name: "equals_to", Type: abi.AnyOption},
	}
)

const isNull, notNull = "the value is NULL", "the value is not NULL"

// fieldRule is one rule about each value of a column.
type fieldRule struct {
	name   string
	column int
	// test says why value i breaks the rule, without quoting it, or returns "".
	test func(v *abi.Vector, i int) string
}

func (s *sink) addFieldRules(t *table, list any) error {
	fields, err := s.setup.CheckList(fieldOptions, list)
	if err != nil || t.catalog == nil {
		return err
	}
	for _, field := range fields {
		column, err := t.catalog.Find(field.String("field_name"))
		if err != nil {
			s.refute(t, "field_name", "%v", err)
			continue
		}
		rules, err := s.readField(field, t.catalog.Columns[column].Type)
		if err != nil {
			return fmt.Errorf("column %q: %w", field.String("field_name"), err)
		}
		for _, rule := range rules {
			rule.column, t.fields = column, append(t.fields, rule)
		}
	}
	return nil
}

func (s *sink) readField(field abi.Map, columnType catalog.Type) (rules []*fieldRule, err error) {
	if name, _ := field.Get("field_type").(string); strings.EqualFold(name, "null") {
		rules = append(rules, &fieldRule{name: "field_type null", test: mustBeNull})
	} else if value := field.Get("field_type"); value != nil {
		want, err := s.setup.Type(value)
		if err != nil {
			return nil, fmt.Errorf("field_type: %w", err)
		}
		rules = append(rules, typeRule(want))
	}
	values, err := s.setup.CheckList(valueOptions, field.Get("field_value"))
	if err != nil {
		return nil, fmt.Errorf("field_value: %w", err)
	}
	for _, value := range values {
		switch kind := value.String("rule_type"); {
		case kind == "NULL":
			rules = append(rules, &fieldRule{name: kind, test: mustBeNull})
		case kind == "NOT_NULL":
			rules = append(rules, &fieldRule{name: kind, test: mustNotBeNull})
		case kind != "" && value.Get("rule_value") == nil:
			return nil, fmt.Errorf("the rule %s needs a rule_value", kind)
		case kind != "":
			rules = append(rules, boundRule(kind, value.Float("rule_value")))
		case value.Get("equals_to") == nil:
			return nil, errors.New("each item of field_value needs a rule_type, or an equals_to that is not null; for NULL, write rule_type NULL")
		}
		if want := value.Get("equals_to"); want != nil {
			rules = append(rules, equalsRule(want, columnType))
		}
	}
	return rules, nil
}

func unless(holds bool, why string) string {
	if holds {
		return ""
	}
	return why
}

func mustBeNull(v *abi.Vector, i int) string    { return unless(v.IsNull(i), notNull) }
func mustNotBeNull(v *abi.Vector, i int) string { return unless(!v.IsNull(i), isNull) }

func typeRule(want catalog.Type) *fieldRule {
	return &fieldRule{name: "field_type " + want.String(), test: func(v *abi.Vector, i int) string {
		switch {
		case v.IsNull(i):
			return isNull + `, which only field_type "null" accepts`
		case hasType(v, i, want):
			return ""
		}
		return "the column is " + v.Type.String()
	}}
}

// hasType judges a value, not its column: a decimal needs only the scale, and room for its digits.
func hasType(v *abi.Vector, i int, want catalog.Type) bool {
	switch {
	case v.IsNull(i):
		return true
	case v.Type.Kind != want.Kind || len(v.Children) != len(want.Fields):
		return false
	case want.Kind == catalog.Decimal:
		return v.Type.Scale == want.Scale && v.Dec(i).Fits(want.Precision)
	}
	start, end := itemRange(v, i)
	for c, child := range v.Children {
		for item := start; item < end; item++ {
			if !hasType(child, item, want.Fields[c].Type) {
				return false
			}
		}
	}
	return true
}

// itemRange returns where the parts of value i lie in v's children.
func itemRange(v *abi.Vector, i int) (start, end int) {
	if k := v.Type.Kind; k == catalog.Array || k == catalog.Map {
		return v.Range(i)
	}
	return i, i + 1
}

func boundRule(kind string, bound float64) *fieldRule {
	holds, breach := func(f float64) bool { return f <= bound }, "the value is greater"
	if strings.HasPrefix(kind, "MIN") {
		holds, breach = func(f float64) bool { return f >= bound }, "the value is less"
	}
	rule := &fieldRule{name: kind + " " + show(bound)}
	if strings.HasSuffix(kind, "_LENGTH") {
		var b []byte
		rule.test = func(v *abi.Vector, i int) string {
			if b = b[:0]; !v.IsNull(i) {
				b = javatext.Append(b, v, i)
			}
			if n := utf8.RuneCount(b); !holds(float64(n)) {
				return fmt.Sprint("the length is ", n)
			}
			return ""
		}
		return rule
	}
	rule.test = func(v *abi.Vector, i int) string {
		switch k := v.Type.Kind; {
		case v.IsNull(i):
			return isNull
		case !k.IsNumeric():
			return "the column is " + v.Type.String() + ", not a number"
		case k.IsInteger():
			return unless(holds(float64(v.Int(i))), breach)
		case k == catalog.Decimal:
			return unless(holds(v.Dec(i).Float64()), breach)
		case math.IsNaN(v.Float(i)):
			return "the value is NaN"
		}
		return unless(holds(v.Float(i)), breach)
	}
	return rule
}

func equalsRule(tree any, columnType catalog.Type) *fieldRule {
	want, never := abi.NewVector(columnType, 1), ""
	name := "equals_to " + show(tree)
	if err := text.ParseTree(want, tree); err != nil {
		never = fmt.Sprintf("no %s equals that", columnType)
	} else if written, _ := abi.Text(tree); columnType.Kind == catalog.Decimal {
		if d, _ := catalog.ParseDec(strings.TrimSpace(written)); d.Scale != columnType.Scale {
			never = fmt.Sprintf("the scale counts too, and the column is %s", columnType)
		}
	}
	return &fieldRule{name: name, test: func(v *abi.Vector, i int) string {
		switch {
		case v.IsNull(i):
			return ""
		case never != "":
			return never
		}
		return unless(equal(v, i, want, 0), "the value differs; a Console sink shows it")
	}}
}

// equal compares two values of one type. The order of a map's entries does not count.
func equal(a *abi.Vector, i int, b *abi.Vector, j int) bool {
	if a.IsNull(i) || b.IsNull(j) {
		return a.IsNull(i) == b.IsNull(j)
	}
	if !a.Type.Kind.IsNested() {
		var x, y [32]byte
		return bytes.Equal(a.AppendKey(x[:0], i), b.AppendKey(y[:0], j))
	}
	start, end := itemRange(a, i)
	first, last := itemRange(b, j)
	same := func(m, n int) bool {
		for c := range a.Children {
			if !equal(a.Children[c], m, b.Children[c], n) {
				return false
			}
		}
		return true
	}
	if end-start != last-first {
		return false
	}
	for n := first; n < last; n++ {
		found := same(start+n-first, n)
		for m := start; a.Type.Kind == catalog.Map && !found && m < end; m++ {
			found = same(m, n)
		}
		if !found {
			return false
		}
	}
	return true
}

// show spells a value from the job, cut short.
func show(tree any) string {
	var items []string
	switch tree := tree.(type) {
	case nil:
		return "null"
	case string:
		return fmt.Sprintf("%.100q", tree)
	case []any:
		for _, item := range tree[:min(len(tree), maxShown)] {
			items = append(items, show(item))
		}
		return "[" + joinShown(items, len(tree)) + "]"
	case abi.Map:
		for _, e := range tree[:min(len(tree), maxShown)] {
			items = append(items, e.Key+": "+show(e.Value))
		}
		return "{" + joinShown(items, len(tree)) + "}"
	}
	s, _ := abi.Text(tree)
	return s
}

const maxShown = 10

func joinShown(items []string, total int) string {
	if total > len(items) {
		items = append(slices.Clip(items), "...")
	}
	return strings.Join(items, ", ")
}
