package database

import (
	"regexp"
	"strings"
)

// token is a word, a quoted string or name, a comment, a sign, or a whole group in parentheses.
type token struct {
	text  string
	start int
}

func (t token) end() int { return t.start + len(t.text) }

func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

func (t token) isComment() bool {
	return strings.HasPrefix(t.text, "/*") || strings.HasPrefix(t.text, "--")
}

// name returns an identifier without its quotes.
func (t token) name() string {
	switch quote := t.text[:1]; quote {
	case "[":
		return t.text[1 : len(t.text)-1]
	case "`", `"`, "'":
		return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
	}
	return t.text
}

const commonTokens = "`(?:[^`]|``)*`" + `|"(?:[^"]|"")*"|/\*.*?\*/|[\w$\x{80}-\x{10ffff}]+|\S`

var tokenPatterns = map[string]*regexp.Regexp{
	PostgreSQL: regexp.MustCompile(`(?s)'(?:[^']|'')*'|` + commonTokens),
	MySQL:      regexp.MustCompile(`(?s)'(?:[^'\\]|''|\\.)*'|` + commonTokens),
	SQLite:     regexp.MustCompile(`(?s)'(?:[^']|'')*'|\[[^\]]*\]|--[^\n]*|` + commonTokens),
}

// splitSQL cuts SQL that a database gave into tokens.
func splitSQL(s, dialect string) (tokens []token) {
	depth, start := 0, 0
	for _, at := range tokenPatterns[dialect].FindAllStringIndex(s, -1) {
		if depth == 0 {
			start = at[0]
		}
		switch s[at[0]:at[1]] {
		case "(":
			depth++
		case ")":
			depth = max(depth-1, 0)
		}
		if depth == 0 {
			tokens = append(tokens, token{s[start:at[1]], start})
		}
	}
	return tokens
}

// splitList cuts the text between a group's brackets at its commas. The tokens keep their places.
func splitList(group token, dialect string) [][]token {
	items := [][]token{nil}
	for _, t := range splitSQL(group.text[1:len(group.text)-1], dialect) {
		t.start += group.start + 1
		switch {
		case t.text == ",":
			items = append(items, nil)
		case dialect == SQLite && t.isComment(): // MySQL's hold attributes
		default:
			items[len(items)-1] = append(items[len(items)-1], t)
		}
	}
	return items
}

// findColumn returns the tokens that follow a column's name in a CREATE TABLE statement, and that name.
func findColumn(create, column, dialect string) (name token, rest []token, found bool) {
	for _, group := range splitSQL(create, dialect) {
		if group.text[0] != '(' {
			continue
		}
		for _, item := range splitList(group, dialect) {
			if len(item) > 0 && item[0].name() == column {
				return item[0], item[1:], true
			}
		}
		break
	}
	return token{}, nil, false
}
