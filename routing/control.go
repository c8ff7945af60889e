package routing

import (
	"fmt"

	"pontoon/internal/entry"
	"pontoon/internal/fields"
	"pontoon/internal/message"
	"pontoon/qos"
)

// Members tell each other of their subscriptions through their outboxes, so that each thing is said once,
// in order with the messages, and in the same commit as its cause. No client can publish to this topic.
const controlTopic = "\x00control"

// maxControlBytes is about the most that one control message holds.
const maxControlBytes = 256 << 10

// A control message is a list of these, each with its fields. They are stored, so the values never change.
const (
	controlInterest byte = iota + 1
	// controlQuestion has a serial and the asker's clock, and controlAnswer that serial.
	controlQuestion
	controlAnswer
	// controlGreeting follows all that a member announces at its first start.
	controlGreeting
	// controlSessionEnd has a client id, and the id that its session had at home.
	controlSessionEnd
	// controlRefused has the id of a subscription, and how many publishes its notices have had refused.
	controlRefused
)

// tell returns what is gathering for one member, for the caller to append to.
func (c *cluster) tell(p *peer, kind byte) *[]byte {
	c.hasNews, p.control = true, append(p.control, kind)
	return &p.control
}

// sendControl posts all that has gathered: first the announcements, then a question about them, then the rest.
func (e *Engine) sendControl() {
	c := e.cluster
	c.hasNews = false
	var body []byte
	for changed := range e.changedInterests {
		if body = changed.Append(append(body, controlInterest)); len(body) >= maxControlBytes {
			e.postControl(body, c.peers...)
			body = nil
		}
	}
	if c.question != 0 {
		body = fields.AppendUint(fields.AppendUint(append(body, controlQuestion), c.question), c.clock)
		c.question = 0
	}
	e.postControl(body, c.peers...)
	for p := range c.others {
		body, p.control = p.control, nil
		e.postControl(body, p)
	}
}

func (e *Engine) postControl(body []byte, to ...*peer) {
	if len(body) == 0 {
		return
	}
	record := e.store(&message.Message{ID: e.newID(), Topic: controlTopic, Body: body, Level: qos.AtLeastOnce})
	e.records.Hold(record)
	for _, p := range to {
		if p != nil {
			e.post(p, item{record: record, notes: p.main.notes, qos: 1, flags: flagAgeless})
		}
	}
	e.records.Release(record)
}

// obey carries out a control message. One that cannot be read is from a later version.
func (e *Engine) obey(p *peer, body []byte) (err error) {
	c, isAsked := e.cluster, false
	for r := fields.NewReader(body); len(r.Rest()) > 0 && err == nil; {
		switch kind := byte(r.Uint()); kind {
		case controlInterest:
			var announced entry.Interest
			if announced, err = entry.ReadInterest(&r); err == nil {
				announced.Member = p.member
				e.setInterest(announced)
				e.write().Interest(announced)
			}
		case controlQuestion:
			answer := c.tell(p, controlAnswer)
			*answer = fields.AppendUint(*answer, r.Uint())
			c.clock = max(c.clock, message.Version(r.Uint()))
			isAsked = true
		case controlAnswer:
			p.answered, c.hasMoved = max(p.answered, message.Serial(r.Uint())), true
		case controlGreeting:
			p.received.Greeted = true
		case controlSessionEnd:
			e.endGuest(r.Text(), entry.BacklogID(r.Uint()))
		case controlRefused:
			s, found := e.listed.Get(r.Text())
			if count := r.Uint(); found {
				s.rejected += count
				e.noteIncident(&copyPlan{grant: grant{notes: s.notes}, settings: s.settings, fate: qos.Refuse, short: shortOfMessages})
			}
		default:
			err = fmt.Errorf("kind %d is not known to this version", kind)
		}
		if err == nil {
			err = r.Err()
		}
	}
	if isAsked { // an answer vouches for the notices that stand
		e.reviewTroubles()
	}
	if err != nil {
		return fmt.Errorf("an announcement of member %d cannot be read: %w", p.member, err)
	}
	return nil
}
