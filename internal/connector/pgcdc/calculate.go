package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
)

// calculator is the connection on which the server computes generated columns.
// Their expressions are immutable, so a change gets the values that its row had.
// The job uses it for one part at a time, beside the source's own reading.
type calculator struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
}

func (c *calculator) run(ctx context.Context, calc *calculation, b *changelog.Batch, rows []int32) ([]*abi.Vector, error) {
	if c.conn != nil {
		columns, err := calc.run(ctx, c.conn, b, rows)
		if err == nil || !c.conn.IsClosed() {
			return columns, err
		}
		// The server may have ended the session while it was idle.
	}
	config := c.config.Copy()
	config.RuntimeParams["default_transaction_read_only"] = "on"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	c.conn = conn
	return calc.run(ctx, conn, b, rows)
}

func (c *calculator) close(ctx context.Context) {
	if c.conn != nil {
		_ = c.conn.Close(ctx) // it has only read
	}
}

// calculation is the query for a layout's computed columns. inputs and outputs are indexes of columns.
type calculation struct {
	layout          *layout
	query           string
	inputs, outputs []int
}

// calculation returns nil if changes carry every column. Its query takes an
// array of row numbers, and then an array of text for each input.
func (l *layout) calculation() *calculation {
	c := &calculation{layout: l, outputs: l.computed()}
	if c.outputs == nil {
		return nil
	}
	arrays, names := []string{"$1::int[]"}, []string{"n"}
	var values []string
	for _, output := range c.outputs {
		f := l.Columns[output].Formula
		var typed []string
		for _, in := range f.Inputs {
			if in.Num < 0 { // the only system column that an expression may read
				typed = append(typed, fmt.Sprintf("%d::oid AS tableoid", l.OID))
				continue
			}
			i, name := l.index(in.Num), fmt.Sprint("c", in.Num)
			if !slices.Contains(c.inputs, i) {
				c.inputs = append(c.inputs, i)
				arrays, names = append(arrays, fmt.Sprintf("$%d::text[]", len(arrays)+1)), append(names, name)
			}
			typed = append(typed, fmt.Sprintf("given.%s::%s AS %s", name, in.Type, quote(in.Name)))
		}
		values = append(values, fmt.Sprintf("(SELECT %s FROM (SELECT %s) inputs)", f.SQL, strings.Join(typed, ", ")))
	}
	c.query = fmt.Sprintf("SELECT %s FROM unnest(%s) given (%s) ORDER BY given.n",
		strings.Join(values, ", "), strings.Join(arrays, ", "), strings.Join(names, ", "))
	return c
}

// derive is a changelog.Part's Derive. It leaves the rows that lack an input:
// those are old rows that have only a key, or else they fail for what they lack.
func (c *calculation) derive(ctx context.Context, p changelog.Part) (changelog.Part, error) {
	b := p.Batch
	var rows []int32
	for i := range b.Len {
		if !slices.ContainsFunc(p.Unsent[i], func(column int) bool { return slices.Contains(c.inputs, column) }) {
			rows = append(rows, int32(i))
		}
	}
	if rows == nil {
		return p, nil
	}
	computed := c.newOutputs()
	for left := rows; len(left) > 0; {
		n := c.fitting(b, left)
		some, err := c.layout.calculator.run(ctx, c, b, left[:n])
		if err != nil {
			return p, database.Transient(err)
		}
		for i, v := range some {
			computed[i].AppendRange(v, 0, v.Len)
		}
		left = left[n:]
	}
	// The other rows get a NULL, which follows the computed values.
	places := slices.Repeat([]int32{int32(len(rows))}, b.Len)
	for place, row := range rows {
		places[row] = int32(place)
	}
	p.Batch = new(*b)
	p.Batch.Columns = slices.Clone(b.Columns)
	for i, v := range computed {
		v.AppendNull()
		p.Batch.Columns[c.outputs[i]] = v.Take(places)
	}
	return p, nil
}

// fitting returns how many of the rows go in one query. With their large values filled in, a part's rows may be of any size.
func (c *calculation) fitting(b *changelog.Batch, rows []int32) (n int) {
	inputs := b.Project(c.inputs)
	for size := 0; n < len(rows) && size < chunkBytes; n++ {
		size += inputs.Size(int(rows[n]), int(rows[n])+1)
	}
	return n
}

func (c *calculation) newOutputs() []*abi.Vector {
	return changelog.NewBatch(c.layout.table, 0).Project(c.outputs).Columns
}

// run returns a vector for each output, with its values for some rows of b.
func (c *calculation) run(ctx context.Context, conn *pgx.Conn, b *changelog.Batch, rows []int32) ([]*abi.Vector, error) {
	args := []any{pgx.QueryResultFormats{pgx.TextFormatCode}, rows}
	for _, column := range c.inputs {
		values := make([]pgtype.Text, len(rows))
		for i, row := range rows {
			if v := b.Columns[column]; !v.IsNull(int(row)) {
				values[i] = pgtype.Text{String: database.FormatPostgres(v, int(row)), Valid: true}
			}
		}
		args = append(args, values)
	}
	computed := c.newOutputs()
	result, _ := conn.Query(ctx, c.query, args...) // result.Err has the error
	defer result.Close()
	for result.Next() {
		for i, value := range result.RawValues() {
			if value == nil {
				computed[i].AppendNull()
			} else if err := database.KeepPostgres(computed[i], value); err != nil {
				return nil, c.layout.errMistyped(c.outputs[i], err)
			}
		}
	}
	return computed, c.explain(result.Err())
}

func (c *calculation) explain(err error) error {
	const denied, badData, badStatement = "42501", "22", "42"
	if err == nil {
		return nil
	}
	err = fmt.Errorf("table %s: its generated columns cannot be computed: %w", c.layout.named(), err)
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return err
	case e.Code == denied:
		return fmt.Errorf("%w; grant that to the job's role", err)
	case strings.HasPrefix(e.Code, badData): // the server's message may quote a value
		return c.layout.gap(CauseColumn, "the expression of a generated column fails for a changed row (SQLSTATE %s)", e.Code)
	case strings.HasPrefix(e.Code, badStatement):
		return fmt.Errorf("%w; run the job again or, if that fails too, with `run --rebuild`", err)
	}
	return err
}
