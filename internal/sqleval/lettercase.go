package sqleval

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// expansions has each letter whose upper case is several letters, after a space
// and before those letters. They are the unconditional mappings of Unicode's
// SpecialCasing.txt, which the standard library leaves out.
const expansions = " \u00dfSS \u0149\u02bcN \u01f0J\u030c \u0390\u0399\u0308\u0301 \u03b0\u03a5\u0308\u0301 \u0587\u0535\u0552" +
	" \u1e96H\u0331 \u1e97T\u0308 \u1e98W\u030a \u1e99Y\u030a \u1e9aA\u02be \u1f50\u03a5\u0313 \u1f52\u03a5\u0313\u0300" +
	" \u1f54\u03a5\u0313\u0301 \u1f56\u03a5\u0313\u0342 \u1f80\u1f08\u0399 \u1f81\u1f09\u0399 \u1f82\u1f0a\u0399" +
	" \u1f83\u1f0b\u0399 \u1f84\u1f0c\u0399 \u1f85\u1f0d\u0399 \u1f86\u1f0e\u0399 \u1f87\u1f0f\u0399 \u1f88\u1f08\u0399" +
	" \u1f89\u1f09\u0399 \u1f8a\u1f0a\u0399 \u1f8b\u1f0b\u0399 \u1f8c\u1f0c\u0399 \u1f8d\u1f0d\u0399 \u1f8e\u1f0e\u0399" +
	" \u1f8f\u1f0f\u0399 \u1f90\u1f28\u0399 \u1f91\u1f29\u0399 \u1f92\u1f2a\u0399 \u1f93\u1f2b\u0399 \u1f94\u1f2c\u0399" +
	" \u1f95\u1f2d\u0399 \u1f96\u1f2e\u0399 \u1f97\u1f2f\u0399 \u1f98\u1f28\u0399 \u1f99\u1f29\u0399 \u1f9a\u1f2a\u0399" +
	" \u1f9b\u1f2b\u0399 \u1f9c\u1f2c\u0399 \u1f9d\u1f2d\u0399 \u1f9e\u1f2e\u0399 \u1f9f\u1f2f\u0399 \u1fa0\u1f68\u0399" +
	" \u1fa1\u1f69\u0399 \u1fa2\u1f6a\u0399 \u1fa3\u1f6b\u0399 \u1fa4\u1f6c\u0399 \u1fa5\u1f6d\u0399 \u1fa6\u1f6e\u0399" +
	" \u1fa7\u1f6f\u0399 \u1fa8\u1f68\u0399 \u1fa9\u1f69\u0399 \u1faa\u1f6a\u0399 \u1fab\u1f6b\u0399 \u1fac\u1f6c\u0399" +
	" \u1fad\u1f6d\u0399 \u1fae\u1f6e\u0399 \u1faf\u1f6f\u0399 \u1fb2\u1fba\u0399 \u1fb3\u0391\u0399 \u1fb4\u0386\u0399" +
	" \u1fb6\u0391\u0342 \u1fb7\u0391\u0342\u0399 \u1fbc\u0391\u0399 \u1fc2\u1fca\u0399 \u1fc3\u0397\u0399" +
	" \u1fc4\u0389\u0399 \u1fc6\u0397\u0342 \u1fc7\u0397\u0342\u0399 \u1fcc\u0397\u0399 \u1fd2\u0399\u0308\u0300" +
	" \u1fd3\u0399\u0308\u0301 \u1fd6\u0399\u0342 \u1fd7\u0399\u0308\u0342 \u1fe2\u03a5\u0308\u0300 \u1fe3\u03a5\u0308\u0301" +
	" \u1fe4\u03a1\u0313 \u1fe6\u03a5\u0342 \u1fe7\u03a5\u0308\u0342 \u1ff2\u1ffa\u0399 \u1ff3\u03a9\u0399" +
	" \u1ff4\u038f\u0399 \u1ff6\u03a9\u0342 \u1ff7\u03a9\u0342\u0399 \u1ffc\u03a9\u0399 \ufb00FF \ufb01FI \ufb02FL" +
	" \ufb03FFI \ufb04FFL \ufb05ST \ufb06ST \ufb13\u0544\u0546 \ufb14\u0544\u0535 \ufb15\u0544\u053b \ufb16\u054e\u0546" +
	" \ufb17\u0544\u053d "

// appendASCII appends s with the letters from first to first+25 in their other case, if it is all ASCII.
func appendASCII(buf []byte, s string, first byte) ([]byte, bool) {
	longer := extend(buf, len(s))
	out, seen := longer[len(buf):], byte(0)
	for k := range out {
		b := s[k]
		seen |= b
		out[k] = b ^ byte(bit(b-first < 26))<<5
	}
	return longer, seen < utf8.RuneSelf
}

func appendUpper(buf []byte, s string) []byte {
	if out, ok := appendASCII(buf, s, 'a'); ok {
		return out
	}
	for _, r := range s {
		upper := unicode.ToUpper(r)
		if r >= utf8.RuneSelf && (upper == r && unicode.IsLower(r) || unicode.IsTitle(upper)) {
			if _, rest, ok := strings.Cut(expansions, " "+string(r)); ok {
				buf = append(buf, rest[:strings.IndexByte(rest, ' ')]...)
				continue
			}
		}
		buf = utf8.AppendRune(buf, upper)
	}
	return buf
}

func appendLower(buf []byte, s string) []byte {
	if out, ok := appendASCII(buf, s, 'A'); ok {
		return out
	}
	for at, r := range s {
		switch {
		case r == 'İ':
			buf = append(buf, "i\u0307"...)
		case r == 'Σ' && endsWord(s[:at], s[at+len("Σ"):]):
			buf = append(buf, "ς"...)
		default:
			buf = utf8.AppendRune(buf, unicode.ToLower(r))
		}
	}
	return buf
}

// appendCapitalized gives each word a capital and then small letters. A word is a run of letters, digits and accents.
func appendCapitalized(buf []byte, s string) []byte {
	inWord := false
	for at, r := range s {
		switch {
		case !inWord:
			buf = utf8.AppendRune(buf, unicode.ToTitle(r))
		case r == 'Σ' && endsWord(s[:at], s[at+len("Σ"):]):
			buf = append(buf, "ς"...)
		default:
			buf = utf8.AppendRune(buf, unicode.ToLower(r))
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
	}
	return buf
}

// endsWord reports whether a letter between these two texts is the last of several.
func endsWord(before, after string) bool {
	ignored := func(r rune) bool { return r == '\'' || r == '.' || unicode.Is(unicode.Mn, r) }
	cased := func(r rune, _ int) bool { return unicode.IsUpper(r) || unicode.IsLower(r) || unicode.IsTitle(r) }
	return cased(utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, ignored))) &&
		!cased(utf8.DecodeRuneInString(strings.TrimLeftFunc(after, ignored)))
}
