package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/executor"
)

// changes says what a transform did to its input table.
func changes(st *executor.StageTable) (said []string) {
	in, out, reply := st.Input.Table, st.Table, st.Transform.Reply
	say := func(when bool, format string, args ...any) {
		if when {
			said = append(said, fmt.Sprintf(format, args...))
		}
	}
	var added, rewritten, removed []string
	for i, from := range st.Transform.Lineage {
		switch name := out.Columns[i].Name; {
		case from == catalog.Computed && in.Index(name) < 0:
			added = append(added, name)
		case from == catalog.Computed:
			rewritten = append(rewritten, name)
		case in.Columns[from].Name == name:
		case out.Index(in.Columns[from].Name) >= 0:
			say(true, "copies %s to %s", in.Columns[from].Name, name)
		default:
			say(true, "renames %s to %s", in.Columns[from].Name, name)
		}
	}
	for i, c := range in.Columns {
		if out.Index(c.Name) < 0 && !slices.Contains(st.Transform.Lineage, i) {
			removed = append(removed, c.Name)
		}
	}
	say(added != nil, "adds %s", strings.Join(added, ", "))
	say(rewritten != nil, "rewrites %s", strings.Join(rewritten, ", "))
	say(removed != nil, "removes %s", strings.Join(removed, ", "))
	say(in.ID != out.ID, "renames the table from %s", in.ID)
	was, is := in.PrimaryKey.Columns, out.PrimaryKey.Columns
	say(len(was) > 0 && len(is) == 0, "loses the primary key (%s)", strings.Join(was, ", "))
	say(len(is) > 0 && !slices.Equal(was, is), "has the primary key (%s)", strings.Join(is, ", "))
	say(reply.Drops && !reply.Multiplies, "may drop rows")
	say(reply.Multiplies, "may multiply rows")
	say(st.Mode != st.Input.Mode, "turns the %s stream into %s", st.Input.Mode, st.Mode)
	say(len(st.Transform.Capabilities) > 0, "uses the real %s", strings.Join(st.Transform.Capabilities, " and "))
	return said
}
