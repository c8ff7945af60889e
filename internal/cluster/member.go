package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/cluster/lease"
	"pontoon/internal/cluster/survey"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/external"
	"pontoon/internal/link"
	"pontoon/internal/logging"
	"pontoon/internal/manage"
	"pontoon/routing"
)

const (
	// openAttempts bounds the tries while the last holder's commits are still landing.
	openAttempts = 5
	// carrierPatience is how long a member waits for its outboxes to connect before it admits clients.
	carrierPatience = 500 * time.Millisecond
	minCacheBytes   = 1 << 20
)

// member is one that this node holds.
type member struct {
	node         *Node
	number       int
	log, sampled zerolog.Logger
	engine       *routing.Engine
	links        *link.Set
	// isOpen says that clients may come. Other members' outboxes may before that.
	isOpen atomic.Bool
}

// ownConfig gives a member its share of the cache.
func ownConfig(config *configs.Config) *configs.Config {
	own := *config
	own.Store.Cache = max(own.Store.Cache/configs.Size(config.Cluster.Members), min(own.Store.Cache, minCacheBytes))
	return &own
}

// hold serves a member until its lease is lost or wanted, or its journal fails.
func (n *Node) hold(held *lease.Lease) {
	m := &member{node: n, number: held.Member(), log: n.log.With().Int("member", held.Member()).Logger()}
	m.sampled, m.links = logging.Sampled(m.log), link.NewSet(n, m.log)
	lasts, lose := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer lose()
	watching.Go(func() {
		select {
		case <-held.Lost():
			lose()
		case <-lasts.Done():
		}
	})
	config := n.Map().Config()
	store, err := m.open(lasts, held, config)
	if err == nil {
		err = m.run(held, store, config)
		store.Close()
	}
	switch {
	case held.Err() != nil:
		m.log.Warn().Err(held.Err()).Msg("lost a member; its connections are closed")
	case err != nil:
		m.log.Error().Err(err).Msg("a member's store has failed; its clients are refused until it is back")
		n.noteFailure(err)
	default:
		m.log.Info().Msg("handed a member over")
	}
}

// open replays the journal and fences it. The store is closed when ctx ends, which fails a commit under way.
func (m *member) open(ctx context.Context, held *lease.Lease, config *configs.Config) (store *external.Store, err error) {
	n := m.node
	for range openAttempts {
		if store, err = n.store.Open(ctx, m.number); err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, store.Close)
		m.engine, err = routing.Open(routing.Options{
			Config: ownConfig(config), Journal: store.Log, MaxStoreBytes: store.MaxBytes, Member: m.number, Lease: held.Err,
			MaxMemoryBytes: n.budget.KeptLimitBytes(), Budget: n.budget, Now: time.Now, Log: m.log,
		})
		if err == nil {
			return store, nil
		} else if store.Close(); held.Err() != nil || !errors.Is(err, journal.ErrConflict) && !errors.Is(err, journal.ErrFenced) {
			break
		}
	}
	return nil, err
}

func (m *member) run(held *lease.Lease, store *external.Store, opened *configs.Config) error {
	running, stopRunning := context.WithCancel(context.Background())
	defer stopRunning()
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		failure = m.engine.Run(running)
	}()
	m.node.install(m, opened)
	carrying, stopCarrying := context.WithCancel(context.Background())
	carriers := m.startCarriers(carrying)
	host, err := m.listen()
	if err == nil {
		m.awaitCarriers(carriers.tried)
		m.node.startLinks(m)
		m.log.Info().Int64("max_size", store.MaxBytes).Msg("serving a member")
		select {
		case <-held.Wanted():
		case <-ended:
		}
	}
	m.isOpen.Store(false)
	host.stopListening()
	draining, cancel := context.WithTimeout(context.Background(), m.node.Map().Config().Limits.DrainTimeout)
	defer cancel()
	m.engine.Drain(draining)
	m.node.uninstall(m)
	stopCarrying()
	host.close()
	m.links.Close()
	carriers.ended.Wait()
	stopRunning()
	if <-ended; err == nil && failure == nil {
		return store.Log.Seal()
	}
	return errors.Join(err, failure)
}

type carriers struct {
	tried chan struct{} // has a place for each
	ended sync.WaitGroup
}

func (m *member) startCarriers(ctx context.Context) *carriers {
	members := m.node.Map().Members()
	c := &carriers{tried: make(chan struct{}, members-1)}
	for to := range members {
		if to != m.number {
			c.ended.Go(func() { m.carry(ctx, to, sync.OnceFunc(func() { c.tried <- struct{}{} })) })
		}
	}
	return c
}

// awaitCarriers keeps the first Direct messages from being missed for want of a way to the other members.
func (m *member) awaitCarriers(tried <-chan struct{}) {
	defer m.isOpen.Store(true)
	timeout := time.After(carrierPatience)
	for range cap(tried) {
		select {
		case <-tried:
		case <-timeout:
			return
		}
	}
}

// Attach implements door.Engine, for this node's connections and for others'.
func (m *member) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	if hello.Peer == nil && !m.isOpen.Load() {
		return nil, door.Welcome{}, errMoving(m.number)
	}
	m.node.changing.RLock()
	defer m.node.changing.RUnlock()
	return m.engine.Attach(hello, watcher)
}

func (m *member) forSurvey() survey.Member {
	return survey.Member{Engine: m.engine.Manager(), Links: m.links.List}
}

func (m *member) serves() error {
	if !m.isOpen.Load() {
		return errMoving(m.number)
	}
	return m.engine.Manager().(manage.Member).Serves()
}
