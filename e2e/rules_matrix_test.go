package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// fate is what becomes of a message that meets a full subscription.
type fate string

const (
	fateDiscardsOld  fate = "discards_old"
	fateDeadLettered fate = "dead_lettered"
	fateRefuses      fate = "refuses"
	fateMissed       fate = "missed"
)

// matrixRule sets the two rules apart, so that taking one for the other shows.
type matrixRule struct{ pmsgdlv, npmsgdlv string }

var matrixRules = []matrixRule{{"all", "alldur"}, {"alldur", "allavail"}, {"allavail", "all"}, {"asparent", "asparent"}}

var matrixBehaviors = []string{"reject_new", "discard_old"}

// matrixDLQ is a state of the dead-letter queue.
type matrixDLQ struct{ name, config, usedlq string }

var matrixDLQs = []matrixDLQ{
	{"on", "", "asparent"},
	{"unused", "", "false"},
	{"off", "dead_letter: {enabled: false}\n", "true"},
	{"full", "dead_letter: {max_messages: 1}\n", "true"},
}

// matrixRow is a topic with one full subscription.
type matrixRow struct {
	dlq      matrixDLQ
	rule     matrixRule
	behavior string
	consumer consumerKind
}

func (r matrixRow) name() string {
	return strings.Join([]string{r.rule.pmsgdlv, r.rule.npmsgdlv, r.behavior, r.consumer.name}, "-")
}

func (r matrixRow) topic() string { return "matrix/" + r.name() }

// fate restates the rules of docs/delivery.md, with none of the gateway's code.
func (r matrixRow) fate(s sender) fate {
	if r.behavior == "discard_old" {
		return fateDiscardsOld
	}
	rule := r.rule.npmsgdlv
	if s.persistent {
		rule = r.rule.pmsgdlv
	}
	if rule == "asparent" {
		rule = map[bool]string{true: "alldur", false: "allavail"}[s.guaranteed]
	}
	covered := rule == "all" || rule == "alldur" && r.consumer.durable
	deliveredDirect := r.consumer.direct || !s.guaranteed && !r.consumer.isSTOMP // only STOMP promotes
	switch {
	case r.dlq.name == "on" && (covered || !deliveredDirect):
		return fateDeadLettered
	case covered:
		return fateRefuses
	}
	return fateMissed
}

// matrixGateway runs a gateway with a topic for each row.
func matrixGateway(t *testing.T, dlq matrixDLQ, kinds []consumerKind, limit, listeners string) (*gateway, []matrixRow) {
	t.Helper()
	var rows []matrixRow
	config := listeners + dlq.config + "topics:\n"
	for _, kind := range kinds {
		for _, behavior := range matrixBehaviors {
			for _, rule := range matrixRules {
				row := matrixRow{dlq, rule, behavior, kind}
				rows = append(rows, row)
				config += fmt.Sprintf("  - {topic: %s, pmsgdlv: %s, npmsgdlv: %s, usedlq: %s, max_messages_behavior: %s, %s}\n",
					row.topic(), rule.pmsgdlv, rule.npmsgdlv, dlq.usedlq, behavior, limit)
			}
		}
	}
	if dlq.name != "full" {
		return startGateway(t, config), rows
	}
	g := startGateway(t, config+"  - {topic: nobody, no_subscribers: dead_letter}\n")
	for range g.members() { // each has a part, and the next client has the next home
		mqttConnect(t, g, mqttHello{}).send("nobody", 1, "fills the dead-letter queue")
	}
	return g, rows
}

// matrixProbe publishes to a row's topic, and checks all that can be seen without reading from the
// full subscription.
type matrixProbe struct {
	matrixRow
	t         *testing.T
	g         *gateway
	route     string
	bystander *stompClient
	dead      []string
}

func (r matrixRow) probe(t *testing.T, g *gateway) *matrixProbe {
	t.Helper()
	// No entry covers the bystander's filter, so it has the default limits.
	return &matrixProbe{matrixRow: r, t: t, g: g, route: g.admin(t).subscription(r.topic()),
		bystander: stompConnect(t, g).subscribe("s", "/topic/+/"+r.name())}
}

func (p *matrixProbe) publish(s sender) fate {
	t, admin, want := p.t, p.g.admin(p.t), p.fate(s)
	passed := false
	defer func() {
		if !passed {
			t.Logf("sent as %s, with the fate %s", s.name, want)
		}
	}()
	before := admin.get(p.route)
	explained := admin.post("/explain", fmt.Sprintf(`{"topic": %q, "persistent": %t, "transport": %q}`,
		p.topic(), s.persistent, map[bool]string{true: "guaranteed", false: "direct"}[s.guaranteed]))
	explained.has(t, "outcome:"+map[bool]string{true: "refused", false: "accepted"}[want == fateRefuses])
	if fates := column(explained.children("subscriptions"), "fate"); len(fates) != 2 || !slices.Contains(fates, string(want)) {
		t.Fatalf("explain gives the fates %q", fates)
	}

	s.publish(t, p.g, p.topic(), s.name, want == fateRefuses)
	if want != fateRefuses {
		p.bystander.message(s.name, "discard-indication")
	}
	if want == fateDeadLettered {
		p.dead = append(p.dead, s.name)
	}
	after := admin.get(p.route)
	for counter, rises := range map[string]bool{
		"published":     want == fateDiscardsOld,
		"discarded":     want == fateDiscardsOld,
		"dead_lettered": want == fateDeadLettered,
		"rejected":      want == fateRefuses || want == fateMissed,
	} {
		mqttEqual(t, "the rise in "+counter, after.number(counter)-before.number(counter), mqttBit(rises, 1))
	}
	passed = true
	return want
}

func (p *matrixProbe) finish() {
	p.t.Helper()
	p.bystander.quiet()
	for _, letter := range p.g.admin(p.t).deadLetters(p.topic(), p.dead...) {
		letter.has(p.t, "reason:full", "subscription:"+strings.TrimPrefix(p.route, "/subscriptions/"))
	}
}

func TestAFullGuaranteedSubscriptionFollowsTheRules(t *testing.T) {
	t.Parallel()
	for _, dlq := range matrixDLQs {
		t.Run("DLQ "+dlq.name, func(t *testing.T) {
			t.Parallel()
			g, rows := matrixGateway(t, dlq, guaranteedConsumers, "max_messages: 2", "")
			for _, row := range rows {
				t.Run(row.name(), func(t *testing.T) { matrixRunGuaranteed(t, g, row) })
			}
		})
	}
}

func matrixRunGuaranteed(t *testing.T, g *gateway, row matrixRow) {
	full, filler := row.consumer.subscribe(t, g, row.name(), row.topic()), mqttConnect(t, g, mqttHello{})
	probe := row.probe(t, g)
	var held taken
	fill := func() {
		filler.send(row.topic(), 1, "in flight", "waiting")
		probe.bystander.messages("in flight", "waiting")
		held = full.hold(t, "in flight")
	}
	fill()
	for _, s := range senders {
		if probe.publish(s) == fateDiscardsOld {
			held.settle()
			full.receive(t, s.name)
			fill()
		}
	}
	held.settle()
	full.receive(t, "waiting")
	filler.send(row.topic(), 1, "room again")
	full.receive(t, "room again")
	probe.bystander.message("room again")
	probe.finish()
}
