package jdbc_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

func TestSaveModes(t *testing.T) {
	onEach(t, func(s *server) {
		table := s.table("id INT, v STRING")
		load := func(row string, options ...any) error {
			return s.load(s.options(options...), table, abi.Append, s.rows(table, "+I "+row))
		}
		s.refuses(load("1 a", "schema_save_mode", "ERROR_WHEN_SCHEMA_NOT_EXIST"), "does not exist")
		s.refuses(load("1 a", "schema_save_mode", "IGNORE"), "does not exist")
		s.must(load("1 a", "data_save_mode", "ERROR_WHEN_DATA_EXISTS"))
		s.refuses(load("1 a", "data_save_mode", "ERROR_WHEN_DATA_EXISTS"), "has rows")
		s.must(load("1 a", "schema_save_mode", "IGNORE"))
		s.must(load("2 b", "schema_save_mode", "ERROR_WHEN_SCHEMA_NOT_EXIST"))
		s.holds("1 a", "1 a", "2 b")
		s.must(load("3 c", "data_save_mode", "CUSTOM_PROCESSING", "custom_sql", "DELETE FROM t WHERE id = 1"))
		s.holds("2 b", "3 c")

		failing := s.start(s.options("data_save_mode", "DROP_DATA"), table, abi.Append)
		s.must(failing.Write(s.Context(), 0, s.rows(table, "+I 9 z")))
		s.must(failing.Close())
		s.holds("2 b", "3 c")
		s.must(load("4 d", "data_save_mode", "DROP_DATA"))
		s.holds("4 d")

		table = s.table("id DOUBLE, w STRING")
		s.refuses(load("1.5 e"), `and the rows need `)
		s.refuses(load("1.5 e"), `it has no column "w"`)
		s.must(load("1.5 e", "schema_save_mode", "RECREATE_SCHEMA"))
		s.holds("1.5 e")
	})
}

func TestMakingOneTableDoesNotCommitTheEmptyingOfAnother(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
		old, fresh := s.table("id INT"), s.table("id INT")
		old.ID.Name = "t"
		sink, err := jdbc.Sink.Plan(s.Context(), s.options("table", "${table_name}", "data_save_mode", "DROP_DATA"),
			[]changelog.Stream{{Table: old, Mode: abi.Append}, {Table: fresh, Mode: abi.Append}})
		s.must(err)
		s.must(errors.Join(sink.Open(s.Context()), sink.Close()))
		s.holds("1")
	})
}

func TestPlanningChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.db")
	s := &server{T: t, url: "jdbc:sqlite:" + path}
	setup := s.options("field_ide", "UPPERCASE")
	setup.Periodic = s.saved(setup) == ""
	sink, err := s.plan(setup, s.table("id INT, PRIMARY KEY (id)"), abi.Append)
	s.must(err)
	s.same(sink.DDL(), "CREATE TABLE `t` (\n  `ID` INT32 NOT NULL,\n  PRIMARY KEY (`ID`)\n)")
	if _, err := os.Stat(path); err == nil {
		t.Error("planning made the file")
	}
	_, err = s.plan(setup, s.table("id INT"), abi.Retract)
	s.refuses(err, "no key")
	_, err = s.plan(setup, s.table("id INT, PRIMARY KEY (id)"), abi.Raw)
	s.refuses(err, "raw")

	table := s.table("id INT")
	s.must(s.load(s.options(), table, abi.Append, s.rows(table, "+I 1")))
	s.holds("1")
}

