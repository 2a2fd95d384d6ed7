package router

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/internal/store"
)

// keysPerTrip caps the values of one column in one statement, well below any database's limit on parameters.
const keysPerTrip = 1000

// lookup is a read of a source table by one of its indexes.
type lookup struct {
	mapping *mapping
	table   *catalog.Table
	index   database.Index
	// terms restrict the index's leading columns: some by values, and at most the last by a range.
	terms []term
	// rows is how many it will fetch, or infinite if the statistics do not say.
	rows float64
	// unlike says why a column that is wanted is not among the terms, if that is for its type.
	unlike string
}

type term struct {
	column catalog.Column
	want
}

func (l *lookup) known() bool { return !math.IsInf(l.rows, 1) }

// keys counts the index's entries that are looked up. A range is one.
func (l *lookup) keys() int {
	n := 1
	for _, t := range l.terms {
		if t.values != nil {
			n = min(n*t.values.Len, math.MaxInt32)
		}
	}
	return n
}

func (l *lookup) trips() int {
	if first := l.terms[0].values; first != nil {
		return min((first.Len+keysPerTrip-1)/keysPerTrip, l.keys())
	}
	return min(1, l.keys())
}

// plan returns the lookup that fetches the fewest rows, or why no index serves.
func (s *source) plan(m *mapping, table *catalog.Table, wants map[string]want) (*lookup, error) {
	indexes, err := s.db.Indexes(s.ctx, m.Source)
	if err != nil {
		return nil, s.explain(err)
	}
	var best *lookup
	var unusable []string
	for _, index := range indexes {
		l := &lookup{mapping: m, table: table, index: index}
		if l.match(s.db.Dialect(), wants); l.terms == nil {
			unusable = append(unusable, l.unlike)
			continue
		} else if index.Unusable != "" {
			unusable = append(unusable, fmt.Sprintf("; index %s is %s", index.Name, index.Unusable))
			continue
		}
		if err := s.estimate(l); err != nil {
			return nil, s.explain(err)
		}
		if best == nil || cmp.Or(cmp.Compare(l.rows, best.rows), cmp.Compare(len(best.terms), len(l.terms))) < 0 {
			best = l
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%s has no usable index that starts with %s%s", m.path(),
			strings.Join(slices.Sorted(maps.Keys(wants)), " or "), strings.Join(unusable, ""))
	}
	return best, nil
}

func (l *lookup) match(dialect string, wants map[string]want) {
	for i, name := range l.index.Columns {
		w, wanted := wants[name]
		if !wanted {
			return
		}
		c := l.table.Columns[l.table.Index(name)]
		if !comparesAlike(dialect, c.Type, l.index.Types[i]) {
			l.unlike = fmt.Sprintf("; the source compares column %s, of type %s, in its own way", name, l.index.Types[i])
			return
		}
		w = w.widen(dialect, c.Type, l.index.Types[i])
		if w.values != nil && (i == 0 || w.values.Len <= keysPerTrip) {
			l.terms = append(l.terms, term{c, w})
			continue
		}
		if w.values = nil; w.within != store.Everything && !l.index.EqualityOnly {
			l.terms = append(l.terms, term{c, w})
		}
		return
	}
}

func (s *source) estimate(l *lookup) (err error) {
	perKey := func(columns int) float64 {
		if l.index.Unique && columns == len(l.index.Columns) {
			return 1
		} else if columns > 0 && columns <= len(l.index.RowsPerKey) && l.index.RowsPerKey[columns-1] > 0 {
			return l.index.RowsPerKey[columns-1]
		}
		return math.Inf(1)
	}
	last, keys := l.terms[len(l.terms)-1], float64(l.keys())
	switch {
	case keys == 0:
	case last.values != nil:
		l.rows = keys * perKey(len(l.terms))
	default:
		// The range cannot hold more than its prefix does, nor more values than there are in it.
		l.rows = keys * perKey(len(l.terms)-1)
		if k := last.column.Type.Kind; k.IsInteger() && last.within.Min > math.MinInt64 && last.within.Max < math.MaxInt64 {
			l.rows = min(l.rows, keys*max(float64(last.within.Max)-float64(last.within.Min)+1, 1)*perKey(len(l.terms)))
		}
		if len(l.terms) == 1 && l.index.TableRows >= 0 {
			low, high := last.bounds(s.db)
			var rows float64
			rows, err = s.db.RowsBetween(s.ctx, l.mapping.Source, l.index, low, high)
			l.rows = min(l.rows, rows)
		}
	}
	return err
}

