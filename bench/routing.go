package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Of each 1,000 orders, 990 are paid after 1 to 990 minutes, nine after 2 to 10
// days, and one after 30. So a window's length sets the size of its tail.
const (
	shopTables = `
CREATE TABLE orders AS SELECT n::bigint order_id, 'customer ' || n %% 50000 customer,
  timestamp '2026-01-01' + date_trunc('second', n * interval '365 days' / %[1]d) created_on FROM generate_series(1, %[1]d) n;
CREATE TABLE payment AS SELECT order_id + 1000000000 payment_id, order_id, (order_id %% 9973 / 100.0)::numeric(12,2) amount,
  created_on + CASE WHEN u < 990 THEN (u + 1) * interval '1 minute' WHEN u < 999 THEN (u - 988) * interval '1 day' ELSE interval '30 days' END created_on
  FROM (SELECT *, order_id * 617 %% 1000 u FROM orders) o;
ALTER TABLE orders ADD PRIMARY KEY (order_id);
ALTER TABLE payment ADD PRIMARY KEY (payment_id), ADD UNIQUE (order_id)`
	copyShop = `source: [Jdbc: {url: "${BENCH_SHOP}", table_list: [{table_path: orders}, {table_path: payment}]}]
sink: [Table: {table: "${table_name}", partition_by: created_on}]`
	mapShop = `CREATE EXTERNAL CATALOG shop PROPERTIES ('jdbc_uri' = '${BENCH_SHOP}', 'max_keys_per_query' = '10000000',
  'max_rows_per_query' = '10000000', 'timeout' = '5m');
CREATE MAPPING FOR payment FROM shop.public.payment; CHECKPOINT orders; CHECKPOINT payment`
	joinShop = `SELECT o.order_id, o.customer, p.amount FROM orders o LEFT JOIN payment p ON p.order_id = o.order_id %s
WHERE o.created_on >= '2026-06-01' AND o.created_on < TIMESTAMP '2026-06-01 00:00:00' + INTERVAL %d DAY`
	window = "AND p.created_on BETWEEN o.created_on AND o.created_on + INTERVAL %s WITH TAIL RECOVERY"
	// plottedDays is the span of orders whose cells are drawn.
	plottedDays = 90
)

var tails = []struct{ share, window string }{
	{"0.1%", "11 DAY"}, {"1%", "1 DAY"}, {"5%", "950 MINUTE"}, {"20%", "800 MINUTE"}, {"50%", "500 MINUTE"}}

// analysis is what EXPLAIN ANALYZE reports.
type analysis struct {
	Route string
	Rows  int
	Tail  int   `json:"tail_rows"`
	Peak  int64 `json:"peak_join_bytes"`
}

// cell is one query's time by each route.
type cell struct {
	native, oltp, auto time.Duration
	chosen             analysis
}

func (b *bench) routing() (err error) {
	ctx := context.Background()
	admin, server, err := connectToServer(ctx)
	if err != nil {
		return err
	}
	defer admin.Close(ctx)
	server.Path = "bench_" + strings.ToLower(rand.Text()[:8])
	if _, err := admin.Exec(ctx, "CREATE DATABASE "+server.Path); err != nil {
		return err
	}
	defer func() {
		_, dropErr := admin.Exec(ctx, "DROP DATABASE "+server.Path+" WITH (FORCE)")
		err = errors.Join(err, dropErr)
	}()
	if err := b.loadShop(ctx, server.String()); err != nil {
		return err
	}
	return errors.Join(b.sweep(), b.againstAllPartitions())
}

func (b *bench) loadShop(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range []string{fmt.Sprintf(shopTables, 2*b.rows), "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT"} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	err = errors.Join(os.Setenv("BENCH_SHOP", url), os.RemoveAll(b.path("home")), os.WriteFile(b.path("shop.yaml"), []byte(copyShop), 0o600))
	for _, command := range [][]string{{"run", "shop.yaml"}, {"sql", mapShop}} {
		if err == nil {
			_, err = b.run(b.millrace(command...))
		}
	}
	return err
}

