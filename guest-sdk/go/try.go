//go:build !wasip1

package guest

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

// Trial is the input of Transform.Try.
type Trial struct {
	// Schema is the input table, such as "id BIGINT PRIMARY KEY, name STRING".
	Schema string
	// Options are trees, as in abi.Map; an int or a []string will also do.
	Options map[string]any
	// Rows have a value for each column, as abi.Vector.AppendValue takes it, or
	// as text: "2024-02-29", "19.50".
	Rows [][]any
	// Kinds is nil for an append stream, or gives each row's kind in a retract stream.
	// Rows beyond its end are inserts.
	Kinds []abi.RowKind
	// Types are the aliases that Schema and the transform may use.
	Types catalog.Aliases
}

// Result is the output of Transform.Try.
type Result struct {
	// Table is nil if the transform dropped it.
	Table *catalog.Table
	Mode  abi.Mode
	// Rows hold what abi.Vector.Value returns.
	Rows  [][]any
	Kinds []abi.RowKind
	// Errors maps the index of each input row that failed to its error.
	Errors map[int]error
	// Side has the rows of each side table.
	Side [][][]any
}

// Try runs the transform natively, for a unit test or a debugger. The error is
// for options or a table that are refused. Unlike the host, it sets no limits
// and does not repair update pairs; `millrace test` runs the real thing.
func (t Transform) Try(trial Trial) (*Result, error) {
	request, err := t.request(trial)
	if err != nil {
		return nil, err
	}
	table, err := t.prepare(request)
	if err != nil {
		return nil, err
	}
	result := &Result{Mode: request.Mode, Errors: map[int]error{}}
	if table.reply.DropTable {
		return result, nil
	}
	if table.reply.Mode != "" {
		result.Mode = table.reply.Mode
	}
	var lineage catalog.Lineage
	result.Table, lineage, err = catalog.Derive(request.Table, table.reply.Table, table.reply.RowsRepeat(request.Mode))
	if err != nil || len(trial.Rows) == 0 {
		return result, err
	}
	columns, err := trialColumns(request.Table, trial.Rows)
	if err != nil {
		return nil, err
	}
	kinds := append(slices.Clone(trial.Kinds), make([]abi.RowKind, max(len(trial.Rows)-len(trial.Kinds), 0))...)
	result.collect(table, table.runTrial(columns, kinds), lineage, columns, kinds)
	return result, nil
}

func (t Transform) request(trial Trial) (*abi.TableRequest, error) {
	input, err := trial.Types.ParseSchema(trial.Schema)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	input.ID = catalog.DefaultID("default")
	var given abi.Map
	for _, name := range slices.Sorted(maps.Keys(trial.Options)) {
		given = append(given, abi.Entry{Key: name, Value: trial.Options[name]})
	}
	request := &abi.TableRequest{Table: input, Types: trial.Types, Mode: abi.Append, TimeZone: "UTC"}
	if trial.Kinds != nil {
		request.Mode = abi.Retract
	}
	request.Options, err = abi.CheckOptions(t.options(), given, nil)
	return request, err
}

func trialColumns(t *catalog.Table, rows [][]any) ([]*abi.Vector, error) {
	columns := make([]*abi.Vector, len(t.Columns))
	for j, c := range t.Columns {
		columns[j] = abi.NewVector(c.Type, len(rows))
		for i, row := range rows {
			if len(row) != len(columns) {
				return nil, fmt.Errorf("row %d has %d values, but the schema has %d columns", i, len(row), len(columns))
			}
			err := columns[j].AppendValue(row[j])
			if s, ok := row[j].(string); ok && err != nil {
				err = text.Parse(columns[j], s)
			}
			if err != nil {
				return nil, fmt.Errorf("row %d, column %q: %w", i, c.Name, err)
			}
		}
	}
	return columns, nil
}

func (t *Table) runTrial(columns []*abi.Vector, kinds []abi.RowKind) *output {
	rows := columns[0].Len
	var read []*abi.Vector
	for _, i := range t.reply.Reads {
		read = append(read, columns[i])
	}
	for range t.reply.Metadata {
		unknown := abi.NewVector(catalog.TypeOf(catalog.BigInt), rows)
		for range rows {
			unknown.AppendNull()
		}
		read = append(read, unknown)
	}
	if !t.reply.Kinds {
		kinds = nil
	}
	return t.run(rows, read, kinds)
}

func (res *Result) collect(t *Table, out *output, lineage catalog.Lineage, input []*abi.Vector, kinds []abi.RowKind) {
	for _, e := range out.errors {
		res.Errors[e.row] = e.err
	}
	var sources []int
	for i := range out.rows {
		source, computed := i, t.computed
		if out.sources != nil {
			source = int(out.sources[i])
		}
		row := make([]any, len(lineage))
		for j, from := range lineage {
			if from == catalog.Computed {
				row[j], computed = computed[0].vec.Value(i), computed[1:]
			} else {
				row[j] = input[from].Value(source)
			}
			if err := checkValue(res.Table.Columns[j], row[j]); err != nil && res.Errors[source] == nil {
				res.Errors[source] = err
			}
		}
		kind := kinds[source]
		if len(out.kinds) > 0 {
			kind = out.kinds[i]
		}
		res.Rows, res.Kinds, sources = append(res.Rows, row), append(res.Kinds, kind), append(sources, source)
	}
	kept := 0
	for i, source := range sources {
		if res.Errors[source] == nil {
			res.Rows[kept], res.Kinds[kept] = res.Rows[i], res.Kinds[i]
			kept++
		}
	}
	res.Rows, res.Kinds = res.Rows[:kept], res.Kinds[:kept]
	for _, side := range t.sides {
		res.Side = append(res.Side, side.values(res.Errors))
	}
}

// checkValue catches the two faults, of those that the host checks, that the handles let through.
func checkValue(c catalog.Column, value any) error {
	if s, ok := value.(string); ok && !utf8.ValidString(s) {
		return fmt.Errorf("column %q is not valid UTF-8", c.Name)
	}
	if value == nil && c.NotNull {
		return fmt.Errorf("column %q is NOT NULL, but has no value", c.Name)
	}
	return nil
}

func (s *SideTable) values(failed map[int]error) (rows [][]any) {
	for i, source := range s.sources {
		if failed[int(source)] != nil {
			continue
		}
		row := make([]any, len(s.columns))
		for j, c := range s.columns {
			row[j] = c.Value(i)
		}
		rows = append(rows, row)
	}
	return rows
}
