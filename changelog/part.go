package changelog

import (
	"context"

	"github.com/millrace-project/millrace/catalog"
)

// Part is a stretch of one stream as its source read it. Unlike a batch between
// transforms, it may be of any size, and may end between the halves of an update.
type Part struct {
	// Stream is an index into the source's streams.
	Stream int
	// Origin names the file or topic that the positions count in.
	Origin string
	// Unit is what the positions count: "line" or "row".
	Unit string
	// ShowKey has a row's error name its key, for a source whose rows cannot be found by position.
	ShowKey bool
	// Batch has the rows that were read; it may be empty, but is not nil.
	Batch *Batch
	// Rejects are the records that could not be read, in order.
	Rejects []Reject
	// Unsent gives, for rows of a Partial stream, the columns whose values the
	// change did not carry. They hold NULL. Such a stream may have a +U with no
	// -U, and its parts do not end inside an update.
	Unsent map[int][]int
	// Lacking has the columns that the source's table does not have at this
	// point. One that is unsent, and has no earlier value, is NULL and no fault.
	Lacking []int
	// Links names the source's change behind some deletes and inserts, by row. An insert with the link
	// of the last delete is that row under a new key. The empty link joins only neighbours.
	Links map[int]string
	// Ambiguous has the columns in which the source also sends NULL for a large value that did not change.
	// Where a NULL could be that, Doubt is the row's fault; if Doubt is nil, the value is kept.
	Ambiguous []int
	Doubt     error
	// Derive, if not nil, returns the part with the columns that the source computes
	// from others. It is called for one part at a time, in order, once the job has
	// filled in the unsent values that it knows.
	Derive func(context.Context, Part) (Part, error)

	// Table is the batch's table, in a stream whose columns may change. If it
	// differs from that of the part before, the schema has changed; Renames then
	// maps new names to old ones.
	Table   *catalog.Table
	Renames map[string]string
	// Truncate empties the table. Such a part has no rows, and one position.
	Truncate bool
	Position int64
}

// Records counts the rows and rejects, or 1 for a truncate.
func (p Part) Records() int {
	if p.Truncate {
		return 1
	}
	return p.Batch.Len + len(p.Rejects)
}

// Split parts the first n records from the rest. n is above 0 and below Records.
func (p Part) Split(n int) (head, tail Part) {
	rejects := 0
	for rejects < len(p.Rejects) && p.Rejects[rejects].Row+rejects < n {
		rejects++
	}
	rows := n - rejects
	head, tail = p, p
	head.Batch, head.Rejects = p.Batch.Slice(0, rows), p.Rejects[:rejects]
	tail.Batch, tail.Rejects, tail.Unsent = p.Batch.Slice(rows, p.Batch.Len), nil, map[int][]int{}
	for _, r := range p.Rejects[rejects:] {
		r.Row -= rows
		tail.Rejects = append(tail.Rejects, r)
	}
	for row, columns := range p.Unsent {
		if row >= rows {
			tail.Unsent[row-rows] = columns
		}
	}
	tail.Links = map[int]string{}
	for row, link := range p.Links {
		if row >= rows {
			tail.Links[row-rows] = link
		}
	}
	return head, tail
}

// Reject is a record that a source could not turn into a row.
type Reject struct {
	// Row is how many of the part's rows come before it.
	Row      int
	Position int64
	// Record is the text as it was read, for the dead letter.
	Record string
	// Err names the column and what to do; the caller adds the position.
	Err error
	// Deletes is set if it was the new half of an update, and the next row deletes the old.
	Deletes bool
}
