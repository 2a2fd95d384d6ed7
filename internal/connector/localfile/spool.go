package localfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/config"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

const (
	// spoolMemory is how many bytes a spool gathers before it writes them out.
	spoolMemory = 16 << 20
	// largeSegment is the size from which gathering gains nothing.
	largeSegment = 64 << 10
	segmentHead  = 20
	noSegment    = -1
)

var errDamagedSpool = errors.New("the rows that wait for their file are damaged; refill the output with `run --rebuild`")

// spool holds the rows of any number of unfinished files in one file, so that they need one
// descriptor and, at a commit, one sync. It is a series of segments, in little-endian order:
//
//	offset of the subfolder's previous segment, or -1 | 8 bytes
//	length of the payload                             | 8 bytes
//	length of the subfolder's name                    | 4 bytes
//	the name, then the payload
//
// A payload is text as the file will have it. For a format that encodes as it writes, it is rows,
// each a kind and then as rowcodec has it. An empty payload says that the subfolder's file was ended.
type spool struct {
	file    *os.File
	discard func() error
	out     *bufio.Writer
	size    int64
	// name is that of the file in the journal, if it is there. recorded is set once a commit refers to it.
	name     string
	recorded bool
	born     time.Time

	chains map[string]*chain
	// gathering names the chains that have bytes in memory, and gathered counts those.
	gathering []string
	gathered  int
}

// chain is the rows of one subfolder: segments, then bytes in memory.
type chain struct {
	last int64
	rest []byte
}

func newSpool(file *os.File, name string, discard func() error) *spool {
	return &spool{file: file, name: name, discard: discard, out: bufio.NewWriterSize(file, largeSegment),
		born: time.Now(), chains: map[string]*chain{}}
}

func (s *spool) add(subfolder string, e encoded) error {
	if e.text == nil {
		e.text = buffers.Get().(*[]byte)
		*e.text = (*e.text)[:0]
		for i := range e.batch.Len {
			*e.text = rowcodec.Encode(append(*e.text, byte(e.batch.Kind(i))), e.batch, i)
		}
	}
	defer buffers.Put(e.text)
	c := s.chains[subfolder]
	if c == nil {
		c = &chain{last: noSegment}
		s.chains[subfolder] = c
	}
	if c.rest == nil && len(*e.text) >= largeSegment {
		return s.writeSegment(subfolder, c, *e.text)
	}
	if c.rest == nil {
		s.gathering = append(s.gathering, subfolder)
	}
	c.rest = append(c.rest, *e.text...)
	s.gathered += len(*e.text)
	if s.gathered < spoolMemory {
		return nil
	}
	return s.spill()
}

func (s *spool) writeSegment(subfolder string, c *chain, payload []byte) error {
	head := binary.LittleEndian.AppendUint64(nil, uint64(c.last))
	head = binary.LittleEndian.AppendUint64(head, uint64(len(payload)))
	head = binary.LittleEndian.AppendUint32(head, uint32(len(subfolder)))
	head = append(head, subfolder...)
	_, _ = s.out.Write(head) // the next call returns its error too
	_, err := s.out.Write(payload)
	c.last = s.size
	s.size += int64(len(head) + len(payload))
	return err
}

// spill writes out all that was gathered.
func (s *spool) spill() error {
	for _, subfolder := range s.gathering {
		c := s.chains[subfolder]
		if c == nil || len(c.rest) == 0 {
			continue
		}
		if err := s.writeSegment(subfolder, c, c.rest); err != nil {
			return err
		}
		c.rest = nil
	}
	s.gathering, s.gathered = nil, 0
	return s.out.Flush()
}

// segment says where the parts of one are.
type segment struct{ previous, name, payload, end int64 }

func (s *spool) readSegment(at int64) (segment, error) {
	var head [segmentHead]byte
	if _, err := s.file.ReadAt(head[:], at); errors.Is(err, io.EOF) {
		return segment{}, errDamagedSpool
	} else if err != nil {
		return segment{}, err
	}
	g := segment{previous: int64(binary.LittleEndian.Uint64(head[:])), name: at + segmentHead}
	g.payload = g.name + int64(binary.LittleEndian.Uint32(head[16:]))
	g.end = g.payload + int64(binary.LittleEndian.Uint64(head[8:]))
	if g.previous < noSegment || g.previous >= at || g.end < g.payload || g.end > s.size {
		return g, errDamagedSpool
	}
	return g, nil
}

