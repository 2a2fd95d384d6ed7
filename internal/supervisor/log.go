package supervisor

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/report"
)

const (
	maxLogLines  = 1000
	maxLineBytes = 4096
)

// The levels of a LogLine.
const (
	info    = "info"
	warning = "warning"
	failure = "error"
)

// LogLine is a line that a guest or a Console sink printed, a warning, or the error that ended a run.
type LogLine struct {
	// Number rises by one with each line, from 1 when the server starts.
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Level  string    `json:"level"`
	Stage  string    `json:"stage,omitempty"`
	Text   string    `json:"text"`
}

// logRing keeps a job's latest lines. They may show rows, so they are never stored.
type logRing struct {
	mu    sync.Mutex
	count int64
	lines [maxLogLines]LogLine
}

func (l *logRing) add(level, stage, text string) {
	text = report.Shorten(text, maxLineBytes)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	l.lines[l.count%maxLogLines] = LogLine{l.count, time.Now().UTC(), level, stage, text}
}

// Write takes a job's standard output.
func (l *logRing) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		l.add(info, "stdout", string(bytes.TrimSuffix(line, []byte("\n"))))
	}
	return len(p), nil
}

// Logs returns those of a job's last 1,000 lines whose number is above after.
func (s *Supervisor) Logs(name string, after int64) ([]LogLine, error) {
	j, err := s.find(name)
	if err != nil {
		return nil, err
	}
	l := &j.log
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := []LogLine{}
	for n := l.count; n > max(after, l.count-maxLogLines, 0); n-- {
		lines = append(lines, l.lines[n%maxLogLines])
	}
	slices.Reverse(lines)
	return lines, nil
}
