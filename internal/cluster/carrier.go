package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"pontoon/internal/door"
)

const (
	// carrierPatience is how long a member waits for its carriers, before it admits clients and before it is handed over.
	carrierPatience = 500 * time.Millisecond
	// maxCarrierPause is the longest wait between tries to reach a member that refuses what it is brought.
	maxCarrierPause = time.Second
)

var errCarrierStopped = errors.New("the way to the other member has been closed")

// carriers are those of one member. Each channel has a place for each of them.
type carriers struct {
	stop         context.CancelFunc
	tried, ended chan struct{}
}

func (m *member) startCarriers() *carriers {
	ctx, stop := context.WithCancel(context.Background())
	members := m.node.Map().Members()
	c := &carriers{stop, make(chan struct{}, members-1), make(chan struct{}, members-1)}
	for to := range members {
		if to != m.number {
			m.node.carrying.Go(func() {
				m.carry(ctx, to, sync.OnceFunc(func() { c.tried <- struct{}{} }))
				c.ended <- struct{}{}
			})
		}
	}
	return c
}

// awaitTries keeps the first Direct messages from being missed for want of a way to the other members.
func (c *carriers) awaitTries() { awaitEach(c.tried) }

// awaitEnd lets the last acknowledgements reach the outboxes. A carrier to a silent node is left to end with its
// trunk: the next holder sends again what that has not confirmed, and it counts once.
func (c *carriers) awaitEnd() { awaitEach(c.ended) }

func awaitEach(signals <-chan struct{}) {
	timeout := time.After(carrierPatience)
	for range cap(signals) {
		select {
		case <-signals:
		case <-timeout:
			return
		}
	}
}

// engineFunc is a door.Engine.
type engineFunc func(door.Hello, door.Watcher) (door.Attachment, door.Welcome, error)

func (f engineFunc) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	return f(hello, watcher)
}

// carry keeps the outbox for another member flowing until ctx ends. It calls tried after each try to connect.
func (m *member) carry(ctx context.Context, to int, tried func()) {
	other := engineFunc(func(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
		return m.node.attachOnce(ctx, to, hello, watcher)
	})
	for pause := retryInterval; ; {
		began := time.Now()
		err := m.carryOnce(ctx, other, to, tried)
		if tried(); door.CauseOf(err) == door.Full || door.CauseOf(err) == 0 && time.Since(began) < maxCarrierPause {
			pause = min(2*pause, maxCarrierPause)
		} else {
			pause = retryInterval
		}
		if cause := door.CauseOf(err); ctx.Err() == nil && cause != door.Unavailable && cause != door.ShuttingDown {
			m.sampled.Warn().Int("to", to).Err(err).Msg("an outbox waits, since the other member takes nothing")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// carryOnce reaches the other member first, so that Direct messages are taken only while they can cross.
func (m *member) carryOnce(ctx context.Context, other door.Engine, to int, connected func()) error {
	receiver, err := door.Open(other, door.Hello{Peer: &door.Peer{Member: m.number}})
	if err != nil {
		return err
	}
	outbox, err := door.Open(m.engine, door.Hello{Peer: &door.Peer{Member: to, Takes: true}})
	if err != nil {
		receiver.Close(errCarrierStopped, func(*door.Event) {})
		return err
	}
	connected()
	c := &carrier{outbox: outbox, receiver: receiver}
	err = c.run(ctx)
	receiver.Close(errCarrierStopped, c.acknowledge)
	outbox.Close(errCarrierStopped, func(*door.Event) {})
	return err
}

// carrier publishes on one member what it takes from another's outbox.
type carrier struct {
	outbox, receiver *door.Port
	// unanswered has the last tag of each batch that the receiver has yet to commit.
	unanswered []door.Tag
}

func (c *carrier) run(ctx context.Context) error {
	for c.outbox.End == nil && c.receiver.End == nil {
		var hasMore <-chan struct{}
		if c.receiver.Pause == nil {
			hasMore = c.outbox.Ready()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-hasMore:
			c.outbox.Take(c.forward)
			c.askForAnswer()
		case <-c.receiver.Pause:
			c.receiver.Pause = nil
		case <-c.receiver.Ready():
			c.receiver.Take(c.acknowledge)
		}
		c.receiver.Submit()
		for len(c.outbox.Queue) > 0 { // they are few, and are what makes room
			c.outbox.Pause = nil
			c.outbox.Submit()
		}
	}
	if c.receiver.End != nil {
		return c.receiver.End
	}
	return c.outbox.End
}

func (c *carrier) forward(event *door.Event) {
	if event.Kind == door.KindDelivery {
		c.receiver.Add(door.Request{Op: door.OpPublish, Tag: event.Tag, Message: event.Message})
	}
}

func (c *carrier) askForAnswer() {
	for i := len(c.receiver.Queue) - 1; i >= 0; i-- {
		if r := &c.receiver.Queue[i]; r.Tag != 0 {
			r.Reply, c.unanswered = true, append(c.unanswered, r.Tag)
			return
		}
	}
}

func (c *carrier) acknowledge(event *door.Event) {
	if event.Kind == door.KindReply && event.Op == door.OpPublish {
		c.outbox.Add(door.Request{Op: door.OpAck, Tag: c.unanswered[0]})
		c.unanswered = c.unanswered[1:]
	}
}
