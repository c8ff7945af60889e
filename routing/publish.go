package routing

import (
	"cmp"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/qos"
	"pontoon/routing/internal/records"
)

// serialBlock is how many message serials one entry reserves. A restart skips the rest of a block.
const serialBlock = 1 << 28

// origin is the sender of a publish.
type origin struct {
	conn     *connection // nil if the gateway publishes for it
	session  *backlog
	clientID string
	// link is the one that has brought the message, and inbound is what it says of it.
	link    *backlog
	inbound *door.LinkNote
	// client and rights are nil for a message that needs no authority.
	client *policy.Client
	rights *policy.Rights
	// lane is the barrier of the sender's earlier Guaranteed publishes, which this one follows.
	lane journal.Position
	// once is the packet id of a QoS 2 publish, which its session holds from then on.
	once door.PacketID
	// crossing is set for a message that another member has accepted. generation is that of a sender whose
	// subscriptions may be on other members.
	crossing   *message.Crossing
	generation uint64

	attachesSender bool
	whole          bool // it is a unit of work, whose parts have been admitted
	will           bool // there is nobody to refuse
	again          bool // it is a dead letter's message
	salvages       bool // what would always be refused becomes a dead letter
}

// publisher returns the sender's client id, which for a will only its message has.
func (o *origin) publisher(m *message.Message) string { return cmp.Or(o.clientID, m.Publisher) }

// owns reports whether a backlog is the sender's own, in the sense of no-local.
func (o *origin) owns(b *backlog) bool {
	switch {
	case b.link != nil:
		return o.link == b
	case o.session != nil || b.Session:
		return o.session == b
	case b.Shared:
		return false
	case len(b.consumers) > 0 && (b.consumers[0].conn == o.conn || o.generation != 0 && b.consumers[0].conn.generation == o.generation):
		return true
	default:
		return b.durable() && b.Name.ClientID != "" && b.Name.ClientID == o.clientID
	}
}

func (c *connection) origin() origin {
	from := origin{conn: c, session: c.exchanges(), link: c.link, clientID: c.clientID, client: c.client, rights: c.rights, lane: c.lane, salvages: c.salvages, attachesSender: c.attachesSender}
	if c.session == nil && (c.visits || c.guest != nil) {
		from.generation = c.generation
	}
	return from
}

// exchanges returns the backlog that holds the packet ids of the connection's QoS 2 publishes.
func (c *connection) exchanges() *backlog {
	if c.link != nil {
		return c.link
	}
	return c.session
}

// publish serves OpPublish and OpPublishOnce. An error ends the connection, unless it is errWaiting.
func (c *connection) publish(r *door.Request, sinceMs int64) (*door.Outcome, error) {
	e, m, from := c.engine, r.Message, c.origin()
	if from.inbound = r.Link; r.Op == door.OpPublishOnce {
		if _, repeat := from.session.inbound[r.PacketID]; repeat {
			return outcomeDone, nil // its barrier covers the original: see openSession's entry
		}
		from.once = r.PacketID
	}
	d := e.newDraft()
	refusal := e.planSend(d, &from, m)
	if refusal == nil {
		return c.carryOut(d, &from), nil
	} else if c.waitsFor(refusal, sinceMs) {
		return nil, errWaiting
	}
	c.refuse(d, refusal)
	switch cause := door.CauseOf(refusal); {
	case (!m.Level.Guaranteed() || m.WasDirect) && (cause == door.Full || cause == door.NoSubscribers):
		return outcomeDone, nil // Direct promises nothing, so its connection stays open
	case c.stopOnRefusal || !r.Reply || d.strict():
		return nil, refusal
	}
	return &door.Outcome{Err: refusal}, nil
}

// strict reports whether a refused draft was under strict_order, so that nothing may follow it.
func (d *draft) strict() bool {
	for i := range d.copies {
		if d.copies[i].strict {
			return true
		}
	}
	return d.sends[0].strict()
}

// refuse counts and logs the refusal of a draft's last send.
func (c *connection) refuse(d *draft, refusal error) {
	p := &d.sends[len(d.sends)-1]
	for _, copied := range d.copies[p.first:] {
		if copied.fate == qos.Refuse {
			c.engine.countRefusal(&copied)
		}
	}
	if c.engine.cluster != nil {
		c.engine.countRefusalAbroad(refusal)
	}
	if c.engine.noteRefusal(c, "publish", p.message.Topic, refusal); len(c.engine.tracers) > 0 {
		c.engine.traceDraft(d, new(c.origin()), refusal)
	}
}

