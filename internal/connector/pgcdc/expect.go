package pgcdc

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/database"
	"github.com/millrace-project/millrace/pipeline"
)

// expecter has the job compare rows of the table with its own copy of them, which it
// keeps unless changes carry their whole old row. That tells a plain int to bigint from one with USING.
type expecter struct {
	proof *proof
	gap   error
	// places says where the table's rows have each of the layout's columns, or is -1 for one that is not compared.
	places []int
	// retyped marks the columns that are now of another integer or decimal type.
	retyped []bool
	columns []int
	batch   *changelog.Batch
}

// newExpecter returns nil if the copy cannot vouch for all the columns that a scan needs.
func newExpecter(p *proof, sc scan, keyOnly bool) *expecter {
	l := p.layout
	if l.Whole || sc.inserted {
		return nil
	}
	x := &expecter{proof: p, gap: sc.gap, batch: changelog.NewBatch(l.table, 0)}
	var compared []int16
	for i, c := range l.Columns {
		place := slices.IndexFunc(p.tally.columns, func(a attribute) bool { return a.Num == c.Num })
		var retyped bool
		if place >= 0 {
			now := p.tally.columns[place]
			retyped = now.Type != c.Type || now.Mod != c.Mod
			comparable := !retyped || isExactNumber(c.Type) && isExactNumber(now.Type)
			wanted := !keyOnly || slices.Contains(l.Key, c.Num)
			if !comparable || !wanted {
				place = -1
			}
		}
		if place >= 0 {
			x.columns, compared = append(x.columns, i), append(compared, c.Num)
		}
		x.places, x.retyped = append(x.places, place), append(x.retyped, retyped)
	}
	needed := slices.Clone(l.Key)
	for _, a := range sc.needs {
		if !keyOnly {
			needed = append(needed, a.Num)
		}
	}
	if slices.ContainsFunc(needed, func(num int16) bool { return !slices.Contains(compared, num) }) {
		return nil
	}
	return x
}

func isExactNumber(oid uint32) bool {
	return oid == pgtype.Int2OID || oid == pgtype.Int4OID || oid == pgtype.Int8OID || oid == pgtype.NumericOID
}

// add takes a row in the order of the table's present columns.
func (x *expecter) add(row []value) error {
	for i, v := range x.batch.Columns {
		place := x.places[i]
		if place < 0 || row[place].tag != tagText {
			v.AppendNull()
			continue
		}
		text := row[place].text
		if x.retyped[i] && v.Type.Kind != catalog.String {
			text = []byte(shortestNumber(string(text)))
		}
		// A value that the old type cannot hold exactly is not the old value.
		if err := database.KeepPostgres(v, text); err != nil {
			return x.gap
		}
		if x.retyped[i] && shortestNumber(database.FormatPostgres(v, x.batch.Len)) != shortestNumber(string(text)) {
			return x.gap
		}
	}
	x.batch.EndRow(abi.Insert)
	if x.batch.Len < x.proof.source.setup.BatchRows {
		return nil
	}
	return x.flush()
}

func (x *expecter) flush() error {
	full := x.batch
	if full.Len == 0 {
		return nil
	}
	x.batch = changelog.NewBatch(x.proof.layout.table, 0)
	return x.proof.source.emit(pipeline.Chunk{
		Expect: &pipeline.Expectation{Stream: x.proof.stream, Batch: full, Columns: x.columns, Mismatch: x.gap}})
}

// shortestNumber drops the zeros that end a fraction.
func shortestNumber(text string) string {
	if !strings.Contains(text, ".") {
		return text
	}
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}
