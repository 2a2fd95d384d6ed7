package abi

import (
	"fmt"

	"github.com/millrace-project/millrace/catalog"
)

func typeTree(t catalog.Type) any {
	m := Map{{"kind", t.Kind.String()}}
	if t.Kind == catalog.Decimal || t.HasPrecision || t.Precision != 0 {
		m = append(m, Entry{"precision", int64(t.Precision)})
	}
	m.put("scale", int64(t.Scale))
	m.put("fields", listOf(t.Fields, func(f catalog.Field) any {
		return Map{{"name", f.Name}, {"type", typeTree(f.Type)}}
	}))
	m.put("alias", t.Alias)
	return m
}

// typeParser reads a type written as text. It is a function so that a guest,
// which is only ever sent maps, need not link the parser.
type typeParser func(string) (catalog.Type, error)

func (r *reader) readType(v any, parse typeParser) catalog.Type {
	if text, ok := v.(string); ok && parse != nil {
		t, err := parse(text)
		if err != nil {
			r.fail(err)
		} else {
			r.spend(countFields(t))
		}
		return t
	}
	if v == nil {
		return catalog.Type{}
	}
	m := as[Map](r, "type", v)
	kind := field[string](r, m, "kind")
	t := catalog.Type{Kind: catalog.KindNamed(kind), Alias: field[string](r, m, "alias")}
	switch t.Kind {
	case 0:
		r.fail(fmt.Errorf("unknown type %.40q", kind))
	case catalog.Decimal:
		t.Precision, t.Scale = int(field[int64](r, m, "precision")), int(field[int64](r, m, "scale"))
	case catalog.Time, catalog.Timestamp, catalog.TimestampLTZ:
		t.Precision, t.HasPrecision = int(field[int64](r, m, "precision")), m.Get("precision") != nil
	}
	t.Fields = each(r, m, "fields", func(f Map) catalog.Field {
		return catalog.Field{Name: field[string](r, f, "name"), Type: r.readType(f.Get("type"), parse)}
	})
	return t
}

func countFields(t catalog.Type) int {
	n := len(t.Fields)
	for _, f := range t.Fields {
		n += countFields(f.Type)
	}
	return n
}

func columnTree(c catalog.DraftColumn) any {
	m := Map{{"name", c.Name}}
	if c.From != catalog.Computed {
		m = append(m, Entry{"from", int64(c.From)})
	}
	if c.Type.Kind != 0 {
		m.put("type", typeTree(c.Type))
	}
	m.put("not_null", c.NotNull)
	m.put("length", c.Length)
	if c.Default != nil {
		m = append(m, Entry{"default", *c.Default})
	}
	m.put("comment", c.Comment)
	m.put("source_type", c.SourceType)
	m.put("options", stringMap(c.Options))
	return m
}

func (r *reader) readColumn(m Map, parse typeParser) catalog.DraftColumn {
	own := reader{bounded: r.bounded, parts: r.parts}
	c := catalog.DraftColumn{From: catalog.Computed, Column: catalog.Column{
		Name:       field[string](&own, m, "name"),
		Type:       own.readType(m.Get("type"), parse),
		NotNull:    field[bool](&own, m, "not_null"),
		Length:     field[int64](&own, m, "length"),
		Default:    optional[string](&own, m, "default"),
		Comment:    field[string](&own, m, "comment"),
		SourceType: field[string](&own, m, "source_type"),
		Options:    own.stringMap(m, "options"),
	}}
	if from := optional[int64](&own, m, "from"); from != nil {
		if c.From = int(*from); *from < 0 {
			own.fail(fmt.Errorf("it comes from input column %d", *from))
		}
	}
	if r.parts = own.parts; own.err != nil {
		r.fail(fmt.Errorf("column %.100q: %w", c.Name, own.err))
	}
	return c
}

func draftTree(d catalog.Draft) any {
	var m Map
	if d.ID != nil {
		m.put("id", Map{{"database", d.ID.Database}, {"schema", d.ID.Schema}, {"name", d.ID.Name}})
	}
	m.put("columns", listOf(d.Columns, columnTree))
	if d.PrimaryKey != nil {
		m.put("primary_key", Map{{"name", d.PrimaryKey.Name}, {"columns", plainList(d.PrimaryKey.Columns)}})
	}
	m.put("constraints", listOf(d.Constraints, func(c catalog.Constraint) any {
		return Map{{"name", c.Name}, {"kind", string(c.Kind)},
			{"columns", plainList(c.Columns)}, {"descending", plainList(c.Descending)}}
	}))
	m.put("partition_keys", plainList(d.PartitionKeys))
	m.put("options", stringMap(d.Options))
	if d.Comment != nil {
		m = append(m, Entry{"comment", *d.Comment})
	}
	return m
}

func (r *reader) readDraft(m Map, parse typeParser) catalog.Draft {
	d := catalog.Draft{
		Columns: each(r, m, "columns", func(c Map) catalog.DraftColumn { return r.readColumn(c, parse) }),
		Constraints: each(r, m, "constraints", func(c Map) catalog.Constraint {
			return catalog.Constraint{
				Name:       field[string](r, c, "name"),
				Kind:       catalog.ConstraintKind(field[string](r, c, "kind")),
				Columns:    list[string](r, c, "columns"),
				Descending: list[bool](r, c, "descending"),
			}
		}),
		PartitionKeys: list[string](r, m, "partition_keys"),
		Options:       r.stringMap(m, "options"),
		Comment:       optional[string](r, m, "comment"),
	}
	if id := optional[Map](r, m, "id"); id != nil {
		d.ID = &catalog.ID{
			Database: field[string](r, *id, "database"),
			Schema:   field[string](r, *id, "schema"),
			Name:     field[string](r, *id, "name"),
		}
	}
	if key := optional[Map](r, m, "primary_key"); key != nil {
		d.PrimaryKey = &catalog.Key{Name: field[string](r, *key, "name"), Columns: list[string](r, *key, "columns")}
	}
	return d
}

// On the wire a whole table is a draft with nothing left out.
func tableTree(t *catalog.Table) any {
	d := catalog.Draft{ID: &t.ID, PrimaryKey: &t.PrimaryKey, Constraints: t.Constraints,
		PartitionKeys: t.PartitionKeys, Options: t.Options, Comment: &t.Comment}
	for _, c := range t.Columns {
		d.Columns = append(d.Columns, catalog.DraftColumn{Column: c, From: catalog.Computed})
	}
	return draftTree(d)
}

func (r *reader) readTable(m Map, parse typeParser) *catalog.Table {
	d := r.readDraft(m, parse)
	t := &catalog.Table{Constraints: d.Constraints, PartitionKeys: d.PartitionKeys, Options: d.Options}
	for _, c := range d.Columns {
		t.Columns = append(t.Columns, c.Column)
	}
	if d.ID != nil {
		t.ID = *d.ID
	}
	if d.PrimaryKey != nil {
		t.PrimaryKey = *d.PrimaryKey
	}
	if d.Comment != nil {
		t.Comment = *d.Comment
	}
	return t
}
