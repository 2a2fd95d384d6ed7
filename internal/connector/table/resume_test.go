//go:build unix

package table_test

import (
	"archive/zip"
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/pipeline"
)

const ssn = "000-73-9146"

func (b *bench) append(name string, lines ...string) {
	f, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(b.t, err)
	defer f.Close()
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	check(b.t, err)
}

// refused returns what a command that must fail says.
func (b *bench) refused(args ...string) error {
	cmd, stderr := b.command(0, args...)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, stderr)
	}
	return nil
}

func (b *bench) homeLacks(secret string) {
	b.t.Helper()
	home := os.DirFS(filepath.Join(b.dir, "home"))
	check(b.t, fs.WalkDir(home, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(home, path)
		if bytes.Contains(data, []byte(secret)) {
			b.t.Errorf("%s holds %s", path, secret)
		}
		return err
	}))
}

// column returns the one column that a query of an SQLite file gives.
func (b *bench) column(file, query string) (values []string) {
	db, err := sql.Open("sqlite", filepath.Join(b.dir, file))
	check(b.t, err)
	defer db.Close()
	rows, err := db.QueryContext(b.t.Context(), query)
	check(b.t, err)
	defer rows.Close()
	for rows.Next() {
		values = append(values, "")
		check(b.t, rows.Scan(&values[len(values)-1]))
	}
	check(b.t, rows.Err())
	return values
}

// The archive is a folder in which the build of commit 78bf5ce ran each of its three jobs once.
func TestJobsOfFormat1Resume(t *testing.T) {
	b := newBench(t)
	archive, err := zip.OpenReader(filepath.Join("testdata", "format1-jobs.zip"))
	check(t, err)
	defer archive.Close()
	check(t, os.CopyFS(b.dir, archive))

	b.append("people.json", `{"op":"u","after":{"id":1,"visits":1}}`, `{"op":"d","before":{"id":2}}`)
	b.append("visits.csv", "3,pay")
	for _, job := range []string{"people.yaml", "visits.yaml", "audit.yaml"} {
		b.millrace("run", job)
	}
	same(t, b.read("people"), "+I 1,ASH,1")
	same(t, b.read("visits"), "+I 1,home", "+I 2,cart", "+I 3,pay")
	same(t, b.column("audit.db", "SELECT concat_ws(' ', kind, id, name, visits) FROM audit"),
		"+I 1 ASH 0", "+I 2 ELM 0", "-U 1 ASH 0", "+U 1 ASH 1", "-D 2 ELM 0")
	b.homeLacks(ssn) // the archive's state has it
}

func (b *bench) writePeopleJob(transforms, sink string) {
	b.write("people.yaml", `source: [LocalFile: {path: people.json, file_format_type: debezium_json,
  schema: "id BIGINT PRIMARY KEY, name STRING, n INT, ssn STRING NOT NULL"}]
transform: [`+transforms+"]\nsink: ["+sink+"]")
}

func TestStateHoldsOnlyWhatIsRead(t *testing.T) {
	b := newBench(t)
	b.writePeopleJob(`Sql: {query: "select id, name, n, ssn where n < 5"}, Sql: {query: "select id, upper(name) as name"}`, into("people"))
	for _, change := range []string{
		`{"op":"c","after":{"id":1,"name":"ash","n":0,"ssn":"` + ssn + `"}}`,
		`{"op":"u","after":{"id":1,"ssn":"` + ssn + `0"}}`,
		`{"op":"u","after":{"id":1,"name":"elm"}}`,
		`{"op":"u","after":{"id":1,"n":5}}`,
		`{"op":"u","after":{"id":2,"name":"oak","n":0}}`,
	} {
		b.append("people.json", change)
		b.millrace("run", "people.yaml")
		b.homeLacks(ssn)
	}
	same(t, b.read("people$changelog"), "0 +I 1,ASH", "1 -U 1,ASH", "2 +U 1,ELM", "3 -D 1,ELM", "4 +I 2,OAK")
}

func TestAJobThatCountsUpdatesSeesThoseOfUnreadColumns(t *testing.T) {
	b := newBench(t)
	b.writePeopleJob(`RowKindExtractor: {}, Sql: {query: "select row_kind, name"}`, into("audit"))
	b.append("people.json", `{"op":"c","after":{"id":1,"name":"ash","n":0,"ssn":"`+ssn+`"}}`,
		`{"op":"u","after":{"id":1,"ssn":"other"}}`, `{"op":"u","after":{"id":1,"name":"ash"}}`)
	b.millrace("run", "people.yaml")
	same(t, b.read("audit"), "+I +I,ash", "+I -U,ash", "+I +U,ash")
	b.homeLacks(ssn)
}

