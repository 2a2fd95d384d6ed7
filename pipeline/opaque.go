package pipeline

// OpaqueTaker is a Sink that can store values in PostgreSQL's text; see abi.Opaque.
// For any other sink, a row that has such a value fails.
type OpaqueTaker interface {
	// TakesOpaque is called from many goroutines, after Open.
	TakesOpaque(stream, column int) bool
}
