package regexextract

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestRegexExtract(t *testing.T) {
	with := func(outputs, defaults string) options {
		return options{"source_field": "s", "regex_pattern": `(?<=é)(\d+)(x)?`, "output_fields": outputs, "default_values": defaults}
	}
	rows := [][]any{{"1é23 é4x"}, {"none"}, {nil}}
	const head = "append | s STRING, a STRING, b STRING | +I '1é23 é4x' '23' <nil> | "
	trial.Run(t, Transform, []trial.Case{
		{Name: "nulls", Schema: "s STRING", Options: with("a, b", ""), Rows: rows, Output: head + "+I 'none' <nil> <nil> | +I <nil> <nil> <nil>"},
		{Name: "defaults", Schema: "s STRING", Options: with("a, b", "p, q"), Rows: rows, Output: head + "+I 'none' 'p' 'q' | +I <nil> 'p' 'q'"},
		{Name: "too few outputs", Schema: "s STRING", Options: with("a", ""), Error: "2 groups"},
		{Name: "too few defaults", Schema: "s STRING", Options: with("a, b", "p"), Error: "default_values"},
	})
}
