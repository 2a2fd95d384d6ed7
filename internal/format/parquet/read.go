package parquet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
)

// One part holds about this much at most, however wide its rows.
const partBytes, partCells = 8 << 20, 1 << 20

// scan is one pass over some of a file's columns.
type scan struct {
	file *File
	want *catalog.Table
	// nodes has the file's column for each wanted one, and leaves all their leaf columns.
	nodes  []*node
	leaves []int
}

// Read hands over the file's rows in order, in parts of at most batchRows.
// It reads want's columns, by name, as want's types; a row with a value that
// would change is a Reject. Each decode may be called later, on any goroutine.
func (f *File) Read(ctx context.Context, want *catalog.Table, batchRows int, emit func(decode func() (changelog.Part, error)) error) error {
	s, err := f.newScan(want)
	if err != nil {
		return err
	}
	position := int64(1)
	for i, g := range f.meta.RowGroups {
		if err := s.readGroup(ctx, i, position, position+g.NumRows, max(batchRows, 1), emit); err != nil {
			return err
		}
		position += g.NumRows
	}
	return nil
}

func (f *File) newScan(want *catalog.Table) (*scan, error) {
	s := &scan{file: f, want: want}
	names, named := make([]string, len(f.columns)), make(map[string]*node, len(f.columns))
	for i, n := range f.columns {
		names[i], named[n.name] = n.name, n
	}
	for _, c := range want.Columns {
		n, ok := named[c.Name]
		if !ok {
			return nil, suggest.Unknown("column", c.Name, names)
		}
		if err := cmp.Or(n.typ.Validate(), checkCast(n.typ, c.Type)); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		s.nodes = append(s.nodes, n)
		for leaf := n.first; leaf < n.end; leaf++ {
			s.leaves = append(s.leaves, leaf)
		}
	}
	return s, nil
}

// readGroup reads a row group, whose rows have the positions from position up to end.
func (s *scan) readGroup(ctx context.Context, group int, position, end int64, batchRows int, emit func(func() (changelog.Part, error)) error) error {
	if position == end {
		return nil
	}
	schema := s.file.meta.Schema
	at := func(i int, err error) error {
		return fmt.Errorf("column %q, from row %d: %w", schema.Column(s.leaves[i]).Path(), position, err)
	}
	pages, held := newAccount(pagesBase, s.file.size), newAccount(rowsBase, s.file.size)
	groupReader, err := s.file.openGroup(group, pages)
	if err != nil {
		return err
	}
	cursors := make([]*cursor, len(s.leaves))
	batchRows = max(min(batchRows, partCells/max(len(cursors), 1)), 1)
	for i, leaf := range s.leaves {
		checked, reader, err := s.file.openLeaf(groupReader, leaf, pages)
		if err != nil {
			return at(i, err)
		}
		defer func() { _ = reader.Close() }() // it only frees buffers
		cursors[i] = newCursor(reader, checked, held, min(windowSize, max(partCells/len(cursors), 16)))
	}
	for position < end {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows := int(min(int64(batchRows), end-position))
		err := forEach(len(cursors), rows, func(i int) error {
			if err := cursors[i].fill(rows, partBytes/len(cursors)); err != nil {
				return at(i, err)
			} else if cursors[i].held.rows == 0 {
				return at(i, corrupt("the column ends early"))
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, c := range cursors {
			rows = min(rows, c.held.rows)
		}
		runs := make([]run, len(cursors))
		for i, c := range cursors {
			runs[i] = c.take(rows)
		}
		first := position
		if err := emit(func() (changelog.Part, error) { return s.decode(runs, rows, first) }); err != nil {
			return err
		}
		position += int64(rows)
	}
	for i, c := range cursors {
		if c.entry < c.entries {
			return at(i, corrupt("the column has more rows than its row group"))
		}
	}
	return nil
}

// openGroup returns a reader of a row group whose pages are paid for from an account.
func (f *File) openGroup(group int, pages *account) (_ *file.RowGroupReader, err error) {
	defer catch(&err, errCorrupt)
	props := pq.NewReaderProperties(allocator{pages})
	props.BufferedStreamEnabled, props.BufferSize = true, 32<<10
	props.MaxCompressedPageSize, props.MaxUncompressedPageSize = min(maxBlock, f.size), maxBlock
	reader, err := file.NewParquetReader(io.NewSectionReader(f.source, 0, f.size), file.WithReadProps(props), file.WithMetadata(f.meta))
	if err != nil {
		return nil, corrupt("%v", err)
	}
	return reader.RowGroup(group), nil
}

var levelBuffers = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

func (f *File) openLeaf(group *file.RowGroupReader, leaf int, pages *account) (_ *checkedPages, _ file.ColumnChunkReader, err error) {
	defer catch(&err, errCorrupt)
	checked := &checkedPages{column: f.meta.Schema.Column(leaf), memory: pages}
	chunk, err := group.MetaData().ColumnChunk(leaf)
	if err == nil {
		err = f.verifyChecksums(chunk)
	}
	if err == nil {
		checked.PageReader, err = group.GetColumnPageReader(leaf)
	}
	if err != nil {
		return nil, nil, err
	}
	column := checked.column
	if checked.fixedDelta = isFixedDelta(column, chunk); checked.fixedDelta {
		column = asVarying(column)
	}
	//nolint:staticcheck // deprecated, but the only way to put checkedPages under a column
	return checked, file.NewColumnReader(column, checked, memory.DefaultAllocator, &levelBuffers), nil
}

func (s *scan) decode(runs []run, rows int, first int64) (_ changelog.Part, err error) {
	defer catch(&err, errCorrupt)
	b := &changelog.Batch{Len: rows, Columns: make([]*abi.Vector, len(s.nodes)), Positions: make([]int64, rows)}
	for i := range b.Positions {
		b.Positions[i] = first + int64(i)
	}
	own := make([]*abi.Vector, len(s.nodes)) // the columns before the cast
	var bad faults
	for i, n := range s.nodes {
		c := s.want.Columns[i]
		a := assembler{runs: runs[:n.end-n.first], first: n.first}
		runs = runs[len(a.runs):]
		var unread, uncast faults
		if own[i], unread = a.build(n, c.Type); a.err != nil {
			return changelog.Part{}, fmt.Errorf("column %q, from row %d: %w", c.Name, first, a.err)
		}
		b.Columns[i], uncast = cast(own[i], c.Type)
		if len(unread) > 0 {
			a.physical = true
			own[i], _ = a.build(n, c.Type)
		}
		for _, f := range slices.Concat(unread, uncast) {
			bad.add(f.index, fmt.Errorf("column %q: %w", c.Name, f.err))
		}
	}
	part := changelog.Part{Unit: "row", Batch: b}
	if len(bad) > 0 {
		s.reject(&part, own, bad)
	}
	return part, nil
}

// reject moves the rows with faults from the part's batch to its rejects.
func (s *scan) reject(part *changelog.Part, own []*abi.Vector, bad faults) {
	errs := make([]error, part.Batch.Len)
	for _, f := range bad {
		errs[f.index] = cmp.Or(errs[f.index], f.err)
	}
	var keep []int32
	for row, err := range errs {
		if err == nil {
			keep = append(keep, int32(row))
			continue
		}
		part.Rejects = append(part.Rejects, changelog.Reject{Row: len(keep), Position: part.Batch.Positions[row],
			Record: string(text.AppendRowJSON(nil, s.want, own, row)), Err: err})
	}
	part.Batch = part.Batch.Take(keep)
}
