package executor

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

func addKinds(k *pipeline.KindCounts, n [4]int64) {
	k.Insert += n[abi.Insert]
	k.UpdateBefore += n[abi.UpdateBefore]
	k.UpdateAfter += n[abi.UpdateAfter]
	k.Delete += n[abi.Delete]
}

func newSummary(p *Plan) *pipeline.Summary {
	s := &pipeline.Summary{Engine: p.config.Runtime.Engine(), Resumed: p.Resumed()}
	for _, stage := range p.Stages {
		s.Stages = append(s.Stages, pipeline.StageSummary{Name: stage.Label, Role: stage.Role})
	}
	return s
}

// AddAttempt returns the counts of an earlier attempt at the same job, which may be nil, with s's added.
func AddAttempt(s, earlier *pipeline.Summary) *pipeline.Summary {
	if earlier == nil {
		return s
	}
	total := *earlier
	total.Stages = slices.Clone(earlier.Stages)
	addCounts(&total, s.Stages)
	total.RowsFailed += s.RowsFailed
	total.UpdatesDeleted += s.UpdatesDeleted
	total.DeletesIgnored += s.DeletesIgnored
	total.SchemaChanges += s.SchemaChanges
	total.Commits += s.Commits
	total.Rebalances += s.Rebalances
	total.Lag = s.Lag
	total.Seconds += s.Seconds
	return &total
}

func countOut(s *pipeline.StageSummary, b *changelog.Batch) {
	n := [4]int64{abi.Insert: int64(b.Len - len(b.Kinds))}
	for _, kind := range b.Kinds {
		n[kind&3]++
	}
	s.RowsOut += int64(b.Len)
	addKinds(&s.Kinds, n)
}

// uncount takes back a row that a sink has refused.
func uncount(s *pipeline.StageSummary, kind abi.RowKind) {
	var n [4]int64
	n[kind&3]--
	s.RowsOut--
	addKinds(&s.Kinds, n)
}

func addCounts(s *pipeline.Summary, counts []pipeline.StageSummary) {
	for i, c := range counts {
		stage := &s.Stages[i]
		stage.RowsIn += c.RowsIn
		stage.RowsOut += c.RowsOut
		stage.RowsFailed += c.RowsFailed
		stage.Seconds += c.Seconds
		addKinds(&stage.Kinds, [4]int64{c.Kinds.Insert, c.Kinds.UpdateBefore, c.Kinds.UpdateAfter, c.Kinds.Delete})
		switch stage.Role {
		case pipeline.SourceRole:
			s.RowsRead += c.RowsIn
		case pipeline.SinkRole:
			s.RowsWritten += c.RowsOut
		}
	}
}
