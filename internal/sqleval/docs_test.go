package sqleval

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/text"
)

func read(t testing.TB, path string) string {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(b), "\r\n", "\n")
}

// sampleRow returns the row that the reference's examples read.
func sampleRow(t testing.TB) (Scope, []*abi.Vector) {
	t.Helper()
	scope := Scope{Table: &catalog.Table{}}
	var row []*abi.Vector
	for _, m := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `(.+)` \\| `(.+)` \\|$").FindAllStringSubmatch(read(t, "../../docs/sql.md"), -1) {
		columnType, err := scope.Types.ParseType(m[2])
		if err != nil {
			t.Fatal(err)
		}
		c := newColumn(catalog.ArrayOf(columnType))
		if err := fromJSON(c, &column{strs: []string{"[" + m[3] + "]"}}, 0); err != nil {
			t.Fatal(err)
		}
		scope.Table.Columns = append(scope.Table.Columns, catalog.Column{Name: m[1], Type: columnType})
		row = append(row, c.nested.Children[0])
	}
	return scope, row
}

// examples returns the expression and the result on each line of text.
func examples(lines string) (pairs [][2]string) {
	for _, m := range regexp.MustCompile(`(?m)^(\S.*?) +-- (.+)$`).FindAllStringSubmatch(lines, -1) {
		pairs = append(pairs, [2]string{m[1], m[2]})
	}
	return pairs
}

func documented(t testing.TB) (pairs [][2]string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/sql.md"), -1) {
		if pairs = append(pairs, examples(block[1])...); len(examples(block[1])) != strings.Count(block[1], "\n") {
			t.Errorf("a line has no result:\n%s", block[1])
		}
	}
	return pairs
}

func compileText(scope Scope, src string) (*Program, error) {
	e, err := sqlsyntax.ParseExpr(src)
	if err != nil {
		return nil, err
	}
	return scope.Compile([]sqlsyntax.Expr{e}, nil)
}

// outcomes returns the value and type, or the error, of each row.
func outcomes(p *Program, columns []*abi.Vector, rows int) []string {
	r, out := p.Eval(columns, rows), make([]string, rows)
	for k, row := range r.Rows {
		out[row] = string(text.AppendJSON(nil, r.Vectors[0], k)) + " " + p.Types[0].String()
	}
	for _, e := range r.Errors {
		out[e.Row] += "error: " + e.Err.Error()
	}
	return out
}

func checkExamples(t *testing.T, zone string, pairs [][2]string) {
	t.Helper()
	scope, row := sampleRow(t)
	if scope.TimeZone = zone; len(pairs) == 0 {
		t.Fatal("no examples")
	}
	for _, pair := range pairs {
		var got string
		if p, err := compileText(scope, pair[0]); err != nil {
			got = "error: " + err.Error()
		} else {
			got = outcomes(p, row, 1)[0]
		}
		part, isError := strings.CutPrefix(pair[1], "error: ")
		if matches := isError && strings.HasPrefix(got, "error: ") && strings.Contains(got, part); !matches && got != pair[1] {
			t.Errorf("%s\n got %s\nwant %s", pair[0], got, pair[1])
		}
	}
}

func TestReferenceExamples(t *testing.T) { checkExamples(t, "UTC", documented(t)) }

func TestEdgeCases(t *testing.T) { checkExamples(t, "UTC", examples(read(t, "testdata/edges.txt"))) }

func TestInAnotherZone(t *testing.T) {
	checkExamples(t, "America/New_York", examples(read(t, "testdata/new_york.txt")))
}

func TestReferenceNamesEveryFunction(t *testing.T) {
	page := read(t, "../../docs/sql.md")
	for _, f := range functions() {
		for name := range strings.FieldsSeq(f.names) {
			if !regexp.MustCompile(`\b` + name + "[`(]").MatchString(page) {
				t.Errorf("%s is not in docs/sql.md", name)
			}
		}
	}
}
