package routing

import (
	"context"
	"strconv"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// operator is a manager that makes the commits which it waits for.
func (r *rig) operator() manager {
	return manager{r.Engine, func(context.Context, journal.Position) error { return r.commit() }}
}

// rowOf returns what an operator sees of a subscription or queue.
func (r *rig) rowOf(id string) manage.Subscription {
	r.Helper()
	s, found := r.listed.Get(id)
	if !found {
		r.Fatalf("%s is not among %v", id, r.listed.Keys())
	}
	return r.row(s)
}

// letters returns the body and reason of each dead letter.
func (r *rig) letters() (list []string) {
	r.Helper()
	r.flush()
	page, err := r.operator().DeadLetters(r.Context(), manage.Selection{}, manage.Page{Limit: 1 << 20})
	if err != nil {
		r.Fatal(err)
	}
	for _, held := range page.Items {
		list = append(list, string(held.Message.Body)+" "+string(held.Letter.Reason))
	}
	return list
}

// worker returns a connection with one Guaranteed consumer, whose id is 1.
func (r *rig) worker(filter string, window int, options ...func(*door.Consume)) *actor {
	r.Helper()
	wanted := &door.Consume{Subscription: door.Subscription{Filter: filter, QoS: 1}, Window: window}
	for _, option := range options {
		option(wanted)
	}
	p := r.attach(door.Hello{StopOnRefusal: true})
	p.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: wanted})
	return p
}

func selecting(text string) func(*door.Consume) {
	return func(c *door.Consume) {
		var err error
		if c.Selector, err = selector.Parse(text, selector.Limits{}); err != nil {
			panic(err)
		}
	}
}

// workerTag returns what a connection without a session acknowledges a delivery by.
func workerTag(delivery door.Event) door.Tag {
	if p := delivery.Message.Properties; p != nil && p.Alias != 0 {
		return door.Tag(p.Alias)
	}
	return door.Tag(delivery.Message.ID.Serial)
}

// answering returns a worker's answer to a delivery.
func answering(op door.Op, delivery door.Event) door.Request {
	return door.Request{Op: op, Consumer: delivery.Consumer, Tag: workerTag(delivery)}
}

// work acknowledges a worker's deliveries until no more come, and returns them.
func (p *actor) work() (deliveries []door.Event) {
	p.rig.Helper()
	for events := p.committed(); len(events) > 0; events = p.committed() {
		for _, event := range events {
			if event.Kind == door.KindDelivery {
				deliveries = append(deliveries, event)
				p.do(answering(door.OpAck, event))
			}
		}
	}
	return deliveries
}

// fill publishes bodies that must be accepted.
func (r *rig) fill(topic string, bodies ...string) {
	r.Helper()
	p := r.attach(door.Hello{})
	for _, body := range bodies {
		p.do(publishing(topic, body, qos.ExactlyOnce))
	}
	for _, event := range p.committed() {
		if event.Outcome.Err != nil {
			r.Fatal(event.Outcome.Err)
		}
	}
	p.do(leaving)
}

func numerals(count int) (list []string) {
	for n := range count {
		list = append(list, strconv.Itoa(n))
	}
	return list
}

func withProperty(request door.Request, name, value string) door.Request {
	request.Message.Properties = &message.Properties{User: []message.Property{{Name: name, Value: value}}}
	return request
}

func inTransaction(request door.Request) door.Request {
	request.Transaction, request.Reply = 1, false
	return request
}
