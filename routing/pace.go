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
	key                 paceKey
	connections         int
	end                 *timers.Timer
}

// paceKey has the rates, so that a debt under old ones does not outlast them.
type paceKey struct {
	user, clientID        string
	connection            uint64 // of a client that has neither
	messageRate, byteRate int64
}

// takePace gives the connection the pace for its rights, if they have a rate.
func (c *connection) takePace() {
	e, key := c.engine, paceKey{user: c.client.User, clientID: c.clientID}
	if key == (paceKey{}) {
		key.connection = c.number
	}
	if p := c.rights.ConnectionPolicy(); p != nil {
		key.messageRate, key.byteRate = int64(p.MaxMessageRate), int64(p.MaxByteRate)
	}
	if c.pace != nil && c.pace.key == key {
		return
	} else if c.dropPace(); key.messageRate == 0 && key.byteRate == 0 {
		return
	}
	if c.pace = e.paces[key]; c.pace == nil {
		c.pace = &pace{key: key}
		e.paces[key] = c.pace
	}
	c.pace.connections++
	e.timers.Stop(c.pace.end)
}

func (c *connection) dropPace() {
	e, p := c.engine, c.pace
	if p == nil {
		return
	}
	e.timers.Stop(c.paced)
	c.resumeReader()
	if c.pace, p.connections = nil, p.connections-1; p.connections == 0 {
		p.end = e.timers.At(p.paidNs()/int64(time.Millisecond), func() { delete(e.paces, p.key) })
	}
}

func (c *connection) resumeAt(dueMs int64) {
	c.engine.timers.Stop(c.paced)
	c.paced = c.engine.timers.At(dueMs, c.resumeReader)
}

func (p *pace) paidNs() int64 { return max(p.messagesNs, p.bytesNs) }

// isTooFast counts a publish, unless the client must wait first. Then its reader is resumed in time.
func (c *connection) isTooFast(m *message.Message) bool {
	e, p, rates := c.engine, c.pace, c.rights.ConnectionPolicy()
	nowNs := e.nowMs * int64(time.Millisecond)
	if waitsUntilNs := p.paidNs() - burstNs; waitsUntilNs >= nowNs {
		c.resumeAt(waitsUntilNs/int64(time.Millisecond) + 1)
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
