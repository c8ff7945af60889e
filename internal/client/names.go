package client

import (
	"strings"

	"pontoon/internal/topic"
)

const (
	topicPrefix = "/topic/"
	queuePrefix = "/queue/"
)

// stompDestination lets a topic, a queue or a shared group be written as on MQTT.
func stompDestination(name string) string {
	if queue, found := strings.CutPrefix(name, topic.QueuePrefix); found {
		return queuePrefix + queue
	} else if strings.HasPrefix(name, "/") {
		return name
	}
	return topicPrefix + name
}
