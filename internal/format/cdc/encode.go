package cdc

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

// WriteOptions declares the options of an Encoder, for a sink to add to its own.
var WriteOptions = []abi.Option{
	{Name: "schema_include", Type: abi.BoolOption, Aliases: []string{"debezium_record_include_schema"},
		Help: "whether each Debezium message is wrapped in an envelope with its schema"},
}

// Encoder writes the changes of one stream as messages. It is safe for concurrent use.
type Encoder struct {
	format Format
	stream changelog.Stream
	key    []int
	// names has each column's key, with the colon.
	names []string
	value func(b []byte, v *abi.Vector, i int) []byte
	// schema describes the columns, if messages do; table and keys are members that name those.
	schema, table, keys string
}

// NewEncoder returns an encoder of a stream. given has the values of WriteOptions.
func NewEncoder(f Format, s changelog.Stream, given abi.Map) (*Encoder, error) {
	if s.Mode == abi.Raw {
		return nil, fmt.Errorf("the stream may hold half an update, which %s cannot express; write json, which keeps each row's kind", f)
	}
	t := s.Table
	e := &Encoder{format: f, stream: s, key: t.KeyIndexes(), value: text.AppendJSON}
	var keys []string
	for _, c := range t.Columns {
		e.names = append(e.names, quote(c.Name)+":")
	}
	for _, name := range t.PrimaryKey.Columns {
		keys = append(keys, quote(name))
	}
	if keys != nil {
		e.keys = "[" + strings.Join(keys, ",") + "]"
	}
	database := catalog.ID{Database: t.ID.Database, Schema: t.ID.Schema}.String()
	if database == "default.default" {
		database = "default"
	}
	switch e.table = `"database":` + quote(database) + `,"table":` + quote(t.ID.Name); f {
	case Debezium:
		if e.table = `"connector":"` + ownConnector + `","db":` + quote(t.ID.Database); t.ID.Schema != "" {
			e.table += `,"schema":` + quote(t.ID.Schema)
		}
		if e.table += `,"table":` + quote(t.ID.Name); given.Bool("schema_include") {
			e.schema, e.value = envelopeSchema(t), appendConnect
		}
	case Canal:
		e.schema, e.value = mysqlSchema(t), appendCanal
	case OGG:
		e.table = `"table":` + quote(t.ID.String())
	}
	return e, nil
}

func quote(s string) string { return string(text.AppendQuoted(nil, s)) }

// Append appends a batch's messages, one a line.
func (e *Encoder) Append(b []byte, batch *changelog.Batch) []byte {
	for i := 0; i < batch.Len; b = append(b, '\n') {
		b, i = e.appendChange(b, batch, i)
	}
	return b
}

// event is one change: the rows of its images, each -1 if it has none.
type event struct {
	op            op
	batch         *changelog.Batch
	before, after int
	// time is in milliseconds since 1970; 0 if unknown.
	time int64
}

// appendChange appends the message for the change at row i, and returns the row after that change.
func (e *Encoder) appendChange(b []byte, batch *changelog.Batch, i int) (_ []byte, next int) {
	if batch.Kind(i) == abi.UpdateBefore && i+1 < batch.Len && batch.Kind(i+1) == abi.UpdateAfter {
		return e.AppendAs(b, batch, abi.UpdateAfter, i, i+1), i + 2
	}
	return e.AppendAs(b, batch, batch.Kind(i), -1, i), i + 1
}

// AppendAs appends the message for a row, taking it to be of the given kind. For an update, before is its old row, or -1.
func (e *Encoder) AppendAs(b []byte, batch *changelog.Batch, kind abi.RowKind, before, row int) []byte {
	ev := event{op: opInsert, batch: batch, before: -1, after: row}
	if kind == abi.UpdateAfter {
		ev.op, ev.before = opUpdate, before
	} else if !kind.Adds() {
		ev.op, ev.before, ev.after = opDelete, row, -1
	}
	if times := batch.EventTimes; times != nil && !times.IsNull(row) {
		ev.time = times.Int(row)
	}
	return e.appendEvent(b, ev)
}

// CanTruncate reports whether the format has a message for that. Maxwell's has not.
func (e *Encoder) CanTruncate() bool { return e.format != Maxwell }

// AppendTruncate appends the message that empties the table.
func (e *Encoder) AppendTruncate(b []byte) []byte {
	if e.format == Canal {
		return e.appendDDL(b, "TRUNCATE", "TRUNCATE TABLE "+backticks(e.stream.Table.ID.Name))
	}
	return e.appendEvent(b, event{op: opTruncate, before: -1, after: -1})
}

