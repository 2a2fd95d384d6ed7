package changes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

var papers = must(catalog.Aliases(nil).ParseSchema("k STRING PRIMARY KEY, title STRING NOT NULL, body STRING"))

// partOf reads changes such as "+U 1:a:~", where ~ was not sent, _ is NULL and ! is opaque.
func partOf(changes string) changelog.Part {
	p := changelog.Part{Batch: changelog.NewBatch(papers, 0), Unsent: map[int][]int{}}
	for i, change := range strings.Split(changes, ", ") {
		kind, row, _ := strings.Cut(change, " ")
		for c, value := range strings.Split(row, ":") {
			switch v := p.Batch.Columns[c]; value {
			case "~":
				p.Unsent[i] = append(p.Unsent[i], c)
				v.AppendNull()
			case "_":
				v.AppendNull()
			case "!":
				v.AppendOpaque(value)
			default:
				v.AppendString(value)
			}
		}
		parsed, _ := abi.ParseRowKind(kind)
		p.Batch.EndRow(parsed)
		p.Batch.Positions = append(p.Batch.Positions, int64(i+1))
	}
	return p
}

func spellOut(b *changelog.Batch, faults []Fault) string {
	var items []string
	for i := range b.Len {
		row := b.Row(i)
		items = append(items, strings.ReplaceAll(fmt.Sprintf("%s %v:%v:%v", b.Kind(i), row[0], row[1], row[2]), "<nil>", "_"))
	}
	for _, f := range faults {
		items = append(items, fmt.Sprint("fault ", f.Position))
	}
	return strings.Join(items, ", ")
}

func papersNormalizer(t *testing.T) *Normalizer {
	state := mapState{}
	memory := must(OpenMemory(state, "m", papers, nil, nil))
	if err := memory.KeepRejected(state, nil); err != nil {
		t.Fatal(err)
	}
	return &Normalizer{Stream: changelog.Stream{Table: papers, Mode: abi.Retract}, Memory: memory, NoOpaque: true}
}

func TestARejectedRowCompletesItsNextChange(t *testing.T) {
	for input, want := range map[string]string{
		"+I 1:_:big, +U 1:a:~":                     "+I 1:a:big, fault 1",
		"+I 1:!:big, +U 1:!:~, +U 1:a:~":           "+I 1:a:big, fault 1, fault 2",
		"+I 1:a:big, +U 1:_:~, +U 1:b:~":           "+I 1:a:big, -D 1:a:big, +I 1:b:big, fault 2",
		"+I 1:_:big, -U 1:~:~, +U 2:_:~, +U 2:a:~": "+I 2:a:big, fault 1, fault 3",
		"+I 1:_:big, -U 1:~:~, +U 2:a:~, +U 1:b:~": "+I 2:a:big, fault 1, fault 4",
		"+I 1:_:big, -D 1:~:~, +U 1:a:~":           "fault 1, fault 3",
	} {
		result := must(papersNormalizer(t).Normalize(partOf(input)))
		if got := spellOut(result.Batch, result.Faults); got != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}

func TestFillKnowsEarlierPartsAndItsOwn(t *testing.T) {
	n := papersNormalizer(t)
	must(n.Normalize(partOf("+I 1:a:one, +I 2:_:two, +I 3:c:three")))
	filled := must(n.Fill(partOf("+U 1:b:~, +U 2:b:~, +U 1:b:new, -U 1:~:~, +U 4:~:~, -D 3:~:~, +U 3:d:~, +U 3:~:~")))
	const want = "+U 1:b:one, +U 2:b:two, +U 1:b:new, -U 1:_:_, +U 4:b:new, -D 3:_:_, +U 3:d:_, +U 3:d:_"
	if got := spellOut(filled.Batch, nil); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fmt.Sprint(filled.Unsent); got != "map[3:[1 2] 5:[1 2] 6:[2] 7:[2]]" {
		t.Errorf("still unsent: %s", got)
	}
}

func TestOpaqueFilter(t *testing.T) {
	const input = "+I 1:a:!, -U 2:!:x, +U 2:b:x, -U 3:c:x, +U 3:!:x, -D 4:!:x, +I 5:e:x"
	for _, c := range []struct {
		stop, seen bool
		want       string
	}{
		{false, false, "+I 1:a:!, +I 2:b:x, -D 3:c:x, +I 5:e:x, fault 2, fault 5, fault 6"},
		{false, true, "+I 1:a:!, +I 2:b:x, -D 3:c:x, +I 5:e:x, fault 5"},
		{true, false, "+I 1:a:!, fault 2"},
		{true, true, "+I 1:a:!, +I 2:b:x, fault 5"},
	} {
		f := OpaqueFilter{Stream: changelog.Stream{Table: papers, Mode: abi.Retract}, Columns: []int{1}, Stop: c.stop, OldRowsSeen: c.seen}
		if got := spellOut(f.Apply(partOf(input).Batch)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
