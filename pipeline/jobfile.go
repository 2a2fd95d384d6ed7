package pipeline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/format/hocon"
	"github.com/millrace-project/millrace/internal/suggest"
)

var (
	envOptions = []abi.Option{
		{Name: "job.name", Type: abi.StringOption},
		{Name: "job.mode", Type: abi.StringOption, Choices: []string{"BATCH", "STREAMING"}},
		{Name: "parallelism", Type: abi.IntOption, Aliases: []string{"execution.parallelism"}},
		{Name: "checkpoint.interval", Type: abi.IntOption},
		{Name: "read_limit.rows_per_second", Type: abi.IntOption},
		{Name: "on_error", Type: abi.StringOption},
		{Name: "dead_letter", Type: abi.StringOption},
		{Name: "max_errors", Type: abi.StringOption},
	}
	// engineSettings are how the keys of env begin that tune Zeta, Spark or Flink.
	engineSettings = []string{"spark", "flink", "execution", "checkpoint", "jars", "savemode", "shade"}
	wiringOptions  = []abi.Option{
		{Name: "plugin_input", Type: abi.ListOption, Aliases: []string{"source_table_name"}},
		{Name: "plugin_output", Type: abi.StringOption, Aliases: []string{"result_table_name"}},
	}
)

// LoadJob reads a job file: SeaTunnel's HOCON if its name ends in .conf, JSON if
// in .json, and otherwise YAML. ${NAME} is taken from vars, or else the environment.
func LoadJob(path string, vars map[string]string) (*Job, error) {
	if err := atomicfile.CheckLocal(path); err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, config.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return ParseJob(path, data, vars)
}

// ParseJob is LoadJob for a file that has been read.
func ParseJob(path string, data []byte, vars map[string]string) (*Job, error) {
	job := &Job{Path: path}
	for name := range vars {
		if config.IsPlaceholder(name) {
			return nil, fmt.Errorf("the variable %s cannot be set: sinks fill in ${%[1]s} themselves", name)
		}
	}
	text, err := config.Decode(data)
	if err != nil {
		return nil, fault.At(job.Path, 0, err)
	}
	var doc *config.Document
	switch variables := (&config.Variables{Given: vars, Env: os.LookupEnv}); {
	case hocon.IsJobFile(path):
		job.SeaTunnel = true
		doc, err = hocon.Parse(text, variables, func(err error) { job.warn(0, err) })
	case strings.EqualFold(filepath.Ext(path), ".json"):
		doc, err = config.ParseJSON(text, variables)
	default:
		doc, err = config.ParseYAML(text, variables)
	}
	if err != nil {
		return nil, fault.At(job.Path, 0, err)
	}
	return job, job.read(doc)
}

func (j *Job) warn(line int, err error) { j.Warnings = append(j.Warnings, fault.At(j.Path, line, err)) }