func backticks(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// AppendAlter appends the DDL for a change of columns, or nothing if the format has no use for it.
func (e *Encoder) AppendAlter(b []byte, d catalog.Diff) []byte {
	var clauses []string
	for _, c := range d.Changes() {
		if c.New == nil {
			clauses = append(clauses, "DROP COLUMN "+backticks(c.Old.Name))
			continue
		}
		clause := "ADD COLUMN "
		if c.Old != nil {
			clause = "CHANGE COLUMN " + backticks(c.Old.Name) + " "
		}
		spelling, _ := mysqlType(c.New.Type)
		if c.Old == nil && c.New.Default != nil {
			spelling += " DEFAULT '" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(*c.New.Default) + "'"
		}
		clauses = append(clauses, clause+backticks(c.New.Name)+" "+spelling)
	}
	sql := "ALTER TABLE " + backticks(d.To.ID.Name) + " " + strings.Join(clauses, ", ")
	switch {
	case e.format == Canal && clauses != nil:
		return e.appendDDL(b, "ALTER", sql)
	case e.format == Debezium && e.schema != "" && needsDDL(d):
		return join(b, `{"schema":null,"payload":{"source":{`, e.table, `},"ddl":`, quote(sql), `}}`)
	}
	return b
}

// needsDDL reports whether the schemas before and after a change leave open what became of older rows.
func needsDDL(d catalog.Diff) bool {
	var added, dropped bool
	for _, c := range d.Changes() {
		switch {
		case c.New == nil:
			dropped = true
		case c.Old == nil && c.New.Default == nil:
			added = true
		case c.Old == nil || c.Old.Name != c.New.Name:
			return true
		}
	}
	return added && dropped
}

func (e *Encoder) appendDDL(b []byte, kind, sql string) []byte {
	return join(b, `{"data":null,`, e.table, `,"isDdl":true,"old":null,"pkNames":null,"sql":`, quote(sql), `,"type":"`, kind, `"}`)
}

func join(b []byte, parts ...string) []byte {
	for _, s := range parts {
		b = append(b, s...)
	}
	return b
}

// member appends a number under a key, unless it is 0.
func member(b []byte, lead string, n int64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(append(b, lead...), n, 10)
}

var (
	debeziumOps = [...]string{opInsert: "c", opUpdate: "u", opDelete: "d", opTruncate: "t"}
	canalOps    = [...]string{opInsert: "INSERT", opUpdate: "UPDATE", opDelete: "DELETE"}
	maxwellOps  = [...]string{opInsert: "insert", opUpdate: "update", opDelete: "delete"}
	oggOps      = [...]string{opInsert: "I", opUpdate: "U", opDelete: "D", opTruncate: "T"}
)

func (e *Encoder) appendEvent(b []byte, ev event) []byte {
	row, old := max(ev.before, ev.after), ev.op == opUpdate && ev.before >= 0
	switch e.format {
	case Debezium:
		if e.schema != "" {
			b = join(b, `{"schema":`, e.schema, `,"payload":`)
		}
		b = e.appendImages(append(b, '{'), ev)
		b = member(join(b, `,"source":{`, e.table), `,"ts_ms":`, ev.time)
		b = member(join(b, `},"op":"`, debeziumOps[ev.op], `"`), `,"ts_ms":`, ev.time)
		if e.schema != "" {
			b = append(b, '}')
		}
	case Canal:
		b = join(e.appendRow(append(b, `{"data":[`...), ev.batch, row, -1), `],`, e.table)
		if b = join(member(b, `,"es":`, ev.time), `,"isDdl":false,`, e.schema, `,"old":`); old {
			b = append(e.appendRow(append(b, '['), ev.batch, ev.before, ev.after), ']')
		} else {
			b = append(b, "null"...)
		}
		if b = join(b, `,"pkNames":`, e.keys); e.keys == "" {
			b = append(b, "null"...)
		}
		b = join(member(b, `,"ts":`, ev.time), `,"sql":"","type":"`, canalOps[ev.op], `"`)
	case Maxwell:
		b = member(join(b, "{", e.table, `,"type":"`, maxwellOps[ev.op], `"`), `,"ts":`, ev.time/1000)
		if b = e.appendRow(append(b, `,"data":`...), ev.batch, row, -1); old {
			b = e.appendRow(append(b, `,"old":`...), ev.batch, ev.before, ev.after)
		}
		if e.keys != "" {
			b = join(b, `,"primary_key_columns":`, e.keys)
		}
	case OGG:
		if b = join(b, "{", e.table, `,"op_type":"`, oggOps[ev.op], `",`); ev.time != 0 {
			b = append(time.UnixMilli(ev.time).UTC().AppendFormat(append(b, `"op_ts":"`...), "2006-01-02 15:04:05.000000"), `",`...)
		}
		if e.keys != "" {
			b = join(b, `"primary_keys":`, e.keys, ",")
		}
		b = e.appendImages(b, ev)
	}
	return append(b, '}')
}

func (e *Encoder) appendImages(b []byte, ev event) []byte {
	b = e.appendRow(append(b, `"before":`...), ev.batch, ev.before, -1)
	return e.appendRow(append(b, `,"after":`...), ev.batch, ev.after, -1)
}

// appendRow appends a row as an object, less the values that it shares with the
// row unlike, unless that is -1. An upsert's delete vouches only for its key.
func (e *Encoder) appendRow(b []byte, batch *changelog.Batch, row, unlike int) []byte {
	if row < 0 {
		return append(b, "null"...)
	}
	keyOnly := e.stream.Mode == abi.Upsert && !batch.Kind(row).Adds()
	b = append(b, '{')
	start := len(b)
	for c, v := range batch.Columns {
		if unlike >= 0 && v.Same(row, v, unlike) || keyOnly && v.IsNull(row) && !slices.Contains(e.key, c) {
			continue
		}
		if len(b) > start {
			b = append(b, ',')
		}
		b = e.value(append(b, e.names[c]...), v, row)
	}
	return append(b, '}')
}