func (e *Engine) countRefusal(c *copyPlan) {
	if s := c.notes.via; s.backlog.peer == nil {
		e.noteIncident(c)
		if s.rejected++; e.cluster != nil {
			e.watchCopy(c)
		}
	}
}

func (c *connection) carryOut(d *draft, from *origin) *door.Outcome {
	outcome := c.engine.carryOut(d, from)
	c.lane = from.lane
	c.caused = max(c.caused, c.lane)
	c.moveOn()
	return outcome
}

func (e *Engine) checkLevel(level qos.Level) error {
	if level.Guaranteed() && !e.hasStore() {
		return errNeedsStore("a Guaranteed or persistent publish")
	}
	return nil
}

// publish is for a message that has no connection to wait or to be answered.
func (e *Engine) publish(from *origin, m *message.Message) error {
	d := e.newDraft()
	err := e.planSend(d, from, m)
	if err == nil {
		e.carryOut(d, from)
	} else if len(e.tracers) > 0 && !from.again { // a dead letter stays one
		e.traceDraft(d, from, err)
	}
	return err
}

// carryOut does what a draft says. It writes every message before it delivers any, so that no part
// of a transaction can leave ahead of the commit that has the rest.
func (e *Engine) carryOut(d *draft, from *origin) *door.Outcome {
	if len(e.tracers) > 0 {
		e.traceDraft(d, from, nil)
	}
	before := e.written()
	if d.queues != nil {
		for _, b := range sortedValues(d.queues) {
			e.createShared(b)
		}
	}
	if from.once != 0 {
		// No copy may leave before this is stored, or a crash would let a repeat through.
		if e.holdInbound(from.session, from.once); from.session.durable() {
			from.lane = e.written()
		}
	}
	for i := range d.sends {
		e.writeSend(from, &d.sends[i])
	}
	if d.several && e.written() != before {
		from.lane = e.written()
	}
	outcome := outcomeDone
	for i := range d.sends {
		p := &d.sends[i]
		e.countAccepted(from, p)
		if e.deliverCopies(from, p, d.copies[p.first:p.end]); p.subscribers == 0 && !p.repeat {
			outcome = outcomeMissing
		} else if p.looped {
			outcome = outcomeLooped
			e.noteLoop(p.message, from)
		}
	}
	e.copiesMade += len(d.copies)
	return outcome
}

func (e *Engine) writeSend(from *origin, p *sendPlan) {
	m := p.message
	m.Shared = p.subscribers > 1
	if p.dedup.UntilMs != 0 {
		e.remember(p.dedup)
	}
	if p.seen.UntilMs != 0 {
		e.remember(p.seen)
		e.addSeen(from.link.link, p.seen)
	}
	if m.Retain && e.cluster != nil && from.crossing == nil {
		crossingOf(m).Version = e.newVersion()
	}
	if !p.repeat && p.stored {
		p.record = e.store(m)
	}
	if !p.repeat && m.Retain {
		p.record = e.retain(from, p.route, m, p.record)
	}
	if p.record != nil {
		// The first consumer could otherwise finish with it before the next backlog holds it.
		e.records.Hold(p.record)
	}
	// A repeat is acknowledged only once the original is committed.
	if m.Level.Guaranteed() && (p.repeat || p.dedup.UntilMs != 0 || p.seen.UntilMs != 0 || p.record != nil && p.record.Stored()) {
		from.lane = e.written()
	}
}

// store writes a message's body into the journal.
func (e *Engine) store(m *message.Message) *records.Record {
	return &records.Record{Ref: e.write().Body(m), Message: m, Barrier: e.written()}
}

func inMemory(m *message.Message, from *origin) *records.Record {
	record := records.InMemory(m)
	record.Barrier = from.lane
	return record
}

// newID renews the reservation half a block early, so that no message waits for that commit.
func (e *Engine) newID() message.ID {
	e.nextSerial++
	if e.hasStore() && e.nextSerial+serialBlock/2 > e.counters.SerialLimit {
		e.reserveSerials()
	}
	return message.ID{Incarnation: e.incarnation, Serial: e.nextSerial}
}

func (e *Engine) reserveSerials() {
	e.counters.SerialLimit = e.nextSerial + serialBlock
	e.write().Counters(e.counters)
}
