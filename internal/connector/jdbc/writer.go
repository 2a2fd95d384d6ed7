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

// writer changes many rows of one table at once: a target's own, or one of its stage.
type writer interface {
	insertAll(ctx context.Context, e *encoded) error
	insert(ctx context.Context, rows []row) error
	// insertKeys writes only the key columns.
	insertKeys(ctx context.Context, rows []row) error
	// upsert takes no key twice.
	upsert(ctx context.Context, rows []row) error
	// remove deletes the rows that have exactly these keys, and returns how many it found.
	remove(ctx context.Context, rows []row) (int64, error)
}

// writer takes a table's name as SQL knows it.
func (t *target) writer(table string) writer {
	if t.session.Dialect() == database.PostgreSQL {
		return copyWriter{t, t.layout.Load(), table}
	}
	return statementWriter{t, t.layout.Load(), table}
}

func onConflict(db *database.DB, l *layout) string {
	clause := " ON CONFLICT (" + db.QuoteAll(pick(l.names, l.key)) + ") DO "
	if list := eachName(db, pick(l.names, l.settable()), "%s = excluded.%[1]s"); list != nil {
		return clause + "UPDATE SET " + strings.Join(list, ", ")
	}
	return clause + "NOTHING"
}

// copyWriter writes to PostgreSQL by COPY, through temporary tables where it must match keys.
type copyWriter struct {
	t     *target
	l     *layout
	table string
}

func (w copyWriter) copy(ctx context.Context, table string, names []string, lines []byte) error {
	return w.t.session.copy(ctx, "COPY "+table+" ("+w.t.session.QuoteAll(names)+") FROM STDIN", lines)
}

func (w copyWriter) insertAll(ctx context.Context, e *encoded) error {
	return w.copy(ctx, w.table, w.l.names, e.lines)
}

func (w copyWriter) insert(ctx context.Context, rows []row) error {
	return w.copy(ctx, w.table, w.l.names, linesOf(rows))
}

func (w copyWriter) insertKeys(ctx context.Context, rows []row) error {
	return w.copy(ctx, w.table, pick(w.l.names, w.l.key), w.keyLines(rows))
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

func (w copyWriter) keyLines(rows []row) (lines []byte) {
	for _, r := range rows {
		for _, k := range w.l.key {
			lines = append(database.AppendCopy(lines, r.batch.Columns[k], r.i, w.l.columns[k].Type.Kind), '\t')
		}
		lines[len(lines)-1] = '\n'
	}
	return lines
}

// through runs a statement on a temporary table x of the given lines, and returns how many rows it matched.
func (w copyWriter) through(ctx context.Context, names []string, lines []byte, statement func(x string) string) (int64, error) {
	const x = "pg_temp.millrace_batch"
	s := w.t.session
	if err := s.run(ctx, "CREATE TEMPORARY TABLE "+x+" AS SELECT "+s.QuoteAll(names)+" FROM "+w.table+" WITH NO DATA"); err != nil {
		return 0, needsTemporary(err)
	}
	if err := w.copy(ctx, x, names, lines); err != nil {
		return 0, err
	}
	matched, err := s.exec(ctx, statement(x))
	if err != nil {
		return 0, err
	}
	return matched, s.run(ctx, "DROP TABLE "+x)
}

func (w copyWriter) upsert(ctx context.Context, rows []row) error {
	db := w.t.session.DB
	_, err := w.through(ctx, w.l.names, linesOf(rows), func(x string) string {
		return insertInto(db, w.table, w.l.names) + " SELECT * FROM " + x + onConflict(db, w.l)
	})
	return err
}

func (w copyWriter) remove(ctx context.Context, rows []row) (int64, error) {
	if len(rows) == 0 {
		return 0, nil
	}
	return w.through(ctx, pick(w.l.names, w.l.key), w.keyLines(rows), func(x string) string {
		return "DELETE FROM " + w.t.only(w.table) + " t USING " + x + " x WHERE " + w.t.sameKey("t", "x")
	})
}

// statementWriter writes to MySQL or SQLite by statements of many rows.
type statementWriter struct {
	t     *target
	l     *layout
	table string
}

// repeat runs head, then item for each row with a separator between, then tail; in statements that are not too large.
func (w statementWriter) repeat(ctx context.Context, head, item, separator, tail string, columns []int, rows []row) (total int64, err error) {
	const maxBytes = 1 << 20
	s := w.t.session
	full := max(min(500, 30000/len(columns)), 1)
	if s.Dialect() == database.SQLite { // which has no round trips to save, and binds long lists slowly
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
		exec := s.exec
		if n == full {
			exec = s.execOften
		}
		found, err := exec(ctx, head+strings.Repeat(item+separator, n-1)+item+tail, args...)
		if err != nil {
			return 0, err
		}
		rows, total = rows[n:], total+found
	}
	return total, nil
}

func (w statementWriter) insertWith(ctx context.Context, columns []int, rows []row, tail string) error {
	head := insertInto(w.t.session.DB, w.table, pick(w.l.names, columns)) + " VALUES "
	_, err := w.repeat(ctx, head, "(?"+strings.Repeat(",?", len(columns)-1)+")", ",", tail, columns, rows)
	return err
}

func (w statementWriter) insertAll(ctx context.Context, e *encoded) error {
	return w.insert(ctx, e.rows())
}

func (w statementWriter) insert(ctx context.Context, rows []row) error {
	return w.insertWith(ctx, w.l.all(), rows, "")
}

func (w statementWriter) insertKeys(ctx context.Context, rows []row) error {
	return w.insertWith(ctx, w.l.key, rows, "")
}

var errOtherRow = errors.New("a row collides with one that has another key")

func (w statementWriter) upsert(ctx context.Context, rows []row) error {
	db := w.t.session.DB
	if db.Dialect() == database.SQLite {
		return w.insertWith(ctx, w.l.all(), rows, onConflict(db, w.l))
	}
	// MySQL updates whichever row is in the way, and cannot raise an error in an expression.
	// So if that row has another key, the greatest integer is made to overflow.
	var same []string
	for _, k := range w.l.key {
		name := db.Quote(w.l.names[k])
		same = append(same, w.t.sameValue(k, name, "VALUES("+name+")"))
	}
	guard := fmt.Sprintf("%s = IF(~0 + IF(%s, 0, 1), %[1]s, %[1]s)", db.Quote(w.l.names[w.l.key[0]]), strings.Join(same, " AND "))
	assignments := slices.Insert(eachName(db, pick(w.l.names, w.l.settable()), "%s = VALUES(%[1]s)"), 0, guard)
	err := w.insertWith(ctx, w.l.all(), rows, " ON DUPLICATE KEY UPDATE "+strings.Join(assignments, ", "))
	const outOfRange = 1690
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == outOfRange {
		return errOtherRow
	}
	return err
}

func (w statementWriter) remove(ctx context.Context, rows []row) (int64, error) {
	head := "DELETE FROM " + w.table + " WHERE "
	condition, columns := w.t.hasKey("", 0)
	// MySQL finds no TIME in a list of arguments.
	k := columns[0]
	if kind := w.l.columns[k].Type.Kind; len(columns) == 1 && kind != catalog.Decimal && kind != catalog.Time {
		return w.repeat(ctx, head+w.t.session.Quote(w.l.names[k])+" IN (", "?", ",", ")", columns, rows)
	}
	return w.repeat(ctx, head, "("+condition+")", " OR ", "", columns, rows)
}
