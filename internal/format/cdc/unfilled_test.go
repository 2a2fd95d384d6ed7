package cdc

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

func TestDefaultAfterTheSample(t *testing.T) {
	const a = `{"field":"a","type":"string"}`
	first, bolt := pg("c", `"id":1,"a":"x"`, a, 1), maxwell("insert", `"id":1,"a":"x"`, "")
	gains := func(more string) string {
		return first + pg("c", `"id":2,"a":"y","n":3`, a+`,{"field":"n","type":"int32"`+more+`}`, 2)
	}
	for name, c := range map[string]struct {
		format        Format
		input, stated string
		stops         bool
	}{
		"envelope":       {format: Debezium, input: gains(`,"default":7`), stops: true},
		"no default":     {format: Debezium, input: gains("")},
		"NULLs accepted": {format: Debezium, input: gains(`,"default":7`), stated: "ADD n DEFAULT NULL"},
		"DDL":            {format: Maxwell, input: bolt + alter("ADD n int DEFAULT 7"), stops: true},
		"nullable DDL":   {format: Maxwell, input: bolt + alter("ADD n int")},
	} {
		columns := table(t, "id INT, a STRING, n INT")
		for _, o := range []Options{{Format: c.format, Schema: columns}, {Format: c.format, Target: columns}} {
			if err := o.Set(abi.Map{}.With("schema_changes", c.stated)); err != nil {
				t.Fatal(err)
			}
			_, err := finalRows(o, c.input, 1, 1)
			if c.stops && !strings.Contains(fmt.Sprint(err), "have NULL there") || !c.stops && err != nil {
				t.Errorf("%s, declared %t: %v", name, o.Schema != nil, err)
			}
		}
	}
}

func TestDroppedTable(t *testing.T) {
	const drop = `{"table":"t","type":"table-drop","sql":"DROP TABLE t"}` + "\n"
	const create = `{"table":"t","type":"table-create","sql":"CREATE TABLE t (id int)"}` + "\n"
	row, ifAbsent := maxwell("insert", `"id":1`, ""), strings.Replace(create, "TABLE", "TABLE IF NOT EXISTS", 1)
	o := Options{Format: Maxwell, Key: []string{"id"}, Schema: table(t, "id INT"), Warn: func(error) {}}
	truncates := func(p changelog.Part) bool { return p.Truncate }
	for input, want := range map[string]bool{row + drop: false, row + drop + create: true, create + row: false, row + ifAbsent: false} {
		_, parts, err := read(o, records(input), 10, 10)
		if err != nil || slices.ContainsFunc(parts, truncates) != want {
			t.Errorf("%s: want a truncate: %t; %v", input, want, err)
		}
	}

	if err := o.Set(abi.Map{}.With("table_pattern", "t|u")); err != nil {
		t.Fatal(err)
	}
	_, parts, err := read(o, records(row+strings.Replace(row, `"t"`, `"u"`, 1)+drop+create), 10, 10)
	if err != nil || slices.ContainsFunc(parts, truncates) || len(parts[len(parts)-1].Rejects) != 1 {
		t.Errorf("one shard that is made anew is no bad record: %v", err)
	}
}
