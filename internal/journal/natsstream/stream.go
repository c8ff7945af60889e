// Package natsstream keeps a journal's records in a JetStream stream.
package natsstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

const (
	// requestTimeout bounds every request, since a server with a full disk does not answer.
	requestTimeout = 5 * time.Second
	// headerBytes is room for the NATS headers, which count towards max_payload.
	headerBytes = 128
)

// Stream is a journal.Stream.
type Stream struct {
	conn    *nats.Conn
	reads   *nats.Conn
	stream  jetstream.Stream
	name    string
	subject string
	answers answers
}

// Name returns the name of a member's stream.
func Name(identity journal.Identity) string {
	return fmt.Sprintf("%s_journal_%d", identity.Cluster, identity.Member)
}

// Subject returns the subject of a member's records.
func Subject(identity journal.Identity) string {
	return fmt.Sprintf("%s.journal.%d", identity.Cluster, identity.Member)
}

// Open returns the stream of one member's journal, and creates it if there is none. Reads have a
// connection of their own, since a server answers each before it looks at the next request.
func Open(conn, reads *nats.Conn, identity journal.Identity) (*Stream, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return nil, fmt.Errorf("reach JetStream: %w", err)
	}
	s := &Stream{
		conn:    conn,
		reads:   reads,
		name:    Name(identity),
		subject: Subject(identity),
	}
	s.stream, err = js.Stream(context.Background(), s.name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s.stream, err = js.CreateStream(context.Background(), jetstream.StreamConfig{
			Name:     s.name,
			Subjects: []string{s.subject},
			Storage:  jetstream.FileStorage,
			Discard:  jetstream.DiscardNew, // the default would drop old commits to make room
			Replicas: 1,
			// The least that is allowed. At each start the server reads all records this recent.
			Duplicates: 100 * time.Millisecond,
			// Direct reads skip JSON and base64. They are safe only with no replica that could lag.
			AllowDirect: true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open the stream %s: %w", s.name, err)
	}
	if s.stream.CachedInfo().Config.PersistMode != jetstream.DefaultPersistMode {
		return nil, fmt.Errorf("%w: the stream %s is set to acknowledge before fsync", journal.ErrMismatch, s.name)
	}
	return s, s.answers.listen(conn)
}

// Purge implements journal.Stream.
func (s *Stream) Purge(before journal.Sequence) error {
	if before <= 1 {
		return nil // to JetStream, a purge with no sequence means everything
	}
	return s.stream.Purge(context.Background(), jetstream.WithPurgeSequence(uint64(before)))
}

// State implements journal.Stream. It asks the API itself, since the client drops the field lost.
func (s *Stream) State() (journal.StreamState, error) {
	reply, err := s.conn.Request(jetstream.DefaultAPIPrefix+"STREAM.INFO."+s.name, nil, requestTimeout)
	if err != nil {
		return journal.StreamState{}, err
	}
	var info struct {
		Error *jetstream.APIError `json:"error"`
		State struct {
			Messages uint64           `json:"messages"`
			First    journal.Sequence `json:"first_seq"`
			Last     journal.Sequence `json:"last_seq"`
			Lost     struct {
				Bytes uint64 `json:"bytes"`
			} `json:"lost"`
		} `json:"state"`
	}
	if err := json.Unmarshal(reply.Data, &info); err != nil {
		return journal.StreamState{}, err
	}
	if info.Error != nil {
		return journal.StreamState{}, info.Error
	}
	state := info.State
	return journal.StreamState{First: state.First, Last: state.Last, Records: state.Messages, LostBytes: state.Lost.Bytes}, nil
}

// MaxRecordBytes implements journal.Stream.
func (s *Stream) MaxRecordBytes() int { return int(s.conn.MaxPayload()) - headerBytes }
