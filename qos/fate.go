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

// FateWhenFull returns what becomes of the copy for s if s has no room for it. Only a promise
// on both sides, the sender's and the subscriber's, is worth failing a publish for.
func (l Level) FateWhenFull(s Subscriber) Fate {
	if l.Guaranteed() && s.Granted > 0 {
		return Refuse
	}
	return Miss
}
