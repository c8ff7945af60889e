package routing

import (
	"errors"

	"github.com/rs/zerolog"

	"pontoon/deadletter"
	"pontoon/internal/logging"
	"pontoon/internal/message"
	"pontoon/routing/internal/entry"
)

// logs are for lines that a client can cause once per message. Each kind has a rate of its own, so
// that a flood of one cannot hide another.
type logs struct{ refusals, misses, levels, letters, drops zerolog.Logger }

func newLogs(log zerolog.Logger) logs {
	return logs{logging.Sampled(log), logging.Sampled(log), logging.Sampled(log), logging.Sampled(log), logging.Sampled(log)}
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
	event := e.logs.refusals.Warn()
	if !event.Enabled() {
		return
	}
	event.Str("request", request).Str("client_id", c.clientID).Str("remote", c.address).Str("topic", name)
	if blamed, ok := errors.AsType[*blame](refusal); ok {
		if blamed.subscription.describe(event); blamed.rule != "" {
			event.Str("rule", blamed.rule)
		}
	}
	e.note(event.Str("reason", refusal.Error()).Uint64("total", e.usage.refused), "refused a request")
}

func (e *Engine) idOf(serial message.Serial) string {
	return message.ID{Incarnation: e.incarnation, Serial: serial}.String()
}

func (e *Engine) noteLetter(l *entry.Letter, serial message.Serial) {
	if event := e.logs.letters.Warn(); event.Enabled() {
		record := deadletter.Record{Reason: l.Reason, MessageID: e.idOf(serial), Subscription: l.Subscription, Attempts: l.Attempts}
		e.note(event.EmbedObject(record).Str("id", e.idOf(l.Serial)), "a message became a dead letter")
	}
}

func (e *Engine) noteDrop(it *item, reason deadletter.Reason, text string) {
	e.usage.dropped++
	if event := e.logs.drops.Warn(); event.Enabled() {
		via := it.notes.via
		record := deadletter.Record{Reason: reason, MessageID: e.idOf(it.record.Serial), Subscription: via.backlog.String(), Attempts: int(it.attempts)}
		e.note(event.EmbedObject(record).Str("subscription_id", via.id).Uint64("total", e.usage.dropped), text)
	}
}

// watchLevel names a subscription in the log as it passes 80% of a limit, since it will soon fail
// to take messages. It does so again only after the backlog has been under half.
func (e *Engine) watchLevel(s *subscription) {
	b := s.backlog
	level := max(float64(b.messages)/float64(s.settings.MaxMessages), float64(b.bytes)/float64(s.settings.MaxBytes))
	if level < 0.5 {
		b.warned = false
	} else if level >= 0.8 && !b.warned {
		event := e.logs.levels.Warn()
		if b.warned = event.Enabled(); b.warned { // or else a later publish tries again
			e.note(s.describe(event).Int64("messages", b.messages).Int64("bytes", b.bytes).Str("max_messages_behavior", s.settings.MaxMessagesBehavior),
				"a subscription is 80% full; when it is full, its messages are refused, dead-lettered or dropped")
		}
	}
}
