// Package registry keeps modules in the store: versions that never change, known
// by their SHA-256, under a name that can be moved between them.
package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/runtime"
)

// What a caller may have got wrong. Any other error is the store's.
var (
	ErrNotFound = errors.New("no such module")
	ErrRefused  = errors.New("the module is refused")
	ErrNotOwner = errors.New("the name is another owner's")
	// ErrConflict is for a module that is in use, or has no version to go back to.
	ErrConflict = errors.New("the module cannot be changed")
	ErrFull     = errors.New("the owner has no room left")
)

const (
	maxDescriptionBytes = 64 << 10
	maxTransforms       = 64
)

// A name has no dot or slash, so that it is never taken for a path.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)

// Registry is the modules of a home, as one caller sees them.
type Registry struct {
	Home *store.Home
	// Owner, if set, sees and changes only the modules that it added.
	Owner string
	// MaxVersions and MaxBytes, if set, cap all that Owner keeps.
	MaxVersions, MaxBytes int
}

func (r Registry) sees(m *store.Module) bool {
	return m != nil && (r.Owner == "" || r.Owner == m.Owner)
}

// CheckName says why a module cannot have that name.
func CheckName(name string) error {
	switch {
	case !validName.MatchString(name):
		return fault.Newf(ErrRefused, "a module's name has up to 63 letters, digits, - and _, and starts with a letter or a digit; %.80q does not", name)
	case hashRef.MatchString(name):
		return fault.Newf(ErrRefused, "the name %s would be taken for a hash", name)
	case slices.ContainsFunc(append(executor.Builtins(), "Wasm"), func(b string) bool { return strings.EqualFold(b, name) }):
		return fault.Newf(ErrRefused, "%s is the name of a built-in; choose another", name)
	}
	return nil
}

// Add admits, compiles and describes a module, and then moves the name to it.
// Bytes that the name has had before make no new version, and created is false.
func (r Registry) Add(ctx context.Context, config executor.Config, name string, wasm []byte) (m *store.Module, created bool, err error) {
	if err := CheckName(name); err != nil {
		return nil, false, err
	}
	// Spare a stranger's name the compilation.
	if err := r.Home.Read(ctx, func(v *store.View) error { _, err := r.claim(ctx, v, name); return err }); err != nil {
		return nil, false, err
	}
	version, err := describe(ctx, config, name, wasm)
	if ctx.Err() != nil || errors.Is(err, runtime.ErrClosed) {
		return nil, false, errors.Join(err, ctx.Err())
	} else if err != nil {
		return nil, false, fault.Mark(err, ErrRefused)
	}
	err = r.Home.Change(ctx, func(tx *store.Tx) error {
		if m, err = r.claim(ctx, tx.View, name); err != nil {
			return err
		}
		if known := findVersion(m, version.SHA256); known != nil {
			return moveTo(ctx, tx, m, known)
		}
		if err := r.checkRoom(ctx, tx.View, version.Size); err != nil {
			return err
		}
		m.Latest++
		version.Version, created = m.Latest, true
		m.Versions = append(m.Versions, *version)
		return errors.Join(tx.PutWasm(ctx, version.SHA256, wasm), moveTo(ctx, tx, m, version))
	})
	return m, created, err
}

func moveTo(ctx context.Context, tx *store.Tx, m *store.Module, v *store.ModuleVersion) error {
	m.Version, m.SHA256 = v.Version, v.SHA256
	return store.Modules.Put(ctx, tx, m.Name, nil, m)
}

// claim returns the caller's module of that name, or a new one.
func (r Registry) claim(ctx context.Context, v *store.View, name string) (*store.Module, error) {
	switch m, err := store.Modules.Get(ctx, v, name); {
	case err != nil || r.sees(m):
		return m, err
	case m != nil:
		return nil, fault.Newf(ErrNotOwner, "the module %s belongs to someone else; choose another name", name)
	}
	return &store.Module{Name: name, Owner: r.Owner}, nil
}

func (r Registry) checkRoom(ctx context.Context, view *store.View, size int) error {
	own, err := r.list(ctx, view)
	versions := 1
	for _, m := range own {
		for _, v := range m.Versions {
			versions, size = versions+1, size+v.Size
		}
	}
	switch {
	case r.MaxVersions > 0 && versions > r.MaxVersions:
		return fault.Newf(ErrFull, "one owner may keep %d versions of modules; remove some", r.MaxVersions)
	case r.MaxBytes > 0 && size > r.MaxBytes:
		return fault.Newf(ErrFull, "one owner may keep %d MiB of modules; remove some", r.MaxBytes>>20)
	}
	return err
}

