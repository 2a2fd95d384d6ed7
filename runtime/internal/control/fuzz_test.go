package control

import (
	"bytes"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
	"go.yaml.in/yaml/v3"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/runtime/internal/message"
)

var seeds = []string{
	`{name: a, version: v1, help: "b\e", types: [POINT], transforms: [a, b], capabilities: [clock], options: [
		{name: o, type: list, default: [x], choices: [x, y], aliases: [p], help: h},
		{name: m, type: map, default: {k: 1.5}, secret: true}, {name: r, type: int, required: true}]}`,
	`{error: "no"}`,
	`{drop_table: true}`,
	`{table: {columns: [{name: id, from: 0}, {name: t, from: 2, type: "ARRAY<POINT>"}]}, reads: [1, 1], metadata: [event_time], drops: true}`,
	`{table: {id: {database: d, name: u}, comment: c, options: {k: v}, partition_keys: [b], primary_key: {name: k, columns: [a]},
		constraints: [{name: i, kind: INDEX_KEY, columns: [a, b], descending: [true, false]}], columns: [
		{name: a, type: {kind: DECIMAL, precision: 9, scale: 2, alias: MONEY}, not_null: true, default: "1", source_type: numeric},
		{name: b, type: {kind: MAP, fields: [{name: key, type: "VARCHAR(3)"}, {name: value, type: {kind: TIME, precision: 3}}]}, length: 3},
		{name: c, type: "ROW(x TIMESTAMP(9) WITH TIME ZONE, y {z: INT[]})", comment: c, options: {k: v}}]},
		multiplies: true, kinds: true, changelog: append, capabilities: [random], types: [POINT], warnings: [w],
		side_tables: [{id: {name: s}, columns: [{name: a, type: INT}], primary_key: {columns: [a]}}]}`,
}

func packed(tb testing.TB, text string) []byte {
	var tree map[string]any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		tb.Fatal(err)
	}
	var b bytes.Buffer
	if err := msgpack.NewEncoder(&b).SetSortMapKeys(true).Encode(tree); err != nil {
		tb.Fatal(err)
	}
	return b.Bytes()
}

func request(tb testing.TB, schema string) *abi.TableRequest {
	types := catalog.Aliases{"POINT": catalog.StructOf(catalog.Field{Name: "x", Type: catalog.TypeOf(catalog.Double)})}
	table, err := types.ParseSchema(schema)
	if err != nil {
		tb.Fatal(err)
	}
	table.ID = catalog.DefaultID("t")
	return &abi.TableRequest{Table: table, Types: types, Mode: abi.Upsert}
}

// FuzzMessage reads any bytes as a description and as a table reply, and holds
// what is accepted to the rules of docs/abi.md.
func FuzzMessage(f *testing.F) {
	for _, seed := range seeds {
		f.Add(packed(f, seed))
	}
	const schema = "id BIGINT, name STRING, track ARRAY<POINT>, PRIMARY KEY (id)"
	q, untouched := request(f, schema), request(f, schema)
	f.Fuzz(func(t *testing.T, b []byte) {
		tree, err := message.Decode(b)
		if err != nil {
			return
		}
		if again, err := message.Encode(tree); err != nil {
			t.Fatalf("it was decoded, but cannot be encoded: %v", err)
		} else if _, err := message.Decode(again); err != nil {
			t.Fatalf("it was encoded, but cannot be decoded: %v", err)
		}
		if d, err := Description(tree); err == nil {
			wantPrintable(t, d.Tree())
			_, _ = abi.CheckOptions(d.Options, abi.Map{{Key: "o", Value: "x"}}, func(error) {})
		}
		if p, err := abi.ReadTableReply(tree, q.Types); err == nil {
			if plan, err := Table(q, p); err == nil && !p.DropTable {
				auditPlan(t, q, p, plan)
			}
		}
		if !reflect.DeepEqual(q, untouched) {
			t.Fatal("the reply changed the request")
		}
	})
}

func wantPrintable(t *testing.T, tree abi.Map) {
	eachString(tree, func(s string) {
		if strings.ContainsAny(s, "\a\b\x1b\x7f\u009b\u202e\u2028") {
			t.Fatalf("%q was accepted", s)
		}
	})
}

func auditPlan(t *testing.T, q *abi.TableRequest, p *abi.TableReply, plan Plan) {
	if !plan.Mode.Valid() || plan.Mode != q.Mode && !p.Kinds || len(plan.Inputs) != len(p.Reads)+len(p.Metadata) {
		t.Fatalf("got %+v from %+v", plan, p)
	}
	for i, c := range plan.Table.Columns {
		if from := plan.Lineage[i]; from != catalog.Computed && c.Type.String() != q.Table.Columns[from].Type.String() {
			t.Fatalf("untouched column %d became %s", from, c.Type)
		}
	}
	for _, table := range append([]*catalog.Table{plan.Table}, p.SideTables...) {
		auditTable(t, table)
	}
}

func auditTable(t *testing.T, table *catalog.Table) {
	names := slices.Compact(slices.Sorted(slices.Values(table.Names())))
	if table.ID.Name == "" || len(names) == 0 || len(names) != len(table.Columns) || names[0] == "" {
		t.Fatalf("table %q has the columns %q", table.ID, table.Names())
	}
	keys := slices.Concat(table.PrimaryKey.Columns, table.PartitionKeys)
	for _, c := range table.Constraints {
		keys = append(keys, c.Columns...)
	}
	for n, name := range keys {
		if i := table.Index(name); i < 0 || n < len(table.PrimaryKey.Columns) && !table.Columns[i].NotNull {
			t.Fatalf("key column %q is missing or nullable", name)
		}
	}
	for _, c := range table.Columns {
		if again, err := catalog.Aliases(nil).ParseType(c.Type.Expanded()); err != nil || !again.Equal(c.Type) {
			t.Fatalf("%+v is printed as %s, which is read as %s, %v", c.Type, c.Type.Expanded(), again, err)
		}
		v := abi.NewVector(c.Type, 1)
		if v.AppendNull(); v.Take([]int32{0, 0}).Value(1) != nil {
			t.Fatalf("a %s cannot hold NULL", c.Type)
		}
	}
	// The table is the next transform's input.
	next := (&abi.TableRequest{Table: table}).Tree()
	wantPrintable(t, next)
	if q, err := abi.ReadTableRequest(next); err != nil || q.Table.Validate() != nil {
		t.Fatalf("the next guest cannot read %+v: %v", table, err)
	}
}
