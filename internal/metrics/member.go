package metrics

import (
	"context"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"pontoon/configs"
	"pontoon/internal/manage"
)

// members labels each member's series with its number. A total summed by node would fall when one moves, and Prometheus
// would take the rest for new traffic. One whose engine fails meanwhile is left out, from there on.
func (s scrape) members(config *configs.Config, members []manage.Local) {
	hasMemory := false
	for _, member := range members {
		all, err := member.Engine.Stats(context.Background(), manage.ThisNode)
		if err != nil {
			continue
		}
		stats, part := &all[0], member.Engine.(manage.Member)
		if !hasMemory { // which its members share
			hasMemory = true
			s.gauge("memory_bytes", "Memory that counts against pontoon_memory_limit_bytes.", float64(stats.MemoryBytes))
			s.gauge("memory_limit_bytes", "The part of limits.max_memory that is for messages, sessions and subscriptions.", float64(stats.MemoryLimitBytes))
		}
		s := s.with("member", strconv.Itoa(member.Member))
		s.gauge("member_up", "1 if the member admits clients. Only the node that holds it has it.", bit(part.Serves() == nil))
		s.holdings(stats)
		s.losses(stats)
		s.traffic(config, stats.Traffic)
		s.commits(&stats.Commits)
		s.declared(config, member.Engine)
		s.links(member)
		s.outboxes(part)
	}
}

func (s scrape) holdings(stats *manage.Stats) {
	s.gauge("backlog_messages", "Messages in subscriptions and queues, with those in flight and the dead letters.", float64(stats.Backlog))
	s.gauge("backlog_bytes", "The size of those messages.", float64(stats.BacklogBytes))
	s.gauge("dead_letter_queue_messages", "Messages in the dead-letter queue.", float64(stats.DeadLetters))
	s.gauge("sessions", "MQTT sessions.", float64(stats.Sessions))
	s.gauge("subscriptions", "Subscriptions, shared groups and queues.", float64(stats.Subscriptions))
	if stats.Member == 0 { // every member has them all
		s.gauge("retained_messages", "Retained messages.", float64(stats.Retained))
	}
	s.gauge("store_bytes", "What the store holds.", float64(stats.StoreBytes))
	s.gauge("store_limit_bytes", "The size at which publishes are refused, or 0 without a store.", float64(stats.StoreLimitBytes))
	for problem, count := range stats.TroubleCounts {
		s.gauge("troubled_subscriptions", "Subscriptions and queues that need attention.", float64(count), "problem", problem)
	}
}

func (s scrape) losses(stats *manage.Stats) {
	for cause, count := range stats.Refused {
		s.counter("requests_refused_total", "Publishes and subscriptions that were refused.", count, "cause", cause)
	}
	for reason, count := range stats.DeadLettered {
		s.counter("messages_dead_lettered_total", "Copies that went to the dead-letter queue or an error destination.", count, "reason", reason)
	}
	s.counter("messages_missed_total", "Copies that a subscription had no room for.", stats.Missed)
	s.counter("messages_discarded_total", "Copies dropped by discard_old, a purge, a rule, or a failure with nowhere to go.", stats.Discarded)
	s.counter("messages_expired_total", "Copies that expired.", stats.Expired)
	s.counter("messages_redelivered_total", "Deliveries after the first.", stats.Redelivered)
}

// traffic has every listener from the start, since a rate misses the first increase of a series that is new.
func (s scrape) traffic(config *configs.Config, counted []manage.Traffic) {
	for _, l := range config.Listeners {
		i := slices.IndexFunc(counted, func(t manage.Traffic) bool { return t.Name == l.Name && t.Protocol != manage.LinkProtocol })
		if i < 0 {
			i, counted = len(counted), append(counted, manage.Traffic{Name: l.Name})
		}
		counted[i].Protocol = l.Protocol
	}
	for _, t := range counted {
		s := s.with("listener", t.Name, "protocol", t.Protocol)
		if t.Protocol != manage.LinkProtocol { // a link attaches for each direction and each try
			s.gauge("connections", "Clients that are connected.", float64(t.Connections))
			s.counter("connections_accepted_total", "Clients that were admitted.", t.Connects)
		}
		s.volume("received", "accepted from clients and links", t.Received)
		s.volume("sent", "handed to clients and links", t.Sent)
	}
}

func (s scrape) volume(direction, which string, v manage.Volume) {
	name, help := "messages_"+direction+"_total", "Messages "+which+"."
	s.counter(name, help, v.Direct, "class", "direct")
	s.counter(name, help, v.Guaranteed, "class", "guaranteed")
	s.counter(direction+"_bytes_total", "The bodies of the messages "+which+".", v.Bytes)
}

func (s scrape) commits(c *manage.Commits) {
	count, buckets := uint64(0), map[float64]uint64{}
	for i, n := range c.Buckets {
		if count += n; i < len(manage.CommitBounds) {
			buckets[manage.CommitBounds[i].Seconds()] = count
		}
	}
	desc := s.describe("commit_duration_seconds", "The time that the store takes for a commit, with its fsync.")
	s.metrics <- prometheus.MustNewConstHistogram(desc, count, c.Time.Seconds(), buckets) // its only label is a number
	s.counter("commit_bytes_total", "What has been committed.", c.Bytes)
}

func (s scrape) links(member manage.Local) {
	links, _ := member.LinksWithBacklogs() // there are none with an error
	for _, link := range links {
		s := s.with("link", link.Name)
		s.gauge("link_up", "1 if the link is connected.", bit(link.Connected))
		s.gauge("link_backlog_messages", "Messages that wait to go out, with those in flight.", float64(link.Backlog))
		s.gauge("link_held_messages", "Messages from the peer that wait for room here.", float64(link.Held))
		for event, count := range map[string]uint64{
			"sent": link.Sent, "refused": link.Refused, "received": link.Received, "looped": link.Looped, "ignored": link.Ignored,
		} {
			s.counter("link_messages_total", "Messages of a link, by what became of them.", count, "event", event)
		}
	}
}

func (s scrape) outboxes(member manage.Member) {
	outboxes, _ := member.Outboxes() // there are none with an error
	for _, outbox := range outboxes {
		s := s.with("to", strconv.Itoa(outbox.To))
		s.gauge("outbox_connected", "1 if the other member is taking the outbox.", bit(outbox.Connected))
		s.gauge("outbox_messages", "Messages that wait for the other member, with those in flight.", float64(outbox.Messages))
		s.gauge("outbox_bytes", "The size of those messages.", float64(outbox.Bytes))
		s.counter("outbox_sent_total", "Messages that the outbox has taken.", outbox.Sent)
		s.counter("outbox_missed_total", "Direct messages that the outbox could not take.", outbox.Missed)
	}
}
