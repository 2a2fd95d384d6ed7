// Buggy is a guest with a planted bug, which its option bug picks. It reads id, name and n.
package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	bug   = guest.StringOption("bug", "What goes wrong").Required()
	fixed = guest.BoolOption("fixed", "Whether it has been mended")
	token = guest.StringOption("token", "Not used").Secret()

	reserved = []string{"administrator", "nobody"}
)

func init() {
	guest.Register(guest.Transform{Name: "buggy", Options: []guest.Declared{bug, fixed, token}, Schema: schema})
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	name, n, out := t.String("name"), t.Int("n"), t.AddString("out")
	bug, mode := bug.Get(t), t.Mode()
	if fixed.Get(t) {
		bug = ""
	}
	switch bug {
	case "key":
		t.SetKey("out")
	case "bad-source":
		t.EachBatch(func(b *guest.Batch) {
			for i := range b.Len {
				if b.Sources = append(b.Sources, int32(i)); n.Vector().IsNull(i) {
					b.Sources[i] = 1 << 20
				}
				out.Vector().AppendNull()
			}
		})
		return nil, nil
	case "unset":
		t.Output.Columns[len(t.Output.Columns)-1].NotNull = true
	case "random":
		t.Needs(abi.Random)
	}
	previous, calls, batches := "", 0, 0
	if bug == "batches" {
		t.EachBatch(func(b *guest.Batch) {
			for range b.Len {
				out.Vector().AppendString(strings.Repeat("+", min(batches, 3)))
			}
			batches++
		})
		return nil, nil
	}
	return func(r *guest.Row) error {
		s := name.Get(r)
		switch calls++; bug {
		case "nameless":
			check(name.IsNull(r))
		case "empty":
			check(!name.IsNull(r) && s == "")
		case "non-ascii":
			check(len([]rune(s)) != len(s))
		case "long":
			check(len(s) > 40)
		case "number":
			check(n.Get(r) > 1000)
		case "short-word":
			check(s == "vip")
		case "word":
			check(s == "chargeback")
		case "listed-word":
			check(slices.Index(reserved, s) == 0)
		case "magic":
			check(n.Get(r) == 86_421_357)
		case "loop":
			for strings.Contains(s, "@") { //nolint:staticcheck // on purpose
			}
		case "half-letter":
			s = s[:min(len(s), 1)]
		case "unset":
			if name.IsNull(r) {
				return nil
			}
		case "counter":
			s += strings.Repeat("+", min(calls-1, 3))
		case "previous":
			if name.IsNull(r) {
				s = previous
			}
			previous = s
		case "mode":
			if mode != abi.Append && s != "" {
				s += "+"
			}
		case "random":
			s = strings.Repeat("+", rand.IntN(9))
		case "errors":
			return errors.New("no row will do")
		}
		out.Set(r, s)
		return nil
	}, nil
}

func check(broken bool) {
	if broken {
		panic("planted")
	}
}

func main() {}
