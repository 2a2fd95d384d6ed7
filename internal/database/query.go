package database

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// chunkBytes is about the most that a chunk holds, however few its rows.
const chunkBytes = 4 << 20

// Emit takes a chunk of rows. decode may be called once, later, on any goroutine.
type Emit = func(decode func() (changelog.Part, error)) error

// cutter gathers rows, as lines of COPY's text format, into chunks.
type cutter struct {
	table     *catalog.Table
	parse     parser
	batchRows int
	emit      Emit

	data []byte
	rows int
	done int64
	// refused is emit's error, which is not the database's.
	refused error
}

// Write takes one row, since the server sends each in a message of its own.
func (c *cutter) Write(line []byte) (int, error) {
	c.data = append(c.data, line...)
	return len(line), c.endRow()
}

func (c *cutter) endRow() error {
	if c.rows++; c.rows < c.batchRows && len(c.data) < chunkBytes {
		return nil
	}
	return c.cut()
}

func (c *cutter) cut() error {
	data, rows, done := c.data, c.rows, c.done
	c.data, c.rows, c.done = make([]byte, 0, min(len(data)+len(data)/8, chunkBytes)), 0, done+int64(rows)
	c.refused = c.emit(func() (changelog.Part, error) { return c.decode(data, rows, done) })
	return c.refused
}

// finish takes the error that ended the reading.
func (c *cutter) finish(err error) error {
	switch {
	case c.refused != nil:
		return c.refused
	case err != nil || c.rows == 0:
		return Transient(err)
	}
	return c.cut()
}

func (c *cutter) decode(data []byte, rows int, position int64) (changelog.Part, error) {
	b := changelog.NewBatch(c.table, rows)
	b.Positions = make([]int64, 0, rows)
	part := changelog.Part{Origin: c.table.ID.String(), Unit: "row", Batch: b}
	var scratch []byte
	for line := range bytes.Lines(data) {
		line = line[:len(line)-1]
		position++
		var fault error
		rest, escaped := line, bytes.IndexByte(line, '\\') >= 0
		for i, v := range b.Columns {
			field, end := rest, bytes.IndexByte(rest, '\t')
			if (end < 0) != (i == len(b.Columns)-1) {
				return part, fmt.Errorf("the rows of %s no longer have %d columns; run the job again", c.table.ID, len(b.Columns))
			} else if end >= 0 {
				field, rest = rest[:end], rest[end+1:]
			}
			if escaped && string(field) == `\N` {
				v.AppendNull()
				continue
			} else if escaped && bytes.IndexByte(field, '\\') >= 0 {
				scratch = appendUnescaped(scratch[:0], field)
				field = scratch
			}
			if err := c.parse(v, field); err != nil {
				fault = fmt.Errorf("column %q: %w", c.table.Columns[i].Name, err)
				break
			}
		}
		if fault != nil {
			b.DiscardRow()
			part.Rejects = append(part.Rejects, changelog.Reject{Row: b.Len, Position: position, Record: string(line), Err: fault})
			continue
		}
		b.Len, b.Positions = b.Len+1, append(b.Positions, position)
	}
	return part, nil
}

// CopyOut streams the rows of a query with t's columns through COPY TO, in
// chunks that decode in parallel. A value that does not fit its type is a reject.
func CopyOut(ctx context.Context, conn *pgx.Conn, selectSQL string, t *catalog.Table, batchRows int, emit Emit) error {
	c := &cutter{table: t, parse: ParsePostgres, batchRows: batchRows, emit: emit}
	_, err := conn.PgConn().CopyTo(ctx, c, "COPY ("+selectSQL+"\n) TO STDOUT")
	return c.finish(err)
}

// Query is CopyOut for any database, with arguments.
func (db *DB) Query(ctx context.Context, query string, args []any, t *catalog.Table, batchRows int, emit Emit) error {
	c := &cutter{table: t, parse: db.parser(), batchRows: batchRows, emit: emit}
	if db.name != PostgreSQL {
		return c.finish(scan(ctx, db.pool, query, args, c))
	}
	return db.withPostgres(ctx, func(conn *pgx.Conn) error {
		if len(args) == 0 {
			return CopyOut(ctx, conn, query, t, batchRows, emit)
		}
		ctx, cancel := context.WithCancel(ctx)
		rows, _ := conn.Query(ctx, query, args...) // rows.Err has the error
		defer rows.Close()
		defer cancel() // first, or Close would read all that is left
		for rows.Next() {
			for _, value := range rows.RawValues() {
				if value == nil {
					c.data = append(c.data, `\N`...)
				}
				c.data = append(appendEscaped(c.data, value), '\t')
			}
			if c.data[len(c.data)-1] = '\n'; c.endRow() != nil {
				break
			}
		}
		return c.finish(rows.Err())
	})
}

// preparer is a pool or one of its connections.
type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func scan(ctx context.Context, from preparer, query string, args []any, c *cutter) error {
	// Only to a prepared statement does MySQL give every digit of a FLOAT.
	statement, err := from.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer statement.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	fields := make([]any, len(c.table.Columns))
	for i, column := range c.table.Columns {
		fields[i] = &field{c, column.Type}
	}
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if c.data[len(c.data)-1] = '\n'; c.endRow() != nil {
			cancel() // or Close would read all that is left
			break
		}
	}
	return rows.Err()
}

// namedRows returns a small result, with each row as a map from a column's name to its text.
func namedRows(ctx context.Context, q Querier, query string, args ...any) (all []map[string]string, err error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(names))
	for i := range values {
		values[i] = &sql.NullString{}
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		row := map[string]string{}
		for i, name := range names {
			row[name] = values[i].(*sql.NullString).String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// field is an sql.Scanner that adds a driver's value to the row being gathered.
type field struct {
	c *cutter
	t catalog.Type
}

func (f *field) Scan(value any) error {
	b := f.c.data
	switch value := value.(type) {
	case nil:
		b = append(b, `\N`...)
	case []byte:
		b = appendEscaped(b, value)
	case string:
		b = appendEscaped(b, []byte(value))
	case int64:
		b = strconv.AppendInt(b, value, 10)
	case float32:
		b = strconv.AppendFloat(b, float64(value), 'g', -1, 32)
	case float64:
		form, digits := byte('g'), -1
		if f.t.Kind == catalog.Decimal && f.t.Precision <= SQLiteDigits {
			digits = SQLiteDigits
		} else if f.t.Kind == catalog.String { // as from SQLite's NUMERIC, where 1234567.5 must not get an exponent
			form = 'f'
		}
		b = strconv.AppendFloat(b, value, form, digits, 64)
	case time.Time: // SQLite's driver parses what is declared as a date
		s := strings.TrimSuffix(value.Format("2006-01-02 15:04:05.999999999Z07:00"), "Z")
		if f.t.Kind == catalog.Date {
			s = strings.TrimSuffix(s, " 00:00:00")
		}
		b = append(b, s...)
	default:
		b = fmt.Append(b, value)
	}
	f.c.data = append(b, '\t')
	return nil
}
