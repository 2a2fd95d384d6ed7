package jdbc_test

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/database"
)

func (s *server) hasIndex(table, name string) {
	s.Helper()
	id, err := s.Resolve(table)
	s.must(err)
	indexes, err := s.Indexes(s.Context(), id)
	s.must(err)
	for _, index := range indexes {
		if index.Name == name {
			return
		}
	}
	s.Fatalf("table %s has lost index %s", table, name)
}

func TestRebuildKeepsWhatTheTableHasOfItsOwn(t *testing.T) {
	onEach(t, func(s *server) {
		s.must(s.replica(abi.Retract, "desks: id INT, floor INT NOT NULL, size INT, secret STRING NOT NULL, PRIMARY KEY (id)").
			run("desks: +I 1 1 1 x, +I 2 1 1 y, +I 3 1 1 z"))
		s.book()
		s.logDeletes("desks")
		s.exec("CREATE INDEX by_floor ON desks (floor)", "CREATE VIEW floors AS SELECT floor FROM desks",
			"ALTER TABLE desks ADD note text", "UPDATE desks SET note = 'mine'")
		if s.Dialect() == database.PostgreSQL {
			s.exec("GRANT SELECT ON desks TO PUBLIC")
			defer s.has("SELECT has_table_privilege('public', 'desks', 'SELECT')", "true")
		}
		s.refuses(s.replica(abi.Retract, "desks: id INT, size INT, PRIMARY KEY (id)").rebuilding().run(), `column "floor"`)
		s.refuses(s.replica(abi.Retract, "desks: id INT, floor INT, PRIMARY KEY (id, floor)").rebuilding().run(), "by_floor")
		s.has("desks", "1 1 1 x mine", "2 1 1 y mine", "3 1 1 z mine")

		r := s.replica(abi.Retract, "desks: id INT, floor INT, size BIGINT, added STRING NOT NULL, PRIMARY KEY (id)")
		s.must(r.rebuilding().run("desks: +I 1 ~ 5000000000 a, +I 2 2 1 b"))
		s.must(r.run("desks: +I 4 4 4 d"))
		s.has("desks", "1 ~ 5000000000 mine a", "2 2 1 mine b", "4 4 4 ~ d")
		s.has("floors", "~", "2", "4")
		s.has("bookings", "1 1", "2 2")
		s.has("deleted", "3")
		s.hasIndex("desks", "by_floor")
	})
}

func TestRebuildDropsAUniqueKeyThatTheSourceHasDropped(t *testing.T) {
	onEach(t, func(s *server) {
		r := s.replica(abi.Retract, desks)
		r.streams[0].Table.Constraints = []catalog.Constraint{{Kind: catalog.UniqueKey, Columns: []string{"label"}}}
		s.must(r.run("desks: +I 1 a"))
		s.book()
		r = s.replica(abi.Retract, desks)
		s.refuses(r.run("desks: +I 2 a"), "rebuild")
		s.must(r.rebuilding().run("desks: +I 1 a, +I 2 a"))
		s.has("desks", "1 a", "2 a")
	})
}

func TestRebuildOfATableWithNoRecord(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE desks (id int PRIMARY KEY, label text, note text)", "INSERT INTO desks VALUES (1, 'a', 'whose')")
		r := s.replica(abi.Retract, desks).rebuilding()
		s.refuses(r.run("desks: +I 1 b"), "allow_destructive_changes")
		s.must(r.with("schema_save_mode", "IGNORE").run("desks: +I 1 b"))
		s.has("desks", "1 b whose")
		s.exec("DROP TABLE millrace_positions")
		s.must(r.with("allow_destructive_changes", true).run("desks: +I 1 c"))
		s.has("desks", "1 c")
	})
}

func TestRebuildRefusesToRetypeAColumnOfAView(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE desks (id int PRIMARY KEY, size int)", "CREATE VIEW sizes AS SELECT size FROM desks")
	r := s.replica(abi.Retract, "desks: id INT, size BIGINT, PRIMARY KEY (id)")
	setup := s.options("table", "desks")
	setup.Rebuild = true
	_, err := s.plan(setup, r.streams[0].Table, abi.Retract)
	s.refuses(err, "view sizes")
}

func TestRebuildFollowsAChangeBetweenTypesThatAreReadAsStrings(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE origin (id int PRIMARY KEY, address cidr)")
	r := s.replica(abi.Retract, "hosts: id INT")
	describe := func() {
		table, _ := s.read("table", "origin")
		table.ID.Name = "hosts"
		r.streams[0].Table = table
	}
	describe()
	s.must(r.run("hosts: +I 1 10.0.0.0/8"))
	s.has("SELECT pg_typeof(address)::text FROM hosts", "cidr")
	s.exec("ALTER TABLE origin ALTER address TYPE inet")
	describe()
	s.must(r.rebuilding().run("hosts: +I 1 10.0.0.1/8"))
	s.has("SELECT pg_typeof(address)::text, address::text FROM hosts", "inet 10.0.0.1/8")
}

func TestRebuildChecksValuesAgainstTheTableItself(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(3))", "CREATE INDEX by_label ON desks (label)")
	s.refuses(s.replica(abi.Retract, desks).rebuilding().run("desks: +I 1 long"), `"label"`)
}

func TestRebuildRetypesATableThatStays(t *testing.T) {
	s := open(t, database.PostgreSQL)
	r := s.replica(abi.Retract, desks)
	r.streams[0].Table.Columns[1].SourceType = "cidr"
	s.must(r.run("desks: +I 1 10.0.0.0/8"))
	s.exec("CREATE INDEX by_label ON desks (label)")
	r.streams[0].Table.Columns[1].SourceType = "inet"
	s.must(r.rebuilding().run("desks: +I 1 10.0.0.1"))
	s.has("desks", "1 10.0.0.1")
	s.hasIndex("desks", "by_label")
}
