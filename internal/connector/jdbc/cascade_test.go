package jdbc_test

import (
	"testing"

	"github.com/millrace-project/millrace/abi"
)

// A row is written with a reference to a value, and then the row that had the value gives it up.
func TestAnActionDoesNotUndoAWrite(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec(`CREATE TABLE staff (id int PRIMARY KEY, badge int UNIQUE, boss int,
			FOREIGN KEY (boss) REFERENCES staff (badge) ON UPDATE SET NULL)`)
		r := s.replica(abi.Retract, "staff: id INT, badge INT, boss INT, PRIMARY KEY (id)")
		s.must(r.run("staff: +I 1 10 10, +I 2 20 10, +I 3 30 10"))
		s.must(r.run("staff: -U 3 30 10, +U 3 31 10, +I 4 30 10, -U 2 20 10, +U 2 20 30"))
		s.has("staff", "1 10 10", "2 20 30", "3 31 10", "4 30 10")
	})
}

// The source deleted a code's row and made another under a deferred check, so no action fired there.
func TestAnActionSparesGrandchildren(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE codes (id int PRIMARY KEY, code int UNIQUE)",
			"CREATE TABLE desks (id int PRIMARY KEY, code int UNIQUE, FOREIGN KEY (code) REFERENCES codes (code) ON UPDATE SET NULL)",
			"CREATE TABLE lamps (id int PRIMARY KEY, code int, FOREIGN KEY (code) REFERENCES desks (code) ON UPDATE SET NULL)")
		r := s.replica(abi.Retract, "codes: id INT, code INT, PRIMARY KEY (id)",
			"desks: id INT, code INT, PRIMARY KEY (id)", "lamps: id INT, code INT, PRIMARY KEY (id)")
		s.must(r.run("codes: +I 1 7, +I 2 8", "desks: +I 1 7", "lamps: +I 1 7"))
		s.must(r.run("codes: -D 1 7, +I 1 9, -U 2 8, +U 2 7"))
		s.has("codes", "1 9", "2 7")
		s.has("desks", "1 7")
		s.has("lamps", "1 7")
	})
}
