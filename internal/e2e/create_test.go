package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// createSource makes the tables in PostgreSQL, with triggers that list in removed_keys
// each key that a row loses: by a delete, a truncate, or an update that gives it a new key.
func createSource(db *database, tables []*table) {
	db.exec("CREATE TYPE level AS ENUM ('low', 'mid', 'high')")
	createTables(db, tables)
	for _, t := range tables {
		if t.fullIdentity {
			db.exec("ALTER TABLE %s REPLICA IDENTITY FULL", t.name)
		}
		for _, n := range t.partitions {
			db.exec("%s", strings.Join(t.createPartition(n), "; "))
		}
	}
	check(db.t, db.try("CREATE TABLE removed_keys (table_name text, row_key text, new_key text)"))
	for _, t := range tables {
		check(db.t, db.try(fmt.Sprintf(`
			CREATE FUNCTION %[1]s_removed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF TG_OP = 'TRUNCATE' THEN
					%[2]s;
				ELSIF TG_OP = 'DELETE' THEN
					INSERT INTO removed_keys VALUES ('%[1]s', %[3]s);
				ELSIF %[3]s <> %[4]s THEN
					INSERT INTO removed_keys VALUES ('%[1]s', %[3]s, %[4]s);
				END IF;
				RETURN NULL;
			END $$;
			CREATE TRIGGER removed AFTER UPDATE OR DELETE ON %[1]s FOR EACH ROW EXECUTE FUNCTION %[1]s_removed();
			CREATE TRIGGER truncated BEFORE TRUNCATE ON %[1]s EXECUTE FUNCTION %[1]s_removed()`,
			t.name, t.listAsRemoved(t.name), t.keyText("OLD."), t.keyText("NEW."))))
	}
}

// listAsRemoved returns a statement that puts all the keys of the table, or of one partition, in removed_keys.
func (t *table) listAsRemoved(from string) string {
	return fmt.Sprintf("INSERT INTO removed_keys SELECT '%s', %s FROM %s", t.name, t.keyText(""), from)
}

// keyText returns an expression for a row's key as one text. It works in every dialect.
func (t *table) keyText(qualifier string) string {
	parts := mapped(t.key.columns, func(c *column) string { return fmt.Sprintf("concat('<', %s%s, '>')", qualifier, c.name) })
	return fmt.Sprintf("concat(%s)", commas(parts))
}

func (t *table) partition(n int) string { return fmt.Sprintf("%s_part%d", t.name, n+1) }

func partitionBounds(n int) string { return fmt.Sprintf("FOR VALUES FROM (%d) TO (%d)", 10*n, 10*n+10) }

func (t *table) createPartition(n int) []string {
	statements := []string{fmt.Sprintf("CREATE TABLE %s PARTITION OF %s %s", t.partition(n), t.name, partitionBounds(n))}
	if t.fullIdentity {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL", t.partition(n)))
	}
	return statements
}

// createReplica makes the tables in a target, with as many of the source's constraints as it can express.
func createReplica(db *database, tables []*table) {
	if db.dialect != onPostgres {
		createTables(db, tables)
		return
	}
	db.exec("CREATE TYPE level AS ENUM ('low', 'mid', 'high', 'top', 'middle')")
	createTables(db, tables)
	for _, t := range tables {
		if t.partitioned {
			db.exec("CREATE TABLE %s PARTITION OF %s %s", t.partition(0), t.name, partitionBounds(0))
			db.exec("CREATE TABLE %s_rest PARTITION OF %[1]s DEFAULT", t.name)
		}
	}
}

func createTables(db *database, tables []*table) {
	if db.dialect == onPostgres {
		db.exec("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
	}
	// These wait until all tables exist.
	var later []string
	for _, t := range tables {
		parts := mapped(t.columns, func(c *column) string { return t.columnDefinition(db.dialect, c) })
		parts = append(parts, t.key.definition(db.dialect, "PRIMARY KEY"))
		for _, u := range t.uniques {
			if db.dialect == onSQLite && !u.referenced { // SQLite can drop an index, but not a constraint
				later = append(later, fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s)", u.name, t.name, commas(names(u.columns))))
			} else {
				parts = append(parts, u.definition(db.dialect, "UNIQUE"))
			}
		}
		for _, fk := range t.foreignKeys {
			if db.dialect == onSQLite { // SQLite cannot add one later, but lets it name a table that is yet to come
				parts = append(parts, fk.definition(db.dialect))
			} else {
				later = append(later, fmt.Sprintf("ALTER TABLE %s ADD %s", t.name, fk.definition(db.dialect)))
			}
		}
		statement := fmt.Sprintf("CREATE TABLE %s (%s)", t.name, commas(parts))
		if t.partitioned && db.dialect == onPostgres {
			statement += fmt.Sprintf(" PARTITION BY RANGE (%s)", t.key.columns[0].name)
		}
		db.exec("%s", statement)
	}
	for _, statement := range later {
		db.exec("%s", statement)
	}
}

func (t *table) columnDefinition(d dialect, c *column) string {
	definition := c.name + " " + c.typ.in(d)
	switch {
	case c.doubles != nil:
		definition += fmt.Sprintf(" GENERATED ALWAYS AS (%s * 2) STORED", c.doubles.name)
	case c.counter == "serial" && d == onPostgres:
		definition = c.name + " serial"
	case c.counter != "" && d == onPostgres:
		definition += " " + c.counter
	case c.counter != "" && d == onMySQL && slices.Contains(t.key.columns, c):
		definition += " AUTO_INCREMENT"
	}
	if c.notNull {
		definition += " NOT NULL"
	}
	return definition
}

func (u *unique) definition(d dialect, kind string) string {
	definition := fmt.Sprintf("CONSTRAINT %s %s (%s)", u.name, kind, commas(names(u.columns)))
	if u.deferrable && d == onPostgres {
		definition += " DEFERRABLE"
	}
	return definition
}

func (fk *foreignKey) definition(d dialect) string {
	definition := fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
		commas(names(fk.columns)), fk.parent.name, commas(names(fk.parentKey.columns)), fk.onDelete, fk.onUpdate)
	if d == onMySQL {
		// InnoDB has no SET DEFAULT, but these columns default to NULL.
		return strings.ReplaceAll(definition, "SET DEFAULT", "SET NULL")
	}
	return definition + fk.timing
}
