package fake

import (
	"cmp"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// shuffle visits each number below size once, in strides that look random at a glance.
type shuffle struct{ size, start, stride uint64 }

func newShuffle(size uint64, r *rand.Rand) shuffle {
	for {
		s := shuffle{size, r.Uint64N(size), r.Uint64N(size)}
		a, b := size, s.stride
		for b != 0 {
			a, b = b, a%b
		}
		if a == 1 {
			return s
		}
	}
}

func (s shuffle) at(i uint64) uint64 {
	hi, lo := bits.Mul64(i, s.stride)
	lo, carry := bits.Add64(lo, s.start, 0)
	return bits.Rem64(hi+carry, lo, s.size)
}

type column struct {
	domain
	// A key is its row's number, written with a digit in each column. period is
	// the rows between changes of this column's digit, or 0 if it is in no key.
	period uint64
	order  shuffle
}

// generator makes rows that depend only on the seed and their number.
type generator struct {
	seed     uint64
	columns  []column
	rowBytes int64
}

func newGenerator(t *catalog.Table, options abi.Map, rows int64, index int) (*generator, error) {
	r := rand.New(rand.NewPCG(uint64(options.Int("seed")), uint64(index)))
	g := &generator{seed: r.Uint64(), columns: make([]column, len(t.Columns))}
	for i, c := range t.Columns {
		d, err := newDomain(c.Type, options)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		if !c.NotNull && isNullType(options.Map("schema"), i) {
			d = domain{1, func(v *abi.Vector, _ uint64, _ *rand.Rand) { v.AppendNull() }, 1}
		}
		g.columns[i] = column{domain: d, order: newShuffle(d.size, r)}
		g.rowBytes += d.bytes
	}
	if g.rowBytes > maxRowBytes {
		return nil, fmt.Errorf("a row would take more than %d MiB; lower the length and size options", maxRowBytes>>20)
	}
	keys := [][]string{t.PrimaryKey.Columns}
	for _, c := range t.Constraints {
		if c.Kind == catalog.UniqueKey {
			keys = append(keys, c.Columns)
		}
	}
	// The shortest keys have the least choice, so they go first.
	slices.SortStableFunc(keys, func(a, b []string) int { return len(a) - len(b) })
	for _, key := range keys {
		if distinct := g.assign(t, key, uint64(rows)); len(key) > 0 && distinct < uint64(rows) {
			return nil, fmt.Errorf("the key %q has room for %d distinct rows, not %d; lower row.num, or allow its columns more values", key, distinct, rows)
		}
	}
	return g, nil
}

// isNullType reports whether a schema map gives column i SeaTunnel's type null,
// which the table shows as a STRING.
func isNullType(schema abi.Map, i int) bool {
	var written any
	if fields := schema.Map("fields"); i < len(fields) {
		written = fields[i].Value
	} else if columns, _ := schema.Get("columns").([]any); i < len(columns) {
		column, _ := columns[i].(abi.Map)
		written = column.Get("type")
	}
	name, _ := written.(string)
	return strings.EqualFold(name, "null")
}

// assign gives a key's columns their periods, and returns how many rows, up to
// those needed, it keeps distinct. Columns shared with an earlier key keep theirs.
func (g *generator) assign(t *catalog.Table, key []string, rows uint64) uint64 {
	var free, fixed []*column
	for _, name := range key {
		if c := &g.columns[t.Index(name)]; c.period == 0 {
			free = append(free, c)
		} else {
			fixed = append(fixed, c)
		}
	}
	slices.SortStableFunc(free, func(a, b *column) int { return cmp.Compare(b.size, a.size) })
	distinct := uint64(1) // rows that agree in the columns so far are a multiple of this apart
	for distinct < rows {
		var c *column
		if i := slices.IndexFunc(fixed, func(c *column) bool { return c.period == distinct && c.size > 1 }); i >= 0 {
			c = fixed[i]
		} else if len(free) > 0 {
			c, free = free[0], free[1:]
			c.period = distinct
		} else {
			break
		}
		if c.size > (rows-1)/distinct {
			return rows
		}
		distinct *= c.size
	}
	return distinct
}

// fill appends the rows from start on, counting from 0.
func (g *generator) fill(b *changelog.Batch, start int64, rows int) {
	source := &rand.PCG{}
	r := rand.New(source)
	b.Positions = make([]int64, rows)
	for i := range rows {
		row := uint64(start) + uint64(i)
		source.Seed(g.seed^row, row*0x9e3779b97f4a7c15)
		for j, c := range g.columns {
			if c.period == 0 {
				c.putAny(b.Columns[j], r)
			} else {
				c.put(b.Columns[j], c.order.at(row/c.period), r)
			}
		}
		b.Positions[i] = int64(row) + 1
		b.EndRow(abi.Insert)
	}
}
