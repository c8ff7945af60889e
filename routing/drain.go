package routing

import (
	"context"
	"time"

	"pontoon/internal/door"
)

const (
	drainPollInterval = 10 * time.Millisecond
	// drainPatience is how long Drain waits for consumers that have stopped acknowledging.
	drainPatience = time.Second
)

// Drain stops admitting connections and publishes, and ends each connection once it has settled
// what it was sent and emptied its backlogs that would not survive. When ctx ends, or no consumer
// makes progress, it ends the rest. Run must be running.
func (e *Engine) Drain(ctx context.Context) {
	ticker := time.NewTicker(drainPollInterval)
	defer ticker.Stop()
	var before int64
	progressAt := time.Now()
	for {
		owed := e.endIdle(ctx.Err() != nil || time.Since(progressAt) > drainPatience)
		if owed == 0 {
			return
		} else if owed != before {
			before, progressAt = owed, time.Now()
		}
		<-ticker.C
	}
}

// endIdle ends the connections that are owed nothing, or all, and returns what the rest are owed.
func (e *Engine) endIdle(all bool) (total int64) {
	e.lock()
	defer e.unlock()
	e.draining = true
	for _, c := range e.connections.Values() {
		if owed := c.owed(); owed > 0 && !all {
			total += owed
		} else {
			e.end(c, door.Parting{Cause: e.whyDraining()}, "")
		}
	}
	return total
}

// owed counts the messages that ending the connection now would lose or repeat.
func (c *connection) owed() (messages int64) {
	for k := range c.allConsumers() {
		messages += k.owed()
	}
	return messages
}

func (k *consumer) owed() int64 {
	messages := int64(k.flights) + k.passing
	if !k.backlog.durable() {
		messages += int64(k.backlog.waiting.Len())
	}
	return messages
}

// whyDraining does not say that the gateway stops where the client's own node may go on.
func (e *Engine) whyDraining() error {
	if e.options.Lease != nil {
		return errMoving
	}
	return errShuttingDown
}
