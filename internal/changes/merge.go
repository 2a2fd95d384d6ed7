package changes

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
)

// Merge unites batches of one row type that descend from the same source batch,
// in the order of their positions, so that the result does not depend on where
// the source was cut. Update pairs stay together. All must have positions.
func Merge(batches []*changelog.Batch) *changelog.Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	var units []span
	start := 0
	for _, b := range batches {
		for i := 0; i < b.Len; i++ {
			unit := span{start + i, start + i + 1}
			if isPair(b.Kinds, i) {
				unit.end++
				i++
			}
			units = append(units, unit)
		}
		start += b.Len
	}
	all := concat(batches...)
	slices.SortStableFunc(units, func(a, b span) int { return int(all.Positions[a.start] - all.Positions[b.start]) })
	rows := make([]int32, 0, all.Len)
	for _, unit := range units {
		for row := unit.start; row < unit.end; row++ {
			rows = append(rows, int32(row))
		}
	}
	return all.Take(rows)
}

// concat joins batches that all have positions, or none.
func concat(batches ...*changelog.Batch) *changelog.Batch {
	out := &changelog.Batch{Carried: batches[0].Carried}
	for _, c := range batches[0].Columns {
		out.Columns = append(out.Columns, abi.NewVector(c.Type, 0))
	}
	timed := slices.ContainsFunc(batches, func(b *changelog.Batch) bool { return b.EventTimes != nil })
	if timed {
		out.EventTimes = abi.NewVector(catalog.TypeOf(catalog.BigInt), 0)
	}
	for _, b := range batches {
		for i, c := range out.Columns {
			c.AppendRange(b.Columns[i], 0, b.Len)
		}
		if timed {
			out.EventTimes.AppendRange(Times(b), 0, b.Len)
		}
		out.Positions = append(out.Positions, b.Positions...)
		for i := range b.Len {
			out.EndRow(b.Kind(i))
		}
	}
	return out
}

// Times returns EventTimes, or a vector of NULLs if there are none.
func Times(b *changelog.Batch) *abi.Vector {
	if b.EventTimes != nil {
		return b.EventTimes
	}
	unknown := abi.NewVector(catalog.TypeOf(catalog.BigInt), b.Len)
	for range b.Len {
		unknown.AppendNull()
	}
	return unknown
}

// Cut returns where a batch that starts at row start should end, to hold at
// most the given rows and about the given bytes. It goes past them rather than
// part an update pair, or the rows of one source record.
func Cut(b *changelog.Batch, start, rows, bytes int) (end int) {
	end = min(start+rows, b.Len)
	for end-start > 1 && b.Size(start, end) > bytes {
		end = start + (end-start)/2
	}
	for end < b.Len && (isPair(b.Kinds, end-1) || b.Positions != nil && b.Positions[end] == b.Positions[end-1]) {
		end++
	}
	return end
}

// Before returns the rows before row i, less the -U of which it is the +U.
func Before(b *changelog.Batch, i int) *changelog.Batch {
	if i > 0 && isPair(b.Kinds, i-1) {
		i--
	}
	return b.Slice(0, i)
}
