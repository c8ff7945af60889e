package message

import "pontoon/internal/fields"

// Version orders the retained values of a topic in a cluster: a hybrid clock, and then the member.
// Zero is older than any.
type Version uint64

// Crossing is what the member that has accepted a message tells the others about it. Most have none.
type Crossing struct {
	NotBeforeMs int64
	Version     Version
	// User is the sender's, if a queue that collects the message may have to attach that.
	User string
	// Generation is that of the sender's connection, if that has subscriptions on several members.
	Generation uint64
	// Partitioned says that only the subscriptions of Member are to see it.
	Member      int
	Partitioned bool
	// Unheard says that no subscription of its own member took it, and that no_subscribers minds that.
	// Member then makes it a dead letter if it has none either.
	Unheard        bool
	AttachesSender bool
	// Again marks a dead letter's message, Whole a unit of work, and Will a will.
	Again, Whole, Will bool
}

func (c *Crossing) append(dst []byte) []byte {
	dst = fields.AppendUint(fields.AppendUint(dst, c.NotBeforeMs), c.Version)
	dst = fields.AppendUint(fields.AppendUint(fields.AppendText(dst, c.User), c.Generation), c.Member)
	return fields.AppendUint(dst, fields.Flags(c.Partitioned, c.Unheard, c.AttachesSender, c.Again, c.Whole, c.Will))
}

func readCrossing(r *fields.Reader) *Crossing {
	c := &Crossing{NotBeforeMs: int64(r.Uint()), Version: Version(r.Uint()), User: r.Text(), Generation: r.Uint(), Member: int(r.Uint())}
	r.Flags(&c.Partitioned, &c.Unheard, &c.AttachesSender, &c.Again, &c.Whole, &c.Will)
	return c
}
