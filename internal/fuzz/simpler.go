package fuzz

import (
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/millrace-project/millrace/catalog"
)

// maxPlaces is at how many places a text or a list is changed in one pass, so that a long one does not take for ever.
const maxPlaces = 32

// simplest returns the least value of a type.
func simplest(t catalog.Type, nullable bool) any {
	switch k := t.Kind; {
	case nullable:
		return nil
	case k == catalog.Boolean:
		return false
	case k == catalog.Float || k == catalog.Double:
		return 0.0
	case k == catalog.Decimal:
		return catalog.NewDec(0, t.Scale)
	case k == catalog.String || k == catalog.Bytes:
		return ""
	case k == catalog.Struct:
		return make([]any, len(t.Fields))
	case k.IsNested():
		return []any{}
	}
	return int64(0)
}

// simpler offers values that are simpler than one, the boldest first, and reports whether one was accepted.
func simpler(t catalog.Type, value any, nullable bool, accept func(any) bool) bool {
	if value == nil {
		return false
	}
	if nullable && accept(nil) {
		return true
	}
	if least := simplest(t, false); fingerprint(t, value) == fingerprint(t, least) {
		return false
	} else if accept(least) {
		return true
	}
	switch x := value.(type) {
	case int64:
		return nearerZero(big.NewInt(x), func(n *big.Int) bool { return accept(n.Int64()) })
	case catalog.Dec:
		return nearerZero(x.Unscaled(), func(n *big.Int) bool {
			d, err := catalog.DecFromBig(n, x.Scale)
			return err == nil && accept(d)
		})
	case float64:
		return simplerFloat(t, x, accept)
	case string:
		return simplerText(t, x, accept)
	case []any:
		return simplerNested(t, x, accept)
	}
	return false
}

func nearerZero(n *big.Int, accept func(*big.Int) bool) bool {
	one := big.NewInt(1)
	if n.CmpAbs(one) > 0 && (accept(one) || n.Sign() < 0 && accept(big.NewInt(-1))) {
		return true
	}
	if n.Sign() < 0 && n.BitLen() < 8 && accept(new(big.Int).Neg(n)) {
		return true
	}
	two := big.NewInt(2)
	for step := new(big.Int).Quo(n, two); step.Sign() != 0; step.Quo(step, two) {
		if accept(new(big.Int).Sub(n, step)) {
			return true
		}
	}
	return false
}

func simplerFloat(t catalog.Type, x float64, accept func(any) bool) bool {
	plain := []float64{1, -1, 0.5, -0.5}
	if i := slices.Index(plain, x); i >= 0 {
		return slices.ContainsFunc(plain[:i], func(f float64) bool { return accept(f) })
	}
	if slices.ContainsFunc(plain, func(f float64) bool { return accept(f) }) {
		return true
	}
	if !(math.Abs(x) <= math.MaxFloat64) {
		return false
	}
	if whole := math.Trunc(x); whole != x {
		return whole != 0 && accept(whole)
	}
	n, _ := big.NewFloat(x).Int(nil)
	if n.BitLen() > 64 && accept(math.Copysign(math.Ldexp(1, n.BitLen()/2), x)) {
		return true
	}
	tried := 0
	return nearerZero(n, func(n *big.Int) bool {
		f, _ := n.Float64()
		tried++
		return narrowed(t, f) != x && tried < 64 && accept(narrowed(t, f))
	})
}

// plainRunes are the simplest of each length in UTF-8.
var plainRunes = []string{"a", "é", "€", "😀"}

func simplerText(t catalog.Type, s string, accept func(any) bool) bool {
	letters := strings.Split(s, "")
	if t.Kind == catalog.Bytes {
		letters = make([]string, len(s))
		for i := range letters {
			letters[i] = s[i : i+1]
		}
	}
	offer := func(parts ...[]string) bool { return accept(strings.Join(slices.Concat(parts...), "")) }
	if s != "a" && accept("a") || shorter(len(letters), func(from, to int) bool { return offer(letters[:from], letters[to:]) }) {
		return true
	}
	if plain := strings.Repeat("a", len(letters)); len(letters) > 1 && s != plain && accept(plain) {
		return true
	}
	changed := 0
	for i, letter := range letters {
		for _, plain := range plainRunes[:min(len(letter), utf8.UTFMax)] {
			if plain == letter {
				break
			}
			if changed++; changed > 2*maxPlaces {
				return false
			}
			if offer(letters[:i], []string{plain}, letters[i+1:]) {
				return true
			}
		}
	}
	return false
}

// shorter offers ranges to cut from n items, from half of them down to one.
func shorter(n int, accept func(from, to int) bool) bool {
	for size := n / 2; size > 0; size /= 2 {
		places := maxPlaces
		if n > 4*maxPlaces {
			places = 2
		}
		for from := 0; from < n; from += max(size, n/places) {
			if accept(from, min(from+size, n)) {
				return true
			}
		}
		if n > places && accept(n-size, n) {
			return true
		}
	}
	return false
}

func simplerNested(t catalog.Type, items []any, accept func(any) bool) bool {
	width := len(t.Fields)
	if t.Kind != catalog.Struct && shorter(len(items)/width, func(from, to int) bool {
		return accept(slices.Concat(items[:from*width], items[to*width:]))
	}) {
		return true
	}
	for i, item := range items {
		if simpler(t.Fields[i%width].Type, item, t.Kind != catalog.Map || i%width == 1, func(candidate any) bool {
			return accept(slices.Concat(items[:i], []any{candidate}, items[i+1:]))
		}) {
			return true
		}
	}
	return false
}
