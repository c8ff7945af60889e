package remote

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/message"
	"pontoon/qos"
	"pontoon/routing"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop"), goleak.IgnoreAnyFunction("os/signal.NotifyContext.func1"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await[T any](t testing.TB, c <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatalf("waited in vain for %s", what)
	}
	return value
}

func startEngine(t testing.TB, yaml string) *routing.Engine {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pontoon.yaml")
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	stream := journaltest.New(1 << 20)
	engine := must(routing.Open(routing.Options{
		Config: must(configs.Load(configs.Source{File: file})), Journal: must(journal.Open(stream, stream, journal.Lone)),
		MaxStoreBytes: 1 << 30, MaxMemoryBytes: 1 << 30, Now: time.Now, Log: zerolog.Nop(),
	}))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = engine.Run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
	return engine
}

// pair is a client and its server.
type pair struct {
	*Client
	server *Server
	served chan struct{}
}

func serve(t testing.TB, engine door.Engine) pair {
	near, far := net.Pipe()
	p := pair{NewClient(near), NewServer(far, engine, zerolog.Nop()), make(chan struct{})}
	go func() { p.server.Serve(); close(p.served) }()
	t.Cleanup(func() { p.Close(); await(t, p.served, "Serve to return") })
	return p
}

// user drives an attachment as a protocol server does.
type user struct {
	testing.TB
	door.Attachment
	welcome      door.Welcome
	woken, ended chan struct{}
	events       []door.Event
}

func newUser(t testing.TB) *user {
	return &user{TB: t, woken: make(chan struct{}, 1), ended: make(chan struct{})}
}

func attach(t testing.TB, engine door.Engine, hello door.Hello) *user {
	t.Helper()
	u := newUser(t)
	var err error
	hello.MaxDirectBytes = 1 << 30
	if u.Attachment, u.welcome, err = engine.Attach(hello, u); err != nil {
		t.Fatal(err)
	} else if e := u.next(); e.Kind != door.KindReply || e.Op != door.OpAttach {
		t.Fatalf("the first event is %+v", e)
	}
	return u
}

func session(id string) door.Hello {
	return door.Hello{ClientID: id, Session: &door.Session{Window: 1000}}
}

func (u *user) Wake() {
	select {
	case u.woken <- struct{}{}:
	default:
	}
}

func (u *user) Ending() { close(u.ended) }

func (u *user) next() door.Event {
	for len(u.events) == 0 {
		if u.events = u.Take(nil); len(u.events) == 0 {
			await(u, u.woken, "an event")
		}
	}
	e := u.events[0]
	u.events = u.events[1:]
	return e
}

// last skips to the last event, and returns its cause.
func (u *user) last() error {
	for {
		if e := u.next(); e.Kind == door.KindEnd {
			await(u, u.ended, "Ending")
			return e.Outcome.Err
		}
	}
}

func (u *user) send(batch ...door.Request) {
	for rest, pause := u.Submit(batch); pause != nil || len(rest) > 0; rest, pause = u.Submit(rest) {
		if pause != nil {
			await(u, pause, "the end of a pause")
		}
	}
}

func (u *user) ask(r door.Request) *door.Outcome {
	r.Reply = true
	u.send(r)
	return u.next().Outcome
}

func (u *user) subscribe(filter string, level uint8) *user {
	if err := u.ask(door.Request{Op: door.OpSubscribe, Subscriptions: []door.Subscription{{Filter: filter, QoS: level}}}).Parts[0].Err; err != nil {
		u.Fatal(err)
	}
	return u
}

func publish(topic string, level qos.Level, body []byte) door.Request {
	return door.Request{Op: door.OpPublish, Message: &message.Message{Topic: topic, Level: level, Body: body}}
}

func detach(cause error) door.Request {
	return door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: cause}}
}

func wantCause(t testing.TB, err error, want door.Cause) {
	t.Helper()
	if err == nil || door.CauseOf(err) != want {
		t.Fatalf("got the error %v with cause %d, want cause %d", err, door.CauseOf(err), want)
	}
}

// engineFunc lets a test stand between the server and the engine.
type engineFunc func(door.Hello, door.Watcher) (door.Attachment, door.Welcome, error)

func (f engineFunc) Attach(h door.Hello, w door.Watcher) (door.Attachment, door.Welcome, error) {
	return f(h, w)
}
