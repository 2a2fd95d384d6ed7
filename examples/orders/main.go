// Orders drops cancelled orders, masks the email, splits the name and adds the total.
package main

import (
	"errors"
	"strings"
	"unicode/utf8"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var orders = guest.Transform{
	Name:    "orders",
	Version: "1.0.0",
	Help:    "Drops cancelled orders, masks the email, splits the name and adds the total.",
	Schema:  schema,
}

func init() { guest.Register(orders) }

func schema(t *guest.Table) (guest.RowFunc, error) {
	status, email, name := t.String("status"), t.String("email"), t.String("name")
	qty, price := t.Int("qty"), t.Int("price_cents")
	masked, first, last := t.AddString("email"), t.AddString("first"), t.AddString("last")
	total := t.AddInt("total_cents")
	t.DropsRows()

	return func(r *guest.Row) error {
		if status.Get(r) == "cancelled" {
			return guest.Drop
		}
		if !email.IsNull(r) {
			address, domain := email.Get(r), ""
			if at := strings.IndexByte(address, '@'); at >= 0 {
				domain = address[at:]
			}
			_, initial := utf8.DecodeRuneInString(address)
			masked.Concat(r, address[:initial], "***", domain)
		}
		if !name.IsNull(r) {
			given, family, _ := strings.Cut(name.Get(r), " ")
			first.Set(r, given)
			last.Set(r, family)
		}
		if !qty.IsNull(r) && !price.IsNull(r) {
			q, p := qty.Get(r), price.Get(r)
			if overflows(q, p) {
				return errors.New("qty * price_cents overflows BIGINT")
			}
			total.Set(r, q*p)
		}
		return nil
	}, nil
}

func overflows(a, b int64) bool {
	return (a|b)>>31 != 0 && a != 0 && (a*b/a != b || a == -1 && b == -b && b != 0)
}

func main() {}
