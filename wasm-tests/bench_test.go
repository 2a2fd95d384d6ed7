package wasmtests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime"
)

const ordersSchema = "id BIGINT, name STRING, email STRING, status STRING, qty BIGINT, price_cents BIGINT"

func ordersInput(tb testing.TB, tr *runtime.Transform, rows int) runtime.Input {
	rng := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	var values [][]any
	for i := range rows {
		values = append(values, []any{
			i,
			pick("Red", "Green", "Turquoise", "Amber", "Lavender", "Ok", "Thé", "Café", "青色") + " " + pick("Triangle", "Square", "Ox", "Würfel"),
			fmt.Sprintf("user%d@example.com", rng.IntN(1e6)),
			pick("paid", "paid", "paid", "paid", "shipped", "shipped", "shipped", "new", "new", "cancelled"),
			1 + rng.IntN(9), rng.IntN(1e5),
		})
	}
	all := input(tb, ordersSchema, values...)
	in := runtime.Input{Rows: rows, Columns: []*abi.Vector{}}
	for _, i := range tr.Reply.Reads {
		in.Columns = append(in.Columns, all.Columns[i])
	}
	return in
}

func BenchmarkMapOrders(b *testing.B) {
	const rows = 4096
	wasm := buildGo(b, "../examples/orders")
	for _, engine := range runtime.Engines() {
		b.Run(engine, func(b *testing.B) {
			tr := prepare(b, open(b, engine, ""), wasm, ordersSchema, runtime.Options{})
			in := ordersInput(b, tr, rows)
			b.ReportAllocs()
			for b.Loop() {
				if out, err := tr.Map(b.Context(), in); err != nil || len(out.Errors) > 0 {
					b.Fatal(out, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

// BenchmarkWarmStart is all that the sandbox does in a run of ten rows.
func BenchmarkWarmStart(b *testing.B) {
	wasm := buildGo(b, "../examples/orders")
	for _, engine := range runtime.Engines() {
		b.Run(engine, func(b *testing.B) {
			dir := b.TempDir()
			in := ordersInput(b, prepare(b, open(b, engine, dir), wasm, ordersSchema, runtime.Options{}), 10)
			for b.Loop() {
				r := open(b, engine, dir)
				if _, err := prepare(b, r, wasm, ordersSchema, runtime.Options{}).Map(b.Context(), in); err != nil {
					b.Fatal(err)
				}
				r.Close()
			}
		})
	}
}

// BenchmarkTrappingRows maps a batch in which one row in ten panics.
func BenchmarkTrappingRows(b *testing.B) {
	const traps = 20
	wasm := buildGo(b, "./testdata/moody")
	in := texts(b, slices.Repeat(append(slices.Repeat([]string{"a"}, 9), "index"), traps)...)
	for _, engine := range runtime.Engines() {
		b.Run(engine, func(b *testing.B) {
			tr := prepare(b, open(b, engine, ""), wasm, oneString, runtime.Options{})
			for b.Loop() {
				if out, err := tr.Map(b.Context(), in); err != nil || len(out.Errors) != traps {
					b.Fatal(out, err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*traps), "ms/trap")
		})
	}
}
