package report

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/millrace-project/millrace/pipeline"
)

var trailingSpace = regexp.MustCompile(`(?m) +$`)

// Shorten cuts a text that is longer than so many bytes between two characters, and marks the cut.
func Shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "..."
}

// aligned returns what write writes, with its tabs turned into columns.
func aligned(write func(w io.Writer)) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	write(w)
	_ = w.Flush() // a strings.Builder does not fail
	return trailingSpace.ReplaceAllString(b.String(), "")
}

// String returns the plan for people.
func (p Plan) String() string {
	stages := make([]string, len(p.Stages))
	for i, s := range p.Stages {
		stages[i] = aligned(s.write)
		for _, statement := range s.DDL {
			stages[i] += "  " + strings.ReplaceAll(statement, "\n", "\n  ") + ";\n"
		}
	}
	if p.ScaleOut.Qualifies {
		stages = append(stages, "scale-out: yes; each `millrace run` of this job takes a share of the partitions\n")
	} else if !p.ScaleOut.moot {
		stages = append(stages, "scale-out: no, because "+p.ScaleOut.Reason+"\n")
	}
	return strings.Join(stages, "\n")
}

func (s Stage) write(w io.Writer) {
	fmt.Fprintf(w, "%s %s", s.Role, s.Label)
	if s.Inputs != nil {
		fmt.Fprintf(w, ", from %s", strings.Join(s.Inputs, " and "))
	}
	if s.Output != "" {
		fmt.Fprintf(w, ", as %q", s.Output)
	}
	fmt.Fprintln(w)
	for _, t := range s.Tables {
		facts := []string{string(t.Changelog)}
		if len(t.PrimaryKey) > 0 {
			facts = append(facts, "key "+strings.Join(t.PrimaryKey, ", "))
		}
		for _, key := range t.UniqueKeys {
			facts = append(facts, "unique "+strings.Join(key, ", "))
		}
		if len(t.PartitionKeys) > 0 {
			facts = append(facts, "partitioned by "+strings.Join(t.PartitionKeys, ", "))
		}
		fmt.Fprintf(w, "  %s (%s)\n", t.Name, strings.Join(facts, "; "))
		if t.Changes != nil {
			fmt.Fprintf(w, "  %s\n", strings.Join(t.Changes, "; "))
		}
		for _, c := range t.Columns {
			t.writeColumn(w, c, s.Role)
		}
	}
}

func (t Table) writeColumn(w io.Writer, c Column, role pipeline.Role) {
	definition, note := cmp.Or(c.Declared, c.Type), ""
	if !c.Nullable {
		definition += " NOT NULL"
	}
	if from, untouched := t.Lineage[c.Name]; untouched && from != c.Name {
		note = "from " + from
	} else if !untouched && t.Lineage != nil && role == pipeline.TransformRole {
		note = "computed"
	}
	fmt.Fprintf(w, "    %s\t%s\t%s\n", c.Name, definition, note)
}

// String returns the module for people.
func (m Module) String() string {
	return aligned(func(w io.Writer) {
		fmt.Fprintln(w, m.Name, m.Version)
		if m.Help != "" {
			fmt.Fprintln(w, m.Help)
		}
		list := func(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }
		fmt.Fprintf(w, "\nSHA-256:\t%s\nABI:\t%d\nCapabilities:\t%s\nTypes:\t%s\n", m.SHA256, m.ABI, list(m.Capabilities), list(m.Types))
		if m.Transforms != nil {
			fmt.Fprintf(w, "Transforms:\t%s\n", list(m.Transforms))
		}
		if len(m.Options) == 0 {
			fmt.Fprintln(w, "Options:\tnone")
			return
		}
		fmt.Fprintln(w, "\nOptions:")
		for _, o := range m.Options {
			fmt.Fprintf(w, "  %s\t%s\t%s\n", o.Name, o.Type, o.summary())
		}
	})
}

func (o Option) summary() string {
	var notes []string
	if o.Required {
		notes = append(notes, "required")
	}
	if o.Secret {
		notes = append(notes, "secret")
	}
	if o.Choices != nil {
		notes = append(notes, strings.Join(o.Choices, ", "))
	}
	if value, err := o.Default.MarshalJSON(); o.Default.Value != nil && err == nil {
		notes = append(notes, "default "+string(value))
	}
	if o.Aliases != nil {
		notes = append(notes, "also called "+strings.Join(o.Aliases, ", "))
	}
	if notes == nil {
		return o.Help
	}
	return strings.TrimSpace(o.Help + " (" + strings.Join(notes, "; ") + ")")
}
