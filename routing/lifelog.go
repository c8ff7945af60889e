package routing

import (
	"strings"

	"pontoon/internal/message"
)

// lifeMessage is that of every line of log_messages. They are not sampled, since an operator has asked for them.
const lifeMessage = "a step in a message's life"

func (e *Engine) logAccepted(m *message.Message, from *origin, copies int) {
	event := e.options.Log.Info().Str("step", "accepted").Str("message_id", m.ID.String()).Str("topic", m.Topic).
		Str("client_id", from.publisher(m)).Int("bytes", len(m.Body)).Bool("persistent", m.Level.Persistent()).Int("subscriptions", copies)
	if from.client != nil && from.client.User != "" {
		event.Str("user", from.client.User)
	}
	e.note(event, lifeMessage)
}

// logCopy tells of a subscription's copy. k is the consumer that it concerns, if there is one.
func (e *Engine) logCopy(step string, serial message.Serial, s *subscription, k *consumer) {
	event := s.describe(e.options.Log.Info().Str("step", step).Str("message_id", e.idOf(serial)))
	if k != nil {
		event.Str("client_id", k.conn.clientID)
	}
	e.note(event, lifeMessage)
}

// noteStep is on the path of every message.
func (e *Engine) noteStep(step string, it *item, k *consumer, reason string) {
	if it.is(flagLogged | flagTraced) {
		e.tellStep(step, it, k, reason)
	}
}

func (e *Engine) tellStep(step string, it *item, k *consumer, reason string) {
	if it.is(flagLogged) {
		e.logCopy(step, it.record.Serial, it.notes.via, k)
	}
	if it.is(flagTraced) {
		e.traceStep(strings.ReplaceAll(step, "-", "_"), it, k, reason)
	}
}
