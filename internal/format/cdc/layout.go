package cdc

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
)

// coding is how a value is sent, where its JSON does not show that.
type coding uint8

const (
	plain     coding = iota
	ticks            // a count of some unit of time
	unscaled         // a decimal's digits as a two's-complement integer, in base64
	digits           // a decimal as text
	variable         // a decimal as {scale, value}
	zoned            // a time of day with an offset
	ordinal          // an ENUM's index, from 1
	bitmask          // a SET's members
	bitString        // bits in base64, the low byte first
)

// wire is what a message's schema says of one value. The zero wire says nothing.
type wire struct {
	// typ is the type that holds such values.
	typ    catalog.Type
	coding coding
	tick   time.Duration
	scale  int
	labels []string
	// length is a bit string's, and firstLabel an ENUM's.
	length     int
	firstLabel string
	// preset is the column's default as JSON, and required is set if it is NOT NULL.
	preset   string
	required bool
	parts    []wire
}

var unknownWire wire

// layout is the columns that a message says its table has.
type layout struct {
	table *catalog.Table
	wires []wire
}

func (l *layout) add(name string, w wire) {
	l.table.Columns, l.wires = append(l.table.Columns, catalog.Column{Name: name, Type: w.typ}), append(l.wires, w)
}

// parseLayout reads a message's schema, which the result may point into.
func parseLayout(f Format, schema string) (*layout, error) {
	l := &layout{table: &catalog.Table{}}
	if f != Debezium {
		for _, m := range members(schema) {
			l.add(m.Key, mysqlWire(json.Unquote(m.Value)))
		}
	} else if err := l.addConnect(schema); err != nil {
		return nil, fmt.Errorf("the message's schema: %w", err)
	}
	if err := l.table.Validate(); err != nil {
		return nil, fmt.Errorf("the message's schema: %w", err)
	}
	return l, nil
}

// addConnect adds the columns of a Kafka Connect schema of an envelope.
func (l *layout) addConnect(schema string) error {
	var columns string
	for _, field := range items(members(schema).get("fields")) {
		if o := members(field); o.text("field") == "after" || o.text("field") == "before" && columns == "" {
			columns = cmp.Or(o.get("fields"), columns)
		}
	}
	if columns == "" {
		return errors.New(`it describes no columns under "before" or "after"`)
	}
	for _, column := range items(columns) {
		o := members(column)
		w, err := connectWire(o, 0)
		if err != nil {
			return fmt.Errorf("column %.200q: %w", o.text("field"), err)
		}
		l.add(o.text("field"), w)
	}
	return nil
}

func of(kind catalog.Kind) wire { return wire{typ: catalog.TypeOf(kind)} }

func precise(kind catalog.Kind, digits int) catalog.Type {
	return catalog.Type{Kind: kind, Precision: digits, HasPrecision: true}
}

func ticking(kind catalog.Kind, digits int) wire {
	return wire{typ: precise(kind, digits), coding: ticks, tick: tickOf(digits)}
}

// tickOf returns the unit that Debezium counts in for a column of that precision.
func tickOf(digits int) time.Duration {
	switch {
	case digits <= 3:
		return time.Millisecond
	case digits <= 6:
		return time.Microsecond
	}
	return time.Nanosecond
}

const (
	day          = 24 * time.Hour
	debeziumTime = "io.debezium.time."
	connectData  = "org.apache.kafka.connect.data."
)

