package text

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

func TestParseDefaultReadsArraysAsTheyAreWritten(t *testing.T) {
	for spelled, value := range map[string]string{"ARRAY<BIGINT>": "[9007199254740993,null]", "ARRAY<STRING>": `["a \"b\""]`, "INT": "7"} {
		table, err := catalog.Aliases(nil).ParseSchema("c " + spelled)
		if err != nil {
			t.Fatal(err)
		}
		v := abi.NewVector(table.Columns[0].Type, 1)
		if err := ParseDefault(v, value); err != nil || string(Append(nil, v, 0)) != value {
			t.Errorf("%s %s: %v", spelled, value, err)
		}
	}
}
