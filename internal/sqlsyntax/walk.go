package sqlsyntax

import "slices"

// operands calls f with the address of each operand of e, in source order.
func operands(e Expr, f func(*Expr)) {
	each := func(slots ...*Expr) {
		for _, slot := range slots {
			if *slot != nil {
				f(slot)
			}
		}
	}
	list := func(items []Expr) {
		for i := range items {
			f(&items[i])
		}
	}
	switch e := e.(type) {
	case *Field:
		each(&e.X)
	case *Index:
		each(&e.X, &e.Key)
	case *Unary:
		each(&e.X)
	case *Binary:
		each(&e.L, &e.R)
	case *Chain:
		list(e.Terms)
	case *Is:
		each(&e.X)
	case *In:
		each(&e.X)
		list(e.List)
	case *Between:
		each(&e.X, &e.Low, &e.High)
	case *Like:
		each(&e.X, &e.Pattern, &e.Escape)
	case *Case:
		each(&e.Operand)
		for i := range e.Whens {
			each(&e.Whens[i].If, &e.Whens[i].Then)
		}
		each(&e.Else)
	case *Cast:
		each(&e.X)
	case *Call:
		list(e.Args)
	case *Extract:
		each(&e.X)
	case *Interval:
		each(&e.Count)
	}
}

// Walk calls visit with e, if it is not nil, and then, if that gave true, with its operands.
func Walk(e Expr, visit func(Expr) bool) {
	if e != nil && visit(e) {
		operands(e, func(x *Expr) { Walk(*x, visit) })
	}
}

// Rewrite returns a copy of e in which each node, operands first, is replaced
// by what f returns for it. f gets a copy, which it may change.
func Rewrite(e Expr, f func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	e = clone(e)
	operands(e, func(x *Expr) { *x = Rewrite(*x, f) })
	return f(e)
}

func clone(e Expr) Expr {
	switch e := e.(type) {
	case *Literal:
		return new(*e)
	case *Column:
		return &Column{e.exprBase, slices.Clone(e.Path)}
	case *Field:
		return new(*e)
	case *Index:
		return new(*e)
	case *Unary:
		return new(*e)
	case *Binary:
		return new(*e)
	case *Chain:
		return &Chain{e.exprBase, e.Op, slices.Clone(e.Terms)}
	case *Is:
		return new(*e)
	case *In:
		return &In{e.exprBase, e.X, e.Not, slices.Clone(e.List)}
	case *Between:
		return new(*e)
	case *Like:
		return new(*e)
	case *Case:
		return &Case{e.exprBase, e.Operand, slices.Clone(e.Whens), e.Else}
	case *Cast:
		return new(*e)
	case *Call:
		return &Call{e.exprBase, e.Name, slices.Clone(e.Args), e.Star, e.Bare}
	case *Extract:
		return new(*e)
	}
	return new(*e.(*Interval))
}

// Conjuncts returns the conditions that e joins with AND; for nil, none.
func Conjuncts(e Expr) []Expr {
	var terms []Expr
	Walk(e, func(x Expr) bool {
		if c, ok := x.(*Chain); ok && c.Op == "AND" {
			return true
		}
		terms = append(terms, x)
		return false
	})
	return terms
}

// And is the reverse of Conjuncts. It skips terms that are nil.
func And(terms ...Expr) Expr {
	terms = slices.DeleteFunc(slices.Clone(terms), func(e Expr) bool { return e == nil })
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return &Chain{exprBase{Span: terms[0].Place()}, "AND", terms}
}