// take passes on the payloads of a subfolder in order, and forgets them.
func (s *spool) take(subfolder string, use func(payload []byte) error) error {
	c := s.chains[subfolder]
	delete(s.chains, subfolder)
	if c.last == noSegment {
		return use(c.rest)
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	var segments []segment
	for at := c.last; at != noSegment; {
		g, err := s.readSegment(at)
		if err != nil {
			return err
		}
		segments, at = append(segments, g), g.previous
	}
	var payload []byte
	for _, g := range slices.Backward(segments) {
		size := int(g.end - g.payload)
		payload = slices.Grow(payload[:0], size)[:size]
		if _, err := s.file.ReadAt(payload, g.payload); err != nil {
			return err
		}
		if err := use(payload); err != nil {
			return err
		}
	}
	return cmp.Or(use(c.rest), s.writeSegment(subfolder, &chain{last: noSegment}, nil))
}

// close keeps a file that a commit refers to. The journal removes that.
func (s *spool) close() error {
	if s.recorded {
		return s.file.Close()
	}
	return s.discard()
}

// writePayload writes a payload of a spool.
func (st *style) writePayload(w *writer, payload []byte) (err error) {
	if w.rows == nil {
		_, err = w.packed.Write(payload)
		return err
	}
	table := st.stream.Table
	if st.format == parquetFormat {
		table = st.parquetTable()
	}
	b := changelog.NewBatch(table, 0)
	for len(payload) > 0 {
		if payload, err = rowcodec.Decode(b, abi.RowKind(payload[0]), payload[1:]); err != nil {
			return errDamagedSpool
		}
	}
	return w.rows.Write(b)
}

// savedSpool is a spool in a journal's record. It has all that is needed to write
// its files, since the job's columns and options may have changed by then.
type savedSpool struct {
	Name   string     `json:"name"`
	Size   int64      `json:"size"`
	Folder storedPath `json:"folder"`
	// Stem and Count make the next file's name.
	Stem  string `json:"stem"`
	Count int    `json:"count"`

	Format   fileFormat `json:"format"`
	Codec    string     `json:"codec,omitempty"`
	Encoding string     `json:"encoding,omitempty"`
	Header   []byte     `json:"header,omitempty"`
	Table    string     `json:"table"`
	Mode     abi.Mode   `json:"mode"`
}

// saveSpool puts a folder's spool on the disk, and in the coming commit.
func (t *folder) saveSpool() error {
	s, st, j := t.spool, t.style, t.sink.journal
	if err := cmp.Or(s.spill(), s.file.Sync()); err != nil {
		return fmt.Errorf("cannot write to %s: %w", t.path, cause(err))
	}
	table, err := config.EncodeTable(st.stream.Table)
	if err != nil {
		return err
	}
	s.recorded = true
	j.next.Spools = append(j.next.Spools, savedSpool{Name: s.name, Size: s.size, Folder: j.store(t.path), Stem: t.stem, Count: t.count,
		Format: st.format, Codec: st.codec, Encoding: t.setup.Options.String("encoding"), Header: st.header, Table: table, Mode: st.stream.Mode})
	return nil
}

// finishSaved stages the files whose rows an earlier commit left in a spool.
func (k *sink) finishSaved(saved savedSpool) (err error) {
	st := &style{format: saved.Format, codec: saved.Codec, header: saved.Header, stream: changelog.Stream{Mode: saved.Mode}}
	if st.stream.Table, err = config.DecodeTable(saved.Table); err != nil {
		return err
	}
	if st.encoding, err = format.Encoding(saved.Encoding); err != nil {
		return err
	}
	file, err := os.Open(k.journal.file(saved.Name))
	if err != nil {
		return fmt.Errorf("%w: %w", err, errDamagedSpool)
	}
	defer file.Close()
	s := &spool{file: file, size: saved.Size, out: bufio.NewWriter(io.Discard), recorded: true, chains: map[string]*chain{}}
	t := &folder{styled: styled{k.setup, st}, sink: k, path: k.journal.resolve(saved.Folder), stem: saved.Stem, count: saved.Count,
		parts: map[string]*part{}, spool: s}
	for at := int64(0); at < s.size; {
		g, err := s.readSegment(at)
		if err != nil {
			return err
		}
		name := make([]byte, g.payload-g.name)
		if _, err := file.ReadAt(name, g.name); err != nil {
			return err
		}
		if g.end == g.payload {
			delete(s.chains, string(name))
			delete(t.parts, string(name))
		} else {
			s.chains[string(name)], t.parts[string(name)] = &chain{last: at}, &part{}
		}
		at = g.end
	}
	return t.finishAll()
}
