package javaregex

import (
	"errors"
	"fmt"
	"strings"
)

// Template is a replacement whose references to groups are known to exist.
type Template struct {
	// texts has what comes before each of groups, and then what follows the last.
	texts  []string
	groups []int
}

// Template parses a replacement. $n is group n, taking digits for as long as
// there is such a group; ${name} is a named group; a backslash quotes the next character.
func (re *Regexp) Template(replacement string) (*Template, error) {
	t := &Template{}
	var text []byte
	for s := replacement; s != ""; {
		switch {
		case s == `\`:
			return nil, errors.New(`it ends in a backslash; write \\ for the character itself`)
		case s[0] == '\\':
			text, s = append(text, s[1]), s[2:]
		case s[0] == '$':
			group, rest, err := re.reference(s[1:])
			if err != nil {
				return nil, err
			}
			t.texts, t.groups = append(t.texts, string(text)), append(t.groups, group)
			text, s = text[:0], rest
		default:
			text, s = append(text, s[0]), s[1:]
		}
	}
	t.texts = append(t.texts, string(text))
	return t, nil
}

// reference reads what follows a $.
func (re *Regexp) reference(s string) (group int, rest string, err error) {
	if named, ok := strings.CutPrefix(s, "{"); ok {
		name, rest, closed := strings.Cut(named, "}")
		if !closed {
			return 0, "", errors.New("${ has no closing }")
		} else if re.names[name] == 0 {
			return 0, "", fmt.Errorf("the pattern has no group named %q", name)
		}
		return re.names[name], rest, nil
	}
	if s == "" || !isDigit(rune(s[0])) {
		return 0, "", errors.New(`$ must be followed by a group's number or {name}; write \$ for the character itself`)
	}
	if group = int(s[0] - '0'); group > re.groups {
		return 0, "", fmt.Errorf("there is no group %d; the pattern has %d", group, re.groups)
	}
	for s = s[1:]; s != "" && isDigit(rune(s[0])) && group*10+int(s[0]-'0') <= re.groups; s = s[1:] {
		group = group*10 + int(s[0]-'0')
	}
	return group, s, nil
}

// size returns how many bytes expand appends.
func (t *Template) size(match []int) int {
	size := len(t.texts[len(t.groups)])
	for i, g := range t.groups {
		size += len(t.texts[i]) + match[2*g+1] - match[2*g]
	}
	return size
}

func (t *Template) expand(b []byte, s string, match []int) []byte {
	for i, g := range t.groups {
		if b = append(b, t.texts[i]...); match[2*g] >= 0 {
			b = append(b, s[match[2*g]:match[2*g+1]]...)
		}
	}
	return append(b, t.texts[len(t.groups)]...)
}
