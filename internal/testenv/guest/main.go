// Guest is a module for tests. It works on a table with k BIGINT and a BIGINT,
// and its option op says how.
package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	op    = guest.StringOption("op", "What to do").Required()
	n     = guest.IntOption("n", "A divisor, or the value of a that misbehaves").Default(2)
	token = guest.StringOption("token", "A secret that the op leak prints").Secret()
)

func init() {
	guest.Register(guest.Transform{Name: "probe", Options: []guest.Declared{op, n, token}, Schema: schema})
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	k, a, n := t.Int("k"), t.Int("a"), n.Get(t)
	keyed := len(t.Input().PrimaryKey.Columns) > 0
	switch op.Get(t) {
	case "filter":
		t.DropsRows()
		return when(a, n, func() error { return guest.Drop }), nil
	case "fail":
		return when(a, n, func() error { return errors.New("a is divisible") }), nil
	case "trap":
		return when(a, n, func() error { panic("a is divisible") }), nil
	case "coarsen":
		out := t.AddInt("a")
		return func(r *guest.Row) error { out.Set(r, a.Get(r)/n); return nil }, nil
	case "unkey":
		out := t.AddInt("k")
		return func(r *guest.Row) error { out.Set(r, k.Get(r)%n); return nil }, nil
	case "rekey":
		out := t.AddInt("k")
		if keyed {
			t.SetKey("k")
		}
		return func(r *guest.Row) error { out.Set(r, k.Get(r)*n+a.Get(r)%n); return nil }, nil
	case "explode", "explode-keyless", "collide":
		return explode(t, k, a, n, keyed), nil
	}
	return misbehave(t, a, n)
}

func when(a *guest.IntIn, n int64, verdict func() error) guest.RowFunc {
	return func(r *guest.Row) error {
		if a.Get(r)%n == 0 {
			return verdict()
		}
		return nil
	}
}

func explode(t *guest.Table, k, a *guest.IntIn, n int64, keyed bool) guest.RowFunc {
	outK, outA, step := t.AddInt("k"), t.AddInt("a"), int64(1)
	if t.MultipliesRows(); keyed && op.Get(t) != "explode-keyless" {
		t.SetKey("k")
	}
	if op.Get(t) == "collide" {
		step = 0
	}
	return func(r *guest.Row) error {
		for i := range a.Get(r) % n {
			outK.Set(r, k.Get(r)*n+i*step)
			outA.Set(r, a.Get(r)/(i*i*i+1))
			r.Emit()
		}
		return nil
	}
}

var hoard [][]byte

func recurse(depth int) int { return recurse(depth+1) + recurse(depth+2) } //nolint:staticcheck // on purpose

func misbehave(t *guest.Table, a *guest.IntIn, n int64) (guest.RowFunc, error) {
	switch op.Get(t) {
	case "loop":
		return when(a, n, func() error {
			for { //nolint:staticcheck // on purpose
			}
		}), nil
	case "recurse":
		return when(a, n, func() error { return fmt.Errorf("%d", recurse(0)) }), nil
	case "hoard":
		return when(a, n, func() error {
			for {
				hoard = append(hoard, make([]byte, 1<<20))
			}
		}), nil
	case "bad-table":
		t.Rename("a", "k")
		return nil, nil
	case "leak":
		return when(a, n, func() error {
			fmt.Println("token:", token.Get(t))
			return errors.New("token " + token.Get(t))
		}), nil
	case "address":
		out := t.Add("address", "ADDRESS")
		return func(r *guest.Row) error { out.Set(r, abi.Map{}.With("number", a.Get(r))); return nil }, nil
	case "clock":
		t.Needs(abi.Clock)
		out := t.AddInt("now")
		return func(r *guest.Row) error { out.Set(r, time.Now().UnixNano()); return nil }, nil
	}
	return nil, fmt.Errorf("unknown op %q", op.Get(t))
}

func main() {}
