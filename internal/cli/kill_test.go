//go:build unix

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestKilledFileSinksHoldEachRowOnce(t *testing.T) {
	const rows, kills = 3000, 6
	const job = `
env: {job.mode: BATCH, checkpoint.interval: 10, read_limit.rows_per_second: %d}
source: [Table: {table: events$changelog, plugin_output: log}]
sink:
  - LocalFile: {plugin_input: log, path: out.jsonl}
  - LocalFile: {plugin_input: log, path: out.csv.gz}
  - LocalFile: {plugin_input: log, path: parts, file_format_type: parquet, batch_size: 70}`
	dir := t.TempDir()
	millrace := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "millrace", append(args, "--home", "home", "--cache", testenv.Cache(), "--batch-rows", "10")...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		return cmd
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	size := func() int64 {
		if info, err := os.Stat(filepath.Join(dir, "out.jsonl")); err == nil {
			return info.Size()
		}
		return 0
	}
	want := []string{"id"}
	for id := range rows {
		want = append(want, fmt.Sprint(id))
	}
	check(os.WriteFile(filepath.Join(dir, "in.csv"), []byte(strings.Join(want, "\n")+"\n"), 0o666))
	check(millrace("apply", "in.csv", "--into", "events").Run())

	check(os.WriteFile(filepath.Join(dir, "job.yaml"), fmt.Appendf(nil, job, 200), 0o666))
	for range kills {
		cmd := millrace("run", "job.yaml")
		check(cmd.Start())
		for range 2 { // the first change may finish the last commit of the run before
			for before, deadline := size(), time.Now().Add(20*time.Second); size() == before && time.Now().Before(deadline); {
				time.Sleep(100 * time.Microsecond)
			}
		}
		check(cmd.Process.Kill())
		if err := cmd.Wait(); cmd.ProcessState.Exited() {
			t.Fatalf("the job ended by itself: %v", err)
		}
	}
	check(os.WriteFile(filepath.Join(dir, "job.yaml"), fmt.Appendf(nil, job, 1_000_000), 0o666))
	check(millrace("run", "job.yaml").Run())

	for _, path := range []string{"out.jsonl", "out.csv.gz", "parts"} {
		out, err := millrace("apply", path, "--to", "csv", "--write", "{sink_columns: [id]}").Output()
		check(err)
		if got := strings.Fields(strings.NewReplacer("_change_type,", "", "+I,", "").Replace(string(out))); !slices.Equal(got, want) {
			t.Errorf("%s has %d rows, want the %d in order", path, len(got)-1, rows)
		}
	}
}
