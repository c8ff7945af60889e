package routing

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

// model is the messaging contract, written as naively as can be: one list of all copies, which every
// question searches. It shares no logic with the engine.
type model struct {
	*modelWorld
	now     time.Duration
	copies  []modelCopy // oldest first
	ids     []string    // of each subscription, and empty while it does not exist
	tallies []modelTally
	online  []bool
	open    []modelTransaction // by client
	dedup   map[string]time.Duration
	clock   int // numbers copies and deliveries

	// What the present step has led to.
	deliveries []modelDelivery
	answer     string
	explained  []string
	met        []string
	// choices are those made where the contract leaves one.
	choices *modelChoices
}

type modelMessage struct {
	name, topic, dedupID string
	level                qos.Level
	red                  bool
	expires, notBefore   time.Duration // zero is none
}

type modelCopy struct {
	modelMessage
	key, sub           int
	qos                uint8
	attempts, failures int
	sentAt             int  // zero unless it is with its consumer
	acked, nacked      bool // by an open transaction
	begun              bool // a session has a packet id for it
	strict             bool

	reason, source string // of a dead letter
	// dueAgain is the delay that a dead letter had yet to serve.
	dueAgain time.Duration
}

type modelTally struct{ published, rejected, discarded, expired, deadLettered uint64 }

type modelDelivery struct {
	client, key int
	text        string
}

type modelTransaction struct {
	begun   bool
	sends   []modelMessage
	answers []modelAnswer
}

type modelAnswer struct {
	key int
	op  door.Op
}

func newModel(w *modelWorld) *model {
	m := &model{
		modelWorld: w, ids: make([]string, len(w.subs)), tallies: make([]modelTally, len(w.subs)),
		online: make([]bool, len(w.clients)), open: make([]modelTransaction, len(w.clients)), dedup: map[string]time.Duration{},
	}
	for i, s := range w.subs {
		if w.clients[s.client].durable {
			m.ids[i] = s.id
		}
	}
	return m
}

// fork returns a copy in which nothing has happened yet.
func (m *model) fork(choices *modelChoices) *model {
	return &model{
		modelWorld: m.modelWorld, now: m.now, copies: slices.Clone(m.copies), ids: slices.Clone(m.ids), tallies: slices.Clone(m.tallies),
		online: slices.Clone(m.online), open: slices.Clone(m.open), dedup: maps.Clone(m.dedup), clock: m.clock, choices: choices,
	}
}

func (m *model) meet(feature ...string) { m.met = append(m.met, feature...) }

// keys returns those of the copies that pass a test, oldest first.
func (m *model) keys(test func(*modelCopy) bool) (keys []int) {
	for i := range m.copies {
		if test(&m.copies[i]) {
			keys = append(keys, m.copies[i].key)
		}
	}
	return keys
}

// at returns a copy, which is good until one is added or removed.
func (m *model) at(key int) *modelCopy {
	return &m.copies[slices.IndexFunc(m.copies, func(c modelCopy) bool { return c.key == key })]
}

func (m *model) remove(keys ...int) {
	m.copies = slices.DeleteFunc(m.copies, func(c modelCopy) bool { return slices.Contains(keys, c.key) })
}

func (m *model) add(c modelCopy) {
	m.clock++
	c.key = m.clock
	m.copies = append(m.copies, c)
	m.tallies[c.sub].published++
}

func (m *model) clientOf(c *modelCopy) int { return m.subs[c.sub].client }

func (m *model) load(sub int) int {
	return len(m.keys(func(c *modelCopy) bool { return c.sub == sub }))
}

func (m *model) full(sub int) bool { return m.load(sub) >= m.number(sub, "max_messages") }

// overdue reports whether a copy is to expire. A QoS 2 exchange that has begun is finished.
func (m *model) overdue(c *modelCopy) bool {
	return c.expires != 0 && c.expires <= m.now && c.sentAt == 0 && (c.qos < 2 || !c.begun)
}

func (m *model) delayed(c *modelCopy) bool { return c.notBefore > m.now && !m.overdue(c) }

// describe says all that an operator can see of each subscription, by id.
func (m *model) describe() map[string]string {
	state := map[string]string{}
	for sub, id := range m.ids {
		if id == "" {
			continue
		}
		var held []string
		inFlight := 0
		for _, c := range m.copies {
			if c.sub != sub {
				continue
			}
			where := "waiting"
			if c.sentAt != 0 {
				where = "in_flight"
			} else if m.delayed(&c) {
				where = "delayed"
			}
			if c.sentAt != 0 && !c.acked {
				inFlight++
			}
			held = append(held, describeHeld(c.name, where, c.attempts, c.reason, c.source))
		}
		state[id] = describeBacklog(held, len(held), inFlight, m.full(sub))
		state[id+" counts"] = fmt.Sprintf("%+v", m.tallies[sub])
	}
	return state
}

func describeHeld(name, where string, attempts int, reason, source string) string {
	return fmt.Sprintf("(%s %s %d %s %s)", name, where, attempts, reason, source)
}

func describeBacklog(held []string, buffered, inFlight int, full bool) string {
	return fmt.Sprintf("%d buffered, %d in flight, full %t: %v", buffered, inFlight, full, held)
}

func describeDelivery(name string, level uint8, attempt int, reason string) string {
	return fmt.Sprintf("(%s QoS %d attempt %d %s)", name, level, attempt, reason)
}

// modelChoices goes through all the ways of making a series of choices.
type modelChoices struct {
	made, among []int
	next        int
}

func (c *modelChoices) choose(among int) int {
	if c.next == len(c.made) {
		c.made, c.among = append(c.made, 0), append(c.among, among)
	}
	c.next++
	return c.made[c.next-1]
}

// another starts the next series, if there is one.
func (c *modelChoices) another() bool {
	for i := len(c.made) - 1; i >= 0; i-- {
		if c.made[i]++; c.made[i] < c.among[i] {
			c.made, c.among, c.next = c.made[:i+1], c.among[:i+1], 0
			return true
		}
	}
	return false
}
