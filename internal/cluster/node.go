// Package cluster runs one node of a cluster: it serves the members that it holds leases on, and gives its
// own clients, links and operators a way to all members.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/budget"
	"pontoon/internal/cluster/lease"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/cluster/survey"
	"pontoon/internal/journal"
	"pontoon/internal/journal/external"
	"pontoon/internal/link"
	"pontoon/internal/manage"
)

const (
	// joinPatience bounds the wait for NATS to let a node in, once it has been reached.
	joinPatience = time.Minute
	// readyPatience bounds one look at whether all members are served.
	readyPatience = 500 * time.Millisecond
	slowStart     = 10 * time.Second
)

var errStopping = errors.New("the gateway is stopping")

// Node is the door.Engine of a gateway whose store is on NATS servers.
type Node struct {
	// Survey is the operators' view of the whole cluster.
	Survey *survey.Survey

	budget *budget.Budget
	log    zerolog.Logger
	places atomic.Pointer[placement.Map]
	// name and silence come from keys that a reload leaves as they are.
	name    string
	silence time.Duration

	// Start sets these, before leases.
	store           *external.Cluster
	conn, leaseConn *nats.Conn
	stopFollowing   []func()
	leases          atomic.Pointer[lease.Node]

	held   []atomic.Pointer[member]
	trunks []trunk
	// carrying has the carriers, some of which may outlast their member.
	carrying sync.WaitGroup
	// applying is held to change the configuration or the members that it applies to, and guards plan.
	applying sync.Mutex
	plan     *link.Plan
	// changing is held while engines get a configuration, and read-held to attach a client to one.
	changing sync.RWMutex

	// stopping ends at Drain.
	stopping context.Context
	stop     context.CancelFunc
	// cutOff keeps the stop from waiting a whole lease for a node that is silent.
	cutOff *time.Timer
	// failures has what keeps a member from opening for good, until the node has started.
	failures chan error
}

// New returns a node that has yet to be started.
func New(config *configs.Config, plan *link.Plan, budget *budget.Budget, log zerolog.Logger) *Node {
	n := &Node{
		budget: budget, log: log, name: config.Cluster.Name, silence: config.Cluster.Lease, plan: plan, failures: make(chan error, 1),
		held: make([]atomic.Pointer[member], config.Cluster.Members), trunks: make([]trunk, config.Cluster.Members),
	}
	n.places.Store(placement.New(config))
	n.stopping, n.stop = context.WithCancel(context.Background())
	n.Survey = survey.New(survey.Options{Node: config.Cluster.Node, Map: n.Map, View: n.view, Local: n.forSurvey, Dial: n.dialAdmin})
	return n
}

// Map returns the placement in force.
func (n *Node) Map() *placement.Map { return n.places.Load() }

func (n *Node) view() lease.View {
	if leases := n.leases.Load(); leases != nil {
		return leases.View()
	}
	return lease.View{}
}

func (n *Node) forSurvey(number int) (survey.Member, bool) {
	if m := n.held[number].Load(); m != nil {
		return m.forSurvey(), true
	}
	return survey.Member{}, false
}

// Start joins the cluster, and returns when every member is served, here or elsewhere. After an error
// nothing is left running.
func (n *Node) Start() (err error) {
	config := n.Map().Config()
	if n.store, err = external.Connect(n.stopping, config, n.log); err != nil {
		return err
	}
	if err = n.join(config); err == nil {
		err = n.awaitMembers()
	}
	if err != nil {
		n.Drain()
		n.Close()
	}
	return err
}

func (n *Node) join(config *configs.Config) (err error) {
	// Renewals have a connection of their own, so that they never wait behind messages.
	if n.conn, err = n.store.Dial("members"); err != nil {
		return err
	} else if n.leaseConn, err = n.store.Dial("leases"); err != nil {
		return err
	}
	for _, conn := range [...]*nats.Conn{n.conn, n.leaseConn, n.store.Conn()} {
		stop, err := lease.Follow(conn, n.name, config.Cluster.Lease)
		if err != nil {
			return err
		}
		n.stopFollowing = append(n.stopFollowing, stop)
	}
	ctx, cancel := context.WithTimeout(n.stopping, joinPatience)
	defer cancel()
	leases, err := lease.Join(ctx, n.leaseConn, lease.Options{
		Cluster: n.name, Node: config.Cluster.Node, Members: config.Cluster.Members, Replicas: n.store.Replicas(),
		Lease: config.Cluster.Lease, Log: n.log, Hold: n.hold,
	})
	n.leases.Store(leases)
	return err
}

