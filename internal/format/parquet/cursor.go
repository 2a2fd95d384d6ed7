package parquet

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// windowSize is the most entries of a leaf are decoded at a time.
const windowSize = 1024

// run is whole rows of one leaf column, as Parquet stores them.
type run struct {
	rows, entries int
	// def and rep have a level for each entry; each is empty if it can only be 0.
	def, rep []int16
	// data has the values that are not NULL. They are width bytes each or, if
	// that is 0, lie between offsets.
	data    []byte
	offsets []int32
	width   int
}

func (r *run) size() int { return len(r.data) + 4*len(r.offsets) + 2*(len(r.def)+len(r.rep)) }

func (r *run) values() int {
	if r.width == 0 {
		return len(r.offsets) - 1
	}
	return len(r.data) / r.width
}

// cursor reads one leaf column of one row group, a number of rows at a time.
type cursor struct {
	reader file.ColumnChunkReader
	pages  *checkedPages
	maxDef int16
	// memory has been charged for the window and the rows that are held.
	memory               *account
	charged, windowBytes int
	// capacity is the most entries in a window.
	capacity int
	// read decodes the next window into def, rep, and fixed or varying.
	read     func(most int) (entries int64, values int, err error)
	def, rep []int16
	fixed    []byte
	// varying points into the current page or the dictionary.
	varying [][]byte
	// The window has entries entries; entry and value are the next to use.
	entries, entry, value int
	// held has the rows that were read and not yet taken, and last is the sizes
	// of the run before, a guess at its own.
	held run
	last struct{ entries, data int }
}

// reinterpret returns the memory of s as values of another type. Like
// arrow-go's own fast paths, its callers rely on a little-endian machine.
func reinterpret[To, From any](s []From) []To {
	var from From
	var to To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), uintptr(len(s))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
}

type readFunc[T any] func(int64, []T, []int16, []int16) (int64, int, error)

func window[T any](c *cursor, read readFunc[T]) []T {
	values := make([]T, c.capacity)
	c.read = func(most int) (int64, int, error) { return read(int64(most), values, c.def, c.rep) }
	return values
}

func newCursor(reader file.ColumnChunkReader, pages *checkedPages, memory *account, capacity int) *cursor {
	c := &cursor{reader: reader, pages: pages, memory: memory, capacity: capacity, maxDef: reader.Descriptor().MaxDefinitionLevel()}
	if c.maxDef > 0 {
		c.def = make([]int16, capacity)
	}
	if reader.Descriptor().MaxRepetitionLevel() > 0 {
		c.rep = make([]int16, capacity)
	}
	switch r := reader.(type) {
	case *file.BooleanColumnChunkReader:
		c.fixed = reinterpret[byte](window(c, r.ReadBatchInPage))
	case *file.Int32ColumnChunkReader:
		c.fixed = reinterpret[byte](window(c, r.ReadBatchInPage))
	case *file.Int64ColumnChunkReader:
		c.fixed = reinterpret[byte](window(c, r.ReadBatchInPage))
	case *file.Int96ColumnChunkReader:
		c.fixed = reinterpret[byte](window[pq.Int96](c, r.ReadBatchInPage))
	case *file.Float32ColumnChunkReader:
		c.fixed = reinterpret[byte](window(c, r.ReadBatchInPage))
	case *file.Float64ColumnChunkReader:
		c.fixed = reinterpret[byte](window(c, r.ReadBatchInPage))
	case *file.ByteArrayColumnChunkReader:
		c.varying = reinterpret[[]byte](window(c, r.ReadBatchInPage))
	case *file.FixedLenByteArrayColumnChunkReader:
		c.varying = reinterpret[[]byte](window(c, r.ReadBatchInPage))
	}
	c.held.width = len(c.fixed) / capacity
	return c
}

// advance decodes the next window, which is empty at the end of the column.
func (c *cursor) advance() error {
	c.entries, c.entry, c.value = 0, 0, 0
	if !c.reader.HasNext() {
		err := c.reader.Err()
		if err != nil && !errors.Is(err, errTooLarge) {
			return corrupt("%v", err)
		}
		return err
	}
	most, copies := c.capacity, c.varying != nil && c.pages.sharesPrefixes()
	if copies {
		most = min(most, max(rowsBase/2/(len(c.pages.Page().Data())+1), 1))
	}
	entries, values, err := c.read(most)
	if err != nil {
		return corrupt("%v", err)
	}
	c.entries = int(entries)
	if c.entries == 0 || values != c.countValues(c.def, 0, c.entries) {
		return corrupt("a page has fewer values than it claims")
	}
	for i := 0; c.pages.fixedDelta && i < values; i++ {
		if len(c.varying[i]) != c.pages.column.TypeLength() {
			return corrupt("a value does not have its column's length")
		}
	}
	c.windowBytes = 0
	for i := 0; copies && i < values; i++ {
		c.windowBytes += len(c.varying[i])
	}
	return nil
}

