// Package text turns values into their written forms, plain and JSON, and
// parses them back. It uses only the standard library, because guests link it.
//
// Its errors describe a value without quoting it, since rows may be private.
package text

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Append appends the text form of value i, which is not NULL. Nested values are JSON.
func Append(b []byte, v *abi.Vector, i int) []byte {
	switch v.Type.Kind {
	case catalog.String:
		return append(b, v.Str(i)...)
	case catalog.TinyInt, catalog.SmallInt, catalog.Int, catalog.BigInt:
		return appendInt(b, v.Int(i))
	case catalog.Boolean:
		return strconv.AppendBool(b, v.Bool(i))
	case catalog.Float:
		return AppendFloat(b, v.Float(i), 32)
	case catalog.Double:
		return AppendFloat(b, v.Float(i), 64)
	case catalog.Decimal:
		return v.Dec(i).Append(b)
	case catalog.Bytes:
		return base64.StdEncoding.AppendEncode(b, v.Bytes(i))
	case catalog.Date:
		return appendDate(b, v.Int(i))
	case catalog.Time:
		return appendClock(b, v.Int(i))
	case catalog.Timestamp:
		return appendTimestamp(b, v.Int(i), v.Type.Precision > 6)
	case catalog.TimestampLTZ:
		return append(appendTimestamp(b, v.Int(i), v.Type.Precision > 6), 'Z')
	}
	return AppendJSON(b, v, i)
}

// AppendFloat appends the fewest digits that read back as f in a float of
// size bits. A whole number gets ".0", so that it does not read as an integer.
func AppendFloat(b []byte, f float64, size int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e16):
		return strconv.AppendFloat(b, f, 'e', -1, size)
	case size == 64 && abs < 1e9 && abs != 0 && float64(int64(abs*1e6+0.5))/1e6 == abs:
		return appendMillionths(b, f < 0, int64(abs*1e6+0.5))
	case abs == math.Trunc(abs):
		return append(strconv.AppendFloat(b, f, 'f', -1, size), ".0"...)
	}
	return strconv.AppendFloat(b, f, 'f', -1, size)
}

// appendMillionths is the quick way for prices and the like. No two numbers of
// up to 15 digits are the same DOUBLE, so these digits are the fewest.
func appendMillionths(b []byte, negative bool, n int64) []byte {
	if negative {
		b = append(b, '-')
	}
	return appendFraction(appendInt(b, n/1e6), uint32(n%1e6)*1e3)
}

// appendInt is strconv.AppendInt, but quicker for up to 8 digits.
func appendInt(b []byte, n int64) []byte {
	if uint64(n) >= 1e8 {
		return strconv.AppendInt(b, n, 10)
	}
	// Each step halves the groups of digits, side by side in one word.
	w := uint64(n)/1e4 | uint64(n)%1e4<<32
	high := w * 10486 >> 20 & 0x7f_0000_007f
	w = high | (w-high*100)<<16
	high = w * 103 >> 10 & 0xf_000f_000f_000f
	w = high | (w-high*10)<<8
	zeros := bits.TrailingZeros64(w|1<<56) / 8
	b = binary.LittleEndian.AppendUint64(b, (w|0x3030_3030_3030_3030)>>(8*zeros))
	return b[:len(b)-zeros]
}

// AppendJSON appends value i, NULL too, as JSON. NaN and the infinities are strings.
func AppendJSON(b []byte, v *abi.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(b, "null"...)
	}
	switch v.Type.Kind {
	case catalog.String:
		return AppendQuoted(b, v.Str(i))
	case catalog.TinyInt, catalog.SmallInt, catalog.Int, catalog.BigInt:
		return appendInt(b, v.Int(i))
	case catalog.Boolean, catalog.Decimal:
		return Append(b, v, i)
	case catalog.Float, catalog.Double:
		if math.Abs(v.Float(i)) <= math.MaxFloat64 {
			return Append(b, v, i)
		}
	case catalog.Array:
		b = append(b, '[')
		for j, end := v.Range(i); j < end; j++ {
			b = append(AppendJSON(b, v.Children[0], j), ',')
		}
		return closeList(b, ']')
	case catalog.Map:
		b = append(b, '{')
		for j, end := v.Range(i); j < end; j++ {
			b = append(appendKey(b, v.Children[0], j), ':')
			b = append(AppendJSON(b, v.Children[1], j), ',')
		}
		return closeList(b, '}')
	case catalog.Struct:
		b = append(b, '{')
		for j, c := range v.Children {
			b = appendMember(b, v.Type.Fields[j].Name, c, i)
		}
		return closeList(b, '}')
	}
	return appendKey(b, v, i)
}

// AppendRowJSON appends row i as an object with every column, in table order.
func AppendRowJSON(b []byte, t *catalog.Table, columns []*abi.Vector, i int) []byte {
	b = append(b, '{')
	for j, c := range columns {
		b = appendMember(b, t.Columns[j].Name, c, i)
	}
	return closeList(b, '}')
}

// AppendColumnJSON is AppendJSON for a value that may be opaque, which is then a string.
func AppendColumnJSON(b []byte, v *abi.Vector, i int) []byte {
	if text, ok := v.OpaqueAt(i); ok {
		return AppendQuoted(b, text)
	}
	return AppendJSON(b, v, i)
}

func appendMember(b []byte, name string, v *abi.Vector, i int) []byte {
	return append(AppendColumnJSON(append(AppendQuoted(b, name), ':'), v, i), ',')
}

// closeList puts the bracket in place of the last item's comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}

// appendKey appends a scalar as a JSON string.
func appendKey(b []byte, v *abi.Vector, i int) []byte {
	if v.Type.Kind == catalog.String {
		return AppendQuoted(b, v.Str(i))
	}
	return append(Append(append(b, '"'), v, i), '"')
}

// AppendQuoted appends s, which is UTF-8, as a JSON string.
func AppendQuoted(b []byte, s string) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	start := 0
	for i := 0; i < len(s); i++ {
		c := s[i]
		escape := escapes[c]
		if escape == 0 {
			continue
		}
		b = append(append(b, s[start:i]...), '\\', escape)
		if start = i + 1; escape == 'u' {
			b = append(b, '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(b, s[start:]...), '"')
}

// escapes has the letter that follows the backslash, for each byte that needs one.
var escapes = func() (e [256]byte) {
	copy(e[:], "uuuuuuuubtnufruuuuuuuuuuuuuuuuuu")
	e['"'], e['\\'] = '"', '\\'
	return e
}()
