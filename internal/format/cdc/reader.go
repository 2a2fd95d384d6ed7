package cdc

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// Record is one message as it was stored or sent.
type Record struct {
	// Key is a Kafka record's, or nil. It serves a tombstone, and a Debezium delete that has no old image.
	Key, Value []byte
	Position   int64
}

// Reader turns messages into parts. Runs of them decode side by side, except
// for a short step in which each, in order, learns what its tables have become.
type Reader struct {
	options   *Options
	unsent    *placeholders
	described []changelog.Stream
	evolves   bool
	// last is closed when the latest run has had its turn.
	last chan struct{}

	// These belong to the run whose turn it is.
	streams []*stream
	// byID is nil for a table that is not read.
	byID map[catalog.ID]*stream
	// nameless is the stream whose sample named no table, until a message does.
	nameless *stream
	state    State
	// topics has the tables that each topic was seen to hold.
	topics map[string][]catalog.ID
}

// State is what a Reader has learnt of its tables, by id. A source keeps it in
// its position, so that a change just after that is understood as it would have been.
type State map[string]TableState

// TableState is one table's part of a State.
type TableState struct {
	// Columns are those of its last message, as a schema's text.
	Columns string   `json:"columns"`
	Key     []string `json:"key,omitempty"`
	// Unfilled has the columns that rows were read without.
	Unfilled []string `json:"unfilled,omitempty"`
	// Alteration is the DDL that has come since.
	Alteration
}

// Streams returns a stream for each table.
func (r *Reader) Streams() []changelog.Stream { return r.described }

// Evolves reports whether parts carry their tables, which may change.
func (r *Reader) Evolves() bool { return r.evolves }

// Restore goes on from the State of an earlier reader. It is called before Next.
func (r *Reader) Restore(state State) error {
	r.state = state
	for _, s := range r.streams {
		saved, ok := state[s.table.ID.String()]
		if !ok {
			continue
		}
		columns, err := catalog.Aliases(nil).ParseSchema(saved.Columns)
		if err != nil {
			return fmt.Errorf("the saved columns of %s are damaged: %w", s.table.ID, err)
		}
		s.columns, s.pending, s.unfilled = columns, saved.Alteration, saved.Unfilled
		if s.Schema != nil {
			s.alias(s.pending)
			continue
		}
		if s.Target != nil {
			s.forgetFormer()
			continue
		}
		key, all := spell(columns, s.table.PrimaryKey.Columns)
		if !all {
			key = saved.Key
		}
		t := columns.Clone()
		t.ID = s.table.ID
		t.SetPrimaryKey(catalog.Key{Columns: key})
		if s.grows() {
			s.widenToSample(t)
		}
		s.table = t
		s.rebind()
	}
	return nil
}

// Run is a place in the order of a Reader's messages.
type Run struct {
	reader       *Reader
	turn, passed chan struct{}
	// Topic is set, before Decode, for records whose tombstones delete rows.
	Topic *Topic
	// State is the reader's after these messages. Decode sets it.
	State State
}

// Next returns the run that follows the last. It is called from one goroutine.
// A run's Decode waits for that of each earlier one to be called.
func (r *Reader) Next() *Run {
	run := &Run{reader: r, turn: r.last, passed: make(chan struct{})}
	r.last = run.passed
	return run
}

