package pgcdc

// The job keeps no copy of a table whose changes carry their whole old row. To tell a plain
// int to bigint from one with USING, it keeps a checksum of each column instead:
//
//	the sum over the rows of hash(the row's key) * hash(the row's value)
//
// A change takes its old row out of the sum and puts its new row in. A new column
// has one value in all rows, so its sum follows from that of the keys, with no read.

import (
	"bytes"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/zeebo/xxh3"
)

// checksum has the sums of a table's columns. Once shared it is not changed. Positions hold it, so its keys and its hash never change.
type checksum struct {
	// Key has the columns that tie a value to its row, and Keys is the sum of their hashes.
	Key  []int16 `json:"key"`
	Keys uint64  `json:"keys"`
	// Sums has an entry for each of Columns.
	Columns []int16  `json:"columns"`
	Sums    []uint64 `json:"sums"`
}

// emptyChecksum is that of a table with no rows. Without a key that every change carries, all the columns stand in for one.
func emptyChecksum(l *layout, r *relation) *checksum {
	var written []int16
	for _, a := range r.written() {
		if l.index(a.Num) >= 0 {
			written = append(written, a.Num)
		}
	}
	if len(l.Key) == 0 || slices.ContainsFunc(l.Key, func(num int16) bool { return !slices.Contains(written, num) }) {
		return &checksum{Key: written}
	}
	return &checksum{Key: l.Key}
}

// summer takes a checksum through rows that have certain columns. A nil one stands for a checksum that is not known.
type summer struct {
	checksum
	columns []checksumColumn
	parsed  tuples
}

type checksumColumn struct {
	isKey, isNumeric bool
	// fill is the hash of what the column held in the rows that are older than it.
	fill uint64
}

// summer returns nil if the checksum is nil, or if a column of its key is gone.
func (d *checksum) summer(columns []column, table *tableBaseline) *summer {
	if d == nil {
		return nil
	}
	g := &summer{checksum: checksum{Key: d.Key, Keys: d.Keys}}
	for _, c := range columns {
		one := checksumColumn{isKey: slices.Contains(d.Key, c.Num), isNumeric: c.Type == pgtype.NumericOID}
		if fill := table.Columns[c.Num].Fill; fill != nil {
			one.fill = one.hash(value{tag: tagText, text: []byte(*fill)})
		}
		sum := d.Keys * one.fill
		if i := slices.Index(d.Columns, c.Num); i >= 0 {
			sum = d.Sums[i]
		}
		g.columns, g.Columns, g.Sums = append(g.columns, one), append(g.Columns, c.Num), append(g.Sums, sum)
	}
	if slices.ContainsFunc(d.Key, func(num int16) bool { return !slices.Contains(g.Columns, num) }) {
		return nil
	}
	return g
}

// hash is the same for a number whatever its scale.
func (c checksumColumn) hash(v value) uint64 {
	switch {
	case v.tag == tagNull:
		return 0
	case v.tag == tagUnsent:
		return c.fill
	case c.isNumeric && bytes.IndexByte(v.text, '.') >= 0:
		return xxh3.Hash(bytes.TrimSuffix(bytes.TrimRight(v.text, "0"), []byte(".")))
	}
	return xxh3.Hash(v.text)
}

// hashKey returns 0 for an empty row, and else an odd number, which as a factor loses no bit of the other.
func (g *summer) hashKey(row []value) (key uint64) {
	if len(row) == 0 {
		return 0
	}
	const mixer = 0x9e3779b97f4a7c15 // any large odd number
	for i, c := range g.columns {
		if c.isKey {
			key = (key ^ c.hash(row[i])) * mixer
			key ^= key >> 32
		}
	}
	return key | 1
}

// change takes one row out of the sums and puts another in. Either may be empty.
func (g *summer) change(before, after []value) {
	if g == nil {
		return
	}
	oldKey, newKey := g.hashKey(before), g.hashKey(after)
	g.Keys += newKey - oldKey
	sameKey := oldKey == newKey && oldKey != 0
	for i, c := range g.columns {
		if sameKey && before[i].tag == after[i].tag && bytes.Equal(before[i].text, after[i].text) {
			continue
		}
		if oldKey != 0 {
			g.Sums[i] -= oldKey * c.hash(before[i])
		}
		if newKey != 0 {
			g.Sums[i] += newKey * c.hash(after[i])
		}
	}
}

func (g *summer) truncate() {
	if g != nil {
		g.Keys = 0
		clear(g.Sums)
	}
}

// result returns the checksum so far.
func (g *summer) result() *checksum {
	if g == nil {
		return nil
	}
	return &checksum{Key: g.Key, Keys: g.Keys, Columns: g.Columns, Sums: slices.Clone(g.Sums)}
}

