package routing

import (
	"iter"
	"maps"
	"slices"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/policy"
	"pontoon/routing/internal/timers"
)

var (
	outcomeDone    = &door.Outcome{}
	outcomeMissing = &door.Outcome{Missing: true}
	outcomeLooped  = &door.Outcome{Looped: true}

	errShuttingDown = door.Refuse(door.ShuttingDown, "the gateway is stopping")
	errMoving       = door.Refuse(door.ShuttingDown, "a member of the cluster is stopping, to move to another node; connect again")
)

// connection is one attachment. Its pointer is its generation.
type connection struct {
	engine  *Engine
	watcher door.Watcher
	account *budget.Account // nil if it has none

	number                      uint64
	clientID, token             string
	protocol, listener, address string
	sinceMs                     int64
	station                     *station

	client          *policy.Client
	rights          *policy.Rights
	sends, receives allowance
	pace            *pace // nil unless its policy has a rate
	paced           *timers.Timer
	slowedUntilMs   int64 // by thresholds
	// answerers may send to its temporary destinations.
	answerers map[answerer]bool

	attachesSender bool
	stopOnRefusal  bool
	salvages       bool // it has on_permanent_refusal: dead_letter
	needsStore     bool // it wants a lasting session from a gateway that has no store
	maxDirectBytes int64

	// In a cluster, generation tells it from its client's other connections, on every member alike.
	generation uint64
	guest      *door.Guest // nil at home
	visits     bool        // it is at home, and a guest elsewhere
	peer       *peer       // nil unless it carries messages to or from that member

	session *backlog
	link    *backlog // that it works for
	// heldTopics are those for which a link holds a refused publish.
	heldTopics map[string]bool
	// consumers are those of OpConsume, or a session's on queues and groups.
	consumers    map[door.ConsumerID]*consumer
	members      map[*subscription]*consumer // a session's that have not left
	lastConsumer door.ConsumerID
	lastFlight   uint64
	temporaries  map[string]*backlog
	transactions map[door.TransactionID]*transaction
	// revoked has the deliveries that were taken back from it, and have not come again.
	revoked map[door.Tag]struct{}
	stall   *stall // nil unless a publish waits for room

	ended        bool
	dropsRest    bool // it ended badly, so Direct deliveries are not worth waiting for
	dropsReplies bool

	// Barriers, each of which only rises.
	caused  journal.Position // of all that its requests wrote; replies wait for it
	lane    journal.Position // of its Guaranteed publishes; later publishes wait for it
	floor   journal.Position // of what nothing may overtake, such as CONNACK and SUBACK
	ceiling journal.Position // the highest that any of its outputs has had

	outbox
}

// Attach implements door.Engine.
func (e *Engine) Attach(hello door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	e.attaching.Lock()
	defer e.attaching.Unlock()
	e.lock()
	defer e.unlock()
	if e.failure != nil {
		return nil, door.Welcome{}, errJournalFailed
	} else if e.draining {
		return nil, door.Welcome{}, e.whyDraining()
	} else if err := e.admitConnection(&hello); err != nil {
		return nil, door.Welcome{}, err
	}
	e.lastConnection++
	c := &connection{
		engine: e, watcher: watcher, account: hello.Account, number: e.lastConnection, clientID: hello.ClientID, token: hello.Token,
		protocol: hello.Protocol, listener: hello.Listener, address: hello.Address, sinceMs: e.nowMs,
		attachesSender: hello.AttachesSender, stopOnRefusal: hello.StopOnRefusal, salvages: hello.DeadLettersRefusals, maxDirectBytes: hello.MaxDirectBytes,
	}
	if c.client = hello.Client; c.client == nil {
		c.client = &policy.Client{ClientID: c.clientID}
	}
	if c.guest = hello.Guest; c.guest != nil {
		c.generation = c.guest.Generation
	} else {
		c.token = e.places.Token(c.token, e.options.Member)
	}
	if hello.Link == "" && hello.Peer == nil {
		c.rights = e.policies.For(c.client)
	}
	if err := denied(c.rights.Connect(hello.Session != nil && hello.Session.ExpirySeconds > 0)); err != nil {
		return nil, door.Welcome{}, err
	}
	var welcome door.Welcome
	before := e.written()
	var err error
	if hello.Peer != nil {
		err = e.openPeer(c, hello.Peer)
	} else if hello.Link != "" {
		welcome, err = e.openLink(c, &hello)
	} else if hello.Session != nil {
		welcome, err = e.openSession(c, hello.Session)
	}
	if err != nil {
		return nil, welcome, err
	}
	c.station = e.stations.ofConnection(c)
	c.countConnection(+1)
	c.account.Admit()
	c.takePace()
	c.lane = e.commits.forgetting // it may publish before it has its welcome
	if welcome.Incarnation = e.incarnation; e.cluster != nil && c.guest == nil {
		c.welcomeToCluster(&welcome)
	}
	if e.connections.Set(c.number, c); c.token != "" && c.guest == nil {
		e.tokens[c.token] = c
	}
	c.noteWrites(before)
	c.replyFirst(&door.Request{Op: door.OpAttach, Reply: true}, outcomeDone)
	if c.session != nil {
		c.resumeSession()
	} else if hello.Peer != nil && hello.Peer.Takes {
		e.resume(c.peer.outbox.owner())
	}
	return c, welcome, nil
}

