// Package qos decides who gets a message, and at which service level. It holds only pure
// functions.
package qos

// Level is the service that a sender asked for. The values are stored, so they never change.
type Level uint8

const (
	// Direct is at most once, and is not acknowledged to the sender.
	Direct Level = 0
	// NonPersistent is Guaranteed transport of a message that is not marked persistent.
	NonPersistent Level = 1
	// AtLeastOnce is Guaranteed and persistent, and is delivered at MQTT QoS 1 at most.
	AtLeastOnce Level = 2
	// ExactlyOnce is Guaranteed and persistent, and may be delivered at MQTT QoS 2.
	ExactlyOnce Level = 3
)

// Guaranteed reports whether an acknowledgement of the message promises that it is stored.
func (l Level) Guaranteed() bool { return l != Direct }

// Persistent reports whether the sender marked the message as persistent.
func (l Level) Persistent() bool { return l >= AtLeastOnce }

// FromMQTT returns the level of a PUBLISH with the given QoS.
func FromMQTT(qos uint8) Level {
	switch qos {
	case 0:
		return Direct
	case 1:
		return AtLeastOnce
	default:
		return ExactlyOnce
	}
}

// Subscriber is what the decisions need to know of one subscription.
type Subscriber struct {
	// Granted is the MQTT QoS of the subscription: 0 is Direct, and more is Guaranteed.
	Granted uint8
	// Promotes says that a Direct message is kept like any other. MQTT sessions do not promote.
	Promotes bool
	// Online says that a consumer is attached.
	Online bool
}

// Delivery returns the QoS at which s gets a message of level l. Zero is a Direct delivery.
func (l Level) Delivery(s Subscriber) uint8 {
	switch {
	case l == ExactlyOnce:
		return s.Granted
	case l == Direct && !s.Promotes:
		return 0
	default:
		return min(s.Granted, 1)
	}
}
