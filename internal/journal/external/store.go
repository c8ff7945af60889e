package external

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"pontoon/internal/cluster/placement"
	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
)

// Store is one member's journal, with connections of its own.
type Store struct {
	Log *journal.Log
	// MaxBytes is the member's share of the room.
	MaxBytes int64

	cancel context.CancelCauseFunc
	conns  []*nats.Conn
	stream *stream
}

// Open checks a member's journal, and does not yet fence it. The context bounds only the opening.
// If reading or fencing it then fails with journal.ErrConflict, another writer was at work: open it again.
func (c *Cluster) Open(ctx context.Context, member int) (*Store, error) {
	store, err := c.open(ctx, member, &c.witnesses[member])
	if err == nil && store.Log.Incarnation() != c.header.Incarnation {
		store.Close()
		return nil, fmt.Errorf("%w: the stream %s belongs to another store than %s; restart the gateway if the store was replaced",
			journal.ErrMismatch, c.streamName(member), c.headers.name)
	} else if errors.Is(err, journal.ErrDamaged) && !c.isForTool {
		err = fmt.Errorf("%w; run `pontoon store verify` with this configuration to see what is lost", err)
	}
	return store, err
}

// Identity returns that of a member's journal.
func (c *Cluster) Identity(member int) journal.Identity {
	return journal.Identity{Cluster: c.name, Members: c.header.Members, Member: member, HashVersion: placement.HashVersion}
}

func (c *Cluster) streamName(member int) string { return natsstream.Name(c.Identity(member)) }

func (c *Cluster) open(ctx context.Context, member int, witness *witness) (*Store, error) {
	return c.openWith(ctx, member, func(s *Store) (err error) {
		s.Log, err = journal.Open(s.stream, witness, c.Identity(member))
		return err
	})
}

// openWith makes a store's connections, and calls begin.
func (c *Cluster) openWith(ctx context.Context, member int, begin func(*Store) error) (opened *Store, err error) {
	life, cancel := context.WithCancelCause(context.Background())
	stopWatching := context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
	stream := &stream{name: c.streamName(member), subject: natsstream.Subject(c.Identity(member))}
	s := &Store{MaxBytes: c.maxBytes / int64(c.header.Members), cancel: cancel, stream: stream}
	defer func() {
		if !stopWatching() {
			err = context.Cause(ctx)
		}
		if codeOf(err) == codeNoStream {
			err = fmt.Errorf("%w: it has been deleted", journal.ErrDamaged)
		}
		if err != nil {
			s.Close()
			opened, err = nil, fmt.Errorf("the stream %s: %w", stream.name, err)
		}
	}()
	for purpose, use := range map[string]*api{"commits": &stream.writes, "reads": &stream.reads} {
		// Without a buffer, what is sent during a reconnect fails at once, and is sent again.
		conn, err := c.Dial(fmt.Sprintf("member %d %s", member, purpose),
			nats.SetCustomDialer(&sockets{ctx: life}), nats.ReconnectBufSize(-1), nats.SyncQueueLen(4*maxAsked))
		if err != nil {
			return nil, err
		}
		s.conns, *use = append(s.conns, conn), api{life, conn, patience}
	}
	return s, begin(s)
}

// Close may be called from any goroutine, and more than once. A commit or read under way fails at once.
func (s *Store) Close() {
	s.cancel(errClosed)
	for _, conn := range s.conns {
		conn.Close()
	}
}

// witness is a journal.Witness that lasts as long as the process. Beyond that, the header vouches for
// one record of each journal.
type witness struct{ records atomic.Uint64 }

func (w *witness) Seen() (uint64, error) { return w.records.Load(), nil }

func (w *witness) Note(records uint64) error {
	w.records.Store(max(w.records.Load(), records))
	return nil
}
