package filterrowkind

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestFilterRowKind(t *testing.T) {
	const schema, keyed = "id INT PRIMARY KEY", "id INT NOT NULL, PRIMARY_KEY [id]"
	rows, kinds := [][]any{{1}, {1}, {1}, {1}}, []abi.RowKind{abi.Insert, abi.UpdateBefore, abi.UpdateAfter, abi.Delete}
	trial.Run(t, Transform, []trial.Case{
		{Name: "inserts alone may repeat a key", Schema: schema, Rows: rows, Kinds: kinds, Options: options{"include_kinds": "insert"},
			Output: "append | id INT NOT NULL | +I 1"},
		{Name: "whole pairs", Schema: schema, Rows: rows, Kinds: kinds, Options: options{"exclude_kinds": "DELETE"},
			Output: "retract | " + keyed + " | +I 1 | -U 1 | +U 1"},
		{Name: "broken pairs", Schema: schema, Rows: rows, Kinds: kinds, Options: options{"exclude_kinds": "UPDATE_BEFORE"},
			Output: "raw | " + keyed + " | +I 1 | +U 1 | -D 1"},
		{Name: "append stays append", Schema: schema, Rows: rows[:1], Options: options{"include_kinds": "UPDATE_AFTER"}, Output: "append | " + keyed},
		{Name: "both lists", Schema: schema, Options: options{"include_kinds": "INSERT", "exclude_kinds": "DELETE"}, Error: "exactly one"},
		{Name: "an empty list", Schema: schema, Options: options{"include_kinds": []any{}}, Error: "at least one"},
		{Name: "unknown kind", Schema: schema, Options: options{"include_kinds": "UPDATE"}, Error: "UPDATE_BEFORE"},
	})
}
