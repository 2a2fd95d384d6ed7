// Package sqlsyntax is the one SQL parser, for the Sql transform, the store and
// the router. It knows neither tables nor functions, and it keeps types as text
// for catalog.Aliases to resolve. It is compiled into a guest.
package sqlsyntax

import "strings"

// Limits on a statement. Lists, and chains of AND, OR or ||, are flat: only
// MaxBytes and MaxNodes bound them.
const (
	// MaxBytes caps the text of one statement.
	MaxBytes = 4 << 20
	// MaxNodes caps the values, names and operators of one statement.
	MaxNodes = 500_000
	// MaxDepth is how deep brackets, calls and prefix operators may nest.
	MaxDepth = 128
	// MaxHeight caps the height of an expression's tree, and so a chain such as a + b + c.
	MaxHeight = 1000
)

// Span is the bytes of the source that a node came from.
type Span struct{ Pos, End int }

// Place returns s, which makes a Node of whatever embeds it.
func (s Span) Place() Span { return s }

// Node is anything with a place in the source.
type Node interface{ Place() Span }

// Name is an identifier, without its quotes. It is absent if Text is empty.
type Name struct {
	Span
	Text string
}

// Path is a dotted name.
type Path []Name

// Place returns the span from the first part to the last.
func (p Path) Place() Span {
	if len(p) == 0 {
		return Span{}
	}
	return Span{p[0].Pos, p[len(p)-1].End}
}

// Last returns the text of the last part.
func (p Path) Last() string { return p[len(p)-1].Text }

// String joins the parts with dots, unquoted.
func (p Path) String() string {
	parts := make([]string, len(p))
	for i, n := range p {
		parts[i] = n.Text
	}
	return strings.Join(parts, ".")
}

// Expr is a pointer to one of the types below. Brackets leave no node.
type Expr interface {
	Node
	base() *exprBase
}

type exprBase struct {
	Span
	height    int32
	bracketed bool
}

func (b *exprBase) base() *exprBase { return b }

// LiteralKind says how a Literal was written.
type LiteralKind uint8

// The kinds of literal.
const (
	Null LiteralKind = iota
	Boolean
	Integer
	Float // with a point or an exponent
	String
	Bytes
	Decimal
	Date
	Time
	Timestamp
	TimestampLTZ
)

// prefixes are the words that go before the quoted text of a literal.
var prefixes = [...]string{Bytes: "X", Decimal: "DECIMAL", Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP", TimestampLTZ: "TIMESTAMP_LTZ"}

// The expressions.
type (
	// Literal is a constant. Text is "true" or "false", a number with its minus
	// sign, or what stood between the quotes: for Bytes, hex digits.
	Literal struct {
		exprBase
		Kind LiteralKind
		Text string
	}
	// Column is a column, perhaps after a table's name and before fields.
	Column struct {
		exprBase
		Path Path
	}
	// Field is X.Name, where X is not a plain path.
	Field struct {
		exprBase
		X    Expr
		Name Name
	}
	// Index is X[Key].
	Index struct {
		exprBase
		X, Key Expr
	}
	// Unary has the Op "-", "+" or "NOT".
	Unary struct {
		exprBase
		Op string
		X  Expr
	}
	// Binary has one of the Ops + - * / % = <> != < <= > >=, "AT TIME ZONE",
	// "IS DISTINCT FROM" and "IS NOT DISTINCT FROM".
	Binary struct {
		exprBase
		Op   string
		OpAt Span
		L, R Expr
	}
	// Chain is two or more Terms joined by the Op "AND", "OR" or "||".
	Chain struct {
		exprBase
		Op    string
		Terms []Expr
	}
	// Is is X IS [NOT] What, which is "NULL", "TRUE" or "FALSE".
	Is struct {
		exprBase
		X    Expr
		Not  bool
		What string
	}
	// In is X [NOT] IN (List).
	In struct {
		exprBase
		X    Expr
		Not  bool
		List []Expr
	}
	// Between is X [NOT] BETWEEN Low AND High.
	Between struct {
		exprBase
		X, Low, High Expr
		Not          bool
	}
	// Like is X [NOT] LIKE Pattern [ESCAPE Escape]; with IgnoreCase, ILIKE.
	Like struct {
		exprBase
		X, Pattern, Escape Expr
		Not, IgnoreCase    bool
	}
	// Case is CASE [Operand] WHEN ... [ELSE Else] END.
	Case struct {
		exprBase
		Operand Expr
		Whens   []When
		Else    Expr
	}
	// Cast is CAST(X AS Type), X::Type or, with Try, TRY_CAST(X AS Type).
	Cast struct {
		exprBase
		X    Expr
		Type Definition
		Try  bool
	}
	// Call is a function's call, with its name as written. Star marks count(*),
	// and Bare a call with no brackets. The standard's forms of TRIM, POSITION
	// and SUBSTRING, and ARRAY[...], become plain calls.
	Call struct {
		exprBase
		Name       string
		Args       []Expr
		Star, Bare bool
	}
	// Extract is EXTRACT(Unit FROM X).
	Extract struct {
		exprBase
		Unit Name
		X    Expr
	}
	// Interval is INTERVAL Count Unit. A quoted count becomes an Integer, and
	// Unit is singular and in upper case, YEAR to NANOSECOND.
	Interval struct {
		exprBase
		Count Expr
		Unit  string
	}
)

// When is one branch of a Case.
type When struct{ If, Then Expr }

// NewColumn returns a reference to a column that stands where at does.
func NewColumn(at Node, parts ...string) *Column {
	c := &Column{exprBase: exprBase{Span: at.Place()}}
	for _, part := range parts {
		c.Path = append(c.Path, Name{c.Span, part})
	}
	return c
}