// charge accounts for the window, and for rows of that size.
func (c *cursor) charge(size int) error {
	more := size + c.windowBytes - c.charged
	c.charged += more
	return c.memory.spend(more)
}

// countValues returns how many of the entries from start to end are not NULL.
func (c *cursor) countValues(def []int16, start, end int) int {
	if c.maxDef == 0 {
		return end - start
	}
	n := 0
	for _, d := range def[start:end] {
		if d == c.maxDef {
			n++
		}
	}
	return n
}

// fill reads until it holds the given rows, or budget bytes, or the column ends.
func (c *cursor) fill(rows, budget int) (err error) {
	defer catch(&err, errCorrupt)
	h := &c.held
	if h.entries == 0 {
		c.reserve()
	}
	for {
		if c.entry == c.entries {
			if err := c.advance(); err != nil || c.entries == 0 {
				return err
			}
		}
		if h.entries == 0 && c.rep != nil && c.rep[c.entry] != 0 {
			return corrupt("a column starts in the middle of a row")
		}
		entry, value, size := c.entry, c.value, h.size()
		whole := false
		if c.rep == nil { // in a flat column, most often all of the window fits
			end := min(c.entries, entry+max(rows-h.rows, 0))
			values := c.countValues(c.def, entry, end)
			more := values * h.width
			for i := value; c.varying != nil && i < value+values; i++ {
				more += len(c.varying[i])
			}
			if whole = end > entry && size+more < budget; whole {
				h.rows, entry, value, size = h.rows+end-entry, end, value+values, size+more
			}
		}
		for ; !whole && entry < c.entries && size <= maxBlock; entry++ {
			if c.rep == nil || c.rep[entry] == 0 {
				if h.rows >= rows || h.rows > 0 && size >= budget {
					break
				}
				h.rows++
			}
			if c.def == nil || c.def[entry] == c.maxDef {
				if size += h.width; c.varying != nil {
					size += len(c.varying[value])
				}
				value++
			}
		}
		if size > maxBlock {
			return fmt.Errorf("one row holds more than %d MiB", maxBlock>>20)
		}
		if err := c.charge(size); err != nil {
			return err
		}
		if c.hold(entry, value); c.entry < c.entries {
			return nil
		}
	}
}

func (c *cursor) reserve() {
	h := &c.held
	h.data = make([]byte, 0, c.last.data+c.last.data/16)
	if c.varying != nil {
		h.offsets = make([]int32, 1, c.last.entries+1)
	}
	if c.def != nil {
		h.def = make([]int16, 0, c.last.entries)
	}
}

// hold copies from the window, up to the given entry and value.
func (c *cursor) hold(entry, value int) {
	h := &c.held
	if c.def != nil {
		h.def = append(h.def, c.def[c.entry:entry]...)
	}
	if c.rep != nil {
		h.rep = append(h.rep, c.rep[c.entry:entry]...)
	}
	if c.varying == nil {
		h.data = append(h.data, c.fixed[c.value*h.width:value*h.width]...)
	} else {
		data, offsets := h.data, h.offsets
		for _, b := range c.varying[c.value:value] {
			data = append(data, b...)
			offsets = append(offsets, int32(len(data)))
		}
		h.data, h.offsets = data, offsets
	}
	h.entries += entry - c.entry
	c.entry, c.value = entry, value
}

// take gives away the first of the rows that it holds.
func (c *cursor) take(rows int) run {
	head := c.held
	c.held = run{width: head.width}
	if rows < head.rows {
		head, c.held = c.split(head, rows)
	}
	_ = c.charge(c.held.size()) // the next fill reports what is over
	c.last.entries, c.last.data = head.entries, len(head.data)
	return head
}

func (c *cursor) split(r run, rows int) (head, rest run) {
	head, rest = run{rows: rows, entries: rows, width: r.width}, r
	if c.rep != nil {
		head.entries = 0
		for seen := 0; seen < rows || r.rep[head.entries] != 0; head.entries++ {
			if r.rep[head.entries] == 0 {
				seen++
			}
		}
		head.rep, rest.rep = r.rep[:head.entries], r.rep[head.entries:]
	}
	if c.def != nil {
		head.def, rest.def = r.def[:head.entries], r.def[head.entries:]
	}
	values := c.countValues(r.def, 0, head.entries)
	size := values * r.width
	if r.width == 0 {
		size = int(r.offsets[values])
		head.offsets, rest.offsets = slices.Clip(r.offsets[:values+1]), slices.Clone(r.offsets[values:])
		for i := range rest.offsets {
			rest.offsets[i] -= int32(size)
		}
	}
	head.data, rest.data = slices.Clip(r.data[:size]), r.data[size:]
	rest.rows, rest.entries = r.rows-rows, r.entries-head.entries
	return head, rest
}
