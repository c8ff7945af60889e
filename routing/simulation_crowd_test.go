package routing

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/label"
	"pontoon/internal/manage"
)

const (
	crowdSteps       = 6000
	crowdSendTimeout = 300 * time.Millisecond
)

func TestEveryCopyIsConsumedWaitingDeadLetteredOrCounted(t *testing.T) {
	runSeeds(t, []string{
		"accepted", "refused", "waited for room", "waited in vain", "repeat of a dedup-id", "delayed", "temporary queue", "browsed", "selected",
		"consumed from queue.work", "consumed from queue.solo", "consumed from group.g.t,+", "consumed from durable.d.d", "consumed from session.s.t,1",
		"QoS 2 from a group", "QoS 2 from a queue", "redelivered", "replayed",
		"letter in $queue/DLQ", "letter in $queue/errors", "letter in audit",
		"letter: full", "letter: rejected", "letter: redelivery-limit", "letter: expired",
		"committed", "aborted", "transaction lost", "unanswered and stored", "unanswered and not stored",
		"dropped by a rule", "purged", "deleted", "crash", "clean restart", "backup", "compaction", "store full", "cold body",
	}, func(t *testing.T, seed uint64) coverage {
		c := newCrowd(t, seed)
		c.run()
		return c.met
	})
}

// crowd has random clients of both protocols and an operator use queues, groups, transactions and
// dead letters, also while commits are in flight. Its journal crashes at random records, its store
// is often full and always compacting, and few bodies fit its cache. It cannot foretell who gets
// what, so it keeps a ledger of every copy, and audits that at each restart.
type crowd struct {
	*rig
	ledger
	random  *rand.Rand
	clients []*crowdClient
	links   []*crowdLink // that have not been told of their end
	serial  int          // numbers receipts and tokens
	met     coverage
	// finishing clients publish nothing, and acknowledge everything.
	finishing bool
	// atRisk says that the last request is one whose barriers only a crash right now would test.
	atRisk bool
}

func newCrowd(t testing.TB, seed uint64) *crowd {
	random := rand.New(rand.NewPCG(seed, 2))
	yaml := crowdConfig(random)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(yaml)
		}
	})
	c := &crowd{rig: newRig(t, yaml), random: random, met: coverage{}}
	c.startAfresh(64 << 10 << (seed % 3))
	c.openLedger([]*destination{
		{id: label.Queue.ID("work"), filter: "$queue/work", topics: "$queue/work"},
		{id: label.Queue.ID("solo"), filter: "$queue/solo", topics: "t/0", ordered: true},
		{id: label.Group.ID("g", "t/+"), filter: "t/+", topics: "t/+"},
		{id: label.Durable.ID("d", "d"), filter: "t/0", topics: "t/0", redOnly: true, ordered: true},
		{id: label.Session.ID("s", "t/1"), filter: "t/1", topics: "t/1", ordered: true},
	})
	c.clients = []*crowdClient{{name: "s", session: true}, {name: "lasting", session: true}, {name: "brief", session: true}}
	for i := range 4 {
		c.clients = append(c.clients, &crowdClient{name: fmt.Sprint("app", i), direct: i < 2})
	}
	c.duringCommit = func() {
		for range c.random.IntN(4) {
			c.act()
		}
	}
	return c
}

func crowdConfig(random *rand.Rand) string {
	pick := func(values ...string) string { return oneOf(random, values...) }
	backlog := func() string {
		return fmt.Sprintf("max_messages: %s, max_bytes: %s, max_messages_behavior: %s, redelivery_limit: %s, expiration_policy: %s, error_destination: %s, "+
			"strict_order: %s, pmsgdlv: %s, usedlq: %s, send_timeout: %s",
			pick("4", "12", "60"), pick("4KiB", "1MiB", "1MiB"), pick("reject_new", "reject_new", "reject_new", "discard_old"), pick("0", "1", "3"),
			pick("discard", "redirect", "redirect"), pick("none", "none", "/queue/errors", "/topic/audit"),
			pick("false", "false", "false", "false", "false", "true"), pick("all", "alldur", "alldur", "allavail"), pick("true", "true", "false"), pick("0s", "0s", crowdSendTimeout.String()))
	}
	letters := "{enabled: false}"
	if random.IntN(8) > 0 {
		letters = fmt.Sprintf("{max_messages: %s, max_per_source: %s, rules: [%s]}", pick("8", "100"), pick("3", "100"), pick("", "",
			"{match: {reason: full}, action: retry, attempts: 3, every: 200ms}",
			"{action: retry, attempts: 1, every: 100ms}, {match: {topic: t/0}, action: forward, to: /queue/errors, every: 200ms}",
			"{match: {reason: rejected}, action: forward, to: /topic/audit, every: 200ms}, {match: {reason: expired}, action: discard}"))
	}
	return fmt.Sprintf(`
store: {cache: 2KiB}
dead_letter: %s
topics:
  - {topic: "#", redelivery_delay: 50ms, redelivery_limit: unlimited, dedup_window: 1h}
  - {topic: t, %s}
  - {topic: t/0, %s}
  - {topic: t/1, %s}
  - {topic: v, %s}
queues:
  - {name: work, %s}
  - {name: solo, topics: [t/0], %s}
  - {name: errors, max_messages: %s}
subscriptions:
  - {topic: $share/g/t/+}
  - {client_id: d, name: d, topic: t/0, selector: "colour = 'red'"}
  - {client_id: s, topic: t/1, qos: 2}
  - {client_id: audit, name: d, topic: audit}
`, letters, backlog(), backlog(), backlog(), backlog(), backlog(), backlog(), pick("5", "100"))
}

