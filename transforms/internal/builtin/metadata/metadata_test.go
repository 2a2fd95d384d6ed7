package metadata

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestMetadata(t *testing.T) {
	with := func(fields options) options { return options{"metadata_fields": fields} }
	trial.Run(t, Transform, []trial.Case{
		{Name: "kinds stay", Schema: "id INT PRIMARY KEY", Options: with(options{"RowKind": "k"}), Rows: [][]any{{1}, {1}},
			Kinds: []abi.RowKind{abi.UpdateBefore, abi.UpdateAfter}, Output: "retract | id INT NOT NULL, k STRING, PRIMARY_KEY [id] | -U 1 '-U' | +U 1 '+U'"},
		{Name: "what the source does not say", Schema: "id INT", Options: with(options{"Delay": "d", "EventTime": "e", "Partition": "p"}), Rows: [][]any{{1}},
			Output: "append | id INT, d BIGINT, e BIGINT, p STRING | +I 1 <nil> <nil> <nil>"},
		{Name: "unknown key", Schema: "id INT", Options: with(options{"Tabel": "t"}), Error: "unknown metadata key"},
		{Name: "name taken", Schema: "id INT", Options: with(options{"Table": "id"}), Error: "already exists"},
	})
}
