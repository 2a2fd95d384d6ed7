package runtime

import (
	"fmt"
	"io"
	"sync"

	"github.com/millrace-project/millrace/abi"
)

// maxDescribed bounds what one program remembers, measured as printed text.
const maxDescribed = 256 << 10

// descriptions remembers them by the transform's name. A guest may answer to any
// name, and at great length, so what does not fit is not kept.
type descriptions struct {
	mu    sync.Mutex
	known map[string]*abi.Description
	size  int
}

func (c *descriptions) find(name string) *abi.Description {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[name]
}

// keep returns d, or the description that another caller has kept first.
func (c *descriptions) keep(name string, d *abi.Description) *abi.Description {
	size, _ := fmt.Fprint(io.Discard, name, d)
	c.mu.Lock()
	defer c.mu.Unlock()
	if first := c.known[name]; first != nil {
		return first
	}
	if c.size+size <= maxDescribed {
		if c.known == nil {
			c.known = map[string]*abi.Description{}
		}
		c.known[name], c.size = d, c.size+size
	}
	return d
}
