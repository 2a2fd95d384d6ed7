package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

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

// native is the orders transform as a plain Go loop over the same columns. It
// reuses its output buffers, copies no input, and validates nothing.
type native struct {
	email, first, last nativeStrings
	totals             []int64
	sources            []int32
}

type nativeStrings struct {
	data    []byte
	offsets []int32
}

func (s *nativeStrings) reset() { s.data, s.offsets = s.data[:0], append(s.offsets[:0], 0) }
func (s *nativeStrings) end()   { s.offsets = append(s.offsets, int32(len(s.data))) }

func int64s(v *abi.Vector) []int64 { return unsafe.Slice((*int64)(unsafe.Pointer(&v.Data[0])), v.Len) }

func (n *native) run(b *changelog.Batch) {
	name, email, status, qty, price := b.Columns[1], b.Columns[2], b.Columns[3], int64s(b.Columns[4]), int64s(b.Columns[5])
	n.email.reset()
	n.first.reset()
	n.last.reset()
	n.totals, n.sources = n.totals[:0], n.sources[:0]
	for i := range b.Len {
		if status.Str(i) == "cancelled" {
			continue
		}
		address := email.Str(i)
		_, initial := utf8.DecodeRuneInString(address)
		n.email.data = append(append(n.email.data, address[:initial]...), "***"...)
		if at := strings.IndexByte(address, '@'); at >= 0 {
			n.email.data = append(n.email.data, address[at:]...)
		}
		given, family, _ := strings.Cut(name.Str(i), " ")
		n.first.data, n.last.data = append(n.first.data, given...), append(n.last.data, family...)
		n.email.end()
		n.first.end()
		n.last.end()
		n.totals, n.sources = append(n.totals, qty[i]*price[i]), append(n.sources, int32(i))
	}
}

func (n *native) equals(out *runtime.Output) bool {
	for i, s := range []nativeStrings{n.email, n.first, n.last} {
		if !slices.Equal(s.data, out.Columns[i].Data) || !slices.Equal(s.offsets, out.Columns[i].Offsets) {
			return false
		}
	}
	return slices.Equal(n.totals, int64s(out.Columns[3])) && slices.Equal(n.sources, out.Sources)
}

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
