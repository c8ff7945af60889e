package routing

import (
	"fmt"
	"slices"
	"strings"

	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/internal/topic/topictest"
	"pontoon/qos"
)

// ledger is what a crowd's clients know of each message, and of its copy for each destination.
type ledger struct {
	destinations []*destination
	messages     map[string]*ledgerMessage // by name
	unsettled    []*ledgerMessage          // that audits still look at
	submitted    int
	doubts       []*change // that a crash has left unanswered

	// tallies has the subscriptions whose counts have yet to be audited, with what was audited before.
	tallies       map[*subscription]tally
	lettersPurged bool // since the last audit
}

// destination is a subscription, queue or group that the configuration declares, so that every
// accepted message that it wants owes it a copy.
type destination struct {
	id, filter, topics string
	redOnly            bool
	ordered            bool           // it has one consumer at a time
	latest             map[string]int // the last position that it has had of each stream
	purged             bool           // since the last audit
}

func (d *destination) isQueue() bool { return topic.IsQueue(d.filter) }

type messageState uint8

const (
	messagePending messageState = iota
	messageAccepted
	messageVoid // refused, aborted or lost, and so nowhere
)

type ledgerMessage struct {
	name, topic, publisher     string
	level                      qos.Level
	padding, position          int
	red, dedup                 bool
	sentMs, delayMs, expiresMs int64

	state messageState
	seen  bool
	// doubtful says that an unanswered try may have been accepted, and have had all copies dropped.
	doubtful bool
	copies   []*ledgerCopy
}

type ledgerCopy struct {
	message     *ledgerMessage
	destination *destination
	last        *crowdDelivery
	exchange    *crowdDelivery // from a group at QoS 2, unless its client has rejected it
	consumed    bool
	taken       bool // by a consumer that does not acknowledge, which a crash may undo
	excused     bool // from being anywhere at the next audit
	doomed      bool // an operator has deleted its destination
	gone        bool // an audit has found it nowhere
}

func (c *ledgerCopy) String() string {
	return fmt.Sprintf("the copy of %s (to %s) for %s", c.message.name, c.message.topic, c.destination.id)
}

// change is a request, or a transaction: all of it happens, or none.
type change struct {
	receipt     string
	sends       []*ledgerMessage
	acks, nacks []*crowdDelivery
	mustSucceed bool
	then        func() // once it is known to have happened
}

func (c *crowd) openLedger(destinations []*destination) {
	c.ledger = ledger{destinations: destinations, messages: map[string]*ledgerMessage{}, tallies: map[*subscription]tally{}}
	for _, d := range destinations {
		d.latest = map[string]int{}
	}
	c.watchTallies()
}

// newMessage gives each message an expiry, since one without is how a client knows a replayed one.
func (c *crowd) newMessage(from *crowdClient, name string, level qos.Level) *ledgerMessage {
	m := &ledgerMessage{
		name: fmt.Sprint("m", len(c.messages)), topic: name, publisher: from.name, level: level, padding: 1 + c.random.IntN(1+c.random.IntN(1000)),
		red: c.random.IntN(2) == 0, dedup: c.random.IntN(4) == 0, expiresMs: c.now.UnixMilli() + 1e9,
	}
	if c.random.IntN(6) == 0 {
		m.expiresMs = c.now.UnixMilli() + 1 + c.random.Int64N(1500)
	}
	if c.random.IntN(12) == 0 {
		m.delayMs = 1 + c.random.Int64N(800)
	}
	for _, d := range c.destinations {
		if topictest.Matches(d.topics, name) && (m.red || !d.redOnly) {
			m.copies = append(m.copies, &ledgerCopy{message: m, destination: d})
		}
	}
	c.messages[m.name] = m
	return m
}

func (m *ledgerMessage) real() *message.Message {
	properties := &message.Properties{DelayMs: m.delayMs}
	if m.red {
		properties.User = append(properties.User, message.Property{Name: "colour", Value: "red"})
	}
	if m.dedup {
		properties.User = append(properties.User, message.Property{Name: "dedup-id", Value: m.name})
	}
	return &message.Message{
		Topic: m.topic, Level: m.level, Publisher: m.publisher, ExpiresMs: m.expiresMs, Properties: properties,
		Body: []byte(m.name + strings.Repeat(" ", m.padding)),
	}
}

// submit gives a message its place in the order, as it is sent or committed.
func (c *crowd) submit(m *ledgerMessage) {
	c.submitted++
	if m.position, m.sentMs = c.submitted, c.now.UnixMilli(); !slices.Contains(c.unsettled, m) {
		c.unsettled = append(c.unsettled, m)
	}
}

func (c *crowd) confirm(ch *change) {
	for _, m := range ch.sends {
		m.state = messageAccepted
		c.met["accepted"]++
	}
	for _, d := range ch.acks {
		if d.copy == nil {
			continue
		} else if d.copy.last != d {
			c.Fatalf("%v was acknowledged by %s, and delivered again to %s", d.copy, d.link.client.name, d.copy.last.link.client.name)
		}
		d.copy.consumed = true
		c.met["consumed from "+d.copy.destination.id]++
	}
	if ch.then != nil {
		ch.then()
	}
}

func (c *crowd) undo(ch *change) {
	for _, m := range ch.sends {
		if m.state = messageVoid; m.seen {
			c.Fatalf("%s was not accepted, and yet it has been seen", m.name)
		}
	}
}

