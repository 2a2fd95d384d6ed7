package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
)

// RowFinder is a Sink that can return its committed rows by key. A job that
// feeds it straight from a Partial source completes changes from there.
type RowFinder interface {
	// Finder returns nil if it cannot for that stream. It is called after Open and
	// after each Evolve; what it returns is called beside Write.
	Finder(ctx context.Context, stream int) changes.Finder
}

// memoryUser is a part of a plan that remembers rows of a table per key.
type memoryUser struct {
	table   *StageTable
	use     func(*changes.Memory)
	derived derivation
}

// remember asks for a memory when the job runs. Its name must be the same in every run.
func (p *Plan) remember(s *Stage, purpose string, table *StageTable, use func(*changes.Memory)) error {
	if p.config.Ledger == nil {
		return errors.New("it must keep state for each key, and there is no store to keep it in")
	}
	name := fmt.Sprintf("%s %s %s %s", s.Role, s.Label, purpose, table.Table.ID)
	for p.memories[name].table != nil {
		name += "'"
	}
	p.memories[name] = memoryUser{table: table, use: use}
	return nil
}

// openState readies the plan's memories. before has those from before a schema change.
func (e *executor) openState(ctx context.Context, before map[string]memoryUser) error {
	p := e.plan
	if len(p.memories) == 0 {
		return nil
	}
	// If the only sink holds the source's rows as they are, it is the better memory:
	// it also knows the rows that others wrote.
	e.finder = nil
	if sink := p.onlyRowFinder(); sink != nil {
		normalizer := e.readers[0].streams[0].normalizer
		if !p.job.Rebuild {
			e.finder = sink.Finder(ctx, 0)
		}
		normalizer.Find, normalizer.NoOpaque = e.finder, true
	}
	for name, user := range p.memories {
		// A source can be asked only before it reads.
		user.derived = before[name].derived
		if before == nil {
			user.derived = p.derivationOf(user.table)
		}
		p.memories[name] = user
	}
	if e.state == nil {
		if err := e.openStates(ctx); err != nil {
			return err
		}
	}
	return e.openMemories(before)
}

// onlyRowFinder returns the sink of a job that only copies one table to a RowFinder, or nil.
func (p *Plan) onlyRowFinder() RowFinder {
	if len(p.Stages) != 2 || len(p.memories) != 1 || len(p.nodes) != 1 {
		return nil
	}
	sink, _ := p.Stages[1].sink.(RowFinder)
	return sink
}

// What a checkpoint's state in the ledger holds.
const (
	keptRows     = "rows"
	keptRejected = "rejected"
)

// openStates opens the job's state. If the sink keeps the rows, that is a
// temporary one, and only the rows that fail need a state that lasts.
func (e *executor) openStates(ctx context.Context) (err error) {
	p := e.plan
	ledger, version := p.config.Ledger, p.from.records()
	if p.resumable && e.finder == nil {
		if p.from.Kept == keptRejected {
			return errors.New("the job's state lacks the rows that its sink kept for it; refill the target with `run --rebuild`")
		}
		e.kept = keptRows
		e.state, err = ledger.OpenState(ctx, p.job.ID(), p.from.Lineage, version)
		return err
	}
	if e.state, err = ledger.OpenState(ctx, "", p.from.Lineage, version); err != nil {
		return err
	}
	if p.from.Kept == "" {
		version = 0
	}
	mayReject := p.skips(p.Stages[0]) || version > 0 && p.from.RowsFailed > 0
	if !p.resumable || !mayReject {
		return nil
	}
	e.kept = keptRejected
	e.rejected, err = ledger.OpenState(ctx, p.job.ID(), p.from.Lineage, version)
	return err
}

func (e *executor) closeStates() (err error) {
	for _, state := range []State{e.state, e.rejected} {
		if state != nil {
			err = errors.Join(err, state.Close())
		}
	}
	return err
}

func (e *executor) openMemories(before map[string]memoryUser) error {
	demands := e.plan.demands()
	for name, user := range e.plan.memories {
		wanted, table := demands[user.table.slot], user.table.Table
		user.derived.addDemand(user.table, &wanted)
		renamed := renames(before[name].table, user.table)
		memory, err := changes.OpenMemory(e.state, name, table, wanted.unread(table), renamed)
		if err != nil {
			return err
		}
		memory.EveryUpdate = wanted.everyUpdate
		if err := memory.KeepRejected(cmp.Or(e.rejected, e.state), renamed); err != nil {
			return err
		}
		user.use(memory)
	}
	return nil
}

// retractor is the node that turns upserts into a retract stream.
type retractor struct {
	stage      *Stage
	in         *StageTable
	to         int
	normalizer changes.Normalizer
}

// retracted returns a table as a stage that needs old rows can read it.
func (p *Plan) retracted(s *Stage, in *StageTable) (*StageTable, error) {
	if in.Mode != abi.Upsert {
		return in, nil
	}
	if len(in.Table.PrimaryKey.Columns) == 0 {
		return nil, errors.New("its input is an upsert stream with no key")
	}
	out := p.newTable(changelog.Stream{Table: in.Table, Mode: abi.Retract}, in.origins)
	r := &retractor{stage: s, in: in, to: out.slot, normalizer: changes.Normalizer{Stream: in.Stream}}
	p.nodes, p.serial = append(p.nodes, r), true
	return out, p.remember(s, "input", in, func(m *changes.Memory) { r.normalizer.Memory = m })
}

func (r *retractor) run(_ context.Context, p *pass) error {
	b := p.slots[r.in.slot]
	if b == nil {
		return nil
	}
	r.normalizer.Stop = p.stop
	result, err := r.normalizer.Normalize(changelog.Part{Batch: b})
	if err != nil {
		return p.locate(b, r.stage.named(err))
	}
	for _, fault := range result.Faults {
		p.fail(r.stage, r.in.Table, fault)
	}
	p.ignored += int64(result.Ignored)
	p.put(r.to, result.Batch)
	return nil
}
