//go:build unix

package cli

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

// start runs the command line in dir, with pipes that stay open until the test closes them.
func start(t *testing.T, dir string, args ...string) (*exec.Cmd, io.WriteCloser, io.ReadCloser) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "millrace", append(args, "--home", t.TempDir(), "--cache", testenv.Cache())...)
	cmd.Dir = dir
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, in, out
}

func wantExit(t *testing.T, cmd *exec.Cmd, want int) {
	t.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
		t.Errorf("it ended with %v, want exit code %d", err, want)
	}
}

func TestStoppedRunLeavesNoUnfinishedFile(t *testing.T) {
	for name, signal := range map[string]os.Signal{"closed pipe": nil, "blocked pipe": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			rows := strings.Repeat(`{"a":"`+strings.Repeat("x", 1000)+"\"}\n", 2000)
			if err := os.WriteFile(filepath.Join(dir, "in.jsonl"), []byte(rows), 0o600); err != nil {
				t.Fatal(err)
			}
			cmd, _, out := start(t, dir, "apply", "in.jsonl", "--summary", "summary.json")
			_, err := out.Read(make([]byte, 1))
			want := exitClosed
			if err == nil && signal == nil {
				err = out.Close()
			} else if err == nil {
				want, err = exitFailed, cmd.Process.Signal(signal)
			}
			if err != nil {
				t.Fatal(err)
			}
			wantExit(t, cmd, want)
			if left, _ := filepath.Glob(filepath.Join(dir, ".*")); len(left) > 0 {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestSignalEndsTheWaitForStatements(t *testing.T) {
	cmd, in, _ := start(t, t.TempDir(), "sql")
	// This is more than a pipe holds, so the command is reading by the time it is written.
	if _, err := io.WriteString(in, strings.Repeat(" ", 1<<20)); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	wantExit(t, cmd, exitRefused)
}

func TestRefusalDoesNotWaitForStandardInput(t *testing.T) {
	for _, flags := range [][]string{{"-t", "Splt"}, {"-t", "missing.wasm"}, {"--write", "{nope: 1}"}} {
		cmd, _, _ := start(t, t.TempDir(), append([]string{"apply"}, flags...)...)
		wantExit(t, cmd, exitRefused)
	}
}

func TestJobIsRefusedWithoutWaitingForStandardInput(t *testing.T) {
	for _, rest := range []string{
		"transform: [{Sql: {query: selec x}}]\nsink: [Console]",
		"sink: [{LocalFile: {path: out.xml}}]",
		"sink: [{LocalFile: {path: job.yaml/out.csv}}]",
		"sink: [{LocalFile: {path: job.yaml, data_save_mode: ERROR_WHEN_DATA_EXISTS}}]",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "job.yaml"), []byte("source: [{LocalFile: {path: '-'}}]\n"+rest), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd, _, _ := start(t, dir, "run", "job.yaml")
		wantExit(t, cmd, exitRefused)
	}
}
