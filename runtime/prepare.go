package runtime

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/runtime/internal/batch"
	"github.com/millrace-project/millrace/runtime/internal/control"
	"github.com/millrace-project/millrace/runtime/internal/message"
)

// Transform is a guest that is ready for the rows of one input table. Its
// fields must not be changed.
type Transform struct {
	// Reply is the guest's own answer, after it has been checked.
	Reply *abi.TableReply
	// Table is the produced table, or nil if the guest drops the input table.
	Table *catalog.Table
	// Lineage says of each column of Table which input column it is, or that it is computed.
	Lineage catalog.Lineage
	// SideTables are the further, append-only tables that the guest writes to.
	SideTables []*catalog.Table
	// Mode is the output's changelog mode.
	Mode abi.Mode
	// Capabilities are all that the guest asks for or has used before its rows, and has been granted.
	Capabilities []string

	session *session
	request []byte
	aliases catalog.Aliases
	first   *abi.TableReply // as it was read, to compare with later instances'
	inputs  []catalog.Type
	shape   batch.Shape

	granted atomic.Uint32 // a wasi.Grants
	// callRows is how many rows should be in a call.
	callRows atomic.Int64
	// startup is the time that the first instance took to be ready for rows.
	startup time.Duration
	// spent is the time that the guest has run beyond what its rows have earned it, and spareTime the limit on that.
	spent     atomic.Int64
	spareTime time.Duration

	mu     sync.Mutex
	idle   []*instance
	closed bool
}

// Prepare asks the guest for the table that it produces from the request's, and
// checks the answer. The request's options are sent as they are, so check them
// first, with abi.CheckOptions. The Transform should be closed.
func (m *Module) Prepare(ctx context.Context, q *abi.TableRequest, o Options) (*Transform, error) {
	s := m.newSession(o)
	if !m.runtime.enter() {
		return nil, s.closed()
	}
	defer m.runtime.busy.Done()
	if q.Table == nil || !q.Mode.Valid() {
		return nil, s.fail(nil, "the request needs a table and a changelog mode")
	}
	request, err := message.Encode(q.Tree())
	if err != nil {
		return nil, s.fail(nil, "the request for %s cannot be sent: %v", abi.ExportTable, err)
	}
	d, err := s.describe(ctx, q.Transform)
	if err != nil {
		return nil, err
	}
	t := &Transform{session: s, request: request, aliases: maps.Clone(q.Types), spareTime: o.SpareTime}
	t.callRows.Store(firstCallRows)
	if err := t.grant(grantsOf(d.Capabilities), s.startUse); err != nil {
		return nil, err
	}
	for {
		err := t.askForTable(ctx, q)
		use, used := errors.AsType[*ungrantedUse](err)
		if used {
			err = t.grant(use.needs, use)
		}
		if err != nil {
			return nil, err
		}
		if !used {
			t.Capabilities = namesOf(t.grants())
			return t, nil
		}
	}
}

// askForTable plans with the guest's answer, and keeps the instance if it can map rows.
func (t *Transform) askForTable(ctx context.Context, q *abi.TableRequest) error {
	i, err := t.firstInstance(ctx, q.Transform)
	if err != nil {
		return err
	}
	tree, err := i.ask(ctx, abi.ExportTable, t.request)
	if err := i.blameUse(err); err != nil {
		return i.abandon(err)
	}
	t.startup = i.lifetime
	if err := t.plan(q, tree); err != nil {
		return i.abandon(t.session.badReply(abi.ExportTable, err))
	}
	if err := t.grant(grantsOf(t.Reply.Capabilities), nil); err != nil {
		return i.abandon(err)
	}
	// A guest seeds its generator as it starts, so new grants need a new instance.
	if i.flush(); t.NeedsRows() && t.grants() == i.grants {
		t.release(i)
	} else {
		i.close()
	}
	return nil
}

