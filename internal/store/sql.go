package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// queryAll returns what scan makes of each row.
func queryAll[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// eachRow calls visit for each row of a result, until it returns false.
func eachRow(rows *sql.Rows, err error, visit func() bool, into ...any) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if !visit() {
			break
		}
	}
	return rows.Err()
}

// rowsPerStatement caps the rows of one multi-row statement. It is a power of two.
const rowsPerStatement = 128

// statementKey is a statement in which item comes a number of times, with commas between.
type statementKey struct {
	head, item, tail string
	items            int
}

// inStatements cuts key.items items into runs, and gives each its prepared
// statement. Their lengths are powers of two, so that few are ever prepared.
// A # in the item stands for its place in the run.
func (v *View) inStatements(ctx context.Context, key statementKey, run func(stmt *sql.Stmt, start, end int) error) (err error) {
	total := key.items
	key.items = rowsPerStatement
	for start := 0; start < total; start += key.items {
		for key.items > total-start {
			key.items /= 2
		}
		stmt := v.statements[key]
		if stmt == nil {
			items := make([]string, key.items)
			for i := range items {
				items[i] = strings.ReplaceAll(key.item, "#", fmt.Sprint(i))
			}
			if stmt, err = v.tx.PrepareContext(ctx, key.head+strings.Join(items, ",")+key.tail); err != nil { //nolint:sqlclosecheck // it ends with the transaction
				return err
			}
			v.statements[key] = stmt
		}
		if err := run(stmt, start, start+key.items); err != nil {
			return err
		}
	}
	return nil
}
