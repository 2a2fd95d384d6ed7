package fake

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// maxRowBytes caps a generated row, since sizes multiply in nested types.
const maxRowBytes = 64 << 20

// prefix returns how the names of a kind's options begin.
func prefix(k catalog.Kind) string {
	if k == catalog.TimestampLTZ {
		k = catalog.Timestamp
	}
	return strings.ToLower(k.String())
}

func valueOptions() []abi.Option {
	options := []abi.Option{
		{Name: "string.length", Type: abi.IntOption, Help: "Letters in a STRING; default 5"},
		{Name: "bytes.length", Type: abi.IntOption, Help: "Bytes in a BYTES; default 5"},
		{Name: "array.size", Type: abi.IntOption, Help: "Items in an ARRAY; default 5"},
		{Name: "map.size", Type: abi.IntOption, Help: "Entries in a MAP; default 5"},
	}
	for k := catalog.Boolean; k <= catalog.Timestamp; k++ {
		p := prefix(k)
		options = append(options, abi.Option{Name: p + ".template", Type: abi.AnyOption, Help: "A list to pick each " + k.String() + " from"})
		bound := abi.IntOption
		if !k.IsInteger() {
			bound = abi.FloatOption
		}
		if k.IsNumeric() && k != catalog.Decimal {
			options = append(options,
				abi.Option{Name: p + ".min", Type: bound, Help: "The least " + k.String() + "; default 0"},
				abi.Option{Name: p + ".max", Type: bound, Help: "The greatest " + k.String() + "; default the type's own"})
		}
		if k.IsNumeric() && k != catalog.Decimal || k == catalog.String {
			options = append(options, abi.Option{Name: p + ".fake.mode", Type: abi.StringOption, Choices: []string{"range", "template"},
				Help: "Accepted for SeaTunnel's jobs; a template is used whatever it says"})
		}
	}
	return options
}

// domain is the values that may be made for a type.
type domain struct {
	// size is how many there are, or at least this many.
	size uint64
	// put appends value n, which is below size. Two n never give the same value.
	// What n does not settle, such as the end of a long string, comes from r.
	put func(v *abi.Vector, n uint64, r *rand.Rand)
	// bytes is about what a value takes.
	bytes int64
}

func (d domain) putAny(v *abi.Vector, r *rand.Rand) { d.put(v, r.Uint64N(d.size), r) }

func newDomain(t catalog.Type, options abi.Map) (domain, error) {
	name := prefix(t.Kind)
	if list := options.Get(name + ".template"); list != nil {
		d, err := templateDomain(t, list)
		if err != nil {
			return d, fmt.Errorf("option %q: %w", name+".template", err)
		}
		return d, nil
	}
	switch k := t.Kind; {
	case k == catalog.Boolean:
		return domain{2, func(v *abi.Vector, n uint64, _ *rand.Rand) { v.AppendBool(n == 1) }, 1}, nil
	case k.IsInteger():
		least, greatest := abi.IntRange(t)
		low, high, err := bounds(options, name, abi.Map.Int, least, greatest)
		return intDomain(low, max(uint64(high-low), uint64(high-low)+1), 1), err
	case k == catalog.Float || k == catalog.Double:
		return floatDomain(k, options)
	case k == catalog.Decimal:
		return decimalDomain(t.Precision), nil
	case k.IsTemporal():
		return timeDomain(t), nil
	case k.IsNested():
		return nestedDomain(t, options)
	}
	length, err := count(options, name+".length", maxRowBytes)
	return textDomain(t.Kind, length), err
}

func templateDomain(t catalog.Type, list any) (domain, error) {
	items, ok := list.([]any)
	if !ok {
		items = []any{list}
	}
	values, seen := abi.NewVector(t, len(items)), map[string]bool{}
	for i, item := range items {
		if item == nil {
			return domain{}, fmt.Errorf("item %d is null", i+1)
		} else if err := appendTree(values, item); err != nil {
			return domain{}, fmt.Errorf("item %d: %w", i+1, err)
		}
		key := string(values.AppendKey(nil, values.Len-1))
		if seen[key] {
			values.Truncate(values.Len - 1)
		}
		seen[key] = true
	}
	if values.Len == 0 {
		return domain{}, fmt.Errorf("the list is empty; give at least one %s", t)
	}
	put := func(v *abi.Vector, n uint64, _ *rand.Rand) { v.AppendRange(values, int(n), int(n)+1) }
	return domain{uint64(values.Len), put, int64(values.Size(0, values.Len) / values.Len)}, nil
}

