// The conformance guest of ../README.md, on the Go SDK.
package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	column  = guest.StringOption("column", "").Default("n")
	clock   = guest.BoolOption("clock", "")
	errTold = errors.New("told to fail")
)

func init() {
	guest.Register(
		guest.Transform{Name: "double", Options: []guest.Declared{column}, Schema: double},
		guest.Transform{Name: "options", Version: "1.2.3", Help: "Shows its options.", Schema: options,
			Options: []guest.Declared{text, count, ratio, flag, mode, names, pairs, tree, token}},
		guest.Transform{Name: "convert", Options: []guest.Declared{read, outType}, Schema: convert},
		guest.Transform{Name: "echo", Schema: echo},
		guest.Transform{Name: "neighbours", Types: []string{"ADDRESS"}, Schema: neighbours},
		guest.Transform{Name: "reshape", Options: []guest.Declared{copies, renames, remove, selected, key, dropTable}, Schema: reshape},
		guest.Transform{Name: "obey", Schema: obey},
		guest.Transform{Name: "words", Schema: words},
		guest.Transform{Name: "audit", Schema: audit},
		guest.Transform{Name: "kinds", Schema: kinds},
		guest.Transform{Name: "context", Needs: []string{abi.Random}, Options: []guest.Declared{clock}, Schema: context},
	)
}

func main() {}

func double(t *guest.Table) (guest.RowFunc, error) {
	n, doubled := t.Int(column.Get(t)), t.AddInt("doubled")
	t.DropsRows()
	return func(r *guest.Row) error {
		switch {
		case n.Get(r) < 0:
			return guest.Drop
		case n.Get(r) > math.MaxInt64/2:
			return errors.New("too big to double")
		case !n.IsNull(r):
			doubled.Set(r, 2*n.Get(r))
		}
		return nil
	}, nil
}

func obey(t *guest.Table) (guest.RowFunc, error) {
	s, before, after := t.String("s"), t.AddString("before"), t.AddInt("after")
	t.DropsRows()
	return func(r *guest.Row) error {
		if s.IsNull(r) {
			return nil
		}
		before.Set(r, s.Get(r))
		switch s.Get(r) {
		case "drop":
			return guest.Drop
		case "fail":
			return errTold
		case "trap":
			panic("told to trap")
		case "log":
			fmt.Println("told to log")
		case "twice":
			before.Set(r, "second")
		case "unset":
			before.SetNull(r)
		}
		after.Set(r, int64(len(s.Get(r))))
		return nil
	}, nil
}

func words(t *guest.Table) (guest.RowFunc, error) {
	s, word, place := t.String("s"), t.AddString("word"), t.AddInt("place")
	t.MultipliesRows()
	return func(r *guest.Row) error {
		for i, piece := range strings.Split(s.Get(r), " ") {
			switch piece {
			case "":
				continue
			case "fail":
				return errTold
			case "drop":
				return guest.Drop
			}
			if word.Set(r, piece); i%2 == 0 {
				place.Set(r, int64(i))
			}
			r.Emit()
		}
		return nil
	}, nil
}

func audit(t *guest.Table) (guest.RowFunc, error) {
	s := t.Value("s")
	seen := t.SideTable(&catalog.Table{ID: catalog.ID{Name: "seen"}, Columns: []catalog.Column{
		{Name: "s", Type: catalog.TypeOf(catalog.String)}, {Name: "copy", Type: catalog.TypeOf(catalog.BigInt)}}})
	t.DropsRows()
	return func(r *guest.Row) error {
		err := errors.Join(seen.Emit(r, s.Get(r), 1), seen.Emit(r, s.Get(r), 2))
		switch s.Get(r) {
		case "drop":
			return guest.Drop
		case "fail":
			return errTold
		}
		return err
	}, nil
}

func kinds(t *guest.Table) (guest.RowFunc, error) {
	eventTime, was, at := t.EventTime(), t.AddString("was"), t.AddInt("at")
	t.WorksOnKinds(abi.Raw)
	return func(r *guest.Row) error {
		if was.Set(r, r.Kind().String()); !eventTime.IsNull(r) {
			at.Set(r, eventTime.Get(r))
		}
		if r.Kind() == abi.Insert {
			r.SetKind(abi.Delete)
		} else if r.Kind() == abi.Delete {
			r.SetKind(abi.Insert)
		}
		return nil
	}, nil
}

func context(t *guest.Table) (guest.RowFunc, error) {
	changelog, zone := t.AddString("changelog"), t.AddString("zone")
	if clock.Get(t) {
		t.Needs(abi.Clock)
	}
	return func(r *guest.Row) error {
		changelog.Set(r, string(t.Mode()))
		zone.Set(r, t.TimeZone())
		return nil
	}, nil
}
