package configs

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/convert"
	"pontoon/internal/topic"
)

// A file writes destinations as STOMP does.
const (
	writtenQueue  = "/queue/"
	writtenTopic  = "/topic/"
	noDestination = "none"
)

var errTemporary = errors.New("is temporary, and ends with its connection; name one that lasts")

// cutQueue returns the name in /queue/NAME or $queue/NAME.
func cutQueue(text string) (name string, found bool) {
	if name, found = strings.CutPrefix(text, writtenQueue); found {
		return name, true
	}
	return queueName(text)
}

// parseDestination returns the neutral name of a queue or topic that messages are sent to.
func parseDestination(text string) (string, error) {
	neutral, isTopic := strings.CutPrefix(text, writtenTopic)
	queue, isQueue := cutQueue(text)
	switch {
	case strings.HasPrefix(text, "/temp-queue/") || strings.HasPrefix(text, "/temp-topic/"):
		return "", errTemporary
	case !isQueue && !isTopic:
		return "", errors.New("is not a destination; write /queue/NAME or /topic/NAME")
	case queue == "" || neutral == "":
		return "", errors.New("has no name after its prefix")
	case topic.HasWildcard(text):
		return "", errors.New("holds a wildcard; name one queue or topic")
	case isQueue:
		return topic.QueuePrefix + queue, checkQueueFilter(queue)
	default:
		return neutral, checkTopic(neutral)
	}
}

func parseErrorDestination(text string) (string, error) {
	if strings.EqualFold(strings.TrimSpace(text), noDestination) {
		return "", nil
	}
	neutral, err := parseDestination(text)
	if neutral == schema.AsParent { // Settings could not tell it from the word
		return "", fmt.Errorf("names the topic %s, which is a reserved word here; choose another", neutral)
	}
	return neutral, err
}

func formatErrorDestination(neutral string) string {
	if neutral == "" {
		return noDestination
	}
	return convert.Standard.Destination(neutral)
}

// parseDestinationFilter returns the neutral form of a filter of queues or of topics.
func parseDestinationFilter(text string) (string, error) {
	switch queue, isQueue := cutQueue(text); {
	case !isQueue:
		filter := strings.TrimPrefix(text, writtenTopic)
		return filter, checkTopic(filter)
	case queue == "":
		return "", errors.New("has no name after its prefix")
	default:
		return topic.QueuePrefix + queue, checkQueueFilter(queue)
	}
}

// checkCollected refuses STOMP's spelling, which as a filter would match nothing that anyone sends.
func checkCollected(filter string) error {
	if bare, prefixed := strings.CutPrefix(filter, writtenTopic); prefixed {
		return fmt.Errorf("has a prefix; write only the topic, as in %s", schema.Quote(bare))
	}
	return checkTopic(filter)
}

// checkQueueFilter checks what follows a queue's prefix, which counts towards the limits on a name.
func checkQueueFilter(name string) error {
	if topic.IsTemporary(topic.QueuePrefix + name) {
		return errTemporary
	}
	if err := topic.CheckFilter(topic.QueuePrefix + name); err != nil {
		return fmt.Errorf("is not the name of a queue, which follows the rules for topics: %w", err)
	}
	return nil
}
