package survey

import (
	"cmp"
	"slices"
	"strconv"

	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// Explain implements manage.Engine. The sender's home decides, and the others say what their subscriptions would do.
func (s *Survey) Explain(m *message.Message, sender *policy.Client) (manage.Explanation, error) {
	ctx, cancel := s.quick()
	defer cancel()
	s.flush(ctx)
	places, user := s.options.Map(), ""
	if sender != nil {
		user = sender.User
	}
	outcomes := s.askAll(ctx, s.everyone(), request{Op: opExplain, Message: m.AppendStored(nil), Sender: sender})
	if err := firstError(outcomes); err != nil {
		return manage.Explanation{}, err
	}
	home := &outcomes[places.OfClient(m.Publisher, user)]
	x, err := home.explanation()
	if err != nil {
		return x, err
	}
	isPartitioned := places.Config().AttributesFor(places.Config().Resolve(m.Topic)).Forwarding == "partitioned"
	x.Subscriptions = home.ownFates()
	var remark string
	for _, o := range outcomes {
		outbox, crosses := home.outboxTo(o.member)
		if o.member == home.member || isPartitioned && !crosses {
			continue
		}
		fates := o.ownFates()
		isBlamed := slices.ContainsFunc(fates, func(f manage.Fate) bool { return f.Fate == "refuses" })
		for i := range fates {
			overrule(&fates[i], x.Outcome, &outbox)
		}
		// An outbox shows only where nothing else tells what happens. A member that takes turns, or picks at
		// random, may have left its own subscriptions out.
		if outbox.Fate == "refuses" && !isBlamed || crosses && isPartitioned && len(fates) == 0 && !m.Retain {
			fates = append(fates, outbox)
		}
		x.Subscriptions = append(x.Subscriptions, fates...)
		if crosses && o.Explanation.Outcome == x.Outcome {
			remark = cmp.Or(remark, o.Explanation.Reason)
		}
	}
	if len(x.Subscriptions) == 0 {
		x.Reason = cmp.Or(x.Reason, remark)
	}
	slices.SortStableFunc(x.Subscriptions, func(a, b manage.Fate) int { return cmp.Compare(a.ID, b.ID) })
	return x, nil
}

func (o *outcome) ownFates() (fates []manage.Fate) {
	for _, f := range o.Explanation.Subscriptions {
		if f.Member = new(o.member); f.Kind != kindOutbox {
			fates = append(fates, f)
		}
	}
	return fates
}

func (o *outcome) outboxTo(member int) (manage.Fate, bool) {
	for _, f := range o.Explanation.Subscriptions {
		if f.Kind == kindOutbox && f.ID == kindOutbox+"."+strconv.Itoa(member) {
			f.Member, f.ClientID = new(o.member), ""
			return f, true
		}
	}
	return manage.Fate{}, false
}

// overrule mends the fate that a member has given as if the message were published there.
func overrule(f *manage.Fate, outcome string, outbox *manage.Fate) {
	switch {
	case f.Fate == "not_selected":
	case outcome == "refused":
		if f.Fate != "refuses" {
			f.Fate = "withheld"
		}
	case outbox.Fate == "missed":
		f.Fate, f.Reason = outbox.Fate, outbox.Reason
	case f.Fate == "refuses":
		f.Fate, f.Reason = "buffered", "it passes its limit, since the sender's member does not know that it has no room: "+f.Reason
	case f.Fate == "withheld":
		f.Fate = "buffered"
	}
}
