package external

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// patience is how long a commit or a request is tried. An election takes 4 to 9 s, and may take two rounds.
	patience = 20 * time.Second
	// answerTimeout is the wait for one answer. A stream without a leader often gives none.
	answerTimeout = time.Second
	retryPause    = 50 * time.Millisecond
	// hopAfter is how long a server may be of no help before another is tried. It may be cut off from the rest.
	hopAfter = 3 * time.Second
)

// The error codes of JetStream that its client has no name for.
const (
	codeAccountFull       jetstream.ErrorCode = 10002
	codeNoPeers           jetstream.ErrorCode = 10005
	codeNotAvailable      jetstream.ErrorCode = 10008
	codeNotLeader         jetstream.ErrorCode = 10009
	codeServerFull        jetstream.ErrorCode = 10023
	codeNoStorage         jetstream.ErrorCode = 10047
	codeNotClustered      jetstream.ErrorCode = 10074
	codeStreamOffline     jetstream.ErrorCode = 10118
	codeStreamTooLarge    jetstream.ErrorCode = 10122
	codeSequenceInTheWay  jetstream.ErrorCode = 10164
	codeTooManyRequests   jetstream.ErrorCode = 10167
	codeWrongLastSequence                     = jetstream.JSErrCodeStreamWrongLastSequence
	codeNoMessage                             = jetstream.JSErrCodeMessageNotFound
	codeNoStream                              = jetstream.JSErrCodeStreamNotFound
	codeStreamNameIsTaken                     = jetstream.JSErrCodeStreamNameInUse
)

// absenceDoubt is how long "no such stream" is not believed. A server that lags says so of one that has just
// been made, and may answer ahead of its leader.
const absenceDoubt = 5 * time.Second

var (
	errClosed        = errors.New("the store has been closed")
	errNoLeader      = errors.New("the stream has no leader with a quorum")
	errUnheardServer = errors.New("the servers' leader has not heard from enough of them")
)

func codeOf(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// isPassing reports whether an error is one that an election or a reconnect causes.
func isPassing(err error) bool {
	switch codeOf(err) {
	case codeNotAvailable, codeNotLeader, codeStreamOffline, codeTooManyRequests:
		return true
	}
	for _, passing := range [...]error{
		errNoLeader, errUnheardServer, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrReconnectBufExceeded, nats.ErrDisconnected, nats.ErrConnectionReconnecting,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	_, isOfSocket := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return isOfSocket
}

// api asks JetStream over one connection, until a context ends. It goes without the client's own
// wrapper, which drops fields that the journal needs.
type api struct {
	ctx  context.Context
	conn *nats.Conn
	// patience is zero where the caller does the retrying.
	patience time.Duration
}

// ask waits about two seconds. It repeats its request meanwhile, since a stream that is just being made or
// is between leaders ignores it. A request of nil has no body.
func (a api) ask(subject string, request, answer any) (err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	inbox, err := a.conn.SubscribeSync(a.conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only if the connection is closed
	for wait := answerTimeout / 8; wait <= answerTimeout && a.ctx.Err() == nil; wait *= 2 {
		if err := a.conn.PublishRequest(jetstream.DefaultAPIPrefix+subject, inbox.Subject, body); err != nil {
			return err
		} else if reply, err := inbox.NextMsg(wait); err == nil {
			return decode(reply.Data, answer)
		} else if !errors.Is(err, nats.ErrTimeout) {
			return err
		}
	}
	return nats.ErrTimeout
}

func decode(reply []byte, answer any) error {
	var failure struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply, &failure); err != nil {
		return fmt.Errorf("NATS answered with %.200q", reply)
	} else if failure.Error != nil {
		return failure.Error
	} else if answer == nil {
		return nil
	}
	return json.Unmarshal(reply, answer)
}

// retry repeats something that may be done twice, for as long as its errors are passing ones.
func (a api) retry(try func() error) error {
	began := time.Now()
	for hopped := began; ; {
		err := try()
		switch {
		case err == nil:
			return nil
		case a.ctx.Err() != nil:
			return context.Cause(a.ctx)
		case codeOf(err) == codeNoStream && time.Since(began) < absenceDoubt:
		case !isPassing(err) || a.patience == 0:
			return err
		case time.Since(began) > a.patience:
			return fmt.Errorf("NATS has been unavailable for %v; check that most of its servers are up and reach each other: %w", a.patience, err)
		case time.Since(hopped) > hopAfter:
			hopped = time.Now()
			hop(a.conn)
		}
		pause(a.ctx, retryPause)
	}
}

// hop moves a connection to another server, if there is one.
func hop(conn *nats.Conn) {
	if conn.IsConnected() && len(conn.Servers()) > 1 {
		_ = conn.ForceReconnect() // it fails only if the connection is closed
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
