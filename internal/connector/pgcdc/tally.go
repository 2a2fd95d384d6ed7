package pgcdc

import (
	"context"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/jackc/pglogrepl"
)

// survey reads ahead of the job, and tallies the changes that a view has and the job has yet to read.
func (s *source) survey(ctx context.Context, v *view, proofs []*proof) error {
	if len(proofs) == 0 {
		return nil
	}
	tallies := map[uint32]*tally{}
	for _, p := range proofs {
		tallies[p.now.OID] = p.tally
	}
	return s.replay(ctx, s.lsn, v.End.LSN, func(begin *pglogrepl.BeginMessage, data []byte) error {
		if kind := data[0]; isRowChange(kind) {
			r := cursor{data: data[1:]}
			if t := tallies[r.uint32()]; t != nil && v.sees(begin.Xid) {
				return t.change(kind, &r)
			}
			return nil
		}
		message, err := pglogrepl.Parse(data)
		switch m := message.(type) {
		case *pglogrepl.RelationMessage:
			if t := tallies[m.RelationID]; t != nil {
				t.describe(m)
			}
		case *pglogrepl.TruncateMessage:
			for _, oid := range m.RelationIDs {
				if t := tallies[oid]; t != nil && v.sees(begin.Xid) {
					t.truncate(begin.Xid)
				}
			}
		}
		return err
	})
}

// tally sums up a stretch of one table's changes.
type tally struct {
	doubt *doubt
	// remaining is the table, less the dropped columns that the stretch has left behind.
	remaining relation
	// net is the inserts less the deletes, since the last truncate if there was one.
	net         int64
	truncated   bool
	truncatedBy string
	// dropped has the names under which the stream last had the columns that are dropped now.
	// readded is a name that went from one of them straight to a new column.
	dropped []string
	readded string

	// summer, if not nil, is given each change.
	summer *summer

	// rows has each row that was written, by a hash of its key. It is nil if only net is wanted.
	rows map[uint64]writtenRow
	// touchedOlder is set if a row was updated or deleted that was not inserted in the stretch.
	// With keepsOlder, older has the key of each.
	touchedOlder, keepsOlder bool
	older                    [][]value
	fills                    map[int16]fill

	// columns are those that the table has now. The other lists are in their order.
	columns []attribute
	isKey   []bool
	// rescaled marks the numbers whose type has changed, which the stream may have sent with fewer zeros.
	rescaled []bool
	// places says where the stream's tuples have each column, or -1. They have width values.
	places []int
	width  int
	// shapes lets rows share their writtenRow.sent.
	shapes map[string]*string

	hash                 maphash.Hash
	tuple, before, after []value
	shape                []byte
}

type writtenRow struct {
	// sent has a 1 for each column that the last write carried, and values is a hash of those.
	sent   *string
	values uint64
	// copies is above 1 only in a table with no key.
	copies   int32
	inserted bool
}

func (w writtenRow) has(column int) bool { return w.sent != nil && (*w.sent)[column] == 1 }

// fill is what a new column holds in the rows for which it was not sent.
type fill struct {
	text         *string
	seen, varies bool
}

func newTally(d *doubt, keepRows bool) *tally {
	t := &tally{doubt: d, columns: d.now.sent(), fills: map[int16]fill{}, shapes: map[string]*string{}}
	t.remaining = *d.now
	t.remaining.Attributes = slices.Clone(d.now.Attributes)
	if keepRows {
		t.rows = map[uint64]writtenRow{}
	}
	for _, a := range t.columns {
		t.isKey = append(t.isKey, d.identifies(a))
		was := d.layout.index(a.Num)
		retyped := was >= 0 && (d.layout.Columns[was].Type != a.Type || d.layout.Columns[was].Mod != a.Mod)
		t.rescaled = append(t.rescaled, retyped && isExactNumber(a.Type) && isExactNumber(d.layout.Columns[was].Type))
	}
	for i, c := range d.layout.Columns {
		if d.now.Attributes[c.Num-1].Dropped {
			t.dropped = append(t.dropped, d.layout.table.Columns[i].Name)
		}
	}
	return t
}

// noteColumns takes the columns that the stream has next. Sinks know columns by
// name, so they must be told that an old one is gone before a new one takes its name.
func (t *tally) noteColumns(attributes []attribute) {
	var dropped []string
	for _, a := range attributes {
		isNew := slices.ContainsFunc(t.doubt.replacing, func(b attribute) bool { return b.Num == a.Num })
		if isNew && slices.Contains(t.dropped, a.Name) {
			t.readded = a.Name
		}
		if a.Dropped {
			dropped = append(dropped, a.Name)
		}
	}
	t.dropped = dropped
}

// describe notes the columns of the changes that follow. If they cannot be told, those explain no row.
func (t *tally) describe(m *pglogrepl.RelationMessage) {
	attributes, _ := t.doubt.layout.numberCarried(m.Columns, &t.remaining)
	// A dropped column that a message lacks is in no later one.
	t.remaining.Attributes = slices.DeleteFunc(t.remaining.Attributes, func(a attribute) bool {
		sent := slices.ContainsFunc(attributes, func(b attribute) bool { return b.Num == a.Num })
		return a.Dropped && !a.Generated && !sent && t.doubt.layout.index(a.Num) >= 0
	})
	t.noteColumns(attributes)
	t.width, t.places = len(m.Columns), nil
	for _, a := range t.columns {
		t.places = append(t.places, slices.IndexFunc(attributes, func(b attribute) bool { return b.Num == a.Num }))
	}
}

func (t *tally) truncate(xid uint32) {
	t.net, t.truncated, t.truncatedBy, t.touchedOlder = 0, true, strconv.FormatUint(uint64(xid), 10), false
	t.older = nil
	t.summer.truncate()
	clear(t.rows)
	clear(t.fills)
}

