// Package bridge assembles a gateway from a configuration, and runs it.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/cluster"
	"pontoon/internal/door"
	"pontoon/internal/metrics"
	"pontoon/internal/mqtt"
	"pontoon/internal/socket"
	"pontoon/internal/stomp"
	"pontoon/internal/version"
)

// farewellTime is what connections get for their last words, even if draining took all its time.
const farewellTime = time.Second

// Gateway is a running gateway.
type Gateway struct {
	log       zerolog.Logger
	addresses map[string]net.Addr
	admin     *admin.Server
	core      core
	servers   []*socket.Server
	tallies   map[string]*socket.Tally // by listener
	reloads   metrics.Reloads
	close     func() error

	adminAddress net.Addr
	// availableBytes and messageBytes are the memory there was at the start, and the largest message it has room for.
	availableBytes int64
	messageBytes   configs.Size
	files          *Files // nil if there are none to follow

	// reloading is held for the whole of a reload, and guards running.
	reloading sync.Mutex
	running   bool
	current   atomic.Pointer[generation]

	// background has the budget's sweeper and the watcher of files.
	background     sync.WaitGroup
	stopBackground context.CancelFunc
}

// Start binds the ports, recovers the store and begins to serve. The configuration must come from
// [configs.Load]. Each line of an error tells an operator what to do.
func Start(config *configs.Config, log zerolog.Logger) (*Gateway, error) {
	return start(config, nil, log)
}

func start(config *configs.Config, files *Files, log zerolog.Logger) (*Gateway, error) {
	first, err := open(config, nil, log)
	if err != nil {
		return nil, err
	}
	g := &Gateway{log: log, addresses: map[string]net.Addr{}, availableBytes: availableBytes(), files: files}
	g.current.Store(first)
	g.close = sync.OnceValue(g.stop)
	config = fitted(config, g.availableBytes)
	budget := newBudget(config)
	if g.messageBytes = messageRoom(config); config.UsesNATS() {
		g.core = node{cluster.New(config, first.links, budget, log)}
	} else {
		g.core = newMember(config, first.links, budget, log)
	}
	adminListener, listeners, err := bind(config)
	if err != nil {
		first.close()
		return nil, err
	}
	// Health passes during recovery. Clients that come meanwhile wait in the accept queue.
	g.serveAdmin(adminListener)
	first.warnOfAdminFiles(log)
	if err := g.core.start(); err != nil {
		closeAll(listeners)
		_ = g.admin.Close() // the first error is the one to act on
		first.close()
		return nil, err
	}
	var ctx context.Context
	ctx, g.stopBackground = context.WithCancel(context.Background())
	g.background.Go(func() { budget.Run(ctx) })
	g.reloading.Lock() // a client that has been served may ask for a reload at once
	defer g.reloading.Unlock()
	protocols := map[string]func(*socket.Conn) socket.Protocol{
		"mqtt":  mqtt.Protocol(config.Store.Enabled),
		"stomp": stomp.Protocol(config.Store.Enabled, "Pontoon/"+version.Number),
	}
	for i, listener := range listeners {
		settings := &config.Listeners[i]
		g.addresses[settings.Name] = listener.Addr()
		g.servers = append(g.servers, socket.Serve(listener, socket.Options{
			Settings: first.settings(i), Engine: g.core, Budget: budget, Log: log, Tally: g.tallies[settings.Name], NewProtocol: protocols[settings.Protocol],
		}))
		log.Info().Str("listener", settings.Name).Str("protocol", settings.Protocol).Stringer("address", listener.Addr()).Msg("listening")
	}
	if g.running = true; files != nil {
		noted := files.tried
		g.background.Go(func() { g.watch(ctx, noted) })
	}
	log.Info().Str("protocol", "admin").Stringer("address", adminListener.Addr()).Msg("listening")
	log.Info().Str("version", version.Number).Int64("max_memory", int64(config.Limits.MaxMemory)).Msg("ready")
	return g, nil
}

