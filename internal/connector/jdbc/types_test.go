package jdbc_test

import (
	"errors"
	"fmt"
	"math"
	"net"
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

const hostile = "'); DROP TABLE t; -- \"`\\ \\N ? $1 %s\t\r\n\\.\n{a,b} é"

var everyType = []struct {
	name   string
	values []any
}{
	{"BOOLEAN", []any{"true", "false"}},
	{"TINYINT", []any{"-128", "127"}},
	{"SMALLINT", []any{"-32768", "32767"}},
	{"INT", []any{"-2147483648", "2147483647"}},
	{"BIGINT", []any{"-9223372036854775808", "9223372036854775807"}},
	{"FLOAT", []any{"1.2345678", "-3.4028235e38", "1e-38"}},
	{"DOUBLE", []any{"0.30000000000000004", "-1.7976931348623157e308", "5e-324"}},
	{"DECIMAL(38,10)", []any{"-9999999999999999999999999999.9999999999", "9999999999999999999999999999.9999999998", "0.1"}},
	{"DECIMAL(15,2)", []any{"9999999999999.99", "-0.01", "5"}},
	{"STRING", []any{"", hostile + "😀", "007 ", "007", "NULL"}},
	{"BYTES", []any{"", "AP9cCQoN", "XHg0MQ=="}},
	{"DATE", []any{"0001-01-01", "9999-12-31", "0000-03-01"}},
	{"TIME", []any{"00:00:00", "23:59:59.999999"}},
	{"TIMESTAMP", []any{"0001-01-01T00:00:00", "9999-12-31T23:59:59.999999", "1969-12-31T23:59:59.5"}},
	{"TIMESTAMP(3)", []any{"2024-02-29T10:00:00.123"}},
	{"TIMESTAMP(9)", []any{"2024-02-29T10:00:00.123456"}},
	{"TIMESTAMP_LTZ", []any{"1800-01-01T00:00:00+02:00", "2400-02-29T10:00:00.000001Z"}},
	{"ARRAY<STRING>", []any{[]any{}, []any{nil, "NULL", "", hostile}}},
	{"ARRAY<BYTES>", []any{[]any{"AP9cCQoN", nil}}},
	{"ARRAY<TIMESTAMP_LTZ>", []any{[]any{"2024-02-29T10:00:00.5Z"}}},
	{"ARRAY<DECIMAL(10,2)>", []any{[]any{"1.50", nil}}},
	{"ARRAY<ARRAY<INT>>", []any{[]any{[]any{"1"}, []any{}, nil, []any{"2", "3"}}}},
	{"MAP<STRING,DOUBLE>", []any{abi.Map{{Key: "a", Value: nil}, {Key: hostile, Value: "NaN"}}, abi.Map{}}},
	{"STRUCT<a DATE, b MAP<INT,BYTES>>", []any{[]any{"2024-02-29", abi.Map{{Key: "1", Value: "AP8="}}}}},
}

func TestEveryTypeRoundTrips(t *testing.T) {
	onEach(t, func(s *server) {
		schema := "id INT"
		for i, c := range everyType {
			schema += fmt.Sprintf(", c%d %s", i, c.name)
		}
		table := s.table(schema + ", PRIMARY KEY (id)")
		b := changelog.NewBatch(table, 0)
		for row := range 6 {
			b.Columns[0].AppendInt(int64(row))
			for i, c := range everyType {
				s.must(text.ParseTree(b.Columns[i+1], append(slices.Clone(c.values), make([]any, 6)...)[row]))
			}
			b.EndRow(abi.Insert)
		}
		for range 2 { // the second time as updates of the table that the first made
			s.must(s.load(s.options(), table, abi.Append, b))
			_, got := s.read("schema", schema)
			s.same(got, lines(b)...)
		}
		described, _ := s.read()
		for i, c := range table.Columns {
			if got := described.Columns[i].Type; !got.Equal(c.Type) && !c.Type.Kind.IsNested() && !slices.Contains([]string{
				"postgresql TINYINT", "postgresql TIMESTAMP(9)", "mysql TIMESTAMP(9)", "mysql TIMESTAMP_LTZ"}, s.Dialect()+" "+c.Type.Expanded()) {
				s.Errorf("%s comes back as %s", c.Type, got)
			}
		}
		_, got := s.read("query", "SELECT * FROM t;", "schema", schema)
		s.same(got, lines(b)...)
	})
}

func TestEveryScalarIsAKey(t *testing.T) {
	onEach(t, func(s *server) {
		for _, c := range everyType[:17] {
			table := s.table("k " + c.name + ", PRIMARY KEY (k)")
			b := changelog.NewBatch(table, 0)
			for _, value := range c.values {
				s.must(text.ParseTree(b.Columns[0], value))
				b.EndRow(abi.Insert)
			}
			deletion := b.Take([]int32{0})
			deletion.Kinds = []abi.RowKind{abi.Delete}
			s.must(s.load(s.options("schema_save_mode", "RECREATE_SCHEMA"), table, abi.Retract, b, deletion))
			described, got := s.read("schema", "k "+c.name)
			s.same(got, lines(b)[1:]...)

			got, id := nil, described.ID
			s.must(s.Query(s.Context(), "SELECT k FROM "+s.QuoteTable(id)+" WHERE k = "+s.Placeholder(1), []any{s.Bind(b.Columns[0], b.Len-1)},
				table, 10, func(decode func() (changelog.Part, error)) error {
					part, err := decode()
					got = lines(part.Batch)
					return err
				}))
			s.same(got, lines(b)[max(b.Len-1, 1):]...)
		}
	})
}

func TestHostileNamesAndComments(t *testing.T) {
	onEach(t, func(s *server) {
		table := s.table("a STRING NOT NULL, b INT NOT NULL, c STRING")
		table.ID.Name, table.Comment = hostile, hostile+" */"
		table.Columns[0].Name, table.Columns[1].Name = hostile, "select"
		table.Columns[2].Default, table.Columns[2].Comment, table.Columns[2].Length = new(hostile), hostile, 99
		table.SetPrimaryKey(catalog.Key{Columns: []string{hostile}})
		table.Constraints = []catalog.Constraint{{Kind: catalog.UniqueKey, Columns: []string{"select"}}}
		s.must(s.load(s.options("table", "${table_name}"), table, abi.Retract, s.rows(table, "+I a 1 x", "+I A 2 y"),
			s.rows(table, "-D a 1 x", "-U A 2 y", "+U A 3 z")))
		got, rows := s.read("table", `"`+strings.ReplaceAll(hostile, `"`, `""`)+`"`)
		s.same(rows, `"A" 3 "z"`)
		c := got.Columns[2]
		if !slices.Equal(got.Names(), table.Names()) || !slices.EqualFunc(database.Keys(got), database.Keys(table), slices.Equal) ||
			c.Default == nil || *c.Default != hostile || c.Length != 99 || c.NotNull || !got.Columns[1].NotNull {
			s.Errorf("the table came back as %+v", got)
		}
		if s.Dialect() != database.SQLite && (got.Comment != table.Comment || c.Comment != hostile) {
			s.Errorf("the comments came back as %q and %q", got.Comment, c.Comment)
		}
	})
}

func TestTypesThatWeLack(t *testing.T) {
	const reject = `reject column "v"`
	cases := map[string][][3]string{
		database.PostgreSQL: {
			{"numeric", "1e-40", `"0.0000000000000000000000000000000000000001"`}, {"numeric(3,-2)", "1200", `"1200"`},
			{"interval", "'1 day 2 hours'", `"1 day 02:00:00"`}, {"jsonb", `'{"a":1}'`, `"{\"a\": 1}"`}, {"mood[]", "'{sad}'", `["sad"]`},
			{"price", "1.5", "1.50"}, {"float8", "'-Infinity'", `"-Infinity"`},
		},
		database.MySQL: {
			{"bigint unsigned", "18446744073709551615", "18446744073709551615"}, {"tinyint unsigned", "255", "255"}, {"tinyint(1)", "2", "2"},
			{"date", "'0000-00-00'", reject}, {"datetime", "'2024-00-10 00:00:00'", reject}, {"time", "'-01:00:00'", reject}, {"time", "'24:00:00'", reject},
			{"bit(1)", "1", "true"}, {"bit(9)", "257", `"AQE="`}, {"year", "2024", "2024"}, {"enum('a(1)','unsigned')", "'unsigned'", `"unsigned"`},
			{"decimal(40,0)", "7", `"7"`}, {"timestamp", "'2024-02-29 10:00:00'", `"2024-02-29T10:00:00Z"`},
		},
		database.SQLite: {
			{"INTEGER", "'x'", reject}, {"INT", "1.5", reject}, {"NUMERIC", "1.5", `"1.5"`}, {"NUMERIC", "1234567.5", `"1234567.5"`},
			{"", "7", `"7"`}, {"DATE", "'soon'", reject},
			{"DATE", "'2024-02-29 10:00:00'", reject}, {"TEXT", "x'ff'", reject}, {"DATETIME", "'2024-02-29T10:00:00'", `"2024-02-29T10:00:00"`},
		},
	}
	onEach(t, func(s *server) {
		if s.Dialect() == database.PostgreSQL {
			s.exec("CREATE TYPE mood AS ENUM ('sad')", "CREATE DOMAIN price AS numeric(5,2)")
		}
		if s.Dialect() == database.MySQL { // whose own mode may forbid zero dates
			s.SQL().SetMaxOpenConns(1)
			s.exec("SET sql_mode = 'STRICT_ALL_TABLES'")
		}
		for _, c := range cases[s.Dialect()] {
			s.exec("CREATE TABLE t (v "+c[0]+")", "INSERT INTO t VALUES ("+c[1]+")")
			if _, got := s.read(); !slices.Equal(got, c[2:]) {
				s.Errorf("%s %s reads as %s, want %s", c[0], c[1], got, c[2])
			}
			s.exec("DROP TABLE t")
		}
	})
}

func TestValuesThatWeLackAreCopiedWithinPostgreSQL(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE a (n numeric(5,2), at timestamp, bc date, far date, midnight time, grid int[], shifted int[], words text[])",
		"INSERT INTO a VALUES ('NaN', 'infinity', '0044-03-15 BC', '10000-01-01', '24:00', '{{1},{2}}', '[0:0]={1}', '{{\"ab \"}}')")
	s.must(s.copyTable("a", "t"))
	s.same([]string{s.firstValue("SELECT t::text FROM t")}, s.firstValue("SELECT a::text FROM a"))
}

