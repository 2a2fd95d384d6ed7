package executor

import (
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
	table *StageTable
	use   func(*changes.Memory)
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
	p.memories[name] = memoryUser{table, use}
	return nil
}

// openState readies the plan's memories. before has those from before a schema change.
func (e *executor) openState(ctx context.Context, before map[string]memoryUser) (err error) {
	p := e.plan
	if len(p.memories) == 0 {
		return nil
	}
	// If the only sink holds the source's rows as they are, it is the better memory:
	// it also knows the rows that others wrote.
	if e.finder = nil; len(p.Stages) == 2 && len(p.memories) == 1 && len(p.nodes) == 1 && !p.job.Rebuild {
		if sink, ok := p.Stages[1].sink.(RowFinder); ok {
			e.finder = sink.Finder(ctx, 0)
			e.readers[0].streams[0].normalizer.Find = e.finder
		}
	}
	if e.state == nil {
		job := ""
		if p.resumable && e.finder == nil {
			job = p.job.ID()
		}
		if e.state, err = p.config.Ledger.OpenState(ctx, job, p.from.Lineage, p.from.records()); err != nil {
			return err
		}
	}
	return e.openMemories(before)
}

func (e *executor) openMemories(before map[string]memoryUser) error {
	for name, user := range e.plan.memories {
		memory, err := changes.OpenMemory(e.state, name, user.table.Table, renames(before[name].table, user.table))
		if err != nil {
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
