package router_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// sameByBothRoutes compares the routes' rows, and returns the route that --route oltp took.
func (s *shop) sameByBothRoutes(query string) string {
	s.Helper()
	native, err := s.try("native", "json", query)
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	if oltp, err := s.try("oltp", "json", query); err != nil || oltp != native {
		s.Errorf("%s: the source gives %s, %v; native gives %s", query, oltp, err, native)
	}
	if strings.Contains(s.said.String(), "--route oltp asks for it") {
		return "oltp"
	}
	return "native"
}

// typeCase is an indexed column v. Its conditions are split by semicolons, and all take the route when oltp is asked for.
type typeCase struct{ declared, values, conditions, route string }

func checkTypes(t *testing.T, url, analyze string, cases []typeCase) {
	s := newShop(t, url)
	for n, c := range cases {
		table := fmt.Sprint("t", n)
		s.exec("CREATE TABLE "+table+" (id int PRIMARY KEY, v "+c.declared+")", "CREATE INDEX "+table+"_v ON "+table+" (v)")
		for id, value := range strings.Split(c.values, ";") {
			s.exec(fmt.Sprintf("INSERT INTO %s VALUES (%d, %s)", table, id, value))
		}
		s.exec(analyze + table)
		s.sql("CREATE MAPPING FOR " + table + " FROM JOB '" + s.copy(table, "", "") + "'")
		for condition := range strings.SplitSeq(c.conditions, ";") {
			if got := s.sameByBothRoutes("SELECT * FROM " + table + " WHERE v " + condition + " ORDER BY id"); got != c.route {
				t.Errorf("%s %s took the route %s: %s", c.declared, condition, got, &s.said)
			}
		}
	}
}

func TestMySQLTypesAgreeByBothRoutes(t *testing.T) {
	checkTypes(t, testenv.MySQL(t), "ANALYZE TABLE ", []typeCase{
		{"year", "0;1901;1950;1999;2005;2024;2155",
			"= 5;= 0;IN (0, 24, 1999);> 50;BETWEEN 24 AND 2010;< 70;BETWEEN -5 AND 1;> 2154;> 3000;BETWEEN 1 AND 3000", "oltp"},
		{"enum('2','1','b')", "'2';'1';'b'", "= '1';IN ('2', 'B')", "native"},
		{"set('a','b')", "'a,b';''", "= 'a,b';= ''", "native"},
		{"bit(16)", "0x3132;12", "= CAST('12' AS BYTES)", "native"},
		{"bit(1)", "0;1", "= true;= false;IN (true, false)", "oltp"},
		{"tinyint(1)", "0;1;2;-1", "= 2;> 0", "oltp"},
		{"char(4)", "'a';'A ';''", "= 'a';= 'A';= 'a ';= ''", "oltp"},
		{"varchar(4) CHARACTER SET latin1", "'é';'e';'e '", "= 'é';IN ('e ', 'E')", "oltp"},
		{"bigint unsigned", "18446744073709551615;18446744073709551614;0", "= 18446744073709551614;IN (18446744073709551615, -1, 0)", "oltp"},
		{"int unsigned", "0;4294967295", "> -1;BETWEEN 1 AND 9999999999", "oltp"},
		{"decimal(30,10)", "12345678901234567890.0000000001;0.1", "IN (12345678901234567890.0000000001, 0.1)", "oltp"},
		{"time(3)", "'10:00:00';'10:00:00.5'", "IN ('10:00:00', '10:00:00.5');= '10:00:00.5';> '10:00:00';<= '10:00:00.5'", "oltp"},
		{"time", "'10:00:00';'00:00:00'", "IN ('10:00:00', '00:00:00');BETWEEN '00:00:00' AND '10:00:00';< '10:00:00'", "oltp"},
		{"date", "'0001-01-01';'2024-02-29';'9999-12-31'", "IN ('0001-01-01', '9999-12-31');< '2024-03-01'", "oltp"},
		{"datetime(3)", "'2024-02-29 10:00:00';'2024-02-29 10:00:00.5'", "IN ('2024-02-29 10:00:00', '2024-02-29 10:00:00.5')", "oltp"},
		{"timestamp(3) NULL", "'2024-02-29 10:00:00';'2024-02-29 10:00:00.5'", "IN ('2024-02-29 10:00:00', '2024-02-29 10:00:00.5')", "oltp"},
		{"binary(2)", "'a';'ab';0xff00", "IN (CAST('a' AS BYTES), CAST('ab' AS BYTES))", "oltp"},
		{"decimal(50,2)", "1.5;123456789012345678901234567890123456789012.25",
			"IN ('1.50', '123456789012345678901234567890123456789012.25')", "oltp"},
		{"bigint", "9007199254740993;9007199254740992", "IN (9007199254740993, 1);> 9007199254740992", "oltp"},
		{"datetime", "'2024-02-29 10:00:00';'2024-02-29 10:00:01'",
			"> '2024-02-29 10:00:00';< '2024-02-29 10:00:01';= '2024-02-29 10:00:00'", "oltp"},
		{"timestamp NULL", "'1970-01-01 00:00:01';'2038-01-01'", "BETWEEN '1960-01-01 00:00:00' AND '2200-01-01 00:00:00'", "oltp"},
	})
}

