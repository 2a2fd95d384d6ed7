package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// ErrNoSwap marks a swap whose modules work, but would change what the sinks
// receive or hold. Only a new run of the job can take them.
var ErrNoSwap = errors.New("it cannot be swapped while it runs")

// Pins returns the version, as name@hash, of each stored module by the name that the job gives it.
func (p *Plan) Pins() map[string]string {
	pins := map[string]string{}
	for _, s := range p.Stages {
		if g := s.Guest; g != nil && g.Stored != nil {
			pins[g.Label] = g.Stored.Pin()
		}
	}
	return pins
}

// Swap gives a running job other versions of its stored modules, between two
// batches. pins are as in Job. After an error the old versions go on. It is
// called beside Run, once at a time.
func (p *Plan) Swap(ctx context.Context, pins map[string]string) error {
	// Compiling is slow, so rows go on moving meanwhile.
	guests := map[*Stage]*Guest{}
	for _, s := range p.Stages {
		if s.Guest == nil || s.Guest.Stored == nil {
			continue
		}
		var err error
		if guests[s], err = p.findGuest(ctx, s, pins); err != nil {
			return s.named(err)
		}
	}
	result := make(chan error, 1)
	change := func(ctx context.Context, e *executor) error {
		remembered := p.memories
		err := p.exchange(ctx, guests)
		if result <- err; err != nil {
			return nil
		}
		return e.openState(ctx, remembered)
	}
	select {
	case p.swaps <- change:
	case <-p.closed.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-result:
		return err
	case <-p.closed.Done():
		if len(result) > 0 {
			return <-result
		}
		return errors.New("the job ended before the swap")
	}
}

func (e *executor) takeSwaps(ctx context.Context) {
	for {
		select {
		case change := <-e.plan.swaps:
			e.gate.Lock()
			e.alone(ctx, func(ctx context.Context) error { return change(ctx, e) })
			e.gate.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// exchange plans the transforms again with other guests, and puts all back if they do not fit.
func (p *Plan) exchange(ctx context.Context, guests map[*Stage]*Guest) error {
	old, stages := *p, make([]Stage, len(p.Stages))
	for i, s := range p.Stages {
		if stages[i] = *s; guests[s] != nil {
			s.Guest, s.Options = guests[s], nil
		}
	}
	p.guests = nil
	err := p.connect(ctx)
	if err == nil {
		err = p.checkSameOutput()
	}
	if err == nil {
		for _, s := range p.sinks() {
			s.told = s.Tables
		}
		if err := old.closeGuests(); err != nil {
			p.config.Warn(err)
		}
		return nil
	}
	err = errors.Join(err, p.closeGuests())
	p.nodes, p.slots, p.guests, p.memories, p.serial = old.nodes, old.slots, old.guests, old.memories, old.serial
	for i, s := range p.Stages {
		if s.Tables = stages[i].Tables; guests[s] != nil {
			s.Guest, s.Options = stages[i].Guest, stages[i].Options
		}
	}
	return err
}

func (p *Plan) checkSameOutput() error {
	if p.Updates() {
		return fmt.Errorf("%w: its stream has updates, and new code would retract rows that were never emitted", ErrNoSwap)
	}
	for _, s := range p.sinks() {
		if !slices.EqualFunc(s.told, s.Tables, sameStream) {
			return fmt.Errorf("%w: sink %s would receive other tables", ErrNoSwap, s.Label)
		}
		for i, t := range s.Tables {
			if d := catalog.Compare(s.told[i].Table, t.Table, nil); !d.Same() {
				return fmt.Errorf("%w: sink %s would receive other columns (%s)", ErrNoSwap, s.Label, describeDiff(d))
			}
		}
	}
	return nil
}

func sameStream(a, b *StageTable) bool { return a.Table.ID == b.Table.ID && a.Mode == b.Mode }
