package packet

import "fmt"

// Code is an MQTT 5 reason code.
type Code uint8

// The reason codes that the server sends, or that a link acts on.
const (
	Success                Code = 0x00
	NoMatchingSubscribers  Code = 0x10
	NoSubscriptionExisted  Code = 0x11
	UnspecifiedError       Code = 0x80
	MalformedPacket        Code = 0x81
	ProtocolError          Code = 0x82
	ImplementationSpecific Code = 0x83
	UnsupportedVersion     Code = 0x84
	ClientIDNotValid       Code = 0x85
	BadLogin               Code = 0x86
	NotAuthorized          Code = 0x87
	ServerUnavailable      Code = 0x88
	ServerBusy             Code = 0x89
	ServerShuttingDown     Code = 0x8B
	BadAuthMethod          Code = 0x8C
	KeepAliveTimeout       Code = 0x8D
	SessionTakenOver       Code = 0x8E
	TopicFilterInvalid     Code = 0x8F
	TopicNameInvalid       Code = 0x90
	PacketIDInUse          Code = 0x91
	PacketIDNotFound       Code = 0x92
	ReceiveMaximumExceeded Code = 0x93
	TopicAliasInvalid      Code = 0x94
	PacketTooLarge         Code = 0x95
	MessageRateTooHigh     Code = 0x96
	QuotaExceeded          Code = 0x97
	AdministrativeAction   Code = 0x98
	PayloadFormatInvalid   Code = 0x99
	RetainNotSupported     Code = 0x9A
	QoSNotSupported        Code = 0x9B
)

// Failed reports whether the code is an error.
func (c Code) Failed() bool { return c >= UnspecifiedError }

var codeNames = map[Code]string{
	UnspecifiedError: "unspecified error", MalformedPacket: "malformed packet", ProtocolError: "protocol error",
	ImplementationSpecific: "implementation specific error", UnsupportedVersion: "unsupported protocol version",
	ClientIDNotValid: "client identifier not valid", BadLogin: "bad user name or password", NotAuthorized: "not authorized",
	ServerUnavailable: "server unavailable", ServerBusy: "server busy", ServerShuttingDown: "server shutting down",
	KeepAliveTimeout: "keep alive timeout", SessionTakenOver: "session taken over", TopicFilterInvalid: "topic filter invalid",
	TopicNameInvalid: "topic name invalid", PacketIDInUse: "packet identifier in use", ReceiveMaximumExceeded: "receive maximum exceeded",
	PacketTooLarge: "packet too large", QuotaExceeded: "quota exceeded", AdministrativeAction: "administrative action",
	MessageRateTooHigh: "message rate too high", PayloadFormatInvalid: "payload format invalid", RetainNotSupported: "retain not supported",
	QoSNotSupported: "QoS not supported",
}

func (c Code) String() string {
	if name, known := codeNames[c]; known {
		return fmt.Sprintf("%s (%#x)", name, uint8(c))
	}
	return fmt.Sprintf("reason code %#x", uint8(c))
}

// Error is a fault of the other side that ends the connection.
type Error struct {
	Code   Code
	Reason string
}

// Errorf returns an error with a formatted reason.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Reason }
