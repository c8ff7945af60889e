package routing

import (
	"cmp"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/routing/internal/timers"
)

// will is a client's will. It is stored even if the session is not, so that a crash of the
// gateway, which loses every connection, still publishes it.
type will struct {
	entry.Will
	timer *timers.Timer
}

// admitWill refuses at CONNECT, while the client can be told, a will that could not be published.
func (c *connection) admitWill(m *message.Message) error {
	e, from := c.engine, c.origin()
	m.Topic = e.options.Config.Resolve(m.Topic)
	_, denial := e.authorizeSend(&from, m)
	m.ExpiresMs = 0 // its life begins when it is published
	switch err := cmp.Or(e.checkLevel(m.Level), checkTopic(m.Topic), denial, e.admitDrainer(int64(m.Size()), false)); {
	case err != nil:
		return err
	case isLastingQueue(m.Topic) && e.shared[m.Topic] == nil:
		if r, _ := e.route(m.Topic); r.owner != nil {
			return e.admitQueueAbroad(r)
		}
		return e.admitQueue(m.Topic, 0)
	case !m.Retain:
		return nil
	}
	_, err := e.admitRetainedTopic(m, 0)
	return err
}

func (c *connection) setWill(wanted *door.Will) {
	e, w := c.engine, &will{Will: entry.Will{ClientID: c.clientID, Will: *wanted, Client: c.client}}
	e.addWill(w)
	if e.hasStore() {
		e.write().Will(w.Will)
	}
}

func (e *Engine) addWill(w *will) {
	e.wills.Set(w.ClientID, w)
	e.countWill(w, +1)
}

func (e *Engine) countWill(w *will, sign int64) {
	_, client := clientBytes(w.Client)
	size := sign * (int64(2*entryBytes+2*len(w.ClientID)+w.Message.Size()) + client)
	e.countLate(size)
	e.usage.stateBytes += size
	e.usage.indexBytes += size
}

// clearWill returns the will that it removed, if there was one.
func (e *Engine) clearWill(clientID string) *will {
	w, found := e.wills.Delete(clientID)
	if !found {
		return nil
	}
	e.timers.Stop(w.timer)
	e.countWill(w, -1)
	if e.hasStore() {
		e.write().Unwill(entry.Unwill{ClientID: clientID})
		e.forgot()
	}
	return w
}

// armWill publishes a client's will once it has been away for the will's delay.
func (e *Engine) armWill(clientID string, sinceMs int64) {
	w, found := e.wills.Get(clientID)
	if !found {
		return
	}
	e.timers.Stop(w.timer)
	if dueMs := sinceMs + 1000*int64(w.DelaySeconds); dueMs > e.nowMs {
		w.timer = e.timers.At(dueMs, func() { e.publishWill(clientID) })
	} else {
		e.publishWill(clientID)
	}
}

// publishWill publishes a client's will, if it has one. A gateway that is stopping leaves it in
// the store for its next start, as MQTT 5 section 3.1.2.5 allows.
func (e *Engine) publishWill(clientID string) {
	if e.draining && e.hasStore() {
		return
	} else if w, found := e.wills.Get(clientID); found && !e.cluster.isGreeted() {
		e.timers.Stop(w.timer)
		w.timer = e.timers.At(e.nowMs+1, func() { e.publishWill(clientID) })
		return
	}
	w := e.clearWill(clientID)
	if w == nil {
		return
	}
	if w.LifetimeMs != 0 {
		w.Message.ExpiresMs = e.nowMs + w.LifetimeMs
	}
	// The barrier puts it after the client's last publishes, and keeps a crash from repeating it.
	session, _ := e.sessions.Get(clientID)
	client := cmp.Or(w.Client, &policy.Client{ClientID: clientID})
	from := &origin{session: session, client: client, rights: e.policies.For(client), lane: e.written(), will: true}
	if err := e.publish(from, w.Message); err != nil {
		e.note(e.logs.drops.Warn().Str("client_id", clientID).Str("topic", w.Message.Topic).Str("reason", err.Error()), "dropped a will")
	}
}
