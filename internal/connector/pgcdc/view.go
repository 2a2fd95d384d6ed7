package pgcdc

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
)

// view is what the catalog said of the job's tables and publication at one moment.
type view struct {
	Relations map[uint32]*relation
	// Publication is nil if there is none.
	Publication *publication
	// Xmax and Running say which transactions had not committed.
	Xmax    uint32
	Running []uint32
	// Horizon is the oldest transaction that may yet commit in this database.
	Horizon uint32
	// End is a point in the log after every commit that the view has.
	End logPoint
}

type publication struct {
	OID uint32
	// Version changes when its settings do, but not when it gains or loses a table.
	Version string
	// Complete is set if it publishes every kind of change, and ViaRoot is publish_via_partition_root.
	Complete, ViaRoot bool
}

// logPoint is an LSN that JSON spells as PostgreSQL does.
type logPoint struct{ pglogrepl.LSN }

func (p logPoint) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

func (p *logPoint) UnmarshalText(text []byte) (err error) {
	p.LSN, err = pglogrepl.ParseLSN(string(text))
	return err
}

// sees reports whether a transaction that has committed had done so before the view.
func (v *view) sees(xid uint32) bool {
	return int32(xid-v.Xmax) < 0 && !slices.Contains(v.Running, xid) // the numbers wrap around
}

// look reads the catalog in one statement, so that all of the view is of one moment.
func (s *source) look(ctx context.Context, oids ...uint32) (*view, error) {
	query := viewQuery
	if s.version >= 150000 {
		query = viewQueryWithSchemas
	}
	v := &view{}
	return v, s.conn.QueryRow(ctx, query, oids, s.publication).Scan(v)
}

// Columns that only some versions of PostgreSQL have are read through to_jsonb.
// Transaction numbers are cut to 32 bits, as the stream and the xmin column have them.
const viewQuery = `
WITH publication AS (SELECT xmin::text AS version, * FROM pg_publication WHERE pubname = $2),
  running AS (SELECT xid::text::int8 AS xid FROM pg_snapshot_xip(pg_current_snapshot()) xid)
SELECT json_build_object(
  'End', pg_current_wal_insert_lsn()::text,
  'Xmax', xmax % 4294967296,
  'Running', (SELECT json_agg(xid % 4294967296) FROM running),
  'Horizon', least(xmax, (SELECT min(xid) FROM running WHERE xid % 4294967296 NOT IN (
    SELECT backend_xid::text::int8 FROM pg_stat_activity WHERE datname <> current_database() AND backend_xid IS NOT NULL))) % 4294967296,
  'Publication', (SELECT json_build_object('OID', oid::int8, 'Version', version, 'ViaRoot', pubviaroot,
    'Complete', pubinsert AND pubupdate AND pubdelete AND pubtruncate) FROM publication),
  'Relations', (` + relationsQuery + `))
FROM (SELECT pg_snapshot_xmax(pg_current_snapshot())::text::int8 AS xmax) snapshot`

const relationsQuery = `
SELECT json_object_agg(c.oid, json_build_object('OID', c.oid::int8, 'Schema', n.nspname, 'Name', c.relname, 'Kind', c.relkind,
  'Owned', pg_has_role(c.relowner, 'USAGE'), 'Readable', has_table_privilege(c.oid, 'SELECT'), 'Hidden', row_security_active(c.oid),
  'Routes', published.routes, 'Listed', published.listed, 'Narrowed', published.narrowed, 'ParentPublished', published.parent,
  'Primary', (SELECT to_json(conkey) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
  'Children', (SELECT json_agg(inhrelid::regclass::text ORDER BY inhrelid) FROM pg_inherits WHERE inhparent = c.oid AND c.relkind = 'r'),
  'Attributes', (` + attributesQuery + `), 'Members', tree.members, 'Links', tree.links))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, LATERAL (` + treeQuery + `) tree, LATERAL (` + routesQuery + `) published
WHERE c.oid = ANY ($1)`

