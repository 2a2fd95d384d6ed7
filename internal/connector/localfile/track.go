package localfile

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/millrace-project/millrace/internal/fault"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/pipeline"
)

// errRotated is transient, because a job that starts again from its last commit finds where the rows have gone.
var errRotated = fault.Newf(pipeline.ErrTransient, "the file was moved, replaced or cut short while the job ran")

// tracker keeps the mark of the file that is being read.
type tracker struct {
	index int
	entry *entry
	mark  mark
	sum   *checksum
	// verbatim is set if the file holds its text as it is, after lead bytes.
	verbatim bool
	lead     int64
	// head has the text's first bytes.
	head []byte
	// textSum is nil if sum is that of the text too. text opens the text anew, for the stretches that no block holds.
	textSum *checksum
	text    func() io.Reader
	// unfinished is set if the last line was left for the next run.
	unfinished bool
}

// track starts on an open file. A mark covers only what was read, if it can, so
// that a bad line further on can be mended without loading the rest twice.
func (s *source) track(ctx context.Context, index int) (*tracker, error) {
	e := s.progress.entries[index]
	t := &tracker{index: index, entry: e, mark: e.mark(), sum: newChecksum()}
	if e.from != nil && e.from.sum != nil {
		t.sum = e.from.sum
	}
	t.mark.Done, t.mark.Modified, t.mark.Text = false, e.modified(), ""
	if e.parquet != nil {
		return t, t.startParquet(ctx, s.upserted)
	}
	t.text = func() io.Reader { return s.textOf(e.handle, e.size) }
	t.head, _ = io.ReadAll(io.LimitReader(t.text(), headBytes)) // reading it proper will report a fault
	t.lead, t.verbatim = s.verbatim(e.handle)
	if !t.verbatim || t.lead > 0 {
		t.textSum = newChecksum()
	}
	// A schema change commits in the middle of a block, beyond its position.
	if !t.verbatim || s.Traits().Evolves {
		if err := t.cover(ctx, e.size); err != nil {
			return nil, err
		}
	}
	return t, t.advance(ctx, &format.Block{NextOffset: t.mark.Offset})
}

func (t *tracker) startParquet(ctx context.Context, upserted bool) error {
	if !upserted {
		if first := t.entry.firstRowSum(ctx); first != "" {
			t.mark.Samples = []string{first}
		}
	}
	return t.cover(ctx, t.entry.size)
}

// checkUnmoved fails if the entry's path no longer leads to the file that Resume saw.
func (e *entry) checkUnmoved() error {
	if now, err := os.Stat(e.path); err != nil || !os.SameFile(now, e.info) || now.Size() < e.size {
		return errRotated
	}
	return nil
}

// cover has the mark cover the file's first size bytes, and makes sure that they are still those that were read.
func (t *tracker) cover(ctx context.Context, size int64) error {
	e := t.entry
	if err := t.sum.extend(ctx, e.handle, min(size, e.size)); err != nil {
		return err
	}
	if e.startOf(e.handle) != e.start {
		return errRotated
	}
	t.mark.Size, t.mark.Checksum = t.sum.size, t.sum.String()
	return nil
}

// sample keeps the checksums of some of a block's records.
func (t *tracker) sample(b *format.Block) {
	n := len(b.Records)
	if n == 0 {
		return
	}
	first := recordSum(b, b.Records[0])
	if len(t.mark.Samples) > 0 {
		first = t.mark.Samples[0]
	}
	t.mark.Samples = slices.Compact([]string{first, recordSum(b, b.Records[n/2]), recordSum(b, b.Records[n-1])})
}

// advance moves the mark past a block.
func (t *tracker) advance(ctx context.Context, b *format.Block) error {
	t.mark.Offset = b.NextOffset
	if t.mark.Offset > 0 {
		t.mark.Head = formatSum(xxh3.Hash(t.head[:min(int64(len(t.head)), t.mark.Offset)]))
	}
	if t.textSum != nil {
		if err := t.addText(ctx, b); err != nil {
			return err
		}
	}
	return t.cover(ctx, t.lead+t.mark.Offset)
}

func (t *tracker) addText(ctx context.Context, b *format.Block) error {
	start := b.NextOffset - int64(len(b.Data))
	if start > t.textSum.size {
		text := t.text()
		if _, err := io.CopyN(io.Discard, text, t.textSum.size); err != nil {
			return err
		}
		if err := t.textSum.extendFrom(ctx, text, start); err != nil {
			return err
		}
	}
	t.textSum.add(b.Data[t.textSum.size-start:])
	t.mark.Text = t.textSum.String()
	return nil
}

// leaveUnfinished takes a last line with no line end out of a block, if the file has grown since the run began.
// Its writer is at work then, and the line may be half written.
func (t *tracker) leaveUnfinished(b *format.Block) {
	if !t.verbatim || t.lead+b.NextOffset != t.entry.size || len(b.Records) == 0 || b.Data[len(b.Data)-1] == '\n' {
		return
	}
	if now, err := t.entry.handle.Stat(); err != nil || now.Size() <= t.entry.size {
		return
	}
	last := b.Records[len(b.Records)-1]
	b.NextLine, b.NextOffset = last.Line, b.NextOffset-int64(len(b.Data))+int64(last.Start)
	b.Data, b.Records = b.Data[:last.Start], b.Records[:len(b.Records)-1]
	t.unfinished = true
}

func (t *tracker) finish(ctx context.Context) error {
	if t.unfinished {
		return nil
	}
	t.mark.Done = true
	return t.cover(ctx, t.entry.size)
}
