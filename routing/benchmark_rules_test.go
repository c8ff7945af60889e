package routing

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/qos"
)

// BenchmarkBacklogs is the engine's cost per message of work on a whole backlog, with the journal in
// memory. It should not grow with the backlog.
func BenchmarkBacklogs(b *testing.B) {
	scenes := map[string]func(*rig, int){
		"Selector":    drainBySelectors,
		"Competing":   drainByManyConsumers,
		"Delay":       drainDelayed,
		"Transaction": drainATransaction,
		"Replay":      replayAll,
		"DiscardOld":  discardMost,
	}
	for name, scene := range scenes {
		for _, messages := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(name, "/", messages), func(b *testing.B) {
				for b.Loop() {
					scene(newRig(b, fmt.Sprintf("queues: [{name: lossy, max_messages: %d, max_messages_behavior: discard_old}]", messages/4)), messages)
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*messages), "ns/message")
			})
		}
	}
}

func (r *rig) send(messages int, request func(n int) door.Request) {
	p := r.attach(door.Hello{})
	for n := range messages {
		p.do(request(n))
	}
	p.committed()
}

func toQueue(int) door.Request { return publishing("$queue/q", "x", qos.AtLeastOnce) }

func (r *rig) wantWork(w *actor, messages int) {
	if got := len(w.work()); got != messages {
		r.Fatalf("%d deliveries, want %d", got, messages)
	}
}

func drainBySelectors(r *rig, messages int) {
	r.send(messages, func(n int) door.Request { return withProperty(toQueue(n), "n", strconv.Itoa(n%2)) })
	r.restart()
	r.wantWork(r.worker("$queue/q", 100, selecting("n = 1")), messages/2)
	r.wantWork(r.worker("$queue/q", 100, selecting("n = 0")), messages/2)
}

func drainByManyConsumers(r *rig, messages int) {
	for range messages / 100 {
		r.worker("$queue/q", 1)
	}
	r.send(messages, toQueue)
	r.wantWork(r.worker("$queue/q", 100), messages-messages/100)
}

func drainDelayed(r *rig, messages int) {
	r.send(messages, func(n int) door.Request {
		request := withProperty(toQueue(n), "a", "b")
		request.Message.Properties.DelayMs = int64(1 + n*7919%1000)
		return request
	})
	r.wait(time.Second)
	r.wantWork(r.worker("$queue/q", 100), messages)
}

func drainATransaction(r *rig, messages int) {
	r.send(messages+2, func(n int) door.Request {
		switch n {
		case 0:
			return beginning
		case messages + 1:
			return committing
		}
		return inTransaction(toQueue(n))
	})
	r.wantWork(r.worker("$queue/q", 100), messages)
}

func replayAll(r *rig, messages int) {
	r.send(messages, toQueue)
	w := r.worker("$queue/q", 100)
	for events := w.committed(); len(events) > 0; events = w.committed() {
		for _, event := range events {
			w.do(answering(door.OpReject, event))
		}
	}
	if _, err := r.operator().Replay(r.Context(), manage.Selection{}); err != nil {
		r.Fatal(err)
	}
	r.wantWork(w, messages)
}

func discardMost(r *rig, messages int) {
	r.send(messages, func(int) door.Request { return publishing("$queue/lossy", "x", qos.AtLeastOnce) })
	if row := r.rowOf("queue.lossy"); row.Buffered > int64(messages/4) {
		r.Fatalf("%+v", row)
	}
}
