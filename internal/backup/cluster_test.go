package backup_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/backup"
	"pontoon/internal/backup/members"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/message"
	"pontoon/qos"
)

// written is a cluster whose journals a test writes itself. It is a backup.Courier.
type written struct {
	t      *testing.T
	config *configs.Config
	logs   []*journal.Log
	since  []journal.Position
	serial message.Serial
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func noProgress(string, int64, int64) {}

func newWritten(t *testing.T, count int) *written {
	w := &written{t: t, config: must(configs.Load(configs.Source{})), since: slices.Repeat([]journal.Position{math.MaxUint64}, count)}
	w.config.Cluster.Members = count
	for member := range count {
		w.logs = append(w.logs, must(w.Scratch(member)))
	}
	return w
}

func (w *written) Scratch(int) (*journal.Log, error) {
	stream := journaltest.New(1 << 20)
	return journal.Open(stream, stream, journal.Lone)
}

func (w *written) Deliver(member int, log *journal.Log, next func() (*backup.Arrival, error)) error {
	return members.Deliver(w.t.Context(), w.config, len(w.logs), member, log, next)
}

func (w *written) nameOn(member int, pattern string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprintf(pattern, i); placement.New(w.config).OfName(name) == member {
			return name
		}
	}
}

func (w *written) commit(member int, write func(*entry.Writer)) {
	_, _, end := w.logs[member].Bounds()
	entries := entry.Writer{At: end + journal.CommitOverhead}
	write(&entries)
	must(0, w.logs[member].Commit(entries.At, entries.Data))
}

func (w *written) item(e *entry.Writer, backlog entry.BacklogID, place entry.Place, topic, body string) entry.Item {
	w.serial++
	ref := e.Body(&message.Message{ID: message.ID{Serial: w.serial}, Topic: topic, Body: []byte(body), Level: qos.AtLeastOnce})
	return entry.Item{Progress: entry.Progress{Backlog: backlog, Place: place}, Ref: ref, QoS: 1}
}

func (w *written) moveTo(count int) *written {
	var file bytes.Buffer
	var all []backup.Member
	for member, log := range w.logs {
		all = append(all, backup.Member{Log: log, Since: w.since[member]})
	}
	must(backup.ExportCluster(&file, all, w, backup.Origin{}, noProgress))
	next := newWritten(w.t, count)
	var targets []backup.Target
	for _, log := range next.logs {
		targets = append(targets, log)
	}
	must(backup.ImportCluster(targets, placement.New(next.config), must(backup.Open(&file)), time.Now(), noProgress))
	return next
}

// backlog returns that of a client, queue or group on a member, and its bodies.
func (w *written) backlog(member int, name string) (found *entry.BacklogState, bodies []string) {
	for _, b := range must(entry.Replay(w.logs[member].Snapshot())).Backlogs {
		if b.Backlog.Name.ClientID+b.Backlog.Name.Filter == name {
			found = b
			for item := range b.Items.From(0) {
				bodies = append(bodies, w.body(member, item.Ref))
			}
		}
	}
	return found, bodies
}

func (w *written) body(member int, ref entry.Ref) string {
	return string(must(message.ParseStored(must(w.logs[member].Read(ref.At, int(ref.Size))))).Body)
}

func (w *written) wantBodies(member int, name string, want ...string) *entry.BacklogState {
	w.t.Helper()
	b, got := w.backlog(member, name)
	if b == nil || !slices.Equal(got, want) {
		w.t.Fatalf("%s has %q on member %d, want %q", name, got, member, want)
	}
	return b
}

func queue(id entry.BacklogID, name string) entry.Backlog {
	return entry.Backlog{ID: id, Shared: true, Name: door.DurableName{Filter: name}}
}

func session(id entry.BacklogID, clientID string) entry.Backlog {
	return entry.Backlog{ID: id, Session: true, Name: door.DurableName{ClientID: clientID}, ExpirySeconds: 1000}
}

