package server

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/millrace-project/millrace/internal/server/worker"
)

const (
	// holdBytes of the output are held back, so that a failure within them gets a status and a message.
	holdBytes = 1 << 20
	// holdTime is how long they are held from a client that is still sending, and may be waiting for them.
	holdTime = time.Second
	// maxNoteBytes keeps notes within what proxies and clients take as headers or trailers.
	maxNoteBytes = 3 << 10
	maxLogLines  = 50
)

// stream is an answer of rows, which may yet fail.
type stream struct {
	c *call
	// content has the headers that describe the rows.
	content http.Header
	// maxHeld is set for an HTTP/1.0 client, which could not tell a stream that broke off, and so gets all or nothing.
	maxHeld Size

	mu    sync.Mutex
	held  *spool
	size  Size
	timer *time.Timer
	ended bool
	// notes go in the header if they come before it is sent, and else in the trailer.
	notes     http.Header
	noteBytes int
}

// run has a worker run a task, and answers with its output. With input, it is given the request's body.
func (s *Server) run(ctx context.Context, c *call, task *worker.Task, content http.Header, input bool) error {
	out := &stream{c: c, content: content, held: newSpool(), notes: http.Header{}}
	defer out.held.Close()
	if !c.r.ProtoAtLeast(1, 1) {
		out.maxHeld = s.Limits.BodyBytes
	}
	streams := worker.Streams{Output: out, Note: out.note}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if input {
		streams.Input = c.readAhead(fail)
	}
	abandoned := make(chan struct{})
	spare := context.AfterFunc(ctx, func() { c.abandon(); close(abandoned) })
	task.Disk = 2 * int64(s.Limits.BodyBytes)
	summary, err := s.workers.Run(ctx, task, streams)
	if !spare() {
		<-abandoned
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.ended = true; err != nil {
		return err
	}
	if summary != nil {
		s.metrics.rows.Add(float64(summary.RowsRead))
		for name, n := range map[string]int64{"Read": summary.RowsRead, "Written": summary.RowsWritten, "Failed": summary.RowsFailed} {
			out.notes.Set("Millrace-Rows-"+name, strconv.FormatInt(n, 10))
		}
	}
	if c.status == 0 {
		content.Set("Content-Length", strconv.FormatInt(int64(out.size), 10))
		return out.release()
	}
	for name, values := range out.notes {
		c.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

// readAhead takes in the body as fast as it comes. Many clients listen only when
// they have sent it all, so reading at the pace of the output would deadlock.
func (c *call) readAhead(fail func(error)) *spool {
	body, done := newSpool(), make(chan struct{})
	go func() {
		defer close(done)
		if _, err := io.Copy(body, c); err == nil {
			body.finish()
		} else if !errors.Is(err, io.ErrClosedPipe) {
			fail(err)
		}
	}()
	c.onEnd(func() {
		_ = body.Close()
		// Its next read ends it. Cutting that short would also keep the rest from being drained.
		select {
		case <-done:
		case <-time.After(holdTime):
			c.stopReading()
			<-done
		}
	})
	return body
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.c.status != 0 {
		return s.c.Write(p)
	}
	n, err := s.held.Write(p)
	switch s.size += Size(n); {
	case err != nil:
	case s.maxHeld > 0 && s.size > s.maxHeld:
		err = failure(http.StatusRequestEntityTooLarge, "the answer is over the limit of %s for HTTP/1.0; use HTTP/1.1", s.maxHeld)
	case s.maxHeld > 0:
	case s.size > holdBytes:
		err = s.release()
	case s.timer == nil:
		s.timer = time.AfterFunc(holdTime, s.releaseToSender)
	}
	return n, err
}

func (s *stream) releaseToSender() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended && s.c.status == 0 && !s.c.received() {
		_ = s.release() // the next write fails too
	}
}

// release sends the header, and what was held back.
func (s *stream) release() error {
	maps.Copy(s.c.Header(), s.content)
	maps.Copy(s.c.Header(), s.notes)
	if clear(s.notes); !s.ended {
		s.c.Header().Set(requestHeader, rand.Text())
	}
	s.c.WriteHeader(http.StatusOK)
	s.held.finish()
	_, err := io.Copy(s.c, s.held)
	return err
}

func (s *stream) note(n worker.Note) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.Kind == worker.Log {
		s.c.log = append(s.c.log[max(len(s.c.log)+1-maxLogLines, 0):], n.Text)
		return
	}
	name, text := "Millrace-"+string(n.Kind), headerText(n.Text)
	if s.noteBytes += len(name) + len(text) + len(": \r\n"); s.noteBytes <= maxNoteBytes {
		s.notes.Add(name, text)
	}
}

// headerText spells out all but printable ASCII.
func headerText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r >= ' ' && r <= '~' {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// contentOf returns the headers for output in a format, with a codec that may be "".
func contentOf(format, codec string) http.Header {
	format, codec = strings.ToLower(format), strings.ToLower(codec)
	kind := "application/x-ndjson"
	switch {
	case format == "parquet":
		kind = "application/vnd.apache.parquet"
	case codec == "gzip", codec == "zstd":
		kind = "application/" + codec
	case format == "csv":
		kind = "text/csv"
	case format == "tsv":
		kind = "text/tab-separated-values"
	case format == "table", format == "text":
		kind = "text/plain; charset=utf-8"
	}
	return http.Header{"Content-Type": {kind}}
}
