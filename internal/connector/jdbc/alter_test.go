package jdbc_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/text"
)

// changeSchema takes table t through one schema change, and commits.
func (s *server) changeSchema(from, to *catalog.Table, options ...any) error {
	s.Helper()
	sink := s.start(s.options(options...), from, abi.Upsert)
	defer sink.Close()
	if err := sink.Evolve(s.Context(), 0, catalog.Compare(from, to, nil)); err != nil {
		return err
	}
	return s.commit(sink, "altered")
}

func (s *server) mentions(got string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(got), strings.ToLower(part)) {
			s.Errorf("%q is missing from\n%s", part, got)
		}
	}
}

func TestAlteredColumnsOfMySQLKeepTheirAttributes(t *testing.T) {
	s := open(t, database.MySQL)
	s.exec(`CREATE TABLE t (id smallint unsigned AUTO_INCREMENT PRIMARY KEY COMMENT 'it''s NOT NULL, \\ (',
		name varchar(5) CHARSET latin1 COLLATE latin1_german1_ci NOT NULL DEFAULT (concat('a', 'b')),
		seen timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
		n int NOT NULL DEFAULT -1 INVISIBLE CHECK (n < 5), face varchar(5) CHARSET utf8mb4 NOT NULL DEFAULT '😀')`)
	from := s.table("id SMALLINT, name STRING NOT NULL, seen TIMESTAMP_LTZ(0) NOT NULL, n INT NOT NULL, face STRING NOT NULL, PRIMARY KEY (id)")
	to := s.table("id INT, name STRING, seen TIMESTAMP_LTZ(3), n BIGINT, face STRING, PRIMARY KEY (id)")
	from.Columns[1].Length, from.Columns[4].Length, to.Columns[1].Length = 5, 5, 9
	s.must(s.changeSchema(from, to))
	var name, create string
	s.must(s.SQL().QueryRow("SHOW CREATE TABLE t").Scan(&name, &create))
	s.mentions(strings.NewReplacer("(10)", "", "(20)", "").Replace(create), `int unsigned NOT NULL AUTO_INCREMENT COMMENT 'it''s NOT NULL, \\ ('`,
		"varchar(9) CHARACTER SET latin1 COLLATE latin1_german1_ci", "concat(", "`n` bigint", "INVISIBLE", "`n` < 5",
		"timestamp(3) NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)")
	s.exec("INSERT INTO t (seen) VALUES (NULL)", "INSERT INTO t (id, name, seen, n, face) VALUES (70000, NULL, NULL, NULL, NULL)")
	s.holds("1 ab null -1 😀", "70000 null null null null")
}

func TestAlteringUnderOtherModesOfMySQL(t *testing.T) {
	s := open(t, database.MySQL)
	s.SQL().SetMaxOpenConns(1)
	s.exec("SET sql_mode = concat(@@sql_mode, ',ANSI_QUOTES,PIPES_AS_CONCAT,ONLY_FULL_GROUP_BY,HIGH_NOT_PRECEDENCE')",
		`CREATE TABLE t (id int, "a""b" varchar(5) NOT NULL DEFAULT 'x"?' COMMENT '"')`)
	id, err := s.Resolve("t")
	s.must(err)
	live, err := s.Define(s.Context(), s.SQL(), id)
	s.must(err)
	statements, err := s.DropNotNull(s.Context(), s.SQL(), live, live.Columns[1])
	s.must(err)
	s.exec(statements...)
	s.exec("INSERT INTO t VALUES (1, DEFAULT), (2, NULL)")
	table, got := s.read()
	s.same(got, `1 "x\"?"`, "2 null")
	s.same([]string{table.Columns[1].Comment}, `"`)
}

func TestAlteredColumnsOfPostgreSQLKeepTheirAttributes(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec(`CREATE TABLE t (id serial PRIMARY KEY, name varchar(5) COLLATE "C" DEFAULT lower('AB'), n text DEFAULT '7', m int DEFAULT 1 + 1)`,
		"ALTER TABLE t ALTER name SET STORAGE EXTERNAL", "CREATE TABLE child (id int REFERENCES t)")
	from := s.table("id INT, name STRING, n STRING, m INT, PRIMARY KEY (id)")
	to := s.table("id BIGINT, name STRING, n INT, m STRING, PRIMARY KEY (id)")
	from.Columns[1].Length = 5
	s.must(s.changeSchema(from, to, "allow_destructive_changes", true))
	s.exec("INSERT INTO t DEFAULT VALUES")
	s.holds("1 ab 7 2")
	s.same([]string{s.firstValue(`SELECT concat_ws(' ', atttypid::regtype, attcollation::regcollation, attstorage)
		FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'name'`)}, `text "C" e`)
}

