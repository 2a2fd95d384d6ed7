package pgcdc

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/millrace-project/millrace/internal/format/config"
)

// position is saved as lines of JSON. The first is for people too; each of the
// others is a table's layout at that point, which the catalog may no longer show.
type position struct {
	LSN  string `json:"lsn"`
	Slot string `json:"slot"`

	lsn     pglogrepl.LSN
	layouts []*layout
}

// position returns the function that spells where the source is now.
func (s *source) position(lsn pglogrepl.LSN, layouts []*layout) func() []byte {
	return func() []byte {
		var b bytes.Buffer
		e := json.NewEncoder(&b)
		_ = e.Encode(position{LSN: lsn.String(), Slot: s.slot}) // plain data, into memory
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
	for line := range bytes.Lines(rest) {
		l := &layout{}
		if err = json.Unmarshal(line, l); err == nil {
			l.table, err = config.DecodeTable(string(l.Table))
		}
		if err == nil && len(l.Columns) != len(l.table.Columns) {
			err = fmt.Errorf("table %s has the wrong number of columns", l.table.ID)
		}
		if err != nil {
			return needsRebuild("the saved position is damaged (%w)", err)
		}
		p.layouts = append(p.layouts, l)
	}
	return nil
}
