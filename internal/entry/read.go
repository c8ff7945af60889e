package entry

import (
	"fmt"
	"net/netip"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/fields"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// Read calls apply with each entry of a commit but the bodies. An entry is a value of one of this
// package's types, and shares no memory with data.
func Read(at journal.Position, data []byte, apply func(entry any)) error {
	return each(at, data, func(k kind, r *reader) error {
		if k == kindBody {
			return nil
		}
		entry, err := r.entry(k)
		if err == nil {
			apply(entry)
		}
		return err
	})
}

// Messages visits each message that a commit stores or copies.
func Messages(at journal.Position, data []byte, visit journal.Visit) error {
	return each(at, data, func(k kind, r *reader) error {
		if k == kindCopy {
			r.Uint()
		} else if k != kindBody {
			return nil
		}
		return visit(r.end-journal.Position(len(r.Rest())), r.Rest())
	})
}

func each(at journal.Position, data []byte, visit func(kind, *reader) error) error {
	var r reader
	for commit := fields.NewReader(data); len(commit.Rest()) > 0; {
		r.start = at + journal.Position(len(data)-len(commit.Rest()))
		k := kind(commit.Uint())
		r.Reader = fields.NewReader(commit.Bytes())
		r.end = at + journal.Position(len(data)-len(commit.Rest()))
		err := commit.Err()
		if err == nil {
			err = visit(k, &r)
		}
		if err != nil {
			return fmt.Errorf("%w: the entry at position %d: %w", journal.ErrDamaged, r.start, err)
		}
	}
	return nil
}

type reader struct {
	fields.Reader
	start, end journal.Position // of the entry
}

func (r *reader) entry(k kind) (entry any, err error) {
	switch k {
	case kindItem:
		entry = r.item()
	case kindProgress:
		entry = r.progress()
	case kindSettle:
		entry = Settle{r.backlogID(), Place(r.Uint())}
	case kindBacklog:
		entry = r.backlog()
	case kindDrop:
		entry = Drop{r.backlogID()}
	case kindSubscribe:
		entry, err = r.subscribe()
	case kindUnsubscribe:
		entry = Unsubscribe{r.backlogID(), r.Text()}
	case kindInbound:
		entry = r.inbound()
	case kindRetain:
		entry = Retain{Ref: r.ref(), Level: qos.Level(r.Uint()), Topic: r.Text(), Publisher: r.Text(), Version: r.version()}
	case kindUnretain:
		entry = Unretain{r.Text(), r.version()}
	case kindVisits:
		entry = r.visits()
	case kindInterest:
		entry, err = ReadInterest(&r.Reader)
	case kindReceived:
		entry = r.received()
	case kindWill:
		entry, err = r.will()
	case kindUnwill:
		entry = Unwill{r.Text()}
	case kindCounters:
		entry = Counters{message.Serial(r.Uint()), r.backlogID()}
	case kindCopy:
		from := journal.Position(r.Uint())
		entry = Copy{from, r.end - journal.Position(len(r.Rest()))}
	case kindPause:
		entry = r.pause()
	case kindDedup:
		entry = r.dedup()
	default:
		err = fmt.Errorf("kind %d is not known to this version", k)
	}
	if err != nil {
		return nil, err
	}
	return entry, r.Err()
}

// more reports whether the entry goes on, with fields that it may leave out.
func (r *reader) more() bool { return len(r.Rest()) > 0 }

func (r *reader) version() message.Version {
	if !r.more() {
		return 0
	}
	return message.Version(r.Uint())
}

func (r *reader) backlogID() BacklogID { return BacklogID(r.Uint()) }

func (r *reader) ref() Ref {
	return Ref{r.start - journal.Position(r.Uint()), uint32(r.Uint()), message.Serial(r.Uint()), int64(r.Uint())}
}

func (r *reader) progress() Progress {
	e := Progress{Backlog: r.backlogID(), Place: Place(r.Uint()), PacketID: door.PacketID(r.Uint()), Attempts: uint16(r.Uint())}
	r.Flags(&e.Released)
	return e
}

func (r *reader) item() Item {
	e := Item{Progress: r.progress(), Ref: r.ref(), QoS: uint8(r.Uint())}
	r.Flags(&e.Retain, &e.FromRetained, &e.Gap, &e.Ageless, &e.Strict, &e.Logged)
	for range r.Count() {
		e.SubscriptionIDs = append(e.SubscriptionIDs, uint32(r.Uint()))
	}
	if r.more() {
		e.Slot = Slot(r.Uint())
	}
	if r.more() {
		e.History = r.history()
	}
	return e
}

func (r *reader) history() *History {
	h := &History{Failures: uint32(r.Uint()), Retries: uint32(r.Uint()), NotBeforeMs: int64(r.Uint()), GivenUp: deadletter.Reason(r.Text())}
	var isLoan, isLetter, hasControls bool
	if r.Flags(&isLoan, &isLetter, &hasControls); hasControls {
		h.Unit, h.Part, h.Rank, h.Quota = Unit(r.Uint()), Part(r.Uint()), r.Text(), r.Text()
	}
	if isLoan {
		h.Loan = &Loan{r.backlogID(), Place(r.Uint()), r.Text()}
	}
	if isLetter {
		h.Letter = &Letter{
			Serial: message.Serial(r.Uint()), QoS: uint8(r.Uint()), NotBeforeMs: int64(r.Uint()),
			Letter: deadletter.Letter{
				TimeMs: int64(r.Uint()), Attempts: int(r.Uint()),
				Reason: deadletter.Reason(r.Text()), Detail: r.Text(), Subscription: r.Text(), Queue: r.Text(),
			},
			Sender: r.client(),
		}
	}
	return h
}

func (r *reader) backlog() Backlog {
	e := Backlog{ID: r.backlogID()}
	r.Flags(&e.Session, &e.Shared)
	e.ExpirySeconds, e.DetachedAtMs = uint32(r.Uint()), int64(r.Uint())
	e.Name = door.DurableName{ClientID: r.Text(), User: r.Text(), Name: r.Text(), Filter: r.Text()}
	e.Owner, e.Client = r.Text(), r.client()
	return e
}

func (r *reader) client() *policy.Client {
	if !r.more() {
		return nil
	}
	c := new(policy.Client)
	r.Flags(&c.Certified)
	c.User, c.CommonName, c.ClientID = r.Text(), r.Text(), r.Text()
	c.Address, _ = netip.AddrFromSlice(r.Bytes()) // an empty one is none
	c.Protocol, c.Listener = r.Text(), r.Text()
	for range r.Count() {
		c.Groups = append(c.Groups, r.Text())
	}
	return c
}

func (r *reader) subscribe() (e Subscribe, err error) {
	e.Backlog, e.QoS = r.backlogID(), uint8(r.Uint())
	r.Flags(&e.NoLocal, &e.RetainAsPublished)
	if e.ID, e.Filter = uint32(r.Uint()), r.Text(); r.more() {
		e.Selector, err = selector.Parse(r.Text(), selector.Limits{}) // the limits of its day admitted it
		e.Slot = Slot(r.Uint())
	}
	return e, err
}

func (r *reader) inbound() Inbound {
	e := Inbound{Backlog: r.backlogID(), PacketID: door.PacketID(r.Uint())}
	r.Flags(&e.Held)
	return e
}

func (r *reader) will() (e Will, err error) {
	e = Will{Will: door.Will{DelaySeconds: uint32(r.Uint()), LifetimeMs: int64(r.Uint())}, ClientID: r.Text()}
	e.Message, err = message.ParseStored(r.Bytes())
	e.Client = r.client()
	return e, err
}

func (r *reader) pause() Pause {
	e := Pause{What: uint8(r.Uint()), Destination: r.Text()}
	if r.more() {
		e.Resumed = uint8(r.Uint())
	}
	return e
}

func (r *reader) dedup() Dedup {
	e := Dedup{UntilMs: int64(r.Uint())}
	copy(e.Key[:], r.Bytes())
	return e
}
