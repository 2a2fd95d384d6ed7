package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace-project/millrace/pipeline"
)

// process tells this process from every other.
var process = rand.Text()

// consuming has the options of every client that reads.
var consuming = []kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.WithPools(fetchPools{}),
	kgo.KeepControlRecords()} // a marker may be the last offset before a partition's end

// identity is what the group knows a member by. It refuses the commits of one from an earlier generation.
type identity struct {
	id         string
	generation int32
}

// member is a source's place in its group. In a shared group it gives up every partition at a
// rebalance, once all that it has read is committed; so a commit never covers two generations.
type member struct {
	client *kgo.Client
	// joined is closed at the first assignment, and gone when the source closes.
	joined, gone chan struct{}
	// revoking takes a channel for Read to close once the partitions may go.
	revoking chan chan struct{}

	mu sync.Mutex
	me identity
	// assigned has where the partitions of a new assignment start, until Read takes it.
	assigned    offsets
	assignments int64
	// err ends the membership. refusal is the last fault before the first assignment.
	err, refusal error
}

// protocol is a balancer under a name of ours. The broker admits only members that agree on the name.
type protocol struct {
	kgo.GroupBalancer
	name string
}

func (p protocol) ProtocolName() string { return p.name }

// CheckSharing says why several workers cannot feed these sinks, or returns nil.
func (s *source) CheckSharing(sinks []pipeline.Sink) error {
	if !s.setup.Options.Bool("commit_on_checkpoint") {
		return errors.New("commit_on_checkpoint is false, and workers hand partitions over through the group's offsets")
	}
	for _, k := range s.links.sinks {
		switch {
		case !k.transactional:
		case len(sinks) > 1:
			return errors.New("it has several sinks, and one transaction cannot cover them all; " + orRepeat)
		case k.id != s.id:
			return errors.New("its sink is on another cluster, whose transactions cannot hold the group's offsets; " + orRepeat)
		}
	}
	return nil
}

// Join enters the group: beside other workers, unless there is a reason to be alone.
func (s *source) Join(ctx context.Context, alone error, code string, generation int64, interval time.Duration) (err error) {
	if s.shared, s.generation, s.interval = alone == nil, generation, interval; s.group == "" {
		return nil
	}
	m := &member{joined: make(chan struct{}), gone: make(chan struct{}), revoking: make(chan chan struct{}, 1)}
	name := fmt.Sprintf("millrace-alone-%.8x", sha256.Sum256([]byte(process+s.setup.Job)))
	opts := []kgo.Opt{kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		return nil, nil // it reads through another client, whatever it is assigned
	})}
	if s.shared {
		if err := s.seed(ctx); err != nil {
			return err
		}
		name, s.Start, s.Next = "millrace-shared-"+code, offsets{}, offsets{}
		opts = []kgo.Opt{kgo.OnPartitionsRevoked(m.onRevoked), kgo.AdjustFetchOffsetsFn(s.onOffsets(m))}
	}
	m.client, err = s.newClient(slices.Concat(consuming, opts, []kgo.Opt{kgo.ConsumerGroup(s.group), kgo.ConsumeTopics(s.ends.topics()...),
		kgo.Balancers(protocol{kgo.StickyBalancer(), name}), kgo.DisableAutoCommit(), kgo.WithHooks(m),
		kgo.SessionTimeout(s.session), kgo.RebalanceTimeout(s.rebalanceTimeout),
		kgo.OnPartitionsAssigned(m.onAssigned), kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) {})})...)
	if err != nil {
		return err
	}
	s.member = m
	return s.awaitJoin(ctx, alone)
}

// patience is how long a member that was killed may still hold the group.
func (c *cluster) patience() time.Duration { return c.session + 2*time.Second }

func (s *source) awaitJoin(ctx context.Context, alone error) error {
	m := s.member
	var refused time.Time
	for start := time.Now(); time.Since(start) < s.rebalanceTimeout+s.patience(); {
		select {
		case <-m.joined:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
		m.mu.Lock()
		err := m.refusal
		m.mu.Unlock()
		switch {
		case err == nil, errors.Is(err, kerr.UnknownMemberID), errors.Is(s.explain(err), pipeline.ErrTransient):
		case !errors.Is(err, kerr.InconsistentGroupProtocol):
			return fmt.Errorf("join group %s: %w", s.group, s.explain(err))
		case refused.IsZero():
			refused = time.Now()
			s.setup.Warn(fmt.Errorf("group %s is in use; waiting up to %s, in case that is a run that was killed", s.group, s.patience()))
		case time.Since(refused) > s.patience() && s.shared:
			return fmt.Errorf("group %s is held by a job that cannot share it, by other transforms or by another program; "+
				"stop that first, or set another consumer.group", s.group)
		case time.Since(refused) > s.patience():
			return fmt.Errorf("the job is running already, or another consumer is in its group %s; stop that first, or set another consumer.group; %w", s.group, alone)
		}
	}
	return transient{fmt.Errorf("group %s did not admit this worker within %s", s.group, s.rebalanceTimeout)}
}

func (m *member) onAssigned(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return // rows from before may be in flight, and must not commit under a new generation
	}
	if m.me.id, m.me.generation = client.GroupMetadata(); len(partitions) == 0 {
		m.assigned = offsets{}
	}
	if m.assignments++; m.assignments == 1 {
		close(m.joined)
	}
}

