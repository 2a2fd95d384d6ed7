package jdbc_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/pipeline"
)

// firstValue returns the first value that a query gives, as text.
func (s *server) firstValue(query string) (value string) {
	s.Helper()
	s.must(s.SQL().QueryRowContext(s.Context(), query).Scan(&value))
	return value
}

// product is the dialect, but tells MariaDB from MySQL.
func (s *server) product() string {
	if s.Dialect() == database.MySQL && strings.Contains(s.firstValue("SELECT version()"), "MariaDB") {
		return "mariadb"
	}
	return s.Dialect()
}

// copyTable is a whole job from one table of the database to another.
func (s *server) copyTable(from, to string) error {
	s.Helper()
	source, err := jdbc.Source.Open(s.Context(), s.setup(jdbc.Source.Options, "table", from))
	s.must(err)
	defer source.Close()
	var batches []*changelog.Batch
	s.must(source.Read(s.Context(), func(c pipeline.Chunk) error {
		parts, err := c.Decode()
		for _, part := range parts {
			if len(part.Rejects) > 0 {
				return part.Rejects[0].Err
			}
			batches = append(batches, part.Batch)
		}
		return err
	}))
	return s.load(s.options("table", to), source.Streams()[0].Table, abi.Append, batches...)
}

func (s *server) sameTables(a, b string) {
	s.Helper()
	_, want := s.read("table", a)
	_, got := s.read("table", b)
	s.same(got, want...)
}

// landing has values that a column takes, and values that it must refuse.
type landing struct {
	column, stream string
	taken, refused []any
}

