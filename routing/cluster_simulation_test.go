package routing

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/topic"
	"pontoon/qos"
)

var (
	crossingTopics  = []string{"a/1", "a/2", "b/1"}
	crossingFilters = []string{"a/1", "a/+", "b/#", "#"}
)

// crossingSimulation has on each member a QoS 2 publisher, durable subscribers that come one by one, and
// subscribers that come and go. Commits, carrying and crashes happen in any order.
type crossingSimulation struct {
	*clusterRig
	random      *rand.Rand
	step        int
	publishers  []*crossingPublisher
	subscribers []*crossingSubscriber
	sent        map[string]*crossingMessage
	// visitors are by member, and may be nil.
	visitors [3]*actor
	met      coverage
}

type crossingMessage struct {
	topic, body       string
	publisher, number int
	retain            bool
	sentAt, ackedAt   int
}

type crossingPublisher struct {
	*actor
	member, count int
	current       *crossingMessage // that awaits its answer
}

type crossingSubscriber struct {
	*actor
	member               int
	clientID, filter     string
	askedAt, confirmedAt int
	got                  map[string]bool
	last                 map[string]int
}

func (s *crossingSimulation) connectPublisher(p *crossingPublisher) {
	p.actor, _ = s.members[p.member].tryAttach(lasting(s.nameOn(p.member, "publisher")))
	if p.current != nil {
		s.send(p)
	}
}

func (s *crossingSimulation) send(p *crossingPublisher) {
	m := p.current
	request := publishing(m.topic, m.body, qos.ExactlyOnce)
	request.Op, request.PacketID, request.Message.Retain = door.OpPublishOnce, door.PacketID(m.number), m.retain
	p.do(request)
}

func (s *crossingSimulation) servePublisher(p *crossingPublisher, goesOn bool) {
	for _, event := range p.ready() {
		if event.Op == door.OpPublishOnce && event.Outcome.Err != nil {
			s.Fatalf("a publish was refused: %v", event.Outcome.Err)
		} else if event.Op == door.OpPublishOnce {
			p.current.ackedAt, p.current = s.step, nil
			p.do(door.Request{Op: door.OpRelease, PacketID: event.PacketID})
		}
	}
	if p.current == nil && goesOn {
		p.count++
		p.current = &crossingMessage{
			topic: crossingTopics[s.random.IntN(len(crossingTopics))], body: fmt.Sprintf("%d.%0200d", p.member, p.count),
			publisher: p.member, number: p.count, retain: s.random.IntN(6) == 0, sentAt: s.step,
		}
		s.sent[p.current.body] = p.current
		s.send(p)
	}
}

func (s *crossingSimulation) connectSubscriber(k *crossingSubscriber) {
	if k.actor, _ = s.members[k.member].tryAttach(lasting(k.clientID)); k.confirmedAt == 0 {
		wanted := door.Subscription{Filter: k.filter, QoS: 1, RetainHandling: door.RetainedNever}
		k.do(door.Request{Op: door.OpSubscribe, Reply: true, Subscriptions: []door.Subscription{wanted}})
	}
}

func (s *crossingSimulation) serveSubscriber(k *crossingSubscriber) {
	for _, event := range k.ready() {
		if event.Op == door.OpSubscribe && event.Kind == door.KindReply {
			k.confirmedAt = s.step
		} else if event.Kind == door.KindDelivery {
			s.check(k, s.sent[string(event.Message.Body)], event.Attempt)
			k.do(door.Request{Op: door.OpAck, Tag: door.Tag(event.PacketID)})
		}
	}
}

func (s *crossingSimulation) check(k *crossingSubscriber, m *crossingMessage, attempt uint16) {
	if m == nil { // a clear
		return
	}
	switch lane := fmt.Sprint(m.publisher, m.topic); {
	case k.got[m.body] && attempt == 1:
		s.Fatalf("%s has two copies of %d.%d", k.clientID, m.publisher, m.number)
	case k.got[m.body]:
	case m.number < k.last[lane]:
		s.Fatalf("%s got %d.%d after number %d", k.clientID, m.publisher, m.number, k.last[lane])
	case m.ackedAt != 0 && m.ackedAt < k.askedAt:
		s.Fatalf("%s got %d.%d, which was acknowledged before it subscribed", k.clientID, m.publisher, m.number)
	default:
		k.got[m.body], k.last[lane] = true, m.number
	}
}

