package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

const (
	// maxSendingBytes bounds the messages that a sender has taken from the engine, beyond one batch.
	maxSendingBytes = 8 << 20
	// windDownTime is how long a sender that is stopping waits for answers, each of which spares a repeat.
	windDownTime = 2 * time.Second
	// repliesPatience is how long a request waits for the subscription to its answer.
	repliesPatience = 10 * time.Second
	// maxBusyPause is the longest that a peer which is full is left alone.
	maxBusyPause = time.Second
	// gatherTime is the longest that acknowledgements wait for others.
	gatherTime = 20 * time.Millisecond
	// suspectHangUps is the number of connections that end with no answer before that is no longer chance.
	suspectHangUps = 3
)

var errExpired = errors.New("it has expired")

// departure is a delivery from the link's backlog, on its way to the peer.
type departure struct {
	wire.Outbound
	number uint64 // gives the order
	// isExactlyOnce says that the engine awaits both answers of QoS 2, whatever the peer can give.
	isExactlyOnce bool
	needsReplies  bool
	bytes         int
	sentAt        time.Time
}

// sender is the outbound side of one connection.
type sender struct {
	*link
	*door.Port
	half  half
	peer  wire.Peer
	terms wire.Terms
	outbound

	waiting   []*departure // in order
	flying    map[uint16]*departure
	bytes     int
	last      uint64
	exchanges exchanges

	// pauseEnds keeps anything from being sent until it fires. It is nil when there is none.
	pauseEnds <-chan time.Time
	busyPause time.Duration
	// gatheringEnds is nil unless acknowledgements are being held back.
	gatheringEnds <-chan time.Time
	// asked is when it began to wait for the subscription to answers.
	asked    time.Time
	stopping bool
}

// send runs the outbound side until ctx or the connection ends. What has no answer by then stays in
// the backlog, and goes first next time.
func (l *link) send(ctx context.Context, h half, peer wire.Peer, hello door.Hello) error {
	s := &sender{link: l, half: h, peer: peer, terms: peer.Terms(), flying: map[uint16]*departure{}, exchanges: newExchanges()}
	hello.Session = &door.Session{Window: s.terms.Window}
	var err error
	if s.Port, err = door.Open(l.engine, hello); err != nil {
		return err
	}
	defer s.Close(errDetached, func(*door.Event) {})
	s.outbound = outbound{&l.rules, l.replies(s.LinkSecret), s.Incarnation}
	return s.run(ctx)
}

func (s *sender) run(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	stop, hasReplies := ctx.Done(), s.hasReplies.done
	var windDown <-chan time.Time
	for s.End == nil && (!s.stopping || len(s.flying)+len(s.exchanges.open) > 0) {
		var ready <-chan struct{}
		if s.bytes < maxSendingBytes || s.awaitsRelease() {
			ready = s.Ready()
		}
		select {
		case <-ready:
			s.Take(s.handle)
		case answers := <-s.peer.Answers():
			for _, answer := range answers {
				s.answer(answer)
			}
		case <-s.Pause:
			s.Pause = nil
		case <-s.pauseEnds:
			s.pauseEnds = nil
		case <-s.gatheringEnds:
			s.submit()
		case <-hasReplies:
			hasReplies = nil
		case <-ticker.C:
			if err := s.checkPatience(); err != nil {
				return err
			}
		case <-s.peer.Done():
			s.noteHangUp()
			return s.peer.Err()
		case <-stop:
			stop, s.stopping, windDown = nil, true, time.After(windDownTime)
		case <-windDown:
			return nil
		}
		s.launch()
		if s.peer.Flush(); !s.mayGather() {
			s.submit()
		} else if s.gatheringEnds == nil {
			s.gatheringEnds = time.After(gatherTime)
		}
	}
	return s.End
}

