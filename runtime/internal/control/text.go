package control

import (
	"fmt"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/runtime/internal/guestlog"
)

const (
	// maxNameBytes bounds a name, which a format such as JSON repeats in every row.
	maxNameBytes = 1 << 10
	// separators are the control characters that part fields and records in data.
	separators = "\n\r\x00\x01\x02\x03\x1c\x1d\x1e\x1f"
)

// textCheck refuses text that could steer a terminal. Escaping it is no cure,
// since names and defaults are also used. Its first error sticks.
//
// A guest may repeat what it was given: a column of the user's own keeps the
// line break in its name through a rename.
type textCheck struct {
	given   string // the control characters in the request
	longest int    // the request's longest string
	err     error
}

func textCheckFor(request abi.Map) *textCheck {
	c := &textCheck{}
	eachString(request, func(s string) {
		c.longest = max(c.longest, len(s))
		for _, r := range s {
			if guestlog.IsControl(r) && !strings.ContainsRune(c.given, r) {
				c.given += string(r)
			}
		}
	})
	return c
}

// eachString visits the strings and keys of a tree.
func eachString(tree any, visit func(string)) {
	switch v := tree.(type) {
	case string:
		visit(v)
	case []any:
		for _, item := range v {
			eachString(item, visit)
		}
	case abi.Map:
		for _, e := range v {
			visit(e.Key)
			eachString(e.Value, visit)
		}
	}
}

func (c *textCheck) check(what, text, allowed string) {
	foreign := func(r rune) bool {
		return guestlog.IsControl(r) && !strings.ContainsRune(allowed, r) && !strings.ContainsRune(c.given, r)
	}
	if c.err == nil && strings.ContainsFunc(text, foreign) {
		c.err = fmt.Errorf("the %s %.100q has control characters", what, text)
	}
}

func (c *textCheck) names(names ...string) {
	for _, name := range names {
		if c.err == nil && len(name) > maxNameBytes+c.longest {
			c.err = fmt.Errorf("the name %.40q is %d bytes long; the limit is %d", name, len(name), maxNameBytes+c.longest)
		}
		c.check("name", name, "")
	}
}

func (c *textCheck) value(text string) { c.check("value", text, separators) }

// table takes a valid table, whose keys therefore name its columns.
func (c *textCheck) table(t *catalog.Table) {
	c.names(t.ID.Database, t.ID.Schema, t.ID.Name, t.PrimaryKey.Name)
	c.notes(t.Comment, t.Options)
	for _, constraint := range t.Constraints {
		c.names(constraint.Name)
	}
	for _, column := range t.Columns {
		c.names(column.Name, column.SourceType)
		c.typ(column.Type)
		c.notes(column.Comment, column.Options)
		if column.Default != nil {
			c.value(*column.Default)
		}
	}
}

func (c *textCheck) notes(comment string, options map[string]string) {
	c.check("comment", comment, "\n")
	for key, value := range options {
		c.names(key)
		c.value(value)
	}
}

func (c *textCheck) typ(t catalog.Type) {
	c.names(t.Alias)
	for _, f := range t.Fields {
		c.names(f.Name)
		c.typ(f.Type)
	}
}
