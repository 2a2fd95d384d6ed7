package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/pipeline"
)

// The interfaces here are between the executor and the Kafka connector. They are not promised to other plugins.

// groupSource is a Resumable source whose input a group of workers may share.
type groupSource interface {
	// Planned is called once the sinks are planned.
	Planned(GroupPlan)
	// AvoidChange says how to keep its columns from changing, or returns "".
	AvoidChange() string
	// CheckSharing says why several workers cannot feed these sinks, or returns nil.
	CheckSharing(sinks []pipeline.Sink) error
	// Join is called before Resume. If alone is nil, the group keeps the position, and admits workers with the
	// same code. If not, Join fails for that reason while another worker runs. generation is as in a JobRecord.
	Join(ctx context.Context, alone error, code string, generation int64, interval time.Duration) error
	// CommitWith gives Read a way to have all that it has emitted committed, if the job may commit.
	CommitWith(commit func())
	// Finished is called for each chunk in order, once its rows are written and its failures recorded.
	Finished() (lag, rebalances int64)
	// SkipsBadRecords has its faults skipped, whatever the job's policy.
	SkipsBadRecords() bool
}

// keyedSink is a Sink that keeps the order of each key, whichever worker writes it.
type keyedSink interface {
	KeyColumns(stream int) []int
}

// letterKeeper is a Source or Sink that may keep the job's dead letters.
type letterKeeper interface {
	// DeadLetters returns a letterbox, or nil.
	DeadLetters() any
}

type letterbox interface {
	// OpenLetters is called after the sinks are opened.
	OpenLetters(ctx context.Context) error
	WriteLetter(ctx context.Context, origin string, position int64, stage, module, reason string, row []byte) error
	// SyncLetters is called before the sinks commit.
	SyncLetters(ctx context.Context) error
}

// refusal is an error of Encode about some rows only. The write that comes with it has the others.
type refusal interface {
	Faults() []changes.Fault
}

// ErrNoGroup is what ScaleOut says of a job that reads no topic.
var ErrNoGroup = errors.New("it does not read Kafka")

// ScaleOut returns nil if several processes may run the job and share its input, and else says why not.
func (p *Plan) ScaleOut() error { return p.alone }

// planGroup decides whether the job scales out, and finds where its dead letters go.
func (p *Plan) planGroup(ctx context.Context) error {
	for _, s := range p.Stages {
		if err := p.tellPlanned(s); err != nil {
			return err
		}
		for _, end := range []any{s.source, s.sink} {
			if keeper, ok := end.(letterKeeper); ok && p.letterbox == nil {
				p.letterbox, _ = keeper.DeadLetters().(letterbox)
			}
		}
	}
	if p.letterbox != nil {
		p.job = new(*p.job)
		p.job.Errors.Skip = true
	}
	if p.alone = p.checkSharing(); p.alone != nil {
		return nil
	}
	// The group has the position. The ledger's record is only for people, and for checkCode.
	for _, s := range p.sinks() {
		s.sinkPlugin.Saved = nil
	}
	err := p.planResume(ctx)
	p.from.Sources, p.furthest.Sources = nil, nil
	return err
}

func (p *Plan) tellPlanned(s *Stage) (err error) {
	source, ok := s.source.(groupSource)
	if !ok {
		return nil
	}
	// These are the tables of the sink that is furthest ahead, which must not be asked to go back.
	mark := p.furthest.Sources[s.Label]
	tables := make([]*catalog.Table, len(s.streams))
	for i, stream := range s.streams {
		tables[i] = stream.Table
		if saved, ok := mark.Tables[stream.Table.ID.String()]; ok {
			if tables[i], err = config.DecodeTable(saved); err != nil {
				return err
			}
		}
	}
	copies := !slices.ContainsFunc(p.Stages, func(other *Stage) bool {
		_, keyed := other.sink.(keyedSink)
		return other.Role != pipeline.SourceRole && !keyed
	})
	holdsRows := slices.ContainsFunc(p.sinks(), func(sink *Stage) bool {
		_, keyed := sink.sink.(keyedSink)
		return !keyed && sink.sinkPlugin.Saved != nil && !sink.sinkPlugin.Replaces
	})
	source.Planned(GroupPlan{Tables: tables, Position: mark.Position, Sinks: len(p.sinks()), Copies: copies,
		NeedsAll: holdsRows || len(p.memories) > 0,
		Untouched: func(stream int, sink pipeline.Sink, sinkStream int) []bool {
			return p.untouched(s.Tables[stream], sink, sinkStream)
		}})
	return nil
}

