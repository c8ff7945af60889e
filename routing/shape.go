package routing

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

// shaping is the attributes by which a destination changes a message, or holds it for its unit of work.
// A queue that collects from a topic and has others gets a message of its own.
type shaping struct {
	overrides    configs.Overrides
	maxTTL       time.Duration
	attachSender string
	batchWait    time.Duration
	joinsWork    bool
}

var noShaping = shaping{attachSender: "supports"}

func shapingOf(a *configs.Attributes) shaping {
	return shaping{a.Overrides, a.MaxTTL, a.AttachSender, a.BatchWait, a.UnitOfWork == "single_message"}
}

// admitSend returns the refusal of a message that a destination does not take from its sender.
func (e *Engine) admitSend(d *draft, from *origin, p *sendPlan) error {
	switch r, m := p.route, p.message; {
	case from.will || from.whole:
	case r.paused&closedToSends != 0 && !d.several: // a transaction's were admitted one by one
		return errPaused(m.Topic)
	case from.link != nil && !r.settings.AcceptFromLinks:
		return door.Refuse(door.BadTopic, "%.200q has accept_from_links: false", m.Topic)
	case r.settings.MaxMessageSize > 0 && p.isNew && m.Size()-len(m.Topic) > int(r.settings.MaxMessageSize):
		return door.Refuse(door.TooLarge, "a message of %d bytes is over the limit of %d for %.200q (max_message_size)",
			m.Size()-len(m.Topic), r.settings.MaxMessageSize, m.Topic)
	}
	return nil
}

// shape changes a message that nobody shares yet. To do it twice changes nothing more. A dead letter
// has had it done.
func (s *shaping) shape(from *origin, p *sendPlan) {
	m, o := p.message, &s.overrides
	if m.BatchWaitMs = uint16(s.batchWait.Milliseconds()); from.again {
		return
	}
	properties := func() *message.Properties {
		if m.Properties == nil {
			m.Properties = new(message.Properties)
		}
		return m.Properties
	}
	if o.HasPersistent && o.Persistent && !m.Level.Persistent() {
		m.Level, m.WasDirect = qos.AtLeastOnce, m.Level == qos.Direct
	} else if o.HasPersistent && !o.Persistent {
		m.Level = min(m.Level, qos.NonPersistent) // its acknowledgement is still to be true
	}
	if o.HasPriority {
		others := slices.DeleteFunc(slices.Clone(properties().User), func(u message.Property) bool { return u.Name == "priority" })
		m.Properties.User = append(others, message.Property{Name: "priority", Value: strconv.Itoa(o.Priority)})
	}
	if o.HasDelay && !m.Retain && (o.Delay > 0 || m.Properties != nil) {
		properties().DelayMs = o.Delay.Milliseconds()
	}
	if o.HasTTL {
		m.ExpiresMs = 0
		limitLife(m, m.TimestampMs, o.TTL)
	}
	if limitLife(m, m.TimestampMs, s.maxTTL); p.policy != nil {
		limitLife(m, m.TimestampMs, p.policy.MaxTTL)
	}
	if c := from.client; c != nil && c.User != "" && (s.attachSender == "always" || s.attachSender == "supports" && from.attachesSender) {
		properties().Added = []message.Property{{Name: message.AddedSender, Value: c.User}}
	} else if s.attachSender == "never" && m.Properties != nil {
		m.Properties.Added = nil
	}
}

// limitLife does nothing for a ttl of zero.
func limitLife(m *message.Message, fromMs int64, ttl time.Duration) {
	if ttl > 0 {
		latestMs := fromMs + max(ttl.Milliseconds(), 1)
		m.ExpiresMs = min(cmp.Or(m.ExpiresMs, latestMs), latestMs)
	}
}

// planOwnCopies adds the sends by which collecting queues get messages that they have shaped themselves.
func (e *Engine) planOwnCopies(d *draft, from *origin, original sendPlan) (err error) {
	for i := 0; i < len(original.route.targets) && err == nil; i++ {
		if t := &original.route.targets[i]; t.reshapes {
			err = e.planOwnCopy(d, from, &original, t)
		}
	}
	return err
}

func (e *Engine) planOwnCopy(d *draft, from *origin, original *sendPlan, t *target) (err error) {
	m := original.message.Clone()
	m.Retain = false
	d.sends = append(d.sends, sendPlan{message: m, route: original.route, policy: original.policy, first: len(d.copies), isOwnCopy: true})
	p := &d.sends[len(d.sends)-1]
	t.settings.shaping.shape(from, p)
	if t.settings.shaping.joinsWork && isPart(from, m) && !t.backlog.isClosedTo(d) {
		err = e.planPart(d, from, p, t.backlog.Name.Filter, t.settings)
	} else {
		err = e.planCopy(d, from, p, t)
	}
	if err != nil && from.crossing != nil {
		e.planLastResort(p, deadletter.Refused, err.Error())
		err = nil
	}
	if p.end = len(d.copies); p.stored {
		d.storeBytes += int64(m.Size())
	}
	return err
}

// resolveAliases gives a request the real names.
func (e *Engine) resolveAliases(r *door.Request) {
	config := e.options.Config
	if r.Message != nil {
		r.Message.Topic = config.Resolve(r.Message.Topic)
	}
	for i := range r.Subscriptions {
		r.Subscriptions[i].Filter = config.Resolve(r.Subscriptions[i].Filter)
	}
	if r.Consume != nil {
		r.Consume.Filter = config.Resolve(r.Consume.Filter)
	}
}
