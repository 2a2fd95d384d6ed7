package e2e

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/millrace-project/millrace/internal/testenv"
)

// buildMillrace returns the path of the binary.
func buildMillrace(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "millrace.exe")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", path, testenv.Root("cmd", "millrace")).CombinedOutput()
	if err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return path
}

// A process is a running command, which ends with its test at the latest.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stderr bytes.Buffer
	ended  chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stderr = &p.stderr
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // waitUntil reports an early end
		close(p.ended)
	}()
	t.Cleanup(p.kill)
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
}

// waitUntil polls until nothing is lacking. The process must run all that time.
func (p *process) waitUntil(lacking func() string) {
	p.t.Helper()
	deadline := time.Now().Add(patience)
	for lack := lacking(); lack != ""; lack = lacking() {
		select {
		case <-p.ended:
			p.t.Fatalf("%s\nand the job ended with %v:\n%s", lack, p.cmd.ProcessState, &p.stderr)
		case <-time.After(50 * time.Millisecond):
		}
		if time.Now().After(deadline) {
			p.kill()
			p.t.Fatalf("%s\nand the job said:\n%s", lack, &p.stderr)
		}
	}
}
