package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/units"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
	"github.com/millrace-project/millrace/transforms"
)

const (
	wasmPlugin = "Wasm"
	// maxModuleRead is above the sandbox's own limit, which gives the better error.
	maxModuleRead = 256 << 20
)

var wasmOptions = []abi.Option{
	{Name: "module", Type: abi.StringOption, Required: true, Help: "the path of a .wasm file, or a stored module"},
	{Name: "transform", Type: abi.StringOption},
	{Name: "options", Type: abi.AnyOption},
	{Name: "memory", Type: abi.StringOption},
	{Name: "call_timeout", Type: abi.StringOption},
	{Name: "allow", Type: abi.ListOption, Choices: []string{abi.Clock, abi.Random}},
}

// Guest is a transform that has been found by name, and described.
type Guest struct {
	// Label is the built-in's name, or the module's as the job gives it.
	Label       string
	Builtin     bool
	Hash        string
	Description *abi.Description
	// Stored is set for a module from Config.Modules.
	Stored *StoredModule

	module *runtime.Module
	// transform picks one of the module's transforms.
	transform string
	path      string
	sandbox   runtime.Options
	// options are the guest's own, as given; nested says that they sit under the key "options".
	options abi.Map
	nested  bool
}

func (g *Guest) isSQL() bool { return g.Builtin && g.Description.Name == "Sql" }

// StoredModule is one version of a module in a registry.
type StoredModule struct {
	Name    string
	Version int
	SHA256  string
	// Read is called only if the module has to be compiled.
	Read func() ([]byte, error)
}

// Pin names the version for good, as in Job.Pins.
func (m *StoredModule) Pin() string { return m.Name + "@" + m.SHA256 }

// Builtins returns the names of the built-in transforms.
func Builtins() []string {
	var names []string
	for _, m := range transforms.Modules() {
		names = append(names, m.Transforms...)
	}
	slices.Sort(names)
	return names
}

// Find returns the transform that a plugin names. Relative paths start at dir.
func (c *Config) Find(ctx context.Context, p pipeline.Plugin, dir string) (*Guest, error) {
	return c.find(ctx, p, &pipeline.Setup{Dir: dir}, nil)
}

func (c *Config) find(ctx context.Context, p pipeline.Plugin, setup *pipeline.Setup, pins map[string]string) (*Guest, error) {
	g := &Guest{Label: p.Name, sandbox: c.Sandbox, options: p.Options}
	var err error
	if strings.EqualFold(p.Name, wasmPlugin) {
		if err = g.readWasmOptions(p.Options, setup); err != nil {
			return nil, err
		}
		if c.Confined && len(p.Options.Without("module", "transform", "options")) > 0 {
			return nil, errors.New("limits and capabilities are the server's to set; give only module, transform and options")
		}
	}
	if g.module, err = c.load(ctx, g, setup, pins); err != nil {
		return nil, err
	}
	if c.Log != nil {
		label := g.Label
		g.sandbox.Log = func(line string) { c.Log(label, line) }
	}
	g.Hash = g.module.Hash()
	g.Description, err = g.module.Describe(ctx, g.transform, g.sandbox)
	return g, err
}

func (g *Guest) readWasmOptions(given abi.Map, setup *pipeline.Setup) error {
	options, err := setup.Check(wasmOptions, given)
	if err != nil {
		return err
	}
	g.Label, g.transform, g.options, g.nested = options.String("module"), options.String("transform"), options.Map("options"), true
	if g.options == nil && options.Get("options") != nil {
		return errors.New(`option "options" must be a map, such as {a: b}`)
	}
	g.sandbox.Allow = slices.Concat(g.sandbox.Allow, options.List("allow"))
	if text := options.String("memory"); text != "" {
		if g.sandbox.Memory, err = units.Memory(text); err != nil {
			return fmt.Errorf(`option "memory": %w`, err)
		}
	}
	if text := options.String("call_timeout"); text != "" {
		if g.sandbox.CallTimeout, err = units.Duration(text); err != nil {
			return fmt.Errorf(`option "call_timeout": %w`, err)
		}
	}
	return nil
}

