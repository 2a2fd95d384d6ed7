package kafka

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

// minInside is the length from which a value counts as revealed by a longer text that holds it, as
// user:ann@example.com does. A shorter one would be found there by chance.
const minInside = 5

// mask finds the keys and headers that hold a value which the transforms have changed or dropped.
type mask struct {
	// in has the rows as they were read, and out as the sink gets them.
	in      changelog.Part
	out     *changelog.Batch
	outputs *catalog.Table
	// untouched says of each of in's columns whether it reaches the sink as it is.
	untouched []bool

	scalars      []json.Member
	value, other []byte
}

// reveals returns the name of a hidden column whose value a key or a header holds, or "".
func (m *mask) reveals(part []byte, row int) string {
	if len(part) == 0 {
		return ""
	}
	m.scalars = appendScalars(m.scalars[:0], "", format.View(part))
	in, position := m.in.Batch, m.out.Position(row)
	first, _ := slices.BinarySearch(in.Positions, position)
	for from := first; from < in.Len && in.Positions[from] == position; from++ {
		for c, column := range m.in.Table.Columns {
			if !m.untouched[c] && m.holds(column.Name, in.Columns[c], from) && !m.unchanged(c, from, row) {
				return column.Name
			}
		}
	}
	return ""
}

// appendScalars adds the strings and numbers of a text if it is JSON, each with the name of its field; and else the text itself.
func appendScalars(scalars []json.Member, name, value string) []json.Member {
	if !utf8.ValidString(value) || !strings.ContainsAny(value, `{["`) {
		return append(scalars, json.Member{Key: name, Value: value})
	}
	w := json.Walk(value)
	token, err := w.Raw()
	if err != nil || w.Finish() != nil {
		return append(scalars, json.Member{Key: name, Value: value})
	}
	w = json.Walk(token)
	inner := func(name string) error {
		value, err := w.Raw()
		scalars = appendScalars(scalars, name, value)
		return err
	}
	switch token[0] { // the walker has checked the token, so the walks cannot fail
	case '"':
		return append(scalars, json.Member{Key: name, Value: json.Unquote(token)})
	case '[':
		_ = w.Array(func() error { return inner(name) })
	default:
		_ = w.Object(func(key string) error {
			if key == "schema" && name == "" && w.Peek() == '{' { // Kafka Connect's, which holds no values
				_, err := w.Raw()
				return err
			}
			return inner(key)
		})
	}
	return scalars
}

// holds reports whether a scalar is a field with the column's name, or has the column's value.
func (m *mask) holds(name string, v *abi.Vector, from int) bool {
	return slices.ContainsFunc(m.scalars, func(s json.Member) bool {
		if strings.EqualFold(s.Key, name) {
			return s.Value != "null"
		}
		return m.shows(s.Value, v, from) && !m.isUntouched(s.Value, from)
	})
}

// shows reports whether a text holds a value, or any part of a nested one.
func (m *mask) shows(scalar string, v *abi.Vector, i int) bool {
	switch kind := v.Type.Kind; {
	case v.IsNull(i):
		return false
	case kind == catalog.Struct:
		return slices.ContainsFunc(v.Children, func(field *abi.Vector) bool { return m.shows(scalar, field, i) })
	case kind.IsNested():
		start, end := v.Range(i)
		for item := start; item < end; item++ {
			if slices.ContainsFunc(v.Children, func(items *abi.Vector) bool { return m.shows(scalar, items, item) }) {
				return true
			}
		}
		return false
	case kind == catalog.Bytes && scalar == v.Str(i), kind.IsInteger() && isBigEndian(scalar, v.Int(i)):
		return true
	}
	m.value = text.Append(m.value[:0], v, i)
	value := format.View(m.value)
	return strings.EqualFold(scalar, value) || len(value) >= minInside && strings.Contains(scalar, value)
}

// isBigEndian reports whether a key is a number as Java's LongSerializer or IntegerSerializer writes it.
func isBigEndian(key string, n int64) bool {
	var long [8]byte
	binary.BigEndian.PutUint64(long[:], uint64(n))
	return key == string(long[:]) || key == string(long[4:])
}

// isUntouched reports whether a text is the value of a column that the sink gets anyway.
func (m *mask) isUntouched(scalar string, from int) bool {
	for c, v := range m.in.Batch.Columns {
		if !m.untouched[c] || v.IsNull(from) {
			continue
		}
		if m.value = text.Append(m.value[:0], v, from); scalar == string(m.value) {
			return true
		}
	}
	return false
}

// unchanged reports whether a transform has computed the value that a column had, as a cast may.
func (m *mask) unchanged(c, from, row int) bool {
	o, v := m.outputs.Index(m.in.Table.Columns[c].Name), m.in.Batch.Columns[c]
	if o < 0 || v.IsNull(from) || m.out.Columns[o].IsNull(row) {
		return false
	}
	m.value, m.other = text.Append(m.value[:0], v, from), text.Append(m.other[:0], m.out.Columns[o], row)
	return bytes.Equal(m.value, m.other)
}
