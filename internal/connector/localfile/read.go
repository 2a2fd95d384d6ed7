package localfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/pipeline"
)

// blockRows bounds the rows of a block by the table's width: a short record still costs every column.
func blockRows(t *catalog.Table) int {
	cells := 1
	for _, c := range t.Columns {
		cells += format.Cells(c.Type)
	}
	return max(1<<20/cells, 1)
}

type decodeFunc = func() ([]changelog.Part, error)

// reading is one call of Read.
type reading struct {
	*source
	next func(pipeline.Chunk) error
	// refused is the error from next, which is not a file's fault.
	refused error
	// done and total count the bytes of the files.
	done, total int64
	// tracker follows the file at hand; it is nil if no position is kept.
	tracker *tracker
	// learnt is what the CDC reader knows once the last chunk is decoded, or nil.
	learnt *cdc.State
}

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	r := &reading{source: s, next: emit}
	for _, f := range s.files {
		r.total += f.size
	}
	for i, f := range s.files {
		err := r.file(ctx, i)
		if err = cmp.Or(r.refused, f.wrap(err)); err != nil {
			return err
		}
		f.close()
		r.done += f.size
	}
	return nil
}

// emit hands over a chunk, after which read bytes of its file are done with.
// Its position is m, which decode may still complete.
func (r *reading) emit(decode decodeFunc, read int64, m *mark) error {
	chunk := pipeline.Chunk{Decode: decode}
	if r.total > 0 {
		chunk.Progress = min(float64(r.done+read)/float64(r.total), 1)
	}
	if t, learnt := r.tracker, r.learnt; t != nil {
		chunk.Position = func() []byte { return r.progress.position(t.index, *m, learnt) }
	}
	r.refused = r.next(chunk)
	return r.refused
}

func noParts() ([]changelog.Part, error) { return nil, nil }

func (r *reading) file(ctx context.Context, index int) error {
	if r.progress != nil {
		return r.trackedFile(ctx, index)
	}
	f := r.files[index]
	if !f.once && f.format != "" {
		if err := r.open(ctx, f); err != nil {
			return err
		}
	}
	return r.rows(ctx, f)
}

func (r *reading) rows(ctx context.Context, f *file) error {
	switch {
	case f.format == "":
		return nil
	case f.parquet != nil:
		return r.parquet(ctx, f)
	}
	return r.text(ctx, f)
}

// trackedFile reads what is left of a file, in a job that keeps positions.
func (r *reading) trackedFile(ctx context.Context, index int) (err error) {
	e := r.progress.entries[index]
	if e.loaded() {
		r.noteLoaded(e)
	}
	if e.loaded() && !e.lacksSamples() || e.format == "" {
		// The position is saved all the same, since the file may have a new path.
		r.tracker = &tracker{index: index, mark: e.mark()}
		r.tracker.mark.Modified = e.modified()
		r.tracker.mark.Done = r.tracker.mark.Done || e.from == nil
		e.ended = &r.tracker.mark
		return r.emit(noParts, e.size, e.ended)
	}
	e.bounded = true
	err = r.open(ctx, e.file)
	if err = cmp.Or(e.checkUnmoved(), err); err != nil {
		return err
	}
	if r.tracker, err = r.track(ctx, index); err != nil {
		return err
	}
	// So that a commit inside the first block says which file that was in.
	if err := r.emit(noParts, 0, new(r.tracker.mark)); err != nil {
		return err
	}
	if err := r.rows(ctx, e.file); err != nil {
		return err
	}
	if err := r.tracker.finish(ctx); err != nil {
		return err
	}
	e.ended = &r.tracker.mark
	return r.emit(noParts, e.size, e.ended)
}

func (r *reading) noteLoaded(e *entry) {
	if e.rotatedFrom != "" || e.size == 0 {
		return
	}
	var as string
	if e.from.Path != e.key {
		as = " as " + e.from.Path
	}
	r.warnOnce(e.name, fmt.Errorf("%s was loaded before%s and has not changed, so it is skipped; "+
		"`millrace job reset %q` lets it load again",
		e.name, as, r.setup.Job))
}

