package hocon

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/internal/format/config"
)

var variables = &config.Variables{
	Given: map[string]string{"n": "7", "empty": "", "list": `[a, "b,c", 3]`, "syntax": `"} # ${n}`, "env": "prod"},
	Env: func(name string) (string, bool) {
		value, ok := map[string]string{"HOME": "/home"}[name]
		return value, ok
	},
}

func show(tree any) string {
	var items []string
	switch tree := tree.(type) {
	case abi.Map:
		for _, e := range tree {
			items = append(items, e.Key+":"+show(e.Value))
		}
		return "{" + strings.Join(items, " ") + "}"
	case []any:
		for _, item := range tree {
			items = append(items, show(item))
		}
		return "[" + strings.Join(items, " ") + "]"
	case string:
		return "'" + tree + "'"
	}
	return fmt.Sprint(tree)
}

var valid = [][2]string{
	{"", "{}"},
	{"z = 1, a: two words # c\r\nm { } // d\nq\n=\n[1\n2,\n]", "{z:1 a:'two words' m:{} q:[1 2]}"},
	{`{"a": [null, true, "1", 1.50, 1e+3, -2.5]}`, "{a:[<nil> true '1' '1.50' '1e+3' -2.5]}"},
	{"a = 1\na.b = 2\nc->d = 3\nc { e = 4 }\nc->\"f->g\" = 5", "{a:1 a.b:2 c:{d:3 e:4 f->g:5}}"},
	{"a { x = 1, y { p = 1 } }\na { x = 2, y { q = 2 } }\nb { x = 1 }\nb = 3", "{a:{x:2 y:{p:1 q:2}} b:3}"},
	{`a = "{"k":"v w", "x"}"`, `{a:'{k:v w, x}'}`},
	{"a = \"\"\"x\\d \"y\"\r\n#z\"\"\"\"", "{a:'x\\d \"y\"\n#z\"'}"},
	{`a = "\u00e9\ud83d\ude00\t\\\/"`, "{a:'é😀\t\\/'}"},
	{"source { A { x = 1 }\nA {}, \"B-C\" = { source { y = 2 } } }\ntransform {}",
		"{source:[{plugin_name:'A' x:1} {plugin_name:'A'} {plugin_name:'B-C' source:{y:2}}] transform:[]}"},
	{"sink = [{plugin_name = A}]\nsink { B {} }", "{sink:[{plugin_name:'A'} {plugin_name:'B'}]}"},
	{"a = ${n}, b = x${n} ${HOME}, c = ${list}, d = ${syntax}", `{a:7 b:'x7 /home' c:['a' 'b,c' 3] d:'"} # ${n}'}`},
	{`a = "${n} ${HOME} ${no:d} ${empty:e} ${no:}|${no} $${n} ${table_name} ${syntax}"`,
		`{a:'7 /home d e |${no} ${n} ${table_name} "} # ${n}'}`},
	{"a = ${no}, b = ${no:5}, c = 1, c = ${?no}, d = ${?no}, e = [${?no}]", "{a:'${no}' b:5 c:1 e:[]}"},
	{"env { job.name = j, x = ${env.job.name}, y = ${env}, z = ${env->x} }", "{env:{job.name:'j' x:'j' y:'prod' z:'j'}}"},
	{"sink { A = ${base} { y = 2 } }\nbase { x = 1, y = 1 }", "{sink:[{plugin_name:'A' x:1 y:2}]}"},
	{"a = [1] [2], a += 3, a = ${a} [4], HOME = ${HOME}/x, b += 1", "{a:[1 2 3 4] HOME:'/home/x' b:[1]}"},
	{"include = string # caf\xe9", "{include:'string'}"},
}

func TestParse(t *testing.T) {
	for _, c := range valid {
		doc, err := Parse(c[0], variables, func(error) {})
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else if got := show(doc.Root); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestLinesAndWarnings(t *testing.T) {
	var warnings []string
	doc, err := Parse("# c\nenv { a = \"\"\"\n\"\"\" }\nsink {\n  A {}\n  B { x = \"${no}${no}${table_name}\" }\n}", variables,
		func(err error) { warnings = append(warnings, err.Error()) })
	if err != nil {
		t.Fatal(err)
	}
	if doc.Lines["env"] != 2 || doc.Lines["sink"] != 4 || doc.Lines["sink/1"] != 6 {
		t.Errorf("lines %v", doc.Lines)
	}
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "line 6: ${no} is not set") {
		t.Errorf("warnings %q", warnings)
	}
}

// doubling returns keys that each use the one before twice, as the pattern says.
func doubling(first, pattern string, n int) string {
	text := "k0 = " + first
	for i := range n {
		text += fmt.Sprintf("\nk%d = ", i+1) + strings.ReplaceAll(pattern, "@", fmt.Sprintf("${k%d}", i))
	}
	return text
}

func TestRefusals(t *testing.T) {
	for _, c := range [][2]string{
		{"\ninclude \"other.conf\"", "line 2: include is not supported"},
		{`a { include required(file("x")) }`, "include is not supported"},
		{"a {\nb = 1\n", "line 1: the bracket that opens here lacks its closing }"},
		{"a = 1\n}", "line 2: expected a key, not '}'"},
		{"a = [1,,2]", "expected a value"},
		{"url = jdbc:mysql://h", "not ':'; put text that holds it in double quotes"},
		{"a = decimal(4,2)\nb = 1", `line 1: the key "2)" needs =`},
		{"a = \"x\nb = 1", "line 1: the string is not closed"},
		{`a = """x`, "never closed"},
		{`a = "\d"`, "starts no escape"},
		{`a = "\ud83d"`, "half of a character"},
		{"a = caf\xe9", "not UTF-8"},
		{"a = ${b", "lacks its closing }"},
		{"a = x [1]", "mixes"},
		{"source { path = x }", "holds plugins"},
		{"a = ${b}\nb = ${a}", "refers to itself"},
		{"a { b = [${a}] }", "refers to itself"},
		{"a = " + strings.Repeat("[", 1<<20), "nest more than 200"},
		{strings.Repeat("a->", 1<<20) + "a = 1", "nest more than 200"},
		{doubling("1", "[@]", 300), "nest more than 200"},
		{"a = ${k300}\n" + doubling("1", "@", 300), "more than 200 references"},
		{doubling("x", "@@", 60), "more than 32 MiB"},
		{doubling("1", "[@, @]", 60), "more than 2000000 values"},
		{doubling("[1]", "@ @", 60), "more than 2000000 values"},
	} {
		if _, err := Parse(c[0], variables, func(error) {}); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range valid {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		doc, err := Parse(text, variables, func(error) {})
		if err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Errorf("the error has no line: %v", err)
		} else if err == nil && doc.Root.(abi.Map) == nil {
			t.Error("there is neither a root nor an error")
		}
	})
}