func (c *crowd) run() {
	for range crowdSteps {
		c.advance()
		c.checkLimits()
	}
	c.drain()
}

func (c *crowd) advance() {
	atRisk := c.atRisk
	c.atRisk = false
	switch n := c.random.IntN(1000); {
	case atRisk && n < 150:
		c.readAll()
		c.crash()
	case n < 2:
		c.stream.CrashAfter(c.random.IntN(12))
	case n < 3:
		c.crash()
	case n < 4:
		c.restartCleanly()
	case n < 8:
		c.checkAtRest()
		c.checkWaitsEnd()
	case n < 14:
		c.survive(c.operate())
	case n < 40:
		c.wait(time.Duration(c.random.IntN(200)) * time.Millisecond)
		c.log.Reset()
	case n < 200:
		moving := c.compaction.phase == phaseMoving
		if c.survive(c.step()) && moving && c.compaction.phase == phaseIdle {
			c.met["compaction"]++
		}
	default:
		c.act()
	}
}

func (c *crowd) act() {
	if n := c.random.IntN(20); n == 0 && len(c.links) > 0 {
		oneOf(c.random, c.links...).read() // also one that has been taken over
	} else {
		c.move(oneOf(c.random, c.clients...))
	}
}

// survive reports whether the engine is still the same one.
func (c *crowd) survive(err error) bool {
	if errors.Is(err, journaltest.ErrCrashed) {
		c.crash()
	} else if err != nil {
		c.Fatalf("%v", err)
	}
	return err == nil
}

// crash lets some clients see what the dying engine has released, since that is promised too.
func (c *crowd) crash() {
	_ = c.fail(journaltest.ErrCrashed)
	for _, link := range slices.Clone(c.links) {
		if c.random.IntN(2) == 0 {
			link.read()
		} else {
			link.ended(errJournalFailed)
		}
	}
	if len(c.links) > 0 {
		c.Fatalf("%s was not told of the crash", c.links[0].client.name)
	}
	c.reopen()
	c.met["crash"]++
}

func (c *crowd) reopen() {
	c.restart()
	c.watchTallies()
	c.audit(false)
}

func (c *crowd) readAll() (events int) {
	for _, link := range slices.Clone(c.links) {
		events += link.read()
	}
	return events
}

// rest runs check when all that is under way has ended, short of what clients have yet to answer.
func (c *crowd) rest(check func()) {
	hook := c.duringCommit
	c.duringCommit = nil
	c.stream.CrashAfter(-1)
	for more := true; more; more = c.readAll() > 0 || len(c.write().Data) > 0 || len(c.chores) > 0 {
		c.tick()
		c.flush()
	}
	check()
	c.duringCommit = hook
}

func (c *crowd) restartCleanly() {
	for _, link := range c.links {
		link.detach(errShuttingDown)
	}
	c.rest(func() {
		c.audit(true)
		c.checkStateSurvives(func() {
			if c.random.IntN(3) == 0 {
				c.passThroughBackup()
				c.met["backup"]++
			}
			c.checkEmptiesCompletely()
			clear(c.tallies)
			c.reopen()
		})
	})
	c.met["clean restart"]++
}

// operate makes one of an operator's requests, while the clients go on.
func (c *crowd) operate() (err error) {
	ctx, admin := context.Background(), manager{c.Engine, func(_ context.Context, barrier journal.Position) (err error) {
		for err == nil && c.commits.committed < barrier {
			err = c.step()
		}
		return err
	}}
	d := oneOf(c.random, c.destinations...)
	ref, done := manage.Ref{Queue: d.isQueue(), ID: d.id}, 0
	switch n := c.random.IntN(40); {
	case n == 0:
		d.purged = true
		done, err = admin.Purge(ctx, ref)
		c.met["purged"] += done
	case n == 1:
		c.lettersPurged = true
		done, err = admin.PurgeDeadLetters(ctx, manage.Selection{Subscription: d.id})
		c.met["purged"] += done
	case n < 4 && d.filter != "t/1":
		c.doom(d)
		err = admin.Delete(ctx, ref)
		c.watchTallies()
		c.met["deleted"]++
	case n < 8:
		if _, err = admin.Disconnect(ctx, oneOf(c.random, "lasting", "brief", "app0"), n < 6); errors.Is(err, manage.ErrNotFound) {
			err = nil
		}
	default:
		_, err = admin.Replay(ctx, manage.Selection{Queue: oneOf(c.random, "", "", "errors"), Topic: oneOf(c.random, "", "t/#")})
	}
	return err
}

// drain has clients take all that is left, and checks that nothing is.
func (c *crowd) drain() {
	c.restartCleanly()
	c.duringCommit, c.finishing = nil, true
	c.clients = c.clients[:4] // the sessions, and an app that consumes from everything
	for round := 0; len(c.census()) > 0; round++ {
		if round == 2000 {
			c.Fatalf("nobody is given %+v", c.census())
		}
		for _, client := range c.clients {
			c.move(client)
		}
		c.wait(time.Second)
		c.flush()
	}
	c.restartCleanly()
}
