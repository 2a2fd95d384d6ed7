package confine

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// sizes returns the resident bytes, and those that RLIMIT_DATA counts. The peak
// that getrusage gives would not do: Linux starts it at the parent's.
func sizes() (resident, data int64) {
	var skip int64
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &skip, &resident, &skip, &skip, &skip, &data)
	page := int64(os.Getpagesize())
	return resident * page, data * page
}

func resident() int64 {
	n, _ := sizes()
	return n
}

// limitMemory caps writable mappings, with room for threads' stacks and for
// buffers that are half used.
func limitMemory(memory int64) {
	_, data := sizes()
	lower(syscall.RLIMIT_DATA, data+2*memory+int64(16+runtime.NumCPU())*(16<<20))
	// If the machine runs out first, this is the process to end.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
}
