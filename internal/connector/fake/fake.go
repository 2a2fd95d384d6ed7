// Package fake is FakeSource, which gives rows written in the job or made up from a seed.
package fake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// chunkBytes is about the most that a chunk of generated rows holds.
const chunkBytes = 4 << 20

// Source is the FakeSource plugin.
var Source = pipeline.SourcePlugin{
	Name: "FakeSource",
	Help: "Gives the rows that the job lists, or random ones that repeat from run to run.",
	Options: append(slices.Clip(tableOptions), abi.Option{Name: "tables_configs", Type: abi.AnyOption,
		Help: "Several tables, each a map of these options; those given beside it are their defaults"}),
	Open: open,
}

// tableOptions have no defaults, so that an entry of tables_configs can tell what it leaves out.
var tableOptions = append([]abi.Option{
	{Name: "schema", Type: abi.AnyOption, Help: "The table"},
	{Name: "rows", Type: abi.AnyOption, Help: "The rows, each {kind, fields}, in place of random ones"},
	{Name: "changelog", Type: abi.StringOption, Help: "The stream's mode; by default it follows from the rows' kinds",
		Choices: []string{string(abi.Append), string(abi.Upsert), string(abi.Retract), string(abi.Raw)}},
	{Name: "row.num", Type: abi.IntOption, Help: "How many random rows, times env.parallelism; default 5"},
	{Name: "seed", Type: abi.IntOption, Help: "Picks another set of random rows; default 0"},
	{Name: "split.num", Type: abi.IntOption, Help: "Accepted for SeaTunnel's jobs; it changes no row"},
	{Name: "split.read-interval", Type: abi.IntOption, Help: "Accepted for SeaTunnel's jobs; it changes no row"},
}, valueOptions()...)

// table is one stream and its rows: listed, or else generated.
type table struct {
	changelog.Stream
	rows      int64
	listed    *changelog.Batch
	generator *generator
}

type source struct {
	tables    []*table
	batchRows int64
}

func open(_ context.Context, setup *pipeline.Setup) (pipeline.Source, error) {
	s := &source{batchRows: int64(max(setup.BatchRows, 1))}
	list := setup.Options.Get("tables_configs")
	if list == nil {
		t, err := newTable(setup, setup.Options, 0)
		if err != nil {
			return nil, err
		}
		s.tables = []*table{t}
		return s, nil
	}
	configs, err := setup.CheckList(tableOptions, list)
	if err != nil {
		return nil, fmt.Errorf("tables_configs: %w", err)
	} else if len(configs) == 0 {
		return nil, errors.New("tables_configs lists no table")
	}
	for i, own := range configs {
		t, err := newTable(setup, slices.Concat(own, setup.Options), i) // the first of a name counts
		if err == nil && slices.ContainsFunc(s.tables, func(u *table) bool { return u.Table.ID == t.Table.ID }) {
			err = fmt.Errorf("table %s is listed twice; give each schema its own table name", t.Table.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("tables_configs: item %d: %w", i+1, err)
		}
		s.tables = append(s.tables, t)
	}
	return s, nil
}

func newTable(setup *pipeline.Setup, options abi.Map, index int) (t *table, err error) {
	if options.Get("schema") == nil {
		return nil, errors.New(`option "schema" is required, such as "id BIGINT, name STRING"`)
	}
	t = &table{}
	if t.Table, err = setup.Schema(options.Get("schema"), "default"); err != nil {
		return nil, err
	}
	if rows := options.Get("rows"); rows != nil {
		if t.listed, err = readRows(setup, t.Table, rows); err != nil {
			return nil, fmt.Errorf("rows: %w", err)
		}
		t.rows = int64(t.listed.Len)
		t.Mode, err = chooseMode(t.Table, t.listed.Kinds, abi.Mode(options.String("changelog")))
		return t, err
	}
	readers := int64(max(setup.Parallelism, 1))
	if t.rows, err = count(options, "row.num", math.MaxInt64/readers); err != nil {
		return nil, err
	}
	t.rows *= readers
	if t.generator, err = newGenerator(t.Table, options, t.rows, index); err != nil {
		return nil, err
	}
	t.Mode, err = chooseMode(t.Table, nil, abi.Mode(options.String("changelog")))
	return t, err
}

// count reads one of the options whose default is 5.
func count(options abi.Map, name string, limit int64) (int64, error) {
	if options.Get(name) == nil {
		return 5, nil
	}
	n := options.Int(name)
	if n < 0 || n > limit {
		return 0, fmt.Errorf("option %q must be from 0 to %d", name, limit)
	}
	return n, nil
}

func (s *source) Streams() []changelog.Stream {
	streams := make([]changelog.Stream, len(s.tables))
	for i, t := range s.tables {
		streams[i] = t.Stream
	}
	return streams
}

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	for i, t := range s.tables {
		step := s.batchRows
		if t.generator != nil {
			step = min(step, max(chunkBytes/t.generator.rowBytes, 1))
		}
		for done := int64(0); done < t.rows; {
			if err := ctx.Err(); err != nil {
				return err
			}
			start, rows := done, min(step, t.rows-done)
			done += rows
			err := emit(pipeline.Chunk{
				Decode: func() ([]changelog.Part, error) {
					return []changelog.Part{{Stream: i, Origin: "FakeSource", Unit: "row", Batch: t.batch(start, int(rows))}}, nil
				},
				Progress: (float64(i) + float64(done)/float64(t.rows)) / float64(len(s.tables)),
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) batch(start int64, rows int) *changelog.Batch {
	if t.listed != nil {
		return t.listed.Slice(int(start), int(start)+rows)
	}
	b := changelog.NewBatch(t.Table, rows)
	t.generator.fill(b, start, rows)
	return b
}

func (*source) Close() error { return nil }