// bounds reads a type's min and max options.
func bounds[T int64 | float64](options abi.Map, name string, get func(abi.Map, string) T, least, greatest T) (low, high T, err error) {
	if low, high = get(options, name+".min"), greatest; options.Get(name+".max") != nil {
		high = get(options, name+".max")
	}
	if least <= low && low <= high && high <= greatest {
		return low, high, nil
	}
	return 0, 0, fmt.Errorf("options %s.min (%v) and %[1]s.max (%[3]v) must be in order, and from %v to %v", name, low, high, least, greatest)
}

func intDomain(low int64, size uint64, step int64) domain {
	return domain{size, func(v *abi.Vector, n uint64, _ *rand.Rand) { v.AppendInt(low + int64(n)*step) }, 8}
}

// timeDomain gives whole seconds, in years that do not depend on the clock.
func timeDomain(t catalog.Type) domain {
	const day = 24 * 60 * 60
	from, to := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	switch {
	case t.Kind == catalog.Date:
		return intDomain(from/day, uint64(to-from)/day, 1)
	case t.Kind == catalog.Time:
		return intDomain(0, day, 1e9)
	case t.Nanos():
		return intDomain(from*1e9, uint64(to-from), 1e9)
	}
	return intDomain(from*1e6, uint64(to-from), 1e6)
}

// floatDomain gives evenly spaced values, far enough apart that rounding keeps them distinct.
func floatDomain(k catalog.Kind, options abi.Map) (domain, error) {
	greatest, epsilon, tiny := math.MaxFloat64, 0x1p-50, 4*math.SmallestNonzeroFloat64
	if k == catalog.Float {
		greatest, epsilon, tiny = math.MaxFloat32, 0x1p-22, 4*math.SmallestNonzeroFloat32
	}
	low, high, err := bounds(options, prefix(k), abi.Map.Float, -greatest, greatest)
	step := max(math.Abs(low)*epsilon, math.Abs(high)*epsilon, tiny)
	first := low / step // counting in steps cannot overflow
	put := func(v *abi.Vector, n uint64, _ *rand.Rand) {
		v.AppendFloat(min(max((first+float64(n))*step, low), high))
	}
	return domain{uint64(high/step-first) + 1, put, 8}, err
}

func decimalDomain(precision int) domain {
	size := uint64(1)
	for range min(precision, 18) {
		size *= 10
	}
	return domain{size, func(v *abi.Vector, n uint64, _ *rand.Rand) { v.AppendDec(catalog.NewDec(int64(n), 0)) }, 16}
}

func textDomain(k catalog.Kind, length int64) domain {
	base := uint64(len(letters))
	if k == catalog.Bytes {
		base = 256
	}
	size, settled := uint64(1), int64(0)
	for ; settled < length && size <= math.MaxUint64/base; settled++ {
		size *= base
	}
	return domain{size, func(v *abi.Vector, n uint64, r *rand.Rand) {
		for i := range length {
			if i >= settled {
				n = r.Uint64()
			}
			c := byte(n % base)
			if n /= base; k == catalog.String {
				c = letters[c]
			}
			v.Data = append(v.Data, c)
		}
		v.End()
	}, length + 4}
}

// nestedDomain makes values differ by their first item.
func nestedDomain(t catalog.Type, options abi.Map) (d domain, err error) {
	items := int64(1)
	if t.Kind != catalog.Struct {
		if items, err = count(options, prefix(t.Kind)+".size", maxRowBytes); err != nil {
			return d, err
		}
	}
	parts := make([]domain, len(t.Fields))
	for i, f := range t.Fields {
		if parts[i], err = newDomain(f.Type, options); err != nil {
			return d, err
		}
		d.bytes += parts[i].bytes
	}
	if t.Kind == catalog.Map {
		items = int64(min(uint64(items), parts[0].size))
	}
	if d.size, d.bytes = 1, min(d.bytes*items+4, maxRowBytes+1); items > 0 && len(parts) > 0 {
		d.size = parts[0].size
	}
	d.put = func(v *abi.Vector, n uint64, r *rand.Rand) {
		var keys shuffle
		if t.Kind == catalog.Map {
			keys = newShuffle(d.size, r)
			keys.start = n
		}
		for item := range uint64(items) {
			for i, part := range parts {
				switch {
				case i == 0 && t.Kind == catalog.Map:
					part.put(v.Children[i], keys.at(item), r)
				case i == 0 && item == 0:
					part.put(v.Children[i], n, r)
				default:
					part.putAny(v.Children[i], r)
				}
			}
		}
		v.End()
	}
	return d, nil
}
