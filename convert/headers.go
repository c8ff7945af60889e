package convert

import "strings"

// DiscardIndication is the header and user property on the first message after missed ones.
const DiscardIndication = "discard-indication"

// AttachSender is the header and user property of a CONNECT that asks for JMSXUserID on its messages.
const AttachSender = "attach-sender"

// The headers that this package reads and writes.
const (
	headerDestination    = "destination"
	headerContentType    = "content-type"
	headerMessageType    = "amq-msg-type"
	headerReplyTo        = "reply-to"
	headerCorrelationID  = "correlation-id"
	headerExpires        = "expires"
	headerExpiration     = "expiration"
	headerRetain         = "retain"
	headerPersistent     = "persistent"
	headerTransformation = "transformation"
)

// userPrefix is put before a sender's own name that would pass for one of the gateway's.
const userPrefix = "user."

// headerRole says what a header on a SEND is for.
type headerRole uint8

const (
	// roleUser is the application's own header, which travels on.
	roleUser headerRole = iota
	// roleConverted becomes a field of the message.
	roleConverted
	// roleTransport is for this hop alone.
	roleTransport
	// roleGateway is one that only the gateway may set, on a MESSAGE.
	roleGateway
)

func roleOf(name string) headerRole {
	switch name {
	case headerDestination, headerContentType, headerMessageType, headerReplyTo, headerCorrelationID,
		headerExpires, headerExpiration, headerRetain, headerPersistent, headerTransformation:
		return roleConverted
	case "content-length", "receipt", "transaction", "login", "passcode":
		return roleTransport
	case "message-id", "subscription", "ack", "receipt-id", "timestamp", "redelivered", "JMSXDeliveryCount",
		"JMSXUserID", DiscardIndication, "topic", "browser", "":
		return roleGateway
	}
	if strings.HasPrefix(name, "dlq-") {
		return roleGateway
	}
	return roleUser
}

// UserHeader returns the header that carries a user property. Many clients trim names and some
// ignore their case, so a name that would then be one of ours is renamed too.
func UserHeader(name string) string {
	folded := strings.ToLower(strings.TrimSpace(name))
	if roleOf(folded) != roleUser || folded == "jmsxuserid" || folded == "jmsxdeliverycount" {
		return userPrefix + name
	}
	return name
}
