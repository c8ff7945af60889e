package routing

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/qos"
)

func startCluster(t *testing.T, yaml string) *clusterRig {
	t.Helper()
	c := newClusterRig(t, yaml, 1<<30)
	c.settle()
	return c
}

func TestAMemberAdmitsNobodyUntilItHasHeardFromAllOnce(t *testing.T) {
	c := newClusterRig(t, "", 1<<30)
	r := c.members[0]
	c.settle(c.members[2])
	if _, err := r.tryAttach(passing("early")); !errors.Is(err, errNotGreeted) {
		t.Fatalf("got %v", err)
	}
	c.settle()
	c.crash(r)
	r.attach(passing("after a restart, with no way to the others"))
}

func TestASubscriptionWaitsForEveryMemberButNotForEver(t *testing.T) {
	c := startCluster(t, "")
	returning := c.subscriber(0, door.Subscription{Filter: "old", QoS: 1})
	returning.do(subscribeTo("old", 1))
	if events := returning.committed(); len(events) != 1 {
		t.Fatalf("a subscription that exists gave %+v", events)
	}
	returning.do(subscribeTo("new", 1))
	c.settle(c.members[2])
	if events := returning.ready(); len(events) != 0 {
		t.Fatalf("it was confirmed without member 2: %+v", events)
	}
	c.wait(confirmPatience)
	if events := returning.committed(); len(events) != 1 || !strings.Contains(events[0].Outcome.Err.Error(), "member 2") {
		t.Fatalf("got %+v", events)
	}
	if c.settle(); c.members[1].cluster.peers[0].filters != 1 {
		t.Fatal("the filter that was given up is still announced")
	}
}

func TestAMessageCrossesOnlyToWhereItIsWanted(t *testing.T) {
	c := startCluster(t, "")
	hot, _ := selector.Parse("body.temp > 30", selector.Limits{})
	k, p := c.subscriber(1, door.Subscription{Filter: "a/#", QoS: 1, Selector: hot}), c.publisher(0)
	peers := c.members[0].cluster.peers
	before1, before2 := peers[1].main.published, peers[2].main.published
	p.do(publishing("a/1", `{"temp": 20}`, qos.AtLeastOnce), publishing("b", `{"temp": 40}`, qos.AtLeastOnce), publishing("a/1", `{"temp": 40}`, qos.AtLeastOnce))
	c.settle()
	wantStrings(t, bodies(k.drain()), `{"temp": 40}`)
	if to1, to2 := peers[1].main.published-before1, peers[2].main.published-before2; to1 != 1 || to2 != 0 {
		t.Fatalf("%d and %d messages crossed", to1, to2)
	}
	if replies := p.ready(); !replies[0].Outcome.Missing || !replies[1].Outcome.Missing || replies[2].Outcome.Missing {
		t.Fatal("the publisher is told wrongly which had a subscriber")
	}
}

func TestDirectMessagesCrossWithoutACommitAndNeverPassARetainedOne(t *testing.T) {
	c := startCluster(t, "")
	k, p := c.subscriber(1, door.Subscription{Filter: "a"}), c.publisher(0)
	written := [2]uint64{uint64(c.members[0].written()), uint64(c.members[1].written())}
	p.do(publishing("a", "1", qos.Direct))
	c.settle()
	if written != [2]uint64{uint64(c.members[0].written()), uint64(c.members[1].written())} {
		t.Fatal("a journal has grown")
	}
	p.do(retaining("a", "2", qos.Direct), publishing("a", "3", qos.Direct))
	c.settle()
	wantStrings(t, bodies(k.drain()), "1", "2", "3")
}

