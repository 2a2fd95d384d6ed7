package sqleval

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/text"
)

// variedRows returns rows of the sample's table, with NULLs and awkward values.
func variedRows(t testing.TB, rows int) (Scope, []*abi.Vector) {
	t.Helper()
	scope, sample := sampleRow(t)
	texts := []string{"", "x", "12", "a😀 é", "Zoë Ng", "2024-02-29", "a string that is longer than thirty-two bytes", "just over sixteen", "(%_"}
	choices := map[catalog.Kind][]string{
		catalog.String: texts, catalog.Int: {"0", "1", "7", "-3", "2147483647"}, catalog.Decimal: {"0", "-1.25", "99999999.99"},
		catalog.Timestamp: {"0001-01-01T00:00:00", "1969-12-31T23:59:59.5", "9999-12-31T23:59:59"},
	}
	r := rand.New(rand.NewPCG(1, 2))
	var columns []*abi.Vector
	for _, one := range sample {
		v, values := abi.NewVector(one.Type, rows), choices[one.Type.Kind]
		for range rows {
			if k := r.IntN(len(values) + 2); k == len(values) {
				v.AppendNull()
			} else if k > len(values) {
				v.AppendRange(one, 0, 1)
			} else if err := text.Parse(v, values[k]); err != nil {
				t.Fatal(err)
			}
		}
		columns = append(columns, v)
	}
	return scope, columns
}

// checkAlone fails unless every step-th row gives alone what it gives in the batch.
// It reports false, having checked nothing, if src does not compile or does not repeat itself.
func checkAlone(t *testing.T, scope Scope, src string, columns []*abi.Vector, step int) bool {
	t.Helper()
	p, err := compileText(scope, src)
	if err != nil || p.Clock || p.Random {
		return false
	}
	p.Reuse = true
	together := outcomes(p, columns, columns[0].Len)
	for i := 0; i < len(together); i += step {
		var row []*abi.Vector
		for _, v := range columns {
			row = append(row, v.Slice(i, i+1))
		}
		if alone := outcomes(p, row, 1)[0]; alone != together[i] && !strings.Contains(together[i], errBatchTooLarge.Error()) {
			t.Fatalf("%s, row %d: %.200s alone, but %.200s in a batch", src, i, alone, together[i])
		}
	}
	return true
}

// unrepeatable matches the calls that read the clock or random numbers.
var unrepeatable = regexp.MustCompile(`CURRENT_|NOW\(|UUID\(|RAND\(\)`)

func TestARowDoesNotDependOnItsBatch(t *testing.T) {
	scope, columns := variedRows(t, 2*maxChunk+50)
	checked := 0
	for _, pair := range slices.Concat(documented(t), examples(read(t, "testdata/edges.txt"))) {
		if checkAlone(t, scope, pair[0], columns, 13) {
			checked++
		} else if !strings.HasPrefix(pair[1], "error: ") && !unrepeatable.MatchString(pair[0]) {
			t.Errorf("%s was not checked", pair[0])
		}
	}
	if checked < 300 {
		t.Errorf("only %d examples were checked", checked)
	}
}

func TestEveryFunctionTakesOrRefusesAnyArguments(t *testing.T) {
	scope, columns := variedRows(t, 24)
	r := rand.New(rand.NewPCG(3, 4))
	byClass := map[byte][]string{'s': {"name", "note", "'DAY'", "'yyyy-MM-dd'", "''"}, 'i': {"qty", "-2", "0"},
		'n': {"price", "qty", "qty / 0.0", "1e300"}, 't': {"ts", "ts::date", "ts::time", "ts::timestamptz(9)"}}
	byClass['d'], byClass['c'], byClass['x'] = byClass['t'], byClass['t'], byClass['s']
	byClass['b'], byClass['l'] = []string{"qty > 1", "note = 'x'"}, []string{"tags", "attrs"}
	all := slices.Concat(byClass['s'], byClass['n'], byClass['t'], []string{"NULL", "tags", "attrs", "addr", "qty > 1", "name::bytes"})
	for _, f := range functions() {
		params := strings.NewReplacer("|", "", "*", "aa").Replace(f.params)
		name, checked := strings.Fields(f.names)[0], 0
		// Some functions take few of the arguments that are drawn, so draw until enough have compiled.
		const wanted = 20
		for tries := 0; tries < 60 || checked < wanted && tries < 5000; tries++ {
			var args []string
			for _, class := range []byte(params[:len(params)-r.IntN(1+len(params))/2]) {
				from := byClass[class]
				if from == nil || r.IntN(6) == 0 {
					from = all
				}
				args = append(args, from[r.IntN(len(from))])
			}
			if checkAlone(t, scope, name+"("+strings.Join(args, ", ")+")", columns, 1) {
				checked++
			}
		}
		if checked < wanted && (f.params != "" || !unrepeatable.MatchString(name+"(")) {
			t.Errorf("only %d calls of %s were checked", checked, name)
		}
	}
}

