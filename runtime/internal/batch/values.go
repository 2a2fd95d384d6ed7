package batch

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

// A reporter is told of each value that its type cannot hold.
type reporter func(i int, fault string)

// checkColumn reports the rows of v that do not fit the column.
func checkColumn(v *abi.Vector, c catalog.Column, report reporter) {
	if c.NotNull {
		eachNull(v, func(i int) { report(i, "NULL in a NOT NULL column") })
	}
	checkValues(v, report)
}

func eachNull(v *abi.Vector, visit func(i int)) {
	for n, valid := range v.Valid {
		for nulls := ^valid; nulls != 0; nulls &= nulls - 1 {
			visit(8*n + bits.TrailingZeros8(nulls))
		}
	}
}

// checkValues reports bad values, except under a NULL. It also blanks them all,
// so that code which reads under a NULL meets only values of the type.
func checkValues(v *abi.Vector, report reporter) {
	bad := func(i int, fault string) {
		if !v.IsNull(i) {
			report(i, fault)
		}
	}
	switch kind, width := v.Type.Kind, abi.Width(v.Type.Kind); {
	case kind == catalog.String:
		checkText(v, bad)
	case kind == catalog.Decimal:
		fault := fmt.Sprintf("a value has more digits than %s holds", v.Type)
		for i := range v.Len {
			if !v.Dec(i).Fits(v.Type.Precision) {
				bad(i, fault)
				clear(v.Data[i*width:][:width])
			}
		}
	case kind.IsTemporal():
		fault := "a " + kind.String() + " is outside the years 0 to 9999"
		if kind == catalog.Time {
			fault = "a TIME is outside the day"
		}
		least, greatest := abi.IntRange(v.Type)
		for i := range v.Len {
			if n := v.Int(i); n < least || n > greatest {
				bad(i, fault)
				clear(v.Data[i*width:][:width])
			}
		}
	case kind == catalog.Struct:
		for _, c := range v.Children {
			checkValues(c, bad)
		}
	case kind == catalog.Array, kind == catalog.Map:
		for _, c := range v.Children {
			checkValues(c, byOwner(v, bad))
		}
		if keys := v.Children[0]; kind == catalog.Map {
			badKey := byOwner(v, bad)
			eachNull(keys, func(i int) { badKey(i, "a MAP has a NULL key") })
			keys.Valid = nil
		}
	}
}

// byOwner turns the positions of v's items into v's own.
func byOwner(v *abi.Vector, report reporter) reporter {
	return func(item int, fault string) {
		next, _ := slices.BinarySearch(v.Offsets, int32(item+1))
		report(next-1, fault)
	}
}

// checkText looks at single values only if the whole buffer is not UTF-8, or
// some value starts inside a character.
func checkText(v *abi.Vector, bad reporter) {
	if rest := skipASCII(v.Data); len(rest) == 0 || validUTF8(rest) && cutsBetweenRunes(v.Data, v.Offsets) {
		return
	}
	for i := range v.Len {
		if b := v.Bytes(i); !utf8.Valid(b) {
			bad(i, "a STRING is not UTF-8")
			copy(b, bytes.Repeat([]byte{'?'}, len(b)))
		}
	}
}

func cutsBetweenRunes(data []byte, offsets []int32) bool {
	for _, at := range offsets {
		if uint(at) < uint(len(data)) && !utf8.RuneStart(data[at]) {
			return false
		}
	}
	return true
}
