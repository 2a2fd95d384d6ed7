package filter

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestFilter(t *testing.T) {
	const schema = "a INT, b INT, c INT UNIQUE, PRIMARY KEY (a, b)"
	rows := [][]any{{1, 2, 3}}
	trial.Run(t, Transform, []trial.Case{
		{Name: "include keeps the list's order", Schema: schema, Rows: rows, Options: options{"fields": "b, a"},
			Output: "append | b INT NOT NULL, a INT NOT NULL, PRIMARY_KEY [a b] | +I 2 1"},
		{Name: "exclude leaves no partial key", Schema: schema, Rows: rows, Options: options{"exclude_fields": "b"},
			Output: "append | a INT NOT NULL, c INT, UNIQUE_KEY [c] | +I 1 3"},
		{Name: "unknown included", Schema: schema, Options: options{"include_fields": "A"}, Error: `"A"`},
		{Name: "unknown excluded", Schema: schema, Options: options{"exclude_fields": "A"}, Error: `"A"`},
		{Name: "a name twice", Schema: schema, Options: options{"include_fields": "a, a"}, Error: "duplicate"},
		{Name: "nothing left", Schema: schema, Options: options{"exclude_fields": "a, b, c"}, Error: "no column"},
		{Name: "both lists", Schema: schema, Options: options{"include_fields": "a", "exclude_fields": "b"}, Error: "exactly one"},
		{Name: "neither list", Schema: schema, Error: "exactly one"},
	})
}
