package pgcdc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/internal/format/config"
)

// position is saved as lines of JSON. The first is for people too. The next is the evidence, and
// each of the others is a table's layout at that point, which the catalog may no longer show.
type position struct {
	LSN  string `json:"lsn"`
	Slot string `json:"slot"`

	evidence `json:"-"`
	lsn      pglogrepl.LSN
	layouts  []*layout
}

// evidence is what a later run needs to find gaps. A position from an earlier version has none.
type evidence struct {
	Baseline   *baseline `json:"baseline"`
	Origin     origin    `json:"origin"`
	LastCommit commit    `json:"last_commit"`
	// Rows has the number of each table's rows, where it is known.
	Rows map[uint32]int64 `json:"rows,omitempty"`
	// Checksums has the checksums of the tables whose changes carry their whole old row, where they are known.
	Checksums map[uint32]*checksum `json:"checksums,omitempty"`
}

// position returns the function that spells where the source is now.
func (s *source) position(lsn pglogrepl.LSN, layouts []*layout) func() []byte {
	known := evidence{Baseline: s.baseline, Origin: s.origin, LastCommit: s.lastCommit, Rows: map[uint32]int64{}}
	for stream, rows := range s.rows {
		if rows >= 0 {
			known.Rows[layouts[stream].OID] = rows
		}
	}
	known.Checksums = maps.Clone(s.checksums)
	maps.DeleteFunc(known.Checksums, func(_ uint32, d *checksum) bool { return d == nil })
	return func() []byte {
		var b bytes.Buffer
		e := json.NewEncoder(&b)
		_ = e.Encode(position{LSN: lsn.String(), Slot: s.slot}) // plain data, into memory
		if known.Baseline != nil {
			_ = e.Encode(known)
		}
		for _, l := range layouts {
			_ = e.Encode(l)
		}
		return b.Bytes()
	}
}

func parsePosition(saved []byte) (p position, err error) {
	if err = json.NewDecoder(bytes.NewReader(saved)).Decode(&p); err == nil {
		p.lsn, err = pglogrepl.ParseLSN(p.LSN)
	}
	if err != nil {
		return p, needsRebuild("the saved position is not one of this source (%w)", err)
	}
	return p, nil
}

func (p *position) parseLayouts(saved []byte) (err error) {
	_, rest, _ := bytes.Cut(saved, []byte("\n"))
	if bytes.HasPrefix(rest, []byte(`{"baseline":`)) {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		if err := json.Unmarshal(line, &p.evidence); err != nil {
			return needsRebuild("the saved position is damaged (%w)", err)
		}
	}
	for line := range bytes.Lines(rest) {
		l := &layout{}
		if err = json.Unmarshal(line, l); err == nil {
			l.table, err = config.DecodeTable(string(l.Table))
		}
		if err == nil && len(l.Columns) != len(l.table.Columns) {
			err = fmt.Errorf("table %s has the wrong number of columns", l.table.ID)
		}
		if err == nil && p.Baseline != nil && p.Baseline.Tables[l.OID] == nil {
			err = fmt.Errorf("table %s has no baseline", l.table.ID)
		}
		if d := p.Checksums[l.OID]; err == nil && d != nil && len(d.Sums) != len(d.Columns) {
			err = fmt.Errorf("table %s has the wrong number of checksums", l.table.ID)
		}
		if err != nil {
			return needsRebuild("the saved position is damaged (%w)", err)
		}
		p.layouts = append(p.layouts, l)
	}
	return nil
}
