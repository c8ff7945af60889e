package link

import (
	"time"
)

// cautionTime is how long messages go singly after the peer has had no room for one. Of several in
// flight, it could turn down the first and take the second.
const cautionTime = 3 * time.Second

// pace is how many messages a link dares to have in flight.
type pace struct {
	// allowance rises to window. After trouble it starts from one, so that few are repeated and the
	// message that causes it is known.
	window, allowance int
	// cautionEnds is zero unless the allowance is to stay at one for now.
	cautionEnds time.Time
	// hangUps counts the connections that have ended with messages in flight since the last answer.
	hangUps int
}

func (p *pace) restart(isFull bool) {
	if p.allowance = 1; isFull {
		p.cautionEnds = time.Now().Add(cautionTime)
	}
}

func (p *pace) widen() {
	if p.cautionEnds.IsZero() || time.Now().After(p.cautionEnds) {
		p.allowance, p.cautionEnds = min(p.allowance+1, p.window), time.Time{}
	}
}
