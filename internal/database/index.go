package database

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-project/millrace/catalog"
)

// Index is one index of a table, with the database's statistics of it.
type Index struct {
	Name string
	// Columns are its keys, with "" for an expression.
	Columns []string
	// Types are the types of those columns, as the database names them; for a domain, its base type.
	Types []string
	// Unique is set only if that holds for the whole table.
	Unique       bool
	EqualityOnly bool
	// Unusable says why it cannot serve a plain comparison, such as "partial"; or is "".
	Unusable string
	// RowsPerKey has the rows that share a value of the first column, of the first two, and so on; 0 if unknown.
	RowsPerKey []float64
	// TableRows is -1 if unknown.
	TableRows float64
}

// Each query gives a row for each key column, in order: the index's name, the
// column, 1 if unique, 1 if only for equality, why it is unusable, the rows for
// each key so far, the table's rows, and the column's type.
const (
	// Columns need not be independent, so the best single one stands for a prefix.
	postgresIndexes = `
SELECT ic.relname, coalesce(a.attname, ''), (i.indisunique AND i.indisvalid AND i.indpred IS NULL AND NOT inherited.is_so)::int,
  (am.amname = 'hash')::int,
  CASE WHEN t.relrowsecurity THEN 'on a table with row-level security, where users see different rows'
    WHEN inherited.is_so THEN 'not on the tables that inherit from its own'
    WHEN NOT i.indisvalid THEN 'invalid' WHEN i.indpred IS NOT NULL THEN 'partial'
    WHEN am.amname NOT IN ('btree', 'hash') THEN 'of the kind ' || am.amname
    WHEN i.indcollation[k] <> a.attcollation THEN 'of another collation' ELSE '' END,
  min(greatest(nullif(t.reltuples, -1) * (1 - s.null_frac) /
    nullif(CASE WHEN s.n_distinct < 0 THEN -s.n_distinct * t.reltuples ELSE s.n_distinct END, 0), 1) * sign(abs(s.n_distinct)))
    OVER (PARTITION BY ic.relname ORDER BY k),
  CASE WHEN s.n_distinct IS NULL THEN -1 ELSE t.reltuples END,
  (SELECT format_type(coalesce(nullif(typbasetype, 0), oid), NULL) FROM pg_type WHERE oid = a.atttypid)
FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
  CROSS JOIN LATERAL (SELECT t.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = t.oid)) inherited(is_so)
  JOIN pg_index i ON i.indrelid = t.oid JOIN pg_class ic ON ic.oid = i.indexrelid JOIN pg_am am ON am.oid = ic.relam
  CROSS JOIN generate_series(0, i.indnkeyatts - 1) k
  LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = i.indkey[k]
  LEFT JOIN pg_stats s ON s.schemaname = $1 AND s.tablename = $2 AND s.attname = a.attname AND s.inherited = (t.relkind = 'p')
WHERE n.nspname = $1 AND t.relname = $2 ORDER BY 1, k`

	// The first %s is the test for an index that the optimizer is told to ignore.
	mysqlIndexes = `
SELECT index_name, column_name, non_unique = 0, index_type = 'HASH',
  CASE WHEN %s THEN 'ignored' WHEN sub_part IS NOT NULL THEN 'on a prefix'
    WHEN index_type <> 'BTREE' THEN concat('of the kind ', index_type) ELSE '' END,
  nullif(table_rows, 0) / nullif(cardinality, 0), coalesce(nullif(table_rows, 0), -1),
  (SELECT column_type FROM information_schema.columns c
    WHERE c.table_schema = ? AND c.table_name = ? AND BINARY c.column_name = BINARY s.column_name)
FROM information_schema.statistics s,
  (SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?) t
WHERE table_schema = ? AND table_name = ? ORDER BY index_name, seq_in_index`

	// An INTEGER PRIMARY KEY is in no list of indexes.
	sqliteIndexes = `
SELECT name, col, uniq, 0, why, NULL, -1, (SELECT type FROM pragma_table_xinfo(?1) c WHERE c.name = col) FROM (
  SELECT l.name, c.name col, l."unique" AND NOT l.partial uniq, iif(l.partial, 'partial', '') why, c.seqno
    FROM pragma_index_list(?1) l, pragma_index_xinfo(l.name) c WHERE c.key
  UNION ALL SELECT 'PRIMARY KEY', name, 1, '', 0 FROM pragma_table_info(?1)
    WHERE pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))
ORDER BY name, seqno`
	sqliteRowID = "PRIMARY KEY"
)

