package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
)

// A number such as 12,50 or 1,234.5 shows which mark starts its fraction. One
// such as 1.200 or 1,200 does not, and is read as the numbers around it are.

// numberStyle is what the values of one field in the head of a file show.
type numberStyle struct{ point, comma, integer bool }

func numberStyles(rows []row) (styles []numberStyle) {
	for _, row := range rows {
		for i, cell := range row.cells {
			if i == len(styles) {
				styles = append(styles, numberStyle{})
			}
			switch format.DecimalMark(cell) {
			case '.':
				styles[i].point = true
			case ',':
				styles[i].comma = true
			default:
				styles[i].integer = styles[i].integer || cell != "" && strings.Trim(cell, "-0123456789") == ""
			}
		}
	}
	return styles
}

// reading says what a column's ambiguous numbers mean. Each field is the
// decimal mark to read such a number with, or 0 if it must be refused.
type reading struct{ withPoint, withComma byte }

// readings returns the reading of each declared column.
func (r *Reader) readings(t *catalog.Table, sources []int) []reading {
	styles := make([]numberStyle, len(sources))
	var file numberStyle
	for c, i := range sources {
		if i >= 0 && i < len(r.styles) && t.Columns[c].Type.Kind.IsNumeric() {
			styles[c] = r.styles[i]
			file.point, file.comma = file.point || styles[c].point, file.comma || styles[c].comma
		}
	}
	readings := make([]reading, len(sources))
	for c, column := range t.Columns {
		readings[c] = r.reading(column.Type, styles[c], file)
	}
	return readings
}

func (r *Reader) reading(t catalog.Type, column, file numberStyle) (is reading) {
	floating := t.Kind == catalog.Float || t.Kind == catalog.Double
	holdsThousandths := floating || t.Scale >= 3
	switch {
	case column.point && column.comma:
	case column.point:
		is = reading{'.', '.'}
	case column.comma && holdsThousandths && r.delimiter == ",": // the comma may be one person's slip
		is.withComma = ','
	case column.comma:
		is = reading{',', ','}
	// The other columns settle it only where the type agrees, since a file may mix its styles.
	case file.point && file.comma:
	case file.point && holdsThousandths:
		is.withPoint = '.'
	case file.point:
		is = reading{'.', '.'}
	case file.comma && holdsThousandths:
		is.withComma = ','
	case file.comma:
		is = reading{',', ','}
	case r.delimiter == "," || r.options.Unquoted:
		is.withPoint = '.'
	// Three decimals in every row are what a program writes; grouping leaves 950 bare.
	case !column.integer && (t.Scale >= 3 || floating && r.delimiter != ";"):
		is.withPoint = '.'
	}
	return is
}

// parseNumber reads a value of a declared column of numbers.
func (d *decoder) parseNumber(v *abi.Vector, column int, s string) error {
	exact := !slices.Contains([]catalog.Kind{catalog.Float, catalog.Double}, v.Type.Kind)
	if exact && format.IsCutNumber(s) {
		return errors.New("the value is a long number that a spreadsheet cut to a few digits; format the column as text there, and save it again")
	}
	if d.options.Values.Point != 0 {
		return d.options.Values.Parse(v, s)
	}
	var values format.Values
	switch {
	case format.MayBeThousands(s, '.'):
		values.Point = d.readings[column].withPoint
		if values.Point == 0 {
			return fmt.Errorf("the point may mark a fraction or group digits; %s", format.PointAdvice)
		}
	case format.MayBeThousands(s, ','):
		values.Point = d.readings[column].withComma
		if values.Point == 0 {
			return fmt.Errorf("the comma may mark a fraction or group digits; %s", format.CommaAdvice)
		}
	default:
		// Most numbers need no mark, and looking for one takes time.
		if values.Parse(v, s) == nil {
			return nil
		}
		if values.Point = format.DecimalMark(s); values.Point == 0 {
			values.Point = '.' // spaces or apostrophes may group its digits
		}
	}
	return values.Parse(v, s)
}
