package database

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// The limits of MySQL and MariaDB, in bytes.
const (
	// maxRowBytes counts each varchar at its longest, and a text column only as a pointer.
	maxRowBytes = 65535
	// roomyRowBytes leaves room to add as many text columns as InnoDB allows.
	roomyRowBytes = 48 << 10
	// maxPageBytes is half of InnoDB's page, less a record's own fields.
	maxPageBytes = 8126 - 32
	// A column that may pass maxInlineBytes can be moved off the page, and then counts as offPageBytes.
	maxInlineBytes, offPageBytes = 255, 41
	// maxKeyChars fills an index's 3072 bytes at 4 for each character.
	maxKeyChars = 760
)

// columnBytes bounds what a column of a type takes of a row, and of InnoDB's page.
func columnBytes(typeName string) (row, page int) {
	name, size, _ := splitDeclared(typeName)
	name, _, _ = strings.Cut(name, " ")
	switch name {
	case "varchar", "char":
		row = 4 * size
	case "varbinary", "binary":
		row = size
	case "decimal":
		return size/2 + 2, size/2 + 2
	case "boolean", "tinyint":
		return 1, 1
	case "smallint", "int", "float", "date":
		return 4, 4
	case "bigint", "double", "time", "datetime", "timestamp":
		return 8, 8
	default:
		return 12, offPageBytes
	}
	if row > maxInlineBytes {
		return row + 2, offPageBytes
	}
	return row + 1, row + 1
}

func rowBytes(typeNames []string) (row, page int) {
	nullFlags := len(typeNames)/8 + 1
	for _, name := range typeNames {
		r, p := columnBytes(name)
		row, page = row+r, page+p
	}
	return row + nullFlags, page + nullFlags
}

// offRow returns the type that keeps the values of a varchar or varbinary outside the row. It leaves others as they are.
func offRow(typeName string) string {
	switch {
	case strings.HasPrefix(typeName, "varchar"):
		return "longtext"
	case strings.HasPrefix(typeName, "varbinary"):
		return "longblob"
	}
	return typeName
}

// shrinkRow changes the types at the given places to text, the longest first, if the row would be too large.
func shrinkRow(typeNames []string, movable []int, rowLimit int) {
	row, page := rowBytes(typeNames)
	if row <= rowLimit && page <= maxPageBytes {
		return
	}
	slices.SortStableFunc(movable, func(a, b int) int {
		x, _ := columnBytes(typeNames[a])
		y, _ := columnBytes(typeNames[b])
		return cmp.Compare(y, x)
	})
	for _, i := range movable {
		oldRow, oldPage := columnBytes(typeNames[i])
		newRow, newPage := columnBytes(offRow(typeNames[i]))
		if row > roomyRowBytes && newRow < oldRow || page > maxPageBytes && newPage < oldPage {
			typeNames[i] = offRow(typeNames[i])
			row, page = row+newRow-oldRow, page+newPage-oldPage
		}
	}
}

// AllowWide lets statements define a table whose largest possible row would not fit InnoDB's page.
// A row that really is too large is still an error when it is written.
func (db *DB) AllowWide(typeNames []string, statements ...string) []string {
	if db.name != MySQL {
		return statements
	}
	if _, page := rowBytes(typeNames); page <= maxPageBytes {
		return statements
	}
	return withSettingOff("innodb_strict_mode", statements)
}

func withSettingOff(name string, statements []string) []string {
	before := "SET @millrace_" + name + " = @@" + name + ", SESSION " + name + " = 0"
	return slices.Concat([]string{before}, statements, []string{"SET SESSION " + name + " = @millrace_" + name})
}

// keyLength returns how long a column may be so that each of t's keys fits an index, or 0 if it is in none.
// Short columns take what they need, and the others share the rest.
func keyLength(t *catalog.Table, column string) (length int) {
	for _, key := range Keys(t) {
		if !slices.Contains(key, column) {
			continue
		}
		var wanted []int
		for _, name := range key {
			wanted = append(wanted, keyChars(t.Columns[t.Index(name)]))
		}
		slices.Sort(wanted)
		left, share := maxKeyChars, maxKeyChars
		for i, chars := range wanted {
			share = left / (len(wanted) - i)
			if chars > share {
				break
			}
			left -= chars
		}
		length = min(cmp.Or(length, share), share)
	}
	return length
}

// keyChars returns how much of an index a column needs, in characters.
func keyChars(c catalog.Column) int {
	switch {
	case c.Type.Kind == catalog.Decimal:
		return 5
	case c.Type.Kind != catalog.String && c.Type.Kind != catalog.Bytes:
		return 2
	case c.Length == 0:
		return maxKeyChars
	}
	return int(min(c.Length, maxKeyChars))
}

// IsShortKey reports whether a column of MySQL is shorter than c only because an index of t limits it.
func (db *DB) IsShortKey(t *catalog.Table, column, c catalog.Column) bool {
	if db.name != MySQL || column.Type.Kind != c.Type.Kind || !strings.HasPrefix(column.SourceType, "var") {
		return false
	}
	// A share depends on what the other columns were when the table was made, and is never less than an even one.
	tooLong := c.Length > int64(keyLength(t, c.Name))
	return slices.ContainsFunc(Keys(t), func(key []string) bool {
		even := int64(maxKeyChars / len(key))
		return slices.Contains(key, c.Name) && (column.Length == even || tooLong && column.Length > even)
	})
}
