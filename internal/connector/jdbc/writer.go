package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

// writer changes many rows of one table at once. No call has a key twice.
type writer interface {
	insertAll(ctx context.Context, e *encoded) error
	// replace deletes by key, and then inserts.
	replace(ctx context.Context, rows []row) error
	upsert(ctx context.Context, rows []row) error
	// remove deletes by key, and returns how many rows it found.
	remove(ctx context.Context, rows []row) (int64, error)
}

func (s *sink) writer(t *target, l *layout) writer {
	if s.session.Dialect() == database.PostgreSQL {
		return copyWriter{s.session, l, t.into, fmt.Sprint("millrace_stage_", slices.Index(s.targets, t))}
	}
	return statementWriter{s.session, l, t.into}
}

func insertInto(db *database.DB, id catalog.ID, names []string) string {
	statement := "INSERT INTO " + db.QuoteTable(id) + " (" + db.QuoteAll(names) + ")"
	if db.Dialect() == database.PostgreSQL {
		statement += " OVERRIDING SYSTEM VALUE"
	}
	return statement
}

// assignments words each column that is not in the key by a format with its name.
func assignments(db *database.DB, l *layout, format string) (list []string) {
	for i, name := range l.names {
		if !slices.Contains(l.key, i) {
			list = append(list, fmt.Sprintf(format, db.Quote(name)))
		}
	}
	return list
}

func onConflict(db *database.DB, l *layout) string {
	clause := " ON CONFLICT (" + db.QuoteAll(pick(l.names, l.key)) + ") DO "
	if list := assignments(db, l, "%s = excluded.%[1]s"); list != nil {
		return clause + "UPDATE SET " + strings.Join(list, ", ")
	}
	return clause + "NOTHING"
}

// copyWriter writes to PostgreSQL by COPY, through temporary tables where it must match keys.
type copyWriter struct {
	s     *session
	l     *layout
	table catalog.ID
	stage string
}

func (w copyWriter) copy(ctx context.Context, table string, names []string, lines []byte) error {
	return w.s.copy(ctx, "COPY "+table+" ("+w.s.QuoteAll(names)+") FROM STDIN", lines)
}

func (w copyWriter) insertAll(ctx context.Context, e *encoded) error {
	return w.copy(ctx, w.s.QuoteTable(w.table), w.l.names, e.lines)
}

func linesOf(rows []row) []byte {
	size := 0
	for _, r := range rows {
		size += len(r.line())
	}
	lines := make([]byte, 0, size)
	for _, r := range rows {
		lines = append(lines, r.line()...)
	}
	return lines
}

func (w copyWriter) replace(ctx context.Context, rows []row) error {
	if _, err := w.remove(ctx, rows); err != nil {
		return err
	}
	return w.insertAll(ctx, &encoded{lines: linesOf(rows)})
}

// fill makes a temporary table hold just the given lines.
func (w copyWriter) fill(ctx context.Context, stage string, names []string, lines []byte) error {
	statement := "CREATE TEMPORARY TABLE IF NOT EXISTS " + stage + " ON COMMIT DELETE ROWS AS SELECT " +
		w.s.QuoteAll(names) + " FROM " + w.s.QuoteTable(w.table) + " WITH NO DATA"
	if w.s.staged[stage] {
		statement += "; TRUNCATE " + stage
	}
	w.s.staged[stage] = true
	if err := w.s.run(ctx, statement); err != nil {
		return err
	}
	return w.copy(ctx, stage, names, lines)
}

func (w copyWriter) upsert(ctx context.Context, rows []row) error {
	stage := "pg_temp." + w.stage
	if err := w.fill(ctx, stage, w.l.names, linesOf(rows)); err != nil {
		return err
	}
	return w.s.run(ctx, insertInto(w.s.DB, w.table, w.l.names)+" SELECT * FROM "+stage+onConflict(w.s.DB, w.l))
}

func (w copyWriter) remove(ctx context.Context, rows []row) (int64, error) {
	if len(rows) == 0 {
		return 0, nil
	}
	var lines []byte
	for _, r := range rows {
		for _, k := range w.l.key {
			lines = append(database.AppendCopy(lines, r.batch.Columns[k], r.i, w.l.columns[k].Type.Kind), '\t')
		}
		lines[len(lines)-1] = '\n'
	}
	stage, key := "pg_temp."+w.stage+"_keys", pick(w.l.names, w.l.key)
	if err := w.fill(ctx, stage, key, lines); err != nil {
		return 0, err
	}
	return w.s.exec(ctx, "DELETE FROM "+w.s.QuoteTable(w.table)+" WHERE ("+w.s.QuoteAll(key)+") IN (SELECT * FROM "+stage+")")
}

