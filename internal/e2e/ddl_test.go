package e2e

import (
	"fmt"
	"slices"
)

// randomDDL makes one change to the source's schema. Each kind reports whether it could be done to the table.
func (r *trial) randomDDL() {
	ofColumns := []func(*table) bool{
		r.addColumn, r.addColumn, r.addColumn, r.addSerialColumn, r.dropColumn, r.dropColumn, r.dropAndAddColumn,
		r.renameColumn, r.renameColumn, r.widenColumn, r.widenColumn, r.rewriteColumn, r.dropNotNull, r.dropUnique, r.dropUnique,
	}
	others := []func(*table) bool{
		r.createPartition, r.createPartition, r.attachPartition, r.attachPartition, r.removePartition, r.removePartition, r.truncatePartition,
		r.addEnumLabel, r.renameEnumLabel, r.vacuumFull,
	}
	if r.dice.oneIn(4) {
		// A migration changes columns and rows in one transaction.
		r.source.transaction(func() {
			r.source.randomWrites()
			r.doOneOf(ofColumns)
			r.source.randomWrites()
		})
		return
	}
	r.doOneOf(slices.Concat(ofColumns, others))
	r.source.commits = append(r.source.commits, readContents(r.source.database, r.source.tables))
}

func (r *trial) doOneOf(kinds []func(*table) bool) {
	for done := false; !done; {
		done = pick(r.dice, kinds)(pick(r.dice, r.source.tables))
	}
}

// alter runs statements as one transaction, and reports whether PostgreSQL took them.
func (r *trial) alter(statements ...string) bool {
	check(r.t, r.source.try("BEGIN"))
	done := r.source.attempt(statements...)
	check(r.t, r.source.try("COMMIT"))
	return done
}

// plainColumn picks a column that DDL may change, or returns nil.
func (r *trial) plainColumn(t *table, suits func(*column) bool) *column {
	columns := filtered(t.columns, func(c *column) bool { return c.plain && suits(c) })
	if len(columns) == 0 {
		return nil
	}
	return pick(r.dice, columns)
}

func anyColumn(*column) bool { return true }

func (r *trial) addColumn(t *table) bool {
	c := &column{name: r.dice.name("c"), typ: pick(r.dice, plainTypes), plain: true}
	fill := ""
	if r.dice.oneIn(2) {
		c.notNull = r.dice.oneIn(2)
		fill = " DEFAULT " + c.typ.values[0]
	}
	r.source.exec("ALTER TABLE %s ADD %s%s", t.name, t.columnDefinition(onPostgres, t.add(c)), fill)
	if c.typ.postgres == "positive" {
		r.allowStopAt("a column added with a rewrite", c) // PostgreSQL rewrites the table to check a domain
	}
	return true
}

func (r *trial) addSerialColumn(t *table) bool {
	if t.partitioned {
		return false
	}
	c := t.add(&column{name: r.dice.name("n"), typ: intType, notNull: true, counter: "serial"})
	r.source.exec("ALTER TABLE %s ADD %s serial", t.name, c.name)
	r.allowStopAt("a column added with a rewrite", c)
	return true
}

func (r *trial) drop(t *table, c *column) {
	r.source.exec("ALTER TABLE %s DROP %s", t.name, c.name)
	t.columns = filtered(t.columns, func(other *column) bool { return other != c })
}

func (r *trial) dropColumn(t *table) bool {
	c := r.plainColumn(t, anyColumn)
	if c == nil {
		return false
	}
	r.drop(t, c)
	t.dropped = append(t.dropped, c)
	return true
}

func (r *trial) dropAndAddColumn(t *table) bool {
	c := r.plainColumn(t, anyColumn)
	if c == nil {
		return false
	}
	r.drop(t, c)
	c.notNull = false
	r.source.exec("ALTER TABLE %s ADD %s", t.name, t.columnDefinition(onPostgres, t.add(c)))
	r.allowStopAt("a column dropped and added again", c)
	return true
}

func (r *trial) renameColumn(t *table) bool {
	c := r.plainColumn(t, anyColumn)
	if c == nil {
		return false
	}
	name := r.dice.name("c")
	r.source.exec("ALTER TABLE %s RENAME %s TO %s", t.name, c.name, name)
	c.formerNames = append(c.formerNames, c.name)
	c.name = name
	return true
}

func (r *trial) widenColumn(t *table) bool {
	c := r.plainColumn(t, func(c *column) bool { return wider[c.typ] != nil })
	if c == nil {
		return false
	}
	c.typ = wider[c.typ]
	r.source.exec("ALTER TABLE %s ALTER %s TYPE %s", t.name, c.name, c.typ.postgres)
	if c.typ != longWordType && t.fullIdentity {
		// The catalog does not show that there was no USING clause, and the job keeps no rows to compare with.
		r.allowStopAt("a number widened", c)
	}
	return true
}

