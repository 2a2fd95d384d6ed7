package split

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func by(separator, outputs string) options {
	return options{"split_field": "s", "separator": separator, "output_fields": outputs}
}

func TestSplit(t *testing.T) {
	const schema, head = "s STRING", "append | s STRING, a STRING, b STRING | "
	trial.Run(t, Transform, []trial.Case{
		{Name: "the last holds the remainder", Schema: schema, Options: by(",", "a, b"), Rows: [][]any{{"p,q,r"}, {"p"}, {","}},
			Output: head + "+I 'p,q,r' 'p' 'q,r' | +I 'p' 'p' <nil> | +I ',' '' ''"},
		{Name: "null and empty", Schema: schema, Options: by(",", "a, b"), Rows: [][]any{{nil}, {""}}, Output: head + "+I <nil> <nil> <nil> | +I '' '' <nil>"},
		{Name: "zero-width match", Schema: schema, Options: by(`(?=\p{Lu})`, "a, b"), Rows: [][]any{{"ZoëÅs"}}, Output: head + "+I 'ZoëÅs' 'Zoë' 'Ås'"},
		{Name: "a number is split as Java's text", Schema: "s DOUBLE", Options: by(`\.`, "s, b"), Rows: [][]any{{1e7}, {nil}},
			Output: "append | s STRING, b STRING | +I '1' '0E7' | +I <nil> <nil>"},
		{Name: "an overwritten column loses its attributes", Schema: "s VARCHAR(5) PRIMARY KEY", Options: by(" ", "b, s"), Rows: [][]any{{"x y"}},
			Output: "append | s STRING, b STRING | +I 'y' 'x'"},
		{Name: "unknown column", Schema: "t STRING", Options: by(",", "a"), Error: `"s"`},
		{Name: "bad separator", Schema: schema, Options: by("*", "a"), Error: `write \*`},
		{Name: "a name twice", Schema: schema, Options: by(",", "a, a"), Error: "twice"},
		{Name: "no outputs", Schema: schema, Options: by(",", ""), Error: "empty"},
	})
}
