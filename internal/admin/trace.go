package admin

import (
	"cmp"
	"context"
	"net/http"
	"time"
	"unicode/utf8"

	"pontoon/convert"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// The types of a trace's events.
const (
	EventMessage = "message"
	EventStep    = "step"
	EventGap     = "gap"
	EventEnd     = "end"
)

// Event starts every event of a trace.
type Event struct {
	Type   string    `json:"type"`
	Time   time.Time `json:"time"`
	Member *int      `json:"member,omitempty"`
}

// MessageEvent is a publish, and what was decided for it.
type MessageEvent struct {
	Event
	MessageID   string `json:"message_id"`
	Topic       string `json:"topic"`
	Destination string `json:"destination"`
	Publisher   string `json:"publisher"`
	User        string `json:"user"`
	Protocol    string `json:"protocol"`
	Listener    string `json:"listener"`
	Crossed     bool   `json:"crossed"`
	Class       string `json:"class"`
	Persistent  bool   `json:"persistent"`
	Retain      bool   `json:"retain"`
	Size        int    `json:"size"`
	Content
	Truncated         bool                `json:"truncated,omitempty"`
	Outcome           string              `json:"outcome"`
	Reason            string              `json:"reason,omitempty"`
	Subscriptions     []manage.TracedFate `json:"subscriptions"`
	MoreSubscriptions int                 `json:"more_subscriptions,omitempty"`
}

// StepEvent is what has happened since to one subscription's copy.
type StepEvent struct {
	Event
	MessageID string `json:"message_id"`
	Topic     string `json:"topic"`
	manage.TracedFate
}

// GapEvent says that events are missing. Skipped is zero if their number is unknown.
type GapEvent struct {
	Event
	Skipped uint64 `json:"skipped"`
	Reason  string `json:"reason"`
}

// EndEvent is the last of a trace that the gateway ends.
type EndEvent struct {
	Event
	Reason string `json:"reason"`
}

func (h *handler) trace(w http.ResponseWriter, r *http.Request) {
	c, err := h.newStreamCall(w, r)
	var query manage.TraceQuery
	if err == nil {
		query, err = c.traceQuery()
	}
	if err != nil {
		writeError(w, err)
		return
	}
	stream := newEventStream(w, r, h.stillAllows(r))
	err = c.engine.Trace(stream.ctx, query, func(events []manage.TraceEvent) error {
		lines := make([]any, len(events))
		for i := range events {
			lines[i] = newEvent(&events[i])
		}
		return stream.send(lines)
	})
	err = cmp.Or(context.Cause(stream.ctx), err)
	if !stream.end(EndEvent{Event{Type: EventEnd, Time: time.Now().UTC()}, err.Error()}) {
		writeError(w, err)
	}
}

// stillAllows returns a check of a long request against each reload.
func (h *handler) stillAllows(r *http.Request) func() error {
	first := h.access.Load()
	return func() error {
		access := h.access.Load()
		if access != first && r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			return fail(http.StatusUnauthorized, "the gateway has reloaded, and must see the client certificate again")
		}
		return access.check(r, access.credentialOf(r), read)
	}
}

func (c *call) traceQuery() (manage.TraceQuery, error) {
	written := cmp.Or(c.query.Get("filter"), c.query.Get("topic"), "#")
	filter, err := neutralName(written)
	if err = cmp.Or(err, topic.CheckFilter(filter)); err != nil {
		return manage.TraceQuery{}, invalid("the filter %.100q is not valid: %v", written, err)
	} else if topic.IsShared(filter) {
		return manage.TraceQuery{}, invalid("nothing is published to a shared group; trace its topic filter, without $share/GROUP/")
	}
	return manage.TraceQuery{Filter: filter, ClientID: c.query.Get("client_id")}, nil
}

func newEvent(e *manage.TraceEvent) any {
	head := func(kind string) Event { return Event{kind, e.Time.UTC(), e.Member} }
	if e.Gap != nil {
		return GapEvent{head(EventGap), e.Gap.Skipped, e.Gap.Reason}
	} else if e.Step != nil {
		return StepEvent{head(EventStep), e.Step.MessageID, e.Step.Topic, e.Step.TracedFate}
	}
	m := e.Message
	event := MessageEvent{
		Event: head(EventMessage), MessageID: m.ID, Topic: m.Topic, Destination: convert.Standard.Destination(m.Topic),
		Publisher: m.Publisher, User: m.User, Protocol: m.Protocol, Listener: m.Listener, Crossed: m.Crossed,
		Class: "direct", Persistent: m.Persistent, Retain: m.Retain, Size: m.Size, Content: contentOf(m.Body), Truncated: len(m.Body) < m.Size,
		Outcome: m.Outcome, Reason: m.Reason, Subscriptions: append([]manage.TracedFate{}, m.Fates...), MoreSubscriptions: m.MoreFates,
	}
	if m.Guaranteed {
		event.Class = "guaranteed"
	}
	if text := contentOf(wholeRunes(m.Body)); event.Truncated && text.Body != nil {
		event.Content = text
	}
	return event
}

// wholeRunes drops a character that has been cut.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}
