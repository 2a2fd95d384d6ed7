package replace

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func literal(pattern, replacement string) options {
	return options{"replace_field": "s", "pattern": pattern, "replacement": replacement}
}

func regex(pattern, replacement string, first any) options {
	o := literal(pattern, replacement)
	o["is_regex"], o["replace_first"] = true, first
	return o
}

func TestReplace(t *testing.T) {
	const schema, head = "s STRING", "append | s STRING | "
	trial.Run(t, Transform, []trial.Case{
		{Name: "literal", Schema: schema, Options: literal(".", "$1"), Rows: [][]any{{"a.b."}, {nil}, {""}}, Output: head + "+I 'a$1b$1' | +I <nil> | +I ''"},
		{Name: "empty literal", Schema: schema, Options: literal("", "-"), Rows: [][]any{{"é😀"}}, Output: head + "+I '-é-😀-'"},
		{Name: "empty match after a match", Schema: schema, Options: regex("a*", "X", false), Rows: [][]any{{"baac"}}, Output: head + "+I 'XbXXcX'"},
		{Name: "first only", Schema: schema, Options: regex(`(?<= )(\d+)`, `\$$1x`, true), Rows: [][]any{{"1 2 3"}}, Output: head + "+I '1 $2x 3'"},
		{Name: "attributes stay, but not length or keys", Schema: "s VARCHAR(3) DEFAULT 'd' PRIMARY KEY UNIQUE, n INT UNIQUE", Options: literal("a", "b"),
			Output: "append | s STRING NOT NULL DEFAULT d, n INT, UNIQUE_KEY [n]"},
		{Name: "not a string", Schema: "s INT", Options: literal("1", "2"), Error: "needs STRING"},
		{Name: "unknown column", Schema: "t STRING", Options: literal("1", "2"), Error: `"s"`},
		{Name: "bad pattern", Schema: schema, Options: regex("(", "", true), Error: "pattern is not a valid"},
		{Name: "unknown group", Schema: schema, Options: regex("a", "$1", true), Error: "no group 1"},
		{Name: "no replace_first", Schema: schema, Options: regex("a", "", nil), Error: "replace_first"},
	})
}
