// Package routing is the topic engine: matching, subscriptions, queues, dead letters, retained
// messages and order. It knows nothing of sockets, protocols or NATS.
//
// One mutex guards all state, and no I/O happens under it. Connections change state through
// [door.Attachment], which gathers entries for the journal and holds back each event until the
// entries that it depends on are committed. [Engine.Run] makes the commits.
package routing

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/btree"

	"pontoon/configs"
	"pontoon/internal/budget"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/routing/internal/records"
	"pontoon/routing/internal/timers"
	"pontoon/routing/internal/topicmap"
	"pontoon/routing/internal/trie"
)

const (
	// tickInterval is the precision of expiry and delays.
	tickInterval = 50 * time.Millisecond
	// Entries that nothing waits for, such as a consumer's acknowledgements, wait for company, since a commit of
	// their own would hold up the publish that tends to follow them. They wait twice as long as the last took, within these.
	minUnhurriedDelay, maxUnhurriedDelay = time.Millisecond, 20 * time.Millisecond
)

// Journal is the log in which an engine keeps its durable state. [journal.Log] documents it.
type Journal interface {
	Snapshot() *journal.Snapshot
	Fence() error
	Incarnation() uint32
	Bounds() (start, replayFrom, end journal.Position)
	Commit(at journal.Position, data []byte) error
	Read(at journal.Position, size int) ([]byte, error)
	Checkpoint(replayFrom, keepFrom journal.Position) error
}

// Options configure an engine.
type Options struct {
	Config *configs.Config
	// Journal is nil for an engine that carries only Direct traffic.
	Journal Journal
	// MaxStoreBytes and MaxMemoryBytes are the config's limits with "auto" worked out.
	MaxStoreBytes, MaxMemoryBytes int64
	// Budget has the connections, which count against MaxMemoryBytes too. With nil they are free.
	Budget *budget.Budget
	// Member says which of the cluster's this is. Lease, if set, returns an error once it may no longer serve.
	Member int
	Lease  func() error
	Now    func() time.Time
	Log    zerolog.Logger
}

// Engine is one member of a gateway. After a failure of its journal it serves nobody, and a new
// one must be opened.
type Engine struct {
	options Options
	logs    logs
	// work tells Run that there is something to commit or to do, or that the engine has failed.
	work chan struct{}
	// unhurried tells Run that there is something to commit for which nothing waits.
	unhurried chan struct{}
	// hasChores spares each commit a wait for the lock.
	hasChores atomic.Bool
	// coldReaders has a token for each connection that is reading messages back.
	coldReaders chan struct{}

	// attaching is taken before mu. A session that returns may start a whole window of deliveries, and
	// a crowd of them in the queue for mu would keep everyone else waiting until the last was in.
	attaching sync.Mutex
	// reconfiguring is taken before mu too.
	reconfiguring sync.Mutex

	mu    sync.Mutex
	nowMs int64 // read once per lock

	connections    btree.Map[uint64, *connection]
	lastConnection uint64
	tokens         map[string]*connection
	paces          map[paceKey]*pace
	policies       *policy.Set
	places         *placement.Map
	cluster        *cluster // nil unless there are other members

	sessions btree.Map[string, *backlog]
	durables map[door.DurableName]*backlog
	works    map[door.DurableName]*backlog
	quotas   map[string]*quota
	pauses   pauses
	links    map[string]*backlog
	shared   map[string]*backlog                  // queues and groups, by their names in MQTT
	stored   btree.Map[entry.BacklogID, *backlog] // the durable backlogs of all kinds
	listed   btree.Map[string, *subscription]     // by id

	settings    map[configs.Attributes]*settings
	declared    declared
	deadLetters deadLetters
	dedup       dedup
	chores      []chore
	wills       btree.Map[string, *will]
	filters     trie.Trie[*subscription]
	retained    topicmap.Map[*retainedValue]
	routes      routeCache
	records     *records.Index
	timers      timers.Queue
	usage       usage

	totals   totals
	stations stations
	suspects suspects
	tracers  []*tracer

	incarnation uint32
	nextSerial  message.Serial
	counters    entry.Counters

	commits    commits
	compaction compaction
	// refusedBytes is the size of the last message that the store had no room for, until compaction
	// has considered it.
	refusedBytes int64

	relievedAtMs int64

	draining bool
	failure  error

	draft      draft // of the publish under way
	examined   examined
	stirred    []*backlog    // to look at before the lock is released
	copiesMade int           // or considered, since the lock was taken
	woken      []*connection // to tell at the next unlock
	ending     []*connection
	notes      []note
}

