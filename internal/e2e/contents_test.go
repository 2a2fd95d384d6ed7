package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// contents is what a database's tables hold at one moment. It knows columns by identity,
// so that moments on both sides of a rename can be compared.
type contents map[*table]tableContents

type tableContents struct {
	columns []*column
	// rows hold canonical values.
	rows []map[*column]string
}

// readContents reads each column that the database has, under its present name or a former one.
func readContents(db *database, tables []*table) contents {
	result := contents{}
	for _, t := range tables {
		var held tableContents
		var selectors []string
		for _, name := range db.columnNames(t.name) {
			if c := t.columnOnceCalled(name); c != nil {
				held.columns = append(held.columns, c)
				selectors = append(selectors, c.typ.form.selector(db.dialect, name))
			}
		}
		if len(selectors) == 0 {
			continue
		}
		for _, values := range db.query("SELECT %s FROM %s", commas(selectors), t.name) {
			r := map[*column]string{}
			for i, c := range held.columns {
				r[c] = c.typ.form.canonical(values[i])
			}
			held.rows = append(held.rows, r)
		}
		result[t] = held
	}
	return result
}

func (t *table) columnOnceCalled(name string) *column {
	for _, c := range slices.Concat(t.columns, t.dropped) {
		if c.name == name || slices.Contains(c.formerNames, name) {
			return c
		}
	}
	return nil
}

// difference describes how the rows differ from those wanted, in the columns that both have.
// It is empty if they do not.
func (got contents) difference(want contents, tables []*table) string {
	var report strings.Builder
	for _, t := range tables {
		columns := filtered(want[t].columns, func(c *column) bool { return slices.Contains(got[t].columns, c) })
		if lines := differingLines(got[t].lines(columns), want[t].lines(columns)); lines != "" {
			fmt.Fprintf(&report, "table %s:\n%s", t.name, lines)
		}
	}
	return report.String()
}

func (held tableContents) lines(columns []*column) []string {
	return mapped(held.rows, func(r map[*column]string) string {
		return commas(mapped(columns, func(c *column) string { return fmt.Sprintf("%s=%q", c.name, r[c]) }))
	})
}

// differingLines shows the first few lines that only one side has, in any order. A repeated line counts each time.
func differingLines(got, want []string) string {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var lines []string
	for line, n := range surplus {
		if n > 0 {
			lines = append(lines, fmt.Sprintf("  %.400s (unwanted)\n", line))
		} else if n < 0 {
			lines = append(lines, fmt.Sprintf("  %.400s (missing)\n", line))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines[:min(len(lines), 8)], "")
}
