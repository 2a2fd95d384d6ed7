package router_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/testenv"
)

// smallShop has 400 payments a day apart, in SQL that MariaDB and SQLite share.
func smallShop(t *testing.T, url, analyze string) *shop {
	var rows []string
	for n := 1; n <= 400; n++ {
		rows = append(rows, fmt.Sprintf("(%d, %d, %d, '%s 10:00:00', 'user%[1]d@example.com')", n, n+1000, n%7, day(n)))
	}
	s := newShop(t, url,
		"CREATE TABLE payment (k BIGINT PRIMARY KEY, order_id BIGINT, a BIGINT, created_on DATETIME, email VARCHAR(40))",
		"INSERT INTO payment VALUES "+strings.Join(rows, ", "),
		"CREATE UNIQUE INDEX by_order ON payment (order_id)", "CREATE INDEX by_time ON payment (created_on)",
		"CREATE INDEX by_email ON payment (email, a)", analyze)
	return s
}

func sqliteShop(t *testing.T) *shop {
	return smallShop(t, "jdbc:sqlite:"+filepath.Join(t.TempDir(), "shop.db"), "ANALYZE")
}

func checkLookups(s *shop, source string) {
	s.copy("payment", `Sql: {query: "SELECT *, CAST(created_on AS DATE) AS paid_on FROM t"}`, "partition_by: created_on")
	s.sql("CHECKPOINT payment; CREATE MAPPING FOR payment FROM " + source + " (k, order_id, a, created_on, email, paid_on AS CAST(created_on AS DATE))")
	for where, rows := range map[string]int{
		"order_id IN (1001, 1002, 5)":                               2,
		"order_id > 1010 AND order_id < 1015":                       4,
		"email = 'user9@example.com' AND a = 2":                     1,
		"email IN ('USER9@example.com', 'user8@example.com ')":      0,
		"paid_on BETWEEN '2026-02-01' AND '2026-02-03' AND a <> 99": 3,
	} {
		if r := s.expect("", "SELECT * FROM payment WHERE "+where, "oltp", "costs less"); r.Rows != rows {
			s.Errorf("%s: %d rows, want %d", where, r.Rows, rows)
		}
	}
	s.expect("oltp", "SELECT k FROM payment WHERE a = 2", "native", "no usable index")
	s.sql("ALTER CATALOG shop SET ('max_rows_per_query' = '5')")
	s.expect("oltp", "SELECT k FROM payment WHERE order_id BETWEEN 1001 AND 1100", "native", "max_rows_per_query = 5")
}

func TestLookupsInMariaDB(t *testing.T) {
	checkLookups(smallShop(t, testenv.MySQL(t), "ANALYZE TABLE payment"), "shop.payment")
}

func TestLookupsInSQLite(t *testing.T) {
	s := sqliteShop(t)
	checkLookups(s, "shop.main.payment")

	const byEmail = "SELECT k FROM payment WHERE email = 'user9@example.com'"
	s.exec("DELETE FROM sqlite_stat1")
	s.expect("", byEmail, "native", "no statistics")
	s.exec("UPDATE payment SET email = 'user9@example.com'")
	if r := s.expect("oltp", byEmail, "native", "fell back to native: the lookup's rows are over the budget"); r.Rows != 1 {
		t.Errorf("%+v", r)
	}
	s.exec("DROP INDEX by_email", "CREATE INDEX no_case ON payment (email COLLATE NOCASE)")
	s.expect("oltp", byEmail, "native", "no_case is of another collation")

	const point = "SELECT k FROM payment WHERE order_id = 1001"
	s.sql("ALTER CATALOG shop SET ('max_concurrent_lookups' = '1', 'timeout' = '100ms')")
	slots, _ := filepath.Glob(filepath.Join(s.dir, "locks", "catalog-*-0"))
	slot := flock.New(slots[0])
	if err := slot.Lock(); err != nil {
		t.Fatal(err)
	}
	s.expect("", point, "native", "is busy")
	slot.Close()
	t.Setenv("SHOP_URL", "jdbc:sqlite:"+filepath.Join(s.dir, "gone.db"))
	s.expect("", point, "native", "unavailable")
}

