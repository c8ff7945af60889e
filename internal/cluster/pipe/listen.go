package pipe

import (
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// maxUnaccepted bounds the pipes that have been answered and not yet accepted. Further offers are ignored, and
// their diallers repeat them.
const maxUnaccepted = 1024

// listener answers every offer, but a pipe is accepted only when the dialler has chosen that answer. All
// listeners on a subject get an offer, so one that is frozen hides no other.
type listener struct {
	nats         *nats.Conn
	subscription *nats.Subscription
	subject      string
	silence      time.Duration

	mu         sync.Mutex
	changed    sync.Cond
	unaccepted map[*conn]struct{} // nil once the listener is closed
	chosen     []*conn
}

// Listen takes the pipes that are dialled to a subject. Each fails after silence without a word from its other
// end. Closing the listener leaves open those that have been accepted.
func Listen(connection *nats.Conn, subject string, silence time.Duration) (net.Listener, error) {
	l := &listener{nats: connection, subject: subject, silence: silence, unaccepted: map[*conn]struct{}{}}
	l.changed.L = &l.mu
	if silence <= 0 {
		return nil, l.failure("listen", errNoSilence)
	}
	var err error
	if l.subscription, err = connection.Subscribe(subject, l.answer); err != nil {
		return nil, l.failure("listen", err)
	}
	// This lets the next dial find the listener. If NATS is away, the subscription is made when it is back.
	if connection.IsConnected() {
		_ = connection.FlushTimeout(min(silence, time.Second))
	}
	return l, nil
}

func (l *listener) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Addr: l.Addr(), Err: err}
}

func (l *listener) answer(m *nats.Msg) {
	offer, _ := parse(m.Data)
	if offer.kind != kindOffer || !strings.HasPrefix(m.Reply, l.subject+".") {
		return
	}
	id := rand.Uint64()
	c := newConn(l.nats, l.subject, inboxOf(l.subject, id), l.silence)
	c.listener = l
	c.meet(id, m.Reply, offer)
	if c.start() != nil {
		return
	}
	l.mu.Lock()
	hasRoom := l.unaccepted != nil && len(l.unaccepted)+len(l.chosen) < maxUnaccepted
	if hasRoom {
		l.unaccepted[c] = struct{}{}
	}
	l.mu.Unlock()
	if !hasRoom {
		c.fail(net.ErrClosed)
		return
	}
	c.publish(c.peer, header{kind: kindAnswer, id: id, offset: uint64(l.silence)}.append(nil))
}

// admit offers Accept a pipe that its dialler has chosen.
func (l *listener) admit(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unaccepted != nil {
		delete(l.unaccepted, c)
		l.chosen = append(l.chosen, c)
		l.changed.Signal()
	}
}

func (l *listener) forget(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.unaccepted, c)
}

func (l *listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.chosen) == 0 {
		if l.unaccepted == nil {
			return nil, l.failure("accept", net.ErrClosed)
		}
		l.changed.Wait()
	}
	c := l.chosen[0]
	l.chosen[0], l.chosen = nil, l.chosen[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.mu.Lock()
	unaccepted, chosen := l.unaccepted, l.chosen
	l.unaccepted, l.chosen = nil, nil
	l.changed.Broadcast()
	l.mu.Unlock()
	for c := range unaccepted {
		c.fail(net.ErrClosed)
	}
	for _, c := range chosen {
		c.fail(net.ErrClosed)
	}
	_ = l.subscription.Unsubscribe() // it fails only if the subscription has already ended
	return nil
}

func (l *listener) Addr() net.Addr { return address(l.subject) }
