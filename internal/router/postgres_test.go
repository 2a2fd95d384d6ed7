package router_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/router"
	"github.com/millrace-project/millrace/internal/testenv"
)

// Orders come an hour apart for 250 days. Of each 100, late are paid up to 40 days late, and never are never paid.
func postgresShop(t *testing.T, late, never int) *shop {
	return newShop(t, testenv.Postgres(t),
		`CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`,
		`CREATE TABLE orders (id bigint PRIMARY KEY, order_id int UNIQUE, created_on timestamp)`,
		`CREATE TABLE payment (payment_id bigint PRIMARY KEY, order_id bigint UNIQUE, created_on timestamp, paid_at timestamptz,
			code text COLLATE nocase, note text, amount numeric(12,2)) WITH (autovacuum_enabled = off)`,
		`INSERT INTO orders SELECT n, nullif(n, n / 499 * 499), timestamp '2026-01-01' + n * interval '1 hour' FROM generate_series(1, 6000) n`,
		fmt.Sprintf(`INSERT INTO payment SELECT id * 2, order_id, t, t AT TIME ZONE 'UTC',
				CASE WHEN id %% 2 = 0 THEN 'K' ELSE 'k' END || id / 4 || CASE WHEN id %% 50 = 0 THEN repeat('x', 300) ELSE '' END,
				(ARRAY['gift', NULL, 'it''s late', 'Gift'])[id %% 4 + 1], id / 7.0
			FROM (SELECT *, created_on + CASE WHEN id %% 100 < %d THEN (id %% 43 - 2) * interval '25 hours' ELSE id %% 25 * interval '1 hour' END t FROM orders) o
			WHERE id %% 100 < 100 - %d`, late, never),
		`CREATE INDEX ON payment (code); CREATE INDEX ON payment (paid_at); CREATE INDEX ON payment (created_on); ANALYZE`)
}

// answer returns PostgreSQL's rows for a query, sorted.
func (s *shop) answer(query string) (lines []string) {
	s.Helper()
	rows, err := s.db.SQL().QueryContext(s.Context(), "SELECT concat_ws('|', VARIADIC (SELECT array_agg(coalesce(value, '')) FROM json_each_text(to_json(q)))) FROM ("+query+") q")
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	for rows.Next() {
		lines = append(lines, "")
		if err := rows.Scan(&lines[len(lines)-1]); err != nil {
			s.Fatal(err)
		}
	}
	slices.Sort(lines)
	return lines
}

func (s *shop) ownAnswer(route, query string) (lines []string) {
	s.Helper()
	out, err := s.try(route, "csv", query)
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if err != nil {
		s.Fatal(err)
	}
	for _, record := range records[1:] {
		lines = append(lines, strings.Join(record, "|"))
	}
	slices.Sort(lines)
	return lines
}

func day(n int) string { return time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }

