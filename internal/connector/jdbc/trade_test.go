package jdbc_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/database"
)

const desks = "desks: id INT, label STRING, PRIMARY KEY (id)"

// Each case trades two values by way of a third, and trades them back in a rebuild, which knows of no third.
func TestTradedValuesDeleteNothing(t *testing.T) {
	for name, c := range map[string]struct {
		only, column, stream, a, b, spare string
		more                              []string
	}{
		"text":       {"", "varchar(20) NOT NULL UNIQUE", "STRING", "a", "b", "spare", nil},
		"nullable":   {"", "varchar(20) UNIQUE", "STRING", "a", "b", "~", nil},
		"one letter": {"", "char(1) NOT NULL UNIQUE", "STRING", "a", "b", "c", nil},
		"address":    {"", "varchar(7) NOT NULL UNIQUE CHECK (label LIKE '_@_.org')", "STRING", "a@b.org", "c@d.org", "e@f.org", nil},
		"listed":     {"", "varchar(6) NOT NULL UNIQUE CHECK (label IN ('gold', 'silver', 'bronze'))", "STRING", "gold", "silver", "bronze", nil},
		"range":      {"", "int NOT NULL UNIQUE CHECK (label BETWEEN 1 AND 9)", "INT", "1", "2", "3", nil},
		"parent": {"", "int NOT NULL UNIQUE, FOREIGN KEY (label) REFERENCES rooms (id)", "INT", "1001", "1002", "77777",
			[]string{"CREATE TABLE rooms (id int PRIMARY KEY)", "INSERT INTO rooms VALUES (1001), (1002), (77777)"}},
		"uuid": {database.PostgreSQL, "uuid NOT NULL UNIQUE", "STRING", "00000000-0000-0000-0000-00000000000a",
			"00000000-0000-0000-0000-00000000000b", "00000000-0000-0000-0000-00000000000c", nil},
		"enum":       {database.PostgreSQL, "side NOT NULL UNIQUE", "STRING", "left", "right", "middle", []string{"CREATE TYPE side AS ENUM ('left', 'right', 'middle')"}},
		"MySQL enum": {database.MySQL, "enum('left', 'right', 'middle') NOT NULL UNIQUE", "STRING", "left", "right", "middle", nil},
		"deferrable": {database.PostgreSQL, "text NOT NULL UNIQUE DEFERRABLE", "STRING", "a", "b", "b", nil},
		"exclusion":  {database.PostgreSQL, "text NOT NULL, EXCLUDE (lower(label) WITH =)", "STRING", "a", "b", "c", nil},
		"replace":    {database.SQLite, "text NOT NULL UNIQUE ON CONFLICT REPLACE", "STRING", "a", "b", "c", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test := func(s *server) {
				s.exec(append(c.more, "CREATE TABLE desks (id int PRIMARY KEY, label "+c.column+")")...)
				r, fill := s.replica(abi.Retract, strings.Replace(desks, "STRING", c.stream, 1)), strings.NewReplacer("A", c.a, "B", c.b, "C", c.spare).Replace
				s.must(r.run(fill("desks: +I 1 A, +I 2 B")))
				s.book()
				s.logDeletes("desks")
				s.must(r.run(fill("desks: -U 1 A, +U 1 C, -U 2 B, +U 2 A, -U 1 C, +U 1 B")))
				s.has("desks", fill("1 B"), fill("2 A"))
				s.must(r.rebuilding().run(fill("desks: +I 1 A, +I 2 B")))
				s.has("desks", fill("1 A"), fill("2 B"))
				s.has("bookings", "1 1", "2 2")
				s.has("deleted")
			}
			if c.only == "" {
				onEach(t, test)
			} else {
				test(open(t, c.only))
			}
		})
	}
}

func TestManyRowsTrade(t *testing.T) {
	const rows = 3000
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(12) NOT NULL UNIQUE, place int NOT NULL UNIQUE CHECK (place >= 0))")
		r := s.replica(abi.Upsert, "desks: id INT, label STRING, place INT, PRIMARY KEY (id)")
		var want []string
		for _, step := range []int{1, 7} {
			want = nil
			for id := range rows {
				want = append(want, fmt.Sprint(id, " d", id*step%rows, " ", (id*step+1)%rows))
			}
			s.must(r.run("desks: +U " + strings.Join(want, ", +U ")))
			if step == 1 {
				s.logDeletes("desks")
			}
		}
		s.has("desks", want...)
		s.has("deleted")
	})
}

// A delete would have the database scan the children, once for each parent.
func TestManyParentsTradeInPlace(t *testing.T) {
	const rows = 300
	s := open(t, database.SQLite)
	s.exec("CREATE TABLE desks (id int PRIMARY KEY, label text NOT NULL UNIQUE)", "CREATE TABLE lamps (id int PRIMARY KEY, desk int REFERENCES desks)")
	r := s.replica(abi.Upsert, desks, "lamps: id INT, desk INT, PRIMARY KEY (id)")
	var want []string
	for shift := range 2 {
		want = nil
		for id := range rows {
			want = append(want, fmt.Sprint(id, " d", (id+shift)%rows))
		}
		s.must(r.run("desks: +U " + strings.Join(want, ", +U ")))
		if shift == 0 {
			s.exec("UPDATE desks SET rowid = -rowid") // which a row that is inserted again would lose
		}
	}
	s.has("desks", want...)
	s.has("SELECT min(rowid), max(rowid) FROM desks", fmt.Sprint(-rows, " -1"))
}

