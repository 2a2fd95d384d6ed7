package cdc

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

// envelopeSchema returns the Kafka Connect schema of a table's messages.
func envelopeSchema(t *catalog.Table) string {
	field := func(name string, t catalog.Type) string { return connectField(name, connectType(t)) }
	var columns []string
	for _, c := range t.Columns {
		columns = append(columns, field(c.Name, c.Type))
	}
	word, number := catalog.TypeOf(catalog.String), catalog.TypeOf(catalog.BigInt)
	row := connectStruct(columns...) + `,"name":` + quote(t.ID.String()+".Value")
	source := connectStruct(field("connector", word), field("db", word), field("schema", word), field("table", word), field("ts_ms", number))
	return "{" + connectStruct(connectField("before", row), connectField("after", row), connectField("source", source),
		field("op", word), field("ts_ms", number)) + `,"optional":false,"name":` + quote(t.ID.String()+".Envelope") + "}"
}

// connectField makes every field optional, since a delete may hold only a key.
func connectField(name, typ string) string {
	return "{" + typ + `,"optional":true,"field":` + quote(name) + "}"
}

func connectStruct(fields ...string) string {
	return `"type":"struct","fields":[` + strings.Join(fields, ",") + "]"
}

var connectNames = map[catalog.Kind]string{
	catalog.Boolean: "boolean", catalog.TinyInt: "int8", catalog.SmallInt: "int16", catalog.Int: "int32", catalog.BigInt: "int64",
	catalog.Float: "float", catalog.Double: "double", catalog.String: "string", catalog.Bytes: "bytes",
}

// connectType returns the members that describe a type. Times go in the unit that
// vectors hold, since a declared precision does not bound their values.
func connectType(t catalog.Type) string {
	logical := func(base, name string) string { return `"type":"` + base + `","name":"` + name + `","version":1` }
	part := func(i int) string { return "{" + connectType(t.Fields[i].Type) + `,"optional":true}` }
	switch t.Kind {
	case catalog.Decimal:
		return logical("bytes", connectData+"Decimal") + fmt.Sprintf(`,"parameters":{"scale":"%d","connect.decimal.precision":"%d"}`, t.Scale, t.Precision)
	case catalog.Date:
		return logical("int32", debeziumTime+"Date")
	case catalog.Time:
		return logical("int64", debeziumTime+"NanoTime")
	case catalog.Timestamp:
		if t.Nanos() {
			return logical("int64", debeziumTime+"NanoTimestamp")
		}
		return logical("int64", debeziumTime+"MicroTimestamp")
	case catalog.TimestampLTZ:
		if t.Nanos() {
			return logical("string", debeziumTime+"ZonedTimestamp") + `,"parameters":{"precision":"9"}`
		}
		return logical("string", debeziumTime+"ZonedTimestamp")
	case catalog.Array:
		return `"type":"array","items":` + part(0)
	case catalog.Map:
		return `"type":"map","keys":` + part(0) + `,"values":` + part(1)
	case catalog.Struct:
		var fields []string
		for _, f := range t.Fields {
			fields = append(fields, connectField(f.Name, connectType(f.Type)))
		}
		return connectStruct(fields...)
	}
	return `"type":"` + connectNames[t.Kind] + `"`
}

// appendConnect appends a value as connectType describes it.
func appendConnect(b []byte, v *abi.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(b, "null"...)
	}
	switch v.Type.Kind {
	case catalog.Date, catalog.Time, catalog.Timestamp:
		return strconv.AppendInt(b, v.Int(i), 10)
	case catalog.Decimal:
		var buf [16]byte
		d := v.Dec(i)
		whole := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf[:0], uint64(d.Hi)), d.Lo)
		for len(whole) > 1 && whole[0] == byte(int8(whole[1])>>7) {
			whole = whole[1:]
		}
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), whole), '"')
	case catalog.Array:
		b = append(b, '[')
		for j, end := v.Range(i); j < end; j++ {
			b = append(appendConnect(b, v.Children[0], j), ',')
		}
		return closeList(b, ']')
	case catalog.Map:
		return appendConnectMap(b, v, i)
	case catalog.Struct:
		b = append(b, '{')
		for j, child := range v.Children {
			b = append(appendConnect(append(text.AppendQuoted(b, v.Type.Fields[j].Name), ':'), child, i), ',')
		}
		return closeList(b, '}')
	}
	return text.AppendJSON(b, v, i)
}

