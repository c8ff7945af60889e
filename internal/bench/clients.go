package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"pontoon/internal/dial"
	"pontoon/internal/mqtt/packet"
)

// dialers is how many connections are made, or subscriptions removed, at once.
const dialers = 16

// client is a publisher or a subscriber.
type client struct {
	server dial.Target
	// id is short enough for any MQTT server (MQTT-3.1.3-5).
	id   string
	flow int
}

func (r *run) clientID(number int) string { return fmt.Sprintf("bench%sc%d", r.id, number) }

func (r *run) protocol(c client, durable bool) protocol {
	names, filter := r.spelling(c.server), r.flowLevels(c.flow, "+")
	if c.server.Protocol == dial.STOMP {
		return &stomp{server: c.server, clientID: c.id, names: names, destination: names.spell(filter), guaranteed: r.QoS > 0,
			durable: durable, prefetch: min(r.Lead, packetIDs)}
	}
	return &mqtt{encoder: packet.Encoder{Version: mqttVersions[r.MQTTVersion], MaxBytes: packet.MaxBytes},
		clientID: c.id, names: names, filter: names.spell(filter), user: c.server.User, qos: r.QoS, durable: durable}
}

// publisher returns the protocol of a client, ready to publish.
func (r *run) publisher(c client) protocol {
	topics := make([]levels, r.Topics)
	for i := range topics {
		topics[i] = r.flowLevels(c.flow, strconv.Itoa(i))
	}
	var headers [][2]string
	for i := range r.Properties {
		headers = append(headers, [2]string{fmt.Sprintf("property%d", i), fmt.Sprintf("value-%010d", i)})
	}
	p := r.protocol(c, false)
	p.prepare(outline{topics, headers, r.BodyBytes})
	return p
}

// connect makes every connection and subscription.
func (r *run) connect(ctx context.Context) error {
	perFlow := r.Subscribers + 1
	if err := r.subscribeDecoys(ctx); err != nil {
		return err
	}
	return inParallel(r.Publishers*perFlow, func(i int) (err error) {
		f, subscriber := r.flows[i/perFlow], i%perFlow
		c := client{r.SubscribeAt, r.clientID(i), f.index}
		if subscriber < r.Subscribers {
			f.subscribers[subscriber], err = r.subscribe(ctx, c)
		} else {
			c.server = r.PublishAt
			f.publisher, err = open(ctx, c.server, r.publisher(c), r.Options)
		}
		return err
	})
}

// subscribe returns the connection, if it has one, even with an error.
func (r *run) subscribe(ctx context.Context, c client) (*connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A request that was cut short could take effect after the removal, so each one is seen through.
	ctx = context.WithoutCancel(ctx)
	durable := r.QoS > 0 && !r.Queue // a queue outlives its consumers anyway
	conn, err := open(ctx, c.server, r.protocol(c, durable), r.Options)
	if err != nil {
		return nil, err
	}
	err = conn.call(ctx, conn.subscribe())
	if durable && (c.server.Protocol == dial.MQTT || !errors.Is(err, errRefused)) { // an MQTT session exists since its CONNECT
		r.mu.Lock()
		defer r.mu.Unlock()
		r.durable = append(r.durable, c)
	}
	return conn, err
}

// removeDurable removes what the server would keep for the subscribers. It connects anew, so it also
// works after their connections have failed.
func (r *run) removeDurable(ctx context.Context) error {
	err := inParallel(len(r.durable), func(i int) error {
		c := r.durable[i]
		if c.server.Protocol == dial.MQTT {
			return r.visit(ctx, c, r.protocol(c, false)) // a clean session replaces the old one
		}
		// ActiveMQ removes a subscription only while it is detached, and RabbitMQ only while it is not.
		p := r.protocol(c, true).(*stomp)
		err := r.visit(ctx, c, p, p.unsubscribe())
		if errors.Is(err, errRefused) {
			err = r.visit(ctx, c, p, p.subscribe(), p.unsubscribe())
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the durable subscriptions of the clients bench%s* may remain: %w", r.id, err)
	}
	return nil
}

// visit connects, makes some requests, and leaves.
func (r *run) visit(ctx context.Context, c client, p protocol, requests ...[]byte) error {
	conn, err := open(ctx, c.server, p, r.Options)
	if err != nil {
		return err
	}
	defer conn.close()
	for _, request := range requests {
		if err := conn.call(ctx, request); err != nil {
			return err
		}
	}
	_ = conn.call(ctx, p.disconnect()) // the work is done, and an MQTT server answers by closing
	return nil
}

// inParallel calls do for each number below count, and starts no call after one has failed.
func inParallel(count int, do func(int) error) error {
	var next atomic.Int64
	var first atomic.Pointer[error]
	var workers sync.WaitGroup
	for range dialers {
		workers.Go(func() {
			for i := int(next.Add(1) - 1); i < count && first.Load() == nil; i = int(next.Add(1) - 1) {
				if err := do(i); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	if workers.Wait(); first.Load() != nil {
		return *first.Load()
	}
	return nil
}
