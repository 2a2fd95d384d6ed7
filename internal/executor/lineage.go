package executor

import (
	"slices"

	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/pipeline"
)

// untouched reports, for each column of a source's table, whether its values reach one of a sink's streams as they are.
func (p *Plan) untouched(from *StageTable, sink pipeline.Sink, stream int) []bool {
	// sources has, for each slot that the rows reach, the source's column behind each of its own.
	own := make([]int, len(from.Table.Columns))
	for i := range own {
		own[i] = i
	}
	sources := map[int][]int{from.slot: own}
	kept := make([]bool, len(own))
	for _, n := range p.nodes {
		switch n := n.(type) {
		case *step:
			n.trace(sources)
		case *retractor:
			sources[n.to] = sources[n.in.slot]
		case *union:
			n.trace(sources)
		case *output:
			if n.stream != stream || n.stage.sink != sink {
				continue
			}
			for _, column := range sources[n.from] {
				if column != catalog.Computed {
					kept[column] = true
				}
			}
		}
	}
	return kept
}

func (s *step) trace(sources map[int][]int) {
	in := sources[s.in.slot]
	if in == nil {
		return
	}
	out := slices.Clone([]int(s.transform.Lineage))
	for i, from := range out {
		if from != catalog.Computed {
			out[i] = in[from]
		}
	}
	sources[s.out.slot] = out
	for _, side := range s.sides {
		sources[side.slot] = slices.Repeat([]int{catalog.Computed}, len(side.Table.Columns))
	}
}

// trace counts a column as untouched only if it is so on every way into the union.
func (u *union) trace(sources map[int][]int) {
	var united []int
	for _, slot := range u.from {
		if united == nil {
			united = slices.Clone(sources[slot])
		}
		for i, column := range sources[slot] {
			if united[i] != column {
				united[i] = catalog.Computed
			}
		}
	}
	sources[u.to] = united
}
