package executor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/pipeline"
)

// origin is what a row's position counts in.
type origin struct {
	name, unit string
	// showsKey is set if errors name the row's key too.
	showsKey bool
}

func originOf(part changelog.Part) origin { return origin{part.Origin, part.Unit, part.ShowKey} }

func (o origin) at(first, last int64) string {
	place := fmt.Sprintf("%s %d", cmp.Or(o.unit, "row"), first)
	if last > first {
		place = fmt.Sprintf("%ss %d to %d", cmp.Or(o.unit, "row"), first, last)
	}
	if o.name == "" {
		return place
	}
	return o.name + ": " + place
}

func (o origin) atRow(position int64, key string) string {
	if key == "" {
		return o.at(position, 0)
	}
	return o.at(position, 0) + ": " + key
}

// failure is a row that failed at a stage.
type failure struct {
	changes.Fault
	origin origin
	stage  *Stage
	table  *catalog.Table
	// key names the row at its source, or is "".
	key string
}

func (f failure) error() error {
	if f.stage.Role == pipeline.SourceRole && f.origin.name != "" {
		return fmt.Errorf("%s: %w", f.origin.atRow(f.Position, f.key), f.Err)
	}
	return fmt.Errorf("%s: %w", f.origin.atRow(f.Position, f.key), f.stage.named(f.Err))
}

func (p *pass) fail(stage *Stage, table *catalog.Table, fault changes.Fault) {
	p.failures = append(p.failures, p.failure(stage, table, fault))
}

func (p *pass) failure(stage *Stage, table *catalog.Table, fault changes.Fault) failure {
	f := failure{Fault: fault, origin: p.origin, stage: stage, table: table}
	switch {
	case !p.origin.showsKey || fault.Batch == nil:
	case stage.Role == pipeline.SourceRole:
		f.key = changes.NameKey(table, fault.Batch, fault.Row)
	default:
		f.key = p.sourceKey(fault.Position, fault.Batch.Kind(fault.Row).Adds())
	}
	return f
}

// sourceKey names the source's row at a position, since a transform may have
// dropped or changed the key. Of an update it takes the new row if adds is set.
func (p *pass) sourceKey(position int64, adds bool) string {
	if !p.origin.showsKey {
		return ""
	}
	positions := p.input.Positions
	row, found := slices.BinarySearch(positions, position)
	if !found {
		return ""
	}
	for adds && row+1 < len(positions) && positions[row+1] == position {
		row++
	}
	return changes.NameKey(p.inputTable, p.input, row)
}

// locate says which rows an error came from.
func (p *pass) locate(b *changelog.Batch, err error) error {
	first, last := b.Position(0), b.Position(b.Len-1)
	if position, ok := positionOf(err); ok {
		first, last = position, position
	}
	if first < last {
		return fmt.Errorf("%s: %w", p.origin.at(first, last), err)
	}
	return fmt.Errorf("%s: %w", p.origin.atRow(first, p.sourceKey(first, true)), err)
}

// culprit returns the row that an encoder's error is about, so that its key can
// be named. It returns all of b if no row alone gives that error, or if every row fails.
func (p *pass) culprit(encoder pipeline.Encoder, stream int, b *changelog.Batch, err error) *changelog.Batch {
	if _, told := positionOf(err); told || !p.origin.showsKey {
		return b
	}
	var found *changelog.Batch
	somePass := false
	for start := 0; start < b.Len; {
		end := changes.Cut(b, start, 1, batchBytes)
		row := b.Slice(start, end)
		_, rowErr := encoder.Encode(stream, row)
		if rowErr == nil {
			somePass = true
		} else if found == nil && rowErr.Error() == err.Error() {
			found = row
		}
		if found != nil && somePass {
			return found
		}
		start = end
	}
	return b
}

// positionOf returns the position of the row that a sink's error is about, if it tells.
func positionOf(err error) (position int64, ok bool) {
	var row interface{ Position() int64 }
	if !errors.As(err, &row) {
		return 0, false
	}
	return row.Position(), true
}
