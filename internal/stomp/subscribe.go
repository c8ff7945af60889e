package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/stomp/frame"
)

const (
	defaultWindow = 1000
	maxWindow     = 65535
	// ackSeparator stands between the message id and the consumer in the header ack.
	ackSeparator = "_"
)

// subscription is one SUBSCRIBE. It does not change once the writer can see it.
type subscription struct {
	id        string // empty if a STOMP 1.0 client gave none
	filter    string
	consumer  door.ConsumerID
	needsAck  bool
	wantsMaps bool
}

var ackModes = map[string]door.AckMode{
	"": door.AckAuto, "auto": door.AckAuto, "client": door.AckCumulative, "client-individual": door.AckIndividual,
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
	if limit := c.conn.Limits().MaxSubscriptions; len(c.subscriptions) >= limit {
		return fmt.Errorf("a connection has at most %d subscriptions (limits.max_subscriptions)", limit)
	}
	wanted, err := c.parseConsume(f)
	if err != nil {
		return err
	}
	c.lastConsumer++
	s := &subscription{
		id:        strings.Clone(c.header(f, "id")),
		filter:    wanted.Filter,
		consumer:  c.lastConsumer,
		needsAck:  wanted.Ack != door.AckAuto,
		wantsMaps: c.header(f, "transformation") == convert.MapJSON,
	}
	if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[strings.Clone(key)] = s
	c.byConsumer.Store(s.consumer, s)
	request.Op, request.Consumer, request.Consume = door.OpConsume, s.consumer, wanted
	return nil
}

func (c *client) parseConsume(f *frame.Frame) (*door.Consume, error) {
	if strings.TrimSpace(f.Get("selector")) != "" {
		// To ignore it would deliver what the client has asked not to get.
		return nil, errors.New("this version has no selectors")
	}
	filter, err := c.peer.Dialect.Filter(c.header(f, "destination"))
	if err != nil {
		return nil, fmt.Errorf("header destination: %w", err)
	}
	ack, known := ackModes[c.header(f, "ack")]
	if !known {
		return nil, fmt.Errorf("ack %.100q is not auto, client or client-individual", c.header(f, "ack"))
	}
	wanted := &door.Consume{Subscription: door.Subscription{Filter: strings.Clone(filter)}, Ack: ack}
	if wanted.NoLocal, err = c.flag(f, false, "no-local", "activemq.noLocal"); err != nil {
		return nil, err
	}
	if wanted.Durable, err = c.durableName(f, wanted.Filter); err != nil {
		return nil, err
	}
	wanted.QoS = c.transport.Subscribe(wanted.Durable != nil, ack != door.AckAuto)
	return wanted, c.parseWindow(f, wanted)
}

// durableName returns the durable subscription that a frame names, or nil if it names none.
func (c *client) durableName(f *frame.Frame, filter string) (*door.DurableName, error) {
	name := c.header(f, "durable-subscription-name", "durable-subscriber-name", "activemq.subscriptionName")
	if name != "" && c.id != "" {
		return &door.DurableName{ClientID: c.id, Name: strings.Clone(name)}, nil
	}
	durable, durableErr := c.flag(f, false, "durable")
	autoDelete, autoDeleteErr := c.flag(f, true, "auto-delete")
	id := c.header(f, "id")
	switch err := cmp.Or(durableErr, autoDeleteErr); {
	case err != nil:
		return nil, err
	case durable && !autoDelete && (id == "" || filter == ""):
		return nil, errors.New("a subscription with durable:true is known by the headers id and destination, and needs both")
	case durable && !autoDelete:
		return &door.DurableName{User: c.login, Name: strings.Clone(id), Filter: filter}, nil
	case name != "":
		return nil, errors.New("a named durable subscription needs the header client-id on CONNECT")
	}
	return nil, nil
}

// parseWindow gives zero and -1 the meaning that they have for the broker whose header it is.
func (c *client) parseWindow(f *frame.Frame, wanted *door.Consume) error {
	wanted.Window = defaultWindow
	for _, name := range [...]string{"consumer-window-size", "activemq.prefetchSize", "prefetch-count"} {
		text := c.header(f, name)
		if text == "" {
			continue
		}
		n, err := strconv.ParseInt(text, 10, 64)
		switch inBytes := name == "consumer-window-size"; {
		case err != nil || n < -1 || n < 0 && !inBytes:
			return fmt.Errorf("%s %.100q is not a size", name, text)
		case inBytes && n >= 0:
			wanted.WindowBytes = max(n, 1)
		case inBytes:
		case n == 0 && name == "prefetch-count":
			wanted.Window = maxWindow
		default:
			wanted.Window = int(min(max(n, 1), maxWindow))
		}
	}
	return nil
}

// unsubscribe detaches, and with a durable subscription's headers also deletes it, attached or not.
func (c *client) unsubscribe(f *frame.Frame, request *door.Request) error {
	key, keyErr := c.key(f)
	s := c.subscriptions[key]
	var filter string
	var err error
	if s != nil {
		filter = s.filter
	} else if destination := c.header(f, "destination"); destination != "" {
		if filter, err = c.peer.Dialect.Filter(destination); err != nil {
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
		request.Consume = &door.Consume{Durable: durable}
	case s == nil:
		return cmp.Or(keyErr, fmt.Errorf("UNSUBSCRIBE names %.100q, and this connection has no such subscription", c.header(f, "id", "destination")))
	}
	if s != nil {
		delete(c.subscriptions, key)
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
