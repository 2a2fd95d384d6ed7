package format

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
)

const (
	readBytes    = 64 << 10
	maxHeadBytes = 4 << 20
	// linger is how long a live input may keep what it has, in the hope of more.
	linger = 50 * time.Millisecond
)

// Input is a stream of bytes that can be looked at before it is consumed.
type Input struct {
	// Line, from 1, and Offset are where the next byte lies. A caller that
	// resumes in the middle of a file sets them first.
	Line, Offset int64
	// Decoded is set if the text comes from an encoding that LacksReplacement.
	Decoded bool

	r     io.Reader
	store []byte
	data  []byte // the part of store that is not yet consumed
	err   error  // what ended the stream

	pieces chan piece // nil unless the input is live
	stop   chan struct{}
}

type piece struct {
	data []byte
	err  error
}

// NewInput reads from r. A live input is one that may stall, such as a pipe:
// waiting for it can be cancelled, and what has arrived is handed on soon.
func NewInput(r io.Reader, live bool) *Input {
	in := &Input{r: r, Line: 1}
	if live {
		in.pieces, in.stop = make(chan piece, 16), make(chan struct{})
		go in.pump()
	}
	return in
}

func (in *Input) pump() {
	buf := make([]byte, readBytes)
	for {
		n, err := in.r.Read(buf)
		select {
		case in.pieces <- piece{bytes.Clone(buf[:n]), err}:
		case <-in.stop:
			return
		}
		if err != nil {
			return
		}
	}
}

// Close stops reading ahead. It does not close the reader.
func (in *Input) Close() {
	if in.stop != nil {
		close(in.stop)
	}
}

// fill buffers want bytes, or as many as there are. A live input may give fewer
// once it has more than stale bytes, which are those the caller could not use.
func (in *Input) fill(ctx context.Context, want, stale int) error {
	var patience <-chan time.Time
	for len(in.data) < want && in.err == nil {
		if in.pieces == nil {
			in.reserve(readBytes)
			var n int
			n, in.err = in.r.Read(in.data[len(in.data):min(cap(in.data), want+readBytes)])
			in.data = in.data[:len(in.data)+n]
			continue
		}
		if patience == nil && len(in.data) > stale {
			patience = time.After(linger)
		}
		select {
		case p := <-in.pieces:
			in.reserve(len(p.data))
			in.data, in.err = append(in.data, p.data...), p.err
		case <-patience:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if in.err != nil && !errors.Is(in.err, io.EOF) {
		return in.err
	}
	return context.Cause(ctx)
}

// reserve makes room for n more bytes after data.
func (in *Input) reserve(n int) {
	if cap(in.data)-len(in.data) >= n {
		return
	}
	if len(in.store) < 2*len(in.data)+n {
		in.store = make([]byte, 3*len(in.data)+n)
	}
	in.data = in.store[:copy(in.store, in.data)]
}

// Head returns the next bytes without consuming them: 64 KiB if they come soon,
// and at least a whole line that is not blank, unless that is over 4 MiB. It
// also reports whether the input ends there. They are valid until the next call.
func (in *Input) Head(ctx context.Context) (head []byte, final bool, err error) {
	for want, stale := readBytes, 0; ; stale = len(head) {
		if err := in.fill(ctx, want, stale); err != nil {
			return nil, false, err
		}
		head = in.data[:min(len(in.data), want)]
		final = in.err != nil && len(head) == len(in.data)
		// A last CR may be half of a CRLF.
		line := bytes.TrimSuffix(bytes.TrimLeft(head, " \t\r\n"), []byte("\r"))
		if final || len(head) >= maxHeadBytes || bytes.ContainsAny(line, "\r\n") {
			return head, final, nil
		}
		if len(head) == want {
			want *= 2
		}
	}
}

// Discard consumes n bytes that Head returned, which hold that many line ends.
func (in *Input) Discard(n, lines int) {
	in.data, in.Offset, in.Line = in.data[n:], in.Offset+int64(n), in.Line+int64(lines)
}

// CopyTo writes the rest of the input to w.
func (in *Input) CopyTo(ctx context.Context, w io.Writer) error {
	for {
		if err := in.fill(ctx, readBytes, 0); err != nil || len(in.data) == 0 {
			return err
		}
		if _, err := w.Write(in.data); err != nil {
			return err
		}
		in.Discard(len(in.data), 0)
	}
}

// Live reports whether the input may stall.
func (in *Input) Live() bool { return in.pieces != nil }
