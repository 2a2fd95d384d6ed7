package main

import (
	_ "embed"
	"fmt"
	"os"
	"regexp"
	"strings"
)

//go:embed orders.duckdb.sql
var ordersSQL string

// A fileFormat is one in which both sides read and write the orders.
type fileFormat struct {
	name, extension string
	// source and options take the place of those for JSON in ordersSQL.
	source, options string
	target          float64
}

var (
	jsonSource  = regexp.MustCompile(`(?s)read_json\(.*(columns = .*\})\)`)
	jsonLines   = fileFormat{"JSON Lines", "jsonl", "$0", "(FORMAT json)", 0.7}
	fileFormats = []fileFormat{
		jsonLines,
		{"CSV", "csv", `read_csv('orders.csv', auto_detect = false, header = true, quote = '"', escape = '"', $1)`, "(FORMAT csv)", 1},
		{"Parquet", "parquet", "read_parquet('orders.parquet')", "(FORMAT parquet, COMPRESSION snappy)", 1.5},
	}
)

func (f fileFormat) duckOrders() []string {
	sql := strings.NewReplacer(jsonLines.options, f.options, "out.jsonl", "out."+f.extension).Replace(ordersSQL)
	return []string{"duckdb", "-c", jsonSource.ReplaceAllString(sql, f.source)}
}

func (b *bench) applyOrders(f fileFormat, more ...string) []string {
	return b.millrace(append([]string{"apply", "orders." + f.extension, "--schema", ordersSchema, "-o", "millrace.out." + f.extension}, more...)...)
}

// againstDuckDB times the orders job with the given transform, and checks its rows.
func (b *bench) againstDuckDB(what string, f fileFormat, runs int, target float64, transform ...string) error {
	times, err := b.race(runs, b.applyOrders(f, transform...), f.duckOrders())
	if err != nil {
		return err
	}
	if err := b.sameRows("millrace.out."+f.extension, "duckdb.out."+f.extension); err != nil {
		return err
	}
	reportTimes(what, times[0], "DuckDB", times[1], target)
	return nil
}

// sameRows has DuckDB compare two files of orders. It spells a timestamp with a space, not a T.
func (b *bench) sameRows(ours, theirs string) error {
	const read = "(SELECT * REPLACE (created_at::TIMESTAMP AS created_at) FROM '%s')"
	ours, theirs = fmt.Sprintf(read, ours), fmt.Sprintf(read, theirs)
	u, err := b.run([]string{"duckdb", "-csv", "-noheader", "-c", fmt.Sprintf(
		"SELECT count(*) FROM ((FROM %[1]s EXCEPT ALL FROM %[2]s) UNION ALL (FROM %[2]s EXCEPT ALL FROM %[1]s))", ours, theirs)})
	if differing := strings.TrimSpace(u.stdout); err == nil && differing != "0" {
		return fmt.Errorf("%s rows differ from DuckDB's", differing)
	}
	return err
}

func (b *bench) files() error {
	if err := writeLines(b.path("orders.jsonl"), orders(b.rows)); err != nil {
		return err
	}
	for _, f := range fileFormats {
		if f != jsonLines { // DuckDB writes the input, so that it is not in a form that suits us
			convert := fmt.Sprintf("COPY (FROM %s) TO 'orders.%s' %s", jsonSource.FindString(ordersSQL), f.extension, f.options)
			if _, err := b.run([]string{"duckdb", "-c", convert}); err != nil {
				return err
			}
		}
		what := fmt.Sprintf("%d orders, %s to %[2]s", b.rows, f.name)
		if err := b.againstDuckDB(what, f, b.runs, f.target, "-t", "orders.wasm"); err != nil {
			return err
		}
	}
	return nil
}

// ordersQuery is the orders job for the Sql transform.
const ordersQuery = `SELECT id, name, LEFT(email, 1) || '***' || SUBSTRING(email, INSTR(email, '@')) AS email,
	status, qty, price_cents, country, city, created_at, gift, discount, note,
	LEFT(name, INSTR(name, ' ') - 1) AS first, SUBSTRING(name, INSTR(name, ' ') + 1) AS last, qty * price_cents AS total_cents
	FROM orders WHERE status <> 'cancelled'`

func (b *bench) sql() error {
	if err := writeLines(b.path("orders.jsonl"), orders(b.rows)); err != nil {
		return err
	}
	return b.againstDuckDB(fmt.Sprintf("%d orders, with --sql", b.rows), jsonLines, b.runs, 1.25, "--sql", ordersQuery)
}

func (b *bench) startup() error {
	if err := writeLines(b.path("orders.jsonl"), orders(10)); err != nil {
		return err
	}
	return b.againstDuckDB("10 orders", jsonLines, 5*b.runs, 3, "-t", "orders.wasm")
}

func (b *bench) memory() error {
	var peaks []float64
	for _, rows := range []int{b.rows, 10 * b.rows} {
		if err := writeLines(b.path("orders.jsonl"), orders(rows)); err != nil {
			return err
		}
		var runs []float64
		for range 3 {
			u, err := b.run(b.applyOrders(jsonLines, "-t", "orders.wasm"))
			if err != nil {
				return err
			}
			runs = append(runs, float64(u.peak)/(1<<20))
			if err := os.Remove(b.path("millrace.out.jsonl")); err != nil {
				return err
			}
		}
		peaks = append(peaks, median(runs))
	}
	mib := func(n float64) string { return fmt.Sprintf("%.0f MiB", n) }
	report(fmt.Sprintf("Peak memory, %d orders", b.rows), mib(peaks[0]), mib(256), peaks[0]/256, 1)
	report("Peak memory, ten times as many", mib(peaks[1]), mib(peaks[0]), peaks[1]/peaks[0], 1.2)
	return nil
}
