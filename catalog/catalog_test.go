package catalog

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestParseType(t *testing.T) {
	aliases := Aliases{"POINT": StructOf(Field{"x", TypeOf(Double)})}
	for text, want := range map[string]string{
		"integer":                            "INT",
		"varchar(20)":                        "STRING",
		"Double Precision":                   "DOUBLE",
		"numeric ( 10 , 2 )":                 "DECIMAL(10,2)",
		"timestamp(3) with local time zone":  "TIMESTAMP_LTZ",
		"timestamp(9)":                       "TIMESTAMP(9)",
		"int[][]":                            "ARRAY<ARRAY<INT>>",
		"map<string,array<long>>":            "MAP<STRING,ARRAY<BIGINT>>",
		"row(a int, \"b c\" text)":           "STRUCT<a INT, `b c` STRING>",
		`{a = int, "b": "array<int>"}`:       "STRUCT<a INT, b ARRAY<INT>>",
		"struct<>":                           "STRUCT<>",
		"array<point>":                       "ARRAY<STRUCT<x DOUBLE>>",
		"bigitn":                             `error: did you mean "BIGINT"`,
		"decimal":                            "error: needs a precision",
		"decimal(39,0)":                      "error: must be 1 to 38",
		"struct<a int, a int>":               "error: duplicate",
		"struct<a int,>":                     "error: expected a name",
		"map<array<int>,int>":                "error: key",
		"int int":                            "error: expected the end",
		strings.Repeat("array<", 100_000):    "error: nest more than 64",
		"int" + strings.Repeat("[]", 10_000): "error: nest more than 64",
	} {
		got, err := aliases.ParseType(text)
		if part, isError := strings.CutPrefix(want, "error: "); isError {
			if !errors.As(err, new(*SyntaxError)) || !strings.Contains(err.Error(), part) {
				t.Errorf("%.40s: error %v, want %q", text, err, part)
			}
			continue
		}
		back, _ := Aliases(nil).ParseType(got.String())
		if err != nil || got.String() != want || !back.Equal(got) {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
	if got, _ := aliases.ParseType("map<time(3),point>"); got.Declared() != "MAP<TIME(3),POINT>" {
		t.Errorf("declared as %s", got.Declared())
	}
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	aliases := Aliases{"T0": TypeOf(Int)}
	for i := 1; i < 30; i++ {
		next, err := aliases.ParseType(fmt.Sprintf("STRUCT<a T%d, b T%[1]d>", i-1))
		if err != nil {
			return
		}
		aliases[fmt.Sprint("T", i)] = next
	}
	t.Error("a type of a billion fields was accepted")
}

// Each use of an alias costs a walk of its fields, so the parser must not go on to the end.
func TestParsingStopsAtTooManyFields(t *testing.T) {
	fields := make([]Field, 1000)
	for i := range fields {
		fields[i] = Field{fmt.Sprint("f", i), TypeOf(Int)}
	}
	_, err := Aliases{"WIDE": StructOf(fields...)}.ParseSchema(strings.Repeat("c WIDE, ", 300) + "last INT")
	if !errors.As(err, new(*SyntaxError)) || !strings.Contains(err.Error(), "the table has more than 262144 nested fields") {
		t.Errorf("got %v", err)
	}
}

func TestKeyIndexes(t *testing.T) {
	for _, size := range []int{0, 2, MaxColumns} {
		table := &Table{}
		var want []int
		for i := range size {
			table.Columns = append(table.Columns, Column{Name: fmt.Sprint("c", i)})
			table.PrimaryKey.Columns, want = append(table.PrimaryKey.Columns, fmt.Sprint("c", size-1-i)), append(want, size-1-i)
		}
		if !slices.Equal(table.KeyIndexes(), want) {
			t.Errorf("a key of %d columns has the wrong positions", size)
		}
	}
}

func TestParseSchema(t *testing.T) {
	got, err := Aliases(nil).ParseSchema("id INT, unique VARCHAR(9) DEFAULT 'it''s' COMMENT 'c' UNIQUE, PRIMARY KEY (id)")
	if err != nil {
		t.Fatal(err)
	}
	c := got.Columns[1]
	if !got.Columns[0].NotNull || c.Name != "unique" || c.Length != 9 || *c.Default != "it's" || c.Comment != "c" || len(got.Constraints) != 1 {
		t.Errorf("got %+v", got)
	}
	for _, bad := range []string{"", "a", "a INT,", "a INT, a INT", "a INT, PRIMARY KEY (b)", "a INT PRIMARY KEY, b INT PRIMARY KEY",
		"a INT /* note, b INT", "a DECIMAL(/*", "a INT DEFAULT /*", "/*"} {
		if _, err := Aliases(nil).ParseSchema(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParseSchema(f *testing.F) {
	f.Add("a MAP<STRING,STRUCT<`x y` DECIMAL(4,2)[]>> NOT NULL DEFAULT 'x', b TIMESTAMP(9), UNIQUE (a, b) -- c")
	f.Add(`constraint {a = "int"}, /* */ CONSTRAINT k PRIMARY KEY ("constraint")`)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Aliases(nil).ParseSchema(text)
		for i := 0; err == nil && i < len(table.Columns); i++ {
			want := table.Columns[i].Type
			if got, err := Aliases(nil).ParseType(want.Expanded()); err != nil || !got.Equal(want) {
				t.Fatalf("%s parses back as %s, %v", want, got, err)
			}
		}
	})
}

func TestDerive(t *testing.T) {
	in, _ := Aliases(nil).ParseSchema("a INT, b INT, c STRING UNIQUE, PRIMARY KEY (a, b)")
	in.PartitionKeys = []string{"b", "c"}
	from := func(name string, i int) DraftColumn { return DraftColumn{Column{Name: name}, i} }
	computed := DraftColumn{Column{Name: "b", Type: TypeOf(Int)}, Computed}
	for name, c := range map[string]struct {
		draft  Draft
		repeat bool
		want   string
	}{
		"keys follow renames":  {Draft{Columns: []DraftColumn{from("y", 1), from("x", 0), from("z", 2)}}, false, "[x y] 1 [y z]"},
		"a copy takes no key":  {Draft{Columns: []DraftColumn{from("a2", 0), from("a", 0), from("b", 1)}}, false, "[a b] 0 [b]"},
		"never a partial key":  {Draft{Columns: []DraftColumn{from("a", 0), computed}}, false, "[] 0 []"},
		"repeats lose keys":    {Draft{Columns: []DraftColumn{from("a", 0), from("b", 1), from("c", 2)}}, true, "[] 0 [b c]"},
		"a declared key":       {Draft{Columns: []DraftColumn{computed}, PrimaryKey: &Key{Columns: []string{"b"}}}, true, "[b] 0 []"},
		"no columns":           {Draft{}, false, "no columns"},
		"a repeated name":      {Draft{Columns: []DraftColumn{from("b", 0), computed}}, false, "duplicate"},
		"a source that is not": {Draft{Columns: []DraftColumn{from("a", 3)}}, false, "the input has 3"},
		"a changed type":       {Draft{Columns: []DraftColumn{{computed.Column, 2}}}, false, "untouched"},
		"no type":              {Draft{Columns: []DraftColumn{from("a", Computed)}}, false, "unknown type"},
		"a stale partition":    {Draft{Columns: []DraftColumn{computed}, PartitionKeys: []string{"c"}}, false, "partition key"},
	} {
		out, _, err := Derive(in, c.draft, c.repeat)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(out.PrimaryKey.Columns, len(out.Constraints), out.PartitionKeys)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
	if got := (Lineage{2, Computed}).Then(Lineage{1, 0, Computed}); !slices.Equal(got, Lineage{Computed, 2, Computed}) {
		t.Errorf("joined lineage %v", got)
	}
}

func TestParseDec(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for text, want := range map[string]string{
		"12.50": "12.50", "-.05": "-0.05", "+7.": "7", "1.25e3": "1250", "1200e-3": "1.200", "-0.00": "0.00", "000100": "100",
		nines: nines, "0." + nines: "0." + nines, nines + ".000": nines, "1." + strings.Repeat("0", 60): "1." + strings.Repeat("0", 37),
		nines + "9": "", "1e38": "", "1e-39": "", "": "", ".": "", "1.2.3": "", "1e": "", "1_0": "",
	} {
		if d, err := ParseDec(text); (err != nil) != (want == "") || err == nil && d.String() != want {
			t.Errorf("%q: got %s, %v; want %q", text, d, err, want)
		}
	}
}

// big.Rat is the oracle; FloatString also rounds half away from zero.
func TestDecArithmetic(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	random := func() (Dec, *big.Rat) {
		digits := []byte{"+-"[rng.IntN(2)]}
		for range 1 + rng.IntN(38) {
			digits = append(digits, "0123456789059"[rng.IntN(13)])
		}
		d, err := ParseDec(fmt.Sprintf("%se-%d", digits, rng.IntN(len(digits))))
		exact, ok := new(big.Rat).SetString(d.String())
		if err != nil || !ok {
			t.Fatal(string(digits), err)
		}
		return d, exact
	}
	for range 5000 {
		a, x := random()
		b, y := random()
		scale := rng.IntN(12)
		check := func(op string, exact *big.Rat, scale int, got Dec, err error) {
			want, _ := new(big.Rat).SetString(exact.FloatString(scale))
			fits := len(strings.TrimLeft(strings.Replace(exact.FloatString(scale), ".", "", 1), "-0")) <= MaxPrecision
			if fits != (err == nil) || fits && got.String() != want.FloatString(scale) {
				t.Fatalf("%s %s %s at scale %d: got %s, %v; want %s", a, op, b, scale, got, err, exact.FloatString(scale))
			}
		}
		got, err := a.Sub(b)
		check("-", new(big.Rat).Sub(x, y), max(a.Scale, b.Scale), got, err)
		got, err = a.Mul(b, scale)
		check("*", new(big.Rat).Mul(x, y), scale, got, err)
		got, _, err = a.Rescale(scale)
		check("rescale", x, scale, got, err)
		if got, err = a.Div(b, scale); b.Sign() != 0 {
			check("/", new(big.Rat).Quo(x, y), scale, got, err)
		} else if !errors.Is(err, ErrDivisionByZero) {
			t.Fatalf("%s / 0: %v", a, err)
		}
		if a.Cmp(b) != x.Cmp(y) {
			t.Fatalf("%s against %s: %d", a, b, a.Cmp(b))
		}
	}
}

// No message can hold these faults, but a Go program can make them.
func TestMalformedValuesAreRefused(t *testing.T) {
	in := &Table{Columns: []Column{{Name: "a", Type: TypeOf(Int)}}}
	for want, column := range map[string]DraftColumn{
		"input column -2": {Column{Name: "a"}, -2},
		"unknown type":    {Column{Name: "a", Type: TypeOf(Struct + 1)}, Computed},
		"not UTF-8":       {Column{Name: "\xff"}, 0},
	} {
		if _, _, err := Derive(in, Draft{Columns: []DraftColumn{column}}, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, path := range []string{"a.b.c.d", "a..c"} {
		if id, err := ParseID(path); err == nil {
			t.Errorf("%q was read as %+v", path, id)
		}
	}
}
