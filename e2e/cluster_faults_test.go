package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"pontoon/internal/cluster/lease"
	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
	"pontoon/internal/natstest"
)

var faultsRounds = flag.Int("faults.rounds", 0, "how often the cluster's fault tests go through all their faults; 0 is the short selection")

const faultsShortLease = 3 * time.Second

// faultsRun is a cluster under load.
type faultsRun struct {
	*faultsLoad
	*cluster
	servers *natstest.Cluster
	began   time.Time // the fault, or its end if there can be no service before that
	back    time.Duration
}

type fault struct {
	name   string
	isLong bool // the short selection leaves it out
	cause  func(r *faultsRun)
}

// runFaults causes each fault in turn, and lets the cluster settle after it. Times are logged and not judged.
func runFaults(t *testing.T, options clusterOptions, faults []fault) {
	if options.config = faultsConfig; *faultsRounds == 0 {
		options.lease = faultsShortLease
	}
	c := startCluster(t, options)
	r := &faultsRun{faultsLoad: startFaultsLoad(c), cluster: c, servers: c.options.nats}
	r.awaitService()
	for range max(*faultsRounds, 1) {
		for _, f := range faults {
			if f.isLong && *faultsRounds == 0 {
				continue
			}
			r.takePause()
			r.began, r.back = time.Now(), 0
			t.Logf("%s %s", r.began.UTC().Format(time.TimeOnly), f.name)
			f.cause(r)
			r.settle()
			outcome := fmt.Sprintf("the longest pause of a flow was %.1f s", r.takePause().Seconds())
			if r.back > 0 {
				outcome += fmt.Sprintf(", and all service was back after %.1f s", r.back.Seconds())
			}
			t.Logf("%s: %s", f.name, outcome)
		}
		rand.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	}
	var messages int
	for _, sent := range r.mark() {
		messages += sent
	}
	t.Logf("checked %d messages on %d flows and %d connections, with a lease of %v", messages, len(r.flows), r.connections.Load(), c.options.lease)
}

func (r *faultsRun) settle() {
	r.t.Helper()
	r.awaitSpread()
	r.offer()
	r.awaitService()
}

// recover waits for service while the fault may still last, and notes how long that took.
func (r *faultsRun) recover() {
	r.t.Helper()
	r.awaitService()
	r.back = time.Since(r.began)
}

// victim returns the holder of some member, and sends no new clients there.
func (r *faultsRun) victim() *clusterNode {
	n := r.holder(rand.IntN(r.options.members))
	r.offer(n)
	return n
}

func (r *faultsRun) leaseLeader() int { return r.leaderOf(lease.Stream(r.name)) }

func (r *faultsRun) journalLeader() int {
	return r.leaderOf(r.journalOf(rand.IntN(r.options.members)))
}

func (r *faultsRun) journalOf(member int) string {
	return natsstream.Name(journal.Identity{Cluster: r.name, Member: member})
}

// awaitReplicas waits until every NATS server has caught up, as an operator must before the next one goes down.
// Until then the loss of another is a loss of quorum.
func (r *faultsRun) awaitReplicas() {
	r.t.Helper()
	conn, err := r.servers.Connect()
	opsCheck(r.t, err)
	defer conn.Close()
	streams := []string{lease.Stream(r.name)}
	for member := range r.options.members {
		streams = append(streams, r.journalOf(member))
	}
	isCurrent := func(stream string) bool {
		var info jetstream.StreamInfo
		reply, err := conn.Request(jetstream.DefaultAPIPrefix+"STREAM.INFO."+stream, nil, time.Second)
		return err == nil && json.Unmarshal(reply.Data, &info) == nil && info.Cluster != nil && info.Cluster.Leader != "" &&
			!slices.ContainsFunc(info.Cluster.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Active > time.Second })
	}
	for deadline := time.Now().Add(4 * patience); len(streams) > 0 && r.rest(); streams = slices.DeleteFunc(streams, isCurrent) {
		if time.Now().After(deadline) {
			r.t.Fatalf("a replica of each of %q stays behind", streams)
		}
	}
}

