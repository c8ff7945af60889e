package convert

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"pontoon/internal/message"
)

// The headers that say when to deliver. They are the application's own for as long as they ask for
// nothing, so their names are not reserved.
const (
	headerDelay          = "delay"
	headerScheduledDelay = "AMQ_SCHEDULED_DELAY"
	headerCron           = "AMQ_SCHEDULED_CRON"
	headerPeriod         = "AMQ_SCHEDULED_PERIOD"
	headerRepeat         = "AMQ_SCHEDULED_REPEAT"
)

const maxDelayMs = 365 * 24 * 60 * 60 * 1000

func isSchedule(name string) bool {
	switch name {
	case headerDelay, headerScheduledDelay, headerCron, headerPeriod, headerRepeat:
		return true
	}
	return false
}

// schedule acts on the headers that say when to deliver. Of two delays, the longer counts.
func (s *send) schedule() error {
	m, p := s.message, s.properties()
	for _, name := range [...]string{headerCron, headerPeriod, headerRepeat} {
		if value, _ := m.User(name); s.peer.trim(value) != "" && s.peer.trim(value) != "0" {
			return fmt.Errorf("header %s: the gateway delivers a message once, after a delay, and keeps no schedules", name)
		}
	}
	for _, name := range [...]string{headerDelay, headerScheduledDelay} {
		value, _ := m.User(name)
		if value = s.peer.trim(value); value == "" {
			continue
		}
		ms, err := parseDelay(value, m.Retain)
		if err != nil {
			return fmt.Errorf("header %s: %w", name, err)
		}
		if ms > 0 {
			p.DelayMs = max(p.DelayMs, ms)
			// A subscriber that sends the message on with the headers it got must not delay it again.
			p.User = slices.DeleteFunc(p.User, func(h message.Property) bool { return h.Name == name })
		}
	}
	return nil
}

func parseDelay(value string, retain bool) (ms int64, err error) {
	switch ms, err = strconv.ParseInt(value, 10, 64); {
	case ms > maxDelayMs: // a number that is out of range too
		return 0, fmt.Errorf("%.100s ms is more than a year", value)
	case err != nil || ms < 0:
		return 0, fmt.Errorf("%.100q is not a number of milliseconds", value)
	case ms > 0 && retain:
		return 0, errors.New("a message with retain:true cannot be delayed")
	}
	return ms, nil
}

// DelayFromMQTT sets the delay of a PUBLISH from its user property AMQ_SCHEDULED_DELAY. Between MQTT
// clients properties pass unaltered, so it stays, and one that a SEND would be refused for has no effect.
func DelayFromMQTT(m *message.Message) {
	if value, found := m.User(headerScheduledDelay); found {
		m.Properties.DelayMs, _ = parseDelay(value, m.Retain)
	}
}
