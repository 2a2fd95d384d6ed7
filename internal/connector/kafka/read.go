package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-project/millrace/changelog"
	"github.com/millrace-project/millrace/pipeline"
)

const (
	// pollWait is how long a rebalance or a fault may go unnoticed.
	pollWait   = 100 * time.Millisecond
	chunkBytes = 2 << 20
	// parting bounds each request that only spares others a wait: leaving the group, and aborting.
	parting = 3 * time.Second
)

// reading is one stretch of Read.
type reading struct {
	*source
	emit   func(pipeline.Chunk) error
	client *kgo.Client
	// next has this worker's partitions, as far as they are emitted. It is nil between two assignments.
	next offsets
	// until has where the input ended as the job began. A bounded reading stops there.
	until             offsets
	bounded, caughtUp bool
	// repeating is set while some sink already has the messages. Nothing commits then.
	repeating bool
	messages  int64

	surveyed time.Time
	// shown is the lag and the rebalances as the job last heard of them.
	shown [2]int64
	// others is how far the group had come when it was last seen to move, and when that was.
	others int64
	moved  time.Time
}

func (s *source) Read(ctx context.Context, emit func(pipeline.Chunk) error) error {
	if s.Next == nil {
		if err := s.startAlone(ctx, false); err != nil {
			return err
		}
	}
	if err := s.recallLetters(ctx); err != nil {
		return fmt.Errorf("dead-letter topic: %w", err)
	}
	r := &reading{source: s, emit: emit, until: maps.Clone(s.ends), bounded: !s.setup.Streaming, surveyed: time.Now()}
	if r.bounded {
		r.noteOpenTransactions(ctx)
	}
	if s.shared {
		r.client = s.member.client
		return r.run(ctx)
	}
	if r.next = maps.Clone(s.Next); s.furthest != nil {
		again := &reading{source: s, emit: emit, next: r.next, until: s.furthest.Next, bounded: true, repeating: true, messages: s.Messages}
		if err := again.runAlone(ctx); err != nil {
			return err
		}
		if again.messages != s.furthest.Messages {
			return errors.New("one sink is ahead of another, and the topic no longer has all the messages between them; refill them with `run --rebuild`")
		}
	}
	// Where the job starts is kept at once, or the start mode would be applied again after a crash.
	if err := r.send(&chunk{}); err != nil {
		return err
	}
	if !r.bounded || s.Letters != nil {
		s.commit()
	}
	return r.runAlone(ctx)
}

func (r *reading) noteOpenTransactions(ctx context.Context) {
	stable := r.until
	ends, err := r.list(ctx, r.admin.ListEndOffsets, stable.topics()...)
	if err == nil {
		stable, err = r.list(ctx, r.admin.ListCommittedOffsets, stable.topics()...)
	}
	for _, p := range ends.sorted() {
		if err == nil && stable[p] < ends[p] {
			r.setup.Warn(fmt.Errorf("%s has an open transaction at offset %d; the messages from there on are left for the next run", p, stable[p]))
			return
		}
	}
}

func (r *reading) runAlone(ctx context.Context) (err error) {
	wanted := maps.Clone(r.next)
	if maps.DeleteFunc(wanted, func(p partition, next int64) bool { return r.bounded && next >= r.until[p] }); len(wanted) == 0 && r.bounded {
		return nil
	}
	if r.client, err = r.newClient(slices.Concat(consuming, []kgo.Opt{kgo.ConsumePartitions(wanted.forClient())})...); err != nil {
		return err
	}
	defer r.client.Close()
	return r.run(ctx)
}