func TestAFullSubscriptionTakesWhatIsOnItsWayAndThenRefusesEverywhere(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, max_messages: 2, usedlq: false}]")
	k, p := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.publisher(0)
	for _, body := range []string{"1", "2", "3"} {
		if err := p.try(publishing("a", body, qos.AtLeastOnce)); err != nil {
			t.Fatal(err)
		}
	}
	c.settle()
	c.crash(c.members[2])
	if err := c.publisher(2).try(publishing("a", "4", qos.AtLeastOnce)); door.CauseOf(err) != door.Full || !strings.Contains(err.Error(), "max_messages: 2") {
		t.Fatalf("got %v", err)
	}
	wantStrings(t, bodies(k.drain()), "1", "2", "3")
	c.wait(tickInterval)
	c.settle()
	if err := c.try(p, publishing("a", "5", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
}

func TestACommandWhoseSubscriberLeavesWhileItCrossesIsADeadLetter(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, no_subscribers: refuse}]")
	k, p := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.publisher(0)
	if err := p.try(publishing("a", "command", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
	k.do(door.Request{Op: door.OpUnsubscribe, Subscriptions: []door.Subscription{{Filter: "a"}}})
	c.settle()
	if got := c.members[1].deadLetters.queue.messages; got != 1 {
		t.Fatalf("there are %d dead letters", got)
	} else if err := p.try(publishing("a", "later", qos.AtLeastOnce)); door.CauseOf(err) != door.NoSubscribers {
		t.Fatalf("got %v", err)
	}
}

func TestAClearOutlastsAnOlderValueThatComesAfterARestart(t *testing.T) {
	c := startCluster(t, "")
	c.publisher(0).do(retaining("a", "old", qos.AtLeastOnce))
	c.wait(time.Millisecond)
	c.publisher(1).do(retaining("a", "", qos.AtLeastOnce))
	c.settle(c.members[0])
	c.wait(tickInterval)
	c.settle(c.members[0])
	c.crash(c.members[2])
	c.settle()
	for _, r := range c.members {
		if r.retained.Len() != 0 {
			t.Errorf("member %d has the old value", r.member)
		}
	}
}

func TestAGuestSessionEndsWithItsHomeAndNotWithAnEarlierOne(t *testing.T) {
	c := startCluster(t, "")
	home, other, id := c.members[0], c.members[1], c.nameOn(0, "device")
	visit := func(hello door.Hello) (door.Guest, error) {
		p := home.attach(hello)
		p.do(door.Request{Op: door.OpVisit, Tag: 1})
		hello.Guest, hello.Session = &p.Guest, lasting(id).Session
		_, err := other.tryAttach(hello)
		return p.Guest, err
	}
	first, _ := visit(lasting(id))
	afresh := lasting(id)
	afresh.Session.CleanStart = true
	if _, err := visit(afresh); err != nil {
		t.Fatal(err)
	}
	late := lasting(id)
	late.Guest = &first
	if _, err := other.tryAttach(late); door.CauseOf(err) != door.TakenOver {
		t.Fatalf("a connection that was taken over got %v", err)
	}
	c.settle()
	c.crash(home)
	c.crash(other)
	if clients, _ := other.Manager().Clients(manage.Page{Limit: 10}); other.sessions.Len() != 1 || len(clients.Items) != 0 {
		t.Fatalf("there are %d guests, and operators see %v", other.sessions.Len(), clients.Items)
	}
	home.attach(passing(id))
	if c.settle(); other.sessions.Len() != 0 {
		t.Fatal("the guest has outlasted its home")
	}
}

func TestADelayAndTheSenderCrossWithTheirMessage(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, attach_sender: always}]")
	k, p := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.members[0].attach(as("ann", passing(c.nameOn(0, "p"))))
	request := publishing("a", "later", qos.AtLeastOnce)
	request.Message.Properties = &message.Properties{DelayMs: 5000}
	p.do(request)
	c.members[0].flush()
	c.crash(c.members[0])
	c.wait(4 * time.Second)
	c.settle()
	wantStrings(t, bodies(k.drain()))
	c.wait(time.Second)
	if got := k.drain(); len(got) != 1 || got[0].Message.Properties.Added[0].Value != "ann" {
		t.Fatalf("got %+v", got)
	}
}

func TestAMemberWhoseLeaseHasRunOutAnswersNothing(t *testing.T) {
	r := newRig(t, "")
	p, lost := r.attach(passing("p")), errors.New("lost")
	r.options.Lease = func() error { return lost }
	p.do(publishing("nobody/wants/it", "x", qos.AtLeastOnce))
	if events := p.ready(); len(events) != 1 || !errors.Is(events[0].Outcome.Err, errLeaseLost) {
		t.Fatalf("got %+v", events)
	} else if err := r.step(); !errors.Is(err, lost) {
		t.Fatalf("it goes on, with %v", err)
	}
}
