package json

import (
	"bytes"
	"errors"

	"github.com/millrace-project/millrace/internal/format"
)

// isDocument reports whether the input is other than one object a line. A
// first line that is merely broken does not make it so.
func isDocument(head []byte, final bool) bool {
	var s scanner
	if s.reset(head); s.peek() == '[' {
		s.i++
		c := s.peek()
		return c == '{' || c == ']' || c == 0
	}
	start, first := s.i, s.peek()
	err := s.skip(0)
	spans := bytes.ContainsAny(bytes.TrimSpace(head[start:s.i]), "\r\n")
	switch {
	case first != '{':
		return false
	case err != nil:
		line, _, _ := bytes.Cut(head[start:], []byte("\n"))
		return len(bytes.TrimSpace(line)) == 1 && spans || spans && !final && errors.Is(err, errCut)
	}
	end := s.i
	next := s.peek()
	return spans || (next == '{' || next == ',') && !bytes.Contains(head[end:s.i], []byte("\n"))
}

// document frames the values of top-level arrays, and values outside any, by their brackets.
type document struct{ inArray bool }

func (d *document) Frame(data []byte, final bool) (format.Frame, error) {
	if len(data) == 0 && final && d.inArray {
		return format.Frame{}, errors.New(`the array has no closing "]"; the file may be cut short`)
	}
	n := 0
	for ; n < len(data); n++ {
		if c := data[n]; c == '[' && !d.inArray || c == ']' && d.inArray {
			d.inArray = !d.inArray
		} else if c != ',' && c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	if final && string(data) == format.EndMark {
		n = len(data)
	}
	size := -1
	if n == 0 {
		if n = valueEnd(format.View(data)); n == 0 && final {
			n = len(data)
		}
		size = n
	}
	return format.Frame{Size: size, Advance: n, Lines: bytes.Count(data[:n], []byte("\n"))}, nil
}

// valueEnd returns the length of the value, or the rubbish, that s starts with; 0 if it goes on.
func valueEnd(s string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			// A string cannot span lines, which bounds the harm of a missing quote.
			for i = plainEnd(s, i+1); i < len(s) && s[i] != '"' && s[i] != '\n'; i = plainEnd(s, i+1) {
				if s[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			} else if depth < 0 {
				return max(i, 1)
			}
		case ',', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return 0
}