// A deferrable key is no replica identity, and may hold duplicates within a transaction.
//
// ATTACH PARTITION updates every column's row in pg_attribute. So a partition was created
// as one if some column's row is still from the same command as that of the system column ctid.
const treeQuery = `
WITH RECURSIVE below (oid, relkind, path, version) AS (
    SELECT c.oid, c.relkind, '{}'::int8[], NULL::text
  UNION ALL
    SELECT k.oid, k.relkind, below.path || k.oid::int8, i.xmin::text
    FROM below JOIN pg_inherits i ON i.inhparent = below.oid JOIN pg_class k ON k.oid = i.inhrelid
    WHERE below.relkind = 'p' AND to_jsonb(i)->>'inhdetachpending' IS DISTINCT FROM 'true')
SELECT array_agg(m.oid) AS oids,
  json_object_agg(m.oid, json_build_object('Version', below.version, 'Born', EXISTS (
    SELECT FROM pg_attribute own JOIN pg_attribute system USING (attrelid)
    WHERE attrelid = m.oid AND own.attnum > 0 AND NOT own.attisdropped AND system.attnum = -1
      AND own.xmin = system.xmin AND own.cmin = system.cmin))) FILTER (WHERE m.oid <> c.oid) AS links,
  json_agg(json_build_object('OID', m.oid::int8, 'Name', m.oid::regclass::text, 'File', m.relfilenode::int8,
    'Toast', m.reltoastrelid::int8, 'Version', m.xmin::text, 'Unlogged', m.relkind = 'r' AND m.relpersistence <> 'p',
    'Foreign', m.relkind = 'f', 'Path', below.path, 'Identity', m.relreplident,
    'Readable', has_table_privilege(m.oid, 'SELECT') AND has_schema_privilege(m.relnamespace, 'USAGE') AND NOT row_security_active(m.oid),
    'Key', (SELECT json_agg(a.attname ORDER BY k.n)
      FROM pg_index i, unnest(i.indkey::int2[]) WITH ORDINALITY k (num, n), pg_attribute a
      WHERE i.indrelid = m.oid AND i.indimmediate AND i.indisvalid AND k.n <= i.indnkeyatts AND a.attrelid = m.oid AND a.attnum = k.num
        AND CASE m.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END))
    ORDER BY m.oid <> c.oid, m.oid) FILTER (WHERE m.oid = c.oid OR m.relkind <> 'p') AS members
FROM below JOIN pg_class m USING (oid)`

// The types below 16384 are built in, and never change.
const attributesQuery = `
SELECT json_agg(json_build_object('Num', a.attnum, 'Name', a.attname, 'Type', a.atttypid::int8, 'Mod', a.atttypmod,
  'NotNull', a.attnotnull, 'Dropped', a.attisdropped, 'Generated', a.attgenerated <> '', 'Virtual', a.attgenerated = 'v',
  'Version', a.xmin::text, 'Labels', types.labels, 'Composites', types.composites,
  'Formula', ` + formulaQuery + `,
  'Missing', (SELECT json_object_agg(m.attrelid, array_to_string(m.attmissingval, '')) FROM pg_attribute m
    WHERE m.attrelid = ANY (tree.oids) AND m.attname = a.attname AND m.atthasmissing)) ORDER BY a.attnum)
FROM pg_attribute a, LATERAL (
  WITH RECURSIVE used (oid) AS (
      SELECT a.atttypid WHERE a.atttypid >= 16384
    UNION
      SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
        SELECT t.typelem UNION ALL SELECT t.typbasetype
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
        UNION ALL SELECT rngsubtype FROM pg_range g
          WHERE t.typtype IN ('r', 'm') AND t.oid IN (rngtypid, (to_jsonb(g)->>'rngmultitypid')::oid)) parts (part)
      WHERE part >= 16384)
  SELECT (SELECT json_object_agg(e.oid, json_build_object('enum', e.enumtypid::int8, 'text', e.enumlabel,
        'version', e.xmin::text, 'order', e.enumsortorder))
      FROM used JOIN pg_enum e ON e.enumtypid = used.oid) AS labels,
    (SELECT json_object_agg(t.oid, json_build_object('name', t.typname, 'fields', (
        SELECT string_agg(CASE WHEN attisdropped THEN 'd' ELSE 'k' END, '' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)))
      FROM used JOIN pg_type t USING (oid) WHERE t.typtype = 'c') AS composites) types
WHERE a.attrelid = c.oid AND a.attnum > 0`

// A publication has a table by its name, by its schema or as one of all tables, or in one of
// those ways through a table that it is a partition of. A route changes if any row that it rests on does.
const routesQuery = `
WITH RECURSIVE above (oid, links) AS (
    SELECT c.oid, ''
  UNION ALL
    SELECT i.inhparent, above.links || '/' || i.xmin::text
    FROM above JOIN pg_class k USING (oid) JOIN pg_inherits i ON i.inhrelid = k.oid WHERE k.relispartition),
  routes (route, own, listed, rows, columns) AS (
      SELECT 'table ' || r.oid || links, links = '', links = '', to_jsonb(r)->>'prqual' IS NULL, to_jsonb(r)->>'prattrs' IS NULL
      FROM above, publication p, pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = above.oid
    UNION ALL
      SELECT 'all' || links, links = '', false, true, true FROM above, publication WHERE puballtables
    ` + schemaRoutesPlace + `)
SELECT json_agg(route) FILTER (WHERE rows AND columns) AS routes, bool_or(listed) AS listed, bool_or(NOT own) AS parent,
  bool_or(NOT columns) OR NOT bool_or(rows) AS narrowed
FROM routes`

const schemaRoutesPlace = "/* schemas */"

// SET SCHEMA updates the table's row in pg_depend, and nothing else does.
var viewQueryWithSchemas = strings.Replace(viewQuery, schemaRoutesPlace, `UNION ALL
      SELECT 'schema ' || s.oid || ' ' || d.xmin::text || links, links = '', false, true, true
      FROM above, publication p, pg_publication_namespace s, pg_depend d
      WHERE s.pnpubid = p.oid AND d.classid = 'pg_class'::regclass AND d.objid = above.oid
        AND d.refclassid = 'pg_namespace'::regclass AND d.refobjid = s.pnnspid`, 1)
