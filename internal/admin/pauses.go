package admin

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/manage"
)

const activityChoices = "production, insertion or consumption"

// PauseOrder is the body of a request to pause or resume.
type PauseOrder struct {
	Destination string `json:"destination"`
	// What is nil for all, which only a request to resume may mean.
	What Words `json:"what,omitempty"`
}

// Words is a list that JSON may also give as one string.
type Words []string

// UnmarshalJSON implements json.Unmarshaler.
func (w *Words) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	if json.Unmarshal(data, (*[]string)(w)) != nil {
		return errors.New(`the field "what" must be a string or an array of strings`)
	}
	return nil
}

// Paused is what is paused at a destination.
type Paused struct {
	Destination string   `json:"destination"`
	Paused      []string `json:"paused"`
}

func pausedAt(name string, what configs.Pauses) Paused {
	return Paused{convert.Standard.Destination(name), what.Words()}
}

func pause(c *call) (any, error) { return c.order("pause", 0, c.engine.Pause) }

func resume(c *call) (any, error) {
	return c.order("resume", configs.Production|configs.Insertion|configs.Consumption, c.engine.Resume)
}

// order carries out a request to pause or resume. One that names no activity means those implied.
func (c *call) order(action string, implied configs.Pauses, do func(context.Context, string, configs.Pauses) (configs.Pauses, error)) (any, error) {
	var o PauseOrder
	if err := c.decode(&o); err != nil {
		return nil, err
	} else if o.Destination == "" {
		return nil, invalid(`the body needs the field "destination", such as "/topic/a" or "/queue/orders"`)
	}
	name, err := neutralName(o.Destination)
	if err != nil {
		return nil, invalid("the destination is not valid: %v", err)
	}
	what, err := o.activities(implied)
	if err != nil {
		return nil, err
	}
	paused, err := do(c.ctx, name, what)
	reply := pausedAt(name, paused)
	c.audit(action, one(err), err).Str("destination", reply.Destination).Strs("what", what.Words()).Msg(auditMessage)
	return reply, err
}

func (o PauseOrder) activities(implied configs.Pauses) (what configs.Pauses, err error) {
	if o.What == nil {
		what = implied
	}
	for _, word := range o.What {
		activity := configs.ParsePause(strings.ToLower(strings.TrimSpace(word)))
		if activity == 0 {
			return 0, invalid("the activity %.100q is not %s", word, activityChoices)
		}
		what |= activity
	}
	if what == 0 {
		return 0, invalid(`the field "what" needs one or more of %s`, activityChoices)
	}
	return what, nil
}

// listPauses answers in one page, as the engine bounds their number.
func listPauses(c *call) (any, error) {
	orders, err := c.engine.Pauses()
	return manage.List[Paused]{Items: mergePauses(orders)}, err
}

// mergePauses has each destination once.
func mergePauses(orders []manage.Pause) []Paused {
	merged := map[string]configs.Pauses{}
	for _, o := range orders {
		merged[o.Destination] |= o.What
	}
	all := []Paused{}
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		all = append(all, pausedAt(name, merged[name]))
	}
	return all
}
