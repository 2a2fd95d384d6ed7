package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	ordersTable = `CREATE TABLE orders (id bigint PRIMARY KEY, name text, email text, status text, qty bigint, price_cents bigint,
		country text, city text, created_at timestamp, gift boolean, discount float8, note text)`
	// ordersTransformed is what examples/orders makes of the table, in the target's order of columns.
	ordersTransformed = `SELECT id, name, left(email, 1) || '***' || substr(email, strpos(email, '@')), status, qty, price_cents, country, city,
		created_at, gift, discount, note, split_part(name, ' ', 1), split_part(name, ' ', 2), qty * price_cents FROM orders WHERE status <> 'cancelled'`
	cdcJob = `env: {job.name: %s, job.mode: %s}
source: [{Postgres-CDC: {url: %q, table-names: [orders]}}]
transform: [{Wasm: {module: orders.wasm}}]
sink: [{Jdbc: {url: %q}}]
`
	rowsPerTransaction = 10
	lagSamples         = 30
)

// postgres is two databases of the benchmark's own.
type postgres struct {
	*bench
	ctx                  context.Context
	name                 string
	sourceURL, targetURL string
	source, target       *pgx.Conn
}

func connectToServer(ctx context.Context) (*pgx.Conn, *url.URL, error) {
	server, err := url.Parse(os.Getenv("MILLRACE_TEST_POSTGRES"))
	if err != nil || server.Host == "" {
		return nil, nil, errors.New("set MILLRACE_TEST_POSTGRES to the URL of a throwaway server, or use bench/run, which starts one")
	}
	conn, err := pgx.Connect(ctx, server.String())
	return conn, server, err
}

func (b *bench) postgres() (err error) {
	p := &postgres{bench: b, ctx: context.Background(), name: "bench_" + strings.ToLower(rand.Text()[:8])}
	admin, server, err := connectToServer(p.ctx)
	if err != nil {
		return err
	}
	defer admin.Close(p.ctx)
	for suffix, address := range map[string]*string{"_source": &p.sourceURL, "_target": &p.targetURL} {
		if err := p.exec(admin, "CREATE DATABASE "+p.name+suffix); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, p.exec(admin, "DROP DATABASE "+p.name+suffix+" WITH (FORCE)")) }()
		server.Path = p.name + suffix
		*address = server.String()
	}
	if p.source, err = pgx.Connect(p.ctx, p.sourceURL); err != nil {
		return err
	}
	defer p.source.Close(p.ctx)
	if p.target, err = pgx.Connect(p.ctx, p.targetURL); err != nil {
		return err
	}
	defer p.target.Close(p.ctx)
	err = p.load()
	for _, identity := range []string{"DEFAULT", "FULL"} {
		for _, measure := range []func(string) error{p.snapshot, p.throughput, p.lag} {
			if err == nil {
				err = measure(identity)
			}
		}
	}
	return err
}

func (p *postgres) exec(conn *pgx.Conn, statements ...string) (err error) {
	for i := 0; err == nil && i < len(statements); i++ {
		_, err = conn.Exec(p.ctx, statements[i])
	}
	return err
}

func (p *postgres) load() error {
	if err := p.exec(p.source, ordersTable); err != nil {
		return err
	}
	next, stop := iter.Pull(orders(p.rows))
	defer stop()
	columns := strings.Fields("id name email status qty price_cents country city created_at gift discount note")
	_, err := p.source.CopyFrom(p.ctx, pgx.Identifier{"orders"}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		o, ok := next()
		if !ok {
			return nil, nil
		}
		at, err := time.Parse("2006-01-02T15:04:05", o.CreatedAt)
		return []any{o.ID, o.Name, o.Email, o.Status, o.Qty, o.PriceCents, o.Country, o.City, at, o.Gift, o.Discount, o.Note}, err
	}))
	return err
}

func (p *postgres) job(mode string) (command []string, err error) {
	return p.millrace("run", "cdc.yaml"), os.WriteFile(p.path("cdc.yaml"), fmt.Appendf(nil, cdcJob, p.name, mode, p.sourceURL, p.targetURL), 0o600)
}

