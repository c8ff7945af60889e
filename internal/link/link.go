// Package link joins the gateway to other brokers, as their client. It sends what waits in a link's
// backlog, publishes what its subscriptions bring, and acknowledges neither before the other side has.
package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/dial"
	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/logging"
)

const (
	minBackoff = 50 * time.Millisecond
	maxBackoff = 5 * time.Second
)

var errDetached = errors.New("the link has let go of the engine")

// link is one link of one configuration.
type link struct {
	config  configs.Link
	targets []dial.Target
	rules   rules
	tls     atomic.Pointer[tls.Config]     // a reload replaces it, for the next connection
	limits  atomic.Pointer[configs.Limits] // the same
	engine  door.Engine
	log     zerolog.Logger
	sampled zerolog.Logger
	status  *status

	target atomic.Uint32 // counts through targets
	// wantsReplies is closed before the first request goes out, and hasReplies once the peer keeps their answers.
	wantsReplies, hasReplies latch
	stages                   stages
	// isSubscribing says that a refusal which names nothing may be about a subscription.
	isSubscribing atomic.Bool
	// These outlast a connection. Only the sender touches the first, and only the receiver the second.
	pace    pace
	sources sources

	stop    context.CancelFunc
	running sync.WaitGroup
}

// latch is a channel that any goroutine may close.
type latch struct {
	done <-chan struct{}
	open func()
}

func newLatch() latch {
	c := make(chan struct{})
	return latch{c, sync.OnceFunc(func() { close(c) })}
}

func (l latch) isOpen() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func newLink(config *configs.Link, engine door.Engine, log zerolog.Logger) *link {
	l := &link{
		config: *config, rules: compile(config), engine: engine, log: log.With().Str("link", config.Name).Logger(),
		wantsReplies: newLatch(), hasReplies: newLatch(), pace: pace{window: config.Window, allowance: config.Window},
	}
	l.sampled, l.sources = logging.Sampled(l.log), sourcesOf(l.rules.in)
	for _, url := range config.URL {
		target, _ := dial.Parse(url) // configs.Load has checked it
		l.targets = append(l.targets, target)
	}
	return l
}

// backoff is the limit of the last pause between tries to connect, and zero before the first.
type backoff time.Duration

// next doubles it, and picks a pause from its upper half, so that many gateways do not come back at once.
func (b *backoff) next() time.Duration {
	limit := min(max(2*time.Duration(*b), minBackoff), maxBackoff)
	*b = backoff(limit)
	return limit/2 + rand.N(limit/2)
}

// keepConnected runs until ctx ends, or until the peer for which both directions share a connection is gone.
func (l *link) keepConnected(ctx context.Context, index int, h half) {
	for pauses, untried := backoff(0), len(l.targets); ; {
		turn, began, before := l.target.Load(), time.Now(), l.status.progress(h)
		target := l.targets[int(turn)%len(l.targets)]
		wasUp, err := l.connect(ctx, index, h, target)
		if ctx.Err() != nil {
			return
		}
		if l.status.fail(index, err, began) && door.CauseOf(err) != door.ShuttingDown {
			l.sampled.Warn().Stringer("url", target).Bool("sends", h.sends).Bool("receives", h.receives).Err(err).Msg("a link is down, and will try again")
		}
		if !wasUp && door.CauseOf(err) == 0 {
			l.target.CompareAndSwap(turn, turn+1)
			if untried--; l.sharesConnection(h) {
				return
			} else if untried > 0 {
				continue
			}
		} else if wasUp && (time.Since(began) > 2*maxBackoff || l.status.progress(h) != before) {
			pauses = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauses.next()):
		}
		untried = len(l.targets)
	}
}

func (l *link) hello(target dial.Target) door.Hello {
	return door.Hello{
		Link: l.config.Name, ClientID: "link:" + l.config.Name, Protocol: "link", Address: target.Address,
		DeadLettersRefusals: true, MaxDirectBytes: maxSendingBytes,
	}
}

func (l *link) replies(secret string) mapping.Replies {
	return mapping.Replies{Link: l.config.Name, Secret: secret, Peer: l.rules.naming}
}

// connect serves one connection until it ends, and returns why it has.
func (l *link) connect(ctx context.Context, index int, h half, target dial.Target) (wasUp bool, err error) {
	welcome, err := l.introduce(target)
	if err != nil {
		return false, err
	} else if !h.sends && len(l.rules.in) == 0 {
		l.status.rest(index)
		select {
		case <-l.wantsReplies.done:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	l.stages.set(index, loggingIn)
	defer l.stages.set(index, unconnected)
	peer, err := wire.Connect(ctx, l.options(h, target, welcome.Incarnation))
	if err != nil {
		return false, err
	}
	defer peer.Close()
	l.stages.set(index, loggedIn)
	return true, l.serve(ctx, h, peer, l.hello(target), sync.OnceFunc(func() {
		l.status.connect(index, target.String())
		l.log.Info().Stringer("url", target).Bool("sends", h.sends).Bool("receives", h.receives).Msg("a link is up")
	}))
}

// introduce finds out what the store knows of the link.
func (l *link) introduce(target dial.Target) (door.Welcome, error) {
	p, err := door.Open(l.engine, l.hello(target))
	if err != nil {
		return door.Welcome{}, err
	}
	if p.Close(errDetached, func(*door.Event) {}); p.ExpectsReplies {
		l.wantsReplies.open()
	}
	return p.Welcome, nil
}

func (l *link) options(h half, target dial.Target, incarnation uint32) wire.Options {
	c, limits := &l.config, l.limits.Load()
	password, _ := target.User.Password()
	return wire.Options{
		Target: target, TLS: l.tls.Load(), Naming: l.rules.naming, IsMQTT5: c.Version == "5", Sends: h.sends, Receives: h.receives,
		Login: cmp.Or(c.Login, target.User.Username()), Password: cmp.Or(c.Password, password), Host: c.Host,
		// Two gateways whose links have one name must not take each other's session.
		ClientID:  cmp.Or(c.ClientID, fmt.Sprintf("pontoon-%s-%08x", c.Name, incarnation)),
		Heartbeat: c.Heartbeat, Window: c.Window, MaxMessageBytes: int(c.MaxInboundSize),
		MaxHeaders: limits.MaxHeaders, MaxHeaderBytes: int(limits.MaxHeaderBytes),
	}
}

// serve runs both directions of a connection, and winds the other down when one ends. It calls
// announce once the peer keeps messages for the link.
func (l *link) serve(ctx context.Context, h half, peer wire.Peer, hello door.Hello, announce func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var r *receiver
	if h.receives { // first, so that its subscriptions precede any request
		var err error
		if r, err = newReceiver(l, peer, hello, announce); err != nil {
			return err
		}
	} else {
		announce()
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if h.sends {
			cancel(l.send(ctx, h, peer, hello))
		}
	}()
	if r != nil {
		cancel(r.run(ctx))
	}
	for {
		select {
		case <-peer.Arrivals(): // they come again, and the sender's last answers are behind them
		case <-sent:
			return context.Cause(ctx)
		}
	}
}
