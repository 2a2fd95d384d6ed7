package pgcdc

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// relation is what the catalog says of a table now, which may be ahead of the stream.
type relation struct {
	OID          uint32
	Schema, Name string
	Kind         string
	Logged       bool
	// Owned, Readable and Published concern the job's role and its publication.
	Owned, Readable, Published bool
	// Attributes are in order, the dropped ones among them.
	Attributes []attribute
	// Members are the table itself and, if it is partitioned, the partitions that hold its rows.
	Members []member
}

type attribute struct {
	Num                         int16
	Name                        string
	Type                        uint32
	Mod                         int32
	NotNull, Dropped, Generated bool
	// Filled is set if new rows get a value by default.
	Filled bool
	// Missing is the value in the rows that are older than the column, if PostgreSQL keeps it aside.
	Missing *string
	// Version changes whenever the column is altered.
	Version string
}

type member struct {
	OID  uint32
	Name string
	// File changes when the rows are rewritten or truncated. It is 0 for a partitioned table.
	File     uint32
	Identity string
	// Key has the columns of the index that is its replica identity, or else of its primary key.
	Key []string
}

// A deferrable key is no replica identity, and may hold duplicates within a transaction.
const relationsQuery = `
SELECT json_build_object('OID', c.oid::int8, 'Schema', n.nspname, 'Name', c.relname, 'Kind', c.relkind,
  'Logged', c.relpersistence = 'p', 'Owned', pg_has_role(c.relowner, 'USAGE'), 'Readable', has_table_privilege(c.oid, 'SELECT'),
  'Published', EXISTS (SELECT FROM pg_publication p WHERE p.pubname = $2 AND
    (p.puballtables OR EXISTS (SELECT FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid)
      OR EXISTS (SELECT FROM pg_publication_tables t WHERE t.pubname = $2 AND t.schemaname = n.nspname AND t.tablename = c.relname))),
  'Attributes', (SELECT json_agg(json_build_object('Num', a.attnum, 'Name', a.attname, 'Type', a.atttypid::int8, 'Mod', a.atttypmod,
      'NotNull', a.attnotnull, 'Dropped', a.attisdropped, 'Generated', a.attgenerated <> '', 'Version', a.xmin::text,
      'Filled', a.atthasdef OR a.attidentity <> '' OR EXISTS (SELECT FROM pg_type WHERE oid = a.atttypid AND typdefault IS NOT NULL),
      'Missing', (SELECT array_to_string(m.attmissingval, '') FROM pg_attribute m
        WHERE m.attrelid = ANY (tree.oids) AND m.attname = a.attname AND m.atthasmissing LIMIT 1)) ORDER BY a.attnum)
    FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0),
  'Members', (SELECT json_agg(json_build_object('OID', m.oid::int8, 'Name', m.oid::regclass::text, 'File', m.relfilenode::int8,
      'Identity', m.relreplident, 'Key', (SELECT json_agg(a.attname ORDER BY k.n)
        FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k (num, n), pg_attribute a
        WHERE i.indrelid = m.oid AND i.indimmediate AND i.indisvalid AND k.n <= i.indnkeyatts AND a.attrelid = m.oid AND a.attnum = k.num
          AND CASE m.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END)) ORDER BY m.oid <> c.oid, m.oid)
    FROM pg_class m WHERE m.oid = ANY (tree.oids)))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
  LATERAL (WITH RECURSIVE below (oid, relkind) AS (SELECT c.oid, c.relkind UNION ALL
      SELECT k.oid, k.relkind FROM below JOIN pg_inherits ON inhparent = below.oid JOIN pg_class k ON k.oid = inhrelid WHERE below.relkind = 'p')
    SELECT array_agg(oid) AS oids FROM below WHERE oid = c.oid OR relkind <> 'p') tree
WHERE c.oid = ANY ($1)`

// relations returns those of the tables that exist.
func (s *source) relations(ctx context.Context, oids ...uint32) (map[uint32]*relation, error) {
	rows, _ := s.conn.Query(ctx, relationsQuery, oids, s.publication) // CollectRows has the error
	all, err := pgx.CollectRows(rows, pgx.RowTo[*relation])
	found := map[uint32]*relation{}
	for _, r := range all {
		found[r.OID] = r
	}
	return found, err
}

func (r *relation) String() string { return r.Schema + "." + r.Name }

func (r *relation) partitioned() bool { return r.Kind == "p" }

// rows names the table's rows in SQL, without those of tables that inherit from it.
func (r *relation) rows() string {
	if r.partitioned() {
		return quote(r.Schema, r.Name)
	}
	return "ONLY " + quote(r.Schema, r.Name)
}

// sent returns the columns that changes carry.
func (r *relation) sent() []attribute {
	return slices.DeleteFunc(slices.Clone(r.Attributes), func(a attribute) bool { return a.Dropped || a.Generated })
}

func (r *relation) files() map[uint32]uint32 {
	files := map[uint32]uint32{}
	for _, m := range r.Members {
		files[m.OID] = m.File
	}
	return files
}

func (m member) identified() bool { return m.Identity == "f" || m.Identity != "n" && m.Key != nil }

// unidentified reports whether publishing the table makes some of its updates fail.
func (r *relation) unidentified() bool {
	return slices.ContainsFunc(r.Members, func(m member) bool { return m.File != 0 && !m.identified() })
}

// identity returns the numbers of the key's columns, and whether changes carry their whole old row.
func (r *relation) identity() (key []int16, whole bool, err error) {
	root := r.Members[0]
	// A partition may be added with any identity, so a key is the safer guide.
	whole = root.Identity == "f" && (!r.partitioned() || root.Key == nil)
	for _, m := range r.Members {
		if m.Identity != "f" && (whole || !m.identified() || !slices.Equal(m.Key, root.Key)) {
			return nil, false, fmt.Errorf("table %s has no usable key or replica identity, so PostgreSQL cannot publish its updates and "+
				"deletes; give it a primary key that is not deferrable, or run: ALTER TABLE %[1]s REPLICA IDENTITY FULL", m.Name)
		}
	}
	key, err = r.numbers(root.Key)
	if whole && err != nil {
		return nil, true, nil // the whole row will do
	}
	return key, whole, err
}

// numbers finds a key's columns.
func (r *relation) numbers(names []string) (key []int16, err error) {
	sent := r.sent()
	for _, name := range names {
		i := slices.IndexFunc(sent, func(a attribute) bool { return a.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("table %s: its changes do not carry the key column %q, which is generated or does not exist; "+
				"choose another key, with REPLICA IDENTITY FULL", r, name)
		}
		key = append(key, sent[i].Num)
	}
	return key, nil
}

// walEnd returns a point after every commit so far, which the stream will soon
// reach: if the log is not flushed that far, a commit of our own sees to it.
func (s *source) walEnd(ctx context.Context) (lsn pglogrepl.LSN, err error) {
	err = s.conn.QueryRow(ctx, `SELECT lsn::text, CASE WHEN lsn > pg_current_wal_flush_lsn() THEN pg_current_xact_id()::text END
		FROM pg_current_wal_insert_lsn() lsn`).Scan(&lsn, nil)
	return lsn, err
}
