// Package console is the Console sink, which prints each row on a line.
package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format/table"
	"github.com/millrace-project/millrace/pipeline"
)

// Sink is the Console plugin.
var Sink = pipeline.SinkPlugin{
	Name: "Console",
	Help: "Prints each row's number, table, kind and values.",
	Options: []abi.Option{
		{Name: "log.print.data", Type: abi.BoolOption, Default: true, Help: "Whether to print rows; false discards them"},
		{Name: "log.print.delay.ms", Type: abi.IntOption, Default: int64(0), Help: "Milliseconds to wait after each row"},
	},
	Plan: plan,
}

type sink struct {
	out   io.Writer
	print bool
	delay time.Duration
	// ids has each stream's table id, ready to print.
	ids  [][]byte
	rows int64
	buf  []byte
}

func plan(_ context.Context, setup *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
	delay := setup.Options.Int("log.print.delay.ms")
	if delay < 0 || delay > time.Hour.Milliseconds() {
		return nil, errors.New(`option "log.print.delay.ms" must be from 0 to 3600000`)
	}
	s := &sink{out: setup.Stdout, print: setup.Options.Bool("log.print.data"), delay: time.Duration(delay) * time.Millisecond}
	for _, stream := range streams {
		s.ids = append(s.ids, table.AppendText(nil, stream.Table.ID.String()))
	}
	return s, nil
}

// Write prints whole lines, so that those of two sinks do not mix.
func (s *sink) Write(ctx context.Context, stream int, b *changelog.Batch) error {
	for i := range b.Len {
		if s.print {
			s.appendRow(stream, b, i)
		}
		if len(s.buf) > 0 && (s.delay > 0 || i == b.Len-1 || len(s.buf) >= 64<<10) {
			if _, err := s.out.Write(s.buf); err != nil {
				return err
			}
			s.buf = s.buf[:0]
		}
		if s.delay > 0 {
			if err := plugin.Sleep(ctx, s.delay); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sink) appendRow(stream int, b *changelog.Batch, i int) {
	s.rows++
	s.buf = fmt.Appendf(s.buf, "%3d  %s  %s  ", s.rows, s.ids[stream], b.Kind(i))
	for j, c := range b.Columns {
		if j > 0 {
			s.buf = append(s.buf, ", "...)
		}
		s.buf = table.AppendValue(s.buf, c, i)
	}
	s.buf = append(s.buf, '\n')
}

func (*sink) CanTruncate(int) bool { return true }

func (s *sink) Truncate(_ context.Context, stream int) error { return s.note(stream, "TRUNCATE") }

// Evolve prints what changed, since rows are printed without their names.
func (s *sink) Evolve(_ context.Context, stream int, d catalog.Diff) error {
	changes := "ALTER"
	for _, c := range d.Changes() {
		changes += " " + c.String() + ";"
	}
	return s.note(stream, changes+" the columns are now "+strings.Join(d.To.Names(), ", "))
}

// note prints a line that is not a row, and has no number.
func (s *sink) note(stream int, text string) error {
	if !s.print {
		return nil
	}
	_, err := fmt.Fprintf(s.out, "     %s  %s\n", s.ids[stream], table.AppendText(nil, text))
	return err
}

func (*sink) Open(context.Context) error   { return nil }
func (*sink) Flush(context.Context) error  { return nil }
func (*sink) Commit(context.Context) error { return nil }
func (*sink) Close() error                 { return nil }
