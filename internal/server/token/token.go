// Package token keeps the server's bearer tokens in the store, as hashes.
package token

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/millrace-project/millrace/internal/store"
	"github.com/millrace-project/millrace/internal/suggest"
)

// Role says what a token may do.
type Role string

// The roles.
const (
	Admin  Role = "admin"
	Author Role = "author"
	Reader Role = "reader"
)

// First names the admin token that a server makes for itself, or is given.
const First = "admin"

// The kinds of error, for errors.Is.
var (
	ErrInvalid  = errors.New("invalid token")
	ErrExists   = errors.New("the name is taken")
	ErrNotFound = errors.New("no such token")
)

// Token is all that is known of a token, but its secret.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Owner is what its modules are kept under: the name, and a number if others held that before.
	Owner   string    `json:"owner"`
	Created time.Time `json:"created"`
}

// Request asks for a token.
type Request struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Inherit gives it the modules of the revoked token of that name.
	Inherit bool `json:"inherit,omitempty"`
}

// Issued is a new token, with the only copy of its secret.
type Issued struct {
	Token
	Secret string `json:"token"`
}

// record outlives its token, so that an owner is never given out twice.
type record struct {
	Token
	// Hash is "" once it is revoked.
	Hash    string `json:"sha256"`
	Holders int    `json:"holders"`
}

const records store.Kind[record] = "token"

var validName = regexp.MustCompile(`^[A-Za-z0-9][\w.@-]{0,63}$`)

// Store has the tokens of a home. Every call reads it anew, so a change by any process counts at once.
type Store struct{ Home *store.Home }

// hash needs no salt or stretching, since a secret is 130 random bits.
func hash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// Same compares secrets in a time that says nothing of either.
func Same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(hash(a)), []byte(hash(b))) == 1 }

func (q Request) check() error {
	switch {
	case !validName.MatchString(q.Name):
		return fmt.Errorf("%w: a name is 1 to 64 letters, digits and _ . @ -, and starts with a letter or digit", ErrInvalid)
	case q.Role != Admin && q.Role != Author && q.Role != Reader:
		return fmt.Errorf("%w: the role must be admin, author or reader, not %q", ErrInvalid, q.Role)
	case strings.EqualFold(q.Name, First) && q.Role != Admin:
		return fmt.Errorf("%w: the name %s is kept for an admin token", ErrInvalid, First)
	}
	return nil
}

// Create makes a token.
func (s Store) Create(ctx context.Context, q Request) (*Issued, error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	issued := &Issued{Token{q.Name, q.Role, q.Name, time.Now().UTC().Truncate(time.Second)}, "mr_" + rand.Text()}
	err := s.update(ctx, q.Name, func(old *record) (*record, error) {
		holders := 1
		switch {
		case old == nil && q.Inherit:
			return nil, fmt.Errorf("%w: none was called %s, so there is nothing to inherit", ErrNotFound, q.Name)
		case old == nil:
		case old.Hash != "":
			return nil, fmt.Errorf("%w: revoke the token %s first, or choose another name", ErrExists, old.Name)
		case q.Inherit:
			holders, issued.Owner = old.Holders, old.Owner
		default:
			holders = old.Holders + 1
			issued.Owner = fmt.Sprintf("%s#%d", q.Name, holders)
		}
		return &record{issued.Token, hash(issued.Secret), holders}, nil
	})
	if err != nil {
		return nil, err
	}
	return issued, nil
}

// Revoke ends a token. Its modules stay.
func (s Store) Revoke(ctx context.Context, name string) error {
	tokens, err := s.List(ctx)
	if err != nil {
		return err
	}
	return s.update(ctx, name, func(old *record) (*record, error) {
		if old != nil && old.Hash != "" {
			old.Hash = ""
			return old, nil
		}
		var names []string
		for _, t := range tokens {
			names = append(names, t.Name)
		}
		return nil, fmt.Errorf("%w: %q%s", ErrNotFound, name, suggest.Hint(name, names))
	})
}

func (s Store) update(ctx context.Context, name string, change func(old *record) (*record, error)) error {
	return s.Home.Change(ctx, func(tx *store.Tx) error {
		r, err := records.Get(ctx, tx.View, name)
		if err == nil {
			r, err = change(r)
		}
		if err != nil {
			return err
		}
		return records.Put(ctx, tx, name, nil, r)
	})
}

func (s Store) all(ctx context.Context) (all []*record, err error) {
	err = s.Home.Read(ctx, func(v *store.View) error { all, err = records.All(ctx, v); return err })
	return all, err
}

// List returns the tokens that are valid, by name.
func (s Store) List(ctx context.Context) ([]Token, error) {
	all, err := s.all(ctx)
	tokens := []Token{}
	for _, r := range all {
		if r.Hash != "" {
			tokens = append(tokens, r.Token)
		}
	}
	return tokens, err
}

// Find returns the valid token with a secret, or nil.
func (s Store) Find(ctx context.Context, secret string) (*Token, error) {
	all, err := s.all(ctx)
	wanted := hash(secret)
	for _, r := range all {
		if r.Hash == wanted {
			return &r.Token, nil
		}
	}
	return nil, err
}
