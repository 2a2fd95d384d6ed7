package fake

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// tree turns decoded JSON into an option tree.
func tree(v any) any {
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = tree(v[i])
		}
	case map[string]any:
		m := abi.Map{}
		for _, k := range slices.Sorted(maps.Keys(v)) {
			m = append(m, abi.Entry{Key: k, Value: tree(v[k])})
		}
		return m
	}
	return v
}

// read opens the source with options written as JSON members, and returns a
// line for each stream and then for each row.
func read(t *testing.T, members string, setup pipeline.Setup) (streams, rows []string, err error) {
	t.Helper()
	var given any
	if err := json.Unmarshal([]byte("{"+members+"}"), &given); err != nil {
		t.Fatal(err)
	}
	if setup.Options, err = abi.CheckOptions(Source.Options, tree(given).(abi.Map), nil); err != nil {
		return nil, nil, err
	}
	s, err := Source.Open(t.Context(), &setup)
	if err != nil {
		return nil, nil, err
	}
	for _, stream := range s.Streams() {
		streams = append(streams, fmt.Sprint(stream.Table.ID, " ", stream.Mode))
	}
	err = s.Read(t.Context(), func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, p := range parts {
			for i := range p.Batch.Len {
				row := text.AppendRowJSON(nil, s.Streams()[p.Stream].Table, p.Batch.Columns, i)
				rows = append(rows, p.Batch.Kind(i).String()+string(row))
			}
		}
		return err
	})
	return streams, rows, err
}

func mustRead(t *testing.T, members string, batchRows int) []string {
	t.Helper()
	_, rows, err := read(t, members, pipeline.Setup{BatchRows: batchRows})
	if err != nil {
		t.Fatalf("%s: %v", members, err)
	}
	return rows
}

func TestRandomRowsRepeat(t *testing.T) {
	const options = `"row.num": 50, "schema": "b BOOLEAN, i TINYINT, l BIGINT, f FLOAT, d DOUBLE, n DECIMAL(5,2), s STRING, y BYTES, ` +
		`day DATE, t TIME, ts TIMESTAMP(9), z TIMESTAMP_LTZ, m MAP<STRING,ARRAY<STRUCT<a INT>>>"`
	want := mustRead(t, options, 50)
	if all := strings.Join(want, ""); len(want) != 50 || strings.Contains(all, "null") || strings.Contains(all, "Infinity") {
		t.Errorf("got %d rows: %s", len(want), all)
	}
	if !slices.Equal(mustRead(t, options, 7), want) {
		t.Error("the rows depend on the batch size")
	}
	if mustRead(t, options+`, "seed": 1`, 50)[0] == want[0] {
		t.Error("the seed changes nothing")
	}
}

func TestValueOptions(t *testing.T) {
	for options, want := range map[string]string{
		`"schema": "v INT", "int.min": -1, "int.max": 1`:                                           `-1 0 1`,
		`"schema": "v DOUBLE", "double.min": 2, "double.max": 2`:                                   `2.0`,
		`"schema": "v STRING", "string.length": 0`:                                                 `""`,
		`"schema": "v DATE", "date.template": "2024-02-29"`:                                        `"2024-02-29"`,
		`"schema": "v ARRAY<INT>", "array.size": 2, "int.template": [7], "int.fake.mode": "range"`: `[7,7]`,
		`"schema": "v MAP<STRING,INT>", "string.template": ["a", "b", "a"], "int.max": 0`:          `{"a":0,"b":0} {"b":0,"a":0}`,
	} {
		rows := mustRead(t, `"row.num": 200, `+options, 64)
		for i, row := range rows {
			rows[i] = row[len(`+I{"v":`) : len(row)-1]
		}
		if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(rows))), " "); got != want {
			t.Errorf("%s: got %s, want %s", options, got, want)
		}
	}
}

func TestKeysDoNotCollide(t *testing.T) {
	for options, keys := range map[string][]string{
		`"row.num": 128, "schema": "a TINYINT PRIMARY KEY"`:                                              {"a"},
		`"row.num": 2704, "string.length": 2, "schema": "a STRING UNIQUE, b FLOAT PRIMARY KEY"`:          {"a", "b"},
		`"row.num": 20, "float.min": 1, "float.max": 1.00001, "schema": "a FLOAT PRIMARY KEY"`:           {"a"},
		`"row.num": 99, "bigint.min": "-9223372036854775808", "schema": "a BIGINT PRIMARY KEY"`:          {"a"},
		`"row.num": 128, "schema": "a STRUCT<x ARRAY<TINYINT>> PRIMARY KEY", "array.size": 1`:            {"a"},
		`"row.num": 256, "schema": "a BOOLEAN, b TINYINT, c BOOLEAN, PRIMARY KEY (a, b), UNIQUE (b, c)"`: {"ab", "bc"},
	} {
		seen := map[string]bool{}
		for _, line := range mustRead(t, options, 100) {
			var row map[string]json.RawMessage
			if err := json.Unmarshal([]byte(line[2:]), &row); err != nil {
				t.Fatal(err)
			}
			for _, key := range keys {
				value := key
				for _, column := range key {
					value += " " + string(row[string(column)])
				}
				if seen[value] {
					t.Fatalf("%s: key %s repeats", options, value)
				}
				seen[value] = true
			}
		}
	}
}

