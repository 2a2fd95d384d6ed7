package changelog

// Part is a stretch of one stream as its source read it. Unlike a batch between
// transforms, it may be of any size, and may end between the halves of an update.
type Part struct {
	// Stream is an index into the source's streams.
	Stream int
	// Origin names the file or topic that the positions count in.
	Origin string
	// Unit is what the positions count: "line" or "row".
	Unit string
	// Batch has the rows that were read; it may be empty, but is not nil.
	Batch *Batch
	// Rejects are the records that could not be read, in order.
	Rejects []Reject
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
}
