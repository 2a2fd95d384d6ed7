package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/javaregex"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/runtime"
)

// selectionOptions pick which of a stream's tables a transform works on.
var selectionOptions = []abi.Option{
	{Name: "table_match_regex", Type: abi.StringOption, Default: ".*"},
	{Name: "table_transform", Type: abi.AnyOption},
	parallelismOption[0],
}

func (p *Plan) findGuest(ctx context.Context, s *Stage, pins map[string]string) (*Guest, error) {
	plugin := s.plugin
	_, plugin.Options = config.SplitOptions(selectionOptions, plugin.Options)
	return p.config.find(ctx, plugin, p.setup(s), pins)
}

func (p *Plan) findTransform(ctx context.Context, s *Stage) error {
	g, err := p.findGuest(ctx, s, p.job.Pins)
	if err != nil {
		return err
	}
	if s.Guest, s.Name = g, wasmPlugin; !g.nested {
		s.Name = g.Label
	}
	p.label(s, g.Label)
	return nil
}

func (p *Plan) connectTransform(ctx context.Context, s *Stage) error {
	selection, _ := config.SplitOptions(selectionOptions, s.plugin.Options)
	inputs, err := p.inputTables(s)
	if err != nil {
		return err
	}
	chosen, err := chooseOptions(s.Guest, selection, inputs)
	if err != nil {
		return err
	}
	var tables []*StageTable
	for i, input := range inputs {
		made := []*StageTable{input}
		if chosen[i] != nil {
			if made, err = p.planStep(ctx, s, chosen[i], input); err != nil && len(inputs) > 1 {
				return fmt.Errorf("table %s: %w", input.Table.ID, err)
			} else if err != nil {
				return err
			}
		}
		tables = append(tables, made...)
	}
	// A transform that gives several tables one id merges them, and vouches for the key.
	s.Tables, err = p.uniteByID(s, tables, true)
	return err
}

// chooseOptions returns the guest's options for each table, or nil for one that it leaves alone.
func chooseOptions(g *Guest, selection abi.Map, inputs []*StageTable) ([]abi.Map, error) {
	selection, err := abi.CheckOptions(selectionOptions, selection, nil)
	if err != nil {
		return nil, err
	}
	pattern, err := javaregex.Compile(selection.String("table_match_regex"), 0)
	if err != nil {
		return nil, fmt.Errorf(`option "table_match_regex": %w`, err)
	}
	overrides, isList := selection.Get("table_transform").([]any)
	if !isList && selection.Get("table_transform") != nil {
		return nil, errors.New(`option "table_transform" must be a list`)
	}
	paths := make([]string, len(inputs))
	chosen := make([]abi.Map, len(inputs))
	for i, input := range inputs {
		paths[i] = input.Table.ID.String()
		matches, err := pattern.Matches(paths[i])
		if err != nil {
			return nil, err
		}
		if matches && (len(g.options) > 0 || len(overrides) == 0) {
			chosen[i] = append(abi.Map{}, g.options...)
		}
	}
	for _, item := range overrides {
		override, _ := item.(abi.Map)
		i := slices.Index(paths, override.String("table_path"))
		if i < 0 {
			return nil, fmt.Errorf("table_transform: %w", suggest.Unknown("table_path", override.String("table_path"), paths))
		}
		if chosen[i] = override.Without("table_path"); g.nested {
			chosen[i] = append(abi.Map{}, override.Map("options")...)
		}
	}
	// A mask that silently applies to nothing is worse than an error.
	if len(inputs) > 0 && !slices.ContainsFunc(chosen, func(m abi.Map) bool { return m != nil }) {
		return nil, fmt.Errorf("table_match_regex matches none of the tables %s", suggest.List(paths))
	}
	return chosen, nil
}

// planStep prepares a transform for one input table, and returns the tables that it produces.
func (p *Plan) planStep(ctx context.Context, s *Stage, given abi.Map, input *StageTable) ([]*StageTable, error) {
	declared := s.Guest.Description.Options
	options, err := p.setup(s).Check(declared, given)
	if err != nil {
		return nil, err
	}
	if s.Options == nil {
		s.Options = redact(declared, options)
		if s.Guest.isSQL() {
			s.Options = s.Options.With("query", sqlsyntax.HideSecrets(options.String("query")))
		}
	}
	t, err := p.prepare(ctx, s, options, input)
	if err == nil && t.Table != nil && input.Mode == abi.Upsert && !t.Reply.Kinds {
		if input, err = p.retracted(s, input); err == nil {
			t, err = p.prepare(ctx, s, options, input)
		}
	} else if err == nil && t.Table != nil && input.Mode == abi.Upsert && t.Mode != abi.Upsert {
		input = onlyKeyRequired(input)
		t, err = p.prepare(ctx, s, options, input)
	}
	if err != nil || t.Table == nil {
		return nil, err
	}
	for _, warning := range t.Reply.Warnings[:min(len(t.Reply.Warnings), maxWarnings)] {
		p.setup(s).Warn(errors.New(s.Guest.hideSecrets(options, warning)))
	}
	out := p.newTable(changelog.Stream{Table: t.Table, Mode: t.Mode}, ownOrigins(s, t.Table))
	out.Input, out.Transform = &input.Stream, t
	for i, from := range t.Lineage {
		if from != catalog.Computed {
			out.origins[i] = input.origins[from]
		}
	}
	tables := []*StageTable{out}
	for _, side := range t.SideTables {
		tables = append(tables, p.newTable(changelog.Stream{Table: side, Mode: abi.Append}, ownOrigins(s, side)))
	}
	st := newStep(s, input, tables)
	p.nodes = append(p.nodes, st)
	return tables, p.planRecall(st)
}

// onlyKeyRequired returns an upsert table with no NOT NULL outside its key. Its
// deletes may hold only a key, and a transform that ends the mode passes them on so.
func onlyKeyRequired(input *StageTable) *StageTable {
	relaxed := *input
	relaxed.Table = input.Table.Clone()
	for i, c := range relaxed.Table.Columns {
		relaxed.Table.Columns[i].NotNull = c.NotNull && slices.Contains(input.Table.PrimaryKey.Columns, c.Name)
	}
	return &relaxed
}

func (p *Plan) prepare(ctx context.Context, s *Stage, options abi.Map, input *StageTable) (*runtime.Transform, error) {
	t, err := s.Guest.prepare(ctx, &p.config, options, input.Stream, p.job.SeaTunnel)
	if err == nil {
		p.guests = append(p.guests, t)
	}
	return t, err
}

func ownOrigins(s *Stage, t *catalog.Table) []string {
	origins := t.Names()
	for i := range origins {
		origins[i] = s.Label + "/" + origins[i]
	}
	return origins
}

// planRecall has a step keep its results, if it could not compute an old row again.
func (p *Plan) planRecall(st *step) error {
	t := st.transform
	uses := slices.Concat(t.Capabilities, t.Reply.Metadata)
	if len(uses) == 0 || t.Mode != abi.Retract || t.Reply.Kinds {
		return nil
	}
	if len(st.in.Table.PrimaryKey.Columns) == 0 {
		return fmt.Errorf("it uses %s, so to retract a row it must keep its result by key, and its input has updates but no key; "+
			"give one with --key or primaryKey", strings.Join(uses, " and "))
	}
	p.serial = true
	return p.remember(st.stage, "results", st.out, func(m *changes.Memory) { st.memory = m })
}