var postgresLandings = []landing{
	{"money", "DECIMAL(9,3)", []any{"1.5", "-1234.56"}, []any{"1.005"}},
	{"money", "STRING", []any{"$1,234.50", "12", "-$1"}, []any{"1,5", "0.001", "x"}},
	{"money[]", "ARRAY<DOUBLE>", []any{[]any{"1.5", nil}}, []any{[]any{"1", "1.005"}}},
	{"name", "STRING", []any{strings.Repeat("n", 63)}, []any{strings.Repeat("n", 64), strings.Repeat("é", 32)}},
	{"label", "STRING", []any{"a"}, []any{strings.Repeat("n", 64), "forbidden"}},
	{`"char"`, "STRING", []any{"a", ""}, []any{"ab", "a ", "é"}},
	{"char(3)", "STRING", []any{"a", "ab "}, []any{"a ", "abc "}},
	{"varchar(2)[]", "ARRAY<STRING>", []any{[]any{"a "}}, []any{[]any{"ab "}}},
	{"short", "STRING", []any{"a "}, []any{"ab "}},
	{"oid", "BIGINT", []any{"4294967295"}, []any{"-1"}},
	{"numeric", "STRING", []any{"1.50", "1e40", "NaN"}, []any{"007", " 1", "0x10"}},
	{"numeric(50,2)", "STRING", []any{"1.500", "0.000"}, []any{"1.005", "1e-3", "1e60"}},
	{"numeric(3,-2)", "INT", []any{"1200", "0"}, []any{"1250"}},
	{"interval", "STRING", []any{"90 minutes", "PT1.5S", "1.5 days"}, []any{"1.0000001 seconds", "1.01 years", "soon"}},
	{"interval(0)", "STRING", []any{"1 day 2 seconds"}, []any{"1.5 seconds"}},
	{"interval year", "STRING", []any{"24 months"}, []any{"13 months"}},
	{"timetz(0)", "STRING", []any{"10:00:00+02", "10:00Z"}, []any{"10:00:00.5+02", "now"}},
	{"jsonb", "STRING", []any{`{"b":1,"a":{"b":1.12345678901234567890}}`}, []any{`{"a":1,"a":2}`, `[{"a":1,"\u0061":2}]`, "{"}},
	{"json", "STRING", []any{`{"a":1,"a":2}`}, []any{"{"}},
	{"uuid", "STRING", []any{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"}, []any{"1"}},
	{"mood", "STRING", []any{"sad"}, []any{"SAD", "1"}},
	{"bit(3)", "STRING", []any{"101"}, []any{"1", "1010"}},
	{"point", "STRING", []any{"(1.0, 2)"}, []any{"(0.12345678901234567890,1)"}},
	{"tsvector", "STRING", []any{"'a' 'b':2"}, []any{"to be or not to be"}},
	{"tsrange", "STRING", []any{"[2024-02-29T10:00,)"}, []any{"[2024-02-29 10:00+02,)"}},
	{"tstzrange", "STRING", []any{"[2024-02-29 10:00+02,infinity)"}, []any{"[now,)"}},
	{"daterange", "STRING", []any{"[2024-02-01,2024-02-29]", "empty"}, []any{"[2024-02-29 10:00,)"}},
	{"hstore", "STRING", []any{"bb=>1, a=>NULL"}, []any{"a=>1, a=>2"}},
	{"pair", "STRING", []any{"(1.5,a)"}, []any{"(1.005,a)"}},
	{"time(0)[]", "ARRAY<TIME>", []any{[]any{"10:00:00"}}, []any{[]any{"10:00:00.5"}}},
}

var mysqlLandings = []landing{
	{"year", "SMALLINT", []any{"0", "1901", "2155"}, []any{"5", "99", "1900"}},
	{"year", "BOOLEAN", []any{"false"}, []any{"true"}},
	{`enum('low','it''s','a\\b','x,y','3')`, "STRING", []any{"low", "it's", `a\b`, "x,y", "3"}, []any{"1", "LOW", "low ", ""}},
	{"enum('2','1')", "INT", []any{"1", "2"}, []any{"0"}},
	{"set('a','b')", "STRING", []any{"", "b", "a,b"}, []any{"b,a", "a,a", "3", "A", "a,"}},
	{"char(3)", "STRING", []any{"a", " a"}, []any{"a "}},
	{"varchar(2)", "STRING", []any{"a "}, []any{"ab "}},
	{"tinytext", "STRING", []any{strings.Repeat("a", 254) + " "}, []any{strings.Repeat("é", 127) + "  ", strings.Repeat("a", 256)}},
	{"varchar(5) CHARSET latin1", "STRING", []any{"é"}, []any{"ő"}},
	{"varchar(5) CHARSET utf8mb3", "STRING", []any{"ő"}, []any{"😀"}},
	{"varchar(5) CHARSET sjis", "STRING", []any{"日本"}, []any{"é"}},
	{"binary(2)", "BYTES", []any{"AQA="}, []any{"AQ=="}},
	{"bit(9)", "BYTES", []any{"AQE="}, []any{"AQ==", "AgA=", "AAAB"}},
	{"tinyint(1)", "TINYINT", []any{"100", "-1", "1"}, nil},
	{"int unsigned", "INT", []any{"1"}, []any{"-1"}},
	{"decimal(50,2)", "STRING", []any{"1.50"}, []any{"1.005", "007"}},
	{"double", "DOUBLE", []any{"0.1"}, []any{"NaN"}},
	{"timestamp NULL", "TIMESTAMP_LTZ", []any{"2024-02-29T10:00:00Z"}, []any{"1960-01-01T00:00:00Z", "2024-02-29T10:00:00.5Z"}},
}

var mysqlJSONLandings = []landing{
	{"json", "STRING", []any{`[18446744073709551615, 0.1, "1.12345678901234567890"]`},
		[]any{`{"a":1,"a":2}`, "[18446744073709551616]", `{"a\\":1.12345678901234567890}`, "1e-400"}},
	{"json", "ARRAY<DECIMAL(30,2)>", []any{[]any{"1.5"}}, []any{[]any{"1234567890123456789.25"}}},
}

var sqliteLandings = []landing{
	{"NUMERIC)", "STRING", []any{"7", "x"}, []any{"007", "1e999"}},
	{"NUMERIC)", "DECIMAL(30,2)", []any{"1.5"}, []any{"1234567890123456.25", "123456789012345000"}},
	{"NUMERIC)", "DECIMAL(20,0)", []any{"9223372036854775807"}, []any{"9223372036854775809"}},
	{"POINT)", "STRING", []any{"7"}, []any{"007"}},
	{"ANY) STRICT", "STRING", []any{"007"}, nil},
	{"BOOLEAN NOT NULL ON CONFLICT IGNORE)", "BOOLEAN", []any{"true"}, []any{nil}},
	{"REAL) STRICT", "DOUBLE", []any{"Infinity"}, []any{"NaN"}},
}

func TestValuesLandExactlyOrAreRefused(t *testing.T) {
	onEach(t, func(s *server) {
		cases := map[string][]landing{database.PostgreSQL: postgresLandings, database.SQLite: sqliteLandings,
			"mariadb": mysqlLandings, database.MySQL: slices.Concat(mysqlLandings, mysqlJSONLandings)}[s.product()]
		if s.Dialect() == database.PostgreSQL {
			s.exec("CREATE EXTENSION hstore", "CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN label AS name CHECK (VALUE != 'forbidden')",
				"CREATE DOMAIN short AS varchar(2)", "CREATE TYPE pair AS (n numeric(5,2), s text)")
		}
		for _, c := range cases {
			if s.Dialect() != database.SQLite { // whose cases close the statement themselves
				c.column += ")"
			}
			s.exec("CREATE TABLE t (gauge " + c.column)
			table := s.table("gauge " + c.stream)
			load := func(values ...any) (*changelog.Batch, error) {
				b := changelog.NewBatch(table, 0)
				for _, value := range values {
					s.must(text.ParseTree(b.Columns[0], value))
					b.EndRow(abi.Insert)
				}
				return b, s.load(s.options(), table, abi.Append, b)
			}
			for _, value := range c.refused {
				if _, err := load(c.taken[0], value); err == nil || !strings.Contains(err.Error(), "gauge") {
					s.Errorf("%q into (%s: got the error %v", value, c.column, err)
					s.exec("DELETE FROM t")
				}
			}
			b, err := load(c.taken...)
			if err != nil {
				s.Errorf("%q into (%s: %v", c.taken, c.column, err)
			}
			// Only these keep the very spelling.
			if err == nil && s.Dialect() != database.PostgreSQL && c.column != "json)" {
				_, got := s.read("schema", "gauge "+c.stream)
				s.same(got, lines(b)...)
			}
			s.exec("DROP TABLE t")
		}
	})
}

func TestTablesAreCopiedWithinOneDatabase(t *testing.T) {
	cases := map[string][][2]string{
		database.PostgreSQL: {
			{"money", "-1234.5"}, {"name", "'a b '"}, {`"char"`, "'a'"}, {"char(5)", "'ab'"}, {"char(5)[]", "'{ab}'"}, {"oid", "7"},
			{"numeric(50,3)", "0.5"}, {"numeric(3,-2)", "1200"}, {"numeric(2,5)", "0.00012"}, {"interval day to second(2)", "'1 day 1.25 sec'"},
			{"timetz", "'10:00+02:30'"}, {"inet", "'10.0.0.1'"}, {"cidr", "'10.1'"}, {"macaddr8", "'08:00:2b:01:02:03'"}, {"varbit(9)", "'101'"},
			{"xml", "'<a>b</a>'"}, {"tsvector", "'b a:1'"}, {"tsquery", "'a & !b'"}, {"box[]", "'{(1,2),(0,0.1)}'"},
			{"tstzrange", "'[2024-02-29,infinity)'"},
			{"jsonb", `'{"a": 1e30}'`}, {"json", `'{"a": 1, "a": 2}'`}, {"regclass", "'pg_class'"}, {"float8", "'-0'"}, {"pg_lsn", "'1/A'"},
		},
		database.MySQL: {
			{"year", "2005"}, {"enum('a','😀')", "'😀'"}, {"set('a','b')", "'b,a'"}, {"char(5)", "'ab '"}, {"binary(3)", "'a'"}, {"bit(9)", "1"},
			{"tinyint(1)", "100"}, {"tinyint(1) DEFAULT 1", "1"}, {"float(7,2)", "1.14"}, {"double(9,2)", "1.14"}, {"int(5) zerofill", "7"},
			{"decimal(50,2) zerofill", "7"}, {"decimal(9,2) zerofill", "7"}, {"bigint unsigned", "18446744073709551615"},
			{"json", `JSON_OBJECT('a', 0.9999999999999999e0)`}, {"point", "POINT(1, 2)"}, {"text CHARSET sjis", "'日本'"},
		},
	}
	test := func(s *server) {
		var columns, values []string
		for i, c := range cases[s.Dialect()] {
			columns, values = append(columns, fmt.Sprint("c", i, " ", c[0])), append(values, c[1])
		}
		definition := "(" + strings.Join(columns, ", ") + ")"
		s.exec("CREATE TABLE a "+definition, "CREATE TABLE same "+definition, "INSERT INTO a VALUES ("+strings.Join(values, ", ")+")")
		s.must(s.copyTable("a", "made"))
		s.must(s.copyTable("a", "same"))
		s.sameTables("a", "made")
		s.sameTables("a", "same")
	}
	for dialect := range cases {
		t.Run(dialect, func(t *testing.T) { test(open(t, dialect)) })
	}
}

func TestNumbersInJSONLandExactly(t *testing.T) {
	onEach(t, func(s *server) {
		random := rand.New(rand.NewPCG(1, 2))
		doubles := []float64{0.9999999999999999, 955.8400000000001, 1.23e-30, math.MaxFloat64, math.SmallestNonzeroFloat64}
		for range 2000 {
			doubles = append(doubles, random.Float64(), random.NormFloat64()*100, random.NormFloat64()*math.Pow10(random.IntN(600)-300))
		}
		encoded, err := json.Marshal(doubles)
		s.must(err)
		const schema = "doubles ARRAY<DOUBLE>, decimals MAP<STRING,DECIMAL(38,18)>"
		table := s.table(schema)
		b := changelog.NewBatch(table, 0)
		s.must(text.ParseDefault(b.Columns[0], string(encoded)))
		s.must(text.ParseTree(b.Columns[1], abi.Map{{Key: "a", Value: "12345678901234567890.123456789012345678"}}))
		b.EndRow(abi.Insert)
		s.must(s.load(s.options(), table, abi.Append, b))
		_, got := s.read("schema", schema)
		s.same(got, lines(b)...)
		if s.Dialect() != database.MySQL {
			return
		}

		// MySQL 8 misreads many of these from their shortest text.
		s.exec("DROP TABLE t", "CREATE TABLE t (doubles json)")
		encoded, err = json.Marshal(doubles[:1500])
		s.must(err)
		table = s.table("doubles ARRAY<DOUBLE>")
		b = changelog.NewBatch(table, 0)
		s.must(text.ParseDefault(b.Columns[0], string(encoded)))
		b.EndRow(abi.Insert)
		s.must(s.load(s.options(), table, abi.Append, b))
		_, got = s.read("schema", "doubles ARRAY<DOUBLE>")
		s.same(got, lines(b)...)
	})
}

func TestWideTables(t *testing.T) {
	onEach(t, func(s *server) {
		shape := func(columns int, length int64) (*catalog.Table, string) {
			table, row := s.table("id INT, PRIMARY KEY (id)"), "1"
			table.Comment = strings.Repeat("é😀", 2000)
			for i := range columns {
				table.Columns = append(table.Columns, catalog.Column{Name: fmt.Sprint("q", i), Type: catalog.TypeOf(catalog.String),
					Length: length, Comment: table.Comment, Default: new("x")})
				row += " x"
			}
			return table, row
		}
		for _, c := range []struct {
			columns int
			length  int64
		}{{70, 255}, {60, 255}, {70, 50}, {300, 255}, {300, 10}} {
			from, row := shape(c.columns, c.length)
			to, longer := shape(c.columns+6, c.length)
			sink := s.start(s.options(), from, abi.Upsert)
			s.must(s.commit(sink, "one", s.rows(from, "+U "+row)))
			s.must(sink.Evolve(s.Context(), 0, catalog.Compare(from, to, nil)))
			s.must(s.commit(sink, "two"))
			s.must(sink.Close())
			s.holds(longer)
			s.exec("DROP TABLE t")
		}
	})
}

func TestLongKeys(t *testing.T) {
	onEach(t, func(s *server) {
		table := s.table("n INT, tenant STRING, url STRING, PRIMARY KEY (n, tenant, url)")
		table.Columns[1].Length, table.Columns[2].Length = 10, 2000
		row := "1 a " + strings.Repeat("😀", 700)
		for range 2 {
			s.must(s.load(s.options(), table, abi.Append, s.rows(table, "+I "+row)))
			s.holds(row)
		}
		if s.Dialect() != database.MySQL {
			return
		}
		// A table whose key was shared out evenly still takes the rows.
		s.exec("DROP TABLE t", "CREATE TABLE t (n int, tenant varchar(10), url varchar(253), PRIMARY KEY (n, tenant, url(3)))")
		s.must(s.load(s.options(), table, abi.Append, s.rows(table, "+I 1 a abc1")))
		s.must(s.load(s.options(), table, abi.Append, s.rows(table, "+I 1 a abc1")))
		if s.load(s.options(), table, abi.Append, s.rows(table, "+I 1 a abc2")) == nil {
			s.Error("a key with the same prefix was taken")
		}
		s.holds("1 a abc1")
	})
}

func TestKeysThatDoNotBindTheRows(t *testing.T) {
	cases := map[string][][]string{
		database.PostgreSQL: {{"CREATE TABLE a (id int PRIMARY KEY, v text NOT NULL UNIQUE)", "CREATE TABLE child () INHERITS (a)",
			"INSERT INTO a VALUES (1, 'x')", "INSERT INTO child VALUES (1, 'x'), (1, 'y')"}},
		database.SQLite: {
			{"CREATE TABLE a (id TEXT PRIMARY KEY, v INT)", "INSERT INTO a VALUES (NULL, 1), (NULL, 2), ('x', 3)"},
			{"CREATE TABLE a (id PRIMARY KEY, v INT)", "INSERT INTO a VALUES (1, 1), ('1', 2)"},
		},
	}
	for dialect, tables := range cases {
		for _, statements := range tables {
			t.Run(dialect, func(t *testing.T) {
				s := open(t, dialect)
				s.exec(statements...)
				s.must(s.copyTable("a", "t"))
				s.sameTables("a", "t")
			})
		}
	}
}

func TestArraysOfSeveralDimensionsAreNotCut(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE a (words text[])", `INSERT INTO a VALUES ('{{"ab "}}')`, "CREATE TABLE t (words varchar(2)[])")
	s.refuses(s.copyTable("a", "t"), `column "words"`)
}

func TestNotNullThatOldRowsBreak(t *testing.T) {
	s := open(t, database.PostgreSQL)
	if s.firstValue("SELECT current_setting('server_version_num')::int >= 180000") == "true" {
		s.exec("CREATE TABLE a (v int)", "INSERT INTO a VALUES (NULL)", "ALTER TABLE a ADD NOT NULL v NOT VALID")
	} else {
		s.exec("CREATE TABLE a (v int)", "INSERT INTO a VALUES (NULL)", "ALTER TABLE a ADD CHECK (v IS NOT NULL) NOT VALID")
	}
	s.must(s.copyTable("a", "t"))
	s.holds("null")
}

func TestDefaultsAreCopied(t *testing.T) {
	cases := map[string][]string{
		database.PostgreSQL: {`int[] DEFAULT '{1,2}'`, `text[] DEFAULT ARRAY['it''s]', NULL, 'a"b']`, `text[] DEFAULT ARRAY[]::text[]`,
			`numeric(5,2)[] DEFAULT ARRAY[1.5, -2]`, `date[] DEFAULT '{2024-02-29}'`},
		database.MySQL: {`text DEFAULT ('it''s \\ é')`, `varchar(5) NOT NULL DEFAULT '😀?'`, `float NOT NULL DEFAULT 1.2345678`,
			`varbinary(3) DEFAULT x'00ff'`, `varchar(9) DEFAULT 'it''s \\'`},
		database.SQLite: {`TEXT DEFAULT 'it''s'`},
	}
	onEach(t, func(s *server) {
		definition := "id int"
		for i, c := range cases[s.Dialect()] {
			definition += fmt.Sprint(", c", i, " ", c)
		}
		s.exec("CREATE TABLE a ("+definition+")", "INSERT INTO a (id) VALUES (1)")
		s.must(s.copyTable("a", "t"))
		s.exec("INSERT INTO a (id) VALUES (2)", "INSERT INTO t (id) VALUES (2)")
		s.sameTables("a", "t")
	})
}
