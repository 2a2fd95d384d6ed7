package confine

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// The caps cannot be lifted, so the test runs again in a process of its own.
func TestKernelBacksTheCaps(t *testing.T) {
	if os.Getenv("CONFINED") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "CONFINED=yes")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	Self(time.Minute, 256<<20)
	reserve := func(protection int) error {
		_, err := syscall.Mmap(-1, 0, 1<<31-1, protection, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
		return err
	}
	if err := reserve(syscall.PROT_NONE); err != nil {
		t.Errorf("address space is capped: %v", err)
	}
	var err error
	for i := 0; i < 8 && err == nil; i++ {
		err = reserve(syscall.PROT_READ | syscall.PROT_WRITE)
	}
	if !errors.Is(err, syscall.ENOMEM) {
		t.Errorf("writable memory is not capped: %v", err)
	}
	var cpu syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_CPU, &cpu); err != nil || cpu.Max > 120 {
		t.Errorf("the cap on time is %d: %v", cpu.Max, err)
	}
}
