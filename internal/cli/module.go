package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/registry"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/runner"
	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/server/client"
	"github.com/millrace-project/millrace/internal/store"
)

// maxUpload is above the sandbox's own limit, which gives the better error.
const maxUpload = 64 << 20

// moduleStore is this machine's registry, or a server's.
type moduleStore interface {
	Add(ctx context.Context, name string, wasm []byte) (m *store.Module, created bool, err error)
	List(context.Context) ([]*store.Module, error)
	Show(ctx context.Context, ref string) (*store.Module, error)
	Rollback(ctx context.Context, name string, to int) (*store.Module, error)
	Remove(ctx context.Context, ref string) error
}

func moduleCommand(t *terminal) *cli.Command {
	command := func(name, args, usage string, action func(*cli.Context, *terminal, moduleStore, string) error, flags ...cli.Flag) *cli.Command {
		return &cli.Command{Name: name, ArgsUsage: args, Usage: usage, Flags: withServer(append(flags, jsonFlag())...), Action: func(c *cli.Context) error {
			arg, err := declaredArgument(c)
			if err != nil {
				return err
			}
			return withModules(c, t, func(modules moduleStore) error { return action(c, t, modules, arg) })
		}}
	}
	return &cli.Command{
		Name:  "module",
		Usage: "keep versions of modules under a name, here or on a server",
		Subcommands: []*cli.Command{
			command("add", "FILE", "store a module as the next version of a name", addModule,
				&cli.StringFlag{Name: "name", Usage: "its `NAME`", DefaultText: "the file's, without .wasm"}),
			command("list", "", "list the stored modules", listModules),
			command("show", "NAME[@VERSION]", "show a module's versions, description and options", showModule),
			command("rollback", "NAME[@VERSION]", "move a name back to the version before, or to any other", rollbackModule,
				&cli.IntFlag{Name: "to", Aliases: []string{"version"}, Usage: "the `VERSION`", DefaultText: "the one before"}),
			command("remove", "NAME[@VERSION]", "remove a name with all its versions, or one version", removeModule),
		},
	}
}

func withModules(c *cli.Context, t *terminal, use func(moduleStore) error) error {
	if onServer(c) {
		remote, err := connect(c)
		if err != nil {
			return err
		}
		return remoteError(use(client.Modules{Client: remote}))
	}
	home := homeOf(c)
	defer home.Close()
	return withRunner(c, t, func(r *runner.Runner) error {
		return use(server.Modules{Registry: registry.Registry{Home: home}, Config: r.Config()})
	})
}

// readUpload reads a file or, for -, standard input.
func readUpload(c *cli.Context, path string) ([]byte, error) {
	f := os.Stdin
	if path != "-" {
		var err error
		if f, err = os.Open(path); err != nil {
			return nil, err
		}
		defer f.Close()
	}
	return unlessInterrupted(c.Context, 0, func() ([]byte, error) { return io.ReadAll(io.LimitReader(f, maxUpload)) })
}

func addModule(c *cli.Context, t *terminal, modules moduleStore, path string) error {
	name := cmp.Or(c.String("name"), strings.TrimSuffix(filepath.Base(path), ".wasm"))
	if err := registry.CheckName(name); err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	wasm, err := readUpload(c, path)
	if err != nil {
		return err
	}
	m, created, err := modules.Add(c.Context, name, wasm)
	if err != nil {
		return err
	}
	if !created {
		t.say("%s has had these bytes before, so there is no new version.", m.Name)
	}
	return showCurrent(c, t, m)
}

func showCurrent(c *cli.Context, t *terminal, m *store.Module) error {
	return showAs(c, t, m, fmt.Sprintf("%s@%d sha256:%s\n", m.Name, m.Version, m.SHA256))
}

func listModules(c *cli.Context, t *terminal, modules moduleStore, _ string) error {
	all, err := modules.List(c.Context)
	if err != nil {
		return err
	}
	rows := [][]any{{"NAME", "VERSION", "SHA256", "VERSIONS", "OWNER"}}
	for _, m := range all {
		rows = append(rows, []any{m.Name, m.Version, fmt.Sprintf("%.12s", m.SHA256), len(m.Versions), cmp.Or(m.Owner, "-")})
	}
	return showAs(c, t, all, columns(rows...))
}

func showModule(c *cli.Context, t *terminal, modules moduleStore, ref string) error {
	m, err := modules.Show(c.Context, ref)
	if err != nil {
		return err
	}
	var description report.Module
	rows := [][]any{{"VERSION", "SHA256", "SIZE", "ADDED"}}
	for _, v := range m.Versions {
		row := []any{fmt.Sprintf("%s@%d", m.Name, v.Version), fmt.Sprintf("%.12s", v.SHA256), server.Size(v.Size), v.Added.Format(time.RFC3339)}
		if v.Version == m.Version {
			if description, err = readDescription(v.Description); err != nil {
				return err
			}
			if strings.EqualFold(ref, m.Name) {
				row = append(row, "current")
			}
		}
		rows = append(rows, row)
	}
	return showAs(c, t, m, description.String()+"\n"+columns(rows...))
}

func readDescription(text []byte) (report.Module, error) {
	var d struct {
		report.Module
		Options []struct {
			report.Option
			Default json.RawMessage `json:"default"`
		} `json:"options"`
	}
	if err := json.Unmarshal(text, &d); err != nil {
		return d.Module, err
	}
	for _, o := range d.Options {
		if value, err := config.ParseJSON(string(o.Default), nil); err == nil { // one too deep to read is not shown
			o.Option.Default.Value = value.Root
		}
		d.Module.Options = append(d.Module.Options, o.Option)
	}
	return d.Module, nil
}

func rollbackModule(c *cli.Context, t *terminal, modules moduleStore, name string) error {
	m, err := modules.Rollback(c.Context, name, c.Int("to"))
	if err != nil {
		return err
	}
	return showCurrent(c, t, m)
}

func removeModule(c *cli.Context, t *terminal, modules moduleStore, ref string) error {
	if err := modules.Remove(c.Context, ref); err != nil {
		return err
	}
	t.say("Removed %s.", ref)
	return showAs(c, t, map[string]string{"removed": ref}, "")
}
