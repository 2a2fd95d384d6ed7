package database

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const connectTimeout = 10 * time.Second

// parameters are those of a URL. A dialect takes the ones that it obeys, and then
// has the rest checked. The first fault is kept in err, so that it asks only once.
//
// Drivers spell one parameter as sslMode, ssl-mode and ssl_mode, so each is known
// by a key: its name in lower case, without those marks.
type parameters struct {
	byKey map[string][]parameter
	dir   string
	err   error
}

type parameter struct{ name, value string }

var keyMarks = strings.NewReplacer("_", "", "-", "")

func parameterKey(name string) string {
	return keyMarks.Replace(strings.ToLower(strings.TrimSpace(name)))
}

func parseParameters(rawQuery string, c Config) (*parameters, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errURL
	}
	p := &parameters{byKey: map[string][]parameter{}, dir: c.Dir}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if strings.Contains(name, "@") { // the ? was a password's
			return nil, errURL
		}
		key := parameterKey(name)
		for _, value := range query[name] {
			p.byKey[key] = append(p.byKey[key], parameter{name, value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
		key := parameterKey(name)
		if !securityKey.MatchString(key) {
			delete(p.byKey, key) // a property wins over the URL, but must not quietly weaken it
		}
		p.byKey[key] = append(p.byKey[key], parameter{name, c.Properties[name]})
	}
	return p, nil
}

func (p *parameters) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// find removes a parameter that has one of several keys. Its name is "" if there is none.
func (p *parameters) find(keys ...string) (found parameter) {
	for _, key := range keys {
		for _, given := range p.byKey[key] {
			if found.name != "" && !strings.EqualFold(given.value, found.value) {
				p.contradict(found.name, given.name)
			}
			found = given
		}
		delete(p.byKey, key)
	}
	return found
}

func (p *parameters) contradict(first, second string) {
	p.fail("the url's parameters %s and %s contradict each other; remove one", first, second)
}

func (p *parameters) take(keys ...string) string { return p.find(keys...).value }

// flag is a parameter that is true, false or absent.
type flag struct {
	name    string
	on, off bool
}

func (p *parameters) flag(keys ...string) flag {
	found := p.find(keys...)
	if found.name == "" {
		return flag{}
	}
	switch strings.ToLower(found.value) {
	case "", "true", "yes", "on", "1":
		return flag{name: found.name, on: true}
	case "false", "no", "off", "0":
		return flag{name: found.name, off: true}
	}
	p.fail("the url's parameter %s must be true or false", found.name)
	return flag{}
}

// choose returns what a parameter's value stands for, and its name. The choices are spelled as keys are.
func choose[T any](p *parameters, choices map[string]T, wanted string, keys ...string) (choice T, name string) {
	found := p.find(keys...)
	if found.value == "" {
		return choice, ""
	}
	choice, known := choices[parameterKey(found.value)]
	if !known {
		p.fail("the url's parameter %s must be %s", found.name, wanted)
	}
	return choice, found.name
}

// path returns the path of a file in the job's folder, if it is there, and else leaves it as it is.
func (p *parameters) path(name string) string {
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	beside := filepath.Join(p.dir, name)
	if _, err := os.Stat(beside); err != nil {
		return name
	}
	return beside
}

// timeout reads connectTimeout, whose unit depends on the driver.
func (p *parameters) timeout(unit time.Duration) time.Duration {
	n, err := strconv.Atoi(p.take("connecttimeout"))
	if err != nil || n <= 0 {
		return connectTimeout
	}
	return time.Duration(n) * unit
}

// A rule judges the parameters that no dialect has taken.
type rule struct {
	keys *regexp.Regexp
	// harmless matches the values that change neither a result nor security. Others are refused with the advice.
	harmless *regexp.Regexp
	advice   string
}

func refuse(keys, harmless, advice string) rule {
	return rule{regexp.MustCompile(`^(?:` + keys + `)$`), regexp.MustCompile(`(?is)^(?:` + harmless + `)$`), advice}
}

func tuning(keys string) rule { return refuse(keys, ".*", "") }

// Patterns for a rule's harmless values.
const (
	noValue    = `\b\B`
	falseValue = `false|no|off|0`
	trueValue  = `true|yes|on|1`
	utcValue   = `'?(?:(?:etc/)?(?:utc|gmt)|z|[+ ]?00:00)'?`
)

const utcAdvice = "sessions are in UTC, so convert times in the query"

// securityKey also matches what a driver may add later, and most misspellings.
var securityKey = regexp.MustCompile(`ssl|tls|cert|trust|keystore|cipher|crl|crypt|secure|security|verif|fips|` +
	`rsa(?:pub|key)|pubkey|publickey|gss|sspi|spnego|krb|kerberos|jaas|ldap|auth|scram|credential|password.|requirepeer|socks|proxy|socketfactory`)

// finish refuses each parameter that is left and may change a result or security.
// Like the JDBC drivers, it passes over names that it does not know. But other drivers send
// a name such as sql_mode to the server, and settingAdvice says how to do that here.
func (p *parameters) finish(rules []rule, settingAdvice string) error {
	for _, key := range slices.Sorted(maps.Keys(p.byKey)) {
		i := slices.IndexFunc(rules, func(r rule) bool { return r.keys.MatchString(key) })
		for _, given := range p.byKey[key] {
			switch {
			case i >= 0 && rules[i].harmless.MatchString(given.value):
			case i >= 0:
				p.unsupported(given.name, rules[i].advice)
			case securityKey.MatchString(key):
				p.unsupported(given.name, "")
			case strings.ContainsAny(given.name, "_."):
				p.unsupported(given.name, settingAdvice)
			}
		}
	}
	return p.err
}

func (p *parameters) unsupported(name, advice string) {
	p.fail("the url's parameter %s cannot be obeyed, and may change results or security; %s", name, cmp.Or(advice, "remove it"))
}