var logicalWires = map[string]wire{
	debeziumTime + "Date":           {typ: catalog.TypeOf(catalog.Date), coding: ticks, tick: day},
	debeziumTime + "Time":           ticking(catalog.Time, 3),
	debeziumTime + "MicroTime":      ticking(catalog.Time, 6),
	debeziumTime + "NanoTime":       ticking(catalog.Time, 9),
	debeziumTime + "Timestamp":      ticking(catalog.Timestamp, 3),
	debeziumTime + "MicroTimestamp": ticking(catalog.Timestamp, 6),
	debeziumTime + "NanoTimestamp":  ticking(catalog.Timestamp, 9),
	debeziumTime + "ZonedTimestamp": of(catalog.TimestampLTZ),
	debeziumTime + "ZonedTime":      {typ: catalog.TypeOf(catalog.Time), coding: zoned},
	debeziumTime + "IsoDate":        of(catalog.Date),
	debeziumTime + "IsoTime":        of(catalog.Time),
	debeziumTime + "IsoTimestamp":   of(catalog.Timestamp),
	connectData + "Date":            {typ: catalog.TypeOf(catalog.Date), coding: ticks, tick: day},
	connectData + "Time":            ticking(catalog.Time, 3),
	connectData + "Timestamp":       ticking(catalog.Timestamp, 3),
	// No one scale holds all its values.
	"io.debezium.data.VariableScaleDecimal": {typ: catalog.TypeOf(catalog.String), coding: variable},
}

var connectKinds = map[string]catalog.Kind{
	"boolean": catalog.Boolean, "int8": catalog.TinyInt, "int16": catalog.SmallInt, "int32": catalog.Int, "int64": catalog.BigInt,
	"float": catalog.Float, "float32": catalog.Float, "double": catalog.Double, "float64": catalog.Double,
	"string": catalog.String, "bytes": catalog.Bytes, "array": catalog.Array, "map": catalog.Map, "struct": catalog.Struct,
}

// maxScale bounds a decimal's scale, as PostgreSQL does.
const maxScale = 16383

// parameter reads a number that may be written as a string.
func parameter(o object, key string) (int, bool) {
	n, err := strconv.Atoi(cmp.Or(o.text(key), o.get(key)))
	return n, err == nil && n >= -maxScale && n <= maxScale
}

// decimalType returns the nearest type to a database's DECIMAL, which may be wider than ours.
func decimalType(precision, scale int) catalog.Type {
	if scale > catalog.MaxPrecision {
		return catalog.TypeOf(catalog.String)
	}
	return catalog.DecimalOf(min(max(precision-min(scale, 0), scale, 1), catalog.MaxPrecision), max(scale, 0))
}

func connectWire(o object, depth int) (w wire, err error) {
	name, parameters := o.text("name"), members(o.get("parameters"))
	w, logical := logicalWires[name]
	switch kind := connectKinds[o.text("type")]; {
	case logical:
		if n, _ := parameter(parameters, "precision"); n > 6 && w.typ.Kind == catalog.TimestampLTZ {
			w.typ = precise(catalog.TimestampLTZ, 9)
		}
	case name == connectData+"Decimal":
		scale, ok := parameter(parameters, "scale")
		if !ok {
			return w, errors.New("the decimal has no scale")
		}
		precision, ok := parameter(parameters, "connect.decimal.precision")
		if !ok {
			precision = catalog.MaxPrecision
		}
		w = wire{typ: decimalType(precision, scale), coding: unscaled, scale: scale}
	case name == "io.debezium.data.Bits":
		w = wire{typ: catalog.TypeOf(catalog.Bytes), coding: bitString}
		if length, bounded := parameter(parameters, "length"); bounded {
			w.length = length
		}
	case kind == 0:
		return w, fmt.Errorf("the type %.30q is not one of Kafka Connect's", o.text("type"))
	case kind.IsNested():
		w, err = nestedWire(kind, o, depth)
	case kind == catalog.String:
		w = wire{typ: catalog.TypeOf(kind), coding: digits}
	default:
		w = of(kind)
	}
	if name == "io.debezium.data.Enum" {
		w.firstLabel, _, _ = strings.Cut(parameters.text("allowed"), ",")
	}
	w.preset, w.required = o.get("default"), o.get("optional") == "false"
	return w, err
}

