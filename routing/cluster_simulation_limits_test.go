package routing

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

const crowdedCluster = `
quotas: [{name: few, max_messages: 3}]
topics:
  - {topic: '#', max_messages: 5, usedlq: false, thresholds: {messages_high: 1000, messages_low: 2}}
  - {topic: shop/limited, quota: few}
  - {topic: hot, forwarding: partitioned, load_balancing: round_robin}
queues:
  - {name: plain, max_messages: 4}
  - {name: patient, max_messages: 2, send_timeout: 200ms}
  - {name: collector, topics: [shop/#], max_messages: 6, usedlq: false, overrides: {priority: 7}}
subscriptions: [{topic: $share/g/shop/#}, {topic: $share/g/hot}]
`

// crowdedTargets has, for each name that is sent to, the queues and groups that must get the message.
var crowdedTargets = []struct {
	name    string
	takenBy []string
}{
	{"$queue/plain", []string{"$queue/plain"}},
	{"$queue/patient", []string{"$queue/patient"}},
	{"shop/open", []string{"$queue/collector", "$share/g/shop/#"}},
	{"shop/limited", []string{"$queue/collector", "$share/g/shop/#"}},
	{"hot", []string{"$share/g/hot"}},
}

// crowdedSimulation has senders on each member, with transactions and Direct messages, and slow workers on
// small queues and groups. So notices come and go all the time, among pauses, reloads, cuts and crashes.
type crowdedSimulation struct {
	*clusterRig
	random  *rand.Rand
	senders []*crowdedSender
	workers []*crowdedWorker
	sent    map[string]*crowdedMessage
	met     coverage
}

// crowdedBatch is one publish or one transaction.
type crowdedBatch struct {
	messages          []*crowdedMessage
	accepted, refused bool
}

type crowdedMessage struct {
	batch                  *crowdedBatch
	sender, number, target int
	level                  qos.Level
	gotBy                  map[string]bool
}

type crowdedSender struct {
	*actor
	member, count int
	unanswered    []*crowdedBatch
}

type crowdedWorker struct {
	*actor
	member int
	filter string
	last   map[[3]int]int
}

func (s *crowdedSimulation) connectSender(p *crowdedSender) {
	p.actor, _ = s.members[p.member].tryAttach(door.Hello{ClientID: s.nameOn(p.member, "sender"), StopOnRefusal: true})
	p.unanswered = nil
}

func (s *crowdedSimulation) connectWorker(k *crowdedWorker) {
	k.actor, _ = s.members[k.member].tryAttach(door.Hello{})
	k.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: k.filter, QoS: 1}, Window: 2}})
}

func (s *crowdedSimulation) newSend(p *crowdedSender, batch *crowdedBatch, level qos.Level) door.Request {
	p.count++
	m := &crowdedMessage{batch: batch, sender: p.member, number: p.count, target: s.random.IntN(len(crowdedTargets)), level: level, gotBy: map[string]bool{}}
	body := fmt.Sprintf("%d.%0100d", p.member, p.count)
	s.sent[body], batch.messages = m, append(batch.messages, m)
	request := publishing(crowdedTargets[m.target].name, body, level)
	if request.Message.Retain = s.random.IntN(8) == 0; s.random.IntN(4) == 0 {
		request = withProperty(request, message.DedupProperty, body)
	}
	return request
}

func (s *crowdedSimulation) send(p *crowdedSender) {
	batch := new(crowdedBatch)
	switch roll := s.random.IntN(4); {
	case len(p.unanswered) > 2 || p.Attachment.(*connection).ended:
		return
	case roll == 0:
		p.do(s.newSend(p, batch, qos.Direct))
		return
	case roll == 1:
		p.do(door.Request{Op: door.OpBegin, Transaction: 1}, inTransaction(s.newSend(p, batch, qos.ExactlyOnce)), inTransaction(s.newSend(p, batch, qos.ExactlyOnce)),
			door.Request{Op: door.OpCommit, Transaction: 1, Reply: true})
	default:
		p.do(s.newSend(p, batch, qos.ExactlyOnce))
	}
	p.unanswered = append(p.unanswered, batch)
}

func (s *crowdedSimulation) serveSender(p *crowdedSender) {
	for _, event := range p.ready() {
		if event.Kind == door.KindEnd {
			if door.CauseOf(event.Outcome.Err) != door.Full {
				s.Fatalf("a sender was ended with %v", event.Outcome.Err)
			}
			for _, batch := range p.unanswered {
				batch.refused = true
			}
			s.met["refusals"]++
			s.connectSender(p)
		} else if event.Op == door.OpPublish || event.Op == door.OpCommit {
			p.unanswered[0].accepted, p.unanswered = true, p.unanswered[1:]
		}
	}
}

func (s *crowdedSimulation) serveWorker(k *crowdedWorker) {
	for _, event := range k.ready() {
		if event.Kind == door.KindEnd {
			s.Fatalf("the worker on %s was ended with %v", k.filter, event.Outcome.Err)
		} else if event.Kind != door.KindDelivery {
			continue
		}
		m := s.sent[string(event.Message.Body)]
		lane := [3]int{m.sender, m.target, int(m.level)}
		switch {
		case m.gotBy[k.filter] && event.Attempt == 1:
			s.Fatalf("%s has two copies of %d.%d", k.filter, m.sender, m.number)
		case m.gotBy[k.filter]:
		case m.number < k.last[lane]:
			s.Fatalf("%s got %d.%d after number %d", k.filter, m.sender, m.number, k.last[lane])
		default:
			m.gotBy[k.filter], k.last[lane] = true, m.number
			s.met["deliveries"]++
		}
		k.do(answering(door.OpAck, event))
	}
}

