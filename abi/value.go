package abi

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
)

const (
	secondsPerDay = 86400
	// The days of 0000-01-01 and 9999-12-31.
	minDay, maxDay = -719528, 2932896
)

// Pair is one entry of a MAP value.
type Pair struct{ Key, Value any }

// IntRange returns the least and the greatest value that Vector.Int may give
// for an integer or temporal type.
func IntRange(t catalog.Type) (least, greatest int64) {
	switch {
	case t.Kind == catalog.Date:
		return minDay, maxDay
	case t.Kind == catalog.Time:
		return 0, secondsPerDay*1e9 - 1
	case t.Kind.IsTemporal() && !t.Nanos():
		return minDay * secondsPerDay * 1e6, (maxDay+1)*secondsPerDay*1e6 - 1
	}
	shift := 64 - 8*Width(t.Kind)
	return math.MinInt64 >> shift, math.MaxInt64 >> shift
}

// Time returns a DATE or a timestamp, in UTC. A TIME falls on 1970-01-01.
func (v *Vector) Time(i int) time.Time {
	switch n := v.Int(i); {
	case v.Type.Kind == catalog.Date:
		return time.Unix(n*secondsPerDay, 0).UTC()
	case v.Type.Nanos():
		return time.Unix(0, n).UTC()
	default:
		return time.UnixMicro(n).UTC()
	}
}

// AppendTime appends the part of t that the vector's temporal type holds: the
// instant for TIMESTAMP_LTZ, and otherwise what t's own clock and calendar show.
func (v *Vector) AppendTime(t time.Time) error {
	seconds, nanos := t.Unix(), int64(t.Nanosecond())
	if v.Type.Kind != catalog.TimestampLTZ {
		_, offset := t.Zone()
		seconds += int64(offset)
	}
	clock := (seconds%secondsPerDay + secondsPerDay) % secondsPerDay
	day := (seconds - clock) / secondsPerDay
	switch {
	case v.Type.Kind == catalog.Time:
		v.AppendInt(clock*1e9 + nanos)
	case day < minDay || day > maxDay:
		return fmt.Errorf("the year %d is out of range for %s", t.Year(), v.Type)
	case v.Type.Kind == catalog.Date:
		v.AppendInt(day)
	case !v.Type.Nanos():
		v.AppendInt(seconds*1e6 + nanos/1e3)
	case time.Unix(0, seconds*1e9+nanos).Unix() != seconds:
		return fmt.Errorf("the year %d is out of range for %s, which holds 1678 to 2261", t.Year(), v.Type)
	default:
		v.AppendInt(seconds*1e9 + nanos)
	}
	return nil
}

// Value returns a copy of value i as nil, bool, int64, float64, catalog.Dec,
// string, []byte, time.Time, a time.Duration for TIME, an []any for ARRAY, a
// []Pair for MAP, or a Map for STRUCT. An opaque value is its text.
func (v *Vector) Value(i int) any {
	if v.IsNull(i) {
		return nil
	}
	if text, ok := v.OpaqueAt(i); ok {
		return text
	}
	switch v.Type.Kind {
	case catalog.Boolean:
		return v.Bool(i)
	case catalog.Float, catalog.Double:
		return v.Float(i)
	case catalog.Decimal:
		return v.Dec(i)
	case catalog.String:
		return strings.Clone(v.Str(i))
	case catalog.Bytes:
		return append([]byte{}, v.Bytes(i)...)
	case catalog.Time:
		return time.Duration(v.Int(i))
	case catalog.Date, catalog.Timestamp, catalog.TimestampLTZ:
		return v.Time(i)
	case catalog.Array:
		start, end := v.Range(i)
		items := make([]any, end-start)
		for j := range items {
			items[j] = v.Children[0].Value(start + j)
		}
		return items
	case catalog.Map:
		start, end := v.Range(i)
		pairs := make([]Pair, end-start)
		for j := range pairs {
			pairs[j] = Pair{v.Children[0].Value(start + j), v.Children[1].Value(start + j)}
		}
		return pairs
	case catalog.Struct:
		fields := make(Map, len(v.Children))
		for j, c := range v.Children {
			fields[j] = Entry{v.Type.Fields[j].Name, c.Value(i)}
		}
		return fields
	}
	return v.Int(i)
}

