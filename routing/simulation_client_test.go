package routing

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
	"pontoon/qos"
)

// crowdClient is an MQTT 5 or STOMP client of a crowd, across its connections.
type crowdClient struct {
	name       string
	session    bool
	direct     bool // its transactions are on Direct transport
	generation int  // of its session
	link       *crowdLink
	sent       []*ledgerMessage // with a dedup-id, so that it may send them again
	idle       int              // moves for which it does nothing
}

// crowdSources are what an app consumes from. The ledger follows all but the last four.
var crowdSources = []string{
	"$queue/work", "$queue/solo", "$share/g/t/+", "t/0", "$queue/DLQ", "$queue/errors", "audit", "$share/h/v", "temporary", "t/#", "v",
}

var redOnly, _ = selector.Parse("colour = 'red'", selector.Limits{})

func (c *crowd) move(client *crowdClient) {
	link, n := client.link, c.random.IntN(1000)
	switch {
	case link == nil || n < 3 && client.session && !c.finishing:
		c.connect(client, client.name == "brief" && c.random.IntN(3) == 0)
	case c.finishing:
		for link.read(); len(link.unanswered) > 0; {
			link.answer()
		}
	case client.idle > 0:
		client.idle--
	case n < 6:
		client.idle = c.random.IntN(100)
	case n < 350 || link.leaving || len(link.awaiting) > 30:
		link.read()
	case n < 360:
		link.detach(oneOf(c.random, nil, io.EOF))
	case n < 385:
		link.changeSubscriptions()
	case n < 450 && !client.session:
		link.beginOrEnd()
	case n < 640:
		link.publish()
	default:
		for range c.random.IntN(5) {
			link.answer()
		}
	}
}

func (c *crowd) connect(client *crowdClient, cleanStart bool) {
	c.serial++
	link := &crowdLink{crowd: c, client: client, token: fmt.Sprint(c.serial)}
	hello := door.Hello{ClientID: client.name, Token: link.token, StopOnRefusal: !client.session, MaxDirectBytes: 4000}
	if client.session {
		hello.Token, hello.Session = "", &door.Session{Window: 1 + c.random.IntN(8), ExpirySeconds: 1e6, CleanStart: cleanStart}
		if link.consumers = []*crowdConsumer{{Consume: door.Consume{Window: hello.Session.Window}}}; client.name == "brief" {
			hello.Session.ExpirySeconds = oneOf[uint32](c.random, 0, 0, 1)
		}
	}
	var err error
	if link.actor, err = c.tryAttach(hello); door.CauseOf(err) == door.Full {
		return
	} else if err != nil {
		c.Fatalf("%s cannot connect: %v", client.name, err)
	}
	client.link, c.links = link, append(c.links, link)
	if !c.finishing {
		link.changeSubscriptions()
		link.changeSubscriptions()
	} else if !client.session {
		for _, source := range crowdSources[:len(crowdSources)-3] {
			link.consume(source)
		}
	}
}

// ask sends a request, whose reply settles a change.
func (l *crowdLink) ask(request door.Request, c *change) {
	l.crowd.serial++
	c.receipt = fmt.Sprint(l.crowd.serial)
	request.Reply, request.Receipt, l.awaiting = true, c.receipt, append(l.awaiting, c)
	l.do(request)
	if l.connection().stall != nil {
		l.crowd.met["waited for room"]++
	}
}

func (l *crowdLink) connection() *connection { return l.Attachment.(*connection) }

func (l *crowdLink) detach(cause error) {
	l.leaving = true
	l.do(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: cause}})
}

func (l *crowdLink) changeSubscriptions() {
	random := l.crowd.random
	if l.client.name == "s" {
		return
	} else if l.client.session {
		wanted := door.Subscription{Filter: oneOf(random, "$queue/work", "$share/g/t/+", "$share/g/t/+", "$share/h/v"), QoS: oneOf[uint8](random, 0, 1, 1, 2, 2, 2, 2)}
		wanted.Selector = oneOf(random, nil, nil, redOnly)
		l.ask(door.Request{Op: oneOf(random, door.OpSubscribe, door.OpSubscribe, door.OpUnsubscribe), Subscriptions: []door.Subscription{wanted}}, new(change))
		return
	}
	source := oneOf(random, crowdSources...)
	if source == "temporary" {
		source = temporaryQueue(l.token)
	}
	if i := slices.IndexFunc(l.consumers, func(k *crowdConsumer) bool { return k.Filter == source && !k.cancelled }); i >= 0 {
		k := l.consumers[i]
		k.cancelled, l.unanswered = true, slices.DeleteFunc(l.unanswered, func(d *crowdDelivery) bool { return d.consumer == k })
		l.ask(door.Request{Op: door.OpCancel, Consumer: k.id}, new(change))
	} else {
		l.consume(source)
	}
}

func temporaryQueue(token string) string {
	return topic.TemporaryPrefix + token + topic.TemporaryQueue + "replies"
}

func (l *crowdLink) consume(source string) {
	random := l.crowd.random
	k := &crowdConsumer{id: door.ConsumerID(len(l.consumers))}
	k.Filter, k.QoS, k.Window, k.Exclusive = source, 1, 1+random.IntN(8), source == "$queue/solo"
	k.Ack = oneOf(random, door.AckIndividual, door.AckIndividual, door.AckIndividual, door.AckIndividual, door.AckCumulative, door.AckAuto)
	switch n := random.IntN(10); {
	case source == "t/0":
		k.Durable, k.Selector = &door.DurableName{ClientID: "d", Name: "d"}, redOnly
	case source == "audit":
		k.Durable = &door.DurableName{ClientID: "audit", Name: "d"}
	case source == "t/#" || source == "v":
		k.QoS = uint8(n % 2)
	case k.Exclusive || l.crowd.finishing:
	case n < 2:
		k.Selector = redOnly
	case n < 4 && topic.IsQueue(source):
		k.Browse, k.Selector = true, oneOf(random, nil, redOnly)
	case n < 4 && source == "$share/g/t/+":
		k.Durable = &door.DurableName{ClientID: l.client.name, Name: "member"}
	case n == 4:
		k.Exclusive = true
	}
	l.consumers = append(l.consumers, k)
	l.ask(door.Request{Op: door.OpConsume, Consumer: k.id, Consume: &k.Consume}, &change{then: func() { k.started = true }})
}

