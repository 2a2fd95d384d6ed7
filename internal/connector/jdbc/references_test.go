package jdbc_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/testenv"
)

// shop lists children before their parents.
func (s *server) shop(action string) *replica {
	s.exec("CREATE TABLE customers (id int PRIMARY KEY, email varchar(20) NOT NULL UNIQUE)",
		"CREATE TABLE orders (id int PRIMARY KEY, customer int NOT NULL, FOREIGN KEY (customer) REFERENCES customers (id) "+action+")",
		"CREATE TABLE items (sale int, n int, PRIMARY KEY (sale, n), FOREIGN KEY (sale) REFERENCES orders (id) "+action+")")
	return s.replica(abi.Retract, "items: sale INT, n INT, PRIMARY KEY (sale, n)",
		"orders: id INT, customer INT, PRIMARY KEY (id)", "customers: id INT, email STRING, PRIMARY KEY (id)")
}

var shopRows = []string{"items: +I 10 1, +I 10 2, +I 20 1", "orders: +I 10 1, +I 20 2", "customers: +I 1 a, +I 2 b"}

func TestForeignKeys(t *testing.T) {
	for _, action := range []string{"", "ON DELETE RESTRICT", "ON DELETE CASCADE ON UPDATE CASCADE"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			onEach(t, func(s *server) {
				r := s.shop(action)
				s.must(r.run(shopRows...))
				// A new customer takes over an old one's address and order.
				s.must(r.run("customers: -U 1 a, +U 1 z, +I 3 a", "orders: -U 10 1, +U 10 3", "customers: -D 1 z"))
				s.must(r.run("customers: -D 2 b", "orders: -D 20 2", "items: -D 20 1, +I 30 1", "orders: +I 30 4", "customers: +I 4 b"))
				s.must(r.run("orders: -U 10 3, +U 11 3", "items: -U 10 1, +U 11 1, -U 10 2, +U 11 2"))
				check := func() {
					s.Helper()
					s.has("customers", "3 a", "4 b")
					s.has("orders", "11 3", "30 4")
					s.has("items", "11 1", "11 2", "30 1")
				}
				check()
				s.refuses(r.run("customers: -D 3 a"), "foreign key")
				s.refuses(r.run("orders: +I 40 9"), "foreign key")
				check()
				s.must(r.rebuilding().run(shopRows...))
				s.has("customers", "1 a", "2 b")
				s.has("items", "10 1", "10 2", "20 1")
				s.must(r.run("customers: truncate", "orders: truncate", "items: truncate", "customers: +I 5 a"))
				s.has("customers", "5 a")
				s.has("items")
			})
		})
	}
}

func TestKeysMoveWithTheirParents(t *testing.T) {
	onEach(t, func(s *server) {
		r := s.shop("ON DELETE CASCADE ON UPDATE CASCADE")
		s.must(r.run(shopRows...))
		s.exec("CREATE TABLE notes (sale int, n int, note text, FOREIGN KEY (sale, n) REFERENCES items (sale, n) ON DELETE CASCADE ON UPDATE CASCADE)",
			"INSERT INTO notes VALUES (10, 1, 'first'), (10, 2, 'second'), (20, 1, 'third')")
		s.must(r.run("items: -D 10 2", "orders: -U 20 2, +U 30 2, -U 10 1, +U 20 1", "items: -U 20 1, +U 30 1, -U 10 1, +U 20 1"))
		s.has("items", "20 1", "30 1")
		s.has("notes", "20 1 first", "30 1 third")
		s.must(r.run("orders: +I 40 1", "items: -U 20 1, +U 40 7"))
		s.has("notes", "40 7 first", "30 1 third")
		// An item goes to another order, which then gets another key. MySQL 9.6 fails such a cascade for two items.
		s.must(r.run("items: -U 40 7, +U 20 7", "orders: -U 20 1, +U 21 1", "items: -U 20 7, +U 21 7, -U 21 7, +U 40 7"))
		s.has("notes", "40 7 first", "30 1 third")
		if r.run("orders: -U 40 1, +U 41 1") == nil {
			s.Error("a cascade has changed an item that the source left as it was")
		}
		s.has("items", "40 7", "30 1")
	})
}

func TestDeepTreeInSQLite(t *testing.T) {
	const depth = 1200
	s := open(t, database.SQLite)
	s.exec("CREATE TABLE posts (id int PRIMARY KEY, parent int REFERENCES posts (id) ON DELETE CASCADE)")
	r := s.replica(abi.Retract, "posts: id INT, parent INT, PRIMARY KEY (id)")
	var replies []string
	for id := range depth {
		replies = append(replies, fmt.Sprint(id+1, " ", id))
	}
	s.must(r.run("posts: +I " + strings.Join(replies, ", +I ") + ", +I 0 ~"))
	s.must(r.run("posts: -D " + strings.Join(replies, ", -D ")))
	s.has("posts", "0 ~")
	s.has("SELECT name FROM sqlite_schema WHERE tbl_name = 'posts' AND sql LIKE 'CREATE INDEX%'")
}