func TestListedRows(t *testing.T) {
	got := mustRead(t, `"row.num": 9, "schema": "id INT, s STRING, r STRUCT<d DATE>", "rows": [
		{"kind": "insert", "fields": ["1", {"k": [1, null, "x"]}, ["2024/02/29"]]}, [2, 3, null], {"kind": "-D", "fields": {"id": 2}}]`, 2)
	want := []string{`+I{"id":1,"s":"{\"k\":[1,null,\"x\"]}","r":{"d":"2024-02-29"}}`, `+I{"id":2,"s":"3","r":null}`, `-D{"id":2,"s":null,"r":null}`}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestModes(t *testing.T) {
	for _, c := range [][4]string{ // key, kinds, the changelog option, the mode
		{"", "", "null", "append"}, {"", "+I +I", "null", "append"}, {"", "+I -U +U -D", "null", "retract"},
		{"PRIMARY KEY", "+I -D", "null", "retract"}, {"PRIMARY KEY", "+I +U", "null", "upsert"}, {"", "+I +U", "null", "raw"},
		{"PRIMARY KEY", "-U +U +U", "null", "raw"}, {"PRIMARY KEY", "+I -U", "null", "raw"}, {"PRIMARY KEY", "+I", `"UPSERT"`, "upsert"},
	} {
		var rows []string
		for kind := range strings.FieldsSeq(c[1]) {
			rows = append(rows, fmt.Sprintf(`{"kind": %q, "fields": [1]}`, kind))
		}
		streams, _, err := read(t, fmt.Sprintf(`"schema": "id INT %s", "changelog": %s, "rows": [%s]`, c[0], c[2], strings.Join(rows, ",")), pipeline.Setup{})
		if err != nil || streams[0] != "default.default.default "+c[3] {
			t.Errorf("%q: got %v, %v", c, streams, err)
		}
	}
}

func TestSeveralTables(t *testing.T) {
	streams, rows, err := read(t, `"int.template": [7], "tables_configs": [
		{"row.num": 1, "schema": {"table": "db.a", "fields": {"x": "int"}}}, {"schema": "y INT", "int.template": [8]}]`,
		pipeline.Setup{Parallelism: 2, Output: "out"})
	if err != nil || !slices.Equal(streams, []string{"db.a append", "default.default.out append"}) ||
		strings.Join(rows, "") != strings.Repeat(`+I{"x":7}`, 2)+strings.Repeat(`+I{"y":8}`, 10) {
		t.Errorf("got %q, %q, %v", streams, rows, err)
	}
}

func TestErrors(t *testing.T) {
	for options, want := range map[string]string{
		``: `"schema" is required`,
		`"schema": "a INT", "rows": [[1], ["x"]]`:                                            `row 2: column "a"`,
		`"schema": "a INT NOT NULL", "rows": [[null]]`:                                       `row 1: column "a" is NOT NULL`,
		`"schema": "a INT, b INT", "rows": [[1]]`:                                            `row 1: column "b" has no value`,
		`"schema": "a INT", "rows": [[1, 2]]`:                                                `row 1: fields lists 2 values`,
		`"schema": "a INT", "rows": [{"fields": {"b": 1}}]`:                                  `row 1: unknown column "b"`,
		`"schema": "a INT", "rows": [{"kind": "UPSERT", "fields": [1]}]`:                     `row 1: kind "UPSERT"`,
		`"schema": "a INT", "changelog": "retract", "rows": [{"kind": "+U", "fields": [1]}]`: `row 1: this UPDATE_AFTER lacks`,
		`"schema": "a INT", "changelog": "upsert"`:                                           `needs a primary key`,
		`"schema": "a INT", "row.num": -1`:                                                   `"row.num" must be from 0`,
		`"schema": "a TINYINT", "tinyint.max": 200`:                                          `from -128 to 127`,
		`"schema": "a FLOAT", "float.min": "NaN"`:                                            `must be in order`,
		`"schema": "a INT", "int.template": []`:                                              `"int.template": the list is empty`,
		`"schema": "a BOOLEAN PRIMARY KEY"`:                                                  `room for 2 distinct rows, not 5`,
		`"schema": "a ARRAY<ARRAY<ARRAY<INT>>>", "array.size": 9999999`:                      `more than 64 MiB`,
		`"tables_configs": [{"schema": "a INT"}, {"schema": "b INT"}]`:                       `item 2: table default.default.default is listed twice`,
	} {
		if _, _, err := read(t, options, pipeline.Setup{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", options, err, want)
		}
	}
}
