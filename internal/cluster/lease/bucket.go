package lease

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	rosterKey   = "roster"
	pulsePrefix = "pulse."
	// maxBucketBytes is far more than the largest roster and its pulses need.
	maxBucketBytes = 4 << 20
)

// errOvertaken says that a write was refused since the key has another revision.
var errOvertaken = errors.New("an earlier write to the key is stored, or still waits for most NATS servers")

// Stream returns the name of the JetStream stream that is a cluster's bucket.
func Stream(cluster string) string { return "KV_" + bucketName(cluster) }

func bucketName(cluster string) string { return "pontoon_" + cluster + "_leases" }

func newsPrefix(cluster string) string { return "pontoon." + cluster + ".leases." }

// A record is one revision of a key. A deleted key has no value, and one that is not there has no revision.
type record struct {
	key      string
	revision uint64
	value    []byte
}

// bucket uses the stream of a key-value bucket itself. The client library's own would read from lagging
// replicas, and watch through a consumer, which an election can take away.
type bucket struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	config jetstream.StreamConfig
	// keys and news are the prefixes of the subjects that are written to, and that stored writes are repeated on.
	keys, news string
	timeout    time.Duration
	stream     jetstream.Stream
}

func newBucket(conn *nats.Conn, options *Options, timeout time.Duration) (*bucket, error) {
	js, err := jetstream.New(conn)
	b := &bucket{
		conn: conn, js: js, timeout: timeout,
		keys: "$KV." + bucketName(options.Cluster) + ".", news: newsPrefix(options.Cluster),
	}
	b.config = jetstream.StreamConfig{
		Name: Stream(options.Cluster), Subjects: []string{b.keys + ">"}, Replicas: max(options.Replicas, 1),
		Storage: jetstream.FileStorage, MaxMsgsPerSubject: 1, MaxBytes: maxBucketBytes, Discard: jetstream.DiscardNew,
		AllowRollup: true, DenyDelete: true,
		RePublish: &jetstream.RePublish{Source: b.keys + ">", Destination: b.news + ">"},
	}
	return b, err
}

// find returns the stream, which it makes if there is none.
func (b *bucket) find(ctx context.Context) (jetstream.Stream, error) {
	// Nodes that make it at the same moment may get no answer, so it is better to ask again than to wait long.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	stream, err := b.js.Stream(ctx, b.config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return b.js.CreateStream(ctx, b.config)
	}
	return stream, err
}

// watch reports writes as they are stored. It misses those made while the connection is down.
func (b *bucket) watch(stored func(record)) (*nats.Subscription, error) {
	return b.conn.Subscribe(b.news+">", func(m *nats.Msg) {
		if revision, err := strconv.ParseUint(m.Header.Get(jetstream.SequenceHeader), 10, 64); err == nil {
			stored(record{strings.TrimPrefix(m.Subject, b.news), revision, m.Data})
		}
	})
}

func (b *bucket) read(ctx context.Context, key string) (record, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	m, err := b.stream.GetLastMsgForSubject(ctx, b.keys+key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return record{key: key}, nil
	} else if err != nil {
		return record{}, err
	}
	return record{key, m.Sequence, m.Data}, nil
}

// write replaces one revision of a key; no value deletes it. After any error but errOvertaken, the write may
// have been stored or may yet be.
func (b *bucket) write(ctx context.Context, key string, revision uint64, value []byte) (record, error) {
	if !b.conn.IsConnected() {
		// The library would keep it, and send a heap of stale writes ahead of the one that matters.
		return record{}, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	m := nats.NewMsg(b.keys + key)
	if m.Data = value; value == nil {
		m.Header.Set("KV-Operation", "DEL")
	}
	ack, err := b.js.PublishMsg(ctx, m, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithRetryAttempts(0))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return record{}, errOvertaken
	} else if err != nil {
		return record{}, err
	}
	return record{key, ack.Sequence, value}, nil
}

// forget removes what is left of a key. If that fails, a hundred bytes stay behind.
func (b *bucket) forget(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	_ = b.stream.Purge(ctx, jetstream.WithPurgeSubject(b.keys+key))
}
