package sqlsyntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/catalog"
)

var formatted = [][2]string{
	{"a+1*-b", "a + 1 * -b"},
	{"(a+1)*((2))", "(a + 1) * 2"},
	{"a-(b-c)", "a - (b - c)"},
	{"- -7 - -x", "- -7 - -x"},
	{"a||(b+1)=c", "a || b + 1 = c"},
	{"(not a=1) and (b or c)", "NOT a = 1 AND (b OR c)"},
	{"a not between 1 and 2 and b not in(1,'it''s')", "a NOT BETWEEN 1 AND 2 AND b NOT IN (1, 'it''s')"},
	{`"a b".c[0].from is not null`, "`a b`.c[0].`from` IS NOT NULL"},
	{"a ilike 'x!%' escape '!'", "a ILIKE 'x!%' ESCAPE '!'"},
	{"case end when 1 then date else time end", "CASE end WHEN 1 THEN date ELSE time END"},
	{"first+last+type+key+value+name+status+user+order+interval", "first + last + type + key + value + name + status + user + order + `interval`"},
	{"cast(a as map<string, decimal(3,1)>)::array<int>", "CAST(CAST(a AS map<string, decimal(3,1)>) AS array<int>)"},
	{"date'2024-02-29'+interval '2 days'-interval n hour", "DATE '2024-02-29' + INTERVAL 2 DAY - INTERVAL (n) HOUR"},
	{"t at time zone 'UTC' at time zone z", "t AT TIME ZONE 'UTC' AT TIME ZONE z"},
	{"trim(leading '0' from s)||substring(s from 2 for 3)||position('a' in s)", "LTRIM(s, '0') || substring(s, 2, 3) || position('a', s)"},
	{"extract(day from current_date) /* c */ -- d", "EXTRACT(day FROM current_date)"},
	{"count(*) is distinct from array[x'00']", "count(*) IS DISTINCT FROM array(X'00')"},
}

