package sqleval

import (
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/internal/sqleval/datepattern"
	"github.com/millrace-project/millrace/internal/sqlsyntax"
)

// Revised returns the part of a transform's query for which the first release may have given other results, or nil.
// A job with updates computes a row again to retract it, so it cannot go on across such a change.
func (s Scope) Revised(q *sqlsyntax.Select) (sqlsyntax.Node, error) {
	s, items, err := s.Select(q)
	if err != nil {
		return nil, err
	}
	for _, item := range q.Items {
		if item.Table != nil && !s.isTable(item.Table) { // it gave all the columns
			return item, nil
		}
	}
	key := s.CastKey(items)
	var exprs []sqlsyntax.Expr
	for _, item := range items {
		if _, isCast := item.Expr.(*sqlsyntax.Cast); isCast && slices.Contains(key, item.Name()) { // it lost the key
			return item, nil
		}
		exprs = append(exprs, item.Expr)
	}
	p, err := s.Compile(exprs, q.Where)
	if err != nil {
		return nil, err
	}
	return p.revised, nil
}

// revised records that the first release may have given other results for the current expression.
func (c *compiler) revised() {
	if c.program.revised == nil {
		c.program.revised = c.at
	}
}

// noteRespelled calls revised unless a date pattern is known to mean what it does in Java.
func (c *compiler) noteRespelled(pattern *node) {
	if !pattern.constant {
		c.revised()
	} else if p, err := datepattern.Compile(pattern.strs[0]); err == nil && p.Respelled {
		c.revised()
	}
}

// noteRescaled calls revised unless t has the greatest scale of the DECIMALs
// among args, which was once the rule. More whole digits change no value.
func (c *compiler) noteRescaled(t catalog.Type, args ...*node) {
	if !slices.ContainsFunc(args, isDecimal) {
		return
	}
	scale := 0
	for _, x := range args {
		scale = max(scale, x.typ.Scale)
	}
	if t.Kind != catalog.Decimal || t.Scale != scale {
		c.revised()
	}
}
