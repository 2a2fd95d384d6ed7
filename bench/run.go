package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

type bench struct {
	rows, runs  int
	plot, chart string
	// dir holds the binary, the module, the compile cache and the data. Commands run in it.
	dir string
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) build() error {
	guest, err := filepath.Abs(filepath.Join("examples", "orders"))
	if err != nil {
		return err
	}
	if out, err := exec.Command("go", "build", "-o", b.path("millrace"), "./cmd/millrace").CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	_, err = b.run(b.millrace("build", guest, "-o", "orders.wasm"))
	return err
}

func (b *bench) millrace(args ...string) []string {
	return append([]string{b.path("millrace"), "--cache", b.path("cache"), "--home", b.path("home")}, args...)
}

// usage is what one run of a command took.
type usage struct {
	wall time.Duration
	// peak is its most resident memory, in bytes.
	peak   int64
	stdout string
}

func (b *bench) run(command []string) (usage, error) {
	cmd := exec.Command(command[0], command[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.dir, &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return usage{}, fmt.Errorf("%s: %w\n%s", filepath.Base(command[0]), err, &stderr)
	}
	return usage{time.Since(start), peakMemory(cmd.ProcessState), stdout.String()}, nil
}

// race runs the commands in turn, once to warm the caches and then runs times,
// and returns the median time of each.
func (b *bench) race(runs int, commands ...[]string) ([]time.Duration, error) {
	times := make([][]time.Duration, len(commands))
	for range runs + 1 {
		for i, command := range commands {
			u, err := b.run(command)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], u.wall)
		}
	}
	medians := make([]time.Duration, len(commands))
	for i := range times {
		medians[i] = median(times[i][1:])
	}
	return medians, nil
}

// typical runs a command, and returns its median time and its median peak.
func (b *bench) typical(command []string) (usage, error) {
	var walls []time.Duration
	var peaks []int64
	for range b.runs {
		u, err := b.run(command)
		if err != nil {
			return u, err
		}
		walls, peaks = append(walls, u.wall), append(peaks, u.peak)
	}
	return usage{wall: median(walls), peak: median(peaks)}, nil
}

func median[T cmp.Ordered](values []T) T { return percentile(values, 50) }

func percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

func reportTimes(what string, ours time.Duration, yardstick string, theirs time.Duration, target float64) {
	show := func(d time.Duration) string {
		if d < 200*time.Millisecond {
			return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
		}
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	report(what, show(ours), yardstick+" "+show(theirs), ours.Seconds()/theirs.Seconds(), target)
}
