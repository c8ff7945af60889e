package pipe

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

// offerInterval is how often a dialler repeats its offer, for one that was lost and for a listener that is new.
const offerInterval = 250 * time.Millisecond

var errNoSilence = errors.New("a pipe needs a silence above zero")

func inboxOf(subject string, id uint64) string {
	return subject + ".p" + strconv.FormatUint(id, 36)
}

// Dial opens a pipe to whichever listener on the subject answers first. It fails at once with ErrNoListener if
// there is none. The dial, and later the pipe, fails with ErrSilent after silence without a word from there.
func Dial(ctx context.Context, connection *nats.Conn, subject string, silence time.Duration) (net.Conn, error) {
	c := newConn(connection, subject, inboxOf(subject, rand.Uint64()), silence)
	if silence <= 0 {
		return nil, c.failure("dial", errNoSilence)
	}
	if err := c.start(); err != nil {
		return nil, c.failure("dial", err)
	}
	offer := header{kind: kindOffer, offset: uint64(silence)}.append(nil)
	again := time.NewTicker(offerInterval)
	defer again.Stop()
	for {
		if err := connection.PublishRequest(subject, c.inbox, offer); err != nil && !errors.Is(err, nats.ErrReconnectBufExceeded) {
			c.fail(err)
		}
		select {
		case <-again.C:
			continue
		case <-c.opened:
			return c, nil
		case <-ctx.Done():
			c.fail(context.Cause(ctx))
		case <-c.ended:
		}
		// The listener may have answered, written and closed before this goroutine ran.
		if errors.Is(c.err, io.EOF) {
			return c, nil
		}
		return nil, c.failure("dial", c.err)
	}
}