// randomQuery returns a query, and its equivalent for PostgreSQL on a view that compares text by its bytes.
func randomQuery(rng *rand.Rand) (ours, theirs string) {
	n, d := rng.IntN(6000), rng.IntN(250)
	if rng.IntN(3) == 0 {
		kind, from, to := []string{"LEFT", "INNER"}[rng.IntN(2)], day(d), day(d+1+rng.IntN(30))
		upTo, window := "", ""
		if days := 2 + rng.IntN(30); rng.IntN(2) == 0 {
			upTo, window = fmt.Sprintf("UP TO INTERVAL %d DAY", days), fmt.Sprintf("AND p.created_on BETWEEN o.created_on AND o.created_on + interval '%d days'", days)
		}
		more := []string{"", " AND p.note NOT LIKE 'g%'", " AND p.payment_id IS NULL"}[rng.IntN(3)]
		return fmt.Sprintf(tailJoin, ", p.code, o.id", kind, upTo, from, to) + more,
			fmt.Sprintf("SELECT o.order_id, p.payment_id, p.code, o.id FROM orders o %s JOIN copy p ON p.order_id = o.order_id %s WHERE o.created_on >= '%s' AND o.created_on < '%s'%s", kind, window, from, to, more)
	}
	filters := []string{
		fmt.Sprint("order_id = ", n),
		fmt.Sprintf("order_id IN (%d, NULL, %d.5, %d, %[1]d)", n, n+1, n+2),
		fmt.Sprintf("order_id BETWEEN %d AND %d", n, n+rng.IntN(40)-3),
		fmt.Sprintf("(order_id = %d OR order_id = %d)", n, n+9),
		fmt.Sprintf("code IN ('K%d', 'k%d', 'K%[2]d ', 'é')", n/4, n/4+1),
		fmt.Sprintf("code = 'K%d%s'", n/50*50/4, strings.Repeat("x", 300)),
		fmt.Sprintf("paid_date = '%s'", day(d)),
		fmt.Sprintf("paid_date > '%s' AND paid_date <= DATE '%s'", day(d), day(d+2)),
		fmt.Sprintf("paid_date IN ('%s', '2026-03-08')", day(66+rng.IntN(3))),
		fmt.Sprintf("paid_at >= '%s 03:00:00+05:30' AND paid_at < '%s 00:00:00Z'", day(d), day(d+1)),
		fmt.Sprintf("created_on > '%s' AND created_on <= '%[1]s 05:00:00'", day(d)),
	}
	more := []string{"", " AND note NOT LIKE '%ift'", " AND note <> 'gift'", " AND code > 'a'", " AND note IS NULL", " AND NOT amount > 300"}
	where := filters[rng.IntN(len(filters))] + more[rng.IntN(len(more))]
	const columns = "SELECT payment_id, code, note, amount, created_on, paid_date FROM "
	return columns + "payment WHERE " + where, columns + "copy WHERE " + where
}

const paidDate = "CAST(paid_at AT TIME ZONE 'America/New_York' AS DATE)"

func TestEveryRouteGivesPostgresOwnAnswer(t *testing.T) {
	t.Setenv("TZ", "Asia/Kolkata")
	s := postgresShop(t, 6, 3)
	s.exec(`CREATE VIEW copy AS SELECT payment_id, order_id, created_on, paid_at, code COLLATE "C" code, note, amount, ` + paidDate + ` paid_date
		FROM payment WHERE payment_id % 11 <> 0`)
	s.copy("orders", "", "partition_by: created_on")
	job := s.copy("payment", `Sql: {query: "SELECT *, `+paidDate+` AS paid_date FROM t WHERE payment_id % 11 <> 0"}`, "partition_by: created_on")
	s.sql("CHECKPOINT payment")
	for seed, mapping := range []string{
		"FROM shop.public.payment (payment_id, order_id, created_on, paid_at, code, note, amount, paid_date AS " + paidDate + ") WHERE payment_id % 11 <> 0",
		"FROM JOB '" + job + "'",
	} {
		s.sql("DROP MAPPING IF EXISTS FOR payment; CREATE MAPPING FOR payment " + mapping)
		rng, routed, rows := rand.New(rand.NewPCG(uint64(seed), 1)), 0, 0
		const queries = 30
		for range queries {
			ours, theirs := randomQuery(rng)
			want := s.answer(theirs)
			for _, route := range []string{"native", "auto", "oltp"} {
				if got := s.ownAnswer(route, ours); !slices.Equal(got, want) {
					t.Fatalf("seed %d, %s\n%s\n got %.999v\nwant %.999v", seed, &s.said, ours, got, want)
				}
			}
			if rows += len(want); strings.Contains(s.said.String(), "--route oltp") {
				routed++
			}
		}
		if routed < queries*3/4 || rows < queries {
			t.Errorf("only %d queries reached the source, with %d rows in all", routed, rows)
		}
	}
}

