package hocon

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/millrace-project/millrace/internal/format/config"
)

// maxWarnings is how many unset variables are reported.
const maxWarnings = 20

// inQuotes matches the escape $${, ${NAME} and ${NAME:default}.
var inQuotes = regexp.MustCompile(`\$\$\{|\$\{[A-Za-z_][\w.-]*(:[^}\n]*)?\}`)

// variable is ${name}, ${?name} or ${name:fallback}.
type variable struct {
	name, fallback        string
	optional, hasFallback bool
}

func parseReference(text string) (v variable) {
	text, v.optional = strings.CutPrefix(text, "?")
	v.name, v.fallback, v.hasFallback = strings.Cut(text, ":")
	v.name = strings.ReplaceAll(strings.TrimSpace(v.name), `"`, "")
	return v
}

// lookup returns a variable's value from the command line or the environment, or its fallback.
func (s *session) lookup(v variable) (value string, ok bool) {
	if config.IsPlaceholder(v.name) {
		return "", false
	}
	if value, ok = s.vars.Lookup(v.name); value == "" && v.hasFallback {
		return v.fallback, true
	}
	return value, ok
}

func (s *session) warnUnset(name string, line int) {
	if !config.IsPlaceholder(name) && !s.warned[name] && len(s.warned) < maxWarnings {
		s.warned[name] = true
		s.warn(fmt.Errorf("line %d: ${%.60s} is not set, so it stays as text; pass -i %.60[2]s=VALUE to set it", line, name))
	}
}

// expand fills in the variables of a quoted string.
func (s *session) expand(text string, line int) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return inQuotes.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$${" {
			return "${"
		}
		v := parseReference(match[2 : len(match)-1])
		value, ok := s.lookup(v)
		if !ok {
			s.warnUnset(v.name, line)
		}
		if !ok || !s.spend(line, 0, len(value)) {
			return match
		}
		return value
	})
}

// external returns the value of a bare reference that the file does not define, or nil.
func (s *session) external(ref *node, v variable) *node {
	text, ok := s.lookup(v)
	switch {
	case ok:
	case v.optional:
		return nil
	default:
		s.warnUnset(v.name, ref.line)
		text = "${" + ref.text + "}"
	}
	s.spend(ref.line, 0, len(text))
	return &node{kind: external, line: ref.line, text: text}
}

// externalValue returns a variable that is a whole value: a list if it is in
// brackets, as in SeaTunnel, and otherwise a scalar. Nothing else in it is syntax.
func externalValue(text string) any {
	if len(text) < 2 || text[0] != '[' || text[len(text)-1] != ']' {
		return config.Scalar(text)
	}
	items := []any{}
	start, inString := 1, false
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			inString = !inString
		}
		if i < len(text)-1 && (inString || text[i] != ',') {
			continue
		}
		switch item := strings.TrimSpace(text[start:i]); {
		case len(item) >= 2 && (item[0] == '"' || item[0] == '\'') && item[0] == item[len(item)-1]:
			items = append(items, item[1:len(item)-1])
		case item != "":
			items = append(items, config.Scalar(item))
		}
		start = i + 1
	}
	return items
}
