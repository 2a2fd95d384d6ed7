package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/millrace-project/millrace/internal/connector/plugin"
)

func (s *source) readStartMode() error {
	o, listed := s.setup.Options, map[string]string{}
	for mode, option := range map[string]string{timestamp: "start_mode.timestamp", specificOffsets: "start_mode.offsets"} {
		if o.String("start_mode") != mode {
			if err := plugin.Refuse(s.setup, "the start_mode "+o.String("start_mode"), option); err != nil {
				return err
			}
		} else if o.Get(option) == nil {
			return fmt.Errorf("the start_mode %s needs the option %q", mode, option)
		}
	}
	if o.Int("start_mode.timestamp") < 0 {
		return errors.New(`option "start_mode.timestamp" is in milliseconds since 1970, and cannot be negative`)
	}
	err := flatten(o.Get("start_mode.offsets"), "", listed)
	s.listed = offsets{}
	for name, text := range listed {
		var p partition
		err = cmp.Or(err, p.UnmarshalText([]byte(name)))
		offset, bad := strconv.ParseInt(text, 10, 64)
		if s.listed[p] = offset; bad != nil || offset < 0 {
			err = cmp.Or(err, fmt.Errorf("the offset of %s must be a whole number, not below 0", name))
		}
	}
	if err != nil {
		return fmt.Errorf(`option "start_mode.offsets": %w`, err)
	}
	return nil
}

// stored is what a group has committed for the source's partitions.
type stored struct {
	// own has the offsets that a Millrace job wrote, foreign those of anything else,
	// and void those from before the job was reset.
	own, foreign, void offsets
	// generation is the highest among own.
	generation int64
}

// tag is the metadata of the offsets that a job commits, before its generation.
const tag = "millrace "

