// Routing shows queries that choose between a stored table and its source. It
// makes a shop in SQLite, copies it, maps the copy, and explains a few queries:
//
//	go run ./examples/routing
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/pipeline"
)

// An order every 10 minutes for a year. One in a hundred is paid 20 days late.
const shop = `
CREATE TABLE orders (order_id INTEGER PRIMARY KEY, created_on TIMESTAMP);
CREATE TABLE payment (payment_id INTEGER PRIMARY KEY, order_id INTEGER, amount DECIMAL(12,2), created_on TIMESTAMP);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 52560)
  INSERT INTO orders SELECT i, datetime('2026-01-01', (i * 10) || ' minutes') FROM n;
INSERT INTO payment SELECT order_id + 100000, order_id, order_id % 90 + 0.5,
  datetime(created_on, iif(order_id % 100 = 0, '20 days', '1 hour')) FROM orders;
CREATE UNIQUE INDEX payment_by_order ON payment (order_id);
ANALYZE`

const job = `
source:
  - Jdbc: {url: "jdbc:sqlite:shop.db", table_list: [{table_path: orders}, {table_path: payment}]}
sink:
  - Table: {table: "${table_name}", partition_by: "date_trunc('day', created_on)"}
`

const setup = `
CREATE EXTERNAL CATALOG shop PROPERTIES ('type' = 'jdbc', 'jdbc_uri' = 'jdbc:sqlite:%s', 'max_keys_per_query' = '1000');
CREATE MAPPING FOR payment FROM shop.main.payment (payment_id, order_id, amount, created_on);
CHECKPOINT orders; CHECKPOINT payment`

var queries = []string{
	"SELECT amount FROM payment WHERE order_id = 31337",
	"SELECT count(*) FROM payment WHERE amount > 89",
	`SELECT o.order_id, p.amount FROM orders o
LEFT JOIN payment p ON p.order_id = o.order_id
  AND p.created_on BETWEEN o.created_on AND o.created_on + INTERVAL 1 DAY WITH TAIL RECOVERY
WHERE o.created_on BETWEEN '2026-06-01' AND '2026-06-08'`,
}

func main() {
	dir, err := os.MkdirTemp("", "millrace-routing-")
	if err == nil {
		err = errors.Join(run(context.Background(), dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string) error {
	source := filepath.Join(dir, "shop.db")
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, shop)
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	runner, err := millrace.New(millrace.Options{Home: filepath.Join(dir, "home")})
	if err != nil {
		return err
	}
	defer runner.Close()
	copyShop, err := pipeline.ParseJob(filepath.Join(dir, "job.yaml"), []byte(job), nil)
	if err != nil {
		return err
	}
	if _, err := runner.Run(ctx, copyShop); err != nil {
		return err
	}
	if err := runner.SQL(ctx, fmt.Sprintf(setup, source), millrace.SQLOptions{OneResult: true}); err != nil {
		return err
	}
	for _, query := range queries {
		fmt.Printf("\n%s\n\n", query)
		if err := runner.SQL(ctx, "EXPLAIN ANALYZE "+query, millrace.SQLOptions{Plain: true}); err != nil {
			return err
		}
	}
	return nil
}
