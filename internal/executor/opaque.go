package executor

import (
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/changes"
	"github.com/millrace-project/millrace/pipeline"
)

// withoutOpaque fails the rows that have an opaque value in a column that a
// stage does not take, and returns the others, or nil. Every row passes here on its
// way to a guest or a sink, so neither sees the zero that stands in such a value's place.
func (p *pass) withoutOpaque(stage *Stage, s changelog.Stream, b *changelog.Batch, takes func(column int) bool) *changelog.Batch {
	var refused []int
	for c, v := range b.Columns {
		if len(v.Opaque) > 0 && !takes(c) {
			refused = append(refused, c)
		}
	}
	if refused == nil {
		return b
	}
	good, faults := changes.OpaqueFilter{Stream: s, Columns: refused, Stop: p.stop, OldRowsSeen: p.oldRowsKept}.Apply(b)
	for _, f := range faults {
		p.fail(stage, s.Table, f)
	}
	if good.Len == 0 {
		return nil
	}
	return good
}

func (o *output) takesOpaque(column int) bool {
	sink, ok := o.stage.sink.(pipeline.OpaqueTaker)
	return ok && sink.TakesOpaque(o.stream, column) || !o.reads(column)
}
