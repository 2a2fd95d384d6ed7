// Mask hides each customer's email and most of their phone number.
package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var secret = guest.StringOption("secret", "Keeps others from checking a guess at an email").Required().Secret()

func init() {
	guest.Register(guest.Transform{
		Name:    "mask",
		Version: "2.0.0",
		Help:    "Hides each customer's email and most of their phone number.",
		Options: []guest.Declared{secret},
		Schema:  schema,
	})
}

func schema(t *guest.Table) (guest.RowFunc, error) {
	if t.Input().ID.Name != "customers" {
		return nil, nil // the other tables pass untouched
	}
	email, phone := t.String("email"), t.String("phone")
	maskedEmail, maskedPhone := t.AddString("email"), t.AddString("phone")
	mac := hmac.New(sha256.New, []byte(secret.Get(t)))

	return func(r *guest.Row) error {
		if !email.IsNull(r) {
			// A hash keeps different emails different, as the replica's UNIQUE constraint needs.
			mac.Reset()
			mac.Write([]byte(email.Get(r)))
			maskedEmail.Concat(r, hex.EncodeToString(mac.Sum(nil)[:12]), "@example.com")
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