func TestTradeOfParentsWithNoneToSpare(t *testing.T) {
	for _, dialect := range []string{database.MySQL, database.SQLite} {
		s := open(t, dialect)
		s.exec("CREATE TABLE rooms (id int PRIMARY KEY)", "INSERT INTO rooms VALUES (1), (2)",
			"CREATE TABLE desks (id int PRIMARY KEY, room int NOT NULL UNIQUE, FOREIGN KEY (room) REFERENCES rooms (id))")
		r := s.replica(abi.Upsert, "desks: id INT, room INT, PRIMARY KEY (id)")
		s.must(r.run("desks: +U 1 1, +U 2 2"))
		s.book()
		s.must(r.run("desks: +U 1 2, +U 2 1"))
		s.has("desks", "1 2", "2 1")
		s.has("bookings", "1 1", "2 2")
	}
}

func TestPartialIndexChangesHands(t *testing.T) {
	for _, dialect := range []string{database.PostgreSQL, database.SQLite} {
		s := open(t, dialect)
		s.exec("CREATE TABLE desks (id int PRIMARY KEY, room int, chief boolean NOT NULL)", "CREATE UNIQUE INDEX one_chief ON desks (room) WHERE chief")
		r := s.replica(abi.Upsert, "desks: id INT, room INT, chief BOOLEAN, PRIMARY KEY (id)")
		s.must(r.run("desks: +U 1 7 false, +U 2 7 true"))
		s.logDeletes("desks")
		s.must(r.run("desks: +U 1 7 true, +U 2 7 false"))
		s.has("SELECT id FROM desks WHERE chief", "1")
		s.has("deleted")
	}
}

func TestTrueDuplicateStops(t *testing.T) {
	onEach(t, func(s *server) {
		key := "int PRIMARY KEY"
		if s.Dialect() == database.MySQL {
			key = "int AUTO_INCREMENT PRIMARY KEY"
		}
		s.exec("CREATE TABLE desks (id "+key+", label varchar(9) UNIQUE)", "INSERT INTO desks VALUES (1, 'x')")
		r := s.replica(abi.Append, desks)
		s.must(r.run("desks: +I 5 x, +I 1 y, +I 0 z"))
		s.has("desks", "0 z", "1 y", "5 x")
		s.book()
		s.refuses(r.run("desks: +I 6 x"), "collide")
		s.refuses(r.run("desks: +I 1 x"), "collide")
		s.has("desks", "0 z", "1 y", "5 x")
	})
}

func TestTableThatGainsAChildWhileTheJobRuns(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(9) NOT NULL UNIQUE)")
		table := s.table("id INT, label STRING, PRIMARY KEY (id)")
		sink := s.start(s.options("table", "desks"), table, abi.Upsert)
		s.must(s.commit(sink, "one", s.rows(table, "+U 1 a", "+U 2 b")))
		s.book()
		s.must(s.commit(sink, "two", s.rows(table, "+U 1 b", "+U 2 a")))
		s.has("desks", "1 b", "2 a")
		s.has("bookings", "1 1", "2 2")
	})
}

func TestTableWithNoIndex(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE desks (id int, label text, note text)", "INSERT INTO desks VALUES (1, 'a', 'mine'), (2, 'b', 'mine')")
		s.logDeletes("desks")
		s.must(s.replica(abi.Retract, desks).run("desks: -U 1 a, +U 1 c, -D 2 b, +I 3 d"))
		s.has("desks", "1 c mine", "3 d ~")
		s.has("deleted", "2")
	})
}

func TestChangedKeyIsAnUpdate(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(9) NOT NULL UNIQUE)")
		r := s.replica(abi.Retract, desks)
		s.must(r.run("desks: +I 1 a, +I 2 b, +I 3 c, +I 4 d"))
		s.book()
		s.logDeletes("desks")
		s.must(r.run("desks: -U 1 a, +U 9 a, -U 2 b, +U 1 b, -U 9 a, +U 2 a, -D 4 d, -U 3 c, +U 4 e, +I 3 c"))
		s.has("desks", "1 b", "2 a", "3 c", "4 e")
		s.has("bookings", "1 2", "2 1", "3 4")
		s.has("deleted", "4")
	})
}