func TestDefinitionsAreChecked(t *testing.T) {
	s := sqliteShop(t)
	s.copy("payment", "", "")
	for statement, why := range map[string]string{
		"CREATE EXTERNAL CATALOG c PROPERTIES ('jdbc_uri' = '${SHOP_URL}', 'password' = 'hunter2')": "never stored",
		"ALTER CATALOG shop SET ('jdbc_uri' = 'postgresql://u:hunter2@127.0.0.1/db')":               "never stored",
		"ALTER CATALOG shop SET ('jdbc_uri' = 'postgresql://u@site:hunter2@127.0.0.1:1/db')":        "never stored",
		"ALTER CATALOG shop SET ('max_key_per_query' = '1')":                                        "did you mean",
		"CREATE MAPPING FOR payment FROM shop.main.nothing":                                         "nothing",
		"CREATE MAPPING FOR payment FROM shop.main.payment (k, ghost)":                              "ghost",
		"CREATE MAPPING FOR payment FROM shop.main.payment (k AS email)":                            "the source gives STRING",
		"CREATE MAPPING FOR payment FROM shop.main.payment (created_on AS NOW())":                   "clock",
		"CREATE MAPPING FOR payment FROM shop.main.payment (email AS HMAC_SHA256('key', email))":    "secret",
	} {
		s.refuses(statement, why)
	}
	s.sql("CREATE MAPPING FOR payment FROM shop.main.payment (k, order_id, email)")
	s.refuses("DROP CATALOG shop", "mapping for payment")

	// A mapping follows a rename, and a new column of an old name is native only.
	s.sql("ALTER TABLE payment RENAME email TO contact; ALTER TABLE payment ADD email STRING")
	s.expect("oltp", "SELECT contact FROM payment WHERE order_id = 1001", "oltp", "")
	s.expect("oltp", "SELECT email FROM payment WHERE order_id = 1001", "native", "native only")
	if out := s.sql("DROP TABLE payment; DROP CATALOG shop; SHOW MAPPINGS; SHOW CATALOGS"); out != "" {
		t.Errorf("left over: %s", out)
	}
}

