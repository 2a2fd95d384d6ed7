package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/suggest"
)

// Aliases maps the names of types, in upper case, to their expansions. It is
// the one resolver for type names. A nil Aliases knows the built-in types alone.
type Aliases map[string]Type

// builtinKind returns the kind that an upper-case word names, or zero.
func builtinKind(word string) Kind {
	switch word {
	case "BOOL":
		return Boolean
	case "BYTE":
		return TinyInt
	case "SHORT", "INT2":
		return SmallInt
	case "INTEGER", "INT4":
		return Int
	case "LONG", "INT8":
		return BigInt
	case "REAL", "FLOAT4":
		return Float
	case "FLOAT8":
		return Double
	case "NUMERIC", "DEC":
		return Decimal
	case "VARCHAR", "CHAR", "CHARACTER", "TEXT":
		return String
	case "BINARY", "VARBINARY", "BLOB", "BYTEA":
		return Bytes
	case "DATETIME":
		return Timestamp
	case "TIMESTAMPTZ", "TIMESTAMP_TZ":
		return TimestampLTZ
	case "ROW":
		return Struct
	}
	return KindNamed(word)
}

// CheckAliasName reports why name cannot name a type, if it cannot.
func CheckAliasName(name string) error {
	if name == "" || isDigit(name[0]) || wordEnd(name, 0) != len(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return r > 'z' }) {
		return fmt.Errorf("type name %q must be letters, digits and _, and not start with a digit", name)
	}
	if upper := strings.ToUpper(name); builtinKind(upper) != 0 || upper == "NULL" {
		return fmt.Errorf("%s is a built-in type; choose another name", upper)
	}
	return nil
}

// ParseType reads a type, such as "ARRAY<DECIMAL(10,2)>". A fault is a *SyntaxError.
func (a Aliases) ParseType(text string) (Type, error) {
	p := parser{scanner: newScanner(text), aliases: a}
	t, _ := p.checkedType()
	return t, p.finish("the end of the type")
}

type parser struct {
	scanner
	aliases Aliases
	fields  fieldCount
}

// checkedType reads a valid type, and the length that it gives a column.
func (p *parser) checkedType() (Type, int64) {
	start := p.skip()
	t, length := p.anyType(0)
	if p.err == nil {
		if err := p.fields.add(t); err != nil {
			p.failAt(start, "%v", err)
		}
	}
	return t, length
}

func (p *parser) anyType(depth int) (Type, int64) {
	if depth > MaxDepth {
		p.failAt(p.skip(), "%v", errTooDeep)
		return Type{}, 0
	}
	t, length := p.plainType(depth)
	for ; depth <= MaxDepth; depth++ {
		if p.accept('[') {
			p.expect(']')
		} else if !p.keywords("ARRAY") {
			break
		}
		t, length = ArrayOf(t), 0
	}
	return t, length
}

func (p *parser) plainType(depth int) (t Type, length int64) {
	start := p.skip()
	if p.accept('{') { // SeaTunnel's spelling of a struct
		return p.structFields(depth, '}'), 0
	}
	if c := p.peek(); c != '`' && c != '"' && wordEnd(p.src, start) == start {
		p.expected("a type")
	}
	name := strings.ToUpper(p.name())
	switch t.Kind = builtinKind(name); t.Kind {
	case 0:
		return p.alias(name, start), 0
	case Double:
		p.keywords("PRECISION")
	case Decimal:
		if !p.accept('(') {
			p.failAt(start, "DECIMAL needs a precision and a scale, such as DECIMAL(12,2)")
		}
		if t.Precision = p.number(); p.accept(',') {
			t.Scale = p.number()
		}
		p.expect(')')
	case String, Bytes:
		if p.keywords("VARYING"); p.accept('(') {
			if !p.keywords("STRING") && !p.keywords("MAX") {
				length = int64(p.number())
			}
			p.expect(')')
		}
	case Time, Timestamp, TimestampLTZ:
		p.timeSuffix(&t)
	case Array:
		end := p.open()
		element, _ := p.anyType(depth + 1)
		p.expect(end)
		t = ArrayOf(element)
	case Map:
		end := p.open()
		key, _ := p.anyType(depth + 1)
		p.expect(',')
		value, _ := p.anyType(depth + 1)
		p.expect(end)
		t = MapOf(key, value)
	case Struct:
		t = p.structFields(depth, p.open())
	}
	return t, length
}

func (p *parser) alias(name string, start int) Type {
	t, ok := p.aliases[name]
	if !ok {
		known := slices.Concat(kindNames[1:], slices.Sorted(maps.Keys(p.aliases)))
		p.failAt(start, "unknown type %s%s", QuoteName(name), suggest.Hint(name, known))
	}
	t.Alias = name
	return t
}

func (p *parser) timeSuffix(t *Type) {
	if p.accept('(') {
		t.Precision, t.HasPrecision = p.number(), true
		p.expect(')')
	}
	if p.keywords("WITHOUT", "TIME", "ZONE") || t.Kind != Timestamp {
		return
	}
	if p.keywords("WITH", "TIME", "ZONE") || p.keywords("WITH", "LOCAL", "TIME", "ZONE") {
		t.Kind = TimestampLTZ
	}
}

// open reads an opening bracket and returns the one that closes it.
func (p *parser) open() byte {
	if p.accept('(') {
		return ')'
	}
	p.expect('<')
	return '>'
}

func (p *parser) structFields(depth int, end byte) Type {
	t := Type{Kind: Struct}
	if p.accept(end) {
		return t
	}
	for {
		f := Field{Name: p.name()}
		_ = p.accept(':') || p.accept('=')
		if end == '}' && p.peek() == '"' {
			f.Type = p.quotedType(depth + 1)
		} else {
			f.Type, _ = p.anyType(depth + 1)
		}
		if t.Fields = append(t.Fields, f); !p.accept(',') {
			break
		}
	}
	p.expect(end)
	return t
}

// quotedType reads a field's type from inside quotes, as in {"a": "array<int>"}.
func (p *parser) quotedType(depth int) Type {
	p.expect('"')
	t, _ := p.anyType(depth)
	p.expect('"')
	return t
}
