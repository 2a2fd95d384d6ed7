package table

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	pollInterval = 50 * time.Millisecond
	// rowsPerView keeps views short, since the store's write-ahead log grows while one is open.
	rowsPerView = 1 << 16

	startOver = "start over with `run --rebuild`, or forget the position with `millrace job reset`"
)

// position is a place in a log. Jobs store it, so its keys never change.
type position struct {
	// Offset is the next to read, and Start the first that the job read.
	Offset int64 `json:"offset"`
	Start  int64 `json:"start,omitzero"`
	// Table is the table's UID, and Version that of the columns last given.
	Table   string `json:"table"`
	Version int    `json:"version,omitzero"`
	// Commit is the time of the commit that logged the row before Offset, if that is known.
	Commit int64 `json:"commit,omitzero"`
	// Truncating is set amid the deletes of a truncate that has been passed on.
	Truncating bool `json:"truncating,omitzero"`
}

func (p position) encode() []byte {
	text, _ := json.Marshal(p) // its fields always can
	return text
}

func (s *source) Resume(ctx context.Context, from, furthest []byte) (repeats bool, err error) {
	// A sink that is ahead had a snapshot of its own, which will not come again.
	repeats = from != nil || s.isLog || furthest == nil
	saved := from
	if from == nil && s.isLog {
		saved = furthest
	}
	return repeats, s.store.Read(ctx, func(v *store.View) error {
		if furthest != nil {
			if _, err := s.checkPosition(ctx, v, furthest); err != nil {
				return err
			}
		}
		if from == nil && !s.isLog {
			return nil
		}
		if saved != nil {
			p, err := s.checkPosition(ctx, v, saved)
			if err != nil {
				return err
			}
			if from == nil {
				p.Offset, p.Version = p.Start, s.at.Version
			}
			s.at, s.placed = p, true
		}
		_, err := s.locate(ctx, v)
		return err
	})
}

// checkPosition reads a saved position, and checks that the log still has the history that led to it.
func (s *source) checkPosition(ctx context.Context, v *store.View, saved []byte) (p position, err error) {
	if err := json.Unmarshal(saved, &p); err != nil || p.Table == "" {
		return p, fmt.Errorf("the job's saved position is not that of a table's log; %s", startOver)
	}
	if p.Table != s.table.UID {
		return p, fmt.Errorf("the job's saved position is in another table than %q, or it was dropped and created again; %s",
			s.table.Name, startOver)
	}
	e, err := v.Extent(ctx, s.table)
	if err != nil || p.Offset < e.LogStart { // locate reports an offset that has expired
		return p, err
	}
	commit, err := v.CommitBefore(ctx, s.table, p.Offset)
	if err != nil {
		return p, err
	}
	// A job may have been told to start at an offset that is yet to come.
	pastEnd := p.Offset > e.LogEnd && p.Offset != p.Start
	otherCommit := p.Commit != 0 && p.Commit != commit
	if pastEnd || otherCommit || p.Version > s.table.Version() {
		return p, fmt.Errorf("table %q no longer has the changes that the job read before offset %d, "+
			"as after the store was restored from an older copy; %s", s.table.Name, p.Offset, startOver)
	}
	return p, nil
}

// locate turns the start mode into an offset, and checks that the log still has
// the next one. A time is not placed until something has been committed since.
func (s *source) locate(ctx context.Context, v *store.View) (store.Extent, error) {
	e, err := v.Extent(ctx, s.table)
	if err != nil {
		return e, err
	}
	advice := startOver
	if !s.placed {
		switch s.start.mode {
		case latest:
			s.at.Offset = s.end
		case atOffset:
			s.at.Offset = s.start.offset
		case atTimestamp:
			s.at.Offset, err = v.OffsetAt(ctx, s.table, s.start.micros)
		default:
			s.at.Offset = e.LogStart
		}
		s.at.Start, s.placed = s.at.Offset, s.start.mode != atTimestamp || s.at.Offset < e.LogEnd
		advice = "start later, or from the earliest"
	}
	if err == nil && s.at.Offset < e.LogStart {
		err = fmt.Errorf("the log of table %q no longer has offset %d: its %s has removed all before %d; %s",
			s.table.Name, s.at.Offset, store.RetentionOption, e.LogStart, advice)
	}
	return e, err
}

func (s *source) readLog(ctx context.Context, emit func(pipeline.Chunk) error) error {
	for {
		var more bool
		err := s.store.Read(ctx, func(v *store.View) (err error) {
			more, err = s.advance(ctx, v, emit)
			return err
		})
		if err != nil {
			return err
		} else if more {
			continue
		}
		// Even if no row was read, the job now has a place to go on from.
		if !s.caughtUp {
			s.caughtUp = true
			chunk := s.chunk()
			if chunk.CaughtUp = true; !s.placed {
				chunk.Position = func() []byte { return nil }
			}
			if err := emit(chunk); err != nil || !s.follow {
				return err
			}
		}
		if err := plugin.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// chunk returns a chunk of parts that ends at the present position.
func (s *source) chunk(parts ...changelog.Part) pipeline.Chunk {
	return pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return parts, nil }, Position: s.at.encode}
}

