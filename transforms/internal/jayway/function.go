package jayway

import (
	"math"
	"slices"
	"strconv"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

var functionNames = []string{"length", "size", "keys", "first", "last", "index", "min", "max", "sum", "avg", "stddev"}

// function is the call at the end of a path.
type function struct {
	name  string
	index int
}

// applyToMatches calls the function on each match, or on the list of them if
// they are scalars or come from a scan.
func (f *function) applyToMatches(matches []Value, scanned bool) (Value, bool) {
	if scanned && len(matches) == 1 && matches[0].Kind == Array {
		return f.apply(&matches[0])
	}
	if scanned || slices.ContainsFunc(matches, func(v Value) bool { return v.Kind < Array }) {
		return f.apply(&Value{Kind: Array, Items: matches})
	}
	results := Value{Kind: Array}
	for i := range matches {
		if result, ok := f.apply(&matches[i]); ok {
			results.Items = append(results.Items, result)
		}
	}
	return results, true
}

func (f *function) apply(v *Value) (Value, bool) {
	var item *Value
	switch f.name {
	case "length", "size":
		if v.Kind < Array {
			return Value{}, true
		}
		return Value{Kind: Number, Text: strconv.Itoa(len(v.Items))}, true
	case "keys":
		if v.Kind != Object && !v.Record {
			return Value{}, true
		}
		keys := Value{Kind: Array}
		for i := range v.Items {
			keys.Items = append(keys.Items, Value{Kind: String, Text: v.Items[i].Key})
		}
		return keys, true
	case "first", "index":
		item = v.at(f.index)
	case "last":
		item = v.at(-1)
	default:
		return f.aggregate(v)
	}
	if item == nil {
		return Value{}, false
	}
	return *item, true
}

// aggregate works on the numbers in an array, of which there must be one.
func (f *function) aggregate(v *Value) (Value, bool) {
	var numbers []string
	for i := range v.Items {
		if v.Items[i].Kind == Number && v.isList() {
			numbers = append(numbers, v.Items[i].Text)
		}
	}
	switch {
	case numbers == nil:
		return Value{}, false
	case f.name == "min":
		return Value{Kind: Number, Text: slices.MinFunc(numbers, compareNumbers)}, true
	case f.name == "max":
		return Value{Kind: Number, Text: slices.MaxFunc(numbers, compareNumbers)}, true
	}
	total, count := sum(numbers), float64(len(numbers))
	if f.name == "sum" {
		return bare(total), true
	}
	result := toFloat(total) / count
	if f.name == "stddev" {
		squares := 0.0
		for _, n := range numbers {
			d := toFloat(n) - result
			squares += float64(d * d)
		}
		result = math.Sqrt(squares / count)
	}
	return bare(string(text.AppendFloat(nil, result, 64))), true
}

// sum is exact as far as 38 digits go.
func sum(numbers []string) string {
	var exact catalog.Dec
	var err error
	rough := 0.0
	for _, n := range numbers {
		var d catalog.Dec
		if rough += toFloat(n); err == nil {
			if d, err = catalog.ParseDec(n); err == nil {
				exact, err = exact.Add(d)
			}
		}
	}
	if err != nil {
		return string(text.AppendFloat(nil, rough, 64))
	}
	return exact.String()
}
