package portable

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestJavasResults(t *testing.T) {
	for name, c := range map[string][2]float64{
		"tan":      {Tan(3.1415926 / 4), 0.9999999732051038},
		"exp":      {Exp(2), 7.38905609893065},
		"log":      {Log(13.2), 2.580216829592325},
		"log10":    {Log10(1324.252), 3.1219706375172507},
		"log10(n)": {Log10(1e15), 15},
		"pow":      {Pow(10, -5), 1e-5},
		"pow(-)":   {Pow(-2, 63), -0x1p63},
		"sin(π)":   {Sin(math.Pi), 1.2246467991473532e-16},
		"sin(big)": {Sin(1e22), -0.8522008497671888},
		"acos":     {Acos(-1), math.Pi},
		"overflow": {Pow(1.5, 1e300), math.Inf(1)},
	} {
		if c[0] != c[1] {
			t.Errorf("%s: got %v, want %v", name, c[0], c[1])
		}
	}
}

// The digest pins the bits, so that a CPU or a compiler that changes one is caught.
func TestNearPackageMathAndTheSameEverywhere(t *testing.T) {
	r, digest := rand.New(rand.NewPCG(1, 2)), uint64(0)
	for k, pair := range [][2]func(float64) float64{
		{Exp, math.Exp}, {Log, math.Log}, {Log10, math.Log10}, {Sin, math.Sin}, {Cos, math.Cos}, {Tan, math.Tan},
		{Sinh, math.Sinh}, {Cosh, math.Cosh}, {Tanh, math.Tanh}, {Asin, math.Asin}, {Acos, math.Acos}, {Atan, math.Atan},
		{func(x float64) float64 { return Pow(1.7, x) }, func(x float64) float64 { return math.Pow(1.7, x) }},
		{func(x float64) float64 { return Atan2(-3, x) }, func(x float64) float64 { return math.Atan2(-3, x) }},
	} {
		for range 2000 {
			x := math.Ldexp(float64(r.Int64N(1<<53)-1<<52), r.IntN(12)-57)
			got, want := pair[0](x), pair[1](x)
			if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-12*math.Abs(want) {
				t.Fatalf("function %d of %v: got %v, want about %v", k, x, got, want)
			}
			if !math.IsNaN(got) {
				digest = digest*31 + math.Float64bits(got)
			}
		}
	}
	if digest != 0xfc7959f5b058f6df {
		t.Errorf("the digest is %#x", digest)
	}
}
