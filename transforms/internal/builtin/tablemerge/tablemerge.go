// Package tablemerge is the TableMerge transform.
package tablemerge

import (
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	table      = guest.StringOption("table", "The merged table's name, or its whole dotted path").Required()
	database   = guest.StringOption("database", "The merged table's database")
	schemaName = guest.StringOption("schema", "The merged table's schema")
)

// Transform gives tables one id, which makes the host unite them.
var Transform = guest.Transform{
	Name:    "TableMerge",
	Help:    "Merges tables that have the same columns into one.",
	Options: []guest.Declared{table, database, schemaName},
	Schema:  schema,
}

func schema(t *guest.Table) (_ guest.RowFunc, err error) {
	id := catalog.ID{Database: database.Get(t), Schema: schemaName.Get(t), Name: table.Get(t)}
	if id.Database == "" && id.Schema == "" {
		id, err = catalog.ParseID(id.Name)
	}
	t.Output.ID = &id
	return nil, err
}