func TestAlteredColumnsOfSQLiteKeepTheirAttributes(t *testing.T) {
	s := open(t, database.SQLite)
	s.url += "?foreign_keys=on"
	const create = `CREATE TABLE t (id SMALLINT PRIMARY KEY, -- n DECIMAL(5,1),
		[n] DECIMAL (5, 1) /* , */ UNIQUE DEFAULT (1 + 1) CHECK (n != ', n INT'))`
	s.exec(create, "CREATE TABLE child (id INT REFERENCES t ON DELETE CASCADE ON UPDATE SET NULL, n REFERENCES t (n))", "CREATE TABLE log (what)",
		"INSERT INTO t VALUES (1, 1.5), (2, 3)", "INSERT INTO child VALUES (1, NULL)",
		"CREATE TRIGGER changed AFTER UPDATE ON t BEGIN INSERT INTO log VALUES (1); END")
	from, to := s.table("id SMALLINT, n DECIMAL(5,1), PRIMARY KEY (id)"), s.table("id BIGINT, n DECIMAL(30,2), PRIMARY KEY (id)")
	s.must(s.changeSchema(from, to))
	s.holds("1 1.50", "2 3.00")
	want := strings.NewReplacer("SMALLINT", "BIGINT", "DECIMAL (5, 1)", "DECIMAL_TEXT(30,2)").Replace(create)
	s.same([]string{s.firstValue("SELECT sql FROM sqlite_schema WHERE name = 't'")}, want)
	s.same([]string{s.firstValue("PRAGMA integrity_check")}, "ok")
	s.exec("UPDATE t SET n = '4.00' WHERE n = '3.00'")
	s.same([]string{s.firstValue("SELECT (SELECT id FROM child) || ' ' || count(*) FROM log")}, "1 1")
	s.refuses(s.changeSchema(to, s.table("id STRING, n DECIMAL(30,2), PRIMARY KEY (id)")), "ON UPDATE")

	s.exec("DROP TABLE child", "DROP TABLE t", "CREATE TABLE t (id INT PRIMARY KEY)", "CREATE TABLE child (id INT REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1)", "INSERT INTO child VALUES (1)")
	s.must(s.changeSchema(s.table("id INT, PRIMARY KEY (id)"), s.table("id STRING, PRIMARY KEY (id)")))
	s.same([]string{s.firstValue("SELECT typeof(t.id) || (SELECT count(*) FROM pragma_foreign_key_check) FROM t JOIN child USING (id)")}, "text0")

	s.exec("DROP TABLE child", "DROP TABLE t", "CREATE TABLE t (id INTEGER PRIMARY KEY, n INT) STRICT", "INSERT INTO t VALUES (1, 7)")
	from, to = s.table("id BIGINT, n INT, PRIMARY KEY (id)"), s.table("id BIGINT, n DECIMAL(30,2), day DATE, PRIMARY KEY (id)")
	s.must(s.changeSchema(from, to))
	s.holds("1 7.00 null")
	s.refuses(s.changeSchema(to, s.table("id STRING, n DECIMAL(30,2), day DATE, PRIMARY KEY (id)")), "rowid")
}

func TestColumnsOfForeignKeysOnMySQL(t *testing.T) {
	s := open(t, database.MySQL)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, code varchar(5) UNIQUE)",
		"CREATE TABLE child (id int, code varchar(5), FOREIGN KEY (id) REFERENCES t (id), FOREIGN KEY (code) REFERENCES t (code))")
	from := s.table("id INT, code STRING, PRIMARY KEY (id)")
	from.Columns[1].Length = 5
	to := from.Clone()
	to.Columns[0].Type = catalog.TypeOf(catalog.BigInt)
	s.refuses(s.changeSchema(from, to), "drop the foreign key")
	if s.product() == database.MySQL { // MariaDB has no way
		to = from.Clone()
		to.Columns[1].Length = 200
		s.must(s.changeSchema(from, to))
	}
}

func TestConversionsDoNotRound(t *testing.T) {
	onEach(t, func(s *server) {
		for _, c := range []struct{ from, to, exact, converted, inexact string }{
			{"DECIMAL(5,2)", "DECIMAL(5,1)", "1.50", "1.5", "1.25"},
			{"DOUBLE", "INT", "2", "2", "2.5"},
			{"DOUBLE", "DECIMAL(20,17)", "0.30000000000000004", "0.30000000000000004", "1e-20"},
			{"DECIMAL(30,0)", "DOUBLE", "5", "5.0", "9007199254740993"},
			{"TIMESTAMP", "DATE", "2024-02-29T00:00:00", "2024-02-29", "2024-02-29T10:00:00"},
			{"STRING", "INT", "7", "7", "seven"},
			{"BIGINT", "BOOLEAN", "1", "true", "2"},
		} {
			from, to := s.table("id INT, v "+c.from+", PRIMARY KEY (id)"), s.table("id INT, v "+c.to+", PRIMARY KEY (id)")
			s.must(s.load(s.options(), from, abi.Upsert, s.rows(from, "+U 1 "+c.exact, "+U 2 "+c.inexact, "+U 3 ~")))
			s.refuses(s.changeSchema(from, to, "allow_destructive_changes", true), "would round")
			s.exec("DELETE FROM t WHERE id = 2")
			s.must(s.changeSchema(from, to, "allow_destructive_changes", true))
			s.holds("1 "+c.converted, "3 null")
			s.exec("DROP TABLE t")
		}
	})
}