// AppendValue appends a value of the sort that Value returns. It also takes an
// int, any integer for a number, a []string for an ARRAY, a Map for a MAP, and
// an []any for a STRUCT. A decimal is rounded to the vector's scale. A value out
// of range is an error, after which the vector is as it was.
func (v *Vector) AppendValue(value any) error {
	err := v.appendValue(value)
	if err != nil {
		v.Truncate(v.Len)
	}
	return err
}

func (v *Vector) appendValue(value any) error {
	k := v.Type.Kind
	switch x := value.(type) {
	case nil:
		v.AppendNull()
		return nil
	case int:
		return v.appendValue(int64(x))
	case int64:
		if k.IsNumeric() {
			return v.appendInteger(x)
		}
	case bool:
		if k == catalog.Boolean {
			v.AppendBool(x)
			return nil
		}
	case float64:
		if k == catalog.Float || k == catalog.Double {
			return v.appendFloat(x)
		}
	case catalog.Dec:
		if k == catalog.Decimal {
			return v.appendRounded(x)
		}
	case string:
		if k == catalog.String || k == catalog.Bytes {
			v.AppendString(x)
			return nil
		}
	case []byte:
		if k == catalog.Bytes {
			v.AppendBytes(x)
			return nil
		}
	case time.Time:
		if k.IsTemporal() {
			return v.AppendTime(x)
		}
	case time.Duration:
		if k == catalog.Time {
			return v.appendInteger(int64(x))
		}
	case []string:
		return v.appendValue(plainList(x))
	case []any:
		if k == catalog.Array || k == catalog.Struct && len(x) == len(v.Children) {
			return v.appendItems(x)
		}
	case []Pair:
		if k == catalog.Map {
			return v.appendPairs(x)
		}
	case Map:
		if k == catalog.Map || k == catalog.Struct {
			return v.appendNamed(x)
		}
	}
	return fmt.Errorf("%s cannot hold this %T", v.Type, value)
}

func (v *Vector) appendInteger(n int64) error {
	switch v.Type.Kind {
	case catalog.Float, catalog.Double:
		v.AppendFloat(float64(n))
	case catalog.Decimal:
		return v.appendRounded(catalog.NewDec(n, 0))
	default:
		if least, greatest := IntRange(v.Type); n < least || n > greatest {
			return fmt.Errorf("%d is out of range for %s", n, v.Type)
		}
		v.AppendInt(n)
	}
	return nil
}

func (v *Vector) appendFloat(f float64) error {
	if v.Type.Kind == catalog.Float && math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
		return fmt.Errorf("%g is out of range for %s", f, v.Type)
	}
	v.AppendFloat(f)
	return nil
}

func (v *Vector) appendRounded(d catalog.Dec) error {
	fitted, _, err := d.Rescale(v.Type.Scale)
	if err != nil || !fitted.Fits(v.Type.Precision) {
		return fmt.Errorf("%w: %s does not fit %s", catalog.ErrOverflow, d, v.Type)
	}
	v.AppendDec(fitted)
	return nil
}

// appendItems deals items out to the children in turn, which suits all three nested kinds.
func (v *Vector) appendItems(items []any) error {
	for i, item := range items {
		if err := v.Children[i%len(v.Children)].appendValue(item); err != nil {
			return err
		}
	}
	v.End()
	return nil
}

func (v *Vector) appendPairs(pairs []Pair) error {
	items := make([]any, 0, 2*len(pairs))
	for _, p := range pairs {
		if p.Key == nil {
			return errors.New("a map's key cannot be NULL")
		}
		items = append(items, p.Key, p.Value)
	}
	return v.appendItems(items)
}

func (v *Vector) appendNamed(m Map) error {
	var items []any
	if v.Type.Kind == catalog.Map {
		for _, e := range m {
			items = append(items, e.Key, e.Value)
		}
		return v.appendItems(items)
	}
	items = make([]any, len(v.Children))
	for i, e := range m {
		// Value gives the fields in order, and then there is no search.
		if i >= len(items) || v.Type.Fields[i].Name != e.Key {
			i = slices.IndexFunc(v.Type.Fields, func(f catalog.Field) bool { return f.Name == e.Key })
		}
		if i < 0 {
			return fmt.Errorf("%s has no field %q", v.Type, e.Key)
		}
		items[i] = e.Value
	}
	return v.appendItems(items)
}