func nestedWire(kind catalog.Kind, o object, depth int) (wire, error) {
	if depth == catalog.MaxDepth {
		return wire{}, fmt.Errorf("types nest more than %d deep", catalog.MaxDepth)
	}
	w, names, parts := of(kind), []string{"element"}, []string{o.get("items")}
	switch kind {
	case catalog.Map:
		names, parts = []string{"key", "value"}, []string{o.get("keys"), o.get("values")}
	case catalog.Struct:
		names, parts = nil, items(o.get("fields"))
	}
	for i, text := range parts {
		field := members(text)
		part, err := connectWire(field, depth+1)
		if err != nil {
			return w, err
		}
		if i == len(names) {
			names = append(names, field.text("field"))
		}
		w.parts, w.typ.Fields = append(w.parts, part), append(w.typ.Fields, catalog.Field{Name: names[i], Type: part.typ})
	}
	return w, nil
}

var (
	mysqlSpelling = regexp.MustCompile(`(?s)^\s*(\w+)\s*(?:\((.*)\))?(.*)$`)
	// exactType is how the Encoder notes a type that MySQL lacks.
	exactType  = regexp.MustCompile(`(?s)^[\w(),]+ /\* (.+) \*/$`)
	mysqlLabel = regexp.MustCompile(`(?s)'((?:[^']|'')*)'`)
)

// mysqlKinds has each type's kind, and then that of its unsigned form.
var mysqlKinds = map[string][2]catalog.Kind{
	"tinyint": {catalog.TinyInt, catalog.SmallInt}, "smallint": {catalog.SmallInt, catalog.Int}, "mediumint": {catalog.Int},
	"int": {catalog.Int, catalog.BigInt}, "integer": {catalog.Int, catalog.BigInt}, "bigint": {catalog.BigInt}, "year": {catalog.Int},
	"bool": {catalog.Boolean}, "boolean": {catalog.Boolean}, "bit": {catalog.BigInt},
	"float": {catalog.Float}, "double": {catalog.Double}, "real": {catalog.Double},
	// Canal sends a TIMESTAMP as wall time in a zone that it does not name.
	"date": {catalog.Date}, "time": {catalog.Time}, "datetime": {catalog.Timestamp}, "timestamp": {catalog.Timestamp},
	"binary": {catalog.Bytes}, "varbinary": {catalog.Bytes}, "geometry": {catalog.Bytes},
	"tinyblob": {catalog.Bytes}, "blob": {catalog.Bytes}, "mediumblob": {catalog.Bytes}, "longblob": {catalog.Bytes},
}

// mysqlWire reads one of Canal's mysqlTypes. Whatever it does not know is a STRING, which loses nothing.
func mysqlWire(spelling string) wire {
	if m := exactType.FindStringSubmatch(spelling); m != nil {
		if t, err := catalog.Aliases(nil).ParseType(m[1]); err == nil {
			return wire{typ: t}
		}
	}
	m := mysqlSpelling.FindStringSubmatch(spelling)
	if m == nil {
		return of(catalog.String)
	}
	name, unsigned := strings.ToLower(m[1]), strings.Contains(strings.ToLower(m[3]), "unsigned")
	first, second, _ := strings.Cut(strings.ReplaceAll(m[2], " ", ""), ",")
	size, err := strconv.Atoi(first)
	switch sized := err == nil; {
	case name == "enum" || name == "set":
		w := wire{typ: catalog.TypeOf(catalog.String)}
		for _, label := range mysqlLabel.FindAllStringSubmatch(m[2], -1) {
			w.labels = append(w.labels, strings.ReplaceAll(label[1], "''", "'"))
			w.coding = map[string]coding{"enum": ordinal, "set": bitmask}[name]
		}
		if w.coding == ordinal {
			w.firstLabel = w.labels[0]
		}
		return w
	case (name == "decimal" || name == "numeric") && sized:
		scale, _ := strconv.Atoi(second)
		return wire{typ: decimalType(size, scale)}
	case name == "bigint" && unsigned, name == "bit" && size == 64:
		return wire{typ: catalog.DecimalOf(20, 0)}
	case name == "bit" && size == 1:
		return of(catalog.Boolean)
	case name == "float" && second == "" && size > 24:
		return of(catalog.Double)
	case unsigned && mysqlKinds[name][1] != 0:
		return of(mysqlKinds[name][1])
	}
	return of(cmp.Or(mysqlKinds[name][0], catalog.String))
}
