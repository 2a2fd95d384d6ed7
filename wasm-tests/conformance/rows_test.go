package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/runtime"
)

// largeBatch makes guests grow their buffers, and is no multiple of 8.
const largeBatch = 3001

var kindNames = []string{"+I", "-U", "+U", "-D"}

// mapper maps any choice of a case's rows.
type mapper struct {
	*runtime.Transform
	columns    []*abi.Vector
	kinds      []abi.RowKind
	eventTimes *abi.Vector
	trapped    bool
}

func (c testCase) mapper(t *testing.T, input *catalog.Table, transform *runtime.Transform) *mapper {
	vector := func(of catalog.Type, values []any) *abi.Vector {
		v := abi.NewVector(of, len(values))
		for _, value := range values {
			if err := text.ParseTree(v, value); err != nil {
				t.Fatalf("%v as %s: %v", value, of, err)
			}
		}
		return v
	}
	times, _ := c.Get("event_times").([]any)
	m := &mapper{Transform: transform, eventTimes: vector(catalog.TypeOf(catalog.BigInt), times)}
	for i, column := range input.Columns {
		var values []any
		for _, row := range c.Get("rows").([]any) {
			values = append(values, row.([]any)[i])
		}
		m.columns = append(m.columns, vector(column.Type, values))
	}
	for _, name := range c.List("kinds") {
		m.kinds = append(m.kinds, abi.RowKind(slices.Index(kindNames, name)))
	}
	return m
}

// outcomes maps the rows as one batch, and returns the lines that each gave.
func (m *mapper) outcomes(t *testing.T, rows []int32) [][]string {
	in := runtime.Input{Rows: len(rows)}
	for _, i := range m.Reply.Reads {
		in.Columns = append(in.Columns, m.columns[i].Take(rows))
	}
	for range m.Reply.Metadata {
		in.Columns = append(in.Columns, m.eventTimes.Take(rows))
	}
	for i := 0; m.kinds != nil && i < len(rows); i++ {
		in.Kinds = append(in.Kinds, m.kinds[rows[i]])
	}
	out := must(m.Map(t.Context(), in))(t)

	lines := make([][]string, len(rows))
	for i := range out.Rows {
		source, computed := sourceOf(out, i), out.Columns
		var values []string
		for _, from := range m.Lineage {
			if from == catalog.Computed {
				values, computed = append(values, cells(computed[:1], i)), computed[1:]
			} else {
				values = append(values, cells(m.columns[from:from+1], int(rows[source])))
			}
		}
		if out.Kinds != nil {
			values[0] = kindNames[out.Kinds[i]] + " " + values[0]
		}
		lines[source] = append(lines[source], strings.Join(values, ", "))
	}
	for _, e := range out.Errors {
		message := "error " + e.Err.Error()
		if errors.Is(e.Err, runtime.ErrTrap) {
			message, m.trapped = "trap", true
		}
		lines[e.Row] = append(lines[e.Row], strings.Replace(message, "guest.wasm: ", "", 1))
	}
	for s, side := range out.Side {
		for i := range side.Rows {
			source := sourceOf(side, i)
			lines[source] = append(lines[source], m.SideTables[s].ID.Name+" "+cells(side.Columns, i))
		}
	}
	return lines
}

func sourceOf(out *runtime.Output, row int) int {
	if out.Sources == nil {
		return row
	}
	return int(out.Sources[row])
}

func cells(columns []*abi.Vector, row int) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = string(text.AppendJSON(nil, c, row))
	}
	return strings.Join(values, ", ")
}

func transcript(outcomes [][]string) string {
	var b strings.Builder
	for row, lines := range outcomes {
		for _, line := range lines {
			fmt.Fprintf(&b, "%d: %s\n", row, line)
		}
	}
	return b.String()
}

// cycle returns length indexes that count through n rows again and again.
func cycle(n, length int) []int32 {
	rows := make([]int32, length)
	for i := range rows {
		rows[i] = int32(i % n)
	}
	return rows
}

func (c testCase) checkRows(t *testing.T, input *catalog.Table, transform *runtime.Transform, log *[]string) {
	m := c.mapper(t, input, transform)
	n, want := m.columns[0].Len, c.String("want")
	for i := 0; c.Bool("unchanged") && i < n; i++ {
		want += fmt.Sprintf("%d: %s\n", i, cells(m.columns, i))
	}
	var got [][]string
	for _, size := range []int{n, 1, 2, 3} {
		got, *log = nil, nil
		for rows := range slices.Chunk(cycle(n, n), size) {
			got = slices.Concat(got, m.outcomes(t, rows), m.outcomes(t, nil))
		}
		expect(t, fmt.Sprintf("rows in batches of %d", size), transcript(got), want)
		if !m.trapped {
			expect(t, "the log", strings.Join(*log, "\n"), strings.Join(c.List("log"), "\n"))
		}
	}
	if m.trapped {
		return
	}
	for i, lines := range m.outcomes(t, cycle(n, largeBatch)) {
		if !slices.Equal(lines, got[i%n]) {
			t.Fatalf("row %d of a large batch gave %q, want %q", i, lines, got[i%n])
		}
	}
}
