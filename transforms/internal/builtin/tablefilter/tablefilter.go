// Package tablefilter is the TableFilter transform.
package tablefilter

import (
	"fmt"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
)

var (
	database   = guest.StringOption("database_pattern", "A Java regular expression for the whole database name")
	schemaName = guest.StringOption("schema_pattern", "A Java regular expression for the whole schema name")
	table      = guest.StringOption("table_pattern", "A Java regular expression for the whole table name")
	mode       = guest.StringOption("pattern_mode", "INCLUDE keeps the tables that match every pattern; EXCLUDE drops those that match any").
			Choices("INCLUDE", "EXCLUDE").Default("INCLUDE")
)

// Transform keeps or drops whole tables.
var Transform = guest.Transform{
	Name:    "TableFilter",
	Help:    "Keeps or drops whole tables by their names.",
	Options: []guest.Declared{database, schemaName, table, mode},
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	id := t.Input().ID
	given, matched := 0, 0
	for _, part := range []struct {
		what, name string
		pattern    guest.Option[string]
	}{{"database", id.Database, database}, {"schema", id.Schema, schemaName}, {"table", id.Name, table}} {
		if !part.pattern.IsSet(t) {
			continue
		}
		re, err := javaregex.Compile(part.pattern.Get(t), 0)
		if err != nil {
			return nil, fmt.Errorf("%s_pattern is not a valid regular expression: %w", part.what, err)
		}
		matches, err := re.Matches(part.name)
		if err != nil {
			return nil, err
		}
		if given++; matches {
			matched++
		}
	}
	keep := matched == given
	if mode.Get(t) == "EXCLUDE" {
		keep = given > 0 && matched == 0
	}
	if !keep {
		t.DropTable()
	}
	return nil, nil
}
