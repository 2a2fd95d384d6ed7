package changes

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/rowcodec"
)

// State is what a job keeps per key. It is used from one goroutine at a time.
type State interface {
	// Get returns the key's value, which must not be changed, or nil if it has none.
	Get(key []byte) ([]byte, error)
	// Put keeps a copy of value. Nil removes the key.
	Put(key, value []byte) error
	// Scan visits the keys with a prefix, in order. visit may Put the key that it is given.
	Scan(prefix []byte, visit func(key, value []byte) error) error
	// Purge leaves no value on the disk that was replaced, once the state has been committed.
	Purge() error
}

// The keys of a Memory are a hash of its name, and one of these.
const (
	// tagSchema's value is the table that the rows were encoded with.
	tagSchema = 's'
	// tagUnread's value is a JSON array of that table's columns whose values were not kept.
	tagUnread = 'x'
	// tagComplete is there after a truncate: from then on, a key with no entry has no rows.
	tagComplete = 'c'
	// tagRows is followed by a row key. Its value is a 1, then any number of encoded rows.
	tagRows = 'r'
)

// Memory is the rows that a stage last emitted for each key.
type Memory struct {
	// EveryUpdate passes on an update that may have changed only unread columns.
	EveryUpdate bool

	// unread are the columns that nothing reads, in order. They are kept as NULL, so their values never reach the disk.
	unread   []int
	state    State
	name     string
	table    *catalog.Table
	complete bool
	key      []byte
	value    []byte
	// rejected has the rows that failed, or is nil. hasRejected is set once it has had one.
	rejected    *Memory
	hasRejected bool
}

// OpenMemory returns the part of a state that has this name. If its rows were
// kept under other columns, they are brought to t's; renames maps new names to old.
// unread are the columns, in order, whose values it must not keep.
func OpenMemory(state State, name string, t *catalog.Table, unread []int, renames map[string]string) (*Memory, error) {
	hash := sha256.Sum256([]byte(name)) // it starts every key, so it is kept short
	m := &Memory{state: state, name: string(hash[:8]), table: t, unread: unread}
	complete, err := state.Get(m.tagged(tagComplete))
	if err != nil {
		return nil, err
	}
	m.complete = complete != nil
	was, err := state.Get(m.tagged(tagSchema))
	if err != nil {
		return nil, err
	}
	wasUnread, err := m.loadUnread()
	if err != nil {
		return nil, err
	}
	is := spell(t)
	if string(was) == is && slices.Equal(wasUnread, unread) {
		return m, nil
	}
	if was != nil {
		old, err := catalog.Aliases(nil).ParseSchema(string(was))
		if err == nil {
			err = m.evolve(catalog.Compare(old, t, renames), wasUnread)
		}
		if err != nil {
			return nil, fmt.Errorf("the rows kept for %s do not fit the job as it is now: %w", t.ID, err)
		}
	}
	list, _ := json.Marshal(unread) // integers always can
	return m, errors.Join(state.Put(m.tagged(tagSchema), []byte(is)), state.Put(m.tagged(tagUnread), list))
}

func (m *Memory) loadUnread() (columns []int, err error) {
	list, err := m.state.Get(m.tagged(tagUnread))
	if list != nil {
		err = json.Unmarshal(list, &columns)
	}
	return columns, err
}

// isUnread reports whether a column's values are not kept. A nil Memory has no such column.
func (m *Memory) isUnread(column int) bool { return m != nil && slices.Contains(m.unread, column) }

func spell(t *catalog.Table) string {
	columns := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		columns[i] = "`" + strings.ReplaceAll(c.Name, "`", "``") + "` " + c.Type.String()
	}
	return strings.Join(columns, ", ")
}

func (m *Memory) tagged(tag byte) []byte { return append([]byte(m.name), tag) }

// evolve writes each row again in the present columns, and has the state forget the values that it left out.
func (m *Memory) evolve(d catalog.Diff, wasUnread []int) error {
	var lacking error
	for c, source := range d.Sources {
		if slices.Contains(wasUnread, source) && !m.isUnread(c) {
			lacking = fmt.Errorf("it reads column %q, whose values were not kept while nothing read them; "+
				"refill the target with `run --rebuild`", d.To.Columns[c].Name)
		}
	}
	err := m.state.Scan(m.tagged(tagRows), func(key, value []byte) error {
		if lacking != nil && len(value) > len(noRows) {
			return lacking
		}
		old := changelog.NewBatch(d.From, 1)
		if err := decodeAll(old, value); err != nil {
			return err
		}
		rows, err := old.Evolve(d)
		if err != nil {
			return err
		}
		return m.state.Put(key, m.encode(rows, span{0, rows.Len}))
	})
	if err != nil {
		return err
	}
	return errors.Join(m.state.Put(m.tagged(tagDeleted), nil), m.state.Purge())
}