func (p *Plan) checkSharing() error {
	if !slices.ContainsFunc(p.Stages, func(s *Stage) bool { _, ok := s.source.(groupSource); return ok }) {
		return ErrNoGroup
	}
	var sinks []pipeline.Sink
	for _, s := range p.sinks() {
		if _, ok := s.sink.(keyedSink); !ok {
			return fmt.Errorf("sink %s is not Kafka, and takes one writer", s.Label)
		}
		sinks = append(sinks, s.sink)
	}
	source := p.Stages[0]
	switch {
	case len(p.job.Sources) > 1:
		return errors.New("it has several sources")
	case len(p.memories) > 0:
		return p.explainState()
	case !p.resumable:
		return errors.New("it has no name, or no store")
	case p.job.Errors.DeadLetter != "":
		return errors.New("its dead letters go to a file, which takes one writer; set dead_letter_topic instead")
	}
	for _, s := range p.sinks() {
		for i, t := range s.Tables {
			if err := keepsKey(source.Tables, t, s.sink.(keyedSink).KeyColumns(i)); err != nil {
				return fmt.Errorf("it does not keep the key: %w", err)
			}
		}
	}
	return source.source.(groupSource).CheckSharing(sinks)
}

func (p *Plan) explainState() error {
	for _, s := range p.Stages {
		for name := range p.memories {
			switch purpose, ok := strings.CutPrefix(name, fmt.Sprintf("%s %s ", s.Role, s.Label)); {
			case !ok:
			case strings.HasPrefix(purpose, "rows "):
				return fmt.Errorf("source %s keeps state for each key, to complete changes; if every message has its whole old and new row, set whole_images: true", s.Label)
			case strings.HasPrefix(purpose, "results "):
				return fmt.Errorf("transform %s keeps state for each key, since it could not compute an old row again", s.Label)
			default:
				return fmt.Errorf("%s %s keeps state for each key, since its input is upserts with no old rows", s.Role, s.Label)
			}
		}
	}
	return errors.New("it keeps state for each key")
}

// keepsKey checks that the rows of one output key all come from one input key, and so from one worker.
// If the input declares none, its producer is trusted to have partitioned by the columns that pass untouched.
func keepsKey(inputs []*StageTable, out *StageTable, key []int) error {
	feeds := func(in *StageTable) bool {
		return slices.ContainsFunc(in.origins, func(origin string) bool { return slices.Contains(out.origins, origin) })
	}
	fed := slices.ContainsFunc(inputs, feeds)
	for _, in := range inputs {
		if fed && !feeds(in) {
			continue
		}
		for _, c := range in.Table.KeyIndexes() {
			if !slices.ContainsFunc(key, func(k int) bool { return out.origins[k] == in.origins[c] }) {
				return fmt.Errorf("the key of its messages does not hold column %q untouched", in.Table.Columns[c].Name)
			}
		}
		for _, k := range key {
			if len(in.Table.PrimaryKey.Columns) == 0 && !slices.Contains(in.origins, out.origins[k]) {
				return fmt.Errorf("its messages are keyed by column %q, which a transform computes", out.Table.Columns[k].Name)
			}
		}
	}
	return nil
}

// join has each source enter its group.
func (p *Plan) join(ctx context.Context) error {
	code := ""
	if p.Updates() {
		code = p.Code()
	}
	for _, s := range p.Stages {
		source, ok := s.source.(groupSource)
		if !ok {
			continue
		}
		if rate := p.job.RowsPerSecond; rate > 0 {
			// A commit waits for every chunk in the queue, and a transaction cannot wait long.
			s.setup.BatchRows = min(s.setup.BatchRows, max(rate/(2*p.config.Workers+2), 1))
		}
		if err := source.Join(ctx, p.noSecondWorker(), code, p.from.Generation, p.interval()); err != nil {
			return s.named(err)
		}
	}
	return nil
}

func (p *Plan) noSecondWorker() error {
	if p.alone == nil {
		return nil
	}
	return fmt.Errorf("the job does not scale out, because %w", p.alone)
}

// skips reports whether the job goes on past a row that fails at a stage.
func (p *Plan) skips(s *Stage) bool { return skips(p.job.Errors) || s.skipsOwn() }

func (s *Stage) skipsOwn() bool {
	source, ok := s.source.(groupSource)
	return ok && source.SkipsBadRecords()
}

// commitNow is called by a source, from Read.
func (e *executor) commitNow(ctx context.Context) {
	e.gate.Lock()
	defer e.gate.Unlock()
	e.due.Store(e.fresh)
	e.commitIfDue(ctx)
}

// finished tells a source that its oldest chunk is done, and takes its figures.
func (e *executor) finished(r *reader) {
	source, ok := r.stage.source.(groupSource)
	if !ok {
		return
	}
	lag, rebalances := source.Finished()
	e.summary.Lag += lag - r.lag
	e.summary.Rebalances += rebalances - r.rebalances
	r.lag, r.rebalances = lag, rebalances
}
