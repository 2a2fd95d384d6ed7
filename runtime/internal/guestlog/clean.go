// Package guestlog handles text that a guest wrote: it bounds it, makes it safe
// to show, and finds in it the report of a crash.
package guestlog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const redacted = "[secret]"

// Cleaner removes secrets and control characters from text.
type Cleaner struct {
	secrets *strings.Replacer
	longest int
}

// NewCleaner returns a Cleaner that also knows each secret as Go or JSON would
// quote it, and the longer lines of one that has several.
func NewCleaner(secrets []string) *Cleaner {
	const shortestLine = 8
	var forms []string
	for _, s := range secrets {
		quoted := strconv.Quote(s)
		encoded, _ := json.Marshal(s) // a string always encodes
		forms = append(forms, s, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]), strings.ReplaceAll(s, "\n", "\n\t"))
		for line := range strings.Lines(s) {
			if line = strings.TrimSpace(line); len(line) >= shortestLine {
				forms = append(forms, line)
			}
		}
	}
	// The longest goes first, in case one secret starts another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	c := &Cleaner{}
	var pairs []string
	for _, form := range forms {
		if form != "" {
			pairs, c.longest = append(pairs, form, redacted), max(c.longest, len(form))
		}
	}
	c.secrets = strings.NewReplacer(pairs...)
	return c
}

// Redact removes the secrets.
func (c *Cleaner) Redact(text string) string { return c.secrets.Replace(text) }

// Line returns text with no secrets, as one printable line of about limit bytes at most.
func (c *Cleaner) Line(text string, limit int) string { return c.clean(text, limit, "") }

// Block is Line, except that it keeps the line breaks of text whose further
// lines are all indented, and so cannot pass for messages of their own.
func (c *Cleaner) Block(text string, limit int) string {
	if strings.Count(text, "\n") != strings.Count(text, "\n  ") {
		return c.Line(text, limit)
	}
	return c.clean(text, limit, "\n")
}

func (c *Cleaner) clean(text string, limit int, keep string) string {
	if len(text) > limit+c.longest {
		return shorten(Printable(c.head(text[:limit+c.longest]), keep), limit) + "..."
	}
	if text = Printable(c.Redact(text), keep); len(text) > limit {
		return shorten(text, limit) + "..."
	}
	return text
}

// head redacts text whose end was cut off, perhaps in the middle of a secret.
func (c *Cleaner) head(text string) string {
	text = c.Redact(text)
	return text[:max(0, len(text)-c.longest)]
}

// tail redacts text whose start was cut off.
func (c *Cleaner) tail(text string) string {
	text = c.Redact(text)
	return text[min(len(text), c.longest):]
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// IsControl reports whether r could steer a terminal or reorder a line. A tab cannot.
func IsControl(r rune) bool {
	return r != '\t' && unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Printable spells out, as escapes, bytes that are not UTF-8 and the control
// characters that are not in keep.
func Printable(text, keep string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if IsControl(r) && !strings.ContainsRune(keep, r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}