func TestFormat(t *testing.T) {
	for _, c := range formatted {
		if e, err := ParseExpr(c[0]); err != nil {
			t.Error(err)
		} else if got := Format(e); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

const script = `-- a comment; with a semicolon
CREATE TYPE IF NOT EXISTS ADDRESS AS STRUCT<number INTEGER, street VARCHAR>;;
DROP TYPE IF EXISTS ADDRESS; list types;
CREATE TABLE p (id BIGINT, n DECIMAL(12,2) COMMENT ';)', PRIMARY KEY (id)) PARTITION BY date_trunc('day', t) WITH ('k' = 'v');
INSERT INTO t (a, b) VALUES (1, 'a'), (-2, NULL); DELETE FROM t WHERE id = 1; DESCRIBE t$changelog; CHECKPOINT t;
ALTER TABLE t ADD COLUMN c INT NOT NULL; ALTER TABLE t DROP c; ALTER TABLE t RENAME a TO b;
ALTER TABLE t ALTER c SET DATA TYPE BIGINT; ALTER TABLE t SET ('k' = 'v');
CREATE EXTERNAL CATALOG shop PROPERTIES ('type' = 'jdbc', "n" = 5); DROP EXTERNAL CATALOG shop;
CREATE MAPPING FOR p FROM shop.public.p (id, d AS CAST(t AS DATE)); CREATE MAPPING FOR p FROM JOB 'j.yaml'; DROP MAPPING FOR p;
EXPLAIN ANALYZE SELECT o.*, p.n amount, (a+1), des_encrypt('password', s) FROM orders o LEFT JOIN db.p AS p ON p.id = o.id
  WITH TAIL RECOVERY UP TO INTERVAL 30 DAY WHERE x ORDER BY a DESC NULLS FIRST, b LIMIT 5 OFFSET 2`

func summary(s Statement) string {
	switch s := s.(type) {
	case *CreateType:
		return fmt.Sprintln(s.IfNotExists, s.Name.Text, s.Type.Text)
	case *Drop:
		return fmt.Sprintln(s.Object, s.IfExists, s.Name)
	case *Show:
		return fmt.Sprintln(s.Object)
	case *CreateTable:
		return fmt.Sprintln(s.Name, s.Body.Text, Format(s.PartitionBy), s.Options[0].Value)
	case *Insert:
		return fmt.Sprintln(s.Table, len(s.Columns), Format(s.Rows[1].Values[0]))
	case *AlterTable:
		return fmt.Sprintf("%d %s %q %q %d\n", s.Action, s.Column.Text, s.NewName.Text, s.Definition.Text, len(s.Options))
	case *CreateCatalog:
		return fmt.Sprintln(s.Name.Text, s.Options[1].Key, s.Options[1].Value)
	case *CreateMapping:
		if s.Job != nil {
			return fmt.Sprintln(s.Table, s.Job.Text)
		}
		return fmt.Sprintln(s.Table, s.Source, Format(s.Columns[1].Expr))
	case *Explain:
		q := s.Query
		return fmt.Sprintln(q.Items[0].Table, q.Items[1].Name(), q.Items[2].Name(), q.Items[3].Name(), q.From.Alias.Text, q.Join.Left,
			q.Join.Table.Name, Format(q.Join.UpTo), q.OrderBy[0].Descending, q.OrderBy[1].NullsFirst, q.Limit.N, q.Offset.N)
	}
	return script[s.Place().Pos:s.Place().End] + "\n"
}

func TestStatements(t *testing.T) {
	var got strings.Builder
	for s, err := range Statements(script) {
		if err != nil {
			t.Fatal(err)
		}
		got.WriteString(summary(s))
	}
	want := `true ADDRESS STRUCT<number INTEGER, street VARCHAR>
TYPE true ADDRESS
TYPE
p id BIGINT, n DECIMAL(12,2) COMMENT ';)', PRIMARY KEY (id) date_trunc('day', t) v
t 2 -2
DELETE FROM t WHERE id = 1
DESCRIBE t$changelog
CHECKPOINT t
1 c "" "c INT NOT NULL" 0
2 c "" "" 0
3 a "b" "" 0
4 c "" "BIGINT" 0
5  "" "" 1
shop n 5
CATALOG false shop
p shop.public.p CAST(t AS DATE)
p j.yaml
MAPPING false p
o amount (a + 1) des_encrypt('***', s) o true db.p INTERVAL 30 DAY true false 5 2
`
	if got.String() != want {
		t.Errorf("got:\n%s", &got)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][2]string{
		{"select a,\n  b + from t", "line 2, column 7: expected an expression, not \"from\"\n    b + from t\n        ^"},
		{"select a from t group by a", "GROUP BY is not supported"},
		{"select distinct a from t", "DISTINCT is not"},
		{"select a from t having a", "HAVING is not"},
		{"select a union select b", "UNION is not"},
		{"select a from (select 1)", "subqueries"},
		{"select a in (select 1)", "subqueries"},
		{"select a from t full join u on a", "FULL JOIN"},
		{"select 'a", "never closed"},
		{"select 1; select 2", "only one statement"},
		{"select a::array<)", `expected ">"`},
		{"select 1st", "backticks"},
		{"selct 1", `did you mean "SELECT"`},
		{"", "expected a statement"},
		{"create external catalog c properties ('password' = 'hunter2' 'a' = 'b')", "'password' = '*******'"},
		{"select hmac_sha256(a, 'hunter2", "(a, '*******\n"},
		{"select " + strings.Repeat("(", 1e5), "nests more than"},
		{"select " + strings.Repeat("not ", 1e5), "nests more than"},
		{"select " + strings.Repeat("a in (", 1e5), "nests more than"},
		{"select a" + strings.Repeat("[0]", 1e5), "nests more than"},
		{"select 1" + strings.Repeat("+1", 1e5), "chains more than"},
		{"select 1" + strings.Repeat(",1", MaxNodes), "values, names and operators"},
		{"select '" + strings.Repeat("x", MaxBytes) + "'", "longer than 4 MiB"},
	} {
		if _, err := Parse(c[0]); err == nil || !strings.Contains(err.Error(), c[1]) || len(err.Error()) > 500 {
			t.Errorf("%.60s: got %.600v, want %q", c[0], err, c[1])
		}
	}
}

func TestLongListsAreFlat(t *testing.T) {
	for _, src := range []string{"a" + strings.Repeat(" OR a = 1", 1e5), "a" + strings.Repeat(" || a", 1e5), "a IN (1" + strings.Repeat(", 2", 1e5) + ")"} {
		if e, err := ParseExpr(src); err != nil || Format(e) != src {
			t.Errorf("%.20s: %v", src, err)
		}
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{"": true, "select 1; -- x": true, "select 1": false, "select ';": false, "a; /* ;": false} {
		if Complete(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestRewriteCopies(t *testing.T) {
	const src = "t.a * 2 > 1 AND f(t.b, CASE WHEN t.a THEN 1 END)"
	e, _ := ParseExpr(src)
	sum, _ := ParseExpr("x + y")
	terms := Conjuncts(Rewrite(e, func(x Expr) Expr {
		if c, ok := x.(*Column); ok && c.Path.Last() == "a" {
			return sum
		} else if ok {
			c.Path = c.Path[1:]
		}
		return x
	}))
	if got := Format(And(terms[1], nil, terms[0])); got != "f(b, CASE WHEN x + y THEN 1 END) AND (x + y) * 2 > 1" || Format(e) != src {
		t.Errorf("got %s from %s", got, Format(e))
	}
}

func TestFaultInAType(t *testing.T) {
	const src = "create type a as array<intt>"
	s, _ := Parse(src)
	_, err := s.(*CreateType).Type.Type(catalog.Aliases{})
	if got := fmt.Sprint(Locate(err, src)); !strings.HasPrefix(got, "line 1, column 24: unknown type INTT") {
		t.Error(got)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range formatted {
		f.Add(c[0])
	}
	for line := range strings.Lines(script) {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, src string) {
		for _, err := range Statements(src) {
			if err != nil && !strings.HasSuffix(err.Error(), "^") {
				t.Errorf("no caret: %v", err)
			}
		}
		e, err := ParseExpr(src)
		if err != nil {
			return
		}
		text := Format(e)
		again, err := ParseExpr(text)
		switch {
		case err != nil && !strings.Contains(err.Error(), "nests more than"): // Format may add brackets
			t.Errorf("%s does not parse: %v", text, err)
		case err == nil && Format(again) != text:
			t.Errorf("%s came back as %s", text, Format(again))
		}
	})
}

func TestFoldKeywordsKeepsTheNamesInAView(t *testing.T) {
	const want = "SELECT tag LATERAL VIEW EXPLODE ( SPLIT ( tags , ',' ) ) v AS tag"
	if got := FoldKeywords("select tag lateral view explode(split(tags,',')) v as tag"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
