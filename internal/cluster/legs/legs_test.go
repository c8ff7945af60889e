package legs

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/door"
)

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

func TestAcknowledgementsInTheLaneHeedAPause(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, "$queue/DLQ", door.AckIndividual, 10)
		resume := r.members[0].pause()
		r.do(ack(1, 1), ack(1, 2))
		r.wantAsked("0:ack1")
		resume()
		r.wantAsked("0:ack2")
	})
}

func TestThePauseOfAGuestIsKnownToWaitForClients(t *testing.T) {
	run(t, func(r *rig) {
		r.connect(nil)
		r.consuming(1, r.on(1, "$queue/"), door.AckIndividual, 10)
		r.members[1].pause()
		if _, pause := r.Submit([]door.Request{ack(1, 1)}); pause == nil || !r.WaitsForClients(pause) {
			r.Fatalf("the pause is %v, or is taken for the store's", pause)
		}
	})
}
