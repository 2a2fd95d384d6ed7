package pgcdc_test

import "testing"

// The stream tells of a change of columns with the table's next row. Here that row is a cascade's, and
// comes after its parent's delete, so a commit at that point would break the target's foreign key.
func TestAChangeOfColumnsDoesNotSplitATransaction(t *testing.T) {
	const tables = `CREATE TABLE p (id int PRIMARY KEY);
		CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE, n int, old text);`
	identities(t, func(t *testing.T, identity string) {
		r := newRig(t, tables+`INSERT INTO p SELECT generate_series(1, 300); INSERT INTO c SELECT id, id, id, 'x' FROM p;
			ALTER TABLE c REPLICA IDENTITY `+identity)
		r.target.exec(tables)
		r.job("table-names: [p, c]", batch, toJdbc)
		r.follows("TABLE c", r.inTarget("c"),
			"ALTER TABLE c ADD a int; DELETE FROM p WHERE id > 200",
			`UPDATE c SET n = 0 WHERE id < 5; INSERT INTO c VALUES (1000, 1); DELETE FROM c WHERE id = 6;
				ALTER TABLE c ADD b text DEFAULT 'filled', DROP old; DELETE FROM p WHERE id > 100`,
			`UPDATE c SET id = 2000 WHERE id = 7; ALTER TABLE c RENAME n TO m; UPDATE c SET m = 1 WHERE id = 8;
				ALTER TABLE c ADD d int; DELETE FROM p WHERE id > 50`,
			`UPDATE c SET m = 2 WHERE id = 9; ALTER TABLE c ALTER m TYPE numeric(12); DELETE FROM p WHERE id > 20`)
	})
}
