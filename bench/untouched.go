package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/runtime"
)

const untouchedColumns = 200

func (b *bench) untouched() error {
	if err := b.untouchedStage(); err != nil {
		return err
	}
	return b.untouchedSandbox()
}

func reportUntouched(what string, nanos [2][]float64) {
	narrow, wide := median(nanos[0]), median(nanos[1])
	report(fmt.Sprintf("%s with %d untouched columns", what, untouchedColumns),
		fmt.Sprintf("%.0f ns a row", wide), fmt.Sprintf("without them %.0f ns", narrow), wide/narrow, 1.2)
}

// untouchedSandbox times the guest's calls on batches of orders, and on the same with more columns.
func (b *bench) untouchedSandbox() error {
	ctx := context.Background()
	narrow, err := catalog.Aliases(nil).ParseSchema(ordersSchema)
	if err != nil {
		return err
	}
	wide, err := catalog.Aliases(nil).ParseSchema(ordersSchema + "," + numbered("c%d BIGINT", untouchedColumns))
	if err != nil {
		return err
	}
	input, err := orderBatches(narrow)
	if err != nil {
		return err
	}
	inputs := [2][]*changelog.Batch{input}
	for _, batch := range input {
		wider := *batch
		wider.Columns = slices.Concat(batch.Columns, slices.Repeat([]*abi.Vector{batch.Columns[0]}, untouchedColumns))
		inputs[1] = append(inputs[1], &wider)
	}
	rt, err := runtime.New(runtime.Config{CacheDir: b.path("cache")})
	if err != nil {
		return err
	}
	defer rt.Close()
	var transforms [2]*runtime.Transform
	for i, table := range []*catalog.Table{narrow, wide} {
		if transforms[i], err = b.prepare(ctx, rt, "orders.wasm", table); err != nil {
			return err
		}
	}
	var nanos [2][]float64
	for range 10 * b.runs {
		for i, t := range transforms {
			nanos[i] = append(nanos[i], perRow(inputs[i], func(batch *changelog.Batch) {
				_, fault := t.Map(ctx, runtime.Input{Rows: batch.Len, Columns: batch.Project(t.Reply.Reads).Columns})
				err = errors.Join(err, fault)
			}))
		}
	}
	if err == nil {
		reportUntouched("The sandbox", nanos)
	}
	return err
}

// untouchedStage times the transform within whole jobs, where wide rows make smaller batches and colder caches.
// No order is cancelled: to drop a row, the host must copy the others' every column.
func (b *bench) untouchedStage() error {
	rows, widths := max(b.rows/5, 1), []int{0, untouchedColumns}
	for _, extra := range widths {
		err := writeFile(b.path(fmt.Sprintf("wide%d.jsonl", extra)), func(w io.Writer) {
			rest := strings.TrimSuffix(","+numbered(`"c%d":1`, extra), ",")
			for o := range orders(rows) {
				o.Status = "paid"
				line, _ := json.Marshal(o) // an order has nothing that could fail
				fmt.Fprintf(w, "%s%s}\n", line[:len(line)-1], rest)
			}
		})
		if err != nil {
			return err
		}
	}
	var nanos [2][]float64
	for range b.runs {
		for i, extra := range widths {
			seconds, err := b.transformSeconds(fmt.Sprintf("wide%d.jsonl", extra))
			if err != nil {
				return err
			}
			nanos[i] = append(nanos[i], seconds*1e9/float64(rows))
		}
	}
	reportUntouched("The transform stage", nanos)
	return nil
}

func (b *bench) transformSeconds(input string) (float64, error) {
	if _, err := b.run(b.millrace("apply", input, "-t", "orders.wasm", "-o", os.DevNull, "--workers", "1", "--summary", "summary.json")); err != nil {
		return 0, err
	}
	text, err := os.ReadFile(b.path("summary.json"))
	if err != nil {
		return 0, err
	}
	var summary struct{ Stages []struct{ Seconds float64 } }
	if err := json.Unmarshal(text, &summary); err != nil {
		return 0, err
	}
	return summary.Stages[1].Seconds, nil
}