// mayGather reports whether the requests for the engine can wait, because the peer has plenty left to do. The
// deliveries that they make room for need a commit, and one for each would slow a peer that shares the disk.
func (s *sender) mayGather() bool {
	return len(s.Queue) > 0 && 2*len(s.Queue) < len(s.flying) &&
		!slices.ContainsFunc(s.Queue, func(r door.Request) bool { return r.Op != door.OpAck })
}

func (s *sender) submit() {
	s.gatheringEnds = nil
	s.Submit()
}

func (s *sender) handle(event *door.Event) {
	id := uint16(event.PacketID)
	switch {
	case event.Kind == door.KindDelivery:
		s.accept(event)
	case event.Op != door.OpReceived:
	case s.terms.HasQoS2:
		s.exchanges.release(id)
		s.peer.Release(id)
	default: // the exchange began with a peer that had QoS 2
		s.settle(door.OpComplete, id, nil)
	}
}

func (s *sender) accept(event *door.Event) {
	s.last++
	d := &departure{number: s.last, isExactlyOnce: event.QoS == 2, bytes: event.Message.Size()}
	d.ID, d.IsQoS2, d.IsRepeat, d.Retain = uint16(event.PacketID), d.isExactlyOnce && s.terms.HasQoS2, event.Attempt > 1, event.Retain
	var ruleID uint32
	if event.SubscriptionIDs != nil {
		ruleID = (*event.SubscriptionIDs)[0]
	}
	if op, err := s.prepare(d, event.Message, ruleID); err != nil {
		s.giveUp(op, d.ID, err)
	} else {
		s.waiting, s.bytes = append(s.waiting, d), s.bytes+d.bytes
	}
}

// launch sends what may go now.
func (s *sender) launch() {
	now := time.Now()
	for !s.stopping && s.pauseEnds == nil && len(s.waiting) > 0 && len(s.flying) < s.pace.allowance {
		d := s.waiting[0]
		if s.exchanges.block(d, s.terms) || d.needsReplies && !s.awaitReplies(now) {
			return
		}
		s.waiting[0], s.waiting = nil, s.waiting[1:]
		if message.Expired(d.Message.ExpiresMs, now.UnixMilli()) && (!d.IsQoS2 || !d.IsRepeat) {
			s.bytes -= d.bytes
			s.settle(door.OpNack, d.ID, &door.LinkNote{Refusal: errExpired}) // the engine applies its policy
		} else if err := s.peer.Publish(&d.Outbound); err != nil {
			s.bytes -= d.bytes
			s.giveUp(door.OpUnfit, d.ID, err)
		} else {
			d.sentAt, s.flying[d.ID] = now, d
			s.exchanges.begin(d)
		}
	}
}

// awaitsRelease reports whether nothing can go before the engine has allowed a PUBREL, which may be
// behind a window's worth of deliveries.
func (s *sender) awaitsRelease() bool {
	return len(s.flying) == 0 && len(s.exchanges.unreleased) > 0 && len(s.waiting) > 0 && s.exchanges.block(s.waiting[0], s.terms)
}

// awaitReplies reports whether a request may go, which is once the peer would keep its answer.
func (s *sender) awaitReplies(now time.Time) bool {
	if !s.ExpectsReplies {
		s.ExpectsReplies = true
		s.Add(door.Request{Op: door.OpExpectReplies})
	}
	if s.wantsReplies.open(); s.hasReplies.isOpen() {
		return true
	} else if s.asked.IsZero() {
		s.asked = now
	} else if now.Sub(s.asked) > repliesPatience {
		s.log.Warn().Msg("the peer has not confirmed the link's subscription to answers; requests go without it, and their answers may be lost")
		s.hasReplies.open()
	}
	return s.hasReplies.isOpen()
}

