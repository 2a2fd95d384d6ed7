// Versioned is a module for tests that need several versions of one transform.
// testenv.Versions makes them by changing the last letter of its variant.
package main

import (
	"errors"

	guest "github.com/millrace-project/millrace/guest-sdk/go"
)

var (
	variant = "the variant is ?"
	token   = guest.StringOption("token", "A secret").Secret()
)

func init() {
	letter := variant[len(variant)-1:]
	t := guest.Transform{Name: "versioned", Help: "<img src=x onerror=document.title=1><b id=injected>", Options: []guest.Declared{token}}
	if letter == "T" {
		t.Types = []string{"ADDRESS"}
	}
	t.Schema = func(t *guest.Table) (guest.RowFunc, error) {
		name := "v"
		if letter == "W" {
			name = "w"
		}
		k, out := t.Int("k"), t.AddString(name)
		return func(r *guest.Row) error {
			if letter == "F" && k.Get(r)%10 == 0 {
				println("failing on", k.Get(r))
				return errors.New("k is round")
			}
			out.Set(r, letter)
			return nil
		}, nil
	}
	guest.Register(t)
}

func main() {}
