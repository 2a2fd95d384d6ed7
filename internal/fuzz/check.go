package fuzz

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/report"
	"github.com/millrace-project/millrace/internal/rowcodec"
	"github.com/millrace-project/millrace/internal/text"
	"github.com/millrace-project/millrace/runtime"
)

// class is a sort of failure. It names the saved test.
type class string

const (
	trap      class = "trap"
	timeout   class = "timeout"
	badOutput class = "bad-output"
	impure    class = "impure"
	falseKey  class = "false-key"
	brokenLaw class = "changelog"
)

// check looks at the result of a plain run. What it finds wrong is a *finding.
type check func(ctx context.Context, plain *result, l limits) error

// finding is a failure that has not been shrunk yet.
type finding struct {
	class class
	cause string
	trial trial
	// way is the run that showed it. again finds it after a plain run; it is nil for a crash.
	way   way
	again check
}

func (f *finding) Error() string { return f.cause }

// classify makes a finding of an error that is the guest's.
func classify(err error, w way) error {
	f := &finding{way: w}
	switch {
	case errors.Is(err, runtime.ErrTrap):
		f.class, f.cause = trap, "it traps"
	case errors.Is(err, runtime.ErrTimeout):
		f.class, f.cause = timeout, "it times out"
	case errors.Is(err, runtime.ErrBadOutput):
		f.class, f.cause = badOutput, "its output is invalid"
	default:
		return err
	}
	f.cause += ": " + err.Error()
	return f
}

func (g *target) checks(mode abi.Mode) (checks []check) {
	if mode == abi.Append {
		checks = append(checks, g.keyCheck(false), g.keyCheck(true), g.comparison(way{reversed: true}),
			g.comparison(way{}), g.comparison(way{rows: 7}))
	}
	checks = append(checks, g.comparison(way{rows: 1}))
	for engine := 1; engine < len(g.engines); engine++ {
		checks = append(checks, g.comparison(way{engine: engine}))
	}
	// A guest that works on kinds is taken at its word.
	if t := g.prepared[mode]; mode == abi.Retract && g.prepared[abi.Append] != nil && !t.Reply.Kinds && len(t.Capabilities) == 0 {
		checks = append(checks, g.checkLaw)
	}
	return checks
}

// comparison runs the rows in another way, which must give the same.
func (g *target) comparison(w way) (c check) {
	c = func(ctx context.Context, plain *result, l limits) error {
		w := w
		w.mode = plain.mode
		other, err := g.rerun(ctx, plain, w, l)
		if err != nil || !plain.repeatable() {
			return err
		}
		for i := range plain.outcomes {
			if plain.same(other, i) {
				continue
			}
			what, first, second := "between runs", "the first time", "the second time"
			switch {
			case w.reversed:
				what, first, second = "with the order of the rows, so it keeps state between them", "in this order", "in reverse"
			case w.rows > 0:
				what, first, second = "with the size of a batch", "in one batch", fmt.Sprintf("in batches of %d", w.rows)
			case w.engine > 0:
				what, first, second = "between engines", "on "+g.engines[0].Runtime.Engine(), "on "+g.engines[w.engine].Runtime.Engine()
			}
			return &finding{class: impure, way: w, again: c, cause: fmt.Sprintf("its results differ %s. Row %d gives\n  %s: %s\n  %s: %s",
				what, i+1, first, plain.describe(i), second, other.describe(i))}
		}
		return nil
	}
	return c
}

