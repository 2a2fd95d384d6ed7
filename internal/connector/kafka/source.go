package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/abi"
	"github.com/millrace-project/millrace/catalog"
	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/internal/executor"
	"github.com/millrace-project/millrace/internal/format/cdc"
	"github.com/millrace-project/millrace/internal/suggest"
	"github.com/millrace-project/millrace/pipeline"
)

type source struct {
	*cluster
	setup *pipeline.Setup
	links *links
	// names lists the topics, unless a pattern chooses them.
	names   []string
	pattern *regexp.Regexp
	group   string
	// listed has the offsets of the start mode specific_offsets.
	listed offsets
	// One of plain and changes decodes the messages.
	plain   *plainReader
	changes *cdc.Reader
	warned  sync.Map
	letters *letters

	// These are set as the job starts. member is nil if the job has no group.
	member     *member
	shared     bool
	resumes    bool
	generation int64
	interval   time.Duration
	// furthest is the position of a sink that is ahead of the others, or nil.
	furthest *position
	commit   func()
	plan     executor.GroupPlan
	// lastTurn is closed when the latest chunk has had its turn. It belongs to Read.
	lastTurn chan struct{}

	// mu guards the rest, which Read shares with the goroutine that finishes chunks.
	mu sync.Mutex
	// position is the one after the chunks that are finished, and inFlight has the others, in order.
	position
	inFlight []*chunk
	// untold has the offsets that the group has yet to learn, and ends where the partitions now end.
	untold, ends offsets
	// lettered counts the dead letters that an earlier run has sent for messages that are read again.
	lettered map[letterID]int
}

// chunk is consecutive messages of one partition. One that is empty only brings news to the job.
type chunk struct {
	partition
	// records has the markers of transactions too; messages does not count them.
	records  []*kgo.Record
	messages int64
	next     int64
	// A CDC format has its turn in run. A plain one waits for turn, and then closes passed.
	run          *cdc.Run
	turn, passed chan struct{}
}

