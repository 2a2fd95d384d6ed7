package runtime

import (
	"fmt"
	"os"
	goruntime "runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/runtime/internal/engine"
)

func (s *shelf) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.slots)
}

// footprint returns the bytes of Go's heap, and on Linux those of executable mappings.
func footprint() (heap, code uint64) {
	var stats goruntime.MemStats
	goruntime.GC()
	goruntime.ReadMemStats(&stats)
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		var from, to uint64
		var mode string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &mode); err == nil && strings.Contains(mode, "x") {
			code += to - from
		}
	}
	return stats.HeapAlloc, code
}

func TestUnusedModulesAreFreed(t *testing.T) {
	// The shelf may not count on the program to cause collections.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	onEngines(t, func(t *testing.T, engine string) {
		r := newRuntime(t, Config{Engine: engine})
		held := loadNamed(t, r, "held")
		loadMany := func(from, to int) {
			for i := from; i < to; i++ {
				loadNamed(t, r, fmt.Sprint(i))
			}
		}
		settle := func() {
			eventually(t, "only the recent and the held are left", func() bool {
				goruntime.GC()
				return r.programs.count() == maxRecent+1
			})
		}
		loadMany(0, 100)
		settle()
		heap, code := footprint()

		loadMany(100, 600)
		eventually(t, "most are freed unasked", func() bool { return r.programs.count() < 200 })
		settle()
		// One leaked module is a page of code, and several times that on the heap.
		eventually(t, "memory and mappings are as they were", func() bool {
			heapNow, codeNow := footprint()
			t.Logf("heap %d to %d, code %d to %d", heap, heapNow, code, codeNow)
			return heapNow < heap+256<<10 && codeNow < code+256<<10
		})

		wantName(t, held, "held")
		if loadNamed(t, r, "held").program != held.program {
			t.Error("a module in use was compiled again")
		}
		loadNamed(t, r, "0")
	})
}

type watchedCode struct {
	engine.Code
	closed chan struct{}
}

func (c watchedCode) Close() { close(c.closed) }

func TestShelfBoundsBytes(t *testing.T) {
	s := &shelf{slots: map[string]*slot{}}
	var codes []watchedCode
	for i := range 3 {
		codes = append(codes, watchedCode{closed: make(chan struct{})})
		s.add(&program{hash: fmt.Sprint(i), size: maxRecentBytes / 2, code: codes[i]})
	}
	eventually(t, "the oldest is freed", func() bool {
		goruntime.GC()
		return s.count() == 2
	})
	if s.find("0") != nil || s.find("1") == nil || s.find("2") == nil {
		t.Error("the wrong program was freed")
	}
	s.close()
	for i, c := range codes {
		select {
		case <-c.closed:
		default:
			t.Errorf("code %d was not closed", i)
		}
	}
}

func TestRememberedDescriptionsAreBounded(t *testing.T) {
	var known descriptions
	for i := range 100 {
		d := &abi.Description{Help: strings.Repeat("x", maxDescribed/10)}
		if known.keep(fmt.Sprint(i), d) != d {
			t.Fatal("another description came back")
		}
	}
	if known.find("0") == nil || len(known.known) > 10 {
		t.Errorf("%d are remembered", len(known.known))
	}
}
