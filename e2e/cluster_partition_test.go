package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/natstest"
)

// partitionHosts are the three NATS servers, and then the three nodes.
const partitionHosts = 6

// partitionNetwork is hosts in network namespaces on one bridge. The test is on it too, and is never cut off.
type partitionNetwork struct {
	t      *testing.T
	name   string
	subnet string // the first three numbers of an address
}

func newPartitionNetwork(t *testing.T) *partitionNetwork {
	need(t, "ip", "-V")
	need(t, "unshare", "--net", "nft", "add", "table", "inet", "probe") // which takes root
	n := &partitionNetwork{t: t, name: fmt.Sprintf("pontoon%05x", rand.IntN(1<<20)), subnet: partitionSubnet(t)}
	hub := n.name + "-hub"
	n.addNamespace(hub)
	n.ip("", "link add "+n.name+" type veth peer name test netns "+hub, "addr add "+n.subnet+".254/24 dev "+n.name, "link set "+n.name+" up")
	n.ip(hub, "link add hub type bridge", "link set hub up", "link set test master hub up")
	for host := range partitionHosts {
		n.addNamespace(n.namespace(host))
		n.ip(hub, fmt.Sprintf("link add host%d type veth peer name eth0 netns %s", host, n.namespace(host)), fmt.Sprintf("link set host%d master hub up", host))
		n.ip(n.namespace(host), "addr add "+n.address(host)+"/24 dev eth0", "link set eth0 up", "link set lo up")
	}
	return n
}

// partitionSubnet returns a part of the range for tests (RFC 2544) in which this machine has no address.
func partitionSubnet(t *testing.T) string {
	addresses, err := net.InterfaceAddrs()
	opsCheck(t, err)
	for _, i := range rand.Perm(512) {
		subnet := fmt.Sprintf("198.%d.%d", 18+i/256, i%256)
		if !slices.ContainsFunc(addresses, func(a net.Addr) bool { return a.(*net.IPNet).Contains(net.ParseIP(subnet + ".1")) }) {
			return subnet
		}
	}
	t.Fatal("this machine uses all of 198.18.0.0/15")
	return ""
}

func (n *partitionNetwork) namespace(host int) string { return fmt.Sprintf("%s-%d", n.name, host) }
func (n *partitionNetwork) address(host int) string   { return fmt.Sprintf("%s.%d", n.subnet, host+1) }
func (n *partitionNetwork) prefix(host int) []string {
	return []string{"ip", "netns", "exec", n.namespace(host)}
}

func (n *partitionNetwork) run(input string, line ...string) {
	n.t.Helper()
	command := exec.Command(line[0], line[1:]...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		n.t.Fatalf("%q with %q: %v\n%s", line, input, err, output)
	}
}

// ip runs commands in a namespace, or with none in the test's own.
func (n *partitionNetwork) ip(namespace string, commands ...string) {
	n.t.Helper()
	line := []string{"ip", "-batch", "-"}
	if namespace != "" {
		line = slices.Insert(line, 1, "-netns", namespace)
	}
	n.run(strings.Join(commands, "\n")+"\n", line...)
}

// addNamespace deletes it when the test ends, and its links go with it.
func (n *partitionNetwork) addNamespace(name string) {
	n.ip("", "netns add "+name)
	n.t.Cleanup(func() { n.ip("", "netns delete "+name) })
}

// cut drops, without a word, all packets between some hosts and the others.
func (n *partitionNetwork) cut(side ...int) { n.cutAmong(partitionHosts, side...) }

// cutAmong is cut for only the first so many hosts. The rest reach everyone.
func (n *partitionNetwork) cutAmong(hosts int, side ...int) {
	for host := range hosts {
		rules := "flush ruleset\nadd table inet cut\nadd chain inet cut input { type filter hook input priority 0; }\n"
		for other := range hosts {
			if slices.Contains(side, host) != slices.Contains(side, other) {
				rules += "add rule inet cut input ip saddr " + n.address(other) + " drop\n"
			}
		}
		n.run(rules, append(n.prefix(host), "nft", "-f", "-")...)
	}
}

func (n *partitionNetwork) heal(r *faultsRun) {
	n.cut()
	r.awaitReplicas()
}

// isolate cuts a node off, with any NATS servers, until the others serve everyone. Its clients still reach it.
func (n *partitionNetwork) isolate(r *faultsRun, servers ...int) {
	node := r.victim()
	witnesses := r.witness(node)
	n.cut(append(servers, 3+slices.Index(r.nodes, node))...)
	r.began = time.Now()
	witnesses.replace()
	r.recover()
	witnesses.replacing.Wait()
	witnesses.hear()
	n.heal(r)
}

func faultsOfTheNetwork(t *testing.T) {
	n := newPartitionNetwork(t)
	servers := natstest.StartWith(t, natstest.Options{Servers: 3, Hosts: []string{n.address(0), n.address(1), n.address(2)}, Prefix: n.prefix})
	runFaults(t, clusterOptions{nats: servers, host: func(node int) clusterHost {
		// Each server has a node at first. That learns of the other servers from it.
		return clusterHost{prefix: n.prefix(3 + node), bind: n.address(3 + node), urls: servers.URLs()[node : node+1]}
	}}, []fault{
		{"cut a NATS server off from the other servers, but not from the gateways", false, func(r *faultsRun) {
			n.cutAmong(3, (r.leaseLeader()+1)%3)
			r.began = time.Now()
			r.recover()
			r.awaitSpread()
			n.heal(r)
		}},
		{"cut a gateway off", false, func(r *faultsRun) { n.isolate(r) }},
		{"cut a gateway off with the NATS leader of the leases", true, func(r *faultsRun) { n.isolate(r, r.leaseLeader()) }},
		{"cut the NATS leader of a journal off", true, func(r *faultsRun) {
			n.cut(r.journalLeader())
			r.began = time.Now()
			r.recover()
			n.heal(r)
		}},
	})
}