func TestSQLiteDatesDeclaredAsStringsKeepTheirText(t *testing.T) {
	s := open(t, database.SQLite)
	s.exec("CREATE TABLE t (day DATE, at TIMESTAMP)", "INSERT INTO t VALUES ('2024-02-29', '2024-02-29T10:00:00.50Z'), ('soon', NULL)")
	for _, query := range []any{nil, "SELECT * FROM t -- all"} {
		_, got := s.read("query", query, "schema", "day STRING, at STRING")
		s.same(got, `"2024-02-29" "2024-02-29T10:00:00.50Z"`, `"soon" null`)
	}
}

func TestValuesAreNotChanged(t *testing.T) {
	onEach(t, func(s *server) {
		if s.Dialect() == database.SQLite {
			s.exec("CREATE TABLE t (v DECIMAL(20,0))")
			table := s.table("v DECIMAL(20,0)")
			s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I 12345678901234567891")), "would round")
			table = s.table("v STRING")
			s.exec("DROP TABLE t", "CREATE TABLE t (v NUMERIC)")
			s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I 007")), "as a number")
			return
		}
		s.exec("CREATE TABLE t (a time(0), b varchar(2), c double precision NOT NULL)")
		table := s.table("a TIME, b STRING, c DOUBLE")
		s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I 10:00:00.5 ~ 1")), "more digits of a second")
		s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I ~ ~ ~")), `column "c": the value is NULL`)
		b := changelog.NewBatch(table, 0)
		s.must(b.AppendRow(abi.Insert, nil, "éé ", math.Pi))
		s.refuses(s.load(s.options(), table, abi.Append, b), "too long")
		s.holds()
	})
}

