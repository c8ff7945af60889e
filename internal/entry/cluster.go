package entry

import (
	"pontoon/internal/fields"
	"pontoon/internal/selector"
)

// Visits ties a session to its parts on other members, which hold its memberships of their queues and groups.
type Visits struct {
	Backlog BacklogID
	// Guest marks such a part, and Home is the id of its session on the client's own member, or zero for any.
	Guest bool
	Home  BacklogID
	// Elsewhere has the members on which a session at home has parts.
	Elsewhere []int
}

// Received says how far a member's outbox has been taken in.
type Received struct {
	Member int
	Place  Place
	// Greeted says that all which that member wanted at its first start is known.
	Greeted bool
}

// Interest is something that a member has announced. That may be this one.
type Interest struct {
	Member int
	InterestKey
	// Terms are zero once it is withdrawn.
	Terms
}

// InterestKey names an interest: the wish of all subscriptions with one filter and selector, or else
// the trouble of one subscription.
type InterestKey struct {
	Filter, Selector string
	// Subscription is the id of the one in trouble, and empty for a wish.
	Subscription string
}

// Terms say what a member that accepts a publish must know about subscriptions elsewhere.
type Terms struct {
	Wanted bool
	// Link says that a link wants the messages.
	Link bool

	// Full is why the subscription in trouble has no room, and empty if it has.
	Full string
	// QoS, Promotes and Durable describe it, and LetterRoom says that its copies can be dead-lettered.
	QoS                           uint8
	Promotes, Durable, LetterRoom bool
	// Strict says that it is under strict_order.
	Strict bool
	// Owner names the queue, or with Link the link, whose own settings govern its copies.
	Owner string
	// High says that it is over a threshold.
	High bool
}

// Append appends an interest, in the form that entries and announcements share.
func (e Interest) Append(dst []byte) []byte {
	dst = fields.AppendUint(dst, e.Member)
	for _, text := range [...]string{e.Filter, e.Selector, e.Subscription, e.Full, e.Owner} {
		dst = fields.AppendText(dst, text)
	}
	dst = fields.AppendUint(dst, e.QoS)
	return fields.AppendUint(dst, fields.Flags(e.Wanted, e.Link, e.Promotes, e.Durable, e.LetterRoom, e.Strict, e.High))
}

// ReadInterest is the inverse of Append.
func ReadInterest(r *fields.Reader) (e Interest, err error) {
	e.Member, e.Filter, e.Selector, e.Subscription, e.Full, e.Owner = int(r.Uint()), r.Text(), r.Text(), r.Text(), r.Text(), r.Text()
	e.QoS = uint8(r.Uint())
	r.Flags(&e.Wanted, &e.Link, &e.Promotes, &e.Durable, &e.LetterRoom, &e.Strict, &e.High)
	if _, err = selector.Parse(e.Selector, selector.Limits{}); err == nil {
		err = r.Err()
	}
	return e, err
}

func (w *Writer) Interest(e Interest) {
	w.open(kindInterest)
	w.Data = e.Append(w.Data)
	w.close()
}

func (w *Writer) Visits(e Visits) {
	w.open(kindVisits)
	w.uints(uint64(e.Backlog), fields.Flags(e.Guest), uint64(e.Home), uint64(len(e.Elsewhere)))
	for _, member := range e.Elsewhere {
		w.uints(uint64(member))
	}
	w.close()
}

func (w *Writer) Received(e Received) {
	w.open(kindReceived)
	w.uints(uint64(e.Member), uint64(e.Place), fields.Flags(e.Greeted))
	w.close()
}

func (r *reader) visits() Visits {
	e := Visits{Backlog: r.backlogID()}
	r.Flags(&e.Guest)
	e.Home = r.backlogID()
	for range r.Count() {
		e.Elsewhere = append(e.Elsewhere, int(r.Uint()))
	}
	return e
}

func (r *reader) received() Received {
	e := Received{Member: int(r.Uint()), Place: Place(r.Uint())}
	r.Flags(&e.Greeted)
	return e
}
