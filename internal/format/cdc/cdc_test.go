package cdc

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/text"
)

var update = flag.Bool("update", false, "rewrite the results in testdata")

func table(t testing.TB, schema string) *catalog.Table {
	t.Helper()
	table, err := catalog.Aliases(nil).ParseSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func records(input string) (all []Record) {
	for line := range strings.Lines(input) {
		key, value, keyed := strings.Cut(line, "\t")
		if !keyed {
			key, value = "", line
		}
		all = append(all, Record{Key: []byte(key), Value: []byte(value), Position: int64(len(all) + 1)})
	}
	return all
}

// read surveys the first sampled records, and decodes them all in runs of some size.
func read(o Options, all []Record, sampled, size int) (r *Reader, parts []changelog.Part, err error) {
	o.Name = catalog.ID{Name: "t"}
	survey := NewSurvey(o)
	for _, record := range all[:min(sampled, len(all))] {
		survey.Add(record.Value)
	}
	if r, err = survey.Reader(sampled >= len(all)); err != nil {
		return nil, nil, err
	}
	for run := range slices.Chunk(all, size) {
		more, err := r.Next().Decode("in", "line", run)
		if parts = append(parts, more...); err != nil {
			return r, parts, err
		}
	}
	return r, parts, nil
}

// describe prints parts, with ? for a value that was not sent and ~ for one that the source lacks.
func describe(r *Reader, parts []changelog.Part) string {
	var out strings.Builder
	shown := map[int]*catalog.Table{}
	for _, p := range parts {
		if p.Truncate {
			fmt.Fprintln(&out, "truncate")
			continue
		}
		if t := cmp.Or(p.Table, r.Streams()[p.Stream].Table); t != shown[p.Stream] {
			var columns []string
			for _, c := range t.Columns {
				columns = append(columns, c.Name+" "+c.Type.String())
			}
			shown[p.Stream] = t
			fmt.Fprintf(&out, "%s: %s key %v renames %v\n", t.ID, strings.Join(columns, ", "), t.PrimaryKey.Columns, p.Renames)
		}
		for i := 0; ; i++ {
			for ; len(p.Rejects) > 0 && p.Rejects[0].Row == i; p.Rejects = p.Rejects[1:] {
				fmt.Fprintf(&out, "line %d: %v\n", p.Rejects[0].Position, p.Rejects[0].Err)
			}
			if i == p.Batch.Len {
				break
			}
			out.WriteString(p.Batch.Kind(i).String())
			for c, v := range p.Batch.Columns {
				value := string(text.AppendJSON(nil, v, i))
				if opaque, ok := v.OpaqueAt(i); ok {
					value = opaque
				}
				if slices.Contains(p.Unsent[i], c) {
					value = map[bool]string{false: "?", true: "~"}[slices.Contains(p.Lacking, c)]
				}
				out.WriteString(" " + value)
			}
			if times := p.Batch.EventTimes; !times.IsNull(i) {
				fmt.Fprintf(&out, " @%d", times.Int(i))
			}
			out.WriteString("\n")
		}
	}
	return strings.ReplaceAll(strings.ReplaceAll(out.String(), " renames map[]", ""), " key []", "")
}

// Each case is settings, a blank line, messages, "----" and what they give. A tab follows a record's key.
func TestCases(t *testing.T) {
	const path = "testdata/cases.txtar"
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			given, want, _ := strings.Cut(string(file.Data), "----\n")
			for _, size := range []int{1, 1000} {
				got := runCase(t, given, size)
				if archive.Files[i].Data = []byte(given + "----\n" + got); got != want && !*update {
					t.Fatalf("in runs of %d:\n%s\nwant:\n%s", size, got, want)
				}
			}
		})
	}
	if *update {
		if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func runCase(t *testing.T, given string, size int) (got string) {
	settings, input, _ := strings.Cut(given, "\n\n")
	var options abi.Map
	for line := range strings.Lines(settings) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		options = options.With(key, value)
	}
	o := Options{Format: Format(options.String("format") + "_json"), Warn: func(err error) {
		if warning := fmt.Sprintln("warning:", err); !strings.Contains(got, warning) {
			got += warning
		}
	}}
	if schema := options.String("schema"); schema != "" {
		o.Schema = table(t, schema)
	}
	if err := o.Set(options); err != nil {
		t.Fatal(err)
	}
	r, parts, err := read(o, records(input), map[bool]int{true: 1, false: 1000}[options.String("sample") == "first"], size)
	if err != nil {
		return fmt.Sprintln("error:", err)
	}
	return got + describe(r, parts)
}

