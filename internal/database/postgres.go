package database

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

type postgres struct{}

func rowsFromPostgres(ctx context.Context, conn *pgx.Conn) rowsOf {
	return func(query string, args ...any) ([][]string, error) {
		rows, _ := conn.Query(ctx, query, append([]any{pgx.QueryExecModeExec}, args...)...) // CollectRows has the error
		return pgx.CollectRows(rows, func(r pgx.CollectableRow) (row []string, _ error) {
			for _, value := range r.RawValues() {
				row = append(row, string(value))
			}
			return row, nil
		})
	}
}

// DescribePostgres is DB.Describe on a connection of the caller's.
func DescribePostgres(ctx context.Context, conn *pgx.Conn, id catalog.ID) (*catalog.Table, error) {
	d, err := definePostgres(rowsFromPostgres(ctx, conn), id)
	if err != nil {
		return nil, Transient(fmt.Errorf("table %s: %w", id, err))
	}
	return d.asRead(), nil
}

func (postgres) define(ctx context.Context, q Querier, id catalog.ID) (*Definition, error) {
	return definePostgres(rowsFrom(ctx, q), id)
}

func definePostgres(query rowsOf, id catalog.ID) (*Definition, error) {
	tables, err := query(`SELECT c.oid::text, obj_description(c.oid, 'pg_class'),
		(c.relkind != 'p' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))::int
		FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = coalesce(nullif($1, ''), current_schema()) AND c.relname = $2 AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`, id.Schema, id.Name)
	if err != nil || len(tables) == 0 {
		return nil, cmp.Or(err, ErrNoTable)
	}
	d, oid := newDefinition(id), tables[0][0]
	d.Comment, d.inherited = tables[0][1], tables[0][2] == "1"
	columns, err := query(`SELECT attname, atttypid::text, atttypmod, format_type(atttypid, atttypmod), attnotnull::int,
		pg_get_expr(adbin, adrelid), col_description(attrelid, attnum), attidentity::text, attgenerated::text,
		EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated)::int
		FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, oid)
	if err != nil {
		return nil, err
	}
	for _, r := range columns {
		c := catalog.Column{Name: r[0], SourceType: r[3], NotNull: r[4] == "1", Comment: r[6]}
		if d.storage[c.Name], err = setPostgresType(query, &c, uint32(number(r[1])), int32(number(r[2]))); err != nil {
			return nil, err
		}
		if value, ok := postgresConstant(r[5]); ok && r[8] == "" {
			c.Default = defaultOf(c.Type, ParsePostgres, value)
		}
		if r[9] == "1" {
			d.unverified = append(d.unverified, c.Name)
		}
		d.Columns, d.Filled[c.Name], d.Generated[c.Name] = append(d.Columns, c), r[5]+r[7] != "", r[8] != ""
	}
	keys, err := query(`SELECT c.relname, indisprimary::int, CASE WHEN indpred IS NULL AND indisvalid AND (indimmediate OR indisprimary) THEN attname END
		FROM pg_index JOIN pg_class c ON c.oid = indexrelid CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY k(num, place)
		LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = k.num
		WHERE indrelid = $1 AND indisunique AND k.place <= indnkeyatts ORDER BY indexrelid, k.place`, oid)
	d.addKeys(keys)
	return d, err
}

// postgresConstant is constant, and also gives ARRAY[1, 2] as {"1","2"}.
func postgresConstant(expression string) (string, bool) {
	list, isArray := strings.CutPrefix(expression, "ARRAY[")
	end := strings.LastIndex(strings.TrimSuffix(list, "[]"), "]")
	if !isArray || end < 0 {
		return constant(expression)
	}
	if end == 0 {
		return "{}", true
	}
	group := token{text: "(" + list[:end] + ")"}
	var items []string
	for _, item := range splitList(group, PostgreSQL) {
		if item[0].is("NULL") {
			items = append(items, "NULL")
			continue
		}
		spelled := group.text[item[0].start:item[len(item)-1].end()]
		if inner, ok := strings.CutSuffix(spelled, ")::numeric"); ok { // as in ('-2'::integer)::numeric
			spelled = strings.TrimPrefix(inner, "(")
		}
		value, ok := constant(spelled)
		if !ok {
			return "", false
		}
		items = append(items, `"`+arrayEscaper.Replace(value)+`"`)
	}
	return "{" + strings.Join(items, ",") + "}", true
}

// number reads an integer from a catalog, where "" is 0.
func number(s string) int64 {
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}

var postgresKinds = map[uint32]catalog.Kind{
	pgtype.BoolOID: catalog.Boolean, pgtype.Int2OID: catalog.SmallInt, pgtype.Int4OID: catalog.Int, pgtype.Int8OID: catalog.BigInt,
	pgtype.OIDOID: catalog.BigInt, pgtype.Float4OID: catalog.Float, pgtype.Float8OID: catalog.Double, pgtype.TextOID: catalog.String,
	pgtype.ByteaOID: catalog.Bytes, pgtype.DateOID: catalog.Date, pgtype.TimeOID: catalog.Time,
	pgtype.TimestampOID: catalog.Timestamp, pgtype.TimestamptzOID: catalog.TimestampLTZ,
}

// PostgresType returns our type for one of PostgreSQL's. One that we lack is STRING.
func PostgresType(ctx context.Context, conn *pgx.Conn, oid uint32, typmod int32) (catalog.Type, error) {
	t, _, err := postgresType(rowsFromPostgres(ctx, conn), oid, typmod)
	return t, Transient(err)
}

func setPostgresType(query rowsOf, c *catalog.Column, oid uint32, typmod int32) (stored storage, err error) {
	c.Type, stored, err = postgresType(query, oid, typmod)
	if c.Type.Kind == catalog.String {
		c.Length = stored.length
	}
	return stored, err
}

func postgresType(query rowsOf, oid uint32, typmod int32) (catalog.Type, storage, error) {
	const header = 4 // that a typmod counts in
	text, modifier := catalog.TypeOf(catalog.String), int(typmod-header)
	switch kind, known := postgresKinds[oid]; {
	case oid == pgtype.OIDOID:
		return catalog.TypeOf(kind), storage{name: "oid"}, nil
	case known:
		return withDigits(kind, int(typmod)), storage{}, nil
	case oid == pgtype.NumericOID && modifier < 0:
		return text, storage{name: "numeric", scale: noScale}, nil
	case oid == pgtype.NumericOID:
		scale := (modifier&0x7ff ^ 0x400) - 0x400 // 11 bits, with a sign
		return decimalOrString(modifier>>16, scale), storage{name: "numeric", scale: scale}, nil
	case oid == pgtype.VarcharOID:
		return text, storage{name: "varchar", length: int64(max(modifier, 0))}, nil
	case oid == pgtype.BPCharOID:
		return text, storage{name: "bpchar", length: int64(max(modifier, 0))}, nil
	}
	rows, err := query(`SELECT t.typbasetype::text, t.typtypmod, (SELECT e.oid::text FROM pg_type e WHERE e.typarray = t.oid AND e.typdelim = ','),
		CASE t.typtype WHEN 'e' THEN 'enum' ELSE t.typname END, format_type(t.oid, $2)
		FROM pg_type t WHERE t.oid = $1`, fmt.Sprint(oid), fmt.Sprint(typmod))
	switch {
	case err != nil || len(rows) == 0:
		return text, storage{}, err
	case number(rows[0][0]) != 0: // a domain
		return postgresType(query, uint32(number(rows[0][0])), int32(number(rows[0][1])))
	case rows[0][2] != "":
		element, stored, err := postgresType(query, uint32(number(rows[0][2])), typmod)
		return catalog.ArrayOf(element), stored, err
	}
	return text, storage{name: rows[0][3], spelled: rows[0][4]}, nil
}

func (postgres) describeQuery(ctx context.Context, db *DB, query string) (columns []catalog.Column, err error) {
	err = db.withPostgres(ctx, func(conn *pgx.Conn) error {
		statement, err := conn.PgConn().Prepare(ctx, "", query, nil)
		if err != nil {
			return err
		}
		rows := rowsFromPostgres(ctx, conn)
		for _, f := range statement.Fields {
			name, err := rows("SELECT format_type($1, $2)", fmt.Sprint(f.DataTypeOID), fmt.Sprint(f.TypeModifier))
			if err != nil {
				return err
			}
			c := catalog.Column{Name: f.Name, SourceType: name[0][0]}
			if _, err := setPostgresType(rows, &c, f.DataTypeOID, f.TypeModifier); err != nil {
				return err
			}
			columns = append(columns, c)
		}
		return nil
	})
	return columns, err
}

func (postgres) parse(v *abi.Vector, value []byte) error { return ParsePostgres(v, value) }

// bind gives text, which the server reads as the type that its place calls for.
func (postgres) bind(v *abi.Vector, i int) any { return string(appendPostgres(nil, v, i)) }

func (postgres) literal(s string) string {
	return quoteWith("'", s) // sessions have standard_conforming_strings
}

var postgresNames = map[catalog.Kind]string{
	catalog.Boolean: "boolean", catalog.TinyInt: "smallint", catalog.SmallInt: "smallint", catalog.Int: "integer", catalog.BigInt: "bigint",
	catalog.Float: "real", catalog.Double: "double precision", catalog.String: "text", catalog.Bytes: "bytea", catalog.Date: "date",
	catalog.Time: "time", catalog.Timestamp: "timestamp", catalog.TimestampLTZ: "timestamptz",
}

// postgresKept are types that travel as STRING, and that a copy of their column gets back.
var postgresKept = map[string]bool{"uuid": true, "json": true, "jsonb": true, "numeric": true, "interval": true,
	"inet": true, "cidr": true, "macaddr": true, "time with time zone": true}

func (p postgres) typeName(c catalog.Column, _ int) string {
	const maxVarchar = 10485760
	switch t := c.Type; {
	case t.Kind == catalog.String && postgresKept[c.SourceType]:
		return c.SourceType
	case t.Kind == catalog.String && c.Length > 0 && c.Length <= maxVarchar:
		return fmt.Sprintf("varchar(%d)", c.Length)
	case t.Kind == catalog.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case t.Kind == catalog.Array && !t.Fields[0].Type.Kind.IsNested():
		return p.typeName(catalog.Column{Type: t.Fields[0].Type, SourceType: strings.TrimSuffix(c.SourceType, "[]")}, 0) + "[]"
	case t.Kind.IsNested():
		return "json" // jsonb would reorder a map
	case t.HasPrecision && t.Precision < 6:
		return fmt.Sprintf("%s(%d)", postgresNames[t.Kind], t.Precision)
	}
	return postgresNames[c.Type.Kind]
}
