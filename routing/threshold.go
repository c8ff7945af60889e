package routing

const (
	// slowedIntervalMs is the time that each message costs a producer whose backlog is over a threshold.
	slowedIntervalMs = 10
	// maxSlowedMs bounds what one large transaction costs.
	maxSlowedMs = 1000
)

// watchThresholds notes a subscription that passes a high mark, or is back at its low ones.
func (e *Engine) watchThresholds(s *subscription) {
	t, held := &s.settings.Thresholds, s.held
	isOver := func(messages int, bytes int64) bool {
		return t.MessagesHigh > 0 && held.messages > int64(messages) || t.BytesHigh > 0 && held.bytes > bytes
	}
	if s.isHigh {
		s.isHigh = isOver(t.MessagesLow, int64(t.BytesLow))
	} else {
		s.isHigh = isOver(t.MessagesHigh, int64(t.BytesHigh))
	}
	if s.isHigh == s.toldHigh {
		return
	}
	text, event := "a subscription is back at its low threshold", e.options.Log.Info()
	if s.isHigh { // these are sampled, so a later publish may have to try again
		text, event = "a subscription is over its high threshold; its producers are slowed down", e.logs.thresholds.Warn()
	}
	s.toldHigh = s.isHigh && event.Enabled()
	e.note(s.describe(event).Int64("messages", held.messages).Int64("bytes", held.bytes), text)
}

// slow charges a producer for a message. It keeps the credit of one tick, which is when it is woken.
func (c *connection) slow() {
	nowMs := c.engine.nowMs
	c.slowedUntilMs = min(max(c.slowedUntilMs, nowMs-tickInterval.Milliseconds())+slowedIntervalMs, nowMs+maxSlowedMs)
}

// isSlowed reports whether the connection's next publish must wait. Then its reader is resumed in time.
func (c *connection) isSlowed() bool {
	if c.slowedUntilMs <= c.engine.nowMs {
		return false
	}
	c.resumeAt(c.slowedUntilMs)
	return true
}
