package legs

import (
	"sync/atomic"

	"pontoon/internal/door"
)

// leg is one attachment, and its watcher.
type leg struct {
	door.Attachment
	connection *connection
	member     int
	mayHave    atomic.Bool
	// owed is at least the number of replies that have been asked for and not yet taken.
	owed atomic.Int64

	// These are under the connection's lock. pending are events that have been taken, and wait while it is blocked.
	pending        []door.Event
	blocked, ended bool
}

// Wake implements door.Watcher.
func (l *leg) Wake() {
	l.mayHave.Store(true)
	l.connection.wake()
}

// Ending implements door.Watcher.
func (l *leg) Ending() {
	c := l.connection
	c.stop.Do(func() { close(c.stopped) })
	(*c.watcher.Load()).Ending()
	c.wake() // what was blocked or held no longer is
}

// Submit implements door.Attachment.
func (l *leg) Submit(batch []door.Request) (rest []door.Request, pause <-chan struct{}) {
	if asked := repliesTo(batch); asked > 0 && l.owed.Add(asked) == asked && l.mayHave.Load() {
		l.connection.wake() // it may be jammed, and then no wake is due from the leg
	}
	if rest, pause = l.Attachment.Submit(batch); len(rest) > 0 {
		l.owed.Add(-repliesTo(rest))
	}
	return rest, pause
}

func repliesTo(requests []door.Request) (count int64) {
	for i := range requests {
		if requests[i].Reply {
			count++
		}
	}
	return count
}

// submitAll is for requests that hold no message, which a leg takes even while it asks for a pause.
func (l *leg) submitAll(requests []door.Request) (pause <-chan struct{}) {
	for len(requests) > 0 {
		requests, pause = l.Submit(requests)
	}
	return pause
}
