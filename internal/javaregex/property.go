package javaregex

import (
	_ "embed"
	"strconv"
	"strings"
	"unicode"
)

// Go has no tables of Unicode's blocks, or of the four-letter codes of scripts.
// A line of blocks is a name, then its first and last character in hexadecimal.
// A line of scripts is a code and a name. Both follow Unicode 13, as Java 17 does.
var (
	//go:embed blocks.txt
	blocks string
	//go:embed scripts.txt
	scripts string
)

// lookup returns the rest of the line that starts with name.
func lookup(table, name string) []string {
	for line := range strings.Lines(table) {
		if rest, ok := strings.CutPrefix(line, name+" "); ok {
			return strings.Fields(rest)
		}
	}
	return nil
}

// namedSet returns the set of \p{name}, or nil if there is none.
func namedSet(name string, flags Flags) set {
	anyCase := flags&IgnoreCase != 0
	if key, value, ok := strings.Cut(name, "="); ok {
		switch strings.ToLower(key) {
		case "sc", "script":
			return script(value)
		case "blk", "block":
			return block(value)
		case "gc", "general_category":
			return category(value, anyCase)
		}
		return nil
	}
	if rest, ok := strings.CutPrefix(name, "In"); ok {
		return block(rest)
	}
	if rest, ok := strings.CutPrefix(name, "Is"); ok {
		if s := unicodeProperty(strings.ToUpper(rest), anyCase); s != nil {
			return s
		} else if s := category(rest, anyCase); s != nil {
			return s
		}
		return script(rest)
	}
	if flags&unicodeClasses != 0 {
		if s := unicodePOSIX(strings.ToUpper(name), anyCase); s != nil {
			return s
		}
	}
	return category(name, anyCase)
}

func script(name string) set {
	if long := lookup(scripts, strings.ToUpper(name)); long != nil {
		name = long[0]
	}
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return tables(table)
		}
	}
	return nil
}

func block(name string) set {
	name = strings.NewReplacer(" ", "", "_", "", "-", "").Replace(strings.ToUpper(name))
	ends := lookup(blocks, name)
	if ends == nil {
		return nil
	}
	lo, _ := strconv.ParseInt(ends[0], 16, 32)
	hi, _ := strconv.ParseInt(ends[1], 16, 32)
	return set{{rune(lo), rune(hi)}}
}

// asciiClasses has the POSIX classes, as names and the ends of their spans.
var asciiClasses = [...][2]string{
	{"ASCII", "\x00\x7f"}, {"Alnum", "09AZaz"}, {"Alpha", "AZaz"}, {"Blank", "\t\t  "}, {"Cntrl", "\x00\x1f\x7f\x7f"},
	{"Digit", "09"}, {"Graph", "!~"}, {"Lower", "az"}, {"Print", " ~"}, {"Punct", "!/:@[`{~"}, {"Space", "\t\r  "},
	{"Upper", "AZ"}, {"XDigit", "09AFaf"}, {"L1", "\x00\u00ff"}, {"all", "\x00\U0010ffff"},
}

// category returns a general category, a POSIX class, or one of java.lang.Character's.
func category(name string, anyCase bool) set {
	switch {
	case anyCase && (name == "Lu" || name == "Ll" || name == "Lt"):
		name = "LC"
	case anyCase && (name == "Lower" || name == "Upper"):
		name = "Alpha"
	case name == "LD":
		return tables(unicode.L, unicode.Nd)
	}
	if table := unicode.Categories[name]; table != nil {
		return tables(table)
	}
	for _, c := range asciiClasses {
		if c[0] == name {
			return ranges(c[1])
		}
	}
	if method, ok := strings.CutPrefix(name, "java"); ok {
		return javaClass(method, anyCase)
	}
	return nil
}

