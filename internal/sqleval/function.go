package sqleval

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqleval/portable"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
	"github.com/millrace-project/millrace/internal/suggest"
)

// binder makes the node of a call whose arguments have been checked.
type binder func(c *compiler, args []*node) *node

type function struct {
	names string
	// params has a class for each argument; see class. Those after "|" are
	// optional, and a last "*" repeats the one before it.
	params string
	bind   binder
}

// functions is not a variable, so that an instance that calls none does not build it.
func functions() []function {
	type c = compiler
	return []function{
		{"COALESCE", "a*", (*c).coalesce},
		{"IFNULL", "aa", (*c).coalesce},
		{"NULLIF", "aa", (*c).nullIf},
		{"IF", "baa", func(c *c, args []*node) *node { return c.branch(args[:1], args[1:]) }},
		{"GREATEST", "a*", extreme(greater)},
		{"LEAST", "a*", extreme(less)},

		{"ARRAY", "|a*", (*c).array},
		{"MAP", "|a*", (*c).mapOf},
		{"ROW STRUCT", "a*", (*c).row},
		{"CARDINALITY", "l", (*c).cardinality},

		{"LENGTH CHAR_LENGTH", "s", (*c).length},
		{"OCTET_LENGTH", "x", octets(1)},
		{"BIT_LENGTH", "x", octets(8)},
		{"LEFT", "si", (*c).left},
		{"RIGHT", "si", (*c).right},
		{"SUBSTRING SUBSTR", "si|i", (*c).substring},
		{"LOCATE", "ss|i", locates(1)},
		{"POSITION", "ss", locates(1)},
		{"INSTR", "ss|i", locates(0)},
		{"STRPOS", "ss", (*c).strpos},
		{"SPLIT_PART", "ssi", (*c).splitPart},
		{"SPLIT", "ss", (*c).split},
		{"STARTS_WITH", "ss", tests(strings.HasPrefix)},
		{"ENDS_WITH", "ss", tests(strings.HasSuffix)},
		{"TRIM", "s|s", trims(strings.Trim)},
		{"LTRIM", "s|s", trims(strings.TrimLeft)},
		{"RTRIM", "s|s", trims(strings.TrimRight)},
		{"CONCAT", "a*", (*c).concat},
		{"CONCAT_WS", "sa*", (*c).concatWith},
		{"LOWER LCASE", "s", rewrites(appendLower)},
		{"UPPER UCASE", "s", rewrites(appendUpper)},
		{"INITCAP", "s", rewrites(appendCapitalized)},
		{"INSERT", "siis", (*c).insert},
		{"LPAD", "si|s", pads(true)},
		{"RPAD", "si|s", pads(false)},
		{"REPEAT", "si", (*c).repeat},
		{"SPACE", "i", func(c *c, args []*node) *node { return c.repeat([]*node{c.text(" "), args[0]}) }},
		{"REPLACE", "ss|s", (*c).replace},
		{"TRANSLATE", "sss", (*c).translate},
		{"ASCII", "s", (*c).ascii},
		{"CHAR CHR", "i", (*c).char},
		{"SOUNDEX", "s", rewrites(appendSoundex)},
		{"RAWTOHEX", "a", (*c).rawToHex},
		{"HEXTORAW", "s", (*c).hexToRaw},
		{"TO_CHAR", "a|s", (*c).toChar},
		{"REGEXP_LIKE", "ss|s", (*c).regexpLike},
		{"REGEXP_REPLACE", "sss|s", (*c).regexpReplace},
		{"REGEXP_SUBSTR", "ss|iisi", (*c).regexpSubstr},
		{"MD5", "x", rewrites(appendMD5)},
		{"SHA256", "x", rewrites(appendSHA256)},
		{"HMAC_SHA256", "xx", (*c).hmac},
		{"DES_ENCRYPT", "ss", ciphers(appendEncrypted)},
		{"DES_DECRYPT", "ss", ciphers(appendDecrypted)},
		{"UUID", "", (*c).uuid},

		{"ABS", "n", func(c *c, args []*node) *node { return c.signed(args[0], true) }},
		{"SIGN", "n", (*c).signum},
		{"CEIL CEILING", "n", wholes(upward)},
		{"FLOOR", "n", wholes(downward)},
		{"ROUND", "n|i", rounds(halfUp)},
		{"TRUNC TRUNCATE", "n|i", rounds(towardZero)},
		{"MOD", "nn", (*c).mod},
		{"LN", "n", logarithm(portable.Log)},
		{"LOG10", "n", logarithm(portable.Log10)},
		{"LOG", "nn", (*c).log},
		{"EXP", "n", maps(portable.Exp)},
		{"SQRT", "n", maps(math.Sqrt)},
		{"POWER POW", "nn", combines(portable.Pow)},
		{"RADIANS", "n", maps(func(x float64) float64 { return x * (math.Pi / 180) })},
		{"DEGREES", "n", maps(func(x float64) float64 { return x * (180 / math.Pi) })},
		{"SIN", "n", maps(portable.Sin)},
		{"COS", "n", maps(portable.Cos)},
		{"TAN", "n", maps(portable.Tan)},
		{"COT", "n", (*c).cot},
		{"SINH", "n", maps(portable.Sinh)},
		{"COSH", "n", maps(portable.Cosh)},
		{"TANH", "n", maps(portable.Tanh)},
		{"ASIN", "n", maps(portable.Asin)},
		{"ACOS", "n", maps(portable.Acos)},
		{"ATAN", "n", maps(portable.Atan)},
		{"ATAN2", "nn", combines(portable.Atan2)},
		{"PI", "", func(c *c, _ []*node) *node { return c.double(math.Pi) }},
		{"RAND RANDOM", "|i", (*c).rand},

		{"CURRENT_DATE", "", func(c *c, _ []*node) *node { return c.now(dateType) }},
		{"CURRENT_TIME", "", func(c *c, _ []*node) *node { return c.now(timeType) }},
		{"CURRENT_TIMESTAMP NOW", "", func(c *c, _ []*node) *node { return c.now(timestampType) }},
		{"DATEADD TIMESTAMPADD", "ti|s", (*c).dateAdd},
		{"DATEDIFF", "tt|s", (*c).dateDiff},
		{"DATE_TRUNC", "a|a", (*c).dateTrunc},
		{"YEAR", "d", extracts("YEAR")},
		{"QUARTER", "d", extracts("QUARTER")},
		{"MONTH", "d", extracts("MONTH")},
		{"WEEK", "d", extracts("WEEK")},
		{"DAY_OF_MONTH DAY", "d", extracts("DAY")},
		{"DAY_OF_WEEK", "d", extracts("DAYOFWEEK")},
		{"DAY_OF_YEAR", "d", extracts("DAYOFYEAR")},
		{"HOUR", "c", extracts("HOUR")},
		{"MINUTE", "c", extracts("MINUTE")},
		{"SECOND", "c", extracts("SECOND")},
		{"DAYNAME", "d", formats("EEEE")},
		{"MONTHNAME", "d", formats("MMMM")},
		{"FORMATDATETIME", "ts", (*c).formatDateTime},
		{"PARSEDATETIME TO_DATE", "ss", (*c).parseDateTime},
		{"IS_DATE", "ss", (*c).isDate},
		{"FROM_UNIXTIME", "is|s", (*c).fromUnixTime},
	}
}

