package sqlsyntax

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Error is a fault at a place in a statement. Once it has its source, it prints
// the line with a caret under the fault, and with passwords starred out.
type Error struct {
	Span
	Err    error
	source string
}

// Errorf returns an *Error at a node. Locate gives it its source.
func Errorf(at Node, format string, args ...any) error {
	return &Error{Span: at.Place(), Err: fmt.Errorf(format, args...)}
}

// Locate gives the source to an *Error that lacks one, and returns err. Call it
// before wrapping err with fmt.Errorf, which fixes the text.
func Locate(err error, source string) error {
	if e, ok := errors.AsType[*Error](err); ok && e.source == "" && e.Pos <= len(source) {
		e.source = source
	}
	return err
}

func (e *Error) Unwrap() error { return e.Err }

// Position returns the line and the column, from 1, of a byte of source.
func Position(source string, pos int) (line, column int) {
	before := source[:pos]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

func (e *Error) Error() string {
	if e.source == "" {
		return e.Err.Error()
	}
	const context = 60 // characters shown on each side
	line, column := Position(e.source, e.Pos)
	shown := HideSecrets(e.source[:min(len(e.source), e.Pos+5*context)])
	after, _, _ := strings.Cut(shown[e.Pos:], "\n")
	left := []rune(shown[max(strings.LastIndexByte(shown[:e.Pos], '\n')+1, e.Pos-5*context):e.Pos])
	right := []rune(after)
	if len(left) > context {
		left = append([]rune("..."), left[len(left)-context:]...)
	}
	if len(right) > context {
		right = append(right[:context], '.', '.', '.')
	}
	excerpt := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(left)+string(right))
	return fmt.Sprintf("line %d, column %d: %v\n  %s\n  %s^", line, column, e.Err,
		strings.TrimRight(excerpt, " "), strings.Repeat(" ", displayWidth(left)))
}

// displayWidth is a near enough count of a terminal's cells.
func displayWidth(text []rune) (width int) {
	for _, r := range text {
		switch {
		case unicode.Is(unicode.Mn, r):
		case r >= 0x2E80 && r <= 0xD7A3, r >= 0xFF01 && r <= 0xFF60, r >= 0x1F300 && r <= 0x1FAFF:
			width += 2
		default:
			width++
		}
	}
	return width
}

// secretFunctions take a password.
const secretFunctions = " DES_ENCRYPT DES_DECRYPT HMAC_SHA256 "

// HideSecrets stars out the quoted text in calls that take a password and in a
// catalog's properties. It works on tokens, since the source may not parse.
func HideSecrets(src string) string {
	shown := []byte(src)
	depth, inCatalog := 0, false // depth counts brackets from a secret call's own
	var previous token
	for t := lex(src, 0); t.kind != endToken; previous, t = t, lex(src, t.End) {
		switch {
		case t.is(";"):
			depth, inCatalog = 0, false
		case t.is("CATALOG") && previous.in(" CREATE EXTERNAL ALTER "), t.is("(") && previous.is("PROPERTIES"):
			inCatalog = true
		case t.is("(") && (depth > 0 || previous.in(secretFunctions)):
			depth++
		case t.is(")") && depth > 0:
			depth--
		case t.kind == stringToken || t.kind == openToken || t.text[0] == '"' || inCatalog && previous.is("="):
			isKey := (previous.is("(") || previous.is(",")) && lex(src, t.End).is("=")
			if depth > 0 || inCatalog && !isKey {
				for i := t.Pos; i < t.End; i++ {
					if c := shown[i]; c != '\n' && c != '\'' && c != '"' {
						shown[i] = '*'
					}
				}
			}
		}
	}
	return string(shown)
}
