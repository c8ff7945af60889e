package remote

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

const slowPolicy = `policies: {connection: [{name: slow, match: {client_id: slow}, max_message_rate: 1}, {name: rest}]}`

func numbered(n, size int) []byte {
	return binary.BigEndian.AppendUint32(make([]byte, size), uint32(n))
}

func withWill(id string) door.Hello {
	hello := session(id)
	hello.Session.Will = &door.Will{Message: &message.Message{Topic: "wills", Body: []byte(id)}}
	return hello
}

func TestMessagesKeepTheirOrderThroughManyWindows(t *testing.T) {
	for _, c := range []struct{ count, bytes int }{{20_000, 10}, {300, 20_000}, {3, 5 << 20}} {
		t.Run(fmt.Sprintf("%d of %d bytes", c.count, c.bytes), func(t *testing.T) {
			remote := serve(t, startEngine(t, ""))
			subscriber, publisher := attach(t, remote, session("s")).subscribe("t", 1), attach(t, remote, session("p"))
			var publishing sync.WaitGroup
			defer publishing.Wait()
			publishing.Go(func() {
				for n := range c.count {
					r := publish("t", qos.AtLeastOnce, numbered(n, c.bytes))
					publisher.send(r)
					clear(r.Message.Body) // Submit has copied it
				}
			})
			for n := range c.count {
				e := subscriber.next()
				if e.Kind != door.KindDelivery || !bytes.Equal(e.Message.Body, numbered(n, c.bytes)) {
					t.Fatalf("event %d is not that message", n)
				}
				subscriber.send(door.Request{Op: door.OpAck, Tag: door.Tag(e.PacketID)})
			}
		})
	}
}

func TestClientThatDoesNotReadHoldsUpNoOtherAndCostsAWindow(t *testing.T) {
	remote := serve(t, startEngine(t, ""))
	slow, quick := attach(t, remote, session("s")).subscribe("t", 0), attach(t, remote, session("q")).subscribe("t", 0)
	publisher := attach(t, remote, session("p"))
	const count, size = 500, 10_000
	for n := range count {
		publisher.send(publish("t", qos.Direct, numbered(n, size)))
		quick.next()
	}
	a := slow.Attachment.(*attachment)
	a.mu.Lock()
	if held := len(*a.events) * size; held > windowBytes+door.MaxBatchBytes+size {
		t.Errorf("the client's node holds %d bytes for it", held)
	}
	a.mu.Unlock()
	for n := range count {
		if !bytes.Equal(slow.next().Message.Body, numbered(n, size)) {
			t.Fatalf("event %d is not that message", n)
		}
	}
}

// flood publishes until the engine has made the user pause.
func (u *user) flood() <-chan struct{} {
	for {
		rest, pause := u.Submit([]door.Request{publish("t", qos.Direct, make([]byte, 4096))})
		if len(rest) > 0 && pause != nil {
			return pause
		}
	}
}

func TestPausedPublisherHoldsUpNoOtherAndCanBeEnded(t *testing.T) {
	remote := serve(t, startEngine(t, slowPolicy))
	other, slow := attach(t, remote, session("other")).subscribe("wills", 0), attach(t, remote, withWill("slow"))
	slow.flood()
	other.ask(door.Request{Op: door.OpFence}) // the credit for what the engine took has come
	pause := slow.flood()
	if other.ask(door.Request{Op: door.OpFence}); !slow.WaitsForClients(pause) {
		t.Error("the pause passes for one that waits for the store")
	}
	cause := errors.New("gone")
	slow.Submit([]door.Request{detach(cause)})
	await(t, pause, "the end of the pause")
	if got := slow.last(); !errors.Is(got, cause) {
		t.Errorf("it ended with %v", got)
	}
	if got := string(other.next().Message.Body); got != "slow" {
		t.Errorf("got the will %q", got)
	}
}

