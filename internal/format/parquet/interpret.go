package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

var errNotUTF8 = errors.New("the text is not valid UTF-8; declare the column as BYTES to keep it")

// mapValues returns a vector of type t that has what put appends for each of
// v's values that is not NULL.
func mapValues(v *abi.Vector, t catalog.Type, put func(out *abi.Vector, i int) error) (*abi.Vector, faults) {
	out := abi.NewVector(t, v.Len)
	var bad faults
	for i := range v.Len {
		if v.IsNull(i) {
			out.AppendNull()
		} else if opaque, ok := v.OpaqueAt(i); ok && t.Kind == catalog.String {
			out.AppendString(opaque)
		} else if ok {
			out.AppendOpaque(opaque)
		} else if err := put(out, i); err != nil {
			bad.add(i, err)
			out.Truncate(i)
			out.AppendNull()
		}
	}
	return out, bad
}

// relabel returns v's values as another type of the same layout.
func relabel(v *abi.Vector, t catalog.Type) *abi.Vector {
	out := *v
	out.Type = t
	return &out
}

// interpret gives a leaf's physical values their meaning. want matters where
// the leaf's usual type would refuse values that the wanted one holds.
func interpret(v *abi.Vector, n *node, want catalog.Type) (*abi.Vector, faults) {
	t := n.typ
	if n.leaf.PhysicalType() == pq.Types.Int96 {
		if want.Nanos() && want.Kind != catalog.Time {
			t.Precision = 9
		}
		return mapValues(v, t, func(out *abi.Vector, i int) error {
			rebased, err := n.calendar.rebase(int96Time(v.Bytes(i)))
			if err != nil {
				return err
			}
			return appendExactTime(out, rebased)
		})
	}
	if n.durationDigits != nil && want.Kind.IsNumeric() {
		return v, nil
	} else if n.durationDigits != nil {
		return spellDurations(v, *n.durationDigits)
	}
	switch l := n.leaf.LogicalType().(type) {
	case schema.NullLogicalType:
		return mapValues(v, t, func(out *abi.Vector, _ int) error { out.AppendNull(); return nil })
	case schema.StringLogicalType, schema.EnumLogicalType, schema.JSONLogicalType:
		if want.Kind == catalog.Bytes {
			return v, nil
		}
		return checkText(v)
	case schema.UUIDLogicalType:
		return mapText(v, func(b, id []byte) []byte {
			return fmt.Appendf(b, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
		})
	case schema.IntervalLogicalType:
		return mapText(v, appendInterval)
	case schema.Float16LogicalType:
		return mapValues(v, t, func(out *abi.Vector, i int) error {
			out.AppendFloat(float16(binary.LittleEndian.Uint16(v.Bytes(i))))
			return nil
		})
	case schema.DecimalLogicalType:
		if t.Kind == catalog.String {
			return mapValues(v, t, func(out *abi.Vector, i int) error {
				if len(v.Bytes(i)) > maxDigits {
					return errors.New("the value has more digits than the file's own decimal type")
				}
				out.Data = format.AppendUnscaled(out.Data, v.Bytes(i), int(l.Scale()))
				out.End()
				return nil
			})
		}
		return mapValues(v, t, func(out *abi.Vector, i int) error { return appendStoredDecimal(out, v, i) })
	case schema.IntLogicalType:
		if !l.IsSigned() {
			mask := uint64(math.MaxUint64) >> (64 - 8*abi.Width(v.Type.Kind))
			return mapValues(v, t, func(out *abi.Vector, i int) error {
				return appendExactNumber(out, catalog.Dec{Lo: uint64(v.Int(i)) & mask})
			})
		}
	case schema.TemporalLogicalType:
		factor := int64(1)
		if l.TimeUnit() == schema.TimeUnitMillis {
			factor *= 1000
		}
		if l.TimeUnit() != schema.TimeUnitNanos && t.Nanos() {
			factor *= 1000
		}
		return scaleTimes(v, n, factor)
	case schema.DateLogicalType:
		return scaleTimes(v, n, 1)
	}
	if t.Kind == v.Type.Kind {
		return v, nil
	}
	return scaleInts(v, t, 1)
}

// scaleTimes is scaleInts, unless some value is infinite or may be in another calendar.
func scaleTimes(v *abi.Vector, n *node, factor int64) (*abi.Vector, faults) {
	out, bad := scaleInts(v, n.typ, factor)
	if TakesOpaque(n.typ) && (bad != nil || n.calendar.julian) {
		return readTimes(v, n, factor)
	}
	return out, bad
}

// scaleInts returns v's integers times factor as an integer or temporal type.
func scaleInts(v *abi.Vector, t catalog.Type, factor int64) (*abi.Vector, faults) {
	least, greatest := abi.IntRange(t)
	least, greatest = least/factor, greatest/factor
	same := factor == 1 && abi.Width(t.Kind) == abi.Width(v.Type.Kind)
	for i := 0; same && i < v.Len; i++ {
		n := v.Int(i)
		same = n >= least && n <= greatest
	}
	if same {
		return relabel(v, t), nil
	}
	return mapValues(v, t, func(out *abi.Vector, i int) error {
		n := v.Int(i)
		if n < least || n > greatest {
			return outOfRange(t)
		}
		out.AppendInt(n * factor)
		return nil
	})
}

func outOfRange(t catalog.Type) error {
	switch {
	case t.Kind == catalog.Time:
		return errors.New("the value is out of range for TIME, which ends before 24:00")
	case t.Kind.IsTemporal():
		return fmt.Errorf("the value is out of range for %s, which holds the years 0 to 9999", t)
	}
	return fmt.Errorf("the value is out of range for %s; declare a wider type", t)
}

// checkText returns BYTES as a STRING.
func checkText(v *abi.Vector) (*abi.Vector, faults) {
	t := catalog.TypeOf(catalog.String)
	// If the whole is valid and no value starts inside a character, each is valid.
	valid := utf8.Valid(v.Data)
	for _, at := range v.Offsets {
		valid = valid && (int(at) == len(v.Data) || utf8.RuneStart(v.Data[at]))
	}
	if valid {
		return relabel(v, t), nil
	}
	return mapValues(v, t, func(out *abi.Vector, i int) error {
		if !utf8.Valid(v.Bytes(i)) {
			return errNotUTF8
		}
		out.AppendBytes(v.Bytes(i))
		return nil
	})
}

func mapText(v *abi.Vector, spell func(b, value []byte) []byte) (*abi.Vector, faults) {
	return mapValues(v, catalog.TypeOf(catalog.String), func(out *abi.Vector, i int) error {
		out.Data = spell(out.Data, v.Bytes(i))
		out.End()
		return nil
	})
}

// int96Time reads the nanoseconds of the day, then the Julian day.
func int96Time(b []byte) time.Time {
	const unixEpoch = 2440588
	day := int64(int32(binary.LittleEndian.Uint32(b[8:]))) - unixEpoch
	return time.Unix(day*86400, int64(binary.LittleEndian.Uint64(b))).UTC()
}

// appendInterval writes months, days and milliseconds as an ISO 8601 duration.
func appendInterval(b, value []byte) []byte {
	le := binary.LittleEndian
	seconds := catalog.NewDec(int64(le.Uint32(value[8:])), 3).String()
	return fmt.Appendf(b, "P%dM%dDT%sS", le.Uint32(value), le.Uint32(value[4:]), strings.TrimSuffix(seconds, ".000"))
}

func float16(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	var f float64
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent < 31:
		f = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		f = math.Inf(1)
	default:
		return math.NaN()
	}
	return math.Copysign(f, float64(int16(bits)))
}

// appendStoredDecimal appends an unscaled integer, or its big-endian bytes.
func appendStoredDecimal(out, v *abi.Vector, i int) error {
	var d catalog.Dec
	if v.Offsets == nil {
		d = catalog.NewDec(v.Int(i), 0)
	} else if b := v.Bytes(i); len(b) > 0 {
		d = catalog.NewDec(int64(int8(b[0])), 0)
		for _, next := range b[1:] {
			if d.Hi<<8>>8 != d.Hi {
				return tooManyDigits(out.Type)
			}
			d.Hi, d.Lo = d.Hi<<8|int64(d.Lo>>56), d.Lo<<8|uint64(next)
		}
	}
	if !d.Fits(out.Type.Precision) {
		return tooManyDigits(out.Type)
	}
	out.AppendDec(d)
	return nil
}

func tooManyDigits(t catalog.Type) error {
	return fmt.Errorf("the value has more digits than the file's own %s", t)
}
