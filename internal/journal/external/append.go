package external

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

// answers receives the replies to appends, on the goroutine that appends.
type answers struct {
	prefix string
	inbox  *nats.Subscription
	last   uint64 // numbers the appends
}

// expect returns the subject for the answers to all tries of a new append.
func (a *answers) expect(conn *nats.Conn) (subject string, err error) {
	if a.inbox == nil {
		a.prefix = conn.NewInbox() + "."
		a.inbox, err = conn.SubscribeSync(a.prefix + "*")
	}
	a.last++
	return a.prefix + strconv.FormatUint(a.last, 36), err
}

// await passes over late answers to earlier appends.
func (a *answers) await(subject string, timeout time.Duration) (journal.Sequence, error) {
	for deadline := time.Now().Add(timeout); ; {
		reply, err := a.inbox.NextMsg(time.Until(deadline))
		if err != nil {
			return 0, err
		} else if reply.Subject != subject {
			continue
		}
		var ack struct {
			Sequence journal.Sequence `json:"seq"`
		}
		if err = decode(reply.Data, &ack); err == nil && ack.Sequence == 0 {
			err = fmt.Errorf("NATS answered a write with %.200q", reply.Data)
		}
		return ack.Sequence, err
	}
}

// Append implements journal.Stream, for one goroutine at a time. It is over when it returns, since
// a stream that others can reach has only one append under way.
func (s *stream) Append(after journal.Sequence, record []byte) journal.Outcome {
	sequence, err := s.append(after, record)
	if err == nil {
		s.last.Store(uint64(sequence))
	}
	return func() (journal.Sequence, error) { return sequence, err }
}

// append sends the same bytes with the same expected sequence until it knows what has the next one. At
// most one try can be stored, however late it arrives.
func (s *stream) append(after journal.Sequence, record []byte) (sequence journal.Sequence, err error) {
	reply, err := s.answers.expect(s.writes.conn)
	if err != nil {
		return 0, err
	}
	request := &nats.Msg{
		Subject: s.subject, Reply: reply, Data: record,
		Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(uint64(after), 10)}},
	}
	err = s.writes.retry(func() (err error) {
		if err = s.writes.conn.PublishMsg(request); err == nil {
			sequence, err = s.answers.await(reply, answerTimeout)
		}
		if code := codeOf(err); code == codeWrongLastSequence || code == codeSequenceInTheWay {
			if err = s.confirmConflict(after); errors.Is(err, errNoLeader) {
				// An earlier try may be on its way to a slow disk, which more tries would not help.
				if late, lateErr := s.answers.await(reply, answerTimeout/4); lateErr == nil {
					sequence, err = late, nil
				}
			}
		}
		return err
	})
	switch code := codeOf(err); {
	case code == codeAccountFull || code == codeServerFull || code == codeNoStorage:
		err = fmt.Errorf("NATS has no room; give it more, and keep store.max_size below what it has: %w", err)
	case errors.Is(err, nats.ErrMaxPayload):
		err = fmt.Errorf("give all NATS servers the same max_payload: %w", err)
	}
	return sequence, err
}

// confirmConflict returns ErrConflict once the record that is in the way can be read. A leader also
// counts those that it has only proposed, such as an earlier try, and they may yet come to nothing.
func (s *stream) confirmConflict(after journal.Sequence) error {
	once := api{ctx: s.writes.ctx, conn: s.writes.conn}
	err := once.ask("STREAM.MSG.GET."+s.name, messageRequest{Sequence: after + 1, Subject: s.subject}, nil)
	if err == nil {
		return journal.ErrConflict
	} else if codeOf(err) != codeNoMessage {
		return err
	}
	var info streamInfo
	if err := once.ask("STREAM.INFO."+s.name, nil, &info); err != nil {
		return err
	} else if info.isFromLeader() && (info.State.Last < after || info.State.Messages == 0 && info.State.Last > after) {
		return fmt.Errorf("the stream %s has been emptied or replaced", s.name)
	}
	return errNoLeader
}

// isStored reports whether an append that met a conflict did so with its own earlier try.
func (s *stream) isStored(sequence journal.Sequence, record []byte) (bool, error) {
	found, err := s.Read(sequence, 0)
	return err == nil && bytes.Equal(found[0].Data, record), err
}
