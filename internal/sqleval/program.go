// Package sqleval type-checks SQL expressions against a table and evaluates
// them a column at a time. It is plain Go: the Sql transform compiles it to
// Wasm, and the host calls it directly. docs/sql.md gives the rules.
package sqleval

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// maxOperations caps the values, conversions and operators of one program. The
// integers and strings that an IN lists do not count.
const maxOperations = 50_000

// Rows are evaluated in chunks, and each node holds its values for one. A
// program with many nodes takes smaller chunks, which bounds its memory.
const (
	maxChunk = 1024
	maxSlots = 1 << 19
)

// Scope is what expressions may refer to.
type Scope struct {
	// Table may be nil, for expressions that name no column.
	Table *catalog.Table
	// Name is what the query calls the table. It qualifies a column, also where another
	// has the same name. If it is empty, the caller has checked the qualifiers, and any is accepted.
	Name  string
	Types catalog.Aliases
	// TimeZone is an IANA name or +hh:mm. The default is UTC.
	TimeZone string

	positions map[string]int
	viewNames []string
	view      *lateral // the last, if there are any
}

// Program is a compiled list of expressions and a condition. It holds its
// working memory, so it is for one goroutine.
type Program struct {
	// Types are those of the expressions. A bare NULL is a STRING.
	Types []catalog.Type
	// Reads are the positions of the columns that it needs, in order.
	Reads []int
	// Aliases are the type aliases that its casts name.
	Aliases []string
	// Clock and Random say whether results depend on them.
	Clock, Random bool
	// Reuse lets each Eval overwrite the result of the last, which saves allocation.
	Reuse bool

	m                 *machine
	conditions, items []*node
	every, kept       []int32
	last              Result
	explosion         *explosion
	revised           sqlsyntax.Node
}

// Result is what a Program makes of a batch.
type Result struct {
	// Rows are the input rows that met the condition and did not fail, in order.
	// With a LATERAL VIEW, a row is there once for each of its results.
	Rows []int32
	// Vectors has one for each expression, with a value for each of Rows.
	Vectors []*abi.Vector
	// Errors has the first error of each row that failed, in order.
	Errors []RowError
}

// RowError is the failure of one input row.
type RowError struct {
	Row int
	Err error
}

// Compile checks expressions and a condition, which may be nil. A fault in them
// is a *sqlsyntax.Error, to which sqlsyntax.Locate adds the caret.
func (s Scope) Compile(items []sqlsyntax.Expr, where sqlsyntax.Expr) (*Program, error) {
	s = s.Indexed()
	c, err := newCompiler(s)
	if err != nil {
		return nil, err
	}
	for _, e := range items {
		c.addItem(c.typed(c.expr(e), stringType))
	}
	for _, e := range sqlsyntax.Conjuncts(where) {
		c.program.conditions = append(c.program.conditions, c.condition(e))
	}
	p, err := c.finish()
	if err != nil {
		return nil, cmp.Or(s.unknownColumns(append(slices.Clip(items), where)), err)
	}
	if s.view != nil {
		err = p.readThrough(s.view)
	}
	return p, err
}

// Append evaluates an expression that names no column, and appends it to v as
// CAST would, except that it refuses to drop a fraction for an integer.
// A fault is a *sqlsyntax.Error, and leaves v as it was.
func (s Scope) Append(v *abi.Vector, e sqlsyntax.Expr) error {
	s.Table = nil
	c, err := newCompiler(s)
	if err != nil {
		return err
	}
	c.at, c.keepFractions = e, true
	c.addItem(c.cast(c.expr(e), v.Type))
	p, err := c.finish()
	if err != nil {
		return err
	}
	r := p.Eval(nil, 1)
	if len(r.Errors) > 0 {
		return sqlsyntax.Errorf(e, "%w", r.Errors[0].Err)
	}
	v.AppendRange(r.Vectors[0], 0, 1)
	return nil
}

// Eval runs the program over a batch. The columns are in table order; those
// that are not in Reads may be nil.
func (p *Program) Eval(columns []*abi.Vector, rows int) Result {
	if p.explosion != nil {
		return p.evalExploded(columns, rows)
	}
	return p.evalRows(columns, rows)
}

func (p *Program) evalRows(columns []*abi.Vector, rows int) Result {
	m, r := p.m, p.emptyResult(rows)
	if m.input = columns; p.Clock {
		m.now = time.Now().In(m.zone)
	}
	for m.base = 0; m.base < rows; m.base += len(p.every) {
		sel := p.every[:min(len(p.every), rows-m.base)]
		m.begin(len(sel))
		for _, condition := range p.conditions {
			condition.eval(sel)
			sel = m.survivors(p.kept, condition.whereTrue(p.kept, sel))
		}
		for _, item := range p.items {
			item.eval(sel)
		}
		for k, item := range p.items {
			item.checkRoom(r.Vectors[k], sel)
		}
		sel = m.survivors(p.kept, sel)
		for k, item := range p.items {
			item.appendAll(r.Vectors[k], sel)
		}
		for _, i := range sel {
			r.Rows = append(r.Rows, int32(m.base)+i)
		}
		r.Errors = append(r.Errors, m.errors...)
	}
	slices.SortFunc(r.Errors, func(a, b RowError) int { return cmp.Compare(a.Row, b.Row) })
	if m.input = nil; p.Reuse {
		p.last = r
	}
	return r
}

func (p *Program) emptyResult(rows int) Result {
	if r := p.last; p.Reuse && r.Rows != nil {
		for _, v := range r.Vectors {
			v.Truncate(0)
		}
		return Result{Rows: r.Rows[:0], Vectors: r.Vectors}
	}
	r := Result{Rows: make([]int32, 0, rows)}
	for _, t := range p.Types {
		r.Vectors = append(r.Vectors, abi.NewVector(t, rows))
	}
	return r
}

// checkRoom fails the rows whose text a vector's 32-bit offsets could not reach.
func (n *node) checkRoom(v *abi.Vector, sel []int32) {
	if n.strs == nil {
		return
	}
	room := math.MaxInt32 - len(v.Data)
	for _, i := range sel {
		if size := len(n.strs[i]); size <= room || n.null[i] {
			room -= min(size, room)
		} else {
			n.m.fail(i, errors.New("the batch's text would pass 2 GiB; use smaller batches"))
		}
	}
}
