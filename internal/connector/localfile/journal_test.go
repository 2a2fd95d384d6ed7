package localfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

var eventsTable = &catalog.Table{ID: catalog.DefaultID("events"), Columns: []catalog.Column{
	{Name: "id", Type: catalog.TypeOf(catalog.BigInt)}, {Name: "s", Type: catalog.TypeOf(catalog.String)}}}

// streamRun is one run of an endless job whose rows have the ids from 0 up. Its checkpoint is the next id.
type streamRun struct {
	*job
	sink *sink
	next int
}

func (j *job) check(errs ...error) {
	j.t.Helper()
	if err := cmp.Or(errs...); err != nil {
		j.t.Fatal(err)
	}
}

// tryStream opens a sink as the executor does. stored is the checkpoint in the job's store, or "".
func (j *job) tryStream(write, stored string, adjust ...func(*pipeline.Setup)) (*streamRun, error) {
	s, err := j.setup(Sink.Options, write)
	j.check(err)
	s.Job, s.Periodic, s.Endless, s.Resumable = "job", true, true, true
	if stored != "" {
		s.Stored = []byte(stored)
	}
	for _, f := range adjust {
		f(s)
	}
	saved, err := Sink.Saved(j.t.Context(), s)
	j.check(err)
	r := &streamRun{job: j}
	if s.Resumed = saved != nil && !s.Rebuild; s.Resumed {
		r.next, _ = strconv.Atoi(string(saved))
	}
	planned, err := Sink.Plan(j.t.Context(), s, []changelog.Stream{{Table: eventsTable, Mode: abi.Append}})
	if err != nil {
		return nil, err
	}
	r.sink = planned.(*sink)
	if err := r.sink.Open(j.t.Context()); err != nil {
		j.check(r.sink.Close())
		return nil, err
	}
	return r, nil
}

func (j *job) stream(write, stored string, adjust ...func(*pipeline.Setup)) *streamRun {
	j.t.Helper()
	r, err := j.tryStream(write, stored, adjust...)
	j.check(err)
	return r
}

func (r *streamRun) writeUpTo(end int) {
	b := changelog.NewBatch(eventsTable, 0)
	for ; r.next < end; r.next++ {
		r.check(b.AppendRow(abi.Insert, int64(r.next), fmt.Sprint("a\n", r.next%3)))
	}
	r.check(r.sink.Write(r.t.Context(), 0, b), r.sink.Flush(r.t.Context()))
}

func (r *streamRun) commitUpTo(end int) *streamRun {
	r.t.Helper()
	r.writeUpTo(end)
	r.check(r.sink.Checkpoint(r.t.Context(), []byte(strconv.Itoa(end))))
	return r
}

func (r *streamRun) stop() { r.check(r.sink.Close()) }

// The places in a commit where a process may die.
const (
	afterStaging = iota
	afterRecord
	whileAdding
	afterAdding
	afterCommit
)

// crash writes rows, and leaves the files as a process does that is killed while it commits them.
func (r *streamRun) crash(end, when int) {
	r.t.Helper()
	j := r.sink.journal
	defer j.unlock()
	if when == afterCommit {
		r.commitUpTo(end)
		return
	}
	r.writeUpTo(end)
	r.check(r.sink.commitStaged())
	if when == afterStaging {
		return
	}
	j.last = j.next
	j.last.Job, j.last.Root, j.last.Checkpoint = j.job, j.root, []byte(strconv.Itoa(end))
	r.check(j.save())
	for _, a := range j.last.Additions {
		content, err := os.ReadFile(j.file(a.Staged))
		r.check(err)
		content = content[:map[int]int{whileAdding: len(content) - 3, afterAdding: len(content)}[when]]
		out, err := os.OpenFile(j.resolve(a.Path), os.O_WRONLY|os.O_APPEND, 0)
		r.check(err)
		_, err = out.Write(content)
		r.check(err, out.Close())
	}
}

// wantIDs checks that some paths hold the ids from one up to another, each once.
func (j *job) wantIDs(read string, from, to int) {
	j.t.Helper()
	counts := map[string]int{}
	lines := strings.Fields(j.must("path: "+read, "path: '-', file_format_type: csv, header: false, sink_columns: [id]"))
	for _, id := range lines {
		counts[id]++
	}
	for id := from; id < to; id++ {
		if counts[strconv.Itoa(id)] != 1 || len(lines) != to-from || len(j.notes) > 1 {
			j.t.Fatalf("%s has %v, want %d to %d; %q", read, lines, from, to, j.notes)
		}
	}
}