func (s *source) stored(ctx context.Context) (stored, error) {
	st := stored{own: offsets{}, foreign: offsets{}, void: offsets{}}
	if s.group == "" {
		return st, nil
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	found, err := s.admin.FetchOffsets(ctx, s.group)
	// A new cluster makes its topic of offsets at the first such request, and has no coordinator until then.
	for kerr.IsRetriable(cmp.Or(err, found.Error())) && plugin.Sleep(ctx, 100*time.Millisecond) == nil {
		found, err = s.admin.FetchOffsets(ctx, s.group)
	}
	if err = cmp.Or(err, found.Error()); err != nil {
		return st, s.explain(fmt.Errorf("group %s: %w", s.group, err))
	}
	found.Each(func(o kadm.OffsetResponse) {
		p := partition{o.Topic, o.Partition}
		text, tagged := strings.CutPrefix(o.Metadata, tag)
		switch generation, _ := strconv.ParseInt(text, 10, 64); {
		case o.At < 0 || !s.reads(o.Topic):
		case !tagged:
			st.foreign[p] = o.At
		case generation < s.generation:
			st.void[p] = o.At
		default:
			st.own[p] = o.At
			st.generation = max(st.generation, generation)
		}
	})
	return st, nil
}

// byStartMode returns where a job with no position starts, given the group's offsets that count.
func (s *source) byStartMode(ctx context.Context, group offsets) (_ offsets, err error) {
	given := maps.Clone(group)
	switch s.setup.Options.String("start_mode") {
	case earliest:
		given = nil
	case latest:
		given = s.ends
	case timestamp:
		given, err = s.list(ctx, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
			return s.admin.ListOffsetsAfterMilli(ctx, s.setup.Options.Int("start_mode.timestamp"), topics...)
		}, s.ends.topics()...)
	case specificOffsets:
		given = s.listed
		for _, p := range given.sorted() {
			if _, ok := s.ends[p]; !ok {
				return nil, fmt.Errorf(`option "start_mode.offsets" names %s, which is not among the source's partitions`, p)
			}
		}
	default:
		for _, p := range s.ends.sorted() {
			if _, ok := given[p]; !ok && s.offsetReset == latest {
				given[p] = s.ends[p]
			} else if !ok && s.offsetReset != earliest {
				return nil, fmt.Errorf("group %s has no offset for %s, and auto.offset.reset is none", s.group, p)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	starts, err := s.complete(ctx, given, s.ends)
	if fault, ok := errors.AsType[*outOfRange](err); ok {
		fault.advice = "to start from what the topic holds, set start_mode: earliest"
	}
	return starts, err
}

// startAlone settles where a job starts whose sinks have no position. What it told its own group does not
// count: the target that held those rows is gone, or is not this one.
func (s *source) startAlone(ctx context.Context, wasShared bool) error {
	st, err := s.stored(ctx)
	if err != nil {
		return err
	}
	named := s.setup.Options.String("consumer.group") != ""
	ranBefore := len(st.own) > 0 && s.setup.Options.String("start_mode") == groupOffsets
	switch {
	case s.setup.Rebuild:
		clear(st.foreign)
	case ranBefore && named && s.plan.NeedsAll && !wasShared:
		return fmt.Errorf("group %s has offsets from a run whose rows are not here; give that run's --home, or read everything "+
			"with start_mode: earliest, or go on without those rows with start_mode: specific_offsets (%s)", s.group, st.own)
	case wasShared, ranBefore && named:
		maps.Copy(st.foreign, st.own)
		s.setup.Warn(fmt.Errorf("the job has no saved position here, so it starts where group %s has come to", s.group))
	case ranBefore:
		if err := s.checkUnsent(ctx); err != nil {
			return err
		}
	}
	if wasShared && !s.setup.Rebuild {
		s.Next, err = s.complete(ctx, st.foreign, s.ends)
	} else {
		s.Next, err = s.byStartMode(ctx, st.foreign)
	}
	s.Start, s.untold = maps.Clone(s.Next), maps.Clone(s.Next)
	return err
}

// checkUnsent stops a job that has run before, and has lost its position, from sending a topic's messages again.
func (s *source) checkUnsent(ctx context.Context) error {
	for _, k := range s.links.sinks {
		if s.links.checkpoints[k.setup.Label].found { // for other topics than these
			continue
		}
		for _, topic := range k.fixedTopics() {
			written, err := k.isWritten(ctx, topic)
			if err != nil {
				return err
			}
			if written {
				return fmt.Errorf("the job has run before and topic %s has messages, but this store has no position for it; "+
					"give its --home, or go on from its group with consumer.group: %s, or send everything with start_mode: earliest", topic, s.group)
			}
		}
	}
	return nil
}

// checkRemembered stops a job whose group has no offsets although its workers had committed some.
func (s *source) checkRemembered() error {
	last, _ := parsePosition(s.plan.Position) // one of another kind of source says nothing of this one
	if last == nil || !last.Shared || last.Group != s.group || last.Messages == 0 || !maps.Equal(last.Topics, s.Topics) {
		return nil
	}
	return fmt.Errorf("group %s has lost its offsets, as after offsets.retention.minutes; the last worker here had come to %s; "+
		"run `millrace job reset` on the job, and say where to start with start_mode", s.group, last.Next)
}

// seed applies the start mode to a group that the workers will share. Kafka takes
// such a commit only while the group has no member, so none is ever set back.
func (s *source) seed(ctx context.Context) error {
	for deadline := time.Now().Add(s.patience()); ; {
		st, err := s.stored(ctx)
		if s.generation = max(s.generation, st.generation); err != nil || len(st.own) > 0 {
			return err
		}
		if len(st.foreign)+len(st.void) == 0 {
			if err := s.checkRemembered(); err != nil {
				return err
			}
		}
		starts, err := s.byStartMode(ctx, st.foreign)
		if err != nil {
			return err
		}
		// Workers go on from the group's offsets, and else from the log's start. That may be all it takes.
		if oldest, err := s.complete(ctx, nil, s.ends); err != nil || len(st.foreign)+len(st.void) == 0 && maps.Equal(oldest, starts) {
			return err
		}
		if err = s.tell(ctx, identity{generation: -1}, starts); !errors.Is(err, errNotMember) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("group %s has members, so the start mode cannot be applied to it; stop them, or set another consumer.group", s.group)
		}
		if err := plugin.Sleep(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}
