package guest

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
)

func TestShortCopiesJoinParts(t *testing.T) {
	// Every part lies well inside text, so reading past its end is safe here too.
	text := strings.Repeat("abcdefghijklmnopqrstuvwxyz", 5)
	readable = math.MaxInt
	t.Cleanup(func() { readable = 0 })

	c, rng := &StringOut{Out{vec: *abi.NewVector(catalog.TypeOf(catalog.String), 0)}}, rand.New(rand.NewPCG(1, 1))
	want := make([]string, 2000)
	for row := range want {
		parts := make([]string, rng.IntN(5))
		for i := range parts {
			parts[i] = text[rng.IntN(26):][:rng.IntN(short+3)]
		}
		if want[row] = strings.Join(parts, ""); len(parts) == 1 {
			c.Set(&Row{out: row}, parts[0])
		} else {
			c.Concat(&Row{out: row}, parts...)
		}
	}
	for row := range want {
		if got := c.vec.Str(row); got != want[row] {
			t.Fatalf("row %d is %q, want %q", row, got, want[row])
		}
	}
}
