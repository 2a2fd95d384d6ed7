package registry

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
)

// hashRef matches a hash, or enough of its start.
var hashRef = regexp.MustCompile(`(?i)^(?:sha256:)?([0-9a-f]{12,64})$`)

func namesVersion(ref string) bool { return strings.Contains(ref, "@") || hashRef.MatchString(ref) }

// Resolve is executor.Config.Modules.
func (r Registry) Resolve(ctx context.Context, ref string) (*executor.StoredModule, error) {
	m, version, err := r.Get(ctx, ref)
	if errors.Is(err, ErrNotFound) && !namesVersion(ref) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx) // others may wait for the same compilation
	read := func() (wasm []byte, err error) {
		err = r.Home.Read(ctx, func(v *store.View) error { wasm, err = v.Wasm(ctx, version.SHA256); return err })
		return wasm, err
	}
	return &executor.StoredModule{Name: m.Name, Version: version.Version, SHA256: version.SHA256, Read: read}, nil
}

func (r Registry) get(ctx context.Context, view *store.View, ref string) (*store.Module, *store.ModuleVersion, error) {
	name, which, given := strings.Cut(ref, "@")
	m, err := store.Modules.Get(ctx, view, name)
	if err != nil {
		return nil, nil, err
	}
	if !r.sees(m) {
		return r.getByHash(ctx, view, ref)
	}
	if !given {
		which = m.SHA256
	}
	if version := findVersion(m, which); version != nil {
		return m, version, nil
	}
	var numbers []string
	for _, v := range m.Versions {
		numbers = append(numbers, strconv.Itoa(v.Version))
	}
	return nil, nil, fault.Newf(ErrNotFound, "the module %s has no version %.80q; it has %s", m.Name, which, suggest.List(numbers))
}

func (r Registry) getByHash(ctx context.Context, view *store.View, ref string) (found *store.Module, version *store.ModuleVersion, err error) {
	all, err := r.list(ctx, view)
	if err != nil {
		return nil, nil, err
	}
	for _, m := range all {
		for i, v := range m.Versions {
			switch {
			case !hasHash(v, ref):
			case version == nil:
				found, version = m, &m.Versions[i]
			case version.SHA256 != v.SHA256:
				return nil, nil, fault.Newf(ErrNotFound, "several modules have a hash that starts with %s; give all of it", ref)
			}
		}
	}
	if name, _, _ := strings.Cut(ref, "@"); found == nil {
		return nil, nil, unknown(name, all)
	}
	return found, version, nil
}

func hasHash(v store.ModuleVersion, ref string) bool {
	match := hashRef.FindStringSubmatch(ref)
	return match != nil && strings.HasPrefix(v.SHA256, strings.ToLower(match[1]))
}

// findVersion returns the version with that number or hash, or nil.
func findVersion(m *store.Module, which string) *store.ModuleVersion {
	for i, v := range m.Versions {
		if strings.TrimPrefix(which, "v") == strconv.Itoa(v.Version) || hasHash(v, which) {
			return &m.Versions[i]
		}
	}
	return nil
}