// class returns what a letter of params accepts, in words too, and the type that it gives a bare NULL.
func class(letter byte, t catalog.Type) (ok bool, words string, null catalog.Type) {
	switch k := t.Kind; letter {
	case 'b':
		return k == catalog.Boolean, "a BOOLEAN", booleanType
	case 's':
		return k == catalog.String, "a STRING", stringType
	case 'x':
		return isText(t), "a STRING or BYTES", stringType
	case 'i':
		return k.IsInteger(), "an integer", intType
	case 'n':
		return k.IsNumeric(), "a number", intType
	case 't':
		return k.IsTemporal(), "a date or a time", timestampType
	case 'd':
		return hasDate(t), "a DATE or a TIMESTAMP", timestampType
	case 'c':
		return k.IsTemporal() && k != catalog.Date, "a TIME or a TIMESTAMP", timestampType
	case 'l':
		return k == catalog.Array || k == catalog.Map, "an ARRAY or a MAP", catalog.ArrayOf(stringType)
	}
	return true, "", catalog.Type{}
}

// expect returns x if it is of a class, and otherwise fails and returns a NULL that is.
func (c *compiler) expect(x *node, letter byte, user string) *node {
	if letter == 't' || letter == 'd' || letter == 'c' {
		x = c.moment(x)
	}
	ok, words, null := class(letter, x.typ)
	if !ok && x.typ.Kind != 0 {
		advice := ""
		if letter == 's' || letter == 'x' {
			advice = "; CAST it AS STRING"
		}
		x = c.fail(x.at, "%s needs %s, not %s%s", user, words, typeName(x.typ), advice)
	}
	return c.typed(x, null)
}

