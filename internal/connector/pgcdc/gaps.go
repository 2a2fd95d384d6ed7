package pgcdc

// A gap is a change to a table's rows that the stream does not carry. They are found like this:
//
//  1. The position holds a baseline: what the catalog said when there was last no gap.
//  2. No transaction is passed on, and no position, until check has taken a view of the catalog that has it.
//  3. compare sets the view against the baseline. It goes by the identity and the version of catalog
//     rows, so it also sees what was done and undone. Some differences are gaps for certain.
//  4. Others are doubts: a partition's new file may come from TRUNCATE or from VACUUM FULL. The table's
//     rows settle those (verify.go).
//  5. With no gap, the view becomes the baseline. With one, the baseline stays, so each later run finds it again.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/pipeline"
)

// Cause is the kind of a gap.
type Cause string

// The causes of gaps.
const (
	CauseTable       Cause = "table"       // dropped, renamed, replaced, or new to the job
	CauseIdentity    Cause = "identity"    // another key or replica identity
	CausePartition   Cause = "partition"   // attached, detached, dropped, truncated or foreign
	CauseUnlogged    Cause = "unlogged"    // now or for a while
	CauseInheritance Cause = "inheritance" // another table inherits from it
	CausePublication Cause = "publication" // it does or did hold changes back
	CauseType        Cause = "type"        // an enum or a composite type was altered
	CauseColumn      Cause = "column"      // its values were rewritten, or it was added with values
	CauseLog         Cause = "log"         // the slot or the server's history is not the position's
)

// GapError says that the stream lacks changes to some tables, which must therefore be read again.
type GapError struct {
	Tables []catalog.ID
	Cause  Cause
	// Detail says what happened, and anything that must be put right at the source first.
	Detail string
}

func (e *GapError) Error() string {
	if len(e.Tables) != 1 {
		return needsRebuild("%s", e.Detail).Error()
	}
	return needsRebuild("table %s.%s: %s", e.Tables[0].Schema, e.Tables[0].Name, e.Detail).Error()
}

