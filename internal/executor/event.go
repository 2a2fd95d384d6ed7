package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/rowcodec"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

// runEvents finishes a task that holds a truncate or a schema change. Every
// earlier task is done and every later one waits for its turn, so the plan can change.
func (e *executor) runEvents(ctx context.Context, t *task) error {
	r := t.source
	for _, part := range t.events {
		where := originOf(part)
		if part.Truncate {
			r.admitted++
			if err := e.truncate(ctx, t, part); err != nil {
				return fmt.Errorf("%s: truncate: %w", where.at(part.Position, 0), err)
			}
			r.finished, t.end = r.admitted, r.admitted
			continue
		}
		if r.isEvent(part) {
			if err := e.evolve(ctx, r, part); err != nil {
				if part.Batch.Len > 0 {
					err = fmt.Errorf("%s: %w", where.at(part.Batch.Position(0), 0), err)
				}
				return err
			}
		}
		a, err := t.admit(ctx, part)
		if err != nil {
			return err
		}
		if err := e.runNow(ctx, t, a); err != nil {
			return err
		}
	}
	return nil
}

func (e *executor) runNow(ctx context.Context, t *task, a admitted) error {
	t.err = t.process(ctx, e.plan, a)
	t.end = a.end
	return e.drain(ctx, t)
}

// truncate hands the event to the sinks if all can take it, and else deletes row by row.
func (e *executor) truncate(ctx context.Context, t *task, part changelog.Part) error {
	r := t.source
	table, normalizer := r.stage.Tables[part.Stream], r.streams[part.Stream].normalizer
	var memory *changes.Memory
	if normalizer != nil {
		memory = normalizer.Memory
	}
	reached, why := e.plan.reach(table.slot)
	switch {
	case why != nil && memory == nil:
		return fmt.Errorf("%w; with a key, it would become a delete of each row", why)
	case why != nil:
		return memory.Clear(e.plan.config.BatchRows, func(b *changelog.Batch) error {
			b.Positions = slices.Repeat([]int64{part.Position}, b.Len)
			where := origin{name: part.Origin, unit: part.Unit} // the rows share one position, which cannot tell their keys
			return e.runNow(ctx, t, admitted{part.Stream, where, r.admitted, changes.Normalized{Batch: b}})
		})
	}
	memories := []*changes.Memory{memory}
	for _, n := range reached {
		switch n := n.(type) {
		case *step:
			memories = append(memories, n.memory)
		case *retractor:
			memories = append(memories, n.normalizer.Memory)
		case *output:
			if r.committed[n.stage] >= r.admitted {
				continue
			}
			if err := n.stage.sink.(pipeline.Truncater).Truncate(ctx, n.stream); err != nil {
				return n.stage.named(err)
			}
		}
	}
	for _, m := range memories {
		if m == nil {
			continue
		}
		if err := m.Clear(0, nil); err != nil {
			return err
		}
	}
	return nil
}

// reach returns the nodes that a slot's rows flow through, and why a truncate cannot, if so.
func (p *Plan) reach(slot int) (reached []node, why error) {
	slots := map[int]bool{slot: true}
	for _, n := range p.nodes {
		switch n := n.(type) {
		case *step:
			if !slots[n.in.slot] {
				continue
			}
			if slots[n.out.slot] = true; n.transform.Reply.Kinds {
				why = fmt.Errorf("transform %s works on row kinds, and cannot be told of it", n.stage.Label)
			}
		case *retractor:
			if !slots[n.in.slot] {
				continue
			}
			slots[n.to] = true
		case *union:
			if slices.ContainsFunc(n.from, func(from int) bool { return slots[from] }) {
				why = errors.New("after a union it would also remove the rows of the other inputs")
			}
		case *output:
			if !slots[n.from] {
				continue
			}
			if sink, ok := n.stage.sink.(pipeline.Truncater); !ok || !sink.CanTruncate(n.stream) {
				why = fmt.Errorf("sink %s cannot express it", n.stage.Label)
			}
		}
		reached = append(reached, n)
	}
	return reached, why
}

