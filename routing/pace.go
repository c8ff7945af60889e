package routing

import (
	"time"

	"pontoon/internal/message"
	"pontoon/routing/internal/timers"
)

// burstNs is how far a client may run ahead of its rates.
const burstNs = int64(time.Second)

// pace keeps a client to the rates of its connection policy. All its connections share one, which
// outlasts them for as long as it is in debt, so neither more connections nor new ones gain anything.
// It is not a rate.Limiter, which cannot take a message that is larger than its burst.
type pace struct {
	// The times at which all that the client has sent would have gone at the rates.
	messagesNs, bytesNs int64
	connections         int
	end                 *timers.Timer
}

type paceKey struct {
	user, clientID string
	connection     uint64 // of a client that has neither
}

func (c *connection) paceKey() paceKey {
	if c.client.User == "" && c.clientID == "" {
		return paceKey{connection: c.number}
	}
	return paceKey{user: c.client.User, clientID: c.clientID}
}

// takePace gives the connection a pace if its rights have a rate, and else none.
func (c *connection) takePace() {
	e, p := c.engine, c.rights.ConnectionPolicy()
	if p == nil || p.MaxMessageRate == 0 && p.MaxByteRate == 0 {
		c.dropPace()
		return
	} else if c.pace != nil {
		return
	}
	if c.pace = e.paces[c.paceKey()]; c.pace == nil {
		c.pace = new(pace)
		e.paces[c.paceKey()] = c.pace
	}
	c.pace.connections++
	e.timers.Stop(c.pace.end)
}

func (c *connection) dropPace() {
	e, p, key := c.engine, c.pace, c.paceKey()
	if p == nil {
		return
	}
	e.timers.Stop(c.paced)
	c.resumeReader()
	if c.pace, p.connections = nil, p.connections-1; p.connections == 0 {
		p.end = e.timers.At(p.paidNs()/int64(time.Millisecond), func() { delete(e.paces, key) })
	}
}

func (p *pace) paidNs() int64 { return max(p.messagesNs, p.bytesNs) }

// isTooFast counts a publish, unless the client must wait first. Then its reader is resumed in time.
func (c *connection) isTooFast(m *message.Message) bool {
	e, p, rates := c.engine, c.pace, c.rights.ConnectionPolicy()
	nowNs := e.nowMs * int64(time.Millisecond)
	if waitsUntilNs := p.paidNs() - burstNs; waitsUntilNs >= nowNs {
		e.timers.Stop(c.paced)
		c.paced = e.timers.At(waitsUntilNs/int64(time.Millisecond)+1, c.resumeReader)
		if event := e.logs.paces.Warn(); event.Enabled() {
			e.note(event.Str("client_id", c.clientID).Str("user", c.client.User).Str("policy", rates.Name), "slowed a client down to the rate of its policy")
		}
		return true
	}
	if rates.MaxMessageRate > 0 {
		p.messagesNs = max(p.messagesNs, nowNs) + int64(time.Second)/int64(rates.MaxMessageRate)
	}
	if rates.MaxByteRate > 0 {
		p.bytesNs = max(p.bytesNs, nowNs) + int64(m.Size())*int64(time.Second)/int64(rates.MaxByteRate)
	}
	return false
}
