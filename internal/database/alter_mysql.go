package database

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/millrace-project/millrace/catalog"
)

var errNoColumn = errors.New("cannot find the column in the table's definition; alter it by hand")

// shownColumn is a column as SHOW CREATE TABLE defines it. MySQL alters a column
// only by defining it anew, so whatever is not being changed must be said again.
type shownColumn struct {
	typeName string
	// sign has unsigned and zerofill, and charset has the character set and the collation.
	sign, charset string
	// attributes are the clauses that follow, such as NOT NULL or DEFAULT 0.
	attributes []string
}

// clauseStarts are the words that begin an attribute.
var clauseStarts = []string{"UNSIGNED", "ZEROFILL", "CHARACTER", "COLLATE", "NOT", "NULL", "DEFAULT", "ON",
	"AUTO_INCREMENT", "COMMENT", "CHECK", "INVISIBLE", "WITH", "WITHOUT", "GENERATED"}

func (db *DB) showColumn(query rowsOf, d *Definition, c catalog.Column) (*shownColumn, error) {
	rows, err := query("SHOW CREATE TABLE " + db.QuoteTable(d.ID))
	if err != nil {
		return nil, err
	}
	create := rows[0][1]
	_, tokens, found := findColumn(create, c.Name, MySQL)
	if !found || len(tokens) == 0 {
		return nil, errNoColumn
	}
	var clauses []string
	first := 0
	for i := 1; i <= len(tokens); i++ {
		if i == len(tokens) || startsClause(tokens[i-1], tokens[i]) {
			clauses = append(clauses, create[tokens[first].start:tokens[i-1].end()])
			first = i
		}
	}
	column := &shownColumn{typeName: clauses[0]}
	for _, clause := range clauses[1:] {
		switch word, _, _ := strings.Cut(strings.ToUpper(clause), " "); word {
		case "UNSIGNED", "ZEROFILL":
			column.sign += " " + clause
		case "CHARACTER", "COLLATE":
			column.charset += " " + clause
		default:
			column.attributes = append(column.attributes, clause)
		}
	}
	return column, nil
}

func startsClause(before, t token) bool {
	if before.is("NOT") || before.is("DEFAULT") {
		return false
	}
	return t.isComment() || slices.ContainsFunc(clauseStarts, t.is)
}

func (s *shownColumn) allowNull() {
	if i := slices.Index(s.attributes, "NOT NULL"); i >= 0 {
		s.attributes[i] = "NULL"
	}
}

// modify returns the clause of ALTER TABLE that defines the column as s has it.
// A constant default is taken from c, since the server shows some of them inexactly.
func (s *shownColumn) modify(db *DB, c catalog.Column) string {
	clause := "MODIFY " + db.Quote(c.Name) + " " + s.typeName + s.sign + s.charset
	for _, attribute := range s.attributes {
		value, isDefault := strings.CutPrefix(attribute, "DEFAULT ")
		if isDefault && c.Default != nil {
			value = db.DefaultLiteral(c)
		}
		if isDefault {
			attribute = db.defaultClause(value, s.typeName)
		}
		clause += " " + attribute
	}
	return clause
}

var currentTimestamp = regexp.MustCompile(`(?i)^(DEFAULT|ON UPDATE) current_timestamp(\(\d?\))?$`)

func (db *DB) retypeMySQL(query rowsOf, d *Definition, old, c catalog.Column, typeName string) ([]string, error) {
	column, err := db.showColumn(query, d, old)
	if err != nil {
		return nil, err
	}
	alter := "ALTER TABLE " + db.QuoteTable(d.ID) + " "
	var statements []string
	if old.Type.Kind == catalog.Float && c.Type.Kind == catalog.String { // a float's text has only 6 digits
		column.typeName = "double"
		statements = append(statements, alter+column.modify(db, old))
	}
	column.typeName = typeName
	if old.Type.Kind == catalog.String && c.Type.Kind == catalog.String {
		column.typeName, _, _ = strings.Cut(typeName, " COLLATE")
	} else {
		column.charset = ""
	}
	if !c.Type.Kind.IsNumeric() {
		column.sign = ""
	}
	if old.Type.Kind == catalog.TimestampLTZ && c.Type.Kind == catalog.TimestampLTZ {
		column.typeName = strings.Replace(typeName, "datetime", "timestamp", 1)
	}
	if old.Default != nil && c.Default == nil {
		column.attributes = slices.DeleteFunc(column.attributes, func(a string) bool { return strings.HasPrefix(a, "DEFAULT ") })
	}
	for i, attribute := range column.attributes { // the clock must have the column's digits
		column.attributes[i] = currentTimestamp.ReplaceAllString(attribute, fmt.Sprintf("$1 CURRENT_TIMESTAMP(%d)", min(Digits(c.Type), 6)))
	}
	statements = append(statements, alter+column.modify(db, c))
	if old.Type.Kind == c.Type.Kind && old.Length > 0 && c.Length > old.Length {
		// MySQL lengthens a column of a foreign key only so. No value changes, so no reference can break.
		return withSettingOff("foreign_key_checks", statements), nil
	}
	return statements, nil
}

// IsHeldByForeignKey reports whether err is MySQL's refusal to alter a column that a foreign key uses.
func IsHeldByForeignKey(err error) bool {
	const childColumn, parentColumn, incompatible, indexNeeded = 1832, 1833, 3780, 1025
	e, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains([]uint16{childColumn, parentColumn, incompatible, indexNeeded}, e.Number)
}
