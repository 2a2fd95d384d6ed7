package e2e

import (
	"fmt"
	"slices"
)

// A bystander is something of the target's own that depends on one of the job's tables.
// It is called before a run, and returns a check for after it, which is given the keys
// of the rows that the source deleted meanwhile.
type bystander func() (verify func(deleted []string))

// addBystanders gives a table of the target a random set of them.
func addBystanders(d *dice, db *database, t *table) []bystander {
	var bystanders []bystander
	canBeParent := !t.key.deferrable || db.dialect != onPostgres
	if d.oneIn(3) && canBeParent {
		bystanders = append(bystanders, addChildTable(db, t, pick(d, []string{"CASCADE", "CASCADE", "CASCADE", "NO ACTION"})))
	}
	for _, add := range []func(*database, *table) bystander{addDeleteTrigger, addExtraColumn, addIndex, addView} {
		if d.oneIn(3) {
			bystanders = append(bystanders, add(db, t))
		}
	}
	return bystanders
}

func without(keys, excluded []string) []string {
	return filtered(keys, func(key string) bool { return !slices.Contains(excluded, key) })
}

func (t *table) keysIn(db *database, from string) []string {
	return db.list("SELECT %s FROM %s", t.keyText(""), from)
}

// addChildTable adds a table that has a row for each row of t, and loses it with that row.
func addChildTable(db *database, t *table, onUpdate string) bystander {
	t.keyPinned = onUpdate != "CASCADE"
	child, key := t.name+"_notes", commas(names(t.key.columns))
	reference := fmt.Sprintf("FOREIGN KEY (%s) REFERENCES %s (%[1]s) ON DELETE CASCADE ON UPDATE %[3]s", key, t.name, onUpdate)
	if db.dialect == onSQLite {
		db.exec("CREATE TABLE %s (%s, %s)", child, key, reference)
	} else {
		db.exec("CREATE TABLE %s AS SELECT %s FROM %s LIMIT 0", child, key, t.name)
		db.exec("ALTER TABLE %s ADD %s", child, reference)
	}
	db.exec("ALTER TABLE %s ADD first_key varchar(200)", child)
	return func() func([]string) {
		check(db.t, db.try("DELETE FROM "+child))
		check(db.t, db.try(fmt.Sprintf("INSERT INTO %s SELECT %s, %s FROM %s", child, key, t.keyText(""), t.name)))
		before := t.keysIn(db, child)
		return func(deleted []string) {
			after := db.list("SELECT first_key FROM %s", child)
			if lost := without(without(before, after), deleted); len(lost) > 0 {
				db.t.Fatalf("%s lost its rows for %q, which the source did not delete", child, lost)
			}
			if orphans := without(t.keysIn(db, child), t.keysIn(db, t.name)); len(orphans) > 0 {
				db.t.Fatalf("%s has rows for %q, which break its foreign key", child, orphans)
			}
		}
	}
}

// addDeleteTrigger adds a trigger that logs the key of each deleted row.
func addDeleteTrigger(db *database, t *table) bystander {
	log := t.name + "_deleted"
	db.exec("CREATE TABLE %s (row_key text)", log)
	action := fmt.Sprintf("BEGIN INSERT INTO %s VALUES (%s); END", log, t.keyText("OLD."))
	if db.dialect == onPostgres {
		db.exec("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s; RETURN NULL; END $$", log, action)
		action = fmt.Sprintf("EXECUTE FUNCTION %s()", log)
	}
	db.exec("CREATE TRIGGER %s_trigger AFTER DELETE ON %s FOR EACH ROW %s", log, t.name, action)
	exists := map[dialect]string{
		onPostgres: "SELECT 1 FROM pg_trigger WHERE tgrelid = '%s'::regclass AND tgname = '%s_trigger' AND tgenabled = 'O'",
		onMySQL: "SELECT 1 FROM information_schema.triggers " +
			"WHERE trigger_schema = database() AND event_object_table = '%s' AND trigger_name = '%s_trigger'",
		onSQLite: "SELECT 1 FROM sqlite_schema WHERE tbl_name = '%s' AND name = '%s_trigger'",
	}[db.dialect]
	return func() func([]string) {
		check(db.t, db.try("DELETE FROM "+log))
		return func(deleted []string) {
			if fired := without(db.list("SELECT row_key FROM %s", log), deleted); len(fired) > 0 {
				db.t.Fatalf("the delete trigger of %s fired for %q, which the source did not delete", t.name, fired)
			}
			if len(db.query(exists, t.name, log)) == 0 {
				db.t.Fatalf("the delete trigger of %s is gone", t.name)
			}
		}
	}
}

// addExtraColumn adds a column that the source does not have.
func addExtraColumn(db *database, t *table) bystander {
	db.exec("ALTER TABLE %s ADD remark varchar(200)", t.name)
	return func() func([]string) {
		check(db.t, db.try(fmt.Sprintf("UPDATE %s SET remark = %s", t.name, t.keyText(""))))
		before := t.keysIn(db, t.name)
		return func(deleted []string) {
			after := db.list("SELECT remark FROM %s", t.name)
			if lost := without(without(before, after), deleted); len(lost) > 0 {
				db.t.Fatalf("%s lost the remarks of %q, which the source did not delete", t.name, lost)
			}
		}
	}
}

func addIndex(db *database, t *table) bystander {
	db.exec("CREATE INDEX %s_index ON %[1]s (%s DESC)", t.name, t.key.columns[0].name)
	exists := map[dialect]string{
		onPostgres: "SELECT 1 FROM pg_indexes WHERE tablename = '%s' AND indexname = '%[1]s_index'",
		onMySQL:    "SHOW INDEX FROM %s WHERE key_name = '%[1]s_index'",
		onSQLite:   "SELECT 1 FROM sqlite_schema WHERE tbl_name = '%s' AND name = '%[1]s_index'",
	}[db.dialect]
	return func() func([]string) {
		return func([]string) {
			if len(db.query(exists, t.name)) == 0 {
				db.t.Fatalf("the index of %s is gone", t.name)
			}
		}
	}
}

func addView(db *database, t *table) bystander {
	view := t.name + "_view"
	db.exec("CREATE VIEW %s AS SELECT %s FROM %s", view, commas(names(t.key.columns)), t.name)
	return func() func([]string) {
		return func([]string) {
			if lines := differingLines(t.keysIn(db, view), t.keysIn(db, t.name)); lines != "" {
				db.t.Fatalf("%s no longer shows its table:\n%s", view, lines)
			}
		}
	}
}
