package database

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// ParsePostgres appends a value from PostgreSQL's text output, or leaves v as it was.
func ParsePostgres(v *abi.Vector, value []byte) error {
	switch kind := v.Type.Kind; {
	case kind == catalog.Bytes && bytes.HasPrefix(value, []byte(`\x`)):
		data, err := hex.AppendDecode(v.Data, value[2:])
		if err != nil {
			return errors.New("the value is not a bytea")
		}
		v.Data = data
		v.End()
		return nil
	case kind == catalog.Array && bytes.HasSuffix(value, []byte("}")):
		rest, err := parseArray(v, value)
		if err == nil && len(rest) > 0 {
			v.Len, err = v.Len-1, errArray
		}
		if err != nil {
			v.Truncate(v.Len)
		}
		return err
	case kind.IsTemporal() && bytes.HasSuffix(value, []byte(" BC")):
		if !bytes.HasPrefix(value, []byte("0001-")) {
			return fmt.Errorf("the year is out of range for %s; declare STRING", v.Type)
		}
		value = append([]byte("0000"), value[4:len(value)-3]...) // 1 BC is ISO's year 0
	}
	return parsePlain(v, value)
}

// KeepPostgres appends a value that PostgreSQL gave for a column of v's own
// type. One that the type cannot hold, such as "infinity", is kept as opaque.
func KeepPostgres(v *abi.Vector, value []byte) error {
	err := ParsePostgres(v, value)
	if err == nil || !mayBeOpaque(v.Type.Kind) || !utf8.Valid(value) {
		return err
	}
	v.AppendOpaque(string(value))
	return nil
}

// mayBeOpaque reports whether PostgreSQL's types of a kind have values that ours lack.
func mayBeOpaque(k catalog.Kind) bool {
	return k.IsTemporal() || k == catalog.Decimal || k == catalog.Array
}

// FormatPostgres returns a value that is not NULL as PostgreSQL's text input.
func FormatPostgres(v *abi.Vector, i int) string {
	if _, opaque := v.OpaqueAt(i); !opaque && v.Type.Kind == catalog.Array {
		return string(appendArray(nil, v, i))
	}
	return string(appendPostgres(nil, v, i))
}

var errArray = errors.New("the array has other dimensions than its type, or does not start at 1; declare ARRAY<ARRAY<...>> or STRING")

func parseArray(v *abi.Vector, s []byte) (rest []byte, err error) {
	if len(s) < 2 || s[0] != '{' {
		return nil, errArray
	}
	if s[1] == '}' {
		v.End()
		return s[2:], nil
	}
	child := v.Children[0]
	var item []byte
	for s[0] != '}' {
		switch s = s[1:]; {
		case len(s) == 0, s[0] == '{' && child.Type.Kind != catalog.Array:
			return nil, errArray
		case s[0] == '{':
			s, err = parseArray(child, s)
		case s[0] == '"':
			i := 1
			for item = item[:0]; i < len(s)-1 && s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
				item = append(item, s[i])
			}
			s, err = s[min(i+1, len(s)):], ParsePostgres(child, item)
		default:
			end := max(bytes.IndexAny(s, ",}"), 0)
			if string(s[:end]) == "NULL" {
				child.AppendNull()
			} else {
				err = ParsePostgres(child, s[:end])
			}
			s = s[end:]
		}
		if err != nil {
			return nil, err
		}
		if len(s) == 0 || s[0] != ',' && s[0] != '}' {
			return nil, errArray
		}
	}
	v.End()
	return s[1:], nil
}

// appendPostgres appends a value that is not NULL as PostgreSQL's text input.
func appendPostgres(b []byte, v *abi.Vector, i int) []byte {
	if sourceText, ok := v.OpaqueAt(i); ok {
		return append(b, sourceText...)
	}
	switch v.Type.Kind {
	case catalog.Bytes:
		return hex.AppendEncode(append(b, `\x`...), v.Bytes(i))
	case catalog.Date, catalog.Timestamp, catalog.TimestampLTZ:
		start := len(b)
		if b = text.Append(b, v, i); string(b[start:start+4]) == "0000" {
			b[start+3] = '1'
			b = append(b, " BC"...)
		}
		return b
	case catalog.Array:
		if !v.Children[0].Type.Kind.IsNested() {
			return appendArray(b, v, i)
		}
	}
	return text.Append(b, v, i)
}

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendArray(b []byte, v *abi.Vector, i int) []byte {
	b = append(b, '{')
	start, end := v.Range(i)
	for j, child := start, v.Children[0]; j < end; j++ {
		if j > start {
			b = append(b, ',')
		}
		switch {
		case child.IsNull(j):
			b = append(b, "NULL"...)
		case child.Type.Kind.IsNumeric():
			b = text.Append(b, child, j)
		default:
			b = append(append(append(b, '"'), arrayEscaper.Replace(string(appendPostgres(nil, child, j)))...), '"')
		}
	}
	return append(b, '}')
}

// AppendCopy appends value i as a field of COPY's text format, for a column of the given kind.
func AppendCopy(b []byte, v *abi.Vector, i int, column catalog.Kind) []byte {
	if sourceText, ok := v.OpaqueAt(i); ok {
		return appendEscaped(b, []byte(sourceText))
	}
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return append(b, `\N`...)
	case kind == catalog.String:
		return appendEscaped(b, v.Bytes(i))
	case kind == catalog.Bytes:
		return appendPostgres(append(b, '\\'), v, i)
	case kind == catalog.Array && column == catalog.Array:
		return appendEscaped(b, appendArray(nil, v, i))
	case kind.IsNested():
		return appendEscaped(b, text.AppendJSON(nil, v, i))
	case kind >= catalog.Date && column != catalog.String:
		return appendPostgres(b, v, i)
	}
	return text.Append(b, v, i)
}

var (
	copyEscapes   = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}
	copyUnescapes = [256]byte{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
)

func appendEscaped(b, value []byte) []byte {
	start := 0
	for i, c := range value {
		if escape := copyEscapes[c]; escape != 0 {
			b, start = append(append(b, value[start:i]...), '\\', escape), i+1
		}
	}
	return append(b, value[start:]...)
}

func appendUnescaped(b, field []byte) []byte {
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == '\\' && i+1 < len(field) {
			i++
			if c = copyUnescapes[field[i]]; c == 0 {
				c = field[i]
			}
		}
		b = append(b, c)
	}
	return b
}
