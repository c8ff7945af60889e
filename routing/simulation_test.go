package routing

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/message"
	"pontoon/internal/topic/topictest"
	"pontoon/qos"
)

// simulation has random clients use an engine whose journal crashes at random records, in a store
// so small that it is often full and always compacting. The clients check all that they are told
// against a naive record of what was published.
type simulation struct {
	*rig
	random      *rand.Rand
	publishers  []*simPublisher
	subscribers []*simSubscriber
	published   map[string]*simMessage // by body
	byID        map[message.ID]*simMessage
	visitor     *actor
	finishing   bool
	rounds      int // of compaction
}

type simMessage struct {
	topic, body       string
	publisher, number int
	level             qos.Level
	retain            bool
	accepted, refused bool
	unsure            bool // an earlier try went unanswered
}

func TestNothingAcknowledgedIsLostRepeatedOrReordered(t *testing.T) {
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, seed)
			for range 6000 {
				s.advance()
			}
			s.finish()
		})
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		rig:       newRig(t, "store: {cache: 2KiB}\ntopics: [{topic: '#', max_messages: 150, redelivery_delay: 100ms, usedlq: false, redelivery_limit: unlimited}]"),
		random:    rand.New(rand.NewPCG(seed, 0)),
		published: map[string]*simMessage{},
		byID:      map[message.ID]*simMessage{},
	}
	s.startAfresh(64 << 10 << (seed % 3))
	for i := range 3 {
		s.publishers = append(s.publishers, &simPublisher{sim: s, index: i, level: qos.Level(i + 1)})
	}
	for i, filter := range []string{"#", "t/0/+", "t/+/1", "t/#", "t/2/#"} {
		subscriber := &simSubscriber{sim: s, name: fmt.Sprint("s", i), filter: filter, isSession: i < 3, qos: uint8(2 - i%2),
			cumulative: i == 4, got: map[*simMessage]*simReceipt{}, holds: map[door.PacketID]bool{}, latest: map[int]int{}}
		subscriber.join()
		s.subscribers = append(s.subscribers, subscriber)
	}
	s.duringCommit = func() {
		for range s.random.IntN(4) {
			s.act()
		}
	}
	return s
}

func (s *simulation) advance() {
	switch n := s.random.IntN(1000); {
	case n < 2:
		s.stream.CrashAfter(s.random.IntN(12))
	case n < 3:
		s.reopen()
	case n < 4:
		s.checkRestartChangesNothing()
	case n < 9 && s.compaction.phase == phaseMoving:
		// A crash between a purge and the next commit, which random records seldom hit.
		if err := s.compact(); err != nil && !errors.Is(err, journaltest.ErrCrashed) {
			s.Fatal(err)
		}
		s.reopen()
	case n < 30:
		s.wait(time.Duration(s.random.IntN(300)) * time.Millisecond)
	case n < 200:
		moving := s.compaction.phase == phaseMoving
		if err := s.step(); errors.Is(err, journaltest.ErrCrashed) {
			s.reopen()
		} else if err != nil {
			s.Fatal(err)
		} else if moving && s.compaction.phase == phaseIdle {
			s.rounds++
		}
	default:
		s.act()
	}
}

func (s *simulation) act() {
	switch n := s.random.IntN(40); {
	case n < 14:
		s.publishers[n%len(s.publishers)].act()
	case n < 39:
		s.subscribers[n%len(s.subscribers)].act()
	default:
		s.visit()
	}
}

// reopen lets clients see what the dying engine has released, since that is promised too.
func (s *simulation) reopen() {
	_ = s.fail(journaltest.ErrCrashed)
	for _, p := range s.publishers {
		p.read()
	}
	for _, subscriber := range s.subscribers {
		subscriber.read()
	}
	if s.visitor != nil {
		s.visitor.ready()
		s.visitor = nil
	}
	s.restart()
}

// visit adds the state that the checked clients lack: wills, sessions that come and go, and
// backlogs that share retained messages.
func (s *simulation) visit() {
	if s.visitor != nil {
		s.visitor.do(door.Request{Op: door.OpDetach, Parting: &door.Parting{DiscardWill: s.random.IntN(2) == 0}})
		s.visitor = nil
		return
	}
	hello := door.Hello{ClientID: fmt.Sprint("v", s.random.IntN(3)), Session: &door.Session{
		CleanStart: s.random.IntN(2) == 0, ExpirySeconds: uint32(s.random.IntN(3)), Window: 2,
		Will: &door.Will{DelaySeconds: uint32(s.random.IntN(2)), Message: &message.Message{Topic: "$will", Body: []byte("gone"), Level: qos.AtLeastOnce, Retain: true}},
	}}
	if p, err := s.tryAttach(hello); err == nil {
		s.visitor = p
		p.do(door.Request{Op: door.OpSubscribe, Subscriptions: []door.Subscription{{Filter: "t/1/#", QoS: 1, ID: 7}, {Filter: "$will", QoS: 1}}})
	}
}

func (s *simulation) checkRestartChangesNothing() {
	s.stream.CrashAfter(-1)
	hook := s.duringCommit
	s.duringCommit = nil
	for _, c := range s.connections.Values() {
		c.Submit([]door.Request{leaving})
	}
	s.tick()
	if err := s.commit(); err != nil {
		s.Fatal(err)
	}
	s.checkStateSurvives(s.reopen)
	s.duringCommit = hook
}

