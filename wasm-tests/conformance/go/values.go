package main

import (
	"fmt"
	"time"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	read    = guest.StringOption("read", "").Required()
	outType = guest.StringOption("type", "").Required()
)

type reader[T any] interface {
	IsNull(*guest.Row) bool
	Get(*guest.Row) T
}

type writer[T any] interface{ Set(*guest.Row, T) }

// untyped writes the types that have no handle of their own.
type untyped[T any] struct{ out *guest.ValueOut }

func (u untyped[T]) Set(r *guest.Row, value T) { u.out.Set(r, value) }

func pass[T any](in reader[T], out writer[T]) (guest.RowFunc, error) {
	return func(r *guest.Row) error {
		if !in.IsNull(r) {
			out.Set(r, in.Get(r))
		}
		return nil
	}, nil
}

func convert(t *guest.Table) (guest.RowFunc, error) {
	to, err := t.Types().ParseType(outType.Get(t))
	if err != nil {
		return nil, err
	}
	switch accessor := read.Get(t); {
	case accessor == "bool":
		return pass(t.Bool("v"), t.AddBool("out"))
	case accessor == "int" && to.Kind == catalog.BigInt:
		return pass(t.Int("v"), t.AddInt("out"))
	case accessor == "int":
		return pass(t.Int("v"), untyped[int64]{t.Add("out", outType.Get(t))})
	case accessor == "float" && to.Kind == catalog.Double:
		return pass(t.Float("v"), t.AddFloat("out"))
	case accessor == "float":
		return pass(t.Float("v"), untyped[float64]{t.Add("out", outType.Get(t))})
	case accessor == "decimal":
		return pass(t.Decimal("v"), t.AddDecimal("out", to.Precision, to.Scale))
	case accessor == "string":
		return pass(t.String("v"), t.AddString("out"))
	case accessor == "bytes":
		return pass(t.Bytes("v"), t.AddBytes("out"))
	case accessor == "time" && !to.HasPrecision:
		return pass(t.Time("v"), t.AddTime("out", to.Kind))
	case accessor == "time":
		return pass(t.Time("v"), untyped[time.Time]{t.Add("out", outType.Get(t))})
	}
	return nil, fmt.Errorf("there is no accessor %q", read.Get(t))
}

func echo(t *guest.Table) (guest.RowFunc, error) {
	columns := map[*guest.ValueIn]*guest.ValueOut{}
	for _, c := range t.Input().Columns {
		columns[t.Value(c.Name)] = t.AddColumn(catalog.Column{Name: c.Name, Type: c.Type})
	}
	return func(r *guest.Row) error {
		for in, out := range columns {
			out.Set(r, in.Get(r))
		}
		return nil
	}, nil
}

func neighbours(t *guest.Table) (guest.RowFunc, error) {
	home, nextDoor, byStreet := t.Value("home"), t.Add("next_door", "ARRAY<ADDRESS>"), t.Add("by_street", "MAP<STRING,INT>")
	return func(r *guest.Row) error {
		address, ok := home.Get(r).(abi.Map)
		if !ok {
			return nil
		}
		along := func(step int64) any {
			if number, ok := address.Get("number").(int64); ok {
				return address.With("number", number+step)
			}
			return address
		}
		nextDoor.Set(r, []any{along(-2), along(2)})
		byStreet.Set(r, []abi.Pair{{Key: address.Get("street"), Value: address.Get("number")}})
		return nil
	}, nil
}
