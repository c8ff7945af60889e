package backup

import (
	"fmt"
	"strconv"
	"strings"

	"pontoon/convert"
	"pontoon/internal/entry"
	"pontoon/internal/topic"
)

// isLink reports whether a backlog is the outbox of a link. Its Name.User is a secret.
func isLink(b *entry.BacklogState) bool {
	return b.Backlog.Session && strings.HasPrefix(b.Backlog.Name.ClientID, entry.LinkClientPrefix)
}

// outboxFor returns the member that a backlog is the outbox for, or -1.
func outboxFor(b *entry.BacklogState) int {
	if b != nil && !b.Backlog.Session {
		if number, isOutbox := strings.CutPrefix(b.Backlog.Name.ClientID, entry.OutboxClientPrefix); isOutbox {
			if member, err := strconv.Atoi(number); err == nil {
				return member
			}
		}
	}
	return -1
}

// isWork reports whether a backlog holds the parts of a unit of work. It has no subscription.
func isWork(b *entry.BacklogState) bool {
	return !b.Backlog.Session && b.Backlog.Name.ClientID == entry.WorkClientID
}

// isNameless reports whether the entries that say whose a backlog is are lost.
func isNameless(b *entry.BacklogState) bool {
	return b.Backlog.ID == 0 || !b.Backlog.Session && !b.Backlog.Shared && !isWork(b) && outboxFor(b) < 0 && len(b.Subscriptions) != 1
}

func describe(b *entry.BacklogState) string {
	switch name := b.Backlog.Name; {
	case isNameless(b):
		return "an owner whose name is lost"
	case isLink(b):
		return fmt.Sprintf("the outbox of link %.200q", strings.TrimPrefix(name.ClientID, entry.LinkClientPrefix))
	case outboxFor(b) >= 0:
		return fmt.Sprintf("the outbox for member %d", outboxFor(b))
	case isWork(b):
		return fmt.Sprintf("the incomplete unit of work %.200q for %.200q", name.Name, convert.Standard.Destination(name.Filter))
	case b.Backlog.Session:
		return fmt.Sprintf("MQTT session %.200q", name.ClientID)
	case b.Backlog.Shared && topic.IsQueue(name.Filter):
		return fmt.Sprintf("queue %.200q", strings.TrimPrefix(name.Filter, topic.QueuePrefix))
	case b.Backlog.Shared:
		return fmt.Sprintf("shared group %.200q", name.Filter)
	case name.ClientID != "":
		return fmt.Sprintf("durable subscription %.200q of client %.200q", name.Name, name.ClientID)
	default:
		return fmt.Sprintf("durable subscription %.200q", name.Name)
	}
}
