package e2e

import "testing"

func TestTheFirstRuleThatMatchesHandlesADeadLetter(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: nobody, no_subscribers: dead_letter}]
subscriptions: [{client_id: audit, topic: late}]
dead_letter:
  rules:
    - {match: {topic: /queue/ignored}, action: ignore}
    - {match: {subscription: to-topic}, action: forward, to: /topic/late}
    - {match: {reason: rejected, topic: /queue/to/+}, action: forward, to: /queue/late}
    - {match: {reason: rejected}, action: discard}`)
	deadReject(t, g, "ignored", "ignored")
	stompConnect(t, g).send("/topic/nobody", "matches no rule")
	deadReject(t, g, "other", "discarded")
	deadReject(t, g, "to-topic", "to the topic")
	deadReject(t, g, "to/queue", "1", "2")
	g.admin(t).await("/queues/DLQ", "published:6", "buffered:2")
	g.admin(t).get("/queues/DLQ").has(t, "discarded:1")
	g.crash()
	g.admin(t).holds("/queues/DLQ", "ignored", "matches no rule")
	g.admin(t).holds("/queues/other")
	g.admin(t).holds("/subscriptions/audit", "to the topic")
	c := stompConnect(t, g).subscribe("s", "/queue/late")
	c.message("1", "destination:/queue/late", "dlq-reason:rejected", "dlq-destination:/queue/to/queue")
	c.message("2")
	c.quiet()
}

func TestARetryRuleReplaysInOrderAsRoomAppears(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 1}]
subscriptions: [{client_id: slow, topic: plant/1}, {client_id: bystander, topic: +/1}]
dead_letter: {rules: [{match: {reason: full, topic: plant/#}, action: retry, attempts: 100000, every: 10ms}]}`)
	mqttConnect(t, g, mqttHello{}).send("plant/1", 1, numbered(1, 12)...)
	g.crash()
	mqttResume(t, g, "slow").receive(numbered(1, 12)...)
	g.admin(t).holds("/queues/DLQ")
	g.admin(t).holds("/subscriptions/bystander", numbered(1, 12)...)
}

func TestARetryRuleThatHasRunOutPassesToTheNext(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `queues: [{name: full, topics: [t], max_messages: 1}]
dead_letter:
  rules:
    - {action: retry, attempts: 2, every: 10ms}
    - {action: forward, to: /queue/last-resort}`)
	c := stompConnect(t, g).subscribe("last", "/queue/last-resort")
	c.sendEach("/topic/t", "fits", "never fits")
	c.message("never fits", "dlq-reason:full")

	c.subscribe("s", "/queue/q", "ack:client").send("/queue/q", "poison")
	for range 3 { // the first delivery, and one for each attempt
		c.answer("NACK", c.message("poison", "subscription:s"), "requeue:false")
	}
	c.message("poison", "subscription:last")
}

func TestAForwardRuleWaitsForRoom(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `queues: [{name: late, max_messages: 1}]
dead_letter: {rules: [{action: forward, to: /queue/late, every: 10ms}]}`)
	deadReject(t, g, "q", "1", "2", "3")
	g.admin(t).await("/queues/late", "buffered:1")
	g.admin(t).holds("/queues/DLQ", "2", "3")
	guaranteedConsumers[2].subscribe(t, g, "app", "$queue/late").receive(t, "1", "2", "3")
}

func TestANewRuleHandlesTheDeadLettersThatWait(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	deadReject(t, g, "q", "1", "2")
	g.config = "dead_letter: {rules: [{action: retry, every: 10ms}]}"
	g.crash()
	stompConnect(t, g).subscribe("s", "/queue/q").messages("1", "2")
}
