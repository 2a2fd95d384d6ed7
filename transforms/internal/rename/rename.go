// Package rename has the rules that FieldRename and TableRename share.
package rename

import (
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
	"github.com/millrace-project/millrace/internal/javaregex"
	"github.com/millrace-project/millrace/transforms/internal/read"
)

var (
	convertCase  = guest.StringOption("convert_case", "UPPER or LOWER").Choices("UPPER", "LOWER")
	prefix       = guest.StringOption("prefix", "Text to put before the name")
	suffix       = guest.StringOption("suffix", "Text to put after the name")
	replacements = guest.AnyOption("replacements_with_regex", "A list of {replace_from, replace_to, is_regex}; the last that matches counts")

	replacementOptions = []abi.Option{
		{Name: "replace_from", Type: abi.StringOption, Required: true},
		{Name: "replace_to", Type: abi.StringOption, Required: true},
		{Name: "is_regex", Type: abi.BoolOption, Default: true},
	}
)

// Options returns the options that New reads, and then the given ones.
func Options(more ...guest.Declared) []guest.Declared {
	return append([]guest.Declared{convertCase, prefix, suffix, replacements}, more...)
}

// Rules turn one name into another.
type Rules struct {
	// Case converts letter case alone.
	Case           func(string) string
	prefix, suffix string
	replacements   []replacement
}

type replacement struct {
	// re is nil if from must equal the whole name.
	re       *javaregex.Regexp
	from, to string
}

// New reads the rules from a transform's options.
func New(t *guest.Table) (*Rules, error) {
	r := &Rules{Case: strings.Clone, prefix: strings.TrimSpace(prefix.Get(t)), suffix: strings.TrimSpace(suffix.Get(t))}
	switch convertCase.Get(t) {
	case "UPPER":
		r.Case = strings.ToUpper
	case "LOWER":
		r.Case = strings.ToLower
	}
	records, err := read.Records(t, "replacements_with_regex", replacements.Get(t), replacementOptions)
	for _, record := range records {
		rule := replacement{from: record.String("replace_from"), to: strings.TrimSpace(record.String("replace_to"))}
		if record.Bool("is_regex") {
			if rule.re, err = javaregex.Compile(rule.from, 0); err != nil {
				return nil, fmt.Errorf("replace_from is not a valid regular expression: %w", err)
			}
		}
		r.replacements = append(r.replacements, rule)
	}
	return r, err
}

// Apply returns the new name. Patterns see the original, and what they put in keeps its case.
func (r *Rules) Apply(name string) (string, error) {
	for _, rule := range slices.Backward(r.replacements) {
		spans, err := rule.find(name)
		if err != nil {
			return "", err
		} else if spans == nil {
			continue
		}
		out, done := r.prefix, 0
		for _, span := range spans {
			out, done = out+r.Case(name[done:span[0]])+rule.to, span[1]
		}
		return out + r.Case(name[done:]) + r.suffix, nil
	}
	return r.prefix + r.Case(name) + r.suffix, nil
}

func (r replacement) find(name string) (spans [][2]int, err error) {
	if r.re != nil {
		err = r.re.Each(name, 0, func(match []int) bool {
			spans = append(spans, [2]int{match[0], match[1]})
			return true
		})
	} else if name == r.from {
		spans = [][2]int{{0, len(name)}}
	}
	return spans, err
}
