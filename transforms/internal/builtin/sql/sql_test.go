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
		{Name: "select cast(id as bigint) as id", Output: "append | id BIGINT NOT NULL, PRIMARY_KEY [id] | +I 1 | +I 2"},
		{Name: "select id::bigint::string as k", Output: "append | k STRING NOT NULL, PRIMARY_KEY [k] | +I '1' | +I '2'"},
		{Name: "select id::string as k, id", Output: "append | k STRING, id INT NOT NULL, PRIMARY_KEY [id] | +I '1' 1 | +I '2' 2"},
		{Name: "select id::boolean as k", Output: "append | k BOOLEAN | +I true | +I true"},
		{Name: "select id::float as k", Output: "append | k FLOAT | +I 1 | +I 2"},
		{Name: "select try_cast(id as tinyint) as k", Output: "append | k TINYINT | +I 1 | +I 2"},
		{Name: "select nonsense.* from t", Error: `unknown table or column "nonsense"`},
		{Name: "select s.* from t", Error: "s.* needs a table or a STRUCT, but s is STRING"},
		{Name: "select a, s + 1 where b > 0", Error: `unknown columns "a", "b"`},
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

func TestNestedColumns(t *testing.T) {
	cases := []trial.Case{
		{Name: "select data.* from t", Output: "append | city STRING, zip INT | +I 'Oslo' 150 | +I <nil> <nil> | +I <nil> <nil>"},
		{Name: "select id, t.data.* from t where id = 1",
			Output: "append | id INT NOT NULL, city STRING, zip INT, PRIMARY_KEY [id] | +I 1 'Oslo' 150"},
		{Name: "select id, tag from t lateral view explode(tags) as tag", Output: "append | id INT NOT NULL, tag STRING | +I 1 'a' | +I 1 'b'"},
		{Name: "select id, v.* lateral view outer explode(tags) v as tags",
			Output: "append | id INT NOT NULL, tags STRING | +I 1 'a' | +I 1 'b' | +I 2 <nil> | +I 3 <nil>"},
		{Name: "select id lateral view explode(tags) as tag", Output: "append | id INT NOT NULL | +I 1 | +I 1"},
		{Name: "select x || y || id as p lateral view explode(tags) as x lateral view explode(tags) as y where x <= y",
			Output: "append | p STRING | +I 'aa1' | +I 'ab1' | +I 'bb1'"},
		{Name: "select x lateral view explode(id) as x", Error: "EXPLODE needs an ARRAY, not INT"},
		{Name: "select explode(tags)", Error: "write LATERAL VIEW"},
	}
	for i := range cases {
		c := &cases[i]
		c.Schema = "id INT PRIMARY KEY, data STRUCT<city STRING, zip INT>, tags ARRAY<STRING>"
		c.Rows = [][]any{{1, []any{"Oslo", 150}, []any{"a", "b"}}, {2, nil, nil}, {3, nil, []any{}}}
		c.Options = map[string]any{"query": c.Name}
	}
	trial.Run(t, sql.Transform, cases)
}
