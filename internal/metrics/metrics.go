// Package metrics turns one node's statistics into Prometheus metrics. It asks for them at each scrape, so traffic
// pays nothing for it. No label has a value that a client can choose.
package metrics

import (
	"net/http"
	"runtime"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"pontoon/configs"
	"pontoon/internal/manage"
	"pontoon/internal/socket"
	"pontoon/internal/version"
)

// Node is what a scrape reads.
type Node struct {
	Config   func() *configs.Config
	NotReady func() error
	// Members returns those that the node holds, which is none while it recovers.
	Members func() []manage.Local
	// Tallies has one for each listener, by name.
	Tallies map[string]*socket.Tally
	Reloads *Reloads
}

// Reloads counts a node's reloads. It is safe for concurrent use.
type Reloads struct {
	succeeded, failed atomic.Uint64
	lastFailed        atomic.Bool
	restartKeys       atomic.Int64
}

// Succeeded notes a reload that has left some keys for a restart.
func (r *Reloads) Succeeded(restartKeys int) {
	r.succeeded.Add(1)
	r.lastFailed.Store(false)
	r.restartKeys.Store(int64(restartKeys))
}

// Failed notes a reload that has changed nothing.
func (r *Reloads) Failed() {
	r.failed.Add(1)
	r.lastFailed.Store(true)
}

// Handler serves a node's metrics, with those of the Go runtime and the process.
func Handler(node Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type collector Node

// Describe leaves the collector unchecked, since its series come and go with members and reloads.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	s, config := scrape{metrics: metrics}, c.Config()
	s.gauge("build_info", "Always 1.", 1, "version", version.Number, "go_version", runtime.Version())
	s.gauge("ready", "1 if /readyz passes.", bit(c.NotReady() == nil))
	s.gauge("cluster_members", "Members that the configuration has. It is the same on every node.", float64(config.Cluster.Members))
	s.counter("config_reloads_total", "Reloads.", c.Reloads.succeeded.Load(), "result", "success")
	s.counter("config_reloads_total", "Reloads.", c.Reloads.failed.Load(), "result", "failure")
	s.gauge("config_last_reload_successful", "0 while the latest reload has failed.", bit(!c.Reloads.lastFailed.Load()))
	s.gauge("config_restart_required_keys", "Keys that have changed, and wait for a restart.", float64(c.Reloads.restartKeys.Load()))
	for _, l := range config.Listeners {
		s, tally := s.with("listener", l.Name, "protocol", l.Protocol), c.Tallies[l.Name]
		s.counter("logins_refused_total", "Logins that were refused.", tally.RefusedLogins())
		for cause, count := range tally.Ended() {
			s.counter("connections_ended_total", "Connections that have ended, with or without a login.", count, "cause", cause)
		}
	}
	s.members(config, c.Members())
}
