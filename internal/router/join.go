package router

import (
	"context"
	"fmt"
	"math"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/store"
)

// How many left rows a tiered join holds at a time. A slice of the window reads
// few partitions, so it can be small; a slice of the tail may read them all.
const (
	windowSliceRows = 64 << 10
	tailSliceRows   = 1 << 20
	// piecesAtOnce is how many pieces of the left table are decoded side by side.
	piecesAtOnce = 8
)

func (j *join) run(ctx context.Context, dry bool, emit func(query.Piece) error) error {
	out := func(b *changelog.Batch) error {
		if b.Len == 0 {
			return nil
		}
		return emit(func() (*changelog.Batch, error) { return b, nil })
	}
	kind := "inner"
	if j.outer {
		kind = "left"
	}
	why := j.whyNotTiered()
	if j.report.Join = "tiered"; why != "" {
		j.report.Join = "plain"
	}
	step := j.report.add(&Step{What: fmt.Sprintf("%s %s join of %s and %s", j.report.Join, kind, j.left.Table.Name, j.right.Table.Name)})
	left, err := j.leftRows(ctx, step, dry && why != "")
	if err != nil {
		return err
	}
	if why == "" {
		return j.runTiered(ctx, step, left, dry, out)
	}
	j.report.Reason = "a plain join, since " + why
	return j.runPlain(ctx, step, left, dry, out)
}

// leftRows returns the left table's rows, which are always read here.
func (j *join) leftRows(ctx context.Context, step *Step, dry bool) (query.Rows, error) {
	scan := step.add("read %s", j.left.Table.Name)
	if !j.left.Log {
		e, err := j.left.View.Estimate(ctx, j.left.Table, j.left.Plan(j.leftColumns, j.leftBounds))
		if err != nil {
			return nil, err
		}
		scan.What += ": " + describeScan(e)
		j.report.PartitionsScanned += e.Partitions
	}
	if dry {
		return query.Batches(), nil
	}
	return j.left.Rows(j.leftColumns, j.leftBounds), nil
}

// eachSlice filters the left rows, and visits them in tables of about the given size. The last may be empty.
func (j *join) eachSlice(ctx context.Context, left query.Rows, rows int, visit func(*hashTable) error) error {
	var slice []*changelog.Batch
	size := 0
	flush := func() error {
		h, err := j.newHashTable(slice)
		if slice, size = nil, 0; err != nil {
			return err
		}
		return visit(h)
	}
	// A view serves one goroutine, so the right table is read from inside the left
	// one's scan, and only the decoding runs ahead.
	var pieces []query.Piece
	decode := func() error {
		waiting := func(_ context.Context, emit func(query.Piece) error) error {
			for _, piece := range pieces {
				if err := emit(piece); err != nil {
					return err
				}
			}
			return nil
		}
		err := query.Each(ctx, waiting, j.router.workers(), func(b *changelog.Batch) (*changelog.Batch, error) {
			b, _, err := j.build.Apply(j.asLeft(b))
			return b, err
		}, func(b *changelog.Batch) error {
			slice, size = append(slice, b), size+b.Len
			return nil
		})
		pieces = nil
		return err
	}
	err := left(ctx, func(piece query.Piece) error {
		if pieces = append(pieces, piece); len(pieces) < piecesAtOnce {
			return nil
		}
		if err := decode(); err != nil || size < rows {
			return err
		}
		return flush()
	})
	if err == nil {
		err = decode()
	}
	if err != nil {
		return err
	}
	return flush()
}

// asLeft and asRight put one table's rows at their places in the wide table.
func (j *join) asLeft(b *changelog.Batch) *changelog.Batch  { return j.widened(b, 0) }
func (j *join) asRight(b *changelog.Batch) *changelog.Batch { return j.widened(b, j.width()) }

func (j *join) widened(b *changelog.Batch, first int) *changelog.Batch {
	wide := query.Spread(&changelog.Batch{Len: b.Len}, nil, len(j.scope.Table.Columns))
	copy(wide.Columns[first:], b.Columns)
	return wide
}

// ownRightColumns returns the right table's columns that are read, by their places in that table.
func (j *join) ownRightColumns() []int {
	columns := make([]int, len(j.rightColumns))
	for i, place := range j.rightColumns {
		columns[i] = place - j.width()
	}
	return columns
}

// rightScan returns the scan of the right table that covers a range of its partition column.
func (j *join) rightScan(within store.Range) store.Scan {
	scan := j.right.Plan(j.ownRightColumns(), j.rightBounds)
	if scan.Within != nil {
		within = store.Range{Min: max(within.Min, scan.Within.Min), Max: min(within.Max, scan.Within.Max)}
	}
	if within != store.Everything {
		scan.Within = &within
	}
	return scan
}

// primaryKeyOrder returns which keys make up the right table's primary key, or nil if they do not.
func (j *join) primaryKeyOrder() (order []int) {
	for _, column := range j.right.Schema.KeyIndexes() {
		found := -1
		for i, pair := range j.keyColumns {
			if pair[1] == column {
				found = i
			}
		}
		if found < 0 {
			return nil
		}
		order = append(order, found)
	}
	return order
}

