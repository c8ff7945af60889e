package routing

import (
	"cmp"
	"slices"
	"strconv"

	"pontoon/convert"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// queueName returns the queue in which an item waits, or from which it is lent, if there is one.
func (it *item) queueName() string {
	if b := it.notes.via.backlog; b.isQueue() {
		return b.Name.Filter
	} else if loan := it.notes.Loan; loan != nil && topic.IsQueue(loan.Name) {
		return loan.Name
	}
	return ""
}

// view returns an item's message as its consumer sees it. A message is stored once, so what a queue
// or a dead letter adds to it is added here.
func (e *Engine) view(it *item, m *message.Message) *message.Message {
	queue := it.queueName()
	collected := queue != "" && queue != m.Topic
	if !collected && !it.is(flagAgeless) {
		return m
	}
	view := m.Clone()
	if it.is(flagAgeless) {
		view.ExpiresMs = 0
	}
	switch own := it.settings(); {
	case it.notes.Letter != nil:
		view.Properties.Added = letterHeaders(it.notes.Letter, m)
	case collected:
		view.Properties.Added = append(slices.Clip(view.Properties.Added), message.Property{Name: message.AddedTopic, Value: m.Topic})
		if own.extractions != nil || own.bodyType != message.BodyAutomatic {
			e.settingsOf(e.options.Config.CopyAttributes(m.Topic, queue)).apply(view)
		}
	}
	view.Topic = cmp.Or(queue, m.Topic)
	return view
}

func letterHeaders(l *entry.Letter, m *message.Message) []message.Property {
	headers := []message.Property{
		{Name: "dlq-reason", Value: string(l.Reason)},
		{Name: message.AddedDestination, Value: convert.Standard.Destination(cmp.Or(l.Queue, m.Topic))},
		{Name: "dlq-subscription", Value: l.Subscription},
		{Name: "dlq-publisher", Value: m.Publisher},
		{Name: "dlq-time", Value: strconv.FormatInt(l.TimeMs, 10)},
		{Name: "dlq-attempts", Value: strconv.Itoa(l.Attempts)},
	}
	if p := m.Properties; p != nil && len(p.Added) == 1 && p.Added[0].Name == message.AddedSender {
		headers = append(headers, p.Added[0])
	}
	if l.Detail != "" {
		headers = append(headers, message.Property{Name: "dlq-detail", Value: l.Detail})
	}
	if l.Queue != "" && !topic.IsQueue(m.Topic) {
		headers = append(headers, message.Property{Name: message.AddedTopic, Value: m.Topic})
	}
	return headers
}
