package legs

import (
	"cmp"

	"pontoon/internal/door"
)

var errSpansMembers = door.Refuse(door.Invalid,
	"the transaction acknowledges messages of several members of the cluster, and can commit on only one; use one for each queue or subscription")

// transaction commits on the member that has its acknowledgements. Until the first of those it is at home,
// which checks and limits its sends.
type transaction struct {
	at *leg // nil until any has had to know of it
	// sends are kept while it may still move.
	sends             []door.Request
	hasSends, hasAcks bool
	// nacks leave their deliveries with the client until the commit.
	nacks map[nack]struct{}
}

type nack struct {
	consumer door.ConsumerID
	tag      door.Tag
}

func (c *connection) transact(r *door.Request) error {
	if r.Op == door.OpBegin {
		if c.transactions == nil {
			c.transactions = map[door.TransactionID]*transaction{}
		}
		t := new(transaction)
		if c.transactions[r.Transaction] = t; !r.Reply {
			return nil
		}
		t.at = c.home
		return c.sendInLane(t.at, *r)
	}
	t := c.transactions[r.Transaction]
	if isSettlement(r) {
		return c.stageAnswer(t, r)
	} else if err := c.move(t, r.Transaction, cmp.Or(t.at, c.home)); err != nil {
		return err
	}
	if r.Message != nil {
		if t.hasSends = true; !t.hasAcks {
			t.sends = append(t.sends, door.Request{Op: r.Op, Transaction: r.Transaction, Message: r.Message})
		}
		return c.sendInLane(t.at, *r)
	}
	if delete(c.transactions, r.Transaction); r.Op == door.OpCommit {
		for n := range t.nacks {
			c.forget(&door.Request{Op: door.OpNack, Consumer: n.consumer, Tag: n.tag})
		}
		if t.hasSends {
			if err := c.publishOn(t.at); err != nil {
				return err
			}
		}
	}
	return c.sendInLane(t.at, *r)
}

func (c *connection) stageAnswer(t *transaction, r *door.Request) error {
	c.mu.Lock()
	parts, from := c.split(r), c.trackerOf(r)
	isTracked := from != nil && from.byTag[r.Tag] != nil
	c.mu.Unlock()
	if len(parts) > 1 || t.hasAcks && parts[0].leg != t.at {
		if err := c.turnTo(nil); err != nil { // what came before is answered first
			return err
		}
		return errSpansMembers
	} else if err := c.move(t, r.Transaction, parts[0].leg); err != nil {
		return err
	}
	if t.hasAcks, t.sends = true, nil; r.Op == door.OpAck {
		c.forget(r)
	} else if isTracked {
		if t.nacks == nil {
			t.nacks = map[nack]struct{}{}
		}
		t.nacks[nack{r.Consumer, r.Tag}] = struct{}{}
	}
	return c.sendInLane(t.at, parts[0].request)
}

func (c *connection) forget(answer *door.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled(answer)
	c.wakeForRoom()
}

// move opens a transaction on a leg, with the sends that it has had elsewhere.
func (c *connection) move(t *transaction, id door.TransactionID, to *leg) error {
	if t.at == to {
		return nil
	} else if t.at != nil {
		if err := c.sendInLane(t.at, door.Request{Op: door.OpAbort, Transaction: id}); err != nil {
			return err
		}
	}
	t.at = to
	for _, r := range append([]door.Request{{Op: door.OpBegin, Transaction: id}}, t.sends...) {
		if err := c.sendInLane(to, r); err != nil {
			return err
		}
	}
	return nil
}
