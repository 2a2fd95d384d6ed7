// Package text turns values into their written forms, plain and JSON, and
// parses them back. It uses only the standard library, because guests link it.
//
// Its errors describe a value without quoting it, since rows may be private.
package text

import (
	"encoding/base64"
	"math"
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
		return strconv.AppendInt(b, v.Int(i), 10)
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

// AppendFloat appends the fewest digits that read back as f in a float of that
// many bits. A whole number gets ".0", so that it does not read as an integer.
func AppendFloat(b []byte, f float64, bits int) []byte {
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case abs != 0 && (abs < 1e-6 || abs >= 1e16):
		return strconv.AppendFloat(b, f, 'e', -1, bits)
	case abs == math.Trunc(abs):
		return append(strconv.AppendFloat(b, f, 'f', -1, bits), ".0"...)
	}
	return strconv.AppendFloat(b, f, 'f', -1, bits)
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
		return strconv.AppendInt(b, v.Int(i), 10)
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

func appendMember(b []byte, name string, v *abi.Vector, i int) []byte {
	return append(AppendJSON(append(AppendQuoted(b, name), ':'), v, i), ',')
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