func TestErrorNamesAForeignKeyFromOutsideTheJob(t *testing.T) {
	onEach(t, func(s *server) {
		r := s.replica(abi.Retract, "desks: id INT, PRIMARY KEY (id)")
		s.must(r.run("desks: +I 1"))
		s.exec("CREATE TABLE leases (desk int, FOREIGN KEY (desk) REFERENCES desks (id))", "INSERT INTO leases VALUES (1)")
		s.refuses(r.run("desks: -D 1"), "leases")
	})
}

func TestWritingThroughAViewDeletesNothing(t *testing.T) {
	s := open(t, database.MySQL)
	s.exec("CREATE TABLE desks (id int PRIMARY KEY, floor int)", "INSERT INTO desks VALUES (1, 1)", "CREATE VIEW seats AS SELECT * FROM desks")
	s.book()
	r := s.replica(abi.Append, "seats: id INT, floor INT")
	s.refuses(r.with("data_save_mode", "DROP_DATA").run("seats: +I 1 2"), "view")
	s.must(r.with("primary_keys", []any{"id"}).run("seats: +I 1 2"))
	s.has("desks", "1 2")
	s.has("bookings", "1 1")
}

func TestCyclesOfForeignKeys(t *testing.T) {
	for _, observed := range []bool{false, true} {
		t.Run(fmt.Sprint("observed=", observed), func(t *testing.T) {
			t.Parallel()
			onEach(t, func(s *server) {
				s.exec("CREATE TABLE staff (id int PRIMARY KEY, desk int NOT NULL, boss int, FOREIGN KEY (boss) REFERENCES staff (id)" +
					map[bool]string{true: ", FOREIGN KEY (desk) REFERENCES desks (id)"}[s.Dialect() == database.SQLite] + ")")
				s.exec("CREATE TABLE desks (id int PRIMARY KEY, owner int NOT NULL, FOREIGN KEY (owner) REFERENCES staff (id))")
				if s.Dialect() != database.SQLite {
					s.exec("ALTER TABLE staff ADD FOREIGN KEY (desk) REFERENCES desks (id)")
				}
				r := s.replica(abi.Retract, "desks: id INT, owner INT, PRIMARY KEY (id)", "staff: id INT, desk INT, boss INT, PRIMARY KEY (id)")
				s.must(r.run("desks: +I 1 1, +I 2 3", "staff: +I 1 1 2, +I 2 1 1, +I 3 2 3, +I 4 2 3"))
				if observed {
					s.book()
					s.exec("CREATE TABLE keycards (id int, FOREIGN KEY (id) REFERENCES staff (id) ON DELETE CASCADE)",
						"INSERT INTO keycards SELECT id FROM staff")
				}
				s.must(r.run("desks: -D 1 1, +I 3 5", "staff: -D 1 1 2, -D 2 1 1, -U 4 2 3, +U 4 3 5, +I 5 3 6, +I 6 3 ~"))
				s.has("staff", "3 2 3", "4 3 5", "5 3 6", "6 3 ~")
				s.refuses(r.run("desks: +I 4 7", "staff: +I 7 4 99"), "foreign key")
				s.must(r.rebuilding().run("desks: +I 3 4, +I 9 9", "staff: +I 4 3 9, +I 9 9 4"))
				s.has("desks", "3 4", "9 9")
				s.has("staff", "4 3 9", "9 9 4")
				if observed {
					s.has("bookings")
					s.has("keycards", "4")
					return
				}
				s.exec("DROP TABLE millrace_positions")
				s.must(r.with("schema_save_mode", "RECREATE_SCHEMA").run("desks: +I 1 1", "staff: +I 1 1 1"))
				s.has("desks", "1 1")
			})
		})
	}
}

func TestForeignKeyToAUniqueColumn(t *testing.T) {
	for _, action := range []string{"", "ON UPDATE CASCADE ON DELETE CASCADE", "ON UPDATE SET NULL"} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			onEach(t, func(s *server) {
				s.exec("CREATE TABLE goods (id int PRIMARY KEY, sku varchar(9) UNIQUE)",
					"CREATE TABLE stock (id int PRIMARY KEY, sku varchar(9), FOREIGN KEY (sku) REFERENCES goods (sku) "+action+")")
				r := s.replica(abi.Retract, "stock: id INT, sku STRING, PRIMARY KEY (id)", "goods: id INT, sku STRING, PRIMARY KEY (id)")
				s.must(r.run("stock: +I 1 a, +I 2 b", "goods: +I 1 a, +I 2 b"))
				s.must(r.run("goods: -U 1 a, +U 1 b, -U 2 b, +U 2 a", "stock: -U 1 a, +U 1 b, -U 2 b, +U 2 a"))
				s.must(r.run("goods: -U 1 b, +U 1 c", "stock: -U 1 b, +U 1 c"))
				s.must(r.run("goods: -U 2 a, +U 3 a"))
				s.has("goods", "1 c", "3 a")
				s.has("stock", "1 c", "2 a")
				s.must(r.rebuilding().run("stock: +I 1 c, +I 2 a", "goods: +I 1 a, +I 7 c"))
				s.has("goods", "1 a", "7 c")
				s.has("stock", "1 c", "2 a")
				// A new row takes over the value that a child refers to, and a trigger rules out deleting more than the old one.
				s.logDeletes("goods")
				s.must(r.run("goods: -D 1 a, +I 8 a"))
				s.has("goods", "8 a", "7 c")
				s.has("stock", "1 c", "2 a")
			})
		})
	}
}

