package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/localfile"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/pipeline"
)

// checkEarly finds the faults of an `apply` of standard input that do not depend
// on its columns. Planning would find them too, but only once a row has come.
func checkEarly(ctx context.Context, r *millrace.Runner, job *pipeline.Job) error {
	if paths, _ := job.Sources[0].Options.Get("path").([]any); !slices.Contains(paths, "-") {
		return nil
	}
	config := r.Config()
	for _, plugin := range job.Transforms {
		guest, err := config.Find(ctx, plugin, "")
		if err != nil {
			return nil //nolint:nilerr // planning reports it at once, and in its place
		}
		if err := checkTransform(guest, plugin); err != nil {
			return fmt.Errorf("transform %s: %w", guest.Label, err)
		}
	}
	if sink := job.Sinks[0]; sink.Name == localfile.Sink.Name && !strings.Contains(sink.Options.String("path"), "${") {
		if err := checkFileSink(ctx, sink.Options); err != nil {
			return fmt.Errorf("sink %s: %w", sink.Name, err)
		}
	}
	return nil
}

func checkTransform(guest *pipeline.Guest, plugin pipeline.Plugin) error {
	if plugin.Options.Get("table_transform") != nil { // each table has options of its own
		return nil
	}
	given := plugin.Options.Without("table_match_regex", "parallelism")
	if strings.EqualFold(plugin.Name, "Wasm") {
		given = given.Map("options")
	}
	options, err := new(pipeline.Setup).Check(guest.Description.Options, given)
	if err != nil || !guest.Builtin || guest.Description.Name != "Sql" {
		return err
	}
	if _, err := sqlsyntax.Parse(options.String("query")); err != nil {
		return sqlsyntax.Locate(err, options.String("query"))
	}
	return nil
}

// checkFileSink plans the sink for a table that has every column that its options name.
func checkFileSink(ctx context.Context, given abi.Map) (err error) {
	setup := &pipeline.Setup{Stdout: io.Discard, Warn: func(error) {}}
	if setup.Options, err = setup.Check(localfile.Sink.Options, given.Without("parallelism")); err != nil {
		return err
	}
	t := &catalog.Table{ID: catalog.DefaultID("stdin")}
	names := slices.Concat(setup.Options.List("sink_columns"), setup.Options.List("partition_by"), []string{"other"})
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t.Columns = append(t.Columns, catalog.Column{Name: name, Type: catalog.TypeOf(catalog.String)})
	}
	sink, err := localfile.Sink.Plan(ctx, setup, []changelog.Stream{{Table: t, Mode: abi.Append}})
	if err != nil {
		return err
	}
	return sink.Close()
}