func javaClass(name string, anyCase bool) set {
	ignorable := func() set { return union(ranges("\x00\x08\x0e\x1b\x7f\u009f"), tables(unicode.Cf)) }
	switch name {
	case "LowerCase", "UpperCase", "TitleCase", "Alphabetic", "Ideographic", "Digit", "Letter":
		return unicodeProperty(strings.ToUpper(name), anyCase)
	case "Defined":
		return tables(unicode.Cn).not()
	case "LetterOrDigit":
		return tables(unicode.L, unicode.Nd)
	case "SpaceChar":
		return tables(unicode.Z)
	case "Whitespace":
		return union(tables(unicode.Z), ranges("\t\r\x1c\x1f")).without(ranges("\u00a0\u00a0\u2007\u2007\u202f\u202f"))
	case "ISOControl":
		return tables(unicode.Cc)
	case "IdentifierIgnorable":
		return ignorable()
	case "JavaIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Sc, unicode.Pc)
	case "JavaIdentifierPart":
		return union(ignorable(), tables(unicode.L, unicode.Nl, unicode.Sc, unicode.Pc, unicode.Nd, unicode.Mc, unicode.Mn))
	case "UnicodeIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Other_ID_Start)
	case "UnicodeIdentifierPart":
		return union(ignorable(), tables(unicode.L, unicode.Nl, unicode.Pc, unicode.Nd, unicode.Mc, unicode.Mn,
			unicode.Other_ID_Start, unicode.Other_ID_Continue))
	}
	return nil
}

// unicodeProperty returns the binary property of \p{IsName}, by its name in upper case.
func unicodeProperty(name string, anyCase bool) set {
	if anyCase && (name == "LOWERCASE" || name == "UPPERCASE" || name == "TITLECASE") {
		return tables(unicode.LC, unicode.Other_Lowercase, unicode.Other_Uppercase)
	}
	switch name {
	case "ALPHABETIC":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic, unicode.Other_Lowercase, unicode.Other_Uppercase)
	case "ASSIGNED":
		return tables(unicode.Cn).not()
	case "CONTROL":
		return tables(unicode.Cc)
	case "HEXDIGIT", "HEX_DIGIT":
		return tables(unicode.Nd, unicode.Hex_Digit)
	case "IDEOGRAPHIC":
		return tables(unicode.Ideographic)
	case "JOINCONTROL", "JOIN_CONTROL":
		return tables(unicode.Join_Control)
	case "LETTER":
		return tables(unicode.L)
	case "LOWERCASE":
		return tables(unicode.Ll, unicode.Other_Lowercase)
	case "UPPERCASE":
		return tables(unicode.Lu, unicode.Other_Uppercase)
	case "TITLECASE":
		return tables(unicode.Lt)
	case "NONCHARACTERCODEPOINT", "NONCHARACTER_CODE_POINT":
		return tables(unicode.Noncharacter_Code_Point)
	case "PUNCTUATION":
		return tables(unicode.P)
	case "WHITESPACE", "WHITE_SPACE":
		return tables(unicode.White_Space)
	case "WORD":
		return union(unicodeProperty("ALPHABETIC", false), tables(unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control))
	}
	return unicodePOSIX(name, anyCase)
}

// unicodePOSIX returns a POSIX class as (?U) widens it, by its name in upper case.
func unicodePOSIX(name string, anyCase bool) set {
	switch name {
	case "ALPHA":
		return unicodeProperty("ALPHABETIC", false)
	case "LOWER", "UPPER":
		return unicodeProperty(name+"CASE", anyCase)
	case "SPACE":
		return tables(unicode.White_Space)
	case "PUNCT":
		return tables(unicode.P)
	case "XDIGIT":
		return tables(unicode.Nd, unicode.Hex_Digit)
	case "ALNUM":
		return union(unicodeProperty("ALPHABETIC", false), tables(unicode.Nd))
	case "CNTRL":
		return tables(unicode.Cc)
	case "DIGIT":
		return tables(unicode.Nd)
	case "BLANK":
		return union(tables(unicode.Zs), ranges("\t\t"))
	case "GRAPH":
		return tables(unicode.Z, unicode.Cc, unicode.Cs, unicode.Cn).not()
	case "PRINT":
		return tables(unicode.Zl, unicode.Zp, unicode.Cc, unicode.Cs, unicode.Cn).not()
	}
	return nil
}
