package store

import (
	"context"
	"database/sql"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/config"
)

// Types returns the stored aliases.
func (s *Store) Types(ctx context.Context) (catalog.Aliases, error) { return readTypes(ctx, s.db) }

func readTypes(ctx context.Context, q querier) (catalog.Aliases, error) {
	types := catalog.Aliases{}
	_, err := queryAll(ctx, q, func(rows *sql.Rows) (name string, err error) {
		var definition string
		if err := rows.Scan(&name, &definition); err != nil {
			return "", err
		}
		t, err := config.DecodeTable(definition)
		if err == nil {
			types[name] = t.Columns[0].Type
		}
		return name, err
	}, "SELECT name, definition FROM types")
	return types, err
}

// ChangeType lets change add the named alias to the stored ones, or delete it
// from them, with no other change in between.
func (s *Store) ChangeType(ctx context.Context, name string, change func(stored catalog.Aliases) error) error {
	return s.Change(ctx, func(tx *Tx) error {
		types, err := readTypes(ctx, tx.tx)
		if err != nil {
			return err
		}
		if err := change(types); err != nil {
			return err
		}
		t, kept := types[name]
		if !kept {
			return tx.exec(ctx, "DELETE FROM types WHERE name = ?", name)
		}
		definition, err := config.EncodeTable(&catalog.Table{Columns: []catalog.Column{{Name: name, Type: t}}})
		if err != nil {
			return err
		}
		return tx.exec(ctx, "INSERT OR IGNORE INTO types VALUES (?, ?)", name, definition)
	})
}
