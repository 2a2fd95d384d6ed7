// Package table writes rows for people, in aligned columns under a header.
package table

import (
	"bufio"
	"io"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

const (
	// The first rows, up to either limit, are held back to set the widths.
	sampleRows  = 1000
	sampleBytes = 4 << 20
	// A wider value pushes the rest of its own row aside, and pads no other.
	maxWidth = 100
	gap      = 2
)

// Writer writes one stream as a table. No value is cut short: one that is
// wider than its column shifts the cells after it.
type Writer struct {
	out   *bufio.Writer
	kinds bool
	// widths and right, for right-aligned, have an entry for each column shown.
	widths []int
	right  []bool
	// held has the header and the sample, of heldBytes; it is nil once they are written.
	held      [][]string
	heldBytes int
	scratch   []byte
}

// NewWriter returns a Writer of s's rows to w.
func NewWriter(w io.Writer, s changelog.Stream) *Writer {
	t := &Writer{out: bufio.NewWriter(w), kinds: s.Mode != abi.Append}
	var header []string
	if t.kinds {
		header, t.right = []string{changelog.KindColumn}, []bool{false}
	}
	for _, c := range s.Table.Columns {
		header, t.right = append(header, string(AppendText(nil, c.Name))), append(t.right, c.Type.Kind.IsNumeric())
	}
	t.widths = make([]int, len(header))
	t.hold(header)
	return t
}

// Write adds b's rows.
func (t *Writer) Write(b *changelog.Batch) error {
	for i := range b.Len {
		row := make([]string, 0, len(t.widths))
		if t.kinds {
			row = append(row, b.Kind(i).String())
		}
		for _, c := range b.Columns {
			t.scratch = AppendValue(t.scratch[:0], c, i)
			row = append(row, string(t.scratch))
		}
		if t.held == nil {
			t.writeRow(row)
		} else if t.hold(row); len(t.held) > sampleRows || t.heldBytes > sampleBytes {
			t.release()
		}
	}
	return t.out.Flush()
}

// Close writes the rows that are still held. It does not close the io.Writer.
func (t *Writer) Close() error {
	if t.held != nil {
		t.release()
	}
	return t.out.Flush()
}

func (t *Writer) hold(row []string) {
	t.held = append(t.held, row)
	for i, cell := range row {
		t.heldBytes += len(cell) + gap
		if w := width(cell); w <= maxWidth {
			t.widths[i] = max(t.widths[i], w)
		}
	}
}

func (t *Writer) release() {
	rule := make([]string, len(t.widths))
	for i, w := range t.widths {
		rule[i] = strings.Repeat("-", w)
	}
	t.writeRow(t.held[0])
	t.writeRow(rule)
	for _, row := range t.held[1:] {
		t.writeRow(row)
	}
	t.held = nil
}

func (t *Writer) writeRow(row []string) {
	line := t.scratch[:0]
	at, column := 0, 0 // where the line ends, and where the cell's column starts
	for i, cell := range row {
		w, start := width(cell), column
		if t.right[i] {
			start += t.widths[i] - w
		}
		if at > 0 {
			start = max(start, at+gap)
		}
		if cell != "" {
			for ; at < start; at++ {
				line = append(line, ' ')
			}
			line, at = append(line, cell...), at+w
		}
		column += t.widths[i] + gap
	}
	t.scratch = append(line, '\n')
	_, _ = t.out.Write(t.scratch) // Flush reports the error
}
