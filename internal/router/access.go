package router

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/query"
	"github.com/millrace-project/millrace/internal/store"
)

// want is what a read needs of one column: some values, or a range.
type want struct {
	values *abi.Vector
	within store.Range
}

// wantsOf returns what a condition needs of each column that it restricts, by name.
func wantsOf(t *table, bounds query.Bounds) map[string]want {
	wants := map[string]want{}
	for i := 0; t.mapping != nil && i < len(t.Schema.Columns); i++ {
		if w := (want{bounds.Values(i), bounds.Range(i)}); w.values != nil || w.within != store.Everything {
			wants[t.Schema.Columns[i].Name] = w
		}
	}
	return wants
}

// access is one read of a table, by whichever route is legal, allowed and cheaper.
// Either route may give more rows than are wanted; the caller filters them.
type access struct {
	*Query
	table   *table
	columns []int
	// scan is the native route, and wants what the OLTP route may look up.
	scan  store.Scan
	wants map[string]want
	// keys, if not 0, is how many keys a tail has: wants may hold only the first of them.
	keys int64
	// ownKey is set for a tail whose key is the table's primary key.
	ownKey bool

	estimate   store.Estimate
	nativeCost float64
	// oltpCost is infinite until it is known.
	oltpCost float64
	derive   *derivation
	source   *source
	lookup   *lookup
	useOLTP  bool
	reason   string
	// fetched is how many rows the source sent, or -1.
	fetched int
}

func (a *access) close() {
	if a.source != nil {
		a.source.close()
	}
}

// choose picks the route. With thorough, it costs the OLTP route even where that cannot win.
func (a *access) choose(ctx context.Context, thorough bool) (err error) {
	if a.estimate, err = a.table.View.Estimate(ctx, a.table.Table, a.scan); err != nil {
		return err
	}
	a.nativeCost, a.oltpCost, a.fetched = scanCost(a.estimate, a.scan, len(a.table.Schema.Columns)), math.Inf(1), -1
	refusal := a.costOLTP(ctx, thorough)
	switch route := a.router.Route; {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case route == Native:
		a.reason = "--route native asks for it"
	case refusal != nil:
		a.reason = a.router.reason(refusal)
	case route == OLTP:
		a.useOLTP, a.reason = true, "--route oltp asks for it"
	case math.IsInf(a.oltpCost, 1):
		a.reason = "the source has no statistics to tell how many rows a lookup would fetch; run ANALYZE there"
	case a.oltpCost < a.nativeCost:
		a.useOLTP, a.reason = true, fmt.Sprintf("a lookup by index %s costs less than a scan of %s", a.lookup.index.Name, count(a.estimate.Partitions, "partition"))
	default:
		a.reason = fmt.Sprintf("a scan of %s costs less than a lookup by index %s", count(a.estimate.Partitions, "partition"), a.lookup.index.Name)
	}
	return nil
}

// costOLTP returns why the OLTP route is out of the question, or else costs it.
// What can be told without the source is told first, so that it is not disturbed.
func (a *access) costOLTP(ctx context.Context, thorough bool) error {
	m, forced := a.table.mapping, a.router.Route == OLTP
	switch {
	case m == nil:
		return fmt.Errorf("%s has no mapping", a.table.Table.Name)
	case (a.scan.Keys != nil || a.ownKey) && !forced:
		return errors.New("a lookup by the table's own primary key stays native")
	case a.router.Route == Native:
		return nil
	}
	columns := m.current(a.table.Table)
	for _, i := range a.columns {
		if name := a.table.Schema.Columns[i].Name; columns[name] == nil {
			return fmt.Errorf("column %s is native only", name)
		}
	}
	c, err := catalogs.Get(ctx, a.table.View, m.Catalog)
	if err != nil {
		return err
	}
	budget, err := c.budget()
	switch {
	case err != nil:
		return err
	case !budget.enabled:
		return fmt.Errorf("catalog %s is switched off", c.Name)
	case a.keys > budget.maxKeys:
		return budget.overKeys(a.keys)
	}
	if m.mergesRows(a.table.Schema, columns) {
		return errors.New("the table's key is not unique in the source, which may have rows that the job has replaced here")
	}
	if word := database.Unsteady(c.Dialect, m.SourceFilter); word != "" {
		return detailed{"the job's own filter may keep other rows now than it kept for the job", fmt.Errorf("it has %s", word)}
	}
	pushed, err := m.pushDown(a.router, a.table.Schema, columns, a.wants)
	if err != nil {
		return err
	}
	if len(pushed) == 0 {
		return errors.New("the query has no filter that an index of the source could serve")
	}
	floor := c.floor() + guestCost*float64(m.Guests)
	if floor >= a.nativeCost && !forced && !thorough {
		return fmt.Errorf("a scan of %s costs less than reaching the source", count(a.estimate.Partitions, "partition"))
	}
	if a.derive, err = m.derivation(ctx, a.router, a.table, columns, a.columns); err != nil {
		return a.underived(err)
	}
	if a.source, err = connect(ctx, c, budget, a.table.View); err != nil {
		return err
	}
	if a.lookup, err = a.source.plan(m, a.derive.source, pushed); err != nil {
		return err
	}
	a.oltpCost = floor + lookupCost(a.lookup, a.source.latency)
	return budget.check(a.lookup)
}