// nativeScan returns the cheaper native read of the rows that may match a table of left rows.
func (j *join) nativeScan(ctx context.Context, h *hashTable) (store.Scan, error) {
	within, err := h.span(j.final)
	if err != nil {
		return store.Scan{}, err
	}
	scan := j.rightScan(within)
	e, err := j.right.View.Estimate(ctx, j.right.Table, scan)
	if order := j.primaryKeyOrder(); order != nil && keyCost*float64(h.entries()) < scanCost(e, scan, len(j.right.Schema.Columns)) {
		scan.Keys = h.distinct(order, j.rightKeys.Types)
	}
	return scan, err
}

func (j *join) runPlain(ctx context.Context, step *Step, left query.Rows, dry bool, out func(*changelog.Batch) error) error {
	return j.eachSlice(ctx, left, math.MaxInt, func(h *hashTable) error {
		right := j.right.Rows(j.ownRightColumns(), j.rightBounds)
		read := step.add("read %s", j.right.Table.Name)
		if !j.right.Log {
			scan, err := j.nativeScan(ctx, h)
			if dry {
				scan = j.rightScan(store.Everything) // the most that it may read
			}
			if err != nil {
				return err
			}
			e, err := j.right.View.Estimate(ctx, j.right.Table, scan)
			if err != nil {
				return err
			}
			read.What += ": " + describeScan(e)
			j.report.NativeCost = rounded(scanCost(e, scan, len(j.right.Schema.Columns)))
			j.report.PartitionsScanned += e.Partitions
			right = j.right.Scan(scan)
		}
		if dry || h.rows.Len == 0 {
			return nil
		}
		if err := h.probe(ctx, right, j.condition, manyMatches, out); err != nil {
			return err
		}
		return h.finish(out)
	})
}

func (j *join) runTiered(ctx context.Context, step *Step, left query.Rows, dry bool, out func(*changelog.Batch) error) error {
	t := &tail{join: j}
	defer t.close()
	var rows, partitions int
	err := j.eachSlice(ctx, left, windowSliceRows, func(h *hashTable) error {
		if rows += h.rows.Len; h.entries() > 0 {
			within, err := h.span(j.narrow)
			if err != nil {
				return err
			}
			scan := j.rightScan(within)
			e, err := j.right.View.Estimate(ctx, j.right.Table, scan)
			if err != nil {
				return err
			}
			partitions += e.Partitions
			if err := h.probe(ctx, j.right.Scan(scan), j.inWindow, evictAtMatch, out); err != nil {
				return err
			}
		}
		// A row whose key is NULL can match nothing, anywhere.
		if err := h.emitAlone(h.keyless, out); err != nil {
			return err
		}
		return t.add(h.rows.Take(h.waiting()))
	})
	if err != nil {
		return err
	}
	j.report.PartitionsScanned += partitions
	j.report.TailRows, j.report.SpilledBytes = t.rows, t.spilled
	step.add("window: scan %s of %s; %d of %s are left unmatched", count(partitions, "partition"), j.right.Table.Name, t.rows, count(rows, "row"))
	if t.rows == 0 {
		j.report.Reason = "every row matched inside its window, so there is no tail"
		return nil
	}
	tailStep, usedSource := step.add("tail: find %s in %s", count(t.rows, "key"), j.right.Table.Name), false
	return t.each(tailSliceRows, func(rows []*changelog.Batch) error {
		h, err := j.newHashTable(rows)
		if err == nil {
			err = j.recover(ctx, h, t.rows, tailStep, dry, out)
		}
		if usedSource = usedSource || j.report.Route == Tiered; usedSource {
			j.report.Route = Tiered
		}
		return err
	})
}

// recover finds the matches of some of the tail's rows, of which there are total.
func (j *join) recover(ctx context.Context, h *hashTable, total int64, step *Step, dry bool, out func(*changelog.Batch) error) (err error) {
	a := &access{Query: j.Query, table: j.right, columns: j.ownRightColumns(), keys: total, wants: map[string]want{}, ownKey: j.primaryKeyOrder() != nil}
	defer a.close()
	if a.scan, err = j.nativeScan(ctx, h); err != nil {
		return err
	}
	for i, pair := range j.keyColumns {
		if pair[1] >= 0 && j.right.mapping != nil {
			a.wants[j.right.Schema.Columns[pair[1]].Name] = want{h.distinct([]int{i}, j.rightKeys.Types).Columns[0], store.Everything}
		}
	}
	if err := a.choose(ctx, dry); err != nil {
		return err
	}
	if a.describe(step, Tiered); dry {
		return nil
	}
	right, err := a.rows(ctx)
	if a.describe(step, Tiered); err != nil {
		return err
	}
	if err := h.probe(ctx, right, j.condition, oneMatch, out); err != nil {
		return err
	}
	return h.finish(out)
}