func compileQuery(t *testing.T, scope Scope, query string) (*Program, error) {
	t.Helper()
	s, err := sqlsyntax.Parse(query)
	if err != nil {
		t.Fatal(err)
	}
	var items []sqlsyntax.Expr
	for _, item := range s.(*sqlsyntax.Select).Items {
		items = append(items, item.Expr)
	}
	return scope.Compile(items, s.(*sqlsyntax.Select).Where)
}

func numbers(values ...int64) (Scope, []*abi.Vector) {
	v := abi.NewVector(intType, len(values))
	for _, n := range values {
		v.AppendInt(n)
	}
	return Scope{Table: &catalog.Table{Columns: []catalog.Column{{Name: "unread", Type: intType}, {Name: "n", Type: intType}}}}, []*abi.Vector{nil, v}
}

func TestErrorsBelongToTheirRows(t *testing.T) {
	scope, columns := numbers(0, 1, 2, 3, 4)
	p, err := compileQuery(t, scope, "select 12 / n, 1 / (n - 1) where n <> 0 and (1 / (n - 3) is null or true)")
	if err != nil {
		t.Fatal(err)
	}
	r := p.Eval(columns, 5)
	got := fmt.Sprint(p.Reads, r.Rows, r.Vectors[0].Int(0), r.Vectors[0].Int(1), r.Errors)
	if want := "[1] [2 4] 6 3 [{1 1 / (n - 1): division by zero} {3 1 / (n - 3): division by zero}]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestLargeQueries(t *testing.T) {
	scope, columns := numbers(0, 1, 2)
	for where, want := range map[string]string{
		"n in (2" + strings.Repeat(", 5", 100_000) + ")": "[2]",
		strings.Repeat("n = 5 or ", 10_000) + "n = 1":    "[1]",
		strings.Repeat("n + ", 998) + "n = 999":          "[1]",
		strings.Repeat("n = 5 or ", 100_000) + "n = 1":   "the query has more than 50000 values and operations",
	} {
		p, err := compileQuery(t, scope, "select n where "+where)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Eval(columns, 3).Rows)
		}
		if got != want {
			t.Errorf("%.30s: got %s, want %s", where, got, want)
		}
	}
}

// Queries also run outside the sandbox, where nothing else bounds their memory.
func TestShortExpressionsCannotMakeHugeValues(t *testing.T) {
	for _, src := range []string{
		"regexp_replace(space(5000), ' ', space(5000))",
		"regexp_replace(space(5000), ' +', repeat('$0', 5000))",
		"concat_ws(space(100000)" + strings.Repeat(", 1", 200) + ")",
		"rawtohex(rawtohex(space(1500000)))",
		"cast(array[repeat(chr(1), 4000000)] as string)",
	} {
		p, err := compileText(Scope{}, "length("+src+")")
		if err != nil {
			t.Fatal(err)
		}
		if got := outcomes(p, nil, 1)[0]; !strings.Contains(got, "than 16 MiB") {
			t.Errorf("%.40s: got %s", src, got)
		}
	}
}