func TestAbruptEndWhilePausedCommitsNoPartOfATransactionAndKeepsLastWishes(t *testing.T) {
	remote := serve(t, startEngine(t, slowPolicy))
	watcher, slow := attach(t, remote, session("w")).subscribe("#", 0), attach(t, remote, withWill("slow"))
	batch := []door.Request{{Op: door.OpBegin, Transaction: 1}}
	for range 20 {
		r := publish("t", qos.Direct, nil)
		r.Transaction = 1
		batch = append(batch, r)
	}
	slow.send(append(batch, door.Request{Op: door.OpCommit, Transaction: 1}, door.Request{Op: door.OpDetach, Parting: &door.Parting{DiscardWill: true}})...)
	slow.send(detach(errors.New("gone")))
	_ = slow.last()
	if watcher.send(publish("marker", qos.Direct, nil)); watcher.next().Message.Topic != "marker" {
		t.Error("a message or the will was published")
	}
}

type ownError struct{ code int }

func (e *ownError) Error() string { return "own " + strconv.Itoa(e.code) }

func TestErrorsKeepTheirCauseAndTheClientsOwnTheirIdentity(t *testing.T) {
	engine := startEngine(t, "")
	remote := serve(t, engine)
	u := attach(t, remote, session("c"))
	for code := range 3 {
		first, second := &ownError{code}, door.Refuse(door.Invalid, "no")
		parts := u.ask(door.Request{Op: door.OpSubscribe, Subscriptions: []door.Subscription{
			{Filter: "a", Refusal: first}, {Filter: "a/#/b"}, {Filter: "b", Refusal: second},
		}}).Parts
		if wantCause(t, parts[1].Err, door.BadTopic); !errors.Is(parts[0].Err, first) || !errors.Is(parts[2].Err, second) {
			t.Errorf("got %v", parts)
		}
	}
	if kept := u.Attachment.(*attachment).kept.refusals; len(kept) > 0 {
		t.Errorf("%d errors are still kept", len(kept))
	}
	attach(t, engine, session("c"))
	wantCause(t, u.last(), door.TakenOver)

	u, own := attach(t, remote, door.Hello{}), &ownError{}
	if u.send(door.Request{Op: door.OpConsume, Consume: &door.Consume{Subscription: door.Subscription{Filter: "a", Refusal: own}}}); !errors.Is(u.last(), own) {
		t.Error("a consumer's refusal came back as another value")
	}
	u = attach(t, remote, door.Hello{})
	if u.send(detach(nil)); u.last() != nil {
		t.Error("an orderly end has a cause")
	}
}

func TestEndOfTheConnEndsEveryAttachmentAtBothEnds(t *testing.T) {
	engine := startEngine(t, "")
	remote := serve(t, engine)
	local, u := attach(t, engine, session("local")).subscribe("wills", 0), attach(t, remote, withWill("u"))
	u.Take(nil) // a wake is due only after a Take that has found nothing
	for u.send(door.Request{Op: door.OpFence, Reply: true}); !u.hasEvents(); {
		await(t, u.woken, "the reply")
	}
	_ = remote.server.conn.Close()
	await(t, remote.done, "the end")
	if e := u.next(); e.Op != door.OpFence {
		t.Errorf("got %+v in place of the event that had arrived", e)
	}
	if wantCause(t, u.last(), door.Unavailable); string(local.next().Message.Body) != "u" {
		t.Error("the will is another")
	}
	if rest, pause := u.Submit([]door.Request{publish("t", qos.Direct, nil)}); rest != nil || pause != nil {
		t.Error("an attachment that has ended does not ignore requests")
	}
	_, _, err := remote.Attach(session("late"), newUser(t))
	wantCause(t, err, door.Unavailable)
}

func (u *user) hasEvents() bool {
	a := u.Attachment.(*attachment)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.events != nil
}

func TestCloseWritesWhatWasSubmitted(t *testing.T) {
	engine := startEngine(t, "")
	remote := serve(t, engine)
	local, u := attach(t, engine, session("local")).subscribe("#", 0), attach(t, remote, session("u"))
	u.send(publish("last", qos.Direct, nil))
	if remote.Close(); local.next().Message.Topic != "last" {
		t.Error("got another message")
	}
}

