package database

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds a few things in a query that is in a database's own dialect. It is no parser.

// token is a word, a quoted name, a string or one other character.
type token struct {
	text       string
	start, end int
}

const commonTokens = `--[^\n]*|/\*.*?\*/|[\w\x{80}-\x{10ffff}][\w$\x{80}-\x{10ffff}]*|"(?:[^"]|"")*"|\S`

var tokenPatterns = map[string]*regexp.Regexp{
	PostgreSQL: regexp.MustCompile(`(?s)[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$\w*\$.*?\$\w*\$|` + commonTokens),
	MySQL:      regexp.MustCompile(`(?s)#[^\n]*|'(?:[^'\\]|\\.|'')*'|` + "`(?:[^`]|``)*`|" + commonTokens),
	SQLite:     regexp.MustCompile(`(?s)'(?:[^']|'')*'|\[[^\]]*\]|` + "`(?:[^`]|``)*`|" + commonTokens),
}

func tokenize(dialect, text string) (tokens []token) {
	for _, place := range tokenPatterns[dialect].FindAllStringIndex(text, -1) {
		t := token{text[place[0]:place[1]], place[0], place[1]}
		comment := strings.HasPrefix(t.text, "--") || strings.HasPrefix(t.text, "/*") || t.text[0] == '#' && dialect == MySQL
		if !comment {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (t token) is(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.text) })
}

// name returns the token without its quotes.
func (t token) name() string {
	if len(t.text) < 2 || !strings.ContainsAny(t.text[:1], "\"`'[") {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// at returns a token, or an empty one beyond the ends.
func at(tokens []token, i int) token {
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
		out.WriteString(query[kept:tokens[i].end] + " 1 = 1 ")
		for depth := 0; i+1 < len(tokens); i++ {
			next := tokens[i+1]
			if depth == 0 && (next.is(")") || next.is(laterClauses...) && !tokens[i].is(".")) {
				break
			}
			if next.is("(") {
				depth++
			} else if next.is(")") {
				depth--
			}
		}
		kept = tokens[i].end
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
		t, before, l := tokens[i], at(tokens, i-1), &levels[len(levels)-1]
		switch {
		case before.is("."): // a column, whatever it is called
		case t.is("("):
			inner := level{inFrom: l.wantsTable, wantsTable: l.wantsTable}
			if before.is("AS") {
				inner.defines = strings.ToLower(at(tokens, i-2).name())
			}
			l.wantsTable = false
			levels = append(levels, inner)
		case t.is(")") && len(levels) > 1:
			defined, levels = append(defined, l.defines), levels[:len(levels)-1]
		case t.is("SELECT", "WITH", "VALUES"):
			l.selects, l.inFrom, l.wantsTable = true, false, false
		case t.is("FROM") && l.selects && !before.is("DISTINCT"), t.is("TABLE"), t.is("JOIN", "STRAIGHT_JOIN", ",") && l.inFrom:
			l.inFrom, l.wantsTable = true, true
		case t.is("WHERE"), t.is(laterClauses...) && !l.wantsTable && !before.is("FOR"):
			l.inFrom = false
		case l.wantsTable && !t.is("LATERAL"):
			path := []string{t.name()}
			for ; at(tokens, i+1).is("."); i += 2 {
				path = append(path, at(tokens, i+2).name())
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
		called := plainWord.MatchString(t.text) && at(tokens, i+1).is("(")
		if called && (!t.is(steadyCalls...) || at(tokens, i+2).is(")")) {
			return t.text
		}
		if unsteadyWord.MatchString(t.text) || unsteadyText.MatchString(t.text) {
			return t.text
		}
	}
	return ""
}
