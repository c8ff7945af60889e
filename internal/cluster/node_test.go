package cluster

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/budget"
	"pontoon/internal/cluster/lease"
	"pontoon/internal/door"
	"pontoon/internal/journal/external"
	"pontoon/internal/link"
	"pontoon/internal/manage"
	"pontoon/internal/natstest"
)

// waitLimit is far short of the nodes' lease, which no test is to wait for.
const waitLimit = 30 * time.Second

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for began := time.Now(); !holds(); <-ticker.C {
		if time.Since(began) > waitLimit {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func awaitReturn(t *testing.T, what string, call func()) {
	t.Helper()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	select {
	case <-returned:
	case <-time.After(waitLimit):
		t.Fatalf("still waiting for %s", what)
	}
}

func newNode(t *testing.T, servers *natstest.Cluster, name string, members int, drainTimeout string) *Node {
	t.Helper()
	config, err := configs.Load(configs.Source{Environ: []string{
		"PONTOON_STORE__NATS__URLS=" + strings.Join(servers.URLs(), ","), "PONTOON_STORE__NATS__REPLICAS=1", "PONTOON_CLUSTER__NAME=" + name,
		fmt.Sprint("PONTOON_CLUSTER__MEMBERS=", members), "PONTOON_CLUSTER__LEASE=2m", "PONTOON_LIMITS__DRAIN_TIMEOUT=" + drainTimeout,
	}})
	check(t, err)
	plan, err := link.Prepare(config)
	check(t, err)
	return New(config, plan, budget.New(budget.Limits{MemoryBytes: 1 << 30}), zerolog.Nop())
}

func start(t *testing.T, n *Node) *Node {
	t.Helper()
	check(t, n.Start())
	t.Cleanup(func() {
		if !t.Failed() { // else this may wait for the lease
			n.Drain()
			n.Close()
		}
	})
	return n
}

func isCarrying(n *Node) bool {
	for i := range n.held {
		if m := n.held[i].Load(); m != nil {
			outboxes, _ := m.engine.Manager().(manage.Member).Outboxes()
			return len(outboxes) > 0 && outboxes[0].Connected
		}
	}
	return false
}

func TestStopping(t *testing.T) {
	servers := natstest.Start(t, 1)

	t.Run("a hand-over does not wait for a silent node", func(t *testing.T) {
		t.Parallel()
		leaving, silent := start(t, newNode(t, servers, "handing", 2, "2m")), start(t, newNode(t, servers, "handing", 2, "2m"))
		await(t, "a carrier each way", func() bool { return isCarrying(silent) && isCarrying(leaving) })
		silent.conn.Close()
		awaitReturn(t, "the node to stop", func() {
			leaving.Drain()
			leaving.Close()
		})
	})

	t.Run("connections to a silent node end with the time to drain", func(t *testing.T) {
		t.Parallel()
		silent, standby := start(t, newNode(t, servers, "standby", 1, "2m")), start(t, newNode(t, servers, "standby", 1, "1ms"))
		port, err := door.Open(standby, door.Hello{ClientID: "a"})
		check(t, err)
		silent.conn.Close()
		standby.Drain()
		awaitReturn(t, "the connection to end", func() { port.Close(errStopping, func(*door.Event) {}) })
	})

	t.Run("a member that is wanted before it has opened is not served", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, servers, "opening", 1, "2m")
		var err error
		n.store, err = external.Connect(t.Context(), n.Map().Config(), n.log)
		check(t, err)
		defer n.store.Close()
		var said sync.Map
		n.conn, n.log = n.store.Conn(), zerolog.New(zerolog.NewTestWriter(t)).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, text string) {
			said.Store(text, true)
		}))
		won := make(chan struct{})
		leases, err := lease.Join(t.Context(), n.conn, lease.Options{Cluster: n.name, Members: 1, Lease: n.silence, Hold: func(held *lease.Lease) {
			close(won)
			<-held.Wanted()
			n.hold(held)
		}})
		check(t, err)
		<-won
		leases.Leave()
		_, wasServed := said.Load("serving a member")
		if _, wasHandedOver := said.Load("handed a member over"); wasServed || !wasHandedOver {
			t.Errorf("served: %v, handed over: %v", wasServed, wasHandedOver)
		}
	})
}