func TestPostgresTypesAgreeByBothRoutes(t *testing.T) {
	checkTypes(t, testenv.Postgres(t), "ANALYZE ", []typeCase{
		{"char(4)", "'a';'a b'", "= 'a';= 'a   '", "oltp"},
		{"money", "1234.5;-1", "= '$1,234.50';= '1234.5'", "oltp"},
		{"numeric", "1.5;1.50", "= '1.50'", "oltp"},
		{"interval", "'1 day';'24 hours'", "= '1 day'", "oltp"},
		{"jsonb", `'{"a": 1}';'{"a": 1.0}'`, `= '{"a": 1}'`, "oltp"},
		{"bit(3)", "'101';'001'", "= '101'", "oltp"},
		{"uuid", "gen_random_uuid()", "= 'none'", "native"},
		{"oid", "1;4294967295", "> -1", "native"},
		{"timestamp(0)", "'2024-02-29 10:00:00';'2024-02-29 10:00:01'", "> '2024-02-29 10:00:00';< '2024-02-29 10:00:01'", "oltp"},
	})
}

func TestSQLiteValuesAgreeByBothRoutes(t *testing.T) {
	checkTypes(t, "jdbc:sqlite:"+filepath.Join(t.TempDir(), "shop.db"), "ANALYZE ", []typeCase{
		{"TEXT COLLATE NOCASE", "'a';'A';5", "= 'a';= '5'", "oltp"},
		{"TEXT", "'a';x'61'", "= 'a'", "native"},
		{"INTEGER", "5;x'35'", "= 5;BETWEEN 1 AND 9", "native"},
		{"BLOB", "x'61';'a'", "= CAST('a' AS BYTES)", "native"},
		{"DATE", "'2024-01-05';'2024-01-06 00:00:00'", "= '2024-01-06'", "oltp"},
		{"DATE", "'2024-01-05';'2024/01/05';'2025-01-01'", "= '2024-01-05'", "native"},
		{"DATE", "'2024-01-05';20240105", "= '2024-01-05'", "native"},
	})
}

// mapSource fills the stored table t from a source with the given options, and maps it.
func (s *shop) mapSource(options, sinkOptions string) {
	s.Helper()
	path := filepath.Join(s.dir, "t.yaml")
	text := "source: [Jdbc: {url: '${SHOP_URL}', table_path: t, " + options + "}]\nsink: [Table: {table: t, " + sinkOptions + "}]"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.Fatal(err)
	}
	job, err := pipeline.LoadJob(path, nil)
	if err == nil {
		_, err = s.runner.Run(s.Context(), job)
	}
	if err != nil {
		s.Fatal(err)
	}
	s.sql("CREATE MAPPING FOR t FROM JOB '" + path + "'")
}

func TestATypeThatTheJobDeclaredIsNotLookedUp(t *testing.T) {
	s := newShop(t, testenv.Postgres(t), "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)", "INSERT INTO t VALUES (1, '05'), (2, '10')")
	s.mapSource("schema: 'v INT'", "")
	s.sameByBothRoutes("SELECT id FROM t WHERE v BETWEEN 5 AND 10 ORDER BY id")
	s.expect("oltp", "SELECT id FROM t WHERE v = 5", "native", "compares column v, of type text")
}

func TestAFilterOnTheClockStaysNative(t *testing.T) {
	s := newShop(t, testenv.Postgres(t), "CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE, at timestamptz)")
	s.mapSource("where_condition: 'at < now()'", "")
	s.expect("oltp", "SELECT id FROM t WHERE v = 5", "native", "the job's own filter")
}

func TestRowsThatTheSinkMergedDoNotComeBack(t *testing.T) {
	s := newShop(t, "jdbc:sqlite:"+filepath.Join(t.TempDir(), "shop.db"),
		"CREATE TABLE t (id int NOT NULL, v int UNIQUE)", "INSERT INTO t VALUES (1, 5), (1, 6)")
	s.mapSource("", "primary_keys: [id]")
	s.sameByBothRoutes("SELECT id, v FROM t WHERE v IN (5, 6) ORDER BY v")
	s.expect("oltp", "SELECT id FROM t WHERE v = 5", "native", "not unique in the source")
}

func TestRowSecurityAndInheritanceStayNative(t *testing.T) {
	direct := testenv.Postgres(t)
	role := "r" + strings.ToLower(rand.Text()[:12])
	s := newShop(t, direct, "CREATE ROLE "+role+" LOGIN PASSWORD 'p'", "CREATE TABLE t (id int PRIMARY KEY, v int UNIQUE)",
		"INSERT INTO t VALUES (1, 5)", "GRANT SELECT ON t TO "+role)
	defer s.exec("DROP OWNED BY "+role, "DROP ROLE "+role)
	reader, err := url.Parse(testenv.Pooled(t, direct))
	if err != nil {
		t.Fatal(err)
	}
	reader.User = url.UserPassword(role, "p")
	t.Setenv("READER_URL", reader.String())
	s.sql("ALTER CATALOG shop SET ('jdbc_uri' = '${READER_URL}')")
	s.mapSource("", "")

	const query = "SELECT id FROM t WHERE v = 5"
	if s.sameByBothRoutes(query) != "oltp" {
		t.Errorf("a lookup through the pooler: %s", &s.said)
	}
	s.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
	s.sameByBothRoutes(query)
	s.expect("oltp", query, "native", "row-level security")
	s.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY", "CREATE TABLE heir () INHERITS (t)")
	s.expect("oltp", query, "native", "inherit")
}