// Open replays the journal and returns an engine, which commits nothing until Run is called.
func Open(options Options) (*Engine, error) {
	e := &Engine{
		options:     options,
		logs:        newLogs(options.Log),
		work:        make(chan struct{}, 1),
		unhurried:   make(chan struct{}, 1),
		coldReaders: make(chan struct{}, maxColdReaders),
		tokens:      map[string]*connection{},
		paces:       map[paceKey]*pace{},
		policies:    policy.Compile(options.Config),
		durables:    map[door.DurableName]*backlog{},
		works:       map[door.DurableName]*backlog{},
		quotas:      map[string]*quota{},
		links:       map[string]*backlog{},
		shared:      map[string]*backlog{},
		settings:    map[configs.Attributes]*settings{},
		deadLetters: deadLetters{rounds: map[roundKey]*round{}},
		dedup:       newDedup(),
		totals:      newTotals(options.Now()),
		stations:    newStations(),
		suspects:    suspects{known: map[*subscription]incident{}},
	}
	e.loadDeclarations()
	e.cluster = newCluster(options.Member, e.places.Members())
	e.loadRules()
	e.loadQuotas()
	e.pauses.somewhere = options.Config.Paused()
	if err := e.recover(); err != nil {
		return nil, err
	}
	return e, nil
}

// Run commits and keeps time until ctx ends, and then commits what is left. It returns an error
// only if the journal fails, by when every connection has been ended without its answers.
func (e *Engine) Run(ctx context.Context) error {
	defer e.options.Budget.NoteData(e.options.Member, 0)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	unhurriedDelay := minUnhurriedDelay
	delay := time.NewTimer(unhurriedDelay)
	defer delay.Stop()
	for ctx.Err() == nil {
		select {
		case <-e.work:
		case <-e.unhurried:
			delay.Reset(unhurriedDelay)
			continue
		case <-delay.C:
		case <-ticker.C:
			e.tick()
		case <-ctx.Done():
		}
		delay.Stop()
		// Readers that have input get into this commit, and writers send what the last one released.
		runtime.Gosched()
		began, commits := time.Now(), e.compaction.commits // which only this goroutine changes
		if err := e.step(); err != nil {
			return err
		} else if e.compaction.commits != commits {
			unhurriedDelay = min(max(2*time.Since(began), minUnhurriedDelay), maxUnhurriedDelay)
		}
	}
	return e.commit()
}

// step does a bounded piece of compaction and of the chores, and then one commit.
func (e *Engine) step() error {
	if err := e.compact(); err != nil {
		return e.fail(err)
	} else if err := e.doChores(); err != nil {
		return err
	}
	return e.commit()
}

func (e *Engine) tick() {
	e.lock()
	defer e.unlock()
	if e.failure == nil {
		e.timers.Run(e.nowMs)
		e.forgetOld()
		e.relieve()
	}
	if e.failure == nil && e.cluster != nil {
		e.tendCluster()
	}
}

func (e *Engine) hasStore() bool { return e.options.Journal != nil }

func (e *Engine) lock() {
	e.mu.Lock()
	e.nowMs, e.copiesMade = e.options.Now().UnixMilli(), 0
	// A process that has been frozen could otherwise answer from a state that another has since changed.
	if lease := e.options.Lease; lease != nil && e.failure == nil {
		if err := lease(); err != nil {
			e.stop(err, errLeaseLost)
		}
	}
}

// stir has a backlog looked at before the lock is released, when all that is under way is done:
// it may have something to deliver, or room for a publish that waits.
func (e *Engine) stir(b *backlog) {
	if !b.stirred {
		b.stirred, e.stirred = true, append(e.stirred, b)
	}
}

func (e *Engine) followUp() {
	for i := 0; i < len(e.stirred); i++ {
		b := e.stirred[i]
		if b.stirred, e.stirred[i] = false, nil; e.failure == nil && b.work != nil {
			e.tendWork(b)
		} else if e.failure == nil {
			e.dispatch(b)
			e.unblock(b)
		}
	}
	e.stirred = e.stirred[:0]
}

// unlock also does what must wait until the lock is free: waking, and writing to the log.
func (e *Engine) unlock() {
	if e.followUp(); e.cluster != nil {
		e.settleCluster()
	}
	var buffer [16]*connection
	woken := append(buffer[:0], e.woken...)
	clear(e.woken)
	ending, notes := e.ending, e.notes
	e.woken, e.ending, e.notes = e.woken[:0], nil, nil
	hasWork, isNew := e.hasWork()
	e.mu.Unlock()

	if hasWork {
		e.signal()
	} else if isNew {
		notify(e.unhurried)
	}
	for _, c := range ending {
		c.watcher.Ending()
	}
	for _, c := range woken {
		c.watcher.Wake()
	}
	for _, n := range notes {
		n.event.Msg(n.message)
	}
}

func (e *Engine) signal() { notify(e.work) }

func notify(listener chan<- struct{}) {
	select {
	case listener <- struct{}{}:
	default:
	}
}
