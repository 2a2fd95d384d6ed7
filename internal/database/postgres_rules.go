package database

import (
	"context"
	"fmt"

	"github.com/millrace-project/millrace/catalog"
)

// postgresTree finds table $1.$2, and lists it with its partitions, which may have rules of their own.
const postgresTree = `
WITH target AS (SELECT c.* FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2),
  tree AS (SELECT oid FROM target UNION SELECT relid::oid FROM target, pg_partition_tree(target.oid))`

const (
	// Bit 8 of tgtype stands for DELETE, as does the event 4 of a rule. Event 1 is a view's SELECT.
	postgresTriggers = postgresTree + `
SELECT tgname, (tgtype & 8 <> 0)::int FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tree) AND NOT tgisinternal AND tgenabled IN ('O', 'A')
UNION SELECT rulename, (ev_type = '4')::int FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM tree) AND ev_type <> '1'`

	postgresUniqueIndexes = postgresTree + `
SELECT (NOT indimmediate)::int, concat_ws(' ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid),
  (SELECT string_agg(concat_ws(' ', attname, CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END), ' ')
    FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])))
FROM pg_index WHERE indrelid IN (SELECT oid FROM tree) AND (indisunique OR indisexclusion)`

	// Any type that is not known to compare exactly counts as loose.
	postgresColumnRules = postgresTree + `
SELECT attname, (attidentity = 'a')::int,
  (NOT (b.typtype = 'e' OR b.oid = ANY ('{int2,int4,int8,bool,text,varchar,bpchar,bytea,uuid,date,time,timestamp,timestamptz}'::regtype[]))
    OR EXISTS (SELECT FROM pg_collation c WHERE NOT c.collisdeterministic AND (c.oid = attcollation
      OR c.oid IN (SELECT indcollation[k] FROM pg_index, generate_series(0, indnkeyatts - 1) k
        WHERE indrelid = attrelid AND indisunique AND indkey[k] = attnum))))::int
FROM target JOIN pg_attribute ON attrelid = target.oid
  JOIN pg_type t ON t.oid = atttypid JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
WHERE attnum > 0 AND NOT attisdropped`

	// A sequence counts if it is a column's identity, or if the column's default is only its next value.
	postgresSequences = postgresTree + `
SELECT format('%I.%I', n.nspname, s.relname), attname, (seqincrement < 0)::int
FROM (
  SELECT objid AS sequence, refobjsubid AS attnum FROM target JOIN pg_depend ON refobjid = target.oid
    WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_class'::regclass AND deptype = 'i'
  UNION SELECT refobjid, adnum FROM target JOIN pg_attrdef d ON adrelid = target.oid JOIN pg_depend ON objid = d.oid
    WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND pg_get_expr(adbin, adrelid) LIKE 'nextval(%::regclass)'
) used JOIN pg_sequence ON seqrelid = used.sequence JOIN pg_class s ON s.oid = seqrelid JOIN pg_namespace n ON n.oid = s.relnamespace
  JOIN pg_attribute a ON a.attrelid = (SELECT oid FROM target) AND a.attnum = used.attnum`

	postgresTableRules = postgresTree + `
SELECT (relkind = 'r' AND relhassubclass)::int, (relkind IN ('r', 'p') AND has_table_privilege(oid, 'TRUNCATE'))::int,
  (relkind = 'v')::int, row_security_active(oid)::int FROM target`
)

func postgresRulesOf(query rowsOf, id catalog.ID, r *Rules) error {
	for _, step := range []struct {
		query string
		take  func(row []string)
	}{
		{postgresTriggers, func(row []string) { r.addTrigger(row[0], row[1] == "1") }},
		{postgresUniqueIndexes, func(row []string) {
			r.Deferrable = r.Deferrable || row[0] == "1"
			r.unique += " " + row[1]
		}},
		{postgresColumnRules, func(row []string) { r.AlwaysIdentity[row[0]], r.Loose[row[0]] = row[1] == "1", row[2] == "1" }},
		{postgresSequences, func(row []string) { r.Sequences = append(r.Sequences, Sequence{row[0], row[1], row[2] == "1"}) }},
		{postgresTableRules, func(row []string) {
			r.Inherited, r.MayTruncate, r.View, r.RowSecurity = row[0] == "1", row[1] == "1", row[2] == "1", row[3] == "1"
		}},
	} {
		rows, err := query(step.query, id.Schema, id.Name)
		if err != nil {
			return err
		}
		for _, row := range rows {
			step.take(row)
		}
	}
	return nil
}

// postgresForeignKeyList gives the foreign keys at either end of table $1.$2. One that is declared on a partition
// of it, or on a table that it is a partition of, counts as its own. Only version 18 has the column conenforced.
const postgresForeignKeyList = postgresTree + `,
  family AS (SELECT oid FROM tree UNION SELECT relid::oid FROM target, pg_partition_ancestors(target.oid))
SELECT con.oid::text, conname, (confupdtype NOT IN ('a', 'r'))::int, ca.attname, pa.attname,
  (conrelid IN (SELECT oid FROM family))::int, cn.nspname, c.relname, (confrelid IN (SELECT oid FROM family))::int, pn.nspname, p.relname
FROM pg_constraint con CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY k(child, parent, place)
  JOIN pg_attribute ca ON ca.attrelid = conrelid AND ca.attnum = k.child
  JOIN pg_attribute pa ON pa.attrelid = confrelid AND pa.attnum = k.parent
  JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
  JOIN pg_class p ON p.oid = confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE contype = 'f' AND conparentid = 0 AND to_jsonb(con) ->> 'conenforced' IS DISTINCT FROM 'false'
  AND (conrelid IN (SELECT oid FROM family) OR confrelid IN (SELECT oid FROM family))
ORDER BY con.oid, k.place`

