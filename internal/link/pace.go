package link

import (
	"time"

	"pontoon/internal/link/wire"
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

// exchanges are a sender's QoS 2 publishes that await their PUBCOMP.
type exchanges struct {
	open map[uint16]exchange
	// unreleased counts, by topic, those whose PUBREL has not been sent.
	unreleased map[string]int
}

type exchange struct {
	topic      string
	isReleased bool
}

func newExchanges() exchanges { return exchanges{map[uint16]exchange{}, map[string]int{}} }

// block reports whether a message has to wait for some of them. A peer may pass a message on only at
// its PUBREL, as Mosquitto does, and one at QoS 1 would overtake it until then.
func (e exchanges) block(d *departure, terms wire.Terms) bool {
	return terms.MaxExchanges > 0 && len(e.open) >= terms.MaxExchanges || !d.IsQoS2 && e.unreleased[d.Message.Topic] > 0
}

func (e exchanges) begin(d *departure) {
	if d.IsQoS2 {
		e.open[d.ID] = exchange{topic: d.Message.Topic}
		e.unreleased[d.Message.Topic]++
	}
}

// release also takes over an exchange of an earlier connection.
func (e exchanges) release(id uint16) {
	e.end(id)
	e.open[id] = exchange{isReleased: true}
}

func (e exchanges) end(id uint16) {
	if x, found := e.open[id]; found && !x.isReleased {
		if e.unreleased[x.topic]--; e.unreleased[x.topic] == 0 {
			delete(e.unreleased, x.topic)
		}
	}
	delete(e.open, id)
}
