package conformance

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/runtime"
)

// mapGuest builds the guest in a folder, and maps rows with it.
func mapGuest(t *testing.T, dir, schema string, rows [][]any) (*runtime.Transform, *runtime.Output) {
	wasm := must(os.ReadFile(testenv.Guest(t, dir)))(t)
	r := must(runtime.New(runtime.Config{CacheDir: testenv.Cache()}))(t)
	t.Cleanup(func() { r.Close() })
	table := must(catalog.Aliases(nil).ParseSchema(schema))(t)
	table.ID = catalog.DefaultID("input")
	module := must(r.Load(t.Context(), "guest.wasm", wasm))(t)
	transform := must(module.Prepare(t.Context(), &abi.TableRequest{Table: table, Mode: abi.Append, TimeZone: "UTC"}, patient))(t)
	in := runtime.Input{Rows: len(rows)}
	for _, i := range transform.Reply.Reads {
		v := abi.NewVector(table.Columns[i].Type, len(rows))
		for _, row := range rows {
			if err := v.AppendValue(row[i]); err != nil {
				t.Fatal(err)
			}
		}
		in.Columns = append(in.Columns, v)
	}
	return transform, must(transform.Map(t.Context(), in))(t)
}

// calls are rows for testdata/c-library, with what Go makes of each.
type calls struct {
	*rand.Rand
	rows [][]any
	want []string
}

func (c *calls) add(want, op, a, b string, n int64, x float64) {
	c.rows, c.want = append(c.rows, []any{op, a, b, n, x}), append(c.want, want)
}

func (c *calls) text(alphabet string, limit int) string {
	letters, s := []rune(alphabet), ""
	for range c.IntN(limit + 1) {
		s += string(letters[c.IntN(len(letters))])
	}
	return s
}

func (c *calls) integer() int64 { return int64(c.Uint64()) >> c.IntN(64) }

// The C SDK stands in for a C library, so its helpers are held to Go's.
func TestCLibrary(t *testing.T) {
	c := &calls{Rand: rand.New(rand.NewPCG(1, 2))}
	for range 500 {
		c.decimals(t)
		c.numbers()
		c.strings()
	}
	for _, spelling := range []string{"int8", "Double Precision", "numeric(12, 2)[]", "character varying(9) array", "row(a: bytea)",
		"timestamp(9) with local time zone", "time without time zone", "map<text,array(bool)>", "{ab = int, `c``d` dec(5)}"} {
		want := strings.ReplaceAll(must(catalog.Aliases(nil).ParseType(spelling))(t).Expanded(), "`c``d`", "c`d")
		c.add(want, "type", spelling, "", 0, 0)
	}
	for n := range int64(20) {
		c.add("firstsecond1", "copies", "", "", n, 0)
	}
	for _, x := range []float64{0, 0.5, 2.5, 9.9999995, 1e-5, 1e5, 1e6, 1e22, 1e23, math.MaxFloat64, math.SmallestNonzeroFloat64} {
		c.floats(x)
	}
	for _, s := range []string{"", "-", ".", "1.2.3", "1e5", " 1", "1" + strings.Repeat("0", 38), strings.Repeat("9", 500)} {
		c.add("error", "parse", s, "", 0, 0)
		c.add("error", "round", s, "", 0, 0)
	}
	c.add("-9223372036854775808", "parse", "-9223372036854775808", "", 0, 0)
	c.add("error", "parse", "9223372036854775808", "", 0, 0)
	c.add("error", "times", "-1", "", math.MinInt64, 0)
	c.add("...panic: mr_as_int needs an integer, not a string", "wrong type", "", "", 0, 0)
	c.add("...panic: index 1 is out of range for a list of length 1", "wrong index", "", "", 0, 0)
	c.add("...handle is not set...", "no handle", "", "", 0, 0)
	c.add("...needs mr_multiplies_rows...", "emit", "", "", 0, 0)
	c.add("...need mr_works_on_kinds...", "kind", "", "", 0, 0)
	c.add("...did not call mr_drops_rows", "drop", "", "", 0, 0)

	transform, out := mapGuest(t, "wasm-tests/conformance/testdata/c-library", "op STRING NOT NULL, a STRING, b STRING, n BIGINT, x DOUBLE", c.rows)
	got := make([]string, len(c.rows))
	for i := range out.Rows {
		got[sourceOf(out, i)] = out.Columns[0].Str(i)
	}
	for _, e := range out.Errors {
		got[e.Row], _, _ = strings.Cut(e.Err.Error(), "\n")
	}
	for i, want := range c.want {
		if strings.HasPrefix(want, "...") {
			expect(t, fmt.Sprint(c.rows[i]), got[i], want)
		} else if got[i] != want {
			t.Errorf("%#v: got %q, want %q", c.rows[i], got[i], want)
		}
	}
	table := transform.Table
	expect(t, "attributes", fmt.Sprintln(table.Comment, table.Columns[0].Comment, table.Columns[0].NotNull, table.Columns[5].NotNull, transform.Reply.Warnings),
		"results what to run true true [5 columns]")
	expect(t, "the side table", transform.SideTables[0].ID.String(), catalog.DefaultID("side").String())
}