// keyCheck looks for two output rows with one key. Input rows that are the same make a
// poor example, so they count only with twins.
func (g *target) keyCheck(twins bool) (c check) {
	c = func(_ context.Context, r *result, _ limits) error {
		keys := uniqueKeys(r.Table)
		if keys == nil {
			return nil
		}
		out, sources := r.output(0, r.in.Len)
		first := map[string]int{}
		for j := range out.Len {
			for _, value := range keyValues(out, keys, j) {
				k, seen := first[value]
				if !seen || out.Kind(j) != abi.Insert {
					if first[value] = j; out.Kind(j) != abi.Insert {
						delete(first, value) // a guest that works on kinds may take a row back
					}
					continue
				}
				a, b := int(sources[k]), int(sources[j])
				if !twins && a != b && slices.Equal(rowcodec.Encode(nil, r.in, a), rowcodec.Encode(nil, r.in, b)) {
					continue
				}
				var names []string
				for _, c := range keys[value[0]] {
					names = append(names, r.Table.Columns[c].Name)
				}
				cause := fmt.Sprintf("its key (%s) is not unique. It gives both\n  %s\n  %s", strings.Join(names, ", "),
					brief(line(r.Table, out, k, false)), brief(line(r.Table, out, j, false)))
				if a != b && g.table.KeyIndexes() == nil {
					cause += "\nIf the input has a key that rules this out, give it with --key"
				}
				return &finding{class: falseKey, way: r.way, again: c, cause: cause}
			}
		}
		return nil
	}
	return c
}

// checkLaw runs two jobs: applying the output of the changelog must give the output of its final table.
func (g *target) checkLaw(ctx context.Context, r *result, l limits) error {
	if !slices.EqualFunc(r.Table.Columns, g.prepared[abi.Append].Table.Columns,
		func(a, b catalog.Column) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) {
		return nil // it has other columns for a changelog
	}
	got, err := g.apply(ctx, r.way, r.log, l)
	if err != nil {
		return err
	}
	want, err := g.apply(ctx, way{mode: abi.Append}, r.final, l)
	if err != nil || maps.Equal(got, want) {
		return err
	}
	cause := "it breaks the changelog law: applying its output does not give the transform of the final table"
	rows := slices.Concat(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	row := rows[slices.IndexFunc(rows, func(row string) bool { return got[row] != want[row] })]
	return &finding{class: brokenLaw, way: r.way, again: g.checkLaw,
		cause: fmt.Sprintf("%s. It leaves %d of this row, not %d\n  %s", cause, got[row], want[row], brief(row))}
}

// apply runs a job, and counts the rows that its output leaves in a table.
func (g *target) apply(ctx context.Context, w way, log []change, l limits) (map[string]int, error) {
	plan, p, err := g.plan(ctx, w)
	if err != nil {
		return nil, classify(err, w)
	}
	defer plan.Close()
	p.in = batchOf(g.table, log)
	err = l.within(ctx, func(ctx context.Context) error {
		_, err := plan.Run(ctx)
		return err
	})
	rows := map[string]int{}
	for _, b := range p.out {
		for i := range b.Len {
			if row := line(g.prepared[w.mode].Table, b, i, false); b.Kind(i).Adds() {
				rows[row]++
			} else {
				rows[row]--
			}
		}
	}
	maps.DeleteFunc(rows, func(_ string, n int) bool { return n == 0 })
	return rows, classify(err, w)
}

// describe says what became of input row i.
func (r *result) describe(i int) string {
	if err := r.outcomes[i].err; err != nil {
		return "the error " + brief(err.Error())
	}
	out, _ := r.output(i, i+1)
	rows := strings.TrimSpace(lines(r.Table, out, r.Mode != abi.Append) + string(r.outcomes[i].side))
	if rows == "" {
		return "no row"
	}
	return brief(strings.ReplaceAll(rows, "\n", " "))
}

// line returns row i as the json format writes it.
func line(t *catalog.Table, b *changelog.Batch, i int, withKind bool) string {
	row := string(text.AppendRowJSON(nil, t, b.Columns, i))
	if withKind {
		return fmt.Sprintf("{%q:%q,%s", changelog.KindColumn, b.Kind(i), row[1:])
	}
	return row
}

func lines(t *catalog.Table, b *changelog.Batch, withKinds bool) string {
	var all strings.Builder
	for i := range b.Len {
		all.WriteString(line(t, b, i, withKinds) + "\n")
	}
	return all.String()
}

func brief(s string) string { return report.Shorten(s, 600) }
