package copyfields

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestCopy(t *testing.T) {
	const schema = "id INT PRIMARY KEY, name VARCHAR(9) DEFAULT 'x' UNIQUE"
	rows := [][]any{{1, "fig"}, {2, nil}}
	trial.Run(t, Transform, []trial.Case{
		{Name: "appends in option order, with attributes", Schema: schema, Rows: rows,
			Options: options{"fields": abi.Map{{Key: "z", Value: "name"}, {Key: "a", Value: "id"}}, "src_field": "ignored"},
			Output: "append | id INT NOT NULL, name STRING(9) DEFAULT x, z STRING(9) DEFAULT x, a INT NOT NULL, PRIMARY_KEY [id], UNIQUE_KEY [name]" +
				" | +I 1 'fig' 'fig' 1 | +I 2 <nil> <nil> 2"},
		{Name: "an overwritten column loses its key", Schema: schema, Rows: rows, Options: options{"src_field": "name", "dest_field": "id"},
			Output: "append | id STRING(9) DEFAULT x, name STRING(9) DEFAULT x, UNIQUE_KEY [name] | +I 'fig' 'fig' | +I <nil> <nil>"},
		{Name: "swap", Schema: "a INT, b STRING", Rows: rows[:1], Options: options{"fields": abi.Map{{Key: "a", Value: "b"}, {Key: "b", Value: "a"}}},
			Output: "append | a STRING, b INT | +I 'fig' 1"},
		{Name: "unknown column", Schema: schema, Options: options{"src_field": "ghost", "dest_field": "a"}, Error: `"ghost"`},
		{Name: "no destination", Schema: schema, Options: options{"src_field": "id"}, Error: "dest_field"},
		{Name: "a name twice", Schema: schema, Options: options{"fields": abi.Map{{Key: "a", Value: "id"}, {Key: "a", Value: "name"}}}, Error: "twice"},
	})
}
