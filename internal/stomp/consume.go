package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/selector"
	"pontoon/internal/stomp/frame"
	"pontoon/internal/topic"
)

const (
	defaultWindow = 1000
	maxWindow     = 65535
)

var ackModes = map[string]door.AckMode{
	"": door.AckAuto, "auto": door.AckAuto, "client": door.AckCumulative, "client-individual": door.AckIndividual,
}

// parseConsume returns what the headers of a SUBSCRIBE ask for.
func (c *client) parseConsume(f *frame.Frame) (*door.Consume, error) {
	filter, err := c.peer.Filter(c.header(f, "destination"))
	if err != nil {
		return nil, fmt.Errorf("header destination: %w", err)
	}
	ack, known := ackModes[c.header(f, "ack")]
	if !known {
		return nil, fmt.Errorf("ack %.100q is not auto, client or client-individual", c.header(f, "ack"))
	}
	wanted := &door.Consume{Subscription: door.Subscription{Filter: strings.Clone(filter)}, Ack: ack}
	if text := c.header(f, "selector"); text != "" {
		if wanted.Selector, err = selector.Parse(strings.Clone(text), c.conn.SelectorLimits()); err != nil {
			return nil, err
		}
	}
	if wanted.NoLocal, err = c.flag(f, false, "no-local", "activemq.noLocal"); err != nil {
		return nil, err
	}
	if wanted.Durable, err = c.durableName(f, wanted.Filter); err != nil {
		return nil, err
	}
	wanted.QoS = c.transport.Subscribe(wanted.Durable != nil || c.alwaysGuaranteed(filter), ack != door.AckAuto)
	return wanted, cmp.Or(c.parseQueueOptions(f, wanted), c.parseWindow(f, wanted))
}

func (c *client) parseQueueOptions(f *frame.Frame, wanted *door.Consume) (err error) {
	isQueue := convert.HoldsMessages(wanted.Filter)
	switch wanted.Browse, err = c.flag(f, false, "browser"); {
	case err != nil:
	case wanted.Browse && !isQueue:
		err = fmt.Errorf("browser:true needs a queue, and %.100q is none", c.header(f, "destination"))
	case !wanted.Browse && (isQueue || topic.IsShared(wanted.Filter)):
		// On a plain topic RabbitMQ's clients mean a subscription of their own, which each one is.
		wanted.Exclusive, err = c.flag(f, false, "exclusive", "activemq.exclusive")
	}
	return err
}

// durableName returns the durable subscription that a frame names, or nil if it names none.
func (c *client) durableName(f *frame.Frame, filter string) (*door.DurableName, error) {
	if topic.IsQueue(filter) {
		return nil, nil // RabbitMQ's clients describe the queue itself with these headers
	}
	name := c.header(f, "durable-subscription-name", "durable-subscriber-name", "activemq.subscriptionName")
	if c.traits.DurableByID {
		var err error
		if name, err = c.nameFromID(f, name); err != nil {
			return nil, err
		}
	}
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
	case name != "" && topic.IsShared(filter): // as in JMS, a shared one needs no client id
		return &door.DurableName{User: c.login, Name: strings.Clone(name), Filter: filter}, nil
	case name != "":
		return nil, errors.New("a named durable subscription needs the header client-id on CONNECT")
	}
	return nil, nil
}

// nameFromID gives a durable subscription the name that the application chose. The client puts its id
// in front in one of its ways to subscribe, but not in the other, nor to unsubscribe.
func (c *client) nameFromID(f *frame.Frame, name string) (string, error) {
	persistent, err := c.flag(f, false, "persistent")
	if persistent && name == "" {
		name = c.header(f, "id")
	}
	if rest, found := strings.CutPrefix(name, c.id+":"); found && rest != "" && c.id != "" {
		name = rest
	}
	return name, err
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
