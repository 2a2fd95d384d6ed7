package server

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/server/token"
	"github.com/millrace-project/millrace/internal/server/worker"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

// Modules is a registry, with the answers that the API and the command line share.
type Modules struct {
	registry.Registry
	// Config describes the modules that are added.
	Config executor.Config
}

// Add stores a module. created is false if the name has had those bytes before.
func (m Modules) Add(ctx context.Context, name string, wasm []byte) (_ *store.Module, created bool, err error) {
	return m.Registry.Add(ctx, m.Config, name, wasm)
}

// List is never nil.
func (m Modules) List(ctx context.Context) ([]*store.Module, error) {
	all, err := m.Registry.List(ctx)
	return append([]*store.Module{}, all...), err
}

// Show returns a module with all its versions or, for name@version or a hash, as if it had only that one.
func (m Modules) Show(ctx context.Context, ref string) (*store.Module, error) {
	module, v, err := m.Get(ctx, ref)
	if err == nil && !strings.EqualFold(ref, module.Name) {
		module.Version, module.SHA256, module.Versions = v.Version, v.SHA256, []store.ModuleVersion{*v}
	}
	return module, err
}

// modules returns the registry as the caller sees it, with the confined configuration that its guests run under.
func (s *Server) modules(c *call) Modules {
	m := Modules{registry.Registry{Home: s.Home}, s.Runner.Config()}
	if c.who.Role != token.Admin {
		m.Owner, m.MaxVersions, m.MaxBytes = c.who.Owner, s.Limits.Versions, int(s.Limits.StoredBytes)
	}
	m.Config.Warn, m.Config.Log, m.Config.Progress, m.Config.Stdin, m.Config.Stdout = nil, nil, nil, nil, nil
	worker.Confine(&m.Config, m.Registry, s.Allow)
	return m
}

func (s *Server) listModules(c *call) error {
	all, err := s.modules(c).List(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, all)
}

func (s *Server) showModule(c *call) error {
	m, err := s.modules(c).Show(c.ctx, c.r.PathValue("name"))
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, m)
}

func (s *Server) addModule(c *call) error {
	name := c.r.PathValue("name")
	if err := registry.CheckName(name); err != nil {
		return err
	}
	if _, err := s.admit(c, 1); err != nil {
		return err
	}
	wasm, err := io.ReadAll(c)
	if err != nil {
		return err
	}
	var m *store.Module
	var created bool
	if err := s.compiling(c, func() error { m, created, err = s.modules(c).Add(c.ctx, name, wasm); return err }); err != nil {
		return err
	}
	if s.compiled.Store(m.SHA256, true); created {
		return c.reply(http.StatusCreated, m)
	}
	return c.reply(http.StatusOK, m)
}

func (s *Server) removeModule(c *call) error {
	return c.done(s.modules(c).Remove(c.ctx, c.r.PathValue("name")))
}

func (s *Server) rollbackModule(c *call) error {
	var body struct {
		Version int `json:"version"`
	}
	version, err := c.number("version")
	if err = cmp.Or(err, c.decode(&body)); err != nil {
		return err
	}
	m, err := s.modules(c).Rollback(c.ctx, c.r.PathValue("name"), cmp.Or(version, body.Version))
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, m)
}

func (s *Server) builtins(ctx context.Context) (all []report.Module, err error) {
	for _, name := range executor.Builtins() {
		guest, err := s.Runner.Inspect(ctx, name)
		if err != nil {
			return nil, err
		}
		s.compiled.Store(strings.ToLower(name), true)
		all = append(all, report.OfGuest(guest))
	}
	return all, nil
}

func (s *Server) listTransforms(c *call) error {
	all, err := s.builtins(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, all)
}

// compileFirst puts a transform in the compile cache, within the limit on
// compilations, so that workers do not each compile it. They report its faults.
func (s *Server) compileFirst(c *call, p pipeline.Plugin) error {
	name, config := p.Name, s.modules(c).Config
	if strings.EqualFold(name, "Wasm") {
		name = p.Options.String("module")
	}
	key := strings.ToLower(name)
	if stored, _ := config.Modules(c.ctx, name); stored != nil {
		key = stored.SHA256
	}
	if _, known := s.compiled.Load(key); known {
		return nil
	}
	return s.compiling(c, func() error {
		if _, err := config.Find(c.ctx, pipeline.Plugin{Name: name}, ""); err == nil {
			s.compiled.Store(key, true)
		}
		return nil
	})
}
