package database

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// sqliteRules judge the parameters of SQLite's own URIs, and those of its JDBC and Go drivers.
var sqliteRules = []rule{
	tuning(`busytimeout|timeout|cache|sharedcache|cachesize|defaultcachesize|journal|journalmode|journalsizelimit|sync|synchronous|` +
		`tempstore|mmapsize|pagesize|locking|lockingmode|transactionmode|txlock|autovacuum|vacuum|walautocheckpoint|mutex|nolock|psow`),
	refuse(`dateclass`, `text`, "convert numbers to times in the query"),
	refuse(`.*`, noValue, ""),
}

// sqlitePragmas are the switches that are passed on, by their keys.
var sqlitePragmas = map[string]string{
	"foreignkeys": "foreign_keys", "fk": "foreign_keys", "recursivetriggers": "recursive_triggers",
	"casesensitivelike": "case_sensitive_like", "securedelete": "secure_delete",
}

var pragmaCall = regexp.MustCompile(`^\s*(\w+)\s*[(=]\s*([^)]*?)\s*\)?$`)

// sqliteParameters checks the parameters of a URL, and returns what to add to the driver's.
func sqliteParameters(c Config) (query string, err error) {
	_, given, _ := strings.Cut(strings.TrimSpace(c.URL), "?")
	p, err := parseParameters(given, c)
	if err != nil {
		return "", err
	}
	for _, pragma := range p.byKey["pragma"] { // _pragma=name(value) is name=value
		call := pragmaCall.FindStringSubmatch(pragma.value)
		if call == nil {
			p.unsupported(pragma.name, "write it as _pragma=name(value)")
			continue
		}
		key := parameterKey(call[1])
		p.byKey[key] = append(p.byKey[key], parameter{call[1], call[2]})
	}
	delete(p.byKey, "pragma")
	for _, key := range slices.Sorted(maps.Keys(sqlitePragmas)) {
		if pragma := p.flag(key); pragma.on {
			query += "&_pragma=" + sqlitePragmas[key] + "(1)"
		} else if pragma.off && sqlitePragmas[key] == "foreign_keys" && !c.ReadOnly {
			p.unsupported(pragma.name, "a sink always enforces foreign keys, so remove it")
		}
	}

	mode, modeName := choose(p, map[string]string{"ro": "ro", "rw": "rw", "rwc": "rwc"}, "ro, rw or rwc", "mode")
	openMode, openName := choose(p, map[string]string{"1": "ro", "2": "rw", "6": "rwc"}, "1, 2 or 6", "openmode")
	for _, readOnly := range []flag{{name: modeName, on: mode == "ro"}, {name: openName, on: openMode == "ro"},
		p.flag("immutable"), p.flag("queryonly")} {
		if readOnly.on && !c.ReadOnly {
			p.fail("the url's parameter %s makes the file read-only, so a sink cannot write it; remove it", readOnly.name)
		}
	}
	if err := p.finish(sqliteRules, ""); err != nil {
		return "", err
	}
	if mode != "rw" && openMode != "rw" {
		return query, nil
	}
	path, err := SQLitePath(c)
	if err == nil {
		_, err = os.Stat(path) // it must not be created
	}
	return query, err
}
