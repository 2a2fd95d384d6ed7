package pipeline

import (
	"slices"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/changelog"
)

// Summary is the counts and timings of a run.
type Summary struct {
	// RowsRead includes the records that could not be read.
	RowsRead int64 `json:"rows_read"`
	// RowsWritten adds up all sinks.
	RowsWritten int64 `json:"rows_written"`
	RowsFailed  int64 `json:"rows_failed"`
	// UpdatesDeleted counts the updates whose new row failed, and which so deleted the old one downstream.
	UpdatesDeleted int64 `json:"updates_turned_into_deletes"`
	// DeletesIgnored counts the deletes of keys that were never seen.
	DeletesIgnored int64 `json:"deletes_ignored"`
	SchemaChanges  int64 `json:"schema_changes"`
	Commits        int64 `json:"commits"`
	Reconnects     int64 `json:"reconnects"`
	// Rebalances counts the times that a consumer group has assigned this worker its partitions.
	Rebalances int64 `json:"rebalances,omitempty"`
	// Lag counts the offsets in them that it has yet to process.
	Lag int64 `json:"lag,omitempty"`
	// Resumed is set if the run went on from a saved position.
	Resumed bool           `json:"resumed"`
	Seconds float64        `json:"seconds"`
	Engine  string         `json:"engine"`
	Stages  []StageSummary `json:"stages"`
}

// StageSummary is one stage's part of a Summary.
type StageSummary struct {
	Name       string `json:"name"`
	Role       Role   `json:"role"`
	RowsIn     int64  `json:"rows_in"`
	RowsOut    int64  `json:"rows_out"`
	RowsFailed int64  `json:"rows_failed"`
	// Kinds splits RowsOut.
	Kinds KindCounts `json:"kinds"`
	// Seconds is a transform's time, added up over the workers.
	Seconds float64 `json:"seconds,omitempty"`
}

// KindCounts counts rows by kind.
type KindCounts struct {
	Insert       int64 `json:"+I"`
	UpdateBefore int64 `json:"-U"`
	UpdateAfter  int64 `json:"+U"`
	Delete       int64 `json:"-D"`
}

func (k *KindCounts) add(more KindCounts) {
	k.Insert += more.Insert
	k.UpdateBefore += more.UpdateBefore
	k.UpdateAfter += more.UpdateAfter
	k.Delete += more.Delete
}

func newSummary(p *Plan) *Summary {
	s := &Summary{Engine: p.config.Runtime.Engine(), Resumed: p.Resumed()}
	for _, stage := range p.Stages {
		s.Stages = append(s.Stages, StageSummary{Name: stage.Label, Role: stage.Role})
	}
	return s
}

// After returns the counts of an earlier attempt at the same job, which may be nil, with s's added.
func (s *Summary) After(earlier *Summary) *Summary {
	if earlier == nil {
		return s
	}
	total := *earlier
	total.Stages = slices.Clone(earlier.Stages)
	total.add(s.Stages)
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

func (s *StageSummary) countOut(b *changelog.Batch) {
	n := [4]int64{abi.Insert: int64(b.Len - len(b.Kinds))}
	for _, kind := range b.Kinds {
		n[kind&3]++
	}
	s.RowsOut += int64(b.Len)
	s.Kinds.add(KindCounts{n[abi.Insert], n[abi.UpdateBefore], n[abi.UpdateAfter], n[abi.Delete]})
}

// uncount takes back a row that a sink has refused.
func (s *StageSummary) uncount(kind abi.RowKind) {
	var n [4]int64
	n[kind&3]--
	s.RowsOut--
	s.Kinds.add(KindCounts{n[abi.Insert], n[abi.UpdateBefore], n[abi.UpdateAfter], n[abi.Delete]})
}

func (s *Summary) add(counts []StageSummary) {
	for i, c := range counts {
		stage := &s.Stages[i]
		stage.RowsIn += c.RowsIn
		stage.RowsOut += c.RowsOut
		stage.RowsFailed += c.RowsFailed
		stage.Seconds += c.Seconds
		stage.Kinds.add(c.Kinds)
		switch stage.Role {
		case SourceRole:
			s.RowsRead += c.RowsIn
		case SinkRole:
			s.RowsWritten += c.RowsOut
		}
	}
}
