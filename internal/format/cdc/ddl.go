package cdc

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const sqlNumber = `-?\d+\.?\d*(?:[eE][-+]?\d+)?`

var (
	sqlToken = regexp.MustCompile(`(?s)/\*.*?\*/|--[^\n]*|` + "`(?:[^`]|``)*`" + `|"(?:[^"]|"")*"|(?:\b[bB])?'(?:[^'\\]|''|\\.)*'|` +
		sqlNumber + `\b|[\pL\pN_$]+|\S`)
	isSQLNumber = regexp.MustCompile(`^` + sqlNumber + `$`).MatchString
	sqlEscapes  = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\"`, `"`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\0`, "\x00")
)

// Alteration is what DDL says of a table's columns. Its keys, and Dropped, are in lower case.
type Alteration struct {
	// Altered is set if the DDL may have changed the columns.
	Altered bool `json:"altered,omitempty"`
	// Renames maps new names to old ones.
	Renames map[string]string   `json:"renames,omitempty"`
	Added   map[string]Addition `json:"added,omitempty"`
	Dropped []string            `json:"dropped,omitempty"`
}

// Addition is what DDL says of the values that a new column has in the rows that exist.
type Addition struct {
	// Default is the text of a constant, or nil.
	Default *string `json:"default,omitempty"`
	// Computed is set if the database works the values out, as for NOW() or AUTO_INCREMENT.
	Computed bool `json:"computed,omitempty"`
	Required bool `json:"required,omitempty"`
}

// then returns the effect of a, followed by next.
func (a Alteration) then(next Alteration) Alteration {
	both := Alteration{Altered: true, Renames: map[string]string{}, Added: map[string]Addition{}, Dropped: slices.Clone(a.Dropped)}
	maps.Copy(both.Renames, a.Renames)
	maps.Copy(both.Added, a.Added)
	for _, name := range next.Dropped {
		both.Dropped = append(both.Dropped, strings.ToLower(cmp.Or(a.Renames[name], name)))
	}
	for _, name := range slices.Concat(next.Dropped, slices.Collect(maps.Values(next.Renames))) {
		delete(both.Renames, strings.ToLower(name))
		delete(both.Added, strings.ToLower(name))
	}
	for name, old := range next.Renames {
		if addition, isNew := a.Added[strings.ToLower(old)]; isNew {
			both.Added[name] = addition
		} else {
			both.Renames[name] = cmp.Or(a.Renames[strings.ToLower(old)], old)
		}
	}
	maps.Copy(both.Added, next.Added)
	return both
}

// replaces reports whether a column was dropped, and another was added under its name.
func (a Alteration) replaces(name string) bool {
	return a.adds(name) && slices.Contains(a.Dropped, strings.ToLower(name))
}

// movesValues reports whether the DDL matters even if it leaves the schema as it was.
func (a Alteration) movesValues() bool {
	return len(a.Renames) > 0 || slices.ContainsFunc(a.Dropped, a.adds)
}

func (a Alteration) adds(name string) bool {
	_, added := a.Added[strings.ToLower(name)]
	return added
}

// tokens is what is left to read of some DDL.
type tokens []string

func (t *tokens) accept(words ...string) bool {
	if len(*t) < len(words) || !slices.EqualFunc((*t)[:len(words)], words, strings.EqualFold) {
		return false
	}
	*t = (*t)[len(words):]
	return true
}

func (t *tokens) acceptAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return t.accept(word) })
}

func (t *tokens) next() (token string) {
	if len(*t) > 0 {
		token, *t = (*t)[0], (*t)[1:]
	}
	return strings.Clone(token)
}

func (t *tokens) name() string {
	name := t.next()
	if len(name) > 1 && (name[0] == '`' || name[0] == '"') {
		return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
	}
	return name
}

