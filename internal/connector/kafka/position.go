package kafka

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/millrace-project/millrace/internal/format/cdc"
)

const howToRestart = "to go on from what the topic holds, run `millrace job reset` on the job"

// position is how far a source has come. Sinks store it, so its keys never change.
type position struct {
	// Start has where the job first read each partition.
	Start offsets `json:"start"`
	Next  offsets `json:"next"`
	// Messages counts those between the two.
	Messages int64 `json:"messages"`
	// Topics has each topic's id, which tells it from a later one of that name.
	Topics map[string]string `json:"topics"`
	State  cdc.State         `json:"state,omitempty"`
	// Shared marks one worker's part, which is only for show: the group has the position.
	Shared bool   `json:"shared,omitempty"`
	Group  string `json:"group,omitempty"`
	// Letters has offsets of the dead-letter topic. Any letter for a message from Next on lies after them.
	Letters offsets `json:"letters,omitempty"`
}

// save returns a line for people, and then the position.
func (s *source) save() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Shared, s.Group = s.shared, s.group
	text, _ := json.Marshal(s.position) // it holds nothing that JSON cannot
	return append([]byte(s.Next.String()+"\n"), text...)
}

func parsePosition(saved []byte) (*position, error) {
	if saved == nil {
		return nil, nil
	}
	p := &position{}
	if _, text, _ := bytes.Cut(saved, []byte("\n")); json.Unmarshal(text, p) != nil || p.Next == nil || p.Start == nil {
		return nil, errors.New("the saved position is not a Kafka source's; " + howToRestart)
	}
	return p, nil
}

func sameTopics(before, now map[string]string) error {
	for topic, id := range before {
		if now[topic] != "" && now[topic] != id {
			return fmt.Errorf("topic %s was deleted and made again, so the job's offsets mean nothing in it; %s", topic, howToRestart)
		}
	}
	return nil
}

// Resume promises repeats although partitions interleave in no fixed order: Read first
// gives just the messages up to furthest, and a sink that has them skips them all.
func (s *source) Resume(ctx context.Context, saved, savedFurthest []byte) (repeats bool, err error) {
	s.resumes = true
	if s.shared {
		return false, nil
	}
	from, err := parsePosition(saved)
	if err == nil && !bytes.Equal(saved, savedFurthest) {
		s.furthest, err = parsePosition(savedFurthest)
	}
	if err != nil {
		return false, err
	}
	wasShared := from != nil && from.Shared || s.furthest != nil && s.furthest.Shared
	if wasShared {
		from, s.furthest = nil, nil
	}
	last := cmp.Or(s.furthest, from)
	if last == nil {
		return false, s.startAlone(ctx, wasShared)
	}
	if err := sameTopics(last.Topics, s.Topics); err != nil {
		return false, err
	}
	next := maps.Clone(last.Start)
	s.Letters = cmp.Or(from, last).Letters
	if from != nil {
		maps.Copy(next, from.Next)
		s.Messages, s.State = from.Messages, from.State
	}
	maps.DeleteFunc(next, func(p partition, _ int64) bool { return s.Topics[p.topic] == "" })
	if s.Next, err = s.complete(ctx, next, s.ends); err != nil {
		return false, err
	}
	s.Start, s.untold = maps.Clone(s.Next), maps.Clone(s.Next)
	maps.Copy(s.Start, last.Start)
	if s.changes != nil {
		err = s.changes.Restore(s.State)
	}
	return s.furthest != nil, err
}

// complete returns an offset for each of some partitions: the one given, which
// must still be in the log, or else the log's start.
func (s *source) complete(ctx context.Context, given, partitions offsets) (offsets, error) {
	starts, err := s.list(ctx, s.admin.ListStartOffsets, partitions.topics()...)
	if err != nil {
		return nil, err
	}
	ends, err := s.list(ctx, s.admin.ListEndOffsets, partitions.topics()...)
	if err != nil {
		return nil, err
	}
	all := offsets{}
	for _, p := range partitions.sorted() {
		offset, ok := given[p]
		if !ok {
			offset = starts[p]
		}
		if all[p] = offset; offset < starts[p] || offset > ends[p] {
			return nil, &outOfRange{p, offset, starts[p], ends[p], howToRestart}
		}
	}
	return all, nil
}

// outOfRange is the fault of an offset to read that is not in its partition's log.
type outOfRange struct {
	in                 partition
	offset, start, end int64
	advice             string
}

func (e *outOfRange) Error() string {
	why := fmt.Sprintf("the log ends at %d", e.end)
	if e.offset < e.start {
		why = fmt.Sprintf("the messages up to %d were deleted before the job read them, as by retention", e.start-1)
	}
	return fmt.Sprintf("%s: offset %d is out of range: %s; %s", e.in, e.offset, why, e.advice)
}
