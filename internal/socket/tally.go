package socket

import (
	"errors"
	"sync/atomic"

	"pontoon/internal/door"
)

// ending is why a connection ended.
type ending uint8

const (
	endClosed ending = iota
	endLost
	endHandshake
	endProtocolError
	endTimeout
	endBusy
	endFull
	endRefused
	endDenied
	endTakenOver
	endOperator
	endUnavailable
	endShutdown
)

// endingNames are labels of metrics, and never change.
var endingNames = [...]string{
	endClosed: "closed", endLost: "lost", endHandshake: "handshake", endProtocolError: "protocol_error", endTimeout: "timeout",
	endBusy: "busy", endFull: "full", endRefused: "refused", endDenied: "denied", endTakenOver: "taken_over",
	endOperator: "operator", endUnavailable: "unavailable", endShutdown: "shutdown",
}

var refusalEndings = map[door.Cause]ending{
	0: endProtocolError, door.TimedOut: endTimeout, door.Busy: endBusy, door.Full: endFull, door.BadLogin: endDenied,
	door.NotAuthorized: endDenied, door.TakenOver: endTakenOver, door.Removed: endOperator, door.Unavailable: endUnavailable,
	door.ShuttingDown: endShutdown,
}

func endingOf(cause error) ending {
	if cause == nil {
		return endClosed
	} else if errors.Is(cause, errLost) {
		return endLost
	} else if found, isListed := refusalEndings[door.CauseOf(cause)]; isListed {
		return found
	}
	return endRefused
}

// Tally counts what the engine never sees of a listener's connections. It is safe for concurrent use.
type Tally struct {
	ended         [len(endingNames)]atomic.Uint64
	refusedLogins atomic.Uint64
}

// Ended counts connections by why they ended. It has every cause, even at zero.
func (t *Tally) Ended() map[string]uint64 {
	counts := make(map[string]uint64, len(endingNames))
	for i, name := range endingNames {
		counts[name] = t.ended[i].Load()
	}
	return counts
}

// RefusedLogins counts the audit lines "refused a login".
func (t *Tally) RefusedLogins() uint64 { return t.refusedLogins.Load() }

func (s *Server) countEnd(why ending) { s.options.Tally.ended[why].Add(1) }
