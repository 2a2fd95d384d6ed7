package executor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/atomicfile"
	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// replayer is the state of Replay. It gathers neighbouring letters of one stage into a batch.
type replayer struct {
	plan    *Plan
	summary *pipeline.Summary
	left    *errorLog
	entry   entry
	batch   *changelog.Batch
	// served is as a reader's committed, for the sinks that have the rows from an attempt that was killed.
	served map[*Stage]int64
}

// entry is where a letter goes back in.
type entry struct {
	origin origin
	table  *StageTable
	// first is the first node to run. For the letter of a transform or a sink it is that stage, and
	// no other reader of the same table runs, since those have had the row.
	first int
	alone bool
}

// Replay takes the rows of the job's dead-letter file back through the stage
// where each failed, and on to the sinks. Those that fail again stay in the file.
// It is for append streams, in a job that has saved a position, and takes Run's place.
func (p *Plan) Replay(ctx context.Context) (*pipeline.Summary, error) {
	if err := p.CheckReplay(); err != nil {
		return nil, fault.At(p.job.Path, 0, err)
	}
	release, err := p.claim(ctx)
	if err != nil {
		return nil, err
	}
	p.ran, p.releases = true, append(p.releases, release)
	unfinished, err := p.recoverReplay()
	if err != nil {
		return nil, err
	}
	id := cmp.Or(unfinished, rand.Text())
	if err := dropUncommitted(p.deadLetter(), p.from.Serial); err != nil {
		return nil, err
	}
	letters, err := os.Open(p.deadLetter())
	if err != nil {
		return nil, err
	}
	defer letters.Close()
	rest, err := atomicfile.Create(p.remainderPath(id), 0o600)
	if err != nil {
		return nil, err
	}
	defer rest.Close()
	if err := p.openSinks(ctx); err != nil {
		return nil, err
	}
	start := time.Now()
	r := &replayer{plan: p, summary: newSummary(p), left: &errorLog{out: bufio.NewWriter(rest)}}
	r.served = map[*Stage]int64{}
	for i, s := range p.sinks() {
		if p.loaded[i].Replay == id {
			r.served[s] = math.MaxInt64
		}
	}
	err = r.replay(ctx, bufio.NewReader(letters))
	if err == nil {
		err = p.settleSinks(ctx)
	}
	if err == nil {
		err = p.takeRefusals(func(f failure) error {
			r.summary.RowsWritten--
			r.summary.RowsFailed++
			return r.left.write(f)
		})
	}
	for _, s := range p.sinks() {
		if err == nil {
			err = s.sink.Flush(ctx)
		}
	}
	if err == nil {
		err = errors.Join(r.left.out.Flush(), rest.Sync())
	}
	// The first attempt's remainder stays, since it also has what the sinks that are served refused.
	if err == nil && unfinished == "" {
		err = rest.Commit()
	}
	if err == nil {
		letters.Close() // Windows cannot replace an open file
		err = p.commitReplay(context.WithoutCancel(ctx), id)
	}
	r.summary.Seconds = time.Since(start).Seconds()
	return r.summary, err
}

// CheckReplay says why Replay would refuse.
func (p *Plan) CheckReplay() error {
	switch {
	case p.ran:
		return errors.New("a plan runs only once")
	case p.deadLetter() == "":
		return errors.New("the job has no env.dead_letter file")
	case !p.Resumed():
		return errors.New("the job has no saved position, so running it again takes every row through anyway")
	}
	for _, s := range p.Stages {
		if slices.ContainsFunc(s.Tables, func(t *StageTable) bool { return t.Mode != abi.Append }) {
			return errors.New("its stream has updates, and an old row could undo a newer one; refill the target with `run --rebuild`")
		}
	}
	return nil
}

func (r *replayer) replay(ctx context.Context, letters *bufio.Reader) error {
	for number := 1; ; number++ {
		line, err := letters.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if len(bytes.TrimSpace(line)) > 0 {
			if err := r.add(ctx, line); err != nil {
				return fmt.Errorf("%s: line %d: %w", r.plan.deadLetter(), number, err)
			}
		}
		if err != nil {
			return r.flush(ctx)
		}
	}
}

