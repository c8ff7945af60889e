package routing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

const (
	lockstepSteps = 400
	// modelSlot is the time that a step takes, in which the engine gets round to all that has expired.
	modelSlot = 5 * time.Second
)

func TestTheEngineDoesWhatTheModelDoes(t *testing.T) {
	runSeeds(t, []string{
		"refused by a full queue", "refused under all", "refused under alldur", "missed under alldur", "missed under allavail", "refused for want of subscribers",
		"Direct publish dropped", "Direct delivery", "discard_old", "repeat dropped", "strict_order held a backlog",
		"dead letter: full", "dead letter: rejected", "dead letter: redelivery-limit", "dead letter: expired", "dead letter: no-subscribers",
		"dead letter in queue.errors", "a failed message stayed", "dropped for want of a dead-letter queue", "expired and dropped",
		"commit of sends and ACKs", "commit refused", "ACK aborted", "a lost connection counted",
		"replayed", "published again", "a letter was not replayed", "purged",
		"crash before a commit", "crash after a commit", "crash before a publish", "crash before a replay", "compaction",
	}, func(t *testing.T, seed uint64) coverage {
		l := newLockstep(t, seed, func(yaml string) string { return yaml })
		l.run()
		return l.met
	})
}

// lockstep makes one request at a time of both an engine and the model, and compares all that
// clients and operators can see. If the journal crashes meanwhile, the engine must come back as the
// model was before the request or after it, and after it if it was answered.
type lockstep struct {
	*rig
	random  *rand.Rand
	model   *model
	start   time.Time
	number  int // of the step
	conns   []*actor
	tags    map[int]door.Tag // by the model's keys
	history []string
	met     coverage

	// What the present step has led to.
	answer, explained string
	got               [][]door.Event // by client
	crashed           bool
}

// lockstepRequest is one thing to do, to each of the two.
type lockstepRequest struct {
	kind, detail string
	engine       func()
	model        func(*model)
}

// newLockstep gives the engine what edit makes of the model's configuration.
func newLockstep(t testing.TB, seed uint64, edit func(yaml string) string) *lockstep {
	random := rand.New(rand.NewPCG(seed, 1))
	w := newModelWorld(random)
	l := &lockstep{rig: newRig(t, edit(w.yaml())), random: random, model: newModel(w), conns: make([]*actor, len(w.clients)), tags: map[int]door.Tag{}, met: coverage{}}
	l.start = l.now
	l.startAfresh(512 << 10) // enough never to be full, which the model knows nothing of
	return l
}

func (l *lockstep) run() {
	for l.number = 1; l.number <= lockstepSteps; l.number++ {
		l.model.now += modelSlot
		l.now = l.start.Add(l.model.now)
		if l.number%7 == 0 {
			l.Reconfigure(l.config) // which must change nothing
			l.commitAll()
		}
		l.perform(l.nextRequest())
		l.log.Reset()
	}
	if l.compaction.start > 0 {
		l.met["compaction"]++
	}
}

func (l *lockstep) perform(r lockstepRequest) {
	l.answer, l.explained, l.got, l.crashed = "", "", make([][]door.Event, len(l.conns)), false
	restarts := l.random.IntN(l.crashOdds(r.kind)) == 0 && l.crashIsForeseeable()
	if restarts {
		l.stream.CrashAfter(oneOf(l.random, 0, 0, 1, 1, 2, 3))
	}
	before := l.written()
	r.engine()
	barrier := l.written()
	l.commitAll()
	stored := l.commits.committed >= barrier
	if restarts {
		_ = l.fail(journaltest.ErrCrashed)
		l.read()
		l.restart()
		clear(l.conns)
		if r.detail += fmt.Sprintf(", and a crash with its entries stored: %t", stored); !stored {
			l.met["crash before a "+r.kind]++
		} else if barrier > before {
			l.met["crash after a "+r.kind]++
		}
	}
	l.read()
	for range 3 {
		l.wait(modelSlot / 4)
		l.read()
	}
	l.history = append(l.history, fmt.Sprintf("%d (%v): %s %s: %s", l.number, l.model.now, r.kind, r.detail, l.answer))
	l.compare(r, restarts, stored)
}

