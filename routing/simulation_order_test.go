package routing

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

func TestUnitsSortingDelaysAndPausesHoldAmongWorkersThatFail(t *testing.T) {
	runSeeds(t, []string{"a unit waited", "released within a transaction", "a group stayed", "sorted", "sorted anew", "delayed", "paused", "lent", "selected", "restart"},
		func(t *testing.T, seed uint64) coverage {
			w := &orderWorld{random: rand.New(rand.NewPCG(seed, 7)), met: coverage{}}
			w.direction = w.random.IntN(3) - 1
			w.rig = newRig(t, w.yaml())
			w.startAfresh(256 << 10)
			for i := range 4 {
				w.workers = append(w.workers, &orderWorker{window: 1 + w.random.IntN(4), isSession: i == 0, onlyEven: i == 1 && seed%2 == 0})
			}
			for range 400 {
				w.step()
				w.observe()
			}
			w.finish()
			return w.met
		})
}

// orderWorld has one queue, and a naive account of where each of its messages is.
type orderWorld struct {
	*rig
	random    *rand.Rand
	direction int // of the sort by priority, or 0 for none
	paused    bool
	messages  []*orderMessage // that are not finished, oldest first
	workers   []*orderWorker
	sent      int
	met       coverage
}

type orderMessage struct {
	number, priority int
	unit, group      string
	due              time.Time
	with             *orderWorker
	delivery         door.Event
	inTransaction    bool
	resumed          bool // by a later connection of the session that has it
}

// orderWorker is a STOMP consumer, or else a lasting session at QoS 2, which keeps its messages while it is away.
type orderWorker struct {
	conn                       *actor
	window                     int
	isSession, onlyEven, begun bool
}

func (m *orderMessage) String() string {
	return fmt.Sprintf("%d (priority %d, unit %q, group %q, out %t)", m.number, m.priority, m.unit, m.group, m.with != nil)
}

func (w *orderWorld) yaml() string {
	sort := map[int]string{1: "{key: JMSPriority}", -1: "{key: JMSPriority, order: descending}"}[w.direction]
	return "queues: [{name: q, redelivery_limit: unlimited, redelivery_delay: 1m, sort: [" + sort + "]}]"
}

func (w *orderWorld) step() {
	switch k, n := oneOf(w.random, w.workers...), w.random.IntN(100); {
	case n < 30:
		w.publish()
	case n < 33:
		w.wait(time.Minute)
	case n < 35, n < 42 && w.paused:
		w.setPaused(!w.paused)
	case n < 36:
		w.direction = w.random.IntN(3) - 1
		w.met["sorted anew"] += min(len(w.messages), 1)
		w.reconfigure(w.yaml())
	case n < 37:
		w.met["restart"]++
		w.restart()
		for _, k := range w.workers {
			w.lose(k)
		}
	case k.conn == nil:
		w.connect(k)
	case n < 42:
		k.conn.do(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errJournalFailed}})
		k.conn.committed()
		w.lose(k)
	case n < 50 && k.begun:
		w.conclude(k, oneOf(w.random, door.OpCommit, door.OpCommit, door.OpAbort))
	default:
		w.answer(k, n)
	}
}

func (w *orderWorld) setPaused(paused bool) {
	order := map[bool]func() (configs.Pauses, error){
		true: func() (configs.Pauses, error) {
			return w.operator().Pause(w.Context(), "$queue/q", configs.Consumption)
		},
		false: func() (configs.Pauses, error) {
			return w.operator().Resume(w.Context(), "$queue/q", configs.Consumption)
		},
	}[paused]
	if _, err := order(); err != nil {
		w.Fatal(err)
	}
	w.paused = paused
}

