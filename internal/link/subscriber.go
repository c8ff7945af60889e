package link

import (
	"fmt"
	"slices"
	"time"

	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
)

const (
	// subscribeTick parts the tries of refused subscriptions, so that a hang-up is put down to the right one.
	subscribeTick     = 250 * time.Millisecond
	maxSubscribePause = 30 * time.Second
	// confirmPatience is how long a link waits for the answer to a subscription, which some peers never give.
	confirmPatience = 2 * time.Second
)

// subscriber makes the subscriptions of one connection. A STOMP peer hangs up on one that it refuses, so
// those that have been refused come later than the rest, and ever more seldom.
type subscriber struct {
	*link
	peer     wire.Peer
	announce func() // nil once it has been called
	began    time.Time

	// unanswered are in the order in which they were asked for.
	unanswered, postponed  []*source
	unsubscribing          int
	wantsAnswers, confirms bool // confirms says that the peer has answered one
	refusedAt              time.Time
	timer                  <-chan time.Time
}

func subscribe(l *link, peer wire.Peer, announce func()) *subscriber {
	s := &subscriber{link: l, peer: peer, announce: announce, began: time.Now()}
	l.isSubscribing.Store(false)
	for _, wanted := range l.sources.forRules {
		s.add(wanted)
	}
	if l.wantsReplies.isOpen() {
		s.addAnswers()
	}
	if peer, can := peer.(wire.Unsubscriber); can { // last, so that a filter which has changed leaves no gap
		for _, filter := range l.sources.obsolete {
			s.unsubscribing++
			peer.Unsubscribe(filter)
		}
	}
	s.announceIfDone()
	return s
}

func (s *subscriber) addAnswers() {
	s.wantsAnswers = true
	s.add(s.sources.answers)
}

func (s *subscriber) add(wanted *source) {
	if wanted.pause > 0 {
		s.postponed = append(s.postponed, wanted)
	} else {
		s.ask(wanted)
	}
}

func (s *subscriber) ask(wanted *source) {
	s.unanswered, wanted.doubtEnds = append(s.unanswered, wanted), time.Now().Add(confirmPatience)
	s.isSubscribing.Store(true)
	s.peer.Subscribe(wanted.Subscription)
}

func (s *subscriber) announceIfDone() {
	if s.announce != nil && (len(s.unanswered)+s.unsubscribing == 0 || time.Since(s.began) > confirmPatience) {
		s.announce()
		s.announce = nil
	}
}

// due returns what to wait for before tick.
func (s *subscriber) due() <-chan time.Time {
	if s.timer == nil && (s.announce != nil || len(s.postponed) > 0 || s.isSubscribing.Load()) {
		s.timer = time.After(subscribeTick)
	}
	return s.timer
}

// tick risks no STOMP connection while messages are held, since the peer counts their redeliveries.
func (s *subscriber) tick(now time.Time, hasHolds bool) {
	s.timer = nil
	s.presume(now)
	s.announceIfDone()
	i := slices.IndexFunc(s.postponed, func(wanted *source) bool { return wanted.pause == 0 || now.After(wanted.retryAt) })
	if i >= 0 && (!hasHolds || s.rules.naming == mapping.MQTT) {
		s.ask(s.postponed[i])
		s.postponed = slices.Delete(s.postponed, i, i+1)
	}
}

// presume takes silence for consent, from a peer that has confirmed nothing.
func (s *subscriber) presume(now time.Time) {
	for _, wanted := range s.unanswered {
		if !s.confirms && wanted.isInDoubt() && now.After(wanted.doubtEnds) {
			if wanted.works(); wanted == s.sources.answers {
				s.hasReplies.open()
			}
		}
	}
	s.isSubscribing.Store(slices.ContainsFunc(s.unanswered, (*source).isInDoubt))
}

func (s *subscriber) answered(a *wire.Arrival) {
	defer s.announceIfDone()
	if a.Kind == wire.Unsubscribed {
		if s.unsubscribing--; s.unsubscribing == 0 {
			s.sources.obsolete = nil
		}
		return
	}
	i := slices.IndexFunc(s.unanswered, func(wanted *source) bool { return wanted.ID == a.Subscription })
	if i < 0 {
		return
	}
	wanted := s.unanswered[i]
	s.confirms = true
	if s.unanswered = slices.Delete(s.unanswered, i, i+1); a.Problem == nil {
		wanted.works()
	} else {
		s.postpone(wanted, a.Problem)
	}
	if wanted == s.sources.answers {
		s.hasReplies.open()
	}
}

func (s *subscriber) postpone(wanted *source, cause error) {
	wanted.pause = min(max(2*wanted.pause, subscribeTick), maxSubscribePause)
	s.refusedAt = time.Now()
	wanted.retryAt, s.postponed = s.refusedAt.Add(wanted.pause), append(s.postponed, wanted)
	s.report(fmt.Errorf("cannot subscribe to %.200q: %w", wanted.Filter, cause))
}

// noteEnd returns why the connection has ended, and takes that for the answer to the oldest request that
// is in doubt, unless the peer has just refused another.
func (s *subscriber) noteEnd() error {
	switch i := slices.IndexFunc(s.unanswered, (*source).isInDoubt); {
	case time.Since(s.refusedAt) < subscribeTick:
	case i >= 0:
		s.postpone(s.unanswered[i], s.peer.Err())
	case s.unsubscribing > 0:
		s.sources.obsolete = nil // their messages are only ignored, which is better than no link
	}
	return s.peer.Err()
}
