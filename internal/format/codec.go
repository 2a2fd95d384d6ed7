package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxWindow bounds what a zstd stream may ask for. It is the zstd tool's own default.
const maxWindow = 128 << 20

// Encoding returns the character encoding of that name; nil stands for UTF-8.
func Encoding(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	e, err := ianaindex.IANA.Encoding(name)
	if err != nil || e == nil {
		e, err = htmlindex.Get(name)
	}
	if err != nil || e == encoding.Replacement {
		return nil, fmt.Errorf("unknown encoding %q; use a name such as UTF-8, UTF-16LE, windows-1252 or GBK", name)
	}
	if e == unicode.UTF8 {
		return nil, nil
	}
	return e, nil
}

// LacksReplacement reports whether e cannot hold U+FFFD, so that one in decoded text stands for bad bytes.
func LacksReplacement(e encoding.Encoding) bool {
	if e == nil {
		return false
	}
	_, err := e.NewEncoder().String("\ufffd")
	return err != nil
}

// Plain returns the Unpacked content of r as UTF-8 without a byte-order mark. The
// text is in e or, if that is nil, in UTF-8 unless a mark says UTF-16. It reads
// nothing before its own first Read.
func Plain(r io.Reader, e encoding.Encoding) io.Reader {
	if e == nil {
		return Unicode(Unpacked(r))
	}
	// A mark is no part of the first name, even a stray one that e reads as three letters.
	stray, _ := e.NewDecoder().String(utf8Mark)
	return &prefixTrimmer{text: bufio.NewReader(e.NewDecoder().Reader(Unpacked(r))), prefixes: []string{"\ufeff", stray}}
}

// prefixTrimmer drops the first of the prefixes that its text starts with.
type prefixTrimmer struct {
	text     *bufio.Reader
	prefixes []string
}

func (t *prefixTrimmer) Read(b []byte) (int, error) {
	for _, prefix := range t.prefixes {
		if starts(t.text, prefix) {
			_, _ = t.text.Discard(len(prefix)) // it is buffered
			break
		}
	}
	t.prefixes = nil
	return t.text.Read(b)
}

// Unpacked returns the content of r, and knows gzip and zstd by their first bytes.
func Unpacked(r io.Reader) io.Reader { return &unpacker{raw: r} }

// IsPacked reports whether Unpacked would decompress a file that starts with head.
func IsPacked(head []byte) bool {
	raw := bufio.NewReader(bytes.NewReader(head))
	r, _ := decompress(raw) // so short a start is cut short
	return len(head) > 0 && r != raw
}

// Unicode is Plain for text that is not compressed, and whose encoding nothing names.
func Unicode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

const utf8Mark = "\xef\xbb\xbf"

// Verbatim reports whether Plain gives the bytes of a file that starts with
// head as they are, after skipping some.
func Verbatim(head []byte, e encoding.Encoding) (skipped int64, ok bool) {
	if e != nil {
		return 0, false
	}
	if bytes.HasPrefix(head, []byte(utf8Mark)) {
		return int64(len(utf8Mark)), true
	}
	plain, err := io.ReadAll(Plain(bytes.NewReader(head), nil))
	return 0, err == nil && len(head) > 0 && bytes.Equal(plain, head)
}

type unpacker struct {
	raw     io.Reader
	content *bufio.Reader
}

func (u *unpacker) Read(b []byte) (n int, err error) {
	if u.content == nil {
		// The buffer is large because a decoder reads only 4 KiB at a time.
		var r *bufio.Reader
		if r, err = decompress(bufio.NewReaderSize(u.raw, readBytes)); err == nil {
			u.content = r
		}
	}
	if err == nil {
		n, err = u.content.Read(b)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the compressed data ends early; the file is cut short")
	} else if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		err = fmt.Errorf("the zstd data needs a window of more than %d MiB; unpack it first", maxWindow>>20)
	}
	return n, err
}

// starts reports whether r begins with prefix. It looks no further than it
// must, since a pipe's first line may be short.
func starts(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if head, _ := r.Peek(n); string(head) != prefix[:n] {
			return false
		}
	}
	return true
}

func decompress(r *bufio.Reader) (*bufio.Reader, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	switch {
	case starts(r, "\x1f\x8b"):
		z, err := gzip.NewReader(r)
		return bufio.NewReader(z), err
	case starts(r, "\x28\xb5\x2f\xfd"), starts(r, "\x50\x2a\x4d\x18"):
		// With a concurrency of 1 it starts no goroutine, and needs no Close.
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderMaxMemory(maxWindow))
		return bufio.NewReader(z), err
	}
	return r, nil
}

// Pack returns a writer that puts UTF-8 into w in the encoding e, compressed
// with "gzip", "zstd" or "none". Its Close does not close w.
func Pack(w io.Writer, e encoding.Encoding, codec string) (io.WriteCloser, error) {
	p := &packer{Writer: w}
	switch codec {
	case "gzip":
		p.push(gzip.NewWriter(w))
	case "zstd":
		z, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
		p.push(z)
	}
	if e != nil {
		p.push(transform.NewWriter(p.Writer, e.NewEncoder()))
	}
	return p, nil
}

type packer struct {
	io.Writer
	layers []io.Closer // the outermost first
}

func (p *packer) push(w io.WriteCloser) { p.Writer, p.layers = w, append([]io.Closer{w}, p.layers...) }

func (p *packer) Write(b []byte) (int, error) {
	n, err := p.Writer.Write(b)
	var unmapped interface{ Replacement() byte }
	if errors.As(err, &unmapped) {
		err = errors.New("a row has a character that the encoding lacks; write UTF-8")
	}
	return n, err
}

func (p *packer) Close() error {
	for _, layer := range p.layers {
		if err := layer.Close(); err != nil {
			return err
		}
	}
	return nil
}
