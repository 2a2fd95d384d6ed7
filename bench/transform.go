package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/runtime"
)

const (
	batchRows = 4096
	// batches differ from each other, so that the branch predictor cannot learn one by heart.
	batches = 32
)

func orderBatches(table *catalog.Table) (all []*changelog.Batch, err error) {
	for o := range orders(batches * batchRows) {
		if o.ID%batchRows == 1 {
			all = append(all, changelog.NewBatch(table, batchRows))
		}
		err = errors.Join(err, all[len(all)-1].AppendRow(abi.Insert,
			o.ID, o.Name, o.Email, o.Status, o.Qty, o.PriceCents, o.Country, o.City, nil, o.Gift, o.Discount, nil))
	}
	return all, err
}

func (b *bench) transform() error {
	for _, engine := range runtime.Engines() {
		target := map[string]float64{"wasmtime": 3, "wazero": 10}[engine]
		if err := b.againstNative("The Go transform alone, on "+engine, engine, "orders.wasm", target); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) againstNative(what, engine, file string, target float64) error {
	ctx := context.Background()
	table, err := catalog.Aliases(nil).ParseSchema(ordersSchema)
	if err != nil {
		return err
	}
	input, err := orderBatches(table)
	if err != nil {
		return err
	}
	rt, err := runtime.New(runtime.Config{Engine: engine, CacheDir: b.path("cache")})
	if err != nil {
		return err
	}
	defer rt.Close()
	t, err := b.prepare(ctx, rt, file, table)
	if err != nil {
		return err
	}
	var loop native
	var out *runtime.Output
	var sandboxed, plain []float64
	for range 10 * b.runs {
		plain = append(plain, perRow(input, loop.run))
		sandboxed = append(sandboxed, perRow(input, func(batch *changelog.Batch) {
			if err == nil {
				out, err = t.Map(ctx, runtime.Input{Rows: batch.Len, Columns: batch.Project(t.Reply.Reads).Columns})
			}
		}))
	}
	if err != nil {
		return err
	}
	if !loop.equals(out) {
		return errors.New("the guest and the native loop disagree")
	}
	ours, theirs := median(sandboxed), median(plain)
	report(what, fmt.Sprintf("%.0f ns a row", ours), fmt.Sprintf("native Go %.0f ns", theirs), ours/theirs, target)
	return nil
}

func (b *bench) prepare(ctx context.Context, rt *runtime.Runtime, file string, table *catalog.Table) (*runtime.Transform, error) {
	wasm, err := os.ReadFile(b.path(file))
	if err != nil {
		return nil, err
	}
	module, err := rt.Load(ctx, file, wasm)
	if err != nil {
		return nil, err
	}
	return module.Prepare(ctx, &abi.TableRequest{Table: table, Mode: abi.Append, TimeZone: "UTC"}, runtime.Options{})
}

// perRow returns the nanoseconds a row that f takes over all the batches.
func perRow(input []*changelog.Batch, f func(*changelog.Batch)) float64 {
	start := time.Now()
	for _, batch := range input {
		f(batch)
	}
	return float64(time.Since(start).Nanoseconds()) / (batches * batchRows)
}
