package jdbc_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestExactlyOnceFromAFile(t *testing.T) {
	const rows = 60000
	program := filepath.Join(t.TempDir(), "millrace.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, testenv.Root("cmd", "millrace")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	onEach(t, func(s *server) {
		dir := s.TempDir()
		var csv strings.Builder
		csv.WriteString("id,note\n")
		for id := range rows {
			fmt.Fprintf(&csv, "%d,%s\n", id, strings.Repeat("x", 100))
		}
		s.must(os.WriteFile(filepath.Join(dir, "in.csv"), []byte(csv.String()), 0o600))
		s.must(os.WriteFile(filepath.Join(dir, "job.yaml"), fmt.Appendf(nil, `
env: {checkpoint.interval: 20, read_limit.rows_per_second: 30000}
source: [{LocalFile: {path: in.csv}}]
sink: [{Jdbc: {url: %q, table: t, data_save_mode: DROP_DATA}}]
`, s.url), 0o600))
		command := func(verb string) *exec.Cmd {
			return exec.CommandContext(s.Context(), program, "--home", filepath.Join(dir, "home"), verb, filepath.Join(dir, "job.yaml"))
		}
		if out, err := command("plan").CombinedOutput(); err != nil || !strings.Contains(string(out), "CREATE TABLE") || strings.Contains(string(out), s.url) {
			s.Fatalf("%v: %s", err, out)
		}
		count := func() (all, distinct int) {
			_ = s.SQL().QueryRowContext(s.Context(), "SELECT count(*), count(DISTINCT id) FROM t").Scan(&all, &distinct) // the table may be yet to come
			return all, distinct
		}
		interrupted := 0
		for range 3 {
			before, _ := count()
			run, ended := command("run"), make(chan error, 1)
			s.must(run.Start())
			go func() { ended <- run.Wait() }()
			for now := before; now == before && len(ended) == 0; now, _ = count() {
				time.Sleep(10 * time.Millisecond)
			}
			_ = run.Process.Kill()
			<-ended
			if now, _ := count(); now > before && now < rows {
				interrupted++
			}
		}
		for range 2 {
			if out, err := command("run").CombinedOutput(); err != nil {
				s.Fatalf("%v: %s", err, out)
			}
		}
		if all, distinct := count(); all != rows || distinct != rows || interrupted == 0 {
			s.Errorf("%d rows, %d distinct, after %d kills midway", all, distinct, interrupted)
		}
	})
}
