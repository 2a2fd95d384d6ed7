package pgcdc_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/millrace-project/millrace/internal/testenv"
)

// ownServer starts a server that the test may restart, and returns its URL.
func ownServer(t *testing.T) (url string, restart func()) {
	t.Helper()
	return serverFrom(t, func(string) {})
}

// serverFrom is ownServer, with a function that may first put the server's files in its folder.
func serverFrom(t *testing.T, prepare func(dir string)) (url string, restart func()) {
	t.Helper()
	if os.Getenv("MILLRACE_TEST_POSTGRES") == "" {
		t.Skip("needs MILLRACE_TEST_POSTGRES, as a sign that scripts/services can start a server")
	}
	dir, err := os.MkdirTemp("", "millrace-restart-") // the server's user cannot enter t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	services := func(command string) string {
		cmd := exec.Command(testenv.Root("scripts", "services"), command, "postgres")
		cmd.Env = append(os.Environ(), "MILLRACE_SERVICES="+dir)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("scripts/services %s: %v", command, err)
		}
		return string(out)
	}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		services("stop")
	})
	prepare(dir)
	_, url, _ = strings.Cut(strings.TrimSpace(services("start")), "=")
	return url, func() { services("restart") }
}

// churn changes orders at random until it is stopped. A statement that fails changes nothing.
func churn(url string, rows int) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	write := func(seed uint64) {
		rng, run := rand.New(rand.NewPCG(seed, 1)), context.Background()
		for ctx.Err() == nil {
			conn, err := pgx.Connect(run, url)
			for err == nil && ctx.Err() == nil && !conn.IsClosed() {
				var sql string
				for range 1 + rng.IntN(3) {
					sql += fmt.Sprintf([]string{
						"INSERT INTO orders (id, status, qty) VALUES (%[1]d, 'new', %[2]d) ON CONFLICT DO NOTHING;",
						"UPDATE orders SET qty = qty + %[2]d WHERE id BETWEEN %[1]d AND %[1]d + 5;",
						"UPDATE orders SET status = (ARRAY['paid', 'cancelled'])[1 + %[2]d %% 2] WHERE id = %[1]d;",
						"UPDATE orders SET id = %[2]d WHERE id = %[1]d AND NOT EXISTS (SELECT FROM orders WHERE id = %[2]d);",
						"DELETE FROM orders WHERE id IN (%[1]d, %[2]d);",
					}[rng.IntN(5)], rng.IntN(2*rows), rng.IntN(2*rows))
				}
				_, _ = conn.Exec(run, sql)
				time.Sleep(5 * time.Millisecond)
			}
			if err == nil {
				_ = conn.Close(run)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	running.Go(func() { write(1) })
	running.Go(func() { write(2) })
	return func() {
		cancel()
		running.Wait()
	}
}

func TestTargetsEqualTheSourceAfterCrashes(t *testing.T) {
	identities(t, func(t *testing.T, identity string) {
		t.Parallel()
		const rows = 5000
		url, restart := ownServer(t)
		r := rigOn(t, url, `CREATE TABLE orders (id bigint PRIMARY KEY, status text NOT NULL, qty bigint);
			ALTER TABLE orders REPLICA IDENTITY `+identity,
			fmt.Sprintf("INSERT INTO orders SELECT 2 * i, 'paid', i FROM generate_series(1, %d) i", rows))
		const query = "SELECT *, qty * 2 AS twice FROM orders WHERE status <> 'cancelled'"
		const rest = `transform: [{Sql: {query: "` + query + `"}}]` + "\nsink: [{Jdbc: {url: '${TARGET}'}}, {Table: {table: stored}}]\n"
		stop := churn(url, rows)
		defer stop()

		// At this rate the snapshot is still under way when it is killed.
		r.job("table-names: [orders]", "env: {read_limit.rows_per_second: 200}\n", rest)
		p := r.run("--batch-rows", "50")
		p.until(r.source.holds("count(*) > 0 FROM pg_stat_activity WHERE query LIKE 'COPY%'"))
		time.Sleep(500 * time.Millisecond)
		p.kill()

		r.job("table-names: [orders]", rest)
		marks := 0
		advanced := func(p *process) {
			t.Helper()
			marks++
			r.source.exec(fmt.Sprintf("INSERT INTO orders (id, status) VALUES (%d, 'paid')", -marks))
			p.until(r.target.holds(fmt.Sprintf("count(*) = 1 FROM orders WHERE id = %d", -marks)))
		}
		for round := range 4 {
			p = r.run("--batch-rows", "50")
			advanced(p)
			advanced(p)
			switch round {
			case 1:
				restart()
				advanced(p)
			case 2:
				r.source.exec("ALTER TABLE orders ADD COLUMN region text DEFAULT 'it''s north'")
			}
			time.Sleep(time.Duration(70*round) * time.Millisecond)
			p.kill()
		}
		p = r.run()
		advanced(p)
		stop()
		p.until(r.equals(query, r.inTarget("orders")))
		p.until(r.equals(query, r.inStore("stored")))
		p.stop()
	})
}

// A change of columns commits in the middle of a transaction that is too large to hold back, which the next run must not repeat.
func TestResumesInsideATransaction(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (n int PRIMARY KEY, x numeric(3), large text); INSERT INTO t VALUES (0)")
	const sink = "sink: [{Table: {table: stored}}]\n"
	r.job("table-names: [t]", batch, sink)
	r.catchUp()
	r.source.exec("TRUNCATE t", `INSERT INTO t VALUES (-1, NULL, repeat('x', 9000000)), (1, NULL, repeat('y', 9000000));
		ALTER TABLE t ADD m int DEFAULT 7; INSERT INTO t VALUES (2, NULL, '', 2), (3, 'NaN', '', 3)`)
	r.run().fails(`column "x"`)
	if err := r.equals("SELECT * FROM t WHERE n < 2", r.inStore("stored"))(); err != nil {
		t.Fatal(err)
	}
	r.job("table-names: [t]", "env: {job.mode: BATCH, on_error: skip}\n", sink)
	r.catchUp()
	if err := r.equals("SELECT * FROM t WHERE n < 3", r.inStore("stored"))(); err != nil {
		t.Fatal(err)
	}
}

func TestOutlastsTheServersTimeoutUnderBackPressure(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY)",
		"DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET wal_sender_timeout = 2000', current_database()); END $$")
	r.job("table-names: [t]", toJdbc)
	p := r.run("--batch-rows", "10")
	r.source.exec("INSERT INTO t VALUES (0)")
	p.until(r.copied("t"))
	p.until(r.source.holds("active" + ownSlots))
	sender := r.source.exec("SELECT active_pid" + ownSlots)
	var locked sync.WaitGroup
	locked.Go(func() { _, _ = r.target.try("LOCK t; SELECT pg_sleep(4)") })
	p.until(r.target.holds("count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"))
	r.source.exec("INSERT INTO t SELECT generate_series(1, 5000)")
	locked.Wait()
	p.until(r.copied("t"))
	if now := r.source.exec("SELECT active_pid" + ownSlots); now != sender {
		t.Errorf("the server's sender was %s, and is now %s", sender, now)
	}
	p.stop()
}
