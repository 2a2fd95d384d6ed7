package database

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
	"unsafe"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

// parser appends a value that is not NULL, or leaves v as it was.
type parser func(v *abi.Vector, value []byte) error

// parsePlain reads the spellings that the databases share. Nested values are JSON.
func parsePlain(v *abi.Vector, value []byte) error {
	s := unsafe.String(unsafe.SliceData(value), len(value))
	switch kind := v.Type.Kind; kind {
	case catalog.Bytes:
		v.AppendBytes(value)
		return nil
	case catalog.Array, catalog.Map, catalog.Struct:
		return parseJSON(v, value)
	case catalog.Decimal:
		if parseShortDecimal(v, s) {
			return nil
		}
	case catalog.Timestamp, catalog.TimestampLTZ:
		if parseUTC(v, s) {
			return nil
		}
	}
	err := text.Parse(v, s)
	if err != nil && !strings.Contains(err.Error(), "declare") && v.Type.Kind != catalog.String {
		return fmt.Errorf("%w; declare STRING to read it as it is", err)
	}
	return err
}

// parseShortDecimal is the quick way for up to 18 digits at the vector's own scale.
func parseShortDecimal(v *abi.Vector, s string) bool {
	s, negative := strings.CutPrefix(s, "-")
	point := len(s) - 1 - v.Type.Scale
	if len(s) > 18 || point < 1 || s[point] != '.' || len(s)-1 > v.Type.Precision {
		return false
	}
	var n int64
	for i := range len(s) {
		if digit := s[i] - '0'; digit < 10 {
			n = n*10 + int64(digit)
		} else if i != point {
			return false
		}
	}
	if negative {
		n = -n
	}
	v.AppendDec(catalog.NewDec(n, v.Type.Scale))
	return true
}

// parseUTC is the quick way for 2024-02-29 10:00:00.123456+00, with or without its last two parts.
func parseUTC(v *abi.Vector, s string) bool {
	const whole = len("2024-02-29 10:00:00")
	if v.Type.Kind == catalog.TimestampLTZ {
		s = strings.TrimSuffix(s, "+00")
	}
	if len(s) < whole || len(s) > whole+7 || len(s) > whole && s[whole] != '.' || v.Type.Nanos() {
		return false
	}
	n, ok := text.ParseSeconds(s[:whole])
	for i := whole + 1; i < whole+7; i++ {
		if n *= 10; i < len(s) {
			ok = ok && s[i]-'0' < 10
			n += int64(s[i] - '0')
		}
	}
	if ok {
		v.AppendInt(n)
	}
	return ok
}

// jsonPlans has a *json.Plan for each nested type that has been read.
var jsonPlans sync.Map

func parseJSON(v *abi.Vector, value []byte) error {
	if !utf8.Valid(value) {
		return text.ErrNotUTF8
	}
	name := v.Type.Expanded()
	plan, ok := jsonPlans.Load(name)
	if !ok {
		plan = json.NewPlan(v.Type, json.Options{Unknown: func(key string, _ bool) error {
			return fmt.Errorf("%s has no field %q", name, key)
		}})
		jsonPlans.Store(name, plan)
	}
	length := v.Len
	err := plan.(*json.Plan).NewDecoder().Value(v, bytes.TrimSpace(value))
	if err != nil {
		v.Truncate(length)
	}
	return err
}

// bindPlain gives the arguments that MySQL and SQLite share.
func bindPlain(v *abi.Vector, i int) any {
	switch kind := v.Type.Kind; {
	case kind == catalog.String:
		return v.Str(i)
	case kind == catalog.Timestamp || kind == catalog.TimestampLTZ:
		b := text.Append(make([]byte, 0, 32), v, i)
		b[len("2024-02-29")] = ' '
		return string(bytes.TrimSuffix(b, []byte("Z")))
	case kind == catalog.Decimal || kind >= catalog.Date:
		return string(text.Append(nil, v, i))
	}
	return v.Value(i)
}