// finish lets every client catch up, and checks the totals.
func (s *simulation) finish() {
	s.duringCommit, s.finishing = nil, true
	s.reopen()
	for range 400 {
		s.wait(time.Minute)
		for range 4 {
			for _, p := range s.publishers {
				p.act()
			}
			for _, subscriber := range s.subscribers {
				subscriber.act()
			}
		}
		s.flush()
	}
	accepted := 0
	for _, m := range s.published {
		if m.accepted {
			accepted++
		} else if !m.refused && !m.unsure {
			s.Errorf("%.20s was never answered", m.body)
		}
		for _, subscriber := range s.subscribers {
			if m.accepted && topictest.Matches(subscriber.filter, m.topic) && subscriber.got[m] == nil {
				s.Errorf("%s never got %.20s", subscriber.name, m.body)
			}
		}
	}
	if accepted < 100 || s.rounds == 0 {
		s.Errorf("only %d messages and %d rounds of compaction, which proves little", accepted, s.rounds)
	}
	if size := s.stream.Bytes(); int64(size) > s.storeBytes/2 {
		s.Errorf("the drained journal has %d bytes", size)
	}
	s.checkRetained()
	s.checkNothingLeaks()
}

func (s *simulation) checkRetained() {
	p := s.attach(passing("late"))
	p.do(subscribeTo("t/#", 1))
	got := map[string]*simMessage{}
	for _, body := range bodies(p.drain()) {
		got[s.published[body].topic] = s.published[body]
	}
	for _, m := range s.published {
		// As in receive, one that was sent again may have been accepted after later ones.
		if kept := got[m.topic]; m.retain && m.accepted && (kept == nil || kept.refused || kept.number < m.number && !kept.unsure) {
			s.Errorf("%s retains %+v, although %.20s was acknowledged", m.topic, got[m.topic], m.body)
		}
	}
	for v := range s.retained.From("") {
		defer p.do(retaining(v.topic, "", qos.Direct))
	}
}

// simPublisher repeats what goes unanswered, as a device does.
type simPublisher struct {
	sim      *simulation
	index    int
	level    qos.Level
	conn     *actor
	count    int
	awaiting []*simMessage
	release  []door.PacketID // has had PUBREC, but no PUBCOMP
}

func (p *simPublisher) act() {
	s := p.sim
	switch n := s.random.IntN(100); {
	case p.conn == nil || n == 0 && !s.finishing:
		p.connect()
	case n < 50 || s.finishing:
		p.read()
	case len(p.awaiting) < 20:
		p.count++
		m := &simMessage{publisher: p.index, number: p.count, level: p.level, retain: p.level.Persistent() && n%8 == 0,
			topic: fmt.Sprintf("t/%d/%d", p.index, s.random.IntN(3)),
			body:  fmt.Sprintf("%d-%d ", p.index, p.count) + strings.Repeat("x", s.random.IntN(1+s.random.IntN(1000)))}
		s.published[m.body], p.awaiting = m, append(p.awaiting, m)
		p.send(m)
	}
}

func (p *simPublisher) connect() {
	conn, err := p.sim.tryAttach(lasting(fmt.Sprint("p", p.index)))
	if err != nil {
		return
	}
	p.conn = conn
	for _, id := range p.release {
		conn.do(door.Request{Op: door.OpRelease, Reply: true, PacketID: id})
	}
	for _, m := range p.awaiting {
		m.unsure = true
		p.send(m)
	}
}

func (p *simPublisher) send(m *simMessage) {
	request := publishing(m.topic, m.body, m.level)
	request.PacketID, request.Message.Retain = door.PacketID(m.number), m.retain
	if m.level == qos.ExactlyOnce {
		request.Op = door.OpPublishOnce
	}
	p.conn.do(request)
}

func (p *simPublisher) read() {
	if p.conn == nil {
		return
	}
	for _, event := range p.conn.ready() {
		switch {
		case event.Kind == door.KindEnd:
			p.conn = nil
			return
		case event.Op == door.OpRelease:
			p.release = p.release[1:]
		case event.Op != door.OpAttach:
			p.answered(event)
		}
	}
}

func (p *simPublisher) answered(event door.Event) {
	m := p.awaiting[0]
	if p.awaiting = p.awaiting[1:]; event.PacketID != door.PacketID(m.number) {
		p.sim.Fatalf("the answer to %d came in place of %d", event.PacketID, m.number)
	}
	m.accepted = event.Outcome.Err == nil
	// The first try of a QoS 1 publish may have been stored, whatever becomes of the second.
	m.refused = !m.accepted && (!m.unsure || m.level == qos.ExactlyOnce)
	for _, subscriber := range p.sim.subscribers {
		if m.refused && subscriber.got[m] != nil {
			p.sim.Fatalf("%.20s was refused, but %s got it", m.body, subscriber.name)
		}
	}
	if m.accepted && m.level == qos.ExactlyOnce {
		p.release = append(p.release, event.PacketID)
		p.conn.do(door.Request{Op: door.OpRelease, Reply: true, PacketID: event.PacketID})
	}
}
