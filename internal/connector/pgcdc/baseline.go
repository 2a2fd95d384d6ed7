package pgcdc

import (
	"context"
	"fmt"
	"maps"
	"math"

	"github.com/jackc/pglogrepl"
)

// baseline is what the catalog said when the stream was last found to have no gap.
// Once shared it is not changed. Positions hold it, so its keys never change.
type baseline struct {
	// Rows whose transaction is before Horizon were written before the baseline.
	Horizon            uint32                    `json:"horizon"`
	Publication        uint32                    `json:"publication"`
	PublicationVersion string                    `json:"publication_version"`
	Tables             map[uint32]*tableBaseline `json:"tables"`

	// partial is set if it was made from a position that had none, and so knows only files and columns.
	partial bool
}

type tableBaseline struct {
	Routes  []string                 `json:"routes"`
	Files   map[uint32]storage       `json:"files"`
	Links   map[uint32]string        `json:"links,omitempty"`
	Columns map[int16]columnBaseline `json:"columns"`
	// Last is the highest number that a column has had.
	Last int16 `json:"last"`
	// Former has the partitions that left with no rows, each with the point up to which the stream may still name it.
	Former map[uint32]logPoint `json:"former,omitempty"`
}

type storage struct {
	File  uint32 `json:"file"`
	Toast uint32 `json:"toast,omitempty"`
}

type columnBaseline struct {
	Version    string               `json:"version"`
	Labels     map[uint32]label     `json:"labels,omitempty"`
	Composites map[uint32]composite `json:"composites,omitempty"`
	// Missing is set if PostgreSQL keeps a default aside for it. VACUUM FULL discards that, and so changes Version.
	Missing bool `json:"missing,omitempty"`
	// Fill is what the column held, when it was added, in the rows that were there.
	Fill *string `json:"fill,omitempty"`
}

// uncounted stands for a number of rows that is not known. It stays negative whatever changes are added to it.
const uncounted int64 = math.MinInt64 / 2

func baselineOf(v *view) *baseline {
	b := &baseline{Horizon: v.Horizon, Publication: v.Publication.OID, PublicationVersion: v.Publication.Version,
		Tables: map[uint32]*tableBaseline{}}
	for oid, r := range v.Relations {
		t := &tableBaseline{Routes: r.Routes, Last: r.lastColumn(), Files: map[uint32]storage{}, Links: map[uint32]string{},
			Columns: map[int16]columnBaseline{}, Former: map[uint32]logPoint{}}
		for _, m := range r.leaves() {
			t.Files[m.OID] = storage{m.File, m.Toast}
		}
		for partition, l := range r.Links {
			t.Links[partition] = l.Version
		}
		for _, a := range r.Attributes {
			if !a.Dropped {
				t.Columns[a.Num] = columnBaseline{Version: a.Version, Labels: a.Labels, Composites: a.Composites, Missing: a.Missing != nil}
			}
		}
		b.Tables[oid] = t
	}
	return b
}

// advance makes a view in which there is no gap the baseline.
func (s *source) advance(v *view, settled []*doubt) {
	next := baselineOf(v)
	for _, d := range settled {
		t := next.Tables[d.now.OID]
		for num, c := range t.Columns {
			c.Fill = d.was.Columns[num].Fill
			if num > d.was.Last {
				c.Fill = d.fills[num]
			}
			t.Columns[num] = c
		}
		maps.Copy(t.Former, d.was.Former)
		maps.DeleteFunc(t.Former, func(_ uint32, until logPoint) bool { return until.LSN < s.lsn })
		for _, partition := range d.lost {
			t.Former[partition] = v.End
		}
	}
	s.baseline, s.view = next, v
}

// takeBaseline is called in the snapshot's transaction.
func (s *source) takeBaseline(ctx context.Context) error {
	v, err := s.look(ctx, s.oids()...)
	if err != nil {
		return err
	}
	for stream, l := range s.layouts {
		r := v.Relations[l.OID]
		if err := s.checkFollowable(r, v.Publication); err != nil {
			return err
		}
		// The snapshot reads tables by name, and names are looked up as they are now.
		var same bool
		err := s.conn.QueryRow(ctx, "SELECT to_regclass($1)::oid IS NOT DISTINCT FROM $2", quote(l.table.ID.Schema, l.table.ID.Name), l.OID).
			Scan(&same)
		if err != nil {
			return err
		}
		if !same {
			return errChangedAtStart(r)
		}
		if r.needsCount() {
			if s.rows[stream], err = s.count(ctx, r); err != nil {
				return fmt.Errorf("count the rows of %s: %w", r, err)
			}
		}
	}
	s.baseline, s.view = baselineOf(v), v
	s.lastCommit = commit{At: logPoint{s.lsn}}
	return nil
}

// needsCount reports whether it pays to know the number of the table's rows.
func (r *relation) needsCount() bool { return r.rowsReadable() && r.canLoseRows() }

func (s *source) count(ctx context.Context, r *relation) (rows int64, err error) {
	err = s.conn.QueryRow(ctx, "SELECT count(*) FROM "+r.rows()).Scan(&rows)
	return rows, err
}

// partialBaseline makes a baseline for a position that has only layouts.
func (s *source) partialBaseline(ctx context.Context, at pglogrepl.LSN) error {
	b := &baseline{partial: true, Tables: map[uint32]*tableBaseline{}}
	// Both the slot's oldest transaction and the one that made our publication are from before the position.
	err := s.conn.QueryRow(ctx, `SELECT xid::text::int8 FROM (SELECT catalog_xmin AS xid FROM pg_replication_slots WHERE slot_name = $1
		UNION ALL SELECT xmin FROM pg_publication_rel WHERE prpubid = (SELECT oid FROM pg_publication WHERE pubname = $1)) known
		ORDER BY age(xid) LIMIT 1`, s.slot).Scan(&b.Horizon)
	if err != nil {
		return err
	}
	for _, l := range s.layouts {
		t := &tableBaseline{Last: l.Last, Files: map[uint32]storage{}, Columns: map[int16]columnBaseline{}}
		for oid, file := range l.Files {
			switch {
			case file == 0:
			case l.Truncated:
				t.Files[oid] = storage{} // the position is past a truncate, whose new file it does not know
			default:
				t.Files[oid] = storage{File: file}
			}
		}
		for _, c := range l.Columns {
			t.Columns[c.Num] = columnBaseline{Version: c.Version}
		}
		b.Tables[l.OID] = t
	}
	s.baseline, s.lastCommit = b, commit{At: logPoint{at}}
	return nil
}
