package wasmtests

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"github.com/millrace-project/millrace/catalog"
)

// guestCase is one file of the corpus. doc.go describes its keys.
type guestCase struct {
	want, kind, output, shows, host, allow   string
	describe, table, declares, column, input string
	edits                                    []string
	fields                                   string
}

var (
	keyLine = regexp.MustCompile(`(?m)^;; ([a-z]+): (.*)\n`)
	alone   = regexp.MustCompile(`(?m)^\(module`)
	macros  = template.FuncMap{
		"repeat": func(n int, text string) string {
			var out strings.Builder
			for i := range n {
				out.WriteString(strings.ReplaceAll(text, "#", strconv.Itoa(i)))
			}
			return out.String()
		},
		"u32": func(words ...int64) (out string) {
			for _, w := range words {
				out += fmt.Sprintf(`\%02x\%02x\%02x\%02x`, byte(w), byte(w>>8), byte(w>>16), byte(w>>24))
			}
			return out
		},
	}
)

func readCase(t *testing.T, file string) *guestCase {
	expand := func(text string) string {
		var out strings.Builder
		if err := must(template.New(file).Funcs(macros).Parse(text))(t).Execute(&out, nil); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	text := strings.ReplaceAll(string(must(os.ReadFile(file))(t)), "\r\n", "\n")
	c := &guestCase{fields: expand(keyLine.ReplaceAllString(text, ""))}
	keys := map[string]*string{"want": &c.want, "error": &c.kind, "output": &c.output, "shows": &c.shows, "host": &c.host, "allow": &c.allow,
		"describe": &c.describe, "table": &c.table, "declares": &c.declares, "column": &c.column, "input": &c.input}
	for _, line := range keyLine.FindAllStringSubmatch(text, -1) {
		key, value := line[1], expand(line[2])
		if old, edited, ok := strings.Cut(value, " => "); ok && key == "edit" {
			c.edits = append(c.edits, old, edited)
		} else if keys[key] == nil {
			t.Fatalf("%s: unknown key %q", file, key)
		} else {
			*keys[key] = value
		}
	}
	c.want, c.input = strings.ReplaceAll(c.want, `\n`, "\n"), strings.ReplaceAll(cmp.Or(c.input, oneNumber), `\n`, "\n")
	if (c.want == "") != (c.kind == "none" || c.kind == "timeout") {
		t.Fatalf("%s: a case needs a want, unless its error is none or timeout", file)
	}

	if c.column != "" || c.declares != "" {
		columns := "{name: double, type: BIGINT}"
		if c.column != "" {
			column := request(t, "c "+c.column).Table.Columns[0]
			columns += fmt.Sprintf(", {name: c, type: %q, not_null: %v}", column.Type, column.NotNull)
			c.edits = append(c.edits, ";; @nodes", zeroNodes(column.Type))
		}
		c.table = "reads: [0], table: {columns: [" + columns + "]}, " + c.declares
	}
	for _, reply := range [][2]string{{"describe", c.describe}, {"table", c.table}} {
		if reply[1] != "" {
			c.edits = append(c.edits, answer(reply[0], packed(t, reply[1]))...)
		}
	}
	return c
}

// zeroNodes returns code that adds a column to the reply. All its buffers are
// zeros, which every type can hold.
func zeroNodes(typ catalog.Type) string {
	code, count := "", 1
	var add func(typ catalog.Type, length string)
	add = func(typ catalog.Type, length string) {
		code += fmt.Sprintf(`(call $length_is (i32.const %d) %s)
			(call $validity_at (i32.const %[1]d) (i32.const 0))
			(call $offsets_at (i32.const %[1]d) (i32.const 32768))
			(call $data_at (i32.const %[1]d) (i32.const 32768) (i32.const 32768))`, count, length)
		if count++; typ.Kind != catalog.Struct {
			length = "(i32.const 0)"
		}
		for _, f := range typ.Fields {
			add(f.Type, length)
		}
	}
	add(typ, "(i32.load (local.get $header))")
	return code + fmt.Sprintf("(i32.store (i32.const 1028) (i32.const %d))", count)
}

// build returns the guest, with call in the place of a phase.
func (c *guestCase) build(t *testing.T, p phase, call, extra string) []byte {
	if alone.MatchString(c.fields) {
		return assemble(t, c.fields)
	}
	edits := c.edits[:len(c.edits):len(c.edits)]
	if strings.Contains(c.fields, "(func $fault") {
		edits = append(edits, ";; @"+p.place, fmt.Sprintf("(if %s (then %s))", cmp.Or(p.when, "(i32.const 1)"), call))
	}
	return splice(t, c.fields+extra, edits...)
}
