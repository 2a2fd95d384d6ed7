package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
)

// Kind is a sort of definition that the store keeps for other packages, as JSON.
type Kind[T any] string

// All returns the definitions, by name.
func (k Kind[T]) All(ctx context.Context, v *View) ([]*T, error) { return k.query(ctx, v, "true") }

// Get returns the definition of a name in any letter case, or nil.
func (k Kind[T]) Get(ctx context.Context, v *View, name string) (*T, error) {
	found, err := k.query(ctx, v, "folded = ?", fold(name))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func (k Kind[T]) query(ctx context.Context, v *View, where string, args ...any) ([]*T, error) {
	return queryAll(ctx, v.tx, func(rows *sql.Rows) (*T, error) {
		var body []byte
		if err := rows.Scan(&body); err != nil {
			return nil, err
		}
		definition := new(T)
		return definition, json.Unmarshal(body, definition)
	}, "SELECT body FROM definitions WHERE kind = ? AND "+where+" ORDER BY folded", append([]any{string(k)}, args...)...)
}

// Put adds or replaces a definition. If owner is not nil, it is dropped with that table.
func (k Kind[T]) Put(ctx context.Context, tx *Tx, name string, owner *Table, definition *T) error {
	body, err := json.Marshal(definition)
	if err != nil {
		return err
	}
	ownerName := ""
	if owner != nil {
		ownerName = fold(owner.Name)
	}
	return tx.exec(ctx, "INSERT OR REPLACE INTO definitions VALUES (?, ?, (SELECT id FROM tables WHERE folded = ?), ?)",
		string(k), fold(name), ownerName, string(body))
}

// Delete removes a definition, if there is one.
func (k Kind[T]) Delete(ctx context.Context, tx *Tx, name string) error {
	return tx.exec(ctx, "DELETE FROM definitions WHERE kind = ? AND folded = ?", string(k), fold(name))
}

// LockPath returns the n-th file that processes may lock for a name.
func (k Kind[T]) LockPath(v *View, name string, n int) string {
	return filepath.Join(v.store.dir, "locks", fmt.Sprintf("%s-%x-%d", k, fold(name), n))
}