// advance gives the next rows, or the next change of columns, if there is any.
func (s *source) advance(ctx context.Context, v *store.View, emit func(pipeline.Chunk) error) (more bool, err error) {
	e, err := s.locate(ctx, v)
	if err != nil || !s.placed {
		return false, err
	}
	if s.at.Commit, err = v.CommitBefore(ctx, s.table, s.at.Offset); err != nil {
		return false, err
	}
	if s.caughtUp {
		if s.end = e.LogEnd; e.Version != s.table.Version() {
			if s.table, err = v.Table(ctx, s.table.Name); err != nil {
				return false, err
			}
		}
	}
	stop, altered := s.end, s.at.Version < s.table.Version()
	if altered {
		stop = s.table.VersionStart(s.at.Version + 1)
	}
	switch {
	case s.at.Offset < stop:
		return true, s.giveRows(ctx, v, min(stop, s.at.Offset+rowsPerView), emit)
	case altered:
		return true, s.giveColumns(emit)
	}
	return false, nil
}

func (s *source) giveColumns(emit func(pipeline.Chunk) error) error {
	s.at.Version++
	d, schema := s.table.Step(s.at.Version), s.schemaAt(s.at.Version)
	if !s.isLog && !d.SameKey() {
		return fmt.Errorf("table %q was rebuilt with another key; %s", s.table.Name, startOver)
	}
	part := changelog.Part{Batch: changelog.NewBatch(schema, 0), Table: schema, Renames: map[string]string{}}
	for i, from := range d.Sources {
		if from != catalog.Computed && d.From.Columns[from].Name != d.To.Columns[i].Name {
			part.Renames[d.To.Columns[i].Name] = d.From.Columns[from].Name
		}
	}
	return emit(s.chunk(part))
}

// giveRows gives the log up to an offset, all in the columns of one version.
func (s *source) giveRows(ctx context.Context, v *store.View, stop int64, emit func(pipeline.Chunk) error) error {
	blank := changelog.Part{Origin: s.table.Name + store.LogSuffix, Unit: "offset", Table: s.schemaAt(s.at.Version)}
	progress := float64(s.at.Offset-s.at.Start) / float64(max(s.end-s.at.Start, 1))
	err := v.ScanLog(ctx, s.table.At(s.at.Version), store.Range{Min: s.at.Offset, Max: stop - 1}, store.Everything, s.batchRows, func(piece store.Piece) error {
		if !s.isLog && s.stream.Mode == abi.Append {
			return s.giveAppends(blank, piece, emit)
		}
		at, part := s.at, blank
		return emit(pipeline.Chunk{Progress: progress, Position: func() []byte { return at.encode() }, Decode: func() (_ []changelog.Part, err error) {
			var commit int64
			if part.Batch, commit, err = s.decode(piece); err != nil {
				return nil, err
			}
			at.Offset, at.Commit = part.Batch.Position(part.Batch.Len-1)+1, commit
			return []changelog.Part{part}, nil
		}})
	})
	s.at.Offset = stop
	return err
}

// giveAppends gives rows of a table with no key, whose only deletes are those of a truncate.
func (s *source) giveAppends(blank changelog.Part, piece store.Piece, emit func(pipeline.Chunk) error) error {
	b, commit, err := s.decode(piece)
	if err != nil {
		return err
	}
	s.at.Commit = commit
	var parts []changelog.Part
	for start, end := 0, 0; start < b.Len; start = end {
		for end < b.Len && b.Kinds[end] == b.Kinds[start] {
			end++
		}
		part := blank
		if b.Kinds[start].Adds() {
			part.Batch = b.Slice(start, end)
			parts = append(parts, part)
		} else if !s.at.Truncating {
			part.Batch, part.Truncate, part.Position = changelog.NewBatch(blank.Table, 0), true, b.Position(start)
			parts = append(parts, part)
		}
		s.at.Truncating, s.at.Offset = !b.Kinds[start].Adds(), b.Position(end-1)+1
	}
	return emit(s.chunk(parts...))
}

// decode returns rows of the log as the stream has them, and the time of the last one's commit.
func (s *source) decode(piece store.Piece) (_ *changelog.Batch, commit int64, err error) {
	logged, err := piece()
	if err != nil {
		return nil, 0, err
	}
	b := *logged
	commit = b.Columns[store.LogTime].Int(b.Len - 1)
	b.EventTimes = abi.NewVector(catalog.TypeOf(catalog.BigInt), b.Len)
	for i := range b.Len {
		b.EventTimes.AppendInt(b.Columns[store.LogTime].Int(i) / 1000)
	}
	if s.isLog {
		return &b, commit, nil
	}
	b.Kinds = make([]abi.RowKind, b.Len)
	for i := range b.Kinds {
		b.Kinds[i], _ = abi.ParseRowKind(b.Columns[store.LogKind].Str(i))
	}
	b.Columns = b.Columns[store.LogColumns:]
	return &b, commit, nil
}
