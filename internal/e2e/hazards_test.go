package e2e

import (
	"slices"
	"strings"
)

// A hazard is something that the test did after which the job cannot always know the right result.
// It allows a stop whose error has one of its words, or names its column. Most DDL is no hazard, and must be followed.
type hazard struct {
	cause  string
	words  []string
	column *column
	// lasts says that it may strike in any later run, until a rebuild. Others pass once the job has caught up.
	lasts bool
	// remedy, if not nil, is what a user must do before the rebuild.
	remedy func()
}

func (r *trial) allowStop(cause string, words ...string) {
	r.hazards = append(r.hazards, hazard{cause: cause, words: words})
}

func (r *trial) allowStopAt(cause string, c *column) {
	r.hazards = append(r.hazards, hazard{cause: cause, column: c})
}

func (h hazard) explains(stop error) bool {
	words := h.words
	if h.column != nil {
		words = append([]string{h.column.name}, h.column.formerNames...)
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(stop.Error()), word) })
}

func (r *trial) hazardsOfValues() []hazard {
	if r.target.dialect == onPostgres {
		return nil
	}
	return mapped(r.source.oddColumns, func(c *column) hazard { return hazard{cause: "a value that the target cannot hold", column: c} })
}

// hazardsOfKeys returns the changes of key that the target can follow only by a delete that the source did not make.
func (r *trial) hazardsOfKeys() (hazards []hazard) {
	for _, t := range filtered(r.source.tables, r.source.changedKeysOf) {
		if t.keyPinned {
			hazards = append(hazards, hazard{cause: "a change of key that the target forbids", words: []string{t.name + "_notes"}})
		}
		if !r.premade {
			continue
		}
		if len(r.source.deletedKeys(t)) > 0 {
			hazards = append(hazards, hazard{cause: "a row moved to the key of a deleted parent", words: []string{"still has children"}})
		}
		for _, fk := range t.foreignKeys {
			// A move between partitions comes as a delete and an insert, but the cascade from it as a change of key.
			if fk.parent.partitioned && slices.Contains(t.key.columns, fk.columns[0]) && len(r.source.deletedKeys(fk.parent)) > 0 {
				hazards = append(hazards, hazard{cause: "a key followed its parent to another partition", words: []string{"key has changed"}})
			}
		}
	}
	return hazards
}
