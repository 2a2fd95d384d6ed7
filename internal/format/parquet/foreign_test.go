package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

// duckdb runs statements in dir, and returns what they print.
func duckdb(t *testing.T, dir, sql string) string {
	t.Helper()
	path, err := exec.LookPath("duckdb")
	if err != nil {
		t.Skip("duckdb is not on PATH")
	}
	cmd := exec.CommandContext(t.Context(), path, "-list", "-noheader", "-c", sql)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("duckdb: %v\n%s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func save(t *testing.T, dir, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestReadsDuckDBTypes(t *testing.T) {
	cases := [][3]string{ // DuckDB's value, our type, our value
		{"255::UTINYINT", "SMALLINT", "255"},
		{"65535::USMALLINT", "INT", "65535"},
		{"4294967295::UINTEGER", "BIGINT", "4294967295"},
		{"18446744073709551615::UBIGINT", "DECIMAL(20,0)", "18446744073709551615"},
		{"(-128)::TINYINT", "TINYINT", "-128"},
		{"-1.5::DECIMAL(4,1)", "DECIMAL(4,1)", "-1.5"},
		{"-1.5::DECIMAL(18,3)", "DECIMAL(18,3)", "-1.500"},
		{"-1.5::DECIMAL(38,30)", "DECIMAL(38,30)", "-1.5" + strings.Repeat("0", 29)},
		{"'00112233-4455-6677-8899-aabbccddeeff'::UUID", "STRING", `"00112233-4455-6677-8899-aabbccddeeff"`},
		{"'b'::ENUM('a', 'b')", "STRING", `"b"`},
		{"'[1]'::JSON", "STRING", `"[1]"`},
		{"INTERVAL '1 year 2 days 3.5 seconds'", "STRING", `"P12M2DT3.500S"`},
		{"TIME '10:00:00.000001'", "TIME", `"10:00:00.000001"`},
		{"TIMESTAMP_MS '1969-12-31 23:59:59.123'", "TIMESTAMP", `"1969-12-31T23:59:59.123"`},
		{"TIMESTAMP_NS '2024-02-29 10:00:00.123456789'", "TIMESTAMP(9)", `"2024-02-29T10:00:00.123456789"`},
		{"TIMESTAMPTZ '2024-02-29 10:00:00+02'", "TIMESTAMP_LTZ", `"2024-02-29T08:00:00Z"`},
		{"[[1, NULL], [], NULL]", "ARRAY<ARRAY<INT>>", "[[1,null],[],null]"},
		{"MAP {'k': {'a': 1}}", "MAP<STRING,STRUCT<a INT>>", `{"k":{"a":1}}`},
		{"MAP {[1]: 2}", "ARRAY<STRUCT<key ARRAY<INT>, value INT>>", `[{"key":[1],"value":2}]`},
		{"DATE '10000-01-01'", "DATE", "!"},
		{"'infinity'::TIMESTAMP", "TIMESTAMP", `"infinity"`},
		{"['infinity'::TIMESTAMP]", "ARRAY<TIMESTAMP>", "!"},
		{"TIME '24:00:00'", "TIME", "!"},
	}
	dir, sql := t.TempDir(), ""
	for i, c := range cases {
		sql += fmt.Sprintf("COPY (SELECT CASE WHEN range = 1 THEN %s END AS v FROM range(3)) TO '%d.parquet';", c[0], i)
	}
	duckdb(t, dir, sql)
	for i, c := range cases {
		tab, parts, err := readParts(must(os.ReadFile(filepath.Join(dir, fmt.Sprint(i, ".parquet")))), nil, 10)
		if err != nil {
			t.Fatalf("%s: %v", c[0], err)
		}
		got := lines(tab, parts...)
		if typ := tab.Columns[0].Type.String(); typ != c[1] || got[2] != `{"v":null}` || got[1] != `{"v":`+c[2]+"}" && got[1][:1] != c[2] {
			t.Errorf("%s: got %s %s, want %s %s", c[0], typ, got, c[1], c[2])
		}
	}
}

// DuckDB writes, we read and write again, and DuckDB finds no difference.
func TestDuckDBAgrees(t *testing.T) {
	dir := t.TempDir()
	sql := `CREATE TABLE t AS SELECT i, i % 3 = 0 AS b, (i % 100)::TINYINT AS i8, nullif(i % 7, 0) / 3 AS d, (i / 8)::FLOAT AS f,
		(i - 5000)::DECIMAL(9,2) AS d9, (5000 - i)::DECIMAL(30,5) AS d30, CASE WHEN i % 5 > 0 THEN md5(i::TEXT) END AS s,
		encode('é' || i % 9) AS bin, DATE '2000-01-01' + i::INT AS day, TIME '01:02:03.5' + to_seconds(i) AS clock,
		make_timestamp(i * 1000003) AS ts, make_timestamp_ns(i * 1000003) AS ns, to_timestamp(i) AS tz,
		CASE WHEN i % 4 > 0 THEN [{'a': nullif(i % 3, 0), 'l': range(i % 3)}, NULL] END AS l, MAP {i: [i::TEXT]} AS m
		FROM range(10000) r(i);`
	codecs := map[string]string{"uncompressed": "V1", "snappy": "V1", "gzip": "V2", "zstd": "V2", "brotli": "V1", "lz4_raw": "V2"}
	for codec, version := range codecs {
		sql += fmt.Sprintf("COPY t TO '%s.in.parquet' (COMPRESSION %[1]s, PARQUET_VERSION %s, ROW_GROUP_SIZE 4096);", codec, version)
	}
	duckdb(t, dir, sql)
	for codec := range codecs {
		tab, parts, err := readParts(must(os.ReadFile(filepath.Join(dir, codec+".in.parquet"))), nil, 1500)
		if err != nil {
			t.Fatalf("%s: %v", codec, err)
		}
		all := changelog.NewBatch(tab, 0)
		for _, p := range parts {
			for i, c := range all.Columns {
				c.AppendRange(p.Batch.Columns[i], 0, p.Batch.Len)
			}
			all.Len += p.Batch.Len
		}
		save(t, dir, "out.parquet", encode(t, tab, codec, all, all.Len))
		got := duckdb(t, dir, fmt.Sprintf(`SELECT count(*), count(*) FILTER (x::TEXT = y::TEXT)
			FROM 'out.parquet' x FULL JOIN '%s.in.parquet' y ON x.i = y.i`, codec))
		if got != "10000|10000" {
			t.Errorf("%s: rows|equal rows = %s", codec, got)
		}
	}
}

// DuckDB skips row groups by their statistics, so wrong ones lose rows.
func TestStatisticsHideNoRows(t *testing.T) {
	tab, dir := table("s STRING, d DECIMAL(30,0), f DOUBLE"), t.TempDir()
	b := batchOf(t, tab, []any{"", -5, 1.0}, []any{"zz", 1 << 40, 2.0}, []any{nil, nil, nil})
	b.Columns[2].Data[6], b.Columns[2].Data[7] = 0xff, 0x7f // NaN
	for i := range 40000 {
		if err := b.AppendRow(abi.Insert, fmt.Sprint("middle of the range ", i), i, 3.0); err != nil {
			t.Fatal(err)
		}
	}
	save(t, dir, "t.parquet", encode(t, tab, "", b, b.Len))
	for _, where := range []string{"s = ''", "s = 'zz'", "s IS NULL", "d < 0", "d > 1000000", "f > 10"} {
		if got := duckdb(t, dir, "SELECT count(*) FROM 't.parquet' WHERE "+where); got != "1" {
			t.Errorf("%s: DuckDB found %s rows, want 1", where, got)
		}
	}
}

// These are layouts that DuckDB does not write, and Spark, Hive or pandas do.
func TestReadsOtherLayouts(t *testing.T) {
	required, repeated := pq.Repetitions.Required, pq.Repetitions.Repeated
	fixed := func(name string, logical schema.LogicalType, size int) schema.Node {
		return must(schema.NewPrimitiveNodeLogical(name, required, logical, pq.Types.FixedLenByteArray, size, -1))
	}
	list := func(name string, item schema.Node) schema.Node {
		return must(schema.NewGroupNodeLogical(name, required, schema.FieldList{item}, schema.ListLogicalType{}, -1))
	}
	root := must(schema.NewGroupNode("spark", required, schema.FieldList{
		schema.NewInt96Node("ts", required, -1),
		fixed("half", schema.Float16LogicalType{}, 2),
		fixed("short", schema.NewDecimalLogicalType(6, 2), 3),
		fixed("wide", schema.NewDecimalLogicalType(40, 3), 20),
		schema.NewInt32Node("bare", repeated, -1),
		list("two", schema.NewInt32Node("array", repeated, -1)),
		list("tuple", must(schema.NewGroupNode("array", repeated, schema.FieldList{schema.NewInt32Node("x", required, -1)}, -1))),
	}, -1))
	int96 := func(day uint32, nanos uint64) pq.Int96 {
		return pq.Int96(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, nanos), day))
	}
	minus2 := func(size int) []byte { return append(bytes.Repeat([]byte{0xff}, size-1), 0xfe) }
	arrays := map[string][]pq.FixedLenByteArray{"half": {{0, 0xc1}, {1, 0x3c}}, "short": {minus2(3), {0, 1, 0}}, "wide": {minus2(20), make([]byte, 20)}}
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, root)
	group := must(w.AppendRowGroupChecked())
	for range root.NumFields() {
		switch c := must(group.NextColumn()).(type) {
		case *file.Int96ColumnChunkWriter:
			must(c.WriteBatch([]pq.Int96{int96(2440587, 1000), int96(2440588, 1)}, nil, nil))
		case *file.FixedLenByteArrayColumnChunkWriter:
			must(c.WriteBatch(arrays[c.Descr().Name()], nil, nil))
		case *file.Int32ColumnChunkWriter:
			must(c.WriteBatch([]int32{1, 2}, []int16{1, 1, 0}, []int16{0, 1, 0}))
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	sameLines(t, readLines(t, out.Bytes(), nil, 10), []string{
		`{"ts":"1969-12-31T00:00:00.000001","half":-2.5,"short":-0.02,"wide":"-0.002","bare":[1,2],"two":[1,2],"tuple":[{"x":1},{"x":2}]}`,
		`!column "ts": the value has nanoseconds; declare the column as TIMESTAMP(9)`,
	})
	sameLines(t, readLines(t, out.Bytes(), table("ts TIMESTAMP(9), short DOUBLE, two ARRAY<INT>"), 1)[1:],
		[]string{`{"ts":"1970-01-01T00:00:00.000000001","short":2.56,"two":[]}`})
}
