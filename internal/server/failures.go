package server

import (
	"net/http"
	"slices"
	"sync"
)

const (
	// requestHeader names an answer that may yet break off.
	requestHeader = "Millrace-Request"
	// keptFailures is how many are remembered for each token.
	keptFailures = 16
)

// failures says why answers broke off, which those answers could not. The zero value is ready.
type failures struct {
	mu      sync.Mutex
	byOwner map[string][]brokenAnswer
}

type brokenAnswer struct {
	request string
	why     *problem
}

func (f *failures) add(c *call, why *problem) {
	request := c.Header().Get(requestHeader)
	if request == "" {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byOwner == nil {
		f.byOwner = map[string][]brokenAnswer{}
	}
	kept := f.byOwner[c.who.Owner]
	f.byOwner[c.who.Owner] = append(kept[max(len(kept)+1-keptFailures, 0):], brokenAnswer{request, why})
}

func (f *failures) show(c *call) error {
	f.mu.Lock()
	kept := slices.Clone(f.byOwner[c.who.Owner])
	f.mu.Unlock()
	for _, broken := range kept {
		if broken.request == c.r.PathValue("request") {
			return c.reply(http.StatusOK, broken.why)
		}
	}
	return failure(http.StatusNotFound, "that request is not among this token's last %d that broke off", keptFailures)
}
