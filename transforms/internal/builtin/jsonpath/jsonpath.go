// Package jsonpath is the JsonPath transform.
package jsonpath

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/jayway"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var (
	columns   = guest.AnyOption("columns", "A list of {src_field, path, dest_field, dest_type, column_error_handle_way}").Required()
	rowPolicy = guest.StringOption("row_error_handle_way", "FAIL, or SKIP to drop a row in which a column with no policy of its own fails").
			Choices("FAIL", "SKIP").Default("FAIL")

	columnOptions = []abi.Option{
		{Name: "src_field", Type: abi.StringOption, Required: true, Help: "the column that holds the JSON"},
		{Name: "path", Type: abi.StringOption, Required: true, Help: "a path such as $.user.name"},
		{Name: "dest_field", Type: abi.StringOption, Required: true, Help: "the new column"},
		{Name: "dest_type", Type: abi.AnyOption, Default: "string"},
		{Name: "column_error_handle_way", Type: abi.StringOption, Choices: []string{"FAIL", "SKIP", "SKIP_ROW"}},
	}
)

// Transform pulls typed columns out of JSON.
var Transform = guest.Transform{
	Name:    "JsonPath",
	Help:    "Pulls values out of JSON text or a nested column, into new columns.",
	Options: []guest.Declared{columns, rowPolicy},
	Schema:  schema,
}

// source is an input column, parsed once a row however many paths read it.
type source struct {
	name     string
	in       *guest.ValueIn
	parser   jayway.Parser
	document jayway.Value
	err      error
}

func (s *source) load(r *guest.Row) {
	switch v := s.in.Vector(); {
	case s.in.IsNull(r):
	case v.Type.Kind.IsNested():
		if s.document = fromVector(v, r.Index()); s.document.Record {
			s.document.Kind = jayway.Array
		}
	default:
		if s.document, s.err = s.parser.Parse(v.Str(r.Index())); s.err != nil {
			s.err = fmt.Errorf("column %q is not JSON: %w", s.name, s.err)
		}
	}
}

// column is an output column.
type column struct {
	name, written, policy string
	source                *source
	path                  *jayway.Path
	out                   *guest.ValueOut
	value                 jayway.Value
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	specs, err := read.Records(t, "columns", columns.Get(t), columnOptions)
	if err != nil {
		return nil, err
	} else if len(specs) == 0 {
		return nil, errors.New("columns is empty; list one, such as {src_field: doc, path: $.id, dest_field: id}")
	}
	positions, err := read.Named(t, specs, "src_field")
	if err != nil {
		return nil, err
	}
	var sources []*source
	outputs := make([]*column, len(specs))
	for i, spec := range specs {
		if outputs[i], err = newColumn(t, spec); err != nil {
			return nil, fmt.Errorf("column %q: %w", spec.String("dest_field"), err)
		}
		name := spec.String("src_field")
		at := slices.IndexFunc(sources, func(s *source) bool { return s.name == name })
		if at < 0 {
			if err := checkSource(t.Input().Columns[positions[i]]); err != nil {
				return nil, err
			}
			at, sources = len(sources), append(sources, &source{name: name, in: t.Value(name)})
		}
		outputs[i].source = sources[at]
	}
	return func(r *guest.Row) error {
		for _, s := range sources {
			s.load(r)
		}
		for _, c := range outputs {
			switch err := c.fill(r); {
			case err == nil || c.policy == "SKIP":
			case c.policy == "SKIP_ROW":
				return guest.Drop
			default:
				return fmt.Errorf("column %q: path %s: %w", c.name, c.written, err)
			}
		}
		return nil
	}, nil
}

func checkSource(c catalog.Column) error {
	if t := c.Type; t.Kind != catalog.String && t.Kind != catalog.Bytes && !t.Kind.IsNested() {
		return fmt.Errorf("column %q is %s, but src_field must be STRING, BYTES, ARRAY, MAP or STRUCT", c.Name, t)
	}
	return nil
}

func newColumn(t *guest.Table, spec abi.Map) (c *column, err error) {
	fallback := "FAIL"
	if rowPolicy.Get(t) == "SKIP" {
		fallback = "SKIP_ROW"
	}
	c = &column{name: spec.String("dest_field"), written: spec.String("path"), policy: cmp.Or(spec.String("column_error_handle_way"), fallback)}
	if c.policy == "SKIP_ROW" {
		t.DropsRows()
	}
	if c.path, err = jayway.Compile(c.written); err != nil {
		return nil, fmt.Errorf("path %.200q: %w", c.written, err)
	}
	columnType, err := readType(t.Types(), spec.Get("dest_type"))
	if err == nil {
		err = columnType.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("dest_type: %w", err)
	}
	c.out = t.AddColumn(catalog.Column{Name: c.name, Type: columnType})
	return c, nil
}

// readType reads a type's name, or a map of a struct's fields.
func readType(types catalog.Aliases, tree any) (catalog.Type, error) {
	if name, ok := tree.(string); ok {
		return types.ParseType(name)
	}
	m, _ := tree.(abi.Map)
	if len(m) == 0 {
		return catalog.Type{}, errors.New("expected a type's name, or a map of a struct's fields")
	}
	fields := make([]catalog.Field, len(m))
	for i, e := range m {
		t, err := readType(types, e.Value)
		if err != nil {
			return t, fmt.Errorf("field %q: %w", e.Key, err)
		}
		fields[i] = catalog.Field{Name: e.Key, Type: t}
	}
	return catalog.StructOf(fields...), nil
}

var errMissing = errors.New("nothing is there; for NULL instead, set column_error_handle_way to SKIP")

// fill sets the row's value, or leaves it NULL.
func (c *column) fill(r *guest.Row) error {
	if c.source.in.IsNull(r) {
		return nil
	} else if c.source.err != nil {
		return c.source.err
	}
	var found bool
	if c.value, found = c.path.Eval(&c.source.document); !found {
		return errMissing
	}
	c.out.SetNull(r) // brings the vector up to this row
	v := c.out.Vector()
	err := convert(v, &c.value)
	if err != nil {
		v.Truncate(v.Len)
	}
	return err
}
