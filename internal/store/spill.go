package store

import (
	"os"
	"path/filepath"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// spillBytes is how much a spill holds in memory.
const spillBytes = 16 << 20

// spill sorts a table's rows by partition, in a file when they are many.
type spill struct {
	table   *Table
	folder  string
	buckets map[int64]*bucket
	held    int
	file    *os.File
	size    int64
}

// bucket is a partition's rows: those in the file, then those in memory.
type bucket struct {
	rows    int64
	written []segment
	held    []run
}

type segment struct {
	at         int64
	size, rows int
}

func (s *spill) add(b *changelog.Batch) error {
	partitionOf := s.table.partitioner()
	for i := range b.Len {
		partition := partitionOf(b.Columns, i)
		k := s.buckets[partition]
		if k == nil {
			k = &bucket{}
			s.buckets[partition] = k
		}
		if len(k.held) == 0 || len(k.held[len(k.held)-1].data) >= blockBytes {
			k.held = append(k.held, run{version: s.table.Version()})
		}
		r := &k.held[len(k.held)-1]
		before := len(r.data)
		r.data, r.rows, k.rows = rowcodec.Encode(r.data, b, i), r.rows+1, k.rows+1
		s.held += len(r.data) - before
	}
	if s.held < spillBytes {
		return nil
	}
	return s.flush()
}

func (s *spill) flush() (err error) {
	if s.file == nil {
		if s.file, err = create(filepath.Join(s.folder, ".spill.tmp")); err != nil {
			return err
		}
	}
	for _, k := range s.buckets {
		for _, r := range k.held {
			if _, err := s.file.Write(r.data); err != nil {
				return err
			}
			k.written = append(k.written, segment{s.size, len(r.data), r.rows})
			s.size += int64(len(r.data))
		}
		k.held = nil
	}
	s.held = 0
	return nil
}

// each hands over a bucket's rows in the order that they came.
func (s *spill) each(k *bucket, emit func(Piece) error) error {
	give := func(r run) error {
		return emit(func() (*changelog.Batch, error) { return s.table.decode(r) })
	}
	for _, seg := range k.written {
		data := make([]byte, seg.size)
		if _, err := s.file.ReadAt(data, seg.at); err != nil {
			return err
		}
		if err := give(run{s.table.Version(), seg.rows, data}); err != nil {
			return err
		}
	}
	for _, r := range k.held {
		if err := give(r); err != nil {
			return err
		}
	}
	return nil
}

// close leaves the file for the next sweep.
func (s *spill) close() {
	if s.file != nil {
		s.file.Close()
	}
}

func create(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	return os.Create(path)
}
