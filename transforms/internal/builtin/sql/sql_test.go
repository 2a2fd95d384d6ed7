package sql_test

import (
	"testing"

	"github.com/millrace-project/millrace/transforms/internal/builtin/sql"
	"github.com/millrace-project/millrace/transforms/internal/trial"
)

func TestSql(t *testing.T) {
	cases := []trial.Case{
		{Name: "select `id` as k, 0 as id", Output: "append | k INT NOT NULL, id INT, PRIMARY_KEY [k] | +I 1 0 | +I 2 0"},
		{Name: "select upper(s), t.* from t where id > 1",
			Output: "append | upper(s) STRING, id INT NOT NULL, s STRING(9), PRIMARY_KEY [id] | +I 'B' 2 'b'"},
		{Name: "select t.s from t where false", Output: "append | s STRING(9)"},
		{Name: "select *, 1 as s", Error: "column 11: duplicate column name \"s\""},
		{Name: "select id + s", Error: "not STRING\n  select id + s\n              ^"},
		{Name: "select s where id", Error: "a condition needs a BOOLEAN"},
		{Name: "select s from t order by s", Error: "ORDER BY is not supported"},
		{Name: "select s from t limit 1", Error: "LIMIT is not supported"},
		{Name: "select s from db.t", Error: "a schema before"},
		{Name: "select s from t u", Error: "a table alias"},
		{Name: "delete from t", Error: "must be a SELECT"},
	}
	for i := range cases {
		c := &cases[i]
		c.Schema, c.Rows = "id INT PRIMARY KEY, s VARCHAR(9)", [][]any{{1, "a"}, {2, "b"}}
		c.Options = map[string]any{"query": c.Name}
	}
	trial.Run(t, sql.Transform, cases)
}
