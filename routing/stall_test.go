package routing

import (
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

const patientQueue = "queues: [{name: q, max_messages: 1, send_timeout: 10s}]"

// answers returns "ok" or "refused" for each reply.
func answers(events []door.Event) string {
	var list []string
	for _, event := range events {
		if event.Kind == door.KindReply && event.Outcome.Err == nil {
			list = append(list, "ok")
		} else if event.Kind == door.KindReply {
			list = append(list, "refused")
		}
	}
	return strings.Join(list, " ")
}

func wantAnswers(t *testing.T, p *actor, want string) {
	t.Helper()
	if got := answers(p.committed()); got != want {
		t.Fatalf("the answers are %q, want %q", got, want)
	}
}

func TestPublishesThatWaitTogetherAreRefusedTogether(t *testing.T) {
	r := newRig(t, patientQueue)
	p := r.attach(passing("p"))
	p.do(publishing("$queue/q", "1", qos.AtLeastOnce), publishing("$queue/q", "2", qos.AtLeastOnce),
		publishing("elsewhere", "3", qos.AtLeastOnce), publishing("$queue/q", "4", qos.AtLeastOnce))
	r.wait(10*time.Second - time.Millisecond)
	wantAnswers(t, p, "ok")
	r.wait(time.Millisecond)
	wantAnswers(t, p, "refused ok refused")
	if row := r.rowOf("queue.q"); row.Rejected != 2 || r.usage.pendingBytes != 0 {
		t.Errorf("%+v, and %d bytes are pending", row, r.usage.pendingBytes)
	}
}

func TestASenderThatIsOnlyFasterThanItsConsumerIsSlowedDown(t *testing.T) {
	r := newRig(t, patientQueue)
	p, w := r.attach(passing("p")), r.worker("$queue/q", 1)
	for _, body := range numerals(5) {
		p.do(publishing("$queue/q", body, qos.AtLeastOnce))
	}
	for _, body := range numerals(5) {
		wantAnswers(t, p, "ok")
		events := w.committed()
		wantBodies(t, events, body)
		r.wait(9 * time.Second)
		w.do(answering(door.OpAck, events[0]))
	}
}

func TestSendersThatWaitTakeTurns(t *testing.T) {
	r := newRig(t, patientQueue)
	r.fill("$queue/q", "0")
	for _, name := range []string{"a", "b"} {
		r.attach(passing(name)).do(publishing("$queue/q", name+"1", qos.AtLeastOnce), publishing("$queue/q", name+"2", qos.AtLeastOnce))
	}
	wantBodies(t, r.worker("$queue/q", 1).work(), "0", "a1", "b1", "a2", "b2")
}

func TestALostConnectionDoesNotWaitButAnOrderlyOneDoes(t *testing.T) {
	r := newRig(t, patientQueue)
	r.fill("$queue/q", "0")
	orderly, lost := r.attach(passing("orderly")), r.attach(passing("lost"))
	orderly.do(publishing("$queue/q", "orderly", qos.AtLeastOnce), leaving)
	lost.do(publishing("$queue/q", "lost", qos.AtLeastOnce), losing)
	wantAnswers(t, lost, "refused")
	wantBodies(t, r.worker("$queue/q", 1).work(), "0", "orderly")
	if events := orderly.committed(); answers(events) != "ok" || events[1].Kind != door.KindEnd {
		t.Errorf("got %+v", events)
	}
}

func TestReadingPausesWhileTooMuchWaitsForRoom(t *testing.T) {
	r := newRig(t, patientQueue)
	r.fill("$queue/q", "0")
	pause := r.attach(passing("p")).do(publishing("$queue/q", strings.Repeat("x", maxStalledBytes), qos.AtLeastOnce))
	if pause == nil {
		t.Fatal("the reader may go on")
	}
	r.wait(10 * time.Second)
	select {
	case <-pause:
	default:
		t.Error("the reader is still paused")
	}
}

func TestADisconnectThatWaitsInTheLaneStillCancelsTheWill(t *testing.T) {
	r := newRig(t, patientQueue)
	r.fill("$queue/q", "0")
	watcher, hello := r.subscriber(lasting("w"), "wills", 1), lasting("c")
	hello.Session.Will = &door.Will{Message: publishing("wills", "died", qos.AtLeastOnce).Message}
	r.attach(hello).do(publishing("$queue/q", "1", qos.Direct), door.Request{Op: door.OpDetach, Parting: &door.Parting{DiscardWill: true}})
	r.attach(lasting("c"))
	wantBodies(t, watcher.drain())
}
