package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// generatedSetting keeps updates working where a stored generated column is part of the replica identity.
// Since PostgreSQL 18 they fail unless the publication has that column.
const generatedSetting = "publish_generated_columns = stored"

func (s *source) publishesGenerated() bool { return s.version >= 180000 }

// publish makes the job's own publication anew.
func (s *source) publish(ctx context.Context) error {
	if s.borrowed {
		return nil
	}
	relations, err := s.relations(ctx, s.oids()...)
	if err != nil {
		return err
	}
	var tables []string
	for _, l := range s.layouts {
		r := relations[l.OID]
		if r == nil || r.unwritable() != nil {
			return errChangedAtStart(l.named())
		}
		tables = append(tables, r.rows())
	}
	settings := "publish_via_partition_root = true"
	if s.publishesGenerated() {
		settings += ", " + generatedSetting
	}
	// The statements of one query are one transaction.
	_, err = s.conn.Exec(ctx, fmt.Sprintf("DROP PUBLICATION IF EXISTS %s; CREATE PUBLICATION %[1]s FOR TABLE %s WITH (%s); %s",
		quote(s.publication), strings.Join(tables, ", "), settings, s.markStatement(true)))
	return err
}

func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// upgradePublication deals with a publication that an earlier version made, whose positions have no baseline.
func (s *source) upgradePublication(ctx context.Context) error {
	if s.borrowed {
		return s.checkBorrowedUnaltered(ctx)
	}
	m, oid, err := s.markOf(ctx, s.slot)
	if err != nil || m.job == "" || m.store != "" {
		return err
	}
	var lacksGenerated, altered bool
	// The publication, its entries and its comment were made in one transaction.
	err = s.conn.QueryRow(ctx, `SELECT to_jsonb(p)->>'pubgencols' IS NOT DISTINCT FROM 'n',
		p.xmin <> d.xmin AND to_jsonb(p)->>'pubgencols' IS DISTINCT FROM 's'
			OR EXISTS (SELECT FROM pg_publication_rel r WHERE prpubid = p.oid AND prrelid = ANY ($2) AND r.xmin <> d.xmin)
		FROM pg_publication p JOIN pg_description d ON d.objoid = p.oid AND d.classoid = 'pg_publication'::regclass
		WHERE p.oid = $1`, oid, s.oids()).Scan(&lacksGenerated, &altered)
	switch {
	case err != nil:
	case altered:
		err = s.errPublicationAltered()
	case lacksGenerated:
		_, err = s.conn.Exec(ctx, fmt.Sprintf("ALTER PUBLICATION %s SET (%s)", quote(s.publication), generatedSetting))
	}
	return err
}

// checkBorrowedUnaltered stands in for a baseline. An entry that is not of its publication's
// transaction shows that one of them was altered, and the slot shows whether that can be after the position.
func (s *source) checkBorrowedUnaltered(ctx context.Context) error {
	var altered bool
	err := s.conn.QueryRow(ctx, `SELECT EXISTS (
		SELECT FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid, pg_replication_slots slot
		WHERE p.pubname = $1 AND r.prrelid = ANY ($2) AND slot.slot_name = $3 AND r.xmin <> p.xmin
			AND (age(p.xmin) BETWEEN 0 AND age(slot.catalog_xmin) OR age(r.xmin) BETWEEN 0 AND age(slot.catalog_xmin)))`,
		s.publication, s.oids(), s.slot).Scan(&altered)
	if err == nil && altered {
		return s.errPublicationAltered()
	}
	return err
}

// renewPublication is called when the job resumes. It marks the job's publication as this store's, and takes
// out the tables that have left the job, whose updates would fail if they lost their key.
func (s *source) renewPublication(ctx context.Context) error {
	m, oid, err := s.markOf(ctx, s.slot)
	if err != nil || s.borrowed || m.job == "" {
		return err
	}
	var unlisted, statements []string
	err = s.conn.QueryRow(ctx, `SELECT array_agg('ONLY ' || prrelid::regclass) FROM pg_publication_rel
		WHERE prpubid = $1 AND prrelid <> ALL ($2)`, oid, s.oids()).Scan(&unlisted)
	if unlisted != nil {
		statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s", quote(s.publication), strings.Join(unlisted, ", ")))
	}
	if m != s.ownMark(false) {
		statements = append(statements, s.markStatement(false))
	}
	if err == nil && statements != nil {
		_, err = s.conn.Exec(ctx, strings.Join(statements, "; "))
	}
	return err
}

// unwritable says why PostgreSQL refuses updates of the table while any publication has it, or returns nil.
func (r *relation) unwritable() error {
	virtual := slices.IndexFunc(r.Attributes, func(a attribute) bool { return a.Virtual && !a.Dropped })
	for _, m := range r.leaves() {
		if !m.identified() {
			return errNoIdentity(m)
		}
		if m.Identity == "f" && virtual >= 0 {
			return fmt.Errorf("table %s has REPLICA IDENTITY FULL and the virtual generated column %q, so PostgreSQL refuses its updates "+
				"while it is published; make the column STORED, or give the table a primary key and REPLICA IDENTITY DEFAULT",
				m.Name, r.Attributes[virtual].Name)
		}
	}
	return nil
}

func errNoIdentity(m member) error {
	return fmt.Errorf("table %s has no usable key or replica identity, so PostgreSQL cannot publish its updates and "+
		"deletes; give it a primary key that is not deferrable, or run: ALTER TABLE %[1]s REPLICA IDENTITY FULL", m.Name)
}

// unpublishUnwritable takes out of the job's own publication each table whose updates it makes fail, and fails if there is one.
func (s *source) unpublishUnwritable(ctx context.Context, v *view) error {
	var faults []error
	for _, l := range s.layouts {
		r := v.Relations[l.OID]
		if r == nil {
			continue
		}
		if why := r.unwritable(); why != nil {
			faults = append(faults, l.gap(CauseIdentity, "%v", why), s.unpublish(ctx, r))
		}
	}
	return errors.Join(faults...)
}

// unpublish lets the application update a table again. While a job is only planned, it says how.
func (s *source) unpublish(ctx context.Context, r *relation) error {
	if s.borrowed || !r.Listed {
		return nil
	}
	m, _, err := s.markOf(ctx, s.publication)
	if err != nil || m.job == "" {
		return err
	}
	statement := fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE %s", quote(s.publication), r.rows())
	if !s.setup.Running && s.baseline == nil {
		return fmt.Errorf("until then its updates fail, unless you run the job or: %s", statement)
	}
	_, err = s.conn.Exec(ctx, statement)
	return err
}
