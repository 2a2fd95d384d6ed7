package jsonpath

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

func pull(path, destType, policy string) map[string]any {
	return map[string]any{"columns": []any{map[string]any{
		"src_field": "s", "path": path, "dest_field": "s", "dest_type": destType, "column_error_handle_way": policy}}}
}

func TestConversions(t *testing.T) {
	long := strings.Repeat("0", 50)
	for _, c := range [][3]string{ // the type, the document, and the value as JSON, or "" for an error
		{"string", "1.50", `"1.50"`}, {"string", "{a: [1, x]}", `"{\"a\":[1,\"x\"]}"`}, {"string", `"\ud800"`, ""}, {"string", "", ""},
		{"bigint", "9007199254740993.9", "9007199254740993"}, {"int", "-0.9", "0"}, {"int", "12.5e1", "125"}, {"int", "1e-999999", "0"},
		{"int", `"42"`, "42"}, {"int", "2147483648", ""}, {"bigint", "1e999999", ""}, {"int", "abc", ""}, {"int", "[1]", ""},
		{"decimal(4,2)", "-1.005", "-1.01"}, {"decimal(4,2)", `"7"`, "7.00"}, {"decimal(4,2)", "99.995", ""},
		{"decimal(4,2)", "-1.005" + long + "1", "-1.01"}, {"decimal(4,0)", "1.4" + long + "1", "1"}, {"decimal(4,2)", "1.1" + long + "1x", ""},
		{"boolean", `"TRUE"`, "true"}, {"boolean", "1", "true"}, {"boolean", "maybe", ""},
		{"float", "3.14", "3.14"}, {"bytes", `"aGk="`, `"aGk="`},
		{"date", `"2024/02/29"`, `"2024-02-29"`}, {"date", `"2024.02.29"`, `"2024-02-29"`}, {"date", "20240229", `"2024-02-29"`}, {"date", `"2023-02-29"`, ""},
		{"timestamp", `"2024.02.29 10:00:05.25"`, `"2024-02-29T10:00:05.25"`}, {"timestamp", `"20240229100005"`, `"2024-02-29T10:00:05"`},
		{"timestamp", `"20240229 10:00:05"`, `"2024-02-29T10:00:05"`}, {"timestamp", `"2024/02/29T10:00:05"`, `"2024-02-29T10:00:05"`},
		{"map<int,array<int>>", "{1: [2.5, null]}", `{"1":[2,null]}`}, {"map<int,int>", "{1: 1, 01: 2}", ""}, {"array<int>", "[1, x]", ""},
		{"struct<a int, b string>", "{c: 1, a: 2}", `{"a":2,"b":null}`}, {"struct<a int, b string>", "[1, 2]", `{"a":1,"b":"2"}`},
	} {
		result, err := Transform.Try(guest.Trial{Schema: "s STRING", Options: trial.Options(pull("$", c[0], "FAIL")), Rows: [][]any{{c[1]}}})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if len(result.Rows) == 1 {
			v := abi.NewVector(result.Table.Columns[0].Type, 1)
			if err := v.AppendValue(result.Rows[0][0]); err != nil {
				t.Fatal(err)
			}
			got = string(text.AppendJSON(nil, v, 0))
		}
		if got != c[2] {
			t.Errorf("%s as %s: got %s %v, want %s", c[1], c[0], got, result.Errors, c[2])
		}
	}
}

func TestSourcesAndPolicies(t *testing.T) {
	mixed := [][]any{{"[1, x]"}, {""}, {nil}, {"[2]"}}
	const row = "s STRUCT<a INT, b STRUCT<c MAP<INT,STRING>>>"
	rows := [][]any{{[]any{1, []any{[]abi.Pair{{Key: 7, Value: "x"}}}}}}
	trial.Run(t, Transform, []trial.Case{
		{Name: "a half-built value is forgotten", Schema: "s STRING", Options: pull("$", "array<int>", "SKIP"), Rows: mixed,
			Output: "append | s ARRAY<INT> | +I <nil> | +I <nil> | +I <nil> | +I [2]"},
		{Name: "skip the row", Schema: "s STRING", Options: pull("$", "array<int>", "SKIP_ROW"), Rows: mixed, Output: "append | s ARRAY<INT> | +I <nil> | +I [2]"},
		{Name: "a struct is an array", Schema: row, Options: pull("$", "string", "FAIL"), Rows: rows, Output: `append | s STRING | +I '[1,{"c":{"7":"x"}}]'`},
		{Name: "by name or position", Schema: row, Options: pull("$.b[0].7", "string", "FAIL"), Rows: rows, Output: "append | s STRING | +I 'x'"},
		{Name: "bytes", Schema: "s BYTES", Options: pull("a", "int", "FAIL"), Rows: [][]any{{[]byte("{a:1}")}}, Output: "append | s INT | +I 1"},
		{Name: "wrong source", Schema: "s INT", Options: pull("$", "int", "FAIL"), Error: "src_field must be"},
		{Name: "bad path", Schema: "s STRING", Options: pull("$[", "int", "FAIL"), Error: "at character 3"},
		{Name: "bad type", Schema: "s STRING", Options: pull("$", "nope", "FAIL"), Error: "dest_type"},
	})
}