// workspace is the memory that decoding a run needs.
type workspace struct {
	parser   parser
	messages []message
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Decode returns the parts that the records hold, in order, and keeps none of
// their bytes. origin and unit are as in a Part.
func (run *Run) Decode(origin, unit string, records []Record) ([]changelog.Part, error) {
	r, w := run.reader, workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.parser.reset()
	w.parser.format, w.messages = r.options.Format, slices.Grow(w.messages[:0], len(records))[:len(records)]
	for i, record := range records {
		w.parser.parse(&w.messages[i], record.Value, record.Key)
	}
	<-run.turn
	var bindings []*binding
	for _, s := range r.streams {
		bindings = append(bindings, s.binding)
	}
	at, err := r.route(w.messages)
	if err == nil && run.Topic != nil {
		err = r.bindTombstones(run.Topic, w.messages, records, bindings)
	}
	run.State = r.state
	close(run.passed)
	if err != nil {
		return nil, fmt.Errorf("%s: %s %d: %w", origin, unit, records[at].Position, err)
	}
	return newBuilder(r, origin, unit).build(w.messages, records), nil
}

// route gives a binding to each message that is to be read. If it fails, it says at which.
func (r *Reader) route(messages []message) (int, error) {
	var id catalog.ID
	var s *stream
	for i := range messages {
		m := &messages[i]
		if m.op == opNone && m.err == nil {
			continue
		}
		if s == nil || m.table != id {
			var err error
			if s, err = r.streamOf(m); err != nil {
				return i, err
			}
			if id = m.table; s == nil || id.Name == "" && len(r.streams) > 1 {
				r.misfit(m)
				s = nil
				continue
			}
		}
		columns := s.columns
		switch {
		case m.err != nil:
		case m.op == opTruncate:
			r.truncate(s, m)
		case m.op == opDDL:
			if err := s.alter(m); err != nil {
				return i, err
			}
			if m.op != opTruncate {
				r.save(s)
				continue
			}
			r.truncate(s, m)
		default:
			if err := s.follow(m); err != nil {
				return i, err
			}
		}
		if m.binding = cmp.Or(m.binding, s.binding); s.columns != columns {
			r.save(s)
		}
	}
	return 0, nil
}

// truncate notes that a stream's rows are gone. If other tables have rows in the stream, the message is a bad record.
func (r *Reader) truncate(s *stream, m *message) {
	for id, other := range r.byID {
		if other == s && id != m.table && id.Name != "" && m.table.Name != "" {
			m.err = fmt.Errorf("table %s was truncated or made anew, and its rows cannot be told from those of the other tables "+
				"that --table reads as one; delete them from the target, and pass this message with --on-error skip", m.table)
			return
		}
	}
	s.unfilled, s.noted = nil, nil
	r.save(s)
}

// misfit makes a message that no stream takes a bad record, unless it is of a table that is not read.
func (r *Reader) misfit(m *message) {
	if m.table.Name != "" || m.op == opDDL || m.err == nil && !r.options.selects(m.table) {
		return
	}
	if m.binding = r.streams[0].binding; m.err == nil {
		m.err = fmt.Errorf("the message names no table, and the input has %d", len(r.streams))
	}
}

// streamOf returns the stream of a message's table, or nil if it is not read.
func (r *Reader) streamOf(m *message) (*stream, error) {
	s, known := r.byID[m.table]
	switch {
	case known:
		return s, nil
	case !r.options.selects(m.table):
	case m.table.Name == "" || r.options.merges():
		s = r.streams[0]
	case m.op == opDDL:
		return nil, nil
	case r.nameless != nil:
		s, r.nameless = r.nameless, nil
	case m.op == opTruncate: // of a table that has given no rows
		return nil, nil
	case m.err != nil:
		m.binding = r.streams[0].binding
		return nil, nil
	default:
		return nil, fmt.Errorf("table %s is not among those that the input starts with; choose the tables with --table, "+
			"or set infer_bytes: all to find them all", m.table)
	}
	r.byID[cloneID(m.table)] = s
	return s, nil
}

// save makes a new State, since earlier runs hold the old one.
func (r *Reader) save(s *stream) {
	if s.columns == nil {
		return
	}
	columns := make([]string, len(s.columns.Columns))
	for i, c := range s.columns.Columns {
		columns[i] = "`" + strings.ReplaceAll(c.Name, "`", "``") + "` " + c.Type.String()
	}
	state := State{}
	maps.Copy(state, r.state)
	state[s.table.ID.String()] = TableState{strings.Join(columns, ", "), s.table.PrimaryKey.Columns, s.unfilled, s.pending}
	r.state = state
}
