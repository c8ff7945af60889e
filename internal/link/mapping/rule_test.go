package mapping

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
	"pontoon/internal/topic/topictest"
)

var peers = []Naming{MQTT, Standard, ActiveMQ, Artemis, RabbitMQ}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, source, target Naming, from, to string) *Rule {
	t.Helper()
	r, err := NewRule(source, target, from, to)
	if err != nil {
		t.Fatalf("%s to %s: %v", from, to, err)
	}
	return r
}

func TestNamesAreMapped(t *testing.T) {
	for _, test := range []struct {
		source, target       Naming
		from, to, name, want string // want is empty if there can be no name
	}{
		{Local, ActiveMQ, "plant/+/orders", "/queue/orders.{1}", "plant/7/orders", "/queue/orders.7"},
		{Local, ActiveMQ, "plant/+/#", "/topic/{2}.of.{1}", "plant/7/a/b.c", "/topic/a.b/c.of.7"},
		{Local, ActiveMQ, "/topic/a/#", "/topic/x.{1}", "a", "/topic/x"},
		{Local, ActiveMQ, "#", "", "a/b", "/topic/a.b"},
		{Local, ActiveMQ, "/queue/q", "", "$queue/q", "/queue/q"},
		{Local, ActiveMQ, "a/+", "/queue/x.{1}", "a/1,payroll", ""},
		{Local, ActiveMQ, "a/+", "/queue/x.{1}", "a/1?consumer.exclusive=true", ""},
		{Local, ActiveMQ, "a/+", "/queue/x.{1}", "a/>", ""},
		{Local, Artemis, "a/+", "/topic/{1}", "a/x::queue", ""},
		{Local, RabbitMQ, "a/#", "/exchange/events/{1}", "a/b/c.d", "/exchange/events/b.c%2Fd"},
		{Local, RabbitMQ, "a", "/amq/queue/orders", "a", "/amq/queue/orders"},
		{Local, RabbitMQ, "a", "/exchange/fanout", "a", "/exchange/fanout"},
		{Local, Standard, "a/#", "/topic/{1}", "a/$queue/payroll", ""},
		{Local, MQTT, "a/#", "{1}", "a", ""},
		{Local, MQTT, "a/+", "{1}{1}", "a/{1}", "{1}{1}"},
		{ActiveMQ, Local, "/topic/commands.>", "commands/{1}", "/topic/commands.d1.reboot", "commands/d1/reboot"},
		{ActiveMQ, Local, "/queue/to.*", "/queue/{1}", "/queue/to.x", "$queue/x"},
		{ActiveMQ, Local, "/topic/>", "", "/topic/$queue.payroll", ""},
		{ActiveMQ, Local, "/topic/>", "", "/topic/a.#", ""},
		{Artemis, Local, "/topic/a.#", "", "a.b", "a/b"},
		{RabbitMQ, Local, "/topic/a.*", "", "/topic/a.b%2Fc", "a/b.c"},
		{MQTT, Local, "$share/g/a/+", "b/{1}", "a/1", "b/1"},
	} {
		r := must(t, test.source, test.target, test.from, test.to)
		if got, err := r.Map(test.name); !r.Matches(test.name) || got != test.want || (err == nil) != (test.want != "") {
			t.Errorf("%+v: matches is %t, and it gives %q, %v", test, r.Matches(test.name), got, err)
		}
	}
}

func TestAFilterIsWrittenAsItsSourceDoes(t *testing.T) {
	for source, filter := range map[Naming]string{ActiveMQ: "/topic/a.*.b/c.>", RabbitMQ: "/exchange/x/a.*.#", Standard: "/topic/$share/g/a/+", MQTT: "$share/g/a.b/#"} {
		if got := must(t, source, Local, filter, "x").Filter(); got != filter {
			t.Errorf("%s became %s", filter, got)
		}
	}
}

func TestAdvisoriesMatchOnlyARuleThatNamesThem(t *testing.T) {
	const advisory = "/topic/ActiveMQ.Advisory.Connection"
	if must(t, ActiveMQ, Local, "/topic/>", "").Matches(advisory) || !must(t, ActiveMQ, Local, "/topic/ActiveMQ.Advisory.>", "").Matches(advisory) {
		t.Error("it is the other way round")
	}
}

func TestAWildcardMatchesOnlyItsOwnKindOfDestination(t *testing.T) {
	if must(t, Standard, Local, "/topic/#", "").Matches("/queue/a") || must(t, ActiveMQ, Local, "/queue/>", "").Matches("/topic/a") {
		t.Error("it has taken the prefix for a part of the name")
	}
}

func TestANameComesBackAsItWentOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		peer, filter, name := rapid.SampledFrom(peers).Draw(t, "peer"), topictest.Filter().Draw(t, "filter"), topictest.Name().Draw(t, "name")
		out, err := NewRule(Local, peer, "x/"+filter, "")
		if name = "x/" + name; err != nil || !out.Matches(name) {
			return
		}
		there, err := out.Map(name)
		if err != nil {
			t.Fatalf("%v", err)
		}
		in := must(t, peer, Local, peer.write(topicOf(peer, "x/#")), "")
		if back, err := in.Map(there); back != name || !out.Feeds(in) {
			t.Fatalf("it went out as %q, and came back as %q, %v; feeds is %t", there, back, err, out.Feeds(in))
		}
		if way, found := in.Unmap(name); !found || way != there {
			t.Fatalf("the way back is %q, %t, and not %q", way, found, there)
		}
	})
}

func topicOf(peer Naming, path string) name {
	if peer.isSTOMP() {
		return name{TopicPrefix, path}
	}
	return name{path: path}
}

func TestThereIsNoWayBackThatTheRuleWouldNotTake(t *testing.T) {
	for _, test := range [][3]string{{"/topic/a.*.*", "b/{1}", "b/1"}, {"/topic/a.*", "b/{1}", "b/1/2"}, {"/topic/a.*", "{1}/{1}", "1/2"}, {"/topic/>", "", "$queue/q"}, {"/topic/>", "", "a,b"}} {
		if way, found := must(t, ActiveMQ, Local, test[0], test[1]).Unmap(test[2]); found {
			t.Errorf("%q gives %q", test, way)
		}
	}
}

func TestAReplyAddressHoldsItsDestinationAndCannotBeMadeUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := Replies{"erp", "secret", rapid.SampledFrom(peers).Draw(t, "peer")}
		other := Replies{"erp", "another", r.Peer}
		to := Return{rapid.StringN(1, 40, -1).Draw(t, "name"), rapid.Bool().Draw(t, "envelope")}
		local, remote := r.Local(to), r.Remote(to)
		if got, valid := r.OpenLocal(local); !valid || got != to || !topictest.Matches(r.LocalFilter(), local) {
			t.Fatalf("%s opens as %v", local, got)
		}
		if got, _, valid := r.OpenRemote(remote); !valid || got != to || !must(t, r.Peer, Local, r.RemoteFilter(), "x").Matches(remote) {
			t.Fatalf("%s opens as %v", remote, got)
		}
		crossed := strings.TrimSuffix(r.LocalFilter(), "+") + r.token(r.Peer, to)
		for _, forged := range []string{other.Local(to), crossed, local + "A", "$link/erp/"} {
			if _, valid := r.OpenLocal(forged); valid {
				t.Fatalf("%s opens", forged)
			}
		}
	})
}
