package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// drainTime is how long a body that was not needed is still read, so that a
	// client which sends all of it before it listens gets its answer, and not a reset.
	drainTime = 5 * time.Second
	// writeBytes is the most that a client must take within the stall time.
	writeBytes = 32 << 10
)

// link reads a request's body and writes the response's, side by side. It gives
// up on a client that keeps it waiting while nothing moves in either direction.
type link struct {
	w       http.ResponseWriter
	control *http.ResponseController
	body    io.Reader
	limit   Size
	stall   time.Duration
	// unasked is set while the client waits to be told to send its body.
	unasked bool
	// single is set if the connection carries one request at a time.
	single bool

	mu               sync.Mutex
	read             Size
	reading, writing bool
	// ended is set once the whole body is in, and cut if the rest is not wanted.
	ended, cut bool
	// begun is set once the header is sent, and abandoned if the rest will not be.
	begun, abandoned bool
	// fault is why the body could not be read.
	fault error
}

func newLink(w http.ResponseWriter, r *http.Request, limit Size, stall time.Duration) *link {
	l := &link{w: w, control: http.NewResponseController(w), body: r.Body, limit: limit, stall: stall,
		ended: r.ContentLength == 0, unasked: r.Header.Get("Expect") != "", single: r.ProtoMajor == 1}
	_ = l.control.EnableFullDuplex() // HTTP/2 is so already
	return l
}

func (l *link) Header() http.Header { return l.w.Header() }

// moved changes the link's state, and gives whatever is now waiting the whole stall time.
func (l *link) moved(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	read, write := l.deadline(l.reading && !l.ended, l.cut), l.deadline(l.writing, l.abandoned)
	// They fail only on a connection that has gone, which its next use reports.
	_, _ = l.control.SetReadDeadline(read), l.control.SetWriteDeadline(write)
}

func (l *link) deadline(waiting, giveUp bool) time.Time {
	switch {
	case !waiting:
		return time.Time{}
	case giveUp:
		return time.Unix(1, 0)
	}
	return time.Now().Add(l.stall)
}

func (l *link) Read(p []byte) (n int, err error) {
	l.moved(func() { l.reading, l.unasked = true, false })
	n, err = l.body.Read(p)
	l.moved(func() {
		l.reading, l.ended, l.read = false, errors.Is(err, io.EOF), l.read+Size(n)
		switch {
		case l.read > l.limit:
			n, err = 0, errTooLarge(l.limit)
		case err == nil || l.ended || l.cut:
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = failure(http.StatusRequestTimeout, "no more of the body came for %s", l.stall)
		default:
			err = failure(http.StatusBadRequest, "the body ends early: %v", err)
		}
		l.fault = err
	})
	return n, err
}

// received reports whether the whole body is in.
func (l *link) received() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended
}

// stopReading ends a Read that is waiting, and all later ones.
func (l *link) stopReading() { l.moved(func() { l.cut = !l.ended }) }

// abandon ends a Write that is waiting, and all later ones, if the answer has begun.
func (l *link) abandon() { l.moved(func() { l.abandoned = l.begun }) }

func (l *link) writeHeader(status int) {
	l.mu.Lock()
	if l.begun = true; l.single && !l.ended {
		l.Header().Set("Connection", "close") // what is left of the body must not pass for the next request
	}
	l.mu.Unlock()
	l.w.WriteHeader(status)
}

// Write sends p at once.
func (l *link) Write(p []byte) (n int, err error) {
	defer l.moved(func() { l.writing = false })
	for more := true; more; more = n < len(p) {
		l.moved(func() { l.writing = true })
		part := p[n:min(n+writeBytes, len(p))]
		if _, err := l.w.Write(part); err != nil {
			return n, errClientLeft
		}
		n += len(part)
	}
	if l.control.Flush() != nil {
		return n, errClientLeft
	}
	return n, nil
}

// finish is called when the answer is written, and nothing reads the body.
func (l *link) finish() {
	_ = l.control.SetWriteDeadline(time.Now().Add(l.stall))
	if l.ended {
		return
	}
	_ = l.control.SetReadDeadline(time.Now().Add(drainTime))
	if !l.unasked && l.control.Flush() == nil {
		_, _ = io.Copy(io.Discard, l.body)
	}
}
