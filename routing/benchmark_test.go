package routing

import (
	"strings"
	"testing"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

// BenchmarkEngine is the engine's share of a message's cost: batches of 64 to one subscriber, with
// the journal in memory.
func BenchmarkEngine(b *testing.B) {
	for name, level := range map[string]qos.Level{"Direct": qos.Direct, "Guaranteed": qos.AtLeastOnce} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, "")
			subscriber, publisher := r.subscriber(lasting("s"), "plant/+/temp", 1), r.attach(passing("p"))
			body, batch := []byte(strings.Repeat("x", 256)), make([]door.Request, 64)
			var events []door.Event
			b.ReportAllocs()
			for b.Loop() {
				for i := range batch {
					batch[i] = door.Request{Op: door.OpPublish, Message: &message.Message{Topic: "plant/1/temp", Body: body, Level: level}}
				}
				publisher.Submit(batch)
				r.flush()
				events = subscriber.Take(events[:0])
				for i, event := range events {
					batch[i] = door.Request{Op: door.OpAck, Tag: door.Tag(event.PacketID)}
				}
				if level.Guaranteed() {
					subscriber.Submit(batch)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/message")
		})
	}
}
