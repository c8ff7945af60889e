package qos

// Transport is the class of service of a STOMP connection.
type Transport string

// The transports. Under TransportAuto each frame shows what it wants.
const (
	TransportAuto       Transport = "auto"
	TransportDirect     Transport = "direct"
	TransportGuaranteed Transport = "guaranteed"
)

// Send returns the level of a SEND frame.
func (t Transport) Send(persistent, hasReceipt bool) Level {
	switch {
	case persistent:
		return ExactlyOnce
	case t.guarantees(hasReceipt):
		return NonPersistent
	default:
		return Direct
	}
}

// Subscribe returns the QoS of a subscription: 1 if it is Guaranteed, and 0 if it is Direct.
func (t Transport) Subscribe(durable, clientAcks bool) uint8 {
	if durable || t.guarantees(clientAcks) {
		return 1
	}
	return 0
}

func (t Transport) guarantees(asked bool) bool {
	return t == TransportGuaranteed || t == TransportAuto && asked
}
