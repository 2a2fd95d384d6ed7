package rowkindextractor

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestRowKindExtractor(t *testing.T) {
	const schema = "id INT PRIMARY KEY UNIQUE"
	rows, kinds := [][]any{{1}, {1}, {1}, {1}}, []abi.RowKind{abi.Insert, abi.UpdateBefore, abi.UpdateAfter, abi.Delete}
	trial.Run(t, Transform, []trial.Case{
		{Name: "short", Schema: schema, Rows: rows, Kinds: kinds,
			Output: "append | id INT NOT NULL, row_kind STRING(13) NOT NULL DEFAULT +I | +I 1 '+I' | +I 1 '-U' | +I 1 '+U' | +I 1 '-D'"},
		{Name: "full", Schema: schema, Rows: rows[:1], Options: options{"custom_field_name": "op", "transform_type": "full"},
			Output: "append | id INT NOT NULL, op STRING(13) NOT NULL DEFAULT +I | +I 1 'INSERT'"},
		{Name: "name taken", Schema: schema, Options: options{"custom_field_name": "id"}, Error: `"id" already exists`},
	})
}
