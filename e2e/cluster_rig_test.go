package e2e

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/natstest"
)

// clusterToken is the admin token of nodes that bind another address than loopback.
const clusterToken = "token-of-the-tests"

// Where members are, and names that belong to them, is in cluster_rig_members_test.go.

// clusterOptions describe a cluster. The zero value is three nodes with three members on the shared NATS.
type clusterOptions struct {
	nodes, members int
	config         string        // as for a lone gateway: variables add store.nats and cluster
	lease          time.Duration // the default is the flag -cluster.lease
	// nats is for a test that harms its servers. Nil is the three that all tests share.
	nats *natstest.Cluster
	// host says where a node runs. Nil is loopback.
	host func(node int) clusterHost
}

// clusterHost is where a node runs.
type clusterHost struct {
	prefix []string // goes before the command, and must become it, as `ip netns exec NAME` does
	bind   string   // replaces 127.0.0.1 in "127.0.0.1:0". Such a node admits anyone, and has clusterToken
	urls   []string // the NATS servers that it is told of, if not all
	env    []string
}

// cluster is several gateway processes that act as one. As a gateway it is all its nodes: successive
// connections go to different ones, signals go to all, and its output is that of all.
type cluster struct {
	*gateway
	tb      testing.TB
	options clusterOptions
	name    string
	nodes   []*clusterNode
	added   int
	turn    atomic.Uint32

	// These serve the flag -cluster.
	isStepwise, namesClients bool
	named                    atomic.Uint32
}

// clusterNode is one process. Clients that are given its gateway connect to it alone. To start or
// stop it, use its own methods, and to reload, those of the cluster.
type clusterNode struct {
	*gateway
	owner  *cluster
	name   string
	host   clusterHost
	frozen atomic.Bool
}

var clusterCount atomic.Int32

// startCluster returns once every node is ready and the members are evenly spread.
func startCluster(t testing.TB, options clusterOptions) *cluster {
	t.Helper()
	c := newCluster(t, options)
	c.start()
	return c
}

// newCluster starts no node.
func newCluster(t testing.TB, options clusterOptions) *cluster {
	t.Helper()
	options.nodes, options.members = cmp.Or(options.nodes, 3), cmp.Or(options.members, 3)
	options.lease = cmp.Or(options.lease, *clusterLease)
	c := &cluster{tb: t, options: options, name: fmt.Sprintf("test%dx", clusterCount.Add(1))}
	if options.nats == nil {
		c.options.nats = clusterShareNATS(t, c.name)
	}
	test, _ := t.(*testing.T)
	c.gateway = &gateway{t: test, config: options.config, dataDir: filepath.Join(t.TempDir(), "data"), cluster: c}
	for range options.nodes {
		c.newNode()
	}
	return c
}

func (c *cluster) newNode() *clusterNode {
	n := &clusterNode{gateway: &gateway{t: c.t, dataDir: c.dataDir}, owner: c, name: "node" + strconv.Itoa(c.added)}
	if c.options.host != nil {
		n.host = c.options.host(c.added)
	}
	c.added++
	c.nodes = append(c.nodes, n)
	return n
}

// writeFiles writes the file that most nodes share, and one for each that binds another address.
func (c *cluster) writeFiles(config string) {
	c.tb.Helper()
	replaceFile(c.tb, c.configFile(), config)
	for _, n := range c.nodes {
		if n.configFile() != c.configFile() {
			replaceFile(c.tb, n.configFile(), strings.ReplaceAll(config, "127.0.0.1:0", n.anyPort()))
		}
	}
}

func (n *clusterNode) configFile() string {
	if n.host.bind == "" {
		return n.owner.configFile()
	}
	return filepath.Join(filepath.Dir(n.dataDir), n.name+".yaml")
}

func (n *clusterNode) anyPort() string {
	return net.JoinHostPort(cmp.Or(n.host.bind, "127.0.0.1"), "0")
}

// environ is what a node's configuration has beyond its file.
func (n *clusterNode) environ() []string {
	c, urls := n.owner, n.host.urls
	if urls == nil {
		urls = c.options.nats.URLs()
	}
	variables := []string{
		"PONTOON_STORE__NATS__URLS=" + strings.Join(urls, ","),
		"PONTOON_ADMIN__ADDRESS=" + n.anyPort(),
		"PONTOON_CLUSTER__NAME=" + c.name,
		"PONTOON_CLUSTER__NODE=" + n.name,
		"PONTOON_CLUSTER__MEMBERS=" + strconv.Itoa(c.options.members),
		"PONTOON_CLUSTER__LEASE=" + c.options.lease.String(),
		"PONTOON_STORE__NATS__REPLICAS=" + strconv.Itoa(min(len(c.options.nats.URLs()), 3)),
	}
	if n.host.bind != "" {
		variables = append(variables, "PONTOON_AUTH__ANONYMOUS=true", "PONTOON_ADMIN__TOKEN="+clusterToken)
	}
	return append(variables, n.host.env...)
}

