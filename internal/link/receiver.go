package link

import (
	"context"
	"fmt"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

const (
	// maxReceivingBytes bounds the messages that a receiver has not yet acknowledged, beyond one read.
	// At that, the peer is not read.
	maxReceivingBytes = 32 << 20
	visitorBytes      = 512
	// holdTick is the shortest pause before a held message is tried again, and maxHoldPause the longest.
	holdTick     = 25 * time.Millisecond
	maxHoldPause = time.Second
)

// visitor is an arrival on its way into the engine.
type visitor struct {
	*wire.Arrival
	request door.Request
	bytes   int
}

// hold has the messages for one destination that has refused the first of them.
type hold struct {
	// refused were in the engine's hands, and later came when that was known. Both are in order.
	refused, later []*visitor
	// quietAfter is the count of replies by when the engine has none of them.
	quietAfter uint64
	pause      time.Duration
	retryAt    time.Time
}

// receiver is the inbound side of one connection.
type receiver struct {
	*link
	*port
	peer wire.Peer
	inbound

	// submitted await their replies, which come in order.
	submitted      []*visitor
	asked, replied uint64
	holds          map[string]*hold
	bytes          int
	hasReplyFilter bool
}

func newReceiver(l *link, peer wire.Peer, hello door.Hello) (*receiver, error) {
	p, err := attach(l.engine, hello)
	if err != nil {
		return nil, err
	}
	r := &receiver{link: l, port: p, peer: peer, holds: map[string]*hold{}}
	r.inbound = inbound{&l.rules, l.replies(p.LinkSecret), message.Mark(p.Incarnation, "")[:8]}
	if peer.Terms().IsNewSession {
		r.add(door.Request{Op: door.OpReleaseAll})
	}
	for _, in := range l.rules.in {
		peer.Subscribe(wire.Subscription{ID: in.id, Filter: in.Filter(), Selector: in.selector, IsQueue: in.FromQueue()})
	}
	if l.wantsReplies.isOpen() {
		r.subscribeToAnswers()
	}
	peer.Flush()
	return r, nil
}

func (r *receiver) subscribeToAnswers() {
	r.hasReplyFilter = true
	r.peer.Subscribe(wire.Subscription{ID: mapping.ReplyID, Filter: r.inbound.replies.RemoteFilter()})
}

// run publishes arrivals until ctx or the connection ends. The peer sends again what has not been
// acknowledged by then.
func (r *receiver) run(ctx context.Context) error {
	defer r.status.held.Store(0)
	defer r.close(r.handle)
	var retry <-chan time.Time
	for r.submit(); r.end == nil; r.submit() {
		var arrivals <-chan []wire.Arrival
		if len(r.queue) == 0 && r.bytes < maxReceivingBytes {
			arrivals = r.peer.Arrivals()
		}
		var wantsReplies <-chan struct{}
		if !r.hasReplyFilter {
			wantsReplies = r.wantsReplies.done
		}
		if retry == nil && len(r.holds) > 0 {
			retry = time.After(holdTick)
		}
		select {
		case batch := <-arrivals:
			for i := range batch {
				r.arrive(&batch[i])
			}
		case <-r.ready():
			r.take(r.handle)
		case <-r.pause:
			r.pause = nil
		case now := <-retry:
			retry = nil
			r.retryDue(now)
		case <-wantsReplies:
			r.subscribeToAnswers()
		case <-r.peer.Done():
			return r.peer.Err()
		case <-ctx.Done():
			return nil
		}
		r.peer.Flush()
	}
	return r.end
}

func (r *receiver) arrive(a *wire.Arrival) {
	v := &visitor{Arrival: a, bytes: visitorBytes, request: door.Request{Op: door.OpRelease, Reply: true, PacketID: door.PacketID(a.PacketID)}}
	if a.Kind == wire.Subscribed {
		r.subscribed(a)
		return
	} else if a.Kind == wire.Delivered {
		if v.request.Link = r.prepare(a); v.request.Link == nil {
			r.status.ignored.Add(1)
			r.peer.Acknowledge(a)
			return
		}
		if v.request.Op, v.request.Message = door.OpPublish, a.Message; a.IsQoS2 {
			v.request.Op = door.OpPublishOnce
		}
		v.bytes += a.Message.Size()
	}
	if r.bytes += v.bytes; v.mayBeHeld() && r.holds[a.Message.Topic] != nil {
		h := r.holds[a.Message.Topic]
		h.later = append(h.later, v)
		r.status.held.Add(1)
	} else {
		r.ask(v)
	}
}

func (v *visitor) mayBeHeld() bool { return v.Message != nil && v.Message.Level.Guaranteed() }

func (r *receiver) subscribed(a *wire.Arrival) {
	if a.Problem != nil {
		filter := r.inbound.replies.RemoteFilter()
		if in := find(r.link.rules.in, a.Subscription, ""); in != nil {
			filter = in.Filter()
		}
		r.report(fmt.Errorf("cannot subscribe to %.200q: %w", filter, a.Problem))
	}
	if a.Subscription == mapping.ReplyID {
		r.hasReplies.open()
	}
}

func (r *receiver) ask(v *visitor) {
	r.submitted, r.asked = append(r.submitted, v), r.asked+1
	r.add(v.request)
}

func (r *receiver) handle(event *door.Event) {
	if event.Op == door.OpAttach {
		return
	}
	v := r.submitted[0]
	r.submitted[0], r.submitted, r.replied = nil, r.submitted[1:], r.replied+1
	isRetry := v.request.Link != nil && v.request.Link.Retries
	if isRetry {
		v.request.Link.Retries = false
	}
	if event.Outcome.Err != nil && v.mayBeHeld() {
		r.hold(v, isRetry, event.Outcome.Err)
		return
	}
	r.bytes -= v.bytes
	if r.peer.Acknowledge(v.Arrival); event.Outcome.Looped {
		r.status.looped.Add(1)
	} else if v.Kind == wire.Delivered {
		r.status.received.Add(1)
	}
	if isRetry {
		r.release(v.Message.Topic)
	}
}

func (r *receiver) hold(v *visitor, isRetry bool, refusal error) {
	h := r.holds[v.Message.Topic]
	if h == nil {
		h = &hold{quietAfter: r.asked}
		r.holds[v.Message.Topic] = h
		r.report(fmt.Errorf("messages for %.200q are held: %w", v.Message.Topic, refusal))
	}
	if !isRetry {
		h.refused = append(h.refused, v)
		r.status.held.Add(1)
	}
	if isRetry || h.pause == 0 {
		h.pause = min(max(2*h.pause, holdTick), maxHoldPause)
		h.retryAt = time.Now().Add(h.pause)
	}
}

// retryDue tries only the first of each hold, so that a destination which stays full costs little.
func (r *receiver) retryDue(now time.Time) {
	for _, h := range r.holds {
		if r.replied >= h.quietAfter && !now.Before(h.retryAt) {
			h.refused[0].request.Link.Retries = true
			r.ask(h.refused[0])
			h.quietAfter = r.asked
		}
	}
}

// release publishes the rest of a hold whose first has got in.
func (r *receiver) release(name string) {
	h := r.holds[name]
	delete(r.holds, name)
	r.status.held.Add(-int64(len(h.refused) + len(h.later)))
	for _, v := range append(h.refused[1:], h.later...) {
		r.ask(v)
	}
}
