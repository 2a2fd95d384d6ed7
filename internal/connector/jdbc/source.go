package jdbc

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/connector/plugin"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

var tableOptions = append([]abi.Option{
	{Name: "table_path", Type: abi.StringOption, Aliases: []string{"table"}, Help: "The table: table, schema.table or database.schema.table"},
	{Name: "query", Type: abi.StringOption, Help: "A SELECT to read in place of a whole table"},
	{Name: "schema", Type: abi.AnyOption, Help: "Types for some or all of the columns, and a key, in place of the database's"},
}, plugin.Ignored("partition_column", "partition_num", "partition_lower_bound", "partition_upper_bound", "use_select_count", "skip_analyze")...)

// Source is the Jdbc source plugin.
var Source = pipeline.SourcePlugin{
	Name: "Jdbc",
	Help: "Reads tables or queries from PostgreSQL, MySQL, MariaDB or SQLite.",
	Options: slices.Concat(connectionOptions, tableOptions, []abi.Option{
		{Name: "table_list", Type: abi.AnyOption, Help: "Several tables, each a map of table_path, query and schema"},
		{Name: "where_condition", Type: abi.StringOption, Help: "A condition for every table, such as: where id > 100"},
	}, plugin.Ignored("fetch_size", "split.size", "split.even-distribution.factor.lower-bound", "split.even-distribution.factor.upper-bound",
		"split.sample-sharding.threshold", "split.inverse-sampling.rate", "decimal_type_narrowing")),
	Open: openSource,
}

type source struct {
	db        *database.DB
	streams   []changelog.Stream
	queries   []string
	batchRows int
}

func openSource(ctx context.Context, setup *pipeline.Setup) (pipeline.Source, error) {
	tables, err := setup.CheckList(tableOptions, setup.Options.Get("table_list"))
	switch own := setup.Options.String("table_path")+setup.Options.String("query") != ""; {
	case err != nil:
		return nil, fmt.Errorf("table_list: %w", err)
	case len(tables) == 0:
		tables = []abi.Map{setup.Options}
	case own || setup.Options.Get("schema") != nil:
		return nil, errors.New("with table_list, put table_path, query and schema in its items")
	}
	s := &source{batchRows: max(setup.BatchRows, 1)}
	if s.db, err = database.Open(ctx, configOf(setup, true)); err != nil {
		return nil, err
	}
	for _, options := range tables {
		if err := s.add(ctx, setup, options); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	u := usageOf(setup, s.db)
	u.queries = append(u.queries, s.queries...)
	return s, nil
}

var leadingWhere = regexp.MustCompile(`(?i)^\s*where\b`)

func (s *source) add(ctx context.Context, setup *pipeline.Setup, options abi.Map) (err error) {
	path, query := options.String("table_path"), strings.TrimRight(options.String("query"), "; \t\r\n")
	t := &catalog.Table{ID: setup.TableID("default")}
	if path != "" {
		if t.ID, err = s.db.Resolve(path); err != nil {
			return err
		}
		if t, err = s.db.Describe(ctx, t.ID); err != nil {
			return err
		}
	} else if query == "" {
		return errors.New("give table_path, query or table_list")
	}
	whole := query == ""
	if whole {
		query = "SELECT " + s.db.QuoteAll(t.Names()) + " FROM " + s.db.QuoteTable(t.ID)
	} else if t, err = s.describeQuery(ctx, query, t); err != nil {
		return fmt.Errorf("query: %w", err)
	}
	if where := strings.TrimRight(leadingWhere.ReplaceAllString(setup.Options.String("where_condition"), ""), "; \t\r\n"); where != "" {
		if !whole {
			query = "SELECT * FROM (" + query + "\n) AS tmp"
		}
		query += " WHERE " + where
		if _, err := s.db.DescribeQuery(ctx, query); err != nil {
			return fmt.Errorf("where_condition: %w", err)
		}
	}
	if schema := options.Get("schema"); schema != nil {
		if err := declare(setup, t, schema); err != nil {
			return fmt.Errorf("schema: %w", err)
		}
		query = s.db.Verbatim(query, t)
	}
	if slices.ContainsFunc(s.streams, func(other changelog.Stream) bool { return other.Table.ID == t.ID }) {
		return fmt.Errorf("table %s is listed twice; give each item a table_path of its own", t.ID)
	}
	s.streams, s.queries = append(s.streams, changelog.Stream{Table: t, Mode: abi.Append}), append(s.queries, query)
	return nil
}

// describeQuery returns a query's table. One that comes with a table_path has
// that table's name, comments and, if it selects its columns, primary key.
func (s *source) describeQuery(ctx context.Context, query string, of *catalog.Table) (*catalog.Table, error) {
	columns, err := s.db.DescribeQuery(ctx, query)
	if err == nil && len(columns) == 0 {
		err = errors.New("it returns no columns; write a SELECT")
	}
	if err != nil {
		return nil, err
	}
	t := &catalog.Table{ID: of.ID, Comment: of.Comment, Columns: columns}
	for i, c := range columns {
		if t.Index(c.Name) != i {
			return nil, fmt.Errorf("it has two columns named %q; rename one with AS", c.Name)
		} else if j := of.Index(c.Name); j >= 0 {
			columns[i].Comment = of.Columns[j].Comment
		}
	}
	if !slices.ContainsFunc(of.PrimaryKey.Columns, func(name string) bool { return t.Index(name) < 0 }) {
		t.SetPrimaryKey(of.PrimaryKey)
	}
	return t, nil
}

// declare gives t's columns the types that a schema has for them.
func declare(setup *pipeline.Setup, t *catalog.Table, schema any) error {
	declared, err := setup.Schema(schema, t.ID.Name)
	if err != nil {
		return err
	}
	for _, c := range declared.Columns {
		i, err := t.Find(c.Name)
		if err != nil {
			return err
		}
		column := &t.Columns[i]
		if !column.Type.Equal(c.Type) {
			column.Length, column.Default, column.SourceType = c.Length, c.Default, ""
		}
		column.Type, column.NotNull = c.Type, column.NotNull || c.NotNull
	}
	if len(declared.PrimaryKey.Columns) > 0 {
		t.SetPrimaryKey(declared.PrimaryKey)
	}
	return nil
}

func (s *source) Streams() []changelog.Stream { return s.streams }

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	for i, stream := range s.streams {
		err := s.db.Query(ctx, s.queries[i], nil, stream.Table, s.batchRows, func(decode func() (changelog.Part, error)) error {
			return emit(pipeline.Chunk{Decode: func() ([]changelog.Part, error) {
				part, err := decode()
				part.Stream = i
				return []changelog.Part{part}, err
			}})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *source) Close() error { return s.db.Close() }
