package datavalidator

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/trial"
)

type options = map[string]any

func TestRules(t *testing.T) {
	// keeps gives the values that a rule lets through.
	keeps := func(name, columnType string, rule options, want string, values ...any) trial.Case {
		rule["field_name"] = "v"
		c := trial.Case{Name: name, Schema: "v " + columnType, Options: options{"error_handle_way": "SKIP", "field_rules": []any{rule}},
			Output: "append | v " + columnType + " | +I " + want}
		for _, v := range values {
			c.Rows = append(c.Rows, []any{v})
		}
		return c
	}
	refuses := func(want string, rule options) trial.Case {
		c := keeps(want, "INT", rule, "")
		c.Error = want
		return c
	}
	trial.Run(t, Transform, []trial.Case{
		keeps("not null", "STRING", options{"rule_type": "not_null"}, "''", nil, ""),
		keeps("exact integers", "BIGINT", options{"rule_type": "RANGE", "max_value": 1 << 53}, "9007199254740992 | +I <nil>", 1<<53, 1<<53+1, nil),
		keeps("open ends", "DECIMAL(3,1)", options{"rule_type": "RANGE", "min_value": 1, "min_inclusive": false, "max_value": 1.15}, "1.1", "1.0", "1.1", "1.2"),
		keeps("floats", "FLOAT", options{"rule_type": "RANGE", "max_value": 0.1}, "0.10000000149011612", 0.1, 0.2, "NaN"),
		keeps("numbers in text", "STRING", options{"rule_type": "RANGE", "min_value": 9}, "'10'", "10", "8", "x"),
		keeps("dates", "DATE", options{"rule_type": "RANGE", "min_value": "2024-01-02"}, "<nil>", "2024-01-01", nil),
		keeps("characters", "STRING", options{"rule_type": "LENGTH", "exact_length": 2}, "'é😀'", "é😀", "é", "abc"),
		keeps("whole match", "STRING", options{"rule_type": "REGEX", "pattern": "a+", "case_sensitive": false}, "'aA'", "aA", "ab"),
		keeps("several", "INT", options{"rules": []any{options{"rule_type": "NOT_NULL"}, options{"rule_type": "LENGTH", "max_length": 1}}}, "9", nil, 9, 10),
		refuses("needs a rule_type", options{}),
		refuses("needs min_value", options{"rule_type": "RANGE"}),
		refuses("not a number", options{"rule_type": "RANGE", "min_value": "x"}),
		refuses(`no option "pattern"`, options{"rule_type": "NOT_NULL", "pattern": "x"}),
		{Name: "routing without a table", Schema: "v INT", Error: "error_table",
			Options: options{"row_error_handle_way": "ROUTE_TO_TABLE", "field_rules": []any{options{"field_name": "v", "rule_type": "NOT_NULL"}}}},
	})
}
