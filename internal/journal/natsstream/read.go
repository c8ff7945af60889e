package natsstream

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

// MaxBatch bounds the records of one read. The reading connection must be able to queue one more.
const MaxBatch = 1024

// The values of the header Status in the replies to a direct get. A record has none.
const (
	statusEndOfBatch = "204"
	statusNotFound   = "404"
)

type directGet struct {
	From     journal.Sequence `json:"seq"`
	Subject  string           `json:"next_by_subj"`
	Batch    int              `json:"batch,omitempty"`
	MaxBytes int              `json:"max_bytes,omitempty"`
}

// Read implements journal.Stream. It asks the API itself, since the client cannot get a batch.
func (s *Stream) Read(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	get := directGet{From: from, Subject: s.subject}
	if aheadBytes > 0 {
		get.Batch, get.MaxBytes = MaxBatch, aheadBytes
	}
	request, err := json.Marshal(get)
	if err != nil {
		return nil, err
	}
	inbox, err := s.reads.SubscribeSync(s.reads.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // it fails only if the connection is closed
	if err := s.reads.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+s.name, inbox.Subject, request); err != nil {
		return nil, err
	}
	var records []journal.Record
	for len(records) == 0 || get.Batch > 0 {
		reply, err := inbox.NextMsg(requestTimeout)
		if err != nil {
			return nil, err
		} else if len(records) > 0 && reply.Header.Get("Status") == statusEndOfBatch {
			break
		}
		record, err := recordOf(reply)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func recordOf(reply *nats.Msg) (journal.Record, error) {
	status := reply.Header.Get("Status")
	if status == statusNotFound {
		return journal.Record{}, journal.ErrNoRecord
	}
	sequence, err := strconv.ParseUint(reply.Header.Get(jetstream.SequenceHeader), 10, 64)
	if status != "" || err != nil {
		return journal.Record{}, fmt.Errorf("NATS answered a read with %s %q", status, reply.Header.Get("Description"))
	}
	return journal.Record{Sequence: journal.Sequence(sequence), Data: reply.Data}, nil
}
