package survey

import (
	"context"
	"encoding/json"
	"fmt"

	"pontoon/internal/manage"
	"pontoon/internal/message"
)

// answer carries out a request on the node that holds the member.
func (m Member) answer(ctx context.Context, q request) (r reply, err error) {
	engine := m.Engine
	part, isPart := engine.(manage.Member)
	switch q.Op {
	case opFlush:
		if isPart {
			err = part.Flush(ctx)
		}
	case opOutboxes:
		if isPart {
			r.Outboxes, err = part.Outboxes()
			if why := part.Serves(); why != nil {
				r.NotServing = why.Error()
			}
		}
	case opLinks:
		r.Links, err = manage.Local{Engine: engine, Links: m.Links}.LinksWithBacklogs()
	case opBacklogs:
		list := engine.Subscriptions
		if q.Ref.Queue {
			list = engine.Queues
		}
		found, err := list(q.Page)
		return reply{Subscriptions: found.Items, Next: found.Next}, err
	case opSubscription:
		row, err := engine.Subscription(q.Ref)
		return reply{Subscriptions: []manage.Subscription{row}}, err
	case opBrowse:
		return q.page(engine.Browse(ctx, q.Ref, q.Page))
	case opPurge:
		r.Count, err = engine.Purge(ctx, q.Ref)
	case opDelete:
		err = engine.Delete(ctx, q.Ref)
	case opClients:
		return m.clients(q)
	case opDisconnect:
		r.Count, err = engine.Disconnect(ctx, q.Name, q.EndSession)
	case opRetained:
		return q.page(engine.Retained(ctx, q.Name, q.Page))
	case opClearRetained:
		err = engine.ClearRetained(ctx, q.Name)
	case opDeadLetters:
		return q.page(engine.DeadLetters(ctx, q.Selection, q.Page))
	case opReplay:
		r.Replayed, err = engine.Replay(ctx, q.Selection)
	case opPurgeDeadLetters:
		r.Count, err = engine.PurgeDeadLetters(ctx, q.Selection)
	case opPause:
		r.What, err = engine.Pause(ctx, q.Name, q.What)
	case opResume:
		r.What, err = engine.Resume(ctx, q.Name, q.What)
	case opPauses:
		r.Pauses, err = engine.Pauses()
	case opExplain:
		return m.explain(q)
	case opStats:
		r.Stats, err = engine.Stats(ctx, manage.ThisNode)
	case opTrace:
		err = engine.Trace(ctx, q.Trace, q.tell)
	default:
		err = fmt.Errorf("its node does not know the request %.40q; upgrade that node", q.Op)
	}
	return r, err
}

func (q *request) page(list manage.List[manage.Held], err error) (reply, error) {
	r := reply{Next: list.Next}
	for _, h := range list.Items {
		if q.AgesOnly {
			r.Ages = append(r.Ages, ageOf(h))
		} else {
			r.Held = append(r.Held, held{h.ID, h.Topic, h.State, h.Deliveries, h.Letter, h.Message.AppendStored(nil)})
		}
	}
	return r, err
}

func (m Member) explain(q request) (r reply, err error) {
	published, err := message.ParseStored(q.Message)
	if err != nil {
		return r, err
	}
	if r.Explanation, err = m.Engine.Explain(published, q.Sender); err == nil {
		r.Attributes, err = json.Marshal(r.Explanation.Attributes)
	}
	r.Explanation.Attributes = nil
	return r, err
}