func (c *compiler) expectAll(args []*node, letter byte, user string) []*node {
	for k, x := range args {
		args[k] = c.expect(x, letter, user)
	}
	return args
}

func (c *compiler) constantText(x *node, what string) string {
	if !x.constant || x.typ.Kind != catalog.String || x.null[0] {
		c.fail(x.at, "%s must be text in single quotes", what)
		return ""
	}
	return x.strs[0]
}

// optional returns args[k], with a constant in its place where it is absent or NULL.
func (c *compiler) optional(args []*node, k int, fallback *node) *node {
	switch {
	case k >= len(args) || args[k].constant && args[k].null[0]:
		return fallback
	case args[k].constant:
		return args[k]
	}
	x := c.coalesce([]*node{args[k], fallback})
	x.at = args[k].at
	return x
}

func (c *compiler) call(e *sqlsyntax.Call) *node {
	name := strings.ToUpper(e.Name)
	if c.functions == nil {
		c.functions = functions()
	}
	k := slices.IndexFunc(c.functions, func(f function) bool {
		return strings.Contains(f.names, name) && slices.Contains(strings.Fields(f.names), name)
	})
	if k < 0 {
		return c.unknownFunction(e, name)
	}
	params, repeats := strings.CutSuffix(c.functions[k].params, "*")
	required, optional, _ := strings.Cut(params, "|")
	params = required + optional
	if e.Star || len(e.Args) < len(required) || len(e.Args) > len(params) && !repeats {
		return c.fail(e, "%s takes %s", name, arity(len(required), len(params), repeats))
	}
	args := c.exprs(e.Args...)
	for i, x := range args {
		args[i] = c.expect(x, params[min(i, len(params)-1)], name)
	}
	if c.err != nil {
		return c.null(catalog.Type{})
	}
	return c.functions[k].bind(c, args)
}

func arity(least, most int, repeats bool) string {
	switch {
	case repeats:
		return strconv.Itoa(least) + " or more arguments"
	case least < most:
		return strconv.Itoa(least) + " to " + strconv.Itoa(most) + " arguments"
	case most == 1:
		return "1 argument"
	}
	return strconv.Itoa(most) + " arguments"
}

func (c *compiler) unknownFunction(e *sqlsyntax.Call, name string) *node {
	switch name {
	case "COUNT", "SUM", "AVG", "MIN", "MAX", "ARRAY_AGG", "STRING_AGG":
		return c.fail(e, "%s is an aggregate, which is not supported here: an expression sees one row", name)
	case "EXPLODE", "EXPLODE_OUTER", "UNNEST":
		return c.fail(e, "%s is not a function; write LATERAL VIEW [OUTER] EXPLODE(array) AS name before WHERE", name)
	}
	var names []string
	for _, f := range c.functions {
		names = append(names, strings.Fields(f.names)...)
	}
	return c.fail(e, "unknown function %s%s", e.Name, suggest.Hint(name, names))
}