func (w *orderWorld) publish() {
	w.sent++
	m := &orderMessage{number: w.sent, priority: w.random.IntN(4), due: w.now}
	request := publishing("$queue/q", strconv.Itoa(m.number), qos.ExactlyOnce)
	p := &message.Properties{User: []message.Property{{Name: "priority", Value: strconv.Itoa(m.priority)}, {Name: "parity", Value: strconv.Itoa(m.number % 2)}}}
	switch name := oneOf(w.random, "a", "b", "c"); w.random.IntN(4) {
	case 0, 1:
		m.unit, p.User = name, append(p.User, message.Property{Name: "unit-of-order", Value: name})
	case 2:
		m.group, p.User = name, append(p.User, message.Property{Name: "JMSXGroupID", Value: name})
	}
	if w.random.IntN(10) == 0 {
		p.DelayMs, m.due = 30_000, w.now.Add(30*time.Second)
		w.met["delayed"]++
	}
	request.Message.Properties = p
	sender := w.attach(door.Hello{})
	sender.do(request, leaving)
	sender.committed()
	w.messages = append(w.messages, m)
}

func (w *orderWorld) connect(k *orderWorker) {
	if k.isSession {
		hello := lasting("session")
		hello.Session.Window = k.window
		if k.conn = w.attach(hello); len(w.subscriptionsOf("session")) == 0 {
			k.conn.do(subscribeTo("$queue/q", 2))
		}
	} else if k.onlyEven {
		k.conn = w.worker("$queue/q", k.window, selecting("parity = 0"))
	} else {
		k.conn = w.worker("$queue/q", k.window)
	}
}

func (r *rig) subscriptionsOf(clientID string) map[string]*subscription {
	b, _ := r.sessions.Get(clientID)
	return b.subscriptions
}

func (w *orderWorld) lose(k *orderWorker) {
	k.conn, k.begun = nil, false
	for _, m := range w.messages {
		if m.with == k && !k.isSession {
			m.with, m.inTransaction = nil, false
		} else if m.with == k {
			m.resumed = true
		}
	}
}

func (w *orderWorld) inFlight(k *orderWorker) []*orderMessage {
	return slices.DeleteFunc(slices.Clone(w.messages), func(m *orderMessage) bool { return m.with != k || m.inTransaction })
}

func (w *orderWorld) answer(k *orderWorker, n int) {
	flying := w.inFlight(k)
	if len(flying) == 0 {
		return
	}
	switch m := oneOf(w.random, flying...); {
	case k.isSession:
		tag := door.Tag(m.delivery.PacketID)
		k.conn.do(door.Request{Op: door.OpReceived, Tag: tag}, door.Request{Op: door.OpComplete, Tag: tag})
		w.finishWhere(func(other *orderMessage) bool { return other == m })
	case n < 58:
		k.conn.do(answering(door.OpNack, m.delivery))
		m.with, m.due = nil, w.now.Add(time.Minute)
	case n < 72 || k.begun:
		if !k.begun {
			k.conn.do(door.Request{Op: door.OpBegin, Transaction: 1})
		}
		k.conn.do(inTransaction(answering(door.OpAck, m.delivery)))
		k.begun, m.inTransaction = true, true
	default:
		k.conn.do(answering(door.OpAck, m.delivery))
		w.finishWhere(func(other *orderMessage) bool { return other == m })
	}
}

func (w *orderWorld) finishWhere(done func(*orderMessage) bool) {
	w.messages = slices.DeleteFunc(w.messages, done)
}

func (w *orderWorld) conclude(k *orderWorker, op door.Op) {
	k.conn.do(door.Request{Op: op, Transaction: 1})
	k.begun = false
	for _, m := range w.inFlight(k) {
		if op == door.OpAbort && w.isReleased(m) {
			m.with = nil
		}
	}
	w.finishWhere(func(m *orderMessage) bool {
		if m.with != k || !m.inTransaction {
			return false
		}
		m.with, m.inTransaction, m.due = nil, false, w.now.Add(time.Minute)
		return op == door.OpCommit
	})
}

