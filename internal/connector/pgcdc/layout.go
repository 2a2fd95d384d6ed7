package pgcdc

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/format/config"
)

// layout is a table as it is at some point of the stream. Once shared it is not
// changed. Positions hold it, so its keys never change.
type layout struct {
	OID uint32 `json:"oid"`
	// Whole is set if changes carry their whole old row.
	Whole bool `json:"whole"`
	// Identity has the numbers of the columns of the table's own key, and Key those of the stream's.
	Identity []int16  `json:"identity"`
	Key      []int16  `json:"key"`
	Columns  []column `json:"columns"`
	// Last is the highest number that a column has had.
	Last int16 `json:"last"`
	// Files are those of the relation's members, when the catalog last agreed with
	// the layout. Truncated is set if a truncate since then explains other ones.
	Files     map[uint32]uint32 `json:"files"`
	Truncated bool              `json:"truncated,omitempty"`
	Table     json.RawMessage   `json:"table"`

	table *catalog.Table
	// renames maps new names to those in the layout before.
	renames map[string]string
	// carried has the numbers of the columns in the table's last Relation message.
	carried    []int16
	calculator *calculator
	// primary is the table's deferrable key, if the job names no other.
	primary []int16
}

type column struct {
	Num     int16  `json:"num"`
	Type    uint32 `json:"type"`
	Mod     int32  `json:"mod"`
	Version string `json:"version"`
	// Formula is nil unless the column is generated.
	Formula *formula `json:"formula,omitempty"`
}

func columnOf(a attribute) column { return column{a.Num, a.Type, a.Mod, a.Version, a.Formula} }

func (l *layout) index(num int16) int {
	return slices.IndexFunc(l.Columns, func(c column) bool { return c.Num == num })
}

// deferredKey returns the key if two rows may hold it during a transaction, and else nil.
func (l *layout) deferredKey() []int16 {
	switch {
	case len(l.Key) == 0:
		return l.primary
	case l.Whole && !plugin.SameItems(l.Key, l.Identity):
		return l.Key
	}
	return nil
}

// planLayout completes a new layout, whose columns are some of those described.
func (s *source) planLayout(ctx context.Context, l *layout, r *relation, described *catalog.Table, columns []catalog.Column) (err error) {
	if l.Whole && len(l.Key) == 0 { // a deferrable key is no replica identity
		if l.Key, err = r.numbers(described.PrimaryKey.Columns); err != nil {
			return err
		}
		l.primary = l.Key
	}
	if err := l.setTable(described, columns, nil); err != nil {
		return err
	}
	return s.planGenerated(ctx, l, r)
}

// resume readies a saved layout, given that of the table as it is now.
func (l *layout) resume(now *layout) error {
	if err := l.resumeGenerated(now); err != nil {
		return err
	}
	// A stream that was begun with no key goes on with none.
	keyless := len(l.Key) == 0 && now.primary != nil
	if l.Whole != now.Whole || !keyless && !plugin.SameItems(l.Key, now.Key) {
		return l.errIdentity()
	}
	l.primary = now.primary
	return nil
}

func (l *layout) partitioned() bool { return l.Files[l.OID] == 0 }

// named returns a relation that is good for its names.
func (l *layout) named() *relation {
	r := &relation{Schema: l.table.ID.Schema, Name: l.table.ID.Name}
	if l.partitioned() {
		r.Kind = "p"
	}
	return r
}

func (l *layout) errIdentity() error {
	return l.gap(CauseIdentity, "its key or its replica identity has changed")
}

func (l *layout) errMistyped(column int, err error) error {
	return l.gap(CauseColumn, "column %q does not have the type that the job knows (%v)", l.table.Columns[column].Name, err)
}

// setTable makes the layout's table: like from, with other columns.
func (l *layout) setTable(from *catalog.Table, columns []catalog.Column, renames map[string]string) error {
	t := from.Clone()
	t.Columns, t.Constraints, t.PartitionKeys = columns, nil, nil
	key := catalog.Key{Name: from.PrimaryKey.Name}
	for _, num := range l.Key {
		if l.index(num) < 0 {
			l.table = t
			return l.errIdentity()
		}
		key.Columns = append(key.Columns, columns[l.index(num)].Name)
	}
	t.SetPrimaryKey(key)
	for _, c := range from.Constraints {
		if !slices.ContainsFunc(c.Columns, func(name string) bool { return t.Index(name) < 0 || renames[name] != "" }) {
			t.Constraints = append(t.Constraints, c)
		}
	}
	encoded, err := config.EncodeTable(t)
	l.table, l.Table, l.renames = t, json.RawMessage(encoded), renames
	return err
}

// has reports whether these are the layout's columns. One that has become NOT
// NULL does not count as changed: older changes may yet bring a NULL.
func (l *layout) has(attributes []attribute) bool {
	if len(attributes) != len(l.Columns) {
		return false
	}
	for i, a := range attributes {
		c, described := l.Columns[i], l.table.Columns[i]
		if a.Num != c.Num || a.Type != c.Type || a.Mod != c.Mod || a.Name != described.Name ||
			described.NotNull && !a.NotNull && !slices.Contains(l.Key, a.Num) {
			return false
		}
	}
	return true
}

func (l *layout) sameIdentity(r *relation) bool {
	keyedByPrimary := l.primary != nil && len(l.Key) > 0
	if keyedByPrimary && !plugin.SameItems(l.primary, r.Primary) {
		return false
	}
	identity, whole, err := r.identity()
	return err == nil && whole == l.Whole && plugin.SameItems(identity, l.Identity)
}

func (l *layout) matches(r *relation) bool { return l.has(r.sent()) && l.sameIdentity(r) }

// seen returns the layout, having taken note of a relation that matches it.
func (l *layout) seen(r *relation) *layout {
	next := *l
	next.Files, next.Truncated, next.Columns = r.files(), false, nil
	for _, a := range r.sent() {
		next.Columns = append(next.Columns, columnOf(a))
	}
	next.Last = r.Attributes[len(r.Attributes)-1].Num
	return &next
}
