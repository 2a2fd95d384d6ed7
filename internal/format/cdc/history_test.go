package cdc

import (
	"cmp"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/text"
)

type mapState map[string][]byte

func (m mapState) Get(key []byte) ([]byte, error) { return m[string(key)], nil }

func (m mapState) Put(key, value []byte) error {
	m[string(key)] = slices.Clone(value)
	return nil
}

func (m mapState) Purge() error { return nil }

func (m mapState) Scan(prefix []byte, visit func(key, value []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(key, string(prefix)) && m[key] != nil {
			if err := visit([]byte(key), m[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

// finalRows applies messages by the key id, in runs of some size, and returns the rows that are left.
func finalRows(o Options, input string, sampled, size int) (rows []string, err error) {
	o.Key, o.Warn = []string{"id"}, func(error) {}
	r, parts, err := read(o, records(input), sampled, size)
	if err != nil {
		return nil, err
	}
	state, n := mapState{}, changes.Normalizer{Stream: r.Streams()[0], Stop: true}
	for _, p := range parts {
		n.Stream.Table = cmp.Or(p.Table, n.Stream.Table)
		if n.Memory, err = changes.OpenMemory(state, "m", n.Stream.Table, nil, p.Renames); err != nil {
			return nil, err
		}
		result, err := n.Normalize(p)
		if err != nil {
			return nil, err
		}
		if result.Faults != nil {
			return nil, result.Faults[0].Err
		}
	}
	err = n.Memory.Clear(1000, func(b *changelog.Batch) error {
		for i := range b.Len {
			var values []string
			for c, v := range b.Columns {
				value, opaque := v.OpaqueAt(i)
				if !opaque {
					value = string(text.AppendJSON(nil, v, i))
				}
				values = append(values, n.Stream.Table.Columns[c].Name+"="+value)
			}
			rows = append(rows, strings.Join(values, " "))
		}
		return nil
	})
	return rows, err
}

// pg returns a message of Debezium's PostgreSQL connector. fields are those after id, or "" for no schema.
func pg(op, row, fields string, lsn any) string {
	place, _ := stdjson.Marshal(lsn)
	side := map[bool]string{true: "before", false: "after"}[op == "d"]
	payload := fmt.Sprintf(`{"op":%q,%q:{%s},"source":{"connector":"postgresql","lsn":%s}}`, op, side, row, place)
	if fields == "" {
		return payload + "\n"
	}
	return `{"schema":{"fields":[{"field":"after","fields":[{"field":"id","type":"int32"},` + fields + `]}]},"payload":` + payload + "}\n"
}

func maxwell(kind, data, more string) string {
	return fmt.Sprintf(`{"table":"t","type":%q,"data":{%s}%s}`+"\n", kind, data, more)
}

func alter(clauses string) string {
	return fmt.Sprintf(`{"table":"t","type":"table-alter","isDdl":true,"sql":%q}`+"\n", "ALTER TABLE t "+clauses)
}

func canal(data, types string) string {
	return fmt.Sprintf(`{"table":"t","type":"INSERT","data":[{%s}],"mysqlType":{"id":"int",%s}}`+"\n", data, types)
}

func spelled(element func(b int64) string) string {
	var elements []string
	for _, b := range []byte(defaultPlaceholder) {
		elements = append(elements, element(int64(b)))
	}
	return "[" + strings.Join(elements, ",") + "]"
}

func inBase64(n int64) string {
	return quote(base64.StdEncoding.EncodeToString(big.NewInt(n).Bytes()))
}

func TestHistories(t *testing.T) {
	const (
		unsent  = `"` + defaultPlaceholder + `"`
		a, b    = `{"field":"a","type":"string"}`, `{"field":"b","type":"string"}`
		bits    = `{"field":"a","type":"bytes","name":"io.debezium.data.Bits","parameters":{"length":"16"}}`
		doubles = `{"field":"a","type":"array","items":{"type":"double"}}`
	)
	large := "[" + strings.Repeat("0.5,", 399) + "0.5]"
	kept := func(items, value, placeholder string) string {
		field := `{"field":"a","type":"array","items":` + items + `}`
		return pg("c", `"id":1,"a":`+value, field, 1) + pg("u", `"id":1,"a":`+placeholder, field, 2)
	}
	gains := func(field string) string {
		return pg("c", `"id":1,"a":"x"`, a, 1) + pg("d", `"id":2`, a+`,{"field":"n",`+field+`}`, 2)
	}
	canalGains := func(definition, typ string) string {
		return canal(`"id":"1","a":"x"`, `"a":"text"`) + alter("ADD "+definition) + canal(`"id":"2"`, `"a":"text","n":"`+typ+`"`)
	}
	first := pg("c", `"id":1,"a":"x"`, a, 1)
	bolt := maxwell("insert", `"id":1,"a":"x"`, "")
	for name, c := range map[string]struct {
		format                      Format
		schema, option, input, want string
	}{
		"bits":           {input: pg("c", `"id":1,"a":"AgE="`, bits, 1) + pg("c", `"id":2,"a":"AQ=="`, bits, 2), want: `id=1 a="AQI="; id=2 a="AAE="`},
		"bits as digits": {schema: "id INT, a STRING", input: pg("c", `"id":1,"a":"AgE="`, bits, 1), want: `id=1 a="0000000100000010"`},
		"bits as number": {schema: "id INT, a INT", input: pg("c", `"id":1,"a":"AgE="`, bits, 1), want: `id=1 a=258`},

		"hex":                 {schema: "id INT, a BYTES", input: pg("c", `"id":1,"a":"cafe"`, a, 1) + pg("c", `"id":2,"a":"ff"`, a, 2), want: `id=1 a="yv4="; id=2 a="/w=="`},
		"long hex":            {schema: "id INT, a BYTES", input: pg("c", `"id":1,"a":"0000000000000000"`, "", 1), want: `id=1 a="AAAAAAAAAAA="`},
		"hex or base64":       {schema: "id INT, a BYTES", input: pg("c", `"id":1,"a":"cafe"`, a, 1), want: "error: binary_encoding"},
		"said to be hex":      {schema: "id INT, a BYTES", option: "binary_encoding: hex", input: pg("c", `"id":1,"a":"cafe"`, a, 1), want: `id=1 a="yv4="`},
		"base64 beside alike": {schema: "id INT, a BYTES", input: pg("c", `"id":1,"a":"cafe"`, "", 1) + pg("c", `"id":2,"a":"/w=="`, "", 2), want: `id=1 a="cafe"; id=2 a="/w=="`},

		"unsent doubles": {input: kept(`{"type":"double"}`, "[0.5]", spelled(func(b int64) string { return fmt.Sprint(b, ".0") })), want: `id=1 a=[0.5]`},
		"unsent decimals": {want: `id=1 a=[1.50]`, input: kept(`{"type":"bytes","name":"`+connectData+`Decimal","parameters":{"scale":"2"}}`,
			`["AJY="]`, spelled(func(b int64) string { return inBase64(100 * b) }))},
		"unsent numerics": {want: `id=1 a=["1"]`, input: kept(`{"type":"struct","name":"io.debezium.data.VariableScaleDecimal"}`,
			`[{"scale":0,"value":"AQ=="}]`, spelled(func(b int64) string { return `{"scale":0,"value":` + inBase64(b) + "}" }))},
		"nearly unsent":       {input: kept(`{"type":"int32"}`, "[1]", spelled(func(int64) string { return "95" })), want: `id=1 a=[95` + strings.Repeat(",95", 27) + "]"},
		"small array to null": {input: kept(`{"type":"double"}`, "[0.5]", "null"), want: `id=1 a=null`},
		"large array to null": {input: kept(`{"type":"double"}`, large, "null"), want: "error: large_nulls"},
		"said to be kept":     {option: "large_nulls: unchanged", input: kept(`{"type":"double"}`, large, "null"), want: `id=1 a=` + large},
		"said to be cleared":  {option: "large_nulls: cleared", input: kept(`{"type":"double"}`, large, "null"), want: `id=1 a=null`},
		"a new row is no move": {want: "id=2 a=null",
			input: pg("c", `"id":1,"a":`+large, doubles, 1) + pg("d", `"id":1`, doubles, 2) + pg("c", `"id":2,"a":null`, doubles, 3)},

		"new key": {want: `id=2 a="x"`,
			input: pg("c", `"id":1,"a":"x"`, "", nil) + pg("d", `"id":1,"a":null`, "", nil) + "null\n" + pg("c", `"id":2,"a":`+unsent, "", nil)},
		"new key among others": {want: `id=2 a="x"; id=3 a="y"`,
			input: first + pg("d", `"id":1`, a, 2) + pg("c", `"id":3,"a":"y"`, a, 5) + pg("c", `"id":2,"a":`+unsent, a, 2)},
		"another row's delete": {input: first + pg("d", `"id":1`, a, 2) + pg("c", `"id":2,"a":`+unsent, a, 3), want: "error: was never seen"},

		"default":          {input: gains(`"type":"int32","optional":false,"default":7`), want: `id=1 a="x" n=7`},
		"declared default": {schema: "id INT, a STRING, n INT", input: gains(`"type":"int32","default":7`), want: `id=1 a="x" n=7`},
		"logical default":  {input: gains(`"type":"int32","name":"io.debezium.time.Date","default":1`), want: `id=1 a="x" n="1970-01-02"`},
		"no default":       {input: gains(`"type":"int32"`), want: `id=1 a="x" n=null`},
		"now()":            {input: gains(`"type":"int64","name":"io.debezium.time.MicroTimestamp","default":0`), want: "error: ADD n DEFAULT NULL"},
		"dropped default":  {input: gains(`"type":"int32","optional":false`), want: "error: ADD n DEFAULT NULL"},
		"stated default":   {option: "schema_changes: ADD n DEFAULT -5", input: gains(`"type":"int32","optional":false`), want: `id=1 a="x" n=-5`},
		"Canal's default": {format: Canal, input: canalGains("n decimal(4,2) NOT NULL DEFAULT '1.5' COMMENT 'drop a'", "decimal(4,2)"),
			want: `id=1 a="x" n=1.50; id=2 a=null n=null`},
		"MySQL's implicit default": {format: Canal, input: canalGains("(n enum('p','q') NOT NULL)", "enum('p','q')"), want: `id=1 a="x" n="p"; id=2 a=null n=null`},
		"Canal's now()":            {format: Canal, input: canalGains("n datetime DEFAULT CURRENT_TIMESTAMP", "datetime"), want: "error: older rows"},
		"Maxwell's default": {format: Maxwell, want: `id=1 a="x" n="it's"; id=2 a=null n="y"; id=3 a=null n=null`,
			input: bolt + alter("ADD n text DEFAULT 'it''s'") + maxwell("insert", `"id":2,"n":"y"`, "") + maxwell("insert", `"id":3`, "")},

		"rename or not": {input: first + pg("c", `"id":2,"b":"y"`, b, 2), want: "error: RENAME a TO b"},
		"stated rename": {option: "schema_changes: RENAME a TO b", input: first + pg("c", `"id":2,"b":"y"`, b, 2), want: `id=1 b="x"; id=2 b="y"`},
		"stated drop":   {option: "schema_changes: DROP a", input: first + pg("c", `"id":2,"b":"y"`, b, 2), want: `id=1 b=null; id=2 b="y"`},
		"rename beside an add": {want: "error: RENAME a TO b",
			input: first + pg("c", `"id":2`, b+`,{"field":"n","type":"int32"}`, 2)},
		"no rename in another place": {want: `id=1 b="y" c=null`,
			input: pg("c", `"id":1,"a":"x","b":"y"`, a+","+b, 1) + pg("d", `"id":2`, b+`,{"field":"c","type":"string"}`, 2)},
		"dropped and added again": {format: Canal, want: `id=1 a="z"; id=2 a="y"`,
			input: canal(`"id":"1","a":"x"`, `"a":"text"`) + alter("DROP a") + alter("ADD a text DEFAULT 'z'") + canal(`"id":"2","a":"y"`, `"a":"text"`)},
		"Maxwell's rename": {format: Maxwell, input: bolt + alter("CHANGE a B text") + maxwell("insert", `"id":2,"B":"y"`, ""), want: `id=1 B="x"; id=2 B="y"`},
		"Maxwell's drop and add": {format: Maxwell, want: `id=1 a=null; id=2 a="y"`,
			input: bolt + alter("DROP a, ADD a text") + maxwell("insert", `"id":2,"a":"y"`, "")},
		"stated without a schema": {format: Maxwell, option: "schema_changes: RENAME a TO b", want: `id=1 b="x"; id=2 b="y"`,
			input: bolt + maxwell("insert", `"id":2,"b":"y"`, "")},
		"declared old name": {format: Canal, schema: "id INT, a STRING", want: `id=1 a="x"; id=2 a="y"`,
			input: canal(`"id":"1","a":"x"`, `"a":"text"`) + alter("RENAME COLUMN a TO b") + canal(`"id":"2","b":"y"`, `"b":"text"`)},
		"declared new name": {format: Maxwell, schema: "id INT, b STRING", want: `id=1 b="x"; id=2 b="y"`,
			input: bolt + alter("RENAME COLUMN a TO b") + maxwell("insert", `"id":2,"b":"y"`, "")},
		"Maxwell without DDL": {format: Maxwell, input: bolt + maxwell("insert", `"id":2,"b":"y"`, ""), want: `id=1 a="x" b=null; id=2 a=null b="y"`},

		"omitted new null": {format: Maxwell, input: bolt + maxwell("update", `"id":1`, `,"old":{"a":"x"}`), want: `id=1 a=null`},
		"omitted old null": {format: Maxwell, want: `id=1 a="x" b="y"; id=2 a="w" b=null`,
			input: maxwell("insert", `"id":1,"a":"x","b":"y"`, "") + maxwell("update", `"id":2,"a":"w"`, `,"old":{"a":"v"}`)},
		"minimal image": {format: Maxwell, want: `id=1 a="w" b="y"`,
			input: maxwell("insert", `"id":1,"a":"x","b":"y"`, "") + maxwell("update", `"id":1,"a":"w"`, "")},
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{Format: cmp.Or(c.format, Debezium)}
			key, value, _ := strings.Cut(c.option, ": ")
			if err := o.Set(abi.Map{}.With(key, value)); err != nil {
				t.Fatal(err)
			}
			samples := []int{1000, 1}
			if c.schema != "" {
				o.Schema, samples = table(t, c.schema), samples[:1]
			}
			for _, sampled := range samples {
				for _, size := range []int{1, 1000} {
					rows, err := finalRows(o, c.input, sampled, size)
					cause, fails := strings.CutPrefix(c.want, "error: ")
					if got := strings.Join(rows, "; "); fails && !strings.Contains(fmt.Sprint(err), cause) || !fails && got != c.want {
						t.Fatalf("sample of %d, runs of %d: got %.300s, %v; want %.300s", sampled, size, got, err, c.want)
					}
				}
			}
		})
	}
}

// The capture is of Debezium 3.7 on PostgreSQL. It has a change of key, unchanged large values and an added column.
func TestRealCapture(t *testing.T) {
	input, err := os.ReadFile("testdata/typed.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	o := Options{Format: Debezium, Name: catalog.ID{Name: "typed"}}
	if _, err := finalRows(o, string(input), 1000, 1000); !strings.Contains(fmt.Sprint(err), `column "big_floats"`) {
		t.Errorf("the null for an unchanged array gave %v", err)
	}
	o.largeNulls = "unchanged"
	rows, err := finalRows(o, string(input), 1000, 1)
	if err != nil || len(rows) != 5 {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for i, wanted := range [][]string{
		{"id=2 ", "day=infinity", "at=infinity", "at_ms=infinity", "zoned=infinity", "added=7"},
		{"id=3 ", `flags="gQM=" flag=true bits="AAU=" price=12.34 whole=12345678901234567890 free="3.14159"`, "added=8"},
		{"id=5 ", `flags="AAE="`, "day=-infinity", "at=-infinity", "at_ms=-infinity", "zoned=-infinity", `ratio="NaN"`, "added=7"},
		{"id=6 ", "added=7"},
		{"id=10 ", "price=56.78", `big_text="` + strings.Repeat("0123456789", 300), "big_floats=[1.5,", ",400.5]", "added=7"},
	} {
		for _, want := range wanted {
			if !strings.Contains(rows[i], want) {
				t.Errorf("%.600s lacks %.100s", rows[i], want)
			}
		}
	}
}
