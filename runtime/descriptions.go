package runtime

import (
	"fmt"
	"io"
	"sync"
)

// maxDescribed bounds what one program remembers, measured as printed text.
const maxDescribed = 256 << 10

// descriptions maps a transform's name to its *abi.Description. A guest may
// answer to any name, and at great length, so what does not fit is not kept.
type descriptions struct {
	mu    sync.Mutex
	known map[string]any
	size  int
}

func (d *descriptions) Load(name string) (any, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	value, ok := d.known[name]
	return value, ok
}

func (d *descriptions) LoadOrStore(name string, value any) (first any, loaded bool) {
	size, _ := fmt.Fprint(io.Discard, name, value)
	d.mu.Lock()
	defer d.mu.Unlock()
	if first, ok := d.known[name]; ok {
		return first, true
	}
	if d.size+size <= maxDescribed {
		if d.known == nil {
			d.known = map[string]any{}
		}
		d.known[name], d.size = value, d.size+size
	}
	return value, false
}
