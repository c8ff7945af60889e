package routing

import (
	"errors"

	"github.com/rs/zerolog"

	"pontoon/convert"
	"pontoon/deadletter"
	"pontoon/internal/entry"
	"pontoon/internal/logging"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

// logs are for lines that a client can cause once per message. Each kind has a rate of its own, so
// that a flood of one cannot hide another.
type logs struct{ refusals, misses, levels, letters, drops, revocations, paces, thresholds zerolog.Logger }

func newLogs(log zerolog.Logger) logs {
	sampled := func() zerolog.Logger { return logging.Sampled(log) }
	return logs{sampled(), sampled(), sampled(), sampled(), sampled(), sampled(), sampled(), sampled()}
}

// note is a log line that waits for the lock to be free.
type note struct {
	event   *zerolog.Event
	message string
}

func (e *Engine) note(event *zerolog.Event, message string) {
	if event.Enabled() {
		e.notes = append(e.notes, note{event, message})
	}
}

func (e *Engine) noteRefusal(c *connection, request, name string, refusal error) {
	e.usage.refused++
	e.totals.countRefusal(refusal)
	event := e.logs.refusals.Warn()
	if !event.Enabled() {
		return
	}
	event.Str("request", request).Str("client_id", c.clientID).Str("remote", c.address).Str("topic", name)
	if c.client.User != "" {
		event.Str("user", c.client.User)
	}
	if blamed, ok := errors.AsType[*blame](refusal); ok {
		if blamed.abroad == "" {
			blamed.subscription.describe(event)
		} else {
			event.Str("subscription_id", blamed.abroad).Int("subscription_member", blamed.subscription.backlog.peer.member)
		}
		if blamed.rule != "" {
			event.Str("rule", blamed.rule)
		}
	}
	e.note(event.Str("reason", refusal.Error()).Uint64("total", e.usage.refused), "refused a request")
}

func (e *Engine) idOf(serial message.Serial) string {
	return message.ID{Incarnation: e.incarnation, Serial: serial}.String()
}

func (e *Engine) noteLetter(l *entry.Letter, s *subscription, record *records.Record, to string) {
	e.countLetter(s, l.Reason, to)
	if event := e.logs.letters.Warn(); event.Enabled() {
		e.describeFailure(event, s, record, l.Reason, l.Attempts)
		e.note(event.Str("id", e.idOf(l.Serial)).Str("to", convert.Standard.Destination(to)), "a message became a dead letter")
	}
}

func (e *Engine) noteDrop(it *item, reason deadletter.Reason, text string) {
	e.usage.dropped++
	if event := e.logs.drops.Warn(); event.Enabled() {
		e.describeFailure(event, it.notes.via, it.record, reason, int(it.attempts))
		e.note(event.Uint64("total", e.usage.dropped), text)
	}
}

// describeFailure leaves out the subscription if there is none, and the topic of a message that is
// only in the journal.
func (e *Engine) describeFailure(event *zerolog.Event, s *subscription, record *records.Record, reason deadletter.Reason, attempts int) {
	failure := deadletter.Record{Reason: reason, MessageID: e.idOf(record.Serial), Attempts: attempts}
	if s != nil {
		failure.Subscription = s.backlog.String()
		event.Str("subscription_id", s.id)
	}
	if event.EmbedObject(failure); record.Message != nil {
		event.Str("topic", record.Message.Topic)
	}
}

// watchLevel names a subscription in the log as it passes 80% of a limit, since it will soon fail
// to take messages. It does so again only after it has been under half.
func (e *Engine) watchLevel(s *subscription) {
	if t := &s.settings.Thresholds; t.MessagesHigh > 0 || t.BytesHigh > 0 {
		e.watchThresholds(s)
	}
	level := s.level()
	if e.cluster != nil {
		e.watchTrouble(s)
	}
	if level < 0.5 {
		s.warned = false
	} else if level >= fillingLevel && !s.warned {
		e.suspect(s)
		event := e.logs.levels.Warn()
		if s.warned = event.Enabled(); s.warned { // or else a later publish tries again
			e.note(s.describe(event).Int64("messages", s.held.messages).Int64("bytes", s.held.bytes).Str("max_messages_behavior", s.settings.MaxMessagesBehavior),
				"a subscription is 80% full; when it is full, its messages are refused, dead-lettered or dropped")
		}
	}
}
