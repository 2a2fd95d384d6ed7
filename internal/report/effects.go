package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/executor"
)

// effects says what a transform did to its input table.
func effects(st *executor.StageTable) (said []string) {
	in, out, reply := st.Input.Table, st.Table, st.Transform.Reply
	say := func(when bool, format string, args ...any) {
		if when {
			said = append(said, fmt.Sprintf(format, args...))
		}
	}
	var added, rewritten, removed []string
	had, has, passed := namesOf(in), namesOf(out), make([]bool, len(in.Columns))
	for i, from := range st.Transform.Lineage {
		if from != catalog.Computed {
			passed[from] = true
		}
		switch name := out.Columns[i].Name; {
		case from == catalog.Computed && !had[name]:
			added = append(added, name)
		case from == catalog.Computed:
			rewritten = append(rewritten, name)
		case in.Columns[from].Name == name:
		case has[in.Columns[from].Name]:
			say(true, "copies %s to %s", in.Columns[from].Name, name)
		default:
			say(true, "renames %s to %s", in.Columns[from].Name, name)
		}
	}
	for i, c := range in.Columns {
		if !has[c.Name] && !passed[i] {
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

func namesOf(t *catalog.Table) map[string]bool {
	names := make(map[string]bool, len(t.Columns))
	for _, c := range t.Columns {
		names[c.Name] = true
	}
	return names
}
