package external

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

const (
	// maxAsked bounds the requests of a read that await their answers. With the largest records
	// those stay below the 64 MiB at which a server drops a client as slow.
	maxAsked = 32
	// maxBatch bounds the records of one read.
	maxBatch = 1024
)

type messageRequest struct {
	Sequence journal.Sequence `json:"seq"`
	// Subject asks for the first record at or after Sequence.
	Subject string `json:"next_by_subj,omitempty"`
}

// Read implements journal.Stream. A record that is missing passes for damage, so that is believed
// only of a leader, and only if no other writer can have purged it.
func (s *stream) Read(from journal.Sequence, aheadBytes int) (records []journal.Record, err error) {
	fetch := func() (err error) {
		records, err = s.fetch(from, aheadBytes)
		return err
	}
	err = s.reads.retry(fetch)
	if err == nil && uint64(records[0].Sequence) <= max(uint64(from), s.first.Load()) || err != nil && !errors.Is(err, journal.ErrNoRecord) {
		return records, err
	}
	info, err := s.info()
	if err != nil {
		return nil, err
	} else if uint64(info.State.First) > max(s.first.Load(), uint64(from)) {
		return nil, fmt.Errorf("%w: another writer has compacted it", journal.ErrConflict)
	}
	err = s.reads.retry(fetch)
	return records, err
}

// fetch asks for the records that follow without waiting for the first, since only a direct get has
// batches, and any replica would answer that.
func (s *stream) fetch(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	b, err := s.newBatch(from)
	if err != nil {
		return nil, err
	}
	defer func() { _ = b.inbox.Unsubscribe() }() // it fails only if the connection is closed
	most := 1
	if last := journal.Sequence(s.last.Load()); aheadBytes > 0 && last > from {
		most = int(min(last-from+1, maxBatch))
	}
	for {
		for b.asked < most && b.awaited() < maxAsked && (b.asked == 0 || b.bytes+b.awaited()*s.guessBytes(aheadBytes) < aheadBytes) {
			if err := b.ask(); err != nil {
				return nil, err
			}
		}
		if b.awaited() == 0 {
			return b.records, nil
		}
		record, err := b.next()
		if err != nil && b.records == nil {
			return nil, err
		} else if err != nil {
			return b.records, nil // the read that needs the next one will meet the error
		}
		b.records, b.bytes = append(b.records, record), b.bytes+len(record.Data)
		s.recentBytes.Store(int64(b.bytes / len(b.records)))
		if record.Sequence != from+journal.Sequence(len(b.records)-1) {
			return b.records, nil
		}
	}
}

func (s *stream) guessBytes(otherwise int) int {
	if recent := s.recentBytes.Load(); recent > 0 {
		return int(recent)
	}
	return otherwise
}

// batch is the requests of one read. A server answers them in any order.
type batch struct {
	stream  *stream
	from    journal.Sequence
	prefix  string
	inbox   *nats.Subscription
	asked   int
	early   map[string][]byte
	records []journal.Record
	bytes   int
}

func (s *stream) newBatch(from journal.Sequence) (b *batch, err error) {
	b = &batch{stream: s, from: from, prefix: s.reads.conn.NewInbox() + ".", early: map[string][]byte{}}
	b.inbox, err = s.reads.conn.SubscribeSync(b.prefix + "*")
	return b, err
}

func (b *batch) awaited() int { return b.asked - len(b.records) }

func (b *batch) ask() error {
	get := messageRequest{Sequence: b.from + journal.Sequence(b.asked)}
	if b.asked == 0 {
		get.Subject = b.stream.subject
	}
	request, err := json.Marshal(get)
	if err != nil {
		return err
	}
	b.asked++
	return b.stream.reads.conn.PublishRequest(jetstream.DefaultAPIPrefix+"STREAM.MSG.GET."+b.stream.name, b.prefix+strconv.Itoa(b.asked-1), request)
}

func (b *batch) next() (journal.Record, error) {
	subject := b.prefix + strconv.Itoa(len(b.records))
	for b.early[subject] == nil {
		reply, err := b.inbox.NextMsg(2 * answerTimeout)
		if err != nil {
			return journal.Record{}, err
		}
		b.early[reply.Subject] = reply.Data
	}
	defer delete(b.early, subject)
	return recordOf(b.early[subject])
}

// recordOf decodes the data by itself, which is several times as fast as the JSON decoder's two passes.
func recordOf(reply []byte) (record journal.Record, err error) {
	if before, rest, found := bytes.Cut(reply, []byte(`,"data":"`)); found {
		encoded, after, _ := bytes.Cut(rest, []byte(`"`))
		if record.Data, err = base64.StdEncoding.AppendDecode(nil, encoded); err != nil {
			return record, fmt.Errorf("NATS answered a read with bad data: %w", err)
		}
		reply = append(before, after...)
	}
	var answer struct {
		Error   *jetstream.APIError
		Message struct {
			Sequence journal.Sequence `json:"seq"`
		}
	}
	switch err := json.Unmarshal(reply, &answer); {
	case answer.Error != nil && answer.Error.ErrorCode == codeNoMessage:
		return record, journal.ErrNoRecord
	case answer.Error != nil:
		return record, answer.Error
	case err != nil || answer.Message.Sequence == 0:
		return record, fmt.Errorf("NATS answered a read with %.200q", reply)
	}
	record.Sequence = answer.Message.Sequence
	return record, nil
}
