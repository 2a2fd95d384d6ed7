package cli

import (
	"errors"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/millrace-project/millrace/internal/format/hocon"
)

var startsPair = regexp.MustCompile(`^\s*[A-Za-z_][\w.-]*=`)

func variableFlag(assignments *[]string) cli.Flag {
	return &cli.GenericFlag{Name: "variable", Aliases: []string{"i"}, Value: collect(assignments),
		Usage: "set ${key} in the job, as `key=value`; repeatable"}
}

// jobVariables reads the values of -i for the job at path.
func jobVariables(path string, assignments []string) (map[string]string, error) {
	vars, seaTunnel := map[string]string{}, hocon.IsJobFile(path)
	for _, assignment := range assignments {
		pairs := []string{assignment}
		if seaTunnel {
			pairs = splitPairs(assignment)
		}
		for _, pair := range pairs {
			key, value, ok := strings.Cut(pair, "=")
			if !ok || key == "" {
				return nil, errors.New("-i takes key=value")
			}
			if seaTunnel && strings.Count(value, `"`) == 2 && value[0] == '"' && value[len(value)-1] == '"' {
				value = value[1 : len(value)-1]
			}
			vars[key] = value
		}
	}
	return vars, nil
}

// splitPairs cuts a=1,b=2 as SeaTunnel does, outside quotes and brackets. A comma
// that no key=value follows stays in its value.
func splitPairs(text string) (pairs []string) {
	start, depth, quoted := 0, 0, false
	for i, c := range text {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		case c == ',' && depth == 0 && startsPair.MatchString(text[i+1:]):
			pairs = append(pairs, text[start:i])
			start = len(text) - len(strings.TrimLeft(text[i+1:], " \t\r\n"))
		}
	}
	return append(pairs, text[start:])
}