func (t *tally) change(kind byte, r *cursor) error {
	t.net += rowsAdded(kind)
	if t.rows == nil && t.summer == nil {
		return nil
	}
	t.before, t.after = t.before[:0], t.after[:0]
	if r.byte() != 'N' {
		t.before = t.read(r, t.before)
		if kind == 'U' {
			r.byte()
		}
	}
	if kind != 'D' {
		t.after = t.read(r, t.after)
	}
	if r.bad {
		return errMalformed
	}
	for i := range min(len(t.before), len(t.after)) {
		if t.after[i].tag == tagUnsent && t.before[i].tag == tagText {
			t.after[i] = t.before[i]
		}
	}
	t.summer.change(t.before, t.after)
	if t.rows == nil {
		return nil
	}
	inserted := true
	if kind != 'I' {
		inserted = t.remove()
	}
	if kind != 'D' {
		t.write(inserted)
	}
	return nil
}

// read appends a tuple's values in the order of the table's present columns.
func (t *tally) read(r *cursor, row []value) []value {
	t.tuple = r.tuple(t.tuple[:0], t.width)
	for _, place := range t.places {
		if place < 0 {
			row = append(row, value{tag: tagUnsent})
		} else {
			row = append(row, t.tuple[place])
		}
	}
	return row
}

// remove forgets the old row of an update or a delete, and reports whether the stretch has its insert.
func (t *tally) remove() (inserted bool) {
	old := t.before
	if len(old) == 0 {
		old = t.after
	}
	key := t.key(old)
	w, found := t.rows[key]
	if w.copies--; w.copies > 0 {
		t.rows[key] = w
	} else {
		delete(t.rows, key)
	}
	t.touchedOlder = t.touchedOlder || !found
	if !found && t.keepsOlder {
		t.older = append(t.older, t.copyKey(old))
	}
	// A whole old row must match what the job holds, so it too says what a new column was filled with.
	for i, a := range t.columns {
		isNew := a.Num > t.doubt.was.Last
		if t.doubt.layout.Whole && isNew && old[i].tag != tagUnsent && !w.has(i) {
			t.noteFill(a.Num, old[i])
		}
	}
	return w.inserted
}

func (t *tally) copyKey(row []value) []value {
	key := make([]value, len(row))
	for i, v := range row {
		if t.isKey[i] {
			key[i] = value{tag: v.tag, text: slices.Clone(v.text)}
		}
	}
	return key
}

func (t *tally) write(inserted bool) {
	t.shape = t.shape[:0]
	for _, v := range t.after {
		if v.tag == tagUnsent {
			t.shape = append(t.shape, 0)
		} else {
			t.shape = append(t.shape, 1)
		}
	}
	sent := t.shapes[string(t.shape)]
	if sent == nil {
		sent = new(string(t.shape))
		t.shapes[*sent] = sent
	}
	key := t.key(t.after)
	w := writtenRow{sent: sent, inserted: inserted, copies: t.rows[key].copies + 1}
	w.values = t.sum(t.after, w.has)
	t.rows[key] = w
}

func (t *tally) key(row []value) uint64 {
	return t.sum(row, func(column int) bool { return t.isKey[column] })
}

func (t *tally) sum(row []value, included func(column int) bool) uint64 {
	t.hash.Reset()
	for i, v := range row {
		if t.rescaled[i] {
			v.text = []byte(shortestNumber(string(v.text)))
		}
		if included(i) {
			maphash.WriteComparable(&t.hash, [2]int{int(v.tag), len(v.text)})
			t.hash.Write(v.text)
		}
	}
	return t.hash.Sum64()
}

func (t *tally) noteFill(num int16, v value) {
	f := t.fills[num]
	switch {
	case !f.seen && v.tag == tagText:
		f.text = new(string(v.text))
	case !f.seen:
	case f.text == nil:
		f.varies = f.varies || v.tag == tagText
	default:
		f.varies = f.varies || v.tag != tagText || *f.text != string(v.text)
	}
	f.seen = true
	t.fills[num] = f
}

// comparison sets the rows of a scan against a tally.
type comparison struct {
	*tally
	scan scan
	// needed and filled are the scan's columns, as places in a row.
	needed, filled []int
	// matched counts the rows found for each key, where keys need not be unique.
	matched map[uint64]int32
}

func (t *tally) compare(sc scan) *comparison {
	c := &comparison{tally: t, scan: sc, matched: map[uint64]int32{}}
	for i, a := range t.columns {
		same := func(b attribute) bool { return b.Num == a.Num }
		if slices.ContainsFunc(sc.needs, same) {
			c.needed = append(c.needed, i)
		}
		if slices.ContainsFunc(sc.fills, same) {
			c.filled = append(c.filled, i)
		}
	}
	return c
}

// verdict says whether the stream accounts for a row of the table.
type verdict int

const (
	accounted verdict = iota
	// unsent is for a row whose values in question the stream does not have.
	unsent
	contradicted
)

func (c *comparison) judge(row []value) verdict {
	key := c.key(row)
	w, found := c.rows[key]
	if found && c.doubt.layout.Whole {
		if c.matched[key]++; c.matched[key] > w.copies {
			w, found = writtenRow{}, false
		}
	}
	switch {
	case found && w.values != c.sum(row, w.has), c.scan.inserted && !w.inserted:
		return contradicted
	case found && c.scan.anyWrite:
	case slices.ContainsFunc(c.needed, func(column int) bool { return !w.has(column) }):
		return unsent
	}
	for _, column := range c.filled {
		num := c.columns[column].Num
		if !w.has(column) {
			c.noteFill(num, row[column])
		}
		if c.fills[num].varies {
			return contradicted
		}
	}
	return accounted
}
