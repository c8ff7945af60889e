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
	openAttempts  = 5
	minCacheBytes = 1 << 20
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
	defer lose()
	defer cancelAt(held.Lost(), lose)()
	config := n.Map().Config()
	stopWatching := cancelAt(held.Wanted(), lose) // a replay can be long, and would be for nothing
	store, err := m.open(lasts, held, config)
	stopWatching()
	select {
	case <-held.Wanted():
		err = nil
	default:
		if err == nil {
			err = m.run(held, store, config)
		}
	}
	if store != nil {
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

// cancelAt calls cancel if signal is closed before stop has returned.
func cancelAt(signal <-chan struct{}, cancel context.CancelFunc) (stop func()) {
	stopped := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		select {
		case <-signal:
			cancel()
		case <-stopped:
		}
	})
	return func() {
		close(stopped)
		watching.Wait()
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
	carriers := m.startCarriers()
	host, err := m.listen()
	if err == nil {
		carriers.awaitTries()
		m.isOpen.Store(true)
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
	carriers.stop()
	host.close()
	m.links.Close()
	carriers.awaitEnd()
	stopRunning()
	if <-ended; err == nil && failure == nil {
		return store.Log.Seal()
	}
	return errors.Join(err, failure)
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
