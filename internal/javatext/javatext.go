// Package javatext writes values as Java's toString does, which is the text
// that SeaTunnel's transforms see when they take a value for a string.
package javatext

import (
	"bytes"
	"math"
	"strconv"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Append appends the text form of value i, which is not NULL. BYTES and nested
// values, for which Java has no useful text, are base64 and JSON.
func Append(b []byte, v *abi.Vector, i int) []byte {
	switch k := v.Type.Kind; k {
	case catalog.Float, catalog.Double:
		return appendFloat(b, v.Float(i), 8*abi.Width(k))
	case catalog.Time:
		return appendClock(b, v.Time(i))
	case catalog.Timestamp, catalog.TimestampLTZ:
		t := v.Time(i)
		year, month, day := t.Date()
		b = appendDigits(append(appendDigits(append(appendDigits(b, year, 4), '-'), int(month), 2), '-'), day, 2)
		if b = appendClock(append(b, 'T'), t); k == catalog.TimestampLTZ {
			b = append(b, 'Z')
		}
		return b
	}
	return text.Append(b, v, i)
}

// appendClock leaves out seconds that are zero, and gives a fraction 3, 6 or 9 digits.
func appendClock(b []byte, t time.Time) []byte {
	hour, minute, second := t.Clock()
	b = appendDigits(append(appendDigits(b, hour, 2), ':'), minute, 2)
	fraction, digits := t.Nanosecond(), 9
	if second > 0 || fraction > 0 {
		b = appendDigits(append(b, ':'), second, 2)
	}
	if fraction == 0 {
		return b
	}
	for fraction%1000 == 0 {
		fraction, digits = fraction/1000, digits-3
	}
	return appendDigits(append(b, '.'), fraction, digits)
}

func appendDigits(b []byte, n, digits int) []byte {
	b = append(b, "000000000"[:digits]...)
	for at := len(b) - 1; n > 0; at-- {
		b[at], n = '0'+byte(n%10), n/10
	}
	return b
}

func appendFloat(b []byte, f float64, bits int) []byte {
	start := len(b)
	switch abs := math.Abs(f); {
	case math.IsNaN(f):
		return append(b, "NaN"...)
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case abs == 0 || abs >= 1e-3 && abs < 1e7:
		if b = strconv.AppendFloat(b, f, 'f', -1, bits); bytes.IndexByte(b[start:], '.') < 0 {
			b = append(b, ".0"...)
		}
		return b
	}
	// With one digit to show, Java shows the nearest two: 4.9E-324, not 5.0E-324.
	if b = strconv.AppendFloat(b, f, 'E', -1, bits); bytes.IndexByte(b[start:], '.') < 0 {
		b = strconv.AppendFloat(b[:start], f, 'E', 1, bits)
	}
	mark := bytes.LastIndexByte(b, 'E') + 1
	exponent, _ := strconv.Atoi(string(b[mark:]))
	return strconv.AppendInt(b[:mark], int64(exponent), 10)
}
