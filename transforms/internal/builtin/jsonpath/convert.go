package jsonpath

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/transforms/internal/jayway"
)

// fromVector returns a nested value as a document.
func fromVector(v *abi.Vector, i int) (out jayway.Value) {
	switch k := v.Type.Kind; {
	case v.IsNull(i):
	case k == catalog.String:
		out = jayway.Value{Kind: jayway.String, Text: v.Str(i)}
	case k == catalog.Struct:
		out = jayway.Value{Kind: jayway.Object, Record: true, Items: make([]jayway.Value, len(v.Children))}
		for j, c := range v.Children {
			out.Items[j] = fromVector(c, i)
			out.Items[j].Key = v.Type.Fields[j].Name
		}
	case k == catalog.Array || k == catalog.Map:
		start, end := v.Range(i)
		if out = (jayway.Value{Kind: jayway.Array, Items: make([]jayway.Value, end-start)}); k == catalog.Map {
			out.Kind = jayway.Object
		}
		for j := range out.Items {
			if out.Items[j] = fromVector(v.Children[len(v.Children)-1], start+j); k == catalog.Map {
				out.Items[j].Key = fromVector(v.Children[0], start+j).Text
			}
		}
	default:
		out = jayway.Value{Kind: scalarKind(v, i), Text: string(text.Append(nil, v, i))}
	}
	return out
}

func scalarKind(v *abi.Vector, i int) jayway.Kind {
	switch k := v.Type.Kind; {
	case k == catalog.Boolean:
		return jayway.Bool
	case !k.IsNumeric(), (k == catalog.Float || k == catalog.Double) && (math.IsNaN(v.Float(i)) || math.IsInf(v.Float(i), 0)):
		return jayway.String
	}
	return jayway.Number
}

var kindNames = [...]string{jayway.Bool: "a boolean", jayway.Number: "a number", jayway.String: "text",
	jayway.Array: "an array", jayway.Object: "an object"}

// convert appends a value to v. After an error, v may hold a part of it.
func convert(v *abi.Vector, value *jayway.Value) error {
	switch k := v.Type.Kind; {
	case value == nil || value.Kind == jayway.Null:
		v.AppendNull()
		return nil
	case value.Kind < jayway.Array && !k.IsNested():
		return convertScalar(v, value)
	case k == catalog.String:
		start := len(v.Data)
		if v.Data = value.AppendJSON(v.Data); !utf8.Valid(v.Data[start:]) {
			return text.ErrNotUTF8
		}
	case k == catalog.Array && (value.Kind == jayway.Array || value.Record):
		for i := range value.Items {
			if err := convert(v.Children[0], &value.Items[i]); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
	case k == catalog.Map && (value.Kind == jayway.Object || value.Record):
		return convertMap(v, value)
	case k == catalog.Struct && value.Kind >= jayway.Array:
		return convertStruct(v, value)
	default:
		return fmt.Errorf("the value is %s, which is no %s", kindNames[value.Kind], v.Type)
	}
	v.End()
	return nil
}

func convertMap(v *abi.Vector, value *jayway.Value) error {
	keys := v.Children[0]
	for i := range value.Items {
		err := text.Parse(keys, value.Items[i].Key)
		if err == nil {
			err = convert(v.Children[1], &value.Items[i])
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", i+1, err)
		}
	}
	if keys.Type.Kind != catalog.String { // "1" and "01" are one integer
		if err := text.CheckKeys(v); err != nil {
			return err
		}
	}
	v.End()
	return nil
}

// convertStruct takes an object's members by name, and an array's by position.
func convertStruct(v *abi.Vector, value *jayway.Value) error {
	if value.Kind == jayway.Array && len(value.Items) != len(v.Children) {
		return fmt.Errorf("the array has %d items, but %s has %d fields", len(value.Items), v.Type, len(v.Children))
	}
	for i, f := range v.Type.Fields {
		member := value.Get(f.Name)
		if value.Kind == jayway.Array {
			member = &value.Items[i]
		}
		if err := convert(v.Children[i], member); err != nil {
			return fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	v.End()
	return nil
}

func convertScalar(v *abi.Vector, value *jayway.Value) error {
	s := value.Text
	switch k := v.Type.Kind; {
	case k.IsInteger() && value.Kind == jayway.Number:
		s = cutFraction(s, 0)
	case k.IsTemporal() && len(s) == len("yyyyMMddHHmmss") && strings.Trim(s, "0123456789") == "":
		s = s[:8] + "T" + s[8:10] + ":" + s[10:12] + ":" + s[12:]
	case k == catalog.Decimal:
		return convertDecimal(v, strings.TrimSpace(s))
	}
	return text.Parse(v, s)
}

// convertDecimal rounds half away from zero, however many digits the number has.
func convertDecimal(v *abi.Vector, s string) error {
	d, err := catalog.ParseDec(s)
	if err != nil && jayway.IsNumber(s) {
		s = cutFraction(s, v.Type.Scale+1)
		if d, err = catalog.ParseDec(s[:len(s)-1]); err == nil && s[len(s)-1] >= '5' {
			unit := catalog.NewDec(1, v.Type.Scale)
			if s[0] == '-' {
				unit = unit.Neg()
			}
			d, err = d.Add(unit)
		}
	} else if err != nil {
		return fmt.Errorf("the value is not a valid %s", v.Type)
	}
	if err != nil || v.AppendValue(d) != nil {
		return fmt.Errorf("the value has too many digits for %s; declare a greater precision or STRING", v.Type)
	}
	return nil
}

// cutFraction spells a number with no exponent and exactly so many digits after the point.
func cutFraction(number string, places int) string {
	if places == 0 && !strings.ContainsAny(number, ".eE") {
		return number
	}
	sign := ""
	if number[0] == '-' {
		sign = "-"
	}
	mantissa, exponent, _ := strings.Cut(strings.ToLower(strings.TrimLeft(number, "+-")), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	shift, _ := strconv.ParseInt(exponent, 10, 32) // out of range gives the nearest
	digits := strings.TrimLeft(whole+fraction, "0")
	// Further out than this, a number overflows every type or rounds to zero.
	const far = 2 * catalog.MaxPrecision
	point := min(max(len(digits)-len(fraction)+int(shift), -far), far)
	if point < 1 {
		digits, point = strings.Repeat("0", 1-point)+digits, 1
	}
	if digits += strings.Repeat("0", max(point+places-len(digits), 0)); places == 0 {
		return sign + digits[:point]
	}
	return sign + digits[:point] + "." + digits[point:point+places]
}
