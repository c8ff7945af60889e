package routing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

func TestAQoS0WillCrossesAfterItsMemberHasMoved(t *testing.T) {
	c := startCluster(t, "")
	k, hello := c.subscriber(1, door.Subscription{Filter: "gone"}), passing(c.nameOn(0, "device"))
	hello.Session.Will = &door.Will{Message: &message.Message{Topic: "gone", Body: []byte("will")}}
	c.members[0].attach(hello)
	c.crash(c.members[0])
	c.settle()
	wantStrings(t, bodies(k.drain()), "will")
}

func TestTheDedupWindowRunsFromWhenAMessageWasAccepted(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, dedup_window: 1m}]")
	k, p, other := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.publisher(0), c.publisher(2)
	for _, body := range []string{"first", "after the window"} {
		c.wait(61 * time.Second)
		p.do(withProperty(publishing("a", body, qos.AtLeastOnce), message.DedupProperty, "x"))
	}
	other.do(withProperty(publishing("a", "repeat", qos.AtLeastOnce), message.DedupProperty, "x"))
	c.settle()
	wantStrings(t, bodies(k.drain()), "first", "after the window")
}

func TestMembersAgreeOnARetainedValueThatTwoAcceptedUnderOneDedupID(t *testing.T) {
	c := startCluster(t, "")
	for member := range 2 {
		c.publisher(member).do(withProperty(retaining("a", fmt.Sprint(member), qos.AtLeastOnce), message.DedupProperty, "x"))
	}
	c.settle()
	first, _ := c.members[0].retained.Get("a")
	for _, r := range c.members {
		if v, _ := r.retained.Get("a"); v.version != first.version || !v.record.Stored() {
			t.Fatalf("member %d has another value", r.member)
		}
	}
}

func TestARetainedValueCanBeClearedWhenTheStoreIsFull(t *testing.T) {
	c := newClusterRig(t, "", 256<<10)
	c.settle()
	p := c.publisher(0)
	for _, size := range []int{1500, 1} {
		for i := 0; c.try(p, retaining(fmt.Sprint(size, "/", i), strings.Repeat("x", size), qos.AtLeastOnce)) == nil; i++ {
		}
	}
	if err := c.try(p, retaining("1500/0", "", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
}

func TestASubscriptionThatWasNeverConfirmedWaitsWhenItIsAskedForAgain(t *testing.T) {
	c := startCluster(t, "")
	hello := lasting(c.nameOn(0, "device"))
	c.members[0].attach(hello).do(subscribeTo("a", 1), door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errCut}})
	k := c.members[0].attach(hello)
	k.do(subscribeTo("a", 1))
	if events := k.committed(); len(events) != 0 {
		t.Fatalf("it was confirmed before the others knew of it: %+v", events)
	} else if c.settle(); len(k.ready()) != 1 {
		t.Fatal("it was never confirmed")
	}
}

func TestSubscribersThatGiveUpOnAnAbsentMemberLeaveLittleBehind(t *testing.T) {
	c := newClusterRig(t, "", 256<<10)
	c.settle()
	r := c.members[0]
	for range 600 {
		r.attach(passing(c.nameOn(0, "device"))).do(subscribeTo(strings.Repeat("a", 500), 0))
		r.wait(tickInterval)
	}
	if used, waiting := r.Engine.storeBytes(), len(r.cluster.confirming); used > r.storeBytes || waiting > 1 {
		t.Fatalf("the store has %d bytes, and %d connections are said to wait", used, waiting)
	}
}

func TestPublishersWithoutAnIDAreSeparateUnitsOfOrderElsewhere(t *testing.T) {
	c := startCluster(t, "queues: [{name: '#', default_unit_of_order: publisher}]")
	name := c.nameOn(1, "$queue/q")
	for _, body := range []string{"a", "b"} {
		c.members[0].attach(door.Hello{}).do(publishing(name, body+"1", qos.AtLeastOnce), publishing(name, body+"2", qos.AtLeastOnce))
	}
	c.settle()
	wantStrings(t, bodies(c.members[1].worker(name, 10).committed()), "a1", "b1")
}

func numberedPart(name string, number int, isEnd bool) door.Request {
	request := withProperty(publishing(name, "part", qos.AtLeastOnce), convert.UnitOfWork, "u")
	request.Message.Properties.User = append(request.Message.Properties.User,
		message.Property{Name: convert.UnitOfWorkNumber, Value: fmt.Sprint(number)}, message.Property{Name: convert.UnitOfWorkEnd, Value: fmt.Sprint(isEnd)})
	return request
}