func TestWhatAProgramDeclares(t *testing.T) {
	scope := Scope{Types: catalog.Aliases{"MONEY": catalog.DecimalOf(12, 2)}}
	for src, want := range map[string]string{
		"rand(1)": "false false []", "rand()": "false true []", "uuid()": "false true []", "year(now())": "true false []",
		"cast(time '10:00' as timestamp)": "true false []", "cardinality(cast('[1]' as array<money>))": "false false [MONEY]",
	} {
		if p, err := compileText(scope, src); err != nil {
			t.Error(err)
		} else if got := fmt.Sprint(p.Clock, p.Random, p.Aliases); got != want {
			t.Errorf("%s: got %s, want %s", src, got, want)
		}
	}
}

func TestAppend(t *testing.T) {
	v := abi.NewVector(intType, 0)
	for src, ok := range map[string]bool{"1 + 1": true, "'2'": true, "2.0": true, "2.5": false, "n": false, "3000000000": false} {
		e, _ := sqlsyntax.ParseExpr(src)
		if err := (Scope{}).Append(v, e); (err == nil) != ok {
			t.Errorf("%s: %v", src, err)
		}
	}
	if got := fmt.Sprint(v.Len, v.Int(0), v.Int(1), v.Int(2)); got != "3 2 2 2" {
		t.Error(got)
	}
}

func FuzzEval(f *testing.F) {
	scope, columns := variedRows(f, 12)
	for _, pair := range slices.Concat(documented(f), examples(read(f, "testdata/edges.txt"))) {
		f.Add(pair[0])
	}
	f.Fuzz(func(t *testing.T, src string) {
		checkAlone(t, scope, src, columns, 1) // text that does not compile must only not panic
	})
}

func TestWhatChangedSinceTheFirstRelease(t *testing.T) {
	scope, _ := sampleRow(t)
	scope.Table.PrimaryKey.Columns = []string{"qty"}
	for query, want := range map[string]string{
		"select t.*, price * qty, price + 1, price / 3, round(price, 1), floor(price), coalesce(price, 0) from t":    "",
		"select cast(qty / 100.0 as decimal(9,2)), mod(qty, 5.4), to_char(ts, 'yyyy-MM-dd HH:mm') where price > 1.5": "",
		"select qty, cast(qty as string) as s": "",
		"select cast(qty as bigint) as k":      "cast(qty as bigint) as k",
		"select addr.*":                        "addr.*",
		"select 1 + price * 1.1":               "price * 1.1",
		"select price * sqrt(qty)":             "price * sqrt(qty)",
		"select coalesce(price, 0.125)":        "coalesce(price, 0.125)",
		"select trunc(price)":                  "trunc(price)",
		"select mod(price, 3)":                 "mod(price, 3)",
		"select to_char(ts, 'YYYY')":           "to_char(ts, 'YYYY')",
		"select name where price = '10'":       "price = '10'",
		"select is_date(name, 'yyyyMMdd')":     "is_date(name, 'yyyyMMdd')",
	} {
		s, err := sqlsyntax.Parse(query)
		if err != nil {
			t.Fatal(err)
		}
		part, err := scope.Revised(s.(*sqlsyntax.Select))
		got := ""
		if part != nil {
			got = query[part.Place().Pos:part.Place().End]
		}
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", query, got, err, want)
		}
	}
}

func TestAnElementThatFailsTakesItsWholeRow(t *testing.T) {
	scope, columns := numbers(1, 2, 3, 0)
	s, err := sqlsyntax.Parse("select 6 / (e - 2) + n lateral view explode(array[n, 12 / n]) as e")
	if err != nil {
		t.Fatal(err)
	}
	scope, items, err := scope.Select(s.(*sqlsyntax.Select))
	if err != nil {
		t.Fatal(err)
	}
	p, err := scope.Compile([]sqlsyntax.Expr{items[0].Expr}, nil)
	if err != nil {
		t.Fatal(err)
	}
	r := p.Eval(columns, 4)
	got := fmt.Sprint(p.Reads, r.Rows, r.Vectors[0].Len, r.Vectors[0].Int(3), r.Errors)
	if want := "[1] [0 0 2 2] 4 6 [{1 6 / (e - 2): division by zero} {3 12 / n: division by zero}]"; got != want {
		t.Errorf("got %s", got)
	}
}
