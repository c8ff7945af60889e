package routing

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/message"
	"pontoon/qos"
)

// rig is an engine with no goroutines: the test moves its clock and makes its commits.
type rig struct {
	testing.TB
	*Engine
	config     *configs.Config
	stream     *journaltest.Stream
	now        time.Time
	storeBytes int64
	member     int
	log        bytes.Buffer
	// duringCommit runs while a commit is in flight.
	duringCommit func()
}

func loadConfig(t testing.TB, yaml string) *configs.Config {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pontoon.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := configs.Load(configs.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func newRig(t testing.TB, yaml string) *rig {
	t.Helper()
	r := &rig{TB: t, config: loadConfig(t, yaml), stream: journaltest.New(2000), now: time.UnixMilli(1e12), storeBytes: 1 << 30}
	r.restart()
	return r
}

type hookedJournal struct {
	*journal.Log
	rig *rig
}

func (j hookedJournal) Commit(at journal.Position, data []byte) error {
	if j.rig.duringCommit != nil {
		j.rig.duringCommit()
	}
	return j.Log.Commit(at, data)
}

// restart drops the engine with all that it has not committed, and opens another.
func (r *rig) restart() {
	r.Helper()
	r.stream.CrashAfter(-1)
	log, err := journal.Open(r.stream, r.stream, journal.Lone)
	if err != nil {
		r.Fatal(err)
	}
	hook := r.duringCommit
	r.duringCommit = nil
	maxMemory := int64(r.config.Limits.MaxMemory)
	if maxMemory == 0 {
		maxMemory = 1 << 30
	}
	r.Engine, err = Open(Options{
		Config: r.config, Member: r.member, Journal: hookedJournal{log, r}, MaxStoreBytes: r.storeBytes, MaxMemoryBytes: maxMemory,
		Now: func() time.Time { return r.now }, Log: zerolog.New(&r.log),
	})
	if err != nil {
		r.Fatal(err)
	}
	r.duringCommit = hook
}

func (r *rig) reconfigure(yaml string) {
	r.Helper()
	r.config = loadConfig(r, yaml)
	r.Reconfigure(r.config)
	r.flush()
}

// flush commits until there is nothing left to do.
func (r *rig) flush() {
	r.Helper()
	for steps, more := 0, true; more; steps++ {
		if err := r.step(); err != nil || steps > 10_000 {
			r.Fatalf("after %d steps: %v", steps, err)
		}
		more = len(r.write().Data) > 0 || len(r.chores) > 0 || r.compaction.phase != phaseIdle
	}
}

func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.tick()
}

// actor is a connection as a test sees it.
type actor struct {
	door.Attachment
	door.Welcome
	rig *rig
}

func (*actor) Wake()   {}
func (*actor) Ending() {}

func (r *rig) tryAttach(hello door.Hello) (*actor, error) {
	p := &actor{rig: r}
	if hello.MaxDirectBytes == 0 {
		hello.MaxDirectBytes = 1 << 20
	}
	var err error
	p.Attachment, p.Welcome, err = r.Attach(hello, p)
	return p, err
}

// attach returns a connection whose welcome has been taken.
func (r *rig) attach(hello door.Hello) *actor {
	r.Helper()
	p, err := r.tryAttach(hello)
	if err != nil {
		r.Fatal(err)
	}
	r.flush()
	if first := p.Attachment.(*connection).front(); first.Kind != door.KindReply || first.Op != door.OpAttach {
		r.Fatalf("the first event is %+v", first)
	}
	c := p.Attachment.(*connection)
	c.leave(c.front(), c.front().weightBytes())
	c.pop()
	return p
}

func lasting(clientID string) door.Hello {
	return door.Hello{ClientID: clientID, Session: &door.Session{ExpirySeconds: 1e6, Window: 100}}
}

func passing(clientID string) door.Hello {
	return door.Hello{ClientID: clientID, Session: &door.Session{CleanStart: true, Window: 100}}
}

// subscriber returns a session with one confirmed subscription.
func (r *rig) subscriber(hello door.Hello, filter string, level uint8) *actor {
	r.Helper()
	p := r.attach(hello)
	p.do(subscribeTo(filter, level))
	if events := p.committed(); len(events) != 1 || events[0].Outcome.Parts[0].Err != nil {
		r.Fatalf("subscribing gave %+v", events)
	}
	return p
}

func subscribeTo(filter string, level uint8) door.Request {
	return door.Request{Op: door.OpSubscribe, Reply: true, Subscriptions: []door.Subscription{{Filter: filter, QoS: level}}}
}

func publishing(topic, body string, level qos.Level) door.Request {
	return door.Request{Op: door.OpPublish, Reply: level.Guaranteed(), Message: &message.Message{Topic: topic, Body: []byte(body), Level: level}}
}

func retaining(topic, body string, level qos.Level) door.Request {
	request := publishing(topic, body, level)
	request.Message.Retain = true
	return request
}

// once is a QoS 2 publish to the topic a, with packet id 1.
func once() door.Request {
	request := publishing("a", "once", qos.ExactlyOnce)
	request.Op, request.PacketID = door.OpPublishOnce, 1
	return request
}

var leaving = door.Request{Op: door.OpDetach, Parting: &door.Parting{}}

// do returns the pause that the engine asks for, if any.
func (p *actor) do(requests ...door.Request) (pause <-chan struct{}) {
	for len(requests) > 0 {
		requests, pause = p.Submit(requests)
	}
	return pause
}

// ready returns the events that need no further commit.
func (p *actor) ready() (events []door.Event) {
	for had := -1; len(events) > had; {
		had, events = len(events), p.Take(events)
	}
	return events
}

func (p *actor) committed() []door.Event {
	p.rig.Helper()
	p.rig.flush()
	return p.ready()
}

// drain acknowledges QoS 1 deliveries until no more come, and returns all deliveries.
func (p *actor) drain() (deliveries []door.Event) {
	p.rig.Helper()
	for events := p.committed(); len(events) > 0; events = p.committed() {
		for _, event := range events {
			if event.Kind == door.KindDelivery {
				deliveries = append(deliveries, event)
				p.do(door.Request{Op: door.OpAck, Tag: door.Tag(event.PacketID)})
			}
		}
	}
	return deliveries
}

func bodies(events []door.Event) (list []string) {
	for _, event := range events {
		if event.Kind == door.KindDelivery {
			list = append(list, string(event.Message.Body))
		}
	}
	return list
}
