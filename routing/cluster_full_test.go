package routing

import (
	"fmt"
	"strings"
	"testing"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// try is actor.try for a request that may need the other members. It lets no time pass.
func (c *clusterRig) try(p *actor, request door.Request) error {
	c.Helper()
	request.Reply = true
	p.do(request)
	c.settle()
	for _, event := range p.ready() {
		if event.Kind != door.KindDelivery {
			return event.Outcome.Err
		}
	}
	c.Fatal("there is no answer")
	return nil
}

// wantOutcome publishes at QoS 1. It must be refused with a text, or else accepted.
func (c *clusterRig) wantOutcome(p *actor, name, body, refusal string) {
	c.Helper()
	err := c.try(p, publishing(name, body, qos.AtLeastOnce))
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		c.Fatalf("%.20q to %s gave %v, and not %q", body, name, err, refusal)
	}
}

func selected(filter, text string) door.Subscription {
	parsed, _ := selector.Parse(text, selector.Limits{})
	return door.Subscription{Filter: filter, QoS: 1, Selector: parsed}
}

func TestASubscriptionElsewhereTakesMessagesAsSoonAsItHasRoom(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	k, p := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.publisher(0)
	c.wantOutcome(p, "a", "1", "")
	c.wantOutcome(p, "a", "2", "max_messages: 1")
	wantStrings(t, bodies(k.drain()), "1")
	c.wantOutcome(p, "a", "3", "")
	wantStrings(t, bodies(k.drain()), "3")
}

func TestARefusalDoesNotWaitLongForAMemberThatIsSilent(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	c.subscriber(1, door.Subscription{Filter: "a", QoS: 1})
	p := c.publisher(0)
	c.wantOutcome(p, "a", "1", "")
	p.do(publishing("a", "2", qos.AtLeastOnce), publishing("a", "3", qos.AtLeastOnce))
	c.wait(recheckPatience)
	if events := p.committed(); len(events) != 2 || door.CauseOf(events[1].Outcome.Err) != door.Full {
		t.Fatalf("got %+v", events)
	}
}

func TestRefusalsElsewhereAreCountedAgainstTheFullSubscription(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	k, p := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}), c.publisher(0)
	c.wantOutcome(p, "a", "1", "")
	c.wantOutcome(p, "a", "2", "full")
	c.wantOutcome(p, "a", "3", "full")
	c.wait(tickInterval)
	c.settle()
	if got := k.Attachment.(*connection).session.subscriptions["a"].rejected; got != 2 {
		t.Fatalf("it counts %d", got)
	}
}

func TestAFullQuotaElsewhereRefusesItsOwnTopicsAlone(t *testing.T) {
	c := startCluster(t, "quotas: [{name: q, max_messages: 1}]\ntopics: [{topic: '#', max_messages: 3, usedlq: false}, {topic: a, quota: q}]")
	c.subscriber(1, door.Subscription{Filter: "#", QoS: 1})
	p := c.publisher(0)
	c.wantOutcome(p, "a", "1", "")
	c.wantOutcome(p, "a", "2", `the quota "q" is full`)
	c.crash(c.members[1])
	c.wait(tickInterval)
	c.settle()
	c.wantOutcome(p, "a", "2", `the quota "q" is full`)
	c.wantOutcome(p, "b", "3", "")
	c.wantOutcome(p, "b", "4", "")
	c.wantOutcome(p, "b", "5", "max_messages: 3")
}

func TestAFullStoreElsewhereRefusesUnderAnyRuleAndBlocksNoOutbox(t *testing.T) {
	c := newClusterRig(t, "topics: [{topic: a, pmsgdlv: allavail}]", 256<<10)
	c.settle()
	c.subscriber(1, door.Subscription{Filter: "a", QoS: 1})
	p, body := c.publisher(0), strings.Repeat("x", 1500)
	var err error
	for sent := 0; err == nil && sent < 200; sent++ {
		err = c.try(p, publishing("a", body, qos.AtLeastOnce))
		c.wait(2 * tickInterval)
	}
	c.settle()
	if left := c.members[0].cluster.peers[1].main.buffered; door.CauseOf(err) != door.Full || left > 0 {
		t.Fatalf("got %v, with %d messages in the outbox", err, left)
	}
}

func TestAPausedCollectingQueueElsewhereRefusesFromThePauseToTheResume(t *testing.T) {
	name := startCluster(t, "").nameOn(1, "$queue/q")
	c := startCluster(t, fmt.Sprintf("queues: [{name: %s, topics: [a], usedlq: false}]", strings.TrimPrefix(name, "$queue/")))
	p := c.publisher(0)
	for _, resumes := range []bool{false, true} {
		for _, r := range c.members {
			if _, err := r.operator().order(t.Context(), pauseOrder{destination: name, what: configs.Production, resumes: resumes}); err != nil {
				t.Fatal(err)
			}
		}
		refusal := map[bool]string{false: "is paused"}[resumes]
		c.wantOutcome(p, "a", "collected", refusal)
		c.wantOutcome(c.publisher(1), "a", "at home", refusal)
		c.wantOutcome(p, name, "straight", refusal)
	}
}

func TestAFullSubscriptionElsewhereRefusesWhatItSelectsNow(t *testing.T) {
	for _, kind := range []string{"session", "group"} {
		t.Run(kind, func(t *testing.T) {
			c, filter := startCluster(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]"), "a"
			if kind == "group" {
				filter = "$share/g/a"
			}
			member := c.members[0].places.OfName(filter)
			k, p := c.subscriber(member, selected(filter, "body.n = 1")), c.publisher((member+1)%3)
			c.wantOutcome(p, "a", `{"n": 1}`, "")
			c.wantOutcome(p, "a", `{"n": 2}`, "")
			k.do(door.Request{Op: door.OpSubscribe, Subscriptions: []door.Subscription{selected(filter, "body.n = 2")}})
			c.settle()
			c.wait(tickInterval)
			c.settle()
			c.wantOutcome(p, "a", `{"n": 1}`, "")
			c.wantOutcome(p, "a", `{"n": 2}`, "full")
		})
	}
}

func TestAFullSessionThatIsAwayKeepsNoDirectMessageFromOthers(t *testing.T) {
	c := startCluster(t, "topics: [{topic: a, max_messages: 1, usedlq: false, npmsgdlv: all}]")
	c.subscriber(1, door.Subscription{Filter: "a", QoS: 1}).do(leaving)
	p := c.publisher(0)
	c.wantOutcome(p, "a", "fills", "")
	k := c.subscriber(2, door.Subscription{Filter: "a"})
	p.do(publishing("a", "direct", qos.Direct))
	c.settle()
	wantStrings(t, bodies(k.drain()), "direct")
}

func TestALimitThatAReloadLowersRefusesElsewhere(t *testing.T) {
	c := startCluster(t, "")
	c.subscriber(1, door.Subscription{Filter: "a", QoS: 1})
	p := c.publisher(0)
	c.wantOutcome(p, "a", "1", "")
	for _, r := range c.members {
		r.reconfigure(threeMembers + "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	}
	c.settle()
	c.wantOutcome(p, "a", "2", "max_messages: 1")
}
