package millrace_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace"
	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/testenv"
	"github.com/millrace-project/millrace/pipeline"
	"github.com/millrace-project/millrace/runtime"
)

type row struct{ k, a, b int64 }

type change struct {
	kind abi.RowKind
	row
}

// link is one transform of a chain, with a plain model of what it does to a row.
type link struct {
	op string
	n  int64
}

func (l link) model(r row) (out []row) {
	switch l.op {
	case "filter", "fail", "trap":
		if r.a%l.n == 0 {
			return nil
		}
	case "coarsen":
		r.a /= l.n
	case "unkey":
		r.k %= l.n
	case "rekey":
		r.k = r.k*l.n + r.a%l.n
	case "explode", "explode-keyless":
		for i := range r.a % l.n {
			out = append(out, row{r.k*l.n + i, r.a / (i*i*i + 1), r.b})
		}
		return out
	case "Copy":
		r.b = r.a
	}
	return []row{r}
}

func (l link) plugin(module string) pipeline.Plugin {
	if l.op == "Copy" {
		return pipeline.Plugin{Name: l.op, Options: abi.Map{}.With("fields", abi.Map{}.With("b", "a"))}
	}
	return pipeline.Plugin{Name: module, Options: abi.Map{}.With("op", l.op).With("n", l.n)}
}

func randomChain(rng *rand.Rand) (chain []link) {
	ops := []string{"filter", "filter", "fail", "coarsen", "unkey", "rekey", "rekey", "explode", "explode", "explode-keyless", "Copy", "trap"}
	for range 1 + rng.IntN(4) {
		l := link{ops[rng.IntN(len(ops))], 2 + rng.Int64N(3)}
		if l.op == "trap" {
			l.n += 15 // each trap costs fresh instances
		}
		chain = append(chain, l)
	}
	return chain
}

func randomChanges(rng *rand.Rand) (changes []change, final map[int64]row) {
	final = map[int64]row{}
	for range 60 {
		k := rng.Int64N(8)
		next := row{k, 1 + rng.Int64N(40), rng.Int64N(2)}
		old, exists := final[k]
		switch roll := rng.IntN(10); {
		case !exists:
			changes = append(changes, change{abi.Insert, next})
		case roll < 2:
			changes = append(changes, change{abi.Delete, old})
			delete(final, k)
			continue
		default:
			if _, taken := final[(k+1)%8]; roll < 4 && !taken {
				next.k = (k + 1) % 8
			} else if roll < 6 {
				next.a = old.a
			}
			changes = append(changes, change{abi.UpdateBefore, old}, change{abi.UpdateAfter, next})
			delete(final, k)
		}
		final[next.k] = next
	}
	return changes, final
}

// feed is a source that cuts its changes into chunks anywhere, through updates too.
type feed struct {
	table   *catalog.Table
	changes []change
	rng     *rand.Rand
}

func (f *feed) Streams() []changelog.Stream {
	return []changelog.Stream{{Table: f.table, Mode: abi.Retract}}
}
func (f *feed) Close() error { return nil }

