package routing

import (
	"errors"
	"slices"
	"strings"

	"pontoon/internal/door"
)

// crowdLink is one connection.
type crowdLink struct {
	*actor
	crowd      *crowd
	client     *crowdClient
	generation int
	token      string
	consumers  []*crowdConsumer // by id; a session has one
	unanswered []*crowdDelivery
	awaiting   []*change // replies, oldest first
	open       *change   // a transaction
	leaving    bool
}

type crowdConsumer struct {
	door.Consume
	id                           door.ConsumerID
	started, cancelled, finished bool
}

type crowdDelivery struct {
	door.Event
	link     *crowdLink
	consumer *crowdConsumer
	copy     *ledgerCopy // nil if the ledger does not follow it
	answered bool
	failures int // that the engine has counted; negative if that cannot be told
	crashes  int // before it
}

// read returns how many events there were.
func (l *crowdLink) read() int {
	events := l.ready()
	for _, event := range events {
		switch event.Kind {
		case door.KindDelivery:
			l.receive(event)
		case door.KindBrowsed:
			l.consumers[event.Consumer].finished = true
		case door.KindReply:
			l.replied(event)
		case door.KindEnd:
			l.ended(event.Outcome.Err)
		}
	}
	return len(events)
}

func (l *crowdLink) receive(event door.Event) {
	c, d := l.crowd, &crowdDelivery{Event: event, link: l, consumer: l.consumers[0], crashes: l.crowd.met["crash"]}
	source := event.Message.Topic
	if !l.client.session {
		d.consumer = l.consumers[event.Consumer]
		source = d.consumer.Filter
	} else if strings.HasPrefix(source, "t/") && l.client.name != "s" {
		source = "$share/g/t/+"
	}
	k := d.consumer
	if d.failures = -1; event.QoS > 0 && !l.connection().ended {
		if f := l.connection().findFlight(k.id, tagOf(event)); f != nil {
			d.failures = int(f.notes.Failures)
		}
	}
	d.answered = event.QoS == 0 || k.Ack == door.AckAuto || k.Browse
	if c.checkDelivery(d, source); d.answered || k.cancelled {
		return
	}
	l.unanswered = append(l.unanswered, d)
	out := 0
	for _, other := range l.unanswered {
		if other.consumer == k {
			out++
		}
	}
	if out > k.Window {
		c.Fatalf("%s has more than its window of %d from %s", l.client.name, k.Window, source)
	}
}

func (l *crowdLink) replied(event door.Event) {
	c := l.crowd
	if event.Op == door.OpReceived {
		l.do(door.Request{Op: door.OpComplete, Tag: door.Tag(event.PacketID)})
	} else if event.Op == door.OpAttach && l.client.link == l {
		if !l.SessionPresent {
			l.client.generation++
		}
		l.generation = l.client.generation
	}
	i := slices.IndexFunc(l.awaiting, func(ch *change) bool { return ch.receipt == event.Receipt })
	if i < 0 {
		return
	}
	ch := l.awaiting[i]
	l.awaiting = slices.Delete(l.awaiting, i, i+1)
	switch outcome := event.Outcome; {
	case ch.mustSucceed && (outcome.Err != nil || outcome.Missing):
		c.Fatalf("%s was answered %+v to op %d", l.client.name, outcome, event.Op)
	case outcome.Err != nil:
		if c.met["refused"]++; errors.Is(outcome.Err, errStoreFull) {
			c.met["store full"]++
		}
		c.undo(ch)
	default:
		c.confirm(ch)
	}
}

// ended knows that what is unanswered has not been done, unless the journal has failed.
func (l *crowdLink) ended(cause error) {
	c := l.crowd
	for _, ch := range l.awaiting {
		if door.CauseOf(cause) == door.Unavailable {
			c.doubts = append(c.doubts, ch)
		} else {
			c.undo(ch)
		}
	}
	if l.open != nil {
		c.met["transaction lost"] += min(len(l.open.sends), 1)
		c.undo(l.open)
	}
	l.unanswered, c.links = nil, slices.DeleteFunc(c.links, func(other *crowdLink) bool { return other == l })
	if l.client.link == l {
		l.client.link = nil
	}
}