// More rows than a window holds, with keys that come again after it.
func TestLargeCommitWithForeignKeys(t *testing.T) {
	const rows = 70000
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE nodes (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES nodes (id))", "CREATE INDEX up ON nodes (parent)")
		var changes []string
		for id := range rows {
			changes = append(changes, fmt.Sprint("+U ", id, " ", min(id+1, rows-1)))
		}
		r := s.replica(abi.Upsert, "nodes: id INT, parent INT, PRIMARY KEY (id)")
		s.must(r.run("nodes: "+strings.Join(changes, ", "), "nodes: -D 0 ~, +U 1 ~"))
		s.has("SELECT count(*), count(parent), min(id) FROM nodes", fmt.Sprint(rows-1, " ", rows-2, " 1"))
		s.must(r.run("nodes: truncate"))
		s.has("nodes")
	})
}

func TestDropDataSparesOtherTables(t *testing.T) {
	for name, stream := range map[string]string{"keyed": desks, "keyless": "desks: id INT, label STRING"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onEach(t, func(s *server) {
				s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(9) UNIQUE)", "INSERT INTO desks VALUES (1, 'a'), (2, 'b')")
				s.book()
				s.logDeletes("desks")
				s.exec("INSERT INTO desks VALUES (3, 'c')")
				r := s.replica(abi.Append, stream).with("data_save_mode", "DROP_DATA")
				s.refuses(r.run("desks: +I 1 a"), "bookings")
				s.refuses(r.with("schema_save_mode", "RECREATE_SCHEMA").run(), "bookings")
				s.has("desks", "1 a", "2 b", "3 c")
				s.must(r.run("desks: +I 1 b, +I 2 c, +I 4 a"))
				s.has("desks", "1 b", "2 c", "4 a")
				s.has("bookings", "1 1", "2 2")
				s.has("deleted", "3")
			})
		})
	}
}

func TestSinksWhoseTablesAreLinked(t *testing.T) {
	onEach(t, func(s *server) {
		r, shared := s.shop(""), map[string]any{}
		var sinks []fullSink
		for _, stream := range r.streams {
			setup := s.options("table", "${table_name}")
			setup.Label, setup.Shared, setup.Periodic = stream.Table.ID.Name, shared, true
			sink, err := s.plan(setup, stream.Table, abi.Retract)
			s.must(err)
			sinks = append(sinks, sink)
		}
		for _, step := range []func(int) error{
			func(i int) error { return sinks[i].Open(s.Context()) },
			func(i int) error {
				return (&replica{server: s, streams: r.streams[i : i+1]}).write(sinks[i], shopRows[i:i+1])
			},
			func(i int) error { return sinks[i].Flush(s.Context()) },
			func(i int) error { return sinks[i].Checkpoint(s.Context(), []byte("one")) },
		} {
			s.must(errors.Join(step(0), step(1), step(2)))
		}
		s.has("items", "10 1", "10 2", "20 1")
	})
}

func TestForeignKeysBehindAPooler(t *testing.T) {
	s := open(t, database.PostgreSQL)
	s.url = "jdbc:" + testenv.Pooled(t, strings.TrimPrefix(s.url, "jdbc:"))
	r := s.shop("")
	s.must(r.run(shopRows...))
	s.must(r.run("customers: -U 1 a, +U 1 b, -U 2 b, +U 2 a", "items: -D 10 2"))
	s.has("customers", "1 b", "2 a")
	s.has("items", "10 1", "20 1")
	s.has("SELECT relname FROM pg_class WHERE relpersistence = 't'")
}

func TestTablesThatWouldMergeByName(t *testing.T) {
	s := open(t, database.SQLite)
	var streams []changelog.Stream
	for _, name := range []string{"items", "Items"} {
		table := s.table("id INT, PRIMARY KEY (id)")
		table.ID.Name = name
		streams = append(streams, changelog.Stream{Table: table, Mode: abi.Append})
	}
	r := &replica{server: s, streams: streams}
	s.refuses(r.run(), "because of their names")
	s.refuses(r.with("table", "both").run("items: +I 1", "Items: +I 1"), "would overwrite")
	s.must(r.with("table", "both").run("items: +I 1", "Items: +I 2"))
	streams[1].Table.ID.Schema, streams[1].Table.ID.Name = "other", "items"
	_, err := jdbc.Sink.Plan(t.Context(), s.options("table", "${table_name}"), streams)
	s.refuses(err, "${schema_name}")
}

func TestEngineWithoutTransactions(t *testing.T) {
	s := open(t, database.MySQL)
	s.exec("CREATE TABLE desks (id int PRIMARY KEY, label text) ENGINE=MyISAM")
	s.refuses(s.replica(abi.Append, desks).run(), "InnoDB")
}