const everyType = `id INT PRIMARY KEY, ok BOOLEAN, i8 TINYINT, i16 SMALLINT, i64 BIGINT, f FLOAT, d DOUBLE, dec DECIMAL(38,10), whole DECIMAL(5,0),
	s STRING, b BYTES, day DATE, clock TIME, ts TIMESTAMP, ms TIMESTAMP(3), ns TIMESTAMP(9), ltz TIMESTAMP_LTZ, ltz9 TIMESTAMP_LTZ(9),
	list ARRAY<DECIMAL(4,1)>, by_day MAP<DATE,BYTES>, by_name MAP<STRING,TIMESTAMP>, by_dec MAP<DECIMAL(4,0),INT>, nested STRUCT<at TIME, tags ARRAY<STRING>>`

// everyValue has a row of extremes, one of ordinary values, and one of NULLs, each with the key 1.
func everyValue(t testing.TB, types *catalog.Table) *changelog.Batch {
	rows := [][]any{
		{1, false, -128, -32768, "-9223372036854775808", "NaN", "-Infinity", "-9999999999999999999999999999.9999999999", 128,
			"__debezium_unavailable_value", "AP8iXIA=", "0001-01-01", "23:59:59.999999999", "9999-12-31T23:59:59.999999", "1969-12-31T23:59:59.999",
			"2261-01-01T00:00:00.000000001", "0001-01-01T00:00:00Z", "1700-01-01T00:00:00.000000001Z",
			[]any{"-12.8", nil}, abi.Map{}.With("2024-02-29", "AQ=="), abi.Map{}.With("\"", "2024-02-29T10:00:00"), abi.Map{}.With("1234", "1"), []any{"10:00:00", []any{""}}},
		{1, true, 1, 2, 3, "3.14", "1e300", "0", 1234, "é\"\\\n😀", "", "2024-02-29", "10:00:00", "2024-02-29T10:00:00", "2024-02-29T10:00:00",
			"2024-02-29T10:00:00", "2024-02-29T10:00:00Z", "2024-02-29T10:00:00Z", []any{}, abi.Map{}, abi.Map{}, abi.Map{}, []any{nil, nil}},
		append([]any{1}, make([]any, len(types.Columns)-1)...),
	}
	b := changelog.NewBatch(types, 0)
	for _, row := range rows {
		for c, value := range row {
			if n, ok := value.(int); ok {
				value = fmt.Sprint(n)
			}
			if err := text.ParseTree(b.Columns[c], value); err != nil {
				t.Fatal(types.Columns[c].Name, err)
			}
		}
		b.Len++
	}
	b.EventTimes = abi.NewVector(catalog.TypeOf(catalog.BigInt), 0)
	for range rows {
		b.EventTimes.AppendInt(1700000000000)
	}
	return b
}

func TestRoundTrip(t *testing.T) {
	types := table(t, everyType)
	types.ID = catalog.ID{Database: "shop", Name: "t"}
	values := everyValue(t, types)
	changes := values.Take([]int32{0, 0, 1, 1, 2, 2, 2, 2, 0, 0})
	changes.Kinds = []abi.RowKind{abi.Insert, abi.UpdateBefore, abi.UpdateAfter, abi.UpdateBefore, abi.UpdateAfter,
		abi.UpdateBefore, abi.UpdateAfter, abi.Delete, abi.Insert, abi.Delete}
	upserts := values.Take([]int32{0, 1, 2})
	upserts.Kinds = []abi.RowKind{abi.Insert, abi.UpdateAfter, abi.Delete}
	keyOnly := map[int][]int{2: nil}
	for c := 1; c < len(types.Columns); c++ {
		keyOnly[2] = append(keyOnly[2], c)
	}
	for mode, part := range map[abi.Mode]changelog.Part{abi.Append: {Batch: values}, abi.Retract: {Batch: changes}, abi.Upsert: {Batch: upserts, Unsent: keyOnly}} {
		for _, c := range []struct {
			format             Format
			envelope, declared bool
		}{{Debezium, false, true}, {Debezium, true, true}, {Debezium, true, false}, {Canal, false, true}, {Canal, false, false}, {Maxwell, false, true}, {OGG, false, true}} {
			t.Run(fmt.Sprint(mode, c), func(t *testing.T) {
				stream := changelog.Stream{Table: types, Mode: mode}
				e, err := NewEncoder(c.format, stream, abi.Map{}.With("schema_include", c.envelope))
				if err != nil {
					t.Fatal(err)
				}
				written, want := e.Append(nil, part.Batch), []changelog.Part{part}
				if e.CanTruncate() {
					written, want = e.AppendTruncate(written), append(want, changelog.Part{Truncate: true})
				}
				o := Options{Format: c.format, Warn: func(err error) { t.Error(err) }}
				if c.declared {
					o.Schema = types.Clone()
					o.Schema.ID, o.Schema.PrimaryKey = catalog.ID{}, catalog.Key{}
				}
				if c.format == Debezium {
					o.Key = []string{"id"}
				}
				r, parts, err := read(o, records(string(written)), 1000, 1000)
				if err != nil {
					t.Fatal(err)
				}
				if got, want := describe(r, parts), describe(&Reader{described: []changelog.Stream{stream}}, want); got != want {
					t.Errorf("got:\n%s\nwant:\n%s", got, want)
				}
			})
		}
	}
}

