package table

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

func fill(t *testing.T, schema string, mode abi.Mode, rows ...[]any) (changelog.Stream, *changelog.Batch) {
	t.Helper()
	table, err := catalog.Aliases(nil).ParseSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	b := changelog.NewBatch(table, 0)
	for i, row := range rows {
		if err := b.AppendRow(abi.RowKind(i%4), row...); err != nil {
			t.Fatal(err)
		}
	}
	return changelog.Stream{Table: table, Mode: mode}, b
}

func render(t *testing.T, s changelog.Stream, b *changelog.Batch, batchRows int) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out, s)
	for i := 0; i < b.Len; i += batchRows {
		if err := w.Write(b.Slice(i, min(i+batchRows, b.Len))); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLayout(t *testing.T) {
	s, b := fill(t, "name STRING, n INT, tags ARRAY<STRING>", abi.Retract,
		[]any{"日本語", 1, []any{"a"}}, []any{"e\u0301", -200, nil}, []any{"NULL", nil, []any{}}, []any{"", 5, []any{"\u009b"}})
	want := `_change_type  name       n  tags
------------  ------  ----  ----------
+I            日本語     1  ["a"]
-U            ` + "e\u0301" + `       -200  NULL
+U            "NULL"  NULL  []
-D                       5  ["\u009b"]
`
	if got := render(t, s, b, 3); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestNoRowsStillHaveAHeader(t *testing.T) {
	s, b := fill(t, "id INT, `a\nb` STRING", abi.Append)
	if got, want := render(t, s, b, 1), "id  a\\nb\n--  ----\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEscapes(t *testing.T) {
	if got, want := string(AppendText(nil, "\x1b[2J\r\n\t\x7f\xff\u202e\u2028é\uFFFD")), `\x1b[2J\r\n\t\x7f\xff\u202e\u2028é`+"\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLongStream(t *testing.T) {
	rows := make([][]any, 2*sampleRows)
	for i := range rows {
		rows[i] = []any{"x", i}
	}
	long := strings.Repeat("y", 3*maxWidth)
	rows[1][0], rows[len(rows)-1][0] = long, "late"
	s, b := fill(t, "s STRING, n INT", abi.Append, rows...)
	var early strings.Builder
	if err := NewWriter(&early, s).Write(b); err != nil {
		t.Fatal(err)
	}
	got := early.String() // before Close
	if !strings.HasPrefix(got, "s    n\n-  ---\nx    0\n"+long+"  1\n") || !strings.HasSuffix(got, "x  1998\nlate  1999\n") {
		t.Errorf("got %.400q ... %q", got, got[max(len(got)-40, 0):])
	}
	for _, batchRows := range []int{1, 7} {
		if render(t, s, b, batchRows) != got {
			t.Errorf("the output differs at %d rows a batch", batchRows)
		}
	}
}

func TestWriteErrorIsReported(t *testing.T) {
	s, _ := fill(t, "id INT", abi.Append)
	r, w := io.Pipe()
	if err := errors.Join(r.Close(), NewWriter(w, s).Close()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