func TestQueriesAndConditions(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE t (id bigint PRIMARY KEY, price decimal(5,2))", "INSERT INTO t VALUES (1, 1.5), (2, 2.5), (3, 999.99)")
		_, got := s.read("where_condition", "where id > 2")
		s.same(got, "3 999.99")
		_, got = s.read("table", nil, "query", "SELECT count(*) AS n, 'x' AS s FROM t -- all", "where_condition", "n = 3")
		s.same(got, `3 "x"`)
		_, got = s.read("table", nil, "table_list", []any{abi.Map{{Key: "table_path", Value: "t"}}, abi.Map{{Key: "query", Value: "SELECT price FROM t WHERE id = 1"}}})
		s.same(got, "1 1.50", "2 2.50", "3 999.99", "1.50")

		table := s.table("id BIGINT, price DECIMAL(5,2)")
		s.must(s.load(s.options("query", "INSERT INTO t /* ? */ VALUES (?, ?)"), table, abi.Append, s.rows(table, "+I 4 ~")))
		s.holds("1 1.50", "2 2.50", "3 999.99", "4 null")

		readOnly, err := database.Open(s.Context(), database.Config{URL: s.url, ReadOnly: true})
		s.must(err)
		defer readOnly.Close()
		_, err = readOnly.SQL().ExecContext(s.Context(), "DELETE FROM t")
		s.refuses(errors.New(strings.ToLower(fmt.Sprint(err))), "read")
	})
}

func TestErrorsHoldNoPassword(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	for url, transient := range map[string]bool{
		"jdbc:postgresql://HOST/db?user=u&password=hunter2": true, "mysql://u:hunter2@HOST/db": true,
		"postgresql://u:hunter2@HOST/db?sslmode=no": false, "postgresql://u:hunter2%@HOST/db": false,
		"mysql://u:a/hunter2@HOST/db": false, "jdbc:mysql://HOST/db;password=hunter2": false, "jdbc:oracle:u/hunter2@HOST": false,
		"mysql://HOST?hunter2@HOST/db": false, // as from a password with a question mark, whose first part would pass for a port
	} {
		s := &server{T: t, url: strings.Replace(url, "HOST", listener.Addr().String(), 1)}
		_, err := jdbc.Source.Open(t.Context(), s.setup(jdbc.Source.Options))
		if err == nil || strings.Contains(err.Error(), "hunter2") || errors.Is(err, pipeline.ErrTransient) != transient {
			t.Errorf("%s: %v", url, err)
		}
	}
}
