package executor

import (
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// Deriver is a Source that computes some columns of a stream from others, in changelog.Part.Derive.
type Deriver interface {
	// Derives names those columns as they are at the source's position. It is called after Resume, and before Read.
	Derives(stream int) (inputs, outputs []string)
}

// ColumnReader is a Sink that may read only some of the columns that it is given.
type ColumnReader interface {
	ReadsColumn(name string) bool
}

// demand is what the rest of a plan needs of the rows in a slot.
type demand struct {
	columns map[int]bool
	// everyUpdate is set if an update has an effect even where these columns stay the same.
	everyUpdate bool
}

func (d *demand) has(column int) bool { return d.columns[column] }

func (d *demand) add(columns ...int) {
	if d.columns == nil {
		d.columns = map[int]bool{}
	}
	for _, c := range columns {
		d.columns[c] = true
	}
}

func (d *demand) include(other demand) {
	d.everyUpdate = d.everyUpdate || other.everyUpdate
	for c := range other.columns {
		d.add(c)
	}
}

// unread returns the columns of the slot's table that nothing needs.
func (d *demand) unread(t *catalog.Table) (columns []int) {
	key := t.KeyIndexes()
	for c := range t.Columns {
		if !d.has(c) && !slices.Contains(key, c) {
			columns = append(columns, c)
		}
	}
	return columns
}

// demands works back from the sinks to find what is needed of each slot.
func (p *Plan) demands() []demand {
	slots := make([]demand, p.slots)
	for _, n := range slices.Backward(p.nodes) {
		switch n := n.(type) {
		case *output:
			n.addDemand(&slots[n.from])
		case *union:
			for _, from := range n.from {
				slots[from].include(slots[n.to])
			}
		case *retractor:
			slots[n.in.slot].include(slots[n.to])
			slots[n.in.slot].add(n.in.Table.KeyIndexes()...)
		case *step:
			n.addDemand(&slots[n.in.slot], &slots[n.out.slot])
		}
	}
	return slots
}

func (o *output) reads(column int) bool {
	sink, ok := o.stage.sink.(ColumnReader)
	return !ok || sink.ReadsColumn(o.stage.Tables[o.stream].Table.Columns[column].Name)
}

func (o *output) addDemand(in *demand) {
	for c := range o.stage.Tables[o.stream].Table.Columns {
		if o.reads(c) {
			in.add(c)
		} else {
			in.everyUpdate = true // it writes each change that it is given
		}
	}
}

func (s *step) addDemand(in, out *demand) {
	t := s.transform
	// The step itself looks at the keys, and at the columns that it makes NOT NULL.
	out.add(s.out.Table.KeyIndexes()...)
	out.add(s.tightened...)
	in.add(s.in.Table.KeyIndexes()...)
	in.add(t.Reply.Reads...)
	for c, from := range t.Lineage {
		if from != catalog.Computed && out.has(c) {
			in.add(from)
		}
	}
	seesMoreThanValues := t.Reply.Kinds || len(t.Reply.Metadata) > 0 || len(t.Capabilities) > 0
	in.everyUpdate = in.everyUpdate || out.everyUpdate || seesMoreThanValues
}

// derivation is the columns that a source computes in a stream, and those that it computes them from.
// They are given by origin, which lasts through renames.
type derivation struct{ inputs, outputs []string }

// derivationOf returns that of a source's table, and nothing for any other.
func (p *Plan) derivationOf(t *StageTable) derivation {
	for _, s := range p.Stages {
		deriver, ok := s.source.(Deriver)
		stream := slices.Index(s.Tables, t)
		if ok && stream >= 0 {
			inputs, outputs := deriver.Derives(stream)
			return derivation{t.originsOf(inputs), t.originsOf(outputs)}
		}
	}
	return derivation{}
}

// originsOf returns the origins of some columns or, to be safe, of all if one is not known by that name.
func (t *StageTable) originsOf(names []string) (origins []string) {
	for _, name := range names {
		c := t.Table.Index(name)
		if c < 0 {
			return t.origins
		}
		origins = append(origins, t.origins[c])
	}
	return origins
}

// addDemand adds the inputs if any output is needed, since a source computes them all at once.
func (d derivation) addDemand(t *StageTable, wanted *demand) {
	needed := false
	wanted.add(t.Table.KeyIndexes()...)
	for c, origin := range t.origins {
		needed = needed || wanted.has(c) && slices.Contains(d.outputs, origin)
	}
	for c, origin := range t.origins {
		if needed && slices.Contains(d.inputs, origin) {
			wanted.add(c)
		}
	}
}
