package sqleval

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// likePattern is the parts of a pattern between its % signs. In a part, the
// byte anyCharacter, which UTF-8 never uses, stands for _.
type likePattern []string

const anyCharacter = 0xff

func (c *compiler) like(e *sqlsyntax.Like) *node {
	args, escape := c.expectAll(c.exprs(e.X, e.Pattern), 's', "LIKE"), ""
	if e.Escape != nil {
		if escape = c.constantText(c.expr(e.Escape), "ESCAPE"); utf8.RuneCountInString(escape) > 1 {
			return c.fail(e.Escape, "ESCAPE takes one character")
		}
	}
	fold := func(s string) string { return s }
	if e.IgnoreCase {
		fold = strings.ToLower
	}
	pattern := prepared(c, args[1], func(s string) (likePattern, error) { return parseLike(s, escape, fold) })
	return c.eachRow(booleanType, args, func(n *node, i int32) error {
		p, err := pattern(i)
		n.setBool(i, err == nil && p.matches(fold(args[0].strs[i])))
		return err
	})
}

func parseLike(s, escape string, fold func(string) string) (likePattern, error) {
	var parts likePattern
	var part []byte
	escaped := false
	for _, r := range s {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
		case !escaped && r == '%':
			parts, part = append(parts, string(part)), part[:0]
		case !escaped && r == '_':
			part = append(part, anyCharacter)
		default:
			part, escaped = append(part, fold(string(r))...), false
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character")
	}
	return append(parts, string(part)), nil
}

// matches takes each part at its first place, which never needs undoing.
func (p likePattern) matches(s string) bool {
	s, ok := cutPart(s, p[0])
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	for _, part := range p[1 : len(p)-1] {
		if s, ok = findPart(s, part); !ok {
			return false
		}
	}
	last := p[len(p)-1]
	_, ok = cutPart(s[skipBack(s, characters(last)):], last)
	return ok
}

// cutPart returns what follows part, if s starts with it.
func cutPart(s, part string) (string, bool) {
	for k := range len(part) {
		switch {
		case s == "":
			return "", false
		case part[k] == anyCharacter:
			s = s[skip(s, 1):]
		case part[k] == s[0]:
			s = s[1:]
		default:
			return "", false
		}
	}
	return s, true
}

func findPart(s, part string) (string, bool) {
	if strings.IndexByte(part, anyCharacter) < 0 {
		_, after, ok := strings.Cut(s, part)
		return after, ok
	}
	for at := range s {
		if after, ok := cutPart(s[at:], part); ok {
			return after, true
		}
	}
	return "", false
}
