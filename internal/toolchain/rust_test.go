package toolchain_test

import (
	"os/exec"
	"testing"

	"github.com/millrace-project/millrace/internal/testenv"
)

func TestRustSDKPassesItsOwnTests(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "cargo"), "test", "--quiet", "--offline")
	cmd.Dir = testenv.Root("guest-sdk", "rust")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
