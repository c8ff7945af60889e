package routing

import (
	"maps"
	"slices"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/policy"
)

// maxJudgedPerLock keeps a new configuration from holding up traffic, however many subscriptions there are.
const maxJudgedPerLock = 1024

// Reconfigure makes another configuration that of all connections, subscriptions and queues, and
// returns when it is. It ends only the connections that no policy admits any more. It must have the
// same store, dead_letter.enabled and dead_letter.queue.
func (e *Engine) Reconfigure(config *configs.Config) {
	e.reconfiguring.Lock()
	defer e.reconfiguring.Unlock()
	policies := policy.Compile(config)
	var nextConnection uint64
	var nextBacklog entry.BacklogID
	e.inPieces(func() bool {
		e.switchTo(config, policies)
		return false
	})
	e.inPieces(func() (more bool) {
		var c *connection
		e.connections.Ascend(nextConnection, func(_ uint64, first *connection) bool { c = first; return false })
		if c != nil {
			nextConnection = c.number + 1
			e.reviewConnection(c)
		}
		return c != nil
	})
	e.inPieces(func() (more bool) {
		var b *backlog
		e.stored.Ascend(nextBacklog, func(_ entry.BacklogID, first *backlog) bool { b = first; return false })
		if b != nil {
			nextBacklog = b.ID + 1
			e.reviewStored(b)
		}
		return b != nil
	})
}

// inPieces calls step until it has no more to do, and lets go of the lock now and then.
func (e *Engine) inPieces(step func() (more bool)) {
	for more := true; more; e.unlock() {
		e.lock()
		for more = e.failure == nil; more && e.copiesMade < maxJudgedPerLock; e.copiesMade++ {
			more = step()
		}
	}
}

// switchTo makes a configuration the one for all that is new, and for publishes.
func (e *Engine) switchTo(config *configs.Config, policies *policy.Set) {
	old, wasDeclared := e.options.Config, e.declared.queues
	e.options.Config, e.policies = config, policies
	clear(e.settings)
	e.routes.invalidate()
	e.loadDeclarations()
	e.loadQuotas()
	names := slices.AppendSeq(slices.Collect(maps.Keys(wasDeclared)), maps.Keys(e.declared.queues))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if b := e.shared[name]; b != nil {
			e.judgeAll(b)
			e.unconfigureQueue(b)
			e.configureQueue(b)
		}
	}
	e.declareAll()
	e.reconfigurePauses()
	if !slices.Equal(old.DeadLetter.Rules, config.DeadLetter.Rules) {
		e.loadRules()
		e.handleAllAgain()
	}
	if queue := e.deadLetters.queue; queue != nil && old.DeadLetter.MaxAge != config.DeadLetter.MaxAge {
		e.sweepBy(queue, e.nowMs)
	}
}

func (e *Engine) reviewConnection(c *connection) {
	if c.peer != nil {
		return
	} else if c.link != nil {
		c.reviewLink()
		return
	}
	c.rights = e.rightsOf(c.client)
	if err := denied(c.rights.Connect(c.session != nil && c.session.ExpirySeconds > 0)); err != nil {
		e.end(c, door.Parting{Cause: err}, "")
		return
	}
	c.takePace()
	if c.session != nil {
		e.reviewOwn(c, c.session)
		c.joinMissing()
	}
	for _, k := range sortedValues(c.consumers) {
		if k.member == nil {
			e.reviewOwn(c, k.backlog)
			continue
		} else if c.session == nil {
			e.reviewOwn(c, k.member.backlog)
		}
		if !k.left {
			k.refreshSieve()
		}
		if k.halted {
			e.browse(k)
		}
		if !k.backlog.durable() {
			e.review(k.backlog)
		}
		e.stir(k.backlog)
	}
	for _, b := range sortedValues(c.temporaries) {
		e.review(b)
	}
}

func (e *Engine) reviewOwn(c *connection, b *backlog) {
	if c.claim(b) && b.durable() {
		e.write().Backlog(b.Backlog)
	}
	e.review(b)
}

// review applies the configuration to a backlog.
func (e *Engine) review(b *backlog) {
	if b.dropped {
		return
	}
	e.refreshRights(b)
	e.judgeAll(b)
	if b.isQueue() {
		e.watchIdleness(b)
		e.pauseQueue(b)
	} else if b.work != nil {
		e.configureWork(b)
	}
	e.copiesMade += len(b.subscriptions)
	e.stir(b) // it may have room now, or be allowed again
}

func (e *Engine) reviewStored(b *backlog) {
	if e.review(b); b.Session && b.owner() == nil {
		e.timers.Stop(b.end)
		e.startAbsence(b)
	} else if !b.Session && !b.Shared {
		e.redeclare(b)
	}
}
