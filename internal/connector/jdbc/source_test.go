package jdbc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
)

// planCopy plans a job that reads a query, and has a sink with the given options.
func (s *server) planCopy(query string, sinkOptions ...any) error {
	s.Helper()
	from, into := s.setup(jdbc.Source.Options, "table", nil, "query", query), s.options(sinkOptions...)
	from.Shared = map[string]any{}
	into.Shared = from.Shared
	source, err := jdbc.Source.Open(s.Context(), from)
	s.must(err)
	defer source.Close()
	_, err = s.plan(into, s.table("id BIGINT NOT NULL"), abi.Append)
	return err
}

const ownSource = "overwrite its own source"

func TestASinkOnItsOwnSourceIsRefused(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE t (id bigint)", "CREATE TABLE u (id bigint, t bigint)", "CREATE VIEW v AS SELECT id FROM t",
			"CREATE VIEW w AS SELECT a.id FROM u JOIN v a ON a.id = u.id")
		for _, query := range []string{"SELECT id FROM t", "SELECT id + 1 AS id FROM w WHERE id > 0",
			"SELECT id FROM u WHERE id > 0 UNION SELECT id FROM t", "WITH t2 AS (SELECT id FROM t) SELECT id FROM t2"} {
			s.refuses(s.planCopy(query), ownSource)
		}
		s.refuses(s.planCopy("SELECT id FROM t", "table", "v"), ownSource)

		for _, query := range []string{"SELECT t AS id FROM u t", "WITH t AS (SELECT id FROM u) SELECT id FROM t -- FROM t"} {
			s.must(s.planCopy(query))
		}
		const newRows = "SELECT id FROM u WHERE id > (SELECT max(id) FROM t) ORDER BY id"
		s.must(s.planCopy(newRows))
		s.refuses(s.planCopy(newRows, "data_save_mode", "DROP_DATA"), "cannot empty it first")

		other := open(s.T, s.Dialect())
		other.exec("CREATE TABLE t (id bigint)")
		s.must(s.planCopy("SELECT id FROM t", "url", other.url))

		switch s.Dialect() {
		case database.SQLite:
			for _, link := range []func(string, string) error{os.Symlink, os.Link} {
				path := filepath.Join(s.TempDir(), "link.db")
				s.must(link(s.Place(), path))
				s.refuses(s.planCopy("SELECT id FROM main.t", "url", "jdbc:sqlite:"+path, "table", "T"), ownSource)
			}
		case database.MySQL:
			id, err := s.Resolve("t")
			s.must(err)
			s.refuses(s.planCopy("SELECT id FROM t", "url", strings.Replace(other.url, "127.0.0.1", "localhost", 1),
				"database", id.Database), ownSource)
		default:
			pooled := testenv.Pooled(s.T, strings.TrimPrefix(s.url, "jdbc:"))
			s.refuses(s.planCopy("SELECT id FROM T", "url", strings.Replace(pooled, "127.0.0.1", "localhost", 1)), ownSource)
		}
	})
}

func TestPartitionsOverlapOnlyWithTheirParent(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE t (id bigint) PARTITION BY LIST (id)",
		"CREATE TABLE one PARTITION OF t FOR VALUES IN (1)", "CREATE TABLE two PARTITION OF t FOR VALUES IN (2)")
	s.refuses(s.planCopy("SELECT id FROM one"), ownSource)
	s.refuses(s.planCopy("SELECT id FROM t", "table", "two"), ownSource)
	s.must(s.planCopy("SELECT id FROM one", "table", "two"))
	s.must(s.planCopy("SELECT id FROM t WHERE id = 1", "table", "two"))
}

func TestAStreamingJobIsRefused(t *testing.T) {
	s := open(t, database.SQLite)
	setup := s.setup(jdbc.Source.Options)
	setup.Streaming = true
	_, err := jdbc.Source.Open(t.Context(), setup)
	s.refuses(err, "STREAMING")
}