func appendConnectMap(b []byte, v *abi.Vector, i int) []byte {
	keys, values := v.Children[0], v.Children[1]
	if keys.Type.Kind == catalog.String {
		b = append(b, '{')
		for j, end := v.Range(i); j < end; j++ {
			b = append(appendConnect(append(appendConnect(b, keys, j), ':'), values, j), ',')
		}
		return closeList(b, '}')
	}
	b = append(b, '[')
	for j, end := v.Range(i); j < end; j++ {
		b = append(appendConnect(append(appendConnect(append(b, '['), keys, j), ','), values, j), ']', ',')
	}
	return closeList(b, ']')
}

// closeList puts the bracket in place of the last item's comma.
func closeList(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}

// mysqlSchema returns Canal's members mysqlType and sqlType.
func mysqlSchema(t *catalog.Table) string {
	var spellings, codes []string
	for _, c := range t.Columns {
		spelling, code := mysqlType(c.Type)
		if !mysqlWire(spelling).typ.Equal(c.Type) {
			spelling += " /* " + c.Type.String() + " */"
		}
		spellings, codes = append(spellings, quote(c.Name)+":"+quote(spelling)), append(codes, quote(c.Name)+":"+strconv.Itoa(code))
	}
	return `"mysqlType":{` + strings.Join(spellings, ",") + `},"sqlType":{` + strings.Join(codes, ",") + "}"
}

var mysqlTypes = map[catalog.Kind]struct {
	spelling string
	code     int
}{
	catalog.Boolean: {"tinyint(1)", -6}, catalog.TinyInt: {"tinyint", -6}, catalog.SmallInt: {"smallint", 5}, catalog.Int: {"int", 4},
	catalog.BigInt: {"bigint", -5}, catalog.Float: {"float", 7}, catalog.Double: {"double", 8}, catalog.String: {"longtext", 2005},
	catalog.Bytes: {"longblob", 2004}, catalog.Date: {"date", 91}, catalog.Time: {"time(6)", 92},
	catalog.Timestamp: {"datetime(6)", 93}, catalog.TimestampLTZ: {"timestamp(6)", 93},
}

// mysqlType returns the nearest type of MySQL, and its JDBC code.
func mysqlType(t catalog.Type) (spelling string, code int) {
	switch {
	case t.Kind == catalog.Decimal:
		return strings.ToLower(t.String()), 3
	case t.Kind.IsNested():
		return "json", 12
	}
	return mysqlTypes[t.Kind].spelling, mysqlTypes[t.Kind].code
}

// appendCanal appends a value as a string, in MySQL's spelling.
func appendCanal(b []byte, v *abi.Vector, i int) []byte {
	switch kind := v.Type.Kind; {
	case v.IsNull(i), kind == catalog.String:
		return text.AppendJSON(b, v, i)
	case kind == catalog.Boolean && v.Bool(i):
		return append(b, `"1"`...)
	case kind == catalog.Boolean:
		return append(b, `"0"`...)
	case kind == catalog.Bytes:
		var s []byte
		for _, c := range v.Bytes(i) {
			s = utf8.AppendRune(s, rune(c))
		}
		return text.AppendQuoted(b, format.View(s))
	case kind.IsNested():
		return text.AppendQuoted(b, format.View(text.AppendJSON(nil, v, i)))
	}
	start := len(b) + 1
	b = text.Append(append(b, '"'), v, i)
	if kind := v.Type.Kind; kind == catalog.Timestamp || kind == catalog.TimestampLTZ {
		if b[start+len("2024-02-29")] = ' '; kind == catalog.TimestampLTZ {
			b = b[:len(b)-len("Z")]
		}
	}
	return append(b, '"')
}
