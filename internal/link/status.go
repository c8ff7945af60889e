package link

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pontoon/internal/manage"
)

// The states of a link, worst first.
const (
	stateDown       = "disconnected"
	stateConnecting = "connecting"
	stateUp         = "connected"
)

// status is what operators see of a link. It outlasts a change of the link's configuration.
type status struct {
	sent, received, refused, looped, ignored atomic.Uint64
	held                                     atomic.Int64

	mu          sync.Mutex
	url         string
	halves      []string // the state of each
	since       time.Time
	lastError   string
	lastErrorAt time.Time
}

// progress rises with each message that a half has dealt with.
func (s *status) progress(h half) (messages uint64) {
	if h.sends {
		messages += s.sent.Load() + s.refused.Load()
	}
	if h.receives {
		messages += s.received.Load()
	}
	return messages
}

func (s *status) state() string {
	for _, state := range [...]string{stateDown, stateConnecting} {
		if slices.Contains(s.halves, state) {
			return state
		}
	}
	return stateUp
}

func (s *status) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.state()
	if do(); s.state() != before {
		s.since = time.Now()
	}
}

func (s *status) begin(url string, halves int) {
	s.change(func() { s.url, s.halves = url, slices.Repeat([]string{stateConnecting}, halves) })
}

func (s *status) regroup(halves int, state string) {
	s.change(func() { s.halves = slices.Repeat([]string{state}, halves) })
}

func (s *status) connect(half int, url string) {
	s.change(func() { s.url, s.halves[half] = url, stateUp })
}

// rest is for a half that has nothing to connect for.
func (s *status) rest(half int) { s.change(func() { s.halves[half] = stateUp }) }

// fail notes the end of a try to connect, and reports whether it is news.
func (s *status) fail(half int, cause error, began time.Time) (isNews bool) {
	s.change(func() {
		isNews = s.halves[half] != stateDown || s.lastError != cause.Error()
		// A peer that hangs up after a refusal has given the better reason already.
		if s.lastErrorAt.Before(began) || time.Since(s.lastErrorAt) > time.Second {
			s.lastError, s.lastErrorAt = cause.Error(), time.Now()
		}
		s.halves[half] = stateDown
	})
	return isNews
}

// report notes a problem that leaves the connection up.
func (l *link) report(problem error) {
	l.status.change(func() { l.status.lastError, l.status.lastErrorAt = problem.Error(), time.Now() })
	l.sampled.Warn().Err(problem).Msg("a link could not pass a message on")
}

func (l *link) row() manage.Link {
	s := l.status
	s.mu.Lock()
	defer s.mu.Unlock()
	return manage.Link{
		Name: l.config.Name, URL: s.url, State: s.state(), Connected: s.state() == stateUp, Since: s.since.UTC(),
		LastError: s.lastError, LastErrorAt: s.lastErrorAt.UTC(), Held: s.held.Load(),
		Sent: s.sent.Load(), Received: s.received.Load(), Refused: s.refused.Load(), Looped: s.looped.Load(), Ignored: s.ignored.Load(),
	}
}
