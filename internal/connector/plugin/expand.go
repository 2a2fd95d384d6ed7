package plugin

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// Placeholder matches ${name} and ${name:default}.
var Placeholder = regexp.MustCompile(`\$\{(\w+)(?::([^}]*))?\}`)

// Expand fills in the placeholders that describe a table, such as ${table_name}, and
// leaves others as they are. An empty one is its own default, as in ${schema_name:public},
// or else absent. escape, if not nil, is applied to what comes from the table.
func Expand(pattern string, t *catalog.Table, absent string, escape func(string) string) string {
	id := t.ID
	values := map[string]string{
		"database_name": id.Database, "schema_name": id.Schema, "table_name": id.Name, "table_full_name": id.String(),
		"schema_full_name": catalog.ID{Database: id.Database, Schema: id.Schema}.String(),
		"primary_key":      strings.Join(t.PrimaryKey.Columns, ","), "field_names": strings.Join(t.Names(), ","), "unique_key": "",
	}
	if i := slices.IndexFunc(t.Constraints, func(c catalog.Constraint) bool { return c.Kind == catalog.UniqueKey }); i >= 0 {
		values["unique_key"] = strings.Join(t.Constraints[i].Columns, ",")
	}
	return Placeholder.ReplaceAllStringFunc(pattern, func(whole string) string {
		m := Placeholder.FindStringSubmatch(whole)
		value, known := values[m[1]]
		if !known {
			return whole
		}
		if escape != nil {
			value = escape(value)
		}
		return cmp.Or(value, m[2], absent)
	})
}
