package pgcdc

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pglogrepl"
)

// origin names the log that a position is in.
type origin struct {
	System   string `json:"system"`
	Timeline int32  `json:"timeline"`
}

// commit is the last transaction with changes before a position.
// If there was none it has no Time, and At is where the job began.
type commit struct {
	At   logPoint `json:"at"`
	Time int64    `json:"time,omitempty"`
}

func commitOf(begin *pglogrepl.BeginMessage) commit {
	return commit{At: logPoint{begin.FinalLSN}, Time: begin.CommitTime.UnixMicro()}
}

func (s *source) identify(ctx context.Context) error {
	system, err := pglogrepl.IdentifySystem(ctx, s.replication)
	s.origin = origin{system.SystemID, system.Timeline}
	return err
}

// checkOrigin fails unless the server's log continues the one that a position is in.
func (s *source) checkOrigin(ctx context.Context, was origin, lsn pglogrepl.LSN) error {
	if was.System != s.origin.System {
		return s.gap(CauseLog, "the server is another cluster than the one that the job has followed, as after a restore or an upgrade")
	}
	if was.Timeline == s.origin.Timeline {
		return nil
	}
	var history pglogrepl.TimelineHistoryResult
	if s.origin.Timeline > was.Timeline {
		var err error
		if history, err = pglogrepl.TimelineHistory(ctx, s.replication, s.origin.Timeline); err != nil {
			return fmt.Errorf("read the history of timeline %d: %w", s.origin.Timeline, err)
		}
	}
	// Each line has an ancestor of the timeline, and the point at which it was left.
	for line := range strings.Lines(string(history.Content)) {
		var timeline int32
		var point string
		if _, err := fmt.Sscan(line, &timeline, &point); err != nil || timeline != was.Timeline {
			continue
		}
		if left, err := pglogrepl.ParseLSN(point); err == nil && left >= lsn {
			return nil
		}
	}
	return s.gap(CauseLog, "the server is on timeline %d, which does not continue timeline %d from the saved position %s, "+
		"as after a restore or a failover", s.origin.Timeline, was.Timeline, lsn)
}

// checkLastCommit catches a server restored from a copy of its files, which keeps its timeline. Its slot is then behind
// the position, as it also is after a crash. So this reads the log between them, which must end as the job read it.
func (s *source) checkLastCommit(ctx context.Context, confirmed pglogrepl.LSN) error {
	if confirmed >= s.lsn {
		return nil
	}
	var last commit
	err := s.replay(ctx, confirmed, s.lsn, func(begin *pglogrepl.BeginMessage, _ []byte) error {
		last = commitOf(begin)
		return nil
	})
	if err != nil || last == s.lastCommit {
		return err
	}
	expected := s.lastCommit.Time != 0 && s.lastCommit.At.LSN >= confirmed
	if !expected && last.At.LSN < s.lastCommit.At.LSN {
		return nil
	}
	return s.gap(CauseLog, "the server's log before the saved position %s is not the one that the job read, as after a restore", s.lsn)
}
