package sqleval

import (
	"errors"
	"math"
	"strings"

	"github.com/millrace-project/millrace/catalog"
)

// Positions and lengths count code points. Strings are valid UTF-8, so each
// byte that does not continue a character starts one, and nothing is decoded.

func startsCharacter(b byte) bool { return b&0xc0 != 0x80 }

func characters(s string) (count int) {
	for k := range len(s) {
		count += int(bit(startsCharacter(s[k])))
	}
	return count
}

// skip returns the offset after the first count characters, or len(s).
func skip(s string, count int) int {
	for k := range len(s) {
		if startsCharacter(s[k]) {
			if count <= 0 {
				return k
			}
			count--
		}
	}
	return len(s)
}

// skipBack returns the offset of the last count characters, or 0.
func skipBack(s string, count int) int {
	k := len(s)
	for k > 0 && count > 0 {
		if k--; startsCharacter(s[k]) {
			count--
		}
	}
	return k
}

// clamp brings a position or a length to where sums of a few cannot overflow.
func clamp(n int64) int { return int(min(max(n, math.MinInt32/2), math.MaxInt32/2)) }

func (c *compiler) length(args []*node) *node {
	return c.strict(bigIntType, args, func(n *node, sel []int32) {
		out, strs := n.ints, args[0].strs
		for _, i := range sel {
			out[i] = int64(characters(strs[i]))
		}
	})
}

func octets(factor int64) binder {
	return func(c *compiler, args []*node) *node {
		return c.strict(bigIntType, args, func(n *node, sel []int32) {
			for _, i := range sel {
				n.ints[i] = factor * int64(len(args[0].strs[i]))
			}
		})
	}
}

func (c *compiler) left(args []*node) *node {
	return c.strict(stringType, args, func(n *node, sel []int32) {
		out, strs, counts := n.strs, args[0].strs, args[1].ints
		for _, i := range sel {
			s := strs[i]
			out[i] = s[:skip(s, clamp(counts[i]))]
		}
	})
}

func (c *compiler) right(args []*node) *node {
	return c.strict(stringType, args, func(n *node, sel []int32) {
		out, strs, counts := n.strs, args[0].strs, args[1].ints
		for _, i := range sel {
			s := strs[i]
			out[i] = s[skipBack(s, clamp(counts[i])):]
		}
	})
}

func (c *compiler) substring(args []*node) *node {
	args = []*node{args[0], args[1], c.optional(args, 2, c.integer(intType, math.MaxInt32))}
	return c.strict(stringType, args, func(n *node, sel []int32) {
		out, strs, starts, counts := n.strs, args[0].strs, args[1].ints, args[2].ints
		for _, i := range sel {
			s, start, count := strs[i], clamp(starts[i]), clamp(counts[i])
			if start < 0 {
				if start += characters(s) + 1; start < 1 && counts[i] < math.MaxInt32 {
					count -= 1 - start // the positions before the first use it up
				}
			}
			if s = s[skip(s, start-1):]; count < len(s) {
				s = s[:skip(s, count)]
			}
			if out[i] = s; s == "" {
				n.setNull(i)
			}
		}
	})
}

// locates is LOCATE or INSTR, whose string is args[subject] and whose needle is the other.
func locates(subject int) binder {
	return func(c *compiler, args []*node) *node {
		x, needle, from := args[subject], args[1-subject], c.optional(args, 2, c.integer(intType, 1))
		return c.eager(intType, []*node{x, needle, from}, func(n *node, sel []int32) {
			n.locate(x.strs, needle.strs, from.ints, n.nonNull(sel, x, needle))
			if x.anyNull {
				for _, i := range sel {
					if x.null[i] {
						n.ints[i], n.null[i] = 0, false
					}
				}
			}
		})
	}
}

func (c *compiler) strpos(args []*node) *node {
	args = append(args, c.integer(intType, 1))
	return c.strict(intType, args, func(n *node, sel []int32) { n.locate(args[0].strs, args[1].strs, args[2].ints, sel) })
}

func (n *node) locate(strs, needles []string, starts []int64, sel []int32) {
	out := n.ints
	for _, i := range sel {
		s, needle := strs[i], needles[i]
		if len(needle) != 1 || starts[i] != 1 || len(s) > 64 {
			out[i] = int64(position(s, needle, clamp(starts[i])))
			continue
		}
		// One pass finds an ASCII character and counts those before it.
		count, found := int64(0), int64(0)
		for k := range len(s) {
			if count += bit(startsCharacter(s[k])); s[k] == needle[0] {
				found = count
				break
			}
		}
		out[i] = found
	}
}

func position(s, needle string, start int) int {
	at := -1
	if start >= 0 {
		from := skip(s, start-1)
		if at = strings.Index(s[from:], needle); at >= 0 {
			at += from
		}
	} else if -start <= characters(s) {
		at = strings.LastIndex(s[:min(skipBack(s, -start)+len(needle), len(s))], needle)
	}
	if at < 0 {
		return 0
	}
	return characters(s[:at]) + 1
}

func (c *compiler) splitPart(args []*node) *node {
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		s, separator, k := args[0].strs[i], args[1].strs[i], clamp(args[2].ints[i])
		if separator == "" {
			separator = "\xff" // which no string holds
		}
		if k == 0 {
			return errors.New("parts count from 1, or from -1 for the last")
		} else if k < 0 {
			k += strings.Count(s, separator) + 2
		}
		for ; k > 1 && s != ""; k-- {
			_, s, _ = strings.Cut(s, separator)
		}
		if n.strs[i] = ""; k == 1 {
			n.strs[i], _, _ = strings.Cut(s, separator)
		}
		return nil
	})
}

func (c *compiler) split(args []*node) *node {
	return c.eachRow(catalog.ArrayOf(stringType), args, func(n *node, i int32) error {
		for part := range strings.SplitSeq(args[0].strs[i], args[1].strs[i]) {
			n.nested.Children[0].AppendString(part)
		}
		n.setNested(i)
		return nil
	})
}

func tests(test func(s, part string) bool) binder {
	return func(c *compiler, args []*node) *node {
		return c.strict(booleanType, args, func(n *node, sel []int32) {
			for _, i := range sel {
				n.setBool(i, test(args[0].strs[i], args[1].strs[i]))
			}
		})
	}
}

// firstOrSpace returns the character that pads or is trimmed.
func firstOrSpace(s string) string {
	if s == "" {
		return " "
	}
	return s[:skip(s, 1)]
}

func trims(trim func(s, set string) string) binder {
	return func(c *compiler, args []*node) *node {
		x, set := args[0], c.optional(args, 1, c.text(" "))
		return c.strict(stringType, []*node{x, set}, func(n *node, sel []int32) {
			for _, i := range sel {
				n.strs[i] = trim(x.strs[i], firstOrSpace(set.strs[i]))
			}
		})
	}
}
