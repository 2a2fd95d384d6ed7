package sqleval

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
)

func (c *compiler) asText(args []*node) []*node {
	for k, x := range args {
		args[k] = c.cast(x, stringType)
	}
	return args
}

// concat lays out all the results first, and then copies an argument at a time.
func (c *compiler) concat(args []*node) *node {
	args = c.asText(args)
	var sizes []int64
	return c.eager(stringType, args, func(n *node, sel []int32) {
		sizes = extend(sizes[:0], len(sel))
		clear(sizes)
		for _, x := range args {
			x.blankNulls(sel)
			for k, i := range sel {
				sizes[k] += int64(len(x.strs[i]))
			}
		}
		at, total := n.scratch(sel), int64(0)
		for k, size := range sizes {
			at[k], total = int32(total), total+size
		}
		if total > maxSpent {
			for _, i := range sel {
				n.fail(i, errBatchTooLarge)
			}
			return
		}
		n.buf = extend(n.buf, int(total))
		out, all := n.strs, view(n.buf)
		for k, i := range sel {
			out[i] = all[at[k]:][:sizes[k]]
		}
		for _, x := range args {
			scatter(n.buf, at, x.strs, sel)
		}
	})
}

func (c *compiler) concatWith(args []*node) *node {
	args = c.asText(args)
	return c.eager(stringType, args, func(n *node, sel []int32) {
		args[0].blankNulls(sel)
		for _, i := range sel {
			if err := n.m.spend(int64(len(args[0].strs[i])) * int64(len(args)-2)); err != nil {
				n.fail(i, err)
				continue
			}
			buf, separator := n.buf, ""
			for _, x := range args[1:] {
				if !x.null[i] {
					buf, separator = append(append(buf, separator...), x.strs[i]...), args[0].strs[i]
				}
			}
			n.setAppended(i, buf)
		}
	})
}

// rewrites returns a function of one string that cannot fail.
func rewrites(rewrite func(buf []byte, s string) []byte) binder {
	return func(c *compiler, args []*node) *node {
		return c.strict(stringType, args, func(n *node, sel []int32) {
			for _, i := range sel {
				n.setAppended(i, rewrite(n.buf, args[0].strs[i]))
			}
		})
	}
}

func (c *compiler) insert(args []*node) *node {
	x, from, count, with := args[0], args[1], args[2], args[3]
	return c.eager(stringType, args, func(n *node, sel []int32) {
		for k, i := range sel {
			switch s, start := x.strs[i], clamp(from.ints[i])-1; {
			case x.null[i]:
				n.copyFrom(with.column, sel[k:k+1])
			case from.null[i] || count.null[i]:
				n.setNull(i)
			case with.null[i] || with.strs[i] == "" || count.ints[i] <= 0 || start < 0 || start > characters(s):
				n.strs[i] = s
			default:
				head := append(append(n.buf, s[:skip(s, start)]...), with.strs[i]...)
				n.setAppended(i, append(head, s[skip(s, start+clamp(count.ints[i])):]...))
			}
		}
	})
}

func appendRepeated(buf []byte, s string, count int) []byte {
	for ; count > 0 && s != ""; count-- {
		buf = append(buf, s...)
	}
	return buf
}

func pads(left bool) binder {
	return func(c *compiler, args []*node) *node {
		args = []*node{args[0], args[1], c.optional(args, 2, c.text(" "))}
		return c.eachRow(stringType, args, func(n *node, i int32) error {
			s, width, pad := args[0].strs[i], clamp(args[1].ints[i]), firstOrSpace(args[2].strs[i])
			missing := width - characters(s)
			switch err := n.m.spend(int64(missing) * int64(len(pad))); {
			case err != nil:
				return err
			case missing <= 0:
				n.strs[i] = s[:skip(s, width)]
			case left:
				n.setAppended(i, append(appendRepeated(n.buf, pad, missing), s...))
			default:
				n.setAppended(i, appendRepeated(append(n.buf, s...), pad, missing))
			}
			return nil
		})
	}
}

