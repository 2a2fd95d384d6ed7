package guest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// Table is what a schema function works on. The produced table starts as the
// input, every column untouched. Methods do not return errors: the first one,
// such as an unknown column, refuses the job when the schema function returns.
type Table struct {
	// Output is the produced table. Edit it for what the methods do not cover:
	// its id, comment, options or partition keys, or a column's attributes.
	Output catalog.Draft

	request   *abi.TableRequest
	positions map[string]int // of the input's columns
	slots     map[int]int    // each position's place in reply.Reads
	reply     abi.TableReply
	err       error
	ins       []*In
	outs      []*Out          // every handle, in the order made
	handles   map[string]*Out // the latest to have each name
	computed  []*Out          // those in the produced table, in its order
	sides     []*SideTable
	rowFunc   RowFunc
	batchFunc func(*Batch)
	row       Row
}

func newTable(request *abi.TableRequest) *Table {
	t := &Table{request: request, positions: request.Table.Positions(), slots: map[int]int{}, handles: map[string]*Out{}}
	for i, c := range request.Table.Columns {
		t.Output.Columns = append(t.Output.Columns, untouched(c.Name, i))
	}
	return t
}

func untouched(name string, from int) catalog.DraftColumn {
	return catalog.DraftColumn{Column: catalog.Column{Name: name}, From: from}
}

func (t *Table) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Input returns the input table, which must not be changed.
func (t *Table) Input() *catalog.Table { return t.request.Table }

// Mode returns the input's changelog mode.
func (t *Table) Mode() abi.Mode { return t.request.Mode }

// TimeZone returns the job's zone, as an IANA name or as +hh:mm.
func (t *Table) TimeZone() string { return t.request.TimeZone }

// Types returns the type aliases, which also parse types.
func (t *Table) Types() catalog.Aliases { return t.request.Types }

func (t *Table) find(name string) int {
	if i, ok := t.positions[name]; ok {
		return i
	}
	if t.err == nil { // a suggestion is dear, and only the first error is told
		_, t.err = t.Input().Find(name)
	}
	return -1
}

// outputIndex searches the produced table, which an author may have edited at any time.
func (t *Table) outputIndex(name string) int {
	for i := range t.Output.Columns {
		if t.Output.Columns[i].Name == name {
			return i
		}
	}
	return -1
}

// findOutputs returns the positions of columns that must be in the produced table.
func (t *Table) findOutputs(names []string) (found []int) {
	positions := make(map[string]int, len(t.Output.Columns))
	for i := range t.Output.Columns {
		positions[t.Output.Columns[i].Name] = i
	}
	for _, name := range names {
		if i, ok := positions[name]; ok {
			found = append(found, i)
		} else {
			t.failMissing(name)
		}
	}
	return found
}

func (t *Table) failMissing(name string) {
	if t.find(name) >= 0 {
		t.fail(fmt.Errorf("column %q is no longer in the produced table", name))
	}
}

// put appends a column, or replaces the one of that name where it stands. It
// reports whether that one was computed.
func (t *Table) put(c catalog.DraftColumn) (replacedComputed bool) {
	i := t.outputIndex(c.Name)
	if i < 0 {
		t.Output.Columns = append(t.Output.Columns, c)
		return false
	}
	replacedComputed, t.Output.Columns[i] = t.Output.Columns[i].From == catalog.Computed, c
	return replacedComputed
}

// Copy adds input column from again, under the name to. It replaces a column of that name.
func (t *Table) Copy(from, to string) { t.put(untouched(to, t.find(from))) }

// Rename renames a column of the produced table. Keys follow it.
func (t *Table) Rename(from, to string) {
	i := t.outputIndex(from)
	if i < 0 {
		t.failMissing(from)
		return
	}
	t.Output.Columns[i].Name = to
	if out := t.handles[from]; out != nil {
		delete(t.handles, from)
		out.name, t.handles[to] = to, out
	}
}

// Remove takes columns out of the produced table. They can still be read.
func (t *Table) Remove(names ...string) {
	removed := make(map[string]bool, len(names))
	for _, i := range t.findOutputs(names) {
		removed[t.Output.Columns[i].Name] = true
	}
	t.Output.Columns = slices.DeleteFunc(t.Output.Columns, func(c catalog.DraftColumn) bool { return removed[c.Name] })
}

// Select leaves only these columns in the produced table, in this order.
func (t *Table) Select(names ...string) {
	var kept []catalog.DraftColumn
	for _, i := range t.findOutputs(names) {
		kept = append(kept, t.Output.Columns[i])
	}
	t.Output.Columns = kept
}

// SetKey declares the produced table's primary key; with no names it has none.
// Without it, the input's key survives if its columns do and rows do not multiply.
// It is a claim: rows that share a key fail the job wherever that can be seen.
func (t *Table) SetKey(names ...string) { t.Output.PrimaryKey = &catalog.Key{Columns: names} }

// DropsRows declares that the row function may return Drop.
func (t *Table) DropsRows() { t.reply.Drops = true }

// MultipliesRows declares that the row function gives its rows, any number of
// them, by calling Row.Emit.
func (t *Table) MultipliesRows() { t.reply.Multiplies = true }

// WorksOnKinds gives the row function Row.Kind and Row.SetKind, and declares the
// output's mode. The host then no longer repairs update pairs: use abi.Raw if
// they may break. With abi.Append every row becomes +I.
func (t *Table) WorksOnKinds(output abi.Mode) { t.reply.Kinds, t.reply.Mode = true, output }

// Needs asks for a capability, abi.Clock or abi.Random, that these options call for.
func (t *Table) Needs(capability string) {
	if !slices.Contains(t.reply.Capabilities, capability) {
		t.reply.Capabilities = append(t.reply.Capabilities, capability)
	}
}

// UsesType declares that these options use a type alias, which then cannot be
// dropped while the job runs. One that shows in the produced table needs no call.
func (t *Table) UsesType(alias string) { t.reply.Types = append(t.reply.Types, alias) }

// Check checks a map inside an AnyOption as the host checks options, and
// returns it converted. In a .conf job an unknown key is only a warning.
func (t *Table) Check(declared []abi.Option, given abi.Map) (abi.Map, error) {
	var warn func(error)
	if t.request.Lenient {
		warn = func(err error) { t.reply.Warnings = append(t.reply.Warnings, err.Error()) }
	}
	return abi.CheckOptions(declared, given, warn)
}

// DropTable removes the input table, and all its rows, from the stream.
func (t *Table) DropTable() { t.reply.DropTable = true }

// finish checks what the schema function declared, and completes the reply.
func (t *Table) finish(rowFunc RowFunc) error {
	if t.rowFunc, t.reply.Table = rowFunc, t.Output; t.reply.DropTable {
		return nil
	}
	for _, c := range t.Output.Columns {
		if c.From != catalog.Computed {
			continue
		}
		out := t.handles[c.Name]
		if out == nil || !out.vec.Type.Equal(c.Type) {
			return fmt.Errorf("computed column %q has no handle of its type; add it with one of the Add methods", c.Name)
		}
		t.computed = append(t.computed, out)
	}
	switch {
	case rowFunc != nil && t.batchFunc != nil:
		return errors.New("the schema function called EachBatch and also returned a row function")
	case rowFunc == nil && t.batchFunc == nil && len(t.computed) > 0:
		return fmt.Errorf("column %q is computed, but the schema function returned no row function", t.computed[0].name)
	case rowFunc == nil && t.batchFunc == nil:
		t.reply.Reads, t.reply.Metadata, t.ins = nil, nil, nil
		t.rowFunc = func(*Row) error { return nil }
	}
	return nil
}