// parseDDL reads as much of MySQL's and PostgreSQL's DDL as says what becomes of a table's values.
func parseDDL(sql string) (a Alteration, createsTable bool) {
	var t tokens
	for _, token := range sqlToken.FindAllString(sql, -1) {
		if !strings.HasPrefix(token, "/*") && !strings.HasPrefix(token, "--") {
			t = append(t, token)
		}
	}
	if !t.accept("ALTER") {
		return a, t.accept("CREATE") && (t.accept("OR", "REPLACE", "TABLE") || t.accept("TABLE") && !t.accept("IF", "NOT", "EXISTS"))
	}
	a.Renames, a.Added = map[string]string{}, map[string]Addition{}
	for len(t) > 0 {
		switch {
		case t.accept("CHANGE"):
			t.accept("COLUMN")
			t.accept("IF", "EXISTS")
			old := t.name()
			a.Renames[strings.ToLower(t.name())] = old
		case t.accept("RENAME"):
			t.accept("COLUMN")
			t.accept("IF", "EXISTS")
			if old := t.name(); t.accept("TO") {
				a.Renames[strings.ToLower(t.name())] = old
			}
		case t.accept("DROP"):
			if t.acceptColumn() {
				a.Dropped = append(a.Dropped, strings.ToLower(t.name()))
			}
		case t.accept("ADD"):
			t.additions(a.Added)
		default:
			t.next()
		}
	}
	a.Altered = len(a.Renames)+len(a.Added)+len(a.Dropped) > 0
	return a, false
}

// acceptColumn reads what follows ADD or DROP, and reports whether a column comes next.
func (t *tokens) acceptColumn() bool {
	if !t.accept("COLUMN") && t.acceptAny("INDEX", "KEY", "UNIQUE", "CONSTRAINT", "PRIMARY", "FOREIGN", "FULLTEXT", "SPATIAL",
		"CHECK", "PARTITION", "DEFAULT", "NOT") {
		return false
	}
	_ = t.accept("IF", "EXISTS") || t.accept("IF", "NOT", "EXISTS")
	return true
}

// additions reads the column after ADD, or a list of them in brackets.
func (t *tokens) additions(into map[string]Addition) {
	if !t.acceptColumn() {
		return
	}
	listed := t.accept("(")
	for more := true; more; more = listed && t.accept(",") {
		name := strings.ToLower(t.name())
		into[name] = t.definition()
	}
}

// definition reads a column's type and attributes.
func (t *tokens) definition() (a Addition) {
	for depth := 0; len(*t) > 0; {
		switch {
		case depth == 0 && slices.Contains([]string{",", ")", ";"}, (*t)[0]):
			return a
		case t.accept("("):
			depth++
		case t.accept(")"):
			depth--
		case depth > 0:
			t.next()
		case t.accept("NOT", "NULL"):
			a.Required = true
		case t.accept("DEFAULT", "NULL"), t.accept("SET", "DEFAULT"):
		case t.accept("DEFAULT"):
			for t.accept("(") {
				depth++
			}
			a.Default = constant(t.next())
			a.Computed = a.Default == nil || depth > 0 && (len(*t) == 0 || (*t)[0] != ")")
		case t.acceptAny("AUTO_INCREMENT", "AS", "SERIAL", "BIGSERIAL", "IDENTITY"):
			a.Computed = true
		case t.acceptAny("AFTER", "REFERENCES"):
			t.next()
		default:
			t.next()
		}
	}
	return a
}

// constant returns the text of a literal, or nil if the token is none.
func constant(token string) *string {
	switch lower := strings.ToLower(token); {
	case isSQLNumber(token):
		return &token
	case lower == "true":
		return new("1")
	case lower == "false":
		return new("0")
	case strings.HasPrefix(lower, "b'"):
		if n, err := strconv.ParseUint(strings.Trim(token[1:], "'"), 2, 64); err == nil {
			return new(strconv.FormatUint(n, 10))
		}
	case len(token) > 1 && (token[0] == '\'' || token[0] == '"'):
		return new(sqlEscapes.Replace(token[1 : len(token)-1]))
	}
	return nil
}
