package portable

import "math"

var (
	ln2  = wide{math.Ln2, 2.3190468138462996e-17}
	ln10 = wide{math.Ln10, -2.1707562233822494e-16}
)

// Below tiny, sin x and its like round to x.
const tiny = 0x1p-28

// exp returns e to the power of x, as a number near 1 and a power of two.
func exp(x wide) (wide, int) {
	k := math.Round(x.hi / math.Ln2)
	return series(x.add(ln2.mul(of(-k))), factorials[:20], 1, 8), int(k)
}

func roundedExp(x wide) float64 {
	switch {
	case x.hi > 710:
		return math.Inf(1)
	case x.hi < -746:
		return 0
	}
	m, k := exp(x)
	return math.Ldexp(m.hi, k)
}

// Exp returns e to the power of x.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return roundedExp(of(x))
}

// log takes a finite number above zero.
func log(x float64) wide {
	m, k := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, k = m+m, k-1
	}
	s := of(m - 1).div(sum(m, 1))
	half := series(s.mul(s), odds[:], 1, 7).mul(s)
	return half.add(half).add(ln2.mul(of(float64(k))))
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	return log(x).hi
}

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	return log(x).div(ln10).hi
}

// Pow returns x to the power of y. As in Java, 1 to a power that is not finite is NaN.
func Pow(x, y float64) float64 {
	switch {
	case math.Abs(x) == 1 && !finite(y), x < 0 && finite(x) && finite(y) && y != math.Trunc(y):
		return math.NaN()
	case x == 0 || y == 0 || !finite(x) || !finite(y):
		return math.Pow(x, y) // 0, 1, an infinity or NaN
	case y == 2:
		return x * x
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(-x, y)
	}
	const huge = 0x1p70 // overflows with any logarithm but 0, and is safe to multiply
	return roundedExp(log(math.Abs(x)).mul(of(min(max(y, -huge), huge))))
}

// hyperbolic returns sinh and cosh of x, which is 0 to 40.
func hyperbolic(x float64) (sinh, cosh wide) {
	m, k := exp(of(x))
	up, down := m.scale(k-1), of(1).div(m).scale(-k-1)
	if x < 0.5 { // the difference would cancel
		return series(product(x, x), factorials[1:], 2, 5).mul(of(x)), up.add(down)
	}
	return up.add(down.neg()), up.add(down)
}

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	switch abs := math.Abs(x); {
	case abs < tiny || !finite(x):
		return x
	case abs > 40:
		return math.Copysign(Cosh(x), x)
	default:
		sinh, _ := hyperbolic(abs)
		return math.Copysign(sinh.hi, x)
	}
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	switch x = math.Abs(x); {
	case !finite(x):
		return x
	case x > 40:
		return roundedExp(of(min(x, 1000)).add(ln2.neg()))
	}
	_, cosh := hyperbolic(x)
	return cosh.hi
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	if math.Abs(x) < tiny || math.IsNaN(x) {
		return x
	}
	sinh, cosh := hyperbolic(min(math.Abs(x), 40))
	return math.Copysign(sinh.div(cosh).hi, x)
}