func (j *Job) read(doc *config.Document) error {
	root, ok := doc.Root.(abi.Map)
	if !ok {
		return fault.At(j.Path, 0, errors.New("a job is a map with the keys source and sink, and optionally env and transform"))
	}
	for _, block := range root {
		var err error
		switch line := doc.Lines[block.Key]; block.Key {
		case "env":
			if err = j.readEnv(block.Value, line); err != nil {
				err = fault.At(j.Path, line, fmt.Errorf("env: %w", err))
			}
		case "source":
			j.Sources, err = j.readPlugins(doc, block)
		case "transform":
			j.Transforms, err = j.readPlugins(doc, block)
		case "sink":
			j.Sinks, err = j.readPlugins(doc, block)
		default:
			err = fault.At(j.Path, line, suggest.Unknown("block", block.Key, []string{"env", "source", "transform", "sink"}))
			if j.SeaTunnel {
				j.Warnings, err = append(j.Warnings, err), nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) readEnv(value any, line int) error {
	if value == nil {
		return nil
	}
	if m, ok := value.(abi.Map); ok && j.SeaTunnel {
		var engine []string
		value = slices.DeleteFunc(preferNewNames(envOptions, flatten(envOptions, m, "")), func(e abi.Entry) bool {
			family, _, _ := strings.Cut(e.Key, ".")
			ignored := slices.Contains(engineSettings, family) && e.Key != "execution.parallelism" && e.Key != "checkpoint.interval"
			if ignored {
				engine = append(engine, e.Key)
			}
			return ignored
		})
		if engine != nil {
			j.warn(line, fmt.Errorf("env: these settings of SeaTunnel's engines have no effect: %s", suggest.List(engine)))
		}
	}
	setup := Setup{SeaTunnel: j.SeaTunnel, Warn: func(err error) { j.warn(line, fmt.Errorf("env: %w", err)) }}
	env, err := setup.Check(envOptions, value)
	if err != nil {
		return err
	}
	for _, e := range env {
		if n, ok := e.Value.(int64); ok && (n < 1 || n > 1<<31) {
			return fmt.Errorf("option %q must be at least 1, not %d", e.Key, n)
		}
	}
	j.Name, j.Streaming = env.String("job.name"), env.String("job.mode") == "STREAMING"
	j.Batch = env.String("job.mode") == "BATCH"
	j.Parallelism, j.RowsPerSecond = int(env.Int("parallelism")), int(env.Int("read_limit.rows_per_second"))
	j.CheckpointInterval = time.Duration(env.Int("checkpoint.interval")) * time.Millisecond
	j.Errors, err = ParseErrorPolicy(env.String("on_error"), env.String("dead_letter"), env.String("max_errors"))
	return err
}

func (j *Job) readPlugins(doc *config.Document, block abi.Entry) ([]Plugin, error) {
	items, isList := block.Value.([]any)
	if !isList && block.Value != nil {
		items = []any{block.Value}
	}
	plugins := make([]Plugin, len(items))
	for i, item := range items {
		line := doc.Lines[block.Key]
		if isList {
			line = doc.Lines[config.Child(block.Key, i)]
		}
		if m, ok := item.(abi.Map); ok && j.SeaTunnel {
			item = preferNewNames(wiringOptions, m)
		}
		var err error
		if plugins[i], err = readPlugin(item); err != nil {
			return nil, fault.At(j.Path, line, fmt.Errorf("%s %d: %w", block.Key, i+1, err))
		}
		plugins[i].Line = line
	}
	return plugins, nil
}

// readPlugin reads {plugin_name: Name, ...}, {Name: {...}}, or a bare Name.
func readPlugin(item any) (Plugin, error) {
	if name, ok := item.(string); ok {
		return Plugin{Name: name}, nil
	}
	m, _ := item.(abi.Map)
	p := Plugin{Name: m.String("plugin_name")}
	if p.Name != "" {
		m = m.Without("plugin_name")
	} else {
		wiring, rest := config.SplitOptions(wiringOptions, m)
		if len(rest) != 1 {
			return p, errors.New("write a plugin as {Name: {options}} or {plugin_name: Name, options}; check the indentation")
		}
		options, ok := rest[0].Value.(abi.Map)
		if p.Name = rest[0].Key; !ok && rest[0].Value != nil {
			return p, fmt.Errorf("the options of %s must be a map, such as {a: b}", p.Name)
		}
		m = append(wiring, options...)
	}
	wiring, options := config.SplitOptions(wiringOptions, m)
	wiring, err := abi.CheckOptions(wiringOptions, wiring, nil)
	p.Options, p.Inputs, p.Output = options, wiring.List("plugin_input"), wiring.String("plugin_output")
	return p, err
}

// preferNewNames drops an option's old name where the new one is given too, as
// in jobs that are written for several versions of SeaTunnel.
func preferNewNames(declared []abi.Option, given abi.Map) abi.Map {
	for _, o := range declared {
		if given.Get(o.Name) != nil {
			given = given.Without(o.Aliases...)
		}
	}
	return given
}

// flatten spells {job: {name: x}} as {job.name: x} where such an option is declared.
func flatten(declared []abi.Option, given abi.Map, prefix string) abi.Map {
	var flat abi.Map
	for _, e := range given {
		e.Key = prefix + e.Key
		nested, isMap := e.Value.(abi.Map)
		known, _ := config.SplitOptions(declared, abi.Map{e})
		if isMap && known == nil && slices.ContainsFunc(declared, func(o abi.Option) bool { return strings.HasPrefix(o.Name, e.Key+".") }) {
			flat = append(flat, flatten(declared, nested, e.Key+".")...)
		} else {
			flat = append(flat, e)
		}
	}
	return flat
}

// ParseSpec reads a transform as the command line gives it: a name or a path,
// then optional options as a YAML flow map. Variables are not expanded.
func ParseSpec(spec string) (Plugin, error) {
	name, options, hasOptions := strings.Cut(spec, "{")
	p := Plugin{Name: strings.TrimSpace(name)}
	if p.Name == "" {
		return p, errors.New("a transform starts with a built-in's name or a .wasm file, as in 'Filter {include_fields: [id]}'")
	}
	if !hasOptions {
		return p, nil
	}
	var err error
	if p.Options, err = ParseOptions("{" + options); err != nil {
		return p, fmt.Errorf("the options of %s: %w", p.Name, err)
	}
	return p, nil
}

// ParseOptions reads a YAML map, such as {field_delimiter: ";"}.
func ParseOptions(text string) (abi.Map, error) {
	doc, err := config.ParseYAML(text, nil)
	if err != nil {
		return nil, fmt.Errorf("not a YAML map such as {a: b, c: [d, e]}, with a space after each colon: %w", err)
	}
	m, ok := doc.Root.(abi.Map)
	if !ok && doc.Root != nil {
		return nil, errors.New("not a YAML map such as {a: b, c: [d, e]}")
	}
	return m, nil
}
