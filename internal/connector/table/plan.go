package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

var sinkOptions = []abi.Option{
	{Name: "table", Type: abi.StringOption, Required: true, Aliases: []string{"table_name"}, Help: "the stored table; ${table_name} stands for the input's"},
	{Name: "primary_keys", Type: abi.ListOption, Aliases: []string{"primary_key"}, Help: "the table's key; the default is the input's"},
	{Name: "partition_by", Type: abi.AnyOption, Help: "a DATE or timestamp column, or date_trunc('month', column)"},
	{Name: "retention", Type: abi.StringOption, Aliases: []string{store.RetentionOption}, Help: "how long the table's log is kept, such as 7d"},
}

// Sink returns the plugin that writes a home's tables.
func Sink(home *store.Home) pipeline.SinkPlugin {
	return pipeline.SinkPlugin{Name: "Table", Help: "Writes a stored table, and creates it if need be.", Options: sinkOptions,
		Plan: func(ctx context.Context, s *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
			return planSink(ctx, home, s, streams)
		},
		Saved: func(ctx context.Context, s *pipeline.Setup) (saved []byte, err error) {
			err = home.Read(ctx, func(v *store.View) (err error) {
				saved, _, err = v.Position(ctx, s.Job, sinkID(s))
				return err
			})
			return saved, err
		}}
}

// sinkID names a sink's position. A sink that is pointed at another table has none.
func sinkID(s *pipeline.Setup) string {
	return s.Label + " " + strings.ToLower(bareName(s.Options.String("table")))
}

func planSink(ctx context.Context, home *store.Home, s *pipeline.Setup, streams []changelog.Stream) (*sink, error) {
	k := &sink{setup: s, home: home, session: sessionOf(s)}
	partition, err := readPartition(s.Options.Get("partition_by"))
	if err != nil {
		return nil, fmt.Errorf(`option "partition_by": %w`, err)
	}
	for _, stream := range streams {
		t := &target{setup: s, name: bareName(expand(s.Options.String("table"), stream.Table)), stream: stream, partition: partition}
		for _, key := range s.Options.List("primary_keys") {
			for name := range strings.SplitSeq(expand(key, stream.Table), ",") {
				t.key = append(t.key, strings.TrimSpace(name))
			}
		}
		t.key = slices.DeleteFunc(t.key, func(name string) bool { return name == "" })
		if other, taken := k.tables[strings.ToLower(t.name)]; taken {
			return nil, errShared(s, t.name, other, streams[len(k.targets):])
		}
		k.tables[strings.ToLower(t.name)], k.targets = stream.Table.ID, append(k.targets, t)
	}
	existing, err := home.Existing(ctx)
	if err != nil {
		return nil, err
	} else if existing != nil {
		return k, existing.Read(ctx, func(v *store.View) error { return k.fit(ctx, v) })
	}
	for _, t := range k.targets {
		if err := t.fit(nil); err != nil {
			return nil, err
		}
	}
	return k, nil
}

// errShared lists the tables that would go to one: the first, and those of the rest.
func errShared(s *pipeline.Setup, name string, first catalog.ID, rest []changelog.Stream) error {
	ids := []string{first.String()}
	for _, stream := range rest {
		if strings.EqualFold(bareName(expand(s.Options.String("table"), stream.Table)), name) {
			ids = append(ids, stream.Table.ID.String())
		}
	}
	return fmt.Errorf("%s would all go to table %q; choose one of a CDC input with --table (table_pattern), "+
		"put ${table_name} in its name, or unite them with plugin_input", strings.Join(ids, ", "), name)
}

// fit works out what each stream needs of the tables as they are in a view.
func (k *sink) fit(ctx context.Context, v *store.View) error {
	_, dropped, err := v.Position(ctx, k.setup.Job, sinkID(k.setup))
	if err != nil {
		return err
	}
	for _, t := range k.targets {
		if k.setup.Resumed && slices.Contains(dropped, strings.ToLower(t.name)) {
			return fmt.Errorf("table %q was dropped since the job last ran, and its other tables were not; refill them all with `run --rebuild`", t.name)
		}
		existing, err := v.Table(ctx, t.name)
		if err != nil && !errors.Is(err, store.ErrNoTable) {
			return err
		}
		if err := t.fit(existing); err != nil {
			return err
		}
	}
	return nil
}

func readPartition(given any) (*store.Partition, error) {
	items, isList := given.([]any)
	if !isList && given != nil {
		items = []any{given}
	}
	if len(items) == 0 {
		return nil, nil
	}
	// In YAML's brackets, the comma of date_trunc('day', c) starts another item.
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i], _ = abi.Text(item)
	}
	return store.ParsePartition(strings.Join(parts, ", "))
}

func expand(name string, t *catalog.Table) string { return plugin.Expand(name, t, "default", nil) }
