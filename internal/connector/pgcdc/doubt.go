package pgcdc

import (
	"maps"
	"slices"
	"strconv"
)

// doubt has the differences between a table and its baseline that only its rows can explain.
type doubt struct {
	stream int
	layout *layout
	was    *tableBaseline
	now    *relation

	// lost are the partitions that have left, and attached those that may have brought rows.
	// reattached were away for a while.
	lost                 []uint32
	attached, reattached []member
	// refiled are the members whose rows are in a new file.
	refiled []member
	// altered are the columns that an ALTER TABLE may have rewritten, and added those that it may have filled.
	altered, added []attribute
	labels         []labelDoubt
	// replacing are the new columns, if some column that the stream has or may have is dropped now.
	replacing []attribute
	// wantsCount is set if the number of rows is not known yet, and should be.
	wantsCount bool
	// wantsChecksum is the same for its checksums.
	wantsChecksum bool

	// fills has what each new column holds in the rows that were there before it.
	fills map[int16]*string
}

// labelDoubt is a label that the stream may have sent under another name.
type labelDoubt struct {
	column attribute
	label
	// renamed is set if its name is not the baseline's. Otherwise it is new, or has its old name again.
	renamed bool
	// recent is set if its former name is not known, only that it was added or renamed since the baseline.
	recent bool
}

func (d *doubt) moved() bool { return len(d.lost)+len(d.attached)+len(d.reattached) > 0 }

func (d *doubt) open() bool {
	return d.moved() || len(d.refiled)+len(d.labels)+len(d.replacing) > 0 || d.wantsCount || d.wantsChecksum
}

func (d *doubt) compareStorage(partial bool) {
	leaves := d.now.leaves()
	present := map[uint32]bool{}
	var intact bool
	for _, m := range leaves {
		present[m.OID] = true
		was, known := d.was.Files[m.OID]
		joined := slices.ContainsFunc(m.Path, d.joined)
		switch {
		case known && joined && !partial:
			d.reattached = append(d.reattached, m)
		case known && (was.File == m.File || was.File == 0):
			intact = true
		case !known && joined:
			d.attached = append(d.attached, m)
		case known || m.refiled():
			d.refiled = append(d.refiled, m)
		}
	}
	for oid := range d.was.Files {
		if !present[oid] {
			d.lost = append(d.lost, oid)
		}
	}
	// A column is rewritten in every partition or in none.
	rewritten := !intact && len(d.refiled) > 0
	for _, a := range d.now.written() {
		was, known := d.was.Columns[a.Num]
		if known {
			if rewritten && was.Version != a.Version {
				d.altered = append(d.altered, a)
			}
			continue
		}
		if slices.ContainsFunc(d.now.Attributes, d.newlyDropped) {
			d.replacing = append(d.replacing, a)
		}
		d.fills[a.Num] = d.missing(a)
		if rewritten && d.fills[a.Num] == nil {
			d.added = append(d.added, a)
		}
	}
	if !d.now.canLoseRows() && len(d.altered)+len(d.added) == 0 {
		d.refiled = nil // only TRUNCATE changes rows in this way, and the stream has that
	}
}

func (d *doubt) newlyDropped(a attribute) bool {
	return a.Dropped && (d.layout.index(a.Num) >= 0 || a.Num > d.layout.Last)
}

// canLoseRows reports whether a new file can mean that rows changed unseen, though no column did.
// PostgreSQL refuses SET UNLOGGED for a table that a publication names.
func (r *relation) canLoseRows() bool { return r.partitioned() || !r.Listed }

// joined reports whether a partition has been attached since the baseline.
func (d *doubt) joined(partition uint32) bool {
	now := d.now.Links[partition]
	if version, known := d.was.Links[partition]; known {
		return version != now.Version
	}
	return !now.Born
}

// missing returns the default that PostgreSQL keeps aside for the rows that are older than a column.
// Any rewrite discards it. An attached partition may have one from its own past.
func (d *doubt) missing(a attribute) *string {
	for _, oid := range slices.Sorted(maps.Keys(a.Missing)) {
		if !slices.ContainsFunc(d.attached, func(m member) bool { return m.OID == oid }) {
			return new(a.Missing[oid])
		}
	}
	return nil
}

// compareTypes looks for changes to types, which change how values are spelled without touching a row.
func (d *doubt) compareTypes(afterSnapshot bool) error {
	for _, a := range d.now.sent() {
		was := d.was.Columns[a.Num]
		for oid, now := range a.Composites {
			if old, known := was.Composites[oid]; known && old.Fields != now.Fields {
				return d.layout.gap(CauseType, "column %q: composite type %s gained or lost a field, for which PostgreSQL sends no changes",
					a.Name, now.Name)
			}
		}
		for oid, now := range a.Labels {
			old, known := was.Labels[oid]
			untouched := old.Version == now.Version || old.Order != now.Order
			if known && old.Text == now.Text && untouched {
				continue
			}
			// The rows that remain cannot show under what name a row was deleted, or read by the snapshot.
			if known && (afterSnapshot || d.identifies(a)) {
				return d.errLabel(a, now)
			}
			d.labels = append(d.labels, labelDoubt{column: a, label: now, renamed: known && old.Text != now.Text})
		}
	}
	return nil
}

// doubtRecentLabels stands in for compareTypes where the baseline has no labels.
func (d *doubt) doubtRecentLabels(horizon uint32, v *view) {
	if !d.now.rowsReadable() {
		return
	}
	for _, a := range d.now.written() {
		for _, l := range a.Labels {
			version, _ := strconv.ParseUint(l.Version, 10, 32) // PostgreSQL spelled it
			if uint32(version)-horizon < v.Xmax-horizon && d.layout.index(a.Num) >= 0 {
				d.labels = append(d.labels, labelDoubt{column: a, label: l, renamed: true, recent: true})
			}
		}
	}
}

// identifies reports whether changes name their row by this column, among others.
func (d *doubt) identifies(a attribute) bool {
	if d.layout.Whole {
		_, known := d.was.Columns[a.Num]
		return known && !a.Generated
	}
	return slices.Contains(d.layout.Identity, a.Num)
}

func (d *doubt) errLabel(a attribute, l label) error {
	return d.layout.gap(CauseType, "column %q: the enum label that is now %q was renamed, for which PostgreSQL sends no changes",
		a.Name, l.Text)
}