func (c *compiler) repeat(args []*node) *node {
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		s, count := args[0].strs[i], clamp(args[1].ints[i])
		err := n.m.spend(int64(len(s)) * int64(count))
		if err == nil {
			n.setAppended(i, appendRepeated(slices.Grow(n.buf, len(s)*max(count, 0)), s, count))
		}
		return err
	})
}

func (c *compiler) replace(args []*node) *node {
	args = []*node{args[0], args[1], c.optional(args, 2, c.text(""))}
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		s, old, with, buf := args[0].strs[i], args[1].strs[i], args[2].strs[i], n.buf
		if n.strs[i] = s; old == "" || !strings.Contains(s, old) {
			return nil
		}
		if len(with) > len(old) {
			if err := n.m.spend(int64(strings.Count(s, old)) * int64(len(with)-len(old))); err != nil {
				return err
			}
		}
		for {
			before, after, found := strings.Cut(s, old)
			if buf = append(buf, before...); !found {
				n.setAppended(i, buf)
				return nil
			}
			buf, s = append(buf, with...), after
		}
	})
}

func (c *compiler) translate(args []*node) *node {
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		buf, from, to := n.buf, args[1].strs[i], args[2].strs[i]
		for _, r := range args[0].strs[i] {
			if at := strings.IndexRune(from, r); at < 0 {
				buf = utf8.AppendRune(buf, r)
			} else {
				partner := to[skip(to, characters(from[:at])):]
				buf = append(buf, partner[:skip(partner, 1)]...)
			}
		}
		n.setAppended(i, buf)
		return nil
	})
}

func (c *compiler) ascii(args []*node) *node {
	return c.eachRow(intType, args, func(n *node, i int32) error {
		r, size := utf8.DecodeRuneInString(args[0].strs[i])
		if n.ints[i] = int64(r); size == 0 {
			n.setNull(i)
		}
		return nil
	})
}

func (c *compiler) char(args []*node) *node {
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		r := rune(clamp(args[0].ints[i]))
		if !utf8.ValidRune(r) {
			return fmt.Errorf("%d is not the code of a character", args[0].ints[i])
		}
		n.setAppended(i, utf8.AppendRune(n.buf, r))
		return nil
	})
}

func appendSoundex(buf []byte, s string) []byte {
	const codes = "-123-12h-22455-12623-1h2-2" // for A to Z; a vowel separates equal codes, and H and W do not
	end, last := len(buf)+4, byte(0)
	for k := 0; k < len(s) && len(buf) < end; k++ {
		letter := s[k] &^ 0x20
		if letter < 'A' || letter > 'Z' {
			continue
		}
		switch code := codes[letter-'A']; {
		case last == 0:
			buf, last = append(buf, letter), code
		case code == '-':
			last = code
		case code != 'h' && code != last:
			buf, last = append(buf, code), code
		}
	}
	return appendRepeated(buf, "0", end-len(buf))
}

func (c *compiler) rawToHex(args []*node) *node {
	x := args[0]
	if x.typ.Kind != catalog.Bytes {
		x = c.cast(x, stringType)
	}
	return c.eachRow(stringType, []*node{x}, func(n *node, i int32) error {
		s := x.strs[i]
		raw := bytesOf(s)
		if x.typ.Kind != catalog.Bytes {
			raw = nil
			for _, unit := range utf16.Encode([]rune(s)) {
				raw = binary.BigEndian.AppendUint16(raw, unit)
			}
		}
		err := n.m.spend(int64(2*len(raw) - len(s)))
		if err == nil {
			n.setAppended(i, hex.AppendEncode(n.buf, raw))
		}
		return err
	})
}

func (c *compiler) hexToRaw(args []*node) *node {
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		raw, err := hex.DecodeString(args[0].strs[i])
		if err != nil || len(raw)%2 != 0 {
			return fmt.Errorf("%s is not groups of 4 hex digits", quoted(args[0].strs[i]))
		}
		var codes []uint16
		for pair := range slices.Chunk(raw, 2) {
			codes = append(codes, binary.BigEndian.Uint16(pair))
		}
		runes := utf16.Decode(codes)
		if n.strs[i] = string(runes); !slices.Equal(utf16.Encode(runes), codes) {
			return errors.New("the digits give half of a character")
		}
		return nil
	})
}
