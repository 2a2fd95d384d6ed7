package sqlsyntax

import (
	"slices"
	"strings"

	"github.com/millrace-project/millrace/internal/suggest"
)

// statement reads up to a semicolon or the end.
func (p *parser) statement() Statement {
	start := p.tok.Pos
	s := p.statementBody()
	if !p.atEnd() {
		p.expected("the end of the statement")
	}
	if p.err == nil {
		s.place(Span{start, p.end})
	}
	return s
}

func (p *parser) statementBody() Statement {
	switch t := p.tok; {
	case t.is("SELECT"):
		return p.query()
	case p.accept("EXPLAIN"):
		return &Explain{Analyze: p.accept("ANALYZE"), Query: p.query()}
	case p.accept("CREATE"):
		return p.create()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("SHOW"), p.accept("LIST"):
		return &Show{Object: p.object("S")}
	case p.accept("DESCRIBE"), p.accept("DESC"):
		if next := p.peek(); next.isName() {
			p.accept("TABLE")
		}
		return &Describe{Table: p.tableName()}
	case p.accept("CHECKPOINT"):
		if p.atEnd() {
			return &Checkpoint{}
		}
		return &Checkpoint{Table: p.tableName()}
	case p.accept("INSERT"):
		return p.insert()
	case p.accept("DELETE"):
		p.expect("FROM")
		return &Delete{Table: p.tableName(), Where: p.where()}
	case p.accept("ALTER"):
		return p.alter()
	case t.in(" UPDATE MERGE TRUNCATE WITH BEGIN COMMIT ROLLBACK SET USE COPY GRANT VALUES "):
		p.fail(t, "%s is not supported", strings.ToUpper(t.text))
	case t.kind == wordToken:
		known := strings.Fields("SELECT EXPLAIN CREATE DROP SHOW DESCRIBE CHECKPOINT INSERT DELETE ALTER")
		p.fail(t, "%v", suggest.Unknown("statement", strings.ToUpper(t.text[:min(len(t.text), 40)]), known))
	}
	p.expected("a statement")
	return nil
}

func (p *parser) object(plural string) Object {
	if p.accept("EXTERNAL") {
		p.expect("CATALOG" + plural)
		return CatalogObject
	}
	for _, o := range []Object{TypeObject, TableObject, CatalogObject, MappingObject} {
		if p.accept(string(o) + plural) {
			return o
		}
	}
	p.expected(strings.ReplaceAll("TYPE_, TABLE_, CATALOG_ or MAPPING_", "_", plural))
	return ""
}

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }

func (p *parser) ifExists() bool { return p.accept("IF", "EXISTS") }

func (p *parser) create() Statement {
	object, lenient := p.object(""), p.ifNotExists()
	switch object {
	case TypeObject:
		name := p.anyName("a type's name")
		p.expect("AS")
		return &CreateType{IfNotExists: lenient, Name: name, Type: p.definition("a type")}
	case TableObject:
		return p.createTable(lenient)
	case CatalogObject:
		name := p.name("a catalog's name")
		if !p.accept("WITH") {
			p.expect("PROPERTIES")
		}
		return &CreateCatalog{IfNotExists: lenient, Name: name, Options: p.options()}
	}
	return p.createMapping(lenient)
}

func (p *parser) createTable(lenient bool) Statement {
	s := &CreateTable{IfNotExists: lenient, Name: p.tableName()}
	if p.tok.is("AS") {
		p.fail(p.tok, "CREATE TABLE ... AS is not supported; list the columns")
	}
	p.expect("(")
	s.Body = p.definition("a column")
	p.expect(")")
	for {
		switch {
		case s.PartitionBy == nil && (p.accept("PARTITION") || p.accept("PARTITIONED")):
			p.expect("BY")
			s.PartitionBy = p.expr()
		case s.Options == nil && p.accept("WITH"):
			s.Options = p.options()
		default:
			return s
		}
	}
}