func (l *crowdLink) beginOrEnd() {
	c, t := l.crowd, l.open
	switch l.open = nil; {
	case t == nil:
		l.open = new(change)
		l.ask(door.Request{Op: door.OpBegin, Transaction: 1}, new(change))
	case c.random.IntN(4) > 0:
		for _, m := range t.sends {
			c.submit(m)
		}
		t.then = func() { c.met["committed"] += min(len(t.sends), len(t.acks), 1) }
		l.ask(door.Request{Op: door.OpCommit, Transaction: 1}, t)
		c.atRisk = len(t.sends) > 1
	default:
		c.undo(t)
		l.ask(door.Request{Op: door.OpAbort, Transaction: 1}, &change{then: func() {
			c.met["aborted"] += min(len(t.acks), 1)
			for _, d := range t.nacks { // an aborted NACK changes nothing
				if !d.consumer.cancelled {
					l.unanswered = append(l.unanswered, d)
				}
			}
		}})
	}
}

func (l *crowdLink) publish() {
	c, client := l.crowd, l.client
	if len(client.sent) > 0 && c.random.IntN(8) == 0 {
		l.repeat(oneOf(c.random, client.sent[max(0, len(client.sent)-5):]...))
		return
	}
	name := oneOf(c.random, "t/0", "t/0", "t/1", "t/1", "$queue/work", "$queue/work", "v", temporaryQueue(oneOf(c.random, c.links...).token))
	m := c.newMessage(client, name, oneOf(c.random, qos.NonPersistent, qos.AtLeastOnce, qos.ExactlyOnce, qos.ExactlyOnce))
	if l.open != nil && c.random.IntN(4) > 0 {
		if client.direct && !strings.HasPrefix(name, "t/") {
			m.level = qos.Direct // so that only the transaction holds it back
		}
		l.open.sends = append(l.open.sends, m)
		l.ask(door.Request{Op: door.OpPublish, Transaction: 1, Message: m.real()}, new(change))
		return
	}
	if name == "v" && c.random.IntN(2) == 0 {
		m.level = qos.Direct
	} else if m.dedup {
		client.sent = append(client.sent, m)
	}
	c.submit(m)
	refusals := c.usage.refused
	l.ask(door.Request{Op: door.OpPublish, Message: m.real()}, &change{sends: []*ledgerMessage{m}})
	if conn := l.connection(); m.dedup && m.level.Guaranteed() && !conn.ended && conn.stall == nil && c.usage.refused == refusals && c.random.IntN(4) == 0 {
		// Another sender's repeat is a promise too, although the original has yet to be committed.
		other := oneOf(c.random, c.links...)
		other.ask(door.Request{Op: door.OpPublish, Message: m.real()}, &change{mustSucceed: true, then: func() { m.seen = true }})
		c.atRisk = true
	}
}

// repeat sends a message again under its dedup-id, whatever became of it.
func (l *crowdLink) repeat(m *ledgerMessage) {
	switch request := (door.Request{Op: door.OpPublish, Message: m.real()}); m.state {
	case messageAccepted:
		l.ask(request, &change{mustSucceed: true, then: func() { l.crowd.met["repeat of a dedup-id"]++ }})
	case messageVoid:
		m.state = messagePending
		l.crowd.submit(m)
		l.ask(request, &change{sends: []*ledgerMessage{m}})
	default:
	}
}

func (l *crowdLink) answer() {
	if len(l.unanswered) == 0 {
		return
	}
	c := l.crowd
	i := c.random.IntN(len(l.unanswered))
	d := l.unanswered[i]
	request := door.Request{Op: door.OpAck, Consumer: d.consumer.id, Tag: tagOf(d.Event), PacketID: d.PacketID}
	// A second failure would give a letter in an error destination another source.
	switch n, final := c.random.IntN(10), d.consumer.Filter == "$queue/errors" || d.consumer.Filter == "audit"; {
	case n == 0 && !final && !c.finishing:
		request.Op = door.OpReject
	case n < 3 && !l.client.session && !c.finishing:
		request.Op = door.OpNack
	case d.QoS == 2:
		request.Op = door.OpReceived
	}
	own := &change{mustSucceed: true}
	part := own
	if l.open != nil && d.consumer.Ack != door.AckCumulative && c.random.IntN(4) > 0 {
		part, request.Transaction = l.open, 1
	}
	for j, covered := range l.unanswered[:i+1] {
		if j < i && (covered.consumer != d.consumer || d.consumer.Ack != door.AckCumulative) {
			continue
		} else if covered.answered = true; request.Op == door.OpAck || request.Op == door.OpReceived {
			part.acks = append(part.acks, covered)
		} else if part.nacks = append(part.nacks, covered); covered.copy != nil {
			covered.copy.exchange = nil
		}
		l.unanswered[j] = nil
	}
	l.unanswered = slices.DeleteFunc(l.unanswered, func(d *crowdDelivery) bool { return d == nil })
	if l.ask(request, own); request.Op == door.OpReject && d.QoS == 2 && l.client.name != "s" && c.random.IntN(8) == 0 {
		c.connect(l.client, true) // before the message can have reached an error topic
	}
}
