package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/natstest"
)

var (
	clusterMode    = flag.Bool("cluster", false, "make each test's gateway a cluster of three nodes on three NATS servers")
	clusterMembers = flag.Int("cluster.members", 3, "how many members the clusters of -cluster have")
	clusterLease   = flag.Duration("cluster.lease", 3*time.Second, "the lease of a cluster whose test names none")
)

// allows returns why -cluster makes an allowance for a test, or nothing if it makes none.
func allows(t testing.TB, wanted allowance) (reason string) {
	test, _, _ := strings.Cut(t.Name(), "/")
	for _, entry := range clusterAllowances {
		for _, name := range entry.tests {
			if matches, _ := path.Match(name, test); matches && *clusterMode && entry.allowance == wanted {
				return entry.reason
			}
		}
	}
	return ""
}

// skipIfLoneOnly is the only way in which -cluster leaves a test out.
func skipIfLoneOnly(t *testing.T) {
	t.Helper()
	if reason := allows(t, loneOnly); reason != "" {
		t.Skip("only for a lone gateway: " + reason)
	}
}

// startInPlaceOfLone is startGateway under -cluster.
func startInPlaceOfLone(t *testing.T, config string) *gateway {
	t.Helper()
	options := clusterOptions{config: config, members: *clusterMembers}
	if allows(t, oneMember) != "" {
		options.members = 1
	}
	if allows(t, oneNode) != "" {
		options.nodes = 1
	}
	c := startCluster(t, options)
	c.isStepwise, c.namesClients = allows(t, stepwise) != "", allows(t, assignedIDs) == ""
	t.Logf("the gateway is a cluster; nodes: %d, members: %d, stepwise: %t", len(c.nodes), c.options.members, c.isStepwise)
	return c.gateway
}

// members is 1 for a lone gateway.
func (g *gateway) members() int {
	if g.cluster == nil {
		return 1
	}
	return g.cluster.options.members
}

// clientID returns the id for an MQTT client that would have one assigned. Under -cluster that is
// one of each member in turn, since with random homes a test could pass by luck.
func (g *gateway) clientID() string {
	c := g.cluster
	if c == nil || !c.namesClients {
		return ""
	}
	n := int(c.named.Add(1))
	return c.nameOn(n%c.options.members, fmt.Sprint("anonymous", n, "n%d"))
}

// atHomeOf returns the node that holds a client's home, or the lone gateway.
func (g *gateway) atHomeOf(clientID string) *gateway {
	if g.cluster == nil {
		return g
	}
	return g.cluster.holder(g.cluster.placement().OfClient(clientID, "")).gateway
}

// step comes before each thing that a client writes, and before a crash.
func (g *gateway) step() {
	if g != nil && g.cluster != nil && g.cluster.isStepwise {
		g.settle()
	}
}

// settle returns once every member has what the others have accepted or announced.
func (g *gateway) settle() {
	if g.cluster == nil {
		return
	}
	quiet := 0 // twice, since what arrives may cause an announcement
	eventually(g.cluster.tb, "the outboxes are empty", func() bool {
		var view struct{ Outboxes []struct{ Messages int } }
		body, err := g.cluster.nodes[0].get("/api/v1/cluster")
		if err != nil || json.Unmarshal(body, &view) != nil {
			return true // it is stopping
		}
		quiet++
		for _, outbox := range view.Outboxes {
			if outbox.Messages > 0 {
				quiet = 0
			}
		}
		return quiet == 2
	})
}

// sharedNATS is started by the first test that needs it.
var sharedNATS struct {
	once    sync.Once
	servers *natstest.Cluster
	err     error
}

// clusterShareNATS returns the shared servers, and deletes a cluster's streams when the test ends.
func clusterShareNATS(t testing.TB, name string) *natstest.Cluster {
	t.Helper()
	sharedNATS.once.Do(func() { sharedNATS.servers, sharedNATS.err = natstest.Launch(natstest.Options{Servers: 3}) })
	if sharedNATS.err != nil {
		t.Fatal(sharedNATS.err)
	}
	t.Cleanup(func() {
		if err := clusterDeleteStreams(sharedNATS.servers, name); err != nil {
			t.Logf("cannot delete the streams of %s: %v", name, err)
		}
	})
	return sharedNATS.servers
}

func clusterDeleteStreams(servers *natstest.Cluster, name string) error {
	conn, err := servers.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	streams := js.StreamNames(ctx)
	for stream := range streams.Name() {
		if err == nil && strings.Contains(strings.ToLower(stream), name) {
			err = js.DeleteStream(ctx, stream)
		}
	}
	return cmp.Or(err, streams.Err())
}

func clusterStopNATS() {
	if sharedNATS.servers != nil {
		sharedNATS.servers.Close()
	}
}
