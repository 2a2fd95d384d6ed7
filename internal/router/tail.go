package router

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// maxTailBytes is how much of a tail is held in memory. It is a variable for tests.
var maxTailBytes int64 = 32 << 20

// tail buffers the left rows that the window did not match: in memory up to a limit, and then on disk.
type tail struct {
	join    *join
	batches []*changelog.Batch
	// file has further batches, each as its size and then its encoded rows.
	file          *os.File
	rows, spilled int64
}

func (t *tail) add(b *changelog.Batch) (err error) {
	t.rows += int64(b.Len)
	if size := int64(b.Size(0, b.Len)); t.file == nil && t.join.tailBytes+size <= maxTailBytes {
		t.batches, t.join.tailBytes = append(t.batches, b), t.join.tailBytes+size
		return nil
	}
	if t.file == nil {
		if t.file, err = os.CreateTemp("", "millrace-tail-"); err != nil {
			return err
		}
		_ = os.Remove(t.file.Name()) // so that a crash leaves nothing, where an open file can be removed
	}
	data := make([]byte, 8)
	for i := range b.Len {
		data = rowcodec.Encode(data, b, i)
	}
	binary.LittleEndian.PutUint64(data, uint64(len(data)-8))
	t.spilled += int64(len(data))
	_, err = t.file.Write(data)
	return err
}

// each visits all the rows, about so many at a time.
func (t *tail) each(rows int, visit func([]*changelog.Batch) error) error {
	slice, size := t.batches, 0
	t.batches, t.join.tailBytes = nil, 0
	for _, b := range slice {
		size += b.Len
	}
	table := &catalog.Table{}
	for _, columnType := range t.join.build.Types {
		table.Columns = append(table.Columns, catalog.Column{Type: columnType})
	}
	for r := bufio.NewReader(io.NewSectionReader(t.file, 0, t.spilled)); t.file != nil; {
		b, err := readBatch(r, table)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if size >= rows {
			if err := visit(slice); err != nil {
				return err
			}
			slice, size = nil, 0
		}
		slice, size = append(slice, b), size+b.Len
	}
	if size == 0 {
		return nil
	}
	return visit(slice)
}

func readBatch(r io.Reader, table *catalog.Table) (b *changelog.Batch, err error) {
	var size uint64
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(r, data)
	for b = changelog.NewBatch(table, 0); err == nil && len(data) > 0; {
		data, err = rowcodec.Decode(b, abi.Insert, data)
	}
	return b, err
}

func (t *tail) close() {
	if t.file != nil {
		_ = t.file.Close() // nothing in it is needed any more
		_ = os.Remove(t.file.Name())
	}
}
