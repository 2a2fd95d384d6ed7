package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	_ "modernc.org/sqlite" // the store's driver
)

// event is a Debezium message with no schema.
type event struct {
	Before *order `json:"before"`
	After  *order `json:"after"`
	Source struct {
		DB    string `json:"db"`
		Table string `json:"table"`
	} `json:"source"`
	Op     string `json:"op"`
	Millis int64  `json:"ts_ms"`
}

// events returns the same n changes every time: 60% inserts, 30% updates and
// 10% deletes, the last two of any order that exists.
func events(n int) iter.Seq[event] {
	return func(yield func(event) bool) {
		type live struct{ id, updates uint32 }
		var table []live
		rng, seed := rand.New(rand.NewPCG(1, 1)), rand.NewPCG(0, 0)
		image := func(l live) *order {
			seed.Seed(uint64(l.id), 0)
			o := newOrder(rand.New(seed), int64(l.id))
			if l.updates > 0 {
				seed.Seed(uint64(l.id), uint64(l.updates))
				o.Status, o.Qty = pick(rand.New(seed), statuses), o.Qty+int64(l.updates)
			}
			return &o
		}
		for i, ids := 0, uint32(0); i < n; i++ {
			e := event{Op: "c", Millis: firstOrder.UnixMilli() + int64(i)}
			e.Source.DB, e.Source.Table = "shop", "orders"
			switch share, at := rng.IntN(10), rng.IntN(max(len(table), 1)); {
			case share < 6 || len(table) == 0:
				ids++
				table = append(table, live{id: ids})
				e.After = image(live{id: ids})
			case share < 9:
				e.Op, e.Before = "u", image(table[at])
				table[at].updates++
				e.After = image(table[at])
			default:
				e.Op, e.Before = "d", image(table[at])
				table[at], table = table[len(table)-1], table[:len(table)-1]
			}
			if !yield(e) {
				return
			}
		}
	}
}

// load runs events.json through the orders transform into a new store.
func (b *bench) load() (usage, error) {
	if err := os.RemoveAll(b.path("home")); err != nil {
		return usage{}, err
	}
	return b.run(b.millrace("apply", "events.json", "--from", "debezium_json", "--schema", ordersSchema, "--key", "id", "-t", "orders.wasm", "--into", "orders"))
}

// prepareLoad writes the events, after a small load that warms the compile cache.
func (b *bench) prepareLoad(n int) error {
	if err := writeLines(b.path("events.json"), events(10)); err != nil {
		return err
	}
	if _, err := b.load(); err != nil {
		return err
	}
	return writeLines(b.path("events.json"), events(n))
}

func (b *bench) cdc() error {
	if err := b.prepareLoad(b.rows); err != nil {
		return err
	}
	var ours, theirs []time.Duration
	for range b.runs {
		u, err := b.load()
		if err != nil {
			return err
		}
		bare, err := b.upsertBare(context.Background())
		if err != nil {
			return err
		}
		ours, theirs = append(ours, u.wall), append(theirs, bare)
	}
	if err := b.sameTables(); err != nil {
		return err
	}
	reportTimes(fmt.Sprintf("%d Debezium events into a keyed table", b.rows), median(ours), "bare upserts", median(theirs), 3)
	return nil
}

func (b *bench) cdcScale() error {
	var micros, peaks [2]float64
	for i, rows := range []int{b.rows, 10 * b.rows} {
		if err := b.prepareLoad(rows); err != nil {
			return err
		}
		var times, memory []float64
		for range min(b.runs, 3) {
			u, err := b.load()
			if err != nil {
				return err
			}
			times, memory = append(times, u.wall.Seconds()*1e6/float64(rows)), append(memory, float64(u.peak)/(1<<20))
		}
		micros[i], peaks[i] = median(times), median(memory)
	}
	what := fmt.Sprintf("%d Debezium events against a tenth as many: ", 10*b.rows)
	report(what+"time for each", fmt.Sprintf("%.1f µs", micros[1]), fmt.Sprintf("%.1f µs", micros[0]), micros[1]/micros[0], 1.5)
	report(what+"peak memory", fmt.Sprintf("%.0f MiB", peaks[1]), fmt.Sprintf("%.0f MiB", peaks[0]), peaks[1]/peaks[0], 1.5)
	return nil
}