func (r *replayer) add(ctx context.Context, line []byte) error {
	var row json.RawMessage
	l := letter{Row: &row}
	if err := json.Unmarshal(line, &l); err != nil {
		return err
	}
	r.summary.RowsRead++
	at, found := r.plan.entryOf(l)
	var position int64
	for key, value := range l.Position {
		if n, ok := value.(float64); ok {
			at.origin.unit, position = key, int64(n)
		} else {
			at.origin.name = fmt.Sprint(value)
		}
	}
	if r.batch == nil || at != r.entry || r.batch.Len >= r.plan.config.BatchRows {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	if found && r.batch == nil {
		r.entry, r.batch = at, changelog.NewBatch(at.table.Table, 0)
	}
	if !found || !r.appendRow(row, position) {
		r.summary.RowsFailed++
		_, err := r.left.out.Write(append(bytes.TrimSpace(line), '\n'))
		return err
	}
	return nil
}

func (p *Plan) entryOf(l letter) (entry, bool) {
	for i, n := range p.nodes {
		if s, ok := n.(*step); ok && l.Module != "" && s.stage.Label == l.Stage && s.in.Table.ID.String() == l.Table {
			return entry{table: s.in, first: i, alone: true}, true
		}
		if o, ok := n.(*output); ok && l.Sink && o.stage.Label == l.Stage && o.stage.Tables[o.stream].Table.ID.String() == l.Table {
			return entry{table: o.stage.Tables[o.stream], first: i, alone: true}, true
		}
	}
	if l.Sink {
		return entry{}, false
	}
	for _, s := range p.Stages {
		for _, t := range s.Tables {
			if s.Role == pipeline.SourceRole && s.Label == l.Stage && t.Table.ID.String() == l.Table {
				return entry{table: t}, true
			}
		}
	}
	return entry{}, false
}

// appendRow adds a letter's row, if it is an object that fits the table. A
// record that could not be read is a string, until someone edits it.
func (r *replayer) appendRow(row []byte, position int64) bool {
	doc, err := config.ParseJSON(string(row), nil)
	if err != nil {
		return false
	}
	values, fits := doc.Root.(abi.Map)
	table := r.entry.table.Table
	fits = fits && len(values.Without(table.Names()...)) == 0
	for i := 0; fits && i < len(table.Columns); i++ {
		value := values.Get(table.Columns[i].Name)
		fits = (value != nil || !table.Columns[i].NotNull) && text.ParseTree(r.batch.Columns[i], value) == nil
	}
	if !fits {
		r.batch.DiscardRow()
		return false
	}
	r.batch.EndRow(abi.Insert)
	r.batch.Positions = append(r.batch.Positions, position)
	return true
}

func (r *replayer) flush(ctx context.Context) error {
	b, plan := r.batch, r.plan
	if r.batch = nil; b == nil {
		return nil
	}
	t := &task{source: &reader{committed: r.served}, counts: make([]pipeline.StageSummary, len(plan.Stages))}
	p := &pass{task: t, origin: r.entry.origin, records: 1, slots: make([]*changelog.Batch, plan.slots)}
	nodes := plan.nodes[r.entry.first:]
	if r.entry.alone {
		nodes = slices.Concat(nodes[:1], []node{emptier(r.entry.table.slot)}, nodes[1:])
	}
	if err := p.run(ctx, nodes, r.entry.table.slot, b); err != nil {
		return err
	}
	addCounts(r.summary, t.counts)
	for _, write := range t.writes {
		if err := write(ctx); err != nil {
			return err
		}
	}
	for _, f := range t.failures {
		r.summary.RowsFailed++
		if err := r.left.write(f); err != nil {
			return err
		}
	}
	return nil
}

// emptier is a node that keeps a slot's rows from its later readers.
type emptier int

func (slot emptier) run(_ context.Context, p *pass) error {
	p.slots[slot] = nil
	return nil
}
