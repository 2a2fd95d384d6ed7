package database

import (
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
)

// readDefault returns a column's default if it is a constant. shown is as the catalog gives it.
func (m *mysqlDialect) readDefault(query rowsOf, id catalog.ID, c catalog.Column, shown string, isExpression bool) *string {
	value, isConstant := shown, true
	switch {
	case m.maria: // which shows every default as an expression
		value, isConstant = mysqlConstant(shown)
	case isExpression: // as that of a text column must be
		literal, isText := strings.CutPrefix(mysqlUnescaper.Replace(shown), "_utf8mb4")
		value, isConstant = mysqlConstant(literal)
		if !isText || !isConstant {
			return nil
		}
		return defaultOf(c.Type, m.parse, fromLatin1(value))
	}
	if !isConstant {
		return nil
	}
	// The catalog has only 6 digits of a float, and ? for an emoji or a byte that is not text.
	if c.Type.Kind == catalog.Float || c.Type.Kind == catalog.Bytes || strings.Contains(value, "?") {
		if exact, ok := selectDefault(query, id, c); ok {
			value = exact
		} else if c.Type.Kind != catalog.Float {
			return nil
		}
	}
	return defaultOf(c.Type, m.parse, value)
}

// selectDefault has the server compute a constant default. It cannot for a user who may
// not read the column, nor on MySQL for a NOT NULL column of an empty table.
func selectDefault(query rowsOf, id catalog.ID, c catalog.Column) (string, bool) {
	name, table := quoteWith("`", c.Name), quoteWith("`", id.Database)+"."+quoteWith("`", id.Name)
	value := "DEFAULT(t." + name + ")"
	if c.Type.Kind == catalog.Float {
		value += " + 0e0"
	}
	for _, from := range []string{table + " AS t", "(SELECT 1) AS one LEFT JOIN " + table + " AS t ON FALSE",
		"(SELECT 1) AS one LEFT JOIN (SELECT " + name + " FROM " + table + " LIMIT 1) AS t ON TRUE"} {
		rows, err := query("SELECT " + value + ", HEX(" + value + ") IS NOT NULL FROM " + from + " LIMIT 1")
		if err == nil && len(rows) > 0 && rows[0][1] == "1" {
			return rows[0][0], true
		}
	}
	return "", false
}

// mysqlConstant is constant for a literal that may have backslash escapes.
func mysqlConstant(expression string) (string, bool) {
	tokens := splitSQL(expression, MySQL)
	if len(tokens) != 1 || len(expression) < 2 || expression[0] != '\'' {
		return constant(expression)
	}
	return mysqlUnescaper.Replace(expression[1 : len(expression)-1]), true
}

// fromLatin1 undoes the catalog's reading of an expression's bytes as Latin-1.
func fromLatin1(s string) string {
	var raw []byte
	for _, r := range s {
		if r > 0xff {
			return s
		}
		raw = append(raw, byte(r))
	}
	if !utf8.Valid(raw) {
		return s
	}
	return string(raw)
}
