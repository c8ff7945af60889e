package deadletter

import "testing"

func TestAMatchNeedsAllThatItSets(t *testing.T) {
	letter := &Letter{Reason: Full, Subscription: "queue.orders", Queue: "$queue/orders"}
	for match, want := range map[Match]bool{
		{}:                                 true,
		{Reason: Full}:                     true,
		{Reason: Expired}:                  false,
		{Topic: "shop/+/orders"}:           true,
		{Topic: "$queue/orders"}:           true,
		{Topic: "$queue/#"}:                true,
		{Topic: "plant/#"}:                 false,
		{Subscription: "queue.orders"}:     true,
		{Subscription: "orders"}:           true,
		{Subscription: "order"}:            false,
		{Reason: Expired, Topic: "shop/#"}: false,
	} {
		if got := match.Matches(letter, "shop/1/orders"); got != want {
			t.Errorf("%+v: %v, want %v", match, got, want)
		}
	}
	if !(Match{Topic: "#"}).Matches(&Letter{}, "$queue/orders") {
		t.Error("# leaves out what was sent to a queue")
	}
}

func TestARuleThatIsUsedUpGivesWayToTheNext(t *testing.T) {
	rules := []Rule{
		{Match: Match{Reason: Rejected}, Action: Ignore},
		{Match: Match{Reason: Expired}, Action: Retry, Attempts: 100},
		{Match: Match{Topic: "a"}, Action: Retry, Attempts: 2},
		{Action: Retry, Attempts: 1},
		{Match: Match{Topic: "a"}, Action: Discard},
	}
	for _, c := range []struct {
		reason  Reason
		topic   string
		retries int
		want    *Rule
	}{
		{Rejected, "a", 0, &rules[0]},
		{Full, "a", 0, &rules[2]},
		{Full, "a", 1, &rules[2]},
		{Full, "a", 2, &rules[3]},
		{Full, "a", 3, &rules[4]},
		{Full, "b", 0, &rules[3]},
		{Full, "b", 1, nil},
	} {
		if got := Choose(rules, &Letter{Reason: c.reason}, c.topic, c.retries); got != c.want {
			t.Errorf("%s on %s after %d retries: %+v, want %+v", c.reason, c.topic, c.retries, got, c.want)
		}
	}
}
