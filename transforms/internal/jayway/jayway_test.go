package jayway

import (
	"encoding/json"
	"strings"
	"testing"
)

const store = `{"store": {"book": [
	{"t": "A", "price": 8.95, "tags": ["x", "y"]}, {"t": "b", "price": 12.99, "isbn": null, "tags": []},
	{"t": "C", "price": 9007199254740993, "isbn": "1"}], "bike": {"price": 19.950}}, "max": 10, "a b": [1, 2, 4], "none": null}`

// paths pairs each with its result, or "" if it is missing.
var paths = [][2]string{
	{"$.store.bike", `{"price":19.950}`}, {"store.book[-1].t", `"C"`}, {`$["a b"][0]`, "1"}, {"$.['a b'].[1]", "2"}, {"$.none", "null"},
	{"@.max", "10"}, {"@['a b'][1]", "2"},
	{"$.nope", ""}, {"$.none.x", ""}, {"$['a b'][3]", ""}, {"$.max[0]", ""}, {"$.nope[*]", ""},
	{"$['max','nope','none']", `{"max":10,"none":null}`}, {"$.store['bike','book'].price", "[19.950]"},
	{"$['a b'][0:2]", "[1,2]"}, {"$['a b'][-2:]", "[2,4]"}, {"$['a b'][:-2]", "[1]"}, {"$['a b'][5:]", "[]"}, {"$['a b'][2, 0, 9]", "[4,1]"},
	{"$.store.book[*].isbn", `[null,"1"]`}, {"$.store.bike.*", "[19.950]"}, {"$..price", "[8.95,12.99,9007199254740993,19.950]"},
	{"$..book[1].t", `["b"]`}, {"$..nope", "[]"}, {"$..[?(@.isbn)].t", `["b","C"]`}, {"$..['t','isbn'].length()", "2"},
	{"$.store.book[?(@.price < $.max)].t", `["A"]`}, {"$.store.book[?(@.price>9007199254740992)].t", `["C"]`},
	{"$.store.book[?(!@.isbn || @.t == 'C' && !(@.price <= 1))].t", `["A","C"]`},
	{"$.store.book[?(@.isbn == 1)].t", `["C"]`}, {"$.store.book[?(@.isbn === 1)].t", "[]"}, {"$.store.book[?(@.isbn != null)].t", `["A","C"]`},
	{"$.store.book[?(@.t =~ /[ab]/i)].t", `["A","b"]`}, {"$.store.book[?(@.t in ['A', 'C'])].t", `["A","C"]`},
	{"$.store.book[?('x' in @.tags)].t", `["A"]`}, {"$.store.book[?(@.tags empty true)].t", `["b"]`},
	{"$.store.book[?(@.tags anyof ['y'] && @.tags subsetof ['x','y','z'] && @.tags size 2)].t", `["A"]`},
	{"$.store.book[?(@.tags.length() >= 1)].t", `["A"]`}, {"$['a b'][?(@ > 1)]", "[2,4]"}, {"$.store.bike[?(@.price)].price", "[19.950]"},
	{"$.store.book.length()", "3"}, {"$..book.length()", "3"}, {"$.store.book[*].tags.length()", "[2,0]"}, {"$.store.keys()", `["book","bike"]`},
	{"$..price.sum()", "9007199254741034.890"}, {"$.store.book[*].price.min()", "8.95"}, {"$['a b'].last()", "4"}, {"$['a b'][:2].avg()", "1.5"},
	{"$['a b'][:2].stddev()", "0.5"}, {"$.store.book[1].tags.max()", ""},
}

func TestPaths(t *testing.T) {
	document, err := new(Parser).Parse(store)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range paths {
		path, err := Compile(c[0])
		if err != nil {
			t.Errorf("%s: %v", c[0], err)
			continue
		}
		got := ""
		if v, ok := path.Eval(&document); ok {
			got = string(v.AppendJSON(nil))
		}
		if got != c[1] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestBadPaths(t *testing.T) {
	for _, src := range []string{"", "$.", "$..", "$...a", "$a", "$.a b", "$[a]", "$[1", "$['a',1]", "$[1:2:3]", "$.concat()", "$..sum()", "$.length().a",
		"$[?(@.a > )]", "$[?(@.a = 1)]", "$[?(@.a == b)]", "$[?(1)]", "$[?(@ =~ /(/)]", "$[?" + strings.Repeat("(", 1<<20), "$" + strings.Repeat(".a", 1<<20)} {
		if _, err := Compile(src); err == nil {
			t.Errorf("%.40s compiles", src)
		}
	}
}

func TestLaxJSON(t *testing.T) {
	for _, c := range [][2]string{
		{`{a b: two words , 'c': 'it\'s', t:16:12:43, n:007,}`, `{"a b":"two words","c":"it's","t":"16:12:43","n":"007"}`},
		{`{"a":1,"b":2,"a":3}`, `{"a":3,"b":2}`},
		{"{" + strings.Repeat("a:1,b:2,", 40) + "a:3}", `{"a":3,"b":2}`},
		{`["\u00e9\ud83d\ude00\n\d", -1.50E+3,, true]`, `["é😀\n\\d",-1.50E+3,true]`},
		{"", ""}, {" ", ""}, {`{"a":1`, ""}, {`{"a":}`, ""}, {`{"a":1 "b":2}`, ""}, {`[1}`, ""}, {`{} x`, ""}, {`"a\`, ""}, {strings.Repeat("[", 1<<20), ""},
	} {
		v, err := new(Parser).Parse(c[0])
		if got := string(v.AppendJSON(nil)); (err != nil) != (c[1] == "") || err == nil && got != c[1] {
			t.Errorf("%.40s: got %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func FuzzEval(f *testing.F) {
	for _, c := range paths {
		f.Add(c[0], store)
	}
	f.Fuzz(func(t *testing.T, src, text string) {
		document, err := new(Parser).Parse(text)
		if err != nil && json.Valid([]byte(text)) && len(text) < 2*MaxDepth {
			t.Fatalf("strict JSON is refused: %v", err)
		}
		if path, other := Compile(src); err == nil && other == nil {
			if v, ok := path.Eval(&document); ok && !json.Valid(v.AppendJSON(nil)) {
				t.Errorf("the result is not JSON: %s", v.AppendJSON(nil))
			}
		}
	})
}