func TestRebuildNarrowsAColumnOfATableThatStays(t *testing.T) {
	onEach(t, func(s *server) {
		from, to := s.table("id INT, v DOUBLE, PRIMARY KEY (id)"), s.table("id INT, v DECIMAL(20,1), PRIMARY KEY (id)")
		s.must(s.load(s.options(), from, abi.Upsert, s.rows(from, "+U 1 1.25")))
		s.exec("CREATE INDEX mine ON t (v)")
		setup := s.options()
		setup.Rebuild = true
		sink := s.start(setup, to, abi.Upsert)
		err := s.commit(sink, "one", s.rows(to, "+U 1 1.2"))
		s.must(sink.Close())
		if s.Dialect() == database.MySQL { // which could not take the rounding back
			s.refuses(err, "RECREATE_SCHEMA")
			s.holds("1 1.25")
			return
		}
		s.must(err)
		s.holds("1 1.2")
	})
}

func TestColumnsWidenedToTextKeepTheirValues(t *testing.T) {
	onEach(t, func(s *server) {
		const schema = "id INT, a FLOAT, b DOUBLE, c BOOLEAN, d TIMESTAMP, e TIMESTAMP_LTZ, f DECIMAL(5,2), g TIME, PRIMARY KEY (id)"
		from := s.table(schema)
		to := from.Clone()
		for i := range to.Columns[1:] {
			to.Columns[i+1].Type = catalog.TypeOf(catalog.String)
		}
		b := s.rows(from, "+U 1 1.2345678 0.30000000000000004 true 2024-02-29T10:00:00.5 2024-02-29T10:00:00Z 1.50 10:00:00")
		s.must(s.load(s.options(), from, abi.Upsert, b))
		s.must(s.changeSchema(from, to))
		_, got := s.read("schema", schema)
		s.same(got, lines(b)...)
	})
}

func TestDefaultsOfAddedColumnsReachOldRows(t *testing.T) {
	onEach(t, func(s *server) {
		schema, defaults := "id INT", []string{"1"}
		for i, c := range [][2]string{
			{"ARRAY<INT>", "[1,null]"}, {"ARRAY<STRING>", `["it's","a\"\\😀"]`}, {"ARRAY<DOUBLE>", "[0.9999999999999999]"}, {"ARRAY<DATE>", "[]"},
			{"ARRAY<ARRAY<INT>>", "[[1],[2]]"}, {"STRING", hostile}, {"BYTES", "AP8n"}, {"FLOAT", "0.1"}, {"DECIMAL(30,2)", "-1.50"},
		} {
			schema, defaults = schema+fmt.Sprint(", c", i, " ", c[0]), append(defaults, c[1])
		}
		from, to := s.table("id INT, PRIMARY KEY (id)"), s.table(schema+", PRIMARY KEY (id)")
		want := changelog.NewBatch(to, 0)
		for i, value := range defaults {
			to.Columns[i].Default = &value
			s.must(text.ParseDefault(want.Columns[i], value))
		}
		want.EndRow(abi.Insert)
		s.must(s.load(s.options(), from, abi.Upsert, s.rows(from, "+U 1")))
		for range 2 { // the second time as after a crash, with the columns there
			s.must(s.changeSchema(from, to))
			_, got := s.read("schema", schema)
			s.same(got, lines(want)...)
		}
		s.must(s.load(s.options("schema_save_mode", "RECREATE_SCHEMA"), to, abi.Upsert))
		s.exec("INSERT INTO t (id) VALUES (1)")
		_, got := s.read("schema", schema)
		s.same(got, lines(want)...)

		if s.Dialect() != database.SQLite {
			finer := to.Clone()
			finer.Columns = slices.Concat(to.Columns, s.table("fine TIMESTAMP(9)").Columns)
			finer.Columns[len(to.Columns)].Default = new("2024-02-29T10:00:00.123456789")
			s.refuses(s.changeSchema(to, finer), "cannot get its default")
		}
	})
}
