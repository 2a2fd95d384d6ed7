// Package tablerename is the TableRename transform.
package tablerename

import (
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/transforms/internal/rename"
)

// Transform renames tables by rule.
var Transform = guest.Transform{
	Name:    "TableRename",
	Help:    "Renames tables by rule.",
	Options: rename.Options(),
	Schema:  schema,
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	rules, err := rename.New(t)
	if err != nil {
		return nil, err
	}
	id := t.Input().ID
	name, err := rules.Apply(id.Name)
	t.Output.ID = &catalog.ID{Database: rules.Case(id.Database), Schema: rules.Case(id.Schema), Name: name}
	return nil, err
}
