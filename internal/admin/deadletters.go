package admin

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"pontoon/deadletter"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// maxLoggedIDs keeps the log line of a replay or purge short.
const maxLoggedIDs = 20

// Selection is the body of a replay or purge. It picks the dead letters that meet all that it sets.
type Selection struct {
	IDs          []string `json:"ids,omitempty"`
	Reason       string   `json:"reason,omitempty"`
	Topic        string   `json:"topic,omitempty"`
	Subscription string   `json:"subscription,omitempty"`
	// Queue is an error queue to look in, in place of the dead-letter queue. It picks nothing by itself.
	Queue string `json:"queue,omitempty"`
	// All must be set if nothing else is.
	All bool `json:"all,omitempty"`
}

// parse does not look at All: to the engine, a selection that sets nothing picks all.
func (s Selection) parse() (parsed manage.Selection, err error) {
	parsed = manage.Selection{IDs: s.IDs, Reason: deadletter.Reason(strings.ToLower(s.Reason)), Subscription: s.Subscription, Queue: s.Queue}
	if s.Reason != "" && !slices.Contains(deadletter.Reasons(), parsed.Reason) {
		var known []string
		for _, reason := range deadletter.Reasons() {
			known = append(known, string(reason))
		}
		return parsed, invalid("the reason %.100q is not one of %s", s.Reason, strings.Join(known, ", "))
	}
	if s.Topic == "" {
		return parsed, nil
	}
	if parsed.Topic, err = neutralName(s.Topic); err == nil {
		err = topic.CheckFilter(parsed.Topic)
	}
	if err != nil {
		return parsed, invalid("the topic %.100q is not valid: %v", s.Topic, err)
	}
	return parsed, nil
}

// selection reads the body of a change, where an oversight must never pick everything.
func (c *call) selection() (manage.Selection, error) {
	var s Selection
	switch err := c.decode(&s); {
	case err != nil:
		return manage.Selection{}, err
	case s.IDs != nil && len(s.IDs) == 0, slices.Contains(s.IDs, ""):
		return manage.Selection{}, invalid("ids is empty, or holds an empty id")
	case !s.All && s.IDs == nil && s.Reason == "" && s.Topic == "" && s.Subscription == "":
		return manage.Selection{}, invalid(`the body selects nothing; set ids, reason, topic or subscription, or "all": true`)
	}
	return s.parse()
}

func listDeadLetters(c *call) (any, error) {
	selection, err := Selection{
		Reason: c.query.Get("reason"), Topic: c.query.Get("topic"), Subscription: c.query.Get("subscription"), Queue: c.query.Get("queue"),
	}.parse()
	if err != nil {
		return nil, err
	}
	return listMessages(c, c.deadLetters(selection))
}

func (c *call) deadLetters(selection manage.Selection) func(manage.Page) (manage.List[manage.Held], error) {
	return func(page manage.Page) (manage.List[manage.Held], error) {
		return c.engine.DeadLetters(c.ctx, selection, page)
	}
}

func showDeadLetter(c *call) (any, error) {
	id := c.request.PathValue("id")
	found, err := skipEmpty(c, manage.Page{Limit: 1}, c.deadLetters(manage.Selection{IDs: []string{id}, Queue: c.query.Get("queue")}))
	if err != nil {
		return nil, err
	} else if len(found.Items) == 0 {
		return nil, fail(http.StatusNotFound, "there is no dead letter %.100q", id)
	}
	return newMessage(found.Items[0], math.MaxInt), nil
}

func replayDeadLetters(c *call) (any, error) {
	selection, err := c.selection()
	if err != nil {
		return nil, err
	}
	result, err := c.engine.Replay(c.ctx, selection)
	logSelection(c.audit("replay-dead-letters", result.Replayed, err), selection).Int("remaining", result.Remaining).Msg(auditMessage)
	return result, err
}

func purgeDeadLetters(c *call) (any, error) {
	selection, err := c.selection()
	if err != nil {
		return nil, err
	}
	count, err := c.engine.PurgeDeadLetters(c.ctx, selection)
	logSelection(c.audit("purge-dead-letters", count, err), selection).Msg(auditMessage)
	return Purged{count}, err
}

func logSelection(event *zerolog.Event, s manage.Selection) *zerolog.Event {
	return event.Strs("ids", s.IDs[:min(len(s.IDs), maxLoggedIDs)]).
		Str("reason", string(s.Reason)).Str("topic", s.Topic).Str("subscription", s.Subscription).Str("queue", s.Queue)
}
