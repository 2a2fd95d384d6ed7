package database

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
)

// DialectOf returns the dialect that a URL names, or "".
func DialectOf(address string) string {
	switch schemeOf(address) {
	case "postgresql", "postgres":
		return PostgreSQL
	case "mysql", "mariadb":
		return MySQL
	case "sqlite", "sqlite3":
		return SQLite
	}
	return ""
}

func schemeOf(address string) string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(address)), "jdbc:"), ":")
	return scheme
}

// address is a server's URL, with the rest of a Config worked in.
type address struct {
	host, database, user, password string
	*parameters
}

// errURL quotes nothing, since any part of a malformed URL may be its password.
var errURL = errors.New("the url is malformed: write jdbc:postgresql://host:port/database or the like, " +
	"and give a password with special characters as an option of its own, or percent-encoded")

func parseAddress(c Config) (address, error) {
	_, rest, ok := strings.Cut(strings.TrimSpace(c.URL), "://")
	u, err := url.Parse("db://" + rest)
	if !ok || err != nil || u.Fragment != "" || strings.ContainsAny(u.Path, "@;&=") {
		return address{}, errURL
	}
	p, err := parseParameters(u.RawQuery, c)
	if err != nil {
		return address{}, err
	}
	password, _ := u.User.Password()
	return address{
		host:       u.Host,
		database:   cmp.Or(c.Database, p.take("dbname", "database"), strings.TrimPrefix(u.Path, "/")),
		user:       cmp.Or(c.User, u.User.Username(), p.take("user")),
		password:   cmp.Or(c.Password, password, p.take("password")),
		parameters: p,
	}, nil
}
