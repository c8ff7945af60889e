package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"pontoon/internal/label"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// kindOutbox marks what a member keeps for another. An operator sees those only as part of the cluster.
const kindOutbox = "outbox"

// Subscriptions implements manage.Engine.
func (s *Survey) Subscriptions(page manage.Page) (manage.List[manage.Subscription], error) {
	return s.listBacklogs(page, false)
}

// Queues implements manage.Engine.
func (s *Survey) Queues(page manage.Page) (manage.List[manage.Subscription], error) {
	return s.listBacklogs(page, true)
}

// listBacklogs merges the members' pages by id, as far as the shortest of them reaches.
func (s *Survey) listBacklogs(page manage.Page, queues bool) (list manage.List[manage.Subscription], err error) {
	ctx, cancel := s.quick()
	defer cancel()
	s.flushFirst(ctx, page)
	outcomes := s.askAll(ctx, s.everyone(), request{Op: opBacklogs, Page: page, Ref: manage.Ref{Queue: queues}})
	if err := firstError(outcomes); err != nil {
		return list, err
	}
	var rows []manage.Subscription
	for _, o := range outcomes {
		if o.Next != "" {
			list.Next = min(cmp.Or(list.Next, o.Next), o.Next)
		}
		for _, row := range o.Subscriptions {
			if row.Kind != kindOutbox {
				row.Member = new(o.member)
				rows = append(rows, row)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b manage.Subscription) int { return cmp.Compare(a.ID, b.ID) })
	for _, row := range rows {
		if last := len(list.Items) - 1; last >= 0 && list.Items[last].ID == row.ID {
			addPart(&list.Items[last], &row)
		} else if list.Next != "" && row.ID >= list.Next {
			break
		} else if len(list.Items) >= page.Limit {
			list.Next = row.ID
			break
		} else {
			list.Items = append(list.Items, row)
		}
	}
	return list, nil
}

// addPart sums what the parts hold and have counted. The limits stay those of one part, and each consumer is
// attached to all of them.
func addPart(sum, part *manage.Subscription) {
	sum.Member, sum.Parts = nil, max(sum.Parts, 1)+1
	sum.Consumers = max(sum.Consumers, part.Consumers)
	sum.Durable, sum.Declared = sum.Durable || part.Durable, sum.Declared || part.Declared
	sum.Full, sum.OverThreshold = sum.Full || part.Full, sum.OverThreshold || part.OverThreshold
	sum.Revoked = sum.Revoked || part.Revoked
	sum.User, sum.Policy = cmp.Or(sum.User, part.User), cmp.Or(sum.Policy, part.Policy)
	if len(sum.Topics) == 0 {
		sum.Topics = part.Topics
	}
	sum.Buffered += part.Buffered
	sum.BufferedBytes += part.BufferedBytes
	sum.HighWater += part.HighWater
	sum.InFlight += part.InFlight
	sum.Published += part.Published
	sum.Rejected += part.Rejected
	sum.Discarded += part.Discarded
	sum.Expired += part.Expired
	sum.DeadLettered += part.DeadLettered
}

// A backlog is a subscription or a queue, with the members that have a part of it.
type backlog struct {
	row     manage.Subscription
	ref     manage.Ref
	members []int
}

// find resolves a name as one engine would, if it had all that the members have.
func (s *Survey) find(ctx context.Context, ref manage.Ref) (b backlog, err error) {
	outcomes := s.askAll(ctx, s.everyone(), request{Op: opSubscription, Ref: ref})
	var down, ambiguous error
	var named []outcome
	for _, o := range outcomes {
		switch {
		case errors.Is(o.err, manage.ErrNotFound):
		case errors.Is(o.err, manage.ErrInvalid):
			ambiguous = o.err
		case o.err != nil:
			down = cmp.Or(down, o.err)
		case len(o.Subscriptions) == 1 && o.Subscriptions[0].Kind != kindOutbox:
			named = append(named, o)
		}
	}
	isOther := func(o outcome) bool { return o.Subscriptions[0].ID != ref.ID }
	exact := slices.DeleteFunc(slices.Clone(named), isOther)
	if len(exact) > 0 {
		named, ambiguous = exact, nil
	}
	for _, o := range named {
		if row := &o.Subscriptions[0]; b.members == nil {
			b.row, b.ref = *row, manage.Ref{Queue: ref.Queue, ID: row.ID}
			b.row.Member = new(o.member)
		} else if row.ID != b.row.ID {
			return b, fmt.Errorf("%w: %.200q names several subscriptions; use an id, such as %s or %s", manage.ErrInvalid, ref.ID, b.row.ID, row.ID)
		} else {
			addPart(&b.row, row)
		}
		b.members = append(b.members, o.member)
	}
	// A member that is down does not matter if it can have neither a part nor a namesake.
	isCertain := len(exact) > 0 || ref.Queue && !label.Queue.Is(ref.ID)
	if b.members != nil && isCertain && !s.isSpread(&b.row) {
		down = nil
	}
	if err = cmp.Or(ambiguous, down); err != nil || b.members != nil {
		return b, err
	} else if ref.Queue {
		return b, fmt.Errorf("%w: there is no queue %.200q", manage.ErrNotFound, ref.ID)
	}
	return b, fmt.Errorf("%w: there is no subscription %.200q", manage.ErrNotFound, ref.ID)
}

func (s *Survey) isSpread(row *manage.Subscription) bool {
	name := row.Filter
	if row.Kind == "group" && !topic.IsShared(name) {
		name = "$share/any/" + name // The name of a group has no part in it.
	}
	return row.Parts > 0 || row.Kind == "work" || s.options.Map().IsSpread(name)
}

// Subscription implements manage.Engine.
func (s *Survey) Subscription(ref manage.Ref) (manage.Subscription, error) {
	ctx, cancel := s.quick()
	defer cancel()
	s.flush(ctx)
	b, err := s.find(ctx, ref)
	return b.row, err
}

// Browse implements manage.Engine.
func (s *Survey) Browse(ctx context.Context, ref manage.Ref, page manage.Page) (manage.List[manage.Held], error) {
	s.flushFirst(ctx, page)
	b, err := s.find(ctx, ref)
	if err != nil {
		return manage.List[manage.Held]{}, err
	}
	return s.listMessages(ctx, b.members, request{Op: opBrowse, Ref: b.ref, Page: page})
}

// Purge implements manage.Engine.
func (s *Survey) Purge(ctx context.Context, ref manage.Ref) (int, error) {
	return s.changeBacklog(ctx, opPurge, ref)
}

// Delete implements manage.Engine.
func (s *Survey) Delete(ctx context.Context, ref manage.Ref) error {
	_, err := s.changeBacklog(ctx, opDelete, ref)
	return err
}

func (s *Survey) changeBacklog(ctx context.Context, change op, ref manage.Ref) (int, error) {
	s.flush(ctx)
	b, err := s.find(ctx, ref)
	if err != nil {
		return 0, err
	}
	// Deleting one part ends its consumers' connections, which may take another part with them.
	return total(whereFound(s.askAll(ctx, b.members, request{Op: change, Ref: b.ref})))
}

// whereFound drops the outcomes of members that have no such thing, unless none has.
func whereFound(outcomes []outcome) []outcome {
	found := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return errors.Is(o.err, manage.ErrNotFound) })
	if !slices.ContainsFunc(found, func(o outcome) bool { return o.err == nil }) {
		return outcomes
	}
	return found
}

// total sums the counts of a change.
func total(outcomes []outcome) (count int, err error) {
	for _, o := range outcomes {
		count += o.Count
	}
	return count, changeError(outcomes)
}