func TestAnAcknowledgedPartPassesAQuotaElsewhereRatherThanBeDropped(t *testing.T) {
	c := startCluster(t, "dead_letter: {enabled: false}\nquotas: [{name: q, max_messages: 1}]\nqueues: [{name: '#', unit_of_work: single_message, quota: q}]")
	name := c.nameOn(1, "$queue/q")
	c.publisher(0).do(numberedPart(name, 1, false), numberedPart(name, 2, true))
	c.settle()
	if got := c.members[1].worker(name, 10).work(); len(got) != 1 {
		t.Fatalf("got %d wholes", len(got))
	}
}

func TestAPartIsRefusedForAQueueElsewhereThatMayNotBeCreated(t *testing.T) {
	c := startCluster(t, "queues: [{name: '#', unit_of_work: single_message, auto_create: false}]")
	if err := c.try(c.publisher(0), numberedPart(c.nameOn(1, "$queue/q"), 1, false)); door.CauseOf(err) != door.BadTopic {
		t.Fatalf("got %v", err)
	}
}

func TestAClientCannotGrantItselfTheReplyAddressesOfALinkElsewhere(t *testing.T) {
	c := startCluster(t, "policies: {messaging: [{name: own, topic: own, allow: [publish, subscribe]}]}")
	k, forged := c.subscriber(0, door.Subscription{Filter: "own", QoS: 1}), "$link/"+c.nameOn(1, "link")+"/anything"
	request := publishing("own", "request", qos.AtLeastOnce)
	request.Message.Properties = &message.Properties{ReplyTo: forged}
	k.do(request)
	k.drain()
	if err := c.try(k, retaining(forged, "kept", qos.AtLeastOnce)); door.CauseOf(err) != door.NotAuthorized {
		t.Fatalf("got %v", err)
	}
}

func TestBatchWaitCrossesWithAMessageThatIsReadBack(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, batch_wait: 20ms}]")
	k := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1})
	c.publisher(0).do(publishing("a", "1", qos.AtLeastOnce))
	c.members[0].flush()
	c.crash(c.members[0])
	c.settle()
	if got := k.drain(); len(got) != 1 || got[0].Message.BatchWaitMs != 20 {
		t.Fatalf("got %+v", got)
	}
}

// declaring returns a queue on member 1 and a durable subscription on member 2, both of one topic.
func declaring(c *clusterRig, name string) string {
	return fmt.Sprintf("queues: [{name: %s, topics: [%s]}]\nsubscriptions: [{client_id: %s, name: d, topic: %[2]s}]",
		strings.TrimPrefix(c.nameOn(1, "$queue/q"), "$queue/"), name, c.nameOn(2, "app"))
}

func TestWhatIsDeclaredTakesTheMessagesAcceptedUnderItsConfiguration(t *testing.T) {
	for _, how := range []string{"reload", "restart"} {
		t.Run(how, func(t *testing.T) {
			c := startCluster(t, "")
			for _, name := range []string{"a", "b"} { // nothing crosses meanwhile
				c.wait(time.Millisecond)
				for _, r := range c.members {
					if r.config = loadConfig(t, threeMembers+declaring(c, name)); how == "reload" {
						r.Reconfigure(r.config)
					} else {
						c.crash(r)
					}
					r.flush()
				}
				c.wait(time.Millisecond)
				c.publisher(0).do(publishing("a", "a under "+name, qos.AtLeastOnce), publishing("b", "b under "+name, qos.AtLeastOnce))
				c.members[0].flush()
			}
			c.settle()
			c.wait(tickInterval)
			wantStrings(t, bodies(c.members[1].worker(c.nameOn(1, "$queue/q"), 10).work()), "a under a", "b under b")
			durable := func(wanted *door.Consume) {
				wanted.Durable = &door.DurableName{ClientID: c.nameOn(2, "app"), Name: "d"}
			}
			wantStrings(t, bodies(c.members[2].worker("b", 10, durable).work()), "a under a", "b under b")
			if c.crash(c.members[1]); len(c.members[1].cluster.feeds) != 1 {
				t.Fatalf("it still has %v", c.members[1].cluster.feeds)
			}
		})
	}
}