func (j *job) rename(from, to string) {
	j.check(os.Rename(filepath.Join(j.dir, from), filepath.Join(j.dir, to)))
}

func (j *job) dataFiles(folder string) (files []string) {
	for _, file := range j.contents(folder) {
		if !strings.HasPrefix(file, ".") {
			files = append(files, file)
		}
	}
	return files
}

func TestCrashAtEachStepOfACommit(t *testing.T) {
	for _, write := range []string{"out.csv", "out.jsonl", "out.csv.gz", "out.json.zst", "out", "out, batch_size: 4, compress_codec: gzip",
		"out, file_format_type: parquet, batch_size: 4", "out, partition_by: s, batch_size: 2", "out, encoding: UTF-16"} {
		for when := range afterCommit + 1 {
			j := newJob(t)
			j.stream("path: "+write, "").crash(3, when)
			j.stream("path: "+write, "").commitUpTo(5).crash(11, when)
			j.stream("path: "+write, "5").commitUpTo(15).stop()
			path, _, _ := strings.Cut(write, ",")
			j.wantIDs(path, 0, 15)
		}
	}
}

func TestRotation(t *testing.T) {
	for _, extension := range []string{".csv", ".csv.gz"} {
		name, rotated := "out"+extension, "out.1"+extension
		for how, rotate := range map[string]func(*job){
			"rename":   func(j *job) { j.rename(name, rotated) },
			"create":   func(j *job) { j.rename(name, rotated); j.put(name, "") },
			"truncate": func(j *job) { j.put(rotated, j.get(name)); j.put(name, "") },
		} {
			t.Run(how+extension, func(t *testing.T) {
				j := newJob(t)
				r := j.stream("path: "+name, "").commitUpTo(2)
				r.writeUpTo(4)
				rotate(j)
				j.check(r.sink.Checkpoint(t.Context(), []byte("4")))
				r.commitUpTo(6).stop()
				j.wantIDs(rotated, 0, 2)
				j.wantIDs(name+", header: true", 2, 6)

				for when := range afterCommit + 1 {
					j := newJob(t)
					j.stream("path: "+name, "").commitUpTo(2).crash(5, when)
					rotate(j)
					j.stream("path: "+name, "").commitUpTo(8).stop()
					j.wantIDs("'out.*', header: true", 0, 8)
				}
			})
		}
	}
}

func TestRotatedFolderLosesNoWaitingRow(t *testing.T) {
	j := newJob(t)
	r := j.stream("path: out", "").commitUpTo(2)
	j.rename("out", "first")
	r.commitUpTo(3)
	r.sink.End()
	r.writeUpTo(4)
	j.rename("out", "second") // in the middle of a commit
	j.check(r.sink.Checkpoint(t.Context(), []byte("4")))
	r.sink.ending = false
	r.commitUpTo(5)
	j.check(os.Rename(filepath.Join(j.dir, "out"), filepath.Join(j.dir, "first", "deep"))) // out of reach
	r.commitUpTo(6).crash(7, afterCommit)
	j.rename("out", "third")
	j.stream("path: out", "6").commitUpTo(8).stop()
	j.wantIDs("[first, third, out]", 0, 8)
}

func TestOutputIsNeverOverwrittenUnasked(t *testing.T) {
	j := newJob(t)
	running := j.stream("path: out.csv", "").commitUpTo(3)
	refused := func(write, want string, adjust ...func(*pipeline.Setup)) {
		t.Helper()
		if _, err := j.tryStream(write, "", adjust...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", write, err, want)
		}
		j.wantIDs("out.csv", 0, 3)
	}
	refused("path: out.csv", "another process")
	running.stop()
	refused("path: out.csv", `the output of the job "job"`, func(s *pipeline.Setup) { s.Job = "other" })
	refused("path: out.csv", `the output of the job "job"`, func(s *pipeline.Setup) { s.Job, s.Periodic, s.Resumable = "batch", false, false })
	j.check(os.RemoveAll(filepath.Join(j.dir, journalFolder)))
	refused("path: out.csv", "no position")

	j.stream("path: out.csv", "", func(s *pipeline.Setup) { s.Rebuild = true }).commitUpTo(2).stop()
	j.wantIDs("out.csv", 0, 2)

	j.check(os.Remove(filepath.Join(j.dir, "out.csv"))) // and the store too, which is to start again
	j.stream("path: out.csv", "").commitUpTo(4).stop()
	j.wantIDs("out.csv", 0, 4)

	j.put("in.csv", "id\n7\n")
	j.must("path: in.csv", "path: out.csv") // a one-shot command
	j.wantIDs("out.csv", 7, 8)
}

