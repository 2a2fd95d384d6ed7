package sqleval

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// machine is the state that a program's nodes share.
type machine struct {
	input      []*abi.Vector
	base, size int // the chunk's first row, and how many it has
	failed     []bool
	errors     []RowError
	spent      int64
	zone       *time.Location
	now        time.Time
	random     *rand.ChaCha8
}

func (m *machine) begin(size int) {
	if len(m.errors) > 0 || len(m.failed) < size {
		m.failed = make([]bool, size)
	}
	m.size, m.errors, m.spent = size, m.errors[:0], 0
}

func (m *machine) fail(i int32, err error) {
	if !m.failed[i] {
		m.failed[i] = true
		m.errors = append(m.errors, RowError{m.base + int(i), err})
	}
}

// survivors returns the selected rows that have not failed, in dst, which may be sel.
func (m *machine) survivors(dst, sel []int32) []int32 {
	if len(m.errors) == 0 {
		return sel
	}
	dst = dst[:0]
	for _, i := range sel {
		if !m.failed[i] {
			dst = append(dst, i)
		}
	}
	return dst
}

// Limits on what functions such as REPEAT add: to one value, and to one chunk.
const (
	maxGrowth = 16 << 20
	maxSpent  = 1 << 30
)

var errBatchTooLarge = errors.New("the batch's results would pass 1 GiB; use smaller batches")

// spend asks leave to make a value size bytes longer than its arguments.
func (m *machine) spend(size int64) error {
	if size > maxGrowth {
		return fmt.Errorf("the result would be longer than %d MiB", maxGrowth>>20)
	}
	if m.spent += max(size, 0); m.spent > maxSpent {
		return errBatchTooLarge
	}
	return nil
}

// node is one operation, with its result. Evaluation goes by selections: lists
// of the chunk's rows, in order. A node computes only the rows that it is
// given, which is what makes conditions lazy and errors belong to their row.
type node struct {
	*column
	m  *machine
	at sqlsyntax.Expr
	// run computes the column. It is nil for a constant, and for a second use of another node's column.
	run      func(n *node, sel []int32)
	constant bool
	// exact builds the DECIMAL form of a DOUBLE that has one; see compiler.exact.
	exact func() *node
	// unbounded is FLOOR or CEIL of a float as a DOUBLE, for a cast to take in place of the INT.
	unbounded *node
	// lenient turns its own errors into NULLs.
	lenient bool
	label   string
	rows    []int32
}

func (n *node) eval(sel []int32) {
	if len(n.null) < n.m.size {
		n.grow(n.m.size)
	}
	if n.run != nil {
		n.reset()
		n.run(n, sel)
	}
}

// fail fails a row, which goes on as a NULL until the result is gathered.
func (n *node) fail(i int32, err error) {
	if n.setNull(i); n.lenient || n.m.failed[i] {
		return
	}
	if n.label == "" {
		n.label = shorten(sqlsyntax.Display(n.at), 120)
	}
	n.m.fail(i, fmt.Errorf("%s: %w", n.label, err))
}

func shorten(s string, characters int) string {
	if end := skip(s, characters); end < len(s) {
		return s[:end] + "..."
	}
	return s
}

// quoted shows a value in an error.
func quoted(s string) string { return fmt.Sprintf("%q", shorten(s, 40)) }

// scratch returns a copy of a selection, which the node may change until its next call.
func (n *node) scratch(sel []int32) []int32 {
	n.rows = append(n.rows[:0], sel...)
	return n.rows
}

// nonNull makes NULL the rows where any of args is, and returns the others.
func (n *node) nonNull(sel []int32, args ...*node) []int32 {
	for _, arg := range args {
		if !arg.anyNull {
			continue
		}
		n.rows = n.rows[:0] // sel may be the same array, which is read ahead of being written
		for _, i := range sel {
			if arg.null[i] {
				n.setNull(i)
			} else {
				n.rows = append(n.rows, i)
			}
		}
		sel = n.rows
	}
	return sel
}

func evalAll(args []*node, sel []int32) {
	for _, arg := range args {
		arg.eval(sel)
	}
}
