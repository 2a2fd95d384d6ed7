package executor

import (
	"sync"
	"time"
)

// lagLingers is how long a commit's own delay is still shown, so that a job
// with a backlog does not seem to have caught up between two batches.
const lagLingers = time.Second

// lagMeter measures how far the sinks are behind the sources. It is read
// when someone asks, since a job whose sink is blocked reports nothing.
type lagMeter struct {
	mu sync.Mutex
	// oldest is the time of the oldest change that is read and not committed, or zero.
	oldest time.Time
	// delay is how old that change was at the last commit, which was at committed.
	delay     time.Duration
	committed time.Time
}

// hold notes a change that the sinks have yet to commit. A zero time is passed over.
func (m *lagMeter) hold(t time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !t.IsZero() && (m.oldest.IsZero() || t.Before(m.oldest)) {
		m.oldest = t
	}
}

// release notes that the sinks have all that was held.
func (m *lagMeter) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.oldest.IsZero() {
		m.delay, m.committed, m.oldest = time.Since(m.oldest), time.Now(), time.Time{}
	}
}

func (m *lagMeter) read() (lag time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.oldest.IsZero() {
		lag = time.Since(m.oldest)
	}
	if time.Since(m.committed) < lagLingers {
		lag = max(lag, m.delay)
	}
	return lag
}
