package metrics

import (
	"slices"

	"pontoon/configs"
	"pontoon/internal/label"
	"pontoon/internal/manage"
	"pontoon/internal/topic"
)

// declared has the queues and subscriptions that the configuration names, as far as this member has them.
func (s scrape) declared(config *configs.Config, engine manage.Engine) {
	for _, id := range declaredIDs(config) {
		list := engine.Subscriptions
		if label.Queue.Is(id) {
			list = engine.Queues
		}
		// Asked for an id that it lacks, an engine would look through all its subscriptions for a name.
		page, err := list(manage.Page{Cursor: id, Limit: 1})
		if err != nil || len(page.Items) == 0 || page.Items[0].ID != id {
			continue
		}
		s, row := s.with("id", id), &page.Items[0]
		s.gauge("declared_messages", "Messages in a declared queue or subscription, with those in flight.", float64(row.Buffered))
		s.gauge("declared_bytes", "The size of those messages.", float64(row.BufferedBytes))
		s.gauge("declared_in_flight_messages", "Those of them that await an acknowledgement.", float64(row.InFlight))
		s.gauge("declared_max_messages", "Its max_messages.", float64(row.MaxMessages))
		s.gauge("declared_consumers", "Its consumers.", float64(row.Consumers))
		s.counter("declared_published_total", "Messages that it has taken.", row.Published)
	}
}

func declaredIDs(config *configs.Config) (ids []string) {
	for _, q := range config.Queues {
		if !q.IsPattern() {
			ids = append(ids, label.Queue.ID(q.Name))
		}
	}
	for _, s := range config.Subscriptions {
		switch {
		case topic.IsShared(s.Topic): // its members hold nothing of their own
			group, filter, _ := topic.SplitShared(s.Topic) // configs.Load has checked it
			ids = append(ids, label.Group.ID(group, filter))
		case topic.IsQueue(s.Topic):
			ids = append(ids, label.Queue.ID(s.Topic[len(topic.QueuePrefix):]))
		case s.Name != "":
			ids = append(ids, label.Durable.ID(s.ClientID, s.Name))
		default:
			ids = append(ids, label.Session.ID(s.ClientID, s.Topic))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