// lookups returns how often the source has scanned payment, once the other sessions have ended and reported.
func (s *shop) lookups() (n int) {
	s.Helper()
	s.db.SQL().SetMaxOpenConns(1)
	for others := 1; others > 0; time.Sleep(10 * time.Millisecond) {
		if err := s.db.SQL().QueryRow("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'").Scan(&others); err != nil {
			s.Fatal(err)
		}
	}
	s.exec("SELECT pg_stat_force_next_flush()")
	if err := s.db.SQL().QueryRow("SELECT seq_scan + coalesce(idx_scan, 0) FROM pg_stat_user_tables WHERE relname = 'payment'").Scan(&n); err != nil {
		s.Fatal(err)
	}
	return n
}

func TestTheSourceIsSparedUnlessALookupIsAllowed(t *testing.T) {
	s := postgresShop(t, 1, 0)
	s.copy("orders", "", "partition_by: created_on")
	s.copy("payment", `Sql: {query: "SELECT *, 'x' AS loaded_by FROM t"}`, "partition_by: created_on")
	s.sql("CHECKPOINT payment; CREATE MAPPING FOR payment FROM shop.public.payment")
	join := fmt.Sprintf(tailJoin, "", "LEFT", "", day(10), day(70))
	before := s.lookups()
	if r := s.expect("", join, "tiered", "costs less"); r.Keys < 10 || r.Keys > 15 || r.Rows != 60*24 || s.lookups() == before {
		t.Errorf("a 1%% tail: %+v", r)
	}
	spared := func(query, reason string) {
		t.Helper()
		before := s.lookups()
		for _, force := range []string{"auto", "oltp"} {
			s.expect(force, query, "native", reason)
		}
		if after := s.lookups(); after != before {
			t.Errorf("%s: the source was scanned %d times", reason, after-before)
		}
	}
	spared(fmt.Sprintf(tailJoin, ", p.loaded_by", "LEFT", "", day(10), day(70)), "loaded_by is native only")
	spared("SELECT payment_id FROM payment WHERE order_id = 7 ORDER BY loaded_by", "loaded_by is native only")
	s.expect("", "SELECT amount FROM payment WHERE created_on = '2026-02-01 10:00:00'", "native", "costs less")
	s.expect("", "SELECT amount FROM payment WHERE payment_id = 14", "native", "primary key")

	s.sql("ALTER CATALOG shop SET ('max_keys_per_query' = '500')")
	half := strings.Replace(join, "INTERVAL 1 DAY", "INTERVAL 12 HOUR", 1)
	spared(half, "max_keys_per_query = 500")
	defer router.SetMaxTailBytes(100)()
	if r := s.expect("", half, "native", ""); r.Spilled == 0 || r.Rows != 60*24 {
		t.Errorf("a tail on disk: %+v", r)
	}
	s.sql("ALTER CATALOG shop SET ('enabled' = 'false')")
	spared(join, "switched off")
	s.sql("ALTER CATALOG shop SET ('enabled' = 'true')")

	s.exec(`ALTER TABLE payment DROP CONSTRAINT payment_order_id_key; CREATE INDEX second ON payment (note, order_id);
		CREATE INDEX some_rows ON payment (order_id) WHERE amount > 0; CREATE INDEX bytes ON payment (note COLLATE "C")`)
	spared(join, "no usable index that starts with order_id; index some_rows is partial")
	s.exec("DROP INDEX second")
	spared("SELECT amount FROM payment WHERE note = 'gift'", "of another collation")
}

func TestASlowSourceFallsBackToNative(t *testing.T) {
	s := postgresShop(t, 1, 0)
	s.copy("payment", "", "partition_by: created_on")
	s.sql("CREATE MAPPING FOR payment FROM shop.public.payment; ALTER CATALOG shop SET ('timeout' = '1s')")
	tx, err := s.db.SQL().Begin()
	if err == nil {
		_, err = tx.Exec("LOCK TABLE payment")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer tx.Rollback() //nolint:errcheck // it only holds a lock
	if r := s.expect("oltp", "SELECT amount FROM payment WHERE order_id = 7", "native", "too slow"); r.Rows != 1 {
		t.Errorf("%+v", r)
	}
}
