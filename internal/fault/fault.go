// Package fault classifies errors without changing what they say, and words those that many packages give.
package fault

import "fmt"

type marked struct{ cause, kind error }

func (m marked) Error() string   { return m.cause.Error() }
func (m marked) Unwrap() []error { return []error{m.cause, m.kind} }

// Mark returns an error with err's words, which errors.Is also finds to be kind.
func Mark(err, kind error) error { return marked{err, kind} }

// Newf is Mark of a new error.
func Newf(kind error, format string, args ...any) error {
	return Mark(fmt.Errorf(format, args...), kind)
}

// Null is the error of a row that breaks a column's NOT NULL.
func Null(column string) error { return fmt.Errorf("column %q is NOT NULL, but has no value", column) }

// At says where in a file a fault lies. The path may be "", and the line 0.
func At(path string, line int, err error) error {
	switch {
	case path == "":
		return err
	case line == 0:
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s: line %d: %w", path, line, err)
}
