package cdc

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/json"
	"github.com/millrace-project/millrace/internal/text"
)

func (p *parser) errNo(key string) error {
	return fmt.Errorf("the message has no %q, so it is not %s", key, p.format)
}

// debeziumFields is what a Debezium value has besides what a message keeps.
type debeziumFields struct {
	op string
	// sent is the connector's clock.
	sent int64
	// notice is set by a key that only records other than changes have, and
	// foreign by one that a heartbeat lacks.
	notice, foreign bool
}

func (p *parser) debezium(m *message, key []byte) error {
	var f debeziumFields
	err := p.envelope(m, func(key string) (err error) {
		switch {
		case key == "schema":
			m.schema, err = p.description()
		case key != "payload":
			err = p.debeziumField(m, &f, key)
		case !p.Accept("null"):
			err = p.Object(func(key string) error { return p.debeziumField(m, &f, key) })
		}
		return err
	})
	if err != nil {
		return err
	}
	switch m.time = cmp.Or(m.time, f.sent); f.op {
	case "c", "r":
		m.op = opInsert
	case "u":
		m.op = opUpdate
	case "d":
		if m.op = opDelete; len(p.before) == 0 && utf8.Valid(key) {
			p.keyImage(key)
		}
	case "t":
		m.op = opTruncate
	case "m":
	case "":
		if len(p.before)+len(p.after) > 0 || f.foreign && !f.notice {
			return p.errNo("op")
		}
		if m.sql != "" {
			m.op = opDDL
		}
	default:
		return fmt.Errorf("the op %.20q is not one of c, r, u, d, t and m", f.op)
	}
	return nil
}

func (p *parser) debeziumField(m *message, f *debeziumFields, key string) (err error) {
	switch key {
	case "before":
		err = p.images(&p.before)
	case "after":
		err = p.images(&p.after)
	case "op":
		f.op, err = p.text()
	case "source":
		err = p.source(m)
	case "ts_ms":
		f.sent, err = p.number()
	case "ts_us", "ts_ns", "serverName":
		_, err = p.Raw()
	case "ddl":
		m.sql, err = p.text()
		f.notice = true
	case "status":
		var status string
		status, err = p.text()
		f.notice, f.foreign = f.notice || status == "BEGIN" || status == "END", true
	default:
		_, err = p.Raw()
		f.notice, f.foreign = f.notice || key == "tableChanges", true
	}
	return err
}

func (p *parser) source(m *message) (err error) {
	if p.Peek() != '{' {
		_, err = p.Raw()
		return err
	}
	start := len(p.members)
	p.members, err = p.Members(p.members)
	for _, field := range p.members[start:] {
		switch field.Key {
		case "db":
			m.table.Database = json.Unquote(field.Value)
		case "schema":
			m.table.Schema = json.Unquote(field.Value)
		case "table", "collection":
			m.table.Name = json.Unquote(field.Value)
		case "connector":
			m.connector = json.Unquote(field.Value)
		case "ts_ms":
			m.time, _ = parseInt(field.Value)
		case "lsn", "scn":
			if field.Value != "null" {
				m.place = field.Value
			}
		}
	}
	p.members = p.members[:start]
	return err
}

// keyImage takes a record's key for the old image of a delete that has none.
func (p *parser) keyImage(key []byte) {
	w := json.Walk(format.View(key))
	fields, err := w.Members(nil)
	if payload := object(fields).get("payload"); payload != "" && object(fields).get("schema") != "" {
		fields = members(payload)
	}
	if err == nil {
		p.before = append(p.before, fields)
	}
}

// binlog reads a message of Canal or Maxwell, which differ little.
func (p *parser) binlog(m *message) error {
	var kind string
	var ddl bool
	var ts int64
	err := p.envelope(m, func(key string) (err error) {
		switch key {
		case "data":
			err = p.images(&p.after)
		case "old":
			err = p.images(&p.before)
		case "type":
			kind, err = p.text()
		case "database":
			m.table.Database, err = p.text()
		case "table":
			m.table.Name, err = p.text()
		case "sql":
			m.sql, err = p.text()
		case "mysqlType":
			m.schema, err = p.description()
		case "pkNames", "primary_key_columns":
			m.keys, err = p.list()
		case "es":
			m.time, err = p.number()
		case "ts":
			ts, err = p.number()
		default:
			var value string
			value, err = p.Raw()
			ddl = ddl || key == "isDdl" && value == "true"
		}
		return err
	})
	if err != nil {
		return err
	}
	if p.format == Maxwell && ts < 1e11 { // its rows have seconds, and its DDL milliseconds
		ts *= 1000
	}
	if m.time = cmp.Or(m.time, ts); m.schema == "{}" {
		m.schema = ""
	}
	var known bool
	switch m.op, known = binlogOp(kind); {
	case kind == "":
		return p.errNo("type")
	case !known && !ddl:
		return fmt.Errorf("the type %.30q is not one that %s has", kind, p.format)
	case m.op != opTruncate && ddl:
		m.op = opDDL
	}
	return nil
}

func binlogOp(kind string) (_ op, known bool) {
	switch kind {
	case "INSERT", "insert", "INIT", "bootstrap-insert":
		return opInsert, true
	case "UPDATE", "update":
		return opUpdate, true
	case "DELETE", "delete":
		return opDelete, true
	case "TRUNCATE", "truncate":
		return opTruncate, true
	case "CREATE", "ALTER", "ERASE", "RENAME", "CINDEX", "DINDEX", "QUERY",
		"table-create", "table-alter", "table-drop", "database-create", "database-alter", "database-drop":
		return opDDL, true
	case "bootstrap-start", "bootstrap-complete", "heartbeat", "MHEARTBEAT", "GTID", "XACOMMIT", "XAROLLBACK", "TIDB_WATERMARK":
		return opNone, true
	}
	return opNone, false
}

func (p *parser) ogg(m *message) error {
	var kind, path, happened, sent string
	err := p.envelope(m, func(key string) (err error) {
		switch key {
		case "before":
			err = p.images(&p.before)
		case "after":
			err = p.images(&p.after)
		case "op_type":
			kind, err = p.text()
		case "table":
			path, err = p.text()
		case "primary_keys":
			m.keys, err = p.list()
		case "op_ts":
			happened, err = p.text()
		case "current_ts":
			sent, err = p.text()
		default:
			_, err = p.Raw()
		}
		return err
	})
	if err != nil {
		return err
	}
	if at, err := text.ParseMoment(cmp.Or(happened, sent)); err == nil && at.HasDate {
		m.time = (at.Days*86400-at.Offset)*1e3 + at.Nanos/1e6
	}
	switch m.table = splitPath(path); kind {
	case "I":
		m.op = opInsert
	case "U":
		m.op = opUpdate
	case "D":
		m.op = opDelete
	case "T":
		m.op = opTruncate
	case "":
		return p.errNo("op_type")
	default:
		return fmt.Errorf("the op_type %.20q is not one of I, U, D and T", kind)
	}
	return nil
}

// splitPath is catalog.ParseID for any text.
func splitPath(path string) (id catalog.ID) {
	last := strings.LastIndexByte(path, '.')
	if id.Name = path[last+1:]; last >= 0 {
		id.Database, id.Schema, _ = strings.Cut(path[:last], ".")
	}
	return id
}
