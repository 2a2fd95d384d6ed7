package table

import (
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/text"
)

const null = "NULL"

// AppendValue appends value i for a person to read, on one line that is safe
// to send to a terminal. Text that could pass for NULL, or whose outer spaces
// would not show, is quoted.
func AppendValue(b []byte, v *abi.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(b, null...)
	}
	switch k := v.Type.Kind; {
	case k == catalog.String:
		s := v.Str(i)
		if s == null || s != "" && (s[0] == ' ' || s[len(s)-1] == ' ') {
			return append(AppendText(append(b, '"'), s), '"')
		}
		return AppendText(b, s)
	case k.IsNested():
		return AppendText(b, string(text.Append(nil, v, i)))
	}
	return text.Append(b, v, i)
}

// AppendText appends s with escapes for whatever would move the cursor, change
// the terminal's state or reorder the line.
func AppendText(b []byte, s string) []byte {
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r >= ' ' && r <= '~':
			b = append(b, s[0])
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\r':
			b = append(b, `\r`...)
		case r == '\t':
			b = append(b, `\t`...)
		case size == 1:
			b = fmt.Appendf(b, `\x%02x`, s[0])
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = append(b, s[:size]...)
		}
		s = s[size:]
	}
	return b
}

// width returns the terminal cells that escaped text takes.
func width(s string) int {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return uniseg.StringWidth(s)
		}
	}
	return len(s)
}
