package jdbc_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/jdbc"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// replica is a job that writes several tables, each under its stream's name.
type replica struct {
	*server
	streams []changelog.Stream
	options []any
	rebuild bool
}

// replica takes streams such as "t: id INT, PRIMARY KEY (id)".
func (s *server) replica(mode abi.Mode, streams ...string) *replica {
	r := &replica{server: s}
	for _, stream := range streams {
		name, schema, _ := strings.Cut(stream, ": ")
		table := s.table(schema)
		table.ID.Name = name
		r.streams = append(r.streams, changelog.Stream{Table: table, Mode: mode})
	}
	return r
}

func (r *replica) with(options ...any) *replica {
	changed := *r
	changed.options = options
	return &changed
}

func (r *replica) rebuilding() *replica {
	changed := *r
	changed.rebuild = true
	return &changed
}

// run is one run with one commit. A step is a table's name and its changes, such as "t: -U 1 a, +U 1 b", or "t: truncate".
func (r *replica) run(steps ...string) error {
	r.Helper()
	setup := r.server.options(append([]any{"table", "${table_name}"}, r.options...)...)
	setup.Periodic, setup.Rebuild = true, r.rebuild
	setup.Resumed = r.saved(setup) != "" && !r.rebuild
	sink, err := jdbc.Sink.Plan(r.Context(), setup, r.streams)
	if err != nil {
		return err
	}
	if err = sink.Open(r.Context()); err == nil {
		err = r.write(sink, steps)
	}
	if err == nil {
		err = r.commit(sink.(fullSink), "position")
	}
	return errors.Join(err, sink.Close())
}

func (r *replica) write(sink pipeline.Sink, steps []string) (err error) {
	for _, step := range steps {
		name, changes, _ := strings.Cut(step, ": ")
		i := slices.IndexFunc(r.streams, func(s changelog.Stream) bool { return s.Table.ID.Name == name })
		if changes == "truncate" {
			err = sink.(pipeline.Truncater).Truncate(r.Context(), i)
		} else {
			err = sink.Write(r.Context(), i, r.rows(r.streams[i].Table, strings.Split(changes, ", ")...))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// has compares a table, or a query's result, with rows such as "1 a", where ~ is NULL.
func (s *server) has(from string, want ...string) {
	s.Helper()
	if !strings.HasPrefix(from, "SELECT") {
		from = "SELECT * FROM " + from
	}
	rows, err := s.SQL().QueryContext(s.Context(), from)
	s.must(err)
	defer rows.Close()
	names, err := rows.Columns()
	s.must(err)
	var got []string
	for rows.Next() {
		into := make([]any, len(names))
		for i := range into {
			into[i] = new(sql.NullString)
		}
		s.must(rows.Scan(into...))
		fields := make([]string, len(names))
		for i, value := range into {
			if fields[i] = value.(*sql.NullString).String; !value.(*sql.NullString).Valid {
				fields[i] = "~"
			}
		}
		got = append(got, strings.Join(fields, " "))
	}
	s.must(rows.Err())
	slices.Sort(got)
	s.same(got, want...)
}

// logDeletes has a trigger write the id of each row that is deleted from a table to the table deleted.
func (s *server) logDeletes(table string) {
	s.Helper()
	const log = "INSERT INTO deleted VALUES (old.id);"
	action := "BEGIN " + log + " END"
	s.exec("CREATE TABLE IF NOT EXISTS deleted (id int)")
	if s.Dialect() == database.PostgreSQL {
		s.exec("CREATE OR REPLACE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN " + log + " RETURN old; END'")
		action = "EXECUTE FUNCTION log()"
	}
	s.exec(fmt.Sprintf("CREATE TRIGGER log_%s AFTER DELETE ON %[1]s FOR EACH ROW %s", table, action))
}

// book gives each row of the table desks a child that the job does not write.
func (s *server) book() {
	s.Helper()
	s.exec("CREATE TABLE bookings (id int, desk int, FOREIGN KEY (desk) REFERENCES desks (id) ON DELETE CASCADE ON UPDATE CASCADE)",
		"INSERT INTO bookings SELECT id, id FROM desks")
}