// checkGrownLine is given a block whose first record was read in part, up to offset, as the file's last line.
// It can be read again if that part gave no row.
func (r *reading) checkGrownLine(f *file, block *format.Block, offset int64, decoder func(*format.Block) decodeFunc) error {
	if !f.format.delimited() || r.rereads() { // a part of a JSON value is never a record
		return nil
	}
	record := block.Records[0]
	part := bytes.Clone(block.Data[record.Start : offset-block.NextOffset+int64(len(block.Data))])
	if !bytes.ContainsAny(part, "\r\n") {
		parts, err := decoder(&format.Block{Data: part, Records: []format.Record{{End: int32(len(part)), Line: record.Line}}})()
		if err != nil || parts[0].Batch.Len == 0 {
			return err
		}
	}
	return fmt.Errorf("line %d was half written when it was loaded, so the target has a row that is cut short; delete that row, "+
		"and to load the whole line and go on, %s", record.Line, rereadHint)
}

// decoder returns what decodes a file's blocks, and how many records one should have.
func (r *reading) decoder(f *file) (_ func(*format.Block) decodeFunc, limit int, err error) {
	limit = max(r.setup.BatchRows, sampleRecords)
	if r.changes != nil {
		return func(block *format.Block) (decode decodeFunc) {
			decode, r.learnt = r.changeDecoder(f, block)
			return decode
		}, min(limit, blockRows(r.Streams()[0].Table)), nil
	}
	l, err := r.newLayout(f)
	if err != nil {
		return nil, 0, err
	}
	decode, err := f.reader.Decoder(l.stored, r.shape)
	return func(block *format.Block) decodeFunc {
		return func() ([]changelog.Part, error) {
			defer block.Release()
			return l.finish(decode(block)), nil
		}
	}, min(limit, blockRows(l.stored)), err
}

func (r *reading) text(ctx context.Context, f *file) error {
	decoder, limit, err := r.decoder(f)
	for err == nil {
		var block *format.Block
		if len(f.sample) > 0 && len(f.sample[0].Records) > limit {
			block = f.sample[0].Cut(limit)
		} else if len(f.sample) > 0 {
			block, f.sample[0], f.sample = f.sample[0], nil, f.sample[1:]
		} else if block, err = f.input.Next(ctx, f.reader, limit); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var m mark
		if t := r.tracker; t != nil {
			t.leaveUnfinished(block)
			t.sample(block)
			if block.Skip(t.mark.Offset) {
				if err := r.checkGrownLine(f, block, t.mark.Offset, decoder); err != nil {
					return err
				}
			}
			if len(block.Records) == 0 {
				block.Release()
				continue
			}
			if err := t.advance(ctx, block); err != nil {
				return err
			}
			m = t.mark
		}
		err = r.emit(decoder(block), f.read.Load(), &m)
	}
	return err
}

func (r *reading) parquet(ctx context.Context, f *file) error {
	l, err := r.newLayout(f)
	if err != nil {
		return err
	}
	var from mark
	if r.tracker != nil {
		from = r.tracker.mark
		r.tracker.mark.Rows = f.parquet.Rows()
	}
	rows, batchRows := 0.0, max(r.setup.BatchRows, sampleRecords)
	return f.parquet.Read(ctx, l.stored, batchRows, func(decode func() (changelog.Part, error)) error {
		rows += float64(batchRows)
		m := from
		return r.emit(func() ([]changelog.Part, error) {
			part, err := decode()
			if err != nil {
				return nil, f.wrap(err)
			}
			before := rowsBefore(part)
			if m.Rows = max(from.Rows, before+int64(part.Records())); m.Rows == from.Rows {
				return nil, nil
			}
			if before < from.Rows {
				_, part = part.Split(int(from.Rows - before))
			}
			return l.finish(part), nil
		}, int64(min(rows/float64(f.parquet.Rows()), 1)*float64(f.size)), &m)
	})
}

// rowsBefore returns how many rows of its Parquet file come before a part.
func rowsBefore(part changelog.Part) int64 {
	if len(part.Rejects) > 0 && part.Rejects[0].Row == 0 {
		return part.Rejects[0].Position - 1
	}
	return part.Batch.Position(0) - 1
}
