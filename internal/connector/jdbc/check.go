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
	"github.com/millrace-project/millrace/internal/database"
)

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
