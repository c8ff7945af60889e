package qos

// Fate is what becomes of one subscriber's copy of a message.
type Fate uint8

const (
	// Pass hands the copy to the subscriber's connection and forgets it.
	Pass Fate = iota
	// Keep puts the copy in the subscriber's backlog.
	Keep
	// Miss leaves this subscriber out.
	Miss
	// Refuse fails the whole publish, so that no subscriber gets it.
	Refuse
	// Displace makes room for the copy by dropping the subscriber's oldest messages.
	Displace
	// DeadLetter puts the copy in the dead-letter queue, where it counts as delivered.
	DeadLetter
)

// Fate returns what becomes of the copy for s if s has room for it.
func (l Level) Fate(s Subscriber, queueQoS0 bool) Fate {
	switch {
	case l.Delivery(s) > 0:
		return Keep
	case s.Online:
		return Pass
	case queueQoS0 && s.Granted > 0:
		return Keep
	default:
		return Miss
	}
}

// FateWhenFull returns what becomes of the copy for s if the store has no room for it, which no
// [Policy] can excuse: a promise on both sides, the sender's and the subscriber's, fails the publish.
func (l Level) FateWhenFull(s Subscriber) Fate {
	if l.Guaranteed() && s.Granted > 0 {
		return Refuse
	}
	return Miss
}
