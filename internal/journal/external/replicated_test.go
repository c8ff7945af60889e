package external

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"pontoon/internal/journal"
	"pontoon/internal/natstest"
)

func TestOnThreeServers(t *testing.T) {
	t.Parallel()
	servers := natstest.StartWith(t, natstest.Options{Servers: 3, JetStream: "max_file_store: 1GB"})
	js := operator(t, servers)
	named := func(t *testing.T, name string) *Cluster {
		return connect(t, configOf(t, servers, "CLUSTER__NAME="+name))
	}

	t.Run("nodes that start at once make one store", func(t *testing.T) {
		config := configOf(t, servers, "CLUSTER__NAME=together", "CLUSTER__MEMBERS=3")
		clusters, errs := make([]*Cluster, 4), make([]error, 4)
		var nodes sync.WaitGroup
		for i := range clusters {
			nodes.Go(func() { clusters[i], errs[i] = Connect(t.Context(), config, zerolog.Nop()) })
		}
		nodes.Wait()
		for i, c := range clusters {
			check(t, errs[i])
			defer c.Close()
			s := open(t, c, i%3)
			if s.Log.Incarnation() != clusters[0].Incarnation() || s.MaxBytes < 200<<20 || s.MaxBytes > 275<<20 {
				t.Errorf("node %d has the incarnation %d and %d bytes", i, s.Log.Incarnation(), s.MaxBytes)
			}
		}
		if c := streamOf(t, js, "together_journal_2").CachedInfo().Config; c.Replicas != 3 || c.AllowDirect {
			t.Errorf("the stream has %+v", c)
		}
		_, err := js.Stream(t.Context(), "together_probe")
		wantError(t, err, jetstream.ErrStreamNotFound, "")
	})

	t.Run("commits of all sizes are replayed, read and compacted", func(t *testing.T) {
		c := named(t, "sizes")
		s := fenced(t, c, 0)
		var written [][]byte
		var positions []journal.Position
		for i := range 100 {
			data := bytes.Repeat([]byte{byte(i)}, map[bool]int{false: 1 + i, true: 2500 << 10}[i%40 == 39])
			written, positions = append(written, data), append(positions, mustCommit(t, s, data))
		}
		s = fenced(t, c, 0)
		wantReplay(t, s, written...)
		for _, i := range []int{70, 39, 0, 99} {
			if data, err := s.Log.Read(positions[i], len(written[i])); err != nil || !bytes.Equal(data, written[i]) {
				t.Errorf("commit %d: %v", i, err)
			}
		}
		check(t, s.Log.Checkpoint(positions[90], positions[90]))
		wantReplay(t, open(t, c, 0), written[90:]...)
	})

	t.Run("a new writer fences the old", func(t *testing.T) {
		c := named(t, "fence")
		old, next := fenced(t, c, 0), open(t, c, 0)
		mustCommit(t, old, []byte("between replay and fence"))
		wantError(t, next.Log.Fence(), journal.ErrConflict, "")
		wantReplay(t, fenced(t, c, 0), []byte("between replay and fence"))
		_, err := commit(old, []byte("late"))
		wantError(t, err, journal.ErrFenced, "")
	})

	t.Run("of two writers that race, one serves and the other may try again", func(t *testing.T) {
		c := named(t, "race")
		for range 5 {
			results := make(chan error)
			for _, s := range []*Store{open(t, c, 0), open(t, c, 0)} {
				go func() { results <- s.Log.Fence() }()
			}
			winner, loser := <-results, <-results
			if winner != nil {
				winner, loser = loser, winner
			}
			check(t, winner)
			wantError(t, loser, journal.ErrConflict, "")
		}
	})

	t.Run("the old writer's compaction during a replay is no damage", func(t *testing.T) {
		c := named(t, "compact")
		old := fenced(t, c, 0)
		mustCommit(t, old, []byte("a"))
		next := open(t, c, 0)
		at := mustCommit(t, old, []byte("b"))
		check(t, old.Log.Checkpoint(at, at))
		wantError(t, next.Log.Snapshot().Commits(func(journal.Position, []byte) error { return nil }), journal.ErrConflict, "")
	})

	t.Run("nor is its purge, which comes after its last commit", func(t *testing.T) {
		c := named(t, "purge")
		mustCommit(t, fenced(t, c, 0), []byte("a"))
		next := open(t, c, 0)
		check(t, streamOf(t, js, "purge_journal_0").Purge(t.Context(), jetstream.WithPurgeKeep(1)))
		wantError(t, next.Records(func([]byte) error { return nil }), journal.ErrConflict, "")
	})

	t.Run("a commit whose answer is lost is stored once", func(t *testing.T) {
		c, dialer := named(t, "lost"), new(deafening)
		c.login = append(c.login, nats.SetCustomDialer(dialer))
		conn, err := c.Dial("test")
		check(t, err)
		defer conn.Close()
		via := api{t.Context(), conn, patience}
		log, err := journal.Open(&stream{name: "lost_journal_0", subject: "lost.journal.0", writes: via, reads: via}, new(witness), c.Identity(0))
		check(t, err)
		check(t, log.Fence())
		dialer.armed.Store(true)
		mustCommit(t, &Store{Log: log}, []byte("once"))
		if wantReplay(t, open(t, c, 0), []byte("once")); dialer.armed.Load() {
			t.Error("no answer was lost")
		}
	})

	t.Run("commits ride out the death of the leader, and Close ends one that has no quorum", func(t *testing.T) {
		c := named(t, "election")
		s, leader := fenced(t, c, 0), servers.Leader("election_journal_0")
		var written [][]byte
		var killing sync.WaitGroup
		for i := range 200 {
			switch i {
			case 20:
				killing.Go(func() { servers.Kill(leader) })
			case 150:
				killing.Wait()
			}
			written = append(written, fmt.Appendf(nil, "commit %d", i))
			mustCommit(t, s, written[i])
		}
		wantReplay(t, s, written...)
		servers.Kill((leader + 1) % 3)
		defer time.AfterFunc(100*time.Millisecond, s.Close).Stop()
		_, err := commit(s, []byte("never"))
		wantError(t, err, errClosed, "")
	})
}

// deafening cuts a connection in place of delivering the answer to a write.
type deafening struct{ armed atomic.Bool }

type deafSocket struct {
	net.Conn
	armed *atomic.Bool
}

func (d *deafening) Dial(network, address string) (net.Conn, error) {
	socket, err := net.Dial(network, address) //nolint:noctx // the interface has none
	return deafSocket{socket, &d.armed}, err
}

func (s deafSocket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	if bytes.Contains(into[:n], []byte(`"seq"`)) && s.armed.CompareAndSwap(true, false) {
		return 0, net.ErrClosed
	}
	return n, err
}

func BenchmarkReplay(b *testing.B) {
	servers := natstest.StartWith(b, natstest.Options{Servers: 3, SyncInterval: "2m"})
	for _, size := range []int{400, 32 << 10, 900 << 10} {
		c := connect(b, configOf(b, servers, fmt.Sprint("CLUSTER__NAME=b", size)))
		s, count := fenced(b, c, 0), min(5000, 64<<20/size)
		for range count {
			mustCommit(b, s, make([]byte, size))
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			b.SetBytes(int64(size * count))
			for b.Loop() {
				check(b, s.Log.Snapshot().Commits(func(journal.Position, []byte) error { return nil }))
			}
			b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
