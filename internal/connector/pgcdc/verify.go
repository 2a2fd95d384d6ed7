package pgcdc

// Doubts are settled by four facts about a table's rows:
//
//   - A row keeps its transaction number (xmin) through VACUUM FULL, CLUSTER and SET TABLESPACE. None does
//     through TRUNCATE or an ALTER TABLE that rewrites. So one row older than the baseline clears its file.
//   - The position has the number of rows. If the stream's inserts and deletes bring that to the number
//     in the table, no row left unseen.
//   - A row that the stream is yet to send, with the values that the table has, is right whatever befell it.
//   - So is a row that equals the job's own copy of it, or a column that has the job's checksum of it (checksum.go).

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// verify is the rest of check, for a view with open doubts. It looks again, in a transaction in which
// the tables' rows agree with the catalog. That needs a reader's lock from before the transaction's snapshot.
func (s *source) verify(ctx context.Context, doubts []*doubt) error {
	locked := map[uint32]bool{}
	unlocked := func(d *doubt) bool { return d.open() && !locked[d.now.OID] }
	for {
		begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
		for _, d := range doubts {
			locked[d.now.OID] = locked[d.now.OID] || d.open()
			if locked[d.now.OID] && d.now.Readable {
				begin += "; LOCK " + d.now.rows() + " IN ACCESS SHARE MODE"
			}
		}
		var v *view
		_, err := s.conn.Exec(ctx, begin)
		if err == nil {
			v, err = s.look(ctx, s.oids()...)
		}
		if err == nil {
			doubts, err = s.compare(v)
		}
		again := err == nil && slices.ContainsFunc(doubts, unlocked)
		if err == nil && !again {
			err = s.settle(ctx, v, doubts)
		}
		_, endErr := s.conn.Exec(ctx, "ROLLBACK")
		switch {
		case err != nil:
			return err
		case endErr != nil:
			return endErr
		case !again:
			s.advance(v, doubts)
			return nil
		}
	}
}

// settle fails unless the rows clear every doubt.
func (s *source) settle(ctx context.Context, v *view, doubts []*doubt) error {
	var proofs []*proof
	for _, d := range doubts {
		if !d.open() {
			continue
		}
		p := &proof{source: s, doubt: d}
		if err := p.prepare(ctx); err != nil {
			return err
		}
		p.startChecksum()
		if p.counts() || p.wantsChecksum || len(p.scans)+len(p.replacing) > 0 {
			proofs = append(proofs, p)
		}
	}
	// The first pass keeps no rows, and often shows that a TRUNCATE leaves nothing to compare.
	if err := s.survey(ctx, v, proofs); err != nil {
		return err
	}
	var comparing []*proof
	for _, p := range proofs {
		if p.tally.noteColumns(p.now.sent()); p.tally.readded != "" {
			return p.layout.errReadded(p.tally.readded)
		}
		if err := p.checkCount(ctx); err != nil {
			return err
		}
		p.dropTruncatedScans()
		if err := p.compareChecksum(ctx); err != nil {
			return err
		}
		if len(p.scans) > 0 {
			p.tally = newTally(p.doubt, true)
			p.tally.keepsOlder = !p.layout.Whole && slices.ContainsFunc(p.scans, func(sc scan) bool { return sc.rekeyed })
			comparing = append(comparing, p)
		}
	}
	if err := s.survey(ctx, v, comparing); err != nil {
		return err
	}
	for _, p := range comparing {
		for _, sc := range p.scans {
			if err := p.checkRows(ctx, sc); err != nil {
				return err
			}
		}
	}
	return nil
}

// proof is the work of settling one table's doubts.
type proof struct {
	source *source
	*doubt
	// miscounted is the gap that a wrong number of rows would show, or nil if no row can have left.
	miscounted error
	scans      []scan
	tally      *tally
}

// scan is a set of rows that must each be as the stream last sends it.
type scan struct {
	// rows is what follows FROM, and ends in a condition.
	rows string
	// needs are the columns that the stream must send for each row. Those that it does send must always agree.
	needs []attribute
	// anyWrite is set if a write of the row will do, though it lacks a large value that it did not change.
	anyWrite bool
	// inserted is set if the stream must have each row's insert too.
	inserted bool
	// rekeyed is set if the values by which changes name their row may have been rewritten.
	rekeyed bool
	// fills are the new columns, each of which must hold one value in all the rows for which it is not sent.
	fills []attribute
	// refiled are the members whose new file is the reason for the scan, and versions the transactions that altered its columns.
	refiled  []member
	versions []string
	gap      error
}

