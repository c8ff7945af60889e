package wire

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"pontoon/internal/stomp/frame"
)

const (
	// rabbitPatience ends the wait for a receipt, since RabbitMQ has no frame for a message that it has dropped.
	rabbitPatience = 5 * time.Second
	// rabbitMaxLifeMs is ten years, over which it refuses an expiration.
	rabbitMaxLifeMs = 10 * 365 * 24 * 60 * 60 * 1000
	// rabbitShortBytes is the length of AMQP's short string.
	rabbitShortBytes = 255
)

// rabbitConn turns a hang-up into an answer. When a full reject-publish queue drops a message, RabbitMQ
// closes the connection without a word. It does so before it confirms anything later, so every receipt is
// true. But it may have taken messages whose receipts are lost, and would again if all went out at once.
type rabbitConn struct {
	net.Conn
	peer *stompPeer
}

// Read is called only by the line's reader, which owns the new answers.
func (c rabbitConn) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if isOurs := errors.Is(err, net.ErrClosed) || errors.Is(err, os.ErrDeadlineExceeded); err != nil && !isOurs && c.peer.unanswered.Load() > 0 {
		c.peer.newAnswers = append(c.peer.newAnswers, Answer{Verdict: Busy, Reason: "RabbitMQ hung up without a receipt, as it does when a queue is full"})
	}
	return n, err
}

// checkRabbitHeaders finds what RabbitMQ would end the connection over, with the other messages in flight.
func checkRabbitHeaders(headers []frame.Header) error {
	for _, h := range headers {
		size := len(h.Name)
		switch h.Name {
		case "correlation-id", "reply-to", "content-type", "content-encoding", "amqp-message-id", "type", "app-id":
			size = len(h.Value)
		}
		if size > rabbitShortBytes {
			return fmt.Errorf("the header %.100q is over RabbitMQ's limit of %d bytes", h.Name, rabbitShortBytes)
		}
	}
	return nil
}

// unescapeRabbit undoes the escapes in the destination of a MESSAGE, which has one for each byte that is
// not ASCII. That of a slash stays, as it does in a SEND.
func unescapeRabbit(destination string) string {
	if plain, err := url.PathUnescape(strings.ReplaceAll(destination, "%2F", "%252F")); err == nil {
		return plain
	}
	return destination
}
