package database

import (
	"bytes"
	"context"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// CopyWatched is CopyWhole that also shows watch each row as PostgreSQL spells it.
// A NULL is nil, and the fields are valid only during the call.
func CopyWatched(ctx context.Context, conn *pgx.Conn, query string, t *catalog.Table, batchRows int,
	emit Emit, watch func([][]byte),
) error {
	c := &cutter{table: t, parse: ParsePostgres, batchRows: batchRows, emit: finishing(emit, func(part *changelog.Part) {
		keepOpaque(part, t)
		nameKeys(part, t, ParsePostgres)
	})}
	_, err := conn.PgConn().CopyTo(ctx, io.MultiWriter(&rowWatcher{watch: watch}, c), "COPY ("+query+"\n) TO STDOUT")
	return c.finish(err)
}

// rowWatcher splits the rows of COPY's text format. The server sends each row as one message, and so as one Write.
type rowWatcher struct {
	watch  func([][]byte)
	fields [][]byte
}

func (w *rowWatcher) Write(row []byte) (int, error) {
	w.fields = w.fields[:0]
	escaped := bytes.IndexByte(row, '\\') >= 0
	for field := range bytes.SplitSeq(bytes.TrimSuffix(row, []byte("\n")), []byte("\t")) {
		switch {
		case !escaped:
		case string(field) == `\N`:
			field = nil
		case bytes.IndexByte(field, '\\') >= 0:
			field = appendUnescaped(nil, field)
		}
		w.fields = append(w.fields, field)
	}
	w.watch(w.fields)
	return len(row), nil
}
