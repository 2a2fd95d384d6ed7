package parquet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

func isFloat(k catalog.Kind) bool { return k == catalog.Float || k == catalog.Double }

func hasDate(k catalog.Kind) bool { return k.IsTemporal() && k != catalog.Time }

// sourcePart returns which part of from gives part i of to, or -1. A STRUCT's
// fields go by name, like a table's columns.
func sourcePart(from, to catalog.Type, i int) int {
	if to.Kind != catalog.Struct {
		return i
	}
	return slices.IndexFunc(from.Fields, func(f catalog.Field) bool { return f.Name == to.Fields[i].Name })
}

// checkCast reports whether any value of one type can be read as the other.
func checkCast(from, to catalog.Type) error {
	f, t := from.Kind, to.Kind
	if f != t && f != catalog.String && t != catalog.String &&
		(!f.IsNumeric() || !t.IsNumeric()) && (!hasDate(f) || !hasDate(t)) {
		return fmt.Errorf("the file has %s, which cannot be read as %s; change the schema", from, to)
	}
	for i := 0; f == t && i < len(to.Fields); i++ {
		j := sourcePart(from, to, i)
		if j < 0 {
			return fmt.Errorf("the file's %s has no field %q", from, to.Fields[i].Name)
		}
		if err := checkCast(from.Fields[j].Type, to.Fields[i].Type); err != nil {
			return err
		}
	}
	return nil
}

// cast returns v as a type that checkCast allows. A value that would change is a fault.
func cast(v *abi.Vector, to catalog.Type) (*abi.Vector, faults) {
	var put func(out *abi.Vector, i int) error
	switch f, t := v.Type.Kind, to.Kind; {
	case f == t && f.IsNested():
		return castParts(v, to)
	case v.Type.Equal(to), f == catalog.String && t == catalog.Bytes:
		return relabel(v, to), nil
	case f == catalog.Bytes:
		return checkText(v)
	case f == catalog.String:
		put = func(out *abi.Vector, i int) error { return text.Parse(out, v.Str(i)) }
	case t == catalog.String:
		put = func(out *abi.Vector, i int) error {
			out.Data = text.Append(out.Data, v, i)
			out.End()
			return nil
		}
	case f.IsInteger() && t.IsInteger():
		return scaleInts(v, to, 1)
	case f.IsInteger():
		put = func(out *abi.Vector, i int) error { return appendExactNumber(out, catalog.NewDec(v.Int(i), 0)) }
	case f == catalog.Decimal:
		put = func(out *abi.Vector, i int) error { return appendExactNumber(out, v.Dec(i)) }
	case isFloat(f):
		put = func(out *abi.Vector, i int) error { return appendExactFloat(out, v.Float(i), 8*abi.Width(f)) }
	default:
		put = func(out *abi.Vector, i int) error { return appendExactTime(out, v.Time(i)) }
	}
	return mapValues(v, to, put)
}

func castParts(v *abi.Vector, to catalog.Type) (*abi.Vector, faults) {
	out := relabel(v, to)
	out.Children = nil
	var bad faults
	for i, f := range to.Fields {
		j := i
		if i >= len(v.Type.Fields) || v.Type.Fields[i].Name != f.Name {
			j = sourcePart(v.Type, to, i)
		}
		child, childBad := cast(v.Children[j], f.Type)
		out.Children = append(out.Children, child)
		bad.lift(v, childBad)
	}
	return out, bad
}

func inexact(t catalog.Type) error {
	return fmt.Errorf("the value would lose digits as %s; declare a type that holds it", t)
}

// shortest returns the shortest decimal that stands for a float of the given bits.
func shortest(f float64, bits int) (catalog.Dec, error) {
	if f == math.Trunc(f) { // whole numbers mean themselves, also beyond 2^53
		return catalog.ParseDec(strconv.FormatFloat(f, 'f', 0, 64))
	}
	return catalog.ParseDec(strconv.FormatFloat(f, 'e', -1, bits))
}

func appendExactNumber(out *abi.Vector, d catalog.Dec) error {
	t := out.Type
	if isFloat(t.Kind) {
		bits := 8 * abi.Width(t.Kind)
		f, _ := strconv.ParseFloat(d.String(), bits) // 38 digits are in range
		if back, err := shortest(f, bits); err != nil || back.Cmp(d) != 0 {
			return inexact(t)
		}
		out.AppendFloat(f)
		return nil
	}
	d, exact, err := d.Rescale(t.Scale)
	switch {
	case err != nil || t.Kind == catalog.Decimal && !d.Fits(t.Precision):
		return outOfRange(t)
	case !exact:
		return inexact(t)
	case t.Kind == catalog.Decimal:
		out.AppendDec(d)
		return nil
	}
	n := int64(d.Lo)
	if least, greatest := abi.IntRange(t); d.Hi != n>>63 || n < least || n > greatest {
		return outOfRange(t)
	}
	out.AppendInt(n)
	return nil
}

func appendExactFloat(out *abi.Vector, f float64, bits int) error {
	switch narrow := float64(float32(f)); out.Type.Kind {
	case catalog.Double:
	case catalog.Float:
		// 0.1 is still 0.1 as a FLOAT, though its bits differ.
		if narrow != f && strconv.FormatFloat(narrow, 'e', -1, 32) != strconv.FormatFloat(f, 'e', -1, 64) {
			return inexact(out.Type)
		}
	default:
		d, err := shortest(f, bits)
		if err != nil {
			return outOfRange(out.Type)
		}
		return appendExactNumber(out, d)
	}
	out.AppendFloat(f)
	return nil
}

// appendExactTime appends a time in UTC.
func appendExactTime(out *abi.Vector, t time.Time) error {
	switch err := out.AppendTime(t); {
	case err != nil || out.Time(out.Len-1).Equal(t):
		return err
	case out.Type.Kind == catalog.Date:
		return fmt.Errorf("the value has a time of day; declare the column as %s", catalog.Timestamp)
	}
	return fmt.Errorf("the value has nanoseconds; declare the column as %s(9)", out.Type.Kind)
}
