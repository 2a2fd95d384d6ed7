package runtime

import (
	"math"
	"testing"
)

func TestJoinedOutputFitsItsOffsets(t *testing.T) {
	if small, large := maxJoinedBytes(1<<20, 2<<20), maxJoinedBytes(1<<30, 1); small != 16<<20 || large != math.MaxInt32 {
		t.Errorf("got %d and %d", small, large)
	}
}