// rows returns the rows by the chosen route. If the source fails, it falls back to native and says so.
func (a *access) rows(ctx context.Context) (query.Rows, error) {
	if a.useOLTP {
		batches, err := a.fetch(ctx)
		if err == nil {
			return query.Batches(batches...), nil
		} else if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		a.useOLTP, a.reason = false, "fell back to native: "+a.router.reason(err)
	}
	a.close() // a long scan must not keep other queries from the source
	a.report.PartitionsScanned += a.estimate.Partitions
	return a.table.Scan(a.scan), nil
}

func (a *access) fetch(ctx context.Context) ([]*changelog.Batch, error) {
	a.report.OLTPKeys += a.lookup.keys()
	batches, err := a.source.fetch(a.lookup, a.derive.reads)
	a.close() // the transforms need no slot
	if err != nil {
		return nil, err
	}
	a.fetched = 0
	for _, b := range batches {
		a.fetched += b.Len
	}
	a.report.OLTPRows += a.fetched
	batches, err = a.derive.apply(ctx, batches)
	return batches, a.underived(err)
}

// underived marks a fault of the mapping's transforms, which may name files, or quote a value that they would have masked.
func (a *access) underived(err error) error {
	if err == nil || !a.router.Discreet || errors.Is(err, errStale) {
		return err
	}
	return detailed{"the source's rows cannot be turned into the table's", err}
}

// describe puts the choice in the report, with its two routes under a step. oltp is the route's name if it is taken.
func (a *access) describe(step *Step, oltp Route) {
	r := &a.report
	if r.Route, r.Reason, r.NativeCost = Native, a.reason, rounded(a.nativeCost); a.useOLTP {
		r.Route = oltp
	}
	step.Steps = nil
	native := step.add("native, cost %.1f%s", a.nativeCost, taken(!a.useOLTP))
	if a.scan.Keys != nil {
		native.add("look up %s by the primary key", count(a.scan.Keys.Len, "key"))
	} else {
		native.add("%s", describeScan(a.estimate))
	}
	if a.table.mapping == nil {
		return
	}
	if a.lookup == nil {
		step.add("oltp, not costed").add("%s", a.reason)
		return
	}
	cost, rows := "unknown", "an unknown number of rows"
	if r.Index = a.lookup.index.Name; !math.IsInf(a.oltpCost, 1) {
		r.OLTPCost, cost = new(rounded(a.oltpCost)), fmt.Sprintf("%.1f", a.oltpCost)
		rows = "about " + count(int64(math.Ceil(a.lookup.rows)), "row")
	}
	source := step.add("oltp, cost %s%s", cost, taken(a.useOLTP))
	source.add("index %s (%s) of %s", a.lookup.index.Name, strings.Join(a.lookup.index.Columns, ", "), a.table.mapping.path())
	if a.fetched >= 0 {
		rows += fmt.Sprintf(" (actual: %d)", a.fetched)
	}
	source.add("%s, %s, %s of %.2f ms", count(a.lookup.keys(), "key"), rows, count(a.lookup.trips(), "round trip"), a.source.latency.Seconds()*1000)
	if !a.useOLTP {
		source.add("not taken: %s", a.reason)
	}
}

func describeScan(e store.Estimate) string {
	return fmt.Sprintf("scan %d of %s: %s, %d KiB", e.Partitions, count(e.TotalPartitions, "partition"), count(e.Rows, "row"), (e.Bytes+1023)>>10)
}

func taken(yes bool) string {
	if yes {
		return " (taken)"
	}
	return ""
}

func rounded(cost float64) float64 { return math.Round(cost*1000) / 1000 }

// union returns the numbers in any of the lists, in order.
func union(lists ...[]int) []int {
	all := append([]int{}, slices.Concat(lists...)...)
	slices.Sort(all)
	return slices.Compact(all)
}