func TestKeysThatOnlyLookAlike(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec(map[string][]string{
			database.PostgreSQL: {"CREATE EXTENSION citext", "CREATE TABLE logins (name citext PRIMARY KEY, visits int)"},
			database.MySQL:      {"CREATE TABLE logins (name varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, visits int)"},
			database.SQLite:     {"CREATE TABLE logins (name text COLLATE NOCASE PRIMARY KEY, visits int)"},
		}[s.Dialect()]...)
		r := s.replica(abi.Retract, "logins: name STRING, visits INT, PRIMARY KEY (name)")
		s.must(r.run("logins: +I Ann 1, +I Bo 2, +I Cy 3"))
		s.refuses(r.run("logins: +I ann 2"), "collation")
		s.must(r.run("logins: -D ann 2"))
		s.has("logins", "Ann 1", "Bo 2", "Cy 3")
		s.must(r.run("logins: -U Ann 1, +U ANN 4, -D Bo 2, +I bo 5, -U Cy 3, +U Cy 6"))
		s.has("logins", "ANN 4", "bo 5", "Cy 6")
		s.refuses(r.rebuilding().run("logins: +I Di 1, +I di 2"), "collation")
		s.must(r.rebuilding().run("logins: +I ann 1, +I Cy 2"))
		s.has("logins", "ann 1", "Cy 2")
	})
}

func TestIdentitiesAndSequences(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec(`CREATE TABLE desks (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY DEFERRABLE, number int GENERATED ALWAYS AS IDENTITY,
		ticket serial, down int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1))`)
	r := s.replica(abi.Retract, "desks: id INT, number INT, ticket INT, down INT, PRIMARY KEY (id)")
	next := "SELECT nextval('desks_id_seq'), nextval('desks_number_seq'), nextval('desks_ticket_seq'), nextval('desks_down_seq')"
	s.must(r.run("desks: +I 1 71 1 -1, +I 2 72 1 -5"))
	s.has(next, "3 73 2 -6")
	s.must(r.run("desks: -U 1 71 1 -1, +U 1 80 9 -1"))
	s.logDeletes("desks")
	s.must(r.run("desks: -U 1 80 9 -1, +U 1 90 1 -1, -U 2 72 1 -5, +U 7 72 1 -5"))
	s.has("desks", "1 90 1 -1", "7 72 1 -5")
	s.has(next, "8 91 10 -7")
	s.must(r.rebuilding().run("desks: +I 1 90 50 -1, +I 7 5 1 -5, +I 20 6 1 -30"))
	s.has(next, "21 92 51 -31")
	s.has("deleted")
	s.has("SELECT attname, attidentity::text FROM pg_attribute WHERE attrelid = 'desks'::regclass AND attidentity <> ''", "id a", "number a", "down d")
}

// The role owns nothing, and may not even truncate the tables or set the sequence.
func TestRoleWithFewPrivileges(t *testing.T) {
	s := open(t, database.PostgreSQL)
	r, role := s.shop("ON DELETE CASCADE"), "writer_"+strings.ToLower(rand.Text()[:12])
	s.exec("CREATE ROLE "+role, "CREATE SEQUENCE numbers", "ALTER TABLE orders ALTER id SET DEFAULT nextval('numbers')",
		"GRANT SELECT, INSERT, UPDATE, DELETE ON customers, orders, items TO "+role,
		"GRANT USAGE ON numbers TO "+role, "GRANT CREATE ON SCHEMA public TO "+role, "INSERT INTO customers VALUES (9, 'a')")
	defer s.exec("DROP OWNED BY "+role, "DROP ROLE "+role)
	r = r.with("properties", abi.Map{{Key: "options", Value: "-c role=" + role}}, "data_save_mode", "DROP_DATA")
	s.must(r.run(shopRows...))
	s.must(r.rebuilding().run(shopRows[0], shopRows[1], "customers: +I 1 b, +I 2 a"))
	s.has("customers", "1 b", "2 a")
	s.has("items", "10 1", "10 2", "20 1")
	s.has("SELECT nextval('numbers')", "21")
	s.exec("ALTER TABLE items ENABLE ROW LEVEL SECURITY")
	s.refuses(r.run("items: -D 10 1"), "row-level security")
}

func TestSequenceNeverGoesBack(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.exec("CREATE TABLE desks (id serial PRIMARY KEY, label text)", "ALTER SEQUENCE desks_id_seq RESTART WITH 1000")
	s.must(s.replica(abi.Append, desks).run("desks: +I 5 a"))
	s.has("SELECT nextval('desks_id_seq') >= 1000", "true")
}

func TestGeneratedColumns(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE boxes (id int PRIMARY KEY, side int, area int GENERATED ALWAYS AS (side * side) STORED)")
		r := s.replica(abi.Upsert, "boxes: id INT, side INT, area INT, PRIMARY KEY (id)")
		s.must(r.run("boxes: +U 1 2 4, +U 2 ~ ~"))
		s.must(r.run("boxes: +U 1 3 9"))
		s.refuses(r.run("boxes: +U 1 4 17"), `"area" is generated`)
		s.has("boxes", "1 3 9", "2 ~ ~")
		s.must(r.rebuilding().run("boxes: +U 1 5 25"))
		s.has("boxes", "1 5 25")
	})
}
