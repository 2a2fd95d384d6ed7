package changes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

type mapState map[string][]byte

func (m mapState) Get(key []byte) ([]byte, error) { return m[string(key)], nil }
func (m mapState) Put(key, value []byte) error    { m[string(key)] = slices.Clone(value); return nil }

func (m mapState) Purge() error { return nil }

func (m mapState) Scan(prefix []byte, visit func(key, value []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if strings.HasPrefix(key, string(prefix)) && m[key] != nil {
			if err := visit([]byte(key), m[key]); err != nil {
				return err
			}
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestNormalize(t *testing.T) {
	eachCase(t, "normalize.txt", func(mode string, input [][]string, want string) {
		n := Normalizer{Stream: changelog.Stream{Table: table, Mode: abi.Mode(mode)}}
		if mode != "keyless" {
			n.Memory = must(OpenMemory(mapState{}, "m", table, nil, nil))
			if err := n.Memory.KeepRejected(mapState{}, nil); err != nil {
				t.Fatal(err)
			}
		}
		part := changelog.Part{Batch: changelog.NewBatch(table, 0), Unsent: map[int][]int{}}
		for i, item := range input {
			if strings.HasSuffix(item[1], "~") {
				part.Unsent[i] = []int{1}
			}
			add(t, part.Batch, item[0], strings.Replace(item[1], "~", "_", 1))
			part.Batch.Positions = append(part.Batch.Positions, int64(i+1))
		}
		result := must(n.Normalize(part))
		got := show(result.Batch)
		for _, f := range result.Faults {
			got = append(got, fmt.Sprint("fault ", f.Position))
		}
		if result.Ignored > 0 {
			got = append(got, fmt.Sprint("ignored ", result.Ignored))
		}
		if got := strings.Join(got, ", "); got != want {
			t.Errorf("%s %v: got %q, want %q", mode, input, got, want)
		}
	})
}

func TestMemoryFollowsASchemaChange(t *testing.T) {
	from := must(catalog.Aliases(nil).ParseSchema("id INT PRIMARY KEY, gone STRING, f FLOAT, s STRUCT<a ARRAY<INT>, b BOOLEAN>"))
	to := must(catalog.Aliases(nil).ParseSchema("id BIGINT PRIMARY KEY, g DOUBLE, s STRUCT<a ARRAY<BIGINT>, b BOOLEAN>, n INT DEFAULT 7"))
	state, old := mapState{}, changelog.NewBatch(from, 0)
	if err := old.AppendRow(abi.Insert, -1, "x", 0.5, []any{[]any{1, nil}, true}); err != nil {
		t.Fatal(err)
	}
	n := Normalizer{Stream: changelog.Stream{Table: from}, Memory: must(OpenMemory(state, "m", from, nil, nil))}
	must(n.Normalize(changelog.Part{Batch: old}))

	renames := map[string]string{"g": "f"}
	if d := catalog.Compare(from, to, renames); !rowcodec.SameSortedKeys(d) || len(d.Changes()) != 5 {
		t.Errorf("changes %v", d.Changes())
	}
	var got []any
	err := must(OpenMemory(state, "m", to, nil, renames)).Clear(10, func(b *changelog.Batch) error {
		got = append(b.Row(0), b.Kind(0), b.Len)
		return nil
	})
	if want := "[-1 0.5 [{a [1 <nil>]} {b true}] 7 -D 1]"; err != nil || fmt.Sprint(got) != want {
		t.Errorf("got %v, %v; want %s", got, err, want)
	}
}
