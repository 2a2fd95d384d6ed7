package localfile

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var offered = regexp.MustCompile(`\b(?:[a-z]+(?:_[a-z]+)+|header|encoding): (?:"[^"]*"|'[^']*'|[^\s,;]+)`)

// Every option that a message offers is accepted as it is typed there, and one of them gives the right value.
func TestHintsWorkWhenFollowed(t *testing.T) {
	type hint struct{ file, content, schema, want string }
	lateRows := strings.Repeat("1\tplain\n", 20_000)
	hints := []hint{
		{"a.tsv", "id\tv\tn\n1\t\"Big Al\t5\n2\tbolt\t6\n3\tpipe 12\"\t7\n", "", `"v":"pipe 12\""`},
		{"a.tsv", "id\tv\n1\t\"a\n2\tb\"\n", "", `"v":"a\n2\tb"`},
		{"a.tsv", "id\tv\n" + lateRows + "2\t\"Big Al\n3\tbolt\n", "", `"v":"\"Big Al"`},
		{"a.tsv", "id\tv\n1\t\\N\n2\tleft\\tright\n3\tC:\\\\temp\n", "", `"v":"left\tright"`},
		{"a.tsv", "id\tv\n" + lateRows + "2\tup\\ndown\n", "id INT, v STRING", `"v":"up\ndown"`},
		{"a.tsv", "id\tv\n1\tcorp\\tom\n", "", `"v":"corp\\tom"`},
		{"a.tsv", "id\tv\n1\t\"say \\\"hi\\\"\"\n", "", `"v":"say \"hi\""`},
		{"a.csv", "id,v\n1,\"a \\\"b\\\", c\"\n", "", `"v":"a \"b\", c"`},
		{"a.csv", "id,v\n1,a\\,b\n", "", `"v":"a,b"`},
		{"a.csv", "id,v\n" + strings.ReplaceAll(lateRows, "\t", ",") + "2,\"12\\\"\"\n", "", `"v":"12\""`},
		{"a.csv", "id;v\nx;1.200\ny;950\n", "", `"v":1200}`},
		{"a.tsv", "id\tv\nx\t1.200\ny\t950\n", "id STRING, v DOUBLE", `"v":1200.0`},
		{"a.tsv", "id\tv\nx\t1,200\n", "", `"v":1200}`},
		{"a.csv", "id;v\nx;1,200\n", "id STRING, v DECIMAL(9,3)", `"v":1.200`},
		{"a.csv", "id,v\n1,NULL\n2,5\n", "", `"v":null`},
		{"a.csv", "id,v\n1,\"NA\"\n", "id INT, v INT", `"v":null`},
		{"a.csv", "1,Ada\n2,Bo\n", "", `"column_2":"Ada"`},
		{"a.csv", "sep=,\nid,who\n1,Ada\n", "id INT, v STRING", `"v":"Ada"`},
		{"a.csv", "Report\n\nid,v\n1,Ada\n2,Bo\n", "", `"v":"Ada"`},
		{"a.csv", "a,b;v\nx,y;z\n", "", `"v":"z"`},
		{"a.csv", "\xef\xbb\xbfv,id\ncr\xe8me,1\n", "", `"v":"crème"`},
		{"a.csv", "v\x00\n\x00x\x00\n\x00", "", `"v":"x"`},
		{"a.csv", "id,v\n1,10.30\n", "id INT, v TIME", `"10:30:00"`},
		{"a.csv", "id,v\n1,03042026\n", "id INT, v DATE", `"2026-04-03"`},
		{"a.csv", "id,v\n1,03/04/2026\n", "id INT, v TIMESTAMP", `"2026-04-03T00:00:00"`},
		{"a.csv", "id,v\n1,03/04/2026 10:00 +0200\n", "id INT, v TIMESTAMP_LTZ", `"2026-04-03T08:00:00Z"`},
		{"a.csv", "id,v\n1,\"Fri, 3 April 2026\"\n", "id INT, v DATE", `"2026-04-03"`},
		{"a.json", `{"v":"03-04-2026"}`, "v DATE", `"2026-04-03"`},
	}
	for _, date := range []string{"03-04-2026", "3/4/26", "03.04.26", "03-04-26", "3-Apr-26", "03-APR-26", "4/3/2026"} {
		hints = append(hints,
			hint{"a.csv", "id,v\n1," + date + "\n", "", `"2026-04-03"`},
			hint{"a.csv", "id,v\n1," + date + "\n", "id INT, v DATE", `"2026-04-03"`})
		for clock, want := range map[string]string{"13:05": "13:05:00", "1:05 pm": "13:05:00", "9:05:07.25": "09:05:07.25"} {
			hints = append(hints,
				hint{"a.csv", "id,v\n1," + date + " " + clock + "\n", "", `"2026-04-03T` + want + `"`},
				hint{"a.csv", "id,v\n1," + date + " " + clock + "\n", "id INT, v TIMESTAMP", `"2026-04-03T` + want + `"`})
		}
	}
	for _, h := range hints {
		j := newJob(t)
		j.put(h.file, h.content)
		read := "path: " + h.file
		if h.schema != "" {
			read += ", schema: '" + h.schema + "'"
		}
		err := j.run(read, "path: '-'")
		message := fmt.Sprint(j.notes, " ", err)
		followed := false
		for _, option := range offered.FindAllString(strings.ReplaceAll(message, "] ", " "), -1) {
			err := j.run(read+", "+option, "path: '-'")
			if err != nil && strings.Contains(err.Error(), "option") {
				t.Errorf("%s is offered, but refused: %v", option, err)
			}
			followed = followed || err == nil && len(j.notes) == 1 && strings.Contains(j.stdout.String(), h.want)
		}
		if !followed {
			t.Errorf("%.60q: no option gives %s in: %s", h.content, h.want, message)
		}
	}
}

