package runtime

import (
	goruntime "runtime"
	"slices"
	"sync"
	"weak"
)

// A shelf keeps this much of the latest programs, whether or not they are in use.
const (
	maxRecent      = 32
	maxRecentBytes = 256 << 20
)

// shelf finds programs by hash, and frees the code of each when it is neither
// recent nor referred to by a Module, a Transform or an instance.
type shelf struct {
	mu     sync.Mutex
	slots  map[string]*slot
	recent []*program // the latest last
	// What has left recent since the last collection.
	dropped, droppedBytes int
}

type slot struct {
	program weak.Pointer[program]
	free    func() // may be called more than once
}

func (s *shelf) find(hash string) *program {
	s.mu.Lock()
	defer s.mu.Unlock()
	var p *program
	if at := s.slots[hash]; at != nil {
		p = at.program.Value()
	}
	if p != nil {
		s.touch(p)
	}
	return p
}

func (s *shelf) add(p *program) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := &slot{weak.Make(p), sync.OnceFunc(p.code.Close)}
	s.slots[p.hash] = at
	goruntime.AddCleanup(p, func(hash string) {
		at.free()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.slots[hash] == at {
			delete(s.slots, hash)
		}
	}, p.hash)
	s.touch(p)
}

func (s *shelf) touch(p *program) {
	s.recent = append(slices.DeleteFunc(s.recent, func(q *program) bool { return q == p }), p)
	total := 0
	for _, q := range s.recent {
		total += q.size
	}
	for len(s.recent) > maxRecent || total > maxRecentBytes && len(s.recent) > 1 {
		size := s.recent[0].size
		s.recent = slices.Delete(s.recent, 0, 1)
		total, s.dropped, s.droppedBytes = total-size, s.dropped+1, s.droppedBytes+size
	}
	// Machine code is not on Go's heap, so it never brings on a collection itself.
	if s.dropped >= maxRecent || s.droppedBytes >= maxRecentBytes/2 {
		s.dropped, s.droppedBytes = 0, 0
		go goruntime.GC()
	}
}

// close frees all code. Nothing may be running or added afterwards.
func (s *shelf) close() {
	s.mu.Lock()
	slots := s.slots
	s.slots, s.recent = nil, nil
	s.mu.Unlock()
	for _, at := range slots {
		at.free()
	}
}
