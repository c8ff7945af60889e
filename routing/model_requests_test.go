package routing

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/internal/topic/topictest"
	"pontoon/qos"
)

// nextRequest picks something that can be done. A step in which a time is up does nothing else.
func (l *lockstep) nextRequest() lockstepRequest {
	m := l.model
	if len(m.keys(func(c *modelCopy) bool { return c.expires == m.now || c.notBefore == m.now })) > 0 {
		return lockstepRequest{"wait", "", func() { l.tick(); l.answer = "" }, func(m *model) { m.answer = "" }}
	}
	for {
		client := l.random.IntN(len(m.clients))
		unanswered := m.keys(func(c *modelCopy) bool { return m.clientOf(c) == client && c.sentAt != 0 && !c.acked && !c.nacked })
		switch n, open := l.random.IntN(100), m.open[client]; {
		case n < 3 && m.dlq >= 0 && m.load(m.dlq) > 0 && len(m.keys(missedDirect)) == 0:
			return l.replayRequest()
		case n == 3:
			if sub := l.random.IntN(len(m.subs)); m.ids[sub] != "" && m.subs[sub].id != "" {
				return l.purgeRequest(sub)
			}
		case !m.online[client]:
			if n < 30 {
				return l.connectRequest(client)
			}
		case n < 10:
			return l.detachRequest(client, n < 7)
		case open.begun && (n < 35 && len(open.sends)+len(open.answers) > 1 || len(open.sends) == 3):
			// Whether a NACKed message expires before a send of the same commit or after it is open.
			expiring := m.keys(func(c *modelCopy) bool { return c.nacked && c.expires != 0 && c.expires <= m.now })
			return l.closeRequest(client, n%4 > 0 && len(expiring) == 0)
		case n < 20 && !open.begun && !m.clients[client].session:
			return l.clientRequest("begin", client, "", func(m *model) { m.open[client].begun = true }, door.Request{Op: door.OpBegin, Transaction: 1})
		case n < 70 && len(unanswered) > 0:
			return l.answerRequest(client, oneOf(l.random, unanswered...))
		case n >= 70:
			return l.publishRequest(client)
		}
	}
}

// missedDirect tells a dead letter whose replay would make a Direct delivery wait: see newMessage.
func missedDirect(c *modelCopy) bool {
	return c.level == qos.Direct && strings.HasPrefix(c.source, "session.")
}

// clientRequest asks for an answer to the last of the requests.
func (l *lockstep) clientRequest(kind string, client int, detail string, inModel func(*model), requests ...door.Request) lockstepRequest {
	last := &requests[len(requests)-1]
	last.Reply, last.Receipt = true, "wanted"
	return lockstepRequest{kind, "by " + l.model.clients[client].name + " " + detail, func() { l.conns[client].do(requests...) }, inModel}
}

func (l *lockstep) connectRequest(client int) lockstepRequest {
	c := l.model.clients[client]
	hello := door.Hello{ClientID: c.name, StopOnRefusal: !c.session}
	request := door.Request{Op: door.OpCancel, Consumer: 1} // which changes nothing, and is answered
	if c.session {
		if hello.Session = (&door.Session{Window: c.window}); c.durable {
			hello.Session.ExpirySeconds = 1e6
		}
		request = door.Request{Op: door.OpSubscribe}
	} else if !c.durable {
		hello.ClientID += fmt.Sprint(l.number)
	}
	for _, s := range l.model.subs {
		wanted := door.Subscription{Filter: s.filter, QoS: s.qos}
		wanted.Selector, _ = selector.Parse(s.selector(), selector.Limits{})
		switch {
		case s.client != client:
		case c.session && !c.durable:
			request.Subscriptions = append(request.Subscriptions, wanted)
		case !c.session:
			wanted.Filter = c.consumes
			request = door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: wanted, Window: c.window}}
			if c.durable && !strings.HasPrefix(c.consumes, "$") {
				request.Consume.Durable = &door.DurableName{ClientID: c.name, Name: "d"}
			}
		}
	}
	r := l.clientRequest("connect", client, "", func(m *model) { m.connect(client, hello.ClientID) }, request)
	ask := r.engine
	r.engine = func() {
		var err error
		if l.conns[client], err = l.tryAttach(hello); err != nil {
			l.Fatalf("%s cannot connect: %v", c.name, err)
		}
		ask()
	}
	return r
}

func (l *lockstep) detachRequest(client int, lost bool) lockstepRequest {
	parting := new(door.Parting)
	if lost {
		parting.Cause = io.EOF
	}
	return l.clientRequest("detach", client, fmt.Sprint("lost: ", lost), func(m *model) { m.disconnect(client, lost) }, door.Request{Op: door.OpDetach, Parting: parting})
}

func (l *lockstep) closeRequest(client int, commits bool) lockstepRequest {
	if commits {
		return l.clientRequest("commit", client, fmt.Sprintf("%+v", l.model.open[client]), func(m *model) { m.commit(client) }, door.Request{Op: door.OpCommit, Transaction: 1})
	}
	return l.clientRequest("abort", client, "", func(m *model) { m.abort(client) }, door.Request{Op: door.OpAbort, Transaction: 1})
}

