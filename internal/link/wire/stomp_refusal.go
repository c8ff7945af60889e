package wire

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pontoon/internal/stomp/frame"
)

// STOMP has no codes, so an ERROR is judged by its text, and the first of these lists that matches counts.
// The text often quotes a destination, which a device may have called "store" or "full". So phrases that
// leave no doubt come before single words.
var verdicts = []struct {
	Verdict
	phrases []string
}{
	{Busy, []string{"resourceallocationexception", "usage manager", " is full", "no room", "down or inaccessible", "shutting down", "amq229102", "amq229119"}},
	{Refused, []string{
		"not authorized", "securityexception", "not have permission", "access_refused", "access refused", "not_found", "precondition_failed",
		"does not exist", "deleted destination", "invalid destination", "unknown destination", "may not ", "not allowed",
	}},
	// To take a refusal for one of these only has the message wait.
	{Busy, []string{
		"full", "quota", "resource", "memory", "store", "disk", "paused", "blocked", "too many", "no space", "stopping", "stopped", "shutdown",
		"unavailable", "try again", "connection_forced", "timed out", "ioexception",
	}},
}

// outages are the words of a peer that is out of service.
var outages = []string{
	"restart", "reboot", "maintenance", "outage", "upgrading", "upgrade in progress", "shutting", "shutdown", "shut down", "stopping", "terminating",
	"going down", "going away", "is down", "offline", "draining", "starting up", "is starting", "not started", "not running", "not ready",
	"unavailable", "not available", "out of service", "unreachable", "temporarily", "temporary failure", "transient", "try again", "retry later",
	"overload", "busy", "throttl", "rate limit", "failover", "failing over", "standby", "no leader", "timeout", "heart-beat", "heartbeat",
	"inactiv", "connection reset", "connection lost", "connection refused",
}

// quotedName matches a destination in the text of an ERROR.
var quotedName = regexp.MustCompile(`\S*/\S*|"[^"\s]*"|'[^'\s]*'`)

func hasAny(text string, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// judge lets an outage outweigh the words of a refusal, as in "not allowed during maintenance", unless
// the ERROR names a message.
func judge(reason string, namesMessage bool) Verdict {
	reason = strings.ToLower(reason)
	isOutage := hasAny(quotedName.ReplaceAllString(reason, " "), outages)
	for _, v := range verdicts {
		if hasAny(reason, v.phrases) && (namesMessage || !isOutage) {
			return v.Verdict
		}
	}
	if isOutage {
		return Busy
	}
	return Refused
}

// refusal ends the connection unless it names a publish. STOMP has the peer hang up then too, but
// ActiveMQ goes on, and its later receipts spare repeats.
func (s *stompPeer) refusal(f *frame.Frame) error {
	detail, _, _ := strings.Cut(string(f.Body), "\n") // the rest may be a stack trace
	reason := strings.TrimSpace(f.Get("message"))
	if strings.Contains(detail, reason) {
		reason = detail
	} else if detail != "" {
		reason += ": " + detail
	}
	var answer Answer
	if id, err := strconv.ParseUint(s.header(f, "receipt-id"), 10, 16); err == nil {
		answer.ID = uint16(id)
	}
	answer.Verdict = judge(reason, answer.ID != 0)
	answer.Reason = s.options.quote(reason)
	if s.welcome != nil && s.options.Sends {
		if s.newAnswers = append(s.newAnswers, answer); answer.ID != 0 {
			s.countAnswer()
			return nil
		}
	}
	return fmt.Errorf("the peer said: %s", answer.Reason)
}
