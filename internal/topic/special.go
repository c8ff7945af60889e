package topic

import (
	"errors"
	"strings"
)

const (
	// QueuePrefix starts the name of a queue.
	QueuePrefix = "$queue/"
	// SharePrefix starts the filter of a shared subscription.
	SharePrefix = "$share/"

	// TemporaryPrefix starts the name of a temporary destination. Its owner's token follows, then
	// TemporaryQueue or TemporaryTopic, and then the owner's own name for it.
	TemporaryPrefix = QueuePrefix + "$temp/"
	TemporaryQueue  = "/queue/"
	TemporaryTopic  = "/topic/"
)

// IsQueue reports whether name is that of a queue or of a temporary destination.
func IsQueue(name string) bool { return strings.HasPrefix(name, QueuePrefix) }

// IsTemporary reports whether name is that of a temporary destination.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// IsShared reports whether filter is that of a shared subscription.
func IsShared(filter string) bool { return strings.HasPrefix(filter, SharePrefix) }

// SplitShared returns the group and the topic filter of a shared subscription (MQTT 5 section 4.8.2).
func SplitShared(shared string) (group, filter string, err error) {
	group, filter, _ = strings.Cut(strings.TrimPrefix(shared, SharePrefix), "/")
	switch {
	case group == "" || filter == "":
		return "", "", errors.New("a shared subscription is written $share/GROUP/FILTER") // MQTT-4.8.2-1
	case HasWildcard(group):
		return "", "", errors.New("the name of a group cannot hold the wildcards + and #") // MQTT-4.8.2-2
	case IsQueue(filter) || IsShared(filter):
		return "", "", errors.New("a group shares topics, not a queue or another group")
	case len(shared) > MaxBytes:
		return "", "", checkText(shared)
	}
	if err := checkText(group); err != nil {
		return "", "", err
	}
	return group, filter, CheckFilter(filter)
}
