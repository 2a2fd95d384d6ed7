package units

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// FuzzUnits holds Memory to exact arithmetic on a strict grammar, and Duration to the standard library.
func FuzzUnits(f *testing.F) {
	for _, s := range []string{"64MiB", "1.5 gb", "65536", "4GiB", "5GiB", "63k", "1e2m", "NaN", "-1m", "2s", "1m 30s", "0", ""} {
		f.Add(s)
	}
	size := regexp.MustCompile(`^\s*\+?((?:\d{1,10}\.?\d{0,6}|\.\d{1,6})(?:[eE][+-]?\d)?)\s*([a-zA-Z]*)$`)
	f.Fuzz(func(t *testing.T, s string) {
		got, err := Memory(s)
		if m := size.FindStringSubmatch(s); m != nil {
			exact, _ := new(big.Rat).SetString(m[1])
			want, _ := exact.Mul(exact, new(big.Rat).SetFloat64(sizes[strings.ToLower(m[2])])).Float64()
			if valid := want >= 64<<10 && want <= 4<<30; valid != (err == nil) || valid && (float64(got) > want+1 || float64(got) < want-1) {
				t.Fatalf("Memory(%q) = %d, %v; want %v", s, got, err, want)
			}
		}
		if again, _ := Memory(strconv.FormatInt(got, 10)); err == nil && again != got {
			t.Fatalf("Memory(%q) = %d, which reads back as %d", s, got, again)
		}
		d, err := Duration(s)
		if want, e := time.ParseDuration(s); e == nil && max(want, 0) != d || (d > 0) != (err == nil) {
			t.Fatalf("Duration(%q) = %v, %v; want %v", s, d, err, want)
		}
	})
}

func TestSize(t *testing.T) {
	for text, want := range map[string]int64{"1": 1, "64M": 64 << 20, "1.5 GiB": 3 << 29, "2TB": 2e12, "0": 0, "1,5GB": 0, "1e30": 0, "lots": 0} {
		if got, err := Size(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("Size(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}