func (p *parser) createMapping(lenient bool) Statement {
	p.expect("FOR")
	s := &CreateMapping{IfNotExists: lenient || p.ifNotExists(), Table: p.tableName()}
	p.expect("FROM")
	if p.tok.is("JOB") && !p.peek().is(".") {
		if p.next(); p.tok.kind != stringToken {
			p.expected("the job's file, in single quotes")
		}
		t := p.next()
		s.Job = &Literal{exprBase{Span: t.Span}, String, t.value()}
		return s
	}
	if s.Source = p.tableName(); p.tok.is("(") {
		s.Columns = bracketedList(p, func() MappedColumn {
			c := MappedColumn{Name: p.columnName()}
			if p.accept("AS") {
				c.Expr = p.expr()
			}
			return c
		})
	}
	s.Where = p.where()
	return s
}

// maxOptions keeps the search for a repeated key quick.
const maxOptions = 1000

func (p *parser) options() []Option {
	var keys []string
	return bracketedList(p, func() Option {
		if p.tok.kind == symbolToken || p.tok.kind == endToken {
			p.expected("'key' = 'value'")
		}
		key := p.next()
		if slices.Contains(keys, key.value()) {
			p.fail(key, "this option is given twice")
		}
		if keys = append(keys, key.value()); len(keys) > maxOptions {
			p.fail(key, "there are more than %d options", maxOptions)
		}
		p.expect("=")
		// These errors do not quote the token, which may be a password.
		value := p.next()
		if value.kind == symbolToken || value.kind == endToken || value.kind != stringToken && !p.tok.is(",") && !p.tok.is(")") {
			p.fail(value, "expected a value in single quotes")
		}
		return Option{key.Span, key.value(), value.value()}
	})
}

func (p *parser) drop() Statement {
	s := &Drop{Object: p.object(""), IfExists: p.ifExists()}
	switch s.Object {
	case MappingObject:
		p.expect("FOR")
		s.IfExists = s.IfExists || p.ifExists()
		fallthrough
	case TableObject:
		s.Name = p.tableName()
	default:
		s.Name = Path{p.anyName("a name")}
	}
	return s
}

func (p *parser) columnName() Name { return p.anyName("a column's name") }

func (p *parser) insert() Statement {
	p.expect("INTO")
	s := &Insert{Table: p.tableName()}
	if p.tok.is("(") {
		s.Columns = bracketedList(p, p.columnName)
	}
	if p.tok.is("SELECT") {
		p.fail(p.tok, "INSERT ... SELECT is not supported")
	}
	p.expect("VALUES")
	s.Rows = list(p, func() Row {
		start := p.tok.Pos
		values := bracketedList(p, p.expr)
		return Row{Span{start, p.end}, values}
	})
	return s
}

func (p *parser) alter() Statement {
	if p.accept("EXTERNAL", "CATALOG") || p.accept("CATALOG") {
		s := &AlterCatalog{Name: p.name("a catalog's name")}
		p.expect("SET")
		p.accept("PROPERTIES")
		s.Options = p.options()
		return s
	}
	p.expect("TABLE")
	s := &AlterTable{IfExists: p.ifExists(), Table: p.tableName()}
	switch {
	case p.accept("ADD"):
		p.accept("COLUMN")
		s.Action, s.Lenient = AddColumn, p.ifNotExists()
		s.Column = p.columnName()
		p.definition("a type")
		s.Definition = p.definitionFrom(s.Column.Pos)
	case p.accept("DROP"):
		p.accept("COLUMN")
		s.Action, s.Lenient, s.Column = DropColumn, p.ifExists(), p.columnName()
	case p.accept("RENAME"):
		if !p.accept("COLUMN") && p.tok.is("TO") && !p.peek().is("TO") {
			p.fail(p.tok, "renaming a table is not supported")
		}
		s.Action, s.Column = RenameColumn, p.columnName()
		p.expect("TO")
		s.NewName = p.columnName()
	case p.accept("ALTER"):
		p.accept("COLUMN")
		s.Action, s.Column = RetypeColumn, p.columnName()
		p.accept("SET", "DATA")
		p.expect("TYPE")
		s.Definition = p.definition("a type")
	case p.accept("SET"):
		s.Action, s.Options = SetOptions, p.options()
	default:
		p.expected("ADD, DROP, RENAME, ALTER or SET")
	}
	return s
}