func decodeAll(b *changelog.Batch, value []byte) (err error) {
	for value = value[1:]; len(value) > 0 && err == nil; {
		value, err = rowcodec.Decode(b, abi.Insert, value)
	}
	return err
}

// encode returns the value for some rows, valid until the next call.
func (m *Memory) encode(b *changelog.Batch, rows span) []byte {
	m.value = append(m.value[:0], 1)
	for i := rows.start; i < rows.end; i++ {
		m.value = rowcodec.EncodeWithout(m.value, b, i, m.unread)
	}
	return m.value
}

// noRows is the value of a key that was seen, and has no rows now.
var noRows = []byte{1}

// keyOf returns the state's key for row i, valid until the next call.
func (m *Memory) keyOf(b *changelog.Batch, columns []int, i int) []byte {
	m.key = rowcodec.AppendSortedKey(append(append(m.key[:0], m.name...), tagRows), b, columns, i)
	return m.key
}

// get returns a key's value, or nil if nothing is known of it.
func (m *Memory) get(key []byte) ([]byte, error) {
	value, err := m.state.Get(key)
	if value == nil && m.complete {
		value = noRows
	}
	return value, err
}

// Clear forgets every row, for a truncate. If emit is not nil, it first
// receives them as deletes, in batches, in the order of their keys.
func (m *Memory) Clear(batchRows int, emit func(*changelog.Batch) error) error {
	if m.hasRejected {
		if err := m.rejected.Clear(0, nil); err != nil {
			return err
		}
	}
	gone := changelog.NewBatch(m.table, 0)
	flush := func() error {
		b := gone
		gone, b.Kinds = changelog.NewBatch(m.table, 0), slices.Repeat([]abi.RowKind{abi.Delete}, b.Len)
		if b.Len == 0 {
			return nil
		}
		return emit(b)
	}
	err := m.state.Scan(m.tagged(tagRows), func(key, value []byte) (err error) {
		if emit != nil {
			err = decodeAll(gone, value)
		}
		if err == nil && gone.Len >= batchRows {
			err = flush()
		}
		return errors.Join(err, m.state.Put(key, nil))
	})
	if err != nil {
		return err
	}
	m.complete = true
	return errors.Join(flush(), m.state.Put(m.tagged(tagComplete), noRows))
}

// Recall makes a transform that may not repeat itself retract what it really
// emitted. It keeps the output of each +I and +U under its input row's key, and
// puts it in place of the output of the next -U or -D of that key. sources gives
// the input row behind each row of out, or is nil if they match one to one.
func (m *Memory) Recall(in *changelog.Batch, key []int, out *changelog.Batch, sources []int32) (*changelog.Batch, []int32, error) {
	kept := changelog.NewBatch(m.table, 0)
	rows, behind, made := []int32{}, []int32{}, spans(out.Len, sources)
	for i := range in.Len {
		output, stateKey, value := made(i), m.keyOf(in, key, i), noRows
		if in.Kind(i).Adds() {
			value = m.encode(out, output)
		} else if was, err := m.get(stateKey); err != nil {
			return nil, nil, err
		} else if was != nil {
			output.start = out.Len + kept.Len
			if err := decodeAll(kept, was); err != nil {
				return nil, nil, err
			}
			output.end = out.Len + kept.Len
		}
		if err := m.state.Put(stateKey, value); err != nil {
			return nil, nil, err
		}
		for row := output.start; row < output.end; row++ {
			rows, behind = append(rows, int32(row)), append(behind, int32(i))
		}
	}
	return gather(out, kept, rows, in.Project(nil).Take(behind)), behind, nil
}

// gather gives a batch with no columns the given rows of a and b, laid end to end.
func gather(a, b *changelog.Batch, rows []int32, into *changelog.Batch) *changelog.Batch {
	all := &changelog.Batch{Len: a.Len, Columns: a.Columns}
	if b.Len > 0 {
		all = concat(all, b)
	}
	if len(rows) != all.Len || !isIdentity(rows) {
		all = (&changelog.Batch{Columns: all.Columns}).Take(rows)
	}
	into.Columns = all.Columns
	return into
}

func isIdentity(rows []int32) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return true
}
