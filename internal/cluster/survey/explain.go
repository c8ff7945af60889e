package survey

import (
	"cmp"
	"slices"
	"strconv"

	"pontoon/internal/entry"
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
	x.Subscriptions = nil
	isPartitioned := places.Config().AttributesFor(places.Config().Resolve(m.Topic)).Forwarding == "partitioned"
	for _, o := range outcomes {
		outbox := slices.IndexFunc(home.Explanation.Subscriptions, func(f manage.Fate) bool { return isOutboxTo(&f, o.member) })
		if o.member != home.member && outbox < 0 && isPartitioned {
			continue // It has picked itself, where the home has picked another.
		}
		for _, fate := range o.Explanation.Subscriptions {
			if fate.Kind == kindOutbox {
				continue
			} else if o.member != home.member {
				overrule(&fate, x.Outcome)
			}
			fate.Member = new(o.member)
			x.Subscriptions = append(x.Subscriptions, fate)
		}
		if outbox >= 0 && x.Reason == "" && o.Explanation.Outcome == x.Outcome && len(o.Explanation.Subscriptions) == 0 && !isAnyTaken(outcomes) {
			x.Reason = o.Explanation.Reason
		}
	}
	slices.SortStableFunc(x.Subscriptions, func(a, b manage.Fate) int { return cmp.Compare(a.ID, b.ID) })
	return x, nil
}

func isOutboxTo(f *manage.Fate, member int) bool {
	return f.Kind == kindOutbox && f.ClientID == entry.OutboxClientPrefix+strconv.Itoa(member)
}

// isAnyTaken reports whether any member has a subscription that matches.
func isAnyTaken(outcomes []outcome) bool {
	return slices.ContainsFunc(outcomes, func(o outcome) bool {
		return slices.ContainsFunc(o.Explanation.Subscriptions, func(f manage.Fate) bool { return f.Kind != kindOutbox })
	})
}

// overrule mends the fate that a member has given as if the message were published there.
func overrule(f *manage.Fate, outcome string) {
	switch {
	case f.Fate == "not_selected":
	case outcome == "refused":
		if f.Fate != "refuses" {
			f.Fate = "withheld"
		}
	case f.Fate == "refuses":
		f.Fate, f.Reason = "buffered", "it passes its limit, since the sender's member does not know that it has no room: "+f.Reason
	case f.Fate == "withheld":
		f.Fate = "buffered"
	}
}