// command returns `pontoon ARGS --config FILE` as the node would run it.
func (n *clusterNode) command(args ...string) *exec.Cmd {
	args = slices.Concat(n.host.prefix, []string{binary}, args, []string{"--config", n.configFile()})
	return opsWithEnv(exec.Command(args[0], args[1:]...), append(n.environ(), "PONTOON_STORE__DIR="+n.dataDir)...)
}

// loaded returns the node's configuration as the node reads it.
func (n *clusterNode) loaded() *configs.Config {
	n.owner.tb.Helper()
	config, err := configs.Load(configs.Source{File: n.configFile(), Environ: append(os.Environ(), n.environ()...)})
	if err != nil {
		n.owner.tb.Fatal(err)
	}
	return config
}

// launch starts the node's process, and does not wait for it.
func (n *clusterNode) launch() {
	c := n.owner
	c.tb.Helper()
	if _, err := os.Stat(n.configFile()); err != nil {
		c.writeFiles(withListeners(c.config))
	}
	if c.process == nil {
		c.process = &process{output: new(transcript)}
	}
	n.frozen.Store(false)
	n.process = spawnTo(c.tb, n.command("serve"), c.output)
	c.gather()
}

// gather makes the cluster's process stand for those that its nodes have now.
func (c *cluster) gather() {
	var all []*process
	for _, n := range c.nodes {
		if n.process != nil {
			all = append(all, n.process)
		}
	}
	c.Cmd, c.Process = all[0].Cmd, processGroup{all[0].Process.Pid, all}
}

// start runs a node that has ended, under its old name, and returns once it is ready. Members may still move.
func (n *clusterNode) start() {
	n.owner.tb.Helper()
	n.launch()
	n.addresses = n.awaitReady(n.owner.tb)
}

func (n *clusterNode) signal(signal syscall.Signal) {
	n.owner.tb.Helper()
	if err := n.Process.Signal(signal); err != nil {
		n.owner.tb.Fatal(err)
	}
}

func (n *clusterNode) freeze() { n.frozen.Store(true); n.signal(syscall.SIGSTOP) }
func (n *clusterNode) thaw()   { n.signal(syscall.SIGCONT); n.frozen.Store(false) }

// stop ends the node with SIGTERM, which must succeed.
func (n *clusterNode) stop() {
	n.owner.tb.Helper()
	n.signal(syscall.SIGTERM)
	if status := n.wait(n.owner.tb); status != 0 {
		n.owner.tb.Fatalf("%s exited with %d", n.name, status)
	}
}

func (n *clusterNode) restart() { n.stop(); n.start() }

// running returns the nodes that have neither ended nor been frozen.
func (c *cluster) running() []*clusterNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *clusterNode) bool {
		return n.process == nil || n.hasExited() || n.frozen.Load()
	})
}

// next returns each running node in turn.
func (c *cluster) next() *clusterNode {
	nodes := c.running()
	if len(nodes) == 0 {
		nodes = c.nodes
	}
	return nodes[int(c.turn.Add(1))%len(nodes)]
}

// launch starts every node, with an empty log.
func (c *cluster) launch() {
	c.tb.Helper()
	c.writeFiles(withListeners(c.config))
	c.process = nil
	for _, n := range c.nodes {
		n.launch()
	}
}

func (c *cluster) start() {
	c.tb.Helper()
	c.launch()
	for _, n := range c.nodes {
		n.addresses = n.awaitReady(c.tb)
	}
	if c.addresses = c.nodes[0].addresses; len(c.nodes) > 1 {
		c.awaitSpread()
	}
}

// add starts a further node, and returns once it has its share of the members.
func (c *cluster) add() *clusterNode {
	c.tb.Helper()
	n := c.newNode()
	n.start()
	c.awaitSpread()
	return n
}

// remove stops a node for good, and returns once the others have its members.
func (c *cluster) remove(n *clusterNode) {
	c.tb.Helper()
	n.stop()
	c.nodes = slices.DeleteFunc(c.nodes, func(other *clusterNode) bool { return other == n })
	c.gather()
	c.awaitSpread()
}
