// Package aliases keeps the named types: those in the store, and those in the
// extension folder, which win over them.
package aliases

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
)

// Stored is the source of a type that a statement created.
const Stored = "CLI"

// Registry finds, creates and drops named types.
type Registry struct {
	Home *store.Home
	// ExtensionDir holds .sql files of CREATE TYPE statements. It may be "".
	ExtensionDir string
}

// Set is the types at one moment.
type Set struct {
	Types catalog.Aliases
	// files has the name of the file that defines each extension type.
	files map[string]string
}

// Source returns the name of the file that defines a type, or Stored.
func (s Set) Source(name string) string {
	if file, ok := s.files[name]; ok {
		return file
	}
	return Stored
}

// Load returns all the types.
func (r *Registry) Load(ctx context.Context) (Set, error) {
	stored := catalog.Aliases{}
	s, err := r.Home.Existing(ctx)
	if s != nil {
		stored, err = s.Types(ctx)
	}
	if err != nil {
		return Set{}, err
	}
	return r.extend(stored)
}

func (r *Registry) extend(stored catalog.Aliases) (Set, error) {
	set := Set{Types: maps.Clone(stored), files: map[string]string{}}
	if r.ExtensionDir == "" {
		return set, nil
	}
	entries, err := os.ReadDir(r.ExtensionDir)
	if err != nil {
		return set, fmt.Errorf("the extension folder: %w", err)
	}
	for _, e := range entries {
		if e.IsDir() || !strings.EqualFold(filepath.Ext(e.Name()), ".sql") || strings.HasPrefix(e.Name(), ".") {
			continue
		}
		path := filepath.Join(r.ExtensionDir, e.Name())
		if err := set.loadFile(path); err != nil {
			return set, fmt.Errorf("%s: %w", path, err)
		}
	}
	return set, nil
}

func (s Set) loadFile(path string) error {
	script, err := config.ReadFile(path)
	if err != nil {
		return err
	}
	for statement, err := range sqlsyntax.Statements(script) {
		if err == nil {
			err = s.loadStatement(statement, filepath.Base(path))
		}
		if err != nil {
			return sqlsyntax.Locate(err, script)
		}
	}
	return nil
}

func (s Set) loadStatement(statement sqlsyntax.Statement, file string) error {
	create, ok := statement.(*sqlsyntax.CreateType)
	if !ok {
		return sqlsyntax.Errorf(statement, "an extension file may hold only CREATE TYPE statements")
	}
	name, t, err := s.resolve(create)
	if err != nil {
		return err
	}
	if other, taken := s.files[name]; taken && create.IfNotExists {
		return nil
	} else if taken {
		return sqlsyntax.Errorf(create.Name, "type %s already exists: %s defines it", name, other)
	}
	s.Types[name], s.files[name] = t, file
	return nil
}

func (s Set) resolve(create *sqlsyntax.CreateType) (string, catalog.Type, error) {
	if err := catalog.CheckAliasName(create.Name.Text); err != nil {
		return "", catalog.Type{}, sqlsyntax.Errorf(create.Name, "%w", err)
	}
	t, err := create.Type.Type(s.Types)
	return strings.ToUpper(create.Name.Text), t, err
}

// change runs f on the types as they are inside a transaction of the store.
func (r *Registry) change(ctx context.Context, name string, f func(s *store.Store, set Set, stored catalog.Aliases) error) error {
	s, err := r.Home.Open(ctx)
	if err != nil {
		return err
	}
	return s.ChangeType(ctx, name, func(stored catalog.Aliases) error {
		set, err := r.extend(stored)
		if err != nil {
			return err
		}
		return f(s, set, stored)
	})
}

// Create runs CREATE TYPE, and returns its message.
func (r *Registry) Create(ctx context.Context, create *sqlsyntax.CreateType) (message string, err error) {
	err = r.change(ctx, strings.ToUpper(create.Name.Text), func(_ *store.Store, set Set, stored catalog.Aliases) error {
		name, t, err := set.resolve(create)
		switch old, exists := set.Types[name]; {
		case err != nil:
			return err
		case exists && create.IfNotExists:
			message = fmt.Sprintf("Type %s already exists, as %s; it is unchanged.", name, old.Expanded())
		case exists && set.Source(name) != Stored:
			return sqlsyntax.Errorf(create.Name, "type %s already exists: the extension file %s defines it", name, set.Source(name))
		case exists:
			return sqlsyntax.Errorf(create.Name, "type %s already exists, as %s; drop it first", name, old.Declared())
		default:
			stored[name], message = t, fmt.Sprintf("Created type %s as %s.", name, t.Expanded())
		}
		return nil
	})
	return message, err
}

// Drop runs DROP TYPE, and returns its message.
func (r *Registry) Drop(ctx context.Context, name string, ifExists bool) (message string, err error) {
	name = strings.ToUpper(name)
	err = r.change(ctx, name, func(s *store.Store, set Set, stored catalog.Aliases) error {
		if err := catalog.CheckAliasName(name); err != nil {
			return fmt.Errorf("%s is not a named type, and cannot be dropped", name)
		}
		switch _, exists := set.Types[name]; {
		case !exists && ifExists:
			message = fmt.Sprintf("Type %s does not exist.", name)
			return nil
		case !exists:
			return fmt.Errorf("type %s does not exist", name)
		case set.Source(name) != Stored:
			return fmt.Errorf("type %s cannot be dropped: the extension file %s defines it", name, set.Source(name))
		}
		users, err := set.users(ctx, s, stored, name)
		if len(users) > 0 {
			err = errors.Join(err, fmt.Errorf("type %s cannot be dropped: it is used by %s", name, strings.Join(users, ", ")))
		}
		delete(stored, name)
		message = fmt.Sprintf("Dropped type %s.", name)
		return err
	})
	return message, err
}

func (s Set) users(ctx context.Context, home *store.Store, stored catalog.Aliases, name string) (users []string, err error) {
	for _, other := range slices.Sorted(maps.Keys(s.Types)) {
		if other != name && slices.Contains(Within(s.Types[other], stored[other]), name) {
			users = append(users, "type "+other)
		}
	}
	var modules []*store.Module
	if err := home.Read(ctx, func(v *store.View) (err error) { modules, err = store.Modules.All(ctx, v); return err }); err != nil {
		return nil, err
	}
	for _, m := range modules {
		for _, v := range m.Versions {
			if slices.ContainsFunc(v.Types, func(t string) bool { return strings.EqualFold(t, name) }) {
				users = append(users, fmt.Sprintf("the module %s@%d", m.Name, v.Version))
			}
		}
	}
	runs, err := home.Running()
	for _, run := range runs {
		if slices.Contains(run.Types, name) {
			users = append(users, fmt.Sprintf("the running job %s (process %d)", run.Job, run.PID))
		}
	}
	return users, err
}

// Within returns the aliases that the types were declared with, at any depth.
func Within(types ...catalog.Type) (names []string) {
	for _, t := range types {
		if t.Alias != "" {
			names = append(names, t.Alias)
		}
		for _, f := range t.Fields {
			names = append(names, Within(f.Type)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