func (l *lockstep) answerRequest(client, key int) lockstepRequest {
	c, session := l.model.at(key), l.model.clients[client].session
	op := oneOf(l.random, door.OpAck, door.OpAck, door.OpAck, door.OpNack, door.OpNack, door.OpReject)
	if session && op == door.OpNack {
		op = door.OpAck
	}
	kind := map[door.Op]string{door.OpAck: "ACK", door.OpNack: "NACK", door.OpReject: "reject"}[op]
	request, settle := door.Request{Op: op, Consumer: 1, Tag: l.tags[key]}, func(m *model) { m.settle(key, op) }
	switch {
	case l.model.open[client].begun && l.random.IntN(4) > 0:
		request.Transaction = 1
		return l.clientRequest("staged "+kind, client, c.name, func(m *model) { m.stage(client, key, op) }, request)
	case c.qos == 2 && op == door.OpAck:
		return l.clientRequest(kind, client, c.name, settle, door.Request{Op: door.OpReceived, Tag: request.Tag}, door.Request{Op: door.OpComplete, Tag: request.Tag})
	}
	return l.clientRequest(kind, client, c.name, settle, request)
}

// newMessage has its delay in notBefore. It avoids what would make a Direct delivery wait, which
// the model knows nothing of.
func (l *lockstep) newMessage(mayBeDirect bool) modelMessage {
	m := l.model
	sent := modelMessage{
		name: fmt.Sprint("m", l.number), topic: oneOf(l.random, "t/a", "t/a", "t/b", "t/b", "t/c", "u", "$queue/work", "$queue/work"),
		level: qos.Level(l.random.IntN(4)), red: l.random.IntN(2) == 0, dedupID: oneOf(l.random, "", "", "", "x"),
	}
	mayBeDelayed := true
	for sub, s := range m.subs {
		if topictest.Matches(s.filter, sent.topic) {
			mayBeDelayed = mayBeDelayed && s.qos > 0
			mayBeDirect = mayBeDirect && (!m.clients[s.client].session || m.own(sub, "max_messages_behavior") != "discard_old")
		}
	}
	if !mayBeDirect {
		sent.level = max(sent.level, qos.NonPersistent)
	}
	if l.random.IntN(5) == 0 {
		sent.expires = m.now + modelSlot*time.Duration(1+l.random.IntN(40))
	}
	if mayBeDelayed && sent.level != qos.Direct && l.random.IntN(8) == 0 {
		sent.notBefore = modelSlot * time.Duration(1+l.random.IntN(20))
	}
	return sent
}

func (l *lockstep) realMessage(sent modelMessage) *message.Message {
	m := &message.Message{
		Topic: sent.topic, Level: sent.level, Body: []byte(sent.name + strings.Repeat(" ", 1+l.random.IntN(1+l.random.IntN(4000)))),
		Properties: &message.Properties{DelayMs: sent.notBefore.Milliseconds()},
	}
	if sent.expires != 0 {
		m.ExpiresMs = l.start.Add(sent.expires).UnixMilli()
	}
	if sent.red {
		m.Properties.User = append(m.Properties.User, message.Property{Name: "colour", Value: "red"})
	}
	if sent.dedupID != "" {
		m.Properties.User = append(m.Properties.User, message.Property{Name: "dedup-id", Value: sent.dedupID})
	}
	return m
}

func (l *lockstep) publishRequest(client int) lockstepRequest {
	staged := l.model.open[client].begun && l.random.IntN(4) > 0
	sent := l.newMessage(!staged)
	if staged {
		sent.expires = 0 // or it might be past its time at the commit
	}
	request, detail := door.Request{Op: door.OpPublish, Message: l.realMessage(sent)}, fmt.Sprintf("%+v", sent)
	if staged {
		request.Transaction = 1
		return l.clientRequest("staged publish", client, detail, func(m *model) { m.open[client].sends = append(slices.Clip(m.open[client].sends), sent) }, request)
	}
	if sent.notBefore != 0 {
		sent.notBefore += l.model.now
	}
	r := l.clientRequest("publish", client, detail, func(m *model) { m.publish(client, sent) }, request)
	publish := r.engine
	r.engine = func() {
		l.explain(request.Message.Clone())
		publish()
	}
	return r
}

func (l *lockstep) explain(m *message.Message) {
	x, err := l.admin().Explain(m, nil)
	if err != nil {
		l.Fatalf("explain: %v", err)
	}
	var fates []string
	for _, f := range x.Subscriptions {
		if f.Fate == "delivered" || f.Fate == "buffered" {
			f.Fate = "takes"
		}
		if f.Fate != "not_selected" {
			fates = append(fates, withoutSerial(f.ID)+" "+f.Fate)
		}
	}
	slices.Sort(fates)
	l.explained = strings.Join(append(fates, x.Outcome), ", ")
}

func (l *lockstep) replayRequest() lockstepRequest {
	reason := oneOf(l.random, "", "", "full", "rejected")
	return lockstepRequest{"replay", reason, func() {
		if result, err := l.admin().Replay(context.Background(), manage.Selection{Reason: deadletter.Reason(reason)}); err == nil {
			l.answer = fmt.Sprintf("replayed %d, remaining %d", result.Replayed, result.Remaining)
		}
	}, func(m *model) { m.replay(reason) }}
}

func (l *lockstep) purgeRequest(sub int) lockstepRequest {
	s := l.model.subs[sub]
	return lockstepRequest{"purge", s.id, func() {
		if purged, err := l.admin().Purge(context.Background(), manage.Ref{Queue: s.isQueue(), ID: s.id}); err == nil {
			l.answer = fmt.Sprint("purged ", purged)
		}
	}, func(m *model) { m.purge(sub) }}
}