// Random changes move keys and a unique column among few values, so that rows often trade them.
func TestChangelogs(t *testing.T) {
	onEach(t, func(s *server) {
		for seed, key := range []string{"a", "a, b", "a"} {
			table := s.table("a INT, b STRING, u INT, PRIMARY KEY (" + key + ")")
			if seed > 0 {
				table.Constraints = []catalog.Constraint{{Kind: catalog.UniqueKey, Columns: []string{"u"}}}
			}
			s.exec("DROP TABLE IF EXISTS t")
			sink, rng := s.start(s.options(), table, abi.Retract), rand.New(rand.NewPCG(1, uint64(seed)))
			var live [][2]int
			spell := func(r [2]int) string { return fmt.Sprint(r[0], " k", r[0]%2, " ", r[1]) }
			for round := range 15 {
				var changes, want []string
				for range 1 + rng.IntN(60) {
					next, i := [2]int{rng.IntN(8), rng.IntN(8)}, rng.IntN(len(live)+1)
					if slices.ContainsFunc(live, func(r [2]int) bool { return (i == len(live) || r != live[i]) && (r[0] == next[0] || r[1] == next[1]) }) {
						continue
					}
					switch {
					case i == len(live):
						changes, live = append(changes, "+I "+spell(next)), append(live, next)
					case rng.IntN(5) == 0:
						changes = append(changes, "-D "+spell(live[i]))
						live = slices.Delete(live, i, i+1)
					default:
						changes = append(changes, "-U "+spell(live[i]), "+U "+spell(next))
						live[i] = next
					}
				}
				s.must(s.commit(sink, fmt.Sprint(round), s.rows(table, changes...)))
				for _, r := range live {
					want = append(want, spell(r))
				}
				s.holds(want...)
			}
			s.must(sink.Write(s.Context(), 0, s.rows(table, "+I 50 x 50")))
			s.must(sink.Truncate(s.Context(), 0))
			s.must(s.commit(sink, "end", s.rows(table, "+I 50 y 50")))
			s.holds("50 y 50")
			s.must(sink.Close())
		}
	})
}

func TestLargeWindows(t *testing.T) {
	onEach(t, func(s *server) {
		table := s.table("id INT, v INT, PRIMARY KEY (id)")
		var batches []*changelog.Batch
		var want []string
		for round := range 36 {
			var changes []string
			for id := range 2000 {
				if round == 35 && id%2 == 0 {
					changes = append(changes, fmt.Sprint("-D ", id, " ~"))
				} else if changes = append(changes, fmt.Sprint("+U ", id, " ", round)); round == 35 {
					want = append(want, fmt.Sprint(id, " 35"))
				}
			}
			batches = append(batches, s.rows(table, changes...))
		}
		s.must(s.load(s.options(), table, abi.Upsert, batches...))
		s.holds(want...)
	})
}

func TestPrimaryKeysOption(t *testing.T) {
	onEach(t, func(s *server) {
		setup := s.options("primary_keys", "v", "schema_save_mode", "RECREATE_SCHEMA")
		keyless, keyed := s.table("id INT, v STRING"), s.table("id INT, v STRING, PRIMARY KEY (id)")
		s.must(s.load(setup, keyless, abi.Append, s.rows(keyless, "+I 1 a"), s.rows(keyless, "+I 2 a", "+I 3 b", "+I 4 b")))
		s.holds("2 a", "4 b")
		s.must(s.load(setup, keyless, abi.Retract, s.rows(keyless, "+I 1 a"), s.rows(keyless, "-U 1 a", "+U 1 b", "+I 2 a")))
		s.holds("1 b", "2 a")
		s.refuses(s.load(setup, keyed, abi.Append, s.rows(keyed, "+I 1 a", "+I 2 a")), "two rows have the same v")
		s.refuses(s.load(setup, keyed, abi.Retract, s.rows(keyed, "+I 1 a"), s.rows(keyed, "+I 2 a", "-D 2 a")), "two rows have the same v")
		s.refuses(s.load(setup, keyless, abi.Append, s.rows(keyless, "+I 1 ~")), "NULL")
		s.refuses(s.load(setup, keyed, abi.Upsert), "its own key")
	})
}

