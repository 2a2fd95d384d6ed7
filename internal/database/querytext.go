package database

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds a few things in a query that is in a database's own dialect. It is no parser.

// queryTokens add to tokenPatterns what people write, but a database never prints.
var queryTokens = map[string]*regexp.Regexp{
	PostgreSQL: regexp.MustCompile(`(?s)--[^\n]*|[eE]'(?:[^'\\]|\\.|'')*'|\$\w*\$.*?\$\w*\$|` + tokenPatterns[PostgreSQL].String()),
	MySQL:      regexp.MustCompile(`(?:#|--\s)[^\n]*|` + tokenPatterns[MySQL].String()),
	SQLite:     tokenPatterns[SQLite],
}

// tokenize cuts a query into tokens, without its comments. Each parenthesis is a token of its own.
func tokenize(dialect, query string) (tokens []token) {
	for _, place := range queryTokens[dialect].FindAllStringIndex(query, -1) {
		t := token{query[place[0]:place[1]], place[0]}
		comment := t.isComment() || dialect == MySQL && t.text[0] == '#'
		if !comment {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (t token) isAny(words ...string) bool { return slices.ContainsFunc(words, t.is) }

// nameAt returns a token without its quotes, or "" beyond the ends.
func nameAt(tokens []token, i int) string {
	t := tokenAt(tokens, i)
	if len(t.text) < 2 { // too short to be in quotes
		return t.text
	}
	return t.name()
}

// tokenAt returns a token, or an empty one beyond the ends.
func tokenAt(tokens []token, i int) token {
	if i < 0 || i >= len(tokens) {
		return token{}
	}
	return tokens[i]
}

// laterClauses are the words that end a WHERE clause.
var laterClauses = []string{"GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "OFFSET", "FETCH", "UNION", "INTERSECT", "EXCEPT"}

// withoutFilters returns a query with each WHERE clause made true.
func withoutFilters(dialect, query string) string {
	var out strings.Builder
	tokens, kept := tokenize(dialect, query), 0
	for i := 0; i < len(tokens); i++ {
		if !tokens[i].is("WHERE") {
			continue
		}
		out.WriteString(query[kept:tokens[i].end()] + " 1 = 1 ")
		for depth := 0; i+1 < len(tokens); i++ {
			next := tokens[i+1]
			if depth == 0 && (next.is(")") || next.isAny(laterClauses...) && !tokens[i].is(".")) {
				break
			}
			if next.is("(") {
				depth++
			} else if next.is(")") {
				depth--
			}
		}
		kept = tokens[i].end()
	}
	return out.String() + query[kept:]
}

// namedTables returns the path of each table or view that a query selects from.
func namedTables(dialect, query string) (paths [][]string) {
	// level is what is known within one pair of parentheses.
	type level struct {
		selects, inFrom, wantsTable bool
		// defines is the name of the WITH query that the parentheses hold.
		defines string
	}
	var defined []string
	tokens, levels := tokenize(dialect, query), []level{{}}
	for i := 0; i < len(tokens); i++ {
		t, before, l := tokens[i], tokenAt(tokens, i-1), &levels[len(levels)-1]
		switch {
		case before.is("."): // a column, whatever it is called
		case t.is("("):
			inner := level{inFrom: l.wantsTable, wantsTable: l.wantsTable}
			if before.is("AS") {
				inner.defines = strings.ToLower(nameAt(tokens, i-2))
			}
			l.wantsTable = false
			levels = append(levels, inner)
		case t.is(")") && len(levels) > 1:
			defined, levels = append(defined, l.defines), levels[:len(levels)-1]
		case t.isAny("SELECT", "WITH", "VALUES"):
			l.selects, l.inFrom, l.wantsTable = true, false, false
		case t.is("FROM") && l.selects && !before.is("DISTINCT"), t.is("TABLE"), t.isAny("JOIN", "STRAIGHT_JOIN", ",") && l.inFrom:
			l.inFrom, l.wantsTable = true, true
		case t.is("WHERE"), t.isAny(laterClauses...) && !l.wantsTable && !before.is("FOR"):
			l.inFrom = false
		case l.wantsTable && !t.is("LATERAL"):
			path := []string{nameAt(tokens, i)}
			for ; tokenAt(tokens, i+1).is("."); i += 2 {
				path = append(path, nameAt(tokens, i+2))
			}
			if len(path) > 1 || !slices.Contains(defined, strings.ToLower(path[0])) {
				paths = append(paths, path)
			}
			l.wantsTable = false
		}
	}
	return paths
}

var (
	// steadyCalls are the words that may stand before a parenthesis: keywords, types and functions of their arguments alone.
	steadyCalls = strings.Fields(`and or not in is between like ilike when then else case any all some array row as
		char character varchar varying decimal numeric cast convert coalesce nullif ifnull if iif greatest least
		abs mod round floor ceil ceiling lower upper length char_length trim ltrim rtrim substr substring left right concat replace
		position strpos instr md5 date year month day extract date_part date_trunc json_extract json_unquote`)
	unsteadyWord = regexp.MustCompile(`(?i)^(?:select|table|@|user|current_\w+|session_user|system_user|localtime\w*|utc_\w+|sysdate)$`)
	unsteadyText = regexp.MustCompile(`(?i)^e?['"]\s*(?:now|today|tomorrow|yesterday|localtime)\b`)
	plainWord    = regexp.MustCompile("^[\\pL_\"`]")
)

// Unsteady returns a word by which a condition may depend on more than its row, such as
// the clock, the user or another table. It returns "" if there is none.
func Unsteady(dialect, condition string) string {
	tokens := tokenize(dialect, condition)
	for i, t := range tokens {
		called := plainWord.MatchString(t.text) && tokenAt(tokens, i+1).is("(")
		if called && (!t.isAny(steadyCalls...) || tokenAt(tokens, i+2).is(")")) {
			return t.text
		}
		if unsteadyWord.MatchString(t.text) || unsteadyText.MatchString(t.text) {
			return t.text
		}
	}
	return ""
}
