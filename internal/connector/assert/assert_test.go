package assert_test

import (
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/connector/assert"
	"github.com/millrace-project/millrace/internal/connector/fake"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

const source = `source { FakeSource { tables_configs = [
  { schema {
      table = db.t
      columns = [{name = id, type = int}, {name = s, type = string, columnLength = 9, defaultValue = x, comment = c},
        {name = d, type = "decimal(10,2)"}, {name = m, type = "map<string,array<int>>"}]
      primaryKey { name = pk, columnNames = [id] }
      constraintKeys = [{constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{columnName = s, sortType = DESC}]}]
    }
    rows = [[1, "é😀", "1.50", {a = [1], b = [2, null]}], [2, null, "1.50", null]] }
  { schema { table = db.u, fields { nothing = "null" } }, row.num = 3 }
  { schema { table = db.empty, fields { id = int } }, row.num = 0 }
] } }
`

func onT(rules string) string        { return "tables_configs = [{table_path = db.t, " + rules + "}]" }
func field(rule string) string       { return onT("field_rules = [{field_name = " + rule + "}]") }
func value(name, rule string) string { return field(name + ", field_value = [{" + rule + "}]") }
func table(rule string) string       { return onT("catalog_table_rule {" + rule + "}") }

func TestRules(t *testing.T) {
	const constraint = "constraint_key_rule = [{constraint_key_name = u, constraint_key_type = UNIQUE_KEY, " +
		"constraint_key_columns = [{constraint_key_column_name = s, constraint_key_sort_type = DESC}]}]"
	const columns = `column_rule = [{name = m}, {name = d, type = "decimal(10, 2)"}, {name = id, type = int, nullable = false},
		{name = s, type = string, column_length = 9, default_value = x, comment = c}]`
	for _, c := range [][2]string{
		{"row_rules = [{rule_type = MAX_ROW, rule_value = 3}]", ""},
		{"row_rules = [{rule_type = MAX_ROW, rule_value = 2}]", "run: table db.u: the rule MAX_ROW 2 is false: the row count is 3"},
		{"row_rules = [{rule_type = MIN_ROW, rule_value = 1}]", "run: table db.empty: the rule MIN_ROW 1"},
		{"table-names = [db.u, db.t]", ""},
		{"table-names = [db.t]", "run: table-names"},
		{"table-names = [db.u, db.t, db.empty]", "run: table-names"},
		{"table-names = [db.u, db.t, db.v]", "run: table-names"},
		{"tables_configs = [{table_path = db.v, row_rules = [{rule_type = MIN_ROW, rule_value = 1}]}]", "run: does not arrive"},
		{`tables_configs = [{table_path = db.u, field_rules = [{field_name = nothing, field_type = "null"}]}]`, ""},
		{value("s", "rule_type = NOT_NULL"), `run: table db.t: row 2: column "s": the rule NOT_NULL is false`},
		{value("s", "rule_type = NULL"), "run: row 1"},
		{value("s", "rule_type = MAX_LENGTH, rule_value = 2"), ""},
		{value("s", "rule_type = MIN_LENGTH, rule_value = 2"), "run: the length is 0"},
		{value("id", "rule_type = MIN, rule_value = 1"), ""},
		{value("id", "rule_type = MAX, rule_value = 1"), "run: row 2"},
		{value("d", "rule_type = MIN, rule_value = 1.51"), "run: row 1"},
		{value("s", "rule_type = MIN, rule_value = 0"), "run: not a number"},
		{value("s", `equals_to = "é😀"`), ""},
		{value("d", "equals_to = 1.50"), ""},
		{value("d", "equals_to = 1.5"), "run: scale"},
		{value("id", "equals_to = x"), "run: no INT equals that"},
		{value("m", "equals_to = {b = [2, null], a = [1]}"), ""},
		{value("m", "equals_to = {b = [null, 2], a = [1]}"), "run: differs"},
		{value("m", "equals_to = {a = [1]}"), "run: differs"},
		{field(`d, field_type = "decimal(3,2)"`), ""},
		{field(`d, field_type = "decimal(10,3)"`), "run: the column is DECIMAL(10,2)"},
		{field(`m, field_type = "map<string,array<bigint>>"`), "run: row 1"},
		{field("s, field_type = string"), "run: row 2"},
		{field("ghost"), `run: unknown column "ghost"`},
		{table("primary_key_rule {primary_key_name = pk, primary_key_columns = [id]}, table_identifier_rule {table = db.t}"), ""},
		{table("primary_key_rule {primary_key_columns = [s]}"), "run: primary_key_rule"},
		{table("primary_key_rule {primary_key_name = other}"), "run: primary_key_rule"},
		{table("table_identifier_rule {table = t}"), "run: table_identifier_rule"},
		{table(constraint + "," + columns), ""},
		{table(strings.Replace(constraint, "DESC", "ASC", 1)), "run: constraint_key_rule"},
		{table(strings.Replace(columns, "= 9", "= 8", 1)), `run: column "s" has column_length 9, not 8`},
		{table(strings.Replace(columns, "= int", "= bigint", 1)), `run: column "id" is INT`},
		{table("column_rule = [{name = id}]"), "run: the columns are"},
		{"", "plan: there are none"},
		{value("id", "rule_type = MIN"), "plan: needs a rule_value"},
		{value("id", "equal_to = 1"), "plan: needs a rule_type"},
		{field("id, field_type = nope"), "plan: field_type"},
	} {
		stage, err := run(t, source, c[0])
		wantStage, want, _ := strings.Cut(c[1], ": ")
		if (err == nil) != (want == "") || err != nil && (stage != wantStage || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s\n got %s: %v\nwant %s", c[0], stage, err, c[1])
		}
	}
}

func TestRulesThatNeedEveryRowWaitForTheEnd(t *testing.T) {
	const commitsOften = `env { job.mode = STREAMING, checkpoint.interval = 1, read_limit.rows_per_second = 1000 }
source { FakeSource { row.num = 100, tables_configs = [{ schema { table = a, fields { id = int } } }, { schema { table = b, fields { id = int } } }] } }
`
	for _, rules := range []string{"table-names = [a, b]", "row_rules = [{rule_type = MIN_ROW, rule_value = 100}]"} {
		if _, err := run(t, commitsOften, rules); err != nil {
			t.Errorf("%s: %v", rules, err)
		}
	}
}

// run returns a job's error, and whether it came from the plan or the run.
func run(t *testing.T, source, rules string) (string, error) {
	job, err := pipeline.ParseJob("job.conf", []byte(source+"sink { Assert { rules {"+rules+"} } }"), nil)
	if err != nil {
		t.Fatal(err)
	}
	rt, err := runtime.New(runtime.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	config := executor.Config{Runtime: rt, Sources: []pipeline.SourcePlugin{fake.Source}, Sinks: []pipeline.SinkPlugin{assert.Sink}, BatchRows: 1}
	plan, err := config.Plan(t.Context(), job)
	if err != nil {
		return "plan", err
	}
	defer plan.Close()
	summary, err := plan.Run(t.Context())
	if summary == nil {
		return "plan", err
	}
	return "run", err
}