// evolve commits what came before a schema change, asks every transform for its
// table again, and gives each sink the difference of its own input.
func (e *executor) evolve(ctx context.Context, r *reader, part changelog.Part) error {
	p, stream := e.plan, &r.stage.streams[part.Stream]
	d := catalog.Compare(stream.Table, part.Table, part.Renames)
	// Another source may be inside a transaction or a snapshot, which must not be committed in part.
	// Nor may a chunk of a topic be, since its records would not come again in the same order.
	topic, unordered := r.stage.source.(groupSource)
	commits := e.mayCommit() && !slices.ContainsFunc(e.readers, func(other *reader) bool {
		return p.resumable && (other != r || unordered) && other.finished != other.mark.AtPosition
	})
	if commits {
		if err := e.commit(ctx, false); err != nil {
			return err
		}
	}
	explain := func(err error) error {
		if unordered && topic.AvoidChange() != "" {
			err = fmt.Errorf("%w; %s", err, topic.AvoidChange())
		}
		return fmt.Errorf("the columns of %s changed (%s): %w", stream.Table.ID, describeDiff(d), err)
	}
	if err := part.Table.Validate(); err != nil {
		return explain(err)
	}
	if stream.Partial && !rowcodec.SameSortedKeys(d) {
		return explain(errors.New("its key is no longer the same; refill the target with `run --rebuild`"))
	}
	for _, s := range p.sinks() {
		if r.committed[s] < r.finished || r.committed[s] == r.finished && !r.marks[s].differsFrom(r.stage) {
			delete(r.marks, s)
		}
	}
	remembered := p.memories
	r.stage.origins[part.Stream] = p.followOrigins(r.stage.origins[part.Stream], d)
	stream.Table = part.Table
	r.openInlet(part.Stream, !p.skips(r.stage))
	if err := p.connect(ctx); err != nil {
		return explain(err)
	}
	for _, s := range p.sinks() {
		if r.marks[s].differsFrom(r.stage) {
			continue // it is further on, and must not go back to these columns
		}
		if err := evolveSink(ctx, s, s.told); err != nil {
			return explain(s.named(err))
		}
		s.told = s.Tables
	}
	if err := e.openState(ctx, remembered); err != nil {
		return explain(err)
	}
	if e.summary.SchemaChanges++; commits {
		return e.commit(ctx, false)
	}
	return nil
}

func describeDiff(d catalog.Diff) string {
	var changes []string
	for _, c := range d.Changes() {
		changes = append(changes, c.String())
	}
	if changes == nil {
		return "their order or the key"
	}
	return suggest.List(changes)
}

func evolveSink(ctx context.Context, s *Stage, before []*StageTable) error {
	if !slices.EqualFunc(before, s.Tables, sameStream) {
		return errors.New("it would now receive other tables")
	}
	for i, t := range s.Tables {
		d := catalog.Compare(before[i].Table, t.Table, renames(before[i], t))
		if d.Same() {
			continue
		}
		sink, ok := s.sink.(pipeline.Evolver)
		if !ok {
			return fmt.Errorf("it cannot change its columns (%s)", describeDiff(d))
		}
		if err := sink.Evolve(ctx, i, d); err != nil {
			return err
		}
	}
	return nil
}

// followOrigins gives each column the origin that it had before a change, or a new one.
func (p *Plan) followOrigins(old []string, d catalog.Diff) []string {
	origins := make([]string, len(d.Sources))
	for i, source := range d.Sources {
		if source != catalog.Computed {
			origins[i] = old[source]
		} else {
			p.added++
			origins[i] = fmt.Sprint(p.added)
		}
	}
	return origins
}

// renames maps the new name of each column whose values come from the same place as before to its old one.
func renames(before, after *StageTable) map[string]string {
	renamed := map[string]string{}
	if before == nil {
		return renamed
	}
	// A column that keeps its name and its origin was at most copied, not renamed.
	positions, kept, gone := after.Table.Positions(), map[int]bool{}, map[string]string{}
	for j, c := range slices.Backward(before.Table.Columns) {
		if i, ok := positions[c.Name]; ok && after.origins[i] == before.origins[j] {
			kept[i] = true
		} else {
			gone[before.origins[j]] = c.Name
		}
	}
	for i, c := range after.Table.Columns {
		if old, ok := gone[after.origins[i]]; ok && !kept[i] {
			renamed[c.Name] = old
		}
	}
	return renamed
}