// bounds returns a range's ends as arguments, or nil for an open one.
func (t term) bounds(db *database.DB) (low, high any) {
	least, greatest := abi.IntRange(t.column.Type)
	ends := abi.NewVector(t.column.Type, 2)
	ends.AppendInt(min(max(t.within.Min, least), greatest))
	ends.AppendInt(min(max(t.within.Max, least), greatest))
	if low, high = db.Bind(ends, 0), db.Bind(ends, 1); db.Dialect() == database.SQLite && isDated(t.column.Type) {
		// As text, only the date sorts reliably; and an offset may move it by a day.
		slack := 0
		if t.column.Type.Kind == catalog.TimestampLTZ {
			slack = 1
		}
		last := ends.Time(1).AddDate(0, 0, slack)
		if low, high = ends.Time(0).AddDate(0, 0, -slack).Format(time.DateOnly), last.Format(time.DateOnly)+"~"; last.Year() > 9999 {
			high = nil
		}
	}
	if t.within.Min <= least {
		low = nil
	}
	if t.within.Max >= greatest {
		high = nil
	}
	return low, high
}

// conditions returns the conditions of one round trip on the first n terms, with every value bound.
func (l *lookup) conditions(db *database.DB, trip, n int) (conditions []string, args []any) {
	bind := func(value any) string {
		args = append(args, value)
		if db.Dialect() == database.SQLite { // numbered, so that a statement can repeat the conditions
			return fmt.Sprint("?", len(args))
		}
		return db.Placeholder(len(args))
	}
	for i, t := range l.terms[:n] {
		name, values := db.Quote(t.column.Name), t.values
		if values == nil {
			conditions = append(conditions, name+" IS NOT NULL")
			low, high := t.bounds(db)
			for end, value := range []any{low, high} {
				if value != nil {
					conditions = append(conditions, name+[]string{" >= ", " <= "}[end]+bind(value))
				}
			}
			continue
		}
		if i == 0 {
			values = l.tripKeys(trip)
		}
		marks := make([]string, values.Len)
		for n := range marks {
			marks[n] = bind(db.Bind(values, n))
		}
		conditions = append(conditions, name+" IN ("+strings.Join(marks, ", ")+")")
	}
	return conditions, args
}

// tripKeys returns the values of the first term that one round trip looks up.
func (l *lookup) tripKeys(trip int) *abi.Vector {
	values := l.terms[0].values
	return values.Slice(trip*keysPerTrip, min((trip+1)*keysPerTrip, values.Len))
}

// statement returns the SELECT of one round trip. owns keeps the rows whose key is
// exactly one of this trip's: a collation that ignores case could return a row to two trips.
func (l *lookup) statement(db *database.DB, selected *catalog.Table, trip int, limit int64) (text string, args []any, owns rowFilter) {
	conditions, args := l.conditions(db, trip, len(l.terms))
	if l.mapping.SourceFilter != "" {
		conditions = append(conditions, l.mapping.SourceFilter)
	}
	owns = func(b *changelog.Batch) *changelog.Batch { return b }
	if l.terms[0].values != nil {
		owns = holding(l.tripKeys(trip))
	}
	var names []string
	for _, c := range selected.Columns {
		name := db.Quote(c.Name)
		if db.Dialect() == database.SQLite && c.Type.Kind == catalog.String {
			name = "+" + name // as in database.DB.Verbatim
		}
		names = append(names, name)
	}
	return fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT %d", strings.Join(names, ", "), db.QuoteTable(l.mapping.Source),
		strings.Join(conditions, " AND "), limit), args, owns
}

type rowFilter = func(*changelog.Batch) *changelog.Batch

// holding returns a filter for the rows whose last column has one of the values.
func holding(values *abi.Vector) rowFilter {
	set := make(map[string]bool, values.Len)
	for i := range values.Len {
		set[string(values.AppendKey(nil, i))] = true
	}
	return func(b *changelog.Batch) *changelog.Batch {
		var key []byte
		var rows []int32
		for i := range b.Len {
			if key = b.Columns[len(b.Columns)-1].AppendKey(key[:0], i); set[string(key)] {
				rows = append(rows, int32(i))
			}
		}
		return b.Take(rows)
	}
}

// rangeOf returns the least and greatest of a vector's integers or times, or an empty range.
func rangeOf(v *abi.Vector) store.Range {
	r := store.Range{Min: math.MaxInt64, Max: math.MinInt64}
	for i := range v.Len {
		if !v.IsNull(i) {
			r.Min, r.Max = min(r.Min, v.Int(i)), max(r.Max, v.Int(i))
		}
	}
	return r
}
