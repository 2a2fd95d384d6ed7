package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/testenv"
)

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func parquetFiles(t *testing.T, folder string) []string {
	files, err := filepath.Glob(filepath.Join(folder, "*", "*.parquet"))
	check(t, err)
	return files
}

// duckDB returns rows as the fixture spells them.
func duckDB(t *testing.T, columns, folder string, hive bool) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "duckdb"), "-csv", "-noheader", "-nullvalue", "-", "-c",
		fmt.Sprintf("SELECT %s FROM read_parquet('%s/**/*.parquet', hive_partitioning = %t)", columns, folder, hive)).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return sorted(strings.Fields(strings.ReplaceAll(string(out), " ", "T")))
}

// TestScansAreNeverStale plays random changes against a map. Views from before
// a compaction must still give their own rows after it has removed their files.
func TestScansAreNeverStale(t *testing.T) {
	times := []string{"-", "1969-12-31T23:59:59", "1970-01-01T00:00:00", "2024-02-29T10:00:00", "2024-02-29T11:30:00", "2024-03-01T00:00:00", "2025-01-01T00:00:00"}
	for seed, unit := range partitionUnits {
		t.Run(unit, func(t *testing.T) {
			t.Parallel()
			f, rng := openFixture(t, t.TempDir()), rand.New(rand.NewPCG(uint64(seed), 0))
			f.create("t", "id INT PRIMARY KEY, at TIMESTAMP, n0 INT", &Partition{unit, "at"})
			model, renames := map[int]string{}, 0
			for step := range 100 {
				before, table := f.view("t")
				was := slices.Sorted(maps.Values(model))
				switch n := rng.IntN(40); {
				case n == 0:
					check(t, f.try("t", func(d *Draft, table *Table) error {
						return d.Truncate(t.Context(), table)
					}))
					clear(model)
				case n == 1:
					renames++
					name := fmt.Sprint("n", renames)
					check(t, f.alter("t", "id BIGINT PRIMARY KEY, at TIMESTAMP, "+name+" BIGINT", map[string]string{name: fmt.Sprint("n", renames-1)}))
				case n < 12:
					f.checkpoint("t")
				default:
					var changes []string
					for range 1 + rng.IntN(6) {
						id := rng.IntN(15)
						model[id] = fmt.Sprintf("%d,%s,%d", id, times[rng.IntN(len(times))], rng.IntN(2))
						if rng.IntN(3) > 0 {
							changes = append(changes, "+U "+model[id])
						} else {
							changes = append(changes, "-D "+model[id])
							delete(model, id)
						}
					}
					f.apply("t", changes...)
				}
				same(t, fmt.Sprint("the view before step ", step), sorted(f.scan(before, table, Scan{BatchRows: 2})), was...)
				before.Close()
				want := slices.Sorted(maps.Values(model))
				same(t, fmt.Sprint("after step ", step), sorted(f.rows("t")), want...)

				at := times[1+rng.IntN(len(times)-1)]
				moment, err := time.Parse("2006-01-02T15:04:05", at)
				check(t, err)
				prefix := "," + at[:map[string]int{"hour": 13, "day": 10, "month": 7, "year": 4}[unit]]
				v, table := f.view("t")
				same(t, fmt.Sprint("one partition after step ", step), sorted(f.scan(v, table, Scan{Within: &Range{moment.UnixMicro(), moment.UnixMicro()}})),
					slices.DeleteFunc(want, func(row string) bool { return !strings.Contains(row, prefix) })...)
				v.Close()
			}
			folder := f.checkpoint("t")
			for _, hive := range []bool{false, true} {
				same(t, "DuckDB", duckDB(t, fmt.Sprint(`id, "at", n`, renames), folder, hive), sorted(f.rows("t"))...)
			}
		})
	}
}