// noteWrites makes the connection's replies wait for any entries written since before.
func (c *connection) noteWrites(before journal.Position) {
	if written := c.engine.written(); written != before {
		c.caused = written
	}
}

func (c *connection) reply(r *door.Request, outcome *door.Outcome) {
	if !r.Reply {
		return
	}
	out := output{Event: door.Event{
		Kind: door.KindReply, Op: r.Op, PacketID: r.PacketID, Consumer: r.Consumer, Receipt: r.Receipt, Outcome: outcome,
	}}
	c.countReplies(out.weightBytes())
	c.engine.emit(c, &out, c.caused)
}

// replyFirst answers a change of what the connection is subscribed to. The answer comes after
// every delivery from before the change, and before every one from after it.
func (c *connection) replyFirst(r *door.Request, outcome *door.Outcome) {
	c.caused = max(c.caused, c.ceiling, c.engine.commits.forgetting)
	c.floor = c.caused
	c.reply(r, outcome)
}

// end detaches a connection's consumers, and queues its last event behind all its replies.
func (e *Engine) end(c *connection, parting door.Parting, receipt string) {
	before := e.written()
	parting = c.withLastWishes(parting)
	e.cutOff(c, parting.Cause)
	e.noteUndelivered(c, parting.Cause)
	if c.session == nil && c.peer == nil && isLoss(parting.Cause) {
		e.blameOldest(c)
	}
	for _, id := range slices.Sorted(maps.Keys(c.transactions)) {
		c.closeTransaction(id, false)
	}
	if c.session == nil {
		e.cancelAll(c)
	} else {
		e.leaveSession(c, parting)
	}
	c.noteWrites(before)
	// The client's next connection must not overtake this one's publishes.
	e.commits.forgetting = max(e.commits.forgetting, c.lane)
	last := output{Event: door.Event{Kind: door.KindEnd, Receipt: receipt, Outcome: &door.Outcome{Err: parting.Cause}}}
	e.emit(c, &last, max(c.caused, c.ceiling))
}

// isLoss tells a connection that has failed from one that either side has chosen to end.
func isLoss(cause error) bool {
	return cause != nil && (door.CauseOf(cause) == 0 || door.CauseOf(cause) == door.TimedOut)
}

func (e *Engine) cancelAll(c *connection) {
	for _, k := range sortedValues(c.consumers) {
		e.cancel(k)
	}
	for _, b := range sortedValues(c.temporaries) {
		e.drop(b)
	}
}

// noteUndelivered logs the messages that are lost because the gateway has ended a connection.
func (e *Engine) noteUndelivered(c *connection, cause error) {
	if publishes := c.endStall(); publishes > 0 {
		e.note(e.logs.drops.Warn().Str("client_id", c.clientID).Int("messages", publishes).AnErr("reason", cause),
			"a connection ended while its publishes waited for room; they were neither accepted nor acknowledged")
	}
	var messages int64
	for k := range c.allConsumers() {
		if b := k.backlog; !b.durable() && !b.Shared {
			messages += b.messages
		}
	}
	if messages > 0 && door.CauseOf(cause) != 0 {
		e.note(e.logs.drops.Warn().Str("client_id", c.clientID).Int64("messages", messages).Str("reason", cause.Error()),
			"ended a connection whose subscriptions were not durable, and their messages with it")
	}
}

func (c *connection) allConsumers() iter.Seq[*consumer] {
	return func(yield func(*consumer) bool) {
		if c.session == nil || yield(c.session.owner()) {
			maps.Values(c.consumers)(yield)
		}
	}
}

// cutOff makes the engine deaf to a connection.
func (e *Engine) cutOff(c *connection, cause error) {
	c.ended = true
	c.dropsRest = cause != nil && door.CauseOf(cause) != door.ShuttingDown
	c.resumeReader()
	c.dropPace()
	e.timers.Stop(c.paced)
	c.leaveLink()
	c.forgetAnswerers()
	if _, wasOpen := e.connections.Delete(c.number); wasOpen {
		c.countConnection(-1)
	}
	delete(e.tokens, c.token)
	e.ending = append(e.ending, c)
}