func (p *proof) counts() bool { return p.miscounted != nil || p.wantsCount }

// isOld is a condition for the rows from before the baseline.
func (p *proof) isOld() string {
	return fmt.Sprintf("age(xmin) > age('%d'::xid)", p.source.baseline.Horizon)
}

func (p *proof) rowsOf(m member) string {
	if m.Readable {
		return "ONLY " + m.Name + " WHERE true"
	}
	return fmt.Sprintf("%s WHERE tableoid = %d", p.now.rows(), m.OID)
}

// prepare clears what it can without the stream, and says what the stream must show.
func (p *proof) prepare(ctx context.Context) error {
	p.tally = newTally(p.doubt, false)
	if p.now.rowsReadable() {
		if err := p.clearByOldRows(ctx); err != nil {
			return err
		}
	}
	p.planCount()
	for _, sc := range p.planScans() {
		if !p.now.rowsReadable() {
			if sc.needs == nil && sc.fills == nil {
				continue // a new label or column is routine, and nothing suggests a rename
			}
			return p.unverifiable(sc.gap)
		}
		var some bool
		if err := p.source.conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+sc.rows+")").Scan(&some); err != nil {
			return err
		}
		if some || sc.rekeyed || sc.fills != nil {
			p.scans = append(p.scans, sc)
		}
	}
	if p.miscounted != nil && !p.now.rowsReadable() {
		return p.unverifiable(p.miscounted)
	}
	return nil
}

func (p *proof) unverifiable(gap error) error {
	return fmt.Errorf("role %s may not read all rows of table %s, which could rule this out: %w", p.source.config.User, p.now, gap)
}

func (p *proof) clearByOldRows(ctx context.Context) error {
	var refiled []member
	for _, m := range p.refiled {
		query := fmt.Sprintf("SELECT %s FROM %s AND %s LIMIT 1", selectList(p.added), p.rowsOf(m), p.isOld())
		result := p.source.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		if len(result.Rows) == 0 {
			refiled = append(refiled, m)
			continue
		}
		// The row has not been written since the columns were added, so it has their defaults.
		for i, a := range p.added {
			p.fills[a.Num] = textOrNull(result.Rows[0][i])
		}
		p.altered, p.added = nil, nil
	}
	p.refiled = refiled
	return nil
}

// mayBeAltered reports whether a member's new file may be the work of ALTER TABLE.
func (p *proof) mayBeAltered(m member) bool {
	return m.Toast == 0 || m.Toast != p.was.Files[m.OID].Toast
}

func (p *proof) planCount() {
	const unsent = "for which PostgreSQL sends no changes"
	switch {
	case len(p.lost) > 0:
		p.miscounted = p.layout.gap(CausePartition, "a partition was detached or dropped with its rows, "+unsent)
	case len(p.reattached) > 0:
		p.miscounted = p.errReattached(p.reattached[0])
	case len(p.refiled) > 0 && p.now.partitioned():
		p.miscounted = p.layout.gap(CausePartition, "partition %s was truncated, or UNLOGGED for a while, "+unsent, namesOf(p.refiled))
	case len(p.attached) > 0 && p.source.rows[p.stream] < 0 && !slices.ContainsFunc(p.attached, member.refiled):
		// There is no number to compare, but the scan of a partition that was never truncated sees each row that it brought and still has.
	case len(p.attached) > 0:
		p.miscounted = p.errAttached(p.attached[0])
	case len(p.refiled) > 0 && !p.now.Listed && p.mayBeAltered(p.refiled[0]):
		p.miscounted = p.errUnlogged(p.refiled[0])
	}
}