// obstacle says why a worker may not have a message now, or nothing.
func (w *orderWorld) obstacle(m *orderMessage, k *orderWorker) string {
	switch {
	case m.with != nil:
		return "it is out"
	case w.paused:
		return "paused"
	case m.due.After(w.now):
		return "it is not due"
	case k.onlyEven && m.number%2 != 0:
		return "selected"
	}
	for _, other := range w.messages {
		switch isEarlier := other.number < m.number; {
		case other == m:
		case m.unit != "" && other.unit == m.unit && (other.with != nil || isEarlier) && (other.with != k || !other.inTransaction):
			return "a unit waited"
		case m.group != "" && other.group == m.group && other.with != nil && (other.with != k || other.resumed):
			return "a group stayed"
		case m.group != "" && other.group == m.group && other.with == nil && isEarlier && !other.due.After(w.now):
			return "its group has an earlier one"
		}
	}
	return ""
}

func (w *orderWorld) compare(a, b *orderMessage) int {
	return cmp.Or(w.direction*cmp.Compare(a.priority, b.priority), cmp.Compare(a.number, b.number))
}

// observe checks that all deliveries were allowed, and that no worker has room for, or was given a later
// message than, one that it could have had.
func (w *orderWorld) observe() {
	w.flush()
	fresh := map[*orderWorker][]*orderMessage{}
	for _, k := range w.workers {
		if k.conn != nil {
			fresh[k] = w.receive(k)
		}
	}
	for k, got := range fresh {
		for _, m := range w.messages {
			why := w.obstacle(m, k)
			if w.met[why]++; why != "" {
				continue
			} else if len(w.inFlight(k)) < k.window {
				w.Fatalf("%+v has room, and did not get %+v", k, m)
			}
			// The next of a group is offered only once the one before it has gone.
			if m.group == "" && !k.onlyEven && slices.ContainsFunc(got, func(other *orderMessage) bool { return w.compare(m, other) < 0 }) {
				w.Fatalf("%v was passed over for one of %v, in direction %d", m, got, w.direction)
			}
		}
	}
}

func (w *orderWorld) receive(k *orderWorker) (got []*orderMessage) {
	for _, event := range k.conn.ready() {
		if event.Kind != door.KindDelivery {
			continue
		}
		number, _ := strconv.Atoi(string(event.Message.Body))
		i := slices.IndexFunc(w.messages, func(m *orderMessage) bool { return m.number == number })
		if i < 0 {
			w.Fatalf("%d has been finished, and came again", number)
		}
		m := w.messages[i]
		if m.delivery = event; k.isSession && m.with == k {
			continue // it resumes its exchange
		} else if why := w.obstacle(m, k); why != "" {
			w.Fatalf("%+v got %v: %s, among %v", k, m, why, w.messages)
		}
		w.note(m, k, i)
		m.with, got = k, append(got, m)
	}
	return got
}

func (w *orderWorld) isReleased(m *orderMessage) bool {
	return m.unit != "" && slices.ContainsFunc(w.messages, func(other *orderMessage) bool { return other.unit == m.unit && other.inTransaction })
}

func (w *orderWorld) note(m *orderMessage, k *orderWorker, index int) {
	for what, holds := range map[string]bool{
		"lent":                          k.isSession && m.unit != "",
		"sorted":                        w.direction != 0 && slices.ContainsFunc(w.messages[:index], func(other *orderMessage) bool { return w.obstacle(other, k) == "" }),
		"released within a transaction": w.isReleased(m),
	} {
		if holds {
			w.met[what]++
		}
	}
}

func (w *orderWorld) finish() {
	w.setPaused(false)
	w.observe()
	for rounds := 0; len(w.messages) > 0; rounds++ {
		if rounds > 1000 {
			w.Fatalf("%v are left", w.messages)
		}
		w.wait(time.Minute)
		w.observe()
		for _, k := range w.workers {
			switch {
			case k.conn == nil:
				w.connect(k)
			case k.begun:
				w.conclude(k, door.OpCommit)
			default:
				w.answer(k, 99)
			}
			w.observe()
		}
	}
	if b := w.shared["$queue/q"]; b.messages > 0 || b.order != nil && len(b.order.units) > 0 {
		w.Fatalf("%d messages are left, and the order %+v", b.messages, b.order)
	}
	w.checkNothingLeaks()
}