// statementWriter writes to MySQL or SQLite by statements of many rows.
type statementWriter struct {
	s     *session
	l     *layout
	table catalog.ID
}

// repeat runs head, then item for each row with a separator between, then tail; in statements that are not too large.
func (w statementWriter) repeat(ctx context.Context, head, item, separator, tail string, columns []int, rows []row) (total int64, err error) {
	const maxBytes = 1 << 20
	full := max(min(500, 30000/len(columns)), 1)
	if w.s.Dialect() == database.SQLite { // which has no round trips to save, and binds long lists slowly
		full = max(128/len(columns), 1)
	}
	var args []any
	for len(rows) > 0 {
		n := 0
		args = args[:0]
		for size := 0; n < min(full, len(rows)) && size < maxBytes; n++ {
			r := rows[n]
			for _, c := range columns {
				args = append(args, r.args[r.i*len(w.l.columns)+c])
			}
			size += r.batch.Size(r.i, r.i+1)
		}
		exec := w.s.exec
		if n == full {
			exec = w.s.execOften
		}
		found, err := exec(ctx, head+strings.Repeat(item+separator, n-1)+item+tail, args...)
		if err != nil {
			return 0, err
		}
		rows, total = rows[n:], total+found
	}
	return total, nil
}

func (w statementWriter) insertWith(ctx context.Context, rows []row, tail string) error {
	columns := make([]int, len(w.l.names))
	for i := range columns {
		columns[i] = i
	}
	_, err := w.repeat(ctx, insertInto(w.s.DB, w.table, w.l.names)+" VALUES ", "(?"+strings.Repeat(",?", len(columns)-1)+")", ",", tail, columns, rows)
	return err
}

func (w statementWriter) insertAll(ctx context.Context, e *encoded) error {
	rows := make([]row, e.batch.Len)
	for i := range rows {
		rows[i] = row{e, i}
	}
	return w.insertWith(ctx, rows, "")
}

func (w statementWriter) replace(ctx context.Context, rows []row) error {
	// A row whose key only collates alike must stay, and stop the insert.
	if _, err := w.delete(ctx, rows, w.s.Dialect() == database.MySQL); err != nil {
		return err
	}
	return w.insertWith(ctx, rows, "")
}

var errOtherRow = errors.New("a row collides with one that has another key, as when the key's collation ignores letter case; give it a binary one")

func (w statementWriter) upsert(ctx context.Context, rows []row) error {
	if w.s.Dialect() == database.SQLite {
		return w.insertWith(ctx, rows, onConflict(w.s.DB, w.l))
	}
	// MySQL updates whichever row is in the way. If that has another key, a NULL stops it.
	var same []string
	for _, c := range pick(w.l.columns, w.l.key) {
		format := "%s = VALUES(%[1]s)"
		if c.Type.Kind == catalog.String {
			format = "CAST(%s AS BINARY) = CAST(VALUES(%[1]s) AS BINARY)"
		}
		same = append(same, fmt.Sprintf(format, w.s.Quote(c.Name)))
	}
	guard := fmt.Sprintf("%s = IF(%s, %[1]s, NULL)", w.s.Quote(w.l.names[w.l.key[0]]), strings.Join(same, " AND "))
	err := w.insertWith(ctx, rows, " ON DUPLICATE KEY UPDATE "+strings.Join(append([]string{guard}, assignments(w.s.DB, w.l, "%s = VALUES(%[1]s)")...), ", "))
	const cannotBeNull = 1048
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == cannotBeNull {
		return errOtherRow
	}
	return err
}

func (w statementWriter) remove(ctx context.Context, rows []row) (int64, error) {
	return w.delete(ctx, rows, false)
}

func (w statementWriter) delete(ctx context.Context, rows []row, exactText bool) (int64, error) {
	if len(rows) == 0 {
		return 0, nil
	}
	var terms []string
	var columns []int
	var name, mark string
	for _, k := range w.l.key {
		t := w.l.columns[k].Type
		if name, mark = w.s.Quote(w.l.names[k]), "?"; t.Kind == catalog.Decimal && w.s.Dialect() == database.MySQL { // or it compares doubles
			mark = fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", t.Precision, t.Scale)
		}
		if terms, columns = append(terms, name+" = "+mark), append(columns, k); exactText && t.Kind == catalog.String {
			terms, columns = append(terms, "CONVERT("+name+" USING utf8mb4) COLLATE utf8mb4_bin = ?"), append(columns, k)
		}
	}
	head := "DELETE FROM " + w.s.QuoteTable(w.table) + " WHERE "
	if len(terms) == 1 {
		return w.repeat(ctx, head+name+" IN (", mark, ",", ")", columns, rows)
	}
	return w.repeat(ctx, head, "("+strings.Join(terms, " AND ")+")", " OR ", "", columns, rows)
}
