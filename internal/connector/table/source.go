// Package table is the Table source and sink, on the store's own tables.
package table

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// The start modes.
const (
	earliest    = "earliest"
	latest      = "latest"
	atOffset    = "offset"
	atTimestamp = "timestamp"
)

var sourceOptions = []abi.Option{
	{Name: "table", Type: abi.StringOption, Required: true, Aliases: []string{"table_name"}, Help: "a stored table, or name$changelog for its log"},
	{Name: "start_mode", Type: abi.StringOption, Aliases: []string{"scan.startup.mode"},
		Choices: []string{earliest, latest, atOffset, atTimestamp, "full", "specific_offsets"}, Help: "where to start in a log; the default is earliest"},
	{Name: "start_mode.offset", Type: abi.IntOption, Aliases: []string{"start_offset", "start_mode.offsets", "specific_offsets", "scan.startup.offset"},
		Help: "the first _log_offset to read"},
	{Name: "start_mode.timestamp", Type: abi.StringOption, Aliases: []string{"start_timestamp", "scan.startup.timestamp"},
		Help: "the earliest _commit_timestamp to read: a timestamp, or milliseconds since 1970"},
	{Name: "follow", Type: abi.BoolOption, Help: "wait for further changes; the default is true if job.mode is STREAMING"},
}

// Source returns the plugin that reads a home's tables and their logs.
func Source(home *store.Home) pipeline.SourcePlugin {
	return pipeline.SourcePlugin{Name: "Table", Help: "Reads a stored table, or its log.", Options: sourceOptions,
		Open: func(ctx context.Context, s *pipeline.Setup) (pipeline.Source, error) { return openSource(ctx, home, s) }}
}

// source reads a table's rows, its log as plain rows, or its rows and then their changes.
type source struct {
	store     *store.Store
	table     *store.Table
	stream    changelog.Stream
	batchRows int
	// isLog is set for name$changelog.
	isLog, follow bool
	start         start
	// end is where the log ended when the job began.
	end int64

	// at is where to read on, once placed is set.
	at       position
	placed   bool
	caughtUp bool
}

// start is where a job with no saved position begins in a log.
type start struct {
	mode           string
	offset, micros int64
}

// bareName takes off what a stored table's id has before its name.
func bareName(name string) string { return strings.TrimPrefix(name, "default.default.") }

func openSource(ctx context.Context, home *store.Home, setup *pipeline.Setup) (_ *source, err error) {
	name, isLog := store.CutLogSuffix(bareName(setup.Options.String("table")))
	s := &source{isLog: isLog, follow: setup.Streaming, batchRows: setup.BatchRows}
	if setup.Options.Get("follow") != nil {
		s.follow = setup.Options.Bool("follow")
	}
	if s.start, err = readStart(setup.Options); err != nil {
		return nil, err
	} else if s.start.mode != "" && !isLog {
		return nil, fmt.Errorf("a start mode is for a table's log; read %s%s, or leave it out", name, store.LogSuffix)
	}
	if s.store, err = home.Existing(ctx); err != nil {
		return nil, err
	} else if s.store == nil {
		return nil, fmt.Errorf("%w %q: there is no store in %s", store.ErrNoTable, name, home.Dir)
	}
	err = s.store.Read(ctx, func(v *store.View) error {
		if s.table, err = v.Table(ctx, name); err != nil {
			return err
		}
		e, err := v.Extent(ctx, s.table)
		s.end = e.LogEnd
		return err
	})
	if err != nil {
		return nil, err
	}
	s.at = position{Table: s.table.UID, Version: s.table.Version()}
	s.stream = changelog.Stream{Table: s.schemaAt(s.at.Version), Mode: abi.Append}
	if s.follow && !isLog && len(s.table.Schema.PrimaryKey.Columns) > 0 {
		s.stream.Mode = abi.Retract
	}
	return s, nil
}

func readStart(options abi.Map) (s start, err error) {
	switch s.mode = strings.ToLower(options.String("start_mode")); s.mode {
	case "full":
		s.mode = earliest
	case "specific_offsets":
		s.mode = atOffset
	}
	for _, mode := range []string{atOffset, atTimestamp} {
		switch given := options.Get("start_mode."+mode) != nil; {
		case given && s.mode == "":
			s.mode = mode
		case given && s.mode != mode:
			return s, fmt.Errorf("option \"start_mode.%s\" does not go with the start mode %s; leave one out", mode, s.mode)
		case !given && s.mode == mode:
			return s, fmt.Errorf("the start mode %s needs the option \"start_mode.%[1]s\"", mode)
		}
	}
	if s.offset = options.Int("start_mode.offset"); s.offset < 0 {
		return s, errors.New(`option "start_mode.offset" is negative; offsets count from 0`)
	}
	if s.mode != atTimestamp {
		return s, nil
	}
	given := options.String("start_mode.timestamp")
	if millis, err := strconv.ParseInt(given, 10, 64); err == nil {
		s.micros = min(max(millis, 0), math.MaxInt64/1000) * 1000
		return s, nil
	}
	moment := abi.NewVector(catalog.TypeOf(catalog.TimestampLTZ), 1)
	if err := text.Parse(moment, given); err != nil {
		return s, fmt.Errorf(`option "start_mode.timestamp": %w; give one such as 2026-06-01T00:00:00Z, or milliseconds since 1970`, err)
	}
	s.micros = moment.Int(0)
	return s, nil
}

// schemaAt returns the stream's table at one of the stored table's versions.
func (s *source) schemaAt(version int) *catalog.Table {
	t := s.table.At(version)
	if s.isLog {
		return t.LogSchema()
	}
	schema := t.Schema.Clone()
	maps.DeleteFunc(schema.Options, func(name, _ string) bool { return name == store.RetentionOption })
	return schema
}

func (s *source) Streams() []changelog.Stream { return []changelog.Stream{s.stream} }

func (s *source) Traits() pipeline.Traits {
	log := s.isLog || s.follow
	return pipeline.Traits{Resumable: log, Log: log, Evolves: log, Endless: s.follow}
}

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	if !s.isLog && !s.placed {
		if err := s.store.Read(ctx, func(v *store.View) error { return s.snapshot(ctx, v, emit) }); err != nil || !s.follow {
			return err
		}
	}
	return s.readLog(ctx, emit)
}

// snapshot gives the table's rows, with no position until the last, and leaves off at the log's end.
func (s *source) snapshot(ctx context.Context, v *store.View, emit func(pipeline.Chunk) error) error {
	e, err := v.Extent(ctx, s.table)
	if err != nil {
		return err
	}
	s.at.Offset, s.placed = e.LogEnd, true
	var pieces int
	return v.Scan(ctx, s.table, store.Scan{BatchRows: s.batchRows}, func(piece store.Piece) error {
		pieces++
		return emit(pipeline.Chunk{Progress: min(float64(pieces*s.batchRows)/float64(max(e.Rows, 1)), 1), Decode: func() ([]changelog.Part, error) {
			b, err := piece()
			return []changelog.Part{{Origin: s.stream.Table.ID.Name, Unit: "row", Batch: b, Table: s.stream.Table}}, err
		}})
	})
}

func (s *source) Committed(context.Context, []byte) error { return nil }

func (s *source) Close() error { return nil }
