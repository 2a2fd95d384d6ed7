package database

import (
	"errors"
	"net/url"
	"slices"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// FuzzText takes a text as a PostgreSQL value of each type, as a URL, as a password and as a table's path.
func FuzzText(f *testing.F) {
	for _, s := range []string{"-12.50", `\x00ff`, "0001-02-03 BC", "2024-02-29 10:00:00.5+00", `{1,NULL}`, `{"a\"b",c,""}`, "{{1},{2,3}}",
		`{"k": 1}`, "jdbc:postgresql://u:p%40@localhost:5432/shop?user=x", `a."b.""c".d`, "t"} {
		f.Add(s)
	}
	table, err := catalog.Aliases(nil).ParseSchema("a BOOLEAN, b INT, c DOUBLE, d DECIMAL(9,2), e STRING, f BYTES, g DATE, h TIME, i TIMESTAMP, " +
		"j TIMESTAMP_LTZ, k ARRAY<INT>, l ARRAY<STRING>, m ARRAY<BYTES>, n ARRAY<DATE>, o ARRAY<ARRAY<INT>>, p MAP<STRING,INT>")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, s string) {
		for _, c := range table.Columns {
			checkValue(t, c.Type, s)
		}
		if _, err := parseAddress(Config{URL: s}); err != nil && !errors.Is(err, errURL) {
			t.Fatalf("an error that may quote the URL: %v", err)
		}
		u := url.URL{Scheme: "postgresql", User: url.UserPassword("u", s), Host: "localhost", Path: "/shop"}
		if a, err := parseAddress(Config{URL: u.String()}); err != nil || a.password != s || a.host != u.Host || a.database != "shop" {
			t.Fatalf("%s is %+v, %v", &u, a, err)
		}
		if parts, err := SplitPath(s); err == nil {
			path := quoteWith(`"`, s)
			for _, part := range parts {
				path += "." + quoteWith("`", part)
			}
			if again, err := SplitPath(path); err != nil || !slices.Equal(again, append([]string{s}, parts...)) {
				t.Fatalf("%s is %q, %v", path, again, err)
			}
		}
	})
}

// checkValue wants a value to be refused without a trace, or else to read back from what we would send.
func checkValue(t *testing.T, typ catalog.Type, s string) {
	v := abi.NewVector(typ, 2)
	if err := ParsePostgres(v, []byte(s)); err != nil {
		if v.Len > 0 || len(v.Data) > 0 || len(v.Children) > 0 && v.Children[0].Len > 0 {
			t.Fatalf("%q as %s left something behind: %v", s, typ, err)
		}
		return
	}
	if v.IsNull(0) { // JSON's null
		return
	}
	sent := appendUnescaped(nil, appendEscaped(nil, appendPostgres(nil, v, 0)))
	if err := ParsePostgres(v, sent); err != nil || !v.Same(0, v, 1) {
		t.Fatalf("%q as %s is sent as %q, which does not read back: %v", s, typ, sent, err)
	}
}