func TestAttachThatWaitsHoldsUpNoOtherAndEndsWithTheConn(t *testing.T) {
	engine, entered, release := startEngine(t, ""), make(chan struct{}), make(chan struct{})
	remote := serve(t, engineFunc(func(h door.Hello, w door.Watcher) (door.Attachment, door.Welcome, error) {
		switch h.ClientID {
		case "refused":
			return nil, door.Welcome{}, door.Refuse(door.NotAuthorized, "not you")
		case "stuck":
			close(entered)
			<-release
		}
		return engine.Attach(h, w)
	}))
	local, failed := attach(t, engine, session("local")).subscribe("wills", 0), make(chan error)
	go func() { _, _, err := remote.Attach(withWill("stuck"), newUser(t)); failed <- err }()
	await(t, entered, "the first Attach")
	attach(t, remote, session("other"))
	_, _, err := remote.Attach(session("refused"), newUser(t))
	if wantCause(t, err, door.NotAuthorized); err.Error() != "not you" {
		t.Errorf("the refusal says %q", err)
	}
	remote.Close()
	wantCause(t, await(t, failed, "Attach to fail"), door.Unavailable)
	if close(release); string(local.next().Message.Body) != "stuck" {
		t.Error("the will is another")
	}
}

func TestShutdownWritesTheLastEventsEvenOfAClientThatDoesNotRead(t *testing.T) {
	engine := startEngine(t, "")
	remote := serve(t, engine)
	slow, publisher := attach(t, remote, session("s")).subscribe("t", 0), attach(t, engine, session("p"))
	const count = 200
	for range count {
		publisher.send(publish("t", qos.Direct, make([]byte, 10_000)))
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	engine.Drain(over)
	if err := remote.server.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	await(t, remote.done, "the end")
	for n := range count {
		if slow.next().Kind != door.KindDelivery {
			t.Fatalf("only %d messages came", n)
		}
	}
	wantCause(t, slow.last(), door.ShuttingDown)
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	remote := serve(t, startEngine(t, ""))
	u := attach(t, remote, session("stays"))
	over, cancel := context.WithCancel(t.Context())
	if cancel(); !errors.Is(remote.server.Shutdown(over), context.Canceled) {
		t.Error("Shutdown does not say that it gave up")
	}
	wantCause(t, u.last(), door.Unavailable)
}

func TestCrowdSharesOneCopyOfAMessageAndKeepsNoGoroutine(t *testing.T) {
	remote := serve(t, startEngine(t, ""))
	before, crowd := runtime.NumGoroutine(), make([]*user, 2000)
	for i := range crowd {
		crowd[i] = attach(t, remote, session(strconv.Itoa(i))).subscribe("t", 0)
	}
	if more := runtime.NumGoroutine() - before; more > maxTakers {
		t.Errorf("%d more goroutines run", more)
	}
	crowd[0].send(publish("t", qos.Direct, []byte("to all")))
	copies := map[*message.Message]bool{}
	for _, u := range crowd {
		copies[u.next().Message] = true
	}
	if len(copies) > len(crowd)/100 { // the table is emptied now and then
		t.Errorf("the message crossed %d times", len(copies))
	}
}

func BenchmarkThroughBothEnds(b *testing.B) {
	remote := serve(b, startEngine(b, ""))
	subscriber, publisher := attach(b, remote, session("s")).subscribe("t", 0), attach(b, remote, session("p"))
	batch := make([]door.Request, 100)
	for i := range batch {
		batch[i] = publish("t", qos.Direct, make([]byte, 256))
	}
	b.ReportAllocs()
	b.ResetTimer()
	for n := 0; n < b.N; n += len(batch) {
		publisher.send(batch...)
		for range batch {
			subscriber.next()
		}
	}
}