func (g *Gateway) serveAdmin(listener net.Listener) {
	g.adminAddress = listener.Addr()
	options := admin.Options{
		Access: adminAccess(g.current.Load(), g.adminAddress), Log: g.log, Door: g.core,
		Config: func() *configs.Config { return g.current.Load().config },
	}
	g.core.describe(&options)
	g.tallies = map[string]*socket.Tally{}
	for _, l := range options.Config().Listeners {
		g.tallies[l.Name] = new(socket.Tally)
	}
	options.Metrics = metrics.Handler(metrics.Node{
		Config: options.Config, NotReady: options.NotReady, Members: g.core.local, Tallies: g.tallies, Reloads: &g.reloads,
	})
	if g.files != nil {
		options.Reload = g.reloadForOperator
	}
	g.admin = admin.Serve(listener, options)
}

func bind(config *configs.Config) (adminListener net.Listener, listeners []net.Listener, err error) {
	for _, settings := range config.Listeners {
		listener, err := listen(settings.Address, fmt.Sprintf("the listener %q", settings.Name))
		if err != nil {
			closeAll(listeners)
			return nil, nil, err
		}
		listeners = append(listeners, socket.LimitUnsent(listener.(*net.TCPListener)))
	}
	if adminListener, err = listen(config.Admin.Address, "the admin port"); err != nil {
		closeAll(listeners)
	}
	return adminListener, listeners, err
}

func listen(address, what string) (net.Listener, error) {
	network := "tcp"
	if host, _, _ := net.SplitHostPort(address); net.ParseIP(host).To4() != nil {
		network = "tcp4" // Go would otherwise take 0.0.0.0 to mean IPv6 as well
	}
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // Go's default makes each accept set up a multipath socket, and then drop it
	listener, err := plain.Listen(context.Background(), network, address)
	if err == nil {
		return listener, nil
	}
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		err = cause.Err
	}
	return nil, fmt.Errorf("%s cannot listen on %s: %w; free the port, or set another address in the config", what, address, err)
}

// adminAccess goes by the address that was bound, since a name may resolve to any.
func adminAccess(n *generation, bound net.Addr) admin.Access {
	settings := n.config.Admin
	host, _, _ := net.SplitHostPort(settings.Address) // it has been listened on
	tcp, isTCP := bound.(*net.TCPAddr)
	access := admin.Access{Token: settings.Token, ReadToken: settings.ReadToken, Loopback: isTCP && tcp.IP.IsLoopback(), Host: host}
	if n.adminTLS != nil {
		access.TLS = n.adminTLS.Config()
	}
	return access
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		_ = listener.Close() // it has accepted nothing
	}
}

// Address returns where the listener of that name is bound, or nil if there is none.
func (g *Gateway) Address(listener string) net.Addr { return g.addresses[listener] }

// Failed is closed if the store fails in a way that waiting cannot cure. Close then returns why.
func (g *Gateway) Failed() <-chan struct{} { return g.core.failure() }

// Close stops accepting, drains the connections for up to limits.drain_timeout, commits what is
// left and releases the store.
func (g *Gateway) Close() error { return g.close() }

func (g *Gateway) stop() error {
	g.log.Info().Msg("stopping")
	g.reloading.Lock()
	g.running = false
	g.reloading.Unlock()
	last := g.current.Load()
	defer last.close()
	for _, server := range g.servers {
		server.StopAccepting()
	}
	draining, cancelDraining := context.WithTimeout(context.Background(), last.config.Limits.DrainTimeout)
	defer cancelDraining()
	g.core.drain(draining)

	parting, cancelParting := context.WithTimeout(context.Background(), farewellTime)
	defer cancelParting()
	var closing sync.WaitGroup
	for _, server := range g.servers {
		server.EndAll(door.Refuse(door.ShuttingDown, "%v", errStopping)) // those whose members are on other nodes are left
		closing.Go(func() { server.Close(parting) })
	}
	closing.Go(g.core.closeLinks)
	closing.Wait()
	g.stopBackground()
	g.background.Wait()
	err := errors.Join(g.core.stop(), g.admin.Close())
	g.log.Info().Msg("stopped")
	return err
}
