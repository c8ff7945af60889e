package door

import (
	"errors"
	"fmt"

	"pontoon/internal/budget"
)

// Cause is the kind of a refusal, which each protocol maps to its own codes.
type Cause uint8

const (
	// Full is a backlog, the store or another limit with no room.
	Full Cause = iota + 1
	// BadTopic is a name or filter that is not valid, or a destination that does not exist.
	BadTopic
	// NeedsStore is a service that a gateway without a store cannot give.
	NeedsStore
	// Invalid is a request that cannot be met as it is written, such as a bad selector.
	Invalid
	// NoSubscribers is a publish that nobody would get, to a topic that refuses those.
	NoSubscribers
	// Removed is a connection that an operator has ended, or whose subscription an operator has deleted.
	Removed
	// Unavailable is a gateway that is starting, or whose journal has failed.
	Unavailable
	// Busy is a listener that has all the connections it may.
	Busy
	// ShuttingDown is a gateway that is stopping.
	ShuttingDown
	// TakenOver is a session or subscription that another connection has claimed.
	TakenOver
	// TimedOut is a client that has been silent for too long.
	TimedOut
	// BadLogin is a user name, password, token or certificate that proves nothing.
	BadLogin
	// NotAuthorized is what no policy allows, what belongs to another user, or a login that is missing
	// or has ceased to hold.
	NotAuthorized
	// TooLarge is a message over a destination's limit.
	TooLarge
)

// Refusal is the gateway's no, with words for the client.
type Refusal struct {
	Cause  Cause
	Reason string
}

// Refuse returns a refusal with a formatted reason.
func Refuse(cause Cause, format string, args ...any) *Refusal {
	return &Refusal{cause, fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.Reason }

// CauseOf returns the cause of the refusal in err, or zero if there is none.
func CauseOf(err error) Cause {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Cause
	}
	return 0
}

// AdmitAmong returns the refusal of a connection that a node has no room for. The last places are for known clients.
func AdmitAmong(connections *budget.Budget, known bool) error {
	if limit := connections.Crowded(known); limit != "" {
		return Refuse(Busy, "the gateway has all the connections that it has room for (%s)", limit)
	}
	return nil
}