func TestWhatAJobDropsOrMasksNeverComesBack(t *testing.T) {
	s, module := sqliteShop(t), testenv.Guest(t, "internal/testenv/guest")
	job := s.copy("payment", fmt.Sprintf(`Wasm: {module: '%s', options: {op: filter, n: 7}},
		Sql: {query: "SELECT k, order_id, HMAC_SHA256('hunter2', email) AS email, NOW() AS loaded FROM t"}`, module), "")
	s.sql("CREATE MAPPING FOR payment FROM JOB '" + job + "'")
	if said := s.said.String(); !strings.Contains(said, "Identical: k, order_id. Derived: email. Native only: loaded.") {
		t.Error(said)
	}
	const query = "SELECT k, email FROM payment WHERE order_id IN (1006, 1007)"
	s.expect("oltp", query, "oltp", "")
	if native, oltp := s.ownAnswer("native", query), s.ownAnswer("oltp", query); len(oltp) != 1 || oltp[0] != native[0] {
		t.Errorf("native %v, oltp %v", native, oltp)
	}
	s.expect("oltp", "SELECT k FROM payment WHERE email = 'user6@example.com'", "native", "no filter")
	for _, file := range []string{"millrace.db", "millrace.db-wal"} {
		if stored, _ := os.ReadFile(filepath.Join(s.dir, file)); strings.Contains(string(stored), "hunter2") {
			t.Error("the store holds the secret")
		}
	}
	text, _ := os.ReadFile(job)
	if err := os.WriteFile(job, []byte(strings.Replace(string(text), "hunter2", "other", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	s.expect("oltp", query, "native", "have changed")

	s.sql("DROP TABLE payment")
	job = s.copy("payment", fmt.Sprintf(`Wasm: {module: '%s', options: {op: explode}}`, module), "")
	s.refuses("CREATE MAPPING FOR payment FROM JOB '"+job+"'", "multiplies")

	s.sql("DROP TABLE payment")
	s.copy("payment", fmt.Sprintf(`Wasm: {module: '%s', options: {op: coarsen}}`, module), "")
	s.sql("CREATE MAPPING FOR payment FROM shop.main.payment (order_id, a AS WASM('" + module + "', 'a', '{op: coarsen}'))")
	if got := s.ownAnswer("oltp", "SELECT a FROM payment WHERE order_id = 1006"); got[0] != "3" || !strings.HasPrefix(s.said.String(), "route oltp") {
		t.Errorf("%v: %s", got, &s.said)
	}
}

func TestAJobThatHasChangedIsNotRouted(t *testing.T) {
	s := sqliteShop(t)
	job := s.copy("payment", "", "")
	s.sql("CREATE MAPPING FOR payment FROM JOB '" + job + "'")
	text, _ := os.ReadFile(job)
	for _, c := range []struct{ old, new, route string }{
		{"sink: [", "sink: [Console: {}, ", "oltp"},
		{"transform: []", `transform: [Sql: {query: "SELECT k, order_id, '*' AS email FROM t"}]`, "native"},
		{"table_path:", "table:", "oltp"},
		{"table_path:", "table_list: [{table_path: orders}], table_path:", "native"},
		{"table_path:", "where_condition: 'where a > 1', table_path:", "native"},
	} {
		if err := os.WriteFile(job, []byte(strings.Replace(string(text), c.old, c.new, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		s.expect("oltp", "SELECT email FROM payment WHERE order_id = 1001", c.route, "")
	}
}

func TestAnSQLiteNumberInAColumnOfNoTypeIsNotMissed(t *testing.T) {
	s := newShop(t, "jdbc:sqlite:"+filepath.Join(t.TempDir(), "shop.db"),
		"CREATE TABLE loose (k INTEGER PRIMARY KEY, code UNIQUE)", "INSERT INTO loose VALUES (1, 5)")
	s.copy("loose", "", "")
	s.sql("CREATE MAPPING FOR loose FROM shop.main.loose")
	if r := s.expect("oltp", "SELECT k FROM loose WHERE code = '5'", "native", "does not compare as STRING"); r.Rows != 1 {
		t.Errorf("%+v", r)
	}
}

func TestANativeScanHoldsNoSlot(t *testing.T) {
	s := sqliteShop(t)
	s.copy("payment", "", "partition_by: created_on")
	s.sql(`CREATE MAPPING FOR payment FROM shop.main.payment;
		ALTER CATALOG shop SET ('max_rows_per_query' = '5')`)
	home, r := &store.Home{Dir: s.dir}, &router.Router{Config: s.runner.Config(), Route: router.OLTP}
	defer home.Close()
	r.Config.Workers = 1
	scan, _ := sqlsyntax.Parse("SELECT k FROM payment WHERE order_id BETWEEN 1001 AND 1400 LIMIT 1")
	err := home.Read(t.Context(), func(v *store.View) error {
		q, err := r.Plan(t.Context(), v, scan.(*sqlsyntax.Select))
		if err != nil {
			return err
		}
		_, err = q.Run(t.Context(), func(*changelog.Batch) error {
			slots, _ := filepath.Glob(filepath.Join(s.dir, "locks", "catalog-*-0"))
			if len(slots) != 1 {
				return errors.New("the source was never asked")
			}
			slot := flock.New(slots[0])
			defer slot.Close()
			if free, err := slot.TryLock(); !free {
				return errors.Join(errors.New("the slot is still held"), err)
			}
			return nil
		})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestJoins(t *testing.T) {
	s := sqliteShop(t)
	s.sql(`CREATE TABLE orders (order_id INT PRIMARY KEY, created_on TIMESTAMP);
		CREATE TABLE payment (payment_id INT PRIMARY KEY, order_id BIGINT UNIQUE, created_on TIMESTAMP) PARTITION BY created_on;
		CREATE TABLE flat (payment_id INT, order_id BIGINT UNIQUE, created_on TIMESTAMP);
		CREATE TABLE loose (payment_id INT, order_id BIGINT, created_on TIMESTAMP) PARTITION BY created_on;
		INSERT INTO orders VALUES (1, '2026-01-01'), (2, '2026-01-01'), (3, '2026-01-02')`)
	join := fmt.Sprintf(tailJoin, "", "LEFT", "", day(0), day(9))
	for table, reason := range map[string]string{"payment": "no mapping", "flat": "not partitioned on created_on", "loose": "not known to be unique in loose"} {
		s.sql("INSERT INTO " + table + " VALUES (10, 1, '2026-01-02'), (20, 2, '2026-03-01'), (30, NULL, '2026-01-01')")
		query := strings.Replace(join, "payment p", table+" p", 1)
		s.expect("", query, "native", reason)
		for query, want := range map[string]string{
			query: "[1|10 2|20 3|]",
			strings.Replace(query, "WITH TAIL RECOVERY", "", 1):                     "[1|10 2| 3|]",
			strings.Replace(query, "RECOVERY", "RECOVERY UP TO INTERVAL 30 DAY", 1): "[1|10 2| 3|]",
			strings.Replace(query, "LEFT", "", 1):                                   "[1|10 2|20]",
		} {
			if got := fmt.Sprint(s.ownAnswer("", query)); got != want {
				t.Errorf("%s: got %s, want %s", query, got, want)
			}
		}
	}
	if got := s.sql("SELECT a.*, b.order_id FROM loose a JOIN loose b ON a.payment_id + 10 = b.payment_id ORDER BY payment_id DESC LIMIT 1"); !strings.Contains(got, `"order_id":2,"created_on":"2026-03-01T00:00:00","order_id_1":null`) {
		t.Error(got)
	}
	s.expect("", strings.Replace(join, "p.order_id = o.order_id", "p.payment_id = o.order_id", 1), "native", "")
	s.refuses("SELECT order_id FROM orders o JOIN payment p ON p.order_id = o.order_id", "both tables")
	s.refuses("SELECT 1 FROM orders o JOIN payment p ON p.order_id > o.order_id", "equality")
	s.sql("INSERT INTO payment VALUES (21, 2, '2026-04-01')")
	s.refuses(join, "duplicate rows for the join key 2")
}