// Indexes returns a table's indexes. It reads only the database's catalog.
func (db *DB) Indexes(ctx context.Context, id catalog.ID) (indexes []Index, err error) {
	query := rowsFrom(ctx, db.pool)
	var rows [][]string
	switch db.name {
	case PostgreSQL:
		rows, err = query(postgresIndexes, id.Schema, id.Name)
	case SQLite:
		rows, err = query(sqliteIndexes, id.Name)
	default:
		for _, ignored := range []string{"ignored = 'YES'", "is_visible = 'NO'", "false"} { // MariaDB, MySQL, or an old one
			rows, err = query(fmt.Sprintf(mysqlIndexes, ignored), slices.Repeat([]any{id.Database, id.Name}, 3)...)
			if err == nil {
				break
			}
		}
	}
	for _, row := range rows {
		if len(indexes) == 0 || indexes[len(indexes)-1].Name != row[0] {
			indexes = append(indexes, Index{Name: row[0], Unique: row[2] == "1", EqualityOnly: row[3] == "1", Unusable: row[4], TableRows: figure(row[6])})
		}
		index, perKey := &indexes[len(indexes)-1], figure(row[5])
		index.Types = append(index.Types, row[7])
		if index.Columns, index.RowsPerKey = append(index.Columns, row[1]), append(index.RowsPerKey, perKey); index.Unusable == "" {
			index.Unusable = row[4]
		}
	}
	if db.name == SQLite && err == nil {
		err = db.completeSQLite(query, id, indexes)
	}
	return indexes, err
}

// figure reads a statistic, or gives 0.
func figure(s string) float64 {
	f, _ := strconv.ParseFloat(s, 64)
	return f
}

// completeSQLite adds statistics, and asks the planner about collations, which the catalog gives only for indexes.
func (db *DB) completeSQLite(query rowsOf, id catalog.ID, indexes []Index) error {
	stats, _ := query("SELECT idx, stat FROM sqlite_stat1 WHERE tbl = ? COLLATE NOCASE", id.Name) // absent until ANALYZE
	for i := range indexes {
		index := &indexes[i]
		for _, row := range stats {
			// A partial index counts only its own rows, so the largest count is the table's.
			counts := strings.Fields(row[1] + " 0")
			index.TableRows = max(index.TableRows, figure(counts[0]))
			for n := 0; row[0] == index.Name && n < min(len(index.Columns), len(counts)-1); n++ {
				index.RowsPerKey[n] = figure(counts[n+1])
			}
		}
		if index.Unusable != "" || index.Name == sqliteRowID || index.Columns[0] == "" {
			continue
		}
		plan, err := query(fmt.Sprintf("EXPLAIN QUERY PLAN SELECT 1 FROM %s INDEXED BY %s WHERE %s = 0",
			db.QuoteTable(id), db.Quote(index.Name), db.Quote(index.Columns[0])))
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(plan, func(row []string) bool { return strings.HasPrefix(row[len(row)-1], "SEARCH") }) {
			index.Unusable = "of another collation"
		}
	}
	return nil
}

// RowsBetween estimates the rows whose first column of an index lies between two
// arguments, of which either may be nil. It is infinite if the database cannot tell.
func (db *DB) RowsBetween(ctx context.Context, id catalog.ID, index Index, low, high any) (float64, error) {
	query, column, table := rowsFrom(ctx, db.pool), db.Quote(index.Columns[0]), db.QuoteTable(id)
	if db.name == SQLite {
		// It keeps no histogram, so the values count as evenly spread.
		ends, err := query(fmt.Sprintf("SELECT (SELECT min(%[1]s) FROM %[2]s) || '', (SELECT max(%[1]s) FROM %[2]s) || ''", column, table))
		if err != nil {
			return 0, err
		}
		return index.TableRows * shareBetween(ends[0][0], ends[0][1], low, high), nil
	}
	statement := fmt.Sprintf("SELECT * FROM %s WHERE %s IS NOT NULL", table, column)
	var args []any
	for i, end := range []any{low, high} {
		if end != nil {
			args = append(args, end)
			statement += " AND " + column + []string{" >= ", " <= "}[i] + db.Placeholder(len(args))
		}
	}
	if db.name == MySQL {
		return db.mysqlRows(ctx, statement, args)
	}
	plan, err := query("EXPLAIN (FORMAT JSON) "+statement, args...)
	if err != nil {
		return 0, err
	}
	var plans [1]struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	err = json.Unmarshal([]byte(plan[0][0]), &plans)
	return plans[0].Plan.Rows, err
}

func (db *DB) mysqlRows(ctx context.Context, statement string, args []any) (float64, error) {
	// The default format is a setting of the server, and since MySQL 9.5 is a tree.
	plan, err := namedRows(ctx, db.pool, "EXPLAIN FORMAT=TRADITIONAL "+statement, args...)
	if err != nil || len(plan) == 0 {
		return math.Inf(1), err
	}
	return figure(plan[0]["rows"]), nil
}

// shareBetween returns how much of the range from least to greatest lies between low and high.
func shareBetween(least, greatest string, low, high any) float64 {
	place := func(value any, open float64) float64 {
		text := fmt.Sprint(value)
		if day, err := time.Parse(time.DateOnly, text[:min(len(text), len(time.DateOnly))]); err == nil {
			return float64(day.Unix() / 86400)
		} else if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
		return open
	}
	first, last := place(least, math.NaN()), place(greatest, math.NaN())
	if share := max(min(place(high, last), last)-max(place(low, first), first)+1, 0) / (last - first + 1); !math.IsNaN(share) {
		return share
	}
	return 1
}
