package fuzz

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/internal/format/config"
)

// Failure is the smallest input that was found to break the transform, and a test that shows it.
type Failure struct {
	Cause string
	// Rows is the input, as JSON Lines.
	Rows string
	// Secrets are the options that the test lacks the values of.
	Secrets []string

	class    class
	input    string
	settings abi.Map
	// expected is the right output, or nil if only a mended guest can tell.
	expected *string
}

// explain shrinks a finding, and makes a test of it. It returns nil if the finding does not repeat.
func (g *target) explain(ctx context.Context, f *finding, end time.Time) (*Failure, error) {
	if now := time.Now(); !end.IsZero() {
		end = now.Add(max(end.Sub(now), 0) + grace)
	}
	f, err := g.minimize(ctx, f, end)
	if f == nil || err != nil {
		return nil, err
	}
	var right *result
	shownPlainly := false
	if f.again != nil {
		if !end.IsZero() {
			end = time.Now().Add(grace)
		}
		// Without the right output the test still fails, until it is updated.
		if right, shownPlainly, _ = g.rightOutput(ctx, f, limits{end: end}); f.way.reversed && !shownPlainly {
			f = g.turned(ctx, f, limits{end: end})
			right, _, _ = g.rightOutput(ctx, f, limits{end: end})
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	mode := f.way.mode
	log, _ := f.trial.changes(g.table, mode)
	x := &Failure{Cause: f.cause, class: f.class, Rows: lines(g.table, batchOf(g.table, log), mode != abi.Append)}
	switch {
	case shownPlainly:
	case f.way.rows > 0:
		x.settings = x.settings.With("batch_rows", int64(f.way.rows))
	case f.way.engine > 0:
		x.settings = x.settings.With("engine", g.engines[f.way.engine].Runtime.Engine())
	}
	if f.class == falseKey {
		mode = g.showKey(x, right, log)
	} else if right != nil {
		x.expected = new(g.asJobOutput(right, mode))
	}
	x.input = lines(g.table, batchOf(g.table, log), mode != abi.Append)
	skips := right != nil && slices.ContainsFunc(right.outcomes, func(o outcome) bool { return o.err != nil })
	g.settle(x, mode, skips)
	return x, nil
}

// turned returns a finding with its rows in reverse, for one that a plain run does not show.
// The keys stay in order if they can.
func (g *target) turned(ctx context.Context, f *finding, l limits) *finding {
	for _, staying := range [][]int{g.table.KeyIndexes(), nil} {
		t := slices.Clone(f.trial)
		slices.Reverse(t)
		for i := range t {
			t[i].row = slices.Clone(t[i].row)
			for _, c := range staying {
				t[i].row[c] = f.trial[i].row[c]
			}
		}
		if found, _ := g.retry(ctx, f, t, l); found != nil {
			if _, shown, _ := g.rightOutput(ctx, found, l); shown {
				return found
			}
		}
	}
	return f
}

// rightOutput runs each row where no other can disturb it, and reports whether a plain run differs.
func (g *target) rightOutput(ctx context.Context, f *finding, l limits) (right *result, plainDiffers bool, err error) {
	plain, err := g.run(ctx, f.trial, way{mode: f.way.mode}, l)
	if err != nil {
		return nil, false, err
	}
	w := way{mode: plain.mode, rows: 1, alone: true}
	if f.class == brokenLaw {
		w.mode = abi.Append
	}
	if right, err = g.rerun(ctx, plain, w, l); err != nil || f.class != impure {
		return right, true, err
	}
	for i := range plain.outcomes {
		plainDiffers = plainDiffers || !plain.same(right, i)
	}
	return right, plainDiffers, nil
}

// asJobOutput returns what a job writes for a result.
func (g *target) asJobOutput(r *result, mode abi.Mode) string {
	t := g.prepared[mode]
	out, sources := r.output(0, r.in.Len)
	switch {
	case t.Mode != abi.Retract || r.in.Kinds == nil:
	case t.Reply.Kinds:
		out = changes.Mend(out)
	default:
		out = changes.Rewrite(r.in.Kinds, out, sources, t.Table.KeyIndexes(), t.Reply.Multiplies)
	}
	return lines(t.Table, out, t.Mode != abi.Append)
}

// showKey makes a test of two rows that share a primary key, and returns its mode. A file does
// not mind that, so one row becomes an update to the other: under a true key, that is a
// delete and an insert. Two rows from one input row fail a job as they are.
func (g *target) showKey(x *Failure, right *result, pair []change) abi.Mode {
	t := g.prepared[abi.Retract]
	if right == nil || len(pair) != 2 || t == nil || t.Reply.Kinds || !right.repeatable() {
		return abi.Append
	}
	out, sources := right.output(0, 2)
	out.Kinds = make([]abi.RowKind, out.Len)
	for j, source := range sources {
		if source == 0 {
			out.Kinds[j] = abi.Delete
		}
	}
	kinds := []abi.RowKind{abi.UpdateBefore, abi.UpdateAfter}
	want := lines(right.Table, out, true)
	if lines(right.Table, changes.Rewrite(kinds, out, sources, right.Table.KeyIndexes(), t.Reply.Multiplies), true) == want {
		return abi.Append // it is another unique key
	}
	pair[0].kind, pair[1].kind, x.expected = kinds[0], kinds[1], &want
	return abi.Retract
}

// settle gives a test its settings, which have no secret.
func (g *target) settle(x *Failure, mode abi.Mode, skips bool) {
	set := func(name string, value any, needed bool) {
		if needed {
			x.settings = x.settings.With(name, value)
		}
	}
	list := func(items []string) (tree []any) {
		for _, item := range items {
			tree = append(tree, item)
		}
		return tree
	}
	options := g.stage.Options
	for _, o := range g.stage.Guest.Description.Options {
		if value := options.Get(o.Name); value == nil || reflect.DeepEqual(value, o.Default) {
			options = options.Without(o.Name)
		} else if o.Secret {
			x.Secrets = append(x.Secrets, o.Name)
		}
	}
	allow := g.prepared[mode].Capabilities
	set("schema", g.Schema, true)
	set("key", list(g.Key), len(g.Key) > 0)
	set("changelog", string(mode), true)
	set("options", options, len(options) > 0)
	set("allow", list(allow), len(allow) > 0)
	set("on_error", "skip", skips)
}

// HasExpected reports whether the test comes with its expected output.
func (x *Failure) HasExpected() bool { return x.expected != nil }

// Save writes the test into a folder, and returns the path of its input. It overwrites
// nothing, and leaves the same test as it is if it has been saved before.
func (x *Failure) Save(dir string) (string, error) {
	var settings strings.Builder
	cause, _, _ := strings.Cut(x.Cause, "\n")
	cause, _, _ = strings.Cut(cause, ". ")
	fmt.Fprintf(&settings, "# Found by millrace fuzz: %s\n", strings.Trim(strconv.Quote(cause), `"`))
	comments := settings.Len()
	for _, e := range x.settings {
		value, err := json.Marshal(config.Tree{Value: e.Value})
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&settings, "%s: %s\n", e.Key, readable.Replace(string(value)))
	}
	files := [][2]string{{".yaml", settings.String()}, {".jsonl", x.input}}
	if x.expected != nil {
		files = slices.Insert(files, 0, [2]string{".expected.jsonl", *x.expected})
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(settings.String()[comments:] + x.input))
	first := filepath.Join(dir, fmt.Sprintf("fuzz-%s-%x", x.class, sum[:3]))
	for n, stem := 2, first; ; n, stem = n+1, fmt.Sprintf("%s-%d", first, n) {
		if saved, err := os.ReadFile(stem + ".jsonl"); err == nil && string(saved) == x.input {
			return stem + ".jsonl", nil
		}
		if !slices.ContainsFunc([]string{".yaml", ".jsonl", ".expected.jsonl"}, func(suffix string) bool { return exists(stem + suffix) }) {
			return stem + ".jsonl", create(stem, files)
		}
	}
}

// readable undoes the escapes that JSON has for the sake of HTML.
var readable = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// create writes new files, each a suffix and its content.
func create(stem string, files [][2]string) error {
	for _, file := range files {
		f, err := os.OpenFile(stem+file[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		_, err = f.WriteString(file[1])
		if err := errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	return nil
}