// Whatever the messages, the reader must not panic, and its parts must fit their tables.
func FuzzRead(f *testing.F) {
	archive, err := txtar.ParseFile("testdata/cases.txtar")
	if err != nil {
		f.Fatal(err)
	}
	for _, file := range archive.Files {
		given, _, _ := strings.Cut(string(file.Data), "----\n")
		_, input, _ := strings.Cut(given, "\n\n")
		f.Add(input)
	}
	declared := table(f, "id INT PRIMARY KEY, a DECIMAL(10,2), b TIMESTAMP(3), c MAP<INT,ARRAY<DATE>>, d BYTES, e STRUCT<x TIME(6)>")
	f.Fuzz(func(t *testing.T, input string) {
		for _, format := range Formats {
			for _, o := range []Options{{}, {Schema: declared}, {Target: declared}} {
				o.Format, o.Warn = format, func(error) {}
				r, parts, _ := read(o, records(input), 2, 3)
				for _, p := range parts {
					checkPart(t, cmp.Or(p.Table, r.Streams()[p.Stream].Table), p)
				}
			}
		}
	})
}

func checkPart(t *testing.T, table *catalog.Table, p changelog.Part) {
	if p.Truncate {
		return
	}
	b := p.Batch
	if len(b.Columns) != len(table.Columns) || len(b.Positions) != b.Len || b.EventTimes.Len != b.Len {
		t.Fatalf("a batch does not fit %v", table.Names())
	}
	for c, v := range b.Columns {
		if v.Len != b.Len || !v.Type.Equal(table.Columns[c].Type) {
			t.Fatalf("column %d has %d values of %s, for %d rows", c, v.Len, v.Type, b.Len)
		}
	}
	for i := range b.Len {
		if row := text.AppendRowJSON(nil, table, b.Columns, i); !json.Valid(row) || !utf8.Valid(row) {
			t.Fatalf("row %q", row)
		}
		if b.Kind(i) == abi.UpdateBefore && (i+1 == b.Len || b.Kind(i+1) != abi.UpdateAfter) {
			t.Fatal("half an update")
		}
	}
}

// BenchmarkDebezium decodes bare messages of 12 columns, of which a fifth are updates.
func BenchmarkDebezium(b *testing.B) {
	var input strings.Builder
	for i := range 1500 {
		row := fmt.Sprintf(`{"id":%d,"name":"Ada Lovelace","email":"ada%[1]d@example.com","status":"shipped","qty":3,"price_cents":12999,`+
			`"country":"GB","city":"London","created_at":1651069800000000,"gift":false,"discount":0.15,"note":null}`, 1e6+i)
		before, op := "null", "c"
		if i%5 == 0 {
			before, op = row, "u"
		}
		fmt.Fprintf(&input, `{"before":%s,"after":%s,"source":{"version":"2.7.0.Final","connector":"mysql","name":"shop","ts_ms":1589361987000,`+
			`"snapshot":"false","db":"shop","table":"orders","server_id":223344,"gtid":null,"file":"mysql-bin.000003","pos":362,"row":0,`+
			`"thread":2,"query":null},"op":"%s","ts_ms":1589361987936,"transaction":null}`+"\n", before, row, op)
	}
	all := records(input.String())
	r, _, err := read(Options{Format: Debezium, Schema: table(b, "id BIGINT PRIMARY KEY, name STRING, email STRING, status STRING, qty BIGINT, "+
		"price_cents BIGINT, country STRING, city STRING, created_at TIMESTAMP(6), gift BOOLEAN, discount DOUBLE, note STRING")}, all, 1, 1)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if parts, err := r.Next().Decode("in", "line", all); err != nil || parts[0].Batch.Len != 1800 {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(all)), "ns/message")
}
