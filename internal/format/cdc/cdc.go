// Package cdc reads and writes the JSON messages of Debezium, Canal, Maxwell and
// Oracle GoldenGate. It knows nothing of files or topics: a Survey is shown some
// messages and gives a Reader, which turns runs of them into parts; an Encoder
// turns rows into messages. docs/cdc.md describes the behaviour.
package cdc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

// Format is a wire format, by the name that users give it.
type Format string

// The formats.
const (
	Debezium Format = "debezium_json"
	Canal    Format = "canal_json"
	Maxwell  Format = "maxwell_json"
	OGG      Format = "ogg_json"
)

// Formats lists them all.
var Formats = []Format{Debezium, Canal, Maxwell, OGG}

// ReadOptions declares the options that Options.Set takes, for a source to add to its own.
var ReadOptions = []abi.Option{
	{Name: "table_pattern", Type: abi.StringOption, Help: "which tables of a CDC input to read: a regular expression for the whole name or dotted path"},
	{Name: "decimal_encoding", Type: abi.StringOption, Choices: []string{"base64", "string"},
		Help: "what a string in a DECIMAL column holds, in Debezium messages without a schema"},
	{Name: "binary_encoding", Type: abi.StringOption, Choices: []string{"base64", "hex"},
		Help: "what a string in a BYTES column holds, as Debezium's binary.handling.mode says"},
	{Name: "unavailable_value_placeholder", Type: abi.StringOption, Help: "what Debezium sends for an unchanged TOAST value; by default " + defaultPlaceholder},
	{Name: "large_nulls", Type: abi.StringOption, Choices: []string{"unchanged", "cleared"},
		Help: "what Debezium's null means in place of a large PostgreSQL array that it has no placeholder for"},
	{Name: "schema_changes", Type: abi.StringOption,
		Help: "clauses of ALTER TABLE for changes of columns that the messages do not explain, such as RENAME a TO b"},
}

// Options say how to read messages.
type Options struct {
	Format Format
	// Schema is the declared table, or nil. Its id, if it has a name, is that of a single stream.
	Schema *catalog.Table
	// Target is the table that the rows go to as they are, or nil. Without a
	// Schema it gives the first columns and their types; messages may add more.
	Target *catalog.Table
	// Key overrides the key of the schema, the target and the messages.
	Key []string
	// Name is the id of the table of messages that name none.
	Name catalog.ID
	// Append makes every change but an insert a bad record. PreferAppend does so
	// for a table with no key whose sample holds only inserts.
	Append, PreferAppend bool
	// Whole makes a change that lacks its old row or a value a bad record, so that no stream is Partial.
	Whole bool
	// OneTable refuses a sample that has several.
	OneTable bool
	Patterns format.Patterns
	// Warn is called from any goroutine, perhaps again and again.
	Warn func(error)

	pattern     string
	tables      *regexp.Regexp
	decimals    coding
	placeholder string
	largeNulls  string
	binary      string
	// stated is what the user says of changes that come with no DDL.
	stated Alteration
}

// Set takes the values of ReadOptions.
func (o *Options) Set(given abi.Map) (err error) {
	o.placeholder = given.String("unavailable_value_placeholder")
	o.binary = given.String("binary_encoding")
	o.largeNulls = given.String("large_nulls")
	if clauses := given.String("schema_changes"); clauses != "" {
		if o.stated, _ = parseDDL("ALTER " + clauses); !o.stated.Altered {
			return errors.New("schema_changes names no column; write it as in 'RENAME a TO b, DROP c, ADD d DEFAULT 7'")
		}
	}
	o.decimals = map[string]coding{"base64": unscaled, "string": digits}[given.String("decimal_encoding")]
	if o.pattern = given.String("table_pattern"); o.pattern == "" {
		return nil
	}
	if _, err = regexp.Compile(o.pattern); err == nil {
		o.tables, err = regexp.Compile("^(?:" + o.pattern + ")$")
	}
	if err != nil {
		return fmt.Errorf("--table (table_pattern) is a regular expression, such as 'shop\\.orders_.*': %w", err)
	}
	return nil
}

// selects reports whether the table pattern takes a table.
func (o *Options) selects(id catalog.ID) bool {
	if id.Name == "" {
		id = o.Name
	}
	return o.tables == nil || slices.ContainsFunc([]catalog.ID{
		id, {Name: id.Name}, {Database: id.Database, Name: id.Name}, {Schema: id.Schema, Name: id.Name},
	}, func(id catalog.ID) bool { return o.tables.MatchString(id.String()) })
}

// merges reports whether all the tables that are read make one stream.
func (o *Options) merges() bool { return o.Schema != nil && o.tables != nil }

// Detect returns the format that a JSON object is plainly a message of, or "".
// has tells whether the object has a key.
func Detect(has func(key string) bool) Format {
	images := has("before") || has("after")
	switch {
	case has("schema") && has("payload"), has("op") && images:
		return Debezium
	case has("op_type") && images:
		return OGG
	case !has("type") || !has("data") || !has("table"):
	case has("isDdl") || has("mysqlType") || has("pkNames"):
		return Canal
	case has("database") && has("ts"):
		return Maxwell
	}
	return ""
}

// find returns the column of that name, or else of that name in another letter case, or -1.
func find(t *catalog.Table, name string) int {
	if i := t.Index(name); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

// spell returns names as t spells them, and whether it has them all.
func spell(t *catalog.Table, names []string) (spelled []string, all bool) {
	spelled, all = slices.Clone(names), true
	for i, name := range names {
		if c := find(t, name); c >= 0 {
			spelled[i] = t.Columns[c].Name
		} else {
			all = false
		}
	}
	return spelled, all
}

// cloneID copies an id out of the message that it points into.
func cloneID(id catalog.ID) catalog.ID {
	return catalog.ID{Database: strings.Clone(id.Database), Schema: strings.Clone(id.Schema), Name: strings.Clone(id.Name)}
}
