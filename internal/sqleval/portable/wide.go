// Package portable has elementary functions that give the same bits on every
// CPU and in Wasm, which those of package math do not. They work with about 80
// bits and round once, so a result is all but always the nearest float.
package portable

import "math"

// wide is the sum of two floats, the second too small to show in the first.
// Every product below is wrapped in float64(), which forbids a fused multiply-add.
type wide struct{ hi, lo float64 }

func of(x float64) wide { return wide{x, 0} }

// sum returns a + b exactly.
func sum(a, b float64) wide {
	s := a + b
	part := s - a
	return wide{s, (a - (s - part)) + (b - part)}
}

// settle is sum where a is the larger.
func settle(a, b float64) wide {
	s := a + b
	return wide{s, b - (s - a)}
}

// halves splits x into two floats of 26 bits.
func halves(x float64) (hi, lo float64) {
	t := float64(x * (1<<27 + 1))
	hi = t - (t - x)
	return hi, x - hi
}

// product returns a × b exactly.
func product(a, b float64) wide {
	p := float64(a * b)
	ah, al := halves(a)
	bh, bl := halves(b)
	return wide{p, float64(ah*bh) - p + float64(ah*bl) + float64(al*bh) + float64(al*bl)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

func (a wide) add(b wide) wide {
	s, t := sum(a.hi, b.hi), sum(a.lo, b.lo)
	s = settle(s.hi, s.lo+t.hi)
	return settle(s.hi, s.lo+t.lo)
}

func (a wide) mul(b wide) wide {
	p := product(a.hi, b.hi)
	return settle(p.hi, p.lo+(float64(a.hi*b.lo)+float64(a.lo*b.hi)))
}

func (a wide) div(b wide) wide {
	q := a.hi / b.hi
	return settle(q, a.add(b.mul(of(-q))).hi/b.hi)
}

func (a wide) sqrt() wide {
	if a.hi == 0 {
		return a
	}
	root := math.Sqrt(a.hi)
	return settle(root, a.add(product(root, -root)).hi/(root+root))
}

// scale multiplies by two to the power of n.
func (a wide) scale(n int) wide { return wide{math.Ldexp(a.hi, n), math.Ldexp(a.lo, n)} }

// The coefficients of the series: 1/n! and 1/(2n+1).
var factorials, odds = func() (f [24]wide, o [18]wide) {
	f[0] = of(1)
	for n := 1; n < len(f); n++ {
		f[n] = f[n-1].div(of(float64(n)))
	}
	for n := range o {
		o[n] = of(1).div(of(float64(2*n + 1)))
	}
	return f, o
}()

// series sums every step-th coefficient times the powers of x. Only the first
// exact terms are large enough to need more than a float.
func series(x wide, coefficients []wide, step, exact int) wide {
	n, tail := (len(coefficients)-1)/step, 0.0
	for ; n >= exact; n-- {
		tail = float64(tail*x.hi) + coefficients[n*step].hi
	}
	total := of(tail)
	for ; n >= 0; n-- {
		total = total.mul(x).add(coefficients[n*step])
	}
	return total
}
