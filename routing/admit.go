package routing

import (
	"cmp"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
)

const (
	// minAllowanceBytes lets some hundreds of consumers drain a gateway with a tiny limit.
	minAllowanceBytes = 1 << 20
	// A modest consumer has so many subscriptions at most, and neither they nor its will are larger.
	modestSubscriptions = 2
	modestBytes         = 2 << 10
)

// checkFilter returns the refusal of a filter that is not valid.
func checkFilter(filter string) error {
	var err error
	switch {
	case topic.IsShared(filter):
		_, _, err = topic.SplitShared(filter)
	case topic.IsQueue(filter):
		return checkTopic(filter)
	default:
		err = topic.CheckFilter(filter)
	}
	if err != nil {
		return door.Refuse(door.BadTopic, "%v", err)
	}
	return nil
}

// checkTerms returns the refusal of a subscription that this connection cannot have, however much room there is.
func (c *connection) checkTerms(wanted door.Subscription, use policy.Use) error {
	switch err := checkFilter(wanted.Filter); {
	case err != nil:
		return err
	case wanted.Refusal != nil:
		return wanted.Refusal
	case topic.IsTemporary(wanted.Filter) && !c.ownsTemporary(wanted.Filter):
		return door.Refuse(door.BadTopic, "only the connection that named a temporary destination can subscribe to it")
	case isSharedName(wanted.Filter) && !c.engine.holds(wanted.Filter):
		return door.Refuse(door.Unavailable, "the nodes of the cluster differ on where %.200q is, as during a reload; try again shortly", wanted.Filter)
	}
	err := cmp.Or(c.authorizeSubscribe(wanted.Filter, use), c.engine.checkQueueStore(wanted.Filter))
	if err == nil && wanted.NoLocal && isSharedName(wanted.Filter) {
		return door.Refuse(door.Invalid, "no-local has no meaning on a queue or a shared group")
	}
	return err
}

// admitSubscription reports why a connection that has so many subscriptions cannot have another.
func (e *Engine) admitSubscription(has int) error {
	if limit := e.options.Config.Limits.MaxSubscriptions; has >= limit {
		return door.Refuse(door.Full, "a connection has at most %d subscriptions (limits.max_subscriptions)", limit)
	} else if has >= modestSubscriptions {
		return e.admitDrainer(modestBytes+1, false)
	}
	return nil
}

// admitDrainer reports why there is no room for something that a consumer needs in order to drain the
// gateway. Those have an allowance that starts when memory is full, however far beyond full it is. Half
// is kept for modest ones, so that a few greedy clients cannot use it up.
func (e *Engine) admitDrainer(bytes int64, stored bool) error {
	allowance := max(e.options.MaxMemoryBytes/4, minAllowanceBytes)
	if bytes > modestBytes {
		allowance /= 2
	}
	e.countLate(0)
	switch {
	case stored && e.storeBytes() > e.stateLimitBytes():
		return errStoreFull
	case e.usage.lateBytes >= allowance:
		return errMemoryFull
	}
	return nil
}

// admitNew reports why what a new subscription needs cannot be created. However full the gateway is,
// a consumer may join a queue or group that exists, so that it can drain it.
func (e *Engine) admitNew(wanted door.Subscription, durable bool) error {
	filter, shared := wanted.Filter, e.shared[wanted.Filter]
	switch {
	case shared != nil && (shared.durable() || !durable):
		return e.admitDrainer(subscriptionBytes(wanted), durable)
	case convert.HoldsMessages(filter):
		return e.admitQueue(filter, 0)
	case shared != nil && !e.storeHasRoom(shared.bytes):
		return errStoreFull
	case topic.IsShared(filter):
		_, filter, _ = topic.SplitShared(filter)
	}
	if durable && !e.settingsFor(filter).AutoCreate {
		return door.Refuse(door.BadTopic, "no durable subscription to %.200q is declared for this client, and auto_create is false", wanted.Filter)
	}
	return e.admitState(durable)
}
