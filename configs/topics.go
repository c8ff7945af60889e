package configs

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

func checkTopic(filter string) error {
	if err := topic.CheckFilter(filter); err != nil {
		return fmt.Errorf("is not a topic: %w", err)
	}
	switch {
	case strings.HasPrefix(filter, topic.SharePrefix):
		return errors.New("names a shared subscription; write its filter without $share and the group")
	case strings.HasPrefix(filter, topic.QueuePrefix):
		return errors.New("names a queue, not a topic")
	default:
		return nil
	}
}

// nodeOf returns the levels of the node that an entry's topic names. The root has none.
func nodeOf(filter string) []string {
	if filter == "#" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(filter, "/#"), "/")
}

func (c *Config) checkTopics(report *schema.Report) {
	nodes := map[string]string{}
	for i, entry := range c.Topics {
		key := entryKey("topics", i)
		if report.Failed(key + ".topic") {
			continue
		}
		if _, written := entry.Settings[keyIdleExpiry]; written && entry.Topic != "#" {
			blame(report, key+"."+keyIdleExpiry, `concerns queues, not topics; write it on an entry of queues, or on the topic "#" for all queues`)
		}
		node := strings.TrimSuffix(entry.Topic, "/#")
		if first, repeated := nodes[node]; repeated {
			blame(report, key+".topic", "%s covers the same topics as %s; merge the two entries", schema.Quote(entry.Topic), first)
			continue
		}
		nodes[node] = key
	}
}