func TestTablesAreReadAtOneMoment(t *testing.T) {
	onEach(t, func(s *server) {
		if s.Dialect() == database.SQLite {
			s.exec("PRAGMA journal_mode = WAL") // or the writer would wait
		}
		s.exec("CREATE TABLE t (id int)", "CREATE TABLE u (id int)", "INSERT INTO t VALUES (1)", "INSERT INTO u VALUES (1)")
		tables := []any{abi.Map{{Key: "table_path", Value: "t"}}, abi.Map{{Key: "table_path", Value: "u"}}}
		source, err := jdbc.Source.Open(s.Context(), s.setup(jdbc.Source.Options, "table", nil, "table_list", tables))
		s.must(err)
		defer source.Close()
		var got []string
		s.must(source.Read(s.Context(), func(c pipeline.Chunk) error {
			s.exec("INSERT INTO t VALUES (2)", "INSERT INTO u VALUES (2)")
			parts, err := c.Decode()
			got = append(got, lines(parts[0].Batch)...)
			return err
		}))
		s.same(got, "1", "1")
	})
}

func TestATableThatIsBeingReloadedDoesNotLookEmpty(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
	source, err := jdbc.Source.Open(s.Context(), s.setup(jdbc.Source.Options))
	s.must(err)
	defer source.Close()
	reload, err := s.SQL().BeginTx(s.Context(), nil)
	s.must(err)
	_, err = reload.ExecContext(s.Context(), "TRUNCATE t; INSERT INTO t VALUES (2)")
	s.must(err)

	var got []string
	done := make(chan error)
	go func() {
		done <- source.Read(s.Context(), func(c pipeline.Chunk) error {
			parts, err := c.Decode()
			got = append(got, lines(parts[0].Batch)...)
			return err
		})
	}()
	for waits := false; !waits; time.Sleep(10 * time.Millisecond) {
		const query = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		s.must(s.SQL().QueryRowContext(s.Context(), query).Scan(&waits))
	}
	s.must(reload.Commit())
	s.must(<-done)
	s.same(got, "2")
}

func TestSourceAndSinkBehindAPooler(t *testing.T) {
	s := open(t, database.PostgreSQL)
	id, err := s.Resolve("t")
	s.must(err)
	s.exec("ALTER DATABASE "+id.Database+" SET bytea_output = escape", "ALTER DATABASE "+id.Database+" SET extra_float_digits = -5")
	s.url = testenv.Pooled(t, strings.TrimPrefix(s.url, "jdbc:"))
	table := s.table("id INT NOT NULL, b BYTES, d DOUBLE")
	for _, d := range []string{"0.1", "3.141592653589793"} {
		s.must(s.load(s.options("primary_keys", []any{"id"}), table, abi.Append, s.rows(table, "+I 1 YQ== "+d)))
		s.holds("1 YQ== " + d)
	}
	for range 2 {
		s.must(s.load(s.options("query", "UPDATE t SET id = ?, b = ?, d = ?"), table, abi.Append, s.rows(table, "+I 2 ~ ~")))
	}
	_, got := s.read("query", "SELECT id, (SELECT count(*) FROM pg_prepared_statements) AS n FROM t")
	s.same(got, "2 0")
}

func TestPartitionBoundsAreObeyedOrRefused(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1), (2), (3), (4)")
		bounds := []any{"partition_column", "id", "partition_lower_bound", int64(2), "partition_upper_bound", "3"}
		_, got := s.read(append(bounds, "query", "SELECT * FROM t", "where_condition", "id <> 1")...)
		s.same(got, "2", "3")
		_, err := jdbc.Source.Open(s.Context(), s.setup(jdbc.Source.Options, bounds...))
		s.refuses(err, "where_condition")
	})
}

func TestMySQLParametersThatChangeValues(t *testing.T) {
	s := open(t, database.MySQL)
	s.exec("CREATE TABLE t (flag tinyint(1) DEFAULT 1, day date NOT NULL)", "INSERT IGNORE INTO t VALUES (1, '0000-00-00')")
	table, got := s.read("url", s.url+"?tinyInt1isBit=false&zeroDateTimeBehavior=convertToNull")
	s.same(got, "1 null")
	s.must(table.Validate())
	if table.Columns[1].NotNull {
		t.Error("a column whose zero dates become NULL is NOT NULL")
	}
}
