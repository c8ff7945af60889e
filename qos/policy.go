package qos

// Rule says whose failure to take a message fails its publish. The values are IBM MQ's.
type Rule string

const (
	// All covers every subscription.
	All Rule = "all"
	// AllDurable covers the durable subscriptions.
	AllDurable Rule = "alldur"
	// AllAvailable covers none.
	AllAvailable Rule = "allavail"
)

// Policy is a topic's PMSGDLV, NPMSGDLV and USEDLQ.
type Policy struct {
	Persistent Rule
	// NonPersistent is empty where nothing sets it.
	NonPersistent Rule
	UseDLQ        bool
}

// Rule returns the rule for a message of level l.
func (p Policy) Rule(l Level) Rule {
	switch {
	case l.Persistent():
		return p.Persistent
	case p.NonPersistent != "":
		return p.NonPersistent
	case l.Guaranteed():
		return AllDurable // its acknowledgement is a promise too
	default:
		return AllAvailable
	}
}

// Full describes a subscriber that has no room for a copy.
type Full struct {
	Subscriber
	Durable     bool
	DiscardsOld bool
	// DeadLetterHasRoom says that there is a dead-letter queue, and that it would take the copy.
	DeadLetterHasRoom bool
}

// Fate returns what becomes of a copy that finds no room: Displace, DeadLetter, Refuse or Miss.
func (p Policy) Fate(l Level, f Full) Fate {
	rule := p.Rule(l)
	covered := rule == All || rule == AllDurable && f.Durable
	switch {
	case f.DiscardsOld:
		return Displace
	case p.UseDLQ && f.DeadLetterHasRoom && (covered || l.Delivery(f.Subscriber) > 0):
		return DeadLetter
	case covered:
		return Refuse
	default:
		return Miss
	}
}
