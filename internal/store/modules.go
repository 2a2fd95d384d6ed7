package store

import (
	"context"
	"encoding/json"
	"time"
)

// Modules are the names in the registry.
const Modules Kind[Module] = "module"

// Module is a name and the versions under it.
type Module struct {
	Name string `json:"name"`
	// Owner is whoever added the first version through a server, unless that was an admin.
	Owner string `json:"owner,omitempty"`
	// Version and SHA256 are those of the version that the name stands for.
	Version  int             `json:"version"`
	SHA256   string          `json:"sha256"`
	Versions []ModuleVersion `json:"versions"`
	// Latest is the highest number given so far, so that none is given twice.
	Latest int `json:"latest"`
}

// ModuleVersion never changes.
type ModuleVersion struct {
	Version int       `json:"version"`
	SHA256  string    `json:"sha256"`
	Size    int       `json:"size"`
	Added   time.Time `json:"added"`
	// Types are the aliases that its transforms use.
	Types []string `json:"types,omitempty"`
	// Description is what `inspect --json` prints.
	Description json.RawMessage `json:"description"`
}

// Wasm returns a stored module's file.
func (v *View) Wasm(ctx context.Context, sha256 string) (wasm []byte, err error) {
	err = v.tx.QueryRowContext(ctx, "SELECT data FROM wasm WHERE sha256 = ?", sha256).Scan(&wasm)
	return wasm, err
}

// PutWasm keeps a module's file, once for all the names that it has.
func (tx *Tx) PutWasm(ctx context.Context, sha256 string, wasm []byte) error {
	return tx.exec(ctx, "INSERT OR IGNORE INTO wasm VALUES (?, ?)", sha256, wasm)
}

// SweepWasm removes the files that no version of any module has.
func (tx *Tx) SweepWasm(ctx context.Context) error {
	return tx.exec(ctx, `DELETE FROM wasm WHERE sha256 NOT IN
		(SELECT v.value ->> 'sha256' FROM definitions, json_each(body, '$.versions') v WHERE kind = ?)`, string(Modules))
}