// Earlier releases kept a file's position in the store alone.
func TestResumesFromTheStore(t *testing.T) {
	j := newJob(t)
	j.put("out.csv", "id,s\n0,x\n1,\"torn\n")
	j.put("out/T_1_00000.csv", "id,s\n0,x\n")
	for _, path := range []string{"out.csv", "out"} {
		j.stream("path: "+path, "1").commitUpTo(3).stop()
		j.wantIDs(path, 0, 3)
	}
}

func TestRefusesWhatCannotGrow(t *testing.T) {
	j := newJob(t)
	j.put("other.csv", "name\nx\n")
	j.put("out.parquet", "PAR1")
	j.stream("path: edited.csv", "").commitUpTo(1).stop()
	j.put("edited.csv", j.get("edited.csv")+"mine")
	for write, want := range map[string]string{"out.parquet": "give a folder's path", "other.csv": "its header is not",
		"out.csv, encoding: UTF-16": "write UTF-8", "edited.csv": "this job did not write"} {
		if _, err := j.tryStream("path: "+write, "1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", write, err)
		}
	}
}

func TestFilesRollBySizeAndAge(t *testing.T) {
	j := newJob(t)
	r := j.stream("path: out, roll_size: 1KiB, roll_interval: 1h", "")
	defer r.stop()
	for end := 10; end <= 300; end += 10 {
		r.commitUpTo(end)
	}
	if files := j.dataFiles("out"); len(files) != 2 || r.sink.Due() { // the rows have 2,890 bytes
		t.Fatalf("30 commits made %d files", len(files))
	}
	r.sink.targets[0].(*folder).spool.born = time.Now().Add(-time.Hour)
	r.commitUpTo(300)
	j.wantIDs("out", 0, 300)
}

func TestPauseEndsFilesEarly(t *testing.T) {
	start := time.Now()
	r := rolling{fileAge: defaultFileAge, inPauses: true}
	for _, c := range []struct {
		now     time.Duration
		written bool
		want    time.Duration
	}{{0, true, pauseLength}, {pauseLength / 2, false, pauseLength}, {defaultFileAge, true, defaultFileAge}} {
		r.written = c.written
		if got := r.deadline(start, start.Add(c.now)).Sub(start); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
	r.rolled, r.written = start, true
	if got := r.deadline(start, start).Sub(start); got != pauseSpacing {
		t.Errorf("just after a roll: got %s", got)
	}
}

func TestInterleavedPartitionsGetOneFileEach(t *testing.T) {
	const rows, shops = 16_000, 1000
	var in strings.Builder
	for i := range rows {
		fmt.Fprintf(&in, "%d,%d\n", i, i%shops)
	}
	for _, format := range []string{"json", "parquet"} {
		j := newJob(t)
		j.put("in.csv", "id,shop\n"+in.String())
		j.must("path: in.csv", "path: out, partition_by: shop, file_format_type: "+format)
		if files := j.contents("out"); len(files) != shops {
			t.Errorf("%s: %d files", format, len(files))
		}
		j.wantIDs("out", 0, rows)
	}
}

func TestRerunReplacesTheFilesOfAKilledLoad(t *testing.T) {
	for _, mode := range []string{refuseData, appendData} {
		j := newJob(t)
		write := "path: out, batch_size: 2, data_save_mode: " + mode
		killed := j.stream(write, "", func(s *pipeline.Setup) { s.Job, s.Periodic, s.Endless, s.Resumable = "", false, false, false })
		killed.writeUpTo(6)
		j.check(killed.sink.staged[0].Commit(), killed.sink.targets[0].(*folder).manifest.Close())
		j.wantIDs("out", 0, 2)

		j.put("in.csv", "id\n0\n1\n2\n3\n4\n5\n")
		j.must("path: in.csv", write)
		j.wantIDs("out", 0, 6)
	}
}
