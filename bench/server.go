package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/server"
	"github.com/millrace-project/millrace/internal/server/client"
)

const (
	requestRows = 1000
	// phasePerRun is how long the good client is timed, alone and then beside the bad one, for each of -runs.
	phasePerRun = 4 * time.Second
	// badConnections is more than one token has slots.
	badConnections = 8
)

// tally is what a client's requests came to.
type tally struct {
	mu       sync.Mutex
	times    []time.Duration
	statuses map[int]int
}

// repeat sends a request until ctx ends. Status 0 stands for an answer that did not come whole.
func (t *tally) repeat(ctx context.Context, c *client.Client, q client.Request) {
	for ctx.Err() == nil {
		start, status := time.Now(), http.StatusOK
		_, err := c.Copy(context.WithoutCancel(ctx), q, io.Discard)
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			status = refusal.Status
		} else if err != nil {
			status = 0
		}
		t.mu.Lock()
		if t.times = append(t.times, time.Since(start)); t.statuses == nil {
			t.statuses = map[int]int{}
		}
		t.statuses[status]++
		t.mu.Unlock()
	}
}

func (t *tally) latency() string {
	ms := func(p int) float64 { return percentile(t.times, p).Seconds() * 1000 }
	return fmt.Sprintf("median %.1f ms, p99 %.1f ms", ms(50), ms(99))
}

func applyRequest(spec, schema string, body []byte) client.Request {
	return client.Request{Method: http.MethodPost, Path: []string{"apply"}, Query: url.Values{"t": {spec}, "schema": {schema}}, Body: body}
}

// server times one author's requests alone, and while another sends guests that loop or take all their memory.
func (b *bench) server() error {
	probe, err := filepath.Abs(filepath.Join("internal", "testenv", "guest"))
	if err != nil {
		return err
	}
	if _, err := b.run(b.millrace("build", probe, "-o", "probe.wasm")); err != nil {
		return err
	}
	if err := writeLines(b.path("request.jsonl"), orders(requestRows)); err != nil {
		return err
	}
	cmd, address, err := b.startServer()
	if err != nil {
		return err
	}
	defer func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait() // the figures are in
	}()
	good, goodErr := b.author(address, "good", "orders")
	bad, badErr := b.author(address, "bad", "probe")
	rows, err := os.ReadFile(b.path("request.jsonl"))
	if err = errors.Join(err, goodErr, badErr); err != nil {
		return err
	}
	request := applyRequest("orders", ordersSchema, rows)
	if _, err := good.Copy(context.Background(), request, io.Discard); err != nil {
		return err
	}

	var alone, beside, hostile tally
	var peak int64
	phase := func(t *tally, connections int) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(b.runs)*phasePerRun)
		defer cancel()
		var clients sync.WaitGroup
		for i := range connections {
			q := applyRequest([]string{"probe {op: loop}", "probe {op: hoard}"}[i%2], "k BIGINT, a BIGINT", []byte(`{"k":2,"a":2}`))
			clients.Go(func() { hostile.repeat(ctx, bad, q) })
		}
		clients.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				peak = max(peak, treeMemory(strconv.Itoa(cmd.Process.Pid)))
			}
		})
		t.repeat(ctx, good, request)
		clients.Wait()
	}
	phase(&alone, 0)
	phase(&beside, badConnections)

	requests := len(alone.times) + len(beside.times)
	failures, stopped, refused := requests-alone.statuses[http.StatusOK]-beside.statuses[http.StatusOK],
		hostile.statuses[http.StatusUnprocessableEntity], hostile.statuses[http.StatusTooManyRequests]
	fmt.Printf("| Server: %d orders a request, beside a bad client | %s | alone: %s | %.2f× | |\n", requestRows, beside.latency(), alone.latency(),
		median(beside.times).Seconds()/median(alone.times).Seconds())
	fmt.Printf("| Server: those requests that failed | %d of %d | | | 0 |\n", failures, requests)
	fmt.Printf("| Server: the bad client's %d connections | %s; %d stopped by the sandbox, %d refused | | | |\n", badConnections, hostile.latency(), stopped, refused)
	if budget := server.DefaultLimits().Memory; peak > 0 {
		report("Server: peak memory, with its workers", fmt.Sprintf("%d MiB", peak>>20), "--max-memory "+budget.String(), float64(peak)/float64(budget), 1)
	}
	if failures > 0 || stopped+refused != len(hostile.times) {
		return fmt.Errorf("the good client's statuses were %v and %v, and the bad one's %v", alone.statuses, beside.statuses, hostile.statuses)
	}
	return nil
}

func (b *bench) startServer() (cmd *exec.Cmd, address string, err error) {
	command := b.millrace("serve", "--listen", "127.0.0.1:0")
	cmd = exec.Command(command[0], command[1:]...)
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, "", err
	}
	lines, last := bufio.NewScanner(stderr), ""
	for lines.Scan() {
		if last = lines.Text(); strings.HasPrefix(last, "Listening on ") {
			go func() { _, _ = io.Copy(os.Stderr, stderr) }()
			return cmd, strings.TrimPrefix(last, "Listening on "), nil
		}
	}
	return nil, "", errors.Join(errors.New(last), cmd.Wait())
}

// author returns the client of a new author, who has uploaded a module.
func (b *bench) author(address, name, module string) (*client.Client, error) {
	u, err := b.run(b.millrace("token", "create", name, "--role", "author"))
	if err != nil {
		return nil, err
	}
	wasm, readErr := os.ReadFile(b.path(module + ".wasm"))
	c, err := client.New(address, u.stdout, "")
	if err = errors.Join(err, readErr); err == nil {
		_, _, err = client.Modules{Client: c}.Add(context.Background(), module, wasm)
	}
	return c, err
}

// treeMemory adds up the resident memory of a process and its children, so shared pages count again
// for each. It is 0 without Linux's /proc.
func treeMemory(pid string) (total int64) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		const parent, resident = 1, 21 // among the fields after the name
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) > resident && slices.Contains([]string{fields[parent], filepath.Base(filepath.Dir(path))}, pid) {
			pages, _ := strconv.ParseInt(fields[resident], 10, 64)
			total += pages * int64(os.Getpagesize())
		}
	}
	return total
}