const (
	bareColumns = "id, name, email, status, qty, price_cents, country, city, created_at, gift, discount, note, first, last, total_cents"
	// bareTransaction is how many changes the yardstick commits at once.
	bareTransaction = 100_000
)

// bareChange returns the values of the row that an event leaves, only the key if it leaves none, or nil for no change.
func bareChange(e event) []any {
	if o := e.After; o != nil && o.Status != "cancelled" {
		first, last, _ := strings.Cut(o.Name, " ")
		var note any
		if o.Note != nil {
			note = *o.Note
		}
		return []any{o.ID, o.Name, o.Email[:1] + "***" + o.Email[strings.IndexByte(o.Email, '@'):], o.Status, o.Qty, o.PriceCents,
			o.Country, o.City, o.CreatedAt, o.Gift, o.Discount, note, first, last, o.Qty * o.PriceCents}
	}
	if e.Before != nil && e.Before.Status != "cancelled" {
		return []any{e.Before.ID}
	}
	return nil
}

// upsertBare makes the same changes in a plain SQLite table, with the store's
// settings. It times only the statements, whose values are ready in memory.
func (b *bench) upsertBare(ctx context.Context) (took time.Duration, err error) {
	if err := os.Remove(b.path("bare.db")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return 0, err
	}
	db, err := sql.Open("sqlite", b.path("bare.db"))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;"+
		"CREATE TABLE orders ("+strings.Replace(bareColumns, "id", "id INTEGER PRIMARY KEY", 1)+")"); err != nil {
		return 0, err
	}
	var changes [][]any
	seen := 0
	for e := range events(b.rows) {
		if change := bareChange(e); change != nil {
			changes = append(changes, change)
		}
		if seen++; len(changes) < bareTransaction && seen < b.rows {
			continue
		}
		start := time.Now()
		if err := commitBare(ctx, db, changes); err != nil {
			return 0, err
		}
		took, changes = took+time.Since(start), changes[:0]
	}
	return took, nil
}

func commitBare(ctx context.Context, db *sql.DB, changes [][]any) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit, or an error that is returned
	values := strings.Split(bareColumns, ", ")[1:]
	upsert, err := tx.PrepareContext(ctx, fmt.Sprintf("INSERT INTO orders VALUES (?%s) ON CONFLICT DO UPDATE SET (%s) = (excluded.%s)",
		strings.Repeat(", ?", len(values)), strings.Join(values, ", "), strings.Join(values, ", excluded.")))
	if err != nil {
		return err
	}
	defer upsert.Close()
	remove, err := tx.PrepareContext(ctx, "DELETE FROM orders WHERE id = ?")
	if err != nil {
		return err
	}
	defer remove.Close()
	for _, change := range changes {
		stmt := upsert
		if len(change) == 1 {
			stmt = remove
		}
		if _, err := stmt.ExecContext(ctx, change...); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// sameTables compares some columns of every row in the store with the yardstick's.
func (b *bench) sameTables() error {
	u, err := b.run(b.millrace("sql", "SELECT id, email, status, total_cents FROM orders ORDER BY id", "--to", "csv"))
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", b.path("bare.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	var want string
	err = db.QueryRowContext(context.Background(),
		"SELECT group_concat(concat_ws(',', id, email, status, total_cents) || char(10), '' ORDER BY id) FROM orders").Scan(&want)
	if _, got, _ := strings.Cut(u.stdout, "\n"); err == nil && got != want {
		return errors.New("the table differs from the yardstick's")
	}
	return err
}