func (r *faultsRun) leaderOf(stream string) int {
	leader := r.servers.Leader(stream)
	if leader < 0 {
		r.t.Fatalf("the stream %s has no leader", stream)
	}
	return leader
}

// revive starts NATS servers again, and waits until they take part.
func (r *faultsRun) revive(servers ...int) {
	for _, i := range servers {
		r.servers.Restart(i)
	}
	r.awaitReplicas()
}

func faultsKillGateway(r *faultsRun) {
	n := r.victim()
	r.began = time.Now()
	n.kill()
	r.recover()
	n.start()
}

func faultsFreezeGateway(r *faultsRun) {
	n := r.victim()
	witnesses := r.witness(n)
	r.began = time.Now()
	n.freeze()
	witnesses.replace()
	r.recover()
	witnesses.replacing.Wait()
	n.thaw()
	witnesses.hear()
}

func faultsRestartGateways(r *faultsRun) {
	for _, n := range r.nodes {
		r.offer(n)
		n.restart()
		r.settle()
	}
}

func faultsAddAndRemoveNode(r *faultsRun) {
	r.add()
	r.settle()
	r.remove(r.victim())
}

func faultsKillAllGateways(r *faultsRun) {
	r.offer(r.nodes...)
	r.crash()
}

func faultsKillServer(which func(*faultsRun) int) func(*faultsRun) {
	return func(r *faultsRun) {
		server := which(r)
		r.began = time.Now()
		r.servers.Kill(server)
		r.recover()
		r.revive(server)
	}
}

// faultsLoseQuorum keeps two servers down until every node has noticed.
func faultsLoseQuorum(r *faultsRun) {
	first := rand.IntN(3)
	second := (first + 1) % 3
	r.servers.Kill(first)
	r.servers.Kill(second)
	for _, n := range r.nodes {
		eventually(r.t, n.name+" is not ready", func() bool { _, err := n.get("/readyz"); return err != nil })
	}
	r.began = time.Now()
	r.servers.Restart(first)
	r.recover()
	r.revive(second)
}

func faultsRestartServers(r *faultsRun) {
	for i := range 3 {
		r.servers.Stop(i)
		r.revive(i)
		r.settle()
	}
}

func faultsKillEverything(r *faultsRun) {
	r.offer(r.nodes...)
	for i := range 3 {
		r.servers.Kill(i)
	}
	r.kill()
	r.revive(0, 1, 2)
	r.start()
}

// The short selection mostly waits for leases and elections, so its three clusters run at once, whatever -parallel is.
func TestClusterFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){"gateways": faultsOfGateways, "NATS": faultsOfNATS, "network": faultsOfTheNetwork} {
		if running.Go(func() { t.Run(name, test) }); *faultsRounds > 0 {
			running.Wait()
		}
	}
	running.Wait()
}

func faultsOfGateways(t *testing.T) {
	runFaults(t, clusterOptions{}, []fault{
		{"kill a gateway", false, faultsKillGateway},
		{"freeze a gateway past its lease", false, faultsFreezeGateway},
		{"restart each gateway", false, faultsRestartGateways},
		{"add a node and remove another", false, faultsAddAndRemoveNode},
		{"kill all gateways", true, faultsKillAllGateways},
	})
}

func faultsOfNATS(t *testing.T) {
	runFaults(t, clusterOptions{nats: natstest.Start(t, 3)}, []fault{
		{"kill the NATS leader of a journal", false, faultsKillServer((*faultsRun).journalLeader)},
		{"kill the NATS leader of the leases", true, faultsKillServer((*faultsRun).leaseLeader)},
		{"lose quorum and regain it", false, faultsLoseQuorum},
		{"restart each NATS server", false, faultsRestartServers},
		{"kill every process", true, faultsKillEverything},
	})
}
