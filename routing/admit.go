package routing

import (
	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/topic"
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

// checkTerms returns the refusal of a subscription that this connection can never have.
func (c *connection) checkTerms(wanted door.Subscription) error {
	switch err := checkFilter(wanted.Filter); {
	case err != nil:
		return err
	case wanted.Refusal != nil:
		return wanted.Refusal
	case topic.IsTemporary(wanted.Filter) && !c.ownsTemporary(wanted.Filter):
		return door.Refuse(door.BadTopic, "only the connection that named a temporary destination can subscribe to it")
	}
	err := c.engine.checkQueueStore(wanted.Filter)
	if err == nil && wanted.NoLocal && isSharedName(wanted.Filter) {
		return door.Refuse(door.Invalid, "no-local has no meaning on a queue or a shared group")
	}
	return err
}

// admitSubscription reports why a connection that has so many subscriptions cannot have another.
func (e *Engine) admitSubscription(has int) error {
	if limit := e.options.Config.Limits.MaxSubscriptions; has >= limit {
		return door.Refuse(door.Full, "a connection has at most %d subscriptions (limits.max_subscriptions)", limit)
	}
	return nil
}

// admitNew reports why what a new subscription needs cannot be created. However full the gateway is,
// a consumer may join a queue or group that exists, so that it can drain it.
func (e *Engine) admitNew(wanted door.Subscription, durable bool) error {
	filter, shared := wanted.Filter, e.shared[wanted.Filter]
	switch {
	case shared != nil && (shared.durable() || !durable):
		return e.lacksLastRoom(durable)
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
