package database

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const connectTimeout = 10 * time.Second

// DialectOf returns the dialect that a URL names, or "".
func DialectOf(address string) string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(address)), "jdbc:"), ":")
	switch scheme {
	case "postgresql", "postgres":
		return PostgreSQL
	case "mysql", "mariadb":
		return MySQL
	case "sqlite", "sqlite3":
		return SQLite
	}
	return ""
}

// address is a server's URL, with the rest of a Config worked in.
type address struct {
	host, database, user, password string
	// parameters have their names in lower case.
	parameters map[string]string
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
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return address{}, errURL
	}
	a := address{host: u.Host, database: cmp.Or(c.Database, strings.TrimPrefix(u.Path, "/")), parameters: map[string]string{}}
	for name := range query {
		if strings.Contains(name, "@") { // the ? was a password's
			return address{}, errURL
		}
		a.parameters[strings.ToLower(name)] = query.Get(name)
	}
	for name, value := range c.Properties {
		a.parameters[strings.ToLower(name)] = value
	}
	password, _ := u.User.Password()
	a.user = cmp.Or(c.User, u.User.Username(), a.parameters["user"])
	a.password = cmp.Or(c.Password, password, a.parameters["password"])
	return a, nil
}

// timeout reads JDBC's connectTimeout, whose unit depends on the driver.
func (a address) timeout(unit time.Duration) time.Duration {
	if n, err := strconv.Atoi(cmp.Or(a.parameters["connecttimeout"], a.parameters["connect_timeout"])); err == nil && n > 0 {
		return time.Duration(n) * unit
	}
	return connectTimeout
}