func describe(ctx context.Context, config executor.Config, name string, wasm []byte) (*store.ModuleVersion, error) {
	module, err := config.Runtime.Load(ctx, name, wasm)
	if err != nil {
		return nil, err
	}
	first, err := module.Describe(ctx, "", config.Sandbox)
	if err != nil {
		return nil, err
	}
	if len(first.Transforms) > maxTransforms {
		return nil, fmt.Errorf("%s: it has %d transforms, and a stored module may have %d", name, len(first.Transforms), maxTransforms)
	}
	types := slices.Clone(first.Types)
	for _, transform := range first.Transforms {
		d, err := module.Describe(ctx, transform, config.Sandbox)
		if err != nil {
			return nil, err
		}
		types = append(types, d.Types...)
	}
	slices.Sort(types)
	v := &store.ModuleVersion{SHA256: module.Hash(), Size: len(wasm), Added: time.Now().UTC().Truncate(time.Second), Types: slices.Compact(types)}
	v.Description, err = json.Marshal(report.OfGuest(&executor.Guest{Hash: v.SHA256, Description: first}))
	if len(v.Description)+len(strings.Join(v.Types, " ")) > maxDescriptionBytes {
		return nil, fmt.Errorf("%s: its description is longer than %d KiB", name, maxDescriptionBytes>>10)
	}
	return v, err
}

// List returns the modules, by name.
func (r Registry) List(ctx context.Context) (all []*store.Module, err error) {
	err = r.Home.Read(ctx, func(v *store.View) error { all, err = r.list(ctx, v); return err })
	return all, err
}

func (r Registry) list(ctx context.Context, v *store.View) ([]*store.Module, error) {
	all, err := store.Modules.All(ctx, v)
	return slices.DeleteFunc(all, func(m *store.Module) bool { return !r.sees(m) }), err
}

// Get returns the module, and the version of it, that a name, name@version or hash stands for.
func (r Registry) Get(ctx context.Context, ref string) (m *store.Module, version *store.ModuleVersion, err error) {
	err = r.Home.Read(ctx, func(v *store.View) error { m, version, err = r.get(ctx, v, ref); return err })
	if m == nil && err == nil {
		err = unknown(ref, nil)
	}
	return m, version, err
}

func unknown(ref string, all []*store.Module) error {
	var names []string
	for _, m := range all {
		names = append(names, m.Name)
	}
	return fault.Newf(ErrNotFound, "there is no stored module %.100q%s", ref, suggest.Hint(ref, names))
}

// Rollback moves a name to a version or, for 0, to the one before its current one.
func (r Registry) Rollback(ctx context.Context, name string, to int) (m *store.Module, err error) {
	if to != 0 {
		name = fmt.Sprintf("%s@%d", name, to)
	}
	err = r.Home.Change(ctx, func(tx *store.Tx) error {
		var version *store.ModuleVersion
		if m, version, err = r.get(ctx, tx.View, name); err != nil {
			return err
		}
		if !namesVersion(name) {
			i := slices.IndexFunc(m.Versions, func(v store.ModuleVersion) bool { return v.Version == m.Version })
			if i == 0 {
				return fault.Newf(ErrConflict, "%s is at version %d, and has none before that", m.Name, m.Version)
			}
			version = &m.Versions[i-1]
		}
		return moveTo(ctx, tx, m, version)
	})
	return m, err
}

// Remove removes a name with all its versions or, given name@version or a hash,
// that one. It refuses what a job or a mapping uses.
func (r Registry) Remove(ctx context.Context, ref string) error {
	return r.Home.Change(ctx, func(tx *store.Tx) error {
		m, version, err := r.get(ctx, tx.View, ref)
		if err != nil {
			return err
		}
		whole, prefix := !namesVersion(ref) || len(m.Versions) == 1, m.Name+"@"
		if !whole {
			if prefix += version.SHA256; version.Version == m.Version {
				return fault.Newf(ErrConflict, "version %d is the current one of %s; roll back first, or remove the name", m.Version, m.Name)
			}
		}
		if err := r.checkUnused(ctx, tx.View, ref, prefix); err != nil {
			return err
		}
		if whole {
			err = store.Modules.Delete(ctx, tx, m.Name)
		} else {
			number := version.Version
			m.Versions = slices.DeleteFunc(m.Versions, func(v store.ModuleVersion) bool { return v.Version == number })
			err = store.Modules.Put(ctx, tx, m.Name, nil, m)
		}
		return errors.Join(err, tx.SweepWasm(ctx))
	})
}
