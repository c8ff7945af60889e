package link

import (
	"context"
	"sync"
	"time"

	"pontoon/internal/link/mapping"
)

const (
	// secondLoginPatience is how long a login may go unanswered beside a connection that is up.
	secondLoginPatience = 2 * time.Second
	secondLoginTick     = 100 * time.Millisecond
)

// half is one connection of a link. STOMP has one for each direction, since a broker that has no room
// stops reading a sender's connection, or ends it, and its acknowledgements would suffer too.
type half struct{ sends, receives bool }

var whole = half{sends: true, receives: true}

// stage is how far a connection has got.
type stage uint8

const (
	unconnected stage = iota
	loggingIn
	loggedIn
)

// stages has that of each half.
type stages struct {
	mu    sync.Mutex
	of    [2]stage
	since time.Time // when either last changed
}

func (s *stages) set(index int, to stage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.of[index], s.since = to, time.Now()
}

// oneIsKeptWaiting reports whether the peer seems to serve one connection at a time.
func (s *stages) oneIsKeptWaiting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(s.of[0], s.of[1]) == loggingIn && max(s.of[0], s.of[1]) == loggedIn && time.Since(s.since) > secondLoginPatience
}

func (l *link) start() {
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	if l.rules.naming == mapping.MQTT {
		l.status.begin(l.targets[0].String(), 1)
		l.running.Go(func() { l.keepConnected(ctx, 0, whole) })
		return
	}
	l.status.begin(l.targets[0].String(), 2)
	l.running.Go(func() {
		for l.keepApart(ctx); ctx.Err() == nil; l.keepApart(ctx) {
			l.log.Warn().Msg("the peer does not answer a second connection, so the link uses one for both directions")
			l.status.regroup(1, stateConnecting)
			l.keepConnected(ctx, 0, whole)
			l.status.regroup(2, stateDown)
		}
	})
}

// keepApart runs a connection for each direction, until ctx ends or one keeps the other out.
func (l *link) keepApart(ctx context.Context) {
	var halves sync.WaitGroup
	defer halves.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if ctx.Err() != nil {
		return
	}
	for i, h := range [...]half{{sends: true}, {receives: true}} {
		halves.Go(func() { l.keepConnected(ctx, i, h) })
	}
	ticker := time.NewTicker(secondLoginTick)
	defer ticker.Stop()
	for !l.stages.oneIsKeptWaiting() {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// sharesConnection reports whether a STOMP link has both directions on this one.
func (l *link) sharesConnection(h half) bool { return h == whole && l.rules.naming != mapping.MQTT }
