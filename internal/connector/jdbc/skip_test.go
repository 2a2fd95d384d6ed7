package jdbc_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
)

type skippingSink interface {
	fullSink
	EncodeSkipping(int, *changelog.Batch, func(int, bool, error)) (func(context.Context) error, error)
	Settle(context.Context) error
}

// skips is run for a job that skips failed rows. It compares those, each with a ! if its old version is gone.
func (r *replica) skips(steps []string, want ...string) {
	r.Helper()
	setup := r.server.options("table", "${table_name}")
	setup.Periodic, setup.Resumed = true, r.saved(setup) != ""
	planned, err := jdbc.Sink.Plan(r.Context(), setup, r.streams)
	r.must(err)
	sink := planned.(skippingSink)
	defer sink.Close()
	r.must(sink.Open(r.Context()))
	var refused []string
	for _, step := range steps {
		name, list, _ := strings.Cut(step, ": ")
		changes := strings.Split(list, ", ")
		i := slices.IndexFunc(r.streams, func(s changelog.Stream) bool { return s.Table.ID.Name == name })
		write, err := sink.EncodeSkipping(i, r.rows(r.streams[i].Table, changes...), func(row int, deletes bool, _ error) {
			refused = append(refused, changes[row]+map[bool]string{true: " !"}[deletes])
		})
		r.must(err)
		r.must(write(r.Context()))
	}
	r.must(sink.Settle(r.Context()))
	slices.Sort(refused)
	r.same(refused, want...)
	r.must(r.commit(sink, "position"))
}

func TestRefusedRowsAreSkipped(t *testing.T) {
	onEach(t, func(s *server) {
		s.exec("CREATE TABLE people (id int, name text NOT NULL CHECK (length(name) <= 5))")
		s.replica(abi.Append, "people: id INT, name STRING").
			skips([]string{"people: +I 1 ash, +I 2 sycamore, +I 3 oak, +I 4 ~, +I 5 elm"}, "+I 2 sycamore", "+I 4 ~")
		s.has("people", "1 ash", "3 oak", "5 elm")
	})
}

func TestRefusedUpdates(t *testing.T) {
	for _, booked := range []bool{false, true} {
		t.Run(fmt.Sprint("booked=", booked), func(t *testing.T) {
			t.Parallel()
			onEach(t, func(s *server) {
				s.exec("CREATE TABLE desks (id int PRIMARY KEY, label varchar(9) NOT NULL UNIQUE CHECK (label <> 'bad'))")
				r := s.replica(abi.Retract, desks)
				r.skips([]string{"desks: +I 1 a, +I 2 b, +I 3 c, +I 4 d, +I 5 e, +I 6 a"}, "+I 6 a")
				if booked {
					s.book()
				}
				steps := []string{"desks: -U 1 a, +U 1 bad, -U 2 b, +U 2 ~, -U 3 c, +U 3 d, -U 4 d, +U 4 c, -D 5 e, +I 7 e, +I 8 e"}
				if booked {
					r.skips(steps, "+U 1 bad", "+U 2 ~", "+I 8 e")
					s.has("desks", "1 a", "2 b", "3 d", "4 c", "7 e")
					s.has("bookings", "1 1", "2 2", "3 3", "4 4")
				} else {
					r.skips(steps, "+U 1 bad !", "+U 2 ~ !", "+I 8 e")
					s.has("desks", "3 d", "4 c", "7 e")
				}
			})
		})
	}
}

func TestRowsWithNoParentAreSkipped(t *testing.T) {
	for _, dialect := range []string{database.PostgreSQL, database.MySQL} {
		s := open(t, dialect)
		s.shop("").skips([]string{"items: +I 10 1, +I 20 1", "orders: +I 10 1, +I 20 9", "customers: +I 1 a"}, "+I 20 1", "+I 20 9")
		s.has("orders", "10 1")
		s.has("items", "10 1")
	}
}
