package stomp

import (
	"maps"
	"slices"

	"pontoon/internal/door"
)

// A client that rolls back by itself would get a message twice if its ABORT gave the message back. So
// the engine learns of its ACKs only at COMMIT, and an ABORT leaves the messages unacknowledged.

// heldAcks have each consumer's last ACK in each transaction, which covers the earlier ones.
type heldAcks map[door.TransactionID]map[door.ConsumerID]door.Tag

// holdAck keeps an ACK back, and leaves a request that only earns the frame its receipt.
func (c *client) holdAck(request *door.Request) {
	t := &c.transactions
	if t.held == nil {
		t.held = heldAcks{}
	}
	if t.held[request.Transaction] == nil {
		t.held[request.Transaction] = map[door.ConsumerID]door.Tag{}
	}
	t.held[request.Transaction][request.Consumer] = request.Tag
	request.Transaction, request.Consumer = 0, 0 // no consumer is 0
}

// concludeAcks passes a transaction's ACKs on ahead of its COMMIT, or forgets them.
func (c *client) concludeAcks(id door.TransactionID, commit bool) {
	if held := c.transactions.held[id]; commit && held != nil {
		for _, consumer := range slices.Sorted(maps.Keys(held)) {
			c.releaseAck(id, consumer)
		}
	}
	delete(c.transactions.held, id)
}

// releaseAcks passes a consumer's ACKs on ahead of a frame that would give their messages back.
func (c *client) releaseAcks(consumer door.ConsumerID) {
	for id := range c.transactions.held {
		c.releaseAck(id, consumer)
	}
}

func (c *client) releaseAck(id door.TransactionID, consumer door.ConsumerID) {
	if tag, found := c.transactions.held[id][consumer]; found {
		delete(c.transactions.held[id], consumer)
		c.conn.Queue(door.Request{Op: door.OpAck, Transaction: id, Consumer: consumer, Tag: tag})
	}
}
