package routing

import (
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

func identified(topic, body string) door.Request {
	return withProperty(publishing(topic, body, qos.AtLeastOnce), "dedup-id", "1")
}

func TestARepeatIsAcknowledgedOnlyOnceTheOriginalIsStored(t *testing.T) {
	r := newRig(t, "")
	first, second := r.attach(passing("first")), r.attach(passing("second"))
	first.do(identified("$queue/q", "original"))
	second.do(identified("$queue/q", "repeat"))
	if events := second.ready(); len(events) > 0 {
		t.Fatalf("before the commit: %+v", events)
	}
	wantAnswers(t, second, "ok")
	wantBodies(t, r.worker("$queue/q", 9).work(), "original")
}

func TestADedupIDOutlastsCompactionAndEndsWithItsWindow(t *testing.T) {
	r := newRig(t, "")
	r.storeBytes = 64 << 10
	r.restart()
	r.attach(passing("p")).do(identified("$queue/q", "original"))
	w := r.worker("$queue/q", 9)
	for range 200 {
		r.fill("$queue/q", strings.Repeat("x", 1000))
		w.work()
	}
	r.restart()
	p := r.attach(passing("p"))
	r.wait(2*time.Minute - time.Millisecond)
	p.do(identified("$queue/q", "repeat"))
	r.wait(time.Millisecond)
	if r.dedup.byTime.Len() != 0 || r.compaction.start == 0 {
		t.Errorf("%d ids are left, and the journal starts at %d", r.dedup.byTime.Len(), r.compaction.start)
	}
	p.do(identified("$queue/q", "new"))
	wantBodies(t, r.worker("$queue/q", 9).work(), "new")
}
