package localfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

// contents returns each file below a folder as "path: content".
func (j *job) contents(folder string) (files []string) {
	root := os.DirFS(filepath.Join(j.dir, folder))
	_ = fs.WalkDir(root, ".", func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			content, _ := fs.ReadFile(root, path)
			files = append(files, path+": "+string(content))
		}
		return err
	})
	return files
}

func TestRerunIntoAFolder(t *testing.T) {
	j := newJob(t)
	j.put("a.csv", "n\n1\n")
	j.put("b.csv", "n\n2\n")
	j.put("out/notes.md", "mine")
	j.must("path: a.csv", "path: out")
	if err := j.run("path: b.csv", "path: out"); err == nil || !strings.Contains(err.Error(), "data_save_mode") {
		t.Errorf("got %v", err)
	}
	for _, c := range [][2]string{{appendData, "n\n1\n2\n"}, {dropData, "n\n2\n"}} {
		j.must("path: b.csv", "path: out, data_save_mode: "+c[0])
		if got := j.must("path: out", "path: '-', file_format_type: csv"); got != c[1] {
			t.Errorf("%s: got %q", c[0], got)
		}
	}
	if files := j.contents("out"); !slices.Contains(files, "notes.md: mine") {
		t.Errorf("got %q", files)
	}
}

func TestFolderLayouts(t *testing.T) {
	const named = "path: out, custom_filename: true, file_name_expression: '${table_name}', is_enable_transaction: false, "
	for _, c := range []struct {
		in, options string
		seaTunnel   bool
		want        []string
	}{
		{"k,n\n../x,1\n,2\n../x,3\n", "partition_by: k", false,
			[]string{"k=%2E.%2Fx/a_00000.csv: n\n1\n3\n", "k=" + nullPartition + "/a_00001.csv: n\n2\n"}},
		{"_change_type,n\n+I,1\n-U,1\n+U,2\n-D,2\n", "batch_size: 2, header: false", false,
			[]string{"a_00000.csv: +I,1\n-U,1\n+U,2\n", "a_00001.csv: -D,2\n"}},
		{"n\n", "", false, []string{"a_00000.csv: n\n"}},
		{"n,t\n1,2024-02-29T10:00:00\n", "sink_columns: [t, n]", true, []string{"a_00000.csv: 2024-02-29 10:00:00,1\n"}},
	} {
		j := newJob(t)
		j.seaTunnel = c.seaTunnel
		j.put("a.csv", c.in)
		if j.must("path: a.csv", named+c.options); !slices.Equal(j.contents("out"), c.want) {
			t.Errorf("%s: got %q", c.options, j.contents("out"))
		}
	}
}

func TestMorePartitionsThanOpenFiles(t *testing.T) {
	j := newJob(t)
	rows := []string{"n,k"}
	for i := range maxOpenParts + 5 {
		rows = append(rows, fmt.Sprintf("%d,p%d", i, i))
	}
	want := strings.Join(rows, "\n") + "\n"
	j.put("a.csv", want)
	j.must("path: a.csv", "path: out, partition_by: k")
	if got := j.must("path: out", "path: '-', file_format_type: csv"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestFailedRunLeavesNothing(t *testing.T) {
	for _, path := range []string{"new/out.txt", "new/out, batch_size: 100"} {
		j := newJob(t)
		j.put("a.csv", "s\n"+strings.Repeat("x\n", 2000)+"\"a\nb\"\n")
		err := j.run("path: a.csv", "file_format_type: text, path: "+path)
		if left, _ := os.ReadDir(j.dir); err == nil || len(left) != 1 {
			t.Errorf("%s: got %v, and left %v", path, err, left)
		}
	}
}

func TestPlanKeepsTablesApart(t *testing.T) {
	j := newJob(t)
	plan := func(path string, mode abi.Mode) (pipeline.Sink, error) {
		setup, _ := j.setup(Sink.Options, "path: '"+path+"'")
		columns := []catalog.Column{{Name: changelog.KindColumn, Type: catalog.TypeOf(catalog.String)}}
		return Sink.Plan(t.Context(), setup, []changelog.Stream{
			{Table: &catalog.Table{ID: catalog.DefaultID("a"), Columns: columns}, Mode: mode},
			{Table: &catalog.Table{ID: catalog.DefaultID("../b"), Columns: columns}, Mode: mode}})
	}
	if _, err := plan("out.csv", abi.Append); err == nil || !strings.Contains(err.Error(), "${table_name}") {
		t.Errorf("got %v", err)
	}
	if _, err := plan("${table_name}.csv", abi.Retract); err == nil || !strings.Contains(err.Error(), "rename it") {
		t.Errorf("got %v", err)
	}
	sink, err := plan("${table_name}.csv", abi.Append)
	if err != nil {
		t.Fatal(err)
	}
	if got := j.relative(fmt.Sprint(sink.(pipeline.FileUser).Files())); got != "[a.csv %2E.%2Fb.csv]" {
		t.Errorf("got %s", got)
	}
}

func TestFilesThatWouldBeDroppedAreDeclared(t *testing.T) {
	j := newJob(t)
	j.put("d/a.csv", "n\n1\n")
	source, err := j.open("path: d")
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	setup, _ := j.setup(Sink.Options, "path: d, data_save_mode: "+dropData)
	sink, err := Sink.Plan(t.Context(), setup, source.Streams())
	if err != nil {
		t.Fatal(err)
	}
	want := []string{filepath.Join(j.dir, "d", "a.csv"), filepath.Join(j.dir, "d")}
	for _, user := range []any{source, sink} {
		if got := user.(pipeline.FileUser).Files(); !slices.Equal(got, want) {
			t.Errorf("%T: got %q", user, got)
		}
	}
}