func (f *feed) Read(_ context.Context, emit func(pipeline.Chunk) error) error {
	for chunk := range slices.Chunk(f.changes, 1+f.rng.IntN(50)) {
		err := emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) {
			b := changelog.NewBatch(f.table, len(chunk))
			for _, c := range chunk {
				if err := b.AppendRow(c.kind, c.k, c.a, c.b); err != nil {
					return nil, err
				}
			}
			return []changelog.Part{{Batch: b}}, nil
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// collector is a sink that keeps what it is given.
type collector struct {
	streams []changelog.Stream
	batches []*changelog.Batch
}

func (c *collector) Open(context.Context) error   { return nil }
func (c *collector) Flush(context.Context) error  { return nil }
func (c *collector) Commit(context.Context) error { return nil }
func (c *collector) Close() error                 { return nil }

func (c *collector) Write(_ context.Context, _ int, b *changelog.Batch) error {
	c.batches = append(c.batches, b)
	return nil
}

func (c *collector) plugin() pipeline.SinkPlugin {
	return pipeline.SinkPlugin{Name: "Collect", Plan: func(_ context.Context, _ *pipeline.Setup, streams []changelog.Stream) (pipeline.Sink, error) {
		c.streams, c.batches = streams, nil
		return c, nil
	}}
}

func (c *collector) changes(t *testing.T) (changes []change) {
	for _, b := range c.batches {
		if b.Kind(b.Len-1) == abi.UpdateBefore {
			t.Fatal("a batch ends inside an update")
		}
		for i := range b.Len {
			changes = append(changes, change{b.Kind(i), row{b.Columns[0].Int(i), b.Columns[1].Int(i), b.Columns[2].Int(i)}})
		}
	}
	return changes
}

// replay applies a changelog, and holds it to the rules of a retract stream.
func replay(changes []change, keyed bool) (map[row]int, error) {
	table, keys := map[row]int{}, map[int64]bool{}
	for i, c := range changes {
		paired := i > 0 && changes[i-1].kind == abi.UpdateBefore
		switch {
		case paired != (c.kind == abi.UpdateAfter):
			return nil, fmt.Errorf("change %d: half an update", i)
		case paired && (c.row == changes[i-1].row || keyed && c.k != changes[i-1].k):
			return nil, fmt.Errorf("change %d: an update that changes nothing, or its key", i)
		case c.kind.Adds() && keyed && keys[c.k]:
			return nil, fmt.Errorf("change %d: key %d twice", i, c.k)
		case c.kind.Adds():
			table[c.row]++
		case table[c.row] == 0:
			return nil, fmt.Errorf("change %d: %s of %v, which was never emitted", i, c.kind, c.row)
		default:
			table[c.row]--
		}
		keys[c.k] = c.kind.Adds()
	}
	maps.DeleteFunc(table, func(_ row, n int) bool { return n == 0 })
	return table, nil
}

// lawJob runs each branch on the source, and unites them.
func lawJob(module string, final map[int64]row, branches [][]link) (*pipeline.Job, map[row]int) {
	job := &pipeline.Job{Errors: pipeline.ErrorPolicy{Skip: true},
		Sources: []pipeline.Plugin{{Name: "Feed", Output: "in"}}, Sinks: []pipeline.Plugin{{Name: "Collect"}}}
	want := map[row]int{}
	for _, chain := range branches {
		rows, stream := slices.Collect(maps.Values(final)), "in"
		for _, l := range chain {
			p := l.plugin(module)
			p.Inputs, p.Output = []string{stream}, fmt.Sprint("s", len(job.Transforms))
			job.Transforms, stream = append(job.Transforms, p), p.Output
			var next []row
			for _, r := range rows {
				next = append(next, l.model(r)...)
			}
			rows = next
		}
		job.Sinks[0].Inputs = append(job.Sinks[0].Inputs, stream)
		for _, r := range rows {
			want[r]++
		}
	}
	return job, want
}

func TestChangelogLaw(t *testing.T) {
	module := testenv.Guest(t, "internal/testenv/guest")
	table, err := catalog.Aliases(nil).ParseSchema("k BIGINT PRIMARY KEY, a BIGINT, b BIGINT")
	if err != nil {
		t.Fatal(err)
	}
	source, sink := &feed{table: table, rng: rand.New(rand.NewPCG(0, 0))}, &collector{}
	configs := map[string]*executor.Config{}
	for _, engine := range runtime.Engines() {
		rt, err := runtime.New(runtime.Config{Engine: engine, CacheDir: testenv.Cache()})
		if err != nil {
			t.Fatal(err)
		}
		defer rt.Close()
		for _, size := range [][2]int{{1, 1}, {2, 3}, {7, 1}, {4096, 4}} {
			configs[fmt.Sprintf("%s, %d rows a batch, %d workers", engine, size[0], size[1])] = &executor.Config{
				Runtime: rt, BatchRows: size[0], Workers: size[1], Sinks: []pipeline.SinkPlugin{sink.plugin()},
				Sources: []pipeline.SourcePlugin{{Name: "Feed", Open: func(context.Context, *pipeline.Setup) (pipeline.Source, error) { return source, nil }}},
			}
		}
	}
	seen := map[abi.RowKind]bool{}
	for seed := range uint64(40) {
		rng := rand.New(rand.NewPCG(seed, 1))
		branches := [][]link{randomChain(rng)}
		if seed%4 == 3 {
			branches = append(branches, randomChain(rng))
		}
		var final map[int64]row
		source.changes, final = randomChanges(rng)
		job, want := lawJob(module, final, branches)
		var first []change
		for i, name := range slices.Sorted(maps.Keys(configs)) {
			runPlan(t, configs[name], job)
			changes := sink.changes(t)
			got, err := replay(changes, len(sink.streams[0].Table.PrimaryKey.Columns) > 0)
			if i == 0 {
				first = changes
			}
			if err != nil || !maps.Equal(got, want) || !slices.Equal(changes, first) {
				t.Fatalf("seed %d, %v, %s: %v\n got %v\nwant %v\nchanges %v\n  first %v", seed, branches, name, err, got, want, changes, first)
			}
		}
		for _, c := range first {
			seen[c.kind] = true
		}
	}
	if len(seen) != 4 {
		t.Errorf("the chains gave only the kinds %v", seen)
	}
}

func runPlan(t *testing.T, c *executor.Config, job *pipeline.Job) {
	t.Helper()
	plan, err := c.Plan(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	if _, err := plan.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// The error that ends a job, and the rows before it, do not depend on how rows are batched.
func TestFirstBadRowEndsTheJob(t *testing.T) {
	module := testenv.Guest(t, "internal/testenv/guest")
	input := "k,a\n1,1\n2,1\n3,5\n4,3\n5,1\n"
	for _, batchRows := range []int{1, 2, 100} {
		var out strings.Builder
		r := newRunner(t, millrace.Options{BatchRows: batchRows, Stdin: strings.NewReader(input), Stdout: &out})
		stdio := abi.Map{}.With("path", "-").With("file_format_type", "csv")
		_, err := r.Run(t.Context(), &pipeline.Job{
			Sources:    []pipeline.Plugin{{Name: "LocalFile", Options: stdio}},
			Transforms: []pipeline.Plugin{link{"fail", 3}.plugin(module), link{"fail", 5}.plugin(module)},
			Sinks:      []pipeline.Plugin{{Name: "LocalFile", Options: stdio}},
		})
		if err == nil || !strings.Contains(err.Error(), "line 4") || !strings.Contains(err.Error(), "guest.wasm#2") || out.String() != "k,a\n1,1\n2,1\n" {
			t.Errorf("%d rows a batch: %v\n%s", batchRows, err, &out)
		}
	}
}

func newRunner(t *testing.T, o millrace.Options) *millrace.Runner {
	t.Helper()
	o.CacheDir, o.Home = testenv.Cache(), cmp.Or(o.Home, t.TempDir())
	r, err := millrace.New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}
