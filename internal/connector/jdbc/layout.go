package jdbc

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
)

// layout is how a stream's columns meet those of a real table. Once made it is not changed.
type layout struct {
	// columns and names are the table's, in the order of the stream's.
	columns []catalog.Column
	names   []string
	// key is nil if rows are only ever added.
	key []int
	// indexed says that the table has the key, and otherUnique that it has others.
	indexed, otherUnique bool
	// extra are the table's columns that the stream lacks.
	extra []string
	// misfit is why a resumed job's table cannot take the rows, unless a schema change comes first.
	misfit error
}

// find is Table.Index with the database's rule for letter case.
func find(db *database.DB, t *catalog.Table, name string) int {
	if i := t.Index(name); i >= 0 || db.Dialect() == database.PostgreSQL {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
}

// newLayout fails if the table cannot hold the stream's rows.
func newLayout(db *database.DB, t *target, live *database.Definition) (*layout, error) {
	l := &layout{key: t.key, otherUnique: live.OtherUnique}
	var faults []string
	for _, c := range t.table.Columns {
		i := find(db, live.Table, c.Name)
		switch {
		case i < 0:
			faults = append(faults, fmt.Sprintf("it has no column %q", c.Name))
			continue
		case live.Generated[live.Columns[i].Name]:
			faults = append(faults, fmt.Sprintf("its column %q is generated", c.Name))
		case !holds(db, live.Columns[i], c) && !isOurs(db, t.table, live.Columns[i], c):
			faults = append(faults, fmt.Sprintf("its column %q is %s, and the rows need %s", c.Name, live.Columns[i].SourceType, db.TypeName(t.table, c)))
		}
		l.columns, l.names = append(l.columns, live.Columns[i]), append(l.names, live.Columns[i].Name)
	}
	for _, c := range live.Columns {
		if slices.Contains(l.names, c.Name) || live.Generated[c.Name] {
			continue
		}
		if l.extra = append(l.extra, c.Name); c.NotNull && !live.Filled[c.Name] {
			faults = append(faults, fmt.Sprintf("its column %q is NOT NULL with no default, and the rows lack it", c.Name))
		}
	}
	if faults != nil {
		return nil, fmt.Errorf("table %s cannot hold the rows: %s; alter it, change the rows with a transform, or use schema_save_mode %s",
			t.id, strings.Join(faults, ", and "), recreateSchema)
	}
	for _, key := range database.Keys(live.Table) {
		if plugin.SameItems(key, pick(l.names, t.key)) {
			l.indexed = true
		} else {
			l.otherUnique = true
		}
	}
	if !l.indexed && !t.keyGiven && t.mode == abi.Append {
		l.key = nil // whoever made the table without the key wants every row
	}
	// MySQL's upsert is guarded by a NOT NULL.
	l.indexed = l.indexed && (db.Dialect() != database.MySQL || l.columns[t.key[0]].NotNull)
	return l, nil
}

// isOurs reports whether a column is just what the sink would make for c, as a key that MySQL keeps short is.
func isOurs(db *database.DB, t *catalog.Table, column, c catalog.Column) bool {
	name, _, _ := strings.Cut(db.TypeName(t, c), " COLLATE")
	return strings.EqualFold(name, column.SourceType)
}

// holds reports whether a table's column can take those of a stream. What only values can tell is left to check.
func holds(db *database.DB, column, c catalog.Column) bool {
	to, from := column.Type, c.Type
	switch {
	case column.Length > 0 && c.Length > column.Length:
		return false
	case db.Dialect() == database.MySQL && (to.Kind == catalog.Float || to.Kind == catalog.Double) && strings.Contains(column.SourceType, ","):
		return false // it rounds to its scale
	case to.Kind == catalog.Array && from.Kind == catalog.Array:
		element := from.Fields[0].Type
		return !element.Kind.IsNested() && holds(db, catalog.Column{Type: to.Fields[0].Type}, catalog.Column{Type: element})
	case from.Kind.IsNested():
		return to.Kind == catalog.String
	case to.Kind == from.Kind && to.Kind.IsTemporal(), to.Holds(from):
		return true
	case db.Dialect() == database.MySQL && to.Kind >= catalog.Timestamp && from.Kind >= catalog.Timestamp:
		return true // the session is in UTC
	}
	return db.Dialect() != database.PostgreSQL && from.Kind == catalog.Boolean && to.Kind.IsInteger()
}

// check refuses value i if the database would change it, or refuse it without naming its row.
func check(dialect string, column *catalog.Column, v *abi.Vector, i int) error {
	if v.IsNull(i) {
		if column.NotNull {
			return errors.New("the value is NULL, which the table does not allow")
		}
		return nil
	}
	switch kind := v.Type.Kind; kind {
	case catalog.String:
		if value := v.Bytes(i); column.Length > 0 && int64(len(value)) > column.Length && dialect != database.SQLite && int64(utf8.RuneCount(value)) > column.Length {
			return fmt.Errorf("the value is too long for %s; widen the column", column.SourceType)
		} else if dialect == database.PostgreSQL && bytes.IndexByte(value, 0) >= 0 {
			return errors.New("the text has a NUL character, which PostgreSQL cannot store; remove it, or use BYTES")
		} else if dialect == database.SQLite && makesNumbers(column) && isRespelled(v.Str(i)) {
			return fmt.Errorf("SQLite would store the text as a number in a %s column; make it TEXT", column.SourceType)
		}
	case catalog.Float, catalog.Double:
		if dialect == database.MySQL && column.Type.Kind != catalog.String && !(math.Abs(v.Float(i)) <= math.MaxFloat64) {
			return errors.New("the value is NaN or infinite, which MySQL cannot store")
		}
	case catalog.Decimal:
		if dialect == database.SQLite && !v.Dec(i).Fits(database.SQLiteDigits) && makesNumbers(column) &&
			len(strings.Trim(v.Dec(i).Unscaled().String(), "-0")) > database.SQLiteDigits {
			return fmt.Errorf("SQLite would round the value in a %s column; make it TEXT", column.SourceType)
		}
	case catalog.Time, catalog.Timestamp, catalog.TimestampLTZ:
		spare := 6 - database.Digits(column.Type)
		if v.Type.Nanos() {
			spare += 3
		}
		if spare > 0 && dialect != database.SQLite && column.Type.Kind != catalog.String && v.Int(i)%int64(math.Pow10(spare)) != 0 {
			return fmt.Errorf("the value has more digits of a second than %s keeps; round it, or cast it to STRING", column.SourceType)
		}
	case catalog.Array:
		if column.Type.Kind != catalog.Array {
			break
		}
		element := catalog.Column{Type: column.Type.Fields[0].Type, SourceType: column.SourceType}
		for j, end := v.Range(i); j < end; j++ {
			if err := check(dialect, &element, v.Children[0], j); err != nil {
				return err
			}
		}
	}
	return nil
}

// makesNumbers reports whether a column of SQLite turns text that looks like a number into one.
func makesNumbers(c *catalog.Column) bool {
	return c.SourceType != "" && !slices.ContainsFunc([]string{"TEXT", "CHAR", "CLOB"}, func(word string) bool { return strings.Contains(c.SourceType, word) })
}

// isRespelled reports whether s is a number that would come back as other text, as 007 would.
func isRespelled(s string) bool {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil {
		return strconv.FormatInt(n, 10) != s
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	return err == nil && !strings.ContainsAny(s, "nNxX_") && strconv.FormatFloat(f, 'f', -1, 64) != s
}
