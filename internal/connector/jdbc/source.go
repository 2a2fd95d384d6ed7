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
	{Name: "partition_column", Type: abi.AnyOption, Help: "The column that the two bounds apply to"},
	{Name: "partition_lower_bound", Type: abi.AnyOption, Help: "With query, the least value of partition_column that is read"},
	{Name: "partition_upper_bound", Type: abi.AnyOption, Help: "With query, the greatest value of partition_column that is read"},
}, plugin.Ignored("partition_num", "use_select_count", "skip_analyze")...)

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
	if setup.Streaming {
		return nil, errors.New("it reads its tables once and ends, so in a STREAMING job it would miss every later change; " +
			"follow them with Postgres-CDC, or read them in a job that is not STREAMING")
	}
	tables, err := setup.CheckList(tableOptions, setup.Options.Get("table_list"))
	switch own := setup.Options.String("table_path")+setup.Options.String("query") != ""; {
	case err != nil:
		return nil, fmt.Errorf("table_list: %w", err)
	case len(tables) == 0:
		tables = []abi.Map{setup.Options}
	case own || setup.Options.Get("schema") != nil:
		return nil, errors.New("with table_list, put table_path, query and schema in its items")
	case hasBounds(setup.Options):
		return nil, errors.New("with table_list, put partition_lower_bound and partition_upper_bound in its items")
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
	database.RegisterQueries(setup, s.db, s.queries)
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
	if hasBounds(options) {
		if query, err = s.bounded(query, t, options); err != nil {
			return err
		}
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
	s.db.AdjustForReading(t)
	if whole {
		if err := s.db.WidenBooleans(ctx, t, query); err != nil {
			return err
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

func hasBounds(options abi.Map) bool {
	return options.Get("partition_lower_bound") != nil || options.Get("partition_upper_bound") != nil
}

var plainNumber = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

// bounded keeps the rows between the partition bounds. SeaTunnel does that for a query with
// both bounds on a number. Otherwise it reads every row, whatever its manual says.
func (s *source) bounded(query string, t *catalog.Table, options abi.Map) (string, error) {
	name, _ := abi.Text(options.Get("partition_column"))
	low, _ := abi.Text(options.Get("partition_lower_bound"))
	high, _ := abi.Text(options.Get("partition_upper_bound"))
	unclear := errors.New("partition_lower_bound and partition_upper_bound limit the rows only together, as numbers, beside query and " +
		"a numeric partition_column; write where_condition to limit the rows, or remove them to read all")
	if options.String("query") == "" || name == "" || !plainNumber.MatchString(low) || !plainNumber.MatchString(high) {
		return "", unclear
	}
	i, err := t.Find(name)
	if err != nil {
		return "", fmt.Errorf("partition_column: %w", err)
	}
	column := t.Columns[i]
	if !column.Type.Kind.IsInteger() && column.Type.Kind != catalog.Decimal {
		return "", unclear
	}
	return fmt.Sprintf("SELECT * FROM (%s\n) AS bounded WHERE %s BETWEEN %s AND %s", query, s.db.Quote(column.Name), low, high), nil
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

// Read gives all the tables as they were at one moment, so that their foreign keys hold in a copy.
func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	snapshot, err := s.db.Snapshot(ctx, s.queries)
	if err != nil {
		return err
	}
	defer snapshot.Close(ctx)
	for i, stream := range s.streams {
		err := snapshot.Read(ctx, s.queries[i], stream.Table, s.batchRows, func(decode func() (changelog.Part, error)) error {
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
