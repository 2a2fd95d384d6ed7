package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// reference matches ${NAME} and ${NAME:default}.
var reference = regexp.MustCompile(`\$\{([A-Za-z_][\w.-]*)(:[^}\n]*)?\}`)

// placeholders are filled in by sinks, for each table or file.
var placeholders = []string{"database_name", "schema_name", "table_name", "schema_full_name", "table_full_name",
	"primary_key", "unique_key", "field_names", "transactionId", "now", "uuid"}

// IsPlaceholder reports whether ${name} is left for a sink to fill in.
func IsPlaceholder(name string) bool { return slices.Contains(placeholders, name) }

// Variables fills in ${NAME} and ${NAME:default}. Values are put in after
// parsing, so that nothing in them is read as syntax.
type Variables struct {
	// Given are those of the command line, which win over the environment.
	Given map[string]string
	// Env looks up the environment; it may be nil.
	Env func(name string) (string, bool)
}

// Lookup returns a variable's value.
func (v *Variables) Lookup(name string) (string, bool) {
	if value, ok := v.Given[name]; ok || v.Env == nil {
		return value, ok
	}
	return v.Env(name)
}

func (v *Variables) expand(text string, line int) (string, error) {
	if v == nil || !strings.Contains(text, "${") {
		return text, nil
	}
	var err error
	pieces := strings.Split(text, "$${")
	for i := range pieces {
		pieces[i] = reference.ReplaceAllStringFunc(pieces[i], func(ref string) string {
			name, fallback, hasFallback := strings.Cut(ref[2:len(ref)-1], ":")
			value, ok := v.Lookup(name)
			switch {
			case IsPlaceholder(name):
				return ref
			case value == "" && hasFallback:
				return fallback
			case !ok && err == nil:
				err = fmt.Errorf("line %d: ${%s} is not set; pass -i %[2]s=VALUE, set it in the environment, "+
					"or write $${%[2]s} to keep it as text", line, name)
			}
			return value
		})
	}
	return strings.Join(pieces, "${"), err
}
