package routing

import (
	"strings"
	"testing"
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/qos"
)

// withBudget gives the rig's engine a budget that its connections draw on.
func (r *rig) withBudget() *budget.Budget {
	r.options.Budget = budget.New(budget.Limits{MemoryBytes: r.options.MaxMemoryBytes / 3 * 4})
	return r.options.Budget
}

func (r *rig) withAccount(hello door.Hello) door.Hello {
	hello.Account = r.options.Budget.Open(nil)
	return hello
}

// outlastGrace lets more time pass than a stalled client is given.
func (r *rig) outlastGrace() {
	for range 100 {
		r.options.Budget.Sweep()
	}
	r.wait(2 * budget.Grace)
}

func (p *actor) endedBy() string {
	for _, event := range p.committed() {
		if event.Kind == door.KindEnd {
			return event.Outcome.Err.Error()
		}
	}
	return ""
}

func TestFullMemoryEndsOnlySubscribersThatDoNotRead(t *testing.T) {
	for name, test := range map[string]struct {
		messages int
		want     string
	}{"memory is full": {6, errNotReading.Reason}, "there is room": {3, ""}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "limits: {max_memory: 1MiB}")
			r.withBudget()
			hello := r.withAccount(passing("deaf"))
			deaf, slow, sender := r.subscriber(hello, "a", 0), r.subscriber(r.withAccount(passing("slow")), "a", 0), r.attach(passing("sender"))
			for range test.messages {
				sender.do(publishing("a", strings.Repeat("x", 100<<10), qos.FromMQTT(0)))
			}
			hello.Account.Writing.Begin()
			if r.outlastGrace(); r.memoryIsFull() {
				t.Error("memory is still full")
			}
			if got := deaf.endedBy(); got != test.want {
				t.Errorf("the one that does not read was ended with %q", got)
			}
			if got := len(bodies(slow.ready())); got != test.messages || r.usage.directBytes+r.usage.replyBytes != 0 {
				t.Errorf("the slow one got %d messages, and %+v is left", got, r.usage)
			}
		})
	}
}

func TestFullMemoryEndsAnAbandonedTransactionAndSparesASmallOne(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 1MiB}")
	r.withBudget()
	stage := func(bytes int) *actor {
		p, send := r.attach(door.Hello{}), publishing("a", strings.Repeat("x", bytes), qos.FromMQTT(1))
		send.Transaction = 1
		p.do(door.Request{Op: door.OpBegin, Transaction: 1}, send)
		return p
	}
	small, large := stage(100), stage(600<<10) // which counts twice
	if r.wait(time.Second); !r.memoryIsFull() || large.endedBy() != "" {
		t.Fatal("memory is not full, or the transaction had no grace")
	}
	if r.outlastGrace(); large.endedBy() != errLeftOpen.Reason || small.endedBy() != "" {
		t.Error("the large transaction is not the one that was ended")
	}
	if small.do(door.Request{Op: door.OpCommit, Transaction: 1}); r.usage.pendingBytes != 0 {
		t.Errorf("%d bytes are left", r.usage.pendingBytes)
	}
}

func TestConnectionsCannotKeepAKnownSessionFromDraining(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 3MiB}")
	r.withBudget()
	r.subscriber(lasting("known"), "a", 1).do(leaving)
	r.attach(passing("sender")).do(publishing("a", "kept", qos.FromMQTT(1)))
	var err error
	for err == nil {
		_, err = r.tryAttach(r.withAccount(door.Hello{}))
	}
	if door.CauseOf(err) != door.Busy || !strings.Contains(err.Error(), "limits.max_memory") || r.memoryIsFull() {
		t.Errorf("the flood was stopped by %v, at %d bytes", err, r.memoryBytes())
	}
	if got := bodies(r.attach(r.withAccount(lasting("known"))).drain()); len(got) != 1 {
		t.Errorf("the known session got %q", got)
	}
}

func TestManyEmptyBacklogsCannotEachTakeALargeMessage(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 1MiB}\ntopics: [{topic: '#', usedlq: false}]")
	names := strings.Split("abcdefghij", "")
	for _, name := range names {
		r.subscriber(passing(name), name, 1)
	}
	sender := r.attach(passing("sender"))
	for _, name := range names {
		sender.do(publishing(name, strings.Repeat("x", 512<<10), qos.FromMQTT(1)))
	}
	if r.records.VolatileBytes > 2<<20 {
		t.Errorf("%d bytes are held", r.records.VolatileBytes)
	}
}
