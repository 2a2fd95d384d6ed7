package sqlsyntax

import (
	"errors"

	"github.com/millrace-project/millrace/catalog"
)

// Statement is a pointer to one of the types below. Its span leaves out the semicolon.
type Statement interface {
	Node
	place(Span)
}

type statementBase struct{ Span }

func (b *statementBase) place(s Span) { b.Span = s }

// The statements.
type (
	// Select is a query. From, Join, Where and Limit may be nil.
	Select struct {
		statementBase
		Items   []Item
		From    *Table
		Join    *Join
		Views   []Lateral
		Where   Expr
		OrderBy []Order
		Limit   *Count
		Offset  *Count
	}
	// Explain is EXPLAIN [ANALYZE] Query.
	Explain struct {
		statementBase
		Analyze bool
		Query   *Select
	}
	// CreateType is CREATE TYPE [IF NOT EXISTS] Name AS Type.
	CreateType struct {
		statementBase
		IfNotExists bool
		Name        Name
		Type        Definition
	}
	// CreateTable is CREATE TABLE [IF NOT EXISTS] Name (Body) [PARTITION BY expr] [WITH (Options)].
	CreateTable struct {
		statementBase
		IfNotExists bool
		Name        Path
		Body        Definition
		PartitionBy Expr
		Options     []Option
	}
	// AlterCatalog is ALTER [EXTERNAL] CATALOG Name SET [PROPERTIES] (Options).
	AlterCatalog struct {
		statementBase
		Name    Name
		Options []Option
	}
	// CreateCatalog is CREATE EXTERNAL CATALOG [IF NOT EXISTS] Name PROPERTIES (Options).
	CreateCatalog struct {
		statementBase
		IfNotExists bool
		Name        Name
		Options     []Option
	}
	// CreateMapping is CREATE MAPPING [IF NOT EXISTS] FOR Table FROM Source
	// [(Columns)] [WHERE Where], or FROM JOB 'Job'.
	CreateMapping struct {
		statementBase
		IfNotExists   bool
		Table, Source Path
		Columns       []MappedColumn
		Where         Expr
		Job           *Literal
	}
	// Drop is DROP TYPE, TABLE, [EXTERNAL] CATALOG or MAPPING FOR, with IF EXISTS.
	Drop struct {
		statementBase
		Object   Object
		IfExists bool
		Name     Path
	}
	// Show is SHOW or LIST, then TYPES, TABLES, CATALOGS or MAPPINGS.
	Show struct {
		statementBase
		Object Object
	}
	// Describe is DESCRIBE Table.
	Describe struct {
		statementBase
		Table Path
	}
	// Checkpoint is CHECKPOINT [Table].
	Checkpoint struct {
		statementBase
		Table Path
	}
	// Insert is INSERT INTO Table [(Columns)] VALUES Rows.
	Insert struct {
		statementBase
		Table   Path
		Columns []Name
		Rows    []Row
	}
	// Delete is DELETE FROM Table [WHERE Where].
	Delete struct {
		statementBase
		Table Path
		Where Expr
	}
	// AlterTable is ALTER TABLE [IF EXISTS] Table and one Action, which says what else is set.
	AlterTable struct {
		statementBase
		IfExists bool
		Table    Path
		Action   Action
		// Lenient is IF NOT EXISTS on an added column, or IF EXISTS on a dropped one.
		Lenient         bool
		Column, NewName Name
		Definition      Definition
		Options         []Option
	}
)

// Object is what a Drop or a Show is about.
type Object string

// The objects.
const (
	TypeObject    Object = "TYPE"
	TableObject   Object = "TABLE"
	CatalogObject Object = "CATALOG"
	MappingObject Object = "MAPPING"
)

// Action is what an AlterTable does.
type Action uint8

// The actions.
const (
	AddColumn    Action = iota + 1 // Column; Definition is a schema of that one column
	DropColumn                     // Column
	RenameColumn                   // Column, NewName
	RetypeColumn                   // Column; Definition is a type
	SetOptions                     // Options
)

// Lateral is LATERAL VIEW [OUTER] EXPLODE(Array) [Alias] AS Column.
type Lateral struct {
	Span
	Outer         bool
	Array         Expr
	Alias, Column Name
}

// Item is one entry of a select list. Without an Expr it is *, or Table.*.
type Item struct {
	Span
	Expr  Expr
	Alias Name
	Table Path
}

// Table is a table after FROM or JOIN.
type Table struct {
	Name  Path
	Alias Name
}

// Join is [INNER | LEFT] JOIN Table ON On [WITH TAIL RECOVERY [UP TO UpTo]].
// Its span is that of the words up to JOIN.
type Join struct {
	Span
	Left         bool
	Table        Table
	On           Expr
	TailRecovery bool
	UpTo         *Interval
}

// Order is one key of ORDER BY. Unless the query says otherwise, NULLs come last.
type Order struct {
	Expr                   Expr
	Descending, NullsFirst bool
}

// Count is the number, never negative, of a LIMIT or an OFFSET.
type Count struct {
	Span
	N int64
}

// Row is one row of VALUES.
type Row struct {
	Span
	Values []Expr
}

// Option is 'Key' = 'Value'. Its span is that of the key.
type Option struct {
	Span
	Key, Value string
}

// MappedColumn is Name [AS Expr].
type MappedColumn struct {
	Name Name
	Expr Expr
}

// Definition is the text of a type or of a table's body.
type Definition struct {
	Span
	Text string
}

// Type resolves a type. A fault is an *Error.
func (d Definition) Type(aliases catalog.Aliases) (catalog.Type, error) {
	t, err := aliases.ParseType(d.Text)
	return t, d.placed(err)
}

// Schema resolves a table's body. A fault is an *Error.
func (d Definition) Schema(aliases catalog.Aliases) (*catalog.Table, error) {
	t, err := aliases.ParseSchema(d.Text)
	return t, d.placed(err)
}

func (d Definition) placed(err error) error {
	if err == nil {
		return nil
	}
	at := d.Span
	if syntax, ok := errors.AsType[*catalog.SyntaxError](err); ok {
		at = Span{d.Pos + syntax.Offset, d.Pos + syntax.Offset}
	}
	return &Error{Span: at, Err: err}
}
