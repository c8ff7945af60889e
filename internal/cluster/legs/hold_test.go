package legs

import (
	"fmt"
	"testing"
	"time"

	"pontoon/internal/door"
)

const (
	largeBytes = 8 << 20
	// jamming is how many large deliveries are more than may be held.
	jamming = maxHeldBytes / largeBytes
)

var (
	largeBody = make([]byte, largeBytes)
	received  = door.Request{Op: door.OpReceived, Reply: true, Tag: 1, PacketID: 1}
)

// crowd fills a session's window of one from its home, and has so many large deliveries wait behind that.
func (r *rig) crowd(large int) {
	r.elsewhere = []int{1}
	r.connect(&door.Session{Window: 1})
	r.members[0].emit(delivery(0, 1, "a"))
	r.wantSeen("a")
	r.addLarge(large)
}

func (r *rig) addLarge(count int) {
	for i := range count {
		event := delivery(0, 43000+i, fmt.Sprint("large", i))
		event.Message.Body = largeBody
		r.members[1].emit(event)
	}
	r.wantSeen("")
}

func TestRepliesPassDeliveriesThatWaitForTheWindow(t *testing.T) {
	run(t, func(r *rig) {
		r.crowd(2)
		r.do(received)
		r.wantSeen("received")
		r.do(door.Request{Op: door.OpSubscribe, Subscriptions: []door.Subscription{{Filter: r.on(1, "$queue/")}}}, ack(0, 1))
		r.wantSeen("large0") // the acknowledgement was in the lane, behind a fence
	})
}

func TestAClientThatIsOwedNoReplyMayTakeItsTime(t *testing.T) {
	run(t, func(r *rig) {
		r.crowd(0)
		r.do(received, publish("1"))
		r.wantSeen("received publish1")
		r.addLarge(jamming)
		r.members[0].emit(delivery(0, 2, "b"))
		r.wantSeen("")
		time.Sleep(2 * jamTime)
		if r.wantSeen(""); len(r.members[0].ready) != 1 {
			r.Fatal("a delivery was taken beyond the limit")
		}
	})
}

func TestAClientWhoseRepliesCannotPassIsToldSo(t *testing.T) {
	for name, test := range map[string]func(*rig){
		"unless it keeps making room": func(r *rig) {
			r.crowd(jamming + 1)
			r.do(publish("1"))
			r.wantSeen("")
			time.Sleep(jamTime - time.Second)
			r.do(ack(0, 1))
			r.wantSeen("large0")
		},
		"by a leg that has no wake to give": func(r *rig) {
			r.crowd(jamming)
			r.members[0].emit(delivery(0, 2, "b"))
			r.wantSeen("")
			r.members[0].isQuiet = true
			r.do(publish("1"))
			r.members[0].isQuiet = false
		},
		"after a reply that it has not asked for": func(r *rig) {
			r.crowd(0)
			r.members[0].emit(door.Event{Kind: door.KindReply, Op: door.OpReceived, PacketID: 2, Outcome: new(door.Outcome)})
			r.wantSeen("received")
			r.addLarge(jamming)
			r.do(publish("1"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				test(r)
				r.wantSeen("")
				time.Sleep(jamTime - time.Second)
				r.wantSeen("")
				time.Sleep(time.Second)
				r.wantSeen(fmt.Sprintf("publish1 end(%v)", errJammed))
			})
		})
	}
}

func TestNoDeliveryOvertakesOneThatAnEndHasDropped(t *testing.T) {
	run(t, func(r *rig) {
		r.elsewhere = []int{1}
		r.connect(&door.Session{Window: 1})
		r.members[0].emit(delivery(0, 1, "a"), delivery(0, 2, "b"))
		r.wantSeen("a")
		r.members[0].hold(true)
		r.members[0].emit(delivery(0, 3, "c"))
		r.members[1].end(door.Refuse(door.ShuttingDown, "moving"), "")
		r.wantSeen("")
		r.do(ack(0, 1))
		r.members[0].hold(false)
		r.wantSeen("end(moving)")
	})
}
