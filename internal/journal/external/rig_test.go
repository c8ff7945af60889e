package external

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/journal"
	"pontoon/internal/natstest"
)

// configOf takes settings as variables do, without their prefix.
func configOf(t testing.TB, servers *natstest.Cluster, settings ...string) *configs.Config {
	t.Helper()
	environ := []string{"PONTOON_STORE__NATS__URLS=" + strings.Join(servers.URLs(), ","), fmt.Sprint("PONTOON_STORE__NATS__REPLICAS=", len(servers.URLs()))}
	for _, setting := range settings {
		environ = append(environ, "PONTOON_"+setting)
	}
	config, err := configs.Load(configs.Source{Environ: environ})
	check(t, err)
	return config
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %v with %q", err, kind, text)
	}
}

func connect(t testing.TB, config *configs.Config) *Cluster {
	t.Helper()
	c, err := Connect(t.Context(), config, zerolog.Nop())
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

func open(t testing.TB, c *Cluster, member int) *Store {
	t.Helper()
	s, err := c.Open(t.Context(), member)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func fenced(t testing.TB, c *Cluster, member int) *Store {
	t.Helper()
	s := open(t, c, member)
	check(t, s.Log.Fence())
	return s
}

func commit(s *Store, data []byte) (journal.Position, error) {
	_, _, end := s.Log.Bounds()
	return end + journal.CommitOverhead, s.Log.Commit(end+journal.CommitOverhead, data)
}

func mustCommit(t testing.TB, s *Store, data []byte) journal.Position {
	t.Helper()
	at, err := commit(s, data)
	check(t, err)
	return at
}

func wantReplay(t testing.TB, s *Store, want ...[]byte) {
	t.Helper()
	n := 0
	check(t, s.Log.Snapshot().Commits(func(_ journal.Position, data []byte) error {
		if n++; n > len(want) || !bytes.Equal(data, want[n-1]) {
			return fmt.Errorf("commit %d is %.40q", n, data)
		}
		return nil
	}))
	if n != len(want) {
		t.Fatalf("replayed %d commits, want %d", n, len(want))
	}
}

func operator(t testing.TB, servers *natstest.Cluster) jetstream.JetStream {
	t.Helper()
	conn, err := servers.Connect()
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	return js
}

func streamOf(t testing.TB, js jetstream.JetStream, name string) jetstream.Stream {
	t.Helper()
	stream, err := js.Stream(t.Context(), name)
	check(t, err)
	return stream
}
