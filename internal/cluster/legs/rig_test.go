package legs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pontoon/configs"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

// rig is three members that note what they are asked, and answer when the test lets them.
type rig struct {
	*testing.T
	door.Attachment
	places    *placement.Map
	elsewhere []int
	down      map[int]bool
	isWoken   atomic.Bool

	mu      sync.Mutex
	members [3]*scripted
	asked   []string
}

type scripted struct {
	rig           *rig
	number        int
	watcher       door.Watcher
	ready, unsent []door.Event
	holds, ended  bool
	isQuiet       bool // it has woken its watcher, and need not again
	paused        chan struct{}
}

var opNames = map[door.Op]string{
	door.OpAttach: "attach", door.OpPublish: "publish", door.OpAck: "ack", door.OpSubscribe: "subscribe", door.OpConsume: "consume", door.OpCancel: "cancel",
	door.OpBegin: "begin", door.OpCommit: "commit", door.OpAbort: "abort", door.OpFence: "fence", door.OpFlush: "flush", door.OpVisit: "visit", door.OpDetach: "detach",
	door.OpReceived: "received",
}

func (r *rig) Map() *placement.Map { return r.places }
func (r *rig) Wake()               { r.isWoken.Store(true) }
func (r *rig) Ending()             {}

func (r *rig) AttachTo(member int, _ door.Hello, watcher door.Watcher) (door.Attachment, door.Welcome, error) {
	if r.down[member] {
		return nil, door.Welcome{}, door.Refuse(door.Unavailable, "down")
	}
	s := &scripted{rig: r, number: member, watcher: watcher}
	r.mu.Lock()
	r.members[member] = s
	r.mu.Unlock()
	s.emit(door.Event{Kind: door.KindReply, Op: door.OpAttach, Outcome: new(door.Outcome)})
	return s, door.Welcome{Elsewhere: r.elsewhere}, nil
}

func (s *scripted) emit(events ...door.Event) {
	s.rig.mu.Lock()
	if s.unsent = append(s.unsent, events...); !s.holds {
		s.ready, s.unsent = append(s.ready, s.unsent...), nil
	}
	s.rig.mu.Unlock()
	if !s.isQuiet {
		s.watcher.Wake()
	}
}

func (s *scripted) hold(holds bool) {
	s.rig.mu.Lock()
	s.holds = holds
	s.rig.mu.Unlock()
	s.emit()
}

func (s *scripted) end(cause error, receipt string) {
	s.rig.mu.Lock()
	had := s.ended
	s.ended = true
	s.rig.mu.Unlock()
	if !had {
		s.watcher.Ending()
		s.emit(door.Event{Kind: door.KindEnd, Receipt: receipt, Outcome: &door.Outcome{Err: cause}})
	}
}

func (s *scripted) Submit(batch []door.Request) ([]door.Request, <-chan struct{}) {
	for _, r := range batch {
		text := fmt.Sprint(s.number, ":", opNames[r.Op])
		if r.Op == door.OpAck {
			text += fmt.Sprint(r.Tag)
		}
		s.rig.mu.Lock()
		s.rig.asked = append(s.rig.asked, text)
		s.rig.mu.Unlock()
		outcome := &door.Outcome{Parts: slices.Repeat([]door.Outcome{{QoS: uint8(s.number)}}, len(r.Subscriptions))}
		if r.Op == door.OpDetach {
			s.end(r.Parting.Cause, r.Receipt)
		} else if r.Reply {
			s.emit(door.Event{Kind: door.KindReply, Op: r.Op, PacketID: r.PacketID, Consumer: r.Consumer, Receipt: r.Receipt, Outcome: outcome})
		}
	}
	s.rig.mu.Lock()
	defer s.rig.mu.Unlock()
	return nil, s.paused
}

func (s *scripted) pause() (resume func()) {
	s.rig.mu.Lock()
	defer s.rig.mu.Unlock()
	s.paused = make(chan struct{})
	return func() {
		s.rig.mu.Lock()
		defer s.rig.mu.Unlock()
		close(s.paused)
		s.paused = nil
	}
}

func (s *scripted) WaitsForClients(pause <-chan struct{}) bool { return pause == s.paused }

func (s *scripted) Take(events []door.Event) []door.Event {
	s.rig.mu.Lock()
	defer s.rig.mu.Unlock()
	events, s.ready = append(events, s.ready...), nil
	return events
}

func run(t *testing.T, test func(*rig)) {
	file := filepath.Join(t.TempDir(), "pontoon.yaml")
	if err := os.WriteFile(file, []byte("store: {nats: {urls: ['nats://127.0.0.1:4222']}}\ncluster: {members: 3}"), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := configs.Load(configs.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) { test(&rig{T: t, places: placement.New(config)}) })
}

func (r *rig) on(member int, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); r.places.OfKey(name) == member {
			return name
		}
	}
}

// connect has its home on member 0.
func (r *rig) connect(session *door.Session) {
	var err error
	if r.Attachment, _, err = Attach(r, door.Hello{ClientID: r.on(0, "client"), Session: session}, r); err != nil {
		r.Fatal(err)
	}
	r.wantSeen("attach")
}

// events takes as a connection's writer does, when it is woken, until nothing moves any more.
func (r *rig) events() (all []door.Event) {
	for synctest.Wait(); r.isWoken.Swap(false); synctest.Wait() {
		for had := -1; len(all) > had; {
			had, all = len(all), r.Take(all)
		}
	}
	return all
}

func (r *rig) wantSeen(want string) {
	r.Helper()
	var seen []string
	for _, e := range r.events() {
		switch e.Kind {
		case door.KindDelivery:
			seen = append(seen, e.Message.Topic)
		case door.KindEnd:
			seen = append(seen, fmt.Sprintf("end%s(%v)", e.Receipt, e.Outcome.Err))
		default:
			seen = append(seen, opNames[e.Op]+e.Receipt)
		}
	}
	if got := strings.Join(seen, " "); got != want {
		r.Fatalf("the client saw %q, want %q", got, want)
	}
}

func (r *rig) wantAsked(want string) {
	r.Helper()
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := strings.Join(r.asked, " "); got != want {
		r.Fatalf("the members were asked %q, want %q", got, want)
	}
	r.asked = nil
}

func (r *rig) do(requests ...door.Request) { r.Submit(requests) }

func (r *rig) consuming(id door.ConsumerID, filter string, ack door.AckMode, window int) {
	r.Helper()
	r.do(door.Request{Op: door.OpConsume, Reply: true, Consumer: id, Consume: &door.Consume{Subscription: door.Subscription{Filter: filter}, Ack: ack, Window: window}})
	r.wantSeen("consume")
	r.asked = nil
}

func publish(receipt string) door.Request {
	return door.Request{Op: door.OpPublish, Reply: true, Receipt: receipt, Message: &message.Message{Topic: "a", Level: qos.AtLeastOnce}}
}

func delivery(consumer door.ConsumerID, tag int, name string) door.Event {
	return door.Event{Consumer: consumer, QoS: 1, PacketID: door.PacketID(tag), Message: &message.Message{ID: message.ID{Serial: message.Serial(tag)}, Topic: name}}
}

func ack(consumer door.ConsumerID, tag door.Tag) door.Request {
	return door.Request{Op: door.OpAck, Consumer: consumer, Tag: tag}
}

func within(r door.Request) door.Request {
	r.Transaction = 1
	return r
}
