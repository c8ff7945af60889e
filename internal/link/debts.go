package link

import "pontoon/internal/link/wire"

// debtBytes is what a debt costs beyond its message id.
const debtBytes = 256

// debt is the acknowledgement that the peer is owed for one message.
type debt struct {
	arrival *wire.Arrival
	// copiesLeft counts the copies of the message that the engine has yet to accept.
	copiesLeft int
	// mayBePassed lets later debts be paid first, and isPassed says that it has left their queue.
	mayBePassed, isPassed bool
}

func (d *debt) bytes() int { return debtBytes + len(d.arrival.MessageID) }

// debts acknowledges messages in the order in which they came [MQTT-4.6.0-2, MQTT-4.6.0-3]. A held one is
// passed, or else all that followed it would fill the peer's window and stop every destination.
type debts struct {
	peer  wire.Peer
	queue []*debt
	bytes int // of the queue
}

func (all *debts) add(a *wire.Arrival, copies int) *debt {
	d := &debt{arrival: a, copiesLeft: copies}
	a.Message = nil // the debt may outlast it by far
	all.queue, all.bytes = append(all.queue, d), all.bytes+d.bytes()
	all.pay()
	return d
}

// accepted notes that the engine has one more copy.
func (all *debts) accepted(d *debt) {
	if d.copiesLeft--; d.copiesLeft == 0 && d.isPassed {
		all.peer.Acknowledge(d.arrival)
	}
	all.pay()
}

// held lets others pass, unless the peer would take their acknowledgements for this one's.
func (all *debts) held(d *debt) {
	d.mayBePassed = !all.peer.Terms().AcksAreCumulative
	all.pay()
}

func (all *debts) pay() {
	for len(all.queue) > 0 && (all.queue[0].copiesLeft == 0 || all.queue[0].mayBePassed) {
		d := all.queue[0]
		all.queue[0], all.queue, all.bytes = nil, all.queue[1:], all.bytes-d.bytes()
		if d.isPassed = d.copiesLeft > 0; !d.isPassed {
			all.peer.Acknowledge(d.arrival)
		}
	}
}
