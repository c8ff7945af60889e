package legs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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
}

var opNames = map[door.Op]string{
	door.OpAttach: "attach", door.OpPublish: "publish", door.OpAck: "ack", door.OpSubscribe: "subscribe", door.OpConsume: "consume", door.OpCancel: "cancel",
	door.OpBegin: "begin", door.OpCommit: "commit", door.OpAbort: "abort", door.OpFence: "fence", door.OpFlush: "flush", door.OpVisit: "visit", door.OpDetach: "detach",
}

func (r *rig) Map() *placement.Map { return r.places }
func (r *rig) Wake()               {}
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
	s.watcher.Wake()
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
			s.emit(door.Event{Kind: door.KindReply, Op: r.Op, Consumer: r.Consumer, Receipt: r.Receipt, Outcome: outcome})
		}
	}
	return nil, nil
}

func (s *scripted) WaitsForClients(<-chan struct{}) bool { return false }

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

// events takes all that there is, once nothing moves any more.
func (r *rig) events() (all []door.Event) {
	for quiet := 0; quiet < 20; quiet++ {
		synctest.Wait()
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
			seen = append(seen, string(e.Message.Body))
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

func delivery(consumer door.ConsumerID, tag int, body string) door.Event {
	return door.Event{Consumer: consumer, QoS: 1, PacketID: door.PacketID(tag), Message: &message.Message{ID: message.ID{Serial: message.Serial(tag)}, Body: []byte(body)}}
}

func ack(consumer door.ConsumerID, tag door.Tag) door.Request {
	return door.Request{Op: door.OpAck, Consumer: consumer, Tag: tag}
}

func within(r door.Request) door.Request {
	r.Transaction = 1
	return r
}

func TestTheLaneMovesOnlyWhenAllIsAnswered(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.members[0].hold(true)
		r.do(publish("1"), door.Request{Op: door.OpConsume, Reply: true, Receipt: "2", Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: r.on(1, "$queue/")}}}, publish("3"))
		r.wantSeen("")
		r.wantAsked("0:publish 0:visit 0:fence")
		r.members[0].hold(false)
		r.wantSeen("publish1 consume2 publish3")
		r.wantAsked("1:consume 1:fence 0:publish")
	})
}

func TestARefusalOnAnyLegFailsWhatIsBehindItAndOutweighsTheDisconnect(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, r.on(1, "$queue/"), door.AckAuto, 0)
		r.members[1].hold(true)
		r.do(publish("1"), door.Request{Op: door.OpDetach, Receipt: "bye", Parting: new(door.Parting)})
		r.wantAsked("1:fence")
		r.members[1].end(errors.New("no"), "0")
		synctest.Wait()
		r.members[1].hold(false)
		r.wantSeen("end0(no)")
		if slices.Contains(r.asked, "0:publish") || !slices.Contains(r.asked, "0:detach") {
			r.Fatalf("the members were asked %v", r.asked)
		}
	})
}

func TestAFailedConnectionDoesNotWaitForEverForItsLane(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, r.on(1, "$queue/"), door.AckAuto, 0)
		r.do(publish("1"), door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errors.New("silent")}})
		r.wantAsked("1:fence") // whose reply nobody takes, since the writer is stuck
		time.Sleep(lastRequestsTime)
		r.wantAsked("0:detach 1:detach")
		r.wantSeen("end(silent)")
	})
}

func TestASubscribeAcrossMembersHasOneAnswerBeforeAnyDelivery(t *testing.T) {
	run(t, func(r *rig) {
		r.elsewhere = []int{1, 2}
		r.connect(&door.Session{Window: 10})
		r.members[2].hold(true)
		r.do(door.Request{Op: door.OpSubscribe, Reply: true, Subscriptions: []door.Subscription{{Filter: r.on(2, "$queue/")}, {Filter: "a"}, {Filter: r.on(1, "$share/g/")}}})
		r.wantSeen("")
		r.members[1].emit(delivery(0, 50000, "early"))
		r.wantSeen("")
		r.members[2].hold(false)
		events := r.events()
		if len(events) != 2 || fmt.Sprint(events[0].Outcome.Parts[0].QoS, events[0].Outcome.Parts[1].QoS, events[0].Outcome.Parts[2].QoS) != "2 0 1" {
			r.Fatalf("got %+v", events)
		}
	})
}

func TestASessionsWindowHoldsAcrossMembers(t *testing.T) {
	run(t, func(r *rig) {
		r.elsewhere = []int{1}
		r.connect(&door.Session{Window: 2})
		r.members[0].emit(delivery(0, 1, "a"), delivery(0, 2, "b"))
		r.wantSeen("a b")
		r.members[1].emit(delivery(0, 43000, "c"), delivery(0, 43001, "d"))
		r.do(publish("1"))
		r.wantSeen("publish1")
		r.do(ack(0, 1))
		r.wantSeen("c")
		r.do(ack(0, 43000), ack(0, 43999))
		r.wantSeen("d")
		r.wantAsked("0:publish 0:ack1 1:ack43000 1:ack43999")
	})
}

func TestDeadLettersOfOneMessageOnTwoMembersAreToldApart(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, "$queue/DLQ", door.AckIndividual, 10)
		r.members[1].emit(delivery(1, 7, "first"))
		r.wantSeen("first")
		r.members[2].emit(delivery(1, 7, "second"))
		alias := r.events()[0].Message.Properties.Alias
		r.do(ack(door.AnyConsumer, door.Tag(alias)), ack(1, 7))
		r.wantAsked("2:ack7 1:ack7")
	})
}

func TestACumulativeAcknowledgementCoversEveryPart(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, "$queue/DLQ", door.AckCumulative, 10)
		for tag, member := range []int{1, 2, 1, 0, 2} {
			r.members[member].emit(delivery(1, tag+1, "x"))
			r.wantSeen("x")
		}
		r.do(ack(1, 4))
		r.wantAsked("2:ack2 1:ack3 0:ack4")
	})
}

func TestATransactionMovesToItsAcknowledgementsAndKeepsTheOrderOfSends(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, r.on(1, "$queue/"), door.AckIndividual, 10)
		r.consuming(2, r.on(2, "$queue/"), door.AckIndividual, 10)
		r.do(publish("1"), within(door.Request{Op: door.OpBegin}), within(publish("2")), within(ack(1, 5)), within(door.Request{Op: door.OpCommit, Reply: true, Receipt: "3"}))
		r.wantSeen("publish1 publish2 commit3")
		r.wantAsked("2:fence 0:publish 0:begin 0:publish 0:abort 0:fence 1:begin 1:publish 1:ack5 1:fence 0:flush 1:commit")
		r.do(within(door.Request{Op: door.OpBegin}), within(ack(1, 6)), within(ack(2, 7)), within(door.Request{Op: door.OpCommit}))
		r.wantSeen(fmt.Sprintf("end(%v)", errSpansMembers))
		if slices.Contains(r.asked, "1:commit") {
			r.Fatal("it was committed")
		}
	})
}

func TestASessionIsRefusedWhileAMemberWithAPartOfItIsDown(t *testing.T) {
	run(t, func(r *rig) {
		r.elsewhere, r.down = []int{1, 2}, map[int]bool{2: true}
		if _, _, err := Attach(r, door.Hello{ClientID: r.on(0, "client"), Session: new(door.Session)}, r); door.CauseOf(err) != door.Unavailable {
			r.Fatalf("got %v", err)
		}
		r.wantAsked("0:detach 1:detach")
	})
}