func (c *calls) decimals(t *testing.T) {
	decimal := func() catalog.Dec {
		n, _ := new(big.Int).SetString(c.text("-", 1)+"0"+c.text([]string{"0123456789", "09", "05"}[c.IntN(3)], 38), 10)
		return must(catalog.DecFromBig(n, c.IntN(39)))(t)
	}
	show := func(d catalog.Dec, err error) string {
		if err != nil || !d.Fits(catalog.MaxPrecision) {
			return "error"
		}
		return d.String()
	}
	a, b, scale := decimal(), decimal(), c.IntN(39)
	rounded, _, err := a.Rescale(scale)
	nearest, _ := strconv.ParseFloat(a.String(), 64)
	for _, result := range [][2]string{{"add", show(a.Add(b))}, {"sub", show(a.Sub(b))}, {"mul", show(a.Mul(b, scale))},
		{"div", show(a.Div(b, scale))}, {"round", show(rounded, err)}, {"order", strconv.Itoa(a.Cmp(b))}, {"nearest", fmt.Sprintf("%.17e", nearest)}} {
		c.add(result[1], result[0], a.String(), b.String(), int64(scale), 0)
	}
}

func (c *calls) floats(x float64) {
	for _, format := range []string{"%f", "%.0f", "%+012.3f|", "%.60f", "%e", "%-12.0e|", "%.6g", "%.17g"} {
		c.add(fmt.Sprintf(format, x), "float", format, "", 0, x)
	}
}

func (c *calls) numbers() {
	n, m := c.integer(), c.integer()
	c.floats(math.Ldexp(float64(n), c.IntN(120)-90))
	c.add(fmt.Sprintf("%+21d%%", n), "long", "%+21lld%%", "", n, 0)
	c.add(fmt.Sprintf("%016X", uint64(n)), "long", "%016llX", "", n, 0)
	c.add(fmt.Sprintf("%-9.4d|", int32(n)), "int", "%-9.4d|", "", n, 0)
	c.add(fmt.Sprintf("%o", uint16(n)), "int", "%ho", "", n, 0)
	product := "error"
	if p := new(big.Int).Mul(big.NewInt(n), big.NewInt(m)); p.IsInt64() {
		product = p.String()
	}
	c.add(product, "times", fmt.Sprint(m), "", n, 0)
	at := time.Date(c.IntN(10000), time.Month(c.IntN(12)+1), c.IntN(3)*c.IntN(15), 0, 0, c.IntN(86400), 0, time.UTC)
	c.add(fmt.Sprint(at.Format(time.DateTime), " ", int(at.Weekday()), at.Unix()), "calendar", "", "", at.Unix(), 0)
}

func (c *calls) strings() {
	a, b, n := c.text("aaaaaaaaaaaaaab`\x00 美😀", 50), c.text("ab ", 2), c.IntN(9)
	before, after, found := strings.Cut(a, b)
	c.add(fmt.Sprintf("%s|%s|%v", before, after, found), "cut", a, b, 0, 0)
	c.add(strings.ReplaceAll(a, "a"+b, "<>"), "replace", a, "a"+b, 0, 0)
	chars := []rune(a)
	c.add(fmt.Sprint(strings.ToUpper(strings.TrimSpace(string(chars[:min(n, len(chars))]))), len(chars)), "chars", a, "", int64(n), 0)
	a, b = c.text("a", 20)+c.text("ab", 1), c.text("ab", 1)+c.text("a", 20)
	digit := map[bool]int{true: 1}
	c.add(fmt.Sprint(digit[a == b], digit[strings.HasPrefix(a, b)], digit[strings.HasSuffix(a, b)], digit[a < b]), "match", a, b, 0, 0)
}

func TestCMisuseDoesNotCompile(t *testing.T) {
	testenv.Guest(t, "examples/orders-c") // skips without a clang for Wasm
	for statement, want := range map[string]string{
		`mr_set(r, (mr_int_out){0}, 1.5)`:    "the column holds integers",
		`mr_set(r, (mr_bool_out){0}, "no")`:  "the column holds booleans",
		`mr_set(r, (mr_value_out){0}, r)`:    "a pointer is no value",
		`mr_set(r, (mr_string_out){0}, 1.5)`: "no matching function for call to 'mr_set'",
		`mr_get(r, (mr_string_out){0})`:      "no matching function for call to 'mr_get'",
	} {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "clang"), "--target=wasm32", "-ffreestanding", "-mbulk-memory",
			"-fsyntax-only", "-I", testenv.Root("guest-sdk/c"), "-xc", "-")
		cmd.Stdin = strings.NewReader("#include \"millrace.h\"\nvoid f(mr_row *r) { " + statement + "; }")
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: got %v, want an error with %q:\n%s", statement, err, want, out)
		}
	}
}

func TestOrdersInCEqualsGo(t *testing.T) {
	c := &calls{Rand: rand.New(rand.NewPCG(3, 4))}
	pick := func(values ...any) any { return values[c.IntN(len(values))] }
	var rows [][]any
	for range 5000 {
		text := func() any {
			return pick(nil, "", c.text("ab @é😀", 6), c.text("abcdefghijklmnopqrstuvwxy @美", 70))
		}
		number := func() any { return pick(nil, 0, -1, int64(math.MinInt64), c.integer(), c.integer()) }
		rows = append(rows, []any{text(), text(), pick(nil, "paid", "cancelled", "cancelleD", "cancelled "), number(), number()})
	}
	outcome := func(dir string) (lines []string) {
		transform, out := mapGuest(t, dir, "name STRING, email STRING, status STRING, qty BIGINT, price_cents BIGINT", rows)
		for i := range out.Rows {
			lines = append(lines, fmt.Sprint(sourceOf(out, i), " ", cells(out.Columns, i)))
		}
		return append(lines, fmt.Sprint(out.Errors), fmt.Sprint(transform.Table, transform.Lineage))
	}
	got, want := outcome("examples/orders-c"), outcome("examples/orders")
	if !slices.Equal(got, want) {
		i := 0
		for got[i] == want[i] {
			i++
		}
		t.Fatalf("C gives %.300s, and Go %.300s", got[i], want[i])
	}
}
