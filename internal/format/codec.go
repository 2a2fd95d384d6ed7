package format

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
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

// Plain returns the content of r as UTF-8 without a byte-order mark. It knows
// gzip, zstd, UTF-16 and UTF-32 by their first bytes; other text is in e.
// It reads nothing before its own first Read.
func Plain(r io.Reader, e encoding.Encoding) io.Reader {
	return &plainReader{raw: r, encoding: e}
}

// Unicode is Plain for text that is not compressed, and whose encoding nothing names.
func Unicode(r io.Reader) io.Reader { return decode(bufio.NewReader(r), nil) }

// Misnamed returns a warning if text that was decoded from e, an encoding with
// one byte for a character, looks as if it was in another.
func Misnamed(decoded []byte, e encoding.Encoding) error {
	if _, single := e.(*charmap.Charmap); !single {
		return nil
	}
	decoded = decoded[:bytes.LastIndexAny(decoded, "\r\n")+1]
	switch raw, err := e.NewEncoder().Bytes(decoded); {
	case err == nil && len(raw) < len(decoded) && utf8.Valid(raw):
		return errors.New("it looks like UTF-8, so the encoding option may garble its letters; leave that out")
	case bytes.ContainsFunc(decoded, func(c rune) bool { return c >= 0x80 && c < 0xa0 }):
		return errors.New("the encoding reads some of its bytes as control characters; if they are the likes of € and curly quotes, set encoding: windows-1252")
	}
	return nil
}

// Verbatim reports whether Plain gives the bytes of a file that starts with
// head as they are, after skipping some.
func Verbatim(head []byte, e encoding.Encoding) (skipped int64, ok bool) {
	raw := bufio.NewReader(bytes.NewReader(head))
	if r, err := decompress(raw); err != nil || r != raw || decode(r, e) != io.Reader(raw) {
		return 0, false
	}
	if bytes.HasPrefix(head, []byte("\xef\xbb\xbf")) {
		return 3, true
	}
	return 0, true
}

type plainReader struct {
	raw, plain io.Reader
	encoding   encoding.Encoding
}

func (p *plainReader) Read(b []byte) (n int, err error) {
	if p.plain == nil {
		var r *bufio.Reader
		if r, err = decompress(bufio.NewReader(p.raw)); err == nil {
			p.plain = decode(r, p.encoding)
		}
	}
	if err == nil {
		n, err = p.plain.Read(b)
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

func decode(r *bufio.Reader, e encoding.Encoding) io.Reader {
	switch head, _ := r.Peek(2); {
	case e == nil && len(head) == 2 && head[0] != 0 && head[0] < 0x80 && head[1] == 0:
		e = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case e == nil && len(head) == 2 && head[0] == 0 && head[1] != 0:
		e = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case starts(r, "\xef\xbb\xbf"):
		_, _ = r.Discard(3) // they are buffered
		return r
	case starts(r, "\xff\xfe\x00\x00"), starts(r, "\x00\x00\xfe\xff"):
		e = utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM)
	case starts(r, "\xff\xfe"), starts(r, "\xfe\xff"):
		e = unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM)
	case e == nil:
		return r
	}
	return transform.NewReader(r, strictDecoder{e.NewDecoder()})
}

// strictDecoder turns the U+FFFD that a decoder puts for bad input into bytes
// that are not UTF-8, so that the record is rejected rather than changed.
type strictDecoder struct{ transform.Transformer }

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	for out, in := dst[:nDst], View(src[:nSrc]); ; {
		i := bytes.Index(out, []byte("\ufffd"))
		if i < 0 || strings.Contains(in, "\xfd\xff") || strings.Contains(in, "\xff\xfd") { // UTF-16 may really hold it
			return nDst, nSrc, err
		}
		out = out[i+copy(out[i:], "\xff\xff\xff"):]
	}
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
