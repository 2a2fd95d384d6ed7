package store

import (
	"context"
	"slices"

	"github.com/millrace-project/millrace/internal/store/lsm"
)

// draftSegments is the lsm.Medium of a table in a draft: its segments in the database, and new ones in temporary files.
type draftSegments struct {
	stored *blocks
	files  *segmentFiles
	isNew  map[*lsm.Segment]bool
	// retired has the ids of the stored segments that were merged or cleared away.
	retired []int64
}

// openTree returns a keyed table's rows, with the draft's changes.
func (w *writer) openTree(ctx context.Context) (*lsm.Tree, error) {
	if w.tree != nil {
		return w.tree, nil
	}
	v := w.draft.View
	listed, err := v.segments(ctx, w.table)
	if err != nil {
		return nil, err
	}
	files := newSegmentFiles("")
	files.tempDir = v.store.tempDir()
	w.segments = &draftSegments{stored: v.blocks(ctx), files: files, isNew: map[*lsm.Segment]bool{}}
	w.tree, err = lsm.Open(w.segments, listed)
	return w.tree, err
}

// newSegments returns those that the draft has written and not merged away, in the tree's order.
func (w *writer) newSegments() []*lsm.Segment {
	if w.tree == nil {
		return nil
	}
	return slices.DeleteFunc(w.tree.Segments(), func(s *lsm.Segment) bool { return !w.segments.isNew[s] })
}

func (m *draftSegments) holder(s *lsm.Segment) lsm.Reader {
	if m.isNew[s] {
		return m.files
	}
	return m.stored
}

func (m *draftSegments) Write(s *lsm.Segment, data, index []byte) error {
	m.isNew[s] = true
	return m.files.Write(s, data, index)
}

func (m *draftSegments) Drop(s *lsm.Segment) error {
	if !m.isNew[s] {
		m.retired = append(m.retired, s.ID)
		return nil
	}
	delete(m.isNew, s)
	return m.files.Drop(s)
}

func (m *draftSegments) ReadIndex(s *lsm.Segment) ([]byte, error) { return m.holder(s).ReadIndex(s) }

func (m *draftSegments) ReadRange(s *lsm.Segment, from, to int) ([]byte, error) {
	return m.holder(s).ReadRange(s, from, to)
}

// ReadBlocks hands each holder its neighbouring blocks at once. They come by run, and the new runs are together.
func (m *draftSegments) ReadBlocks(wanted []lsm.Block, visit func(i int, data []byte) error) error {
	for start, end := 0, 0; start < len(wanted); start = end {
		holder := m.holder(wanted[start].Segment)
		for end < len(wanted) && m.holder(wanted[end].Segment) == holder {
			end++
		}
		if err := holder.ReadBlocks(wanted[start:end], func(i int, data []byte) error { return visit(start+i, data) }); err != nil {
			return err
		}
	}
	return nil
}
