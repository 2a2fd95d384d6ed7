package format

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// MaxRecordBytes is the longest record.
	MaxRecordBytes = 64 << 20
	blockBytes     = 1 << 20
	// EndMark is what `copy` on Windows ends a file with.
	EndMark = "\x1a"
)

// Frame is the stretch at the start of some text that a Framer recognised.
type Frame struct {
	// Size is the length of the record there, or -1 if it is only filler.
	Size int
	// Advance is the length of the stretch, or 0 if more text is needed to tell.
	Advance int
	// Lines is how many line ends it holds.
	Lines int
}

// Framer finds where records end.
type Framer interface {
	// Frame is given text that starts where its last frame ended. If final, no
	// more follows, and it advances; its last call, with no text, may find fault.
	Frame(data []byte, final bool) (Frame, error)
}

// Lines frames one record a line, and passes over blank lines.
type Lines struct{}

// Frame implements Framer.
func (Lines) Frame(data []byte, final bool) (Frame, error) {
	end := bytes.IndexByte(data, '\n')
	f := Frame{end, end + 1, 1}
	if end < 0 {
		if !final {
			return Frame{}, nil
		}
		f = Frame{len(data), len(data), 0}
	}
	for f.Size > 0 && (data[f.Size-1] == '\r' || data[f.Size-1] == ' ' || data[f.Size-1] == '\t') {
		f.Size--
	}
	if f.Size == 0 || end < 0 && string(data) == EndMark {
		f.Size = -1
	}
	return f, nil
}

// Record says where a record lies in its block, and on which line it starts.
type Record struct {
	Start, End int32
	Line       int64
}

// Block is consecutive whole records.
type Block struct {
	Data    []byte
	Records []Record
	// NextLine and NextOffset are where the input goes on after the block.
	NextLine, NextOffset int64
	decoded              bool // see Input.Decoded
}

var blocks = sync.Pool{New: func() any { return new(Block) }}

// Release gives the block's memory back. It must not be used afterwards.
func (b *Block) Release() {
	if cap(b.Data) <= 2*blockBytes {
		b.Data, b.Records = b.Data[:0], b.Records[:0]
		blocks.Put(b)
	}
}

// Cut moves the first n records, which are not all, to a block of their own.
func (b *Block) Cut(n int) *Block {
	start, next := b.Records[0].Start, b.Records[n]
	head := &Block{Data: bytes.Clone(b.Data[start:next.Start]), Records: slices.Clone(b.Records[:n]),
		decoded: b.decoded, NextLine: next.Line, NextOffset: b.NextOffset - int64(len(b.Data)) + int64(next.Start)}
	for i := range head.Records {
		head.Records[i].Start -= start
		head.Records[i].End -= start
	}
	b.Records = b.Records[n:]
	return head
}

// Skip drops the records that lie before an offset of the input. It reports
// whether one spans the offset: that one stays.
func (b *Block) Skip(offset int64) (spans bool) {
	at := offset - (b.NextOffset - int64(len(b.Data)))
	b.Records = slices.DeleteFunc(b.Records, func(r Record) bool { return int64(r.Start) < at && int64(r.End) <= at })
	return len(b.Records) > 0 && int64(b.Records[0].Start) < at
}

// Checker returns a test that a record's bytes were text, which is free if the whole block passes.
func (b *Block) Checker() func(record []byte) error {
	if checkText(b.Data, b.decoded) == nil {
		return func([]byte) error { return nil }
	}
	return func(record []byte) error { return checkText(record, b.decoded) }
}

func checkText(text []byte, decoded bool) error {
	switch {
	case utf8.Valid(text):
		return nil
	case decoded:
		return errUndecoded
	}
	return ErrEncoding
}

// markUndecoded turns each U+FFFD into bytes that are not UTF-8, so that every format rejects its record.
func markUndecoded(text []byte) {
	for {
		i := bytes.Index(text, []byte("\ufffd"))
		if i < 0 {
			return
		}
		text = text[i+copy(text[i:], "\xff\xff\xff"):]
	}
}

// CheckText is the test of Block.Checker for text that Head returned.
func (in *Input) CheckText(text string) error {
	if in.Decoded && strings.Contains(text, "\ufffd") {
		return errUndecoded
	}
	return checkText([]byte(text), in.Decoded)
}

// Next consumes and returns a block of 1 to limit records, which is within
// 1 MiB unless one record is longer. After the last it returns io.EOF. If ctx
// ends first nothing is lost, and Next may be called again.
func (in *Input) Next(ctx context.Context, framer Framer, limit int) (*Block, error) {
	b := blocks.Get().(*Block)
	b.decoded = in.Decoded
	for window, stale := blockBytes, 0; ; {
		if err := in.fill(ctx, window, stale); err != nil {
			return nil, err
		}
		data := in.data[:min(len(in.data), window)]
		final := in.err != nil && len(data) == len(in.data)
		n, err := in.cut(b, framer, data, final, limit)
		if n == 0 && err == nil && len(data) > MaxRecordBytes {
			// A quote that never closes spoils its own line, and not all that follows.
			line := in.Line
			if n, err = in.cut(b, framer, data, true, 1); n == len(data) {
				in.Line, err = line, fmt.Errorf("the record is longer than the limit of %d MiB; check the file's format and line ends", MaxRecordBytes>>20)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", in.Line, err)
		}
		in.Discard(n, 0)
		switch {
		case len(b.Records) > 0:
			b.Data, b.NextLine, b.NextOffset = append(b.Data, data[:n]...), in.Line, in.Offset
			if in.Decoded {
				markUndecoded(b.Data)
			}
			return b, nil
		case n > 0:
			stale = 0
		case final:
			return nil, io.EOF
		default:
			if stale = len(data); stale == window {
				window = min(2*window, MaxRecordBytes+2)
			}
		}
	}
}

// cut adds the records at the start of data to b, and returns how far they reach.
func (in *Input) cut(b *Block, framer Framer, data []byte, final bool, limit int) (n int, err error) {
	for len(b.Records) < limit && n < blockBytes && (n == 0 || n < len(data)) {
		f, err := framer.Frame(data[n:], final)
		if err != nil || f.Advance == 0 {
			return n, err
		}
		if f.Size >= 0 {
			b.Records = append(b.Records, Record{int32(n), int32(n + f.Size), in.Line})
		}
		n += f.Advance
		in.Line += int64(f.Lines)
	}
	return n, nil
}
