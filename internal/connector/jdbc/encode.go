package jdbc

import (
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
)

// row is one row of a batch.
type row struct {
	*encoded
	i int
}

func (r row) adds() bool { return r.batch.Kind(r.i).Adds() }

// endsMove reports whether the row before is this one under another key. Such an update
// may come as a delete and an insert, which are then alone in having their position.
func (r row) endsMove() bool {
	b, before := r.batch, row{r.encoded, r.i - 1}
	if r.i == 0 || !r.adds() || before.adds() || before.key() == r.key() {
		return false
	}
	if b.Kind(before.i) == abi.UpdateBefore {
		return true
	}
	shares := func(i int) bool { return i >= 0 && i < b.Len && b.Position(i) == b.Position(r.i) }
	return b.Position(r.i) != 0 && shares(before.i) && !shares(before.i-1) && !shares(r.i+1)
}

// encoded is a batch with the work done that needs no connection.
type encoded struct {
	batch  *changelog.Batch
	doubts []doubt
	// refuse is set in a job that skips the rows which the database refuses.
	refuse refuser
	// lines is COPY's text for PostgreSQL, and args has the arguments for the others.
	lines []byte
	args  []any
	keys  string
	// lineEnds and keyEnds have a 0, and then the end of each row's part.
	lineEnds, keyEnds []int32
}

func (e *encoded) rows() []row {
	rows := make([]row, e.batch.Len)
	for i := range rows {
		rows[i] = row{e, i}
	}
	return rows
}

func (r row) key() string { return r.keys[r.keyEnds[r.i]:r.keyEnds[r.i+1]] }

func (r row) line() []byte { return r.lines[r.lineEnds[r.i]:r.lineEnds[r.i+1]] }

func (t *target) encode(db *database.DB, b *changelog.Batch) (*encoded, error) {
	l, dialect := t.layout.Load(), db.Dialect()
	if l.misfit != nil {
		return nil, l.misfit
	}
	doubts, err := l.fit.check(b)
	if err != nil {
		return nil, fmt.Errorf("table %s, %w", t.id, err)
	}
	e := &encoded{batch: b, doubts: doubts}
	if l.key != nil {
		var keys []byte
		e.keyEnds = make([]int32, b.Len+1)
		for i := range b.Len {
			keys = b.AppendKey(keys, l.key, i)
			e.keyEnds[i+1] = int32(len(keys))
		}
		e.keys = string(keys)
	}
	if dialect != database.PostgreSQL {
		e.args = make([]any, 0, b.Len*len(b.Columns))
		for i := range b.Len {
			for j, v := range b.Columns {
				e.args = append(e.args, bind(db, &l.columns[j], v, i))
			}
		}
		return e, nil
	}
	e.lines, e.lineEnds = make([]byte, 0, b.Size(0, b.Len)*3/2), make([]int32, b.Len+1)
	for i := range b.Len {
		if b.Kind(i).Adds() {
			for j, v := range b.Columns {
				e.lines = append(database.AppendCopy(e.lines, v, i, l.columns[j].Type.Kind), '\t')
			}
			e.lines[len(e.lines)-1] = '\n'
		}
		e.lineEnds[i+1] = int32(len(e.lines))
	}
	return e, nil
}

// rowError is an error about one row, which the job names by its place and its key.
type rowError struct {
	error
	position int64
}

func (e rowError) Unwrap() error { return e.error }

func (e rowError) Position() int64 { return e.position }

func bind(db *database.DB, column *catalog.Column, v *abi.Vector, i int) any {
	if column.SourceType == "json" && !v.IsNull(i) {
		return db.ForJSON(string(text.Append(nil, v, i)))
	}
	if column.Type.Kind == catalog.String && v.Type.Kind != catalog.String && !v.IsNull(i) {
		return string(text.Append(nil, v, i))
	}
	return db.Bind(v, i)
}
