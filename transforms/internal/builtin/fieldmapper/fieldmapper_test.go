package fieldmapper

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func mapper(pairs ...string) options {
	m := abi.Map{}
	for i := 0; i < len(pairs); i += 2 {
		m = append(m, abi.Entry{Key: pairs[i], Value: pairs[i+1]})
	}
	return options{"field_mapper": m}
}

func TestFieldMapper(t *testing.T) {
	const schema = "id INT PRIMARY KEY, price DECIMAL(5,2), name VARCHAR(9)"
	rows := [][]any{{1, "2.50", "fig"}}
	trial.Run(t, Transform, []trial.Case{
		{Name: "the key follows a swap", Schema: schema, Rows: rows, Options: mapper("name", "id", "id", "name"),
			Output: "append | id STRING(9), name INT NOT NULL, PRIMARY_KEY [name] | +I 'fig' 1"},
		{Name: "the key does not go by name", Schema: schema, Rows: rows, Options: mapper("price", "id"), Output: "append | id DECIMAL(5,2) | +I 2.50"},
		{Name: "unknown column", Schema: schema, Options: mapper("ghost", "g"), Error: `"ghost"`},
		{Name: "a name twice", Schema: schema, Options: mapper("id", "a", "name", "a"), Error: "duplicate"},
		{Name: "empty", Schema: schema, Options: mapper(), Error: "empty"},
	})
}
