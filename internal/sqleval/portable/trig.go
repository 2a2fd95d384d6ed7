package portable

import (
	"math"
	"math/big"
	"sync"
)

var halfPi = wide{math.Pi / 2, 6.123233995736766e-17}

// halfPiRest is what halfPi lacks.
const halfPiRest = -1.4973849048591698e-33

// bigBits is enough for the remainder of the largest float.
const bigBits = 1300

// bigHalfPi is π/2 times two to the power of bigBits, by Machin's formula.
var bigHalfPi = sync.OnceValue(func() *big.Int {
	arccot := func(factor, x int64) *big.Int {
		total, power := new(big.Int), new(big.Int).Lsh(big.NewInt(factor), bigBits)
		power.Quo(power, big.NewInt(x))
		for n := int64(1); power.Sign() != 0; n += 2 {
			total.Add(total, new(big.Int).Quo(power, big.NewInt(n)))
			power.Quo(power, big.NewInt(-x*x))
		}
		return total
	}
	return new(big.Int).Sub(arccot(8, 5), arccot(2, 239))
})

// reduce returns x less the nearest multiple of π/2, and the last two bits of that multiple.
func reduce(x float64) (wide, int) {
	if math.Abs(x) < 1<<30 {
		k := math.Round(x / halfPi.hi)
		return of(x).add(product(-k, halfPi.hi)).add(product(-k, halfPi.lo)).add(product(-k, halfPiRest)), int(k) & 3
	}
	scaled, _ := new(big.Float).SetMantExp(big.NewFloat(x), bigBits).Int(nil)
	half := new(big.Int).Rsh(bigHalfPi(), 1)
	k, rest := new(big.Int).DivMod(scaled.Add(scaled, half), bigHalfPi(), new(big.Int))
	r := new(big.Float).SetInt(rest.Sub(rest, half))
	hi, _ := r.SetMantExp(r, -bigBits).Float64()
	lo, _ := r.Sub(r, big.NewFloat(hi)).Float64()
	return wide{hi, lo}, int(k.Bit(1)<<1 | k.Bit(0))
}

// sine returns the sine of r plus a number of quarter turns.
func sine(r wide, quarters int) wide {
	s := series(r.mul(r).neg(), factorials[1-quarters&1:], 2, 5)
	if quarters&1 == 0 {
		s = s.mul(r)
	}
	if quarters&2 != 0 {
		return s.neg()
	}
	return s
}

// Sin returns the sine.
func Sin(x float64) float64 {
	switch {
	case !finite(x):
		return math.NaN()
	case math.Abs(x) < tiny:
		return x
	}
	return sine(reduce(x)).hi
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	if !finite(x) {
		return math.NaN()
	}
	r, quarters := reduce(x)
	return sine(r, quarters+1).hi
}

// Tan returns the tangent.
func Tan(x float64) float64 {
	if !finite(x) || math.Abs(x) < tiny {
		return Sin(x)
	}
	r, quarters := reduce(x)
	return sine(r, quarters).div(sine(r, quarters+1)).hi
}

// angle returns that of the point (x, y), where y is not negative and the larger is near 1.
func angle(y, x wide) wide {
	switch {
	case x.hi < 0:
		return halfPi.add(halfPi).add(angle(y, x.neg()).neg())
	case y.hi > x.hi:
		return halfPi.add(angle(x, y).neg())
	}
	t := y.div(x)
	for range 2 { // each halves the angle
		t = t.div(t.mul(t).add(of(1)).sqrt().add(of(1)))
	}
	return series(t.mul(t).neg(), odds[:], 1, 7).mul(t).scale(2)
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	switch {
	case x == 0 || y == 0 || !finite(x) || !finite(y):
		return math.Atan2(y, x) // a multiple of π/4, or NaN
	case x > 0 && math.Abs(y/x) < 0x1p-60:
		return y / x
	}
	_, k := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(of(math.Abs(y)).scale(-k), of(x).scale(-k)).hi, y)
}

// Atan returns the arctangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// side returns the root of 1 - x².
func side(x float64) wide { return sum(1, -x).mul(sum(1, x)).sqrt() }

// Asin returns the arcsine.
func Asin(x float64) float64 {
	switch abs := math.Abs(x); {
	case abs < tiny:
		return x
	case abs <= 1:
		return math.Copysign(angle(of(abs), side(x)).hi, x)
	}
	return math.NaN()
}

// Acos returns the arccosine.
func Acos(x float64) float64 {
	if math.Abs(x) <= 1 {
		return angle(side(x), of(x)).hi
	}
	return math.NaN()
}
