package natsstream

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

// answers receives the replies to appends. They go straight to the goroutine that appends, since the
// client's own ways pass them through another, and a commit waits for each such step.
type answers struct {
	prefix string
	inbox  *nats.Subscription
	last   uint64 // numbers the appends
	// early has a place for each append that is awaited, with its answer if that has come.
	early map[string]*nats.Msg
}

func (a *answers) listen(conn *nats.Conn) (err error) {
	a.prefix, a.early = conn.NewInbox()+".", map[string]*nats.Msg{}
	a.inbox, err = conn.SubscribeSync(a.prefix + "*")
	return err
}

// expect returns the subject for the answer to a new append.
func (a *answers) expect() string {
	a.last++
	subject := a.prefix + strconv.FormatUint(a.last, 36)
	a.early[subject] = nil
	return subject
}

// await passes over the answers to appends that have been given up.
func (a *answers) await(subject string) (*nats.Msg, error) {
	defer delete(a.early, subject)
	for deadline := time.Now().Add(requestTimeout); a.early[subject] == nil; {
		reply, err := a.inbox.NextMsg(time.Until(deadline))
		if err != nil {
			return nil, err
		} else if _, awaited := a.early[reply.Subject]; awaited {
			a.early[reply.Subject] = reply
		}
	}
	return a.early[subject], nil
}

// Append implements journal.Stream, for one goroutine at a time.
func (s *Stream) Append(after journal.Sequence, record []byte) journal.Outcome {
	subject := s.answers.expect()
	sendErr := s.conn.PublishMsg(&nats.Msg{
		Subject: s.subject, Reply: subject, Data: record,
		Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(uint64(after), 10)}},
	})
	return func() (journal.Sequence, error) {
		if sendErr != nil {
			delete(s.answers.early, subject)
			return 0, sendErr
		}
		reply, err := s.answers.await(subject)
		if errors.Is(err, nats.ErrTimeout) {
			return 0, journal.ErrUnknownOutcome
		} else if err != nil {
			return 0, err
		}
		return sequenceOf(reply)
	}
}

func sequenceOf(reply *nats.Msg) (journal.Sequence, error) {
	var ack struct {
		Error    *jetstream.APIError `json:"error"`
		Sequence journal.Sequence    `json:"seq"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case ack.Error != nil && ack.Error.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return 0, journal.ErrConflict
	case ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Sequence == 0:
		return 0, fmt.Errorf("NATS answered a write with %.200q", reply.Data)
	}
	return ack.Sequence, nil
}
