package cdc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
)

// op is what a message does.
type op uint8

const (
	// opNone is a tombstone, a heartbeat, a transaction's marker or the like.
	opNone op = iota
	opInsert
	opUpdate
	opDelete
	opTruncate
	opDDL
)

func (o op) String() string {
	return [...]string{"nothing", "an insert", "an update", "a delete", "a truncate", "DDL"}[o]
}

func (o op) hasRows() bool { return o >= opInsert && o <= opDelete }

// image is a row as a message has it. It is nil if the message has none.
type image = []json.Member

// change is one row's. In Canal and Maxwell, before has only what after changed.
type change struct{ before, after image }

// message is one message taken apart. Its strings point into the record.
type message struct {
	op      op
	table   catalog.ID
	changes []change
	// schema describes the columns, and keys names the key's; both are JSON, or "".
	schema, keys string
	sql          string
	// connector is the kind of database that a Debezium message came from.
	connector string
	// place is the JSON of its position in the database's log, or "".
	place string
	// time is when it happened, in milliseconds since 1970; 0 if unknown.
	time int64
	err  error

	// These are set in the stream's order.
	binding *binding
	renames map[string]string
	// interim is a table that the stream goes through on its way to the binding's, or nil.
	interim *catalog.Table
}

// parser takes messages apart. What it returns is valid until it is reset.
type parser struct {
	json.Walker
	format  Format
	members []json.Member
	changes []change
	// before and after hold the images of the message at hand.
	before, after []image
	// schema is the last one met, which the next message most likely repeats.
	schema string
}

func (p *parser) reset() { p.members, p.changes, p.schema = p.members[:0], p.changes[:0], "" }

var errNotObject = errors.New("the message is not a JSON object")

// parse fills m from a record. key is the key of a Kafka record, or nil.
func (p *parser) parse(m *message, record, key []byte) {
	*m, p.before, p.after = message{}, p.before[:0], p.after[:0]
	switch p.Reset(record); {
	case !utf8.Valid(record):
		m.err = format.ErrEncoding
	case p.Peek() == 0 || p.Accept("null"):
		m.err = p.Finish()
	case p.Peek() != '{':
		m.err = errNotObject
	case p.format == Debezium:
		m.err = p.debezium(m, key)
	case p.format == OGG:
		m.err = p.ogg(m)
	default:
		m.err = p.binlog(m)
	}
	if m.err == nil && m.op.hasRows() {
		m.err = p.pair(m)
	}
}

// envelope walks over a whole message. One with bad syntax belongs to no table.
func (p *parser) envelope(m *message, visit func(key string) error) error {
	err := p.Object(visit)
	if err == nil {
		err = p.Finish()
	}
	if err != nil {
		*m = message{}
	}
	return err
}

// pair makes the changes from the images that were read.
func (p *parser) pair(m *message) error {
	rows, olds, name := p.after, p.before, "after"
	switch {
	case p.format == Canal || p.format == Maxwell:
		name = "data"
	case m.op == opDelete:
		rows, name = p.before, "before"
	}
	if m.op != opUpdate {
		olds = nil
	}
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row image) bool { return len(row) == 0 }) {
		return fmt.Errorf("the message is %s, but has no row in %q", m.op, name)
	}
	if len(olds) > 0 && len(olds) != len(rows) {
		return fmt.Errorf("the message has %d new rows, but %d old ones", len(rows), len(olds))
	}
	start := len(p.changes)
	for i, row := range rows {
		c := change{after: row}
		if m.op == opDelete {
			c = change{before: row}
		} else if len(olds) > 0 && (len(olds[i]) > 0 || name == "data") {
			c.before = olds[i]
		}
		p.changes = append(p.changes, c)
	}
	m.changes = p.changes[start:]
	return nil
}

// images reads a row, an array of rows or null.
func (p *parser) images(into *[]image) error {
	switch p.Peek() {
	case '[':
		return p.Array(func() error { return p.image(into) })
	case '"': // as MongoDB's connector sends it
		value, err := p.Raw()
		if err != nil {
			return err
		}
		outer := p.Walker
		p.Walker = json.Walk(json.Unquote(value))
		if err = p.image(into); err == nil {
			err = p.Finish()
		}
		p.Walker = outer
		return err
	}
	if p.Accept("null") {
		return nil
	}
	return p.image(into)
}

func (p *parser) image(into *[]image) (err error) {
	if p.Peek() == 'n' && p.Accept("null") {
		*into = append(*into, nil)
		return nil
	}
	start := len(p.members)
	if p.members, err = p.Members(p.members); p.members == nil {
		p.members = image{}
	}
	*into = append(*into, p.members[start:])
	return err
}

// description reads a schema. Comparing it with the last is far quicker than checking it again.
func (p *parser) description() (schema string, err error) {
	if p.schema != "" && p.Accept(p.schema) {
		return p.schema, nil
	}
	if schema, err = p.Raw(); err != nil || schema[0] != '{' {
		return "", err
	}
	p.schema = schema
	return schema, nil
}

// text reads a string. Any other value gives "".
func (p *parser) text() (string, error) {
	value, err := p.Raw()
	return json.Unquote(value), err
}

// number reads an integer. Any other value gives 0.
func (p *parser) number() (int64, error) {
	value, err := p.Raw()
	n, _ := parseInt(value)
	return n, err
}

// list reads an array as its text. Any other value gives "".
func (p *parser) list() (string, error) {
	value, err := p.Raw()
	if err != nil || value[0] != '[' {
		return "", err
	}
	return value, nil
}

// parseInt is strconv.ParseInt, but quicker for the usual timestamp.
func parseInt(s string) (n int64, ok bool) {
	if len(s) > 18 || s == "" || s[0] == '-' {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			return 0, false
		}
		return n, true
	}
	for i := range len(s) {
		if s[i]-'0' >= 10 {
			return 0, false
		}
		n = n*10 + int64(s[i]-'0')
	}
	return n, true
}

// items returns the items of an array that has been checked.
func items(array string) (values []string) {
	w := json.Walk(array)
	_ = w.Array(func() error {
		value, err := w.Raw()
		values = append(values, value)
		return err
	})
	return values
}

// object is the members of an object.
type object []json.Member

// members returns the members of a value that has been checked, if it is an object.
func members(value string) object {
	w := json.Walk(value)
	all, _ := w.Members(nil)
	return all
}

// get returns the JSON text of a key's value, or "".
func (o object) get(key string) string {
	for _, m := range o {
		if m.Key == key {
			return m.Value
		}
	}
	return ""
}

func (o object) text(key string) string { return json.Unquote(o.get(key)) }