func (r *trial) rewriteColumn(t *table) bool {
	c := r.plainColumn(t, func(c *column) bool { return c.typ == intType || c.typ == smallintType })
	if c == nil {
		return false
	}
	c.typ = pick(r.dice, []*columnType{c.typ, wider[c.typ]})
	r.source.exec("ALTER TABLE %s ALTER %s TYPE %s USING %[2]s / 2 + 1", t.name, c.name, c.typ.postgres)
	r.allowStopAt("ALTER ... USING", c)
	return true
}

func (r *trial) dropNotNull(t *table) bool {
	c := r.plainColumn(t, func(c *column) bool { return c.notNull })
	if c == nil {
		return false
	}
	c.notNull = false
	r.source.exec("ALTER TABLE %s ALTER %s DROP NOT NULL", t.name, c.name)
	return true
}

func (r *trial) dropUnique(t *table) bool {
	i := slices.IndexFunc(t.uniques, func(u *unique) bool { return !u.referenced })
	if i < 0 {
		return false
	}
	u := t.uniques[i]
	t.uniques = slices.Delete(t.uniques, i, i+1)
	r.source.exec("ALTER TABLE %s DROP CONSTRAINT %s", t.name, u.name)
	h := hazard{cause: "a unique constraint dropped", words: []string{"unique", "duplicate"}, lasts: true}
	if r.premade {
		// The target's constraint is its owner's, and the job may not drop it.
		h.remedy = func() {
			r.target.exec(map[dialect]string{
				onPostgres: "ALTER TABLE %[1]s DROP CONSTRAINT %[2]s",
				onMySQL:    "DROP INDEX %[2]s ON %[1]s",
				onSQLite:   "DROP INDEX %[2]s",
			}[r.target.dialect], t.name, u.name)
		}
	}
	r.hazards = append(r.hazards, h)
	return true
}

// freePartition returns the number of a partition that the table lacks.
func (t *table) freePartition() (n int, ok bool) {
	for n := range 3 {
		if t.partitioned && !slices.Contains(t.partitions, n) {
			return n, true
		}
	}
	return 0, false
}

func (r *trial) createPartition(t *table) bool {
	n, ok := t.freePartition()
	if !ok || !r.alter(t.createPartition(n)...) {
		return false
	}
	t.partitions = append(t.partitions, n)
	return true
}

func (r *trial) attachPartition(t *table) bool {
	n, ok := t.freePartition()
	if !ok {
		return false
	}
	name := t.partition(n)
	statements := []string{fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL)", name, t.name)}
	if t.fullIdentity {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name))
	}
	first := r.source.randomRow(t)
	first[t.key.columns[0]] = fmt.Sprint(10*n + 1)
	statements = append(statements, t.insertInto(name, first),
		fmt.Sprintf("ALTER TABLE %s ATTACH PARTITION %s %s", t.name, name, partitionBounds(n)))
	if !r.alter(statements...) {
		return false
	}
	t.partitions = append(t.partitions, n)
	r.allowStop("a partition attached", "partition")
	return true
}

func (r *trial) removePartition(t *table) bool {
	if len(t.partitions) < 2 {
		return false
	}
	n := pick(r.dice, t.partitions)
	statements := []string{t.listAsRemoved(t.partition(n))}
	if r.dice.oneIn(2) {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s DETACH PARTITION %s", t.name, t.partition(n)))
	}
	if !r.alter(append(statements, "DROP TABLE "+t.partition(n))...) {
		return false
	}
	t.partitions = filtered(t.partitions, func(other int) bool { return other != n })
	r.allowStop("a partition detached or dropped", "partition")
	return true
}

func (r *trial) truncatePartition(t *table) bool {
	if !t.partitioned {
		return false
	}
	name := t.partition(pick(r.dice, t.partitions))
	if !r.alter(t.listAsRemoved(name), "TRUNCATE "+name) {
		return false
	}
	r.allowStop("a partition truncated", "partition")
	return true
}

func (r *trial) hasLabel(label string) bool {
	return len(r.source.query("SELECT 1 FROM pg_enum WHERE enumlabel = '%s'", label)) > 0
}

func isLevel(c *column) bool { return c.typ == levelType }

func (r *trial) addEnumLabel(t *table) bool {
	if r.plainColumn(t, isLevel) == nil || r.hasLabel("top") {
		return false
	}
	r.source.exec("ALTER TYPE level ADD VALUE 'top'")
	return true
}

func (r *trial) renameEnumLabel(t *table) bool {
	if r.plainColumn(t, isLevel) == nil || r.hasLabel("middle") {
		return false
	}
	r.source.exec("ALTER TYPE level RENAME VALUE 'mid' TO 'middle'")
	r.allowStop("an enum label renamed", "enum", "label")
	return true
}

func (r *trial) vacuumFull(t *table) bool {
	r.source.exec("VACUUM FULL %s", t.name)
	return true
}