func (l *layout) gap(cause Cause, format string, args ...any) error {
	return &GapError{Tables: []catalog.ID{l.table.ID}, Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// gap returns one that concerns every table.
func (s *source) gap(cause Cause, format string, args ...any) error {
	return &GapError{Tables: s.tableIDs(), Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// check fails if there is a gap between the baseline and now.
func (s *source) check(ctx context.Context) error {
	v, err := s.look(ctx, s.oids()...)
	if err != nil {
		return err
	}
	if err := s.unpublishUnwritable(ctx, v); err != nil {
		return err
	}
	doubts, err := s.compare(v)
	if err != nil {
		return err
	}
	if s.streaming && s.cachesPartitions() && slices.ContainsFunc(doubts, (*doubt).moved) {
		return fmt.Errorf("a partition was attached or detached, which this server's stream does not notice (%w)", pipeline.ErrTransient)
	}
	if slices.ContainsFunc(doubts, (*doubt).open) {
		return s.verify(ctx, doubts)
	}
	s.advance(v, doubts)
	return nil
}

// cachesPartitions reports whether the server decides once, for each table in each stream, whose partition it is.
// So a stream must not go on past an ATTACH or a DETACH for longer than a replay from the same point has checked it.
func (s *source) cachesPartitions() bool {
	return s.version < 150000 && slices.ContainsFunc(s.layouts, (*layout).partitioned)
}

// compare returns a doubt for each stream, most of them with nothing open, or else all the certain gaps.
func (s *source) compare(v *view) (doubts []*doubt, err error) {
	if err := s.comparePublication(v.Publication); err != nil {
		return nil, err
	}
	var gaps []error
	for stream := range s.layouts {
		d, err := s.compareTable(stream, v)
		doubts, gaps = append(doubts, d), append(gaps, err)
	}
	return doubts, errors.Join(gaps...)
}

func (s *source) comparePublication(p *publication) error {
	switch {
	case p == nil:
		return s.gap(CausePublication, "publication %s no longer exists", s.publication)
	case s.baseline.partial:
		return nil
	case p.OID != s.baseline.Publication:
		return s.gap(CausePublication, "publication %s is not the one that the job has followed, as when it is dropped and made again",
			s.publication)
	case p.Version != s.baseline.PublicationVersion:
		return s.errPublicationAltered()
	}
	return nil
}

func (s *source) errPublicationAltered() error {
	return s.gap(CausePublication, "publication %s was altered, and may have held changes back", s.publication)
}

func (s *source) compareTable(stream int, v *view) (*doubt, error) {
	l := s.layouts[stream]
	r, was := v.Relations[l.OID], s.baseline.Tables[l.OID]
	switch {
	case r == nil:
		return nil, l.gap(CauseTable, "it was dropped; take it out of the job, or make it again")
	case r.Schema != l.table.ID.Schema || r.Name != l.table.ID.Name:
		return nil, l.gap(CauseTable, "it was renamed to %s; rename it back, or name the right table in the job", r)
	}
	if cause, obstacle := s.obstacle(r, v.Publication); obstacle != "" {
		return nil, l.gap(cause, "%s", obstacle)
	}
	if !s.baseline.partial && !slices.ContainsFunc(was.Routes, func(route string) bool { return slices.Contains(r.Routes, route) }) {
		return nil, l.gap(CausePublication, "it was out of publication %s for a while, or filtered in it, so changes may be missing",
			s.publication)
	}
	if !l.sameIdentity(r) {
		return nil, l.errIdentity()
	}
	if err := l.checkFormulas(r); err != nil {
		return nil, err
	}
	d := &doubt{stream: stream, layout: l, was: was, now: r, fills: map[int16]*string{}}
	d.wantsCount = s.rows[stream] < 0 && s.view == nil && r.needsCount()
	d.wantsChecksum = s.checksums[l.OID] == nil && s.view == nil && l.Whole && r.rowsReadable()
	d.compareStorage(s.baseline.partial)
	if s.baseline.partial {
		d.doubtRecentLabels(s.baseline.Horizon, v)
		return d, nil
	}
	return d, d.compareTypes(s.fresh)
}

// obstacle says why the stream cannot carry all of a table's changes as things stand, or returns "".
func (s *source) obstacle(r *relation, p *publication) (Cause, string) {
	if cause, obstacle := s.tableObstacle(r); obstacle != "" {
		return cause, obstacle
	}
	var format string
	switch {
	case p == nil:
		format = "there is no publication %s"
	case r.Narrowed:
		format = "publication %s has a row filter or a column list for it; remove that"
	case r.Routes == nil:
		format = "it is not, or no longer in publication %s; add it"
	case !p.Complete:
		format = "publication %s must publish every kind of change: insert, update, delete and truncate"
	case r.partitioned() && !p.ViaRoot:
		format = "it is partitioned, so publication %s needs publish_via_partition_root"
	case r.ParentPublished && p.ViaRoot:
		format = "publication %s sends its changes under the name of the table that it is a partition of; follow that table instead"
	default:
		return "", ""
	}
	return CausePublication, fmt.Sprintf(format, s.publication)
}

// tableObstacle is the part of obstacle that holds for any publication.
func (s *source) tableObstacle(r *relation) (Cause, string) {
	for _, m := range r.Members {
		switch {
		case m.Foreign:
			return CausePartition, fmt.Sprintf("its partition %s is a foreign table, whose changes PostgreSQL cannot send; "+
				"detach it, or list the other partitions instead", m.Name)
		case m.Unlogged && m.OID == r.OID:
			return CauseUnlogged, fmt.Sprintf("its changes are not logged; run: ALTER TABLE %s SET LOGGED", m.Name)
		case m.Unlogged:
			return CauseUnlogged, fmt.Sprintf("the changes of its partition %s are not logged; run: ALTER TABLE %[1]s SET LOGGED", m.Name)
		}
	}
	if r.Children != nil && !s.only[r.OID] {
		return CauseInheritance, fmt.Sprintf("other tables inherit from it (%s), and their rows are not among its changes; "+
			"list each of them, and this one as \"ONLY %s\"", strings.Join(r.Children, ", "), r)
	}
	return "", ""
}

// checkFollowable is obstacle for a job that has no position to lose.
func (s *source) checkFollowable(r *relation, p *publication) error {
	if _, obstacle := s.obstacle(r, p); obstacle != "" {
		return fmt.Errorf("table %s: %s", r, obstacle)
	}
	return nil
}

// checkPartition is given the table in which a change was made, and the one that it was sent as.
// A partition that came and went between two views leaves no other trace.
func (s *source) checkPartition(made, sentAs uint32, name string) error {
	if made == sentAs {
		return nil
	}
	if stream := s.streamOf(made); stream >= 0 {
		return s.layouts[stream].gap(CausePublication, "for a while it was a partition of another table in publication %s, "+
			"which sent its changes under that table's name", s.publication)
	}
	stream := s.streamOf(sentAs)
	if stream < 0 {
		return nil
	}
	t := s.baseline.Tables[sentAs]
	_, present := t.Files[made]
	_, former := t.Former[made]
	if present || former {
		return nil
	}
	return s.layouts[stream].gap(CausePartition, "%s was its partition for a while, and PostgreSQL sends no changes "+
		"for the rows that a partition brings or takes", name)
}