// firstInstance takes over the instance that answered describe, which has seen
// no data, if it has the same limits and grants.
func (t *Transform) firstInstance(ctx context.Context, transform string) (*instance, error) {
	s := t.session
	i := s.module.runtime.swapSpare(nil)
	if i != nil && i.module.program == s.module.program && i.described == transform && i.pages == s.pages && t.grants() == 0 {
		i.session = s
		return i, nil
	}
	i.close()
	return s.start(ctx, t.grants())
}

// plan checks the guest's reply, and works out what follows from it.
func (t *Transform) plan(q *abi.TableRequest, tree abi.Map) (err error) {
	if t.first, err = abi.ReadTableReply(tree, t.aliases); err != nil {
		return err
	}
	// Checks may complete a table in place, so they get a copy of their own.
	p, _ := abi.ReadTableReply(tree, t.aliases)
	plan, err := control.Table(q, p)
	if err != nil {
		return err
	}
	for i, warning := range p.Warnings {
		p.Warnings[i] = t.session.clean.Block(warning, maxErrorBytes)
	}
	t.Reply, t.Table, t.Lineage, t.SideTables, t.Mode, t.inputs = p, plan.Table, plan.Lineage, p.SideTables, plan.Mode, plan.Inputs
	t.shape = batch.Shape{
		Side: p.SideTables, Drops: p.Drops, Multiplies: p.Multiplies, Kinds: p.Kinds, AppendOnly: t.Mode == abi.Append,
		MaxBytes: t.session.memory,
		Message:  func(text string) string { return t.session.clean.Line(text, maxErrorBytes) },
	}
	for i, from := range t.Lineage {
		if from == catalog.Computed {
			t.shape.Columns = append(t.shape.Columns, t.Table.Columns[i])
		}
	}
	return nil
}

// NeedsRows reports whether the guest has to see rows. If not, the output is
// the input's columns, arranged by Lineage.
func (t *Transform) NeedsRows() bool {
	s := &t.shape
	return len(s.Columns) > 0 || len(t.inputs) > 0 || len(s.Side) > 0 || s.Drops || s.Multiplies || s.Kinds
}

// acquire returns an idle instance, or a new one.
func (t *Transform) acquire(ctx context.Context) (*instance, error) {
	t.mu.Lock()
	closed, n := t.closed, len(t.idle)
	if n > 0 {
		defer t.mu.Unlock()
		i := t.idle[n-1]
		t.idle = t.idle[:n-1]
		return i, nil
	}
	if t.mu.Unlock(); closed {
		return nil, t.session.closed()
	}
	return t.newInstance(ctx)
}

func (t *Transform) newInstance(ctx context.Context) (*instance, error) {
	i, err := t.session.start(ctx, t.grants())
	if err != nil {
		return nil, err
	}
	tree, err := i.ask(ctx, abi.ExportTable, t.request)
	if err := i.blameUse(err); err != nil {
		return nil, i.abandon(err)
	}
	reply, err := abi.ReadTableReply(tree, t.aliases)
	if err == nil && !reflect.DeepEqual(reply, t.first) {
		err = errors.New("it differs from an earlier instance's; the produced table must depend only on the request")
	}
	if err != nil {
		return nil, i.abandon(t.session.badReply(abi.ExportTable, err))
	}
	i.log = "" // the first instance has said all this
	return i, nil
}

func (t *Transform) release(i *instance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		i.close()
	} else {
		t.idle = append(t.idle, i)
	}
}

// Close frees the transform's instances: idle ones now, and busy ones when
// their calls return.
func (t *Transform) Close() error {
	t.mu.Lock()
	idle := t.idle
	t.idle, t.closed = nil, true
	t.mu.Unlock()
	// Once the runtime is closing, they are its to free.
	if r := t.session.module.runtime; r.enter() {
		defer r.busy.Done()
		for _, i := range idle {
			i.close()
		}
	}
	return nil
}
