package database

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// mysqlSeesTriggers tells whether the user has the privilege without which triggers are not listed.
// One that comes through a role is not found, which errs on the side of care.
const mysqlSeesTriggers = `
SELECT 1 FROM (
  SELECT grantee, privilege_type FROM information_schema.user_privileges
  UNION ALL SELECT grantee, privilege_type FROM information_schema.schema_privileges WHERE ? LIKE table_schema
  UNION ALL SELECT grantee, privilege_type FROM information_schema.table_privileges WHERE table_schema = ? AND table_name = ?
) p WHERE privilege_type = 'TRIGGER' AND CAST(replace(grantee, '''', '') AS BINARY) = CAST(current_user() AS BINARY)`

const mysqlOfTable = " WHERE table_schema = ? AND table_name = ?"

func mysqlRulesOf(query rowsOf, id catalog.ID, r *Rules) error {
	triggers, err := query(`SELECT trigger_name, event_manipulation FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ?`, id.Database, id.Name)
	if err != nil {
		return err
	}
	for _, row := range triggers {
		r.addTrigger(row[0], row[1] == "DELETE")
	}
	granted, err := query(mysqlSeesTriggers, id.Database, id.Database, id.Name)
	if err != nil {
		return err
	}
	r.TriggersHidden = len(granted) == 0
	views, err := query("SELECT 1 FROM information_schema.tables"+mysqlOfTable+" AND table_type = 'VIEW'", id.Database, id.Name)
	if err != nil {
		return err
	}
	r.View = len(views) > 0
	indexed, err := query("SELECT column_name FROM information_schema.statistics"+mysqlOfTable+" AND non_unique = 0", id.Database, id.Name)
	if err != nil {
		return err
	}
	isIndexed := func(name string) bool {
		return slices.ContainsFunc(indexed, func(row []string) bool { return row[0] == name })
	}
	columns, err := query("SELECT column_name, data_type, generation_expression FROM information_schema.columns"+mysqlOfTable, id.Database, id.Name)
	for _, row := range columns {
		r.Loose[row[0]] = strings.HasSuffix(row[1], "char") || strings.HasSuffix(row[1], "text")
		// An index on an expression names no column, and could use any.
		if isIndexed(row[0]) || isIndexed("") {
			r.unique += " " + row[0] + " " + row[2]
		}
	}
	return err
}

func mysqlForeignKeys(query rowsOf, _ []catalog.ID) ([]ForeignKey, error) {
	const ofUsers = " NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
	// MariaDB is far slower to join these two views than to list each.
	pairs, err := query(`SELECT table_schema, table_name, constraint_name, referenced_table_schema, referenced_table_name,
		column_name, referenced_column_name FROM information_schema.key_column_usage
		WHERE referenced_table_name IS NOT NULL AND table_schema` + ofUsers + " ORDER BY 1, 2, 3, ordinal_position")
	if err != nil || len(pairs) == 0 {
		return nil, err
	}
	rules, err := query(`SELECT constraint_schema, table_name, constraint_name, update_rule
		FROM information_schema.referential_constraints WHERE constraint_schema` + ofUsers)
	onUpdate := map[[3]string]string{}
	for _, row := range rules {
		onUpdate[[3]string(row)] = row[3]
	}
	var keys []ForeignKey
	for _, row := range pairs {
		keys = addColumnPair(keys, ForeignKey{Name: row[2], ActsOnUpdate: actsOnChildren(onUpdate[[3]string(row)]),
			Child: catalog.ID{Database: row[0], Name: row[1]}, Parent: catalog.ID{Database: row[3], Name: row[4]}}, row[5], row[6])
	}
	return keys, err
}

// mysqlBelongingLists each take the table's database and name. Grants are not among them, since they go by name.
var mysqlBelongingLists = []string{
	"SELECT concat('index ', index_name), column_name FROM information_schema.statistics" + mysqlOfTable +
		" AND (non_unique = 1 OR column_name IS NULL OR sub_part IS NOT NULL)",
	`SELECT concat('trigger ', trigger_name), action_statement FROM information_schema.triggers
		WHERE event_object_schema = ? AND event_object_table = ?`,
	"SELECT concat('view ', table_name), view_definition FROM information_schema.views" +
		" WHERE locate(CAST(concat('`', ?, '`.`', ?, '`') AS BINARY), CAST(view_definition AS BINARY))",
	"SELECT 'its partitioning', '' FROM information_schema.tables" + mysqlOfTable + " AND create_options LIKE '%partitioned%'",
	"SELECT concat('the definition of column ', column_name), concat_ws(' ', column_name, generation_expression), column_name" +
		" FROM information_schema.columns" + mysqlOfTable +
		" AND (lower(extra) NOT IN ('', 'default_generated') OR column_default LIKE '%)' OR lower(column_default) LIKE 'current\\_%')",
}

func mysqlBelongings(query rowsOf, id catalog.ID) ([]Belonging, error) {
	var belongings []Belonging
	for _, list := range mysqlBelongingLists {
		rows, err := query(list, id.Database, id.Name)
		if err != nil {
			return nil, err
		}
		belongings = append(belongings, belongingsOf(rows)...)
	}
	// MariaDB keeps a json column as text, with a check that has the column's name.
	checks, err := query("SELECT concat('constraint ', constraint_name), '' FROM information_schema.table_constraints"+mysqlOfTable+
		" AND constraint_type = 'CHECK' AND constraint_name NOT IN (SELECT column_name FROM information_schema.columns"+mysqlOfTable+
		" AND data_type = 'longtext')", id.Database, id.Name, id.Database, id.Name)
	return append(belongings, belongingsOf(checks)...), err
}