func (s *crowdedSimulation) order(resumes bool) {
	for _, r := range s.members {
		if _, err := r.operator().order(s.Context(), pauseOrder{destination: "$queue/collector", what: configs.Production, resumes: resumes}); err != nil {
			s.Fatal(err)
		}
	}
}

func (s *crowdedSimulation) act() {
	member, w := s.random.IntN(len(s.members)), s.ways[s.random.IntN(len(s.ways))]
	switch r, roll := s.members[member], s.random.IntN(1000); {
	case roll < 120:
		s.serveSender(s.senders[member])
		s.send(s.senders[member])
	case roll < 300:
		if err := r.step(); err != nil {
			s.Fatal(err)
		}
	case roll < 450:
		w.send()
	case roll < 600 && w.receiver != nil:
		w.arrive(len(w.inTransit) - s.random.IntN(min(len(w.inTransit), 2)+1))
	case roll < 700:
		w.answer()
	case roll < 950:
		s.serveWorker(s.workers[s.random.IntN(len(s.workers))])
	case roll < 980:
		s.wait(60 * time.Millisecond)
		s.met["notices"] += min(len(r.cluster.notices), 1)
	case roll < 985:
		s.order(s.random.IntN(4) > 0)
	case roll < 988:
		r.Reconfigure(r.config)
	case roll < 996:
		w.cut()
	default:
		s.crashMember(r)
	}
}

func (s *crowdedSimulation) crashMember(r *rig) {
	s.crash(r)
	s.connectSender(s.senders[r.member])
	for _, k := range s.workers {
		if k.member == r.member {
			s.connectWorker(k)
		}
	}
}

func (s *crowdedSimulation) finish() {
	s.order(true)
	for quiet := 0; quiet < 10; quiet++ {
		before := s.met["deliveries"]
		s.settle()
		for _, p := range s.senders {
			s.serveSender(p)
		}
		for _, k := range s.workers {
			s.serveWorker(k)
		}
		if s.wait(60 * time.Millisecond); s.met["deliveries"] != before {
			quiet = 0
		}
	}
	s.wait(time.Hour) // for the dedup-ids
	s.settle()
	for _, m := range s.sent {
		s.checkMessage(m)
	}
	for _, r := range s.members {
		s.checkAccounts(r)
	}
}

func (s *crowdedSimulation) checkMessage(m *crowdedMessage) {
	isSeen := len(m.batch.messages[0].gotBy) > 0
	for _, filter := range crowdedTargets[m.target].takenBy {
		if got := m.gotBy[filter]; got && m.batch.refused {
			s.Fatalf("%s got %d.%d, which was refused", filter, m.sender, m.number)
		} else if m.level.Guaranteed() && got != (m.batch.accepted || isSeen) {
			s.Fatalf("%d.%d is in part lost: %s has it: %v", m.sender, m.number, filter, got)
		}
	}
}

// checkAccounts compares them with those of a restart, which counts afresh.
func (s *crowdedSimulation) checkAccounts(r *rig) {
	c, u := r.cluster, r.usage
	if left := len(c.troubled) + len(c.toReview) + len(c.notices) + len(c.confirming); left > 0 || u.heldBytes|u.holders|u.pendingBytes|u.directBytes|r.records.VolatileBytes != 0 {
		s.Fatalf("member %d is left with %d troubles, %d volatile bytes and %+v", r.member, left, r.records.VolatileBytes, u)
	}
	for _, i := range c.interests.Values() {
		if !i.Wanted {
			s.Fatalf("member %d still believes %+v", r.member, i.Interest)
		}
	}
	s.crashMember(r)
	s.settle()
	if afresh := r.usage; afresh.indexBytes != u.indexBytes || afresh.stateBytes != u.stateBytes {
		s.Fatalf("member %d counted %+v, and after a restart %+v", r.member, u, afresh)
	}
}

func TestMembersKeepTheirPromisesAmongFullQueuesAndGroups(t *testing.T) {
	runSeeds(t, []string{"refusals", "notices", "deliveries"}, func(t *testing.T, seed uint64) coverage {
		s := &crowdedSimulation{clusterRig: newClusterRig(t, crowdedCluster, 256<<10), random: rand.New(rand.NewPCG(seed, 9)), sent: map[string]*crowdedMessage{}, met: coverage{}}
		s.settle()
		for member, r := range s.members {
			s.senders = append(s.senders, &crowdedSender{member: member})
			s.connectSender(s.senders[member])
			for filter := range strings.FieldsSeq("$queue/plain $queue/patient $queue/collector $share/g/shop/# $share/g/hot") {
				if r.holds(filter) {
					s.workers = append(s.workers, &crowdedWorker{member: member, filter: filter, last: map[[3]int]int{}})
					s.connectWorker(s.workers[len(s.workers)-1])
				}
			}
		}
		for range 3000 {
			s.act()
		}
		s.finish()
		return s.met
	})
}
