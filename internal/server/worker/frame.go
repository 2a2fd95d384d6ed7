// Package worker runs the server's applies and queries in processes of their
// own. The sandbox bounds a guest, but not the host's work on its behalf: a
// Parquet page, a sort or a regular expression can take any memory or time, and
// only a process can be stopped in the middle of those. A worker runs one task
// at a time, and is kept for the next unless it had to be stopped.
package worker

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/millrace-project/millrace/pipeline"
)

// A frame is its kind, a 32-bit length and that many bytes. The server sends a
// task, data and an end; the worker answers with data, notes and a result.
const (
	taskFrame   = 'T'
	dataFrame   = 'D'
	endFrame    = 'E'
	noteFrame   = 'N'
	resultFrame = 'R'

	maxFrame  = 16 << 20
	dataBytes = 256 << 10
)

// Task is one request's work. It has either Apply or SQL.
type Task struct {
	Apply *Apply
	SQL   *SQL
	// Workers is as in executor.Config.
	Workers int
	// Memory caps the whole process, guests included, and Disk its temporary files.
	Memory, Disk int64
}

// Note is what a task says beside its output.
type Note struct {
	Kind NoteKind
	Text string
}

// NoteKind says what a note is.
type NoteKind string

// The kinds of note.
const (
	Notice  NoteKind = "Notice"
	Warning NoteKind = "Warning"
	Log     NoteKind = "Log"
)

// Fault says why a task failed.
type Fault int

// The faults.
const (
	// Refused is a fault that was found before rows moved, and Failed one that was found after.
	Refused Fault = iota + 1
	Failed
	Forbidden
	TooLarge
)

// Error is a task's failure, in words for whoever asked for it.
type Error struct {
	Fault   Fault
	Message string
}

func (e *Error) Error() string { return e.Message }

type result struct {
	Summary *pipeline.Summary
	Error   *Error
	// Spent says that the worker holds too much memory to be worth keeping.
	Spent bool
}

// sender writes frames. It is safe for concurrent use.
type sender struct {
	mu sync.Mutex
	w  *bufio.Writer
}

func newSender(w io.Writer) *sender { return &sender{w: bufio.NewWriter(w)} }

func (s *sender) send(kind byte, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// An error sticks, and Flush returns it.
	_, _ = s.w.Write(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload))))
	_, _ = s.w.Write(payload)
	return s.w.Flush()
}

func (s *sender) sendJSON(kind byte, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.send(kind, payload)
}

// Write sends data.
func (s *sender) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, dataBytes) {
		if err := s.send(dataFrame, part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

type receiver struct {
	r   *bufio.Reader
	buf []byte
}

// next returns a frame, whose payload is valid until the next call.
func (r *receiver) next() (kind byte, payload []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r.r, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.LittleEndian.Uint32(head[1:])
	if size > maxFrame {
		return 0, nil, fmt.Errorf("a frame claims %d bytes", size)
	}
	r.buf = slices.Grow(r.buf[:0], int(size))[:size]
	_, err = io.ReadFull(r.r, r.buf)
	return head[0], r.buf, err
}
