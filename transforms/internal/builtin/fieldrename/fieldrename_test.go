package fieldrename

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestFieldRename(t *testing.T) {
	const schema = "a_b_c INT PRIMARY KEY, b INT"
	replace := func(from, to string, isRegex bool) options {
		return options{"replace_from": from, "replace_to": to, "is_regex": isRegex}
	}
	trial.Run(t, Transform, []trial.Case{
		{Name: "the last matching rule, on the original name", Schema: schema,
			Options: options{"convert_case": "upper", "suffix": " _s ", "replacements_with_regex": []any{replace("b", "x", true), replace("(_)", "$1y", true)}},
			Output:  "append | A$1yB$1yC_s INT NOT NULL, x_s INT, PRIMARY_KEY [A$1yB$1yC_s]"},
		{Name: "whole names and empty matches", Schema: schema, Options: options{"replacements_with_regex": []any{replace("^|$", "_", true), replace("b", "x", false)}},
			Output: "append | _a_b_c_ INT NOT NULL, x INT, PRIMARY_KEY [_a_b_c_]"},
		{Name: "a clash", Schema: schema, Options: options{"specific": options{"field_name": "a_b_c", "target_name": "b"}}, Error: "duplicate"},
		{Name: "unknown column", Schema: schema, Options: options{"specific": options{"field_name": "ghost", "target_name": "b"}}, Error: "ghost"},
	})
}
