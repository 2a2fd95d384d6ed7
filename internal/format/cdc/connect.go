package cdc

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/json"
)

// Unwrapper reads the rows that Kafka Connect's JsonConverter writes as {"schema": ..., "payload": ...}.
// It is used on one goroutine, and its input is UTF-8.
type Unwrapper struct {
	// Warn is told of the fields that a table has no place for.
	Warn func(error)

	converter converter
	members   []json.Member
	warned    bool
	// layout is that of schema, which the next message most likely repeats.
	schema string
	layout *layout
}

// Wrapped is a message without its wrapper. It points into the message.
type Wrapped struct {
	// Payload is JSON.
	Payload string
	// Table has the columns that the schema describes, or is nil if the schema is null. Messages
	// in a row that have one schema share it. A payload that is no struct is the one column "payload".
	Table *catalog.Table
	// Bare is set if the payload is no struct.
	Bare  bool
	wires []wire
}

// MayBeWrapped is a quick test that most plain rows fail.
func MayBeWrapped(message []byte) bool {
	return len(message) > 2 && (message[1] != '"' || message[2] == 's' || message[2] == 'p')
}

// split returns the parts of a wrapper. The schema is "" if it is null.
func (u *Unwrapper) split(message []byte) (schema, payload string, wrapped bool) {
	first := bytes.TrimLeft(message, "{ \t\r\n")
	if !bytes.HasPrefix(first, []byte(`"schema"`)) && !bytes.HasPrefix(first, []byte(`"payload"`)) {
		return "", "", false
	}
	var w json.Walker
	w.Reset(message)
	fields := 0
	err := w.Object(func(key string) (err error) {
		switch fields++; {
		case key == "schema" && u.schema != "" && w.Accept(u.schema):
			schema = u.schema
		case key == "schema":
			schema, err = w.Raw()
		case key == "payload":
			payload, err = w.Raw()
		default:
			_, err = w.Raw()
		}
		return err
	})
	switch {
	case err != nil || w.Finish() != nil || fields != 2 || schema == "" || payload == "":
		return "", "", false
	case schema == "null":
		return "", payload, true
	}
	return schema, payload, schema == u.schema || connectKinds[members(schema).text("type")] != 0
}

// Unwrap takes a message apart, if it has the wrapper.
func (u *Unwrapper) Unwrap(message []byte) (w Wrapped, wrapped bool, err error) {
	schema, payload, wrapped := u.split(message)
	if !wrapped || schema == "" {
		return Wrapped{Payload: payload}, wrapped, nil
	}
	if schema != u.schema {
		schema = strings.Clone(schema)
		l, err := parseRowLayout(schema)
		if err != nil {
			return w, true, err
		}
		u.schema, u.layout = schema, l
	}
	return Wrapped{Payload: payload, Table: u.layout.table, Bare: u.layout.table.ID.Name == bareTable, wires: u.layout.wires}, true, nil
}

// bareTable names the table of a payload that is no struct.
const bareTable = "payload"

// parseRowLayout reads the Kafka Connect schema of a row or a key.
func parseRowLayout(schema string) (*layout, error) {
	w, err := connectWire(members(schema), 0)
	l := &layout{table: &catalog.Table{}}
	if w.typ.Kind == catalog.Struct {
		for i, part := range w.parts {
			l.add(w.typ.Fields[i].Name, part)
		}
	} else {
		l.add(bareTable, w)
		l.table.ID.Name = bareTable
	}
	if err == nil {
		err = l.table.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the schema beside the payload: %w", err)
	}
	return l, nil
}

// Row appends a payload that has a schema to t's columns, which have row values. A bare payload goes
// to the column with the index only. After an error, the caller truncates the columns.
func (u *Unwrapper) Row(t *catalog.Table, columns []*abi.Vector, row int, w Wrapped, only int) (err error) {
	if u.converter.Options == nil {
		u.converter.Options = &Options{Format: Debezium, Warn: u.Warn}
	}
	switch walker := json.Walk(w.Payload); {
	case w.Bare && only < 0:
		return fmt.Errorf("the payload is a %s, not a struct; declare one column for it", w.Table.Columns[0].Type)
	case w.Bare:
		u.members = append(u.members[:0], json.Member{Key: bareTable, Value: w.Payload})
	default:
		if u.members, err = walker.Members(u.members[:0]); err != nil {
			return fmt.Errorf("the payload: %w", err)
		}
	}
	for j, m := range u.members {
		if j >= len(w.wires) || w.Table.Columns[j].Name != m.Key {
			j = w.Table.Index(m.Key)
		}
		if j < 0 {
			return fmt.Errorf("column %.200q: %w", m.Key, errUndescribed)
		}
		i := j
		if w.Bare {
			i = only
		} else if i >= len(t.Columns) || t.Columns[i].Name != m.Key {
			i = counterpart(t, w.Table, m.Key)
		}
		switch {
		case i < 0:
			u.ignore(m.Key)
		case columns[i].Len > row:
			err = errTwice
		default:
			err = u.converter.value(columns[i], &w.wires[j], m.Value)
		}
		if err != nil {
			return fmt.Errorf("column %.200q: %w", m.Key, err)
		}
	}
	for _, v := range columns {
		if v.Len == row {
			v.AppendNull()
		}
	}
	return nil
}

func (u *Unwrapper) ignore(key string) {
	if !u.warned {
		u.warned = true
		u.Warn(fmt.Errorf("keys that the schema does not name are ignored, such as %.200q", key))
	}
}
