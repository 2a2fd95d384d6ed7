package database

import (
	"regexp"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// SQLite tells most of this only in the text of its schema.
var (
	sqliteDeleteTrigger = regexp.MustCompile(`(?is)\bDELETE\s+ON\b`)
	sqliteCollation     = regexp.MustCompile(`(?i)\bCOLLATE\b`)
	sqliteOwnClause     = regexp.MustCompile(`(?i)\b(CHECK\s*\(|COLLATE\b|AUTOINCREMENT\b|AS\s*\(|WITHOUT\s+ROWID)|\)\s*STRICT\b`)
)

// sqliteKeyPrefix begins the name of each unique index that the sink makes.
const sqliteKeyPrefix = "millrace_unique_"

const sqliteObjects = "SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL AND tbl_name = ? COLLATE NOCASE"

func sqliteRulesOf(query rowsOf, id catalog.ID, r *Rules) error {
	objects, err := query(sqliteObjects, id.Name)
	if err != nil {
		return err
	}
	collates := false
	for _, row := range objects {
		if row[0] == "trigger" {
			r.addTrigger(row[1], sqliteDeleteTrigger.MatchString(row[2]))
		} else {
			collates = collates || sqliteCollation.MatchString(row[2])
		}
	}
	columns, err := query("SELECT name FROM pragma_table_xinfo(?)", id.Name)
	if err != nil {
		return err
	}
	for _, row := range columns {
		r.Loose[row[0]] = collates
	}
	// An index on a generated column may use any column that the table's definition mentions.
	indexed, err := query(`SELECT concat_ws(' ', i.name, (SELECT sql FROM sqlite_schema WHERE name = l.name),
			(SELECT sql FROM sqlite_schema, pragma_table_xinfo(?1) c WHERE sqlite_schema.name = ?1 COLLATE NOCASE AND c.name = i.name AND c.hidden))
		FROM pragma_index_list(?1) l, pragma_index_info(l.name) i WHERE l."unique"
		UNION SELECT name FROM pragma_table_info(?1) WHERE pk`, id.Name)
	for _, row := range indexed {
		r.unique += " " + row[0]
	}
	return err
}

func sqliteForeignKeys(query rowsOf, _ []catalog.ID) ([]ForeignKey, error) {
	// A foreign key that names no column refers to its parent's primary key.
	rows, err := query(`SELECT t.name, k.id, k."table", k.on_update, k."from",
			coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
		FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table' ORDER BY t.name, k.id, k.seq`)
	var keys []ForeignKey
	for _, row := range rows {
		keys = addColumnPair(keys, ForeignKey{Name: row[1], ActsOnUpdate: actsOnChildren(row[3]),
			Child: catalog.ID{Name: row[0]}, Parent: catalog.ID{Name: row[2]}}, row[4], row[5])
	}
	return keys, err
}

func sqliteBelongings(query rowsOf, id catalog.ID) ([]Belonging, error) {
	defaults, err := query(`SELECT 'the default of column ' || name, name, name FROM pragma_table_info(?)
		WHERE dflt_value LIKE 'CURRENT%' OR dflt_value LIKE '%)'`, id.Name)
	if err != nil {
		return nil, err
	}
	belongings := belongingsOf(defaults)
	objects, err := query(sqliteObjects+" OR type = 'view'", id.Name)
	for _, row := range objects {
		kind, name, definition := row[0], row[1], row[2]
		switch {
		case kind == "table" && sqliteOwnClause.MatchString(definition):
			belongings = append(belongings, Belonging{Name: "the checks, collations or options in its definition"})
		case kind == "table", strings.HasPrefix(name, sqliteKeyPrefix), kind == "view" && !mentions(definition, id.Name):
		default:
			belongings = append(belongings, Belonging{Name: kind + " " + name, definition: definition})
		}
	}
	return belongings, err
}