func (r *reading) run(ctx context.Context) error {
	for idle := 0; ; {
		if done, err := r.checkEnd(ctx); done || err != nil {
			return err
		}
		if err := r.mindGroup(); err != nil {
			return err
		}
		poll, cancel := context.WithTimeout(ctx, pollWait)
		fetches := r.client.PollFetches(poll)
		if cancel(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// An assignment is noted before any of its messages can be fetched.
		assigned, err := r.member.news()
		if err != nil {
			return err
		} else if assigned != nil && r.shared {
			r.assign(assigned)
		}
		if err := r.take(ctx, fetches); err != nil {
			return err
		}
		if idle++; !fetches.Empty() {
			idle = 0
		}
		if idle%10 == 3 && !r.caughtUp {
			err = r.passGaps(ctx)
		}
		if err == nil {
			err = r.watch(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// mindGroup gives up the partitions if the group asks for them, after a commit of all that was read.
func (r *reading) mindGroup() error {
	if !r.shared {
		return nil
	}
	select {
	case released := <-r.member.revoking:
		r.commit()
		_, err := r.member.news()
		r.mu.Lock()
		defer r.mu.Unlock()
		if err == nil && len(r.inFlight)+len(r.untold) > 0 {
			err = transient{errors.New("the group took the partitions away before their rows were committed")}
		}
		if err != nil {
			return err
		}
		r.next, r.Next = nil, offsets{}
		close(released)
	default:
	}
	return nil
}

func (r *reading) assign(starts offsets) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next, r.Next, r.caughtUp, r.moved = starts, maps.Clone(starts), false, time.Now()
	r.client.ResumeFetchPartitions(r.client.PauseFetchPartitions(nil))
}

// checkEnd reports whether a bounded reading is over. Of any other, it tells the job when it has caught up.
func (r *reading) checkEnd(ctx context.Context) (done bool, err error) {
	if r.next == nil || r.left(r.next) > 0 {
		return false, nil
	}
	was := r.caughtUp
	switch r.caughtUp = true; {
	case !r.bounded && was:
		return false, nil
	case !r.bounded:
		return false, r.send(&chunk{})
	case !r.shared || len(r.next) >= len(r.until):
		return true, nil
	}
	// The partitions of the other workers would fall to this one if they died.
	r.commit()
	st, err := r.stored(ctx)
	if err != nil {
		return false, err
	}
	all, err := r.list(ctx, r.admin.ListStartOffsets, r.until.topics()...)
	maps.Copy(all, st.foreign)
	maps.Copy(all, st.own)
	if left := r.left(all); left != r.others {
		r.others, r.moved = left, time.Now()
	}
	// One that lives and no longer moves has seen earlier ends than this one.
	return r.others == 0 || time.Since(r.moved) > 2*r.patience()+r.interval, err
}

// left counts the offsets up to where the input ended as the job began.
func (r *reading) left(next offsets) (total int64) {
	for p, offset := range next {
		total += max(r.until[p]-offset, 0)
	}
	return total
}

// take hands over what was fetched, the partitions in turn.
func (r *reading) take(ctx context.Context, fetches kgo.Fetches) (err error) {
	fetches.EachPartition(func(f kgo.FetchTopicPartition) {
		var group *kgo.ErrGroupSession
		p := partition{f.Topic, f.Partition}
		next, mine := r.next[p]
		switch {
		case err != nil, errors.Is(f.Err, context.DeadlineExceeded) && f.Topic == "", errors.As(f.Err, &group):
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			if _, err = r.complete(ctx, offsets{p: next}, offsets{p: next}); err == nil {
				err = transient{fmt.Errorf("%s: offset %d: %w", p, next, f.Err)}
			}
		case f.Err != nil:
			err = r.explain(fmt.Errorf("%s: %w", p, f.Err))
		case len(f.Records) == 0, r.member.isOusted():
		case !mine:
			err = transient{fmt.Errorf("%s gave messages though it is not this worker's", p)}
		case f.LogStartOffset > next && f.Records[0].Offset > next: // the client moves a first offset into range
			err = &outOfRange{p, next, f.LogStartOffset, f.HighWatermark, howToRestart}
		default:
			r.mu.Lock()
			r.ends[p] = max(r.ends[p], f.LastStableOffset)
			r.mu.Unlock()
			err = r.cut(p, f.Records)
		}
	})
	return err
}

// cut sends a partition's records as chunks of about equal size.
func (r *reading) cut(p partition, records []*kgo.Record) error {
	last := records[len(records)-1].Offset + 1
	if end := r.until[p]; r.bounded && last >= end {
		r.client.PauseFetchPartitions(map[string][]int32{p.topic: {p.id}})
		if r.next[p] >= end {
			return nil
		}
		n, _ := slices.BinarySearchFunc(records, end, byOffset)
		records, last = records[:n], end
	}
	rows := len(records)/(len(records)/r.setup.BatchRows+1) + 1
	for !r.member.isOusted() { // the rest would only hold up the rebalance, and is fetched again after it
		c, n := &chunk{partition: p, next: last}, 0
		for size := 0; n < len(records) && n < rows && size < chunkBytes; n++ {
			if size += len(records[n].Value); !records[n].Attrs.IsControl() {
				c.messages++
			}
		}
		if c.records, records = records[:n], records[n:]; len(records) > 0 {
			c.next = c.records[n-1].Offset + 1
		}
		if err := r.send(c); err != nil || len(records) == 0 {
			return err
		}
	}
	return nil
}

func (r *reading) send(c *chunk) error {
	if c.topic != "" {
		r.next[c.partition] = c.next
		r.messages += c.messages
	}
	if r.changes != nil && c.messages > 0 {
		c.run = r.changes.Next()
		c.run.Topic = r.topicOf(c)
	} else if c.messages > 0 {
		c.turn, c.passed = r.lastTurn, make(chan struct{})
		r.lastTurn = c.passed
	}
	r.mu.Lock()
	r.inFlight = append(r.inFlight, c)
	r.mu.Unlock()
	out := pipeline.Chunk{Decode: func() ([]changelog.Part, error) { return r.decode(c) }, CaughtUp: r.caughtUp && !r.repeating}
	if !r.repeating {
		out.Position = r.save
	}
	if r.bounded && !r.repeating {
		var read int64
		for p, next := range r.next {
			read += next - r.Start[p]
		}
		out.Progress = float64(read) / float64(max(read+r.left(r.next), 1))
	}
	return r.emit(out)
}

// passGaps moves to the end of each partition that has no message before it. A consumer would wait there for ever.
func (r *reading) passGaps(ctx context.Context) error {
	for p, next := range r.next {
		empty := next < r.until[p]
		err := r.scan(ctx, p, next, r.until[p], func(*kgo.Record) bool { empty = false; return false })
		if errors.Is(err, kerr.OffsetOutOfRange) {
			continue // the consumer meets that too, and explains it
		}
		if err == nil && empty {
			err = r.send(&chunk{partition: p, next: r.until[p]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// watch looks for new partitions, notices a cluster that has gone, and keeps the job's figures fresh while it is idle.
func (r *reading) watch(ctx context.Context) error {
	if time.Since(r.surveyed).Milliseconds() >= max(r.setup.Options.Int("partition-discovery.interval-millis"), 100) {
		before := r.ends
		if err := r.survey(ctx); err != nil {
			return err
		}
		followed := before
		if !r.shared {
			followed = r.next // which lacks those that a bounded reading before this one found
		}
		added := maps.Clone(r.ends)
		maps.DeleteFunc(added, func(p partition, _ int64) bool { _, ok := followed[p]; return ok })
		if r.surveyed = time.Now(); len(added) > 0 && !r.bounded {
			if err := r.follow(ctx, added); err != nil {
				return err
			}
		}
		for p := range before {
			if _, ok := r.ends[p]; !ok {
				return fmt.Errorf("topic %s was deleted while the job read it; run the job again to go on without it", p.topic)
			}
		}
	}
	r.mu.Lock()
	now, busy := [2]int64{r.lag(), r.member.rebalances()}, len(r.inFlight) > 0
	r.mu.Unlock()
	if busy || now == r.shown {
		return nil
	}
	r.shown = now
	return r.send(&chunk{})
}

// follow reads partitions that have appeared, from their start.
func (r *reading) follow(ctx context.Context, added offsets) error {
	if r.shared {
		r.client.AddConsumeTopics(added.topics()...)
		r.client.ForceMetadataRefresh()
		return nil
	}
	starts, err := r.complete(ctx, nil, added)
	if err != nil {
		return err
	}
	maps.Copy(r.next, starts)
	r.client.AddConsumePartitions(starts.forClient())
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(r.Start, starts)
	maps.Copy(r.Next, starts)
	return nil
}
