package survey

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// A connection carries one request and its reply, as gob, which keeps names that are not UTF-8 and lets
// nodes of different versions ignore each other's new fields. To close it is to cancel the request.
const (
	// maxRequestBytes is well over what the admin port takes.
	maxRequestBytes = 8 << 20
	// transferLimit bounds the wait for a request, and the sending of a reply.
	transferLimit = time.Minute
)

type op string

const (
	opFlush            op = "flush"
	opOutboxes         op = "outboxes"
	opLinks            op = "links"
	opBacklogs         op = "backlogs"
	opSubscription     op = "subscription"
	opBrowse           op = "browse"
	opPurge            op = "purge"
	opDelete           op = "delete"
	opClients          op = "clients"
	opDisconnect       op = "disconnect"
	opRetained         op = "retained"
	opClearRetained    op = "clear retained"
	opDeadLetters      op = "dead letters"
	opReplay           op = "replay"
	opPurgeDeadLetters op = "purge dead letters"
	opPause            op = "pause"
	opResume           op = "resume"
	opPauses           op = "pauses"
	opExplain          op = "explain"
	opStats            op = "stats"
	opTrace            op = "trace"
)

// A request has the arguments of whichever method it calls.
type request struct {
	Op              op
	Member, Members int
	Page            manage.Page
	Ref             manage.Ref
	Selection       manage.Selection
	// Name is a client, topic, filter or destination.
	Name       string
	EndSession bool
	// AgesOnly asks for Ages in place of Held.
	AgesOnly bool
	What     configs.Pauses
	// Message is in its stored form.
	Message []byte
	Sender  *policy.Client
	Trace   manage.TraceQuery
	// tell takes the events of a trace. It stays on its own side of the connection.
	tell func([]manage.TraceEvent) error
}

// A reply has the results of whichever method was called.
type reply struct {
	Subscriptions []manage.Subscription
	Clients       []manage.Client
	Held          []held
	Ages          []age
	Next          string
	Count         int
	Replayed      manage.Replayed
	What          configs.Pauses
	Pauses        []manage.Pause
	Explanation   manage.Explanation
	// Attributes are those of Explanation, as JSON, since their values have any type.
	Attributes []byte
	Links      []manage.Link
	Outboxes   []manage.Outbox
	// NotServing comes with Outboxes, and says why the member admits no clients.
	NotServing string
	Stats      []manage.Stats
}

// held is a manage.Held with its message in the stored form.
type held struct {
	ID, Topic, State string
	Deliveries       int
	Letter           *deadletter.Letter
	Stored           []byte
}

// response is a reply with its error.
type response struct {
	Reply   reply
	Failure *failure
	// IsPart says that it has only the Events of a trace, and that another follows.
	IsPart bool
	Events []manage.TraceEvent
}

// failure is an error that has kept its kind.
type failure struct {
	Text                  string
	IsNotFound, IsInvalid bool
}

func (f *failure) Error() string { return f.Text }

func (f *failure) Is(kind error) bool {
	return f.IsNotFound && kind == manage.ErrNotFound || f.IsInvalid && kind == manage.ErrInvalid
}

// Serve answers the request that comes on a connection. It closes that, and returns, when the other end has.
func Serve(conn net.Conn, member Member) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer func() { _ = conn.Close() }()
	var q request
	_ = conn.SetReadDeadline(time.Now().Add(transferLimit)) // if the connection is broken, its next use says so
	if gob.NewDecoder(io.LimitReader(conn, maxRequestBytes)).Decode(&q) != nil {
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		encoder := gob.NewEncoder(conn)
		q.tell = func(events []manage.TraceEvent) error {
			_ = conn.SetWriteDeadline(time.Now().Add(transferLimit))
			return encoder.Encode(&response{IsPart: true, Events: events})
		}
		var r response
		var err error
		if r.Reply, err = member.answer(ctx, q); err != nil {
			r.Failure = &failure{err.Error(), errors.Is(err, manage.ErrNotFound), errors.Is(err, manage.ErrInvalid)}
		}
		_ = conn.SetDeadline(time.Now().Add(transferLimit))
		if encoder.Encode(&r) != nil {
			_ = conn.Close()
		}
	}()
	_, _ = conn.Read(make([]byte, 1)) // Nothing more is sent, so this waits for the end.
	cancel()
	_ = conn.Close()
	<-answered
}

// call makes one request, and closes the connection.
func call(ctx context.Context, conn net.Conn, q request) (reply, error) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	r, decoder := response{IsPart: true}, gob.NewDecoder(conn)
	err := gob.NewEncoder(conn).Encode(&q)
	for err == nil && r.IsPart {
		r = response{}
		if err = decoder.Decode(&r); err == nil && r.IsPart && q.tell != nil {
			err = q.tell(r.Events)
		}
	}
	if err != nil {
		return reply{}, fmt.Errorf("it stopped answering, and may have carried out the request: %w", cmp.Or(ctx.Err(), err))
	} else if r.Failure != nil {
		return r.Reply, r.Failure
	}
	return r.Reply, nil
}

// messages returns the page that an outcome has.
func (o *outcome) messages() (manage.List[manage.Held], error) {
	list := manage.List[manage.Held]{Next: o.Next}
	for _, h := range o.Held {
		m, err := message.ParseStored(h.Stored)
		if err != nil {
			return list, fmt.Errorf("the reply of member %d is not understood: %w", o.member, err)
		}
		list.Items = append(list.Items, manage.Held{ID: h.ID, Message: m, Topic: h.Topic, State: h.State, Deliveries: h.Deliveries, Letter: h.Letter})
	}
	return list, o.err
}

// explanation keeps each attribute's value as JSON, which is all that becomes of it.
func (o *outcome) explanation() (manage.Explanation, error) {
	var attributes map[string]struct {
		Value  json.RawMessage
		Source string
	}
	if err := json.Unmarshal(o.Attributes, &attributes); err != nil {
		return manage.Explanation{}, fmt.Errorf("the reply of member %d is not understood: %w", o.member, err)
	}
	x := o.Explanation
	x.Attributes = make(map[string]manage.Attribute, len(attributes))
	for key, a := range attributes {
		x.Attributes[key] = manage.Attribute{Value: a.Value, Source: a.Source}
	}
	return x, nil
}
