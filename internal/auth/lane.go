package auth

import (
	"container/list"
	"context"
	"net/netip"

	"pontoon/internal/auth/source"
)

type laneKind uint8

const (
	pairLane laneKind = iota // one user at one address
	addressLane
	userLane
	// tokenLane stands in for addressLane. Tokens cannot be guessed, so it only shares the work out.
	tokenLane
)

var laneRules = [...]struct {
	slots, freeFailures int
	// newestFirst keeps the guesses that a storm has left behind from timing out the login after it.
	newestFirst bool
}{pairLane: {1, 5, true}, addressLane: {8, 20, false}, userLane: {4, 10, false}, tokenLane: {256, 20, false}}

// standing picks among lanes of one kind, so that likely users are apart from guessers.
type standing uint8

const (
	suspect standing = iota
	untried
	familiar
)

type laneKey struct {
	kind     laneKind
	method   method
	standing standing
	from     netip.Addr
	user     uint64
}

// lane belongs to the brake's lock. Nobody waits unless every slot is taken.
type lane struct {
	taken   int
	waiting list.List // of chan struct{}, closed to hand a slot over
}

func (b *brake) take(ctx context.Context, key laneKey) error {
	if ctx.Err() != nil {
		return source.ErrBusy
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.lanes[key]
	if l == nil {
		l = new(lane)
		b.lanes[key] = l
	}
	if l.taken < laneRules[key.kind].slots {
		l.taken++
		return nil
	}
	turn := make(chan struct{})
	place := l.waiting.PushBack(turn)
	b.mu.Unlock()
	select {
	case <-turn:
	case <-ctx.Done():
	}
	b.mu.Lock()
	select {
	case <-turn:
		return nil
	default:
		l.waiting.Remove(place)
		return source.ErrBusy
	}
}

// release needs the lock.
func (b *brake) release(key laneKey) {
	l := b.lanes[key]
	next := l.waiting.Front()
	if laneRules[key.kind].newestFirst {
		next = l.waiting.Back()
	}
	if next != nil {
		close(l.waiting.Remove(next).(chan struct{}))
	} else if l.taken--; l.taken == 0 {
		delete(b.lanes, key)
	}
}
