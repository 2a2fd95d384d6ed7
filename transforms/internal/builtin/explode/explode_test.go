package explode

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestExplode(t *testing.T) {
	const schema = "id INT PRIMARY KEY, a ARRAY<STRING>, z INT"
	rows := [][]any{{1, []any{"x", nil}, 0}, {2, nil, 0}, {3, []any{}, 0}, {4, []any{"y"}, 0}}
	trial.Run(t, Transform, []trial.Case{
		{Name: "keyed", Schema: schema, Options: options{"field": "a", "index_field": "i"}, Rows: rows,
			Output: "append | id INT NOT NULL, a STRING, z INT, i INT NOT NULL, PRIMARY_KEY [id i] | +I 1 'x' 0 0 | +I 1 <nil> 0 1 | +I 4 'y' 0 0"},
		{Name: "no index and no rows", Schema: schema, Options: options{"field": "a"}, Rows: rows[1:3], Output: "append | id INT NOT NULL, a STRING, z INT"},
		{Name: "outer", Schema: schema, Options: options{"field": "a", "index_field": "i", "outer": true}, Rows: rows,
			Output: "append | id INT NOT NULL, a STRING, z INT, i INT NOT NULL, PRIMARY_KEY [id i]" +
				" | +I 1 'x' 0 0 | +I 1 <nil> 0 1 | +I 2 <nil> 0 -1 | +I 3 <nil> 0 -1 | +I 4 'y' 0 0"},
		{Name: "not an array", Schema: schema, Options: options{"field": "z"}, Error: "not an ARRAY"},
		{Name: "index taken", Schema: schema, Options: options{"field": "a", "index_field": "z"}, Error: "already exists"},
	})
}
