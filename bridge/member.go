package bridge

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/admin"
	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
	"pontoon/internal/link"
	"pontoon/internal/manage"
	"pontoon/routing"
)

const (
	// reopenDelay is the pause between tries to open a store that has failed.
	reopenDelay = time.Second
	slowOpening = 10 * time.Second
)

var (
	errRecovering = door.Refuse(door.Unavailable, "the gateway is recovering its store; try again shortly")
	errStopping   = errors.New("the gateway is stopping")
)

// member keeps an engine running on its journal. When the journal fails it opens both again, which
// replays what was committed. It is the core of a lone gateway.
type member struct {
	// settings are those of the store, which a reload leaves as they are.
	settings   configs.Store
	budget     *budget.Budget
	log        zerolog.Logger
	links      *link.Set
	firstLinks *link.Plan

	// changing is held to change config or to install an engine, and read-held to attach a client.
	changing sync.RWMutex
	config   atomic.Pointer[configs.Config]

	engine   atomic.Pointer[routing.Engine] // nil while there is none that can commit
	stopping atomic.Bool

	// These belong to run, until done is closed.
	dir   *embedded.Dir // nil without a store
	store *embedded.Store
	err   error

	cancel       context.CancelFunc
	done, failed chan struct{}
}

func newMember(config *configs.Config, links *link.Plan, budget *budget.Budget, log zerolog.Logger) *member {
	m := &member{settings: config.Store, budget: budget, log: log, done: make(chan struct{}), failed: make(chan struct{})}
	m.config.Store(config)
	m.links, m.firstLinks = link.NewSet(m, log), links
	return m
}

func (m *member) describe(options *admin.Options) {
	options.NotReady, options.Engine, options.Links = m.notReady, m.manager, m.links.List
}

func (m *member) local() []manage.Local {
	if engine := m.manager(); engine != nil {
		return []manage.Local{{Engine: engine, Links: m.links.List}}
	}
	return nil
}

func (m *member) apply(config *configs.Config, links *link.Plan, first func()) {
	m.links.Apply(links, func() { m.reconfigure(config, first) })
}

func (m *member) closeLinks() { m.links.Close() }

func (m *member) failure() <-chan struct{} { return m.failed }

// reconfigure calls first and then changes the engine's configuration. No client attaches in between,
// where it could have a login of the one configuration and the policies of the other.
func (m *member) reconfigure(config *configs.Config, first func()) {
	m.changing.Lock()
	defer m.changing.Unlock()
	first()
	m.config.Store(config)
	if engine := m.engine.Load(); engine != nil {
		engine.Reconfigure(config)
	}
}

// install makes an engine the one that clients get. There may have been a reload since it began to open.
func (m *member) install(engine *routing.Engine, opened *configs.Config) {
	m.changing.Lock()
	defer m.changing.Unlock()
	if latest := m.config.Load(); latest != opened {
		engine.Reconfigure(latest)
	}
	m.engine.Store(engine)
}

// Attach implements door.Engine.
func (m *member) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	m.changing.RLock()
	defer m.changing.RUnlock()
	if engine := m.engine.Load(); engine != nil {
		return engine.Attach(hello, watcher)
	}
	return nil, door.Welcome{}, errRecovering
}

// manager returns nil while there is no engine.
func (m *member) manager() manage.Engine {
	if engine := m.engine.Load(); engine != nil {
		return engine.Manager()
	}
	return nil
}

func (m *member) notReady() error {
	if m.stopping.Load() {
		return errStopping
	} else if m.engine.Load() == nil {
		return errRecovering
	}
	return nil
}

func (m *member) start() (err error) {
	if m.settings.Enabled {
		if m.dir, err = embedded.Lock(m.settings.Dir); err != nil {
			return err
		}
	}
	// A large store takes a while after a crash, and an operator should not think that the gateway hangs.
	slow := time.AfterFunc(slowOpening, func() { m.log.Info().Str("dir", m.settings.Dir).Msg("still reading the store") })
	defer slow.Stop()
	if err := m.open(); err != nil {
		_ = m.release() // the first error is the one to act on
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.cancel = cancel
	go m.run(ctx)
	m.links.Apply(m.firstLinks, func() {})
	return nil
}

func (m *member) open() (err error) {
	options := routing.Options{Config: m.config.Load(), MaxMemoryBytes: m.budget.KeptLimitBytes(), Budget: m.budget, Now: time.Now, Log: m.log}
	if m.dir != nil {
		if m.store, err = m.dir.Open(m.log); err != nil {
			return m.dir.Explain(err)
		}
		options.Journal = m.store.Log
		options.MaxStoreBytes = min(cmp.Or(int64(m.settings.MaxSize), math.MaxInt64), m.dir.UsableBytes())
	}
	engine, err := routing.Open(options)
	if err != nil {
		m.closeStore()
		return m.dir.Explain(err)
	}
	if m.dir != nil {
		m.log.Info().Str("dir", m.settings.Dir).Int64("max_size", options.MaxStoreBytes).Msg("the store is open")
	}
	m.install(engine, options.Config)
	return nil
}

func (m *member) run(ctx context.Context) {
	defer close(m.done)
	for {
		if m.err = m.engine.Load().Run(ctx); m.err == nil {
			return
		}
		m.engine.Store(nil)
		m.closeStore()
		for m.err = m.dir.Explain(m.err); m.err != nil; m.err = m.open() {
			if errors.Is(m.err, journal.ErrDamaged) || errors.Is(m.err, journal.ErrFenced) || errors.Is(m.err, journal.ErrMismatch) {
				close(m.failed)
				return
			}
			m.log.Error().Err(m.err).Msg("the store has failed; clients are refused until it is back")
			select {
			case <-ctx.Done():
				return
			case <-time.After(reopenDelay):
			}
		}
	}
}

func (m *member) drain(ctx context.Context) {
	m.stopping.Store(true)
	if engine := m.engine.Load(); engine != nil {
		engine.Drain(ctx)
	}
}

func (m *member) stop() error {
	m.cancel()
	<-m.done
	if m.err == nil && m.store != nil {
		m.err = m.store.Log.Seal()
	}
	return errors.Join(m.err, m.release())
}

func (m *member) closeStore() {
	if m.store != nil {
		m.store.Close()
		m.store = nil
	}
}

func (m *member) release() error {
	if m.dir == nil {
		return nil
	}
	m.closeStore()
	return m.dir.Close()
}
