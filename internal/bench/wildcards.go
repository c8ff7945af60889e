package bench

import (
	"context"
	"errors"
	"fmt"
)

const (
	// decoysPerConnection is Pontoon's default for limits.max_subscriptions.
	decoysPerConnection = 10_000
	// decoysPerRequest is small enough for a slow server to answer within the patience.
	decoysPerRequest = 50
)

var errUnasked = errors.New("the server delivered a message to a subscription that matches none")

// subscribeDecoys makes the further wildcard subscriptions. They are not durable, so they end with
// their connections.
func (r *run) subscribeDecoys(ctx context.Context) error {
	at := r.SubscribeAt
	for first := 0; first < r.Wildcards; first += decoysPerConnection {
		conn, err := open(ctx, at, r.protocol(client{server: at, id: fmt.Sprintf("bench%sw%d", r.id, len(r.idle))}, false), r.Options)
		if err != nil {
			return err
		}
		r.idle = append(r.idle, conn)
		var filters []levels
		for number, end := first, min(first+decoysPerConnection, r.Wildcards); number < end; number++ {
			if filters = append(filters, r.decoy(number)); len(filters) < decoysPerRequest && number+1 < end {
				continue
			}
			if err := conn.call(ctx, conn.watch(filters)); err != nil {
				return fmt.Errorf("at wildcard subscription %d: %w", number+1, err)
			}
			filters = filters[:0]
		}
	}
	return nil
}

// expectNothing reads a connection that no message is for, until it ends.
func (c *connection) expectNothing() (err error) {
	var left, unasked bool
	for err == nil && !left {
		err = c.read(func(e *event) { left, unasked = left || e.kind == confirmed, unasked || e.kind == delivered })
		if unasked {
			return errUnasked
		}
	}
	return err
}