func (p *proof) planScans() (scans []scan) {
	var kept []attribute
	for _, a := range p.now.written() {
		if _, known := p.was.Columns[a.Num]; known {
			kept = append(kept, a)
		}
	}
	for _, m := range p.attached {
		scans = append(scans, scan{rows: p.rowsOf(m), needs: kept, inserted: true, gap: p.errAttached(m)})
	}
	for _, m := range p.reattached {
		rows := p.rowsOf(m) + " AND NOT " + p.isOld()
		scans = append(scans, scan{rows: rows, needs: kept, inserted: true, gap: p.errReattached(m)})
	}
	all := p.now.rows() + " WHERE true"
	if len(p.added) > 0 {
		gap := p.layout.gap(CauseColumn, "column %s was added with values that PostgreSQL did not send, as with a volatile default",
			quoted(p.added))
		scans = append(scans, scan{rows: all, fills: p.added, refiled: p.refiled, versions: versionsOf(p.added), gap: gap})
	}
	rewritable := !slices.ContainsFunc(p.refiled, func(m member) bool { return !p.mayBeAltered(m) })
	if len(p.altered) > 0 && rewritable {
		gap := p.layout.gap(CauseColumn, "column %s was altered, and PostgreSQL rewrote its values without sending them", quoted(p.altered))
		scans = append(scans, scan{rows: all, needs: p.altered, rekeyed: slices.ContainsFunc(p.altered, p.rekeys),
			refiled: p.refiled, versions: versionsOf(p.altered), gap: gap})
	}
	for _, m := range p.refiled {
		// A rewrite for a column's sake leaves the other columns as they were, but cannot be told from one for SET LOGGED.
		if p.now.canLoseRows() && p.mayBeAltered(m) {
			scans = append(scans, scan{rows: p.rowsOf(m), needs: kept, anyWrite: len(p.altered)+len(p.added) > 0,
				refiled: []member{m}, gap: p.errUnlogged(m)})
		}
	}
	if len(p.replacing) > 0 {
		// A message cannot tell a new column from one that was renamed to its name and then dropped. The values can.
		scans = append(scans, scan{rows: all + " AND NOT " + p.isOld(), gap: p.layout.errReadded(p.replacing[0].Name)})
	}
	for _, l := range p.labels {
		sc := scan{rows: all + " AND " + l.condition(), gap: p.errLabel(l.column, l.label)}
		if !l.renamed {
			sc.rows += " AND NOT " + p.isOld()
		}
		if l.recent && p.layout.Whole {
			// With no copy to compare, only a row that is older than its label shows a rename.
			sc.rows = fmt.Sprintf("%s AND %s AND %s = %s", all, p.isOld(), quote(l.column.Name)+"::text", literal(l.Text))
		}
		if l.renamed || p.identifies(l.column) && p.now.rowsReadable() {
			sc.needs = []attribute{l.column}
		}
		scans = append(scans, sc)
	}
	return scans
}

// rekeys reports whether rewriting a column would make the stream name rows by values that the job has not seen.
// A whole old row with a key is still found, so there the routine cause of a new version gets the benefit of the doubt.
func (p *proof) rekeys(a attribute) bool {
	routine := p.was.Columns[a.Num].Missing && len(p.layout.Key) > 0 && !slices.Contains(p.layout.Key, a.Num)
	return p.identifies(a) && !routine
}

