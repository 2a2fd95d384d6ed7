package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/pipeline"
)

// reader is a source stage while it runs.
type reader struct {
	stage *Stage
	// committed has, for each sink that is ahead, the records that it already holds.
	committed map[*Stage]int64
	// marks has where they stood, until a schema change that is new to them.
	marks map[*Stage]sourceMark

	// between is set while the last chunk submitted has no position. The executor's gate guards it.
	between bool

	// These belong to the task whose turn it is.
	streams  []inlet
	admitted int64 // records since the job started from nothing

	// These belong to the goroutine that finishes tasks.
	finished int64
	mark     sourceMark
	position func() []byte // of the last chunk that had one, until mark has it
	caughtUp bool
	// lag and rebalances are its part of the summary's.
	lag, rebalances int64
}

// inlet is one stream of a source. It has an intake or, if Partial, a normalizer.
type inlet struct {
	intake     *changes.Intake
	normalizer *changes.Normalizer
	// opened is the table that the source stated; seen is the last that a part carried.
	opened, seen *catalog.Table
	origin       origin
	rows         int64
}

func (p *Plan) newReader(ctx context.Context, s *Stage) (*reader, error) {
	mark := p.from.Sources[s.Label]
	r := &reader{stage: s, mark: mark, admitted: mark.AtPosition, finished: mark.Records,
		committed: map[*Stage]int64{}, marks: map[*Stage]sourceMark{}}
	for i, stream := range s.source.Streams() {
		r.streams = append(r.streams, inlet{opened: stream.Table})
		r.openInlet(i, !p.skips(s))
	}
	if !p.resumable {
		return r, nil
	}
	if source, ok := s.source.(rereader); ok && p.sinksUpsert() {
		source.SinksUpsert()
	}
	furthest := p.furthest.Sources[s.Label].Position
	earlier, err := p.takeEarlierPosition(s)
	if err != nil {
		return nil, s.named(err)
	}
	if earlier != nil {
		r.mark.Position, furthest = earlier, earlier
	}
	repeats, err := s.source.(pipeline.Resumable).Resume(ctx, r.mark.Position, furthest)
	if err != nil {
		return nil, s.named(err)
	}
	if !repeats {
		r.admitted, r.mark.AtPosition = mark.Records, mark.Records
	}
	for i, sink := range p.sinks() {
		if repeats && !p.afresh {
			r.marks[sink] = p.loaded[i].Sources[s.Label]
			r.committed[sink] = r.marks[sink].Records
		}
	}
	return r, nil
}

// rereader is a Source whose input can be rewritten, so that it may have to give a row again.
type rereader interface {
	// SinksUpsert says, before Resume, that this does no harm.
	SinksUpsert()
}

// upserter is a Sink that can tell whether a row that it is given twice replaces itself.
type upserter interface{ Upserts() bool }

func (p *Plan) sinksUpsert() bool {
	return !slices.ContainsFunc(p.sinks(), func(s *Stage) bool {
		sink, ok := s.sink.(upserter)
		return !ok || !sink.Upserts()
	})
}

func (r *reader) openInlet(i int, stop bool) {
	if stream := r.stage.streams[i]; stream.Partial {
		r.streams[i].normalizer = &changes.Normalizer{Stream: stream, Stop: stop}
	} else {
		r.streams[i].intake = changes.NewIntake(stream, stop)
	}
}

func (r *reader) holding() bool {
	return slices.ContainsFunc(r.streams, func(in inlet) bool { return in.intake != nil && in.intake.Holding() })
}

// cut checks a chunk's parts, numbers their rows if need be, and parts them
// wherever a sink's committed records end. It drops what every sink has.
func (r *reader) cut(parts []changelog.Part, resumedAt int64) (out []changelog.Part, err error) {
	at := r.admitted
	for _, part := range parts {
		if part, err = r.check(part); err != nil {
			return nil, err
		}
		for {
			n := int64(part.Records())
			for _, held := range r.committed {
				if held > at {
					n = min(n, held-at)
				}
			}
			head, whole := part, n == int64(part.Records())
			if !whole {
				head, part = part.Split(int(n))
			}
			if at += n; at > resumedAt || n == 0 && at == resumedAt {
				out = append(out, head)
			} else {
				r.admitted = at
			}
			if whole {
				break
			}
		}
	}
	return out, nil
}

// check turns a mistake in a program's own source into an error, not a panic.
func (r *reader) check(part changelog.Part) (changelog.Part, error) {
	if part.Stream < 0 || part.Stream >= len(r.streams) || part.Batch == nil {
		return part, fmt.Errorf("a part has no batch, or names stream %d of %d", part.Stream, len(r.streams))
	}
	in, b := &r.streams[part.Stream], part.Batch
	if part.Truncate {
		return part, nil
	}
	if part.Table == nil {
		part.Table = in.opened
	}
	fits := len(b.Columns) == len(part.Table.Columns) &&
		(b.Kinds == nil || len(b.Kinds) == b.Len) && (b.Positions == nil || len(b.Positions) == b.Len)
	for i := 0; fits && i < len(b.Columns); i++ {
		fits = b.Columns[i].Len == b.Len && b.Columns[i].Type.Equal(part.Table.Columns[i].Type)
	}
	if !fits {
		return part, fmt.Errorf("a batch does not match table %s", part.Table.ID)
	}
	if b.Positions == nil {
		part.Batch = new(*b)
		part.Batch.Positions = make([]int64, b.Len)
		for i := range b.Len {
			part.Batch.Positions[i] = in.rows + int64(i) + 1
		}
	}
	in.rows += int64(b.Len)
	return part, nil
}

// isEvent reports whether a part truncates its table or changes its schema.
func (r *reader) isEvent(part changelog.Part) bool {
	in := &r.streams[part.Stream]
	if part.Truncate || part.Table == in.seen {
		return part.Truncate
	}
	if !catalog.Compare(r.stage.streams[part.Stream].Table, part.Table, nil).Same() {
		return true
	}
	in.seen = part.Table
	return false
}

// admitted is a part after the intake.
type admitted struct {
	stream int
	origin origin
	// end is the source's count of records up to its last.
	end int64
	changes.Normalized
}

func (r *reader) admit(ctx context.Context, part changelog.Part) (a admitted, err error) {
	in := &r.streams[part.Stream]
	in.origin = originOf(part)
	r.admitted += int64(part.Records())
	a = admitted{stream: part.Stream, origin: in.origin, end: r.admitted}
	if part.Derive != nil {
		if part, err = in.derive(ctx, part); err != nil {
			return a, err
		}
	}
	if in.normalizer != nil {
		a.Normalized, err = in.normalizer.Normalize(part)
	} else {
		a.Batch, a.Faults = in.intake.Admit(part)
	}
	return a, err
}

// derive has the source compute its columns, from rows that are as whole as the job can make them.
func (in *inlet) derive(ctx context.Context, part changelog.Part) (_ changelog.Part, err error) {
	if in.normalizer != nil {
		if part, err = in.normalizer.Fill(part); err != nil {
			return part, err
		}
	}
	return part.Derive(ctx, part)
}

// end returns the faults of a source that ended inside an update.
func (r *reader) end() (out []admitted) {
	for i, in := range r.streams {
		if in.intake != nil {
			out = append(out, admitted{i, in.origin, r.admitted, changes.Normalized{Batch: &changelog.Batch{}, Faults: in.intake.End()}})
		}
	}
	return out
}
