// Package format holds what the text formats share: splitting a stream into
// blocks of records that decode in parallel, parsing scalars, inferring types,
// and carrying row kinds in a column. Each format is a package below it.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/internal/text"
)

// ErrEncoding rejects a record that is not UTF-8.
var ErrEncoding = fmt.Errorf("%w; name the file's encoding, such as encoding: windows-1252", text.ErrNotUTF8)

var errUndecoded = errors.New("the text has bytes that the named encoding lacks; correct the encoding option, or leave it out for UTF-8")

// Reader reads one input in a text format, once it has seen how that begins.
// Frame is called from one goroutine, and the rest from any.
type Reader interface {
	Framer
	// Has reports whether the start of the input shows a column of that name.
	Has(column string) bool
	// Observe returns the shape of a block's rows, less those that are malformed.
	Observe(*Block) *Shape
	// Decoder returns what turns blocks into rows of t. If t was inferred, from
	// is its shape, and a record that t would change is rejected.
	Decoder(t *catalog.Table, from *Shape) (func(*Block) changelog.Part, error)
}

// Unfit adds to err what to do about a row that an inferred schema does not hold.
func Unfit(err error) error {
	return fmt.Errorf("%w; the schema was inferred from earlier rows, so give --schema, or set infer_bytes: all", err)
}

// ErrNoPlace is the fault of a column that the table to be loaded does not have.
func ErrNoPlace(name string, t *catalog.Table) error {
	return fmt.Errorf("table %s has no column %.200q%s; to leave it out, give --schema", t.ID.Name, name, strings.TrimSuffix(suggest.Hint(name, t.Names()), "?"))
}

// fold makes names equal that differ in letter case, spaces, word separators,
// characters that do not show, and how accents are composed.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) || c == '_' || c == '-' {
			return -1
		}
		return unicode.ToLower(c)
	}, norm.NFC.String(name))
}

// Match returns the index in columns that each name stands for, or -1, and how
// many have one. An exact name comes before a folded one.
func Match(names, columns []string) (indexes []int, found int) {
	indexes = slices.Repeat([]int{-1}, len(names))
	taken := make([]bool, len(columns))
	for _, key := range []func(string) string{strings.TrimSpace, fold} {
		index := make(map[string]int, len(columns)-found)
		for i, column := range slices.Backward(columns) {
			if !taken[i] {
				index[key(column)] = i
			}
		}
		for i, name := range names {
			if indexes[i] >= 0 || name == "" {
				continue
			}
			if c, ok := index[key(name)]; ok && !taken[c] {
				indexes[i], taken[c], found = c, true, found+1
			}
		}
	}
	return indexes, found
}

// Cells returns how many vectors one NULL of type t adds to.
func Cells(t catalog.Type) int {
	n := 1
	for i := 0; t.Kind == catalog.Struct && i < len(t.Fields); i++ {
		n += Cells(t.Fields[i].Type)
	}
	return n
}

// View returns b as a string without copying it. The string must not outlive a change to b.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Builder decodes blocks into batches. It sizes each batch by the last, so that
// vectors seldom grow. It is safe for concurrent use.
type Builder struct {
	table *catalog.Table
	// shares has each column's share of the last block's bytes, in 65536ths.
	shares []atomic.Int64
}

// NewBuilder returns a builder of rows of t.
func NewBuilder(t *catalog.Table) *Builder {
	return &Builder{t, make([]atomic.Int64, len(t.Columns))}
}

// Build calls decode for each record, which appends one value to each column of
// the batch. A record that is not UTF-8, or that decode fails on, becomes a reject.
func (b *Builder) Build(block *Block, decode func(*changelog.Batch, []byte) error) changelog.Part {
	batch := changelog.NewBatch(b.table, len(block.Records))
	batch.Positions = make([]int64, 0, len(block.Records))
	size := int64(len(block.Data)) + 1
	for i, c := range batch.Columns {
		if room := b.shares[i].Load() * size >> 16; room > int64(cap(c.Data)) && c.Offsets != nil {
			c.Data = make([]byte, 0, room+room/8)
		}
	}
	part := changelog.Part{Unit: "line", Batch: batch}
	check := block.Checker()
	for _, r := range block.Records {
		record := block.Data[r.Start:r.End]
		err := check(record)
		if err == nil {
			err = decode(batch, record)
		}
		if err != nil {
			batch.DiscardRow()
			part.Rejects = append(part.Rejects, changelog.Reject{Row: batch.Len, Position: r.Line, Record: string(record), Err: err})
			continue
		}
		batch.Len++
		batch.Positions = append(batch.Positions, r.Line)
	}
	for i, c := range batch.Columns {
		b.shares[i].Store(int64(len(c.Data)) << 16 / size)
	}
	return part
}
