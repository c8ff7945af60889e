package external

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/journal"
)

const (
	// largestRecordBytes holds whatever max_payload allows, since a cold read fetches a whole record.
	largestRecordBytes = 1 << 20
	// headerBytes is room for the NATS headers, which count towards max_payload.
	headerBytes = 128
	// quorumAge is how lately a leader must have heard from a quorum. No rival is elected within 4 s of that.
	quorumAge = 3 * time.Second
)

// stream is a journal.Stream on replicated servers. Its methods ride out elections and reconnects.
type stream struct {
	name, subject string
	// Reads have a connection of their own, so that no commit's answer waits behind them.
	writes, reads api
	answers       answers
	// first and last are the bounds as this writer has found or made them.
	first, last atomic.Uint64
	// recentBytes is the size of a record that was read lately.
	recentBytes atomic.Int64
}

func streamConfig(name, subject string, replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: name, Subjects: []string{subject}, Replicas: replicas, Storage: jetstream.FileStorage,
		Discard: jetstream.DiscardNew, // the default would drop old commits to make room
		// The least that is allowed. At each start a server reads all records this recent.
		Duplicates: 100 * time.Millisecond,
	}
}

type streamInfo struct {
	Config jetstream.StreamConfig
	State  struct {
		Messages, Bytes uint64
		First           journal.Sequence `json:"first_seq"`
		Last            journal.Sequence `json:"last_seq"`
		LastTime        time.Time        `json:"last_ts"`
		Lost            struct{ Bytes uint64 }
	}
	Cluster *jetstream.ClusterInfo
	Now     time.Time `json:"ts"`
}

// isFromLeader tells an answer that is up to date. A follower answers too while there is no leader, and
// a leader that is cut off takes up to 20 s to notice.
func (i *streamInfo) isFromLeader() bool {
	if i.Config.Replicas <= 1 {
		return true
	} else if i.Cluster == nil || i.Cluster.Leader == "" {
		return false
	}
	heard := 1
	for _, peer := range i.Cluster.Replicas {
		if peer.Name == i.Cluster.Leader {
			return false
		} else if peer.Active > 0 && peer.Active < quorumAge {
			heard++
		}
	}
	return heard > i.Config.Replicas/2
}

// checkKeepsAll refuses a stream that someone has set to lose records.
func (i *streamInfo) checkKeepsAll() error {
	c, fault := &i.Config, ""
	switch {
	case c.Storage != jetstream.FileStorage:
		fault = "is kept in memory"
	case c.PersistMode != jetstream.DefaultPersistMode:
		fault = "acknowledges before fsync"
	case c.MaxAge > 0, c.MaxMsgsPerSubject > 0, c.Retention != jetstream.LimitsPolicy, c.Discard != jetstream.DiscardNew:
		fault = "is set to drop old records"
	default:
		return nil
	}
	return fmt.Errorf("%w: the stream %s %s; undo that change to it", journal.ErrMismatch, c.Name, fault)
}

func (s *stream) info() (info *streamInfo, err error) {
	err = s.reads.retry(func() error {
		info = new(streamInfo)
		if err := s.reads.ask("STREAM.INFO."+s.name, nil, info); err != nil || info.isFromLeader() {
			return err
		}
		return errNoLeader
	})
	return info, err
}

// State implements journal.Stream, and is called once, before the rest.
func (s *stream) State() (journal.StreamState, error) {
	info, err := s.info()
	if err == nil {
		err = info.checkKeepsAll()
	}
	if err != nil {
		return journal.StreamState{}, err
	}
	state := info.State
	s.first.Store(uint64(state.First))
	s.last.Store(uint64(state.Last))
	return journal.StreamState{First: state.First, Last: state.Last, Records: state.Messages, LostBytes: state.Lost.Bytes}, nil
}

// Purge implements journal.Stream.
func (s *stream) Purge(before journal.Sequence) error {
	if before <= 1 {
		return nil // to JetStream, a purge with no sequence means everything
	}
	s.first.Store(max(s.first.Load(), uint64(before)))
	return s.writes.retry(func() error {
		return s.writes.ask("STREAM.PURGE."+s.name, jetstream.StreamPurgeRequest{Sequence: uint64(before)}, nil)
	})
}

// MaxRecordBytes implements journal.Stream.
func (s *stream) MaxRecordBytes() int {
	return min(int(s.writes.conn.MaxPayload()), largestRecordBytes) - headerBytes
}
