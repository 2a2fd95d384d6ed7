package abi

import (
	"maps"
	"slices"

	"github.com/millrace-project/millrace/catalog"
)

// Refusal is a guest's own word that it will not run, and why.
type Refusal string

// Error returns the reason.
func (r Refusal) Error() string { return string(r) }

// Tree returns the reply that carries the refusal.
func (r Refusal) Tree() Map { return Map{{"error", string(r)}} }

// reply starts reading a guest's reply. A refusal becomes the reader's error.
func reply(m Map) *reader {
	r := &reader{bounded: true}
	if why := field[string](r, m, "error"); why != "" {
		r.fail(Refusal(why))
	}
	return r
}

// DescribeRequest returns the argument of describe.
func DescribeRequest(transform string) Map { return Map{{"transform", transform}} }

// Description is the reply of describe.
type Description struct {
	Name, Version, Help string
	Options             []Option
	// Types are the aliases that the transform uses.
	Types []string
	// Capabilities are those that it always needs.
	Capabilities []string
	// Transforms lists all those in the module, if there are several.
	Transforms []string
}

// Tree returns the message.
func (d *Description) Tree() Map {
	m := Map{{"name", d.Name}}
	m.put("version", d.Version)
	m.put("help", d.Help)
	m.put("options", listOf(d.Options, func(o Option) any {
		m := Map{{"name", o.Name}, {"type", string(o.Type)}, {"default", o.Default}}
		m.put("help", o.Help)
		m.put("required", o.Required)
		m.put("secret", o.Secret)
		m.put("choices", plainList(o.Choices))
		m.put("aliases", plainList(o.Aliases))
		return m
	}))
	m.put("types", plainList(d.Types))
	m.put("capabilities", plainList(d.Capabilities))
	m.put("transforms", plainList(d.Transforms))
	return m
}

// ReadDescription reads the message. The error may be a Refusal.
func ReadDescription(m Map) (*Description, error) {
	r := reply(m)
	d := &Description{
		Name:    field[string](r, m, "name"),
		Version: field[string](r, m, "version"),
		Help:    field[string](r, m, "help"),
		Options: each(r, m, "options", func(o Map) Option {
			return Option{
				Name:     field[string](r, o, "name"),
				Type:     OptionType(field[string](r, o, "type")),
				Help:     field[string](r, o, "help"),
				Default:  o.Get("default"),
				Required: field[bool](r, o, "required"),
				Secret:   field[bool](r, o, "secret"),
				Choices:  list[string](r, o, "choices"),
				Aliases:  list[string](r, o, "aliases"),
			}
		}),
		Types:        list[string](r, m, "types"),
		Capabilities: list[string](r, m, "capabilities"),
		Transforms:   list[string](r, m, "transforms"),
	}
	return d, r.err
}

// TableRequest is the argument of transform_catalog_table.
type TableRequest struct {
	// Transform picks one of a module's several transforms.
	Transform string
	// Table is the input, and Mode its changelog mode.
	Table *catalog.Table
	Mode  Mode
	// Options have passed CheckOptions.
	Options Map
	Types   catalog.Aliases
	// TimeZone is the job's, as an IANA name or as +hh:mm.
	TimeZone string
	// Lenient asks for a warning, not an error, for an unknown key inside an option.
	Lenient bool
}

// Tree returns the message.
func (q *TableRequest) Tree() Map {
	types := Map{}
	for _, name := range slices.Sorted(maps.Keys(q.Types)) {
		types = append(types, Entry{name, typeTree(q.Types[name])})
	}
	return Map{{"transform", q.Transform}, {"table", tableTree(q.Table)}, {"options", append(Map{}, q.Options...)},
		{"types", types}, {"changelog", string(q.Mode)}, {"time_zone", q.TimeZone}, {"lenient", q.Lenient}}
}

// ReadTableRequest reads the message.
func ReadTableRequest(m Map) (*TableRequest, error) {
	r := &reader{}
	q := &TableRequest{
		Transform: field[string](r, m, "transform"),
		Table:     r.readTable(field[Map](r, m, "table"), nil),
		Options:   field[Map](r, m, "options"),
		Types:     catalog.Aliases{},
		Mode:      Mode(field[string](r, m, "changelog")),
		Lenient:   field[bool](r, m, "lenient"),
		TimeZone:  field[string](r, m, "time_zone"),
	}
	for _, e := range field[Map](r, m, "types") {
		q.Types[e.Key] = r.readType(e.Value, nil)
	}
	return q, r.err
}

// TableReply is the reply of transform_catalog_table.
type TableReply struct {
	Table catalog.Draft
	// Reads are the indexes of the input columns that map_rows receives, and
	// Metadata the names of the columns that follow them.
	Reads    []int
	Metadata []string
	// Drops and Multiplies say that an input row may give none, or several.
	Drops, Multiplies bool
	// Kinds says that the guest sees and may set row kinds. Mode is then the
	// output's, or empty for the input's.
	Kinds bool
	Mode  Mode
	// Capabilities are needed with these options, beyond the description's.
	Capabilities []string
	// Types are the aliases that these options use, beyond the description's.
	Types []string
	// SideTables are further, append-only tables that the guest writes to.
	SideTables []*catalog.Table
	// Warnings are for the user, and do not stop the job.
	Warnings []string
	// DropTable removes the input table from the stream.
	DropTable bool
}

// RowsRepeat reports whether rows that were unique in an input of the given
// mode may repeat in the output, which is what catalog.Derive asks.
func (p *TableReply) RowsRepeat(input Mode) bool {
	return p.Multiplies || p.Kinds && p.Mode == Append && input != Append
}

// Tree returns the message.
func (p *TableReply) Tree() Map {
	m := Map{{"table", draftTree(p.Table)}}
	m.put("reads", listOf(p.Reads, func(i int) any { return int64(i) }))
	m.put("metadata", plainList(p.Metadata))
	m.put("drops", p.Drops)
	m.put("multiplies", p.Multiplies)
	m.put("kinds", p.Kinds)
	m.put("changelog", string(p.Mode))
	m.put("capabilities", plainList(p.Capabilities))
	m.put("types", plainList(p.Types))
	m.put("side_tables", listOf(p.SideTables, tableTree))
	m.put("warnings", plainList(p.Warnings))
	m.put("drop_table", p.DropTable)
	return m
}

// ReadTableReply reads the message, resolving types written as text with the
// aliases. It checks the message's shape, not its sense. The error may be a Refusal.
func ReadTableReply(m Map, aliases catalog.Aliases) (*TableReply, error) {
	r := reply(m)
	if field[bool](r, m, "drop_table") {
		return &TableReply{DropTable: true}, r.err
	}
	p := &TableReply{
		Table:        r.readDraft(field[Map](r, m, "table"), aliases.ParseType),
		Reads:        each(r, m, "reads", func(i int64) int { return int(i) }),
		Metadata:     list[string](r, m, "metadata"),
		Drops:        field[bool](r, m, "drops"),
		Multiplies:   field[bool](r, m, "multiplies"),
		Kinds:        field[bool](r, m, "kinds"),
		Mode:         Mode(field[string](r, m, "changelog")),
		Capabilities: list[string](r, m, "capabilities"),
		Types:        list[string](r, m, "types"),
		Warnings:     list[string](r, m, "warnings"),
		SideTables:   each(r, m, "side_tables", func(t Map) *catalog.Table { return r.readTable(t, aliases.ParseType) }),
	}
	return p, r.err
}