func (s *sender) answer(a wire.Answer) {
	if a.Verdict == wire.Completed {
		if s.exchanges.open[a.ID].isReleased {
			s.exchanges.end(a.ID)
		}
		s.settle(door.OpComplete, a.ID, nil)
		return
	} else if a.ID == 0 {
		mayBeOther := s.sharesConnection(s.half) && s.isSubscribing.Load()
		for id := range s.flying {
			if len(s.flying) == 1 && !mayBeOther { // then it can only be about that one
				a.ID = id
			}
		}
		s.pace.restart(a.Verdict == wire.Busy)
	}
	// An answer to a message that this connection has not sent is ignored, and comes again when it has.
	d := s.flying[a.ID]
	if d == nil || a.Verdict == wire.Received && !d.IsQoS2 {
		return
	} else if a.Verdict == wire.InUse && d.IsQoS2 && d.IsRepeat { // some say so of a repeat
		a.Verdict = wire.Received
	} else if a.Verdict != wire.Received { // a peer that lacks QoS 2 may answer it with PUBACK
		s.exchanges.end(d.ID)
	}
	s.pace.hangUps = 0
	if delete(s.flying, d.ID); a.Verdict == wire.Busy {
		s.holdBack(d, a.Reason)
		return
	}
	switch s.bytes -= d.bytes; {
	case a.Verdict == wire.Refused || a.Verdict == wire.InUse:
		s.giveUp(door.OpNack, d.ID, fmt.Errorf("the peer refused a message for %.200q: %s", d.Message.Topic, a.Reason))
		return
	case a.Verdict == wire.Received:
		s.Add(door.Request{Op: door.OpReceived, Tag: door.Tag(d.ID), PacketID: door.PacketID(d.ID), Reply: true})
	case d.isExactlyOnce:
		s.settle(door.OpReceived, d.ID, nil)
		s.settle(door.OpComplete, d.ID, nil)
	default:
		s.settle(door.OpAck, d.ID, nil)
	}
	s.status.sent.Add(1)
	s.pace.widen()
	s.busyPause = 0
}

// holdBack has a message that the peer had no room for go again, in its place and alone, after a pause.
func (s *sender) holdBack(d *departure, reason string) {
	at, _ := slices.BinarySearchFunc(s.waiting, d.number, func(other *departure, number uint64) int { return cmp.Compare(other.number, number) })
	d.IsRepeat, s.waiting = false, slices.Insert(s.waiting, at, d)
	if s.pace.restart(true); s.pauseEnds == nil {
		s.busyPause = min(max(2*s.busyPause, minBackoff), maxBusyPause)
		s.pauseEnds = time.After(s.busyPause)
		s.report(errors.New("the peer has no room, or is out of service: " + reason))
	}
}

func (s *sender) checkPatience() error {
	for _, d := range s.flying {
		if limit := s.terms.Patience; limit > 0 && time.Since(d.sentAt) > limit {
			s.pace.restart(true)
			return fmt.Errorf("the peer has not answered a message for %.200q in %v, which is how it says that it has no room", d.Message.Topic, limit)
		}
	}
	return nil
}

// noteHangUp names the message at which a peer keeps hanging up. That is how MQTT 3.1.1 refuses one, but
// also how it says that it is full, so the message is never blamed.
func (s *sender) noteHangUp() {
	if len(s.flying) == 0 {
		return
	} else if s.pace.hangUps++; s.pace.hangUps < suspectHangUps {
		return
	}
	if s.pace.restart(false); len(s.flying) == 1 {
		for _, d := range s.flying {
			s.report(fmt.Errorf("the connection has ended %d times before the peer took the next message, which is for %.200q: %w", s.pace.hangUps, d.Message.Topic, s.peer.Err()))
		}
	}
}

func (s *sender) giveUp(op door.Op, id uint16, why error) {
	s.status.refused.Add(1)
	s.report(why)
	s.settle(op, id, &door.LinkNote{Refusal: why})
}

func (s *sender) settle(op door.Op, id uint16, note *door.LinkNote) {
	s.Add(door.Request{Op: op, Tag: door.Tag(id), Link: note})
}