// snapshot times a job from nothing to its end, against a plain copy into a table with the same key.
func (p *postgres) snapshot(identity string) error {
	job, err := p.job("BATCH")
	if err == nil {
		err = p.exec(p.source, "ALTER TABLE orders REPLICA IDENTITY "+identity, "VACUUM (FREEZE, ANALYZE) orders")
	}
	pipe := []string{"bash", "-o", "pipefail", "-c", `psql -Xq "$0" -c 'COPY orders TO STDOUT' | psql -Xq "$1" -c 'COPY orders FROM STDIN'`, p.sourceURL, p.targetURL}
	var ours, theirs []time.Duration
	timed := func(times *[]time.Duration, command []string, prepare ...string) {
		var u usage
		if err == nil {
			err = p.exec(p.target, slices.Concat([]string{"DROP TABLE IF EXISTS orders"}, prepare, []string{"CHECKPOINT"})...)
		}
		if err == nil {
			u, err = p.run(command)
		}
		*times = append(*times, u.wall)
	}
	for range p.runs + 1 { // the first warms the caches
		if err == nil {
			_, err = p.run(p.millrace("job", "reset", "cdc.yaml", "--drop-slot"))
		}
		timed(&theirs, pipe, ordersTable)
		timed(&ours, job)
	}
	if err != nil {
		return err
	}
	reportTimes(fmt.Sprintf("Snapshot of %d orders, %s identity", p.rows, identity), median(ours[1:]), "COPY pipe", median(theirs[1:]), 2)
	return p.compare()
}

// compare checks that the target is the transform of the source.
func (p *postgres) compare() error {
	const digest = "SELECT count(*) || ' rows, sum ' || sum(hashtextextended(q::text, 0)) FROM (%s) q"
	var want, got string
	err := errors.Join(p.source.QueryRow(p.ctx, fmt.Sprintf(digest, ordersTransformed)).Scan(&want),
		p.target.QueryRow(p.ctx, fmt.Sprintf(digest, "TABLE orders")).Scan(&got))
	if err == nil && got != want {
		return fmt.Errorf("the target has %s, not %s", got, want)
	}
	return err
}

// throughput times how fast a job works off a backlog of small transactions, spread over the table.
func (p *postgres) throughput(identity string) error {
	transactions := max(p.rows/5/rowsPerTransaction, 1)
	job, err := p.job("BATCH")
	// The server would first read through the log of the snapshots. A slot leaves that behind a run after a checkpoint.
	for i := 0; err == nil && i < 2; i++ {
		if err = p.exec(p.source, "CHECKPOINT"); err == nil {
			_, err = p.run(job)
		}
	}
	if err == nil {
		err = p.exec(p.source, "SET synchronous_commit = off", fmt.Sprintf(`DO $$ BEGIN FOR i IN 0 .. %d - 1 LOOP
			UPDATE orders SET qty = qty + 1 WHERE id BETWEEN i::bigint * 7919 %% %[1]d * 5 * %[2]d + 1 AND (i::bigint * 7919 %% %[1]d * 5 + 1) * %[2]d;
			COMMIT; END LOOP; END $$`, transactions, rowsPerTransaction), "RESET synchronous_commit")
	}
	if err != nil {
		return err
	}
	u, err := p.run(job)
	if err != nil {
		return err
	}
	fmt.Printf("| Stream of updates, %d to a transaction, %s identity | %.0f a second | | | |\n",
		rowsPerTransaction, identity, float64(transactions*rowsPerTransaction)/u.wall.Seconds())
	return p.compare()
}

// lag times single updates from their commit at the source until the target shows them.
func (p *postgres) lag(identity string) error {
	job, err := p.job("STREAMING")
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := exec.Command(job[0], job[1:]...)
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	var lags []time.Duration
	for i := 0; err == nil && i <= lagSamples; i++ {
		time.Sleep(time.Duration(i*37%200) * time.Millisecond) // so as to fall anywhere between the job's commits
		note := fmt.Sprint(identity, i)
		_, err = p.source.Exec(p.ctx, "UPDATE orders SET status = 'paid', note = $1 WHERE id = 1", note)
		start := time.Now()
		for arrived := false; err == nil && !arrived; time.Sleep(time.Millisecond) {
			if err = p.target.QueryRow(p.ctx, "SELECT count(*) > 0 FROM orders WHERE id = 1 AND note = $1", note).Scan(&arrived); time.Since(start) > time.Minute {
				err = errors.New("an update never arrived")
			}
		}
		lags = append(lags, time.Since(start))
	}
	if err := errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		return fmt.Errorf("%w\n%s", err, &stderr)
	}
	lags = lags[1:] // the first waited for the job to start
	fmt.Printf("| Lag of one update, %s identity | median %d ms, worst %d ms | | | |\n", identity, median(lags).Milliseconds(), slices.Max(lags).Milliseconds())
	return nil
}