// identify returns the ledger's side of a message that has been seen in a backlog, or on its way
// from one. A dead letter is the copy of the destination that missed it.
func (c *crowd) identify(seen *message.Message, backlogID string) (*ledgerMessage, *ledgerCopy) {
	m := c.messages[nameOf(seen)]
	if m == nil || m.state == messageVoid || m.position == 0 || len(seen.Body) != len(m.name)+m.padding {
		c.Fatalf("%s has %.12q, which was never accepted: %+v", backlogID, seen.Body, m)
	}
	if source := addedHeader(seen, "dlq-subscription"); source != "" {
		backlogID = source
	}
	if i := slices.IndexFunc(m.copies, func(c *ledgerCopy) bool { return c.destination.id == backlogID }); i >= 0 {
		return m, m.copies[i]
	} else if c.destinationWith(backlogID) != nil {
		c.Fatalf("%s has %+v, which it does not want", backlogID, m)
	}
	return m, nil
}

func (c *crowd) destinationWith(id string) *destination {
	if i := slices.IndexFunc(c.destinations, func(d *destination) bool { return d.id == id }); i >= 0 {
		return c.destinations[i]
	}
	return nil
}

// destinationID returns the id of the destination with a filter or name, or else that name.
func (c *crowd) destinationID(source string) string {
	for _, d := range c.destinations {
		if d.filter == strings.TrimPrefix(source, "$share/g/") {
			return d.id
		}
	}
	return source
}

// checkDelivery checks all that a client can, of a delivery from a filter, queue or group.
func (c *crowd) checkDelivery(d *crowdDelivery, source string) {
	name := d.link.client.name
	m, copied := c.identify(d.Message, c.destinationID(source))
	m.seen = true
	reason, nowMs := addedHeader(d.Message, "dlq-reason"), c.now.UnixMilli()
	fresh := d.Message.ExpiresMs != 0 // it has never been a dead letter
	switch {
	case d.consumer.Selector != nil && !m.red:
		c.Fatalf("%s got %s, which its selector leaves out", name, m.name)
	case fresh && nowMs < m.sentMs+m.delayMs:
		c.Fatalf("%s got %s before its delay was over", name, m.name)
	case fresh && nowMs >= m.expiresMs && (d.QoS < 2 || d.Attempt < 2):
		c.Fatalf("%s got %s, which has expired", name, m.name)
	case topic.IsTemporary(source) && reason == "" && m.topic != temporaryQueue(d.link.token):
		c.Fatalf("%s got %s, which was sent to %s", name, m.name, m.topic)
	}
	for feature, met := range map[string]bool{
		"delayed": m.delayMs > 0, "temporary queue": topic.IsTemporary(source), "browsed": d.consumer.Browse, "redelivered": d.Attempt > 1,
		"selected": d.consumer.Selector != nil && source == "$queue/work", "replayed": !fresh && reason == "",
		"QoS 2 from a group": d.QoS == 2 && topic.IsShared(source), "QoS 2 from a queue": d.QoS == 2 && topic.IsQueue(source),
		"letter in " + source: reason != "", "letter: " + reason: reason != "",
	} {
		if met {
			c.met[feature]++
		}
	}
	if copied != nil && !d.consumer.Browse {
		c.checkOnce(d, copied, fresh)
		c.checkOrder(d, copied, fresh)
		if d.copy, copied.last, copied.taken = copied, d, d.answered; fresh && d.QoS == 2 && topic.IsShared(source) {
			copied.exchange = d
		}
	}
}

func (c *crowd) checkOnce(d *crowdDelivery, copied *ledgerCopy, fresh bool) {
	name, last := d.link.client.name, copied.last
	switch begun := copied.exchange; {
	case copied.consumed || copied.taken || copied.gone:
		c.Fatalf("%s got %v, which was over and done with", name, copied)
	case last != nil && last.holds():
		c.Fatalf("%s got %v while %s had it", name, copied, last.link.client.name)
	case last != nil && fresh && d.Attempt <= last.Attempt:
		c.Fatalf("%s got %v as attempt %d, after attempt %d", name, copied, d.Attempt, last.Attempt)
	case begun == nil || !fresh || begun.link.client == d.link.client && begun.link.generation == d.link.generation:
	case !c.mayHaveMoved(begun, d):
		c.Fatalf("%s got %v, which %s had begun to get at QoS 2", name, copied, begun.link.client.name)
	default:
		copied.exchange = nil
	}
}

// mayHaveMoved reports the two cases in which a group gives a second member what one has begun to
// get at QoS 2: it could not be dead-lettered, or a crash came before anything was stored about it.
func (c *crowd) mayHaveMoved(begun, d *crowdDelivery) bool {
	unstored := begun.link.ExpirySeconds == 0 || c.config.AttributesFor("t/+").ErrorDestination == "audit"
	return d.failures != begun.failures || d.failures < 0 || d.crashes > begun.crashes && unstored
}

// holds reports whether nothing has happened that would give a delivery back.
func (d *crowdDelivery) holds() bool {
	return !d.answered && !d.consumer.cancelled && !d.link.connection().ended
}

func (c *crowd) checkOrder(d *crowdDelivery, copied *ledgerCopy, fresh bool) {
	m, to := copied.message, copied.destination
	// A crash can revive a message that expired on its way out, as an exchange that has begun.
	if !to.ordered || !fresh || copied.last != nil || m.delayMs > 0 || m.expiresMs <= c.now.UnixMilli() {
		return
	}
	stream := fmt.Sprint(m.publisher, m.topic, m.level)
	if m.position < to.latest[stream] {
		c.Fatalf("%s got %v after a later one from %s", d.link.client.name, copied, m.publisher)
	}
	to.latest[stream] = m.position
}
