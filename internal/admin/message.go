package admin

import (
	"slices"
	"strconv"
	"time"

	"pontoon/convert"
	"pontoon/deadletter"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

// previewBytes is the most of a body that a list shows.
const previewBytes = 4 << 10

// Message is a held or retained message, or a dead letter.
type Message struct {
	ID          string    `json:"id"`
	MessageID   string    `json:"message_id"`
	Destination string    `json:"destination"`
	Topic       string    `json:"topic"`
	Publisher   string    `json:"publisher"`
	Timestamp   time.Time `json:"timestamp"`
	Persistent  bool      `json:"persistent"`
	Size        int       `json:"size"` // of the whole body, in bytes
	State       string    `json:"state"`
	Deliveries  int       `json:"deliveries"`
	Member      *int      `json:"member,omitempty"`
	// Letter is nil unless it is a dead letter.
	*Letter
	Headers map[string]string `json:"headers"`
	Content
	Truncated bool `json:"truncated,omitempty"`
}

// Letter has the fields that a dead letter adds to a Message.
type Letter struct {
	Reason       deadletter.Reason `json:"reason"`
	Subscription string            `json:"subscription"`
	Attempts     int               `json:"attempts"`
	Time         time.Time         `json:"time"`
	Detail       string            `json:"detail"`
}

func listMessages(c *call, fetch func(manage.Page) (manage.List[manage.Held], error)) (any, error) {
	found, err := list(c, messagePages, fetch)
	if err != nil {
		return nil, err
	}
	messages := make([]Message, len(found.Items))
	for i, held := range found.Items {
		messages[i] = newMessage(held, previewBytes)
	}
	return manage.List[Message]{Items: messages, Next: found.Next}, nil
}

func newMessage(held manage.Held, maxBytes int) Message {
	m := held.Message
	view := (&convert.Peer{Dialect: convert.Standard, Version: "1.2"}).ToSTOMP(nil, m, false)
	item := Message{
		ID: held.ID, MessageID: m.ID.String(), Topic: held.Topic, Publisher: m.Publisher,
		Timestamp: time.UnixMilli(m.TimestampMs).UTC(), Persistent: m.Level.Persistent(), Size: len(view.Body),
		State: held.State, Deliveries: held.Deliveries, Headers: headers(m, view), Member: held.Member,
	}
	item.Destination = item.Headers["destination"]
	if l := held.Letter; l != nil {
		item.Letter = &Letter{Reason: l.Reason, Subscription: l.Subscription, Attempts: l.Attempts, Time: time.UnixMilli(l.TimeMs).UTC(), Detail: l.Detail}
	}
	end := min(len(view.Body), maxBytes)
	item.Truncated = end < len(view.Body)
	if item.Headers["amq-msg-type"] == "text" {
		item.Content = contentAs(wholeRunes(view.Body[:end]), true)
	} else {
		item.Content = contentAs(view.Body[:end], false)
	}
	return item
}

// headers keeps the first of a repeated header, as a STOMP 1.2 subscriber does.
func headers(m *message.Message, view convert.STOMPView) map[string]string {
	all := make(map[string]string, len(view.Headers)+3)
	for _, h := range slices.Backward(view.Headers) {
		all[h.Name] = h.Value
	}
	all["message-id"] = m.ID.String()
	all["timestamp"] = strconv.FormatInt(m.TimestampMs, 10)
	all["persistent"] = strconv.FormatBool(m.Level.Persistent())
	return all
}