// condition holds for every row that has the label, and within other types for some more.
func (l labelDoubt) condition() string {
	column := quote(l.column.Name) + "::text"
	if l.column.Type == l.Enum {
		return column + " = " + literal(l.Text)
	}
	// Arrays, composites and ranges escape these two characters.
	plain, _, _ := strings.Cut(strings.ReplaceAll(l.Text, `\`, `"`), `"`)
	return fmt.Sprintf("strpos(%s, %s) > 0", column, literal(plain))
}

func (p *proof) errAttached(m member) error {
	return p.layout.gap(CausePartition, "partition %s was attached with rows, which PostgreSQL does not send", m.Name)
}

func (p *proof) errReattached(m member) error {
	return p.layout.gap(CausePartition, "partition %s was detached for a while, and PostgreSQL did not send its changes", m.Name)
}

func (p *proof) errUnlogged(m member) error {
	what := "it"
	if m.OID != p.now.OID {
		what = "partition " + m.Name
	}
	return p.layout.gap(CauseUnlogged, "%s was rewritten, as when it is UNLOGGED for a while, so changes may be missing", what)
}

func (p *proof) checkCount(ctx context.Context) error {
	if !p.counts() {
		return nil
	}
	rows, err := p.source.count(ctx, p.now)
	if err != nil {
		return err
	}
	expected := p.tally.net
	if !p.tally.truncated {
		expected += p.source.rows[p.stream]
	}
	if p.miscounted != nil && !p.tally.truncated && p.source.rows[p.stream] < 0 {
		return fmt.Errorf("the saved position lacks the number of rows of table %s, which could rule this out: %w", p.now, p.miscounted)
	}
	if p.miscounted != nil && rows != expected {
		return p.miscounted
	}
	if p.wantsCount && !p.tally.truncated {
		p.source.rows[p.stream] = rows - p.tally.net
	}
	return nil
}

// dropTruncatedScans drops those whose files were last replaced by a TRUNCATE that the stream has.
// Within that transaction the order is not known, so it must not have altered the columns too.
func (p *proof) dropTruncatedScans() {
	p.scans = slices.DeleteFunc(p.scans, func(sc scan) bool {
		if !p.tally.truncated || sc.refiled == nil || slices.Contains(sc.versions, p.tally.truncatedBy) {
			return false
		}
		return !slices.ContainsFunc(sc.refiled, func(m member) bool { return m.Version != p.tally.truncatedBy })
	})
}

func (p *proof) checkRows(ctx context.Context, sc scan) error {
	if sc.rekeyed && p.tally.touchedOlder {
		if err := p.checkOlderKeys(sc); err != nil {
			return err
		}
	}
	comparison, kept := p.tally.compare(sc), newExpecter(p, sc, false)
	err := p.eachRow(ctx, sc.rows, func(row []value) error {
		switch verdict := comparison.judge(row); {
		case verdict == accounted:
			return nil
		case verdict == unsent && kept != nil:
			return kept.add(row)
		}
		return sc.gap
	})
	if err != nil {
		return err
	}
	for _, a := range sc.fills {
		f := p.tally.fills[a.Num]
		if f.varies {
			return sc.gap
		}
		p.fills[a.Num] = f.text
	}
	if kept == nil {
		return nil
	}
	return kept.flush()
}

// checkOlderKeys fails unless the job has a row for each key by which the stream names one that it did not insert.
func (p *proof) checkOlderKeys(sc scan) error {
	kept := newExpecter(p, sc, true)
	if kept == nil {
		return sc.gap
	}
	for _, row := range p.tally.older {
		if err := kept.add(row); err != nil {
			return err
		}
	}
	return kept.flush()
}

// eachRow reads through a cursor, so that it can end at the first wrong row however large the table is.
func (p *proof) eachRow(ctx context.Context, from string, visit func(row []value) error) error {
	conn := p.source.conn.PgConn()
	declare := fmt.Sprintf("DECLARE doubted NO SCROLL CURSOR FOR SELECT %s FROM %s", selectList(p.tally.columns), from)
	if err := conn.Exec(ctx, declare).Close(); err != nil {
		return err
	}
	row := make([]value, len(p.tally.columns))
	for {
		result := conn.ExecParams(ctx, "FETCH 1000 FROM doubted", nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		if len(result.Rows) == 0 {
			return conn.Exec(ctx, "CLOSE doubted").Close()
		}
		for _, texts := range result.Rows {
			setValues(row, texts)
			if err := visit(row); err != nil {
				return err
			}
		}
	}
}

func selectList(columns []attribute) string {
	var names []string
	for _, a := range columns {
		names = append(names, quote(a.Name))
	}
	return strings.Join(names, ", ")
}

// quoted names columns of which any one may be at fault.
func quoted(columns []attribute) string {
	var names []string
	for _, a := range columns {
		names = append(names, fmt.Sprintf("%q", a.Name))
	}
	return strings.Join(names, " or ")
}

func namesOf(members []member) string {
	const most = 3
	var names []string
	for _, m := range members[:min(len(members), most)] {
		names = append(names, m.Name)
	}
	if len(members) > most {
		names = append(names, "another")
	}
	return strings.Join(names, " or ")
}

func versionsOf(columns []attribute) (versions []string) {
	for _, a := range columns {
		versions = append(versions, a.Version)
	}
	return versions
}

func textOrNull(text []byte) *string {
	if text == nil {
		return nil
	}
	return new(string(text))
}
