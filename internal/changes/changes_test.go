package changes

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

var table, _ = catalog.Aliases(nil).ParseSchema("k STRING PRIMARY KEY, v STRING NOT NULL")

func eachCase(t *testing.T, file string, run func(options string, input [][]string, want string)) {
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if parts := strings.Split(line, "|"); line[0] != '#' {
			var input [][]string
			for item := range strings.SplitSeq(parts[1], ",") {
				input = append(input, strings.Fields(item))
			}
			run(strings.TrimSpace(parts[0]), input, strings.TrimSpace(parts[2]))
		}
	}
}

func add(t *testing.T, b *changelog.Batch, kind, row string) {
	k, v, _ := strings.Cut(row, ":")
	values := []any{k, v}
	if v == "_" {
		values[1] = nil
	}
	parsed, _ := abi.ParseRowKind(kind)
	if err := b.AppendRow(parsed, values...); err != nil {
		t.Fatal(err)
	}
}

func show(b *changelog.Batch) (rows []string) {
	for i := range b.Len {
		rows = append(rows, strings.Replace(fmt.Sprintf("%s %v:%v", b.Kind(i), b.Row(i)[0], b.Row(i)[1]), "<nil>", "_", 1))
	}
	return rows
}

func TestRewrite(t *testing.T) {
	eachCase(t, "rewrite.txt", func(options string, input [][]string, want string) {
		out, sources := changelog.NewBatch(table, 0), []int32{}
		var kinds []abi.RowKind
		var key []int
		for i, item := range input {
			kind, _ := abi.ParseRowKind(item[0])
			kinds = append(kinds, kind)
			for _, row := range item[1:] {
				add(t, out, item[0], row)
				sources = append(sources, int32(i))
			}
		}
		if strings.Contains(options, "keyed") {
			key = []int{0}
		}
		if got := strings.Join(show(Rewrite(kinds, out, sources, key, strings.Contains(options, "multiplies"))), ", "); got != want {
			t.Errorf("%s %v: got %q, want %q", options, input, got, want)
		}
	})
}

func TestIntake(t *testing.T) {
	eachCase(t, "intake.txt", func(mode string, input [][]string, want string) {
		for cut := range input {
			intake := NewIntake(changelog.Stream{Table: table, Mode: abi.Mode(mode)}, false)
			var got []string
			var faults []Fault
			for _, span := range [][2]int{{0, cut}, {cut, len(input)}} {
				part := changelog.Part{Batch: changelog.NewBatch(table, 0)}
				positions := []int64{}
				for i := span[0]; i < span[1]; i++ {
					if input[i][0] == "?" {
						part.Rejects = append(part.Rejects, changelog.Reject{Row: part.Batch.Len, Position: int64(i + 1), Err: errors.New("?")})
						continue
					}
					add(t, part.Batch, input[i][0], input[i][1])
					positions = append(positions, int64(i+1))
				}
				part.Batch.Positions = positions
				b, more := intake.Admit(part)
				got, faults = append(got, show(b)...), append(faults, more...)
			}
			for _, f := range append(faults, intake.End()...) {
				got = append(got, fmt.Sprint("fault ", f.Position))
			}
			if got := strings.Join(got, ", "); got != want {
				t.Errorf("%s %v cut at %d: got %q, want %q", mode, input, cut, got, want)
			}
		}
	})
}