func (b *bench) explain(route, query string) []string {
	return b.millrace("sql", "--to", "json", "--route", route, "EXPLAIN ANALYZE "+query)
}

func (b *bench) analyze(route, query string) (a analysis, peak int64, err error) {
	u, err := b.run(b.explain(route, query))
	if err == nil {
		err = json.Unmarshal([]byte(u.stdout), &a)
	}
	return a, u.peak, err
}

func (b *bench) measureCell(what, query string) (c cell, err error) {
	times, err := b.race(min(b.runs, 3), b.explain("native", query), b.explain("oltp", query), b.explain("auto", query))
	if err != nil {
		return c, err
	}
	c = cell{native: times[0], oltp: times[1], auto: times[2]}
	if c.chosen, _, err = b.analyze("auto", query); err != nil {
		return c, err
	}
	forced, _, err := b.analyze("oltp", query)
	if err == nil && (forced.Route == "native" || forced.Rows != c.chosen.Rows) {
		err = fmt.Errorf("%s: --route oltp gave %+v, and auto %+v", what, forced, c.chosen)
	}
	fmt.Fprintf(os.Stderr, "%-28s native %5d ms, oltp %5d ms, auto %5d ms (%s)\n", what, c.native.Milliseconds(), c.oltp.Milliseconds(), c.auto.Milliseconds(), c.chosen.Route)
	return c, err
}

func (b *bench) sweep() error {
	var cells, plotted []cell
	for _, days := range []int{1, 7, 30, plottedDays} {
		for _, tail := range tails {
			c, err := b.measureCell(fmt.Sprintf("%d days, %s tail", days, tail.share), fmt.Sprintf(joinShop, fmt.Sprintf(window, tail.window), days))
			if err != nil {
				return err
			}
			if cells = append(cells, c); days == plottedDays {
				plotted = append(plotted, c)
			}
		}
	}
	for _, width := range []int{1, b.rows / 1000, b.rows / 100, b.rows / 10, b.rows} {
		c, err := b.measureCell(fmt.Sprintf("a range of %d", width), fmt.Sprintf("SELECT amount FROM payment WHERE order_id BETWEEN 1001 AND %d", 1000+width))
		if err != nil {
			return err
		}
		cells = append(cells, c)
	}
	var ratios []float64
	near := 0
	for _, c := range cells {
		if ratios = append(ratios, c.auto.Seconds()/min(c.native, c.oltp).Seconds()); ratios[len(ratios)-1] <= 1.25 {
			near++
		}
	}
	report("The chosen route, 90th percentile of the cells", fmt.Sprintf("%d of %d cells within 1.25×", near, len(cells)),
		"the faster forced route", percentile(ratios, 90), 1.25)
	if b.plot == "" {
		return nil
	}
	return os.WriteFile(b.plot, plotCrossover(plotted), 0o644)
}

// againstAllPartitions compares the tiered join with the plain join that gives the same rows.
func (b *bench) againstAllPartitions() error {
	tiered := fmt.Sprintf(window, "1 DAY")
	times, err := b.race(b.runs, b.explain("auto", fmt.Sprintf(joinShop, tiered, 7)), b.explain("native", fmt.Sprintf(joinShop, "", 7)))
	if err != nil {
		return err
	}
	reportTimes("A week of orders with a 1% tail", times[0], "all partitions", times[1], 0.333)
	const days = 180
	with, withPeak, err := b.analyze("auto", fmt.Sprintf(joinShop, tiered, days))
	if err != nil {
		return err
	}
	without, withoutPeak, err := b.analyze("native", fmt.Sprintf(joinShop, "", days))
	fmt.Printf("| Peak join memory, %d days of orders | %d MiB (process %d) | no eviction %d MiB (process %d) | %.2f× | |\n",
		days, with.Peak>>20, withPeak>>20, without.Peak>>20, withoutPeak>>20, float64(with.Peak)/float64(without.Peak))
	return err
}
