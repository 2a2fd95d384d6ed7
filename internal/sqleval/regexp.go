package sqleval

import (
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/internal/javaregex"
)

func parseFlags(letters string) (javaregex.Flags, error) {
	flags := javaregex.UnicodeCase
	for _, letter := range letters {
		switch letter {
		case 'i':
			flags |= javaregex.IgnoreCase
		case 'c':
			flags &^= javaregex.IgnoreCase
		case 'n':
			flags |= javaregex.DotAll
		case 'm':
			flags |= javaregex.Multiline
		default:
			return 0, fmt.Errorf("unknown flag %q; the flags are i, c, n and m", letter)
		}
	}
	return flags, nil
}

func compileRegexp(pattern string, flags javaregex.Flags) (*javaregex.Regexp, error) {
	re, err := javaregex.Compile(pattern, flags)
	if err != nil {
		return nil, fmt.Errorf("not a valid regular expression: %w", err)
	}
	return re, nil
}

// regexp returns the compiled pattern of each row.
func (c *compiler) regexp(pattern, letters *node) func(i int32) (*javaregex.Regexp, error) {
	flagsOf := prepared(c, letters, parseFlags)
	if letters.constant {
		flags, _ := flagsOf(0) // a fault has been reported
		return prepared(c, pattern, func(s string) (*javaregex.Regexp, error) { return compileRegexp(s, flags) })
	}
	cached := memo(func(key string) (*javaregex.Regexp, error) { return compileRegexp(key[1:], javaregex.Flags(key[0])) })
	return func(i int32) (*javaregex.Regexp, error) {
		flags, err := flagsOf(i)
		if err != nil {
			return nil, err
		}
		return cached(string([]byte{byte(flags)}) + pattern.strs[i])
	}
}

func (c *compiler) regexpLike(args []*node) *node {
	args = []*node{args[0], args[1], c.optional(args, 2, c.text(""))}
	regexpOf := c.regexp(args[1], args[2])
	return c.eachRow(booleanType, args, func(n *node, i int32) error {
		re, err := regexpOf(i)
		if err != nil {
			return err
		}
		match, err := re.Find(args[0].strs[i], 0)
		n.setBool(i, match != nil)
		return err
	})
}

func (c *compiler) regexpReplace(args []*node) *node {
	args = []*node{args[0], args[1], args[2], c.optional(args, 3, c.text(""))}
	regexpOf := c.regexp(args[1], args[3])
	var re *javaregex.Regexp
	templateOf := func(i int32) (*javaregex.Template, error) { return re.Template(args[2].strs[i]) }
	if args[1].constant && !args[1].null[0] && args[3].constant {
		re, _ = regexpOf(0) // a fault has been reported
		templateOf = prepared(c, args[2], re.Template)
	}
	return c.eachRow(stringType, args, func(n *node, i int32) (err error) {
		if re, err = regexpOf(i); err != nil {
			return err
		}
		template, err := templateOf(i)
		if err != nil {
			return err
		}
		if n.strs[i], err = re.Replace(args[0].strs[i], template, false); err != nil {
			return err
		}
		return n.m.spend(int64(len(n.strs[i]) - len(args[0].strs[i])))
	})
}

func (c *compiler) regexpSubstr(args []*node) *node {
	x, pattern, letters := args[0], args[1], c.optional(args, 4, c.text(""))
	from, nth, group := c.optional(args, 2, c.integer(intType, 1)), c.optional(args, 3, c.integer(intType, 1)), c.optional(args, 5, c.integer(intType, 0))
	regexpOf := c.regexp(pattern, letters)
	checked := func(i int32) (*javaregex.Regexp, error) {
		re, err := regexpOf(i)
		if err == nil && uint64(group.ints[i]) > uint64(re.Groups()) {
			err = fmt.Errorf("the pattern has no group %d", group.ints[i])
		}
		return re, err
	}
	if c.err == nil && pattern.constant && !pattern.null[0] && letters.constant && group.constant {
		if _, err := checked(0); err != nil {
			return c.fail(group.at, "%w", err)
		}
	}
	return c.eachRow(stringType, []*node{x, pattern, from, nth, letters, group}, func(n *node, i int32) error {
		re, err := checked(i)
		if err != nil {
			return err
		}
		match, err := nthMatch(re, x.strs[i], clamp(from.ints[i]), nth.ints[i])
		if at := 2 * group.ints[i]; match == nil || match[at] < 0 {
			n.setNull(i)
		} else {
			n.strs[i] = x.strs[i][match[at]:match[at+1]]
		}
		return err
	})
}

func nthMatch(re *javaregex.Regexp, s string, from int, nth int64) (found []int, err error) {
	if nth < 1 || from < 1 || from > 1 && from > characters(s)+1 {
		return nil, nil
	}
	err = re.Each(s, skip(s, from-1), func(match []int) bool {
		if nth--; nth == 0 {
			found = slices.Clone(match)
		}
		return nth > 0
	})
	return found, err
}