func TestCheckpoint(t *testing.T) {
	f := openFixture(t, t.TempDir())
	f.create("a=b/..", "id INT PRIMARY KEY, s STRING", nil)
	f.create("days", "d DATE, d_day INT", &Partition{"day", "d"})
	for _, name := range []string{"a=b/..", "days"} {
		same(t, "an empty table", duckDB(t, "count(*)", f.checkpoint(name), true), "0")
	}
	f.apply("a=b/..", "+I 1,a", "+I 2,b")
	f.checkpoint("a=b/..")
	f.apply("a=b/..", "-D 1,-", "+I 3,c")
	same(t, "no partitions", duckDB(t, "*", f.checkpoint("a=b/.."), true), "2,b", "3,c")

	f.apply("days", "+I 2024-02-29,1", "+I -,2", "+I 2024-02-29,1")
	folder := f.checkpoint("days")
	same(t, "the folder's column", duckDB(t, "*", folder, true), "-,2,-", "2024-02-29,1,2024-02-29", "2024-02-29,1,2024-02-29")
	f.drop("days")
	if _, err := os.Stat(folder); err == nil {
		t.Error("the folder outlasts its table")
	}
}

func TestCompactionHeals(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"a crash before the sweep": func(path string) error { return os.Rename(path, hidden(path)) },
		"a file that is gone":      os.Remove,
		"a file that is cut":       func(path string) error { return os.Truncate(path, 20) },
		"a flipped bit": func(path string) error {
			data, err := os.ReadFile(path)
			data[len(data)/8] ^= 1
			return errors.Join(err, os.WriteFile(path, data, 0o600))
		},
		"a file that is not listed": func(path string) error {
			return os.Link(path, filepath.Join(filepath.Dir(path), "old.parquet"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := openFixture(t, t.TempDir())
			f.create("t", "id INT PRIMARY KEY, d DATE", &Partition{"day", "d"})
			f.apply("t", "+I 1,2024-01-01", "+I 2,2024-01-02")
			check(t, damage(parquetFiles(t, f.checkpoint("t"))[0]))
			f.apply("t", "+I 3,2024-01-01")
			want := []string{"1,2024-01-01", "2,2024-01-02", "3,2024-01-01"}
			same(t, "rows", sorted(f.rows("t")), want...)
			same(t, "DuckDB", duckDB(t, "*", f.checkpoint("t"), false), want...)
		})
	}
}

func TestCommitsCompactAndScansPrune(t *testing.T) {
	const days, rounds = 10, 3
	f := openFixture(t, t.TempDir())
	f.create("t", "id BIGINT, d DATE, s STRING", &Partition{"day", "d"})
	padding := strings.Repeat("x", spillBytes/minTail) // so that compaction spills
	for round := range int64(rounds) {
		check(t, f.try("t", func(d *Draft, table *Table) error {
			b := changelog.NewBatch(table.Schema, minTail)
			for i := range int64(minTail) {
				b.Columns[0].AppendInt(round*minTail + i)
				b.Columns[1].AppendInt(i % days)
				b.Columns[2].AppendString(padding)
				b.EndRow(abi.Insert)
			}
			_, err := d.Apply(t.Context(), table, b)
			return err
		}))
	}
	const total = rounds * minTail
	same(t, "DuckDB", duckDB(t, "count(DISTINCT id), count(*)", f.folder("t"), true), fmt.Sprintf("%d,%[1]d", total))
	if files := parquetFiles(t, f.folder("t")); len(files) != days {
		t.Errorf("the small files were not merged: %q", files)
	}
	// With no log to fall back on, the rows can come only from the files.
	_, err := f.db.Exec("UPDATE log SET data = x'ff'")
	check(t, err)
	v, table := f.view("t")
	scan := Scan{Columns: []int{}, Within: &Range{2, 3}}
	estimate, err := v.Estimate(t.Context(), table, scan)
	check(t, err)
	if got := len(f.scan(v, table, scan)); got != 2*total/days || estimate.Rows != int64(got) || estimate.Partitions != 2 || estimate.TotalPartitions != days {
		t.Errorf("read %d rows, and estimated %+v", got, estimate)
	}
}
