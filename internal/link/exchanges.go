package link

import "pontoon/internal/link/wire"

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
