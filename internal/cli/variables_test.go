package cli

import (
	"fmt"
	"testing"
)

func TestJobVariables(t *testing.T) {
	for _, c := range [][3]string{
		{"a.conf", "a=1,b=2, c.d=x=y", "map[a:1 b:2 c.d:x=y]"},
		{"a.conf", "a=x,y,b=", "map[a:x,y b:]"},
		{"a.conf", `a=[x,y=1],b="p,q=2",c={d=1,e=2}`, "map[a:[x,y=1] b:p,q=2 c:{d=1,e=2}]"},
		{"a.conf", `a="x" or "y"`, `map[a:"x" or "y"]`},
		{"a.yaml", `a="1",b=2`, `map[a:"1",b=2]`},
	} {
		if got, err := jobVariables(c[0], []string{c[1]}); err != nil || fmt.Sprint(got) != c[2] {
			t.Errorf("%s -i %s: got %v, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}