func openSource(ctx context.Context, setup *pipeline.Setup) (pipeline.Source, error) {
	s := &source{setup: setup, links: linksOf(setup), untold: offsets{}, commit: func() {}, lastTurn: make(chan struct{})}
	close(s.lastTurn)
	if s.group = setup.Options.String("consumer.group"); s.group == "" && setup.Job != "" {
		s.group = nameOf(setup)
	}
	err := cmp.Or(s.readTopics(), s.readStartMode(), checkFormat(setup))
	if err != nil {
		return nil, err
	}
	if s.cluster, err = connect(ctx, setup); err != nil {
		return nil, err
	}
	if err = s.survey(ctx); err == nil && len(s.ends) == 0 {
		err = fmt.Errorf("the pattern %q matches the whole name of no topic", setup.Options.String("topic"))
	}
	if s.links.sources = append(s.links.sources, s); err == nil {
		s.letters, err = s.links.planLetters(setup, s.cluster)
	}
	if err == nil {
		err = s.settleStreams(ctx)
	}
	if err != nil {
		s.conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) readTopics() (err error) {
	given := s.setup.Options.Get("topic")
	if s.setup.Options.Bool("pattern") {
		text, _ := abi.Text(given)
		if _, err = regexp.Compile(text); err == nil {
			s.pattern, err = regexp.Compile("^(?:" + text + ")$")
		}
		if err != nil {
			return fmt.Errorf(`option "topic" must be a regular expression, such as 'orders_.*': %w`, err)
		}
		return nil
	}
	o, err := abi.CheckOptions([]abi.Option{{Name: "topic", Type: abi.ListOption}}, abi.Map{{Key: "topic", Value: given}}, nil)
	if s.names = slices.Compact(slices.Sorted(slices.Values(o.List("topic")))); err == nil && len(s.names) == 0 {
		return errors.New(`option "topic" is empty`)
	}
	for _, name := range s.names {
		if err := checkTopic(name); err != nil {
			return fmt.Errorf("%w; for a regular expression, set pattern: true", err)
		}
	}
	return err
}

// reads reports whether the source takes a topic, now or once that exists.
func (s *source) reads(topic string) bool {
	return slices.Contains(s.names, topic) || s.pattern != nil && s.pattern.MatchString(topic) && !strings.HasPrefix(topic, positionPrefix)
}

// survey finds the partitions and where their committed messages end. A topic that was made anew is an error.
func (s *source) survey(ctx context.Context) error {
	topics, err := s.topics(ctx, s.names...)
	if err != nil {
		return err
	}
	ids := map[string]string{}
	var names []string
	for _, t := range topics.Sorted() {
		switch {
		case !s.reads(t.Topic):
		case errors.Is(t.Err, kerr.UnknownTopicOrPartition):
			all, _ := s.topics(ctx) // only for a hint
			return fmt.Errorf("there is no topic %q at %s%s", t.Topic, s.servers, cmp.Or(suggest.Hint(t.Topic, all.Names()), "; create it first"))
		case t.Err != nil:
			return s.explain(fmt.Errorf("topic %s: %w", t.Topic, t.Err))
		default:
			ids[t.Topic], names = t.ID.String(), append(names, t.Topic)
		}
	}
	ends, err := s.list(ctx, s.admin.ListCommittedOffsets, names...)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := sameTopics(s.Topics, ids); err != nil {
		return err
	}
	s.Topics, s.ends = ids, ends
	return nil
}

func (s *source) warnOnce(key string, err error) {
	if _, done := s.warned.LoadOrStore(key, true); !done {
		s.setup.Warn(err)
	}
}

func (s *source) Streams() []changelog.Stream {
	if s.changes != nil {
		return s.changes.Streams()
	}
	return []changelog.Stream{s.plain.stream}
}

func (s *source) Traits() pipeline.Traits {
	evolves := s.changes != nil && s.changes.Evolves() || s.plain != nil && s.plain.inferred
	return pipeline.Traits{Resumable: true, Log: true, Endless: s.setup.Streaming, Evolves: evolves}
}

// Planned takes what only the whole plan shows.
func (s *source) Planned(plan executor.GroupPlan) {
	s.plan = plan
	if s.plain == nil {
		return
	}
	if s.plain.inferred {
		s.plain.resume(plan.Tables[0])
	}
	stream := s.plain.stream
	s.plain.copiesTombstones = plan.Copies && stream.Mode == abi.Append &&
		!slices.ContainsFunc(stream.Table.Columns, func(c catalog.Column) bool { return c.NotNull }) &&
		!slices.ContainsFunc(s.links.sinks, func(k *sink) bool { return !k.passesTombstones() })
}

// AvoidChange says how to keep the columns as they are, if they follow the messages' values.
func (s *source) AvoidChange() string {
	if s.plain == nil {
		return ""
	}
	return `to keep the columns as they are, declare them in the source's "schema"`
}

func (s *source) SkipsBadRecords() bool {
	return s.setup.Options.String("format_error_handle_way") == "skip"
}

func (s *source) DeadLetters() any { return s.letters.orNil() }

func (s *source) CommitWith(commit func()) { s.commit = commit }

// Finished moves the position past the oldest chunk in flight.
func (s *source) Finished() (lag, rebalances int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.inFlight[0]
	if s.inFlight = slices.Delete(s.inFlight, 0, 1); c.topic != "" {
		s.Next[c.partition], s.untold[c.partition] = c.next, c.next
		s.Messages += c.messages
	}
	if c.run != nil {
		s.State = c.run.State
	}
	return s.lag(), s.member.rebalances()
}

// lag counts the offsets that are left in this worker's partitions. mu is held.
func (s *source) lag() (total int64) {
	for p, next := range s.Next {
		total += max(s.ends[p]-next, 0)
	}
	return total
}

// takeUntold returns the offsets that the group has yet to learn, for the caller to tell it.
func (s *source) takeUntold() offsets {
	s.mu.Lock()
	defer s.mu.Unlock()
	untold := s.untold
	s.untold = offsets{}
	return untold
}

// Committed tells the group of the offsets, unless a sink has done so in its transaction.
func (s *source) Committed(ctx context.Context, _ []byte) error {
	untold := s.takeUntold()
	if s.member == nil || len(untold) == 0 || !s.setup.Options.Bool("commit_on_checkpoint") {
		return nil
	}
	err := s.tell(ctx, s.member.identity(), untold)
	if err == nil || s.shared {
		if err != nil {
			s.member.fail(err)
		}
		return err
	}
	s.warnOnce("tell", fmt.Errorf("%w; the job's own position is safe, but tools may show too much lag", err))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.untold = untold
	return nil
}

func (s *source) Close() error {
	s.member.leave()
	s.letters.close()
	s.conn.Close()
	return nil
}
