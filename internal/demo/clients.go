package demo

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"pontoon/internal/client"
	"pontoon/internal/dial"
	"pontoon/internal/message"
)

const (
	// reconnectDelay is long enough for an operator to see that a client has gone.
	reconnectDelay = 2 * time.Second
	// shiftLength is the period with which the plant's pace rises and falls.
	shiftLength = 90 * time.Second
)

// plant owns the simulated clients.
type plant struct {
	ctx     context.Context
	stop    context.CancelFunc
	at      addresses
	opened  time.Time
	clients sync.WaitGroup
}

func openPlant(ctx context.Context, at addresses, out io.Writer) *plant {
	p := &plant{at: at, opened: time.Now()}
	p.ctx, p.stop = context.WithCancel(ctx)
	var subscribed sync.WaitGroup
	for _, s := range subscribers(p, out) {
		subscribed.Add(1)
		ready := sync.OnceFunc(subscribed.Done)
		p.clients.Go(func() {
			defer ready()
			options := client.Options{ClientID: s.id, Name: s.name, QoS: s.qos, Window: s.window}
			p.stayConnected(s.protocol, options, s.durable, func(c client.Client) { s.consume(p.ctx, c, ready) })
		})
	}
	subscribed.Wait()
	for _, each := range publishers() {
		p.clients.Go(func() {
			options := client.Options{ClientID: each.id, QoS: each.qos, Stays: true}
			p.stayConnected(each.protocol, options, false, func(c client.Client) { each.produce(p, c) })
		})
	}
	return p
}

func (p *plant) close() {
	p.stop()
	p.clients.Wait()
}

// stayConnected does not ask why a connection has ended. It was an operator's doing, and the console shows it.
func (p *plant) stayConnected(protocol dial.Protocol, options client.Options, durable bool, work func(client.Client)) {
	if options.Target = (dial.Target{Protocol: protocol, Address: p.at.mqtt}); protocol == dial.STOMP {
		options.Target.Address = p.at.stomp
	}
	for again := true; again; again = p.pause(reconnectDelay) {
		if c, err := client.Dial(p.ctx, options, durable); err == nil {
			work(c)
			c.Close()
		}
	}
}

// pause reports whether the plant is still open after it.
func (p *plant) pause(d time.Duration) bool {
	select {
	case <-p.ctx.Done():
	case <-time.After(d):
	}
	return p.ctx.Err() == nil
}

// paced varies an interval, so that charts have a shape and devices are out of step.
func (p *plant) paced(interval time.Duration) time.Duration {
	pace := 1 + 0.4*math.Sin(2*math.Pi*float64(time.Since(p.opened))/float64(shiftLength))
	return time.Duration(float64(interval) / pace * (0.7 + 0.6*rand.Float64()))
}

// publisher is a client that sends JSON to one topic.
type publisher struct {
	id       string
	protocol dial.Protocol
	topic    string
	qos      uint8
	retain   bool
	headers  []message.Property
	every    time.Duration
	// body returns that of the nth message, from 0.
	body func(n int) any
	sent int
}

func (d *publisher) produce(p *plant, c client.Client) {
	for more := true; more; more = p.pause(p.paced(d.every)) {
		body, _ := json.Marshal(d.body(d.sent)) // it holds only strings and finite numbers
		d.sent++
		err := c.Publish(p.ctx, client.Message{Destination: d.topic, Body: body, ContentType: "application/json", Retain: d.retain, Headers: d.headers})
		if err != nil && !errors.Is(err, client.ErrRefused) {
			return
		}
	}
}

// subscriber is a client that takes from one destination.
type subscriber struct {
	id          string
	protocol    dial.Protocol
	destination string
	qos         uint8
	durable     bool
	name        string // of a durable STOMP subscription
	window      uint16
	// process is nil for one that takes all at once.
	process func(client.Message) error
}

func (s subscriber) consume(ctx context.Context, c client.Client, ready func()) {
	_ = c.Subscribe(ctx, s.destination, ready, func(m client.Message) (bool, error) { // see stayConnected
		if s.process == nil {
			return true, nil
		}
		return true, s.process(m)
	})
}
