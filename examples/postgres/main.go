// Mask hides most of each customer's email and phone number.
package main

import (
	"strings"
	"unicode/utf8"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

func init() {
	guest.Register(guest.Transform{
		Name:    "mask",
		Version: "1.0.0",
		Help:    "Hides most of each customer's email and phone number.",
		Schema:  schema,
	})
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	email, phone := t.String("email"), t.String("phone")
	maskedEmail, maskedPhone := t.AddString("email"), t.AddString("phone")

	return func(r *guest.Row) error {
		if !email.IsNull(r) {
			name, domain, _ := strings.Cut(email.Get(r), "@")
			_, initial := utf8.DecodeRuneInString(name)
			maskedEmail.Concat(r, name[:initial], "***@", domain)
		}
		if !phone.IsNull(r) {
			digits := []rune(phone.Get(r))
			hidden := max(len(digits)-4, 0)
			maskedPhone.Concat(r, strings.Repeat("*", hidden), string(digits[hidden:]))
		}
		return nil
	}, nil
}

func main() {}