// The writer has a quick way for the values of a large batch.
func TestBackslashesInLargeTSVReadBack(t *testing.T) {
	j := newJob(t)
	j.put("in.jsonl", strings.Repeat(`{"id":1,"user":"corp\\tom"}`+"\n", 500))
	j.put("out.tsv", j.must("path: in.jsonl", "path: '-', file_format_type: tsv"))
	if got := j.must("path: out.tsv", "path: '-'"); strings.Count(got, `"corp\\tom"`) != 500 {
		t.Errorf("read back %.100q, with %.200s", got, j.notes)
	}
}

func TestAwkwardTextReadsBack(t *testing.T) {
	pieces := []string{`"`, `\`, "\t", "\n", "\r", ",", "|", "N", "t", "n", ".", " ", "C:", "x", "NULL", "\x01"}
	for _, options := range []string{
		"file_format_type: csv", "file_format_type: tsv", "file_format_type: csv, field_delimiter: '|'",
		"file_format_type: csv, null_format: 'NULL'", `file_format_type: tsv, null_format: \N`,
		`file_format_type: csv, escape_char: \`, `file_format_type: tsv, escape_char: \`, `file_format_type: text, escape_char: \`,
		`file_format_type: tsv, escape_char: \, quote_char: '"'`, `file_format_type: csv, escape_char: '^', quote_char: none`,
	} {
		random := rand.New(rand.NewPCG(1, 2))
		value := func() any {
			if random.IntN(8) == 0 {
				return nil
			}
			text := ""
			for range random.IntN(5) {
				text += pieces[random.IntN(len(pieces))]
			}
			return text
		}
		j := newJob(t)
		// Small files, since one row's evidence settles how the others are read.
		for range 60 {
			var rows []byte
			for id := range 3 {
				row, _ := json.Marshal(map[string]any{"id": id, "a": value(), "b": value()})
				rows = append(append(rows, row...), '\n')
			}
			const schema = ", schema: 'id INT, a STRING, b STRING', "
			j.put("in.jsonl", string(rows))
			want := j.must("path: in.jsonl"+schema, "path: '-'")
			written := j.must("path: in.jsonl"+schema, "path: '-', "+options)
			j.put("out.txt", written)
			if got := j.must("path: out.txt"+schema+options, "path: '-'"); got != want {
				t.Fatalf("%s: wrote %q, and read\n%s%v\nwant\n%s", options, written, got, j.notes, want)
			}
		}
	}
}
