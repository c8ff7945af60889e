package bridge

import (
	"context"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/cluster"
	"pontoon/internal/door"
	"pontoon/internal/link"
	"pontoon/internal/manage"
)

// core is the engines and links behind a gateway's listeners: a lone member, or a node of a cluster.
type core interface {
	door.Engine
	// describe gives the admin port its view.
	describe(*admin.Options)
	// local returns the members that are served here.
	local() []manage.Local
	start() error
	// apply calls first, and then changes the configuration of engines and links.
	apply(config *configs.Config, links *link.Plan, first func())
	// drain ends the connections to the engines that are here, and closeLinks follows it.
	drain(context.Context)
	closeLinks()
	stop() error
	// failure is closed if the store fails in a way that waiting cannot cure.
	failure() <-chan struct{}
}

// node is the core of a gateway whose store is on NATS servers. Its links come and go with its members.
type node struct{ *cluster.Node }

func (n node) describe(options *admin.Options) {
	options.NotReady, options.Engine, options.Links, options.Cluster = n.NotReady, n.Manager, n.Survey.Links, n.Survey.Cluster
	options.Glance = n.Survey.Glance
}

func (n node) local() []manage.Local { return n.Survey.Local() }

func (n node) start() error { return n.Start() }

func (n node) apply(config *configs.Config, links *link.Plan, first func()) {
	n.Reconfigure(config, links, first)
}

func (n node) drain(context.Context) { n.Drain() }

func (n node) closeLinks() {}

func (n node) stop() error {
	n.Close()
	return nil
}

// failure never comes, since one member's damage is no reason to stop serving the others.
func (n node) failure() <-chan struct{} { return nil }
