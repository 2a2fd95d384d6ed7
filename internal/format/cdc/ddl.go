package cdc

import (
	"regexp"
	"strings"
)

var sqlToken = regexp.MustCompile("(?s)/\\*.*?\\*/|--[^\n]*|`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\"|'(?:[^'\\\\]|\\\\.)*'|[\\pL\\pN_$]+|\\S")

// statement is what matters here of a DDL statement.
type statement struct {
	// alters is set if it may change a table's columns, and drops if it removes the table.
	alters, drops bool
	// renames maps new column names to old ones.
	renames map[string]string
}

// parseDDL reads as much of MySQL's and PostgreSQL's DDL as tells a rename from a drop and an add.
func parseDDL(sql string) (s statement) {
	var tokens []string
	for _, token := range sqlToken.FindAllString(sql, -1) {
		if !strings.HasPrefix(token, "/*") && !strings.HasPrefix(token, "--") {
			tokens = append(tokens, token)
		}
	}
	accept := func(words ...string) bool {
		for i, word := range words {
			if i >= len(tokens) || !strings.EqualFold(tokens[i], word) {
				return false
			}
		}
		tokens = tokens[len(words):]
		return true
	}
	name := func() (name string) {
		if len(tokens) == 0 {
			return ""
		}
		if name, tokens = tokens[0], tokens[1:]; len(name) > 1 && (name[0] == '`' || name[0] == '"') {
			return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
		}
		return strings.Clone(name)
	}
	if s.drops = accept("DROP", "TABLE"); !accept("ALTER") {
		return s
	}
	for s.renames = map[string]string{}; len(tokens) > 0; {
		switch {
		case accept("CHANGE"):
			accept("COLUMN")
			accept("IF", "EXISTS")
			old := name()
			s.renames[name()], s.alters = old, true
		case accept("RENAME"):
			accept("COLUMN")
			if old := name(); accept("TO") {
				s.renames[name()], s.alters = old, true
			}
		case accept("ADD"), accept("DROP"):
			s.alters = s.alters || !accept("INDEX") && !accept("KEY") && !accept("UNIQUE") && !accept("CONSTRAINT")
		default:
			name()
		}
	}
	return s
}
