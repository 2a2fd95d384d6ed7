package server

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxOpen caps one token's requests of any kind, those that wait included.
	maxOpen = 128
	// compileWait is the least that a request waits for its turn to compile, since a turn takes seconds.
	compileWait = 30 * time.Second
)

// account is the room that a token has, or that all have together. Each kind is given out in the order asked for.
type account struct {
	requests, memory, compiles *semaphore.Weighted
	open                       int
}

func newAccount(requests int, memory Size, compiles int) *account {
	return &account{requests: semaphore.NewWeighted(int64(requests)), memory: semaphore.NewWeighted(int64(memory)), compiles: semaphore.NewWeighted(int64(compiles))}
}

// gate shares the server among tokens.
type gate struct {
	limits Limits
	all    *account

	mu     sync.Mutex
	tokens map[string]*account
}

func newGate(l Limits) *gate {
	return &gate{limits: l, all: newAccount(l.Requests, l.Memory, l.Compiles), tokens: map[string]*account{}}
}

// enter counts a call against its token until it ends.
func (g *gate) enter(c *call) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	name := c.who.Name
	if g.tokens[name] == nil {
		g.tokens[name] = newAccount(g.limits.TokenRequests, g.limits.tokenMemory(), 1)
	}
	if c.account = g.tokens[name]; c.account.open >= maxOpen+g.limits.TokenRequests {
		return failure(http.StatusTooManyRequests, "this token has %d requests open; wait for some to end", c.account.open)
	}
	c.account.open++
	c.onEnd(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if c.account.open--; c.account.open == 0 {
			delete(g.tokens, name)
		}
	})
	return nil
}

// claim is some room, and what to say if there is none.
type claim struct {
	room   *semaphore.Weighted
	amount int64
	full   error
}

func busy(format string, args ...any) error {
	return failure(http.StatusTooManyRequests, format+"; try again", args...)
}

// take waits for all the claims. A token's own come first, so that its excess waits in nobody else's way.
func take(ctx context.Context, patience time.Duration, claims ...claim) (release func(), err error) {
	wait, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	taken := 0
	release = func() {
		for _, c := range claims[:taken] {
			c.room.Release(c.amount)
		}
	}
	for _, c := range claims {
		if !c.room.TryAcquire(c.amount) && c.room.Acquire(wait, c.amount) != nil {
			if release(); ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			return nil, c.full
		}
		taken++
	}
	return release, nil
}

// admit waits for room to run so many transforms, and holds it until the call ends.
func (s *Server) admit(c *call, transforms int) (share, error) {
	l, all := &s.Limits, s.gate.all
	share, err := l.shareFor(transforms)
	if err != nil {
		return share, err
	}
	release, err := take(c.ctx, time.Duration(l.QueueTime),
		claim{c.account.requests, 1, busy("this token is at its limit of %d requests at once", l.TokenRequests)},
		claim{c.account.memory, int64(share.memory), busy("this token's requests are at their limit of %s of memory", l.tokenMemory())},
		claim{all.requests, 1, busy("the server is at its limit of %d requests at once", l.Requests)},
		claim{all.memory, int64(share.memory), busy("the server's requests are at their limit of %s of memory", l.Memory)})
	if err != nil {
		return share, err
	}
	s.metrics.reserve(1, share.memory)
	c.onEnd(func() {
		s.metrics.reserve(-1, -share.memory)
		release()
	})
	return share, nil
}

// compiling runs f in a turn to compile. A token has one turn at a time.
func (s *Server) compiling(c *call, f func() error) error {
	release, err := take(c.ctx, max(compileWait, time.Duration(s.Limits.QueueTime)),
		claim{c.account.compiles, 1, busy("another module of this token is being compiled")},
		claim{s.gate.all.compiles, 1, busy("the server is at its limit of %d compilations at once", s.Limits.Compiles)})
	if err != nil {
		return err
	}
	defer release()
	return f()
}
