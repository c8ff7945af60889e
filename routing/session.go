package routing

import (
	"math"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/entry"
)

var errSessionTaken = door.Refuse(door.TakenOver, "another connection has taken over the client id")

// openSession gives a connection its session, new or resumed. A refusal changes nothing.
func (e *Engine) openSession(c *connection, wanted *door.Session) (door.Welcome, error) {
	e.timers.Run(e.nowMs) // a session that is past its time must not be resumed
	expirySeconds := e.grantExpiry(wanted.ExpirySeconds)
	c.needsStore = wanted.ExpirySeconds > 0 && wanted.ExpiryIsFixed && !e.hasStore()
	if err := c.admitHello(wanted, expirySeconds > 0); err != nil {
		e.noteRefusal(c, "connect", "", err)
		return door.Welcome{}, err
	}
	b, present := e.sessions.Get(c.clientID)
	if c.isOvertaken(b) {
		return door.Welcome{}, errSessionTaken
	} else if present && b.owner() != nil {
		e.end(b.owner().conn, door.Parting{Cause: errSessionTaken}, "") // MQTT-3.1.4-3
	}
	if present = present && !b.dropped; present && (wanted.CleanStart || c.isOfAnotherSession(b)) {
		e.endSession(b)
		present = false
	}
	b, exists := e.sessions.Get(c.clientID) // a declared one is there again
	if !exists {
		b = &backlog{Backlog: entry.Backlog{Session: true, Name: door.DurableName{ClientID: c.clientID}}}
		if expirySeconds > 0 {
			e.makeDurable(b)
		}
		e.register(b)
	}
	e.timers.Stop(b.end)
	b.ExpirySeconds, b.DetachedAtMs = expirySeconds, 0
	if c.claim(b); b.durable() {
		e.write().Backlog(b.Backlog)
	}
	if c.guest != nil {
		e.setVisits(b, entry.Visits{Guest: true, Home: entry.BacklogID(c.guest.Session)})
	}
	c.attachSession(b, wanted.Window)
	e.clearWill(c.clientID) // MQTT-3.1.3-9: a return within the delay cancels the will
	if wanted.Will != nil {
		c.setWill(wanted.Will)
	}
	return door.Welcome{SessionPresent: present, ExpirySeconds: expirySeconds}, nil
}

func (c *connection) attachSession(b *backlog, window int) {
	c.session = b
	(&consumer{conn: c, backlog: b, windows: c.newWindows(min(window, c.packetIDs().count()), 0)}).attach()
}

// resumeSession starts the deliveries of a session that has been welcomed: first its own, among
// which are those that it has yet to acknowledge, and then those of its queues and groups.
func (c *connection) resumeSession() {
	c.engine.resume(c.session.owner())
	c.joinMissing()
}

// joinMissing starts a consumer for each of the session's memberships that has none.
func (c *connection) joinMissing() {
	var members []*subscription
	for _, s := range c.session.subscriptions {
		if s.shared != nil && c.members[s] == nil {
			members = append(members, s)
		}
	}
	for _, s := range sortedByID(members) {
		c.engine.resume(c.consumeShared(s))
	}
}

func (e *Engine) grantExpiry(seconds uint32) uint32 {
	if !e.hasStore() {
		return 0
	}
	limit := (e.options.Config.Limits.MaxSessionExpiry + time.Second - 1) / time.Second
	return min(seconds, uint32(min(limit, math.MaxUint32)))
}

// admitHello lets a client in however full the gateway is, so that it can drain it, unless that would
// leave a new session behind.
func (c *connection) admitHello(wanted *door.Session, durable bool) error {
	e := c.engine
	if wanted.Will != nil {
		if err := c.admitWill(wanted.Will.Message); err != nil {
			return err
		}
	}
	if b, known := e.sessions.Get(c.clientID); known {
		return c.mayOwn(b)
	}
	if err := e.admitSession(); err != nil {
		return err
	}
	if durable {
		return e.admitState(true)
	}
	return e.admitDrainer(backlogMemoryBytes+int64(len(c.clientID)), wanted.Will != nil && e.hasStore())
}

func (e *Engine) admitSession() error {
	if limit := e.options.Config.Limits.MaxSessions; e.sessions.Len()+len(e.durables) >= limit {
		return door.Refuse(door.Full, "the gateway has its %d sessions and durable subscriptions (limits.max_sessions)", limit)
	}
	return nil
}

// leaveSession handles the end of a session's connection.
func (e *Engine) leaveSession(c *connection, parting door.Parting) {
	b := c.session
	for _, k := range sortedValues(c.consumers) {
		e.detach(k)
	}
	e.detach(b.owner())
	if parting.DiscardWill {
		e.clearWill(c.clientID)
	}
	if parting.ExpirySeconds != nil && b.durable() {
		b.ExpirySeconds = e.grantExpiry(*parting.ExpirySeconds)
	}
	e.startAbsence(b)
}

// startAbsence starts the clocks of a session that has no connection: its own, and its will's.
func (e *Engine) startAbsence(b *backlog) {
	if b.link != nil {
		return
	} else if b.ExpirySeconds == 0 {
		e.endSession(b)
		return
	}
	if b.DetachedAtMs == 0 {
		b.DetachedAtMs = e.nowMs
		e.write().Backlog(b.Backlog)
	}
	endsMs := b.DetachedAtMs + 1000*int64(e.grantExpiry(b.ExpirySeconds))
	if b.isGuest() {
		endsMs += guestGrace.Milliseconds()
	}
	b.end = e.timers.At(endsMs, func() {
		if e.declared.sessions[b.Name.ClientID] != nil { // it lasts as long as the configuration says so
			e.publishWill(b.Name.ClientID)
			return
		} else if b.messages > 0 {
			e.note(e.options.Log.Info().Stringer("subscription", b).Int64("messages", b.messages),
				"a session expired, and its messages with it")
		}
		e.endSession(b)
	})
	e.armWill(b.Name.ClientID, b.DetachedAtMs)
}

// endSession deletes a session that has no connection, which is the latest time for its will.
func (e *Engine) endSession(b *backlog) {
	e.drop(b)
	e.publishWill(b.Name.ClientID)
	e.declareSession(b.Name.ClientID)
}

// holdInbound remembers a QoS 2 publish until its PUBREL, so that a repeat is not delivered.
func (e *Engine) holdInbound(b *backlog, id door.PacketID) {
	if b.inbound == nil {
		b.inbound = map[door.PacketID]struct{}{}
	}
	b.inbound[id] = struct{}{}
	e.countInbound(b, +1)
	if b.durable() {
		e.write().Inbound(entry.Inbound{Backlog: b.ID, PacketID: id, Held: true})
	}
}

func (e *Engine) releaseInbound(b *backlog, id door.PacketID) *door.Outcome {
	if _, held := b.inbound[id]; !held {
		return outcomeMissing
	}
	delete(b.inbound, id)
	e.countInbound(b, -1)
	if b.durable() {
		e.write().Inbound(entry.Inbound{Backlog: b.ID, PacketID: id})
	}
	return outcomeDone
}
