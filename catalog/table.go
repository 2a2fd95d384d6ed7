package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/suggest"
)

// ID names a table. Database and Schema may be empty.
type ID struct {
	Database, Schema, Name string
}

// DefaultID returns the id of a table that has only a name: default.default.name.
func DefaultID(name string) ID { return ID{"default", "default", name} }

// ParseID reads "table", "database.table" or "database.schema.table".
func ParseID(path string) (ID, error) {
	parts := strings.Split(path, ".")
	if len(parts) > 3 || slices.Contains(parts, "") {
		return ID{}, fmt.Errorf("table %q must be table, database.table or database.schema.table", path)
	}
	id := ID{Name: parts[len(parts)-1]}
	if len(parts) > 1 {
		id.Database = parts[0]
	}
	if len(parts) > 2 {
		id.Schema = parts[1]
	}
	return id, nil
}

// String returns the parts that are set, joined by dots.
func (id ID) String() string {
	parts := slices.DeleteFunc([]string{id.Database, id.Schema, id.Name}, func(s string) bool { return s == "" })
	return strings.Join(parts, ".")
}

// Column is one column of a table.
type Column struct {
	Name    string
	Type    Type
	NotNull bool
	// Length is the declared maximum of a STRING or BYTES, or 0. It is passed
	// on to sinks, and not enforced.
	Length int64
	// Default is the declared default as text, or nil. It never replaces a NULL.
	Default *string
	Comment string
	// SourceType is the type's spelling in the system that the column came from.
	SourceType string
	Options    map[string]string
}

// Key is a primary key. With no columns, it is no key.
type Key struct {
	Name    string
	Columns []string
}

// ConstraintKind says what a Constraint promises.
type ConstraintKind string

// The kinds of constraint.
const (
	UniqueKey      ConstraintKind = "UNIQUE_KEY"
	IndexKey       ConstraintKind = "INDEX_KEY"
	ForeignKey     ConstraintKind = "FOREIGN_KEY"
	VectorIndexKey ConstraintKind = "VECTOR_INDEX_KEY"
)

// Constraint is a unique key, a foreign key or an index.
type Constraint struct {
	Name    string
	Kind    ConstraintKind
	Columns []string
	// Descending is nil, or has an entry for each column.
	Descending []bool
}

// Table describes the rows of a stream. Once shared it is not changed; Clone it first.
type Table struct {
	ID            ID
	Columns       []Column
	PrimaryKey    Key
	Constraints   []Constraint
	PartitionKeys []string
	Options       map[string]string
	Comment       string
}

// Clone returns a copy whose columns, keys and options can be added to or replaced.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns = slices.Clone(t.Columns)
	c.PrimaryKey.Columns = slices.Clone(t.PrimaryKey.Columns)
	c.Constraints = slices.Clone(t.Constraints)
	c.PartitionKeys = slices.Clone(t.PartitionKeys)
	c.Options = maps.Clone(t.Options)
	return &c
}

// Names returns the names of the columns, in order.
func (t *Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i := range t.Columns {
		names[i] = t.Columns[i].Name
	}
	return names
}

// Index returns the position of the named column, or -1. Letter case counts.
// It searches the columns in turn; for many names, use Positions.
func (t *Table) Index(name string) int {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return i
		}
	}
	return -1
}

// Positions returns a new map from each column's name to its position.
func (t *Table) Positions() map[string]int {
	positions := make(map[string]int, len(t.Columns))
	for i := range t.Columns {
		positions[t.Columns[i].Name] = i
	}
	return positions
}

// Find is Index with an error that says which columns there are.
func (t *Table) Find(name string) (int, error) {
	if i := t.Index(name); i >= 0 {
		return i, nil
	}
	return -1, suggest.Unknown("column", name, t.Names())
}

// KeyIndexes returns the positions of the primary key's columns, or nil.
func (t *Table) KeyIndexes() []int {
	const few = 16 // a search for each of these costs less than a map
	var positions map[string]int
	if len(t.PrimaryKey.Columns) > few {
		positions = t.Positions()
	}
	var key []int
	for _, name := range t.PrimaryKey.Columns {
		i, ok := positions[name]
		if !ok {
			i = t.Index(name)
		}
		key = append(key, i)
	}
	return key
}

// SetPrimaryKey sets the key and makes its columns NOT NULL.
func (t *Table) SetPrimaryKey(key Key) {
	t.PrimaryKey = key
	// With a set, a key of thousands of columns does not take quadratic time.
	inKey := make(map[string]bool, len(key.Columns))
	for _, name := range key.Columns {
		inKey[name] = true
	}
	for i := range t.Columns {
		if inKey[t.Columns[i].Name] {
			t.Columns[i].NotNull = true
		}
	}
}

// Validate reports the first way in which t is not a well-formed table.
func (t *Table) Validate() error {
	if len(t.Columns) == 0 {
		return errors.New("the table has no columns")
	}
	if len(t.Columns) > MaxColumns {
		return fmt.Errorf("the table has %d columns; the limit is %d", len(t.Columns), MaxColumns)
	}
	if err := checkNames("column", len(t.Columns), func(i int) string { return t.Columns[i].Name }); err != nil {
		return err
	}
	names := make(map[string]bool, len(t.Columns))
	var fields fieldCount
	for _, c := range t.Columns {
		if err := fields.add(c.Type); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
		if c.Length < 0 {
			return fmt.Errorf("column %q has a negative length", c.Name)
		}
		names[c.Name] = true
	}
	check := func(what string, columns []string) error {
		for _, name := range columns {
			if !names[name] {
				return fmt.Errorf("%s: %w", what, suggest.Unknown("column", name, t.Names()))
			}
		}
		return checkNames(what+" column", len(columns), func(i int) string { return columns[i] })
	}
	for _, c := range t.Constraints {
		if err := c.validate(); err != nil {
			return err
		}
		if err := check(string(c.Kind), c.Columns); err != nil {
			return err
		}
	}
	if err := check("primary key", t.PrimaryKey.Columns); err != nil {
		return err
	}
	return check("partition key", t.PartitionKeys)
}

func (c Constraint) validate() error {
	switch {
	case c.Kind != UniqueKey && c.Kind != IndexKey && c.Kind != ForeignKey && c.Kind != VectorIndexKey:
		return fmt.Errorf("constraint %q has the unknown kind %q", c.Name, c.Kind)
	case len(c.Columns) == 0:
		return fmt.Errorf("constraint %q has no columns", c.Name)
	case len(c.Descending) != 0 && len(c.Descending) != len(c.Columns):
		return fmt.Errorf("constraint %q has %d columns but %d sort orders", c.Name, len(c.Columns), len(c.Descending))
	}
	return nil
}