func (c *Config) load(ctx context.Context, g *Guest, setup *pipeline.Setup, pins map[string]string) (*runtime.Module, error) {
	for _, m := range transforms.Modules() {
		if i := slices.IndexFunc(m.Transforms, func(name string) bool { return strings.EqualFold(name, g.Label) }); i >= 0 {
			g.Label, g.transform, g.Builtin = m.Transforms[i], m.Transforms[i], true
			if !c.Confined {
				g.sandbox.Allow = []string{abi.Clock, abi.Random} // they ask only when their options call for it
			}
			return c.Runtime.LoadLazy(ctx, g.Label, m.Hash(), m.Wasm)
		}
	}
	isPath := strings.ContainsAny(g.Label, `./\`)
	if c.Modules != nil && !isPath {
		var err error
		if g.Stored, err = c.Modules(ctx, cmp.Or(pins[g.Label], g.Label)); err != nil {
			return nil, err
		} else if g.Stored != nil {
			return c.Runtime.LoadLazy(ctx, g.Label, g.Stored.SHA256, g.Stored.Read)
		}
	}
	if c.Confined {
		return nil, unknownTransform(g.Label, "a stored module's name, never a path")
	}
	if err := atomicfile.CheckLocal(g.Label); err != nil {
		return nil, err
	}
	g.path = setup.Path(g.Label)
	f, err := os.Open(g.path)
	if err != nil && !isPath {
		return nil, unknownTransform(g.Label, "the path of a .wasm file, a stored module's name")
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; compile it with `millrace build %[1]s`, and give the .wasm file", g.path)
	}
	wasm, err := io.ReadAll(io.LimitReader(f, maxModuleRead))
	if err != nil {
		return nil, err
	}
	return c.Runtime.Load(ctx, g.Label, wasm)
}

func unknownTransform(name, others string) error {
	return fmt.Errorf("there is no transform %q%s; give %s, or one of %s",
		name, strings.TrimSuffix(suggest.Hint(name, Builtins()), "?"), others, strings.Join(Builtins(), ", "))
}

// prepare asks the guest, once, for the table that it produces from the input.
func (g *Guest) prepare(ctx context.Context, c *Config, options abi.Map, input changelog.Stream, lenient bool) (*runtime.Transform, error) {
	for _, name := range g.Description.Types {
		if _, err := c.Types.ParseType(name); err != nil {
			return nil, fmt.Errorf("it uses a type that is not defined: %w", err)
		}
	}
	sandbox := g.sandbox
	sandbox.Secrets = slices.Concat(sandbox.Secrets, secrets(g.Description.Options, options))
	return g.module.Prepare(ctx, &abi.TableRequest{Transform: g.transform, Table: input.Table, Options: options,
		Types: c.Types, Mode: input.Mode, TimeZone: cmp.Or(c.TimeZone, "UTC"), Lenient: lenient}, sandbox)
}

func (g *Guest) hideSecrets(options abi.Map, text string) string {
	for _, secret := range secrets(g.Description.Options, options) {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

// secrets returns every piece of text in the options that are declared secret.
func secrets(declared []abi.Option, options abi.Map) (found []string) {
	var collect func(any)
	collect = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				collect(item)
			}
		case abi.Map:
			for _, e := range v {
				collect(e.Value)
			}
		default:
			if text, _ := abi.Text(v); text != "" {
				found = append(found, text)
			}
		}
	}
	for _, o := range declared {
		if o.Secret {
			collect(options.Get(o.Name))
		}
	}
	return found
}

// redact returns the options with secret values hidden.
func redact(declared []abi.Option, options abi.Map) abi.Map {
	for _, o := range declared {
		if o.Secret && options.Get(o.Name) != nil {
			options = options.With(o.Name, "***")
		}
	}
	return options
}
