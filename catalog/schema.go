package catalog

// ParseSchema reads the body of a table definition, such as
// "id BIGINT NOT NULL, tags ARRAY<STRING>, PRIMARY KEY (id)". The table has no
// id. A fault in the text is a *SyntaxError.
func (a Aliases) ParseSchema(text string) (*Table, error) {
	p := parser{scanner: newScanner(text), aliases: a}
	t := &Table{}
	for {
		if !p.tableKey(t) {
			p.column(t)
		}
		if !p.accept(',') {
			break
		}
	}
	if err := p.finish(`","`); err != nil {
		return nil, err
	}
	t.SetPrimaryKey(t.PrimaryKey)
	return t, t.Validate()
}

// tableKey reads PRIMARY KEY (...) or UNIQUE (...), if one is next.
func (p *parser) tableKey(t *Table) bool {
	start := p.skip()
	var name string
	if p.keywords("CONSTRAINT") && p.peek() != 0 {
		name = p.name()
	}
	switch {
	case p.keywords("PRIMARY", "KEY"):
		p.primaryKey(t, start, Key{name, p.nameList()})
	case p.keywords("UNIQUE") && (p.keywords("KEY") || p.peek() == '('):
		t.Constraints = append(t.Constraints, Constraint{Name: name, Kind: UniqueKey, Columns: p.nameList()})
	default:
		p.backTo(start) // a column may be called "constraint" or "unique"
		return false
	}
	return true
}

func (p *parser) primaryKey(t *Table, at int, key Key) {
	if len(t.PrimaryKey.Columns) > 0 {
		p.failAt(at, "a table has one primary key; for several columns write PRIMARY KEY (a, b)")
	}
	t.PrimaryKey = key
	p.keywords("NOT", "ENFORCED")
}

func (p *parser) nameList() []string {
	p.expect('(')
	names := []string{p.name()}
	for p.accept(',') {
		names = append(names, p.name())
	}
	p.expect(')')
	return names
}

func (p *parser) column(t *Table) {
	c := Column{Name: p.name()}
	p.accept(':')
	if next := p.peek(); next == ',' || next == 0 {
		p.failAt(p.pos, "column %q has no type", c.Name)
	}
	c.Type, c.Length = p.checkedType()
	for {
		switch at := p.skip(); {
		case p.keywords("NOT", "NULL"):
			c.NotNull = true
		case p.keywords("NULL"):
		case p.keywords("PRIMARY", "KEY"):
			p.primaryKey(t, at, Key{Columns: []string{c.Name}})
		case p.keywords("UNIQUE"):
			t.Constraints = append(t.Constraints, Constraint{Kind: UniqueKey, Columns: []string{c.Name}})
		case p.keywords("DEFAULT"):
			c.Default = p.literal()
		case p.keywords("COMMENT"):
			c.Comment = p.quoted('\'')
		default:
			t.Columns = append(t.Columns, c)
			return
		}
	}
}

// literal reads quoted text, a number or a word; NULL gives nil.
func (p *parser) literal() *string {
	if p.keywords("NULL") {
		return nil
	}
	_ = p.keywords("DATE") || p.keywords("TIME") || p.keywords("TIMESTAMP")
	if p.peek() == '\'' {
		return new(p.quoted('\''))
	}
	start := p.skip()
	for p.pos < len(p.src) && p.src[p.pos] > ' ' && p.src[p.pos] != ',' {
		p.pos++
	}
	if p.pos == start {
		p.expected("a value")
	}
	return new(p.src[start:p.pos])
}