// onOffsets learns where the assigned partitions start. The group gives that only once no transaction may still change it.
func (s *source) onOffsets(m *member) func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return func(ctx context.Context, fetched map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		committed, mine := offsets{}, offsets{}
		for topic, partitions := range fetched {
			for id, offset := range partitions {
				p := partition{topic, id}
				if mine[p] = offset.EpochOffset().Offset; mine[p] >= 0 {
					committed[p] = mine[p]
				}
			}
		}
		starts, err := s.complete(ctx, committed, mine)
		if ctx.Err() != nil {
			return nil, nil // the next rebalance has begun
		} else if err != nil {
			m.fail(err)
			return nil, nil
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.assigned = starts
		return starts.forClient(), nil
	}
}

func (m *member) onRevoked(context.Context, *kgo.Client, map[string][]int32) {
	released := make(chan struct{})
	select {
	case m.revoking <- released:
		select {
		case <-released:
		case <-m.gone:
		}
	case <-m.gone:
	}
}

// OnGroupManageError is called before the client joins again.
func (m *member) OnGroupManageError(err error) {
	select {
	case <-m.joined:
		m.fail(transient{fmt.Errorf("this worker has lost its place in the group: %w", err)})
	default:
		m.mu.Lock()
		defer m.mu.Unlock()
		m.refusal = err
	}
}

func (m *member) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = cmp.Or(m.err, err)
}

// news returns an assignment that Read has not yet taken, or the fault that ended the membership.
func (m *member) news() (assigned offsets, err error) {
	if m == nil {
		return nil, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	assigned, m.assigned = m.assigned, nil
	return assigned, m.err
}

// isOusted reports whether the partitions are to be given up, or are lost.
func (m *member) isOusted() bool {
	if m == nil {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.revoking) > 0 || m.err != nil
}

func (m *member) identity() identity {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.me
}

// rebalances counts the assignments, the first among them.
func (m *member) rebalances() int64 {
	if m == nil {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.assignments
}

func (m *member) leave() {
	if m == nil {
		return
	}
	close(m.gone)
	ctx, cancel := context.WithTimeout(context.Background(), parting)
	defer cancel()
	if m.client.LeaveGroupContext(ctx) == nil {
		m.client.Close()
	} else {
		go m.client.Close() // it would wait for a broker that does not answer; the session ends by itself
	}
}

var errNotMember = errors.New("the group has moved on without this worker")

// commitFault returns the fault for the code that an offset's commit was answered with.
func commitFault(code int16) error {
	err := kerr.ErrorForCode(code)
	if slices.Contains([]error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.StaleMemberEpoch}, err) {
		return transient{errNotMember}
	}
	return err
}

func (s *source) metadata() *string { return new(tag + strconv.FormatInt(s.generation, 10)) }

// tell commits offsets to the group.
func (s *source) tell(ctx context.Context, as identity, next offsets) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.MemberID, request.Generation = s.group, as.id, as.generation
	for _, topic := range next.topics() {
		t := kmsg.OffsetCommitRequestTopic{Topic: topic}
		for p, offset := range next {
			if p.topic == topic {
				t.Partitions = append(t.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p.id, Offset: offset, LeaderEpoch: -1, Metadata: s.metadata()})
			}
		}
		request.Topics = append(request.Topics, t)
	}
	ctx, cancel := s.limit(ctx)
	defer cancel()
	response, err := request.RequestWith(ctx, s.conn)
	for i := 0; response != nil && i < len(response.Topics); i++ {
		for _, p := range response.Topics[i].Partitions {
			err = cmp.Or(err, commitFault(p.ErrorCode))
		}
	}
	if err != nil {
		return fmt.Errorf("commit the offsets of group %s: %w", s.group, s.explain(err))
	}
	return nil
}