func (s *crossingSimulation) act() {
	member, w := s.random.IntN(len(s.members)), s.ways[s.random.IntN(len(s.ways))]
	switch r, roll := s.members[member], s.random.IntN(1000); {
	case roll < 200:
		s.servePublisher(s.publishers[member], true)
	case roll < 400:
		if err := r.step(); err != nil {
			s.Fatal(err)
		}
	case roll < 550:
		w.send()
	case roll < 700 && w.receiver != nil:
		w.arrive(s.random.IntN(len(w.inTransit) + 1))
	case roll < 800:
		w.answer()
	case roll < 930 && len(s.subscribers) > 0:
		s.serveSubscriber(s.subscribers[s.random.IntN(len(s.subscribers))])
	case roll < 960:
		s.wait(60 * time.Millisecond)
	case roll < 970:
		s.visitors[member], _ = r.tryAttach(passing(s.nameOn(member, "visitor")))
		s.visitors[member].do(subscribeTo(fmt.Sprint("c/", s.random.IntN(5)), 0))
	case roll < 980 && s.visitors[member] != nil:
		s.visitors[member].do(retaining(crossingTopics[s.random.IntN(len(crossingTopics))], "", qos.Direct))
	case roll < 984:
		k := &crossingSubscriber{
			member: member, clientID: s.nameOn(member, fmt.Sprint("subscriber", s.step, "-")), filter: crossingFilters[s.random.IntN(len(crossingFilters))],
			askedAt: s.step, got: map[string]bool{}, last: map[string]int{},
		}
		s.subscribers = append(s.subscribers, k)
		s.connectSubscriber(k)
	case roll < 994:
		s.met["cuts"] += min(len(w.inTransit)+len(w.unanswered), 1)
		w.cut()
	default:
		s.crashMember(r)
	}
}

func (s *crossingSimulation) crashMember(r *rig) {
	if r.compaction.start > 0 {
		s.met["crashes after compaction"]++
	}
	s.crash(r)
	s.connectPublisher(s.publishers[r.member])
	s.visitors[r.member] = nil
	for _, k := range s.subscribers {
		if k.member == r.member {
			s.connectSubscriber(k)
		}
	}
}

func (s *crossingSimulation) finish() {
	for range 40 {
		s.step++
		s.settle()
		s.wait(60 * time.Millisecond)
		for _, p := range s.publishers {
			s.servePublisher(p, false)
		}
		for _, k := range s.subscribers {
			s.serveSubscriber(k)
		}
	}
	for _, k := range s.subscribers {
		if k.confirmedAt == 0 {
			s.Fatalf("%s was never confirmed", k.clientID)
		}
		for _, m := range s.sent {
			if m.sentAt > k.confirmedAt && topic.Matches(k.filter, m.topic) && !k.got[m.body] {
				s.Fatalf("%s never got %d.%d", k.clientID, m.publisher, m.number)
			}
		}
		s.met["deliveries"] += len(k.got)
	}
	for _, r := range s.members {
		s.checkAgreement(r, s.members[0])
	}
}

func (s *crossingSimulation) checkAgreement(r, first *rig) {
	for _, name := range crossingTopics {
		own, _ := r.retained.Get(name)
		if other, _ := first.retained.Get(name); (own == nil) != (other == nil) || own != nil && own.record.Serial != other.record.Serial {
			s.Fatalf("members 0 and %d have different retained values for %s", r.member, name)
		}
	}
	if left := len(r.cluster.cleared) + len(r.cluster.retiring); left > 0 {
		s.Fatalf("member %d still remembers %d cleared topics", r.member, left)
	}
	for _, other := range s.members {
		var known []entry.InterestKey
		for _, i := range r.cluster.interests.Values() {
			if i.Member == other.member {
				known = append(known, i.InterestKey)
			}
		}
		filters := map[entry.InterestKey]bool{}
		for _, listed := range other.listed.Values() {
			filters[entry.InterestKey{Filter: listed.Filter}] = true
		}
		if other.ownerElsewhere(other.deadLetterName()) != nil {
			delete(filters, entry.InterestKey{Filter: other.deadLetterName()})
		}
		if slices.SortFunc(known, compareKeys); !slices.Equal(known, slices.SortedFunc(maps.Keys(filters), compareKeys)) {
			s.Fatalf("member %d thinks that member %d wants %v, and not %v", r.member, other.member, known, filters)
		}
	}
	for p := range r.cluster.others {
		if p.main.buffered != 0 {
			s.Fatalf("member %d is left with %d messages for member %d", r.member, p.main.buffered, p.member)
		}
	}
}

func TestMembersPassEveryMessageOnOnceAndInOrder(t *testing.T) {
	runSeeds(t, []string{"cuts", "crashes after compaction", "deliveries"}, func(t *testing.T, seed uint64) coverage {
		s := &crossingSimulation{clusterRig: newClusterRig(t, "", 256<<10), random: rand.New(rand.NewPCG(seed, 8)), sent: map[string]*crossingMessage{}, met: coverage{}}
		s.settle()
		for member := range s.members {
			s.publishers = append(s.publishers, &crossingPublisher{member: member})
			s.connectPublisher(s.publishers[member])
		}
		for s.step = 1; s.step < 3000; s.step++ {
			s.act()
		}
		s.finish()
		return s.met
	})
}
