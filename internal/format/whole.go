package format

import (
	"bufio"
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// WholeLines returns the length of the text before a torn last record, in which
// each ends with newline. With quoted, one inside double quotes does not count.
func WholeLines(r io.ReaderAt, size int64, newline string, quoted bool) (int64, error) {
	buf, open := make([]byte, readBytes+len(newline)), false
	for at := int64(0); quoted && at < size; at += readBytes {
		piece := buf[:min(readBytes, size-at)]
		if _, err := r.ReadAt(piece, at); err != nil {
			return 0, err
		}
		open = open != (bytes.Count(piece, []byte(`"`))%2 == 1)
	}
	for end := size; end > 0; end -= readBytes {
		start := max(end-readBytes-int64(len(newline)), 0)
		piece := buf[:end-start]
		if _, err := r.ReadAt(piece, start); err != nil {
			return 0, err
		}
		for i := len(piece); i > max(len(piece)-readBytes, 0); i-- {
			if !open && bytes.HasSuffix(piece[:i], []byte(newline)) {
				return start + int64(i), nil
			}
			open = open != (quoted && piece[i-1] == '"')
		}
	}
	return 0, nil
}

// WholeFrames returns the length of the gzip members or zstd frames that come before a torn one.
func WholeFrames(r io.ReaderAt, size int64, codec string) int64 {
	if codec == "gzip" {
		return wholeMembers(io.NewSectionReader(r, 0, size))
	}
	var whole int64
	for head := make([]byte, zstd.HeaderMaxSize); ; {
		var h zstd.Header
		if n, _ := r.ReadAt(head, whole); h.Decode(head[:n]) != nil {
			return whole
		}
		at := whole + int64(h.HeaderSize) + int64(h.SkippableSize)
		for last := h.Skippable; !last; {
			if _, err := r.ReadAt(head[:3], at); err != nil {
				return whole
			}
			block := int64(head[0]) | int64(head[1])<<8 | int64(head[2])<<16
			length := block >> 3
			if block>>1&3 == 1 { // one byte, repeated
				length = 1
			}
			last, at = block&1 == 1, at+3+length
		}
		if h.HasCheckSum {
			at += 4
		}
		if at > size {
			return whole
		}
		whole = at
	}
}

func wholeMembers(r *io.SectionReader) (whole int64) {
	buffered, z := bufio.NewReader(r), new(gzip.Reader)
	for z.Reset(buffered) == nil {
		z.Multistream(false)
		if _, err := io.Copy(io.Discard, z); err != nil {
			break
		}
		read, _ := r.Seek(0, io.SeekCurrent) // it cannot fail
		whole = read - int64(buffered.Buffered())
	}
	return whole
}