func TestAnOutboxGivesJustWhatItsReceiversJournalLacks(t *testing.T) {
	w := newWritten(t, 2)
	name := w.nameOn(1, "$queue/q%d")
	w.commit(0, func(e *entry.Writer) {
		e.Backlog(entry.Backlog{ID: 1, Name: door.DurableName{ClientID: entry.OutboxClientPrefix + "1"}})
		for i, body := range []string{"received", "settled after the receiver was copied", "control", "waiting"} {
			e.Item(w.item(e, 1, entry.Place(i+1), map[bool]string{false: name, true: "\x00control"}[body == "control"], body))
		}
	})
	_, _, w.since[0] = w.logs[0].Bounds()
	w.commit(0, func(e *entry.Writer) {
		e.Settle(entry.Settle{Backlog: 1, Place: 1})
		e.Settle(entry.Settle{Backlog: 1, Place: 2})
	})
	w.commit(1, func(e *entry.Writer) {
		e.Backlog(queue(1, name))
		e.Item(w.item(e, 1, 7, name, "received"))
		e.Received(entry.Received{Member: 0, Place: 1, Greeted: true})
	})
	w.moveTo(1).wantBodies(0, name, "received", "settled after the receiver was copied", "waiting")
}

func TestGuestsMergeWithTheirSessionOrGiveBackTheirLoans(t *testing.T) {
	w := newWritten(t, 2)
	name, lasting, ended := w.nameOn(1, "$queue/q%d"), w.nameOn(0, "lasting%d"), w.nameOn(0, "ended%d")
	w.commit(0, func(e *entry.Writer) {
		e.Backlog(session(5, lasting))
		e.Subscribe(entry.Subscribe{Backlog: 5, Slot: 1, Subscription: door.Subscription{Filter: "a", QoS: 1}})
		e.Item(w.item(e, 5, 1, "a", "own"))
	})
	w.commit(1, func(e *entry.Writer) {
		e.Backlog(queue(1, name))
		e.Item(w.item(e, 1, 3, name, "waiting"))
		for i, clientID := range []string{lasting, ended} {
			id := entry.BacklogID(2 + i)
			e.Backlog(session(id, clientID))
			e.Visits(entry.Visits{Backlog: id, Guest: true, Home: 5})
			e.Subscribe(entry.Subscribe{Backlog: id, Slot: 1, Subscription: door.Subscription{Filter: name, QoS: 2}})
			lent := w.item(e, id, 1, name, "lent to "+clientID)
			lent.PacketID, lent.History = 50000, &entry.History{Loan: &entry.Loan{Lender: 1, Place: entry.Place(1 + i), Name: name}}
			e.Item(lent)
		}
	})
	lone := w.moveTo(1)
	lender, merged := lone.wantBodies(0, name, "lent to "+ended, "waiting"), lone.wantBodies(0, lasting, "own", "lent to "+lasting)
	if lent := merged.Items.Seek(2); lent.PacketID != 50000 || *lent.History.Loan != (entry.Loan{Lender: lender.Backlog.ID, Place: 1, Name: name}) || merged.Subscriptions[name].Slot != 2 {
		t.Errorf("the session has %+v and %+v", lent, merged.Subscriptions)
	} else if b, _ := lone.backlog(0, ended); b != nil {
		t.Error("a session that had ended is back")
	}
	again := lone.moveTo(2)
	home, guest := again.wantBodies(0, lasting, "own"), again.wantBodies(1, lasting, "lent to "+lasting)
	if !slices.Equal(home.Visits.Elsewhere, []int{1}) || len(home.Subscriptions) != 1 || !guest.Visits.Guest || guest.Visits.Home != home.Backlog.ID || guest.Subscriptions[name].QoS != 2 {
		t.Errorf("the session is %+v at home and %+v as a guest", home, guest)
	}
}

func TestEveryMemberGetsTheLatestRetainedValuesAndItsOwnSerials(t *testing.T) {
	w := newWritten(t, 2)
	for member, version := range []message.Version{9, 8} {
		w.commit(member, func(e *entry.Writer) {
			e.Counters(entry.Counters{SerialLimit: message.Serial(member)<<message.CounterBits + 1<<(48+member)})
			for _, name := range []string{"kept", "cleared"} {
				e.Retain(entry.Retain{Topic: name, Version: version, Ref: w.item(e, 0, 0, name, fmt.Sprint(version)).Ref})
			}
		})
	}
	w.commit(1, func(e *entry.Writer) { e.Unretain(entry.Unretain{Topic: "cleared", Version: 10}) })
	next := w.moveTo(3)
	for member, log := range next.logs {
		state := must(entry.Replay(log.Snapshot()))
		limit := state.Counters.SerialLimit
		if len(state.Retained) != 1 || next.body(member, state.Retained["kept"].Ref) != "9" || int(limit>>message.CounterBits) != member || limit%(1<<message.CounterBits) <= 1<<49 {
			t.Errorf("member %d has %v and the limit %x", member, state.Retained, limit)
		}
	}
}
