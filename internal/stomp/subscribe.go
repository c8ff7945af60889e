package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/stomp/frame"
)

// ackSeparator stands between the message id and the consumer in the header ack.
const ackSeparator = "_"

// subscription is what a SUBSCRIBE or a reply-to made. It does not change once the writer can see it.
type subscription struct {
	id        string // empty if a STOMP 1.0 client gave none
	filter    string
	consumer  door.ConsumerID
	keepsID   bool // its id counts among the connection's names, until the writer forgets it
	needsAck  bool
	wantsMaps bool
	rollsBack bool // its ACKs in a transaction are held until COMMIT
	// takesReplies marks a SUBSCRIBE that consumes from one of the connection's temporary destinations.
	takesReplies bool
}

// key returns what names a subscription within its connection.
func (c *client) key(f *frame.Frame) (string, error) {
	if id := c.header(f, "id"); id != "" {
		return id, nil
	}
	if destination := c.header(f, "destination"); c.version == frame.V10 && destination != "" {
		return "\x00" + destination, nil // no id holds a NUL
	}
	return "", fmt.Errorf("%s needs the header id", f.Command)
}

func (c *client) subscribe(f *frame.Frame, request *door.Request) error {
	if c.header(f, "destination") == "" {
		return errors.New("SUBSCRIBE needs the header destination")
	}
	key, err := c.key(f)
	if err != nil {
		return err
	}
	if c.subscriptions[key] != nil {
		return fmt.Errorf("the subscription id %.100q is in use on this connection", strings.TrimPrefix(key, "\x00"))
	}
	wanted, err := c.parseConsume(f)
	if err != nil {
		return err
	}
	s := &subscription{
		id:           strings.Clone(c.header(f, "id")),
		filter:       wanted.Filter,
		needsAck:     wanted.Ack != door.AckAuto,
		wantsMaps:    c.header(f, "transformation") == convert.MapJSON,
		rollsBack:    c.traits.LocalRollback && wanted.Ack == door.AckCumulative,
		takesReplies: !wanted.Browse && c.peer.Owns(wanted.Filter),
	}
	if s.takesReplies {
		c.replaceImplicit(s.filter)
		c.share(s.filter)
	}
	if err := c.checkRoomToSubscribe(); err != nil {
		return err
	}
	if err := c.conn.KeepName(s.id); err != nil {
		return err
	}
	s.keepsID = true
	c.register(s)
	if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[cmp.Or(s.id, key)] = s // the id is the key, and keeps no frame alive
	request.Op, request.Consumer, request.Consume = door.OpConsume, s.consumer, wanted
	return nil
}

func (c *client) checkRoomToSubscribe() error {
	if limit := c.conn.Limits().MaxSubscriptions; len(c.subscriptions)+len(c.temporaries.implicit) >= limit {
		return fmt.Errorf("a connection has at most %d subscriptions (limits.max_subscriptions)", limit)
	}
	return nil
}

// register gives a subscription its consumer, and shows it to the writer.
func (c *client) register(s *subscription) {
	c.lastConsumer++
	s.consumer = c.lastConsumer
	c.byConsumer.Store(s.consumer, s)
}

// unsubscribe detaches, and with a durable subscription's headers also deletes it, attached or not.
func (c *client) unsubscribe(f *frame.Frame, request *door.Request) error {
	key, keyErr := c.key(f)
	s := c.subscriptions[key]
	if s == nil {
		s = c.findImplicit(strings.TrimPrefix(key, "\x00"))
	}
	var filter string
	var err error
	if s != nil {
		filter = s.filter
	} else if destination := c.header(f, "destination"); destination != "" {
		if filter, err = c.peer.Filter(destination); err != nil {
			return fmt.Errorf("header destination: %w", err)
		}
		if c.version == frame.V10 && c.header(f, "id") == "" {
			key, s = c.findByFilter(filter)
		}
	}
	durable, err := c.durableName(f, filter)
	switch {
	case err != nil:
		return err
	case durable != nil:
		request.Consume = &door.Consume{Subscription: door.Subscription{Filter: filter}, Durable: durable}
	case s == nil:
		return cmp.Or(keyErr, fmt.Errorf("UNSUBSCRIBE names %.100q, and this connection has no such subscription", c.header(f, "id", "destination")))
	}
	if s != nil {
		delete(c.subscriptions, key)
		if c.temporaries.forget(s); s.takesReplies && c.temporaries.explicit[s.filter] == 0 {
			c.unshare(s.filter)
		}
		c.releaseAcks(s.consumer)
		request.Consumer = s.consumer
	}
	// The reply tells the writer that it can forget the subscription.
	request.Op, request.Reply = door.OpCancel, true
	return nil
}

// findByFilter returns the oldest subscription to a filter, which STOMP 1.0 may end by that alone.
func (c *client) findByFilter(filter string) (key string, oldest *subscription) {
	for k, s := range c.subscriptions {
		if s.filter == filter && (oldest == nil || s.consumer < oldest.consumer) {
			key, oldest = k, s
		}
	}
	return key, oldest
}