// runningChecksum is a stream's checksum with the changes of the transaction at hand.
type runningChecksum struct {
	*summer
	// layout is the one whose tuples the summer takes.
	layout *layout
}

// summerOf returns a stream's summer, and notes that the transaction at hand changes it.
func (f *follower) summerOf(stream int) *summer {
	running, l := &f.runningChecksums[stream], f.layouts[stream]
	if running.layout != l {
		from := f.checksums[l.OID]
		if running.layout != nil {
			from = running.result()
		}
		carried := l.tupleNumbers()
		columns := slices.DeleteFunc(slices.Clone(l.Columns), func(c column) bool { return !slices.Contains(carried, c.Num) })
		*running = runningChecksum{from.summer(columns, f.baseline.Tables[l.OID]), l}
	}
	if !slices.Contains(f.summed, stream) {
		f.summed = append(f.summed, stream)
	}
	return running.summer
}

func (f *follower) checksumRow(stream int, kind byte, data []byte) error {
	l := f.layouts[stream]
	if !l.Whole {
		return nil
	}
	g := f.summerOf(stream)
	if g == nil {
		return nil
	}
	if err := g.parsed.parse(l, kind, data, len(g.columns)); err != nil {
		return err
	}
	g.change(g.parsed.before, g.parsed.after)
	return nil
}

// settleChecksums is called at the end of a transaction.
func (f *follower) settleChecksums() {
	for _, stream := range f.summed {
		f.checksums[f.layouts[stream].OID] = f.runningChecksums[stream].result()
	}
	f.summed = f.summed[:0]
}

// summer returns one for rows with the table's present columns.
func (p *proof) summer(d *checksum) *summer {
	var columns []column
	for _, a := range p.now.sent() {
		columns = append(columns, columnOf(a))
	}
	return d.summer(columns, p.was)
}

// startChecksum has the survey take the position's checksum to the view, or else find what the changes add to it.
func (p *proof) startChecksum() {
	switch {
	case p.wantsChecksum:
		p.tally.summer = p.summer(emptyChecksum(p.layout, p.now))
	case slices.ContainsFunc(p.scans, p.checksumCanClear):
		p.tally.summer = p.summer(p.source.checksums[p.now.OID])
	}
}

// checksumCanClear reports whether a scan only asks if a rewrite left the values as they were.
func (p *proof) checksumCanClear(sc scan) bool {
	if sc.refiled == nil || sc.fills != nil {
		return false
	}
	return !slices.ContainsFunc(sc.needs, func(now attribute) bool {
		i := p.layout.index(now.Num)
		return i >= 0 && !keepsMeaning(p.layout.Columns[i].Type, now.Type)
	})
}

// keepsMeaning reports whether the same text is the same value in two types.
func keepsMeaning(from, to uint32) bool {
	isText := func(oid uint32) bool { return oid == pgtype.TextOID || oid == pgtype.VarcharOID }
	return from == to || isExactNumber(from) && isExactNumber(to) || isText(from) && isText(to)
}

// compareChecksum follows the survey. It drops the scans that the checksum clears, or gives the position the checksum that it lacks.
func (p *proof) compareChecksum(ctx context.Context) error {
	streamed := p.tally.summer
	wanted := p.wantsChecksum || slices.ContainsFunc(p.scans, p.checksumCanClear)
	if streamed == nil || !wanted {
		return nil
	}
	read := p.summer(&checksum{Key: streamed.Key})
	err := p.eachRow(ctx, p.now.rows(), func(row []value) error {
		read.change(nil, row)
		return nil
	})
	if err != nil {
		return err
	}
	if p.wantsChecksum {
		p.source.checksums[p.now.OID] = p.checksumBefore(read, streamed)
		return nil
	}
	differs := func(a attribute) bool {
		_, known := p.was.Columns[a.Num]
		i := slices.Index(read.Columns, a.Num)
		return known && read.Sums[i] != streamed.Sums[i]
	}
	isKey := func(a attribute) bool { return slices.Contains(read.Key, a.Num) }
	p.scans = slices.DeleteFunc(p.scans, func(sc scan) bool {
		compared := sc.needs
		if slices.ContainsFunc(sc.needs, isKey) {
			compared = p.now.written() // only the other columns show that rows have traded keys
		}
		return p.checksumCanClear(sc) && read.Keys == streamed.Keys && !slices.ContainsFunc(compared, differs)
	})
	return nil
}

// checksumBefore returns the checksum at the job's position: that of the table, less what the changes since have added.
func (p *proof) checksumBefore(read, streamed *summer) *checksum {
	d := &checksum{Key: read.Key, Keys: read.Keys - streamed.Keys}
	for i, num := range read.Columns {
		if p.layout.index(num) >= 0 {
			d.Columns, d.Sums = append(d.Columns, num), append(d.Sums, read.Sums[i]-streamed.Sums[i])
		}
	}
	return d
}
