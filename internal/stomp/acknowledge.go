package stomp

import (
	"fmt"
	"strconv"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/stomp/frame"
)

// acknowledge handles ACK and NACK.
func (c *client) acknowledge(f *frame.Frame, request *door.Request) error {
	if err := c.enlist(f, request); err != nil {
		return err
	}
	s, err := c.nameDelivery(f, request)
	if err != nil {
		return err
	}
	requeue, err := c.flag(f, true, "requeue")
	switch {
	case f.Command == "ACK":
		request.Op = door.OpAck
	case requeue:
		request.Op = door.OpNack
	default:
		request.Op = door.OpReject
	}
	if s != nil && s.rollsBack && request.Consumer == s.consumer {
		if request.Op == door.OpAck && request.Transaction != 0 {
			c.holdAck(request)
		} else {
			c.releaseAcks(s.consumer)
		}
	}
	return err
}

// nameDelivery sets the consumer and the tag that a frame answers, and returns the subscription if the frame
// names one that is there. It takes the id of any version in either header, as clients mix them up.
func (c *client) nameDelivery(f *frame.Frame, request *door.Request) (s *subscription, err error) {
	own, other := "message-id", "id"
	if c.version == frame.V12 {
		own, other = other, own
	}
	text := c.header(f, own, other)
	if text == "" {
		return nil, fmt.Errorf("%s needs the header id, or before STOMP 1.2 message-id", f.Command)
	}
	// An answer for a subscription that has ended keeps consumer 0, which none has, so that it
	// cannot settle another subscription's copy.
	if key := c.header(f, "subscription"); key == "" {
		request.Consumer = door.AnyConsumer
	} else if s = c.subscriptions[key]; s != nil {
		request.Consumer = s.consumer
	}
	messageID, suffix, hasSuffix := strings.Cut(text, ackSeparator)
	id, valid := message.ParseID(messageID)
	if hasSuffix {
		consumer, err := strconv.ParseUint(suffix, 10, 31)
		request.Consumer, valid = door.ConsumerID(consumer), valid && err == nil
	}
	if !valid {
		return nil, fmt.Errorf("%s names %.100q, which is not the id of a message from this gateway", f.Command, text)
	}
	if id.Incarnation == c.incarnation { // an earlier store gave the same serials to other messages
		request.Tag = door.Tag(id.Serial)
	}
	return s, nil
}
