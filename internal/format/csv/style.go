package csv

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/format"
	"github.com/millrace-project/millrace/internal/text"
)

// Values such as 12,50 and 29/02/2024 have one meaning. Those such as 1.200 and
// 04/03/2024 have two, and a declared column reads them as its others are spelled.

// style is what the values of one field in the head of a file show.
type style struct {
	point, comma, integer bool
	dayFirst, monthFirst  bool
}

func stylesOf(rows []row) (styles []style) {
	for _, row := range rows {
		for i, cell := range row.cells {
			if i == len(styles) {
				styles = append(styles, style{})
			}
			if first, second, _, ok := splitDate(cell); ok {
				styles[i].dayFirst = styles[i].dayFirst || first > 12 && second <= 12
				styles[i].monthFirst = styles[i].monthFirst || second > 12 && first <= 12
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

// splitDate takes apart a date of numbers that ends in its year. rest is the year and what follows it.
func splitDate(s string) (first, second int, rest string, ok bool) {
	at := 1
	if len(s) > 1 && s[1]-'0' < 10 {
		at = 2
	}
	if len(s) <= at || s[at] != '/' && s[at] != '.' && s[at] != '-' {
		return 0, 0, "", false
	}
	middle, rest, _ := strings.Cut(s[at+1:], s[at:at+1])
	if len(rest) < 4 || strings.Trim(rest[:4], "0123456789") != "" {
		return 0, 0, "", false
	}
	first, firstErr := strconv.Atoi(s[:at])
	second, secondErr := strconv.Atoi(middle)
	return first, second, rest, firstErr == nil && secondErr == nil
}

// reading says what a column's ambiguous values mean.
type reading struct {
	// These are the decimal marks to read 1.200 and 1,200 with, or 0 if they must be refused.
	withPoint, withComma byte
	// At most one of these is set.
	dayFirst, monthFirst bool
}

// readings returns the reading of each declared column.
func (r *Reader) readings(t *catalog.Table, sources []int) []reading {
	var byField []style
	if r.styles != nil {
		byField = r.styles()
	}
	styles := make([]style, len(sources))
	var file style
	for c, i := range sources {
		if i >= 0 && i < len(byField) {
			styles[c] = byField[i]
		}
		if t.Columns[c].Type.Kind.IsNumeric() {
			file.point, file.comma = file.point || styles[c].point, file.comma || styles[c].comma
		}
	}
	readings := make([]reading, len(sources))
	for c, column := range t.Columns {
		readings[c] = r.reading(column.Type, styles[c], file)
		if styles[c].dayFirst != styles[c].monthFirst && r.options.Values.Patterns == (format.Patterns{}) {
			readings[c].dayFirst, readings[c].monthFirst = styles[c].dayFirst, styles[c].monthFirst
		}
	}
	return readings
}

func (r *Reader) reading(t catalog.Type, column, file style) (is reading) {
	floating := t.Kind == catalog.Float || t.Kind == catalog.Double
	holdsThousandths := floating || t.Scale >= 3
	switch {
	case column.point && column.comma:
	case column.point:
		is = reading{withPoint: '.', withComma: '.'}
	case column.comma && holdsThousandths && r.delimiter == ",": // the comma may be one person's slip
		is.withComma = ','
	case column.comma:
		is = reading{withPoint: ',', withComma: ','}
	// The other columns settle it only where the type agrees, since a file may mix its styles.
	case file.point && file.comma:
	case file.point && holdsThousandths:
		is.withPoint = '.'
	case file.point:
		is = reading{withPoint: '.', withComma: '.'}
	case file.comma && holdsThousandths:
		is.withComma = ','
	case file.comma:
		is = reading{withPoint: ',', withComma: ','}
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
	exact := v.Type.Kind != catalog.Float && v.Type.Kind != catalog.Double
	if exact && format.IsCutNumber(s) {
		return errors.New("the value is a long number that a spreadsheet cut to a few digits; " +
			"format the column as text there, and save it again")
	}
	if d.options.Values.Point != 0 {
		return d.options.Values.Parse(v, s)
	}
	var values format.Values
	switch {
	case format.MayBeThousands(s, '.'):
		values.Point = d.readings()[column].withPoint
		if values.Point == 0 {
			return fmt.Errorf("the point may mark a fraction or group digits; %s", format.PointAdvice)
		}
	case format.MayBeThousands(s, ','):
		values.Point = d.readings()[column].withComma
		if values.Point == 0 {
			return fmt.Errorf("the comma may mark a fraction or group digits; %s", format.CommaAdvice)
		}
	default:
		// Most numbers need no mark, and looking for one takes time.
		if format.ParseNumber(v, s) == nil {
			return nil
		}
		if values.Point = format.DecimalMark(s); values.Point == 0 {
			values.Point = '.' // spaces or apostrophes may group its digits
		}
	}
	return values.Parse(v, s)
}

// parseDate reads a value of a declared column of dates or times.
func (d *decoder) parseDate(v *abi.Vector, column int, s string) error {
	day, month, rest, ok := splitDate(s)
	if !ok || !d.readings()[column].dayFirst && !d.readings()[column].monthFirst {
		return d.options.Values.Parse(v, s)
	}
	if d.readings()[column].monthFirst {
		day, month = month, day
	}
	if month > 12 && day <= 12 {
		return errors.New("the date has its day and month the other way round than the column's first dates; correct it, or declare STRING")
	}
	return text.Parse(v, fmt.Sprintf("%s-%d-%d%s", rest[:4], month, day, rest[4:]))
}