func (n *Node) awaitMembers() error {
	slow := time.NewTicker(slowStart)
	defer slow.Stop()
	for why := n.NotReady(); why != nil; why = n.NotReady() {
		select {
		case err := <-n.failures:
			return err
		case <-slow.C:
			n.log.Info().Str("reason", why.Error()).Msg("still waiting for the cluster's members")
		case <-time.After(retryInterval):
		}
	}
	return nil
}

// noteFailure stops a start at damage. A node that is running keeps serving the other members.
func (n *Node) noteFailure(err error) {
	if errors.Is(err, journal.ErrDamaged) || errors.Is(err, journal.ErrMismatch) {
		select {
		case n.failures <- fmt.Errorf("%w; see pontoon store verify", err):
		default:
		}
	}
}

// NotReady returns why some client could not be served, or nil.
func (n *Node) NotReady() error {
	if n.stopping.Err() != nil {
		return errStopping
	} else if n.leases.Load() == nil {
		return errors.New("the gateway is joining its cluster")
	}
	ctx, cancel := context.WithTimeout(n.stopping, readyPatience)
	defer cancel()
	view := n.view()
	for number := range n.held {
		if m := n.held[number].Load(); m != nil {
			if err := m.serves(); err != nil {
				return err
			}
		} else if holder, found := view.Holder(number); !found || holder.Silent {
			return errMoving(number)
		} else if _, err := n.trunkTo(ctx, number); err != nil {
			return err
		}
	}
	return nil
}

// Manager returns nil until the node has joined.
func (n *Node) Manager() manage.Engine {
	if n.leases.Load() == nil {
		return nil
	}
	return n.Survey
}

// install makes a member reachable. There may have been a reload since it began to open.
func (n *Node) install(m *member, opened *configs.Config) {
	n.applying.Lock()
	defer n.applying.Unlock()
	if latest := n.Map().Config(); latest != opened {
		m.engine.Reconfigure(ownConfig(latest))
	}
	n.held[m.number].Store(m)
}

func (n *Node) uninstall(m *member) {
	n.applying.Lock()
	defer n.applying.Unlock()
	n.held[m.number].Store(nil)
}

func (n *Node) startLinks(m *member) {
	n.applying.Lock()
	defer n.applying.Unlock()
	m.links.Apply(n.planOf(m), func() {})
}

func (n *Node) planOf(m *member) *link.Plan {
	return n.plan.Only(func(name string) bool { return n.Map().OfLink(name) == m.number })
}

// Reconfigure calls first, and then gives this node's members and their links another configuration.
func (n *Node) Reconfigure(config *configs.Config, plan *link.Plan, first func()) {
	n.applying.Lock()
	defer n.applying.Unlock()
	n.plan = plan
	var members []*member
	apply := func() {
		n.changing.Lock()
		defer n.changing.Unlock()
		first()
		n.places.Store(placement.New(config))
		for _, m := range members {
			m.engine.Reconfigure(ownConfig(config))
		}
	}
	for i := range n.held { // all links that change stop before that, and start after it
		if m, inner := n.held[i].Load(), apply; m != nil {
			members, apply = append(members, m), func() { m.links.Apply(n.planOf(m), inner) }
		}
	}
	apply()
}

// Drain admits no more clients, and hands this node's members over. Connections to other nodes' members go on,
// until the time to drain is over.
func (n *Node) Drain() {
	if n.stop(); n.cutOff == nil {
		n.cutOff = time.AfterFunc(n.Map().Config().Limits.DrainTimeout+farewellTime, n.closeTrunks)
	}
	if leases := n.leases.Load(); leases != nil {
		leases.Leave()
	}
}

// Close follows Drain, and ends those too.
func (n *Node) Close() {
	n.Survey.Close()
	for _, stop := range n.stopFollowing {
		stop()
	}
	n.cutOff.Stop()
	n.closeTrunks()
	n.carrying.Wait()
	for _, conn := range [...]*nats.Conn{n.conn, n.leaseConn} {
		if conn != nil {
			conn.Close()
		}
	}
	n.store.Close()
}