func TestExistingTables(t *testing.T) {
	onEach(t, func(s *server) {
		table := s.table("id INT, v STRING, PRIMARY KEY (id)")
		s.exec("CREATE TABLE t (note text, v text, id int PRIMARY KEY)", "INSERT INTO t VALUES ('mine', 'a', 1)")
		s.must(s.load(s.options(), table, abi.Upsert, s.rows(table, "+U 1 b")))
		s.holds("mine b 1")
		s.exec("DROP TABLE t", "CREATE TABLE t (id int, v text)", "INSERT INTO t VALUES (1, 'a')")
		s.must(s.load(s.options(), table, abi.Upsert, s.rows(table, "+U 1 b")))
		s.holds("1 b")
		if s.Dialect() == database.MySQL {
			s.exec("DROP TABLE t", "CREATE TABLE t (id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY)", "INSERT INTO t VALUES ('a')")
			table = s.table("id STRING, PRIMARY KEY (id)")
			s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I A")), "collation")
			s.exec("ALTER TABLE t ADD u int UNIQUE")
			s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I A")), "Duplicate")
		}
	})
}

func TestPositions(t *testing.T) {
	onEach(t, func(s *server) {
		table, setup := s.table("id INT"), s.options("data_save_mode", "DROP_DATA")
		zombie := s.start(setup, table, abi.Append)
		s.must(s.commit(zombie, "one", s.rows(table, "+I 1")))
		second := s.start(setup, table, abi.Append)
		s.refuses(s.commit(zombie, "late", s.rows(table, "+I 9")), "another process")
		s.must(zombie.Close())
		s.must(s.commit(second, "two", s.rows(table, "+I 2")))
		s.must(second.Close())
		s.holds("1", "2")
		s.same([]string{s.saved(setup)}, "two")
		s.same([]string{s.saved(s.options("table", "other"))}, "")

		s.exec("DROP TABLE t")
		s.must(s.start(setup, table, abi.Append).Close())
		s.same([]string{s.saved(setup)}, "")
	})
}

func TestTwoSinksInOneDatabase(t *testing.T) {
	onEach(t, func(s *server) {
		table, shared := s.table("id INT"), map[string]any{}
		var sinks []fullSink
		for _, name := range []string{"t", "u"} {
			setup := s.options("table", name)
			setup.Label, setup.Shared, setup.Periodic = name, shared, true
			sink, err := s.plan(setup, table, abi.Append)
			s.must(err)
			sinks = append(sinks, sink)
		}
		for _, step := range []func(fullSink) error{
			func(sink fullSink) error { return sink.Open(s.Context()) },
			func(sink fullSink) error { return sink.Write(s.Context(), 0, s.rows(table, "+I 1")) },
			func(sink fullSink) error { return sink.Flush(s.Context()) },
			func(sink fullSink) error { return sink.Checkpoint(s.Context(), []byte("one")) },
		} {
			s.must(errors.Join(step(sinks[0]), step(sinks[1])))
		}
		s.holds("1")
		_, got := s.read("table", "u")
		s.same(got, "1")
	})
}

func TestLostConnectionIsTransient(t *testing.T) {
	s := open(t, database.PostgreSQL)
	table := s.table("id INT")
	sink := s.start(s.options("properties", abi.Map{{Key: "ApplicationName", Value: "doomed"}}), table, abi.Append)
	s.must(sink.Write(t.Context(), 0, s.rows(table, "+I 1")))
	s.exec("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'doomed'")
	if err := s.commit(sink, "one", s.rows(table, "+I 2"), s.rows(table, "+I 3")); !errors.Is(err, pipeline.ErrTransient) {
		t.Errorf("got %v", err)
	}
	s.holds()
}