func (l *lockstep) crashOdds(kind string) int {
	if kind == "commit" || kind == "replay" {
		return 6
	}
	return 50
}

// crashIsForeseeable is false where the outcome would depend on just when the engine notices that a
// message has expired.
func (l *lockstep) crashIsForeseeable() bool {
	m := l.model
	watched := m.online[m.subs[m.errors].client] || m.dlq >= 0 && m.online[m.subs[m.dlq].client]
	return len(m.keys(func(c *modelCopy) bool {
		return c.expires != 0 && c.expires <= m.now && m.own(c.sub, "expiration_policy") == "redirect" && (watched || !m.clients[m.clientOf(c)].durable)
	})) == 0
}

func (l *lockstep) commitAll() {
	for more := !l.crashed; more; more = len(l.write().Data) > 0 || len(l.chores) > 0 || l.compaction.phase != phaseIdle {
		if err := l.step(); errors.Is(err, journaltest.ErrCrashed) {
			l.crashed = true
			return
		} else if err != nil {
			l.Fatalf("%v", err)
		}
	}
}

func (l *lockstep) admin() manager {
	return manager{l.Engine, func(_ context.Context, barrier journal.Position) error {
		if l.commitAll(); l.commits.committed < barrier {
			return journaltest.ErrCrashed
		}
		return nil
	}}
}

func (l *lockstep) read() {
	if l.failure == nil {
		l.crashed = false
		l.commitAll()
	}
	for client, conn := range l.conns {
		if conn == nil {
			continue
		}
		for _, event := range conn.ready() {
			switch {
			case event.Kind == door.KindDelivery:
				l.got[client] = append(l.got[client], event)
			case event.Receipt == "":
			case event.Kind == door.KindEnd && door.CauseOf(event.Outcome.Err) != 0:
				l.answer = "ended by a refusal"
			case event.Kind == door.KindReply && event.Outcome.Err != nil:
				l.answer = "refused"
			case event.Outcome.Missing:
				l.answer = "missing"
			default:
				l.answer = "done"
			}
		}
	}
}

// compare moves the model on to the outcome that the engine has come to, if the contract allows it.
func (l *lockstep) compare(r lockstepRequest, restarted, stored bool) {
	seen, letters := l.observe()
	ways := []bool{true}
	if restarted && l.answer == "" {
		ways = []bool{stored, !stored} // the likelier first, since they may differ only in what cannot be seen yet
	}
	var closest []string
	for _, happens := range ways {
		for choices, more := new(modelChoices), true; more; more = choices.another() {
			m := l.model.fork(choices)
			if m.answer = "done"; happens {
				r.model(m)
			}
			if happens && stored { // an answer need not wait for the deliveries that follow it
				m.deliverAll()
			}
			if restarted {
				m.restart()
			}
			m.expire(letters)
			m.deliverAll()
			differences := l.differences(m, seen, restarted)
			if len(differences) == 0 {
				l.adopt(m, restarted)
				return
			} else if closest == nil || len(differences) < len(closest) {
				closest = differences
			}
		}
	}
	l.Fatalf("the engine differs from the model:\n%s\nafter\n%s\nunder\n%s",
		strings.Join(closest, "\n"), strings.Join(l.history[max(0, len(l.history)-30):], "\n"), l.model.yaml())
}