func TestAJobThatReadsMoreThanItKeptStops(t *testing.T) {
	b := newBench(t)
	b.writePeopleJob(`RowKindExtractor: {}, Sql: {query: "select row_kind, name"}`, into("audit"))
	b.append("people.json", `{"op":"c","after":{"id":1,"name":"ash","n":0,"ssn":"`+ssn+`"}}`)
	b.millrace("run", "people.yaml")
	b.writePeopleJob(`RowKindExtractor: {}, Sql: {query: "select row_kind, ssn as name"}`, into("audit"))
	b.append("people.json", `{"op":"u","after":{"id":1,"name":"elm"}}`)
	wantError(t, b.refused("run", "people.yaml"), `it reads column "ssn", whose values were not kept`)
	same(t, b.read("audit"), "+I +I,ash")
	b.millrace("run", "people.yaml", "--rebuild")
	same(t, b.read("audit"), "+I +I,"+ssn, "+I -U,"+ssn, "+I +U,"+ssn)
}

func TestARestoredStoreIsNoticed(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"events", "events$changelog"} {
		for _, since := range []string{"(11)", "(11), (12), (13)", "(11), (12), (13), (14)"} {
			b := openBench(t, t.TempDir())
			home, backup := filepath.Join(b.dir, "home"), filepath.Join(b.dir, "backup")
			b.millrace("sql", "CREATE TABLE events (id BIGINT); INSERT INTO events VALUES (1), (2), (3)")
			check(t, os.CopyFS(backup, os.DirFS(home)))
			b.millrace("sql", "INSERT INTO events VALUES (4), (5), (6)")
			job := b.job("copy", into(table), `{Jdbc: {url: "jdbc:sqlite:copy.db", table: copy}}, {Record: {}}`)
			stop := b.follow(job)
			if table == "events" {
				b.expect("+I 1", "+I 2", "+I 3", "+I 4", "+I 5", "+I 6")
			} else {
				b.expect("0 +I 1", "1 +I 2", "2 +I 3", "3 +I 4", "4 +I 5", "5 +I 6")
			}
			stop()
			check(t, os.RemoveAll(home))
			check(t, os.Rename(backup, home))
			b.millrace("sql", "INSERT INTO events VALUES "+since)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // a job that does not notice has no end
			_, err := openBench(t, b.dir).runner.Run(ctx, job)
			cancel()
			wantError(t, err, "restored from an older copy")
			same(t, b.column("copy.db", "SELECT id FROM copy"), "1", "2", "3", "4", "5", "6")
		}
	}
}

func TestStateLacksWhatASinkLeavesOut(t *testing.T) {
	b := newBench(t)
	b.writePeopleJob(`RowKindExtractor: {plugin_output: kinds}, Sql: {plugin_input: kinds, plugin_output: names, query: "select name"}`,
		"LocalFile: {plugin_input: kinds, path: out.jsonl, sink_columns: [row_kind, name]}, Table: {plugin_input: names, table: names}")
	b.append("people.json", `{"op":"c","after":{"id":1,"name":"ash","n":0,"ssn":"`+ssn+`"}}`, `{"op":"d","before":{"id":1}}`)
	b.millrace("run", "people.yaml")
	written, err := os.ReadFile(filepath.Join(b.dir, "out.jsonl"))
	check(t, err)
	same(t, strings.Fields(string(written)), `{"row_kind":"+I","name":"ash"}`, `{"row_kind":"-D","name":"ash"}`)
	b.homeLacks(ssn)
}

func TestStateThatIsOlderThanThePositionIsNoticed(t *testing.T) {
	b := newBench(t)
	home, backup := filepath.Join(b.dir, "home"), filepath.Join(b.dir, "backup")
	b.writePeopleJob(`Sql: {query: "select id, name, n"}`, `Jdbc: {url: "jdbc:sqlite:copy.db", table: copy}`)
	b.append("people.json", `{"op":"c","after":{"id":1,"name":"ash","n":0,"ssn":""}}`)
	b.millrace("run", "people.yaml")
	check(t, os.CopyFS(backup, os.DirFS(home)))
	b.append("people.json", `{"op":"u","after":{"id":1,"name":"elm"}}`)
	b.millrace("run", "people.yaml")
	check(t, os.RemoveAll(home))
	check(t, os.Rename(backup, home))
	b.append("people.json", `{"op":"u","after":{"id":1,"n":1}}`)
	wantError(t, b.refused("run", "people.yaml"), "restored from a copy")
	same(t, b.column("copy.db", "SELECT name || n FROM copy"), "elm0")
}

func TestALoadGoesOnWhenItsTransformsComeBack(t *testing.T) {
	b := newBench(t)
	load := func(schema, query string) error {
		job := b.job("load", scriptOf(schema, "mode: append", "+I 1; +I 2"), into("t"))
		job.Additive, job.Transforms = true, []pipeline.Plugin{{Name: "Sql", Options: abi.Map{}.With("query", query)}}
		return b.run(job)
	}
	for _, id := range []string{"1", "2", "1"} {
		check(t, load("id INT", "select id where id = "+id))
	}
	same(t, b.read("t"), "+I 1", "+I 2")
	wantError(t, load("id INT", "select id as other"), "DROP TABLE")
}