func postgresForeignKeys(query rowsOf, tables []catalog.ID) ([]ForeignKey, error) {
	var keys []ForeignKey
	places := map[string]int{}
	for _, id := range tables {
		rows, err := query(postgresForeignKeyList, id.Schema, id.Name)
		if err != nil {
			return nil, err
		}
		known := len(keys)
		for _, row := range rows {
			i, seen := places[row[0]]
			if !seen {
				i = len(keys)
				places[row[0]] = i
				keys = append(keys, ForeignKey{Name: row[1], ActsOnUpdate: row[2] == "1",
					Child:  catalog.ID{Database: id.Database, Schema: row[6], Name: row[7]},
					Parent: catalog.ID{Database: id.Database, Schema: row[9], Name: row[10]}})
			}
			key := &keys[i]
			if i >= known {
				key.Columns, key.Referenced = append(key.Columns, row[3]), append(key.Referenced, row[4])
			}
			if row[5] == "1" {
				key.Child = id
			}
			if row[8] == "1" {
				key.Parent = id
			}
		}
	}
	return keys, nil
}

// postgresBelongingList leaves out what every table has, and what the sink itself makes.
const postgresBelongingList = postgresTree + `
SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite w
    WHERE classid = 'pg_rewrite'::regclass AND w.oid = objid AND ev_type = '1'), pg_describe_object(classid, objid, objsubid)), attname,
  CASE WHEN classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)
    OR classid = 'pg_class'::regclass AND objid IN (SELECT seqrelid FROM pg_sequence) THEN attname END
FROM target JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = target.oid
  LEFT JOIN pg_attribute ON attrelid = target.oid AND attnum = refobjsubid
WHERE (classid, objid) NOT IN (('pg_type'::regclass, reltype), ('pg_class'::regclass, reltoastrelid))
  AND NOT (classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint
    WHERE contype = 'f' OR contype IN ('p', 'u', 'n') AND NOT condeferrable))
  AND NOT (classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef
    WHERE adrelid = target.oid AND pg_get_expr(adbin, adrelid) ~ '^(''.*''::.*|[-0-9.e]+|true|false)$'))
UNION SELECT name, NULL, NULL FROM target, LATERAL (VALUES
  ('its grants', relacl IS NOT NULL OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = target.oid AND attacl IS NOT NULL)),
  ('its owner', pg_get_userbyid(relowner) <> current_user),
  ('its partitioning or inheritance', relkind <> 'r' OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = target.oid)),
  ('its settings', relrowsecurity OR reloptions IS NOT NULL OR relreplident <> 'd' OR reltablespace <> 0 OR relpersistence <> 'p')
) v(name, has) WHERE has ORDER BY 1`

func postgresBelongings(query rowsOf, id catalog.ID) ([]Belonging, error) {
	rows, err := query(postgresBelongingList, id.Schema, id.Name)
	return belongingsOf(rows), err
}

// postgresTypeHolders lists the views, rules, triggers and policies that use column $3.
const postgresTypeHolders = postgresTree + `
SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite w
    WHERE classid = 'pg_rewrite'::regclass AND w.oid = objid AND ev_type = '1'), pg_describe_object(classid, objid, objsubid))
FROM target JOIN pg_attribute ON attrelid = target.oid AND attname = $3
  JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = target.oid AND refobjsubid = attnum
WHERE classid IN ('pg_rewrite'::regclass, 'pg_trigger'::regclass, 'pg_policy'::regclass) ORDER BY 1`

// TypeHolder names something that keeps a column from getting another type, as a view of PostgreSQL does; or returns "".
func (db *DB) TypeHolder(ctx context.Context, q Querier, id catalog.ID, column string) (string, error) {
	if db.name != PostgreSQL {
		return "", nil
	}
	rows, err := rowsFrom(ctx, q)(postgresTypeHolders, id.Schema, id.Name, column)
	if err != nil || len(rows) == 0 {
		return "", Transient(err)
	}
	return rows[0][0], nil
}

// AdvanceSequence returns a query that moves a sequence past a value, unless it is there already.
// It gives false if the user may not move it.
func (db *DB) AdvanceSequence(s Sequence, value int64) string {
	// With USAGE alone a sequence moves only step by step.
	const maxSteps = 10_000_000
	// One that has given nothing since it was made or restarted tells where it is only by giving a value.
	return fmt.Sprintf(`
WITH here AS MATERIALIZED (
  SELECT seqrelid, seqincrement, least(greatest(%d, seqmin), seqmax) AS goal, coalesce(pg_sequence_last_value(seqrelid), nextval(seqrelid)) AS last
  FROM pg_sequence WHERE seqrelid = %s::regclass AND has_sequence_privilege(seqrelid, 'USAGE')),
behind AS (SELECT *, ceil((goal::numeric - last) / seqincrement) AS steps FROM here)
SELECT coalesce((SELECT CASE
  WHEN steps <= 0 THEN true
  WHEN has_sequence_privilege(seqrelid, 'UPDATE') THEN setval(seqrelid, goal) IS NOT NULL
  WHEN steps <= %d THEN (SELECT count(v) > 0 FROM (SELECT nextval(seqrelid) AS v FROM generate_series(1, steps)) taken)
  END FROM behind), false)`, value, db.dialect.literal(s.Name), maxSteps)
}
