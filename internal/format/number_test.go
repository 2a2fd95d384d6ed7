package format

import "testing"

func TestAppendUnscaled(t *testing.T) {
	for _, c := range []struct {
		unscaled string
		scale    int
		want     string
	}{{"\x04\xd2", 2, "12.34"}, {"\xfb", 3, "-0.005"}, {"\xfb", 0, "-5"}, {"\xfb", -2, "-500"}, {"\x00", -2, "0"}, {"", 1, "0.0"}} {
		if got := string(AppendUnscaled([]byte("x"), []byte(c.unscaled), c.scale)); got != "x"+c.want {
			t.Errorf("%x at scale %d: got %s, want x%s", c.unscaled, c.scale, got, c.want)
		}
	}
}