func (l *lockstep) differences(m *model, seen map[string]string, restarted bool) (list []string) {
	differ := func(what, engine, model string) {
		if engine != model {
			list = append(list, fmt.Sprintf("%s\n\tengine: %s\n\tmodel:  %s", what, engine, model))
		}
	}
	wanted := m.describe()
	all := maps.Clone(wanted)
	maps.Copy(all, seen)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !restarted || !strings.HasSuffix(key, " counts") {
			differ(key, seen[key], wanted[key])
		}
	}
	if !restarted || l.answer != "" {
		differ("the answer", l.answer, m.answer)
		differ("explain", l.explained, strings.Join(m.explained, ", "))
	}
	for client, events := range l.got {
		var got, foretold string
		for _, event := range events {
			got += describeDelivery(nameOf(event.Message), event.QoS, int(event.Attempt), addedHeader(event.Message, "dlq-reason"))
		}
		for _, d := range m.deliveries {
			if d.client == client {
				foretold += d.text
			}
		}
		if !restarted {
			differ("deliveries to "+m.clients[client].name, got, foretold)
		}
	}
	return list
}

func (l *lockstep) adopt(m *model, restarted bool) {
	l.model = m
	for _, feature := range m.met {
		l.met[feature]++
	}
	if restarted {
		// Counts start afresh, and what expired may have been counted before the restart or after it.
		for _, row := range l.rows() {
			m.tallies[slices.Index(m.ids, row.ID)] = tallyOf(row)
		}
		return
	}
	for _, d := range m.deliveries {
		event := l.got[d.client][0]
		l.got[d.client], l.tags[d.key] = l.got[d.client][1:], tagOf(event)
	}
}

func (l *lockstep) rows() []manage.Subscription {
	subscriptions, _ := l.admin().Subscriptions(manage.Page{Limit: 100})
	queues, _ := l.admin().Queues(manage.Page{Limit: 100})
	return append(subscriptions.Items, queues.Items...)
}

// observe returns the engine's side of model.describe, and the letters of expired messages in order.
func (l *lockstep) observe() (state map[string]string, letters []string) {
	state = map[string]string{}
	for _, row := range l.rows() {
		list, err := l.admin().Browse(context.Background(), manage.Ref{Queue: row.Kind == "queue", ID: row.ID}, manage.Page{Limit: 10_000})
		if err != nil {
			l.Fatalf("browsing %s: %v", row.ID, err)
		}
		var held []string
		for _, h := range list.Items {
			var reason, source string
			if h.Letter != nil {
				reason, source = string(h.Letter.Reason), withoutSerial(h.Letter.Subscription)
			}
			if reason == "expired" {
				letters = append(letters, nameOf(h.Message)+" "+source)
			}
			if message.Expired(h.Message.ExpiresMs, l.now.UnixMilli()) && h.State == "delayed" {
				h.State = "waiting" // for room in the dead-letter queue
			}
			held = append(held, describeHeld(nameOf(h.Message), h.State, h.Deliveries, reason, source))
		}
		id := withoutSerial(row.ID)
		state[id] = describeBacklog(held, int(row.Buffered), int(row.InFlight), row.Full)
		state[id+" counts"] = fmt.Sprintf("%+v", tallyOf(row))
	}
	return state, letters
}

func tallyOf(row manage.Subscription) modelTally {
	return modelTally{row.Published, row.Rejected, row.Discarded, row.Expired, row.DeadLettered}
}

// withoutSerial leaves out the part of a passing subscription's id that the model cannot know.
func withoutSerial(id string) string {
	if strings.HasPrefix(id, "subscription.") {
		return id[:strings.LastIndex(id, ".")]
	}
	return id
}

// nameOf returns the first word of a body, the rest of which is padding.
func nameOf(m *message.Message) string {
	name, _, _ := strings.Cut(string(m.Body[:min(len(m.Body), 12)]), " ")
	return name
}

func addedHeader(m *message.Message, name string) string {
	if m.Properties != nil {
		for _, header := range m.Properties.Added {
			if header.Name == name {
				return header.Value
			}
		}
	}
	return ""
}

func tagOf(delivery door.Event) door.Tag {
	if delivery.PacketID != 0 {
		return door.Tag(delivery.PacketID)
	}
	return workerTag(delivery)
}
