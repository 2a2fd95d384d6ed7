package parquet

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/testenv"
)

// integers writes a file whose columns all have the same 64-bit values, and entries as names and values in turn.
func integers(t *testing.T, columns schema.FieldList, values []int64, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, must(schema.NewGroupNode("schema", pq.Repetitions.Required, columns, -1)))
	group := must(w.AppendRowGroupChecked())
	for range columns {
		switch c := must(group.NextColumn()).(type) {
		case *file.Int64ColumnChunkWriter:
			must(c.WriteBatch(values, nil, nil))
		case *file.Int32ColumnChunkWriter:
			for _, value := range values {
				must(c.WriteBatch([]int32{int32(value)}, nil, nil))
			}
		}
	}
	for i := 0; i < len(entries); i += 2 {
		must(0, w.AppendKeyValueMetadata(entries[i], entries[i+1]))
	}
	must(0, w.Close())
	return out.Bytes()
}

func leaf(name string, logical schema.LogicalType, physical pq.Type) schema.Node {
	return must(schema.NewPrimitiveNodeLogical(name, pq.Repetitions.Required, logical, physical, -1, -1))
}

func TestDurationsKeepTheirUnit(t *testing.T) {
	var fields []arrow.Field
	var columns schema.FieldList
	for _, unit := range []arrow.TimeUnit{arrow.Second, arrow.Millisecond, arrow.Nanosecond} {
		fields = append(fields, arrow.Field{Name: unit.String(), Type: &arrow.DurationType{Unit: unit}})
		columns = append(columns, leaf(unit.String(), nil, pq.Types.Int64))
	}
	var message bytes.Buffer
	must(0, ipc.NewWriter(&message, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	data := integers(t, columns, []int64{5, -1000}, "ARROW:schema", base64.StdEncoding.EncodeToString(message.Bytes()))
	sameLines(t, readLines(t, data, nil, 10), []string{
		`{"s":"PT5S","ms":"PT0.005S","ns":"PT0.000000005S"}`, `{"s":"-PT1000S","ms":"-PT1S","ns":"-PT0.000001S"}`})
	sameLines(t, readLines(t, data, table("ms BIGINT"), 10), []string{`{"ms":5}`, `{"ms":-1000}`})
}

func TestLegacyCalendar(t *testing.T) {
	day := func(s string) int64 { return must(time.Parse(time.DateOnly, s)).Unix() / 86400 }
	stored := []int64{day("0001-01-01") - 2, day("1582-10-14"), day("1582-10-15"), day("1000-03-06"), 0}
	dates := schema.FieldList{leaf("d", schema.DateLogicalType{}, pq.Types.Int32)}
	rebased := []string{`{"d":"0001-01-01"}`, `{"d":"1582-10-04"}`, `{"d":"1582-10-15"}`, `{"d":"1000-03-01"}`, `{"d":"1970-01-01"}`}
	for _, marks := range [][]string{{"org.apache.spark.version", "2.4.8"}, {"org.apache.spark.legacyDateTime", ""}} {
		sameLines(t, readLines(t, integers(t, dates, stored, marks...), nil, 10), rebased)
	}
	sameLines(t, readLines(t, integers(t, dates, stored[1:2], "org.apache.spark.version", "3.5.1"), nil, 10), []string{`{"d":"1582-10-14"}`})

	times := schema.FieldList{leaf("t", schema.NewTimestampLogicalType(true, schema.TimeUnitMillis), pq.Types.Int64)}
	noon := []int64{stored[0]*86400_000 + 43200_000}
	inZone := func(zone string) string {
		return readLines(t, integers(t, times, noon, "org.apache.spark.legacyDateTime", "", "org.apache.spark.timeZone", zone), nil, 10)[0]
	}
	if got := inZone("UTC"); got != `{"t":"0001-01-01T12:00:00Z"}` {
		t.Errorf("in UTC: got %s", got)
	}
	if got := inZone("Europe/Oslo"); !strings.Contains(got, "legacy calendar") {
		t.Errorf("in Oslo: got %s", got)
	}
}

func TestColumnsWithNoNameOfTheirOwn(t *testing.T) {
	columns := schema.FieldList{leaf("", nil, pq.Types.Int64), leaf("a", nil, pq.Types.Int64), leaf("a", nil, pq.Types.Int64)}
	sameLines(t, readLines(t, integers(t, columns, []int64{7}), nil, 10), []string{`{"column_1":7,"a":7,"a_3":7}`})
}

func TestInfiniteAndFarTimes(t *testing.T) {
	dir := t.TempDir()
	duckdb(t, dir, "COPY (SELECT v::DATE d, v::TIMESTAMP t FROM (VALUES ('infinity'), ('1970-01-01'), ('-infinity')) x(v)) TO 'in.parquet'")
	data := must(os.ReadFile(filepath.Join(dir, "in.parquet")))
	sameLines(t, readLines(t, data, table("d TIMESTAMP, t STRING"), 10), []string{
		`{"d":"infinity","t":"infinity"}`, `{"d":"1970-01-01T00:00:00","t":"1970-01-01T00:00:00"}`, `{"d":"-infinity","t":"-infinity"}`})
	tab, parts, err := readParts(data, nil, 10)
	must(0, err)
	b := parts[0].Batch
	b.Columns[0].AppendOpaque("0044-03-15 BC")
	b.Columns[1].AppendOpaque("10000-02-29 01:02:03.5")
	save(t, dir, "out.parquet", encode(t, tab, "", &changelog.Batch{Len: 4, Columns: b.Columns}, 3))
	sameLines(t, strings.Split(duckdb(t, dir, "FROM 'out.parquet'"), "\n"), []string{
		"infinity|infinity", "1970-01-01|1970-01-01 00:00:00", "-infinity|-infinity", "0044-03-15 (BC)|10000-02-29 01:02:03.5"})
}

// pyarrow wrote both files: checksums with write_page_checksum, and fixed-delta with the column_encoding DELTA_BYTE_ARRAY.
func TestFilesOfPyArrow(t *testing.T) {
	sameLines(t, readLines(t, must(os.ReadFile("testdata/fixed-delta.parquet")), nil, 10),
		[]string{`{"code":"YWJjZA=="}`, `{"code":"YWJjZQ=="}`, `{"code":null}`, `{"code":"enp6eg=="}`})
	data := must(os.ReadFile("testdata/checksums.parquet"))
	want := []string{`{"plain":"one","coded":"two"}`, `{"plain":"three","coded":"two"}`}
	sameLines(t, readLines(t, data, nil, 10), want)
	for _, word := range []string{"one", "two", "three"} { // in a first page, a dictionary, and a later page
		_, _, err := readParts(bytes.Replace(data, []byte(word), []byte(strings.ToUpper(word)), 1), nil, 10)
		if !strings.Contains(fmt.Sprint(err), "checksum") {
			t.Errorf("with %s damaged, the error is %v", word, err)
		}
	}
}

func TestFilesOfTheParquetProject(t *testing.T) {
	read := func(name string) []string {
		return readLines(t, must(os.ReadFile(testenv.Shared(t, "data/parquet/"+name+".parquet"))), nil, 10)
	}
	sameLines(t, read("datapage_v2_empty_datapage.snappy"), []string{`{"value":null}`})
	if got := read("unknown-logical-type")[0]; !strings.Contains(got, base64.StdEncoding.EncodeToString([]byte("unknown string 1"))) {
		t.Errorf("got %s", got)
	}
}
