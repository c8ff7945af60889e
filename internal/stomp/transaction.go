package stomp

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/stomp/frame"
)

// transactions are those that a connection has open.
type transactions struct {
	byName map[string]door.TransactionID
	begun  uint64
	held   heldAcks
}

// newID does not hand out the id of a transaction that has just ended, which the engine may still be
// committing.
func (t *transactions) newID() door.TransactionID {
	for {
		t.begun++
		id := door.TransactionID(t.begun)
		if t.begun <= math.MaxUint32 || id != 0 && !slices.Contains(slices.Collect(maps.Values(t.byName)), id) {
			return id
		}
	}
}

func (c *client) begin(f *frame.Frame, request *door.Request) error {
	t, name := &c.transactions, c.header(f, "transaction")
	switch limit := c.conn.Limits().MaxTransactions; {
	case name == "":
		return errNoTransaction(f)
	case t.byName[name] != 0:
		return fmt.Errorf("the transaction %.100q is already open on this connection", name)
	case len(t.byName) >= limit:
		return fmt.Errorf("a connection has at most %d open transactions (limits.max_transactions)", limit)
	case t.byName == nil:
		t.byName = map[string]door.TransactionID{}
	}
	if err := c.conn.KeepName(name); err != nil {
		return err
	}
	request.Op, request.Transaction = door.OpBegin, t.newID()
	t.byName[strings.Clone(name)] = request.Transaction
	return nil
}

// conclude handles COMMIT and ABORT.
func (c *client) conclude(f *frame.Frame, op door.Op, request *door.Request) error {
	if err := c.enlist(f, request); err != nil {
		return err
	}
	if request.Transaction == 0 {
		return errNoTransaction(f)
	}
	name := c.header(f, "transaction")
	delete(c.transactions.byName, name)
	c.conn.ForgetName(name)
	c.concludeAcks(request.Transaction, op == door.OpCommit)
	request.Op = op
	return nil
}

// enlist puts a request in the transaction that its frame names, if it names one.
func (c *client) enlist(f *frame.Frame, request *door.Request) error {
	name := c.header(f, "transaction")
	if name == "" {
		return nil
	}
	if request.Transaction = c.transactions.byName[name]; request.Transaction == 0 {
		return fmt.Errorf("%s names the transaction %.100q, which is not open on this connection", f.Command, name)
	}
	return nil
}

func errNoTransaction(f *frame.Frame) error {
	return fmt.Errorf("%s needs the header transaction", f.Command)
}