func TestEvolve(t *testing.T) {
	onEach(t, func(s *server) {
		from := s.table("id INT, a STRING NOT NULL, n DECIMAL(5,1) NOT NULL, gone INT NOT NULL, PRIMARY KEY (id)")
		to := s.table("id BIGINT, b STRING, n DECIMAL(30,2), added STRING NOT NULL, PRIMARY KEY (id)")
		to.Columns[3].Default = new("it's")
		d := catalog.Compare(from, to, map[string]string{"b": "a"})
		sink := s.start(s.options(), from, abi.Upsert)
		s.must(s.commit(sink, "one", s.rows(from, "+U 1 x 1.5 7")))
		s.must(sink.Evolve(s.Context(), 0, d))
		s.must(sink.Close()) // a crash, after which MySQL's table is altered and the others are not

		sink = s.start(s.options(), from, abi.Upsert)
		s.must(sink.Evolve(s.Context(), 0, d))
		s.must(s.commit(sink, "two", s.rows(to, "+U 5000000000 ~ 1234567890123456789012.25 y", "+U 2 ~ ~ z")))
		_, got := s.read("query", "SELECT id, b, n, added, gone FROM t")
		s.same(got, `1 "x" 1.50 "it's" 7`, `5000000000 null 1234567890123456789012.25 "y" null`, `2 null null "z" null`)
		if !strings.Contains(strings.Join(s.warnings, ""), `"gone" was dropped`) {
			s.Errorf("the warnings are %q", s.warnings)
		}
		s.must(s.commit(sink, "three", s.rows(to, "-D 5000000000 ~ ~ ~")))

		retyped := s.table("id BIGINT, n DOUBLE, added STRING NOT NULL, PRIMARY KEY (id)")
		s.refuses(sink.Evolve(s.Context(), 0, catalog.Compare(to, retyped, nil)), "allow_destructive_changes")
		s.must(sink.Close())
		sink = s.start(s.options("allow_destructive_changes", true), to, abi.Upsert)
		s.must(sink.Evolve(s.Context(), 0, catalog.Compare(to, retyped, nil)))
		s.must(s.commit(sink, "four"))
		if table, _ := s.read(); table.Index("b") >= 0 || table.Columns[table.Index("n")].Type.Kind != catalog.Double {
			s.Errorf("the table is %+v", table)
		}
	})
}

func TestRebuild(t *testing.T) {
	onEach(t, func(s *server) {
		table, setup := s.table("id INT, v STRING, PRIMARY KEY (id)"), s.options()
		setup.Rebuild = true
		rebuild := func(position string, before []string, rows ...string) {
			for _, crash := range []bool{true, false} {
				sink := s.start(setup, table, abi.Retract)
				s.must(sink.Write(s.Context(), 0, s.rows(table, rows[0])))
				if before != nil {
					s.holds(before...)
				}
				if !crash {
					s.must(s.commit(sink, "first"))
					s.must(s.commit(sink, position, s.rows(table, rows[1:]...)))
				}
				s.must(sink.Close())
			}
			s.same([]string{s.saved(s.options())}, position)
		}
		rebuild("one", nil, "+I 1 a", "+I 2 b")
		s.exec("CREATE VIEW names AS SELECT v FROM t")
		rebuild("two", []string{"1 a", "2 b"}, "+I 1 c", "-U 1 c", "+U 3 c")
		_, got := s.read("table", "names")
		s.same(got, `"c"`)
		s.exec("DROP VIEW names")
		table = s.table("k STRING, PRIMARY KEY (k)")
		rebuild("three", []string{"3 c"}, "+I x", "+I y")
		s.holds("x", "y")
	})
}

func TestDecimalWithFewerWholeDigits(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE t (price decimal(5,2))")
		table := s.table("price DECIMAL(12,2)")
		s.must(s.load(s.options(), table, abi.Append, s.rows(table, "+I 999.99")))
		s.holds("999.99")
		if s.Dialect() != database.SQLite { // which keeps it whole
			s.refuses(s.load(s.options(), table, abi.Append, s.rows(table, "+I 1000.00")), "price")
		}
		s.refuses(s.load(s.options(), s.table("price DECIMAL(5,3)"), abi.Append), "cannot hold")
	})
}
